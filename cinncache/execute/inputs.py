"""A group's inputs: their order, and the values that they may hold."""

import re
from collections import defaultdict

from cinncache.ir.groups import Group
from cinncache.ir.tensors import Tensor

RANDOM = "cinn_op.uniform_random"  # its result becomes an input
# An index that passes through these is still made of its input's values.
_MOVING = re.compile(
    r"\w+\.(?:reshape|cast|broadcast|expand|slice|concat|transpose|reverse|gather|yield_store)"
)


def input_types(group: Group) -> dict[str, Tensor]:
    """In the order of its `Input` line, else of first use. That is the order of `in0`, `in1` and so on."""
    made = {value for op in group.ops if op.name != RANDOM for value in op.results}
    used = [pair for op in group.ops for pair in zip(op.operands, op.operand_types, strict=True)]
    used += [
        pair
        for op in group.ops
        if op.name == RANDOM
        for pair in zip(op.results, op.result_types, strict=True)
    ]
    types = {value: tensor for value, tensor in reversed(used) if value not in made}
    order = dict.fromkeys([*(group.inputs or ()), *(value for value, _ in used)])
    return {value: types[value] for value in order if value in types}


def index_limits(group: Group) -> defaultdict[str, list[str]]:
    """For each value that a gather takes its index from, the dims that it must stay below."""
    limits: defaultdict[str, list[str]] = defaultdict(list)
    for op in reversed(group.ops):
        own = limits[op.results[0]] if op.results and _MOVING.fullmatch(op.name) else []
        for value in op.operands if op.name == "cinn_op.concat" else op.operands[:1]:
            limits[value] = list(dict.fromkeys(limits[value] + own))
        if op.name in ("cinn_op.gather", "pd_op.gather_nd") and len(op.operands) == 2:
            dims, index = op.operand_types[0].dims, op.operand_types[1].dims
            axis, depth = op.attribute("axis") or "", "".join(index[-1:])
            if op.name == "cinn_op.gather" and re.fullmatch("-?[0-9]", axis):
                dims = dims[int(axis) :][:1]
            limits[op.operands[1]] += (
                dims[: int(depth)] if op.name == "pd_op.gather_nd" and depth.isdecimal() else dims
            )
    return limits
