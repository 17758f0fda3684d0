"""A computation for people to read. Every command numbers inputs and ops this way."""

from cinncache.ir.computation import Computation, Form

_OUTPUT_REMARKS: dict[Form, str] = {
    "marked": " (marked by yield_store, or used by no op; there may be more)",
    "unmarked": " (the unused results; this print does not state its outputs)",
}


def value_label(value: str) -> str:
    """`input 0` for `in0`, `op 3` for `%3`, and `op 3 result 1` for `%3.1`."""
    if value.startswith("%"):
        node, _, result = value[1:].partition(".")
        return f"op {node} result {result}" if result else f"op {node}"
    return value.replace("in", "input ")


def value_labels(values: tuple[str, ...]) -> str:
    return ", ".join(map(value_label, values)) or "none"


def listing(computation: Computation) -> list[str]:
    """A line for each input and op, and one for the outputs. Each is a label, a colon and the rest."""
    lines = [f"input {number}: {tensor}" for number, tensor in enumerate(computation.inputs)]
    for number, node in enumerate(computation.nodes):
        attributes = "".join(f", {name}={value}" for name, value in node.attributes)
        arguments = (", ".join(map(value_label, node.operands)) + attributes).removeprefix(", ")
        lines.append(f"op {number}: {node.name}({arguments}) -> {', '.join(map(str, node.results))}")
    remark = _OUTPUT_REMARKS.get(computation.form, "")
    return [*lines, f"outputs: {value_labels(computation.output_order)}{remark}"]
