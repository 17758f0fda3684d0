"""What the inputs state about compilation. Catalogs store these, so fields are only ever added.

`line` is the first line of the record, counted from 1. A hash is text: it is an unsigned 64-bit
number, past the range of SQLite's INTEGER and of a JSON double.
"""

from msgspec import Struct


class Fact(Struct, frozen=True, tag=True, gc=False):
    line: int


class Problem(Fact, frozen=True):
    """A record that is cut or malformed."""

    message: str


class GroupPrint(Struct, frozen=True):
    """A group's ops as printed, less their ids. Facts refer to it by `digest`."""

    digest: str
    text: str
    ops: tuple[str, ...]
    fingerprint: str


class Start(Fact, frozen=True):
    """A message that a process prints once.

    A second one on the same thread is a new process only if it is `decisive`.
    """

    marker: str
    decisive: bool
    thread: int | None = None  # for a message without a header of its own


class Construct(Fact, frozen=True):
    """A group was hashed (up to Paddle 3.2: every group, cached or not)."""

    fusion_hash: str
    name: str | None
    group_id: str | None
    digest: str | None
    cache_off: bool = False


class HashKey(Fact, frozen=True):
    """A hash was not in the cache (from Paddle 3.3 on)."""

    fusion_hash: str


class FuncName(Fact, frozen=True):
    """The host function for the HashKey before it."""

    host_function: str


class Batch(Fact, frozen=True):
    new: int
    walked: int


class Lowering(Fact, frozen=True):
    """A worker thread began to compile a host function or broadcast leaf."""

    name: str
    digest: str | None


class DiskHit(Fact, frozen=True):
    pass


class Insert(Fact, frozen=True):
    """A compiled result entered the cache."""

    fusion_hash: str
    host_function: str | None  # not logged before August 2024
    may_be_cut: bool = False  # the file ends in the host function, or its line looks wrapped


class GroupCount(Fact, frozen=True):
    """A program's fusion groups were counted, before their lowering."""

    groups: int


class CompileTime(Fact, frozen=True):
    seconds: int | float


class ChecksEnabled(Fact, frozen=True):
    pass


class DumpPath(Fact, frozen=True):
    path: str


class Launch(Fact, frozen=True):
    host_function: str


class LauncherNote(Fact, frozen=True):
    """`paddle.distributed.launch` started its ranks, or is about to quote a failed one's log."""

    failed_rank: int | None


class CheckSite(Fact, frozen=True):
    """An `accuracy_check` op in an IR dump, and the kernel whose result it checks."""

    name: str
    origin_id: int | None
    rtol: float | None
    atol: float | None
    output: int | None
    host_function: str | None
    kernel_line: int | None


class KernelCall(Fact, frozen=True):
    """A `jit_kernel` op in an IR dump."""

    host_function: str


class KernelUses(Fact, frozen=True):
    """The kernels and checks of one IR dump."""

    calls: tuple[KernelCall, ...]
    sites: tuple[CheckSite, ...]


class KernelCode(Fact, frozen=True):
    name: str
    source: str | None  # None if cut, or known by name only


class Module(Fact, frozen=True):
    """Kernels that were written together, in source order."""

    kernels: tuple[KernelCode, ...]
    complete: bool


class KernelTime(Fact, frozen=True):
    name: str
    launches: int
    total_ns: int
    registers: int | None


class Profile(Struct, frozen=True):
    is_summary: bool
    total_ns: int  # of all rows, CINN's or not
    kernels: tuple[KernelTime, ...]


class SymbolSource(Struct, frozen=True):
    """Where a kernel's symbol parameter takes its value from."""

    is_element: bool  # of the input's data, rather than one of its dims
    input: int
    index: int


class CacheFolder(Struct, frozen=True):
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
    | GroupCount | CompileTime | ChecksEnabled | DumpPath | CheckSite | KernelCall
)  # fmt: skip
