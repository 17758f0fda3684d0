"""Builds the group as a static program, and runs it. All of this happens in a child process."""

import functools
import importlib
import re
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...ir.dtypes import DTYPES, EPSILONS
from ...ir.expr import Expr, Operation
from .children import inside_paddle
from .graph import Arrays, Graph, parse_dim, widened


class Lazy:
    """A part of Paddle that is imported at its first use.

    So a broken Paddle gives no verdict, and no crash.
    """

    def __init__(self, path: str = "") -> None:
        self._path = path

    def __getattr__(self, name: str) -> Any:
        return functools.reduce(getattr, [*self._path.split(), name], importlib.import_module("paddle"))


paddle: Any = Lazy()
C: Any = Lazy("_C_ops")  # the public API would rewrite ops
pir: Any = Lazy("base libpaddle pir")
building = {"way": "plain", "device": "cpu"}  # the way is "plain", "cinn" or "float64"
SHAPE_OPS = {"ADD": "add", "MUL": "multiply", "DIV": "floor_divide", "MIN": "minimum", "MAX": "maximum"}
SHAPE_OPS |= {"BROADCAST": "maximum"}
TRIVIAL_OPS = ("sin", "cos", "tanh", "abs", "exp", "erf")
HELPERS: tuple[str, ...] = (
    "C",
    "paddle",
    "dtype",
    "place",
    "element",
    "dim",
    "combine",
    "generate_shape",
    "broadcast",
)
HELPERS += ("divide_integers", "arg_extreme")  # the names that the lines of OPS use
NOT_COMPUTING = re.compile(r"builtin\.|cf\.|pd_op\.(?:data|fetch|full\w*|shape\w*|tile)$")


# What the lines of OPS call, beside `C`.


def dtype(name: str) -> Any:
    name = "f64" if name in EPSILONS and building["way"] == "float64" else name
    return getattr(paddle.base.core.DataType, DTYPES[name].name.upper())


def place() -> Any:
    return paddle.CUDAPlace(0) if building["device"] == "gpu" else paddle.CPUPlace()


def element(x: Any, index: int) -> Any:
    flat = x if len(x.shape) == 1 else C.reshape(x, [-1])
    one = C.slice(flat, [0], [index], [index + 1], [1], [])
    return one if one.dtype == dtype("i64") else C.cast(one, dtype("i64"))


def dim(x: Any, axis: int) -> Any:
    return element(C.shape64(x), axis)


def combine(function: str, *terms: Any) -> Any:
    return functools.reduce(getattr(C, SHAPE_OPS[function.upper()]), map(shape_part, terms))


def shape_part(term: Any) -> Any:
    if isinstance(term, int):
        return C.full([1], term, dtype("i64"), paddle.CPUPlace())
    return term


def generate_shape(parts: Sequence[Any], of: str = "i64", rank: int = 1) -> Any:
    """CINN turns these ops back into one."""
    value = shape_part(parts[0]) if len(parts) == 1 else C.concat(list(map(shape_part, parts)), 0)
    value = value if rank else C.reshape(value, [])
    return value if of == "i64" else C.cast(value, dtype(of))


def broadcast(x: Any, axes: Sequence[int], shape: Sequence[int]) -> Any:
    sizes = dict(zip(axes, x.shape, strict=True))
    return C.expand(C.reshape(x, [sizes.get(axis, 1) for axis in range(len(shape))]), shape)


def divide_integers(x: Any, y: Any) -> Any:
    """`C.divide` would cast both to float32."""
    result = C.divide(C.cast(x, dtype("f32")), C.cast(y, dtype("f32")))
    for position, operand in enumerate((x, y)):
        result.get_defining_op().operand(position).set_source(operand)
    result.set_type(pir.create_shaped_type(x.type(), result.shape))
    return result


def arg_extreme(name: str, x: Any, axis: Sequence[int], keepdim: bool, of: Any) -> Any:
    """The arguments of `C.argmax` differ between releases."""
    return getattr(paddle, name)(
        x, axis[0] if axis else None, keepdim, "int32" if of == dtype("i32") else "int64"
    )


# Building and running.


def trivial_graph(avoided: Collection[str]) -> Graph:
    """A group that any working CINN compiles. It has none of these ops, which may be the broken ones."""
    first, second, *_ = sorted(TRIVIAL_OPS, key=lambda name: name in avoided)
    types = dict.fromkeys(("x", first, second), "f32[8, 8]")
    return Graph(types, ("x",), {first: ("x",), second: (first,)}, (second,))


@dataclass
class Built:
    program: Any
    fetched: dict[str, Any]
    kernels: int = 0
    left_out: list[str] = field(default_factory=list)  # the ops that CINN did not take


def build(graph: Graph, calls: Mapping[str, Callable[..., Any]], way: str, device: str) -> Built:
    building.update(way=way, device=device)
    paddle.enable_static()
    paddle.set_device(device)
    program = paddle.static.Program()
    with paddle.static.program_guard(program):
        values = {n: paddle.static.data(n, graph.static_dims(n), dtype(graph.dtype(n))) for n in graph.inputs}
        if way == "cinn":
            tie_symbols(graph, values)
        for name, operands in graph.operands.items():
            value = values[name] = calls[name](*(values[operand] for operand in operands))
            if value.shape != graph.static_dims(name) and -1 in (*value.shape, *graph.static_dims(name)):
                value.set_type(pir.create_shaped_type(value.type(), graph.static_dims(name)))
        fetched = {name: values[name] for name in graph.outputs}
        if way != "cinn":
            return Built(program, fetched)
        # A constant that is fetched may leave the group.
        used = {operand for operands in graph.operands.values() for operand in operands}
        names = [name for name in fetched if name not in used or graph.operands.get(name) != ()]
        for column, name in enumerate(names):
            C.fetch(values[name], name, column)
    with inside_paddle():
        kernels, left_out = apply_cinn(program)
    fetched = {}
    for op in [op for op in program.global_block().ops if op.name() == "pd_op.fetch"]:
        fetched[op.attrs()["name"]] = op.operand_source(0)
        program.global_block().remove_op(op)
    return Built(program, fetched, kernels, left_out)


def tie_symbols(graph: Graph, values: dict[str, Any]) -> None:
    """Paddle gives each -1 a symbol of its own, and CINN would then make other kernels.

    It drops these ops.
    """
    first: dict[str, Any] = {}
    for name in graph.inputs:
        held = graph.dims(name, "holding") if graph.dtype(name) not in EPSILONS else []
        sizes = [(text, dim(values[name], at)) for at, text in enumerate(graph.dims(name)) if "S" in text]
        sizes += [(text, element(values[name], at)) for at, text in enumerate(held) if "S" in text]
        for text, size in sizes:
            if first.setdefault(text, size) is not size:
                C.dot(*(C.empty(one, dtype("f32"), place()) for one in (first[text], size)))
    bare = {text for text in first if text.isalnum()}
    for name in graph.inputs:
        dims = graph.dims(name)
        if not all(map(str.isalnum, dims)) and bare.issuperset(re.findall(r"S\d+", str(dims))):
            parts = [shape_value(parse_dim(text), first) for text in dims]
            shaped = C.tile(C.reshape(values[name], generate_shape(parts)), [1])  # a tile ends a group
            shaped.set_type(values[name].type())
            values[name] = shaped


def shape_value(expr: Expr, symbols: Mapping[str, Any]) -> Any:
    """The ops that compute a dim from the values of its symbols."""
    if not isinstance(expr, Operation):
        return symbols[expr] if isinstance(expr, str) else expr
    terms = [shape_value(operand, symbols) for operand in expr.operands]
    if expr.operator == "NEG":
        return combine("MUL", -1, *terms)
    return combine(expr.operator, *terms)


def apply_cinn(program: Any) -> tuple[int, list[str]]:
    """Returns how many kernels CINN made, and the ops that it left outside them."""
    pir.apply_cinn_pass(program)
    names = [op.name() for op in program.global_block().ops]
    others = [name for name in names if name != "cinn_runtime.jit_kernel"]
    return len(names) - len(others), [name for name in others if not NOT_COMPUTING.match(name)]


def execute(built: Built, graph: Graph, inputs: Arrays, way: str, device: str) -> Arrays:
    building.update(way=way, device=device)
    fed = [op.attrs()["name"] for op in built.program.global_block().ops if op.name() == "pd_op.data"]
    feed = {n: widened(inputs[n], graph.dtype(n)) if way == "float64" else inputs[n].copy() for n in fed}
    executor = paddle.static.Executor(place())
    with inside_paddle():
        results = executor.run(built.program, feed, list(built.fetched.values()))
    return {name: np.array(result) for name, result in zip(built.fetched, results, strict=True)}


already_built: dict[str, tuple[Graph, Built]] = {}  # by way


def run_in_child(graph: Graph, inputs: Arrays, way: str, device: str) -> tuple[Arrays, int, list[str]]:
    if way not in already_built or already_built[way][0] != graph:
        calls = {name: call for name, _, call in sys.modules["__main__"].OPS}
        calls |= {name: getattr(C, name) for name in TRIVIAL_OPS if name in graph.operands}
        already_built[way] = graph, build(graph, calls, way, device)
    built = already_built[way][1]
    return execute(built, graph, inputs, way, device), built.kernels, built.left_out


def describe_paddle() -> tuple[str, bool, bool, bool]:
    """Its version; whether it has CINN, is built for a GPU, and sees one."""
    for_gpu = paddle.is_compiled_with_cuda() or paddle.is_compiled_with_rocm()
    version = f"{paddle.__version__} ({paddle.version.commit[:10]})"
    return version, paddle.is_compiled_with_cinn(), for_gpu, for_gpu and paddle.device.cuda.device_count() > 0
