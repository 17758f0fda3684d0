"""Fills an op's row of the table with its operands and attributes, to give a line of a script.

Text from a log reaches a script only as a checked number or name. Anything else is refused.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence

from cinncache.execute.ops import FIELD, NEEDLESS, OPS
from cinncache.ir.brackets import PirSyntaxError, read_whole_list
from cinncache.ir.computation import GENERATE_SHAPE, arithmetic_attributes
from cinncache.ir.dims import SYMBOL, Dim, parse_attribute_dim, parse_dim
from cinncache.ir.dtypes import DTYPES, SHORT_NAMES
from cinncache.ir.expr import DIM_FUNCTIONS
from cinncache.ir.ops import Op, unquoted
from cinncache.ir.tensors import Tensor, implied_dims

_INTEGER = re.compile(r"-?[0-9]{1,19}")
_NUMBER = re.compile(r"-?(?:[0-9]{1,20}(?:\.[0-9]{0,20})?(?:e[-+]?[0-9]{1,3})?|inf|nan)")
_CONSTANTS = (
    0.5**0.5,
    2**0.5,
    (2 / math.pi) ** 0.5,
    (2 * math.pi) ** -0.5,
    2 / math.pi**0.5,
    math.pi**-0.5,
    math.pi,
    2 * math.pi,
    math.pi / 2,
    math.e,
    math.log(2),
    1 / math.log(2),
    math.log(10),
    3.4028234663852886e38,
)
_LEAST_CUT_DIGITS = 5  # of the six that are printed; a last zero is dropped
_INTEGER_DIVIDE = "divide_integers({0}, {1})"
_UNALIGNED_BROADCAST = "broadcast({0}, {broadcast_axes:ints}, {out_shape:ints})"
_WHOLE_FULL = "C.full({shape:ints}, {value:int}, {dtype:dtype}, place())"


class NotLiteralError(ValueError):
    pass


def int_literal(text: str) -> str:
    if not _INTEGER.fullmatch(text):
        raise NotLiteralError("an integer")
    return str(int(text))


def ints_literal(text: str) -> str:
    items = text.removeprefix("[").removesuffix("]")
    return f"[{', '.join(int_literal(item.strip()) for item in items.split(',') if items)}]"


def bool_literal(text: str) -> str:
    if text not in ("true", "false", "1", "0"):
        raise NotLiteralError("true or false")
    return str(text in ("true", "1"))


def float_literal(text: str) -> str:
    """Six digits are printed. A known constant with the same print gets its other digits back."""
    if text in ("true", "false"):
        return str(float(text == "true"))
    if not _NUMBER.fullmatch(text):
        raise NotLiteralError("a number")
    value = float(text)
    if not math.isfinite(value):
        return f'float("{value}")'
    size = abs(value)
    if size > 1e-9 and len(text.partition("e")[0].replace(".", "").lstrip("-0")) >= _LEAST_CUT_DIGITS:
        inverses = (1 / max(round(1 / size), 1), max(round(size**-2), 1) ** -0.5) if size < 1 else ()
        roots = (round(size**2) ** 0.5,) if 1 < size < 200 else ()
        alike = (known for known in (*_CONSTANTS, *inverses, *roots) if float(f"{known:g}") == size)
        value = math.copysign(next(alike, size), value)
    return repr(value)


def dtype_literal(text: str) -> str:
    if text == "Undefined":
        return "None"
    if text not in SHORT_NAMES:
        raise NotLiteralError("an element type that CINN takes")
    return f'dtype("{SHORT_NAMES[text]}")'


KINDS: dict[str, Callable[[str], str]] = {
    "int": int_literal,
    "ints": ints_literal,
    "bool": bool_literal,
    "number": float_literal,
    "dtype": dtype_literal,
}


def dim_text(dim: Dim) -> str:
    if isinstance(dim, str):
        return dim if SYMBOL.fullmatch(dim) else int_literal(dim)
    tag, operands = dim
    if tag == "Negative":
        return f"-{dim_text(operands[0])}"
    if tag not in DIM_FUNCTIONS or (tag == "Div" and len(operands) != 2):
        raise NotLiteralError("a known kind of dim")
    return f"{tag}({', '.join(map(dim_text, operands))})"


def dims_text(dims: tuple[str, ...]) -> str:
    try:
        return f"[{', '.join(dim_text(parse_dim(dim)) for dim in dims)}]"
    except PirSyntaxError:
        raise NotLiteralError("a dim") from None


def type_text(tensor: Tensor) -> str:
    """`f32[S0, 8]`, and the dims of its type if they say less than that."""
    if tensor.dtype not in DTYPES or len(tensor.dims) != len(tensor.static_dims):
        raise NotLiteralError("a tensor that CINN takes")
    typed = (
        f" typed {dims_text(tensor.static_dims)}" if implied_dims(tensor.dims) != tensor.static_dims else ""
    )
    return f"{tensor.dtype}{dims_text(tensor.dims)}{typed}"


def is_known(op_name: str) -> bool:
    return op_name in OPS or op_name == GENERATE_SHAPE


def call_of(op: Op, operands: Sequence[str]) -> tuple[str, list[str]]:
    """The call on these names, and remarks for its line.

    Raises ValueError for what the table does not cover.
    """
    attributes = dict(arithmetic_attributes(op.name, op.attributes))
    if op.name == GENERATE_SHAPE:
        return _generate_shape(op, operands), []
    row, remarks = _row(op, attributes), []
    fields = FIELD.findall(row)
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
            literal = KINDS[kind](printed)
        except NotLiteralError as wanted:
            raise ValueError(f"its attribute {name} is not {wanted}") from None
        if kind == "number" and printed[-1].isdigit() and float(literal.strip('float(")')) != float(printed):
            remarks.append(f"printed as {printed}")
        return literal

    call = FIELD.sub(fill, row)
    unused = sorted(attributes.keys() - NEEDLESS - {field[1] for field in fields})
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
        axes = ints_literal(attributes.get("broadcast_axes", aligned))
        return OPS[op.name].call if axes in (aligned, "[]") else _UNALIGNED_BROADCAST
    # The data of a `full` has every digit of a large integer, and none after the point.
    held, printed = "".join(result.data[:1]), attributes.get("value", "")
    is_whole = (
        op.name == "pd_op.full" and re.fullmatch("-?[0-9]{1,19}", held) and (is_integer or "e+" in printed)
    )
    if is_whole and printed in (held, f"{float(held):g}"):
        attributes["value"] = held
        return _WHOLE_FULL
    return OPS[op.name].call


def _generate_shape(op: Op, operands: Sequence[str]) -> str:
    """Its symbols are its own, and mean what its bindings say."""
    bound = {}
    for binding in read_whole_list(op.attribute("symbol_bindings") or "[]"):
        kind, symbol, position, index = map(unquoted, read_whole_list(binding))
        helper = {"ShapeSymbolBinding": "dim", "DataSymbolBinding": "element"}.get(kind)
        if not helper or not position.isdecimal() or int(position) >= len(operands):
            raise ValueError("one of its bindings names no operand")
        bound[symbol] = f"{helper}({operands[int(position)]}, {int_literal(index)})"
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
        return bound.get(dim) or int_literal(dim)
    tag, terms = dim[0], [_shape_part(operand, bound) for operand in dim[1]]
    if tag == "Negative":
        tag, terms = "Mul", [*terms, "-1"]
    if tag not in DIM_FUNCTIONS:
        raise ValueError("it has an unknown kind of dim")
    return f'combine("{tag}", {", ".join(terms)})'
