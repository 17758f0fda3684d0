"""The top of the report: `check`'s verdict, a card for each problem, and what else is worth a look."""

from msgspec import Struct

from cinncache.catalog.views import BuildView
from cinncache.commands import accuracy, errors, trace
from cinncache.commands.audit import Audit, Finding
from cinncache.commands.causes import distinct_groups, title_of
from cinncache.commands.check import Check, headline, verdict
from cinncache.commands.diff.changes import unreplaced
from cinncache.commands.lookup import repro_command
from cinncache.commands.ranks import compare_ranks
from cinncache.commands.verify.problems import BuildVerdicts
from cinncache.compare.differ import Diff
from cinncache.errors import Error
from cinncache.health.causes import Cause, causes_in_view
from cinncache.model.entries import Entry
from cinncache.model.matches import Match
from cinncache.model.traces import ProcessTrace
from cinncache.output.layout import namer, ranks_named

_MOST_CARDS = 30
_MOST_CLASSES = 8


class Card(Struct):
    cause: Cause
    title: str
    ranks: str | None
    groups: list[Match]
    facts: list[tuple[str, str | None]] = []
    hints: list[str] = []
    repro: str | None = None


class RankDifference(Struct, frozen=True):
    label: str  # as in `rank 2 lacks`
    usual: list[Entry]
    own: list[Entry]
    details: str = ""


class OtherRanks(Struct, frozen=True):
    """Ranks that compiled the same, and something else than most did."""

    name: str
    process: str  # the first of them
    usual_name: str
    differences: list[RankDifference]


class Attention(Struct):
    check: Check | None  # None if there is no verdict
    headline: str
    hints: list[str]
    cards: list[Card] = []
    other_ranks: list[OtherRanks] = []
    hazards: list[Finding] = []  # of `audit`, that have done no harm yet
    stops: list[ProcessTrace] = []
    commands: dict[str, str] = {}  # those that have all of what a list leaves out


def gather_attention(
    view: BuildView, verified: BuildVerdicts | None, audit: Audit | None, executor: trace.ExecutorTrace | None
) -> Attention:
    try:
        check = verdict(view, causes_in_view(view), verified)
        result = Attention(check, headline(check), check.hints, _cards(view, check))
    except Error as error:
        result = Attention(None, f"No verdict: {error.message}.", list(error.hints))
    result.other_ranks = _other_ranks(view)
    result.hazards = [own for own in (audit.findings if audit else ()) if own.kind == "would-collide"]
    result.stops = [stop for stop in (executor.stops if executor else ()) if stop.trace.unfinished]
    result.commands = {name: view.command(name) for name in ("audit", "ranks")}
    result.commands["check"] = view.command("check", options=["--format", "json"])
    return result


def _cards(view: BuildView, check: Check) -> list[Card]:
    checks = {own.problem.id: own for own in accuracy.explain_checks(view)}
    crashes = {own.problem.id: own for own in errors.first_causes(view)}
    cards = []
    for cause in check.problems[:_MOST_CARDS]:
        own = [process for process in cause.processes if process in check.ranks]
        ranks = ranks_named(namer(check.ranks), own) if own and len(check.ranks) > 1 else None
        card = Card(cause, title_of(cause, check.ranks), ranks, distinct_groups(cause.matches))
        if failed := checks.get(cause.problem.id):
            has_verdict = failed.verdict == "agrees"  # any other is among the notes
            card.facts = [row for row in accuracy.facts_of(failed) if row[0] != "code" or has_verdict]
            card.hints, card.repro = failed.advice, failed.repro
        elif crash := crashes.get(cause.problem.id):
            card.facts = [row for row in errors.facts_of(crash) if row[0] != "note"]
            card.facts, card.repro = card.facts + trace.op_facts(crash.problem), crash.repro
        elif cause.kind in ("collision", "wrong-kernel", "unfinished"):
            card.repro = repro_command(view, card.groups)
        cards.append(card)
    return cards


def _other_ranks(view: BuildView) -> list[OtherRanks]:
    """What a rank lacks because it failed belongs to that problem."""
    if len(view.ranks) < 2:
        return []
    try:
        ranks = compare_ranks(view)
    except Error:
        return []
    names = namer([rank.process for rank in ranks.processes])
    sound = {rank.process for rank in ranks.processes if not (rank.failures or rank.unfinished)}
    usual, others = ranks_named(names, ranks.classes[0].processes), []
    for item in ranks.classes[1:_MOST_CLASSES]:
        if item.diff and (own := [process for process in item.processes if process in sound]):
            name = ranks_named(names, own)
            others.append(OtherRanks(name, item.processes[0], usual, _differences(item.diff, name, len(own))))
    return others


def _differences(diff: Diff, name: str, count: int) -> list[RankDifference]:
    lacks, has = (f"{name} {verbs[count > 1]}" for verbs in (("lacks", "lack"), ("has", "have")))
    added, removed = unreplaced(diff)
    return [
        *(
            RankDifference(f"{has} another version", [c.old], [c.new], "; ".join(c.details))
            for c in diff.changed
        ),
        *(
            RankDifference(f"{has} other groups", item.old, item.new, "the same ops")
            for item in diff.regrouped
        ),
        *(RankDifference(lacks, [c.old], [c.new], "another group takes its place") for c in diff.replaced),
        *(RankDifference(lacks, [entry], []) for entry in removed),
        *(RankDifference(f"only {has}", [], [entry]) for entry in added),
        *(RankDifference(has, [], [entry], "it cannot be compared") for entry in diff.unknown_new),
    ]
