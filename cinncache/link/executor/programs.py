"""Joins a process's dumps and kernel-key notes into programs: source op to kernel op."""

from itertools import zip_longest

from cinncache.ir.ops import Op
from cinncache.ir.programs import (
    PlacedOp,
    host_function_of,
    integer_attribute,
    kernel_key_of,
    plain_name,
    source_name,
    walk,
)
from cinncache.link.executor.alignment import align
from cinncache.model.traces import Operand, Program, Reason, TracedOp
from cinncache.readers.records.executor import KeyNote
from cinncache.readers.records.ir_dumps import ProgramDump

_MAX_NOTES_PER_OP = 32


def _identity(op: Op) -> int | None:
    """What stays with a kernel op through later passes. Control flow has no `origin_id`."""
    origin_id = integer_attribute(op, "origin_id")
    return op.op_id if origin_id is None else origin_id


def _names(ops: list[PlacedOp]) -> list[str]:
    return [plain_name(source_name(placed.op)) for placed in ops]


class Lowerings:
    """One program is printed six times or more. Each lowering, or unknown executed block, is one."""

    def __init__(self) -> None:
        self.programs: list[Program] = []
        self.source: ProgramDump | None = None  # printed, and not lowered yet
        self.by_id: dict[int, tuple[Program, TracedOp]] = {}
        self._choices: list[TracedOp] = []
        self._choosing: TracedOp | None = None

    def add_note(self, note: KeyNote) -> None:
        op = self._choosing
        if note.subject == "op":
            self._choosing = TracedOp(note.values[0], note.line)
            self._choices.append(self._choosing)
        elif op and note.subject == "kernel":
            op.kernel, op.backend, op.layout, op.dtype = note.values
            self._choosing = None
        elif (
            op
            and len(op.reasons) < _MAX_NOTES_PER_OP
            and Reason(note.subject, note.values[0]) not in op.reasons
        ):
            op.reasons.append(Reason(note.subject, note.values[0]))

    def add_source(self, dump: ProgramDump) -> None:
        self.flush()
        self.source = dump

    def repeats_ids(self, dump: ProgramDump) -> bool:
        """Lowering makes new ops, so an id that is known means that another process is printing."""
        kernel_ops = (placed.op for placed in dump.body if placed.op.op_id is None)
        return any(_identity(op) in self.by_id for op in kernel_ops)

    def hand_over(self, successor: "Lowerings") -> None:
        """The lowering in progress turned out to be another process's."""
        successor.source, successor._choices = self.source, self._choices
        self.source, self._choices = None, []

    def add_lowered(self, dump: ProgramDump) -> list[TracedOp]:
        """Returns the ops of the outermost block."""
        program = Program(dump.line, _flatten(dump.body))
        kernel_ops = walk(dump.body)
        if self.source:
            _join_source(walk(self.source.body), kernel_ops, program.ops)
        chosen = align([plain_name(choice.op) for choice in self._choices], _names(kernel_ops))
        for choice, position in chosen.items():
            program.ops[position].reasons = self._choices[choice].reasons
        for placed, op in zip(kernel_ops, program.ops, strict=True):
            for number in (_identity(placed.op), placed.op.op_id):
                if number is not None:
                    self.by_id[number] = (program, op)
        self.source, self._choices, self._choosing = None, [], None
        self.programs.append(program)
        return [op for op in program.ops if not op.depth]

    def add_executed(self, dump: ProgramDump) -> tuple[Program, list[TracedOp]]:
        """The block that an interpreter is about to run: of a known program, or of a new one."""
        known = [self._known(placed.op) for placed in dump.body]
        program = next((found[0] for found in known if found), None)
        if program is None or 2 * known.count(None) > len(known):
            ops = self.add_lowered(dump)
            program = self.programs[-1]
        else:
            ops = [
                found[1] if found else self._add_late(program, placed)
                for placed, found in zip(dump.body, known, strict=True)
            ]
        for placed, op in zip(dump.body, ops, strict=True):
            op.executed_as = source_name(placed.op)
        return program, ops

    def _known(self, op: Op) -> tuple[Program, TracedOp] | None:
        number = _identity(op)
        found = self.by_id.get(number) if number is not None else None
        if found and plain_name(found[1].op) == plain_name(source_name(op)):
            return found
        return None

    def _add_late(self, program: Program, placed: PlacedOp) -> TracedOp:
        """An op that a pass made after lowering."""
        op = _describe(placed, 0, {})
        program.ops.append(op)
        if (number := _identity(placed.op)) is not None:
            self.by_id[number] = (program, op)
        return op

    def flush(self) -> None:
        """Keep what was printed of a lowering whose result never was."""
        if self.source:
            ops = _flatten(self.source.body)
            for placed, op in zip(walk(self.source.body), ops, strict=True):
                op.source_id = placed.op.op_id
            self.programs.append(Program(self.source.line, ops))
        elif self._choices:
            self.programs.append(Program(self._choices[0].line, self._choices, printed=False))
        self.source, self._choices, self._choosing = None, [], None


def _join_source(source_ops: list[PlacedOp], kernel_ops: list[PlacedOp], ops: list[TracedOp]) -> None:
    """A phi kernel's `origin_id` is its own id. Other ops carry their source's, and so are anchors."""
    source_names, kernel_names = _names(source_ops), _names(kernel_ops)
    by_id = {placed.op.op_id: position for position, placed in enumerate(source_ops)}
    anchors = [
        (by_id[op.origin_id], position)
        for position, op in enumerate(ops)
        if op.origin_id is not None
        and op.origin_id in by_id
        and source_names[by_id[op.origin_id]] == kernel_names[position]
    ]
    for source, position in align(source_names, kernel_names, anchors).items():
        ops[position].op, ops[position].source_id = source_ops[source].op.name, source_ops[source].op.op_id


def _flatten(body: list[PlacedOp]) -> list[TracedOp]:
    """The ops in the order of `walk`."""
    ops: list[TracedOp] = []
    producers: dict[str, int] = {}

    def add(block: list[PlacedOp], depth: int, region: str | None) -> None:
        for placed in block:
            ops.append(_describe(placed, depth, producers))
            ops[-1].opens = region if placed is block[0] else None
            producers.update(dict.fromkeys(placed.op.results, len(ops) - 1))
            for number, inner in enumerate(placed.regions):
                add(
                    inner,
                    depth + 1,
                    ("else" if number else "then") if placed.op.name == "pd_op.if" else "body",
                )

    add(body, 0, None)
    return ops


def _describe(placed: PlacedOp, depth: int, producers: dict[str, int]) -> TracedOp:
    op = placed.op
    backend, layout, dtype = kernel_key_of(op)
    types = [str(tensor) for tensor in op.operand_types]  # none for an op with a region
    return TracedOp(
        source_name(op),
        placed.line,
        depth,
        origin_id=integer_attribute(op, "origin_id"),
        kernel=op.attribute("kernel_name"),
        backend=backend,
        layout=layout,
        dtype=dtype,
        inputs=[Operand(text, producers.get(value)) for value, text in zip_longest(op.operands, types)],
        outputs=[Operand(str(tensor)) for tensor in op.result_types],
        host_function=host_function_of(op),
        check=op.attribute("fn_name"),
    )
