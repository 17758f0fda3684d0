"""Finds the sizes at which to try one kernel: inside its bucket, at the edges, and past 32 bits."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations, islice

from cinncache.execute.sizes import Shapes, Sizes
from cinncache.ir.dispatch import limits_of
from cinncache.ir.expr import Expr, evaluate
from cinncache.model.verdicts import MOST_ELEMENTS

USUAL_ELEMENTS = 1 << 18  # unless a bucket starts above this
_PAST_32_BITS = (1 << 32) + (1 << 24)
_LARGEST_TENSOR = 1 << 36  # no GPU holds more
_MOST_STARTS = 300
_MOST_STEPS = 2048  # from a limit to a size that the shapes allow
_MOST_EDGES = 3
_Move = tuple[str, ...]  # symbols that grow together


class BucketSearch:
    """Sizes only grow with the symbols, so bisection finds each limit. `launches` has the last word."""

    def __init__(self, shapes: Shapes, predicate: Expr, launches: Callable[[Sizes], bool]) -> None:
        self._shapes, self._launches, self._limits = shapes, launches, limits_of(predicate)
        self._starts = [sizes for sizes, _ in islice(shapes.valid({}), 1)]
        self._moves = self._find_moves(self._starts[0]) if self._starts else []
        self.plain = self._first_inside(self._plain_starts())  # small and odd

    def _elements(self, sizes: Sizes) -> int:
        return max(self._shapes.counts(sizes), default=1)

    def _plain_starts(self) -> Iterator[Sizes]:
        yield from self._starts
        others = islice(self._shapes.valid({}), _MOST_STARTS)
        yield from (
            sizes for sizes, _ in sorted(others, key=lambda pair: (list(pair[0].values()).count(1), pair[1]))
        )
        yield from self._least_starts()

    def _least_starts(self) -> list[Sizes]:
        starts = self._starts
        for move in self._moves:
            starts = [self._legal_from(starts[0], move, 1, 1) or starts[0]]
        return starts

    def _find_moves(self, start: Sizes) -> list[_Move]:
        @cache
        def works(move: _Move) -> bool:
            return any(self._shapes.elements(start | {s: start[s] * by for s in move}) for by in (2, 3, 5))

        stuck = [symbol for symbol in start if not works((symbol,))]
        moves: list[_Move] = [(symbol,) for symbol in start if symbol not in stuck]
        equal = [tuple(s for s in stuck if start[s] == size) for size in dict.fromkeys(map(start.get, stuck))]
        for move in [*equal, *islice(combinations(stuck, 2), 30), tuple(stuck)]:
            if move and not set(move) <= {s for known in moves for s in known} and works(move):
                moves.append(move)
        return moves

    @staticmethod
    def _at(sizes: Sizes, move: _Move, step: int) -> Sizes:
        unit = math.gcd(*(sizes[symbol] for symbol in move))
        return sizes | {symbol: sizes[symbol] // unit * step for symbol in move}

    def _first_step(self, sizes: Sizes, move: _Move, holds: Callable[[Sizes], bool]) -> int:
        """The least step at which it holds. Past _LARGEST_TENSOR if there is none."""
        steps = range(1, _LARGEST_TENSOR + 1)
        return 1 + bisect_left(steps, True, key=lambda step: holds(self._at(sizes, move, step)))

    def _legal_from(self, sizes: Sizes, move: _Move, step: int, direction: int) -> Sizes | None:
        steps = range(step, max(step + direction * _MOST_STEPS, 0), direction)
        return next(filter(self._shapes.elements, (self._at(sizes, move, own) for own in steps)), None)

    def _is_too_large(self, sizes: Sizes) -> bool:
        return any(evaluate(size, sizes) > limit for size, is_lower, limit in self._limits if not is_lower)

    def _raised(self, sizes: Sizes, size: Expr, limit: int, extra: int) -> Sizes | None:
        """The smallest tensors with which this size reaches its limit, or `extra` steps more."""
        found = []
        for move in self._moves:
            step = self._first_step(sizes, move, lambda own: evaluate(size, own) >= limit)
            for more in dict.fromkeys([extra, 0] if step <= _LARGEST_TENSOR else []):
                raised = self._legal_from(sizes, move, step + more, 1)
                if raised and not self._is_too_large(raised):
                    found.append(raised)
                    break
        return min(found, key=self._elements, default=None)

    def _first_inside(self, starts: Iterator[Sizes], extra: int = 1) -> Sizes | None:
        """Prefers one that can run whole."""
        too_large = None
        for start in islice((sizes for sizes in starts if not self._is_too_large(sizes)), 20):
            sizes: Sizes | None = start
            for size, is_lower, limit in self._limits:
                if sizes and is_lower and evaluate(size, sizes) < limit:
                    sizes = self._raised(sizes, size, limit, extra)
            if sizes is not None and self._launches(sizes):
                if self._elements(sizes) <= MOST_ELEMENTS >> 3:
                    return sizes
                too_large = min(too_large or sizes, sizes, key=self._elements)
        return too_large

    def _largest(self, sizes: Sizes, move: _Move, most: int, share: float = 1) -> Sizes | None:
        end = self._first_step(sizes, move, lambda own: self._elements(own) > most)
        top = self._first_step(sizes, move, self._is_too_large)
        found = self._legal_from(sizes, move, min(end - 1, int((top - 1) * share)), -1)
        return found if found and self._launches(found) else None

    def to_run(self) -> list[Sizes]:
        """The plain sizes, the lowest, those with a broadcast, and the highest usual one of each symbol."""
        if self.plain is None:
            return []
        found = [self.plain, self._first_inside(iter(self._least_starts()), 0)]
        found += [sizes for sizes in self._shapes.with_ones(self.plain) if self._launches(sizes)]
        moves = [move for move in self._moves if self._grows(self.plain, move)]
        if self._elements(self.plain) < USUAL_ELEMENTS:
            found += [self._largest(self.plain, move, USUAL_ELEMENTS) for move in moves[-_MOST_EDGES:]]
        return _distinct(
            [sizes for sizes in found if sizes is not None and self._elements(sizes) <= MOST_ELEMENTS]
        )

    def _grows(self, sizes: Sizes, move: _Move) -> bool:
        return self._elements(sizes | {symbol: 2 * sizes[symbol] for symbol in move}) > self._elements(sizes)

    def to_sample(self) -> list[Sizes]:
        """For each tensor, sizes at which it is past 32 bits, or as near as the bucket allows.

        They stay below the very top of a bucket, where the idle threads of a last block would overflow.
        """
        if self.plain is None:
            return []
        plain, counts = self.plain, self._shapes.counts
        found = [plain]
        for move in self._moves:
            for at in range(len(counts(plain))):
                step = self._first_step(plain, move, lambda own, at=at: counts(own)[at] > _PAST_32_BITS)  # type: ignore[misc]
                if step <= _LARGEST_TENSOR:
                    most = min(self._elements(self._at(plain, move, step)), _LARGEST_TENSOR)
                    found += filter(None, [self._largest(plain, move, most, 0.9)])
        return _distinct([sizes for sizes in found if self._elements(sizes) > USUAL_ELEMENTS << 3])


def _distinct(found: list[Sizes]) -> list[Sizes]:
    return list({tuple(sizes.items()): sizes for sizes in found}.values())
