"""A value's type together with its symbolic shape."""

import re
from functools import lru_cache

from msgspec import Struct

from cinncache.ir.brackets import PirSyntaxError, read_whole_list
from cinncache.ir.dims import BETWEEN_TENSORS, Renumbering, parse_dim

_TENSOR = re.compile(r"(?:\w+\.)?(?:\w+_)?tensor<((?:-?[0-9]+x)*)(\w+)>")
_SHAPE_PART = re.compile(r"(shape|data)\[([^\]]*)\]")
_PLAIN_DIMS = re.compile(r"\w+(?:, \w+)*")


def implied_dims(dims: tuple[str, ...]) -> tuple[str, ...]:
    """The dims that a type has for this shape, unless it says less."""
    return tuple(dim if dim.isdigit() or dim == BETWEEN_TENSORS else "-1" for dim in dims)


class Tensor(Struct, frozen=True, cache_hash=True, gc=False):
    """`tensor<-1x4xf32>` with `shape[S0, 4], data[NULL]` is ("f32", ("-1", "4"), ("S0", "4"), ()).

    A list of tensors has all its elements' dims, with "|" between tensors. Any other type has its
    text as `dtype`, and no dims.
    """

    dtype: str
    static_dims: tuple[str, ...] = ()
    dims: tuple[str, ...] = ()
    data: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.dtype}{self.shape}"

    @property
    def shape(self) -> str:
        text = f"[{', '.join(self.dims)}]"
        if implied_dims(self.dims) != self.static_dims:
            text += f" typed [{', '.join(self.static_dims)}]"
        return f"{text} holding [{', '.join(self.data)}]" if self.data else text

    def renumbered(self, symbols: Renumbering, *, keep_data: bool) -> "Tensor":
        if self.dims == self.static_dims and not self.data:
            return self
        dims = symbols.shape(self.dims)
        data = symbols.shape(self.data) if keep_data else ()
        if (dims, data) == (self.dims, self.data):
            return self  # its hash is known
        return Tensor(self.dtype, self.static_dims, dims, data)


@lru_cache(maxsize=16384)
def parse_tensor(type_text: str, annotation: str = "") -> Tensor:
    """Parse a type in any spelling, and its slot of the shape annotation if there is one."""
    dtype, static_dims = _parse_type(type_text)
    parts: dict[str, list[str]] = {"shape": [], "data": []}
    for kind, items in _SHAPE_PART.findall(annotation):
        if items != "NULL":
            parts[kind] += [BETWEEN_TENSORS, *_parse_dims(items)]
    dims = tuple(parts["shape"][1:]) if parts["shape"] else static_dims
    return Tensor(dtype, static_dims, dims, tuple(parts["data"][1:]))


def _parse_dims(text: str) -> list[str]:
    if _PLAIN_DIMS.fullmatch(text):
        return text.split(", ")
    dims = read_whole_list(f"[{text}]")
    for dim in dims:
        parse_dim(dim)
    return dims


def _parse_type(text: str) -> tuple[str, tuple[str, ...]]:
    if tensor := _TENSOR.fullmatch(text):
        return tensor[2], tuple(tensor[1].split("x")[:-1])
    if text.startswith("vec["):
        elements = [_parse_type(item) for item in read_whole_list(text, 3)]
        dims = [dim for _, element_dims in elements for dim in (BETWEEN_TENSORS, *element_dims)]
        return f"vec[{','.join(dtype for dtype, _ in elements)}]", tuple(dims[1:])
    if not text:
        raise PirSyntaxError("a type is missing")
    return text.removeprefix("builtin."), ()
