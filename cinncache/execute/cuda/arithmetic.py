"""C's operators and conversions. Each 32-bit result is checked against 64 bits."""

import operator
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from cinncache.execute.cuda.threads import Threads
from cinncache.execute.cuda.values import (
    BOOL,
    DOUBLE,
    FLOAT,
    INT,
    LONG,
    UINT,
    CType,
    Value,
    constant,
    from_data,
    select,
    zero,
)
from cinncache.model.verdicts import NoVerdictError

_Function = Callable[[Any, Any], Any]
_RING: dict[str, _Function] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_BITS: dict[str, _Function] = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
_ORDER: dict[str, _Function] = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COMPARISONS = _ORDER | {"==": operator.eq, "!=": operator.ne}
# As on a GPU, `max` and `min` drop a NaN.
_FLOATS: dict[str, _Function] = {**_RING, "/": operator.truediv, "max": np.fmax, "min": np.fmin}


@lru_cache(maxsize=4096)
def literal(text: str) -> Value:
    digits = text.rstrip("lu")
    if text.startswith("0x") or digits.isdecimal():
        number = int(digits, 16 if text.startswith("0x") else 10)
        if text.endswith("ll"):
            kinds = [LONG]
        elif text.endswith("u"):
            kinds = [UINT]
        else:
            kinds = [INT, UINT, LONG] if text.startswith("0x") else [INT, LONG]
        kind = next((kind for kind in kinds if number <= kind.high), None)
        if kind is None and number != 1 << 63:  # that one follows a minus
            raise NoVerdictError(f"the number {text} fits no type that is modelled")
        return constant(number, kind) if kind else constant(LONG.low, LONG)
    return from_data(float(digits.rstrip("f")), FLOAT if text.endswith("f") else DOUBLE)


def _fitted(threads: Threads, data: Any, kind: CType, low: int, high: int, is_data: bool, what: str) -> Value:
    """An integer result in its type. `what` is for the finding if it does not fit."""
    if kind.low <= low and high <= kind.high:
        return Value(data, kind, low, high, is_data)
    if kind is INT and not is_data:
        threads.effects += 1
        if (bad := threads.active((data < kind.low) | (data > kind.high))) is not None:
            message = f"{what} {threads.first(bad, data):,}, which does not fit in 32 bits"
            threads.report(threads.finding("overflow", message, threads.first(bad, threads.ids)))
    if isinstance(data, int):
        data = (data - kind.low) % (kind.high - kind.low + 1) + kind.low
    elif kind is not LONG:
        data = data.astype(kind.dtype).astype(np.int64)
    return Value(data, kind, kind.low, kind.high, is_data)


def convert(threads: Threads, value: Value, kind: CType) -> Value:
    own = value.type
    if own is kind:
        return value
    if own.parts or kind.parts:
        return _convert_parts(threads, value, kind)
    if kind is BOOL:
        return binary(threads, "!=", value, zero(own) if own.is_float else constant(0))
    if kind.is_float:
        data: Any = np.asarray(value.data)
        is_direct = FLOAT in (own, kind) or DOUBLE in (own, kind)
        return from_data(data if is_direct else data.astype(np.float32), kind)
    if own.is_float:  # a GPU saturates at 32 or 64 bits
        wide = LONG if kind is LONG else INT
        whole = np.clip(
            np.nan_to_num(np.asarray(value.data, np.float64)), wide.low, np.nextafter(wide.high + 1, 0)
        )
        return from_data(whole.astype(np.int64), kind)
    data = value.data
    if own is BOOL:
        data = data.astype(np.int64) if isinstance(data, np.ndarray) else int(data)
    return _fitted(threads, data, kind, value.low, value.high, value.is_data, "a conversion gets")


def _convert_parts(threads: Threads, value: Value, kind: CType) -> Value:
    own = value.type
    if own.name.startswith("argidx") and not kind.parts:
        return convert(threads, value.data[1], kind)
    if own.name.startswith("welford") and not kind.parts:
        return convert(threads, binary(threads, "/", value.data[1], value.data[2]), kind)
    if kind.name.startswith("welford") and not own.parts:
        return construct(threads, kind, [value, constant(0), constant(1)])
    if own.parts == kind.parts:
        return Value(value.data, kind)
    raise NoVerdictError(f"a conversion from {own.name} to {kind.name} is not modelled")


def construct(threads: Threads, kind: CType, parts: list[Value]) -> Value:
    if not parts or len(parts) != len(kind.parts):
        raise NoVerdictError(f"{kind.name} of {len(parts)} arguments is not modelled")
    return Value(tuple(convert(threads, *pair) for pair in zip(parts, kind.parts, strict=True)), kind)


def common_type(a: CType, b: CType) -> CType:
    if a is b and a.rank >= INT.rank:
        return a
    if a.is_float and a.rank == b.rank:  # the two half types
        return FLOAT
    return max(INT, a, b, key=lambda kind: kind.rank)


def unary(threads: Threads, sign: str, value: Value) -> Value:
    if sign == "!":
        return binary(threads, "==", value, constant(0))
    if sign == "~":
        return binary(threads, "^", value, constant(-1))
    if value.type.is_float:
        return Value(-value.data, value.type)
    return binary(threads, "-", constant(0), value)


def binary(threads: Threads, sign: str, a: Value, b: Value) -> Value:
    """`sign` may also be `max` or `min`."""
    if a.type.parts or b.type.parts:
        return _combine_parts(threads, sign, a, b)
    kind = common_type(a.type, INT if sign in ("<<", ">>") else b.type)
    a, b = convert(threads, a, kind), convert(threads, b, kind)
    if sign in _COMPARISONS:
        return _compare(sign, a, b)
    if kind.is_float:
        if sign not in _FLOATS:
            raise NoVerdictError(f"the operator {sign} on {kind.name} is not modelled")
        return Value(_FLOATS[sign](a.data, b.data), kind)
    is_data = a.is_data or b.is_data
    if function := _RING.get(sign):
        ends = (
            function(a.low, b.low),
            function(a.low, b.high),
            function(a.high, b.low),
            function(a.high, b.high),
        )
        return _fitted(
            threads, function(a.data, b.data), kind, min(ends), max(ends), is_data, f"a `{sign}` gives"
        )
    if sign in ("/", "%"):
        return _divide(threads, sign, a, b)
    if sign in ("max", "min"):
        pick, data = (max, np.maximum(a.data, b.data)) if sign == "max" else (min, np.minimum(a.data, b.data))
        return Value(_plain(data), kind, pick(a.low, b.low), pick(a.high, b.high), is_data)
    if sign == "&" and b.low >= 0:
        return Value(a.data & b.data, kind, 0, b.high, is_data)
    if sign in _BITS:
        return Value(_BITS[sign](a.data, b.data), kind, kind.low, kind.high, is_data)
    shift = np.left_shift if sign == "<<" else np.right_shift
    return _fitted(
        threads, _plain(shift(a.data, b.data & 63)), kind, LONG.low, LONG.high, is_data, "a shift gives"
    )


def _plain(data: Any) -> Any:
    return data if data.ndim else data.item()


def _compare(sign: str, a: Value, b: Value) -> Value:
    function = _COMPARISONS[sign]
    if not a.type.is_float:
        is_decided = sign in _ORDER or a.high < b.low or b.high < a.low or a.low == a.high == b.low == b.high
        if is_decided and (holds := function(a.low, b.high)) == function(a.high, b.low):
            return Value(holds, BOOL, holds, holds, a.is_data or b.is_data)
    return Value(_plain(np.asarray(function(a.data, b.data))), BOOL, 0, 1, a.is_data or b.is_data)


def _divide(threads: Threads, sign: str, a: Value, b: Value) -> Value:
    """Both cut toward zero."""
    x, y, is_data = a.data, b.data, a.is_data or b.is_data
    if a.low >= 0 and b.low > 0:
        if sign == "/":
            return Value(x // y, a.type, a.low // b.high, a.high // b.low, is_data)
        return Value(x - x // y * y, a.type, 0, min(a.high, b.high - 1), is_data)
    threads.effects += 1
    if not b.is_data and (bad := threads.active(y == 0)) is not None:
        threads.report(
            threads.finding("overflow", "an index is divided by zero", threads.first(bad, threads.ids))
        )
    y = np.where(y == 0, 1, y)
    rest = np.fmod(x, y)
    most = min(max(-a.low, a.high), a.type.high)
    return Value(
        _plain(rest if sign == "%" else (x - rest) // y), a.type, max(-most - 1, a.type.low), most, is_data
    )


def _combine_parts(threads: Threads, sign: str, a: Value, b: Value) -> Value:
    if a.type is b.type and a.type.name.startswith("argidx") and sign in ("max", "min"):
        return select(binary(threads, ">=" if sign == "max" else "<=", a.data[0], b.data[0]).data, a, b)
    if a.type is b.type and a.type.name.startswith("welford") and sign == "+":  # b is one sample
        (mean, squares, count), sample = (part.data for part in a.data), b.data[0].data
        count = count + np.ones_like(count)
        moved = mean + (sample - mean) / count
        return from_data((moved, squares + (sample - mean) * (sample - moved), count), a.type)
    raise NoVerdictError(f"{sign} of {a.type.name} and {b.type.name} is not modelled")
