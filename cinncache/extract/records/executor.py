"""Readers for the interpreter's instruction list, its begin and done records, and parameter names."""

import re
from functools import lru_cache

from cinncache.extract.notes import Notes, text_of
from cinncache.extract.run_facts import (
    Instruction,
    InstructionList,
    LateTensors,
    Parameters,
    PrintedOp,
    Step,
    Tensors,
    Variable,
)
from cinncache.logs.glog import CUT_LENGTHS
from cinncache.logs.records import Record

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
    return Tensors(found[1], _parse_variables(found[2]), _parse_variables(found[3] or "")) if found else None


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


def read_late_tensors(record: Record, notes: Notes) -> LateTensors | None:
    tensors = _parse_tensors(record.message[:_MAX_RECORD_BYTES])
    return LateTensors(record.line, tensors) if tensors else None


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
    return InstructionList(record.line, tuple(instructions), by_address) if rows else None


def read_printed_op(record: Record, notes: Notes) -> PrintedOp:
    origin_id = _ORIGIN_ID.search(record.message)
    return PrintedOp(record.line, int(origin_id[1]) if origin_id else None)


def read_parameters(record: Record, notes: Notes) -> Parameters | None:
    """`Variable: (out[0x55...]) = pd_op.gather(x[0x55...], index[0x55...], NULL)`"""
    found = _PARAMETERS.match(text_of(record.message[:_MAX_RECORD_BYTES]))
    return (
        Parameters(record.line, _parse_parameters(found[2]), _parse_parameters(found[1])) if found else None
    )


def _parse_parameters(text: str) -> tuple[tuple[str, str | None], ...]:
    items = (_PARAMETER.fullmatch(item) for item in text.split(", ") if item)
    return tuple((item[1], item[2]) for item in items if item)
