"""A build as derived from its inputs: what the catalog answers from.

Catalogs store these, so fields are only ever added.
"""

from typing import Literal

from msgspec import Struct

Certainty = Literal["exact", "inferred", "candidate"]


def weakest(*certainties: Certainty) -> Certainty:
    return max(certainties, key=("exact", "inferred", "candidate").index)


class Evidence(Struct, frozen=True, gc=False):
    file: str
    line: int
    role: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class GroupUse(Struct, frozen=True, gc=False, omit_defaults=True):
    """A group that an entry served."""

    name: str | None
    evidence: Evidence
    digest: str | None = None  # of its print
    fingerprint: str | None = None
    kernel_line: int | None = None  # where an IR dump is the link: its jit_kernel


class Kernel(Struct):
    name: str
    owner: str  # the host function or broadcast leaf
    evidence: Evidence
    source: str | None = None
    launches: int | None = None
    total_ns: int | None = None
    registers: int | None = None


class Entry(Struct, omit_defaults=True):
    """One compiled result in one process's cache."""

    process: str
    fusion_hash: str | None
    host_function: str | None
    # compiled: here. disk: loaded from the disk cache. earlier: a hit on a compilation before the log
    # starts. unfinished: begun and never inserted. seen: named by an input, with no cache record.
    state: Literal["compiled", "disk", "earlier", "unfinished", "seen"] = "seen"
    certainty: Certainty = "exact"  # of the link from the hash to the host function
    build: str = ""
    digest: str | None = None  # of the print of the group that was compiled
    fingerprint: str | None = None
    ops: tuple[str, ...] | None = None
    from_leaf: bool = False  # the print is a broadcast leaf's, whose shapes are specialised
    groups: list[GroupUse] = []
    names_complete: bool = False  # `groups` has every group that it served, by name
    evidence: list[Evidence] = []
    program: int | None = None
    thread: int | None = None
    cache_off: bool = False
    kernels: list[Kernel] = []
    kernels_complete: bool = True
    contested: bool = False  # its kernels could be those of several processes' entries
    launches: int | None = None
    total_ns: int | None = None
    symbol_sources: list[str] = []  # from the disk cache, in parameter order
    notes: list[str] = []

    @property
    def group_names(self) -> list[str]:
        return [group.name for group in self.groups if group.name]

    @property
    def is_listed(self) -> bool:
        """A compilation that left nothing is no result, so only `lookup` and `audit` speak of it."""
        return self.state != "unfinished" or bool(self.kernels)

    @property
    def is_collision(self) -> bool:
        return len({group.fingerprint for group in self.groups} - {None}) > 1

    @property
    def identity(self) -> tuple[str, str | None, str]:
        """Equal for one entry as two queries return it."""
        return self.process, self.fusion_hash, self.title

    @property
    def title(self) -> str:
        return self.host_function or next(iter(self.group_names), None) or f"hash {self.fusion_hash}"


class FailedInput(Struct, frozen=True):
    """An operand of a failed op, and the op that produced it."""

    parameter: str | None
    type: str | None
    producer: str | None
    producer_source_id: int | None
    producer_origin_id: int | None


class Failure(Struct):
    """The innermost op of a failure. An accuracy check also has `is_check`."""

    evidence: list[Evidence]
    processes: list[str]  # it is in one of these
    certain: bool
    count: int = 1
    op: str | None = None
    source_id: int | None = None
    origin_id: int | None = None
    instruction: int | None = None
    message: str | None = None
    python_line: str | None = None
    enclosing: list[str] = []
    inputs: list[FailedInput] = []
    variables: list[str] = []  # its inputs as they were when it began
    quoted_rank: int | None = None
    is_check: bool = False
    name: str | None = None
    name_may_be_cut: bool = False
    index: int | None = None
    actual: str | None = None
    expected: str | None = None
    rtol: float | None = None
    atol: float | None = None
    output: int | None = None
    passed: list[str] | None = None  # None if the log does not show which checks ran
    not_run: list[str] = []


class ProgramCount(Struct):
    groups: int | None
    compile_seconds: int | float | None = None


class Notice(Struct, frozen=True):
    """A warning about an input."""

    file: str
    line: int | None
    message: str


class InputSummary(Struct, frozen=True):
    file: str
    kind: str
    lines: int


class CacheFault(Struct, frozen=True):
    folder: str
    fusion_hash: str | None
    problem: str


class Overview(Struct):
    """Counts are None where the inputs do not tell."""

    processes: int | None
    groups: int | None
    entries: int | None
    hits: int | None
    kernels: int | None
    programs: list[ProgramCount]
    warnings: list[Notice]
    inputs: list[InputSummary]
    checks_enabled: bool
    checks_passed: int | None
    dump_paths: list[str]  # that logs name and the build does not hold
    profile_ns: int | None
    cache_faults: list[CacheFault]
    unfinished: int
    without_ops: int
    has_trace: bool
    notes: list[str]
