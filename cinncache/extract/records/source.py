"""Reader for generated CUDA and HIP code, in a dump, in a log, or pasted into another file."""

import re

from cinncache.extract.facts import KernelCode, Module
from cinncache.extract.notes import Notes
from cinncache.logs import glog
from cinncache.logs.records import Record
from cinncache.names.code import NAME_MARK

MAX_KERNEL_BYTES = 16 << 20
_MAX_SIGNATURE_LINES = 2000
_MAX_LINES_AFTER_RECORD = 50

_KEYWORD = b"__global__"
_NAME = re.compile(rb"\b(fn_\w*_kernel)\s*\(")
_BRACE = re.compile(rb"//.*|[{};]")
_OTHER_OUTPUT = re.compile(rb"%\||\r")  # of a progress bar
_BEFORE_KEYWORD = re.compile(rb'(?:\}\s*|extern "C"\s*\{?\s*|static\s+)$')


def read_source_record(record: Record, notes: Notes) -> None:
    """`[CUDA] C:`, `[HIP]:` or `[CustomDevice] Source:`, which a module follows."""
    notes.source_record = record.line


class _Kernel:
    """Collects one kernel, from `__global__` to the brace that closes it."""

    def __init__(self, line: int) -> None:
        self.line = line
        self.parts: list[bytes] = []
        self.size = self.depth = 0
        self.is_declaration = False

    def feed(self, text: bytes) -> bytes | None:
        """Take a line. Once the kernel is complete, returns what is left of the line."""
        if b"{" in text or b"}" in text or not self.depth:
            for mark in _BRACE.finditer(text):
                self.depth += (mark[0] == b"{") - (mark[0] == b"}")
                if self.depth <= 0 and mark[0] in (b"}", b";"):
                    self.is_declaration = mark[0] == b";"
                    self.parts.append(text[: mark.end()])
                    return text[mark.end() :]
        self.parts.append(text)
        self.size += len(text) + 1
        return None

    def passed_limit(self) -> str | None:
        if self.size > MAX_KERNEL_BYTES:
            return f"{MAX_KERNEL_BYTES >> 20} MiB"
        if not self.depth and len(self.parts) > _MAX_SIGNATURE_LINES:
            return f"{_MAX_SIGNATURE_LINES:,} lines for its signature"
        return None

    def code(self, notes: Notes, *, whole: bool) -> list[KernelCode]:
        source = b"\n".join(self.parts)
        name = _NAME.search(source.partition(b"{")[0])
        if not name or self.is_declaration:
            return []
        digest = notes.keep_source(source.replace(name[1], NAME_MARK.encode(), 1)) if whole else None
        return [KernelCode(self.line, name[1].decode(), digest)]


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
            code = b"\n".join(kernel.parts)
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

    kernels += kernel.code(notes, whole=False) if kernel else []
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
