"""Is anything wrong with this run?"""

from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, Literal

import typer
from msgspec import Struct

from cinncache import advice
from cinncache.catalog.gaps import source_hints
from cinncache.catalog.keys import key_for
from cinncache.catalog.views import BuildView
from cinncache.commands.causes import BISECT, cause_lines, distinct_groups
from cinncache.commands.lookup import repro_command
from cinncache.commands.options import OneBuild, open_sources
from cinncache.commands.ranks import lag_clauses
from cinncache.commands.verify import counts_text
from cinncache.commands.verify.problems import BuildVerdicts, verify_build, with_verdicts
from cinncache.errors import Error
from cinncache.health.causes import Cause, causes_in_view
from cinncache.health.progress import progress_of
from cinncache.health.workarounds import settings_text
from cinncache.model.builds import Environment
from cinncache.model.verdicts import LIMITS, Verdict
from cinncache.output.answers import TableAnswer
from cinncache.output.console import verifying
from cinncache.output.layout import (
    Namer,
    Table,
    and_more,
    fields,
    namer,
    names_once,
    paragraphs,
    ranks_named,
    remarks,
    wrap,
)
from cinncache.output.results import TableResult, table_for, text_for
from cinncache.public import Internal, public
from cinncache.sources import Store
from cinncache.words import plural

Unchecked = Literal["collisions", "accuracy", "kernels"]
_MOST_PROBLEMS = 10


class Check(TableResult, Struct):
    """The answer of `check`."""

    build: str
    problems: list[Cause]  # the first cause first
    cinn_ran: bool | None  # None if nothing shows that it did
    notes: list[str]
    gaps: Internal[dict[Unchecked, str]]  # for each, how to check it
    looked_at: Internal[list[str]]
    ranks: Internal[list[str]]
    other_hints: Internal[list[str]]
    kernels: dict[Verdict, int] | None  # None unless they were verified
    environment: Environment | None  # None unless `run` stored it

    @property
    @public
    def unchecked(self) -> list[Unchecked]:
        return list(self.gaps)

    @property
    @public
    def hints(self) -> list[str]:
        return [*self.other_hints, *self.gaps.values()]


class NoCinnError(Error):
    """There is no problem, and CINN is not seen to have run."""


def check_build(view: BuildView, *, kernels: bool = False) -> Check:
    """Is anything wrong with this run? With `kernels`, it also runs each distinct kernel on the CPU.

    Raises Error if nothing is, and CINN is not seen to have run.
    """
    return verdict(view, causes_in_view(view), verify_build(view) if kernels else None)


def verdict(view: BuildView, problems: list[Cause], verified: BuildVerdicts | None = None) -> Check:
    totals = view.totals
    if not (problems := with_verdicts(view, problems, verified)):
        _require_a_run(view)
    for cause in problems:
        cause.next = cause.next or _next_command(view, cause)
    notes = [] if totals.has_cinn else ["CINN is not seen to have run. The hints give the usual causes"]
    gaps = _gaps(view, verified) if totals.has_cinn else {}
    looked_at = [f"the log of {plural(totals.processes or 1, 'process', 'processes')}"]
    looked_at += [plural(totals.compared_hits, "cache hit")] if totals.compared_hits else []
    looked_at += [plural(totals.checks_passed, "accuracy check")] if totals.checks_passed else []
    counts = verified.counts if verified else None
    if counts and counts["agrees"]:
        looked_at.append(plural(counts["agrees"], "kernel"))
    ranks = [rank.label for rank in view.ranks]
    notes += _notes_on_ranks(view, namer(ranks))
    if warnings := view.remarks.warnings:
        notes.append(f"the inputs have {plural(len(warnings), 'warning')}, so something may be missing")
    hints = view.unread_errors + ([] if totals.has_cinn else advice.WHY_NO_CINN)
    has_run = totals.has_cinn or None
    return Check(view.name, problems, has_run, notes, gaps, looked_at, ranks, hints, counts, view.environment)


def _require_a_run(view: BuildView) -> None:
    if not view.has_log:
        raise Error(f"{view.reference} has no log, so whether the run had a problem is unknown")
    if view.unread_errors:
        raise Error(f"whether {view.reference} had an error is unknown", *view.unread_errors)
    if not view.totals.has_cinn:
        raise NoCinnError(
            f"{view.reference} shows no error, but CINN is not seen to have run. The usual causes follow",
            *advice.WHY_NO_CINN,
        )


def _next_command(view: BuildView, cause: Cause) -> str:
    entry = cause.matches[0].entry if cause.kind == "collision" else None
    name = entry and next((group.name for group in entry.served if group.differs), None)
    if entry and name and entry.has_code and entry.ops_source != "served" and len(view.ranks) < 2:
        return view.command("verify", key_for(view, name))
    if cause.kind in ("collision", "unfinished", "incomplete-cache"):
        return view.command("audit")
    if cause.kind == "silent-rank":
        return view.command("ranks")
    if cause.kind == "accuracy":
        return view.command("accuracy")
    is_one_group = len(distinct_groups(cause.matches)) == 1 and cause.matches[0].certainty != "candidate"
    repro = repro_command(view, cause.matches[:1]) if is_one_group and cause.workaround else None
    return repro or view.command("errors")


def _gaps(view: BuildView, verified: BuildVerdicts | None) -> dict[Unchecked, str]:
    totals = view.totals
    gaps: dict[Unchecked, str] = {}
    if totals.has_unchecked_hits:
        if totals.hits is None:
            hints = view.advise(advice.CACHE_RECORDS, "the cache hits are unknown")
        else:
            count = totals.hits - totals.compared_hits
            problem = f"{count:,} of {plural(totals.hits, 'cache hit')} could not be compared"
            hints = view.advise(advice.CACHE_HITS_OR_OFF, problem)
        gaps["collisions"] = hints[0]
    if not (totals.checks_passed or any(failure.is_check for failure in view.failures)):
        if advice.Setting.ACCURACY_PASS in view.settings:
            hints = view.advise(advice.CHECK_COUNTS, "the checks were on, but none is seen to have run")
        else:
            hints = view.advise(advice.ACCURACY_PASS, "no result was compared with plain Paddle's")
        gaps["accuracy"] = hints[0]
    if hint := _kernels_hint(view, verified):
        gaps["kernels"] = hint
    return gaps


def _kernels_hint(view: BuildView, verified: BuildVerdicts | None) -> str | None:
    if verified and (unknown := verified.counts["unknown"]):
        first = next(own for own in verified.results if any(k.verdict == "unknown" for k in own.kernels))
        how = verified.hints[0] if verified.hints else f"see `{view.command('verify', first.key)}`"
        return f"{plural(unknown, 'kernel')} could not be judged, the first because {first.reason}; {how}"
    if verified and verified.results:
        return None
    if view.totals.kernels and not verified:
        return f"to run each on the CPU: `{view.command('check', options=['--kernels'])}`"
    return "; ".join(["the inputs have no generated code", *source_hints(view)[:1]])


def _notes_on_ranks(view: BuildView, names: Namer) -> list[str]:
    progress = progress_of(view)
    notes = lag_clauses(progress.behind, names)
    if progress.others:
        notes.append(
            f"{ranks_named(names, progress.others)} compiled other things than the rest, "
            f"as pipeline stages do: `{view.command('ranks')}`"
        )
    return notes


def headline(result: Check) -> str:
    if result.problems:
        return f"{plural(len(result.problems), 'problem')} in {result.build}."
    return f"No problem found in {result.build}. Checked: {', '.join(result.looked_at)}."


@text_for(Check)
def text(result: Check) -> str:
    counts = result.kernels
    whole = paragraphs(
        wrap(headline(result)),
        *(cause_lines(cause, result.ranks) for cause in result.problems[:_MOST_PROBLEMS]),
        and_more(len(result.problems) - _MOST_PROBLEMS, "problem"),
        wrap(f"Of the distinct kernels, {counts_text(counts)}.") if counts and any(counts.values()) else [],
        wrap(LIMITS) if counts and counts["agrees"] else [],
        [BISECT] if any(cause.workaround for cause in result.problems) else [],
        remarks("note", result.notes) + remarks("hint", result.other_hints),
        ["Not checked:", *fields(result.gaps.items())] if result.gaps else [],
    )
    return names_once(whole)


@table_for(Check)
def table(result: Check) -> Table:
    rows = [
        (
            cause.kind,
            cause.problem.headline,
            " ".join(cause.processes),
            next((match.description for match in cause.matches), None),
            settings_text(cause.workaround.env) if cause.workaround else None,
            str(cause.evidence[0]),
        )
        for cause in result.problems
    ]
    return Table(("kind", "message", "processes", "description", "workaround", "evidence"), rows)


def command(
    store: Store,
    build: OneBuild = None,
    kernels: Annotated[
        bool, typer.Option("--kernels", help="Also run each distinct kernel on the CPU, as `verify` does.")
    ] = False,
    follow: Annotated[
        bool,
        typer.Option("--follow", help="Watch a running job's log, until its first problem or Ctrl-C."),
    ] = False,
) -> TableAnswer:
    """Is anything wrong with this run?

    Exits with 1 if there is a problem, and with 2 if there is none and CINN is not seen to have run.
    --format markdown gives the text of a bug report.

    \b
    Example:
      cinncache check samples/wrong-hit.log
    """
    if follow:
        from cinncache.commands.check.follow import follow_job

        followed, causes = follow_job(build)
    source = None if follow else open_sources(store, build)[0]

    def open_view() -> AbstractContextManager[BuildView]:
        return source.open() if source else nullcontext(followed)

    with open_view() as view:
        problems = causes if follow else causes_in_view(view)
        result = verdict(view, problems, verify_build(view, verifying) if kernels else None)

    def markdown(result: Check) -> str:
        from cinncache.commands.check.bug_report import bug_report

        with open_view() as view:
            return bug_report(view, result, headline(result))

    return TableAnswer(result, fails=bool(result.problems), markdown=markdown)
