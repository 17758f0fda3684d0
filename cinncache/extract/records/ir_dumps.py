"""Readers for IR dumps, which go to stdout with no header."""

import re

from msgspec.structs import replace

from cinncache.extract.facts import KernelUses
from cinncache.extract.notes import Notes, text_of
from cinncache.extract.records.kernel_uses import kernel_uses
from cinncache.extract.run_facts import Extracted, ProgramDump
from cinncache.logs import glog
from cinncache.logs.records import Record
from cinncache.pir.brackets import PirSyntaxError
from cinncache.pir.ops import OP_START
from cinncache.pir.programs import ProgramParser
from cinncache.settings import Setting

MAX_DUMP_LINES = 300_000
MAX_DUMP_BYTES = 128 << 20
_MAX_FOREIGN_LINES = 200
_MAX_BYTES_TO_NEXT_BANNER = 32 << 20

_HEADING = re.compile(rb"IR (before|after) lowering = \{|(?<!=)=+ The network executed by")
_OP_START = re.compile(OP_START.pattern.encode())
_BANNER = b"IRPrinting on "
_LOWERING_PASS = re.compile(rb" (before|after) lower_cinn\w*fusion")


def read_banner(record: Record, notes: Notes) -> KernelUses | None:
    """`IRPrinting on builtin.module after <name> pass`. Of these hundreds of dumps, few are read.

    They are those around the lowering, and any that no later pass's dump replaces.
    """
    start = record.message.find(_BANNER)
    title = record.message[start:].rstrip()
    record.starts_at(len(record.message[:start].rstrip()))
    notes.settings.add(Setting.PRINT_IR)
    if not _LOWERING_PASS.search(title):
        later = record.next_line_with(_BANNER, _MAX_BYTES_TO_NEXT_BANNER)
        lowering = _LOWERING_PASS.search(later or b"")
        if later and later.rstrip() != title and not (lowering and lowering[1] == b"after"):
            notes.skipping_dumps.add(record.stream)
            return None
    return _read_dump_below(record, notes)


def read_cinn_program(record: Record, notes: Notes) -> KernelUses | None:
    """`Program before lowering:`, which has each group as a region."""
    record.starts_at(record.message.find(b"Program before lowering"))
    return _read_dump_below(record, notes)


def _read_dump_below(record: Record, notes: Notes) -> KernelUses | None:
    """The dump that opens with a `{` below this record."""
    notes.skipping_dumps.discard(record.stream)
    body = _read_ops(record, notes, "")[0].body
    return kernel_uses(record.line, body, notes) if body else None


def read_program(record: Record, notes: Notes) -> list[Extracted] | None:
    """A dump under one of the headings that say what it is."""
    heading = _HEADING.search(record.message)
    if not heading or notes.is_claimed("ir", record):  # a heading that is printed twice opens one dump
        return None
    record.starts_at(heading.start())
    parser, oversized = _read_ops(record, notes, "")
    if not parser.closed and not oversized:
        notes.warn(record.line, "this IR dump never closes; its end is unknown", is_torn=True)
    if oversized or not parser.body:
        return None
    if not heading[1]:
        dump = ProgramDump(record.line, "executed", parser.lines, parser.body)
    else:
        notes.settings.add(Setting.PRINT_IR)
        dump = ProgramDump(
            record.line, "source" if heading[1] == b"before" else "kernel", parser.lines, parser.body
        )
    uses = kernel_uses(record.line, parser.body, notes)
    return [dump, uses if heading[1] else replace(uses, slots=())]  # an interpreter prints one block only


def read_from_kernel(record: Record, notes: Notes) -> KernelUses | None:
    """Any other dump, from its first kernel or check to the end of that block."""
    if record.thread is not None or record.stream in notes.skipping_dumps or notes.is_claimed("ir", record):
        return None
    if not (op := _OP_START.search(record.message)):
        return None
    record.starts_at(len(record.message[: op.start()].rstrip()))
    body = _read_ops(record, notes, text_of(record.message))[0].body
    return kernel_uses(record.line, body, notes) if body else None


def _read_ops(record: Record, notes: Notes, first_line: str) -> tuple[ProgramParser, bool]:
    """Feed a parser the dump's lines, passing over records that other threads wrote in between."""
    parser = ProgramParser()
    torn = ""  # the start of an op line that a record broke into
    in_record = oversized = False
    foreign = 0
    last_line = record.line

    def feed(text: str, line: int) -> bool:
        try:
            return parser.feed(text, line)
        except PirSyntaxError as error:
            notes.warn(line, f"this op is left out of its program: {error}", is_torn=True)
            return True

    feed(first_line, record.line)
    size = 0
    for line, raw in record.following():
        size += len(raw) + 1
        oversized = line - record.line > MAX_DUMP_LINES or size > MAX_DUMP_BYTES
        if oversized:
            limits = f"{MAX_DUMP_LINES:,} lines or {MAX_DUMP_BYTES >> 20} MiB"
            notes.warn(record.line, f"this IR dump is past the limit of {limits}")
        if oversized or foreign > _MAX_FOREIGN_LINES or (parser.body and _opens_dump(raw)):
            break
        text = text_of(raw)
        if glog.HEADER_END.search(raw) and (header := glog.HEADER.search(raw)):
            before = text_of(raw[: header.start()])
            torn, in_record, is_ir = before if before.lstrip().startswith("(") else torn, True, False
        elif torn and _mends(parser, torn + text, line):
            torn, is_ir = "", True
        else:  # a record's own op lines are not indented
            is_ir = (not in_record or text.startswith((" ", "\t", "{", "}"))) and feed(text, line)
        foreign += 1
        if is_ir:
            foreign, in_record, last_line = 0, False, line
        if parser.closed:
            break
    if torn:
        notes.warn(
            record.line, "a record broke into an op of this IR dump, and the op is left out", is_torn=True
        )
    notes.claim("ir", record, last_line)
    return parser, oversized


def _opens_dump(raw: bytes) -> bool:
    return raw.strip() == b"{" or raw.endswith((b"lowering = {", b"====", b"-==="))


def _mends(parser: ProgramParser, text: str, line: int) -> bool:
    try:
        return parser.feed(text, line)
    except PirSyntaxError:
        return False
