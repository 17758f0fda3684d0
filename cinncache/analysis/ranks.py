"""Did all processes compile the same things?"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import ClassVar, Literal

from msgspec import Struct

from cinncache import advice
from cinncache.analysis.diff.differ import diff_sides
from cinncache.analysis.diff.generated import generated_of
from cinncache.analysis.diff.results import Diff, HasDiff
from cinncache.analysis.diff.sides import counted, part
from cinncache.analysis.gaps import require_entries
from cinncache.catalog.views import BuildView
from cinncache.errors import Error
from cinncache.model.entries import Entry
from cinncache.model.failures import Failure
from cinncache.names.hosts import hash_in, stem_in_any_era

_MOST_CLASSES_TRIED = 8


class RankState(Struct):
    KEYS: ClassVar = ("process", "file", "state", "errors", "ended", "unfinished")

    process: str
    file: str
    state: Literal["agrees", "stopped", "differs"]
    failures: list[Failure]
    ended: bool  # by a launcher, because another process had failed
    unfinished: list[Entry]
    compiled: list[Entry]

    @property
    def errors(self) -> int:
        return len(self.failures)


class RankClass(HasDiff):
    """Processes that compiled the same computations. Each after the first has a `diff` against the first."""

    OWN_KEYS: ClassVar = ("processes", "computations")
    processes: list[str]
    computations: int
    entries: list[Entry]  # of the first of them


class Ranks(Struct, frozen=True):
    """The answer of `ranks`."""

    KEYS: ClassVar = ("classes", "processes", "hints")

    classes: list[RankClass]  # the one with the most processes first
    processes: list[RankState]
    expected: int  # classes
    hints: list[str]

    @property
    def differs(self) -> bool:
        return len(self.classes) > self.expected or any(rank.unfinished for rank in self.processes)


def compare_ranks(view: BuildView, expect: int = 1) -> Ranks:
    if expect < 1:
        raise Error("--expect takes a number of classes, from 1")
    _require_comparable(view)
    ranks = _gather(view)
    comparison = _Comparison(view)
    finished = [rank for rank in ranks if not rank.unfinished]
    classes = comparison.classes_of(finished or ranks)
    # A process that stopped is in no class if it only lacks what it never came to.
    ahead = [rank for rank in ranks if rank.unfinished and not comparison.is_within(rank, classes[0])]
    classes += comparison.classes_of(ahead) if finished else []
    for other in classes[1:]:
        other.diff = comparison.diff(classes[0], other.processes[0], other.entries)
    agreeing, beyond = set(classes[0].processes), {rank.process for rank in ahead}
    for rank in ranks:
        if rank.unfinished and rank.process not in beyond:
            rank.state = "stopped"
        elif rank.process in agreeing:
            rank.state = "agrees"
    return Ranks(classes, ranks, expect, _hints(view, ranks))


def _require_comparable(view: BuildView) -> None:
    try:
        require_entries(view)
    except Error as error:
        pointer = [f"to see which process failed: `{view.command('errors')}`"] if view.failures else []
        raise Error(error.message, *pointer, *error.hints) from None
    if not view.ranks:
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
        rank.label: RankState(rank.label, rank.file, "differs", [], rank.was_ended, [], [])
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
        return frozenset((self._computation(entry), self._code(entry)) for entry in entries)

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
    blind = max(sum(not _is_comparable(entry) for entry in rank.compiled) for rank in ranks)
    if blind and len(ranks) > 1:
        problem = f"up to {blind:,} of a process's entries had only a name to compare, and no ops"
        hints += view.advise(advice.OPS, problem)
    if len({rank.file for rank in ranks}) > 1 and max(Counter(rank.file for rank in ranks).values()) > 1:
        hints.append("a file holds several processes. The launcher appends, so some may be of an earlier run")
    if any(rank.failures or rank.unfinished for rank in ranks):
        hints.append(f"see why it stopped: `{view.command('errors')}`")
    return hints
