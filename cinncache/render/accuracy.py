"""`accuracy`."""

import math

from cinncache.analysis.accuracy import Accuracy, FailedCheck
from cinncache.render.formats import Document, evidence_json
from cinncache.render.layout import Table, fields, paragraphs, plural, remarks, some, wrap
from cinncache.render.lookup import match_json, match_lines


def _number(value: float | None) -> float | str | None:
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def facts_of(check: FailedCheck) -> list[tuple[str, str | None]]:
    """What is known of the failure itself, as labelled values."""
    failure = check.failure
    place = [f"output {failure.output}"] * (failure.output is not None)
    place += [f"element {failure.index} (flat, the first bad one)"] * (failure.index is not None)
    tolerance = (
        f"rtol {failure.rtol:g}, atol {failure.atol:g}" if None not in (failure.rtol, failure.atol) else None
    )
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
        ("failed", f"{failure.count:,} times" if failure.count > 1 else None),
        ("python", failure.python_line),
        ("passed", some(failure.passed, 6) if failure.passed else None),
    ]
    if failure.not_run:
        rows.append(("never ran", some(failure.not_run, 6)))
    return rows + [("suggests", reading) for reading in check.readings]


def check_blocks(check: FailedCheck) -> list[list[str]]:
    failure = check.failure
    name = failure.name or "a group that the log does not name"
    blocks = [wrap(f"Accuracy check failed for {name} ({failure.evidence[0]})")]
    for match in check.matches:
        label = "could be" if match.certainty == "candidate" else "ran as"
        blocks.append(match_lines(match, label, show_origin=len(failure.processes) > 1))
    if not check.matches:
        blocks.append(fields([("ran as", "unknown")]))
    return [*blocks, fields(facts_of(check)), remarks("warning", check.warnings)]


def text(result: Accuracy) -> str:
    if not result.failures:
        if result.passed is None:
            verdict = "Accuracy checks were enabled and none is seen to fail. Which of them ran is unknown."
        else:
            verdict = f"No accuracy check failed; {plural(result.passed, 'check')} ran to the end."
        return paragraphs(wrap(verdict), remarks("hint", result.hints))
    return paragraphs(
        *(block for check in result.failures for block in check_blocks(check)),
        wrap("A failure stops the run, so any later checks never ran: they are unknown, not passed."),
        remarks("hint", result.hints),
        [f"next: {line}" for line in dict.fromkeys(check.next_command for check in result.failures)],
    )


def _check_json(check: FailedCheck) -> Document:
    failure = check.failure
    known_tolerance = None not in (failure.rtol, failure.atol)
    return {
        "name": failure.name,
        "index": failure.index,
        "actual": _number(check.actual),
        "expected": _number(check.expected),
        "tolerance": {"rtol": failure.rtol, "atol": failure.atol} if known_tolerance else None,
        "excess": _number(check.excess),
        "output": failure.output,
        "matches": [match_json(match) for match in check.matches],
        "passed": failure.passed,
        "not_run": failure.not_run if failure.passed is not None else None,
        "readings": check.readings,
        "evidence": evidence_json(failure.evidence),
        "hints": check.warnings + check.hints,
        "next": check.next_command,
    }


def document(result: Accuracy) -> Document:
    warnings = [warning for check in result.failures for warning in check.warnings]
    failures = [_check_json(check) for check in result.failures]
    return {"failures": failures, "checks_passed": result.passed, "hints": warnings + result.hints}


def table(result: Accuracy) -> Table:
    rows = []
    for check in result.failures:
        failure = check.failure
        ran: list[tuple[str | None, ...]] = [
            (m.entry.host_function, m.entry.fusion_hash, m.certainty) for m in check.matches
        ]
        facts = (failure.output, failure.index, _number(check.actual), _number(check.expected))
        for match in ran or [(None, None, None)]:
            rows.append((failure.name, *match, *facts, str(failure.evidence[0])))
    headers = (
        "name",
        "host_function",
        "hash",
        "certainty",
        "output",
        "index",
        "actual",
        "expected",
        "evidence",
    )
    return Table(headers, rows)
