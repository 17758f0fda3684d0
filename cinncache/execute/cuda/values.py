"""C's types, and a value that has one element for each thread."""

import re
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
from msgspec import Struct

from cinncache.model.verdicts import NoVerdictError

Array = np.ndarray[Any, Any]


class CType(Struct, frozen=True, eq=False):
    name: str
    dtype: Any = None
    rank: int = 0  # of two operands, the one with the higher rank gives the type
    low: int = 0
    high: int = 0
    is_float: bool = False
    parts: tuple["CType", ...] = ()  # of a vector, a pair of `argidx` or a state of Welford's

    @property
    def size(self) -> int:
        """In bytes."""
        sizes = [part.size for part in self.parts]
        return max(sizes) * len(sizes) if sizes else int(np.dtype(self.dtype).itemsize)

    @property
    def is_vector(self) -> bool:
        return bool(self.parts) and not self.name.startswith(("argidx", "welford"))


def _integer(name: str, rank: int) -> CType:
    limits = np.iinfo(name)
    return CType(f"{name}_t", np.dtype(name).type, rank, int(limits.min), int(limits.max))


BOOL = CType("bool", np.bool_, 0, 0, 1)
INT, UINT, LONG = _integer("int32", 2), _integer("uint32", 3), _integer("int64", 4)
HALF = CType("float16", np.float16, 5, is_float=True)
BFLOAT = CType("bfloat16", ml_dtypes.bfloat16, 5, is_float=True)
FLOAT, DOUBLE = CType("float", np.float32, 6, is_float=True), CType("double", np.float64, 7, is_float=True)
_SMALL = [_integer(name, 1) for name in ("int8", "uint8", "int16", "uint16")]
_SCALARS = {kind.name: kind for kind in (BOOL, *_SMALL, INT, UINT, LONG, HALF, BFLOAT, FLOAT, DOUBLE)}
# As vectors and the runtime's functions spell them.
_SCALARS |= {"half": HALF, "fp16": HALF, "bf16": BFLOAT, "fp32": FLOAT, "fp64": DOUBLE}
_SCALARS |= {"char": _SMALL[0], "uchar": _SMALL[1], "u8": _SMALL[1], "short": _SMALL[2], "i16": _SMALL[2]}
_SCALARS |= {"int": INT, "i32": INT, "longlong": LONG, "i64": LONG}
_SCALARS |= {name.removesuffix("_t"): kind for name, kind in _SCALARS.items()}


@cache
def type_named(name: str) -> CType:
    if name in _SCALARS:
        return _SCALARS[name]
    parts = []
    if found := re.fullmatch(r"argidx_([a-z0-9]+)_(i32|i64)", name):
        parts = [found[1], found[2]]
    elif found := re.fullmatch(r"welford_(fp32|fp64)", name):
        parts = [found[1]] * 3
    elif found := re.fullmatch(r"(\w+)([248])", name):
        parts = [found[1]] * int(found[2])
    if not parts or not all(part in _SCALARS for part in parts):
        raise NoVerdictError(f"the type {name[:60]} is not modelled")
    return CType(name, parts=tuple(_SCALARS[part] for part in parts))


class Value:
    """`data` is an array of [blocks, threads], with 1 for an axis along which it does not vary, or a scalar.

    An integer is held in 64 bits, and lies between `low` and `high`: that spares most checks. One that
    comes from a tensor `is_data`, and may overflow as the group's own ops do. For a type with parts, `data`
    has a Value for each.
    """

    __slots__ = ("data", "high", "is_data", "low", "type")

    def __init__(self, data: Any, kind: CType, low: int = 0, high: int = 0, is_data: bool = True) -> None:
        self.data, self.type, self.low, self.high, self.is_data = data, kind, low, high, is_data


def constant(number: int, kind: CType = INT) -> Value:
    return Value(number, kind, number, number, is_data=False)


def from_data(data: Any, kind: CType) -> Value:
    """For what NumPy gave: an array or a scalar, of any dtype."""
    if kind.parts:
        return Value(tuple(map(from_data, data, kind.parts)), kind)
    if kind.is_float:
        return Value(np.asarray(data).astype(kind.dtype, copy=False), kind)
    data = np.asarray(data).astype(kind.dtype, copy=False)
    if not data.ndim:
        return Value(data.item(), kind, kind.low, kind.high)
    return Value(data if kind is BOOL else data.astype(np.int64, copy=False), kind, kind.low, kind.high)


def zero(kind: CType) -> Value:
    return from_data([0] * len(kind.parts) if kind.parts else 0, kind)


def select(condition: Any, chosen: Value, other: Value) -> Value:
    """Of two values of one type."""
    if chosen.type.parts:
        parts = zip(chosen.data, other.data, strict=True)
        return Value(tuple(select(condition, a, b) for a, b in parts), chosen.type)
    low, high = min(chosen.low, other.low), max(chosen.high, other.high)
    data = np.where(condition, chosen.data, other.data)
    return Value(data, chosen.type, low, high, chosen.is_data or other.is_data)
