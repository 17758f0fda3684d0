"""The scalar functions of CINN's runtime header. They are modelled from what they mean, and not run."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from cinncache.execute.cuda.arithmetic import binary, convert
from cinncache.execute.cuda.threads import Threads
from cinncache.execute.cuda.values import BFLOAT, BOOL, DOUBLE, FLOAT, HALF, INT, Value, from_data, type_named
from cinncache.execute.functions import FUNCTIONS, bit_count, round_away
from cinncache.model.verdicts import NoVerdictError

_Function = Callable[..., Any]
_NAME = re.compile(r"cinn_(?:nvgpu|custom_device|hip)_(\w+)_(fp16|bf16|fp32|fp64|u?int\d+|bool)")
_TESTS = ("isnan", "isinf", "isfinite")
# The hardware's approximations are taken as exact.
_OF_FLOATS: dict[str, tuple[int, _Function]] = {
    name: (1, function) for name, function in FUNCTIONS.items()
} | {
    "round": (1, round_away),
    "rcp": (1, np.reciprocal),
    "tanh_approx": (1, np.tanh),
    "pow": (2, np.power),
    "mod": (2, np.mod),
    "max": (2, np.fmax),
    "min": (2, np.fmin),
}


def _unsigned(x: Any) -> Any:
    return x.astype(f"u{x.dtype.itemsize}")


def _leading_zeros(x: Any) -> Any:
    bits = _unsigned(x)
    for shift in (1, 2, 4, 8, 16, 32):
        bits = bits | bits >> bits.dtype.type(shift)
    return 8 * x.dtype.itemsize - bit_count(bits)


def _through_floats(function: _Function) -> _Function:
    """Such a result is rounded, so a large one is inexact. Zero to a negative power is 0."""

    def call(*operands: Any) -> Any:
        kind = np.float64 if operands[0].dtype == np.int64 else np.float32
        return np.nan_to_num(np.rint(function(*(x.astype(kind) for x in operands))), posinf=0).astype(
            np.int64
        )

    return call


_OF_INTEGERS: dict[str, tuple[int, _Function]] = {
    "abs": (1, np.abs),
    "trunc": (1, np.asarray),
    "bitwise_not": (1, np.invert),
    "clz": (1, _leading_zeros),
    "popc": (1, lambda x: bit_count(_unsigned(x))),
    "exp": (1, _through_floats(np.exp)),
    "pow": (2, _through_floats(np.power)),
    "bitwise_and": (2, np.bitwise_and),
    "bitwise_or": (2, np.bitwise_or),
    "bitwise_xor": (2, np.bitwise_xor),
    "left_shift": (2, np.left_shift),
    "right_shift": (2, np.right_shift),
    "logical_right_shift": (2, lambda x, y: _unsigned(x) >> _unsigned(y)),
    "mod": (2, np.mod),
    "max": (2, np.maximum),
    "min": (2, np.minimum),
}
_FROM_BITS = {
    "__int_as_float": FLOAT,
    "__longlong_as_double": DOUBLE,
    "cinn::common::raw_uint16_to_float16": HALF,
    "cinn::common::raw_uint16_to_bfloat16": BFLOAT,
}


def call_scalar(threads: Threads, name: str, arguments: list[Value]) -> Value:
    if name in ("max", "min", "cinn_max", "cinn_min") and len(arguments) == 2:
        return binary(threads, name[-3:], *arguments)
    if (kind := _FROM_BITS.get(name)) and len(arguments) == 1 and isinstance(arguments[0].data, int):
        return Value(np.asarray(arguments[0].data).astype(f"u{kind.size}").view(kind.dtype), kind)
    found = _NAME.fullmatch(name)
    kind = type_named(found[2]) if found else INT
    count, function = (_OF_FLOATS if kind.is_float else _OF_INTEGERS).get(
        found[1] if found else "", (-1, abs)
    )
    if not found or count != len(arguments):
        raise NoVerdictError(f"the call {name[:80]} is not modelled")
    # The half types compute in float.
    dtype = np.float32 if kind in (HALF, BFLOAT) else kind.dtype
    operands = [
        np.asarray(convert(threads, value, kind).data).astype(dtype, copy=False) for value in arguments
    ]
    return from_data(function(*operands), BOOL if found[1] in _TESTS else kind)
