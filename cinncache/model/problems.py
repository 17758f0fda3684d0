"""What is wrong with a run: an error, a failed check, or a fault of the cache."""

import re
from collections import defaultdict
from typing import Literal

from msgspec import Struct, field

from cinncache.model.links import Evidence, each_line_once, new_id
from cinncache.model.matches import Match
from cinncache.public import View, public

# compile: CINN failed to compile. kernel: one of its kernels failed. op: another op did.
# accuracy: a check failed. fatal: any other error. `audit` finds the next four.
Kind = Literal[
    "compile",
    "kernel",
    "op",
    "accuracy",
    "fatal",
    "collision",
    "would-collide",
    "unfinished",
    "incomplete-cache",
    "silent-rank",
    "wrong-kernel",  # `verify` finds it
]
_DIAGNOSTIC = re.compile(r"\(\d+\): (?:catastrophic )?error")


class FailedInput(Struct, frozen=True):
    """An operand of a failed op, and the op that produced it."""

    parameter: str | None
    type: str | None
    producer: str | None
    producer_source_id: int | None
    producer_origin_id: int | None


class Problem(Struct):
    """One cause. For an error, the errors that wrap it or follow from it are in its evidence.

    `check`, `errors`, `accuracy`, `trace` and `audit` each show some of its attributes.
    """

    kind: Kind
    evidence: list[Evidence]
    processes: list[str] = []  # it is in one of these
    process_is_known: bool = False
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
    frames: list[str] = []  # of C++, the innermost last
    notes: list[str] = []  # what a reader must know in order not to blame the wrong thing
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

    @property
    def is_check(self) -> bool:
        return self.kind == "accuracy"

    @property
    def is_executors(self) -> bool:
        """Whether it happened while ops ran."""
        return self.kind in ("kernel", "op", "accuracy")

    @property
    def headline(self) -> str:
        """The line of its message that says most."""
        lines = (self.message or f"{self.op or 'An op'} failed, and the log ends before its message").split(
            "\n"
        )
        return next(filter(_DIAGNOSTIC.search, lines), lines[0]).strip()


class WholeProblem(View):
    """A view that always has a message, and each line of evidence once."""

    problem: Problem

    @property
    @public
    def message(self) -> str:
        return self.problem.message or self.problem.headline

    @property
    @public
    def evidence(self) -> list[Evidence]:
        return each_line_once(self.problem.evidence)


def first_cause_first(failures: list[Problem]) -> list[Problem]:
    """By process. When one rank fails, others fail while they wait for it, and those errors are `fatal`."""
    by_process: defaultdict[tuple[str, ...], list[Problem]] = defaultdict(list)
    for failure in failures:
        by_process[tuple(failure.processes)].append(failure)
    return [f for own in sorted(by_process.values(), key=lambda own: own[0].kind == "fatal") for f in own]
