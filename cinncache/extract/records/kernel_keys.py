"""Reader for the reasons behind an op's kernel key (`pd_op_to_kernel_pass.cc`, `kernel_dispatch.h`)."""

import re
from functools import lru_cache

from cinncache.extract.notes import Notes, text_of
from cinncache.extract.run_facts import KeyNote, KeySubject
from cinncache.logs.records import Record

_OP = re.compile(r"op name (\S+)")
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
    (r"input \((\d+)\) doesn't have TensorArr", "note", "input {} is a tensor attribute and has no say"),
    (r"input \((\d+)\) is NULL", "note", "optional input {} is absent"),
    (r"(\w+) doesn't need a kernel", "note", "{} needs no kernel"),
    (r"Handle Special Op", "note", "a special op: it has no kernel"),
    (r"Skip FeedOp", "note", "this feed is skipped"),
]


def read_key_note(record: Record, notes: Notes) -> KeyNote | None:
    note = _interpret(record.message[:1000])
    return KeyNote(record.line, *note) if note else None


@lru_cache(maxsize=4096)
def _interpret(raw: bytes) -> tuple[KeySubject, tuple[str, ...]] | None:
    message = text_of(raw)
    if found := _OP.match(message):
        return "op", found.groups()
    if found := _SELECTED.match(message):
        return "kernel", found.groups()
    for pattern, subject, wording in _REASONS:
        if found := re.match(pattern, message):
            return subject, (wording.format(*found.groups()),)
    return None
