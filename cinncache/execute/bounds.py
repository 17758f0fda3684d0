"""A value in float64, with how far a correct kernel may be from it."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from msgspec import Struct

from cinncache.execute.functions import float_limits
from cinncache.ir.dtypes import DTYPES, EPSILONS

Array = np.ndarray[Any, Any]
# One op may be off by this many roundings. A false alarm costs more than the last digit of a bound.
SLACK = 16
_HALF_SLACK = 2  # sixteen roundings of a half type would excuse too much


class Bounded(NamedTuple):
    """Floats are float64, and the rest have their own dtype. An `error` of NaN or infinity judges nothing."""

    value: Array
    error: Array | None = None  # None if it is exact

    @property
    def slack(self) -> Any:
        return 0.0 if self.error is None else self.error

    def moved(self, move: Callable[[Array], Any]) -> "Bounded":
        """For an op that only moves elements."""
        error = None if self.error is None else move(np.broadcast_to(self.error, self.value.shape))
        return Bounded(np.asarray(move(self.value)), error)


class Step(Struct, frozen=True):
    """What an op's meaning may need beside its operands and attributes."""

    dtype: str  # of its result
    shape: tuple[int, ...] | None  # likewise, if the print shows it
    axes: list[int] | None = None  # `broadcast_axes`
    depth: int = 1  # the most terms that one thread adds up
    keeps_ties: bool = False  # the inputs have few digits, so it is worth finding the results that are exact

    @property
    def is_float(self) -> bool:
        return self.dtype in EPSILONS


@cache
def numpy_type(dtype: str) -> Any:
    return ml_dtypes.bfloat16 if dtype == "bf16" else np.dtype(DTYPES[dtype].name).type


def unit(dtype: str, roundings: float = SLACK) -> float:
    """The relative error of so many roundings. A half type computes in float, and then rounds once."""
    if dtype in ("f16", "bf16"):
        return _HALF_SLACK * EPSILONS[dtype] / 2 + unit("f32", roundings)
    return roundings * EPSILONS[dtype] / (1 if dtype == "f64" else 2)  # float64 is no better than a double


@cache
def _range(dtype: str) -> tuple[float, float]:
    """Below the first, a number loses digits or is flushed to zero. Above the second, it overflows."""
    limits = float_limits(numpy_type(dtype))
    least = float(limits.smallest_subnormal if dtype == "f16" else limits.tiny)
    return least, float(limits.max) * (1 if dtype == "f64" else 1 + EPSILONS[dtype] / 4)


def rounded(
    step: Step, value: Any, error: Any, roundings: float = SLACK, *, may_be_exact: bool = False
) -> Bounded:
    """A result in the step's type. `error` is what its operands brought."""
    value = np.asarray(value)
    if not step.is_float:
        is_exact = error is None or not np.any(error)
        whole = value.astype(numpy_type(step.dtype), copy=False)
        return Bounded(whole, None if is_exact else np.where(error == 0, 0, np.inf))
    least, most = _range(step.dtype)
    size = np.abs(value)
    if not size.max(initial=0) <= most:
        size = np.where(np.isinf(size), 0, np.where(size > most, np.inf, size))
    own = size * unit(step.dtype, roundings)
    own += np.minimum(size, least)
    if may_be_exact and (step.keeps_ties or value.size == 1):
        narrow = np.float32 if step.dtype == "f64" else numpy_type(step.dtype)
        own = np.where((value.astype(narrow) == value) & (True if error is None else error == 0), 0, own)
        if error is None and not own.any():
            return Bounded(value)
    return Bounded(value, np.asarray(own if error is None else own + error))


def total(*errors: Any) -> Any:
    """The sum of those that are not None, or None."""
    known = [error for error in errors if error is not None]
    return sum(known[1:], known[0]) if known else None


def swept(function: Callable[..., Any], centre: Any, *operands: Bounded) -> Any:
    """How far the result moves when each operand goes to the ends of its range. It needs no derivative."""
    errors = []
    for at, operand in enumerate(operands):
        if operand.error is not None:
            ends = (operand.value - operand.error, operand.value + operand.error)
            values = ([end if i == at else other.value for i, other in enumerate(operands)] for end in ends)
            low, high = (np.abs(np.subtract(function(*own), centre, dtype=np.float64)) for own in values)
            errors.append(np.where(operand.error == 0, 0, np.maximum(low, high) + 0 * operand.error))
    return total(*errors)


def compact(array: Array) -> Array:
    """Without the repeats of a broadcast."""
    return array[tuple(slice(None, 1 if stride == 0 else None) for stride in array.strides) or ...]
