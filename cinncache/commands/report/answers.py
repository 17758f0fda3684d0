"""Every answer about one build, gathered for the report. Nothing here is analysed anew."""

from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct

from cinncache.advice import Setting
from cinncache.catalog.prints import load_groups, shown_computations
from cinncache.catalog.views import BuildView
from cinncache.commands.accuracy import FailedCheck, explain_checks
from cinncache.commands.audit import Audit, audit_build
from cinncache.commands.errors import FirstCause, first_causes
from cinncache.commands.lookup import repro_command
from cinncache.commands.misses import Misses, explain_misses
from cinncache.commands.ranks import Ranks, compare_ranks
from cinncache.commands.source import symbol_origins
from cinncache.commands.summary import Summary, summarise
from cinncache.commands.top import CompileTimes, Top, rank_compilations, rank_entries
from cinncache.commands.trace import ExecutorTrace, trace_build
from cinncache.compare.differ import Diff
from cinncache.compare.gate import Rules, diff_builds
from cinncache.compare.sides import Side, whole
from cinncache.errors import Error
from cinncache.health.faults import collision_details
from cinncache.ir.computation import Computation, normalise
from cinncache.model.entries import Entry
from cinncache.model.matches import Match

_Answer = TypeVar("_Answer")


class CollidingGroup(Struct, frozen=True):
    """Groups that ran an entry's kernel, and compute something else."""

    names: list[str]
    computation: Computation
    differences: list[str]


class EntryView(Struct, frozen=True):
    entry: Entry
    computation: Computation | None  # with the symbols that its kernels use
    symbols: dict[str, str]
    colliding: list[CollidingGroup]
    repro: str | None


class Report(Struct, frozen=True):
    summary: Summary
    entries: list[EntryView]
    errors: list[FirstCause]  # but for the failed checks
    checks: list[FailedCheck]
    checks_enabled: bool
    has_cinn: bool
    has_unchecked_hits: bool
    ranks: Ranks | None  # only if they differ
    audit: Audit | None
    trace: ExecutorTrace | None
    misses: Misses | None
    top: Top | None
    compile_times: CompileTimes | None
    diff: Diff | None
    unknown: list[str]  # what the inputs could not tell


def _entry_views(view: BuildView) -> list[EntryView]:
    entries = view.all_entries
    computations = shown_computations(view, [(entry, entry.digest) for entry in entries])
    wrong = (group.own_print for entry in entries for group in entry.served if group.differs)
    groups = load_groups(view, [*(entry.digest for entry in entries), *wrong])
    views = []
    for entry, computation in zip(entries, computations, strict=True):
        own = groups.get(entry.digest or "")
        names: defaultdict[str, list[str]] = defaultdict(list)
        for group in (group for group in entry.served if group.differs):
            names[group.own_print or ""].append(group.title)
        colliding = [
            CollidingGroup(
                who,
                shown,
                collision_details(normalise(own), normalise(groups[digest])),
            )
            for digest, who in names.items()
            if own and (shown := shown_computations(view, [(entry, digest)])[0])
        ]
        repro = repro_command(view, [Match(entry, "exact")])
        views.append(EntryView(entry, computation, symbol_origins(entry, own), colliding, repro))
    return views


def gather_report(view: BuildView, against: Side | None) -> Report:
    unknown: list[str] = []

    def ask(question: Callable[[BuildView], _Answer]) -> _Answer | None:
        try:
            return question(view)
        except Error as error:
            unknown.extend(error.hints[:1])
            return None

    summary, checks = summarise(view), explain_checks(view)
    audit, misses, top, trace = ask(audit_build), ask(explain_misses), ask(rank_entries), ask(trace_build)
    diff = diff_builds(against, whole(view), Rules()) if against else None
    ranks = ask(compare_ranks) if len(view.ranks) > 1 else None
    compile_times = ask(rank_compilations)
    hints = [hint for check in checks for hint in check.advice]
    hints += [hint for answer in (audit, misses, diff) if answer for hint in answer.hints]
    unknown = list(dict.fromkeys([*summary.gaps, *hints, *unknown]))
    unknown = [hint for hint in unknown if not any(hint != other and hint in other for other in unknown)]
    return Report(
        summary,
        _entry_views(view),
        [error for error in first_causes(view) if error.kind != "accuracy"],
        checks,
        Setting.ACCURACY_PASS in view.totals.settings,
        view.totals.has_cinn,
        view.totals.has_unchecked_hits,
        ranks if ranks and ranks.differs else None,
        audit,
        trace,
        misses,
        top,
        compile_times,
        diff,
        unknown,
    )
