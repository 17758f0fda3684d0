"""A kernel's shape bucket, for programs and for people: `1 <= S0*18 <= 1023, 32-bit index`."""

from functools import lru_cache

from msgspec import Struct

from cinncache.names.kernels import parse_kernel_name
from cinncache.names.predicates import Operation, Predicate, parse_predicate, to_python

_INT32_MAX = 2**31 - 1
_NEGATED = {"LT": "GE", "LE": "GT", "GT": "LE", "GE": "LT"}


class Bucket(Struct, frozen=True):
    predicate: Predicate | None  # None if the name has no condition, or one outside the grammar
    python: str | None
    phrase: str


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
    return Bucket(predicate, to_python(predicate), _phrase(predicate))


def _terms(predicate: Predicate) -> list[Predicate]:
    """The operands of a chain of ANDs, with negated comparisons turned round."""
    match predicate:
        case Operation("AND", operands):
            return [term for operand in operands for term in _terms(operand)]
        case Operation("NOT", (Operation(comparison, operands),)) if comparison in _NEGATED:
            return [Operation(_NEGATED[comparison], operands)]
    return [] if predicate is True else [predicate]


def _phrase(predicate: Predicate) -> str:
    lows: dict[str, list[int]] = {}
    highs: dict[str, list[int]] = {}
    others = []
    for term in _terms(predicate):
        match term:
            case Operation("GE" | "GT" | "LE" | "LT" as comparison, (size, int(bound))):
                text = to_python(size, binding=5)
                lows.setdefault(text, [])
                highs.setdefault(text, [])
                if comparison.startswith("G"):
                    lows[text].append(bound + (comparison == "GT"))
                else:
                    highs[text].append(bound - (comparison == "LT"))
            case _:
                others.append(to_python(term, binding=2))
    parts = [part for size in lows for part in _ranges(size, lows[size], highs[size])] + others
    if any(lows[size] and highs[size] and max(lows[size]) > min(highs[size]) for size in lows):
        parts.append("never runs")
    return ", ".join(parts) or "any shape"


def _ranges(size: str, lows: list[int], highs: list[int]) -> list[str]:
    """The bounds on one size. A bound at the end of int32 chooses the index type."""
    low = max((bound for bound in lows if bound != _INT32_MAX + 1), default=None)
    high = min((bound for bound in highs if bound != _INT32_MAX), default=None)
    if low is None:
        parts = [] if high is None else [f"{size} <= {high}"]
    else:
        parts = [f"{size} >= {low}" if high is None else f"{low} <= {size} <= {high}"]
    subject = "" if parts else f" for {size}"
    if _INT32_MAX in highs:
        parts.append(f"32-bit index{subject}")
    if _INT32_MAX + 1 in lows:
        parts.append(f"64-bit index{subject}")
    return parts
