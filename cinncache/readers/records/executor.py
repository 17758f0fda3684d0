"""The interpreter's records: its instructions and their runs, parameter names, and kernel keys."""

import re
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from cinncache.advice import Setting
from cinncache.model.traces import KernelRun, Tensors, Variable
from cinncache.readers.facts import Extracted, Fact, Notes, one_line, reads, reads_line, text_of
from cinncache.readers.logs.glog import CUT_LENGTHS
from cinncache.readers.logs.records import Record

KeySubject = Literal["op", "kernel", "backend", "layout", "dtype", "note"]
_MAX_RECORD_BYTES = 30_000
_MAX_LIST_LINES = 1_000_000
_STEP = re.compile(
    rb"(begin|done): RunInstructionBase OP id:(\d{1,9}) name:(\S+)(?: type:(\S+) runs on (\S*))?"
)
_TENSORS = re.compile(r"(Place\([^)]{0,40}\)) Op\(\S+\), inputs:(.*?)(?:, outputs:(.*))?$")
_VARIABLE = re.compile(
    r"(?<=[{ ])([^\s{}]+):\[dtype=([^;]*);place=([^;]*);dim=([^;]*);"
    r"(?:lod=[^;]*;)?(?:row_size=([0-9]{1,9});)?"
)
_DIM = re.compile(r"-?[0-9]{1,19}")
_LIST_HEADING = re.compile(rb"(?<!=)=+ The instruction executed by")
_INSTRUCTION = re.compile(r"([0-9]{1,9}):[\s()0-9]*= (\S+)")
_VARIABLE_ID = re.compile(r"\( ([0-9]+) \)")
_VARIABLE_ROW = re.compile(r"([0-9]+) -> (\S+) -> (\w+)")
_ORIGIN_ID = re.compile(rb"[{,]origin_id:(?:\(Int64\))?(\d{1,18})")
_PARAMETERS = re.compile(r"Variable: \((.*?)\) = [^(]+\((.*)\)")
_PARAMETER = re.compile(r"(.*?)(?:\[(\w+)\])?")
reads_line(
    rb": thread_id=",
    r"run (\S+): thread_id=(\w+), backend=([^\s,]+)(?:, use_cudnn=(true|false), stream=(\w+))?",
    lambda _, op, thread, place, cudnn, stream: KernelRun(
        op, place, cudnn and cudnn == "true", thread, stream
    ),
)
_OP_NAME = re.compile(r"op name (\S+)")
_SELECTED = re.compile(r"\[(\S+)\] selected kernel\(is_valid: \d ?\): \((\w+), ([^,]+), (\w+)\)")
# Message, what it decides, and how to say it.
_REASONS: list[tuple[str, KeySubject, str]] = [
    (r"Infer kernel data_type: \[(?!Undefined)(\w+)\] from yaml", "dtype", "the op's definition gives {}"),
    (r"Infer kernel backend: \[(?!Undefined)(\w+)\] from yaml", "backend", "the op's definition gives {}"),
    (r"Infer kernel backend: \[(\w+)\] when", "backend", "{}, the program's place: no tensor inputs"),
    (r"Update kernel backend set from owner op \((\w+)\): (\w+)", "backend", "an input's {} is on {}"),
    (r"Infer kernel backend from op operands", "backend", "from the operands"),
    (r"Infer kernel layout from op operands", "layout", "from the operands"),
    (r"Infer kernel data_type from op operands", "dtype", "from the operands"),
    (r"Kernel backend cannot be inferr?ed", "backend", "the program's place: the operands do not tell"),
    (r"kernel backend must be on CPU", "backend", "fell back to CPU"),
    (r"kernel backend must be on GPU", "backend", "fell back from GPUDNN to GPU"),
    (r"Disable kernel backend: (\w+)", "backend", "an input rules out {}"),
    (r"promote kernel DataType: ?(\w+)", "dtype", "promoted to {}"),
    (r"LoadCombineOp's kernel data type", "dtype", "always float32 for load_combine"),
    (r"input \((\d+)\) doesn't have TensorArr", "note", "input {} is a tensor attribute and is ignored"),
    (r"input \((\d+)\) is NULL", "note", "optional input {} is absent"),
    (r"(\w+) doesn't need a kernel", "note", "{} needs no kernel"),
    (r"Handle Special Op", "note", "a special op: it has no kernel"),
    (r"Skip FeedOp", "note", "this feed is skipped"),
]


class Instruction(Struct, frozen=True, array_like=True):
    index: int
    name: str
    variables: frozenset[str]


class InstructionList(Fact, frozen=True, tag="instruction list"):
    """The instructions of one interpreter, and its variables' names by address."""

    instructions: tuple[Instruction, ...]
    variables: dict[str, str]


class InterpreterCreated(Fact, frozen=True, tag="interpreter created"):
    pass


class KeyNote(Fact, frozen=True, tag="key note"):
    """A step in choosing an op's kernel. `op` opens the notes on an op, and `kernel` closes them."""

    subject: KeySubject
    values: tuple[str, ...]


class PrintedOp(Fact, frozen=True, tag="printed op"):
    """The kernel op that the next Parameters are about."""

    origin_id: int | None


class Parameters(Fact, frozen=True, tag="parameters"):
    """Parameter name and variable address, in operand order. An absent operand has no address."""

    inputs: tuple[tuple[str, str | None], ...]
    outputs: tuple[tuple[str, str | None], ...]


class Step(Struct, frozen=True, cache_hash=True, array_like=True, tag="step"):
    """An instruction began or was done. It has no line, so that a million runs share one object."""

    done: bool
    index: int
    name: str
    kind: str
    runs_on: str
    tensors: Tensors | None


class LateTensors(Fact, frozen=True, tag="late tensors"):
    """The tensors of this thread's last Step, in a record of their own (builds of 2023)."""

    tensors: Tensors


class NextOp(Fact, frozen=True, tag="next op"):
    """In trace mode, the id of the kernel op that this thread runs next."""

    index: int
    op_id: int


@reads(rb"(begin|done): RunInstructionBase")
def read_step(record: Record, notes: Notes) -> Step | None:
    """`begin: RunInstructionBase OP id:0 name:... type:... runs on ...`, then its tensors; or `done:`."""
    message = record.message
    start = message.find(b": RunInstructionBase") - 5
    if start > 0:
        record.starts_at(start + (message[start : start + 5] != b"begin"))
    next_line = record.next_line()
    tensors = next_line[:_MAX_RECORD_BYTES] if next_line.startswith((b"Before: ", b"After: ")) else b""
    step = _parse_step(record.message[:_MAX_RECORD_BYTES], tensors)
    if not step:
        notes.malformed(record, "RunInstructionBase")
    elif record.header_bytes + len(record.message) + len(tensors) + 3 in CUT_LENGTHS:
        notes.warn(record.line, "glog cut this record at 30,000 bytes; some of its tensors are unknown")
    else:
        record.known = step
    return step


@lru_cache(maxsize=1 << 15)
def _parse_step(message: bytes, tensors: bytes) -> Step | None:
    found = _STEP.match(message)
    if not found:
        return None
    phase, index, name, kind, runs_on = (text_of(part or b"") for part in found.groups())
    return Step(phase == "done", int(index), name, kind, runs_on, _parse_tensors(tensors))


@lru_cache(maxsize=1 << 15)
def _parse_tensors(text: bytes) -> Tensors | None:
    found = _TENSORS.search(text_of(text))
    if not (found):
        return None
    return Tensors(found[1], _parse_variables(found[2]), _parse_variables(found[3] or ""))


def _parse_variables(text: str) -> tuple[Variable, ...]:
    variables = []
    for name, dtype, place, dims, list_length in _VARIABLE.findall(text):
        has_dims = (dtype or dims) and not list_length  # a 0-d tensor has a dtype; an empty one has not
        variables.append(
            Variable(
                name,
                dtype if dtype not in ("", "unknown_dtype") else None,
                place if place not in ("", "unknown_place") else None,
                tuple(map(int, _DIM.findall(dims))) if has_dims else None,
                int(list_length) if list_length else None,
            )
        )
    return tuple(variables)


@reads(rb"\] Place\(")
def read_late_tensors(record: Record, notes: Notes) -> LateTensors | None:
    tensors = _parse_tensors(record.message[:_MAX_RECORD_BYTES])
    return LateTensors(record.line, tensors) if tensors else None


@reads(rb"= The instruction executed by")
def read_instruction_list(record: Record, notes: Notes) -> InstructionList | None:
    """`0: ( 2 )  = pd_op.tanh ( 0 )` for each instruction, then `0 -> x -> 0x55cb` for each variable."""
    heading = _LIST_HEADING.search(record.message)
    if not heading:
        return None
    record.starts_at(heading.start())
    rows: list[tuple[int, str, list[str]]] = []
    names: dict[str, str] = {}
    by_address: dict[str, str] = {}
    foreign = 0
    for line, raw in record.following():
        text = text_of(raw).strip()
        if row := _INSTRUCTION.match(text):
            rows.append((int(row[1]), row[2], _VARIABLE_ID.findall(text)))
        elif row := _VARIABLE_ROW.match(text):
            names[row[1]] = by_address[row[3]] = row[2]
        elif text.endswith("====") or (foreign := foreign + 1) > 50:
            break
        if line - record.line > _MAX_LIST_LINES:
            notes.warn(record.line, f"this instruction list is past the limit of {_MAX_LIST_LINES:,} lines")
            return None
    instructions = (
        Instruction(index, name, frozenset(names[i] for i in ids if i in names)) for index, name, ids in rows
    )
    if not (rows):
        return None
    return InstructionList(record.line, tuple(instructions), by_address)


@reads(rb"\] \(%0\) = |\] \(%0, %1[%\d, ]*\) = |\] \(\) = ")
def read_printed_op(record: Record, notes: Notes) -> PrintedOp:
    origin_id = _ORIGIN_ID.search(record.message)
    return PrintedOp(record.line, int(origin_id[1]) if origin_id else None)


@reads(rb"\] Variable: \(")
def read_parameters(record: Record, notes: Notes) -> Parameters | None:
    """`Variable: (out[0x55...]) = pd_op.gather(x[0x55...], index[0x55...], NULL)`"""
    found = _PARAMETERS.match(text_of(record.message[:_MAX_RECORD_BYTES]))
    if not (found):
        return None
    return Parameters(record.line, _parse_parameters(found[2]), _parse_parameters(found[1]))


def _parse_parameters(text: str) -> tuple[tuple[str, str | None], ...]:
    items = (_PARAMETER.fullmatch(item) for item in text.split(", ") if item)
    return tuple((item[1], item[2]) for item in items if item)


reads_line(rb"\] PirInterpreter\(\): ", r"^PirInterpreter\(\): ", InterpreterCreated)
_read_next_op = one_line(
    r"\[(\d{1,9})\], op id: (\d{1,18})", lambda line, index, op_id: NextOp(line, int(index), int(op_id))
)


@reads(rb"\] Run InstructionBase ")
def read_next_op(record: Record, notes: Notes) -> Extracted | list[Extracted] | None:
    notes.settings |= {Setting.TRACE_MODE, Setting.PARAMETERS}
    return _read_next_op(record, notes)


@reads(rb"pd_op_to_kernel|Disable kernel backend:|promote kernel DataType:")
def read_key_note(record: Record, notes: Notes) -> KeyNote | None:
    note = _interpret(record.message[:1000])
    return KeyNote(record.line, *note) if note else None


@lru_cache(maxsize=4096)
def _interpret(raw: bytes) -> tuple[KeySubject, tuple[str, ...]] | None:
    message = text_of(raw)
    if found := _OP_NAME.match(message):
        return "op", found.groups()
    if found := _SELECTED.match(message):
        return "kernel", found.groups()
    for pattern, subject, wording in _REASONS:
        if found := re.match(pattern, message):
            return subject, (wording.format(*found.groups()),)
    return None
