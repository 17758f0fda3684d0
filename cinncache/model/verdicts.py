"""What `verify` says of a kernel. This imports no NumPy, so any command can show it."""

from typing import Literal

from msgspec import Struct

from cinncache.public import Internal

Verdict = Literal["agrees", "wrong", "unreachable", "unknown"]
# A cause comes before what it leads to.
FindingKind = Literal["overflow", "out-of-bounds", "uninitialized", "race", "unwritten", "value"]
MOST_ELEMENTS = 1 << 25  # of a tensor. Past that, only addresses are checked
LIMITS = (
    '"Agrees" is about the text of the code, at the sizes and inputs that were tried. It does not cover '
    "NVRTC, the driver or the GPU's arithmetic; `repro` does."
)


class NoVerdictError(Exception):
    """Something is not modelled, or is past a limit. The message names it."""


class LimitError(NoVerdictError):
    """A smaller size might be within the limit."""


class Finding(Struct):
    kind: FindingKind
    message: str
    offset: Internal[int]  # of its line, from the kernel's first
    tensor: str | None = None
    index: int | None = None  # flat
    block: list[int] | None = None
    thread: list[int] | None = None
    op: str | None = None
    op_number: int | None = None  # as `lookup --ops` numbers them
    actual: float | None = None
    expected: float | None = None
    bound: float | None = None  # the most that they may differ by
    size: dict[str, int] = {}
    inputs: str | None = None  # how they were drawn
    file: str | None = None
    line: int | None = None
    code: str = ""  # the text of that line
    command: str | None = None  # that repeats it


class Rounding(Struct, frozen=True):
    """How far rounding moves one output, as the least `rtol = atol` that allows for it."""

    tensor: str
    dtype: str
    seen: float  # between the kernel and the float64 result
    bound: float


class KernelVerdict(Struct):
    name: str
    verdict: Verdict
    sizes: list[dict[str, int]] = []  # at which it ran whole
    findings: list[Finding] = []
    reason: str | None = None
    address_sizes: list[dict[str, int]] = []  # at which only some of its addresses were checked
    rounding: list[Rounding] = []  # for each output, in their order
    notes: list[str] = []
    bucket: str = ""
    is_repeatable_by_size: Internal[bool] = True  # the size of its findings launches it
