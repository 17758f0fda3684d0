"""IR dumps, which go to stdout with no header, and the groups, kernels and checks that they show."""

import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from cinncache.advice import Setting
from cinncache.ir.brackets import PirSyntaxError
from cinncache.ir.groups import YIELD
from cinncache.ir.ops import OP_START
from cinncache.ir.programs import (
    FUSION,
    GROUP,
    JIT_KERNEL,
    PlacedOp,
    ProgramParser,
    float_attribute,
    host_function_of,
    integer_attribute,
    source_name,
    walk,
)
from cinncache.readers.facts import Event, Extracted, Fact, Notes, reads, text_of, without_op_ids
from cinncache.readers.logs import glog
from cinncache.readers.logs.records import Record

MAX_DUMP_LINES = 300_000
MAX_DUMP_BYTES = 128 << 20
_MAX_FOREIGN_LINES = 200
_MAX_BYTES_TO_NEXT_BANNER = 32 << 20
_HEADING = re.compile(rb"IR (before|after) lowering = \{|(?<!=)=+ The network executed by")
_OP_START = re.compile(OP_START.pattern.encode())
_BANNER = b"IRPrinting on "
_LOWERING_PASS = re.compile(rb" (before|after) lower_cinn\w*fusion")
_COPY = re.compile(r"\w+\.(?:memcpy\w*|share_data_?|shadow_feed|assign_?|onednn_to_paddle_layout)")


class CheckSite(Event, frozen=True, tag="check site"):
    """An `accuracy_check` op in an IR dump, and the kernel whose result it checks."""

    name: str
    origin_id: int | None
    rtol: float | None
    atol: float | None
    output: int | None
    host_function: str | None
    kernel_line: int | None


class KernelCall(Event, frozen=True, tag="kernel call"):
    """A `jit_kernel` op in an IR dump."""

    host_function: str


class Slot(Struct, frozen=True, array_like=True):
    """A group's place in an IR dump: a `cinn_op.fusion` before lowering, and a `jit_kernel` after it."""

    line: int
    is_lowered: bool
    results: str  # their types
    digest: str | None = None  # of the region's ops
    host_function: str | None = None
    check: str | None = None  # the name that an accuracy check gives the group


class GroupSlots(Event, frozen=True, tag="group slots"):
    """The groups of one IR dump, in program order."""

    slots: tuple[Slot, ...]


class KernelUses(Fact, frozen=True, tag="kernel uses"):
    """The kernels, checks and groups of one IR dump."""

    calls: tuple[KernelCall, ...]
    sites: tuple[CheckSite, ...]
    slots: tuple[Slot, ...] = ()


class ProgramDump(Fact, frozen=True, tag="program dump"):
    role: Literal["source", "kernel", "executed"]
    lines: list[tuple[int, str]]  # number and text
    body: list[PlacedOp] = []  # the same, parsed; not stored


@reads(rb"IRPrinting on ")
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


@reads(rb"Program before lowering:")
def read_cinn_program(record: Record, notes: Notes) -> KernelUses | None:
    """`Program before lowering:`, which has each group as a region."""
    record.starts_at(record.message.find(b"Program before lowering"))
    return _read_dump_below(record, notes)


def _read_dump_below(record: Record, notes: Notes) -> KernelUses | None:
    """The dump that opens with a `{` below this record."""
    notes.skipping_dumps.discard(record.stream)
    body = _read_ops(record, notes, "")[0].body
    return kernel_uses(record.line, body, notes) if body else None


@reads(rb"IR (before|after) lowering = \{|= The network executed by")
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


@reads(rb'= "?(cinn_runtime\.jit_kernel|cinn_op\.(fusion|group)|(pd_op\.)?accuracy_check)')
def read_from_kernel(record: Record, notes: Notes) -> KernelUses | None:
    """Any other dump, from its first kernel or check to the end of that block."""
    if record.thread is not None or record.stream in notes.skipping_dumps or notes.is_claimed("ir", record):
        return None
    if not (op := _OP_START.search(record.message)):
        return None
    record.starts_at(len(record.message[: op.start()].rstrip()))
    body = _read_ops(record, notes, text_of(record.message))[0].body
    # Later passes split such an op into groups, so it stands for one only in a paste that has no others.
    is_paste = Setting.PRINT_IR not in notes.settings and all(p.op.name != FUSION for p in walk(body))
    return kernel_uses(record.line, body, notes, GROUP if is_paste else FUSION) if body else None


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


def kernel_uses(line: int, body: list[PlacedOp], notes: Notes, region: str = FUSION) -> KernelUses:
    """Follow each check's first operand, through copies, to the kernel that defines it."""
    defined_by: dict[str, tuple[PlacedOp, int]] = {}
    groups: list[PlacedOp] = []
    sites: list[CheckSite] = []
    repeated = None
    for placed in walk(body):
        op = placed.op
        origin = defined_by.get(op.operands[0]) if op.operands else None
        if is_group := op.name in (JIT_KERNEL, region):
            groups.append(placed)
            if op.name == JIT_KERNEL and not defined_by.keys().isdisjoint(op.results):
                repeated = repeated or placed.line
        for position, value in enumerate(op.results):
            if is_group:
                defined_by[value] = (placed, position)
            elif origin and _COPY.fullmatch(source_name(op)):
                defined_by[value] = origin
            else:
                defined_by.pop(value, None)
        if source_name(op) == "pd_op.accuracy_check" and (name := op.attribute("fn_name")):
            sites.append(_check_site(placed, name, *origin or (None, None)))
    if repeated:
        notes.warn(repeated, "this value is defined twice: lines are repeated or mixed", is_torn=True)
        sites = [replace(site, host_function=None, kernel_line=None, output=None) for site in sites]
    checks = {site.kernel_line: site.name for site in sites}
    slots = tuple(
        Slot(
            placed.line,
            is_lowered=placed.op.name == JIT_KERNEL,
            results=_result_types(placed),
            digest=_region_digest(placed, notes),
            host_function=host_function_of(placed.op),
            check=checks.get(placed.line),
        )
        for placed in groups
    )
    calls = tuple(KernelCall(slot.line, slot.host_function) for slot in slots if slot.host_function)
    return KernelUses(line, calls, tuple(sites), slots)


def _result_types(group: PlacedOp) -> str:
    last = [inner.op for region in group.regions[:1] for inner in region[-1:]]
    return ", ".join(map(str, last[0].operand_types if last else group.op.result_types))


def _check_site(check: PlacedOp, name: str, kernel: PlacedOp | None, output: int | None) -> CheckSite:
    return CheckSite(
        check.line,
        name,
        origin_id=integer_attribute(check.op, "origin_id"),
        rtol=float_attribute(check.op, "rtol"),
        atol=float_attribute(check.op, "atol"),
        output=output,
        host_function=host_function_of(kernel.op) if kernel else None,
        kernel_line=kernel.line if kernel else None,
    )


def _region_digest(fusion: PlacedOp, notes: Notes) -> str | None:
    if not fusion.regions:
        return None
    try:
        _check_whole(fusion)
        return notes.keep_print(without_op_ids("\n".join(inner.text for inner in fusion.regions[0]).encode()))
    except PirSyntaxError as error:
        notes.warn(fusion.line, f"this group's ops are unknown: {error}", is_torn=True)
        return None


def _check_whole(fusion: PlacedOp) -> None:
    """A dump numbers its values in order, so a line that is lost or repeated breaks the count."""
    ops = [inner.op for inner in fusion.regions[0]]
    if len(ops) < 2 or ops[-1].name != YIELD or len(ops[-1].operands) != len(fusion.op.results):
        raise PirSyntaxError("its region does not end in a cf.yield of its results")
    defined = {value for op in ops for value in op.results}
    first = _numbers(value for op in (fusion.op, *ops) for value in op.results)[:1]
    own = [
        n
        for n in _numbers(v for op in (fusion.op, *ops) for v in (*op.results, *op.operands))
        if [n] >= first
    ]
    in_order = not first or own == list(range(first[0], first[0] + len(own)))
    if (
        not in_order
        or len(defined) != sum(len(op.results) for op in ops)
        or not defined.issuperset(ops[-1].operands)
    ):
        raise PirSyntaxError("a line of its region is lost or repeated")


def _numbers(values: Iterable[str]) -> list[int]:
    """Of the numbered values, in order of first appearance."""
    return [int(value[1:]) for value in dict.fromkeys(values) if value[1:].isdecimal() and len(value) < 19]
