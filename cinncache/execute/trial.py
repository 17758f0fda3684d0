"""One launch of a kernel on one set of inputs, judged against the reference."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import get_args

import numpy as np

from cinncache.execute.binding import Binding
from cinncache.execute.blame import Watcher, computes
from cinncache.execute.bounds import Array, Bounded, unit
from cinncache.execute.cuda.interpreter import run
from cinncache.execute.cuda.memory import Buffer, Global, Parts
from cinncache.execute.cuda.syntax import Program
from cinncache.execute.cuda.threads import Launch
from cinncache.execute.cuda.values import type_named
from cinncache.execute.reference import Reference
from cinncache.ir.dtypes import EPSILONS
from cinncache.ir.ops import Op
from cinncache.ir.variables import Names
from cinncache.model.verdicts import MOST_ELEMENTS, Finding, FindingKind, NoVerdictError

_LOOSEST = 0.25  # an element whose bound is a larger share of a usual value is not judged
_NEGLIGIBLE = 1e-3  # inputs are near 1, so such a bound also judges a result that should be zero
_MOST_SEEN_ELEMENTS = 1 << 16
_MOST_GRID = (2**31 - 1, 65535, 65535)
_MOST_THREADS = 1024


def launch_fault(launch: Launch, program: Program) -> str | None:
    """Why CUDA would refuse it."""
    if not all(0 < size <= most for size, most in zip(launch.grid, _MOST_GRID, strict=True)):
        return f"a grid of {launch.grid} cannot be launched"
    most = min(program.most_threads or _MOST_THREADS, _MOST_THREADS)
    if min(launch.block) < 1 or launch.threads > most:
        return f"a block of {launch.block} cannot be launched: it may have {most:,} threads"
    return None


class Trial:
    def __init__(self, program: Program, binding: Binding, sizes: Mapping[str, int], launch: Launch) -> None:
        self._program, self._binding, self._sizes, self.launch = program, binding, sizes, launch
        self.judged: dict[str, float] = {}  # by output: the share of its elements
        self.rounding: dict[str, tuple[float, float]] = {}  # by output: as seen, and its bound

    @property
    def findings(self) -> list[Finding]:
        return [self.launch.findings[kind] for kind in get_args(FindingKind) if kind in self.launch.findings]

    def _buffers(self, inputs: Mapping[str, Array]) -> dict[str, Buffer]:
        binding, buffers = self._binding, {}
        for name, value in (binding.outputs | binding.inputs).items():
            declared = self._program.parameters[name]
            data = (
                inputs[value].flatten() if name in binding.outputs and value in inputs else inputs.get(value)
            )
            size = math.prod(binding.shape(value, self._sizes))
            buffers[name] = Global(
                name,
                type_named(declared.name),
                size,
                None if data is None else data.ravel(),
                is_const=declared.is_const,
            )
            buffers[name].is_result = name in binding.outputs
        return {**buffers, **{name: self._scratch(name) for name in binding.scratch}}

    def _scratch(self, name: str) -> Buffer:
        """Its size is not printed. A grid reduction needs its result once for each row of blocks."""
        kind, value = type_named(self._program.parameters[name].name), self._binding.names.value_in(name)
        size = math.prod(self._binding.shape(value, self._sizes)) if value else self.launch.grid[0]
        size = 2 * size * self.launch.grid[1] + 4096
        size = size if self.launch.is_sample else min(size, 2 * MOST_ELEMENTS)
        if kind.parts:
            return Parts(name, kind, size)
        buffer = Global(
            name,
            kind,
            size,
            np.zeros(size, kind.dtype) if name == "semaphore" and not self.launch.is_sample else None,
        )
        buffer.size_is_known = False
        return buffer

    def run(self, inputs: Mapping[str, Array], watcher: Watcher | None) -> dict[str, Global]:
        """`inputs` are by the compiled group's values. Returns the outputs, by parameter."""
        buffers = self._buffers(inputs)
        outputs = {name: own for name in self._binding.outputs if isinstance(own := buffers[name], Global)}
        if fault := launch_fault(self.launch, self._program):
            self._report(Finding("unwritten", f"{fault}, so no output is written", 1, next(iter(outputs))))
            return outputs
        run(self._program, self.launch, buffers, self._sizes, watcher)
        for name, buffer in outputs.items():
            if not self.launch.is_sample:
                missing = buffer.size - (0 if buffer.writes is None else np.count_nonzero(buffer.writes))
            else:
                missing = 0 if buffer.was_stored or self.launch.may_have_missed_a_store else buffer.size
            if missing:
                first = 0 if buffer.writes is None else int(buffer.writes.argmin())
                message = f"{missing:,} of the {buffer.size:,} elements of {name} are never written"
                self._report(Finding("unwritten", message, self._line_of_store(name), name, first))
        return outputs

    def _report(self, finding: Finding) -> None:
        self.launch.findings.setdefault(finding.kind, finding)

    def _line_of_store(self, name: str) -> int:
        """The last line that stores to it, or to another name for it. Else its declaration."""
        text = self._program.text
        names = "|".join([name, *re.findall(rf"\* ?(\w+) = {name};", text)])
        found = [*re.finditer(rf"^\s*?(?:{names})\[", text, re.MULTILINE)] or [
            *re.finditer(rf"\b{name}\b", text)
        ][:1]
        return text.count("\n", 0, found[-1].end())

    def judge(self, inputs: Mapping[str, Array], reference: Reference, *, keeps_ties: bool) -> None:
        """Runs it, and compares its outputs and its reductions. May raise BadInputsError."""
        binding, watcher = self._binding, Watcher(self._binding)
        outputs = self.run(inputs, watcher)
        has_garbage = self.launch.findings.keys() & {"overflow", "out-of-bounds", "uninitialized"}
        compiled_value = {own: value for value, own in binding.own_value.items()}
        wrong: tuple[str, Finding] | None = None
        inner: tuple[str, Finding] | None = None

        def results() -> Iterator[tuple[Op, str, Bounded]]:
            own_inputs = {binding.own_value[value]: array for value, array in inputs.items()}
            sizes = binding.own_sizes(self._sizes)
            return reference.results(own_inputs, sizes, self.launch.longest_loop, keeps_ties=keeps_ties)

        with np.errstate(all="ignore"):
            for _, own, expected in results():  # to its end, since the inputs may turn out to be bad
                for name in (
                    name for name, value in binding.outputs.items() if binding.own_value[value] == own
                ):
                    if not has_garbage and not wrong and (finding := self._compare(outputs[name], expected)):
                        wrong = own, finding
                if not (self.launch.findings or inner or wrong) and own in compiled_value:
                    finding = _compare_variable(watcher, compiled_value[own], expected)
                    inner = (own, finding) if finding else None
            if found := wrong or inner:
                self._report(found[1])
                self._find_op(*found, inputs, results())

    def _compare(self, buffer: Global, expected: Bounded) -> Finding | None:
        name, dtype = buffer.name, self._binding.types[self._binding.outputs[buffer.name]].dtype
        if expected.value.size != buffer.size:
            raise NoVerdictError(
                f"the ops give {list(expected.value.shape)} for {name}, which has {buffer.size:,} elements"
            )
        if buffer.writes is None:
            return None
        value, actual = expected.value, buffer.data.reshape(expected.value.shape)
        size = np.abs(value, dtype=np.float64)
        bound = np.broadcast_to(expected.slack, value.shape)
        apart = np.abs(actual.astype(np.float64) - value)
        if dtype in EPSILONS:
            bound = bound + unit(dtype, 2) * size
            is_known = np.isfinite(bound)
            usual = size.mean(where=is_known) if is_known.any() else 0
            is_judged = bound <= np.maximum(_LOOSEST * np.maximum(size, usual), _NEGLIGIBLE)
            is_bad = ~(apart <= bound) & is_known
            if not is_known.all():  # a mask's infinity. Its sign may be that of a zero, so it is not compared
                is_mask = np.isinf(value) & (expected.slack == 0)
                is_bad, is_judged = (
                    is_bad | (is_mask & (np.abs(actual) < 6e4)),
                    (is_judged & is_known) | is_mask,
                )
        else:
            is_judged, is_bad = bound < 1, (actual != value) & (bound < np.maximum(apart, 1))
        self.judged[name] = np.count_nonzero(is_judged) / value.size
        if not (is_bad := is_bad.ravel() & (buffer.writes != 0)).any():
            if dtype in EPSILONS:
                some = slice(None, None, value.size // _MOST_SEEN_ELEMENTS | 1)
                scale = np.where(is_judged.flat[some], 1 + size.flat[some], np.nan)
                seen, most = (
                    float(np.fmax.reduce(x.flat[some] / scale, initial=0))
                    for x in (np.asarray(apart), np.asarray(bound))
                )
                self.rounding[name] = seen, most
            return None
        at = int(is_bad.argmax())
        got, wanted, allowed = (array.flat[at].item() for array in (actual, value, np.asarray(bound)))
        message = (
            f"element {at:,} of {name} is {got:.9g}, and should be {wanted:.9g}"
            + (f" within {allowed:.2g}" if allowed else "")
            + f"; {np.count_nonzero(is_bad):,} of {value.size:,} are off"
        )
        block, thread = self.launch.place(buffer.writer_of(at) or 0)
        line = self._line_of_store(name)
        return Finding(
            "value", message, line, name, at, block, thread, actual=got, expected=wanted, bound=allowed
        )

    def _find_op(
        self,
        wrong: str,
        finding: Finding,
        inputs: Mapping[str, Array],
        results: Iterator[tuple[Op, str, Bounded]],
    ) -> None:
        """Runs it again, and keeps the values of all expressions. A right result clears its operands."""
        binding, launch = self._binding, self.launch
        watcher, names = Watcher(binding, everything=True), Names(binding.own)
        again = Launch(launch.grid, launch.block, launch.shared_bytes, seed=launch.seed)
        Trial(self._program, binding, self._sizes, again).run(inputs, watcher)
        compiled_value = {own: value for value, own in binding.own_value.items()}
        suspects, differing, cleared = names.upstream(wrong), [], set()
        for op, own, expected in results:
            if own in suspects and computes(op.name):
                if (value := compiled_value.get(own, "")) in watcher.variables:
                    differs = watcher.missing_from_variable(value, expected) is not None
                elif watcher.has_everything:
                    differs = not watcher.has_computed(expected)
                else:
                    continue
                if differs:
                    differing.append(own)
                elif len(np.unique(expected.value.flat[:_MOST_SEEN_ELEMENTS])) > 2:  # else it proves little
                    cleared |= names.upstream(own)
        certain = [own for own in differing if compiled_value.get(own) in watcher.variables]
        first = next((own for own in differing if own not in cleared or own in certain), wrong)
        if first in names.numbers:
            finding.op_number = number = names.numbers[first]
            finding.op = next(names.makers[own].name for own, n in names.numbers.items() if n == number)
            finding.offset = self._line_of_op(
                compiled_value.get(first, ""), compiled_value[wrong], watcher, finding.offset
            )

    def _line_of_op(self, value: str, wrong: str, watcher: Watcher, otherwise: int) -> int:
        """An op may be computed in several lines. This is one on the way to the wrong value."""
        if value in watcher.variables:
            return watcher.variables[value][1]
        names = self._binding.names
        lines = names.ops_by_line(self._program.text)
        on_the_way = {names.numbers.get(own) for own in names.upstream(wrong)}
        own = [at for at, ops in lines.items() if names.numbers.get(value) in ops and ops[-1] in on_the_way]
        return otherwise if otherwise in own or not own else own[0]


def _compare_variable(watcher: Watcher, value: str, expected: Bounded) -> Finding | None:
    if (at := watcher.missing_from_variable(value, expected)) is None:
        return None
    name, line = watcher.variables[value]
    wanted, allowed = (
        expected.value.flat[at].item(),
        float(np.broadcast_to(expected.slack, expected.value.shape).flat[at]),
    )
    message = (
        f"element {at:,} of the reduction in {name} should be {wanted:.9g}, and no thread has that. "
        "On these inputs, no output shows it"
    )
    return Finding("value", message, line, name, at, expected=wanted, bound=allowed)
