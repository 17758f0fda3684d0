"""Evaluates a group's ops in float64, with a bound on the error of each element."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from cinncache.execute.bounds import Array, Bounded, Step, compact, numpy_type
from cinncache.execute.calls import NotLiteralError, bool_literal, float_literal, int_literal, ints_literal
from cinncache.execute.ops import FIELD, NEEDLESS, OPS
from cinncache.execute.sizes import size_of
from cinncache.ir.brackets import read_whole_list
from cinncache.ir.computation import GENERATE_SHAPE, YIELD_STORE, arithmetic_attributes
from cinncache.ir.dims import Dim, parse_attribute_dim
from cinncache.ir.dtypes import DTYPES, EPSILONS
from cinncache.ir.expr import DIM_FUNCTIONS, Expr, Operation, evaluate
from cinncache.ir.groups import Group
from cinncache.ir.ops import Op, unquoted
from cinncache.ir.tensors import Tensor
from cinncache.model.verdicts import LimitError, NoVerdictError

MOST_BYTES = 6 << 30
_CUT_DIGITS = 5e-6  # what the six digits of a print may hide
_LEAST_CUT_INTEGER = 10**5


def require_known_ops(group: Group) -> None:
    for op in group.ops:
        if op.name not in OPS and op.name not in (YIELD_STORE, GENERATE_SHAPE):
            raise NoVerdictError(f"the op {op.name[:60]} is not modelled")
        for tensor in (*op.operand_types, *op.result_types[:1]):
            if tensor.dtype not in DTYPES:
                raise NoVerdictError(f"the element type {tensor.dtype[:60]} of {op.name} is not modelled")


def shape_of(tensor: Tensor, sizes: Mapping[str, int]) -> tuple[int, ...] | None:
    """None if the print, or these sizes, do not tell."""
    try:
        shape = tuple(size_of(dim, sizes) for dim in tensor.dims)
    except (ArithmeticError, KeyError):
        return None
    return shape if min(shape, default=0) >= 0 else None


def _integers(text: str) -> list[int]:
    return [int(item) for item in re.findall("-?[0-9]+", ints_literal(text))]


class Reference:
    """`literals` are the kernel's numbers. They have nine digits, where the print has six."""

    def __init__(self, group: Group, literals: Iterable[int | float] = ()) -> None:
        require_known_ops(group)
        self.group = group
        self._literals: dict[str, list[int | float]] = {}
        for number in sorted({abs(number) for number in literals}):
            self._literals.setdefault(f"{number:g}", []).append(number)
        self._last_use = {value: at for at, op in enumerate(group.ops) for value in op.operands}

    def results(
        self,
        inputs: Mapping[str, Array],
        sizes: Mapping[str, int],
        depth: int = 1,
        *,
        keeps_ties: bool = False,
    ) -> Iterator[tuple[Op, str, Bounded]]:
        """Each result in op order. It is dropped after its last use. May raise BadInputsError."""
        values: dict[str, Bounded] = {}
        for at, op in enumerate(self.group.ops):
            for name, tensor in zip(op.operands, op.operand_types, strict=True):
                if name not in values and name in inputs:
                    array = (
                        inputs[name].reshape([1] * len(tensor.dims))
                        if inputs[name].size == 1
                        else inputs[name]
                    )
                    values[name] = Bounded(array.astype(np.float64) if tensor.dtype in EPSILONS else array)
            try:
                with np.errstate(all="ignore"):
                    results = self._results_of(
                        op, [values[name] for name in op.operands], sizes, depth, keeps_ties
                    )
            except LimitError:
                raise
            except (NoVerdictError, ValueError, LookupError, TypeError, ArithmeticError) as error:
                what = (
                    f"an attribute is not {error}" if isinstance(error, NotLiteralError) else str(error)[:200]
                )
                raise NoVerdictError(f"{op.name} could not be evaluated: {what}") from None
            for name in op.operands:
                if self._last_use[name] == at:
                    values.pop(name, None)
            for name, result in zip(
                op.results, results, strict=False
            ):  # an old reshape has a second, unused one
                if name in self._last_use:
                    values[name] = result
                yield op, name, result
            if (
                sum(compact(array).nbytes for x in values.values() for array in x if array is not None)
                > MOST_BYTES
            ):
                raise LimitError(f"its values are past the limit of {MOST_BYTES >> 30} GiB at one time")

    def _results_of(
        self, op: Op, operands: list[Bounded], sizes: Mapping[str, int], depth: int, keeps_ties: bool
    ) -> list[Bounded]:
        if op.name == YIELD_STORE:
            return operands
        result = op.result_types[0]
        if op.name == GENERATE_SHAPE:
            dims = np.array(_generated_shape(op, operands), numpy_type(result.dtype))
            return [Bounded(dims if result.dims else dims.reshape(()))]
        printed = dict(arithmetic_attributes(op.name, op.attributes))
        fields = [field for field in FIELD.findall(OPS[op.name].call) if field[1]]
        if unused := sorted(printed.keys() - NEEDLESS - {field[1] for field in fields}):
            raise NoVerdictError(f"its attribute {unused[0][:40]} is not modelled")
        attributes = {
            name: self._attribute(op, kind, printed[name] if name in printed or not default else default)
            for _, name, kind, default in fields
            if kind != "dtype"
        }
        axes = _integers(printed["broadcast_axes"]) if "broadcast_axes" in printed else None
        step = Step(result.dtype, shape_of(result, sizes), axes, depth, keeps_ties)
        computed = OPS[op.name].meaning(step, *operands, **attributes)
        results = computed if isinstance(computed, list) else [computed]
        return [
            Bounded(np.asarray(x.value), None if x.error is None else np.asarray(x.error)) for x in results
        ]

    def _attribute(self, op: Op, kind: str, text: str) -> Any:
        if kind == "number":
            return self._number(op, text)
        if kind == "ints":
            return _integers(text)
        return bool_literal(text) == "True" if kind == "bool" else int(int_literal(text))

    def _number(self, op: Op, text: str) -> Bounded:
        """With the digits of the kernel's literal that prints the same, if there is one."""
        float_literal(text)  # raises unless it is a number
        value = float(text == "true") if text in ("true", "false") else float(text)
        result, size = op.result_types[0], abs(value)
        alike = self._literals.get(f"{size:g}", [])
        if not math.isfinite(size) or (
            size.is_integer() and size < _LEAST_CUT_INTEGER and alike in ([], [size])
        ):
            return Bounded(np.asarray(value))
        if result.dtype in EPSILONS or result.dtype == "b":
            if not alike:
                return Bounded(np.asarray(value), np.asarray(size * _CUT_DIGITS))
            spread = np.asarray(float(alike[-1] - alike[0]))
            return Bounded(np.asarray(math.copysign(alike[0], value)), spread if spread else None)
        # The data of a `full` has every digit of an integer.
        held = [int(item) for item in result.data[:1] if re.fullmatch("-?[0-9]{1,19}", item)]
        whole = [abs(n) for n in held if op.name == "pd_op.full" and f"{n:g}" == f"{value:g}"] or alike
        if size < _LEAST_CUT_INTEGER * 10:
            return Bounded(np.asarray(int(value)))
        if len(whole) != 1:
            raise NoVerdictError(f"the print has only six digits of the integer {text}")
        return Bounded(np.asarray(min(int(whole[0]), 2**63 - 1) if value > 0 else -int(whole[0]), np.int64))


def _generated_shape(op: Op, operands: list[Bounded]) -> list[int]:
    """Its symbols are its own, and mean what its bindings say."""
    sizes = {}
    for binding in read_whole_list(op.attribute("symbol_bindings") or "[]"):
        kind, symbol, position, index = map(unquoted, read_whole_list(binding))
        operand = operands[int(position)].value
        sizes[symbol] = int(
            {"ShapeSymbolBinding": operand.shape, "DataSymbolBinding": operand.flat}[kind][int(index)]
        )
    dims = read_whole_list(op.attribute("output_dim_exprs") or "[]")
    return [evaluate(_expression(parse_attribute_dim(dim)), sizes) for dim in dims]


def _expression(dim: Dim) -> Expr:
    if isinstance(dim, str):
        return int(dim) if dim.lstrip("-").isdecimal() else dim
    if dim[0] not in (*DIM_FUNCTIONS, "Negative"):
        raise NoVerdictError(f"a dim of the kind {dim[0][:40]} is not modelled")
    return Operation("NEG" if dim[0] == "Negative" else dim[0].upper(), tuple(map(_expression, dim[1])))
