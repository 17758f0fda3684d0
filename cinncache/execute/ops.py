"""The ops of a fusion group, one row for each: its Paddle call for `repro`, and its meaning for `verify`."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cinncache.execute import meanings as m
from cinncache.execute.functions import FUNCTIONS


class Row(NamedTuple):
    """In `call`, {0} is an operand and {*} all of them. {name:kind} is an attribute, with a default after `=`
    if old builds lack it. `meaning` takes a Step, the operands, and those attributes but for `dtype`.
    """

    call: str
    meaning: Callable[..., Any]


FIELD = re.compile(r"\{(?:(\d|\*)|(\w+):(\w+)(?:=(\w+))?)\}")
# No call needs these: they say where a constant was made, or repeat an operand or a type.
NEEDLESS = frozenset(
    {"place", "broadcast_axes", "start", "end", "step", "output_dim_exprs", "symbol_bindings"}
)
_SMOOTH = "acos acosh asin asinh atan atanh cosh exp log log2 log10 rsqrt sinh sqrt tan tanh"
_UNARY = {
    **{name: m.smooth(FUNCTIONS[name]) for name in _SMOOTH.split()},
    **{name: m.with_slope(FUNCTIONS[name], 1.13) for name in ("cos", "erf", "sin")},
    **{
        name: m.stepwise(FUNCTIONS[name]) for name in ("ceil", "floor", "trunc", "isfinite", "isinf", "isnan")
    },
    "abs": m.absolute,
    "bitwise_not": m.exact(np.invert),
    "logical_not": m.exact(np.logical_not),
    "reciprocal": m.reciprocal,
    "sign": m.stepwise(np.sign),
}
_COMPARISONS = {"less_than": np.less, "greater_than": np.greater}
_COMPARISONS |= {name: getattr(np, name) for name in ("equal", "not_equal", "less_equal", "greater_equal")}
_BITS = [f"{kind}_{name}" for kind in ("logical", "bitwise") for name in ("and", "or", "xor")]
_BINARY = {
    **{name: m.comparison(function) for name, function in _COMPARISONS.items()},
    **{name: m.exact(getattr(np, name)) for name in _BITS},
    "add": m.add,
    "atan2": m.smooth(np.arctan2),
    "divide": m.divide,
    "elementwise_pow": m.power,
    "floor_divide": m.floored(np.floor_divide),
    "maximum": m.extreme(np.maximum),
    "minimum": m.extreme(np.minimum),
    "multiply": m.multiply,
    "remainder": m.floored(np.remainder),
    "subtract": m.subtract,
}
BINARY_OPS = frozenset(f"pd_op.{name}" for name in _BINARY)
_REDUCED = "{0}, {axis:ints}, {keepdim:bool}"
_SLICED = "{infer_flags:ints}, {decrease_axis:ints}"
OPS = {
    **{f"pd_op.{name}": Row(f"C.{name}({{0}})", meaning) for name, meaning in _UNARY.items()},
    **{f"pd_op.{name}": Row(f"C.{name}({{0}}, {{1}})", meaning) for name, meaning in _BINARY.items()},
    "pd_op.assign_out_": Row("C.assign_out_({0}, {1})", lambda _, new, old: new),
    "pd_op.cast": Row("C.cast({0}, {dtype:dtype})", m.cast),
    "pd_op.expand": Row("C.expand({0}, {1})", m.expand),
    "pd_op.full": Row("C.full({shape:ints}, {value:number}, {dtype:dtype}, place())", m.full),
    "pd_op.full_int_array": Row(
        "C.full_int_array({value:ints}, {dtype:dtype}, paddle.CPUPlace())", m.integers
    ),
    "pd_op.gather_nd": Row("C.gather_nd({0}, {1})", m.gather_nd),
    "pd_op.reshape": Row("C.reshape({0}, {1})", m.reshape),
    "pd_op.round": Row("C.round({0}, {decimals:int=0})", m.round_either_way),
    "pd_op.slice": Row(f"C.slice({{0}}, {{axes:ints}}, {{1}}, {{2}}, {_SLICED})", m.sliced),
    "pd_op.transpose": Row("C.transpose({0}, {perm:ints})", m.transpose),
    "pd_op.tril": Row("C.tril({0}, {diagonal:int})", m.triangle(np.tril)),
    "pd_op.triu": Row("C.triu({0}, {diagonal:int})", m.triangle(np.triu)),
    "pd_op.variance": Row(f"C.variance({_REDUCED})", m.variance),
    "pd_op.where": Row("C.where({0}, {1}, {2})", m.where),
    "cinn_op.arange": Row("C.arange({0}, {1}, {2}, {dtype:dtype}, place())", m.arange),
    "cinn_op.argmax": Row(f'arg_extreme("argmax", {_REDUCED}, {{dtype:dtype}})', m.arg_extreme(1)),
    "cinn_op.argmin": Row(f'arg_extreme("argmin", {_REDUCED}, {{dtype:dtype}})', m.arg_extreme(-1)),
    "cinn_op.broadcast": Row("C.expand({0}, {out_shape:ints})", m.broadcast),
    "cinn_op.concat": Row("C.concat([{*}], {axis:int})", m.concat),
    "cinn_op.gather": Row("C.gather({0}, {1}, {axis:int})", m.gather),
    "cinn_op.isclose": Row("C.isclose({0}, {1}, {rtol:number}, {atol:number}, {equal_nan:bool})", m.is_close),
    "cinn_op.reduce_max": Row(f"C.max({_REDUCED})", m.reduce_extreme(np.max)),
    "cinn_op.reduce_min": Row(f"C.min({_REDUCED})", m.reduce_extreme(np.min)),
    "cinn_op.reduce_prod": Row(f"C.prod({_REDUCED}, {{reduce_all:bool=false}})", m.reduce_prod),
    "cinn_op.reduce_sum": Row(
        "C.sum({0}, {axis:ints}, {dtype:dtype=Undefined}, {keepdim:bool})", m.reduce_sum
    ),
    "cinn_op.reshape": Row("C.reshape({0}, {shape:ints})", m.reshape),
    "cinn_op.reverse": Row("C.flip({0}, {axis:ints})", m.reverse),
    "cinn_op.scale": Row("C.scale({0}, {scale:number}, {bias:number}, {bias_after_scale:bool})", m.scaled),
    "cinn_op.slice": Row(
        f"C.slice({{0}}, {{axes:ints}}, {{starts:ints}}, {{ends:ints}}, {_SLICED})", m.sliced
    ),
    "cinn_op.split": Row("C.split({0}, {num_or_sections:ints}, {axis:int})", m.split),
}
