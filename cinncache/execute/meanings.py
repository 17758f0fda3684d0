"""What each op computes, in NumPy, and how it passes on the errors of its operands."""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from cinncache.execute.bounds import (
    SLACK,
    Array,
    Bounded,
    Step,
    compact,
    numpy_type,
    rounded,
    swept,
    total,
    unit,
)
from cinncache.execute.functions import round_away
from cinncache.model.verdicts import MOST_ELEMENTS, LimitError, NoVerdictError

Meaning = Callable[..., Bounded]
_Function = Callable[..., Any]


class BadInputsError(Exception):
    """The ops are not defined for these inputs."""


def _elementwise(meaning: Meaning) -> Meaning:
    """Computes each repeated element of a broadcast once."""

    @wraps(meaning)
    def on_distinct(step: Step, *operands: Bounded, **attributes: Any) -> Bounded:
        shape = _allowed(np.broadcast_shapes(*(x.value.shape for x in operands)))
        small = (Bounded(compact(x.value), None if x.error is None else compact(x.error)) for x in operands)
        value, error = meaning(step, *small, **attributes)
        return Bounded(
            np.broadcast_to(value, shape), None if error is None else np.broadcast_to(error, shape)
        )

    return on_distinct


def _allowed(shape: Sequence[int]) -> tuple[int, ...]:
    if math.prod(shape) > MOST_ELEMENTS:
        raise LimitError(f"a tensor of {list(shape)} is past the limit of {MOST_ELEMENTS:,} elements")
    return tuple(shape)


def smooth(function: _Function) -> Meaning:
    @_elementwise
    def meaning(step: Step, *operands: Bounded) -> Bounded:
        if not step.is_float:
            raise NoVerdictError("it is modelled only for floats")
        value = function(*(x.value for x in operands))
        return rounded(step, value, swept(function, value, *operands), 2 * SLACK)

    return meaning


def with_slope(function: _Function, steepest: float) -> Meaning:
    return _elementwise(
        lambda step, x: rounded(
            step, function(x.value), None if x.error is None else steepest * x.error, 2 * SLACK
        )
    )


def stepwise(function: _Function) -> Meaning:
    """For a result that is exact, unless an operand is near a step."""

    @_elementwise
    def meaning(step: Step, *operands: Bounded) -> Bounded:
        value = function(*(x.value for x in operands))
        kind = np.float64 if step.is_float else numpy_type(step.dtype)
        return Bounded(np.asarray(value).astype(kind, copy=False), swept(function, value, *operands))

    return meaning


def exact(function: _Function) -> Meaning:
    """For integers and booleans."""
    return _elementwise(
        lambda step, *xs: rounded(step, function(*(x.value for x in xs)), total(*(x.error for x in xs)))
    )


def comparison(function: _Function) -> Meaning:
    @_elementwise
    def meaning(_: Step, a: Bounded, b: Bounded) -> Bounded:
        if (error := total(a.error, b.error)) is None:
            return Bounded(function(a.value, b.value))
        is_sure = (np.abs(np.subtract(a.value, b.value, dtype=np.float64)) > error) | (error == 0)
        return Bounded(function(a.value, b.value), None if is_sure.all() else 1.0 - is_sure)

    return meaning


def extreme(function: _Function) -> Meaning:
    @_elementwise
    def meaning(_: Step, a: Bounded, b: Bounded) -> Bounded:
        value = function(a.value, b.value)
        if a.error is None and b.error is None:
            return Bounded(value)
        low, high = (function(a.value + sign * a.slack, b.value + sign * b.slack) for sign in (-1, 1))
        return Bounded(value, np.where(low == high, 0, np.maximum(high - value, value - low)))

    return meaning


def floored(function: _Function) -> Meaning:
    """`floor_divide` and `remainder`. A float quotient that is nearly whole may be rounded either way."""

    @_elementwise
    def meaning(step: Step, a: Bounded, b: Bounded) -> Bounded:
        value = function(a.value, b.value)
        if not step.is_float:
            return rounded(step, value, total(a.error, b.error, b.value == 0))
        nudged = Bounded(a.value, a.slack + unit(step.dtype) * np.abs(a.value))
        return rounded(step, value, swept(function, value, nudged, b))

    return meaning


@_elementwise
def absolute(_: Step, x: Bounded) -> Bounded:
    return Bounded(np.abs(x.value), x.error)


@_elementwise
def add(step: Step, a: Bounded, b: Bounded) -> Bounded:
    return rounded(step, a.value + b.value, total(a.error, b.error), may_be_exact=True)


@_elementwise
def subtract(step: Step, a: Bounded, b: Bounded) -> Bounded:
    return rounded(step, a.value - b.value, total(a.error, b.error), may_be_exact=True)


@_elementwise
def multiply(step: Step, a: Bounded, b: Bounded) -> Bounded:
    from_a = None if a.error is None else a.error * (np.abs(b.value) + b.slack)
    from_b = None if b.error is None else b.error * np.abs(a.value)
    return rounded(step, a.value * b.value, total(from_a, from_b), may_be_exact=True)


@_elementwise
def divide(step: Step, a: Bounded, b: Bounded) -> Bounded:
    if not step.is_float:  # it cuts toward zero
        value = (a.value - np.fmod(a.value, b.value)) // b.value
        return rounded(step, value, total(a.error, b.error, b.value == 0))
    value = a.value / b.value
    error = total(a.error, None if b.error is None else b.error * np.abs(value))
    if error is not None:
        error = error / np.maximum(np.abs(b.value) - b.slack, 0)
    return rounded(step, value, error, may_be_exact=value.size == 1)


def reciprocal(step: Step, x: Bounded) -> Bounded:
    return divide(step, Bounded(np.ones(())), x)


@_elementwise
def power(step: Step, a: Bounded, b: Bounded) -> Bounded:
    value = np.power(a.value, b.value, dtype=np.float64)
    if step.is_float:
        has_pole = (np.abs(a.value) <= a.slack) & (b.value < 0)
        error = total(swept(np.power, value, a, b), np.where(has_pole, np.inf, 0))
        return rounded(step, value, error, 4 * SLACK)
    # CINN computes it in floats, which hold only so many digits.
    is_unsure = ~(np.abs(value) < 2.0 ** (49 if step.dtype == "i64" else 20)) | (b.value < 0)
    return rounded(step, np.where(is_unsure, 0, value), total(a.error, b.error, is_unsure))


@_elementwise
def scaled(step: Step, x: Bounded, *, scale: Bounded, bias: Bounded, bias_after_scale: bool) -> Bounded:
    steps = [(multiply, scale, 1), (add, bias, 0)]
    for meaning, number, neutral in steps if bias_after_scale else reversed(steps):
        if number.value != neutral or number.error is not None:
            x = meaning(step, x, cast(step, number))
    return x


@_elementwise
def cast(step: Step, x: Bounded) -> Bounded:
    if step.dtype == "b":
        return comparison(np.not_equal)(step, x, Bounded(np.zeros(())))
    if step.is_float:
        value = x.value.astype(np.float64, copy=False)
        narrow = np.float32 if step.dtype == "f64" else numpy_type(step.dtype)
        if (x.error is None or x.value.dtype.kind != "f") and (value.astype(narrow) == value).all():
            return Bounded(value, x.error)
        return rounded(step, value, x.error, 1, may_be_exact=True)
    if x.value.dtype.kind != "f":
        return rounded(step, x.value, x.error)
    whole, limits = np.trunc(x.value), np.iinfo(numpy_type(step.dtype))
    fits = (whole >= limits.min) & (whole <= min(limits.max, 2.0**62))  # else C leaves it undefined
    error = total(swept(np.trunc, whole, x), np.where(fits, 0, np.inf))
    return Bounded(np.where(fits, whole, 0).astype(numpy_type(step.dtype)), error if np.any(error) else None)


def round_either_way(step: Step, x: Bounded, *, decimals: int) -> Bounded:
    """Builds differ in whether a half goes to the even number or away from zero."""
    if decimals:
        raise NoVerdictError("it is modelled only for no decimals")
    result = stepwise(round_away)(step, x)
    return Bounded(result.value, total(result.error, np.abs(result.value - np.rint(x.value))))


@_elementwise
def where(_: Step, condition: Bounded, a: Bounded, b: Bounded) -> Bounded:
    value = np.where(condition.value, a.value, b.value)
    if condition.error is None and a.error is None and b.error is None:
        return Bounded(value)
    error = np.where(condition.value, a.slack, b.slack)
    if condition.error is not None:
        either = np.abs(np.subtract(a.value, b.value, dtype=np.float64)) + a.slack + b.slack
        error = np.where(condition.error == 0, error, either)
    return Bounded(value, error)


def is_close(step: Step, a: Bounded, b: Bounded, *, rtol: Bounded, atol: Bounded, equal_nan: bool) -> Bounded:
    floats = Step("f32", None)
    allowed = scaled(floats, absolute(floats, b), scale=rtol, bias=atol, bias_after_scale=True)
    result = comparison(np.less_equal)(step, absolute(floats, subtract(floats, a, b)), allowed)
    return Bounded(result.value | (equal_nan & np.isnan(a.value) & np.isnan(b.value)), result.error)


def _numbers(given: Bounded | Sequence[int]) -> list[int]:
    """An attribute, or an operand that stands for one."""
    return [int(n) for n in given.value.flat[:64]] if isinstance(given, Bounded) else list(given)


def full(step: Step, *, shape: list[int], value: Bounded) -> Bounded:
    return cast(step, value).moved(lambda x: np.broadcast_to(x, _allowed(step.shape or shape)))


def integers(step: Step, *, value: list[int]) -> Bounded:
    return Bounded(np.array(value, numpy_type(step.dtype)))


def arange(step: Step, start: Bounded, end: Bounded, stride: Bounded) -> Bounded:
    first, last, by = (x.value.item() for x in (start, end, stride))
    counts = cast(step, Bounded(np.arange(*_allowed(step.shape or [math.ceil((last - first) / by)]))))
    return add(step, cast(step, start), multiply(step, counts, cast(step, stride)))


def reshape(step: Step, x: Bounded, shape: Bounded | list[int]) -> Bounded:
    dims = step.shape or [dim or x.value.shape[at] for at, dim in enumerate(_numbers(shape))]
    return x.moved(lambda own: own.reshape(dims))


def expand(step: Step, x: Bounded, shape: Bounded | list[int]) -> Bounded:
    given = _numbers(shape)
    dims = step.shape or [x.value.shape[at - len(given)] if dim < 0 else dim for at, dim in enumerate(given)]
    return x.moved(lambda own: np.broadcast_to(own, _allowed(dims)))


def broadcast(step: Step, x: Bounded, *, out_shape: list[int]) -> Bounded:
    """Axis i of the operand becomes axis `broadcast_axes[i]`."""
    if axes := step.axes:
        dims = [x.value.shape[axes.index(at)] if at in axes else 1 for at in range(len(out_shape))]
        x = x.moved(lambda own: own.transpose(np.argsort(axes)).reshape(dims))
    return expand(step, x, out_shape)


def transpose(_: Step, x: Bounded, *, perm: list[int]) -> Bounded:
    return x.moved(lambda own: own.transpose(perm))


def reverse(_: Step, x: Bounded, *, axis: list[int]) -> Bounded:
    return x.moved(lambda own: np.flip(own, tuple(axis)))


def triangle(function: _Function) -> Meaning:
    return lambda _, x, diagonal: x.moved(lambda own: function(own, diagonal))


def sliced(
    step: Step,
    x: Bounded,
    starts: Bounded | list[int],
    ends: Bounded | list[int],
    *,
    axes: list[int],
    infer_flags: list[int],
    decrease_axis: list[int],
) -> Bounded:
    index = [slice(None)] * x.value.ndim
    for axis, start, end in zip(axes, _numbers(starts), _numbers(ends), strict=True):
        index[axis] = slice(start, end)
    part = x.moved(lambda own: own[tuple(index)].squeeze(tuple(decrease_axis)))
    return part.moved(lambda own: own.reshape(1)) if step.shape == (1,) else part  # old builds have no rank 0


def split(_: Step, x: Bounded, *, num_or_sections: list[int], axis: int) -> list[Bounded]:
    rest = x.value.shape[axis] - sum(size for size in num_or_sections if size > 0)
    ends = np.cumsum([size if size > 0 else rest for size in num_or_sections])[:-1]
    return [x.moved(lambda own, at=at: np.split(own, ends, axis)[at]) for at in range(len(ends) + 1)]  # type: ignore[misc]


def concat(_: Step, *parts: Bounded, axis: int) -> Bounded:
    _allowed([sum(part.value.size for part in parts)])
    value = np.concatenate([part.value for part in parts], axis)
    if all(part.error is None for part in parts):
        return Bounded(value)
    return Bounded(value, np.concatenate([np.broadcast_to(x.slack, x.value.shape) for x in parts], axis))


def _picked(x: Bounded, index: Bounded, sizes: Any, pick: Callable[[Array], Array]) -> Bounded:
    """CINN does not check an index, so a bad one is the fault of the inputs."""
    if ((index.value < 0) | (index.value >= sizes)).any():
        raise BadInputsError("an index of a gather is out of range")
    if index.error is not None and index.error.any():
        raise BadInputsError("rounding may change an index of a gather")
    return x.moved(pick)


def gather(_: Step, x: Bounded, index: Bounded, *, axis: int) -> Bounded:
    at = index.value.reshape(-1) if index.value.ndim else index.value
    _allowed([x.value.size // x.value.shape[axis], at.size])
    return _picked(x, index, x.value.shape[axis], lambda own: np.take(own, at, axis))


def gather_nd(_: Step, x: Bounded, index: Bounded) -> Bounded:
    depth = index.value.shape[-1]
    _allowed([*index.value.shape[:-1], *x.value.shape[depth:]])
    return _picked(x, index, x.value.shape[:depth], lambda own: own[tuple(np.moveaxis(index.value, -1, 0))])


def _over(axis: list[int], keepdim: bool) -> dict[str, Any]:
    """NumPy's options for a reduction. No axis means all."""
    return {"axis": tuple(axis) or None, "keepdims": keepdim}


def _sum_unit(step: Step) -> float:
    """Each term of a thread's own sum may add a rounding. In a half type that would excuse anything."""
    if step.dtype in ("f16", "bf16"):
        return unit(step.dtype) * (2 + math.sqrt(step.depth))
    return unit(step.dtype, 2 * SLACK + step.depth)


def reduce_sum(step: Step, x: Bounded, *, axis: list[int], keepdim: bool) -> Bounded:
    over = _over(axis, keepdim)
    error = None if x.error is None else np.broadcast_to(x.error, x.value.shape).sum(**over)
    if not step.is_float:
        return rounded(step, x.value.sum(dtype=numpy_type(step.dtype), **over), error)
    value = x.value.sum(dtype=np.float64, **over)
    return rounded(step, value, total(error, _sum_unit(step) * np.abs(x.value).sum(**over)), 1)


def reduce_prod(step: Step, x: Bounded, *, axis: list[int], keepdim: bool, reduce_all: bool) -> Bounded:
    over = _over([] if reduce_all else axis, keepdim)
    value = x.value.prod(**over)
    if not step.is_float:
        return rounded(step, value, np.broadcast_to(x.slack, x.value.shape).sum(**over))
    # A product of some of the factors may overflow or underflow where that of all does not.
    sizes = np.abs(x.value)
    parts = [
        rounded(step, part.prod(**over), None, 1) for part in (np.maximum(sizes, 1), np.minimum(sizes, 1))
    ]
    error = (sizes * (1 + unit(step.dtype, 2)) + x.slack).prod(**over) - np.abs(value)
    return rounded(step, value, np.abs(error) + parts[0].value * parts[1].slack + 0 * parts[0].slack)


def reduce_extreme(function: _Function) -> Meaning:
    def meaning(_: Step, x: Bounded, *, axis: list[int], keepdim: bool) -> Bounded:
        over = _over(axis, keepdim)
        value = np.asarray(function(x.value, **over))
        if x.error is None:
            return Bounded(value)
        low, high = (function(x.value + sign * x.error, **over) for sign in (-1, 1))
        return Bounded(value, np.where(low == high, 0, np.maximum(high - value, value - low)))

    return meaning


def arg_extreme(sign: int) -> Meaning:
    """The first of the largest, or with a sign of -1 of the smallest."""

    def meaning(step: Step, x: Bounded, *, axis: list[int], keepdim: bool) -> Bounded:
        over = {"axis": axis[0] if axis else None, "keepdims": True}
        at = (np.argmax if sign > 0 else np.argmin)(x.value, **over)  # type: ignore[call-overload]
        error = None
        if x.error is not None:
            rivals = sign * x.value + x.error >= (sign * x.value - x.error).max(**over)
            error = np.where((rivals.sum(**over) == 1) | ~(x.error * rivals).any(**over), 0, np.inf)
        result = rounded(step, at, error)
        return result if keepdim else result.moved(lambda own: own.squeeze(over["axis"]))

    return meaning


def variance(step: Step, x: Bounded, *, axis: list[int], keepdim: bool) -> Bounded:
    """The biased one."""
    mean = x.value.mean(**_over(axis, keepdim=True))
    apart = np.abs(x.value - mean)
    moved = x.slack + unit(step.dtype) * (np.abs(x.value) + np.abs(mean))
    value = np.square(apart).mean(**_over(axis, keepdim))
    error = (moved * (2 * apart + moved)).mean(**_over(axis, keepdim))
    return rounded(step, value, error + _sum_unit(step) * value)
