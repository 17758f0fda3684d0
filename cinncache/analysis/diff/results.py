"""What `diff` finds."""

import difflib
from typing import ClassVar

from msgspec import Struct

from cinncache.analysis.comparison.differences import Explained
from cinncache.model.entries import Entry
from cinncache.pir.computation import Computation


class Change(Explained, frozen=True):
    KEYS: ClassVar = ("old", "new", "kinds", "details", "source_diff")

    old: Entry
    new: Entry
    code: tuple[list[str], list[str]] | None = None
    computations: tuple[Computation, Computation] | None = None

    def lines(self) -> tuple[list[str], list[str]]:
        """Both sides, normalised: their ops, or their code if it is the code that differs."""
        if self.computations:
            return self.computations[0].lines(), self.computations[1].lines()
        return self.code or ([], [])

    def unified(self) -> list[str]:
        return list(difflib.unified_diff(*self.lines(), "old", "new", lineterm="", n=2))

    @property
    def source_diff(self) -> str | None:
        return "\n".join(self.unified()) if self.code else None


class Regrouping(Struct, frozen=True):
    KEYS: ClassVar = ("old", "new")

    old: list[Entry]
    new: list[Entry]


class Reuse(Struct, frozen=True):
    """The same computation, used by another number of groups."""

    entry: Entry
    old_groups: int
    new_groups: int


class Cost(Struct, frozen=True):
    KEYS: ClassVar = ("launches", "total_ns", "registers")

    launches: int
    total_ns: int
    registers: int | None

    @property
    def ns_per_launch(self) -> float:
        return self.total_ns / max(self.launches, 1)


class Timing(Struct, frozen=True):
    KEYS: ClassVar = ("host_function", "old", "new")

    entry: Entry
    old: Cost
    new: Cost

    @property
    def host_function(self) -> str | None:
        return self.entry.host_function

    @property
    def slowdown_ns(self) -> float:
        """Over the new build's launches, so that profiles of different lengths compare."""
        return (self.new.ns_per_launch - self.old.ns_per_launch) * self.new.launches


class Diff(Struct):
    """The answer of `diff`."""

    KEYS: ClassVar = ("same", "changed", "regrouped", "added", "removed", "unknown", "timings", "hints")

    old: str
    new: str
    same: int = 0
    changed: list[Change] = []
    regrouped: list[Regrouping] = []
    added: list[Entry] = []
    removed: list[Entry] = []
    unknown_old: list[Entry] = []
    unknown_new: list[Entry] = []
    reuse: list[Reuse] = []
    timings: list[Timing] = []
    hints: list[str] = []

    @property
    def unknown(self) -> list[Entry]:
        return self.unknown_old + self.unknown_new

    @property
    def differs(self) -> bool:
        return bool(self.changed or self.regrouped or self.added or self.removed or self.unknown)
