"""A build, as derived from all its inputs."""

import re

from msgspec import Struct

from cinncache.advice import Setting
from cinncache.model.entries import Entry
from cinncache.model.problems import Problem
from cinncache.model.traces import ProcessTrace
from cinncache.public import Internal

# Raise this with any change to what `link/` derives, or to an outline. Stored builds are then derived again.
LINKER_VERSION = 5
_DATE = r"\d{4}[-_.]?\d\d[-_.]?\d\d(?:[-_.T ]?\d\d(?:[-_.:]?\d\d){1,2}Z?)?"
_DATED = re.compile(rf"(.+?)[-_.@/: ]+(?:{_DATE}|(?:0\d|1[0-2])-[0-3]\d|\d+)")


class Rank(Struct, frozen=True):
    """A process that a log shows, as a build keeps it."""

    label: str
    file: str
    was_ended: bool  # by SIGTERM, after another process had failed
    is_silent: bool = False  # its log has no record of Paddle's
    last_record: str | None = None  # its time, as in glog's header: `0610 09:00:00.000100`


class ProgramCount(Struct):
    groups: int | None
    compile_seconds: int | float | None = None


def sum_seconds(times: list[float | None]) -> float | None:
    """Unknown if one of them is, or if there are none."""
    return round(sum(filter(None, times)), 3) if times and None not in times else None


def total_seconds(programs: list[ProgramCount]) -> float | None:
    """A build's compile time."""
    return sum_seconds([program.compile_seconds for program in programs])


class Notice(Struct, frozen=True):
    """A warning about an input."""

    file: str
    line: int | None
    message: str

    def __str__(self) -> str:
        if self.line:
            return f"{self.file}:{self.line}: {self.message}"
        return f"{self.file}: {self.message}"


class InputSummary(Struct, frozen=True):
    file: str
    kind: str
    lines: Internal[int]
    lacks_errors: Internal[bool | None]


class CacheFault(Struct, frozen=True):
    folder: str
    fusion_hash: str | None
    problem: str


class Totals(Struct, frozen=True):
    """Counts are None where the inputs do not tell."""

    processes: int | None
    groups: int | None
    entries: int | None
    hits: int | None
    kernels: int | None
    checks_passed: int | None
    profile_ns: int | None
    kernel_ns: int | None  # the part of it that kernels took, CINN's or not
    unfinished: int
    without_ops: int
    collisions: int
    compared_hits: int  # the cache hits whose ops were compared with those of the compiled group
    has_cinn: bool  # some input shows that CINN ran
    has_trace: bool
    settings: frozenset[Setting]  # that the inputs show were on
    programs: list[ProgramCount]

    @property
    def has_unchecked_hits(self) -> bool:
        """Whether a cache hit may have been a wrong one, for all that the inputs show."""
        if self.hits is None:
            return Setting.CACHE_OFF not in self.settings
        return self.compared_hits < self.hits


class Remarks(Struct, frozen=True):
    """What there is to say about a build's inputs."""

    warnings: list[Notice] = []
    notes: list[str] = []
    dump_paths: list[str] = []  # that logs name and the build does not hold
    cache_faults: list[CacheFault] = []


class DerivedBuild(Struct, frozen=True):
    totals: Totals
    remarks: Remarks
    entries: list[Entry]
    failures: list[Problem]
    traces: list[ProcessTrace]
    ranks: list[Rank]


class Environment(Struct, frozen=True):
    """What `run` saw of the program. None where it did not."""

    paddle: str | None  # its version
    commit: str | None
    cuda: str | None  # the version that it was built for
    device: str | None
    flags: dict[str, str]


class Target(Struct, frozen=True):
    """Where inputs are to be stored."""

    name: str
    may_join: bool = False  # the user named the build, so other inputs may be added to it
    replace: bool = False
    date: str | None = None
    commit: str | None = None
    model: str | None = None
    environment: Environment | None = None


def model_in(build_name: str) -> str | None:
    """`bert` for `bert-0412` or `bert_2026-04-12`. None if the name ends in no date or number."""
    found = _DATED.fullmatch(build_name)
    return found[1] if found else None
