"""Pairs the computations of two sides, and says how each pair differs."""

import difflib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import lru_cache

from msgspec import Struct

from cinncache import advice
from cinncache.compare.generated import code_features, code_lines, compare_generated
from cinncache.compare.launches import compare_launches
from cinncache.compare.pairing import Traits, pair_by_tensors, pair_nearest, pair_same_ops, pair_similar_ops
from cinncache.compare.regrouping import find_regroupings
from cinncache.compare.sides import Side
from cinncache.compare.totals import BothTotals
from cinncache.compare.units import Cost, Unit
from cinncache.health.causes import Cause
from cinncache.ir.computation import YIELD_STORE, Computation
from cinncache.ir.differences import Explained, compare
from cinncache.model.entries import Entry
from cinncache.output.results import TableResult
from cinncache.public import Internal, public
from cinncache.words import plural

_MOST_RIVALS = 64


class Change(Explained, frozen=True):
    old: Entry
    new: Entry
    code: Internal[tuple[list[str], list[str]] | None] = None
    computations: Internal[tuple[Computation, Computation] | None] = None

    def lines(self) -> tuple[list[str], list[str]]:
        """Both sides, normalised: their ops, or their code if it is the code that differs."""
        if self.computations:
            return self.computations[0].lines(), self.computations[1].lines()
        return self.code or ([], [])

    def unified(self) -> list[str]:
        return list(difflib.unified_diff(*self.lines(), "old", "new", lineterm="", n=2))

    @property
    @public
    def source_diff(self) -> str | None:
        return "\n".join(self.unified()) if self.code else None


class Regrouping(Struct, frozen=True):
    old: list[Entry]
    new: list[Entry]


class Reuse(Struct, frozen=True):
    """The same computation, used by another number of groups."""

    entry: Entry
    old_groups: int
    new_groups: int


class Timing(Struct, frozen=True):
    entry: Internal[Entry]
    old: Cost
    new: Cost

    @property
    @public
    def host_function(self) -> str | None:
        return self.entry.host_function

    @property
    def slowdown_ns(self) -> float:
        """Over the new build's launches, so that profiles of different lengths compare."""
        return (self.new.ns_per_launch - self.old.ns_per_launch) * self.new.launches


class Diff(TableResult, Struct):
    """The answer of `diff`."""

    old: Internal[str]
    new: Internal[str]
    totals: BothTotals
    same: int = 0
    changed: list[Change] = []
    regrouped: list[Regrouping] = []
    added: list[Entry] = []
    removed: list[Entry] = []
    replaced: list[Change] = []  # a removed group, and the added one that took its place
    problems: list[Cause] = []  # those of NEW that OLD lacks
    unknown_old: Internal[list[Entry]] = []
    unknown_new: Internal[list[Entry]] = []
    reuse: Internal[list[Reuse]] = []
    timings: list[Timing] = []
    hints: list[str] = []
    pairs: Internal[list[tuple[Unit, Unit]]] = []  # the same or changed
    limits: Internal[dict[str, Fraction]] = {}  # in percent
    exceeded: list[str] = []
    allows_unknown: Internal[bool] = False

    @property
    @public
    def unknown(self) -> list[Entry]:
        return self.unknown_old + self.unknown_new

    @property
    def has_changes(self) -> bool:
        return bool(self.changed or self.regrouped or self.added or self.removed)

    @property
    def differs(self) -> bool:
        return self.has_changes or bool(self.unknown)

    @property
    def fails(self) -> bool:
        """Whether the command exits with 1."""
        return self.has_changes or bool(
            self.problems or self.exceeded or (self.unknown and not self.allows_unknown)
        )


def diff_sides(old: Side, new: Side) -> Diff:
    return _Differ(old, new).run()


class _Differ:
    """Takes units out of `old` and `new` as it accounts for them."""

    def __init__(self, old: Side, new: Side) -> None:
        self.sides = (old, new)
        self.old, self.new = dict(enumerate(old.units)), dict(enumerate(new.units))
        self.result = Diff(old.name, new.name, BothTotals(old.totals, new.totals))
        self.has_source = not (old.is_baseline or new.is_baseline)
        self._without_launches = 0

    def run(self) -> Diff:
        self._take_equal_code()
        self._take_equal_ops()
        if self.old and self.new:
            self._take_changed_ops()
            self._take_changed_code()
        if self.old or self.new:
            self._take_the_rest()
            self._pair_replaced()
        result = self.result
        if self._without_launches:
            result.hints.append(
                f"{plural(self._without_launches, 'computation has', 'computations have')} launch sizes in "
                "one build only, so those were not compared"
            )
        result.changed.sort(key=lambda change: (change.new.title, change.new.fingerprint or ""))
        result.timings.sort(key=lambda timing: -timing.slowdown_ns)
        if result.unknown:
            problem = "an entry compares only by its ops or its source, and a cut record has neither"
            blind = [side for side in self.sides if not all(unit.has_ops for unit in side.units)]
            if blind:
                result.hints += blind[0].advise(advice.OPS, problem)
        return result

    def _paired(self, old: Unit, new: Unit) -> None:
        self.result.pairs.append((old, new))
        self._timed(old, new)

    def _timed(self, old: Unit, new: Unit) -> None:
        if old.cost and new.cost:
            self.result.timings.append(Timing(new.entry, old.cost, new.cost))

    def _same(self, old: Unit, new: Unit) -> None:
        """Their ops and code are the same, as far as both show them."""
        self._paired(old, new)
        if differences := compare_launches(old.launches, new.launches):
            self.result.changed.append(Change(differences, old.entry, new.entry))
            return
        self.result.same += 1
        self._without_launches += old.has_code and new.has_code and bool(old.launches) != bool(new.launches)
        before, after = old.group_count, new.group_count
        if before and after and before != after:
            self.result.reuse.append(Reuse(new.entry, before, after))

    def _take_equal_code(self) -> None:
        """For units without ops. A unit with ops stays if its fingerprint has a partner too."""
        if all(unit.has_ops for unit in (*self.old.values(), *self.new.values())):
            return
        shared = {unit.structure for unit in self.old.values()} & {
            unit.structure for unit in self.new.values()
        }
        holders: defaultdict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, units in enumerate((self.old, self.new)):
            for number, unit in units.items():
                for variant in unit.variants:
                    holders[variant][side].append(number)
        for old_numbers, new_numbers in holders.values():
            olds = [self.old[i] for i in old_numbers if i in self.old]
            news = [self.new[j] for j in new_numbers if j in self.new]
            if not olds or not news or all(unit.has_ops for unit in (*olds, *news)):
                continue
            counted = False
            for units, numbers in ((self.old, old_numbers), (self.new, new_numbers)):
                for number in (number for number in numbers if number in units):
                    if units[number].has_ops and units[number].structure in shared:
                        counted = True
                    else:
                        del units[number]
            if not counted:
                self._same(olds[0], news[0])

    def _take_equal_ops(self) -> None:
        """One print may stand for several of the other side, if it shows less than they do."""
        olds, news = dict(self.old), dict(self.new)
        partners = {unit.structure: j for j, unit in news.items() if unit.has_ops}
        equal = [(i, partners[unit.structure]) for i, unit in olds.items() if unit.structure in partners]
        one_sided = without_symbols = 0
        alike = list(same_in_common_form(self.sides, olds, news))
        for i, j in equal + alike:
            if i not in self.old or j not in self.new:
                continue
            old, new = self.old.pop(i), self.new.pop(j)
            one_sided += old.has_code != new.has_code
            without_symbols += not all(
                unit.entry.outline and unit.entry.outline.is_definite for unit in (old, new)
            )
            if old.has_code and new.has_code and not old.has_same_code(new):
                self._changed_code(old, new)
            else:
                self._same(old, new)
        for i, j in alike:
            self.old.pop(i, None)
            self.new.pop(j, None)
        if one_sided:
            self.result.hints.append(
                f"{plural(one_sided, 'computation has', 'computations have')} source in one build "
                "only, so only the ops were compared"
            )
        if without_symbols:
            self.result.hints.append(
                f"{plural(without_symbols, 'computation was', 'computations were')} compared without "
                "symbols, which IR dumps lack"
            )

    def _changed_code(self, old: Unit, new: Unit) -> None:
        before = next((code for code in old.variants if code not in new.variants), next(iter(old.variants)))
        after = next((code for code in new.variants if code not in old.variants), next(iter(new.variants)))
        entries = old.variants[before], new.variants[after]
        lines = (code_lines(entries[0]), code_lines(entries[1])) if self.has_source else None
        differences = compare_generated(before, after)
        if all(difference.kind == "source" for difference in differences):
            differences += compare_launches(old.launches, new.launches)
        self.result.changed.append(Change(differences, *entries, lines))
        self._paired(old, new)

    def _take_changed_ops(self) -> None:
        old, new = self.sides[0].traits(self.old), self.sides[1].traits(self.new)
        self._changed_ops(pair_same_ops(old, new), old, new)
        for olds, news in find_regroupings(old, new):
            for numbers, pool in ((olds, old), (news, new)):
                for number in numbers:
                    del pool[number]
            entries = [self.old.pop(i).entry for i in olds], [self.new.pop(j).entry for j in news]
            self.result.regrouped.append(Regrouping(*entries))
        self._changed_ops(pair_similar_ops(old, new), old, new)

    def _changed_ops(self, pairs: dict[int, int], old: dict[int, Traits], new: dict[int, Traits]) -> None:
        for i, j in pairs.items():
            before, after = self.old.pop(i), self.new.pop(j)
            computations = (old.pop(i).computation, new.pop(j).computation)
            change = Change(compare(*computations), before.entry, after.entry, computations=computations)
            if (before.entry.ops_source == "leaf") != (after.entry.ops_source == "leaf") and change.kinds == [
                "shape"
            ]:
                self.result.unknown_old.append(before.entry)  # a leaf's shapes are not its group's
                self.result.unknown_new.append(after.entry)
            else:
                self.result.changed.append(change)
                self._paired(before, after)

    def _take_changed_code(self) -> None:
        """Where one side's ops are unknown: entries of one stem, by the likeness of their code."""
        by_stem: defaultdict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, units in enumerate((self.old, self.new)):
            for number, unit in units.items():
                for stem in sorted(unit.stems) if unit.has_code else ():
                    by_stem[stem][side].append(number)
        for old_numbers, new_numbers in filter(all, by_stem.values()):
            old = {i: self._code_features(self.old[i]) for i in old_numbers if i in self.old}
            new = {j: self._code_features(self.new[j]) for j in new_numbers if j in self.new}

            def cost(
                i: int, j: int, old: dict[int, list[Hashable]] = old, new: dict[int, list[Hashable]] = new
            ) -> int | None:
                if self.old[i].has_ops and self.new[j].has_ops:
                    return None
                return len({*old[i]} ^ {*new[j]})

            for i, j in pair_nearest(list(old), list(new), old.__getitem__, new.__getitem__, cost).items():
                self._changed_code(self.old.pop(i), self.new.pop(j))

    def _code_features(self, unit: Unit) -> list[Hashable]:
        generated, entry = next(iter(unit.variants.items()))
        return code_features(generated, entry if self.has_source else None)

    def _take_the_rest(self) -> None:
        result = self.result
        by_host = {host: unit for unit in self.old.values() for host in unit.hashed_hosts}
        for unit in self.new.values():  # their times compare, though their structure is unknown
            namesake = next((by_host[host] for host in unit.hashed_hosts if host in by_host), None)
            if namesake and not (unit.has_ops and namesake.has_ops):
                self._timed(namesake, unit)
        for units, others, known, unknown in (
            (self.old, self.new, result.removed, result.unknown_old),
            (self.new, self.old, result.added, result.unknown_new),
        ):
            # Stems of the other side's units that a unit with ops, or with code, cannot be compared with.
            blind = {
                (by_ops, by_code): _stems(
                    u for u in others.values() if not ((by_ops and u.has_ops) or (by_code and u.has_code))
                )
                for by_ops, by_code in ((True, True), (True, False), (False, True))
            }
            for unit in sorted(units.values(), key=lambda unit: unit.entry.title):
                hidden = blind.get((unit.has_ops, unit.has_code))
                could_be_there = hidden is None or "" in hidden or not hidden.isdisjoint(unit.stems)
                (unknown if could_be_there else known).append(unit.entry)

    def _pair_replaced(self) -> None:
        """Both stay among the removed and the added."""
        gone = {entry.id for entry in (*self.result.removed, *self.result.added)}
        if not (self.result.removed and self.result.added):
            return
        old, new = (
            side.traits({number: unit for number, unit in units.items() if unit.entry.id in gone})
            for side, units in zip(self.sides, (self.old, self.new), strict=True)
        )
        for i, j in pair_by_tensors(old, new).items():
            before, after = self.old[i].entry, self.new[j].entry
            computations = old[i].computation, new[j].computation
            differences = compare(*computations)
            self.result.replaced.append(Change(differences, before, after, computations=computations))


def _stems(units: Iterable[Unit]) -> set[str]:
    return {stem for unit in units for stem in unit.stems or {""}}


def same_in_common_form(
    sides: tuple[Side, Side], old: Mapping[int, Unit], new: Mapping[int, Unit]
) -> Iterator[tuple[int, int]]:
    """Every such pair of an old and a new unit."""
    alike: defaultdict[object, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, units in enumerate((old, new)):
        for number, unit in units.items():
            if outline := unit.entry.outline:
                ops = zip(outline.ops.names, outline.ops.shapes, strict=True)
                dims = tuple(_static(shape) for name, shape in ops if name != YIELD_STORE)
                alike[outline.wiring, dims][side].append(number)
    pairs = [
        (i, j)
        for olds, news in alike.values()
        if olds and news and _forms(old, olds) | _forms(new, news) not in ({"stated"}, {"marked"})
        for i in olds
        for j in news[:_MOST_RIVALS]
        if old[i].structure != new[j].structure
    ]
    before = sides[0].traits({i: old[i] for i, _ in pairs})
    after = sides[1].traits({j: new[j] for _, j in pairs})
    return ((i, j) for i, j in pairs if not compare(before[i].computation, after[j].computation))


def _forms(units: Mapping[int, Unit], numbers: list[int]) -> set[str]:
    return {outline.form for number in numbers if (outline := units[number].entry.outline)}


@lru_cache(maxsize=4096)
def _static(shape: str | None) -> str:
    """Symbols and unknown dims are spelled in many ways, so such a shape counts only as dynamic."""
    return shape if shape and shape.strip("[]").replace(", ", "").isdecimal() else ""
