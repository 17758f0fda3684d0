"""Joins a process's begin and done records to its ops, keeping counts and not runs."""

from collections import Counter, defaultdict

from msgspec.structs import replace

from cinncache.ir.programs import plain_name
from cinncache.link.executor.alignment import align
from cinncache.link.executor.programs import Lowerings
from cinncache.model.traces import KernelRun, Operand, Program, Seen, Tensors, Trace, TracedOp, Unfinished
from cinncache.readers.facts import Extracted
from cinncache.readers.records.crashes import Crash
from cinncache.readers.records.exceptions import InstructionFailed
from cinncache.readers.records.executor import (
    InstructionList,
    KeyNote,
    LateTensors,
    NextOp,
    Parameters,
    PrintedOp,
    Step,
)
from cinncache.readers.records.ir_dumps import ProgramDump

MAX_STATES = 16
_MAX_CACHED_STEPS = 1 << 15
_NEVER_DONE = "builtin_combine_instruction"

_Slot = tuple[int, str]  # an instruction's index and name, which restart in every interpreter
_Target = tuple[TracedOp, Seen | None]


class Runs:
    def __init__(self) -> None:
        self.lowerings = Lowerings()
        self._trace = Trace()
        self._unlisted: list[tuple[Program, list[TracedOp]]] = []  # blocks awaiting their instruction list
        self._claims: defaultdict[_Slot, dict[frozenset[str], list[TracedOp]]] = defaultdict(dict)
        self._loose: dict[_Slot, TracedOp] = {}
        self._uncertain: dict[int, TracedOp] = {}
        self._targets: dict[Step, _Target] = {}
        self._running: dict[tuple[int | None, int, str], tuple[int, Step, TracedOp]] = {}
        self._without_tensors: dict[int | None, tuple[int, Step, TracedOp]] = {}
        self._next_op: dict[int | None, NextOp] = {}
        self._printed: dict[int | None, int | None] = {}
        self._parameters: dict[int, Parameters] = {}
        self._variable_names: dict[str, str] = {}
        self._kernel_runs: Counter[KernelRun] = Counter()

    def add(self, fact: Extracted, thread: int | None) -> None:
        match fact:
            case KernelRun():
                self._kernel_runs[fact] += 1
            case NextOp():
                self._next_op[thread] = fact
            case LateTensors() if thread in self._without_tensors:
                self._add_late_tensors(fact.tensors, thread)
            case KeyNote():
                self.lowerings.add_note(fact)
            case ProgramDump(role="source"):
                self.lowerings.add_source(fact)
            case ProgramDump(role="kernel"):
                self.lowerings.add_lowered(fact)
            case ProgramDump():
                self._unlisted = [*self._unlisted[-8:], self.lowerings.add_executed(fact)]
            case InstructionList():
                self._add_instructions(fact)
            case PrintedOp():
                self._printed[thread] = fact.origin_id
            case Parameters() if (origin_id := self._printed.pop(thread, None)) is not None:
                self._parameters[origin_id] = fact
            case Crash():
                self._trace.crash = fact.message

    def _add_instructions(self, listing: InstructionList) -> None:
        """Two threads may print at once, so the list belongs to the waiting block that it fits."""
        names = [plain_name(instruction.name) for instruction in listing.instructions]
        fits = [
            align(names, [plain_name(op.executed_as or op.op) for op in ops]) for _, ops in self._unlisted
        ]
        best = max(range(len(fits)), key=lambda i: (len(fits[i]), i), default=None)
        if best is None or 2 * len(fits[best]) < len(names):
            return
        program, ops = self._unlisted.pop(best)
        program.listed = True
        for position, op_position in fits[best].items():
            instruction, op = listing.instructions[position], ops[op_position]
            op.instruction, op.executed_as, op.runs = instruction.index, instruction.name, op.runs or 0
            rivals = self._claims[instruction.index, instruction.name].setdefault(instruction.variables, [])
            if not any(rival is op for rival in rivals):
                rivals.append(op)
        if self._parameters:
            self._variable_names.update(listing.variables)
        self._targets.clear()

    def add_step(self, step: Step, thread: int | None, line: int) -> None:
        """The hot path: a dictionary lookup and some counting."""
        key = (thread, step.index, step.name)
        if step.done:
            begun = self._running.pop(key, None)
            op, seen = self._targets.get(step) or self._target(step, line)
            if begun and begun[2] is not op:
                op, seen = begun[2], self._seen(begun[2], step)
            op.finished += 1
        else:
            announced = self._announced(step, thread) if self._next_op else None
            op, seen = announced or self._targets.get(step) or self._target(step, line)
            op.runs = (op.runs or 0) + 1
            self._trace.runs[step.name] = self._trace.runs.get(step.name, 0) + 1
            self._running[key] = (line, step, op)
        if seen:
            seen.count += 1
        elif not step.tensors:
            self._without_tensors[thread] = (line, step, op)

    def _announced(self, step: Step, thread: int | None) -> _Target | None:
        announced = self._next_op.pop(thread, None)
        found = (
            self.lowerings.by_id.get(announced.op_id) if announced and announced.index == step.index else None
        )
        if not found or plain_name(found[1].op) != plain_name(step.name):
            return None
        found[1].instruction = step.index
        return found[1], self._seen(found[1], step)

    def _target(self, step: Step, line: int) -> _Target:
        """Begin records do not name their interpreter, but their variables tell most apart."""
        claims = self._claims.get((step.index, step.name), {})
        variables = (*step.tensors.inputs, *step.tensors.outputs) if step.tensors else ()
        names = frozenset(variable.name for variable in variables)
        rivals = claims.get(names)
        if rivals is None:
            shared = {expected: len(expected & names) for expected in claims}
            most = max(shared.values(), default=0)
            if names and not most and all(claims):
                most = -1  # some interpreter whose list was not printed
            rivals = list(
                {id(op): op for key in claims if shared[key] == most for op in claims[key]}.values()
            )
        if len(rivals) == 1:
            op = rivals[0]
        else:
            self._uncertain.update((id(rival), rival) for rival in rivals)
            op = self._loose.setdefault(
                (step.index, step.name), TracedOp(step.name, line, instruction=step.index)
            )
        if len(self._targets) > _MAX_CACHED_STEPS:
            self._targets.clear()
        target = self._targets[step] = (op, self._seen(op, step))
        return target

    @staticmethod
    def _seen(op: TracedOp, step: Step) -> Seen | None:
        if step.runs_on and step.runs_on not in op.threads and len(op.threads) < MAX_STATES:
            op.threads.append(step.runs_on)
        if not step.tensors:
            return None
        states = op.after if step.done else op.before
        seen = next((seen for seen in states if seen.tensors == step.tensors), None)
        if not seen and len(states) < MAX_STATES:
            states.append(seen := Seen(step.tensors))
        op.more_states |= not seen
        return seen

    def _add_late_tensors(self, tensors: Tensors, thread: int | None) -> None:
        line, step, op = self._without_tensors.pop(thread)
        step = replace(step, tensors=tensors)
        if seen := self._seen(op, step):
            seen.count += 1
        if not step.done:
            self._running[thread, step.index, step.name] = (line, step, op)

    def stop(self, failed: InstructionFailed, thread: int | None) -> tuple[Step, TracedOp] | None:
        """The begin record of the instruction that failed on this thread, and its op."""
        keys = [key for key in self._running if key[0] == thread and key[2] == failed.name]
        key = next((key for key in reversed(keys) if failed.instruction in (key[1], None)), None)
        return self._running.pop(key)[1:] if key else None

    def finish(self) -> Trace | None:
        trace = self._trace
        self.lowerings.flush()
        trace.programs = self.lowerings.programs
        for program in trace.programs:
            for op in program.ops:
                if program.listed and op.depth and op.executed_as is None:
                    op.runs = 0  # a branch never taken prints no block
                if id(op) in self._uncertain:
                    op.runs = None
                if op.origin_id in self._parameters:
                    self._name_parameters(op, self._parameters[op.origin_id])
        if self._loose:
            loose = sorted(self._loose.values(), key=lambda op: op.line)
            trace.programs.append(Program(loose[0].line, loose, printed=False))
        trace.unfinished = [
            Unfinished(line, step.index, step.name, step.runs_on, step.tensors)
            for line, step, _ in self._running.values()
            if step.name != _NEVER_DONE
        ]
        trace.kernel_runs = list(self._kernel_runs.items())
        return trace if trace != Trace() else None

    def _name_parameters(self, op: TracedOp, parameters: Parameters) -> None:
        inputs, outputs = (
            self._roles(op.inputs, parameters.inputs),
            self._roles(op.outputs, parameters.outputs),
        )
        for seen in (*op.before, *op.after):
            seen.tensors = Tensors(
                seen.tensors.place,
                tuple([replace(v, parameter=inputs.get(v.name)) for v in seen.tensors.inputs]),
                tuple([replace(v, parameter=outputs.get(v.name)) for v in seen.tensors.outputs]),
            )

    def _roles(self, operands: list[Operand], named: tuple[tuple[str, str | None], ...]) -> dict[str, str]:
        """Name the operands. Returns each variable's parameters: it may be passed twice."""
        for operand, (parameter, address) in zip(operands, named, strict=False):
            operand.parameter = parameter if address else None
        roles = defaultdict(list)
        for parameter, address in named:
            roles[self._variable_names.get(address or "", "")].append(parameter)
        return {variable: ", ".join(names) for variable, names in roles.items()}
