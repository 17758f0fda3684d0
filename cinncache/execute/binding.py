"""Binds a kernel's parameters to the values of the group that it was compiled for, and of one that ran it."""

import re
from collections.abc import Mapping

from cinncache.execute.cuda.syntax import Program
from cinncache.execute.cuda.values import type_named
from cinncache.execute.draws import solve
from cinncache.execute.reference import shape_of
from cinncache.ir.computation import YIELD_STORE
from cinncache.ir.dims import SYMBOL
from cinncache.ir.dtypes import DTYPES
from cinncache.ir.groups import Group
from cinncache.ir.tensors import Tensor
from cinncache.ir.variables import Names
from cinncache.model.verdicts import NoVerdictError

_IN_PLACE = "pd_op.assign_out_"


def types_of(group: Group) -> dict[str, Tensor]:
    """Of every value. The inputs come first, in order of first use."""
    results = {v: tensor for op in group.ops for v, tensor in zip(op.results, op.result_types, strict=True)}
    operands = {
        v: tensor for op in group.ops for v, tensor in zip(op.operands, op.operand_types, strict=True)
    }
    return {value: tensor for value, tensor in operands.items() if value not in results} | results


def inputs_of(group: Group) -> list[str]:
    made = {value for op in group.ops for value in op.results}
    return [value for value in types_of(group) if value not in made]


class Binding:
    """Between the two groups, inputs pair by position and results by op. `swaps` has the exceptions."""

    def __init__(self, program: Program, compiled: Group, own: Group, swaps: Mapping[str, str]) -> None:
        self.compiled, self.own = compiled, own
        self.names, self.types = Names(compiled), types_of(compiled)
        self.own_types = types_of(own)
        self.inputs: dict[str, str] = {}  # by parameter, the compiled group's value
        self.outputs: dict[str, str] = {}  # likewise. For an input that is written in place, its new value
        self.scratch: list[str] = []
        for name, declared in program.parameters.items():
            value = self.names.value_in(name) if re.fullmatch("var(_[0-9]+)?", name) else None
            if not declared.is_pointer:
                continue
            if not value:
                self.scratch.append(name)
            elif type_named(declared.name) is not type_named(DTYPES[self.types[value].dtype].in_code):
                raise self._misfit(f"{name} is {declared.name}, and that value is {self.types[value].dtype}")
            elif value in self.names.makers:
                self.outputs[name] = value
            else:
                self.inputs[name] = value
                self.outputs |= {} if declared.is_const else {name: self._written_to(value)}
        self._require_all_values(program)
        self.own_value = self._pair_values() | dict(swaps)

    @staticmethod
    def _misfit(why: str) -> NoVerdictError:
        return NoVerdictError(f"its parameters do not fit the group's values: {why}")

    def _written_to(self, value: str) -> str:
        writers = [op for op in self.compiled.ops if op.name == _IN_PLACE and op.operands[1:] == (value,)]
        if len(writers) != 1:
            raise self._misfit("an input is not const, and there is not just one op that writes it")
        return writers[0].results[0]

    def _require_all_values(self, program: Program) -> None:
        group = self.compiled
        if set(self.inputs.values()) != set(inputs_of(group)):
            raise self._misfit(f"it takes {len(self.inputs)} of the group's {len(inputs_of(group))} inputs")
        if any(program.parameters[name].is_const for name in (*self.outputs, *self.scratch)):
            raise self._misfit("a const parameter is no input of the group")
        written = [
            op.results[0]
            for op in group.ops
            if op.name == _IN_PLACE and op.operands[1] in self.inputs.values()
        ]
        marked = [op.results[0] for op in group.ops if op.name == YIELD_STORE and op.results]
        if not self.outputs or not {*(group.outputs or marked), *written} <= set(self.outputs.values()):
            raise self._misfit("one of the group's outputs has no parameter")

    def _pair_values(self) -> dict[str, str]:
        ours, theirs = self.compiled, self.own
        results = [[value for op in group.ops for value in op.results] for group in (ours, theirs)]
        if len(results[0]) != len(results[1]) or len(inputs_of(ours)) != len(inputs_of(theirs)):
            raise NoVerdictError("it was compiled for a group with another number of inputs or ops")
        pairs = dict(zip([*inputs_of(ours), *results[0]], [*inputs_of(theirs), *results[1]], strict=True))
        for value in (*self.inputs.values(), *self.outputs.values()):
            if self.types[value].dtype != self.own_types[pairs[value]].dtype:
                raise NoVerdictError("it was compiled for a group whose tensors have other element types")
        return pairs

    def shape(self, value: str, sizes: Mapping[str, int]) -> tuple[int, ...]:
        if (shape := shape_of(self.types[value], sizes)) is None:
            raise NoVerdictError(f"the size of a tensor of {self.types[value]} is unknown")
        return shape

    def own_sizes(self, sizes: Mapping[str, int]) -> dict[str, int]:
        """The sizes of the symbols of the group that ran it, when its inputs have the same shapes."""
        if self.own is self.compiled:
            return dict(sizes)
        own: dict[str, int] = {}
        for value in self.inputs.values():
            tensor, other = self.types[value], self.own_types[self.own_value[value]]
            if not solve(other.dims, self.shape(value, sizes), own):
                raise NoVerdictError(f"it was compiled for an input of {tensor}, and this group has {other}")
            held = zip(tensor.data, other.data, strict=False)
            own |= {
                theirs: sizes[ours] for ours, theirs in held if ours in sizes and SYMBOL.fullmatch(theirs)
            }
        return own
