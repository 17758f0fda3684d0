"""A group's print to the lines of a script: its inputs, a call for each op, and its outputs."""

import re
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from cinncache.errors import Error
from cinncache.execute.calls import NotLiteralError, call_of, dims_text, is_known, type_text
from cinncache.execute.inputs import RANDOM, index_limits, input_types
from cinncache.execute.ops import BINARY_OPS
from cinncache.ir.computation import GENERATE_SHAPE, YIELD_STORE
from cinncache.ir.dims import SYMBOL
from cinncache.ir.groups import Group
from cinncache.ir.ops import Op
from cinncache.ir.tensors import Tensor

_CONSTANTS = ("pd_op.full", "pd_op.full_int_array")


class Line(Struct, frozen=True):
    """An op. One that the script leaves out has no call, and a remark that says why."""

    name: str
    type: str = ""
    operands: tuple[str, ...] = ()
    call: str | None = None
    remark: str = ""


class Wired(Struct):
    inputs: list[tuple[str, str]] = []  # name and type
    lines: list[Line] = []
    outputs: list[str] = []
    symbols: set[str] = set()  # that need a size
    parts: int = 0  # that no value connects


def wire(group: Group, wired: Wired, prefix: str = "v") -> None:
    """Adds the group to `wired`. Its ops keep the numbers that `lookup --ops` gives them."""
    unknown = [op.name for op in group.ops if not is_known(op.name) and op.name not in (YIELD_STORE, RANDOM)]
    if unknown:
        raise Error(
            f"there is no Paddle call for "
            f"{', '.join(name[:60] for name in dict.fromkeys(unknown))}, so no script was written"
        )
    if all(op.name in (*_CONSTANTS, YIELD_STORE) for op in group.ops) and not input_types(group):
        raise Error(
            "this group has only constants, and CINN makes no kernel of those: there is nothing to reproduce"
        )
    _Wiring(group, wired, prefix).run()


def _atoms(dims: Iterable[str]) -> set[str]:
    return {atom for dim in dims for atom in re.findall(r"\w+", dim)} - {"1", "Broadcast"}


class _Wiring:
    def __init__(self, group: Group, wired: Wired, prefix: str) -> None:
        self.group, self.wired, self.prefix = group, wired, prefix
        self.names: dict[str, str] = {}
        self.makers = {value: op for op in group.ops for value in op.results}
        self.users: defaultdict[str, list[Op]] = defaultdict(list)
        for op in group.ops:
            for value in op.operands:
                self.users[value].append(op)
        self.outputs = list(group.outputs or ())
        self.left_out = self._broadcasts()

    def run(self) -> None:
        tensors = [tensor for op in self.group.ops for tensor in (*op.operand_types, *op.result_types)]
        shapes = [tensor for op in self.group.ops if op.name == GENERATE_SHAPE for tensor in op.result_types]
        dims = [dim for tensor in tensors for dim in tensor.dims] + [
            item for tensor in shapes for item in tensor.data
        ]
        self.wired.symbols |= set(SYMBOL.findall(" ".join(dims)))
        self._add_inputs()
        for number, op in enumerate(op for op in self._aliased() if op.name != YIELD_STORE):
            try:
                self._add_op(f"{self.prefix}{number}", op)
            except NotLiteralError as wanted:
                raise Error(
                    f"op {number}, {op.name}, cannot be rebuilt: it has something that is not {wanted}"
                ) from None
            except (ValueError, LookupError) as error:
                raise Error(f"op {number}, {op.name}, cannot be rebuilt: {error}") from None
        if missing := [value for value in self.outputs if value not in self.names]:
            raise Error(f"the group's output {missing[0][:40]} cannot be rebuilt")
        outputs = [self.names[value] for value in self.outputs]
        # What it writes into an input is a result too.
        written = (self.names[op.results[0]] for op in self.group.ops if op.name == "pd_op.assign_out_")
        self.wired.outputs += [*outputs, *(name for name in written if name not in outputs)]
        if not self.wired.outputs:
            raise Error("this group has no outputs, so there is nothing to compare")
        self.wired.parts += self._count_parts()

    def _aliased(self) -> Iterable[Op]:
        for op in self.group.ops:
            if op.name == YIELD_STORE and op.results and op.operands and op.operands[0] in self.names:
                self.names[op.results[0]] = self.names[op.operands[0]]
            yield op

    def _add_inputs(self) -> None:
        limits = index_limits(self.group)
        for value, tensor in input_types(self.group).items():
            name = self.names[value] = f"in{len(self.wired.inputs)}"
            try:
                text = type_text(tensor)
                # Every small integer input has symbols as its data, an index too.
                text += f" below {dims_text(tuple(limits[value]))}" if limits[value] else self._held(tensor)
            except NotLiteralError as wanted:
                raise Error(
                    f"input {name[2:]} cannot be rebuilt: its type {str(tensor)[:60]} is not {wanted}"
                ) from None
            self.wired.inputs.append((name, text))

    def _held(self, tensor: Tensor) -> str:
        symbols = set(SYMBOL.findall(" ".join(tensor.data)))
        if not tensor.data or (symbols and symbols.isdisjoint(self.wired.symbols)):
            return ""
        self.wired.symbols |= symbols
        return f" holding {dims_text(tensor.data)}"

    def _broadcasts(self) -> set[str]:
        """An `expand` to a `Broadcast` of dims, for binary ops alone.

        Paddle would infer no such dim from a script.
        """

        def is_implicit(op: Op) -> bool:
            shape = (
                self.makers.get(op.operands[1])
                if op.name == "pd_op.expand" and len(op.operands) == 2
                else None
            )
            is_broadcast = shape and "Broadcast" in (shape.attribute("output_dim_exprs") or "")
            users = self.users[op.results[0]]
            return bool(is_broadcast and users) and all(user.name in BINARY_OPS for user in users)

        def own_dims(op: Op) -> list[tuple[str, ...]]:
            makers = (self.makers[value] if value in expands else None for value in op.operands)
            return [
                (m.operand_types[0] if m else t).dims for m, t in zip(makers, op.operand_types, strict=True)
            ]

        def keeps_shape(user: Op) -> bool:
            axes = enumerate(reversed(user.result_types[0].dims), 1)
            return all(
                _atoms([dim]) == _atoms(dims[-back] for dims in own_dims(user) if len(dims) >= back)
                for back, dim in axes
            )

        expands = {op.results[0] for op in self.group.ops if op.results and is_implicit(op)} - set(
            self.outputs
        )
        expands = {value for value in expands if all(map(keeps_shape, self.users[value]))}
        shapes = {self.makers[value].operands[1] for value in expands} - set(self.outputs)
        return expands | {
            shape for shape in shapes if all(user.results[0] in expands for user in self.users[shape])
        }

    def _add_op(self, name: str, op: Op) -> None:
        value = op.results[0]
        if op.name == RANDOM:
            self.wired.lines.append(Line(name, remark=f"{op.name} is the input {self.names[value]}"))
            return
        if value in self.left_out:
            self.names[value] = self.names[op.operands[0]]
            self.wired.lines.append(
                Line(name, remark=f"{op.name} of a broadcast is left out: CINN puts it back")
            )
            return
        if missing := [operand for operand in op.operands if operand not in self.names]:
            raise ValueError(f"its operand {missing[0][:40]} is not a value that the script has")
        operands = [self.names[operand] for operand in op.operands]
        call, remarks = call_of(op, operands)
        is_split = (
            op.name == "cinn_op.split"
        )  # any other second result, such as an old reshape's, is never used
        for position, (value, tensor) in enumerate(
            list(zip(op.results, op.result_types, strict=True))[: None if is_split else 1]
        ):
            own = self.names[value] = f"{name}_{position}" if position else name
            text = type_text(tensor)
            arguments = tuple(dict.fromkeys(operands))
            self.wired.lines.append(
                Line(own, text, arguments, f"{call}[{position}]" if is_split else call, "; ".join(remarks))
            )

    def _count_parts(self) -> int:
        """A constant that nothing uses is no part."""
        import networkx as nx

        graph: nx.Graph[str] = nx.Graph()
        graph.add_edges_from(
            (a, b) for op in self.group.ops if op.name != YIELD_STORE for a in op.operands for b in op.results
        )
        return max(nx.number_connected_components(graph), 1)
