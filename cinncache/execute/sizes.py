"""Chooses sizes for a group's symbols. The print has no constraints on them, so those are derived."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from cinncache.ir.dims import SYMBOL, Renumbering, in_symbol_order, parse_dim
from cinncache.ir.dispatch import UnknownDispatchError, bucket_of, launched
from cinncache.ir.expr import Expr, Operation, evaluate, parse_size, parts_of
from cinncache.ir.groups import Group
from cinncache.model.entries import Kernel

Sizes = dict[str, int]
MOST_ELEMENTS = 1 << 24
_LARGE = 4096  # elements: CINN's first bucket ends at 1,023
_PRIMES = (3, 5, 7, 2, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53)
_LADDER: tuple[int, ...] = (
    1,
    2,
    3,
    4,
    6,
    8,
    12,
    16,
    24,
    33,
    48,
    64,
    96,
    128,
    257,
    384,
    768,
    1031,
    2048,
    4099,
    8192,
)
_LADDER += (40000, 1 << 18, 1 << 21)
_MOST_TRIES = 3000
_MOST_ONES = 6


@lru_cache(maxsize=4096)
def _parsed(dim: str) -> Expr | None:
    return parse_size(Renumbering(keep=True).dim(parse_dim(dim)))


def _size_of(dim: str, sizes: Mapping[str, int]) -> int:
    """Raises ArithmeticError unless each Div is exact, and the dims of each Broadcast are equal or 1."""
    if (expr := _parsed(dim)) is None:
        raise ArithmeticError
    for part in parts_of(expr):
        if isinstance(part, Operation) and part.operator in ("DIV", "BROADCAST"):
            values = [evaluate(operand, sizes) for operand in part.operands]
            if values[0] % values[1] if part.operator == "DIV" else len(set(values) - {1}) > 1:
                raise ArithmeticError
    return evaluate(expr, sizes)


class Shapes:
    """The dynamic shapes of some groups, and what must hold for them."""

    def __init__(self, groups: Sequence[Group], symbols: set[str]) -> None:
        ops = [op for group in groups for op in group.ops]
        self._symbols = in_symbol_order(symbols)
        tensors = (tensor for op in ops for tensor in (*op.operand_types, *op.result_types))
        self._shapes = {tensor.dims for tensor in tensors if SYMBOL.search(str(tensor.dims))}
        reshapes = {
            (op.operand_types[0].dims, op.result_types[0].dims) for op in ops if op.name.endswith(".reshape")
        }
        self._reshapes = [pair for pair in reshapes if SYMBOL.search(str(pair))]
        # Symbols that are broadcast against each other start out equal.
        self._leader = {symbol: symbol for symbol in self._symbols}
        for dim in sorted({dim for shape in self._shapes for dim in shape if dim.startswith("Broadcast")}):
            leaders = {self._leader[symbol] for symbol in SYMBOL.findall(dim)}
            self._leader = {s: min(leaders) if own in leaders else own for s, own in self._leader.items()}

    def elements(self, sizes: Mapping[str, int], least: int = 1) -> int | None:
        """Of the largest dynamic tensor; None if the sizes break a constraint."""
        try:
            values = {shape: [_size_of(dim, sizes) for dim in shape] for shape in self._shapes}
            counts = [
                [math.prod(_size_of(dim, sizes) for dim in shape) for shape in pair]
                for pair in self._reshapes
            ]
        except ArithmeticError:
            return None
        pairs = (pair for shape, own in values.items() for pair in zip(shape, own, strict=True))
        if any(a != b for a, b in counts) or any(size < least and not dim.isdigit() for dim, size in pairs):
            return None
        return max(map(math.prod, values.values()), default=1)

    def valid(self, given: Mapping[str, int]) -> Iterator[tuple[Sizes, int]]:
        """Sizes that agree with the given ones, and their elements. The plainest come first."""
        rng, seen = random.Random(0), set()
        fixed = {self._leader[symbol]: size for symbol, size in given.items() if size != 1}
        free = [s for s in dict.fromkeys(self._leader.values()) if s not in fixed]
        for number in range(_MOST_TRIES if free else 1):
            most = min(4 + number // 20, len(_LADDER))
            chosen = {
                s: rng.choice(_LADDER[:most]) if number else _PRIMES[at % len(_PRIMES)]
                for at, s in enumerate(free)
            }
            if number % 4 == 3:  # a reshape may need equal sizes
                chosen = dict.fromkeys(free, rng.choice([*fixed.values(), *chosen.values()]))
            sizes = {symbol: (fixed | chosen)[self._leader[symbol]] for symbol in self._symbols} | dict(given)
            if (key := tuple(sizes.values())) not in seen:
                seen.add(key)
                if (elements := self.elements(sizes, min([1, *given.values()]))) is not None:
                    yield sizes, elements

    def for_buckets(self, kernels: list[Kernel]) -> tuple[list[Sizes], list[str]]:
        """Sizes that launch each kernel, and the buckets that no size of at most MOST_ELEMENTS reaches."""
        valid = [pair for pair in self.valid({}) if pair[1] <= MOST_ELEMENTS]
        valid[1:] = sorted(valid[1:], key=lambda pair: (1 in pair[0].values(), pair[1]))
        first_leaf = [kernel for kernel in kernels if kernel.leaf == kernels[0].leaf]
        buckets = {kernel.name: kernel.bucket for kernel in first_leaf}
        reached: dict[str, Sizes] = {}
        for sizes, _ in valid:
            with suppress(UnknownDispatchError):
                if name := launched(list(buckets), sizes):
                    reached.setdefault(buckets[name], sizes)
        chosen = list(reached.values()) or [sizes for sizes, _ in valid[:1]]
        if not reached:  # the buckets are unknown, so try each side of the usual limit
            small = [sizes for sizes, elements in valid if elements < 1024]
            large = [sizes for sizes, elements in valid if elements >= _LARGE]
            chosen += small[:1] + large[:1]
        # Each broadcast leaf is another kernel too. It is chosen by which dims are 1.
        shared = [s for s in self._symbols if list(self._leader.values()).count(self._leader[s]) > 1]
        ones = (sizes | {symbol: 1} for sizes in chosen[:1] for symbol in shared)
        chosen += islice((sizes for sizes in ones if self.elements(sizes)), _MOST_ONES)
        missed = [
            k.bucket
            for k in first_leaf
            if reached and k.bucket not in reached and not bucket_of(k.name).never_runs
        ]
        return list({tuple(sizes.items()): sizes for sizes in chosen}.values()), missed
