"""A group's outputs, where its print does not state them.

The fingerprint takes only the results that `yield_store` marks, and that must not change. What is shown to
people, and what a reproducer keeps, comes from here.
"""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from cinncache.pir.computation import Computation
from cinncache.pir.likeness import states_outputs
from cinncache.pir.tensors import DTYPES

_PARAMETER = re.compile(r"(?:const )?(\w+) ?\*.*?\bvar(?:_([0-9]{1,9}))?")
_IN_PLACE = "pd_op.assign_out_"  # it writes an input, and its own result is no output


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
