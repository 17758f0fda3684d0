"""A failed op or accuracy check, and its links to the entries that may have run for it."""

from typing import ClassVar

from msgspec import Struct, field

from cinncache.model.links import Evidence, new_id
from cinncache.model.matches import Match


class FailedInput(Struct, frozen=True):
    """An operand of a failed op, and the op that produced it."""

    KEYS: ClassVar = ("parameter", "type", "producer", "producer_source_id", "producer_origin_id")

    parameter: str | None
    type: str | None
    producer: str | None
    producer_source_id: int | None
    producer_origin_id: int | None


class Failure(Struct):
    """The innermost op of a failure. An accuracy check also has `is_check`."""

    KEYS: ClassVar = (
        *("op", "source_id", "origin_id", "instruction", "message", "python_line", "enclosing"),
        *("processes", "inputs", "evidence"),
    )

    evidence: list[Evidence]
    processes: list[str]  # it is in one of these
    process_is_known: bool
    matches: list[Match] = []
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
    id: int = field(default_factory=new_id)
