"""Every answer about one build, gathered for the report. Nothing here is analysed anew."""

from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct

from cinncache.analysis.accuracy import FailedCheck, explain_checks
from cinncache.analysis.audit import Audit, audit_build
from cinncache.analysis.diff.differ import diff_builds
from cinncache.analysis.diff.results import Diff
from cinncache.analysis.misses import Misses, explain_misses
from cinncache.analysis.prints import load_groups
from cinncache.analysis.source import symbol_origins
from cinncache.analysis.summary import Summary, summarise
from cinncache.analysis.top import Top, rank_entries
from cinncache.analysis.trace import ExecutorTrace, trace_build
from cinncache.catalog.views import BuildView
from cinncache.errors import Error
from cinncache.model.entries import Entry
from cinncache.pir.groups import Group
from cinncache.settings import Setting

_Answer = TypeVar("_Answer")


class EntryView(Struct, frozen=True):
    entry: Entry
    group: Group | None
    symbols: dict[str, str]


class Report(Struct, frozen=True):
    summary: Summary
    entries: list[EntryView]
    checks: list[FailedCheck]
    checks_enabled: bool
    audit: Audit | None
    trace: ExecutorTrace | None
    misses: Misses | None
    top: Top | None
    diff: Diff | None
    unknown: list[str]  # what the inputs could not tell


def gather_report(view: BuildView, against: BuildView | None) -> Report:
    unknown: list[str] = []

    def ask(question: Callable[[BuildView], _Answer]) -> _Answer | None:
        try:
            return question(view)
        except Error as error:
            unknown.extend(error.hints[:1])
            return None

    summary, checks = summarise(view), explain_checks(view)
    audit, misses, top, trace = ask(audit_build), ask(explain_misses), ask(rank_entries), ask(trace_build)
    diff = diff_builds(against, view) if against else None
    view.load_sources(view.all_entries)
    groups = load_groups(view, (entry.digest for entry in view.all_entries))
    entries = [
        EntryView(entry, group := groups.get(entry.digest or ""), symbol_origins(entry, group))
        for entry in view.all_entries
    ]
    hints = [hint for check in checks for hint in check.advice]
    hints += [hint for answer in (audit, misses, diff) if answer for hint in answer.hints]
    unknown = list(dict.fromkeys([*summary.gaps, *hints, *unknown]))
    unknown = [hint for hint in unknown if not any(hint != other and hint in other for other in unknown)]
    return Report(
        summary,
        entries,
        checks,
        Setting.ACCURACY_PASS in view.totals.settings,
        audit,
        trace,
        misses,
        top,
        diff,
        unknown,
    )
