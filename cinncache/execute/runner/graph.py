"""A rebuilt group, and the types in it."""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...ir.dtypes import DTYPES, EPSILONS
from ...ir.expr import Expr, evaluate, parse_size

Array = np.ndarray[Any, Any]
Arrays = dict[str, Array]
Line = tuple[str, str, Callable[..., Any]]  # of OPS: a result, its type, and the call that makes it


@dataclass(frozen=True)
class Graph:
    """Values by name. It holds no calls, so that it can be sent to another process."""

    types: dict[str, str]
    inputs: tuple[str, ...]
    operands: dict[str, tuple[str, ...]]  # for each op's result, in op order
    outputs: tuple[str, ...]

    def dtype(self, name: str) -> str:
        return self.types[name].partition("[")[0]

    def dims(self, name: str, word: str = "") -> list[str]:
        """The list in its type that follows `word`: `typed`, `holding`, `below`, or with none its shape."""
        found = re.search(rf"{word} ?\[(.*?)\]", self.types[name])
        items = ast.parse(f"[{found[1] if found else ''}]", mode="eval").body
        return [ast.unparse(item) for item in getattr(items, "elts", ())]

    def static_dims(self, name: str) -> list[int]:
        return [int(dim) if dim.isdigit() else -1 for dim in self.dims(name, "typed") or self.dims(name)]


def graph_of(inputs: list[tuple[str, str]], ops: list[Line], outputs: list[str]) -> Graph:
    operands = {name: call.__code__.co_varnames[: call.__code__.co_argcount] for name, _, call in ops}
    return Graph(
        dict(inputs) | {name: text for name, text, _ in ops}, tuple(dict(inputs)), operands, tuple(outputs)
    )


def parse_dim(dim: str) -> Expr:
    if (expr := parse_size(dim)) is None:
        raise ValueError(f"{dim} is not a dim")
    return expr


def size_of(dim: str, sizes: Mapping[str, int]) -> int:
    return evaluate(parse_dim(dim), sizes)


def widened(array: Array, dtype: str) -> Array:
    """Floats as float64, which holds each of them exactly."""
    if dtype == "bf16" and array.dtype == np.uint16:
        array = np.asarray(array.astype(np.uint32) << np.uint32(16)).view(np.float32)
    return array.astype(np.float64) if dtype in EPSILONS else array


def narrowed(array: Array, dtype: str) -> Array:
    if dtype == "bf16" and array.dtype != np.uint16:
        array = np.asarray(array.astype(np.float32).view(np.uint32) >> np.uint32(16))
    return array.astype(DTYPES[dtype].in_numpy)
