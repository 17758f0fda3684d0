"""One file or disk-cache folder, as read."""

from typing import Literal

from msgspec import Struct, field

from cinncache.extract.facts import CacheFolder, Problem, Profile
from cinncache.logs.places import Stretch
from cinncache.model.processes import SortedFacts
from cinncache.pir.outlines import Outline, Unparsed
from cinncache.settings import Setting

InputKind = Literal["log", "source", "profile", "cache"]


class Input(Struct, tag=True):
    label: str  # the path as the user gave it
    path: str  # absolute
    kind: InputKind
    digest: str
    size: int = 0
    lines: int = 0
    problems: list[Problem] = []
    settings: set[Setting] = set()
    profile: Profile | None = None
    cache: CacheFolder | None = None
    stretches: list[Stretch] = []  # where its lines are, if they are not simply those of its file
    journal: list[bytes] = []  # its facts in the order read, before they were given to a process
    lacks_errors: bool = False  # a release before 0.3 read it, and knew only some kinds of error
    # What the facts refer to by digest.
    prints: dict[str, str] = {}
    sources: dict[str, str] = {}
    # Derived from the rest, and so not stored with it.
    outlines: dict[str, Outline | Unparsed] = {}
    sorted: SortedFacts = field(default_factory=SortedFacts)

    @property
    def is_same_in_every_rank(self) -> bool:
        """Ranks write equal source dumps and equal stdout. Any other equal input is a copy."""
        is_stdout = self.kind == "log" and not any(log.thread for log in self.sorted.logs)
        return not (self.profile or self.sorted.incidents) and (self.kind == "source" or is_stdout)
