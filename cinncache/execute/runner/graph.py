"""The group that stands above, and the types in it."""

import ast
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Arrays = dict[str, Array]
Line = tuple[str, str, Callable[..., Any]]  # of OPS: a result, its type, and the call that makes it

# NumPy has no bfloat16, so Paddle takes and gives its bits.
DTYPES = {"f16": "float16", "bf16": "uint16", "f32": "float32", "f64": "float64", "b": "bool", "u8": "uint8"}
DTYPES |= {"i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64"}
EPSILONS = {"f16": 2.0**-10, "bf16": 2.0**-7, "f32": 2.0**-23, "f64": 2.0**-52}
DIM_FUNCTIONS: dict[str, Callable[[list[int]], int]] = {
    "Add": sum,
    "Mul": math.prod,
    "Div": lambda pair: pair[0] // pair[1],
    "Min": min,
    "Max": max,
    "Broadcast": max,
}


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


def fold_dim(dim: str, leaf: Callable[[str], Any], join: Callable[[str, list[Any]], Any]) -> Any:
    """Work out a dim such as `Mul(S0, 8)`, from its symbols and numbers upwards."""

    def fold(node: ast.expr) -> Any:
        if isinstance(node, ast.Call):
            return join(ast.unparse(node.func), [fold(argument) for argument in node.args])
        if isinstance(node, ast.UnaryOp):
            return join("Mul", [leaf("-1"), fold(node.operand)])
        return leaf(ast.unparse(node))

    return fold(ast.parse(dim, mode="eval").body)


def size_of(dim: str, sizes: Mapping[str, int]) -> int:
    return int(
        fold_dim(dim, lambda x: sizes[x] if x[0] == "S" else int(x), lambda f, xs: DIM_FUNCTIONS[f](xs))
    )


def widened(array: Array, dtype: str) -> Array:
    """Floats as float64, which holds each of them exactly."""
    if dtype == "bf16" and array.dtype == np.uint16:
        array = np.asarray(array.astype(np.uint32) << np.uint32(16)).view(np.float32)
    return array.astype(np.float64) if dtype in EPSILONS else array


def narrowed(array: Array, dtype: str) -> Array:
    if dtype == "bf16" and array.dtype != np.uint16:
        array = np.asarray(array.astype(np.float32).view(np.uint32) >> np.uint32(16))
    return array.astype(DTYPES[dtype])
