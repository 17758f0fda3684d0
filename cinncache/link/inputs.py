"""What the linker starts from: each input, with its facts sorted into processes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, TypeVar, cast

from msgspec import Struct, field

from cinncache.advice import Setting
from cinncache.ir.outlines import Outline, Unparsed
from cinncache.model.links import Stretch, new_id
from cinncache.model.traces import Tensors, Trace
from cinncache.readers.disk_cache import CacheFolder
from cinncache.readers.facts import Damage, Event
from cinncache.readers.profiles.launches import Profile
from cinncache.readers.records.code import Module
from cinncache.readers.records.crashes import Alarm
from cinncache.readers.records.exceptions import InstructionFailed, Mismatch, Raised
from cinncache.readers.records.starts import Start
from cinncache.readers.scan import union_of

if TYPE_CHECKING:
    AnyEvent = Event
else:
    AnyEvent = union_of(Event)
_Event = TypeVar("_Event", bound=Event)
InputKind = Literal["log", "source", "profile", "cache"]


class Compilation(Struct, array_like=True):
    """The work on one host function, from its first `Begin to lowering`. Times are as in glog's header."""

    host: str
    line: int
    threads: list[int]  # several if it has broadcast leaves
    began_at: str
    is_over: bool = False
    ended_at: str | None = None


class ThreadLog(Struct, array_like=True):
    """What one thread that compiles or lowers logged in one input, and what its helpers did."""

    thread: int | None  # None if no record had a header
    first_line: int
    last_line: int
    records: int = 0
    # The times of its first and last few records, by which a copy in another input is known.
    first_time: str | None = None
    last_times: list[str] = []
    interleaved: bool = False  # with another process, and no prefix tells their lines apart
    events: list[AnyEvent] = []
    modules: list[Module] = []
    launches: dict[str, tuple[int, int]] = {}  # host function: first line and count
    trace: Trace | None = None
    file: str = ""
    input: int = 0  # its position in the build's inputs
    is_damaged: bool = False  # some record of its input is torn
    is_torn: bool = False  # and it is interleaved, so a line without a header may be another process's
    compilations: list[Compilation] = []

    def events_of(self, *kinds: type[_Event]) -> list[_Event]:
        """Those of just these classes. Most events are of others, and `isinstance` is slow to say so."""
        return cast(list[_Event], [event for event in self.events if type(event) in kinds])


class Incident(Struct, array_like=True):
    """The records that tell of one failure."""

    line: int
    suspects: list[int]  # positions in the input's logs
    certain: bool  # that the only suspect is the process that failed
    mismatch: Mismatch | None = None
    failed: InstructionFailed | None = None
    raised: Raised | None = None
    enclosing: list[str] = []
    tensors: Tensors | None = None
    op_line: int | None = None
    quoted_rank: int | None = None  # a launcher quoted it from this rank's log
    count: int = 1
    alarm: Alarm | None = None  # in place of the executor's records
    thread: int | None = None  # in the alarm's header
    went_on: bool = False  # the process compiled or ran something after it


class SortedFacts(Struct, frozen=True, array_like=True, tag="sorted"):
    """One input's facts by process. Catalog format 0001 kept only this, so it can also be a stored fact."""

    logs: list[ThreadLog] = []
    incidents: list[Incident] = []
    modules: list[Module] = []  # those that belong to no one process of this input
    from_launcher: bool = False


class Process(Struct):
    """It has several logs if a second thread compiled, or if stdout was kept apart from stderr."""

    logs: list[ThreadLog]
    copies: list[ThreadLog] = []  # the same records in other inputs
    label: str = ""
    id: int = field(default_factory=new_id)

    def events_of(self, *kinds: type[_Event]) -> Iterator[tuple[ThreadLog, _Event]]:
        return ((log, event) for log in self.logs for event in log.events_of(*kinds))

    @property
    def has_headers(self) -> bool:
        return self.logs[0].thread is not None

    @property
    def is_idle(self) -> bool:
        """It did no more than announce itself."""
        return all(
            not ((log.trace and log.trace.shows_work) or log.launches or log.modules)
            and all(isinstance(event, Start) for event in log.events)
            for log in self.logs
        )


class Input(Struct, tag=True):
    label: str  # the path as the user gave it
    path: str  # absolute
    kind: InputKind
    digest: str
    size: int = 0
    lines: int = 0
    problems: list[Damage] = []
    settings: set[Setting] = set()
    profile: Profile | None = None
    cache: CacheFolder | None = None
    stretches: list[Stretch] = []  # where its lines are, if they are not simply those of its file
    last_record: str | None = None  # the time in its last header
    is_silent: bool = False  # it is a rank's log with no record of Paddle's
    journal: list[bytes] = []  # its facts in the order read, before they were given to a process
    lacks_errors: bool = False  # a release before 0.3 read it, and knew only some kinds of error
    # What the facts refer to by digest.
    prints: dict[str, bytes] = {}  # packed
    sources: dict[str, str] = {}
    # Derived from the rest, and so not stored with it.
    outlines: dict[str, Outline | Unparsed] = {}
    sorted: SortedFacts = field(default_factory=SortedFacts)

    @property
    def is_same_in_every_rank(self) -> bool:
        """Ranks write equal source dumps and equal stdout. Any other equal input is a copy."""
        is_stdout = self.kind == "log" and not any(log.thread for log in self.sorted.logs)
        return not (self.profile or self.sorted.incidents) and (self.kind == "source" or is_stdout)
