"""Joins two sequences of op names by order, where one has gained or lost some."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise


def align(
    left: Sequence[str], right: Sequence[str], anchors: Sequence[tuple[int, int]] = ()
) -> dict[int, int]:
    """Positions in `left` to positions in `right`, for the pairs that order and name determine.

    Between two known pairs, a name that occurs equally often on both sides pairs in order. Of an
    inserted `cast` beside a written one, neither is paired.
    """
    pairs = dict(anchors) if _ascending(anchors) else {}
    spans = list(pairwise([(-1, -1), *pairs.items(), (len(left), len(right))]))
    while spans:
        start, end = spans.pop()
        lefts = _positions(left, start[0] + 1, end[0])
        rights = _positions(right, start[1] + 1, end[1])
        found = sorted(
            pair
            for name, positions in lefts.items()
            if len(positions) == len(rights[name])
            for pair in zip(positions, rights[name], strict=True)
        )
        if found and _ascending(found):
            pairs.update(found)
            spans += [(a, b) for a, b in pairwise([start, *found, end]) if b[0] - a[0] > 1]
    return pairs


def _positions(names: Sequence[str], start: int, end: int) -> defaultdict[str, list[int]]:
    positions = defaultdict(list)
    for position in range(start, end):
        positions[names[position]].append(position)
    return positions


def _ascending(pairs: Sequence[tuple[int, int]]) -> bool:
    return all(a[0] < b[0] and a[1] < b[1] for a, b in pairwise(pairs))
