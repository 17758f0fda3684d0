"""Every answer about one build, gathered for the report. Nothing here is analysed anew."""

from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct

from cinncache.catalog.prints import load_groups, shown_computations
from cinncache.catalog.views import BuildView
from cinncache.commands.audit import Audit, audit_build
from cinncache.commands.diff.changes import unreplaced
from cinncache.commands.lookup import repro_command
from cinncache.commands.misses import Misses, explain_misses
from cinncache.commands.report.attention import Attention, gather_attention
from cinncache.commands.source import LineOps, ops_of_lines, symbol_origins
from cinncache.commands.summary import Summary, summarise
from cinncache.commands.top import CompileTimes, Top, rank_compilations, rank_entries
from cinncache.commands.trace import trace_build
from cinncache.commands.verify import Verification
from cinncache.commands.verify.problems import verify_blamed, verify_build
from cinncache.compare.differ import Diff
from cinncache.compare.gate import Rules, diff_builds
from cinncache.compare.sides import Side, whole
from cinncache.errors import Error
from cinncache.health.faults import collision_details
from cinncache.ingest.reading import Progress
from cinncache.ir.computation import Computation, normalise
from cinncache.ir.forms import with_outputs
from cinncache.model.entries import Entry
from cinncache.model.matches import Match
from cinncache.model.verdicts import Finding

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
    lines: dict[str, list[LineOps]]  # by kernel
    verifications: list[Verification]  # for its own ops, and for each group that it served wrongly
    verify: str | None  # the commands
    repro: str | None

    @property
    def verdict(self) -> str | None:
        """None if it was not verified."""
        seen = {own.verdict or "unknown" for own in self.verifications}
        return next((word for word in ("wrong", "unknown", "agrees") if word in seen), None)

    @property
    def computed_ops(self) -> set[int]:
        return {op for lines in self.lines.values() for line in lines for op in line.ops}

    def findings_in(self, kernel: str) -> list[Finding]:
        return [f for own in self.verifications for k in own.kernels if k.name == kernel for f in k.findings]


class Report(Struct, frozen=True):
    summary: Summary
    attention: Attention
    entries: list[EntryView]
    misses: Misses | None
    top: Top | None
    compile_times: CompileTimes | None
    diff: Diff | None
    old_ops: dict[str, Computation]  # by digest, for the entries that only the older build has
    unknown: list[str]  # what the inputs could not tell


def _entry_views(view: BuildView, verifications: list[Verification]) -> list[EntryView]:
    entries = view.all_entries
    computations = shown_computations(view, [(entry, entry.digest) for entry in entries])
    wrong = (group.own_print for entry in entries for group in entry.served if group.differs)
    groups = load_groups(view, [*(entry.digest for entry in entries), *wrong])
    verdicts = defaultdict(list)
    for verification in verifications:
        verdicts[verification.match and verification.match.entry.id].append(verification)
    views = []
    for entry, computation in zip(entries, computations, strict=True):
        own = groups.get(entry.digest or "")
        names: defaultdict[str, list[str]] = defaultdict(list)
        for group in (group for group in entry.served if group.differs):
            names[group.own_print or ""].append(group.title)
        colliding = [
            CollidingGroup(who, shown, collision_details(normalise(own), normalise(groups[digest])))
            for digest, who in names.items()
            if own and (shown := shown_computations(view, [(entry, digest)])[0])
        ]
        is_sure = entry.link.certainty != "candidate"
        views.append(
            EntryView(
                entry,
                computation,
                symbol_origins(entry, own),
                colliding,
                ops_of_lines(entry, own),
                verdicts[entry.id],
                view.command("verify", entry.key) if entry.has_code and own and is_sure else None,
                repro_command(view, [Match(entry, "exact")]),
            )
        )
    return views


def _old_ops(diff: Diff, old: Side) -> dict[str, Computation]:
    entries = [*unreplaced(diff)[1], *(entry for item in diff.regrouped for entry in item.old)]
    return {digest: with_outputs(own) for digest, own in old.load(entry.digest for entry in entries).items()}


def gather_report(view: BuildView, against: Side | None, kernels: bool, progress: Progress | None) -> Report:
    unknown: list[str] = []

    def ask(question: Callable[[BuildView], _Answer]) -> _Answer | None:
        try:
            return question(view)
        except Error as error:
            unknown.extend(error.hints[:1])
            return None

    audit: Audit | None = ask(audit_build)
    summary, misses, top = summarise(view), ask(explain_misses), ask(rank_entries)
    diff = diff_builds(against, whole(view), Rules()) if against else None
    verified = verify_build(view, progress) if kernels else None
    attention = gather_attention(view, verified, audit, ask(trace_build))
    compile_times = ask(rank_compilations)
    hints = [hint for answer in (audit, misses, diff) if answer for hint in answer.hints]
    unknown = list(dict.fromkeys([*summary.gaps, *hints, *unknown]))
    said = [*unknown, *attention.hints, *(hint for card in attention.cards for hint in card.hints)]
    unknown = [hint for hint in unknown if sum(hint in other for other in said) == 1]
    causes = [card.cause for card in attention.cards]
    entries = _entry_views(view, verified.results if verified else verify_blamed(view, causes))
    old_ops = _old_ops(diff, against) if diff and against else {}
    return Report(summary, attention, entries, misses, top, compile_times, diff, old_ops, unknown)
