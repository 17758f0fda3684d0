"""Readers for IR dumps, which go to stdout with no header."""

import re

from cinncache.extract.facts import CheckSite, KernelCall, KernelUses
from cinncache.extract.notes import Notes, text_of
from cinncache.extract.run_facts import Extracted, ProgramDump
from cinncache.logs import glog
from cinncache.logs.records import Record
from cinncache.pir.brackets import PirSyntaxError
from cinncache.pir.ops import OP_START, Op
from cinncache.pir.programs import PlacedOp, ProgramParser, source_name, walk

MAX_DUMP_LINES = 300_000
_MAX_FOREIGN_LINES = 200

_HEADING = re.compile(rb"IR (before|after) lowering = \{|(?<!=)=+ The network executed by")
_OP_START = re.compile(OP_START.pattern.encode())
_FLOAT = re.compile(r"[0-9]{1,20}(?:\.[0-9]+)?(?:e[-+]?[0-9]{1,2})?")
_KERNEL_KEY = re.compile(r"<backend:([^|]*)\|layout:([^|]*)\|dtype:([^>]*)>")
_JIT_KERNEL = "cinn_runtime.jit_kernel"
_KERNEL_OPS = (_JIT_KERNEL, "cinn_op.fusion")
_COPY = re.compile(r"\w+\.(?:memcpy\w*|share_data_?|shadow_feed|assign_?|onednn_to_paddle_layout)")


def read_program(record: Record, notes: Notes) -> list[Extracted] | None:
    """A dump under one of the headings that say what it is."""
    heading = _HEADING.search(record.message)
    if not heading:
        return None
    record.starts_at(heading.start())
    parser, oversized = _read_ops(record, notes, "")
    if not parser.closed and not oversized:
        notes.warn(record.line, "this IR dump never closes; its end is unknown")
    if oversized or not parser.body:
        return None
    if not heading[1]:
        dump = ProgramDump(record.line, "executed", parser.body)
    else:
        dump = ProgramDump(record.line, "source" if heading[1] == b"before" else "kernel", parser.body)
    return [dump, _kernel_uses(record.line, parser.body)]


def read_from_kernel(record: Record, notes: Notes) -> KernelUses | None:
    """Any other dump, from its first kernel or check to the end of that block."""
    op = _OP_START.search(record.message)
    if not op or record.thread is not None or notes.is_claimed("ir", record):
        return None
    record.starts_at(len(record.message[: op.start()].rstrip()))
    body = _read_ops(record, notes, text_of(record.message))[0].body
    return _kernel_uses(record.line, body) if body else None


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
            notes.warn(line, f"this op is left out of its program: {error}")
            return True

    feed(first_line, record.line)
    for line, raw in record.following():
        oversized = line - record.line > MAX_DUMP_LINES
        if oversized:
            notes.warn(record.line, f"this IR dump is past the limit of {MAX_DUMP_LINES:,} lines")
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
        notes.warn(record.line, "a record broke into an op of this IR dump, and the op is left out")
    notes.claim("ir", record, last_line)
    return parser, oversized


def _opens_dump(raw: bytes) -> bool:
    return raw.strip() == b"{" or raw.endswith((b"lowering = {", b"===="))


def _mends(parser: ProgramParser, text: str, line: int) -> bool:
    try:
        return parser.feed(text, line)
    except PirSyntaxError:
        return False


def host_function_of(op: Op) -> str | None:
    """The name in a `jit_kernel`'s `kernel_info`. Before February 2025 it is an address."""
    info = (op.attribute("kernel_info") or "").strip("()") if op.name == _JIT_KERNEL else ""
    return info if info and not info.startswith("0x") else None


def kernel_key_of(op: Op) -> tuple[str | None, ...]:
    """Backend, layout and dtype."""
    key = _KERNEL_KEY.fullmatch(op.attribute("kernel_key") or "")
    return key.groups() if key else (None, None, None)


def integer_attribute(op: Op, name: str) -> int | None:
    value = op.attribute(name) or ""
    return int(value) if value.isdecimal() and len(value) < 19 else None


def _float_attribute(op: Op, name: str) -> float | None:
    value = op.attribute(name) or ""
    return float(value) if _FLOAT.fullmatch(value) else None


def _kernel_uses(line: int, body: list[PlacedOp]) -> KernelUses:
    """Follow each check's first operand, through copies, to the kernel that defines it."""
    defined_by: dict[str, tuple[PlacedOp, int]] = {}
    calls, sites = [], []
    for placed in walk(body):
        op = placed.op
        origin = defined_by.get(op.operands[0]) if op.operands else None
        for position, value in enumerate(op.results):
            if op.name in _KERNEL_OPS:
                defined_by[value] = (placed, position)
            elif origin and _COPY.fullmatch(source_name(op)):
                defined_by[value] = origin
            else:
                defined_by.pop(value, None)
        if host := host_function_of(op):
            calls.append(KernelCall(placed.line, host))
        elif source_name(op) == "pd_op.accuracy_check" and (name := op.attribute("fn_name")):
            kernel, output = origin or (None, None)
            sites.append(
                CheckSite(
                    placed.line,
                    name,
                    origin_id=integer_attribute(op, "origin_id"),
                    rtol=_float_attribute(op, "rtol"),
                    atol=_float_attribute(op, "atol"),
                    output=output,
                    host_function=host_function_of(kernel.op) if kernel else None,
                    kernel_line=kernel.line if kernel else None,
                )
            )
    return KernelUses(line, tuple(calls), tuple(sites))
