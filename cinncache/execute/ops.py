"""The Paddle call that makes each op of a fusion group."""

import re
from collections.abc import Mapping, Sequence

from cinncache.execute import literals
from cinncache.execute.literals import NotLiteralError
from cinncache.ir.brackets import read_whole_list
from cinncache.ir.computation import GENERATE_SHAPE, arithmetic_attributes
from cinncache.ir.dims import Dim, parse_attribute_dim
from cinncache.ir.expr import DIM_FUNCTIONS
from cinncache.ir.ops import Op, unquoted

_UNARY = (
    "abs acos acosh asin asinh atan atanh bitwise_not ceil cos cosh erf exp floor isfinite isinf "
    "isnan log log2 "
    "log10 logical_not reciprocal rsqrt sign sin sinh sqrt tan tanh trunc"
)
_BINARY = (
    "add subtract multiply divide floor_divide remainder maximum minimum elementwise_pow atan2 "
    "equal not_equal "
    "less_than less_equal greater_than greater_equal logical_and logical_or logical_xor "
    "bitwise_and bitwise_or "
    "bitwise_xor"
)
BINARY_OPS = frozenset(f"pd_op.{name}" for name in _BINARY.split())

# {0} is an operand and {*} all of them. {name:kind} is an attribute, with a default after `=` if old builds
# lack it.
CALLS = {
    **{f"pd_op.{name}": f"C.{name}({{0}})" for name in _UNARY.split()},
    **{f"pd_op.{name}": f"C.{name}({{0}}, {{1}})" for name in _BINARY.split()},
    "pd_op.assign_out_": "C.assign_out_({0}, {1})",
    "pd_op.cast": "C.cast({0}, {dtype:dtype})",
    "pd_op.expand": "C.expand({0}, {1})",
    "pd_op.full": "C.full({shape:ints}, {value:number}, {dtype:dtype}, place())",
    "pd_op.full_int_array": "C.full_int_array({value:ints}, {dtype:dtype}, paddle.CPUPlace())",
    "pd_op.gather_nd": "C.gather_nd({0}, {1})",
    "pd_op.reshape": "C.reshape({0}, {1})",
    "pd_op.round": "C.round({0}, {decimals:int=0})",
    "pd_op.slice": "C.slice({0}, {axes:ints}, {1}, {2}, {infer_flags:ints}, {decrease_axis:ints})",
    "pd_op.transpose": "C.transpose({0}, {perm:ints})",
    "pd_op.tril": "C.tril({0}, {diagonal:int})",
    "pd_op.variance": "C.variance({0}, {axis:ints}, {keepdim:bool})",
    "pd_op.where": "C.where({0}, {1}, {2})",
    "cinn_op.arange": "C.arange({0}, {1}, {2}, {dtype:dtype}, place())",
    "cinn_op.argmax": 'arg_extreme("argmax", {0}, {axis:ints}, {keepdim:bool}, {dtype:dtype})',
    "cinn_op.argmin": 'arg_extreme("argmin", {0}, {axis:ints}, {keepdim:bool}, {dtype:dtype})',
    "cinn_op.broadcast": "C.expand({0}, {out_shape:ints})",
    "cinn_op.concat": "C.concat([{*}], {axis:int})",
    "cinn_op.gather": "C.gather({0}, {1}, {axis:int})",
    "cinn_op.isclose": "C.isclose({0}, {1}, {rtol:number}, {atol:number}, {equal_nan:bool})",
    "cinn_op.reduce_max": "C.max({0}, {axis:ints}, {keepdim:bool})",
    "cinn_op.reduce_min": "C.min({0}, {axis:ints}, {keepdim:bool})",
    "cinn_op.reduce_prod": "C.prod({0}, {axis:ints}, {keepdim:bool}, {reduce_all:bool=false})",
    "cinn_op.reduce_sum": "C.sum({0}, {axis:ints}, {dtype:dtype=Undefined}, {keepdim:bool})",
    "cinn_op.reshape": "C.reshape({0}, {shape:ints})",
    "cinn_op.reverse": "C.flip({0}, {axis:ints})",
    "cinn_op.scale": "C.scale({0}, {scale:number}, {bias:number}, {bias_after_scale:bool})",
    "cinn_op.slice": (
        "C.slice({0}, {axes:ints}, {starts:ints}, {ends:ints}, {infer_flags:ints}, {decrease_axis:ints})"
    ),
    "cinn_op.split": "C.split({0}, {num_or_sections:ints}, {axis:int})",
}
_INTEGER_DIVIDE = "divide_integers({0}, {1})"
_UNALIGNED_BROADCAST = "broadcast({0}, {broadcast_axes:ints}, {out_shape:ints})"
_WHOLE_FULL = "C.full({shape:ints}, {value:int}, {dtype:dtype}, place())"
# The calls above need none of these: they say where a constant was made, or repeat an operand or a type.
_NEEDLESS = frozenset(
    {"place", "broadcast_axes", "start", "end", "step", "output_dim_exprs", "symbol_bindings"}
)
_FIELD = re.compile(r"\{(?:(\d|\*)|(\w+):(\w+)(?:=(\w+))?)\}")


def is_known(op_name: str) -> bool:
    return op_name in CALLS or op_name == GENERATE_SHAPE


def call_of(op: Op, operands: Sequence[str]) -> tuple[str, list[str]]:
    """The call on these names, and remarks for its line.

    Raises ValueError for what the table does not cover.
    """
    attributes = dict(arithmetic_attributes(op.name, op.attributes))
    if op.name == GENERATE_SHAPE:
        return _generate_shape(op, operands), []
    row, remarks = _row(op, attributes), []
    fields = _FIELD.findall(row)
    if "{*}" not in row and len(operands) != sum(bool(field[0]) for field in fields):
        raise ValueError(f"it has {len(operands)} operands")

    def fill(field: re.Match[str]) -> str:
        position, name, kind, default = field.groups()
        if position:
            return ", ".join(operands) if position == "*" else operands[int(position)]
        printed = attributes.get(name, default)
        if printed is None:
            raise ValueError(f"it lacks the attribute {name}")
        try:
            literal = literals.KINDS[kind](printed)
        except NotLiteralError as wanted:
            raise ValueError(f"its attribute {name} is not {wanted}") from None
        if kind == "number" and printed[-1].isdigit() and float(literal.strip('float(")')) != float(printed):
            remarks.append(f"printed as {printed}")
        return literal

    call = _FIELD.sub(fill, row)
    unused = sorted(attributes.keys() - _NEEDLESS - {field[1] for field in fields})
    return call, remarks + [f"its attribute {name[:40]!a} is not passed" for name in unused]


def _row(op: Op, attributes: dict[str, str]) -> str:
    """May put an exact value among the attributes."""
    result = op.result_types[0]
    is_integer = result.dtype.startswith(("i", "u"))
    if op.name == "pd_op.divide" and is_integer:
        return _INTEGER_DIVIDE
    if op.name == "cinn_op.broadcast" and op.operand_types:
        rank = len(result.dims)
        aligned = str(list(range(rank - len(op.operand_types[0].dims), rank)))
        axes = literals.integers(attributes.get("broadcast_axes", aligned))
        return CALLS[op.name] if axes in (aligned, "[]") else _UNALIGNED_BROADCAST
    # The data of a `full` has every digit of a large integer, and none after the point.
    held, printed = "".join(result.data[:1]), attributes.get("value", "")
    is_whole = (
        op.name == "pd_op.full" and re.fullmatch("-?[0-9]{1,19}", held) and (is_integer or "e+" in printed)
    )
    if is_whole and printed in (held, f"{float(held):g}"):
        attributes["value"] = held
        return _WHOLE_FULL
    return CALLS[op.name]


def _generate_shape(op: Op, operands: Sequence[str]) -> str:
    """Its symbols are its own, and mean what its bindings say."""
    bound = {}
    for binding in read_whole_list(op.attribute("symbol_bindings") or "[]"):
        kind, symbol, position, index = map(unquoted, read_whole_list(binding))
        helper = {"ShapeSymbolBinding": "dim", "DataSymbolBinding": "element"}.get(kind)
        if not helper or not position.isdecimal() or int(position) >= len(operands):
            raise ValueError("one of its bindings names no operand")
        bound[symbol] = f"{helper}({operands[int(position)]}, {literals.integer(index)})"
    parts = [
        _shape_part(parse_attribute_dim(item), bound)
        for item in read_whole_list(op.attribute("output_dim_exprs") or "[]")
    ]
    if not parts:
        raise ValueError("it gives no dims")
    result = op.result_types[0]
    options = (', of="i32"' if result.dtype == "i32" else "") + ("" if result.dims else ", rank=0")
    return f"generate_shape([{', '.join(parts)}]{options})"


def _shape_part(dim: Dim, bound: Mapping[str, str]) -> str:
    if isinstance(dim, str):
        return bound.get(dim) or literals.integer(dim)
    tag, terms = dim[0], [_shape_part(operand, bound) for operand in dim[1]]
    if tag == "Negative":
        tag, terms = "Mul", [*terms, "-1"]
    if tag not in DIM_FUNCTIONS:
        raise ValueError("it has an unknown kind of dim")
    return f'combine("{tag}", {", ".join(terms)})'
