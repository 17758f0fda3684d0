"""From printed attributes and types to Python literals. Whatever is not plainly one is refused."""

import math
import re
from collections.abc import Callable

from cinncache.ir.brackets import PirSyntaxError
from cinncache.ir.dims import SYMBOL, Dim, parse_dim
from cinncache.ir.dtypes import DTYPES, SHORT_NAMES
from cinncache.ir.expr import DIM_FUNCTIONS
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


class NotLiteralError(ValueError):
    pass


def integer(text: str) -> str:
    if not _INTEGER.fullmatch(text):
        raise NotLiteralError("an integer")
    return str(int(text))


def integers(text: str) -> str:
    items = text.removeprefix("[").removesuffix("]")
    return f"[{', '.join(integer(item.strip()) for item in items.split(',') if items)}]"


def boolean(text: str) -> str:
    if text not in ("true", "false", "1", "0"):
        raise NotLiteralError("true or false")
    return str(text in ("true", "1"))


def number(text: str) -> str:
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


def dtype(text: str) -> str:
    if text == "Undefined":
        return "None"
    if text not in SHORT_NAMES:
        raise NotLiteralError("an element type that CINN takes")
    return f'dtype("{SHORT_NAMES[text]}")'


KINDS: dict[str, Callable[[str], str]] = {
    "int": integer,
    "ints": integers,
    "bool": boolean,
    "number": number,
    "dtype": dtype,
}


def dim_text(dim: Dim) -> str:
    if isinstance(dim, str):
        return dim if SYMBOL.fullmatch(dim) else integer(dim)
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
