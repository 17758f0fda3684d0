"""What changed between two builds?"""

from collections import defaultdict
from collections.abc import Hashable, Iterable

import networkx as nx

from cinncache import advice
from cinncache.analysis.comparison.differences import compare
from cinncache.analysis.comparison.neighbours import Traits
from cinncache.analysis.diff.forms import same_in_common_form
from cinncache.analysis.diff.generated import compare_generated
from cinncache.analysis.diff.pairing import pair_nearest, pair_same_ops, pair_similar_ops
from cinncache.analysis.diff.regrouping import find_splits
from cinncache.analysis.diff.results import Change, Cost, Diff, Regrouping, Reuse, Timing
from cinncache.analysis.diff.sides import Unit, traits_of, units_of
from cinncache.analysis.gaps import require_entries, source_hints
from cinncache.catalog.views import BuildView
from cinncache.errors import Error


def diff_builds(old: BuildView, new: BuildView) -> Diff:
    require_entries(old)
    require_entries(new)
    return _Differ(old, new).run()


class _Differ:
    """Takes units out of `old` and `new` as it accounts for them."""

    def __init__(self, old: BuildView, new: BuildView) -> None:
        self.views = (old, new)
        self.old, self.new = dict(enumerate(units_of(old))), dict(enumerate(units_of(new)))
        self.result = Diff(old.reference, new.reference)

    def run(self) -> Diff:
        sides = (self.old.values(), self.new.values())
        if not all(any(u.has_ops for u in side) for side in sides) and not all(
            any(u.coded for u in side) for side in sides
        ):
            raise Error(
                f"{self.result.old} and {self.result.new} have neither ops nor source code in "
                "common to compare",
                *dict.fromkeys(
                    h for view in self.views for h in view.advise(advice.OPS) + source_hints(view)
                ),
            )
        self._take_equal_code()
        self._take_equal_ops()
        self._take_changed_ops()
        self._take_changed_code()
        self._take_the_rest()
        result = self.result
        result.changed.sort(key=lambda change: (change.new.title, change.new.fingerprint or ""))
        result.timings.sort(key=lambda timing: -timing.slowdown_ns)
        if result.unknown:
            problem = "an entry compares only by its ops or its source, and a cut record has neither"
            blind = [view for view in self.views if view.totals.without_ops]
            result.hints += blind[0].advise(advice.OPS, problem) if blind else []
        return result

    def _paired(self, old: Unit, new: Unit) -> None:
        before, after = _cost(old), _cost(new)
        if before and after:
            self.result.timings.append(Timing(new.entry, before, after))

    def _same(self, old: Unit, new: Unit) -> None:
        self.result.same += 1
        self._paired(old, new)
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
        alike = list(same_in_common_form(self.views, olds, news))
        for i, j in equal + alike:
            if i not in self.old or j not in self.new:
                continue
            old, new = self.old.pop(i), self.new.pop(j)
            one_sided += bool(old.coded) != bool(new.coded)
            without_symbols += not all(
                unit.entry.outline and unit.entry.outline.is_definite for unit in (old, new)
            )
            if old.coded and new.coded and old.variants.keys() != new.variants.keys():
                self._changed_code(old, new)
            else:
                self._same(old, new)
        for i, j in alike:
            self.old.pop(i, None)
            self.new.pop(j, None)
        if one_sided:
            self.result.hints.append(
                f"{one_sided:,} computations have source in one build only, so only their ops were compared"
            )
        if without_symbols:
            self.result.hints.append(
                f"{without_symbols:,} computations were compared without symbols, which IR dumps lack"
            )

    def _changed_code(self, old: Unit, new: Unit) -> None:
        before = next((e for code, e in old.variants.items() if code not in new.variants), None)
        after = next((e for code, e in new.variants.items() if code not in old.variants), None)
        before, after = (
            before or next(iter(old.variants.values())),
            after or next(iter(new.variants.values())),
        )
        differences, code = compare_generated(before, after)
        self.result.changed.append(Change(differences, before, after, code))
        self._paired(old, new)

    def _take_changed_ops(self) -> None:
        old, new = traits_of(self.views[0], self.old), traits_of(self.views[1], self.new)
        self._changed_ops(pair_same_ops(old, new), old, new)
        links: nx.Graph[tuple[int, int]] = nx.Graph()
        links.add_edges_from(((0, i), (1, j)) for i, parts in find_splits(old, new).items() for j in parts)
        links.add_edges_from(((1, j), (0, i)) for j, parts in find_splits(new, old).items() for i in parts)
        order = {node: position for position, node in enumerate(links)}
        for members in nx.connected_components(links):
            regrouping = Regrouping([], [])
            for side, number in sorted(members, key=order.__getitem__):
                del (old, new)[side][number]
                (regrouping.old, regrouping.new)[side].append((self.old, self.new)[side].pop(number).entry)
            self.result.regrouped.append(regrouping)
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
                for stem in sorted(unit.stems) if unit.coded else ():
                    by_stem[stem][side].append(number)
        for old_numbers, new_numbers in by_stem.values():
            old = {i: _code_features(self.old[i]) for i in old_numbers if i in self.old}
            new = {j: _code_features(self.new[j]) for j in new_numbers if j in self.new}

            def cost(
                i: int, j: int, old: dict[int, list[Hashable]] = old, new: dict[int, list[Hashable]] = new
            ) -> int | None:
                return None if self.old[i].has_ops and self.new[j].has_ops else len({*old[i]} ^ {*new[j]})

            for i, j in pair_nearest(list(old), list(new), old.__getitem__, new.__getitem__, cost).items():
                self._changed_code(self.old.pop(i), self.new.pop(j))

    def _take_the_rest(self) -> None:
        result = self.result
        for units, others, known, unknown in (
            (self.old, self.new, result.removed, result.unknown_old),
            (self.new, self.old, result.added, result.unknown_new),
        ):
            # Stems of the other side's units that a unit with ops, or with code, cannot be compared with.
            blind = {
                (by_ops, by_code): _stems(
                    u for u in others.values() if not ((by_ops and u.has_ops) or (by_code and u.coded))
                )
                for by_ops, by_code in ((True, True), (True, False), (False, True))
            }
            for unit in sorted(units.values(), key=lambda unit: unit.entry.title):
                hidden = blind.get((unit.has_ops, bool(unit.coded)))
                could_be_there = hidden is None or "" in hidden or not hidden.isdisjoint(unit.stems)
                (unknown if could_be_there else known).append(unit.entry)


def _stems(units: Iterable[Unit]) -> set[str]:
    return {stem for unit in units for stem in unit.stems or {""}}


def _code_features(unit: Unit) -> list[Hashable]:
    generated = next(iter(unit.variants))
    statements = (statement for code in generated.code for statement in code.split(";"))
    words = (word for code in (*generated.code, *generated.buckets) for word in code.split())
    return list(dict.fromkeys([*generated.buckets, *statements, *words]))


def _cost(unit: Unit) -> Cost | None:
    timed = [kernel for entry in unit.entries for kernel in entry.kernels if kernel.total_ns is not None]
    if not timed:
        return None
    registers = max((kernel.registers for kernel in timed if kernel.registers), default=None)
    return Cost(sum(k.launches or 0 for k in timed), sum(k.total_ns or 0 for k in timed), registers)
