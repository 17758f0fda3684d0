"""Which checks failed, and which kernel really ran for each?"""

import math

from msgspec import Struct

from cinncache import advice
from cinncache.analysis.gaps import add_dump_command, command, dump_hints
from cinncache.analysis.keys import Key, Match, resolve
from cinncache.analysis.lookup import add_computations, collision_warnings, match_hints
from cinncache.analysis.prints import load_groups, stated_outputs
from cinncache.catalog.queries import BuildView
from cinncache.errors import CannotAnswerError
from cinncache.link.model import Failure, weakest

_TIGHT_TOLERANCE = 1e-5
_JUST_PAST = 10
_REDUCTIONS = ("reduce_sum", "reduce_prod", "sum", "mean", "prod", "variance")


class FailedCheck(Struct):
    failure: Failure
    matches: list[Match]
    actual: float | None = None
    expected: float | None = None
    difference: float | None = None
    allowed: float | None = None
    readings: list[str] = []  # what the numbers suggest
    warnings: list[str] = []
    hints: list[str] = []
    next_command: str = ""

    @property
    def excess(self) -> float | None:
        """The difference as a multiple of what the tolerance allows."""
        return self.difference / self.allowed if self.difference and self.allowed else None


class Accuracy(Struct, frozen=True):
    failures: list[FailedCheck]
    passed: int | None  # None if the log does not show checks running
    hints: list[str]


def check_accuracy(view: BuildView) -> Accuracy:
    failures, overview = view.failures(), view.overview
    checks = explain_checks(view)
    if checks:
        return Accuracy(
            checks, overview.checks_passed, list(dict.fromkeys(h for c in checks for h in c.hints))
        )
    if not overview.checks_enabled:
        raise CannotAnswerError(
            f"{view.reference} does not show that any accuracy check was enabled or ran, so "
            "none is known to have passed",
            advice.ACCURACY_PASS,
        )
    hints = [] if overview.checks_passed is not None else ["to count the checks that ran, set GLOG_v=2"]
    if failures or overview.unfinished:
        reason = command("trace" if failures else "audit", view.reference)
        hints.append(f"the run stopped for another reason, so some checks may not have run: `{reason}`")
    return Accuracy([], overview.checks_passed, hints)


def explain_checks(view: BuildView) -> list[FailedCheck]:
    return [_explain(view, failure) for failure in view.failures() if failure.is_check]


def _explain(view: BuildView, failure: Failure) -> FailedCheck:
    matches = resolve(view, Key("name", failure.name), failure.processes) if failure.name else []
    name = failure.name or ""
    is_cut = failure.name_may_be_cut and any(
        key != name and key.startswith(name) for key in view.aliases() if "_COND_" not in key
    )
    if is_cut or not failure.certain:
        for match in matches:
            match.certainty = weakest(match.certainty, "candidate")
    add_computations(view, matches)
    if failure.output is None and len(matches) == 1 and matches[0].group:
        printed = load_groups(view, [matches[0].group.digest])
        if [stated_outputs(group) for group in printed.values()] == [1]:
            failure.output = 0
    check = FailedCheck(failure, matches, _number(failure.actual), _number(failure.expected))
    check.warnings = collision_warnings(view, matches)
    _measure(check)
    check.readings = _interpret(check)
    check.hints = [f"the file ends in the name {name}, and longer names begin so: is it cut?"] * is_cut
    check.hints += _hints(view, check)
    check.next_command = _next_command(view, check)
    return check


def _number(printed: str | None) -> float | None:
    try:
        return (
            None if printed is None else int(printed) if printed.lstrip("-").isdecimal() else float(printed)
        )
    except ValueError:
        return None


def _measure(check: FailedCheck) -> None:
    a, b, failure = check.actual, check.expected, check.failure
    if a is None or b is None or not all(abs(value) <= 1e308 for value in (a, b)):
        return
    check.difference = abs(a - b) or None  # equal as printed is not equal
    if failure.rtol is not None and failure.atol is not None:
        check.allowed = failure.atol + failure.rtol * abs(b)


def _interpret(check: FailedCheck) -> list[str]:
    a, b, failure = check.actual, check.expected, check.failure
    if a is None or b is None:
        return []
    nans = [isinstance(value, float) and math.isnan(value) for value in (a, b)]
    if all(nans):
        return ["NaN on both sides always fails this check. The kernel may be right: look at its inputs."]
    if any(nans):
        return [f"Only {'the kernel' if nans[0] else 'the reference'} gave NaN here."]
    if math.inf in (abs(a), abs(b)):
        return ["An infinity here suggests an overflow or a division by zero."]
    readings = []
    if a == b:
        readings.append("The values differ only past the six digits that Paddle prints.")
    if failure.rtol is None or failure.atol is None:
        return readings
    just_past = a == b or (check.excess or math.inf) <= _JUST_PAST
    ops = [match.entry.ops or () for match in check.matches]
    reduces = bool(ops) and all(any(op.rpartition(".")[2] in _REDUCTIONS for op in names) for names in ops)
    if just_past and reduces and max(failure.rtol, failure.atol) <= _TIGHT_TOLERANCE:
        readings.append(
            "A miss just past a tight tolerance, in a group with a reduction: summing in another order "
            "could explain it. This is the first bad element, and may not be the worst."
        )
    return readings


def _hints(view: BuildView, check: FailedCheck) -> list[str]:
    failure = check.failure
    hints = match_hints(view, check.matches)
    if failure.quoted_rank:
        hints.append(f"the launcher quoted this from rank {failure.quoted_rank}: ingest its log folder")
    elif not failure.name:
        hints.append("the log ends before the error that names the group; FLAGS_print_ir=1 would name it too")
    elif not check.matches and view.overview.entries is None:
        hints += [f"which kernel ran is unknown: {advice.CACHE_RECORDS}", *dump_hints(view)]
    elif not check.matches:
        hints.append(
            f"the failing process logged no group of this name, or its record is cut; {advice.CACHE_RECORDS}"
        )
    elif not failure.certain:
        hints.append("the log does not say which process failed: ingest each rank's own log, whole")
    if failure.actual is None:
        hints.append(advice.VALUES)
    if failure.rtol is None:
        hints.append(advice.TOLERANCE)
    return hints


def _next_command(view: BuildView, check: FailedCheck) -> str:
    settled = [match.entry for match in check.matches if match.certainty != "candidate"]
    if check.warnings:
        return command("audit", view.reference)
    if settled and any(kernel.source for kernel in settled[0].kernels):
        return command("source", settled[0].fusion_hash or settled[0].title, view.reference)
    if settled and view.overview.dump_paths:
        return add_dump_command(view, view.overview.dump_paths[0])
    if check.failure.inputs and (not check.matches or any("NaN on both" in text for text in check.readings)):
        return command("trace", view.reference)
    return "cinncache run --accuracy -- python train.py"
