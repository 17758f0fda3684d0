"""Which kernel a host function launches, and each kernel's bucket in words: `1 <= S0*18 <= 1023`."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

from msgspec import Struct

from cinncache.ir.expr import Expr, Operation, evaluate, parse_predicate, symbols_of, to_python, to_text
from cinncache.ir.names import parse_kernel_name

_INT32_MAX = 2**31 - 1
_NEGATED = {"LT": "GE", "LE": "GT", "GT": "LE", "GE": "LT"}


class Bucket(Struct, frozen=True):
    predicate: Expr | None  # None if the name has no condition, or one outside the grammar
    python: str | None
    phrase: str
    never_runs: bool = False  # its conditions are seen to contradict each other


def bucket_of(kernel_name: str) -> Bucket:
    parsed = parse_kernel_name(kernel_name)
    return _bucket(parsed.condition if parsed else None)


@lru_cache(maxsize=4096)
def _bucket(condition: str | None) -> Bucket:
    if condition is None:
        return Bucket(None, None, "no condition")
    predicate = parse_predicate(condition)
    if predicate is None:
        return Bucket(None, None, condition)
    conditions = _Conditions(predicate)
    never_runs = conditions.contradict()
    phrase = ", ".join(conditions.in_words() + (["never runs"] if never_runs else [])) or "any shape"
    return Bucket(predicate, to_python(predicate), phrase, never_runs)


class UnknownDispatchError(ValueError):
    """A condition cannot be evaluated at these sizes."""


def launched(kernel_names: Sequence[str], sizes: Mapping[str, int]) -> str | None:
    """Which of one leaf's kernels, in source order, the host launches. None if no bucket holds the sizes.

    The host tests them from the last to the first. A kernel with no condition always passes.
    """
    for name in reversed(kernel_names):
        bucket = bucket_of(name)
        if "_COND_" not in name:
            return name
        if bucket.predicate is None or not symbols_of(bucket.predicate) <= sizes.keys():
            raise UnknownDispatchError(f"the condition {bucket.phrase} cannot be evaluated")
        try:
            if evaluate(bucket.predicate, sizes):
                return name
        except ZeroDivisionError:
            raise UnknownDispatchError(
                f"the condition {bucket.phrase} divides by zero at this shape"
            ) from None
    return None


def without_index_width(predicate: Expr) -> Expr:
    """Leaves out the terms that choose between 32-bit and 64-bit indices."""
    kept = [term for term in _operands(predicate, "AND") if not _Conditions(term).overflows]
    return Operation("AND", tuple(kept))


def limits_of(predicate: Expr) -> list[tuple[Expr, bool, int]]:
    """Each bound that must hold: its size, whether it is a lower one, and its limit, which is inclusive."""
    conditions = _Conditions(predicate)
    past = [(sizes[0], True, _INT32_MAX + 1) for sizes in conditions.overflows]
    return [(bound.size, bound.is_lower, bound.limit) for bound in conditions.bounds] + past


class _Bound(Struct, frozen=True):
    size: Expr
    is_lower: bool
    limit: int  # inclusive


def _operands(predicate: Expr, operator: str) -> list[Expr]:
    """Of a chain of this operator, with each NOT moved inwards."""
    other = "OR" if operator == "AND" else "AND"
    match predicate:
        case Operation(name, operands) if name == operator:
            return [term for operand in operands for term in _operands(operand, operator)]
        case Operation("NOT", (Operation(name, operands),)) if name == other and operator != "MUL":
            return _operands(
                Operation(operator, tuple(Operation("NOT", (item,)) for item in operands)), operator
            )
        case Operation("NOT", (Operation(name, operands),)) if name in _NEGATED:
            return [Operation(_NEGATED[name], operands)]
    return [predicate]


def _bound(term: Expr) -> _Bound | None:
    match term:
        case Operation("GE" | "GT" as comparison, (size, int(limit))):
            return _Bound(size, True, limit + (comparison == "GT"))
        case Operation("LE" | "LT" as comparison, (size, int(limit))):
            return _Bound(size, False, limit - (comparison == "LT"))
    return None


def _constant(term: Expr) -> bool | None:
    try:
        return None if symbols_of(term) else bool(evaluate(term, {}))
    except ZeroDivisionError:
        return None


def _factors(size: Expr) -> tuple[int, tuple[str, ...]]:
    """`S0*S1*72` is 72 times ("S0", "S1")."""
    factors = _operands(size, "MUL")
    coefficient = math.prod(factor for factor in factors if isinstance(factor, int))
    if coefficient < 1:
        return 1, (to_text(size),)
    return coefficient, tuple(sorted(to_text(factor) for factor in factors if not isinstance(factor, int)))


class _Conditions:
    """A predicate's terms by kind. A bound at the end of int32 chooses the index type."""

    def __init__(self, predicate: Expr) -> None:
        self.bounds: list[_Bound] = []
        self.overflows: list[list[Expr]] = []  # in each, at least one size is past int32
        self.others: list[Expr] = []
        for term in _operands(predicate, "AND"):
            if _constant(term):
                continue
            choices = [_bound(choice) for choice in _operands(term, "OR") if _constant(choice) is not False]
            past = [
                bound.size for bound in choices if bound and bound.is_lower and bound.limit == _INT32_MAX + 1
            ]
            if choices and len(past) == len(choices):
                self.overflows.append(past)
            elif len(choices) == 1 and choices[0]:
                self.bounds.append(choices[0])
            else:
                self.others.append(term)

    def in_words(self) -> list[str]:
        ranges: dict[str, list[_Bound]] = {}
        for bound in self.bounds:
            if bound.is_lower or bound.limit != _INT32_MAX:
                ranges.setdefault(to_text(bound.size, binding=5), []).append(bound)
        parts = [_range(size, bounds) for size, bounds in ranges.items()]
        parts += [to_text(term, binding=2) for term in self.others]
        if self.overflows:
            parts.append("64-bit index")
        elif any(not bound.is_lower and bound.limit == _INT32_MAX for bound in self.bounds):
            parts.append("32-bit index")
        return parts

    def contradict(self) -> bool:
        if any(_constant(term) is False for term in self.others):
            return True
        if any(bound.is_lower and self._largest(bound.size) < bound.limit for bound in self.bounds):
            return True
        return any(all(self._largest(size) <= _INT32_MAX for size in sizes) for sizes in self.overflows)

    def _largest(self, size: Expr) -> float:
        """The most that the upper bounds allow it to be. Sizes are whole, and never negative."""
        coefficient, factors = _factors(size)
        whole = self._largest_product(factors)
        return coefficient * min(
            whole, math.prod(self._largest_product((factor,)) or 1 for factor in factors)
        )

    def _largest_product(self, factors: tuple[str, ...]) -> float:
        """A product that is at least 1 also limits each of its parts."""
        positive = {_factors(bound.size)[1] for bound in self.bounds if bound.is_lower and bound.limit > 0}
        limits = [
            bound.limit // coefficient
            for bound in self.bounds
            for coefficient, others in [_factors(bound.size)]
            if not bound.is_lower
            and (others == factors or (others in positive and Counter(factors) <= Counter(others)))
        ]
        return min(limits, default=math.inf)


def _range(size: str, bounds: list[_Bound]) -> str:
    low = max((bound.limit for bound in bounds if bound.is_lower), default=None)
    high = min((bound.limit for bound in bounds if not bound.is_lower), default=None)
    if low is None:
        return f"{size} <= {high}"
    return f"{size} >= {low}" if high is None else f"{low} <= {size} <= {high}"
