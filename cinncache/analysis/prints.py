"""From a build's stored group prints to what they compute."""

from collections.abc import Iterable

from cinncache.catalog.queries import BuildView
from cinncache.pir.computation import YIELD_STORE, Computation, normalise
from cinncache.pir.groups import Group, parse_group
from cinncache.pir.tensors import Tensor


def load_groups(view: BuildView, digests: Iterable[str | None]) -> dict[str, Group]:
    texts = view.print_texts(set(filter(None, digests)))
    return {digest: parse_group(text) for digest, text in texts.items()}


def load_computations(view: BuildView, digests: Iterable[str | None]) -> dict[str, Computation]:
    texts = view.print_texts(set(filter(None, digests)))
    return {digest: normalise(parse_group(text)) for digest, text in texts.items()}


def printed_inputs(group: Group) -> list[Tensor]:
    """The inputs in order of first use, with the symbols that the kernels use."""
    defined = {value for op in group.ops for value in op.results}
    operands = (pair for op in group.ops for pair in zip(op.operands, op.operand_types, strict=True))
    inputs: dict[str, Tensor] = {}
    for value, tensor in operands:
        if value not in defined and value.startswith("%"):
            inputs.setdefault(value, tensor)
    return list(inputs.values())


def short_ops(op_names: Iterable[str]) -> str:
    return ", ".join(name.rpartition(".")[2] for name in op_names if name != YIELD_STORE)


def describe(group: Group) -> str:
    """`exp, add on f32[S0, 768]`"""
    return ops_on((op.name for op in group.ops), printed_inputs(group))


def ops_on(op_names: Iterable[str], inputs: Iterable[Tensor]) -> str:
    types = dict.fromkeys(map(str, inputs))
    return short_ops(op_names) + (f" on {', '.join(types)}" if types else "")


def stated_outputs(group: Group) -> int:
    """How many outputs the print states or marks; 0 if it does neither."""
    return (
        len(group.outputs) if group.outputs is not None else sum(op.name == YIELD_STORE for op in group.ops)
    )
