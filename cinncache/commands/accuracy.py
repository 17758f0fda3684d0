"""Which checks failed, and which kernel really ran for each?"""

import math
from typing import Annotated, Literal

from msgspec import Struct
from msgspec.structs import replace

from cinncache import advice
from cinncache.advice import Setting
from cinncache.catalog.gaps import add_dump_command, dump_hints, source_hints
from cinncache.catalog.prints import load_groups
from cinncache.catalog.views import BuildView
from cinncache.commands.causes import workaround_lines
from cinncache.commands.lookup import collision_warnings, match_hints, match_lines, repro_command
from cinncache.commands.verify import Verification, finding_lines
from cinncache.commands.verify.problems import verify_failed_checks
from cinncache.errors import Error
from cinncache.health.workarounds import Workaround, suggest
from cinncache.ir.dtypes import DTYPES
from cinncache.ir.names import short_name
from cinncache.model.problems import Problem, first_cause_first
from cinncache.model.verdicts import LIMITS, Rounding
from cinncache.output.answers import TableAnswer
from cinncache.output.layout import Table, and_more, fields, names_once, paragraphs, remarks, some, wrap
from cinncache.output.results import TableResult, table_for, text_for
from cinncache.public import Internal, Shows, View, public, to_document
from cinncache.words import plural

_RUN_AGAIN = "cinncache run --accuracy -- python train.py"
_TIGHT_TOLERANCE = 1e-5
_JUST_PAST = 10
_MOST_CHECKS = 10
_REDUCTIONS = ("reduce_sum", "reduce_prod", "sum", "mean", "prod", "variance")


class Tolerance(Struct, frozen=True):
    rtol: float
    atol: float


class FailedCheck(View):
    problem: Annotated[Problem, Shows("name", "index", "output", "matches", "passed", "evidence")]
    actual: float | None
    expected: float | None
    tolerance: Tolerance | None
    not_run: list[str] | None
    readings: list[str] = []  # what the numbers suggest
    warnings: Internal[list[str]] = []
    advice: Internal[list[str]] = []
    next: str = ""  # the command to run
    repro: str | None = None  # and the one that writes a reproducer
    workaround: Workaround | None = None
    verification: Internal[Verification | None] = None

    @property
    @public
    def verdict(self) -> Literal["agrees", "wrong"] | None:
        """That of `verify` on the code that ran."""
        return self.verification.verdict if self.verification else None

    @property
    @public
    def rounding(self) -> Rounding | None:
        """If the code agrees: how far rounding moves the failed output, or any if that is unknown."""
        kernels = self.verification.kernels if self.verification and self.verdict == "agrees" else []
        own = [
            item for kernel in kernels for at, item in enumerate(kernel.rounding) if self.output in (None, at)
        ]
        widest = max(own, key=lambda item: item.bound, default=None)
        return widest and replace(widest, seen=max(item.seen for item in own))

    @property
    @public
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
    @public
    def excess(self) -> float | None:
        """The difference as a multiple of what the tolerance allows."""
        if self.difference and self.allowed:
            return self.difference / self.allowed
        return None

    @property
    def nans(self) -> list[bool]:
        """Whether the kernel gave NaN, and whether the reference did."""
        return [isinstance(value, float) and math.isnan(value) for value in (self.actual, self.expected)]


class Accuracy(TableResult, Struct, frozen=True):
    """The answer of `accuracy`."""

    failures: list[FailedCheck]
    checks_passed: int | None  # None if the log does not show checks running
    advice: Internal[list[str]]

    @property
    @public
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
        first = first_cause_first(view.failures)[0]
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
    checks = [_failed_check(failure) for failure in view.failures if failure.is_check]
    _settle_outputs(view, [check for check in checks if check.output is None and len(check.matches) == 1])
    for check, verification in zip(
        checks, verify_failed_checks(view, [c.problem for c in checks]), strict=True
    ):
        check.verification = verification
        finding = verification.first_finding if verification else None
        check.workaround = suggest(check.problem, view, finding.op if finding else None)
        check.warnings = collision_warnings([(view, check.matches)])
        check.readings = _interpret(check)
        check.advice = _hints(view, check)
        check.next, check.repro = _next_command(view, check), repro_command(view, check.matches)
    return checks


def _failed_check(failure: Problem) -> FailedCheck:
    rtol, atol = failure.rtol, failure.atol
    tolerance = Tolerance(rtol, atol) if rtol is not None and atol is not None else None
    not_run = failure.not_run if failure.passed is not None else None
    return FailedCheck(failure, _number(failure.actual), _number(failure.expected), tolerance, not_run)


def _settle_outputs(view: BuildView, checks: list[FailedCheck]) -> None:
    """A group that is stated to have one output can only have failed there."""
    served = [(check, group.region or group.digest) for check in checks if (group := check.matches[0].group)]
    groups = load_groups(view, (digest for _, digest in served))
    for check, digest in served:
        if digest and len(groups[digest].outputs or ()) == 1:
            check.problem.output = 0


def _number(printed: str | None) -> float | None:
    try:
        if printed is None:
            return None
        return int(printed) if printed.lstrip("-").isdecimal() else float(printed)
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
    if not check.tolerance or check.verdict:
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
    failure = check.problem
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
    if check.verification:
        hints += check.verification.hints
    elif any(match.certainty != "candidate" for match in check.matches):
        hints += [
            f"whether the kernel is wrong is unknown without its code; {hint}"
            for hint in source_hints(view)[:1]
        ]
    return hints + _tolerance_hints(check)


def _tolerance_hints(check: FailedCheck) -> list[str]:
    """Only code that agrees may get a wider tolerance. Paddle has a pair of flags for three element types."""
    rounding = check.rounding
    if not (rounding and (suffix := DTYPES[rounding.dtype].flag)) or any(check.nans):
        return []
    flags = [f"FLAGS_accuracy_check_{name}_{suffix}" for name in ("rtol", "atol")]
    now = (
        min(check.tolerance.rtol, check.tolerance.atol)
        if check.tolerance
        else DTYPES[rounding.dtype].tolerance
    )
    miss = (check.difference or 0) / (1 + abs(check.expected or 0))
    if rounding.bound <= now or miss > rounding.bound:
        return [
            f"on random inputs, rounding does not explain this failure, so raising {' and '.join(flags)} "
            "could hide a fault: try your own inputs with `verify --inputs`, and the GPU with `repro`"
        ]
    from cinncache.execute.runner.verdict import rounded_up

    # Plain Paddle rounds too. The bound is a worst case, so it is only the most to suggest.
    wider = rounded_up(min(rounding.bound, max(4 * rounding.seen, 2 * miss, 4 * now)))
    return [f"to allow for rounding, set {' '.join(f'{flag}={wider:g}' for flag in flags)}"]


def _next_command(view: BuildView, check: FailedCheck) -> str:
    settled = [match.entry for match in check.matches if match.certainty != "candidate"]
    if check.warnings:
        return view.command("audit")
    if check.verification and (finding := check.verification.first_finding) and finding.command:
        return finding.command
    if settled and any(kernel.source_digest for kernel in settled[0].kernels):
        return view.command("source", settled[0].key)
    if settled and view.remarks.dump_paths:
        return add_dump_command(view, view.remarks.dump_paths[0])
    if check.problem.inputs and (not check.matches or all(check.nans)):
        return view.command("trace")
    if settled and settled[0].outline:
        return view.command("lookup", settled[0].key, "--ops")
    if {Setting.PRINT_IR, Setting.CACHE_RECORDS} <= view.settings:
        return view.command("summary")
    return _RUN_AGAIN


def _verdict_text(check: FailedCheck) -> str | None:
    if not check.verification or check.verdict == "wrong":
        return None
    if not check.verdict:
        return f"whether it is right is unknown: {check.verification.reason}"
    text = "run on the CPU, it agrees with the group's ops"
    if rounding := check.rounding:
        which = "an output" if check.output is None else "this output"
        text += (
            f". Rounding alone moved {which} by {rounding.seen:.1e}, and may by up to {rounding.bound:.1e}"
        )
    return text


def facts_of(check: FailedCheck) -> list[tuple[str, str | None]]:
    """What is known of the failure itself, as labelled values."""
    failure = check.problem
    place = []
    if check.output is not None:
        place.append(f"output {check.output}")
    if check.index is not None:
        place.append(f"element {check.index} (flat, the first bad one)")
    tolerance = f"rtol {check.tolerance.rtol:g}, atol {check.tolerance.atol:g}" if check.tolerance else None
    miss = None
    if check.difference:
        miss = f"{check.difference:.3g}"
        if check.excess:
            times = f"{check.excess:,.0f}" if 100 <= check.excess < 1e9 else f"{check.excess:.3g}"
            miss += f", about {times} times the {check.allowed:.3g} allowed"
    rows = [
        ("at", ", ".join(place) or None),
        (
            "values",
            f"{failure.actual} from the kernel, {failure.expected} expected" if failure.actual else None,
        ),
        ("tolerance", tolerance),
        ("off by", miss),
        ("code", _verdict_text(check)),
        ("failed", f"{failure.count:,} times" if failure.count > 1 else None),
        ("python", failure.python_line),
        ("passed", some(failure.passed, 6) if failure.passed else None),
    ]
    if failure.not_run:
        rows.append(("never ran", some(failure.not_run, 6)))
    return rows + [("suggests", reading) for reading in check.readings]


def check_blocks(check: FailedCheck) -> list[list[str]]:
    failure = check.problem
    name = (
        short_name(failure.name)
        if failure.name and check.matches
        else failure.name or "a group that the log does not name"
    )
    blocks = [wrap(f"Accuracy check failed for {name} ({failure.evidence[0]})")]
    if check.verification and (finding := check.verification.first_finding):
        blocks.insert(
            0,
            [
                "The kernel is wrong. Run on the CPU, it does not compute the group's ops:",
                *finding_lines(finding),
            ],
        )
    for match in check.matches:
        label = "could be" if match.certainty == "candidate" else "ran as"
        blocks.append(match_lines(match, label, show_origin=len(failure.processes) > 1))
    if not check.matches:
        blocks.append(fields([("ran as", "unknown")]))
    return [
        *blocks,
        fields(facts_of(check)) + workaround_lines(check.workaround),
        remarks("warning", check.warnings),
    ]


@text_for(Accuracy)
def text(result: Accuracy) -> str:
    if not result.failures:
        if result.checks_passed is None:
            verdict = "Accuracy checks were enabled and none is seen to fail. Which of them ran is unknown."
        else:
            verdict = f"No accuracy check failed; {plural(result.checks_passed, 'check')} ran to the end."
        return paragraphs(wrap(verdict), remarks("hint", result.advice))
    whole = paragraphs(
        *(block for check in result.failures[:_MOST_CHECKS] for block in check_blocks(check)),
        and_more(len(result.failures) - _MOST_CHECKS, "failed check"),
        wrap("A failure stops the run, so any later checks never ran: they are unknown, not passed."),
        wrap(LIMITS) if any(check.verdict == "agrees" for check in result.failures) else [],
        remarks("hint", result.advice),
        [f"next: {line}" for line in dict.fromkeys(check.next for check in result.failures)]
        + [f"repro: {line}" for line in dict.fromkeys(check.repro for check in result.failures) if line],
    )
    return names_once(whole, (match.host_function for check in result.failures for match in check.matches))


@table_for(Accuracy)
def table(result: Accuracy) -> Table:
    rows = []
    for check in result.failures:
        failure, tolerance = check.problem, check.tolerance
        ran: list[tuple[str | None, ...]] = [(m.host_function, m.hash, m.certainty) for m in check.matches]
        facts = (check.output, check.index, to_document(check.actual), to_document(check.expected))
        limits = (tolerance.rtol, tolerance.atol) if tolerance else (None, None)
        for match in ran or [(None, None, None)]:
            rows.append(
                (
                    failure.name,
                    *match,
                    *facts,
                    str(failure.evidence[0]),
                    *limits,
                    to_document(check.excess),
                    check.verdict,
                )
            )
    headers = (
        "name host_function hash certainty output index actual expected evidence rtol atol excess verdict"
    )
    return Table(headers.split(), rows)


def command(view: BuildView) -> TableAnswer:
    """Which checks failed, and which kernel really ran?

    Exits with 1 if a check failed, and with 2 if the inputs show no checks at all.

    \b
    Example:
      cinncache accuracy samples/failed-check
    """
    result = check_accuracy(view)
    return TableAnswer(result, fails=bool(result.failures))
