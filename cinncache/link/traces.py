"""What one process's executor lowered and ran. Catalogs store these, so fields are only ever added."""

from msgspec import Struct

from cinncache.extract.run_facts import KernelRun, Tensors


class Operand(Struct):
    type: str | None
    producer: int | None = None  # position in the program's ops
    parameter: str | None = None


class Seen(Struct):
    """One distinct state of an instruction's tensors."""

    tensors: Tensors
    count: int = 0


class TracedOp(Struct, omit_defaults=True):
    """Source op, kernel op and instruction. None is a join that the log does not determine."""

    op: str
    line: int
    depth: int = 0
    opens: str | None = None  # the region that starts with this op: "body", "then" or "else"
    source_id: int | None = None
    origin_id: int | None = None
    executed_as: str | None = None
    instruction: int | None = None
    kernel: str | None = None
    backend: str | None = None
    layout: str | None = None
    dtype: str | None = None
    reasons: list[tuple[str, str]] = []  # subject and sentence
    inputs: list[Operand] = []
    outputs: list[Operand] = []
    host_function: str | None = None
    check: str | None = None  # the group that an accuracy_check names
    runs: int | None = None
    finished: int = 0
    threads: list[str] = []
    before: list[Seen] = []
    after: list[Seen] = []
    more_states: bool = False  # there were more than are kept


class Program(Struct):
    line: int
    ops: list[TracedOp]
    printed: bool = True  # False for ops known only from records, with no dump
    listed: bool = False  # its instructions were printed


class Unfinished(Struct, frozen=True):
    line: int
    instruction: int
    name: str
    thread: str
    tensors: Tensors | None


class Trace(Struct):
    programs: list[Program] = []
    runs: dict[str, int] = {}
    unfinished: list[Unfinished] = []
    kernel_runs: list[tuple[KernelRun, int]] = []
    crash: str | None = None


class ProcessTrace(Struct, frozen=True):
    process: str
    file: str
    interleaved: bool
    trace: Trace
