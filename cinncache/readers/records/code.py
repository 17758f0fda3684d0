"""Generated code, in a dump, a log or a paste: device kernels, and the host functions that launch them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice

from msgspec.structs import replace

from cinncache.ir.brackets import PirSyntaxError, read_list
from cinncache.ir.code import NAME_MARK
from cinncache.ir.dims import Renumbering
from cinncache.ir.expr import parse_size, to_text
from cinncache.readers.facts import Fact, Notes, reads, text_of
from cinncache.readers.logs import glog
from cinncache.readers.logs.records import Record

MAX_KERNEL_BYTES = 16 << 20
_MAX_SIGNATURE_LINES = 2000
_MAX_LINES_AFTER_RECORD = 50
_KEYWORD = b"__global__"
_NAME = re.compile(rb"\b(fn_\w*_kernel)\s*\(")
_BRACE = re.compile(rb"//.*|[{};]")
_OTHER_OUTPUT = re.compile(rb"%\||\r")  # of a progress bar
_BEFORE_KEYWORD = re.compile(rb'(?:\}\s*|extern "C"\s*\{?\s*|static\s+)$')
_MAX_LINES = 5000
_HOST_START = re.compile(
    rb"function \w+ \(kernel_args, kernel_args_num, kernel_stream\)|cinn_call_\w+_kernel\("
)
_SHAPE_FUNCTION = re.compile(rb"function \w+_infer_shape \(")
_SET_DIM = re.compile(r"infer_shape_set_value\((\d+), \d+, (.*), tensor_shape_args\)")
_CALL = re.compile(r"cinn_call_\w+_kernel(?=\(fn_\w*_kernel,)")


class KernelCode(Fact, frozen=True, tag="kernel code"):
    name: str
    source: str | None  # the digest of its code; None if that is cut or not given
    grid: tuple[str, ...] | None = None  # expressions over the symbols, as `to_text` prints them
    block: tuple[str, ...] | None = None
    shared_bytes: str | None = None  # likewise
    output_shapes: str | None = None  # as `_read_shapes` spells them


class Module(Fact, frozen=True, tag="module"):
    """Kernels that were written together, in source order."""

    kernels: tuple[KernelCode, ...]
    complete: bool
    is_host: bool = False  # from the function that launches them, so without their code
    limit: str | None = None  # the limit that its last kernel is past


@reads(rb"\[CUDA\] C:|\[HIP\]:|\[CustomDevice\] Source:")
def read_source_record(record: Record, notes: Notes) -> None:
    """`[CUDA] C:`, `[HIP]:` or `[CustomDevice] Source:`, which a module follows."""
    notes.source_record = record.line


class _Kernel:
    """Collects one kernel, from `__global__` to the brace that closes it."""

    def __init__(self, line: int) -> None:
        self.line = line
        self.text = bytearray()  # a list of short lines would take twenty times the memory
        self.lines = self.depth = 0
        self.is_declaration = False

    def feed(self, text: bytes) -> bytes | None:
        """Take a line. Once the kernel is complete, returns what is left of the line."""
        if b"{" in text or b"}" in text or not self.depth:
            for mark in _BRACE.finditer(text):
                self.depth += (mark[0] == b"{") - (mark[0] == b"}")
                if self.depth <= 0 and mark[0] in (b"}", b";"):
                    self.is_declaration = mark[0] == b";"
                    self.text += text[: mark.end()]
                    return text[mark.end() :]
        self.text += text + b"\n"
        self.lines += 1
        return None

    def passed_limit(self) -> str | None:
        if len(self.text) > MAX_KERNEL_BYTES:
            return f"{MAX_KERNEL_BYTES >> 20} MiB"
        if not self.depth and self.lines > _MAX_SIGNATURE_LINES:
            return f"{_MAX_SIGNATURE_LINES:,} lines for its signature"
        return None

    def code(self, notes: Notes, *, whole: bool) -> list[KernelCode]:
        source = bytes(self.text)
        name = _NAME.search(source.partition(b"{")[0])
        if not name or self.is_declaration:
            return []
        digest = notes.keep_source(source.replace(name[1], NAME_MARK.encode(), 1)) if whole else None
        return [KernelCode(self.line, name[1].decode(), digest)]


@reads(rb"__global__")
def read_module(record: Record, notes: Notes) -> Module | None:
    """The kernels from this `__global__` on, for as long as one follows another."""
    if notes.is_claimed("source", record):
        return None
    keyword = record.message.find(_KEYWORD)
    before = record.message[max(keyword - 40, 0) : keyword]
    code_before = _BEFORE_KEYWORD.search(before)
    first = record.message[keyword:]
    record.starts_at(keyword - len(code_before[0]) if code_before else keyword)

    kernels: list[KernelCode] = []
    kernel: _Kernel | None = None
    lines = record.following()
    line, text = record.line, first
    met_record = False
    while True:
        if not kernel and text.lstrip().startswith(_KEYWORD):
            kernel, text = _Kernel(line), text.lstrip()
        elif not kernel and text.strip(b" \t;"):
            break
        if kernel and (rest := kernel.feed(text)) is not None:
            code = bytes(kernel.text)
            kernels += kernel.code(
                notes, whole=not (record.has_wrapped_line(code) or _OTHER_OUTPUT.search(code))
            )
            kernel, text = None, rest
            continue
        notes.claim("source", record, line)
        line, text = next(lines, (0, b""))
        met_record = bool(glog.HEADER_END.search(text))
        if not line or met_record or (kernel and (kernel.passed_limit() or _interrupts(kernel, text))):
            break

    if kernel:
        kernels += kernel.code(notes, whole=False)
    announced, notes.source_record = notes.source_record, None
    if not kernels:
        return None
    start = announced if announced and record.line - announced < _MAX_LINES_AFTER_RECORD else record.line
    limit = kernel.passed_limit() if kernel else None
    return Module(start, tuple(kernels), complete=not kernel and not met_record, limit=limit)


def _interrupts(kernel: _Kernel, text: bytes) -> bool:
    """An elision, or the start of another kernel where this one cannot end."""
    if _KEYWORD not in text:
        return text.strip() == b"..."
    return kernel.depth != 1 or not text.lstrip().startswith(b"}")


@reads(rb"kernel_args_num, ")
def read_host_function(record: Record, notes: Notes) -> Module | None:
    """Its kernels in source order, which is the reverse of the order in which it tests them."""
    start = _HOST_START.search(record.message)
    if not start or notes.is_claimed("host function", record):
        return None
    has_heading = start[0].startswith(b"function")
    record.starts_at(start.start() if has_heading else len(record.message[: start.start()].rstrip()))
    kernels: list[KernelCode] = []
    depth = branches = 0
    closed = False
    lines = chain([(record.line, record.message)], islice(record.following(), _MAX_LINES))
    for line, raw in lines:
        if line > record.line and (glog.HEADER_END.search(raw) or raw.lstrip().startswith(b"function ")):
            break
        notes.claim("host function", record, line)
        text = text_of(raw).strip()
        branches += text.startswith("if (")
        if kernel := _read_call(line, text):
            kernels.append(kernel)
        depth += text.count("{") - text.count("}")
        if closed := has_heading and depth == 0 and text == "}":
            break
    complete = closed and branches in (0, len(kernels))
    if not (kernels):
        return None
    shapes = _read_shapes(lines) if closed else None
    kernels = [replace(kernel, output_shapes=shapes) for kernel in reversed(kernels)]
    return Module(record.line, tuple(kernels), complete, is_host=True)


def _read_shapes(lines: Iterator[tuple[int, bytes]]) -> str | None:
    """What the shape function in the next lines sets. None if it is not there, or not whole.

    Outputs come in any order and symbols have any number, so this sorts the former and renumbers the latter.
    """
    if not _SHAPE_FUNCTION.search(next(lines, (0, b""))[1]):
        return None
    symbols, depth = Renumbering(), 0
    dims: defaultdict[str, list[str]] = defaultdict(list)
    for _, raw in lines:
        text = text_of(raw).strip()
        if found := _SET_DIM.fullmatch(text):
            if (size := parse_size(found[2])) is None:
                return None
            dims[found[1]].append(symbols.text(to_text(size)))
        elif text.startswith("int"):
            symbols.text(text)
        elif not text.startswith(("{", "}", "if (")):
            return None
        if (depth := depth + text.count("{") - text.count("}")) <= 0:
            return ", ".join(sorted(f"[{', '.join(own)}]" for own in dims.values())) or "[]"
    return None


def _read_call(line: int, text: str) -> KernelCode | None:
    call = _CALL.search(text)
    try:
        arguments = read_list(text, call.end())[0] if call else []
    except PirSyntaxError:
        return None
    if len(arguments) < 9:
        return None
    sizes = [parse_size(argument) for argument in arguments[3:9]]
    spelled = tuple(to_text(size) for size in sizes if size is not None)
    grid, block = (spelled[:3], spelled[3:]) if len(spelled) == 6 else (None, None)
    shared = parse_size(arguments[9]) if len(arguments) > 10 else None
    return KernelCode(line, arguments[0], None, grid, block, None if shared is None else to_text(shared))
