"""Finds a group whose ops are exactly those of several groups in the other build."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

from cinncache.compare.pairing import Pool
from cinncache.ir.computation import GENERATE_SHAPE, Computation
from cinncache.ir.differences import DIM_ATTRIBUTES, erase_symbols

# CINN copies these into every group that needs them, so their number says nothing.
_COPIED = frozenset({"pd_op.full", "pd_op.full_int_array", GENERATE_SHAPE})
_MAX_CANDIDATES = 200
_MAX_TRIES = 500


def _signatures(computation: Computation) -> list[Hashable]:
    return [
        (
            node.name,
            tuple(attribute for attribute in node.attributes if attribute[0] not in DIM_ATTRIBUTES),
            tuple(map(erase_symbols, node.results)),
        )
        for node in computation.nodes
        if node.name not in _COPIED
    ]


def find_regroupings(old: Pool, new: Pool) -> list[tuple[list[int], list[int]]]:
    """Each is some old groups, and the new ones that have their ops."""
    edges = [((0, i), (1, j)) for i, parts in _find_splits(old, new).items() for j in parts]
    edges += [((1, j), (0, i)) for j, parts in _find_splits(new, old).items() for i in parts]
    if not edges:
        return []
    import networkx as nx  # slow to import

    links: nx.Graph[tuple[int, int]] = nx.Graph(edges)
    order = {node: position for position, node in enumerate(links)}
    components = (sorted(members, key=order.__getitem__) for members in nx.connected_components(links))
    return [([n for side, n in own if not side], [n for side, n in own if side]) for own in components]


def _find_splits(wholes: Pool, parts: Pool) -> dict[int, list[int]]:
    """For each whole that was split, its parts. One part may serve several wholes."""
    ops = {number: _signatures(traits.computation) for number, traits in parts.items()} if wholes else {}
    if parts:
        whole_ops = {number: _signatures(traits.computation) for number, traits in wholes.items()}
    else:
        whole_ops = {}
    frequency = Counter(op for signatures in whole_ops.values() for op in signatures)
    by_rarest_op: defaultdict[Hashable, list[int]] = defaultdict(list)
    for number, signatures in ops.items():
        if signatures:
            by_rarest_op[min(signatures, key=frequency.__getitem__)].append(number)
    splits = {}
    for number, whole in whole_ops.items():
        sharing = [part for op in dict.fromkeys(whole) for part in by_rarest_op.get(op, ())[:_MAX_CANDIDATES]]
        fitting = [
            part for part in sharing if len(ops[part]) < len(whole) and _is_subsequence(ops[part], whole)
        ]
        fitting.sort(key=lambda part: -len(ops[part]))
        cover = _cover(
            Counter(whole), {part: Counter(ops[part]) for part in fitting}, iter(range(_MAX_TRIES))
        )
        if cover and len(set(cover)) > 1:
            splits[number] = sorted(set(cover), key=lambda part: whole.index(ops[part][0]))
    return splits


def _is_subsequence(part: list[Hashable], whole: list[Hashable]) -> bool:
    remaining = iter(whole)
    return all(op in remaining for op in part)


def _cover(
    missing: Counter[Hashable], parts: dict[int, Counter[Hashable]], tries: Iterator[int]
) -> list[int] | None:
    if not missing:
        return []
    first = next(iter(missing))
    for number, ops in parts.items():
        if first in ops and ops <= missing and next(tries, None) is not None:
            rest = _cover(missing - ops, parts, tries)
            if rest is not None:
                return [number, *rest]
    return None
