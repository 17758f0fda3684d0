"""What one process's executor lowered and ran. Stored as facts are: by position."""

import re

from msgspec import Struct

from cinncache.model.links import Evidence, Stretch, place_of
from cinncache.public import Internal, public

_TEMPORARY = re.compile(r"^0x[0-9a-f]+?[0-9]{19}(?:_inner_|(?=[a-z]+_))")


class Operand(Struct, array_like=True):
    type: str | None
    producer: Internal[int | None] = None  # position in the program's ops
    parameter: str | None = None


class Variable(Struct, frozen=True, array_like=True):
    name: str
    dtype: str | None
    place: str | None
    dims: tuple[int, ...] | None
    list_length: int | None = None
    parameter: str | None = None

    def __str__(self) -> str:
        """`x: float[2, 3] on Place(cpu)`, less the address and time that begin a temporary's name."""
        name = self.parameter or _TEMPORARY.sub("", self.name)
        if self.list_length is not None:
            return f"{name}: a list of {self.list_length}"
        if self.dims is None:
            return f"{name}: no data"
        text = f"{name}: {self.dtype or 'no data, '}[{', '.join(map(str, self.dims))}]"
        return f"{text} on {self.place}" if self.place else text


class Tensors(Struct, frozen=True, cache_hash=True, array_like=True):
    """An instruction's variables before or after it ran. They are not in operand order."""

    place: str
    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]


class KernelRun(Struct, frozen=True, array_like=True, tag="kernel run"):
    """A line of FLAGS_print_kernel_run_info."""

    op: str
    place: str
    use_cudnn: bool | None
    thread: str
    stream: str | None


class Seen(Struct, array_like=True):
    """One distinct state of an instruction's tensors."""

    tensors: Internal[Tensors]
    count: int = 0

    @property
    @public
    def place(self) -> str:
        return self.tensors.place

    @property
    @public
    def inputs(self) -> list[Variable]:
        return list(self.tensors.inputs)

    @property
    @public
    def outputs(self) -> list[Variable]:
        return list(self.tensors.outputs)


class Reason(Struct, frozen=True, array_like=True):
    """Why a part of an op's kernel key was chosen."""

    about: str
    reason: str


class TracedOp(Struct, array_like=True):
    """Source op, kernel op and instruction. None is a join that the log does not determine."""

    op: str
    line: Internal[int]
    depth: int = 0
    opens: Internal[str | None] = None  # the region that starts with this op: "body", "then" or "else"
    source_id: int | None = None
    origin_id: int | None = None
    executed_as: str | None = None
    instruction: int | None = None
    kernel: str | None = None
    backend: str | None = None
    layout: str | None = None
    dtype: str | None = None
    reasons: list[Reason] = []
    inputs: list[Operand] = []
    outputs: list[Operand] = []
    host_function: str | None = None
    check: Internal[str | None] = None  # the group that an accuracy_check names
    runs: int | None = None
    finished: Internal[int] = 0
    threads: Internal[list[str]] = []
    before: list[Seen] = []
    after: list[Seen] = []
    more_states: Internal[bool] = False  # there were more than are kept


class Program(Struct, array_like=True):
    line: int
    ops: list[TracedOp]
    printed: bool = True  # False for ops known only from records, with no dump
    listed: bool = False  # its instructions were printed


class Unfinished(Struct, frozen=True, array_like=True):
    line: int
    instruction: int
    name: str
    thread: str
    tensors: Tensors | None


class Trace(Struct, array_like=True):
    programs: list[Program] = []
    runs: dict[str, int] = {}
    unfinished: list[Unfinished] = []
    kernel_runs: list[tuple[KernelRun, int]] = []
    crash: str | None = None

    @property
    def shows_work(self) -> bool:
        return bool(self.programs or self.runs or self.unfinished or self.kernel_runs)


class ProcessTrace(Struct, frozen=True, array_like=True):
    process: str
    file: str
    interleaved: bool
    trace: Trace
    stretches: list[Stretch] = []  # where the lines that it counts are

    def place(self, line: int, role: str) -> Evidence:
        return Evidence(*place_of(self.stretches, self.file, line), role)
