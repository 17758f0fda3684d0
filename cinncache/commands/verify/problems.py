"""The verdicts that `check` and `accuracy` get by themselves: on failed checks, and on a whole build."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, get_args

from msgspec import Struct
from msgspec.structs import replace

from cinncache.catalog.views import BuildView
from cinncache.commands.causes import distinct_groups
from cinncache.commands.verify import WORST_FIRST, Verification, op_text, verify_matches
from cinncache.health.causes import Cause
from cinncache.health.workarounds import suggest
from cinncache.ir.code import without_counters
from cinncache.model.entries import Entry
from cinncache.model.links import Evidence
from cinncache.model.matches import Match
from cinncache.model.problems import Problem
from cinncache.model.verdicts import KernelVerdict, Verdict

if TYPE_CHECKING:
    from cinncache.ingest.reading import Progress

_MOST_BLAMED = 10


class BuildVerdicts(Struct):
    """Of every kernel of a build."""

    counts: dict[Verdict, int]  # of the distinct ones
    results: list[Verification]  # for each entry, and each group that it served wrongly
    hints: list[str]


def verify_failed_checks(view: BuildView, failures: Sequence[Problem]) -> list[Verification | None]:
    """For each; None where the inputs lack its code, or do not prove which code it ran."""
    known: dict[Hashable, Verification] = {}
    results: list[Verification | None] = []
    for failure in failures:
        matches = [m for m in failure.matches if m.certainty != "candidate" and m.entry.has_code]
        if not (failure.is_check and matches):
            results.append(None)
            continue
        view.load_sources(match.entry for match in matches)
        key = tuple(_code_and_ops(match) for match in matches)
        # What is wrong names lines and a command of its own, so only other verdicts are shared.
        result = known.get(key) or verify_matches(view, matches)
        if result.verdict != "wrong":
            known[key] = result
        results.append(result)
    return results


def _code_and_ops(match: Match) -> Hashable:
    bodies = (
        (kernel.source or "").partition("(")[2].partition("kernel(")[2] for kernel in match.entry.kernels
    )
    return match.entry.digest, match.group and match.group.own_print, *map(without_counters, bodies)


def verify_build(view: BuildView, progress: "Progress | None" = None) -> BuildVerdicts:
    entries = [entry for entry in view.listed_entries if entry.link.certainty != "candidate" or entry.kernels]
    return _verify_entries(view, entries, progress)


def verify_blamed(view: BuildView, causes: list[Cause]) -> list[Verification]:
    """Verifies the first few entries that these problems are surely in. A collision gets its finding."""
    blamed = {
        match.entry.id: match.entry
        for cause in causes
        for match in distinct_groups(cause.matches)
        if match.certainty != "candidate" and match.entry.has_code
    }
    results = _verify_entries(view, list(blamed.values())[:_MOST_BLAMED]).results if blamed else []
    _explain_collisions(causes, results)
    return results


def _verify_entries(
    view: BuildView, entries: list[Entry], progress: "Progress | None" = None
) -> BuildVerdicts:
    from cinncache.commands.verify.plan import Planner
    from cinncache.commands.verify.running import run_tasks

    matches = [match for entry in entries for match in _matches_of(entry)]
    planner = Planner(view, matches)
    by_match = [planner.tasks(match) for match in matches]
    tasks = [task for own in by_match for task in own]
    verdicts = run_tasks(view, tasks, progress)
    worst: dict[Hashable, KernelVerdict] = {}
    for task, own in zip(tasks, verdicts, strict=True):
        worst[task.code] = min(worst.get(task.code, own), own, key=lambda k: WORST_FIRST.index(k.verdict))
    counts = Counter(kernel.verdict for kernel in worst.values())
    remaining = iter(verdicts)
    results = [
        Verification(match.entry.key, match, [next(remaining) for _ in own])
        for match, own in zip(matches, by_match, strict=True)
    ]
    hints = [
        h for task, own in zip(tasks, verdicts, strict=True) if own.verdict == "unknown" for h in task.hints
    ]
    return BuildVerdicts(
        {name: counts[name] for name in get_args(Verdict)}, results, list(dict.fromkeys(hints))
    )


def _matches_of(entry: Entry) -> list[Match]:
    colliding = {group.own_print: group for group in reversed(entry.served) if group.differs}
    return [Match(entry, "exact"), *(Match(entry, "exact", group) for group in colliding.values())]


def with_verdicts(view: BuildView, causes: list[Cause], build: BuildVerdicts | None) -> list[Cause]:
    """A wrong kernel is the cause of the check that failed for it, and comes before all that ran later."""
    checks = [cause for cause in causes if cause.kind == "accuracy"]
    checked = list(zip(checks, verify_failed_checks(view, [cause.problem for cause in checks]), strict=True))
    wrong: dict[Hashable, Cause] = {}
    explained = []
    results = [*checked, *((None, own) for own in (build.results if build else ()))]
    for cause, result in results:
        if not (result and result.match and (finding := result.first_finding)):
            if cause and result:
                cause.problem.notes = [*cause.notes, verdict_note(result)]
            continue
        match = result.match
        if match.group and match.group.differs:
            continue
        key = match.entry.outline.structure if match.entry.outline else match.entry.id, finding.kind
        own = wrong.setdefault(key, _wrong_kernel(result, match))
        if match.process not in own.processes:
            own.problem.processes, own.problem.matches = (
                [*own.processes, match.process],
                [*own.matches, match],
            )
        if cause:
            explained.append(cause)
            own.problem.processes = list(dict.fromkeys([*own.processes, *cause.processes]))
            own.problem.evidence.append(replace(cause.evidence[0], role="follows"))
            own.problem.notes.append(f"So the check of {cause.problem.name} failed.")
            own.marks |= cause.marks
    _explain_collisions(causes, [own for _, own in results if own])
    for own in wrong.values():
        own.workaround = suggest(own.problem, view, own.findings[0].op)
    others = [cause for cause in causes if not any(cause is own for own in explained)]
    earlier = [cause for cause in others if cause.kind in ("incomplete-cache", "collision", "compile")]
    return [
        *earlier,
        *wrong.values(),
        *(cause for cause in others if not any(cause is own for own in earlier)),
    ]


def _explain_collisions(causes: list[Cause], results: list[Verification]) -> None:
    """Gives each what `verify` found for a group that ran the wrong kernel."""
    collisions = {m.entry.id: cause for cause in causes if cause.kind == "collision" for m in cause.matches}
    for result in results:
        match, finding = result.match, result.first_finding
        if match and finding and match.group and match.group.differs and match.entry.id in collisions:
            collisions[match.entry.id].findings = collisions[match.entry.id].findings or [finding]


def _wrong_kernel(result: Verification, match: Match) -> Cause:
    findings = next(kernel.findings for kernel in result.kernels if kernel.findings)
    first = findings[0]
    evidence = [Evidence(first.file, first.line, first.kind)] if first.file and first.line else []
    message = first.message + (f" (first wrong: {op_text(first)})" if first.op else "")
    problem = Problem(
        "wrong-kernel", [*evidence, *match.evidence], [match.process], True, [match], message=message
    )
    return Cause(problem, {f"wrong-kernel {match.fingerprint}"}, next=first.command, findings=findings)


def verdict_note(result: Verification) -> str:
    if result.verdict == "agrees":
        return "On the CPU its code agrees with its ops, so suspect rounding, the inputs or the GPU."
    return f"Whether its code is right is unknown: {result.reason}."
