"""What the inputs state about compilation.

Catalogs store a fact as its tag and then its fields by position. So a class or field may be renamed, but
a tag never changes, and a new field goes last and has a default.

`line` is the first line of the record, counted from 1. A hash is text: it is an unsigned 64-bit
number, past the range of SQLite's INTEGER and of a JSON double.
"""

from typing import ClassVar

from msgspec import Struct

# Markers of a Start.
GLOG_START = "glog"
CINN_START = "Compiling subgraph"
EXECUTOR_START = "executor"  # and then the call site


class Fact(Struct, frozen=True, array_like=True, gc=False):
    line: int


class Problem(Fact, frozen=True, tag="problem"):
    """A record that is cut or malformed."""

    message: str
    is_torn: bool = False  # lines of a record are missing or out of place, and not because glog cut it


class Unreadable(Fact, frozen=True, tag="unreadable"):
    """A cache record of which only the header could be read. It still shows that its thread compiles."""


class Start(Fact, frozen=True, tag="start"):
    """A message that a process prints once.

    A second one on the same thread is a new process only if it is `decisive`.
    """

    marker: str
    decisive: bool
    thread: int | None = None  # for a message without a header of its own


class Construct(Fact, frozen=True, tag="construct"):
    """A group was hashed (up to Paddle 3.2: every group, cached or not)."""

    fusion_hash: str
    name: str | None
    group_id: str | None
    digest: str | None
    cache_off: bool = False


class HashKey(Fact, frozen=True, tag="hash key"):
    """A hash was not in the cache (from Paddle 3.3 on)."""

    fusion_hash: str


class FuncName(Fact, frozen=True, tag="func name"):
    """The host function for the HashKey before it."""

    host_function: str


class Batch(Fact, frozen=True, tag="batch"):
    new: int
    walked: int


class Lowering(Fact, frozen=True, tag="lowering"):
    """A worker thread began to compile a host function or broadcast leaf."""

    name: str
    digest: str | None


class ModuleEnd(Fact, frozen=True, tag="module end"):
    """A thread has compiled the group that it last began."""


class DiskHit(Fact, frozen=True, tag="disk hit"):
    pass


class Insert(Fact, frozen=True, tag="insert"):
    """A compiled result entered the cache."""

    fusion_hash: str  # empty if the record is too damaged to tell
    host_function: str | None  # not logged before August 2024
    may_be_cut: bool = False  # the file ends in the host function
    may_be_wrapped: bool = False  # its line may go on in the next


class GroupCount(Fact, frozen=True, tag="group count"):
    """A program's fusion groups were counted, before their lowering."""

    groups: int


class CompileTime(Fact, frozen=True, tag="compile time"):
    seconds: int | float


class ChecksEnabled(Fact, frozen=True, tag="checks enabled"):
    pass


class DumpPath(Fact, frozen=True, tag="dump path"):
    path: str


class Launch(Fact, frozen=True, tag="launch"):
    host_function: str


class LauncherNote(Fact, frozen=True, tag="launcher note"):
    """`paddle.distributed.launch` started its ranks, or is about to quote a failed one's log."""

    failed_rank: int | None


class CheckSite(Fact, frozen=True, tag="check site"):
    """An `accuracy_check` op in an IR dump, and the kernel whose result it checks."""

    name: str
    origin_id: int | None
    rtol: float | None
    atol: float | None
    output: int | None
    host_function: str | None
    kernel_line: int | None


class KernelCall(Fact, frozen=True, tag="kernel call"):
    """A `jit_kernel` op in an IR dump."""

    host_function: str


class Slot(Struct, frozen=True, array_like=True):
    """A group's place in an IR dump: a `cinn_op.fusion` before lowering, and a `jit_kernel` after it."""

    line: int
    is_lowered: bool
    results: str  # their types
    digest: str | None = None  # of the region's ops
    host_function: str | None = None
    check: str | None = None  # the name that an accuracy check gives the group


class GroupSlots(Fact, frozen=True, tag="group slots"):
    """The groups of one IR dump, in program order."""

    slots: tuple[Slot, ...]


class KernelUses(Fact, frozen=True, tag="kernel uses"):
    """The kernels, checks and groups of one IR dump."""

    calls: tuple[KernelCall, ...]
    sites: tuple[CheckSite, ...]
    slots: tuple[Slot, ...] = ()


class KernelCode(Fact, frozen=True, tag="kernel code"):
    name: str
    source: str | None  # the digest of its code; None if that is cut or not given
    grid: tuple[str, ...] | None = None  # Python expressions over the symbols
    block: tuple[str, ...] | None = None


class Module(Fact, frozen=True, tag="module"):
    """Kernels that were written together, in source order."""

    kernels: tuple[KernelCode, ...]
    complete: bool
    is_host: bool = False  # from the function that launches them, so without their code
    limit: str | None = None  # the limit that its last kernel is past


class LaunchSize(Struct, frozen=True, array_like=True):
    """The launches of one kernel with one grid and block."""

    KEYS: ClassVar = ("grid", "block", "launches", "total_ns")
    grid: tuple[int, ...]
    block: tuple[int, ...]
    launches: int
    total_ns: int | None


class KernelTime(Fact, frozen=True, tag="kernel time"):
    name: str
    launches: int
    total_ns: int | None  # None if the report rounded it away
    registers: int | None
    sizes: tuple[LaunchSize, ...] = ()
    pid: int | None = None
    is_cut: bool = False  # `name` is only the start of one kernel's name, or of several


class Profile(Struct, frozen=True, array_like=True):
    is_summary: bool
    total_ns: int  # of all rows, CINN's or not
    kernels: tuple[KernelTime, ...]
    kernel_ns: int | None = None  # the same without copies and memsets


class SymbolSource(Struct, frozen=True, array_like=True):
    """Where a kernel's symbol parameter takes its value from."""

    is_element: bool  # of the input's data, rather than one of its dims
    input: int
    index: int


class CacheFolder(Struct, frozen=True, array_like=True):
    """One entry of the disk cache."""

    fusion_hash: str | None
    host_function: str | None
    device: str | None
    has_library: bool
    meta_problem: str | None
    symbols: tuple[SymbolSource, ...]
    code_file: str | None
    modules: tuple[Module, ...]


CompileEvent = (
    Start | Construct | HashKey | FuncName | Batch | Lowering | DiskHit | Insert
    | GroupCount | CompileTime | ChecksEnabled | DumpPath | CheckSite | KernelCall | GroupSlots | Unreadable
)  # fmt: skip
