"""Did all processes compile the same things?"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Annotated, Literal

import typer
from msgspec import Struct

from cinncache import advice
from cinncache.catalog.gaps import require_entries
from cinncache.catalog.views import BuildView
from cinncache.commands.diff.changes import change_blocks, counts
from cinncache.compare.differ import Diff, diff_sides
from cinncache.compare.generated import generated_of
from cinncache.compare.launches import launches_of
from cinncache.compare.sides import counted, part
from cinncache.errors import Error
from cinncache.health.progress import Lag, clock, progress_of
from cinncache.ir.names import hash_in, stem_in_any_era
from cinncache.model.entries import Entry
from cinncache.model.problems import Problem
from cinncache.output.answers import TableAnswer
from cinncache.output.layout import Namer, Table, namer, paragraphs, remarks, shorten, wrap
from cinncache.output.results import TableResult, table_for, text_for
from cinncache.public import Internal, Merged, View, public
from cinncache.words import plural

_MOST_CLASSES_TRIED = 8
_MOST_CLASSES = 8
_MOST_ERRORS = 12


class RankState(Struct):
    process: str
    file: str
    state: Literal["agrees", "stopped", "differs", "silent"] | None  # None without cache records
    failures: Internal[list[Problem]]
    ended: bool  # by a launcher, because another process had failed
    unfinished: list[Entry]
    compiled: Internal[list[Entry]]
    last_record: str | None = None  # its time
    lag: Internal[Lag | None] = None

    @property
    @public
    def behind(self) -> bool:
        """It has compiled only the first part of what the others have."""
        return self.lag is not None

    @property
    @public
    def errors(self) -> int:
        return len(self.failures)


class RankClass(View):
    """Processes that compiled the same computations. Each after the first has a `diff` against the first."""

    processes: list[str]
    computations: int
    entries: Internal[list[Entry]]  # of the first of them
    diff: Merged[Diff | None] = None


class Ranks(TableResult, Struct, frozen=True):
    """The answer of `ranks`."""

    classes: list[RankClass]  # the one with the most processes first
    processes: list[RankState]
    expected: Internal[int]  # classes
    hints: list[str]

    @property
    def differs(self) -> bool:
        has_stopped = any(rank.unfinished or rank.state == "silent" for rank in self.processes)
        return len(self.classes) > self.expected or has_stopped


def compare_ranks(view: BuildView, expect: int = 1) -> Ranks:
    """Did all processes compile the same things? `expect` classes of them are by design."""
    if expect < 1:
        raise Error("--expect takes a number of classes, from 1")
    _require_comparable(view)
    everyone = _gather(view)
    ranks = [rank for rank in everyone if rank.state != "silent"]
    comparison = _Comparison(view)
    finished = [rank for rank in ranks if not rank.unfinished]
    classes = comparison.classes_of(finished or ranks)
    # A process that stopped is in no class if it only lacks what it never came to.
    ahead = [rank for rank in ranks if rank.unfinished and not comparison.is_within(rank, classes[0])]
    if finished:
        classes += comparison.classes_of(ahead)
    for other in classes[1:]:
        other.diff = comparison.diff(classes[0], other.processes[0], other.entries)
    agreeing, beyond = set(classes[0].processes), {rank.process for rank in ahead}
    for rank in ranks:
        if view.totals.entries is None:
            rank.state = None
        elif rank.unfinished and rank.process not in beyond:
            rank.state = "stopped"
        elif rank.process in agreeing:
            rank.state = "agrees"
    lags = progress_of(view).behind if len(classes) > expect else {}
    for rank in (rank for rank in ranks if rank.state == "differs"):
        rank.lag = lags.get(rank.process)
    return Ranks(classes, everyone, expect, _hints(view, ranks))


def _require_comparable(view: BuildView) -> None:
    try:
        require_entries(view)
    except Error as error:
        if any(rank.is_silent for rank in view.ranks):
            return
        pointer = [f"to see which process failed: `{view.command('errors')}`"] if view.failures else []
        raise Error(error.message, *pointer, *error.hints) from None
    if all(rank.is_silent for rank in view.ranks):
        raise Error(
            f"{view.reference} has no log, so it shows no process", *view.advise(advice.CACHE_RECORDS)
        )
    compiled = [entry for entry in view.all_entries if entry.state != "unfinished"]
    if len(view.ranks) > 1 and compiled and not any(_is_comparable(entry) for entry in compiled):
        raise Error(
            f"{view.reference} shows neither the ops nor the code of any group", *view.advise(advice.OPS)
        )


def _is_comparable(entry: Entry) -> bool:
    """From Paddle 3.3 on, a host function means the same in every process."""
    return bool(entry.outline or entry.has_code or hash_in(entry.title))


def _gather(view: BuildView) -> list[RankState]:
    def natural(label: str) -> list[str]:
        return [part.zfill(20) if part.isdecimal() else part for part in re.split("([0-9]+)", label)]

    ranks = {
        rank.label: RankState(
            rank.label,
            rank.file,
            "silent" if rank.is_silent else "differs",
            [],
            rank.was_ended,
            [],
            [],
            rank.last_record and clock(rank.last_record),
        )
        for rank in sorted(view.ranks, key=lambda rank: natural(rank.label))
    }
    for entry in view.all_entries:
        if rank := ranks.get(entry.process):
            (rank.unfinished if entry.state == "unfinished" else rank.compiled).append(entry)
    for failure in view.failures:
        if failure.process_is_known and failure.processes and failure.processes[0] in ranks:
            ranks[failure.processes[0]].failures.append(failure)
    return list(ranks.values())


class _Comparison:
    """Processes with equal sets of computations need no `diff`. So hundreds of ranks take only a few."""

    def __init__(self, view: BuildView) -> None:
        self._view = view
        view.load_sources(view.all_entries)
        self._is_within: dict[frozenset[Hashable], bool] = {}

    def classes_of(self, ranks: list[RankState]) -> list[RankClass]:
        equal: defaultdict[frozenset[Hashable], list[RankState]] = defaultdict(list)
        for rank in ranks:
            equal[self._signature(rank.compiled)].append(rank)
        classes: list[RankClass] = []
        for members in sorted(equal.values(), key=len, reverse=True):
            first, labels = members[0], [rank.process for rank in members]
            # One may show what another does not, such as its source, and still be the same.
            count = len({self._computation(entry) for entry in first.compiled})
            rivals = (other for other in classes[:_MOST_CLASSES_TRIED] if other.computations == count)
            same = next(
                (c for c in rivals if not _is_different(self.diff(c, first.process, first.compiled))), None
            )
            if same:
                same.processes += labels
            else:
                classes.append(RankClass(labels, count, first.compiled))
        order = {rank.process: position for position, rank in enumerate(ranks)}
        for item in classes:
            item.processes.sort(key=order.__getitem__)
        return sorted(classes, key=lambda item: -len(item.processes))

    def is_within(self, rank: RankState, largest: RankClass) -> bool:
        signature = self._signature(rank.compiled)
        if signature not in self._is_within:
            result = self.diff(largest, rank.process, rank.compiled)
            self._is_within[signature] = not (result.changed or result.regrouped or result.added)
        return self._is_within[signature]

    def diff(self, old: RankClass, name: str, entries: list[Entry]) -> Diff:
        before = part(old.processes[0], self._view, old.entries)
        return diff_sides(counted(before), counted(part(name, self._view, entries)))

    def _signature(self, entries: list[Entry]) -> frozenset[Hashable]:
        return frozenset((self._computation(e), self._code(e), *launches_of(e).items()) for e in entries)

    def _computation(self, entry: Entry) -> Hashable:
        if entry.outline:
            return entry.outline.structure
        return self._code(entry) or (entry.title if hash_in(entry.title) else stem_in_any_era(entry.title))

    def _code(self, entry: Entry) -> Hashable:
        return generated_of(entry) if entry.has_code else None


def _is_different(result: Diff) -> bool:
    """Entries that cannot be compared count only if the two sides have other names for them."""
    stems = [
        Counter(stem_in_any_era(e.title) for e in side) for side in (result.unknown_old, result.unknown_new)
    ]
    hashes = [{hash_in(entry.title) for entry in side} for side in (result.unknown_old, result.unknown_new)]
    return result.has_changes or stems[0].keys() != stems[1].keys() or hashes[0] != hashes[1]


def _hints(view: BuildView, ranks: list[RankState]) -> list[str]:
    hints = view.unread_errors
    if view.totals.entries is None:
        hints += view.advise(advice.CACHE_RECORDS, "what the other ranks compiled is unknown")
    blind = max(sum(not _is_comparable(entry) for entry in rank.compiled) for rank in ranks)
    if blind and len(ranks) > 1:
        problem = f"up to {blind:,} of a process's entries had only a name to compare, and no ops"
        hints += view.advise(advice.OPS, problem)
    if len({rank.file for rank in ranks}) > 1 and max(Counter(rank.file for rank in ranks).values()) > 1:
        hints.append("a file holds several processes. The launcher appends, so some may be of an earlier run")
    if any(rank.failures or rank.unfinished for rank in ranks):
        hints.append(f"see why it stopped: `{view.command('errors')}`")
    return hints


def _differences(item: RankClass) -> int:
    result = item.diff
    if not result:
        return 0
    unknown = max(len(result.unknown_old), len(result.unknown_new))
    return len(result.changed) + len(result.regrouped) + len(result.added) + len(result.removed) + unknown


def _compiling(rank: RankState) -> str:
    blamed = [m.entry for f in rank.failures for m in f.matches if m.entry in rank.unfinished]
    entries = blamed or [entry for entry in rank.unfinished if entry.stage == "begun"] or rank.unfinished
    if len(entries) == 1:
        return entries[0].short_title
    return plural(len(entries), "group")


def headline(result: Ranks) -> str:
    """`0-2, 4 agree; 5 differs in 12 groups; 3 stopped while compiling X`"""
    if len(result.processes) == 1 and not result.differs:
        return f"There is only one process, {result.processes[0].process}."
    names = namer([rank.process for rank in result.processes])
    agreeing = [rank.process for rank in result.processes if rank.state == "agrees"]
    clauses = (
        [f"{names(agreeing)} {'agree' if len(agreeing) > 1 else 'is the reference'}"] if agreeing else []
    )
    differing = {rank.process for rank in result.processes if rank.state == "differs" and not rank.lag}
    for item in result.classes[1:_MOST_CLASSES]:
        if own := [label for label in item.processes if label in differing]:
            verb = "differ" if len(own) > 1 else "differs"
            clauses.append(f"{names(own)} {verb} in {plural(_differences(item), 'group')}")
    if rest := result.classes[_MOST_CLASSES:]:
        clauses.append(f"{names(label for item in rest for label in item.processes)} differ in other ways")
    stopped: dict[str, list[str]] = {}
    for rank in (rank for rank in result.processes if rank.unfinished):
        stopped.setdefault(_compiling(rank), []).append(rank.process)
    clauses += [
        f"{names(own)} stopped while compiling {what}" for what, own in list(stopped.items())[:_MOST_CLASSES]
    ]
    if silent := [rank.process for rank in result.processes if rank.state == "silent"]:
        clauses.append(
            f"{names(silent)} {'are' if len(silent) > 1 else 'is'} silent, with no record of Paddle's"
        )
    return "; ".join(clauses + lag_clauses({r.process: r.lag for r in result.processes if r.lag}, names))


def lag_clauses(lags: dict[str, Lag], names: Namer) -> list[str]:
    alike: defaultdict[int, list[str]] = defaultdict(list)
    for label, lag in sorted(lags.items(), key=lambda item: item[1].last_record or "", reverse=True):
        alike[lag.compiled].append(label)
    return [
        f"{names(own)} {'are' if len(own) > 1 else 'is'} behind the others: {lags[own[0]]}"
        for own in list(alike.values())[:_MOST_CLASSES]
    ]


def _error_lines(result: Ranks, names: Namer) -> list[str]:
    alike: dict[tuple[str, str], list[str]] = {}
    for rank in (rank for rank in result.processes if rank.failures):
        alike.setdefault((rank.failures[0].kind, rank.failures[0].headline), []).append(rank.process)
    sentences = [f"{kind} error in {names(own)}: {shorten(text, 300)}" for (kind, text), own in alike.items()]
    if ended := [rank.process for rank in result.processes if rank.ended]:
        sentences.insert(_MOST_ERRORS, f"ended by the launcher, with no crash: {names(ended)}")
    return [line for sentence in sentences[: _MOST_ERRORS + 1] for line in wrap(sentence, "", "  ")]


@text_for(Ranks)
def text(result: Ranks) -> str:
    names, first = namer([rank.process for rank in result.processes]), result.classes[0]
    heading = plural(len(result.processes), "process", "processes")
    heading += f" in {plural(len(result.classes), 'class', 'classes')}"
    blocks = [wrap(headline(result)), _error_lines(result, names)]
    classes = [
        f"{names(item.processes)}: {plural(item.computations, 'computation')}" for item in result.classes
    ]
    if any(item.computations for item in result.classes):
        blocks.append(
            [f"{heading}:", *(line for item in classes[:_MOST_CLASSES] for line in wrap(item, "  "))]
        )
    if len(result.classes) > result.expected:
        for item in result.classes[1:_MOST_CLASSES]:
            if item.diff:
                title = f"From {names(first.processes)} (old) to {names(item.processes)} (new)"
                blocks += [wrap(f"{title}: {counts(item.diff)}"), *change_blocks(item.diff)]
    hints = list(result.hints)
    if (
        result.expected == 1
        and len(result.classes) > 1
        and len({len(item.processes) for item in result.classes}) == 1
        and not any(rank.lag for rank in result.processes)
    ):
        hints.append(
            f"if these are pipeline stages, which differ by design, pass --expect {len(result.classes)}"
        )
    return paragraphs(*blocks, remarks("hint", hints))


@table_for(Ranks)
def table(result: Ranks) -> Table:
    numbers = {label: number for number, item in enumerate(result.classes, 1) for label in item.processes}
    rows = [
        (
            r.process,
            r.file,
            r.state,
            numbers.get(r.process),
            r.errors,
            r.failures[0].headline if r.failures else None,
        )
        for r in result.processes
    ]
    return Table(("process", "file", "state", "class", "errors", "first_error"), rows)


def command(
    view: BuildView,
    expect: Annotated[
        int,
        typer.Option(min=1, metavar="N", help="This many classes are by design, as with pipeline stages."),
    ] = 1,
) -> TableAnswer:
    """Did all processes compile the same things?

    Exits with 1 if one differs, is silent, or stopped while it compiled.

    \b
    Example:
      cinncache ranks samples/ranks
    """
    result = compare_ranks(view, expect)
    return TableAnswer(result, fails=result.differs)
