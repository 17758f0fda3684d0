"""Narrows thousands of groups to the few that are worth comparing with one."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from functools import cached_property

from cinncache.analysis.comparison.differences import DIM_ATTRIBUTES
from cinncache.pir.computation import Computation

_COMPARE_ALL_UP_TO = 48
_VISITS = 160
_CANDIDATES = 12


class Neighbours:
    """An index of numbered items by their features. Rare features find the near ones."""

    def __init__(self) -> None:
        self._items: list[int] = []
        self._having: defaultdict[Hashable, list[int]] = defaultdict(list)

    def add(self, item: int, features: Iterable[Hashable]) -> None:
        self._items.append(item)
        for feature in features:
            self._having[feature].append(item)

    def near(self, features: Iterable[Hashable]) -> list[int]:
        """`features` must come in a fixed order, so that the result is the same on every run."""
        if len(self._items) <= _COMPARE_ALL_UP_TO:
            return self._items
        votes: Counter[int] = Counter()
        visits = _VISITS
        for items in sorted(filter(None, map(self._having.get, features)), key=len):
            if len(items) > visits and votes:
                break
            votes.update(items[-visits:])
            visits -= len(items)
            if visits <= 0:
                break
        return [item for item, _ in votes.most_common(_CANDIDATES)] or self._items[-_CANDIDATES:]


class Traits:
    """A computation, in the respects in which one with the same ops can differ."""

    def __init__(self, computation: Computation) -> None:
        self.computation = computation

    @cached_property
    def facets(self) -> tuple[tuple[Hashable, ...], ...]:
        inputs, nodes = self.computation.inputs, self.computation.nodes
        return (
            tuple(("dtype", i, tensor.dtype) for i, tensor in enumerate(inputs)),
            tuple(("dim", i, k, dim) for i, tensor in enumerate(inputs) for k, dim in enumerate(tensor.dims)),
            tuple(
                (i, attribute)
                for i, node in enumerate(nodes)
                for attribute in node.attributes
                if attribute[0] not in DIM_ATTRIBUTES and attribute[0] != "dtype"
            ),
            (*((i, node.operands) for i, node in enumerate(nodes)), self.computation.outputs),
        )

    @cached_property
    def _sets(self) -> list[frozenset[Hashable]]:
        return [frozenset(facet) for facet in self.facets]

    @cached_property
    def _sizes(self) -> list[float]:
        dims = (dim for tensor in self.computation.inputs for dim in tensor.dims)
        return [math.log1p(float(dim[:30])) if dim.isdecimal() else 0.0 for dim in dims]

    def features(self) -> list[Hashable]:
        """The whole, the whole less one facet, and each element."""
        whole = tuple(map(hash, self.facets))
        partial = [(skipped, whole[:skipped] + whole[skipped + 1 :]) for skipped in range(len(whole))]
        exact = (whole, self.computation.nodes)
        extras = [(exact, self.computation.symbols, self.computation.bookkeeping), exact]
        return [*map(hash, extras), whole, *partial, *(element for facet in self.facets for element in facet)]

    def sequence_features(self) -> list[Hashable]:
        """For finding groups with similar ops, rather than the same."""
        names = self.computation.op_names
        runs = [
            names[start : start + size] for size in (5, 3, 2, 1) for start in range(len(names) - size + 1)
        ]
        return list(dict.fromkeys([*runs, self.computation.inputs, (self.computation.inputs, names[:2])]))

    def distance(self, other: "Traits") -> tuple[int, int, float]:
        """How many facets differ, then how many elements, then by how much the sizes do."""
        counts = [len(a ^ b) for a, b in zip(self._sets, other._sets, strict=True) if a != b]
        if not counts:
            return int(self.computation.nodes != other.computation.nodes), 0, 0.0
        return (
            len(counts),
            sum(counts),
            sum(abs(a - b) for a, b in zip(self._sizes, other._sizes, strict=False)),
        )
