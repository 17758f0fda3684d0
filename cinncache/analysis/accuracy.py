"""Which checks failed, and which kernel really ran for each?"""

import math
from typing import ClassVar

from msgspec import Struct

from cinncache import advice
from cinncache.analysis.errors import in_order_of_blame
from cinncache.analysis.gaps import add_dump_command, dump_hints
from cinncache.analysis.lookup.remarks import collision_warnings, match_hints, repro_command
from cinncache.analysis.prints import load_groups
from cinncache.catalog.views import BuildView
from cinncache.errors import Error
from cinncache.model.failures import Failure
from cinncache.model.links import Evidence
from cinncache.model.matches import Match
from cinncache.settings import Setting

RUN_AGAIN = "cinncache run --accuracy -- python train.py"
_TIGHT_TOLERANCE = 1e-5
_JUST_PAST = 10
_FLAG_SUFFIXES = {"f32": "fp32", "f16": "fp16", "bf16": "bf16"}
_REDUCTIONS = ("reduce_sum", "reduce_prod", "sum", "mean", "prod", "variance")


class Tolerance(Struct, frozen=True):
    KEYS: ClassVar = ("rtol", "atol")

    rtol: float
    atol: float


class FailedCheck(Struct):
    KEYS: ClassVar = (
        *("name", "index", "actual", "expected", "tolerance", "excess", "output", "matches", "passed"),
        *("not_run", "readings", "evidence", "hints", "next", "repro"),
    )

    failure: Failure
    name: str | None
    index: int | None
    actual: float | None
    expected: float | None
    tolerance: Tolerance | None
    output: int | None
    matches: list[Match]
    passed: list[str] | None
    not_run: list[str] | None
    evidence: list[Evidence]
    readings: list[str] = []  # what the numbers suggest
    warnings: list[str] = []
    advice: list[str] = []
    next: str = ""  # the command to run
    repro: str | None = None  # and the one that writes a reproducer

    @property
    def hints(self) -> list[str]:
        return self.warnings + self.advice

    @property
    def difference(self) -> float | None:
        a, b = self.actual, self.expected
        if a is None or b is None or not all(abs(value) <= 1e308 for value in (a, b)):
            return None
        return abs(a - b) or None  # equal as printed is not equal

    @property
    def allowed(self) -> float | None:
        """The largest difference that passes."""
        if not self.tolerance or self.expected is None or not self.difference:
            return None
        return self.tolerance.atol + self.tolerance.rtol * abs(self.expected)

    @property
    def excess(self) -> float | None:
        """The difference as a multiple of what the tolerance allows."""
        return self.difference / self.allowed if self.difference and self.allowed else None

    @property
    def nans(self) -> list[bool]:
        """Whether the kernel gave NaN, and whether the reference did."""
        return [isinstance(value, float) and math.isnan(value) for value in (self.actual, self.expected)]


class Accuracy(Struct, frozen=True):
    """The answer of `accuracy`."""

    KEYS: ClassVar = ("failures", "checks_passed", "hints")

    failures: list[FailedCheck]
    checks_passed: int | None  # None if the log does not show checks running
    advice: list[str]

    @property
    def hints(self) -> list[str]:
        return [warning for check in self.failures for warning in check.warnings] + self.advice


def check_accuracy(view: BuildView) -> Accuracy:
    """Each failed check, with the kernel that ran. Raises Error if no check is known to have run."""
    totals = view.totals
    if checks := explain_checks(view):
        return Accuracy(
            checks, totals.checks_passed, list(dict.fromkeys(h for c in checks for h in c.advice))
        )
    if view.failures and not totals.checks_passed:
        first = in_order_of_blame(view.failures)[0]
        raise Error(
            f"{view.reference} has an error, and no accuracy check is seen to have run: "
            f"{first.headline} ({first.evidence[0]})",
            f"see why it stopped: `{view.command('errors')}`",
            *view.advise(advice.ACCURACY_PASS),
        )
    if Setting.ACCURACY_PASS not in totals.settings:
        raise Error(
            f"{view.reference} does not show that any accuracy check was enabled or ran, "
            "so none is known to have passed",
            *view.advise(advice.ACCURACY_PASS),
        )
    hints = view.advise(advice.CHECK_COUNTS) if totals.checks_passed is None else []
    hints += view.unread_errors
    if view.failures or totals.unfinished:
        reason = view.command("errors" if view.failures else "audit")
        hints.append(f"the run stopped for another reason, so some checks may not have run: `{reason}`")
    return Accuracy([], totals.checks_passed, hints)


def explain_checks(view: BuildView) -> list[FailedCheck]:
    """Each failed check, with the kernel that ran and what its numbers suggest."""
    checks = [_explain(view, failure) for failure in view.failures if failure.is_check]
    _settle_outputs(view, [check for check in checks if check.output is None and len(check.matches) == 1])
    return checks


def _explain(view: BuildView, failure: Failure) -> FailedCheck:
    rtol, atol = failure.rtol, failure.atol
    check = FailedCheck(
        failure,
        failure.name,
        failure.index,
        _number(failure.actual),
        _number(failure.expected),
        Tolerance(rtol, atol) if rtol is not None and atol is not None else None,
        failure.output,
        failure.matches,
        failure.passed,
        failure.not_run if failure.passed is not None else None,
        failure.evidence,
    )
    check.warnings = collision_warnings([(view, check.matches)])
    check.readings = _interpret(check)
    check.advice = _hints(view, check)
    check.next, check.repro = _next_command(view, check), repro_command(view, check.matches)
    return check


def _settle_outputs(view: BuildView, checks: list[FailedCheck]) -> None:
    """A group that is stated to have one output can only have failed there."""
    served = [(check, group.region or group.digest) for check in checks if (group := check.matches[0].group)]
    groups = load_groups(view, (digest for _, digest in served))
    for check, digest in served:
        if digest and len(groups[digest].outputs or ()) == 1:
            check.output = 0


def _number(printed: str | None) -> float | None:
    try:
        return (
            None if printed is None else int(printed) if printed.lstrip("-").isdecimal() else float(printed)
        )
    except ValueError:
        return None


def _interpret(check: FailedCheck) -> list[str]:
    a, b, nans = check.actual, check.expected, check.nans
    if a is None or b is None:
        return []
    if all(nans):
        return ["NaN on both sides always fails this check. The kernel may be right: look at its inputs."]
    if any(nans):
        return [f"Only {'the kernel' if nans[0] else 'the reference'} gave NaN here."]
    if math.inf in (abs(a), abs(b)):
        return ["An infinity here suggests an overflow or a division by zero."]
    readings = []
    if a == b:
        readings.append("The values differ only past the six digits that Paddle prints.")
    if not check.tolerance:
        return readings
    just_past = a == b or (check.excess or math.inf) <= _JUST_PAST
    ops = [match.entry.ops or () for match in check.matches]
    reduces = bool(ops) and all(any(op.rpartition(".")[2] in _REDUCTIONS for op in names) for names in ops)
    if just_past and reduces and max(check.tolerance.rtol, check.tolerance.atol) <= _TIGHT_TOLERANCE:
        readings.append(
            "A miss just past a tight tolerance, in a group with a reduction: summing in another order "
            "could explain it. This is the first bad element, and may not be the worst."
        )
    return readings


def _hints(view: BuildView, check: FailedCheck) -> list[str]:
    failure = check.failure
    hints = []
    if failure.name_may_be_cut:
        hints.append(f"the name {check.name} may be cut, and longer names begin with it")
    hints += match_hints(view, check.matches)
    if failure.quoted_rank:
        hints.append(f"the launcher quoted this from rank {failure.quoted_rank}: ingest its log folder")
    elif not check.name:
        hints += view.advise(advice.CHECK_NAME, "the log ends before the error that names the group")
    elif not check.matches and view.totals.entries is None:
        hints += view.advise(advice.CACHE_RECORDS, "which kernel ran is unknown") + dump_hints(view)
    elif not check.matches:
        problem = "the failing process logged no group of this name, or its record is cut"
        hints += view.advise(advice.CACHE_RECORDS, problem)
    elif not failure.process_is_known:
        hints.append("the log does not say which process failed: ingest each rank's own log, whole")
    if check.actual is None and check.index is not None:  # a GPU prints neither, at any level
        hints += view.advise(advice.VALUES)
    if not check.tolerance:
        hints += view.advise(advice.TOLERANCE)
    return [*hints, _how_to_get_past(check)]


def _how_to_get_past(check: FailedCheck) -> str:
    """Paddle has a pair of flags for each of three element types."""
    types = "".join(item.type or "" for item in check.failure.inputs[:1])
    suffix = next((suffix for name, suffix in _FLAG_SUFFIXES.items() if types.startswith(name)), None)
    flags = " and ".join(f"FLAGS_accuracy_check_{name}_{suffix or 'fp32'}" for name in ("rtol", "atol"))
    return f"to get past this check, raise {flags}" + ("" if suffix else " (or _fp16, or _bf16)")


def _next_command(view: BuildView, check: FailedCheck) -> str:
    settled = [match.entry for match in check.matches if match.certainty != "candidate"]
    if check.warnings:
        return view.command("audit")
    if settled and any(kernel.source_digest for kernel in settled[0].kernels):
        return view.command("source", settled[0].key)
    if settled and view.remarks.dump_paths:
        return add_dump_command(view, view.remarks.dump_paths[0])
    if check.failure.inputs and (not check.matches or all(check.nans)):
        return view.command("trace")
    if settled and settled[0].outline:
        return view.command("lookup", settled[0].key, "--ops")
    if {Setting.PRINT_IR, Setting.CACHE_RECORDS} <= view.totals.settings:
        return view.command("summary")
    return RUN_AGAIN
