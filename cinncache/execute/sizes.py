"""Chooses sizes for a group's symbols. The print has no constraints on them, so those are derived."""

import math
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from cinncache.execute.ops import BINARY_OPS
from cinncache.ir.dims import SYMBOL, Renumbering, in_symbol_order, parse_dim
from cinncache.ir.dispatch import UnknownDispatchError, bucket_of, launched
from cinncache.ir.expr import Expr, Operation, evaluate, parse_size, parts_of
from cinncache.ir.groups import Group
from cinncache.ir.ops import Op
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
_OPEN_END = 1 << 30


@lru_cache(maxsize=4096)
def _parsed(dim: str) -> tuple[Expr | None, list[Operation]]:
    """The dim, and the parts of it that not all sizes fit."""
    expr = parse_size(Renumbering(keep=True).dim(parse_dim(dim)))
    parts = [part for part in parts_of(expr or 0) if isinstance(part, Operation)]
    return expr, [part for part in parts if part.operator in ("DIV", "BROADCAST")]


def size_of(dim: str, sizes: Mapping[str, int], *, checks: bool = True) -> int:
    """Raises ArithmeticError unless each Div is exact, and the dims of each Broadcast are equal or 1."""
    expr, constrained = _parsed(dim)
    if expr is None:
        raise ArithmeticError
    for part in constrained if checks else ():
        values = [evaluate(operand, sizes) for operand in part.operands]
        if values[0] % values[1] if part.operator == "DIV" else len(set(values) - {1}) > 1:
            raise ArithmeticError
    return evaluate(expr, sizes)


def _matched_dims(op: Op) -> Iterator[tuple[str, str]]:
    """Pairs of dims that the op needs to be equal, though the print spells them differently."""
    result = op.result_types[0].dims if op.results else ()
    kind = op.name.rpartition(".")[2]
    if kind in ("concat", "where") or op.name in BINARY_OPS:
        axis = op.attribute("axis") or ""
        joined = int(axis) % len(result) if result and re.fullmatch("-?[0-9]", axis) else None
        for tensor in op.operand_types:
            pairs = (
                enumerate(zip(tensor.dims, result, strict=True)) if len(tensor.dims) == len(result) else ()
            )
            yield from (
                (own, dim)
                for at, (own, dim) in pairs
                if at != joined and own not in (dim, "1") and "Broadcast" not in dim
            )


def _expanded_dims(op: Op) -> Iterator[tuple[str, str]]:
    """The first of each pair must be the second, or 1."""
    if op.name == "pd_op.expand" and op.operands and op.results:
        pairs = zip(reversed(op.operand_types[0].dims), reversed(op.result_types[0].dims), strict=False)
        yield from ((own, dim) for own, dim in pairs if own not in (dim, "1") and "Broadcast" not in dim)


def _least_dims(op: Op) -> Iterator[tuple[str, int]]:
    """A slice with fixed bounds must lie inside its operand."""
    lists = [re.findall("-?[0-9]{1,19}", op.attribute(name) or "") for name in ("axes", "starts", "ends")]
    for axis, *bounds in zip(*lists, strict=False) if op.name == "cinn_op.slice" and op.operands else ():
        for dim in op.operand_types[0].dims[int(axis) :][:1]:
            yield dim, max((abs(int(bound)) for bound in bounds if abs(int(bound)) < _OPEN_END), default=0)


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
        matched = {((a,), (b,)) for op in ops for a, b in _matched_dims(op)}
        self._reshapes += [pair for pair in matched if SYMBOL.search(str(pair))]
        self._least = {pair for op in ops for pair in _least_dims(op) if SYMBOL.search(pair[0])}
        self._expanded = {pair for op in ops for pair in _expanded_dims(op) if SYMBOL.search(str(pair))}
        # Symbols that are broadcast against each other start out equal.
        self._leader = {symbol: symbol for symbol in self._symbols}
        alike = {dim for shape in self._shapes for dim in shape if dim.startswith("Broadcast")}
        pairs = [*self._expanded, *((a, b) for (a,), (b,) in matched)]
        alike |= {f"{a} {b}" for a, b in pairs if a in self._leader and b in self._leader}
        for dim in sorted(alike):
            leaders = {self._leader[symbol] for symbol in SYMBOL.findall(dim)}
            self._leader = {s: min(leaders) if own in leaders else own for s, own in self._leader.items()}

    def elements(self, sizes: Mapping[str, int], least: int = 1) -> int | None:
        """Of the largest dynamic tensor; None if the sizes break a constraint."""
        try:
            values = {shape: [size_of(dim, sizes) for dim in shape] for shape in self._shapes}
            counts = [
                [math.prod(size_of(dim, sizes) for dim in shape) for shape in pair] for pair in self._reshapes
            ]
            if any(size_of(dim, sizes) < size for dim, size in self._least):
                return None
            if any(size_of(own, sizes) not in (1, size_of(dim, sizes)) for own, dim in self._expanded):
                return None
        except ArithmeticError:
            return None
        pairs = (pair for shape, own in values.items() for pair in zip(shape, own, strict=True))
        if any(a != b for a, b in counts) or any(size < least and not dim.isdigit() for dim, size in pairs):
            return None
        return max(map(math.prod, values.values()), default=1)

    def counts(self, sizes: Mapping[str, int]) -> list[int]:
        """The elements of each dynamic tensor. They grow with the sizes, legal or not."""
        return [math.prod(size_of(dim, sizes, checks=False) for dim in shape) for shape in self._shapes]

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

    def with_ones(self, sizes: Sizes) -> list[Sizes]:
        """The same sizes, each time with 1 for another symbol that is broadcast."""
        shared = [s for s in self._symbols if list(self._leader.values()).count(self._leader[s]) > 1]
        return list(islice(filter(self.elements, (sizes | {symbol: 1} for symbol in shared)), _MOST_ONES))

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
        chosen += [ones for sizes in chosen[:1] for ones in self.with_ones(sizes)]
        missed = [
            k.bucket
            for k in first_leaf
            if reached and k.bucket not in reached and not bucket_of(k.name).never_runs
        ]
        return list({tuple(sizes.items()): sizes for sizes in chosen}.values()), missed
