"""What each form of print shows of a group: how to compare two forms, and how to find missing outputs.

The fingerprint takes only the results that `yield_store` marks, and that must not change. The outputs that
people see, and that a reproducer keeps, come from here.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from cinncache.ir.computation import GENERATE_SHAPE, Computation, Node
from cinncache.ir.dtypes import DTYPES
from cinncache.ir.ops import Attributes
from cinncache.ir.tensors import Tensor

_LOCAL_SYMBOL = re.compile(r"\bS+[0-9]+\b")
_TERMS = re.compile(r"\b(Add|Mul|Max|Min|Broadcast)\(([^()]*)\)")
_PARAMETER = re.compile(r"(?:const )?(\w+) ?\*.*?\bvar(?:_([0-9]{1,9}))?")
_IN_PLACE = "pd_op.assign_out_"  # it writes an input, and its own result is no output


def in_common_form(old: Computation, new: Computation) -> tuple[Computation, Computation]:
    """Both computations, less whatever only one of the two prints shows."""
    if "region" in (old.form, new.form):
        old, new = _without_symbols(old), _without_symbols(new)
    old, new = _with_local_symbols(old), _with_local_symbols(new)
    return _with_outputs_of(old, new), _with_outputs_of(new, old)


def states_outputs(computation: Computation) -> bool:
    return computation.form in ("stated", "region")


def _with_outputs_of(computation: Computation, other: Computation) -> Computation:
    """Marks are a lower bound: a print that states the outputs contradicts them only by lacking one."""
    if states_outputs(computation) or not states_outputs(other):
        return computation
    if computation.form == "marked" and not set(computation.outputs) <= set(other.outputs):
        return computation
    return replace(computation, outputs=other.outputs, output_order=other.output_order)


def _without_symbols(computation: Computation) -> Computation:
    def static(tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return tuple(Tensor(tensor.dtype, tensor.static_dims, tensor.static_dims) for tensor in tensors)

    nodes = tuple(replace(node, results=static(node.results)) for node in computation.nodes)
    return replace(computation, inputs=static(computation.inputs), nodes=nodes, symbols=())


def _with_local_symbols(computation: Computation) -> Computation:
    """The symbols of a `generate_shape` are its own, whatever the group calls its dims."""

    def local(node: Node) -> Node:
        if node.name == GENERATE_SHAPE:
            return replace(node, attributes=_by_binding(node.attributes))
        return node

    return replace(computation, nodes=tuple(map(local, computation.nodes)))


@lru_cache(maxsize=4096)
def _by_binding(attributes: Attributes) -> Attributes:
    bound = _LOCAL_SYMBOL.findall(dict(attributes).get("symbol_bindings", ""))
    names = {symbol: f"S{number}" for number, symbol in enumerate(dict.fromkeys(bound))}

    def rename(value: str) -> str:
        value = _LOCAL_SYMBOL.sub(lambda symbol: names.get(symbol[0], symbol[0]), value)
        return _TERMS.sub(
            lambda found: f"{found[1]}({', '.join(sorted(found[2].split(', '), reverse=True))})", value
        )

    return tuple((name, rename(value)) for name, value in attributes)


def with_outputs(computation: Computation, known: Sequence[str] | None = None) -> Computation:
    """With the `known` outputs; without those, with the marked results and those that no op uses."""
    if states_outputs(computation):
        return computation
    if known is not None:
        return replace(computation, outputs=tuple(known), output_order=tuple(known), form="stated")
    outputs = tuple(_certain_outputs(computation))
    return replace(computation, outputs=outputs, output_order=outputs)


def _certain_outputs(computation: Computation) -> list[str]:
    used = {value for node in computation.nodes for value in node.operands}
    unused = [
        f"%{number}.{position}" if position else f"%{number}"
        for number, node in enumerate(computation.nodes)
        if node.name != _IN_PLACE
        # Any other op's second result, such as an old reshape's, only holds a shape.
        for position in range(len(node.results) if "split" in node.name else min(len(node.results), 1))
    ]
    marked = list(computation.output_order) if computation.form == "marked" else []
    return marked + [value for value in unused if value not in used and value not in marked]


def outputs_in_code(computation: Computation, parameters: Sequence[str]) -> list[str] | None:
    """The outputs that a kernel's declared parameters name, in order. None if they do not fit.

    CINN calls the printed values `var`, `var_0`, `var_1` and so on, in order of first mention.
    """
    inputs: list[str] = []
    outputs: list[str] = []
    for found in filter(None, map(_PARAMETER.fullmatch, parameters)):
        position = int(found[2]) + 1 if found[2] else 0
        if position >= len(computation.numbered):
            return None
        value = computation.numbered[position]
        tensor = computation.type_of(value)
        if not tensor or tensor.dtype not in DTYPES or DTYPES[tensor.dtype].in_code != found[1]:
            return None
        is_input = value.startswith("in") and value not in computation.numbered[:position]
        (inputs if is_input else outputs).append(value)
    fits = len(inputs) == len(computation.inputs) and set(outputs) >= set(_certain_outputs(computation))
    return outputs if fits else None


def parameter_dtypes(parameters: Sequence[str]) -> set[str]:
    """Of the parameters that are values of the group, as far as their types are known."""
    declared = {found[1] for found in map(_PARAMETER.fullmatch, parameters) if found}
    return {short for short, dtype in DTYPES.items() if dtype.in_code in declared}
