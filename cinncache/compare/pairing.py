"""Finds each computation's likeliest partner among thousands, by structure alone.

Items are numbered by the caller in a fixed order, which settles ties.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from os.path import commonprefix
from typing import Any

from cinncache.ir.computation import Computation, Node
from cinncache.ir.differences import DIM_ATTRIBUTES, align_ops

_COMPARE_ALL_UP_TO = 48
_VISITS = 160
_CANDIDATES = 12
_ROUNDS = 3
_STRONG_SHARE = 0.8
_CLOSE_SHARE = 0.1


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


Pool = Mapping[int, Traits]


def pair_nearest(
    old: Sequence[int],
    new: Sequence[int],
    old_features: Callable[[int], Sequence[Hashable]],
    new_features: Callable[[int], Sequence[Hashable]],
    cost: Callable[[int, int], Any],
) -> dict[int, int]:
    """The cheapest pairs first. A cost of None rules a pair out."""
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for _ in range(_ROUNDS):
        index = Neighbours()
        for j in new:
            index.add(j, new_features(j))
        costs = ((cost(i, j), i, j) for i in old for j in index.near(old_features(i)))
        before = len(pairs)
        for _, i, j in sorted(item for item in costs if item[0] is not None):
            if i not in pairs and j not in taken:
                pairs[i] = j
                taken.add(j)
        old, new = [i for i in old if i not in pairs], [j for j in new if j not in taken]
        if len(pairs) == before or not old or not new:
            break
    return pairs


def pair_same_ops(old: Pool, new: Pool) -> dict[int, int]:
    buckets: defaultdict[tuple[str, ...], tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, pool in enumerate((old, new)):
        for number, traits in pool.items():
            buckets[traits.computation.op_names][side].append(number)
    pairs: dict[int, int] = {}
    for olds, news in buckets.values():
        found: dict[int, int] = {}
        if len(olds) * len(news) > 1:
            found = pair_nearest(
                olds,
                news,
                lambda i: old[i].features(),
                lambda j: new[j].features(),
                lambda i, j: old[i].distance(new[j]),
            )
        # What is left has nothing rare in common, so order by size is as good as any.
        taken = set(found.values())
        olds = sorted((i for i in olds if i not in found), key=lambda i: _size_order(old[i]))
        news = sorted((j for j in news if j not in taken), key=lambda j: _size_order(new[j]))
        pairs |= found | dict(zip(olds, news, strict=False))
    return pairs


def _size_order(traits: Traits) -> list[tuple[int, str]]:
    return [(len(dim), dim) for tensor in traits.computation.inputs for dim in tensor.dims]


def pair_similar_ops(old: Pool, new: Pool) -> dict[int, int]:
    """Only groups that kept more than half of their ops in order: a false pair misleads more than none."""
    new_names = {j: traits.computation.op_names for j, traits in new.items()}
    shares: defaultdict[int, dict[int, float]] = defaultdict(dict)  # of ops kept, for each possible pair

    def cost(i: int, j: int) -> tuple[float, bool, int] | None:
        kept = _share_kept(old[i].computation.nodes, new[j].computation.nodes)
        if kept <= 0.5:
            return None
        shares[i][j] = kept
        a, b = old[i].computation, new[j].computation
        attributes = {(node.name, node.attributes) for node in a.nodes} ^ {
            (n.name, n.attributes) for n in b.nodes
        }
        return -kept, a.inputs != b.inputs, len(attributes)

    pairs = pair_nearest(
        list(old), list(new), lambda i: old[i].sequence_features(), lambda j: new[j].sequence_features(), cost
    )
    # Among many groups, some share half their ops by chance. So a weak pair must have no close rival.
    strong = {j for i, j in pairs.items() if shares[i][j] >= _STRONG_SHARE}

    def is_rivalled(i: int, j: int) -> bool:
        others = (share for k, share in shares[i].items() if k not in strong and new_names[k] != new_names[j])
        return any(share > shares[i][j] - _CLOSE_SHARE for share in others)

    return {i: j for i, j in pairs.items() if j in strong or not is_rivalled(i, j)}


def _share_kept(old: Sequence[Node], new: Sequence[Node]) -> float:
    """The share of their ops that two groups have in the same order; 0 if it is surely at most half."""
    size, names = max(len(old), len(new), 1), [[node.name for node in nodes] for nodes in (old, new)]
    if 2 * (Counter(names[0]) & Counter(names[1])).total() <= size:
        return 0
    start = len(commonprefix(names))  # noqa: RUF071
    end = len(commonprefix([own[start:][::-1] for own in names]))  # noqa: RUF071
    return (start + end + len(align_ops(old[start : len(old) - end], new[start : len(new) - end]))) / size


def pair_by_tensors(old: Pool, new: Pool) -> dict[int, int]:
    """A group that takes another's place reads and writes the same tensors. A tie gives no pair."""
    ends = [{number: _ends(traits.computation) for number, traits in pool.items()} for pool in (old, new)]
    costs: dict[tuple[int, int], tuple[int, int]] = {}

    def cost(i: int, j: int) -> tuple[int, int] | None:
        before, after = ends[0][i], ends[1][j]
        if {role for role, _, _ in before & after} != {"in", "out"}:
            return None
        ops = Counter(old[i].computation.op_names), Counter(new[j].computation.op_names)
        costs[i, j] = ((before - after) + (after - before)).total(), -(ops[0] & ops[1]).total()
        return costs[i, j]

    def features(tensors: Counter[tuple[str, str, object]]) -> list[Hashable]:
        return [frozenset(tensors.items()), *tensors]

    pairs = pair_nearest(
        list(old), list(new), lambda i: features(ends[0][i]), lambda j: features(ends[1][j]), cost
    )
    as_old, as_new = (
        Counter((i, c) for (i, _), c in costs.items()),
        Counter((j, c) for (_, j), c in costs.items()),
    )
    return {i: j for i, j in pairs.items() if as_old[i, costs[i, j]] == as_new[j, costs[i, j]] == 1}


def _ends(computation: Computation) -> Counter[tuple[str, str, object]]:
    """The types of its inputs and outputs."""
    results = {f"%{at}": node.results[0] for at, node in enumerate(computation.nodes) if node.results}
    outputs = [results[value] for value in computation.outputs if value in results]
    roles = (("in", computation.inputs), ("out", outputs))
    return Counter((role, tensor.dtype, tensor.static_dims) for role, tensors in roles for tensor in tensors)
