"""What a group computes, in a form that is the same in every era, and its fingerprint.

Users keep fingerprints in scripts. Whatever changes `Computation.lines` needs a new prefix.
"""

import hashlib
import re
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from cinncache.ir.brackets import PirSyntaxError, read_list, read_whole_list
from cinncache.ir.dims import SYMBOL, Renumbering, parse_attribute_dim
from cinncache.ir.groups import Group
from cinncache.ir.ops import NULL_VALUE, Attributes, Op
from cinncache.ir.tensors import Tensor, implied_dims

FINGERPRINT_PREFIX = "fp1-"
YIELD_STORE = "cinn_op.yield_store"
GENERATE_SHAPE = "cinn_op.generate_shape"
# These say where an op came from, not what it computes.
BOOKKEEPING = frozenset(
    {"stop_gradient", "struct_name", "comp_op_name", "op_callstack", "sym_shape_str", "origin_id"}
    | {"persistable", "op_role", "chunk_id"}
)
_OLD_REDUCE_ATTRIBUTES = {"dim": "axis", "keep_dim": "keepdim"}
_DEVICE_NUMBER = re.compile(r"^(Place\(\w+):[0-9]+")
# What a print shows. stated: everything. marked: of its outputs, only those with a yield_store.
# unmarked: no output, so the unused results stand for them. region: no symbolic shapes.
Form = Literal["stated", "marked", "unmarked", "region"]
_NODE = re.compile(r"%[0-9]+ = (\S+?)\(([^()]*)\)(?= [{:])")
_TENSOR = re.compile(r"(.+?)\[([^][]*)\](?: typed \[([^][]*)\])?(?: holding \[([^][]*)\])?")


class Node(Struct, frozen=True, gc=False):
    """An op. An operand is `in0` (an input), `%3` (op 3's result), `%3.1` (its second) or `none`."""

    name: str
    operands: tuple[str, ...]
    attributes: Attributes
    results: tuple[Tensor, ...]


class Computation(Struct, frozen=True):
    inputs: tuple[Tensor, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[str, ...]  # in op order: CINN shuffles them from run to run
    form: Form
    # The rest is outside the fingerprint, but inside CINN's hash.
    output_order: tuple[str, ...]  # as printed
    symbols: tuple[str, ...]  # as printed, in order of first use
    bookkeeping: tuple[Attributes, ...]  # for each node
    # Each printed value, in order of first mention. A yield_store's result is its operand again.
    numbered: tuple[str, ...] = ()

    @property
    def op_names(self) -> tuple[str, ...]:
        return tuple([node.name for node in self.nodes])

    def type_of(self, value: str) -> Tensor | None:
        if value.startswith("in"):
            return self.inputs[int(value[2:])]
        if not value.startswith("%"):
            return None
        node, _, result = value[1:].partition(".")
        return self.nodes[int(node)].results[int(result or 0)]

    def lines(self) -> list[str]:
        """The normalised ops as text: exactly what the fingerprint digests."""
        lines = [f"in{i}: {_spell_types((tensor,))}" for i, tensor in enumerate(self.inputs)]
        lines += [
            f"%{i} = {node.name}({', '.join(node.operands)}){_spell_attributes(node.attributes)}"
            f" : {_spell_types(node.results)}"
            for i, node in enumerate(self.nodes)
        ]
        return [*lines, f"return {', '.join(self.outputs)}"]

    def fingerprint(self) -> str:
        return _digest(self.lines())

    def ordered_fingerprint(self) -> str:
        """With the outputs as printed, since their order is part of CINN's hash."""
        return _digest([*self.lines()[:-1], f"return {', '.join(self.output_order)}"])


def _digest(lines: list[str]) -> str:
    return FINGERPRINT_PREFIX + hashlib.sha256("\n".join(lines).encode(errors="replace")).hexdigest()[:16]


@lru_cache(maxsize=4096)
def _spell_types(tensors: tuple[Tensor, ...]) -> str:
    return ", ".join(map(str, tensors))


@lru_cache(maxsize=4096)
def _spell_attributes(attributes: Attributes) -> str:
    if attributes:
        return f" {{{', '.join(f'{name}={value}' for name, value in attributes)}}}"
    return ""


def normalise(group: Group, *, keep_symbols: bool = False) -> Computation:
    """Renumber values and symbols by first use; drop ids, old spellings and bookkeeping."""
    symbols = Renumbering(keep=keep_symbols)
    renamed: dict[tuple[Tensor, ...], tuple[Tensor, ...]] = {}
    values = {NULL_VALUE: "none"}
    inputs: list[Tensor] = []
    nodes: list[Node] = []
    bookkeeping: list[Attributes] = []
    marked: list[str] = []
    for op in group.ops:
        used = []
        for value in op.operands:
            if value not in values:
                values[value] = f"in{len(inputs)}"
                inputs.append(group.taken[len(inputs)].renumbered(symbols, keep_data=True))
            used.append(values[value])
        operands = tuple(used)
        if op.name == YIELD_STORE:
            values.update(zip(op.results, operands, strict=False))
            marked += operands
            continue
        attributes, origin, holds_symbols = _sort_attributes(op.name, op.attributes)
        if holds_symbols:
            attributes = tuple((name, _renumber(name, value, symbols)) for name, value in attributes)
        results = renamed.get(op.result_types)
        if results is None:  # a result's data follows from the ops, and is printed only in some groups
            results = tuple([tensor.renumbered(symbols, keep_data=False) for tensor in op.result_types])
            renamed[op.result_types] = results
        for position, value in enumerate(op.results):
            values[value] = f"%{len(nodes)}.{position}" if position else f"%{len(nodes)}"
        nodes.append(Node(op.name, operands, attributes, results))
        bookkeeping.append(origin)
    form: Form
    if group.outputs is not None:
        form = "region" if group.is_region else "stated"
        outputs = [values.get(value, "none") for value in group.outputs]
    elif marked:
        form, outputs = "marked", marked
    else:
        form, outputs = "unmarked", [values[value] for value in _unused_results(group.ops)]
    return Computation(
        tuple(inputs),
        tuple(nodes),
        tuple(sorted(outputs, key=_op_order)),
        form,
        tuple(outputs),
        tuple(symbols.names),
        tuple(bookkeeping),
        tuple(values.values())[1:],
    )


@lru_cache(maxsize=1024)
def _op_order(value: str) -> tuple[bool, list[int]]:
    return value.startswith("%"), [int(number) for number in re.findall("[0-9]+", value)]


def _unused_results(ops: tuple[Op, ...]) -> list[str]:
    used = {value for op in ops for value in op.operands}
    return [value for op in ops for value in op.results if value not in used]


def arithmetic_attributes(op_name: str, attributes: Attributes) -> Attributes:
    """The attributes that affect the result, in today's spelling."""
    return _sort_attributes(op_name, attributes)[0]


@lru_cache(maxsize=4096)
def _sort_attributes(op_name: str, attributes: Attributes) -> tuple[Attributes, Attributes, bool]:
    """Those that affect the result, the bookkeeping, and whether the former need renumbering."""
    new_names = _OLD_REDUCE_ATTRIBUTES if op_name.startswith("cinn_op.reduce_") else {}
    effective = sorted(
        (new_names.get(name, name), _DEVICE_NUMBER.sub(r"\1", value))  # ranks differ only in that number
        for name, value in attributes
        if name not in BOOKKEEPING
    )
    holds_symbols = any(name == "output_dim_exprs" or SYMBOL.search(value) for name, value in effective)
    return tuple(effective), tuple(item for item in attributes if item[0] in BOOKKEEPING), holds_symbols


def _renumber(name: str, value: str, symbols: Renumbering) -> str:
    if name == "output_dim_exprs":
        return f"[{', '.join(symbols.dim(parse_attribute_dim(item)) for item in read_whole_list(value))}]"
    return symbols.text(value)


def read_computation(lines: list[str], form: Form) -> Computation:
    """Raises PirSyntaxError unless `lines` is just what the result would print."""
    if not lines or not lines[-1].startswith("return"):
        raise PirSyntaxError("it has no `return` line")
    inputs = tuple(_tensor(line.partition(": ")[2]) for line in lines[:-1] if line.startswith("in"))
    nodes = tuple(_node(line) for line in lines[:-1] if not line.startswith("in"))
    outputs = _items(lines[-1].removeprefix("return"))
    computation = Computation(inputs, nodes, outputs, form, outputs, (), ((),) * len(nodes))
    if [line.rstrip() for line in computation.lines()] != lines:
        raise PirSyntaxError("its ops are not in order")
    return computation


def _items(text: str) -> tuple[str, ...]:
    return tuple(read_whole_list(f"({text})"))


def _node(line: str) -> Node:
    head = _NODE.match(line)
    if not head:
        raise PirSyntaxError(f"not an op: {line[:40]!r}")
    items, end = read_list(line, head.end() + 1) if line[head.end() + 1] == "{" else ([], head.end())
    return Node(head[1], _items(head[2]), _attributes(items), tuple(map(_tensor, _items(line[end + 2 :]))))


def _attributes(items: list[str]) -> Attributes:
    attributes: list[tuple[str, str]] = []
    for item in items:
        name, equals, value = item.partition("=")
        if equals or not attributes:
            attributes.append((name, value))
        else:  # some attribute types print bare commas
            attributes[-1] = (attributes[-1][0], f"{attributes[-1][1]},{item}")
    return tuple(attributes)


def _tensor(text: str) -> Tensor:
    found = _TENSOR.fullmatch(text)
    if not found:
        raise PirSyntaxError(f"not a type: {text[:40]!r}")
    dims = _items(found[2])
    static_dims = implied_dims(dims) if found[3] is None else _items(found[3])
    return Tensor(found[1], static_dims, dims, _items(found[4] or ""))
