"""The mathematical functions that a group's ops and CINN's runtime both have, on NumPy's arrays."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np

float_limits: Callable[[Any], Any] = ml_dtypes.finfo  # unlike NumPy's, it knows bfloat16
_ERF_STEPS, _ERF_END = 1024, 6  # past the end it is 1 in float64


@cache
def _erf_table() -> Any:
    return np.array([math.erf(step / _ERF_STEPS) for step in range(_ERF_END * _ERF_STEPS + 1)])


def erf(x: Any) -> Any:
    """NumPy has none. This is Taylor's series around the nearest entry of a table, in float64."""
    size = np.minimum(np.abs(x, dtype=np.float64), _ERF_END)
    step = np.rint(np.fmin(size, _ERF_END) * _ERF_STEPS)
    at = step / _ERF_STEPS
    rest, square = size - at, at * at
    last = (2 * square - 3) * at / 6 - rest * ((4 * square - 12) * square + 3) / 30
    series = 1 - rest * (at - rest * ((2 * square - 1) / 3 - rest * last))
    slope = 2 / math.sqrt(math.pi) * np.exp(-square)
    return np.copysign(_erf_table()[step.astype(np.intp)] + slope * rest * series, x)


def round_away(x: Any) -> Any:
    """A half goes away from zero."""
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def bit_count(x: Any) -> Any:
    """Of unsigned integers."""
    return np.unpackbits(np.asarray(x)[..., None].copy().view(np.uint8), axis=-1).sum(-1, dtype=np.int64)


_IN_NUMPY = (
    "abs cbrt ceil cos cosh exp floor isfinite isinf isnan log log2 log10 rint sin sinh sqrt tan tanh trunc"
)
FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    **{name: getattr(np, name) for name in _IN_NUMPY.split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "erf": erf,
    "rsqrt": lambda x: np.reciprocal(np.sqrt(x)),
    "sigmoid": lambda x: np.reciprocal(np.exp(-x) + np.ones_like(x)),
}
