"""Every problem of a run, each cause once. `check`, `summary` and the gate all ask this."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, partial
from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from cinncache.catalog.prints import Loader, load_computations
from cinncache.catalog.views import BuildView
from cinncache.health import faults
from cinncache.health.workarounds import Workaround, suggest
from cinncache.ir.computation import Computation
from cinncache.link.errors import signs
from cinncache.model.builds import CacheFault, DerivedBuild, Rank
from cinncache.model.entries import Entry
from cinncache.model.problems import Problem, WholeProblem, first_cause_first
from cinncache.model.verdicts import Finding
from cinncache.public import Internal, Shows
from cinncache.words import plural

_VARIES = re.compile(r"0x[0-9a-f]+|[0-9]+|(?<=_)_[0-9]*\b")  # between ranks, and between runs
_ORDER = ("incomplete-cache", "collision", "error", "silent-rank", "unfinished", "lost peer")


class Cause(WholeProblem):
    """One of `check`'s problems. It has the processes, groups and lines of all that it stands for."""

    problem: Annotated[Problem, Shows("kind", "processes", "matches", "notes", "python_line")]
    marks: Internal[set[str]]  # what it is and what it led to, spelled the same in every run
    next: str | None = None  # the command to run
    workaround: Workaround | None = None
    findings: list[Finding] = []  # of `verify`

    @property
    def fingerprint(self) -> str | None:
        """Of the first group that it is surely in."""
        return next((m.fingerprint for m in self.problem.matches if m.certainty != "candidate"), None)


class _Run(Struct):
    failures: list[Problem]
    colliding: list[Entry]
    unfinished: list[Entry]
    ranks: list[Rank]
    cache_faults: list[CacheFault]


def causes_in_view(view: BuildView) -> list[Cause]:
    entries = view.colliding_entries(), view.unfinished_entries()
    run = _Run(view.failures, *entries, view.ranks, view.remarks.cache_faults)
    return _causes(run, partial(load_computations, view), view)


def causes_in_build(build: DerivedBuild, load: Loader) -> list[Cause]:
    colliding = [entry for entry in build.entries if entry.is_collision] if build.totals.collisions else []
    unfinished = [entry for entry in build.entries if entry.state == "unfinished"]
    return _causes(_Run(build.failures, colliding, unfinished, build.ranks, build.remarks.cache_faults), load)


def _causes(run: _Run, load: Loader, view: BuildView | None = None) -> list[Cause]:
    """The first cause first."""

    @cache
    def computation(digest: str | None) -> Computation:
        return load([digest])[digest or ""]

    def load_once(digests: Iterable[str | None]) -> dict[str, Computation]:
        return {digest: computation(digest) for digest in digests if digest}

    causes: dict[str, Cause] = {}

    twins: defaultdict[str, list[Problem]] = defaultdict(list)

    def add(problem: Problem, mark: str) -> Cause:
        if mark in causes:
            twins[mark].append(problem)
        else:
            causes[mark] = Cause(replace(problem), {mark})
        return causes[mark]

    for fault in run.cache_faults:
        add(faults.incomplete_cache(fault), f"incomplete-cache {fault.fusion_hash or fault.folder}")
    collisions = {}
    for entry in run.colliding:
        # Which of the groups is compiled is a matter of chance.
        prints = sorted({computation(digest).fingerprint() for digest in faults.colliding_prints(entry)})
        collisions[entry.id] = add(faults.collision(entry, load_once), " ".join(["collision", *prints]))
    for failure in first_cause_first(run.failures):
        if cause := _wrong_hit_behind(failure, collisions):
            cause.marks.add(_mark(failure))
            _add_result(cause.problem, failure, f"So the check of {failure.name} failed.")
        else:
            add(failure, _mark(failure))
    crashes = [failure for failure in run.failures if _place(failure) == "error"]
    for rank in run.ranks:
        if rank.is_silent and not (rank.was_ended and crashes):
            add(faults.silent_rank(rank), "silent-rank")
    for entries in _left_unfinished(run):
        add(faults.unfinished(entries), "unfinished")
    for mark, others in twins.items():
        _join(causes[mark].problem, others)
    for cause in causes.values():
        cause.workaround = suggest(cause.problem, view)
    return _without_waiting_ranks(sorted(causes.values(), key=lambda c: _ORDER.index(_place(c.problem))))


def _mark(failure: Problem) -> str:
    """The same error in two groups is one cause. Two failed checks are two, unless they check the same."""
    sure = [match.entry for match in failure.matches if match.certainty != "candidate"]
    if failure.is_check and sure and sure[0].outline:
        return f"accuracy {sure[0].outline.structure}"
    words = (failure.name if failure.is_check else None) or failure.headline
    return f"{failure.kind} {_VARIES.sub('', words)}"


def _place(problem: Problem) -> str:
    if problem.kind in _ORDER:
        return problem.kind
    return (
        "lost peer"
        if problem.kind in ("fatal", "op") and signs.is_lost_peer(problem.message or "")
        else "error"
    )


def _join(problem: Problem, twins: list[Problem]) -> None:
    """Gives it new lists, since it shares its own with the Problem that it is a copy of."""
    everyone = [problem, *twins]
    problem.processes = list(dict.fromkeys(process for own in everyone for process in own.processes))
    problem.matches = list({match.entry.id: match for own in everyone for match in own.matches}.values())
    problem.evidence = problem.evidence + [twin.evidence[0] for twin in twins]


def _add_result(problem: Problem, result: Problem, note: str) -> None:
    problem.evidence = [*problem.evidence, replace(result.evidence[0], role="follows")]
    problem.notes = list(dict.fromkeys([*problem.notes, note]))


def _wrong_hit_behind(failure: Problem, collisions: dict[int, Cause]) -> Cause | None:
    for match in failure.matches if failure.is_check else ():
        if match.certainty != "candidate" and match.group and match.group.differs:
            return collisions.get(match.entry.id)
    return None


def _left_unfinished(run: _Run) -> list[list[Entry]]:
    """By process: the compilations that no error interrupted. A launcher kills all ranks when one fails."""
    by_process: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in run.unfinished:
        by_process[entry.process].append(entry)
    return [
        entries
        for entries in by_process.values()
        if all(faults.is_above(failure.evidence[0], entries[-1].evidence[0]) for failure in run.failures)
    ]


def _without_waiting_ranks(causes: list[Cause]) -> list[Cause]:
    """When one rank stops, the others fail while they wait for it."""
    stop = next((cause for cause in causes if _place(cause.problem) in ("error", "silent-rank")), None)
    kept = []
    for cause in causes:
        if stop and _place(cause.problem) == "lost peer" and set(cause.processes).isdisjoint(stop.processes):
            others = plural(len(cause.processes), "other process", "other processes")
            _add_result(stop.problem, cause.problem, f"{others} then failed while waiting for it.")
        else:
            kept.append(cause)
    return kept
