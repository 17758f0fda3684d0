"""One input's facts, sorted into processes. Catalogs store these, so fields are only ever added."""

from typing import Literal

from msgspec import Struct

from cinncache.extract.facts import CacheFolder, CompileEvent, GroupPrint, Module, Problem, Profile
from cinncache.extract.run_facts import InstructionFailed, Mismatch, Raised, Tensors
from cinncache.link.traces import Trace


class ProcessLog(Struct):
    """What one thread that compiles or lowers logged, and what its helpers did."""

    thread: int | None  # None if no record had a header
    first_line: int
    last_line: int
    records: int = 0
    # The times of its first and last few records, by which a copy in another input is known.
    first_time: str | None = None
    last_times: list[str] = []
    interleaved: bool = False  # with another process, and no prefix tells their lines apart
    events: list[CompileEvent] = []
    modules: list[Module] = []
    launches: dict[str, tuple[int, int]] = {}  # host function: first line and count
    trace: Trace | None = None


class Incident(Struct):
    """One failure, from all the records that tell of it."""

    line: int
    suspects: list[int]  # positions in the reading's processes
    certain: bool = False  # that the only suspect is the process that failed
    mismatch: Mismatch | None = None
    failed: InstructionFailed | None = None
    raised: Raised | None = None
    enclosing: list[str] = []
    tensors: Tensors | None = None
    op_line: int | None = None
    quoted_rank: int | None = None  # a launcher quoted it from this rank's log
    count: int = 1


class Reading(Struct):
    label: str  # the path as the user gave it
    path: str  # absolute
    kind: Literal["log", "source", "profile", "cache"]
    digest: str
    size: int = 0
    lines: int = 0
    problems: list[Problem] = []
    prints: dict[str, GroupPrint] = {}
    processes: list[ProcessLog] = []
    incidents: list[Incident] = []
    modules: list[Module] = []  # those that belong to no one process of this input
    from_launcher: bool = False
    profile: Profile | None = None
    cache: CacheFolder | None = None
