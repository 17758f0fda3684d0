"""Picks a program's own output from the records and dumps around it, and says what CINN is compiling."""

import re
import time

from cinncache.readers.logs import glog
from cinncache.words import plural

# What opens an IR dump or an interpreter's listing.
_HEADING = re.compile(
    rb"IR (?:before|after) lowering = \{|IR After \w+ -{5}|(?:Splited )?Program \(fwd \| bwd\):"
    rb"|(?:Forward|Backward)Program is|LoweredProgram\(|Program before lowering:"
    rb"|WARNING: Logging before InitGoogleLogging"
    rb"|(?<!=)={20,} (?:The (?:network|instruction|dependency) |pir interpreter trace)|===-{20,}===$"
)
# A line of a dump or of a group's print.
_IR = re.compile(rb"\s*(?:\} (?:else )?\{|\^(?:kw:|%|$)|%[\w.@]+ ?(?:$|[{%])|\((?:%|\) = )|IRPrinting on )")
# What else can continue a record or a dump. Anything else ends it, and is the program's.
_CONTINUATION = re.compile(
    rb"""\s*(?:$|\[Hint:|<<NULL
    |(?:Input|Output)[ ]is[ ]\d+$|Group[ ](?:id:|\S+[ ]:)|for[ ]group:|FusionInfo[ ]-|,[ ]host[ ]func
    |\},[ ]inner_deps|hash:[ ]\d|input_dim_exprs:|fn_name:
    |[\w.]+[ ]-[ ]\d+[{,]|(?:Value|Attribute)Info[ ]-
    |(?:begin|done):[ ]RunInstr|(?:Before|After):[ ]Place|\{outputs\}|\d+:[\s()\d]+=[ ]|-{20,}var_id
    |(?:\d+|id)[ ]->[ ]|Leaf[ ]nodes:|\d+[ ]downstreams:)""",
    re.VERBOSE,
)
# The records that hold lowered functions or generated code, and what they have between their braces.
_CODE_RECORD = re.compile(rb"End to lowering|\[(?:CUDA|HIP|SYCL|CustomDevice)\]|Start Compiler::Build")
_CODE = re.compile(
    rb'$|\[(?:CONDITION|LOWEREDFUNC) \d|Module \w+ \{|function \w+ \(|extern "C"|#[a-z]+\b'
    rb"|__global__|__device__|(?:typedef|using|namespace) "
)
# Python's absl writes the same header as glog, with a Python file in it.
_HEADER = re.compile(
    glog.HEADER_PATTERN.replace(rb"{1,200}:", rb"{1,200}(?<!\.py)(?<!\.ipynb)(?<!>):") + rb" ?"
)
_MAYBE_HEADER = re.compile(rb"[IWEF]\d{0,8}(?: [\d:. ]*\S*)?$")
_MAX_HELD_BYTES = 1 << 20
_EVENT = re.compile(
    rb"\] (?:Found (\d{1,9}) new groups|=* ?Insert new compiled result|Time of lowering and compiling)"
    rb"|multi_threading\.cc:\d+\] \w*Error"
)
_LONGEST_EVENT = 60


class ConsoleFilter:
    """Hides glog's information records and IR dumps. Warnings, errors and tracebacks stay."""

    def __init__(self) -> None:
        self._held = b""  # a line whose end has not come yet
        self._hiding = False  # the last line was part of a record or a dump
        self._record_bytes: int | None = None  # of the record that the last line was in
        self._code_depth: int | None = None  # of braces, in a record that holds code
        self._open_braces = 0  # in the record or dump that the last line was in
        self._opens_function = False  # the last line was a function's signature
        self._holds_brace = False  # the last line was `{`, which opens a dump or the program's JSON
        self._in_dump = False  # a dump goes on after other output has broken into it

    def feed(self, chunk: bytes) -> bytes:
        """Returns the program's own part of these bytes."""
        *lines, self._held = (self._held + chunk).split(b"\n")
        shown = b"".join(map(self._filter, lines))
        return shown + self.pause() if len(self._held) > _MAX_HELD_BYTES else shown

    def pause(self) -> bytes:
        """The program has gone quiet: show its prompt or progress bar, though the line is unfinished."""
        held = self._held
        if not held or (len(held) <= _MAX_HELD_BYTES and self._may_be_ours(held)):
            return b""
        self._held = b""
        return self._filter(held).removesuffix(b"\n")

    def finish(self) -> bytes:
        held, self._held = self._held, b""
        shown = self._filter(held) if held else b""
        return shown + b"{\n" * self._holds_brace

    def _may_be_ours(self, text: bytes) -> bool:
        if _HEADER.search(text) or _MAYBE_HEADER.match(text) or self._code_depth:
            return True
        if self._in_dump and (text.startswith((b" ", b"}")) or _IR.match(text)):
            return True
        return self._hiding and bool(
            _IR.match(text) or _CONTINUATION.match(text) or text.startswith((b"===", b"{", b"}"))
        )

    def _filter(self, line: bytes) -> bytes:
        """Returns the program's part of a line. A `{` waits for the next line, which shows whose it is."""
        brace = b""
        if self._holds_brace:
            self._holds_brace, self._in_dump = (
                False,
                bool(_IR.match(line) or line == b"}" or _HEADER.search(line)),
            )
            if not self._in_dump:
                brace, self._hiding, self._record_bytes, self._code_depth = b"{\n", False, None, None
        elif line == b"{" and self._hiding and not (self._code_depth or self._opens_function):
            self._holds_brace = True
            self._record_bytes = self._record_bytes and self._record_bytes + 2
            return b""
        shown = self._filter_whole(line)
        self._open_braces = self._open_braces + line.count(b"{") - line.count(b"}") if self._hiding else 0
        self._opens_function = self._code_depth == 0 and line.endswith(b")")
        return brace + shown

    def _filter_whole(self, line: bytes) -> bytes:
        header = _HEADER.search(line)
        if ours := header or _HEADING.search(line):
            self._hiding = not header or header[0].startswith(b"I")
            self._record_bytes = len(line) - ours.start() + 1 if header and self._hiding else None
            holds_code = header and self._hiding and _CODE_RECORD.match(line, header.end())
            self._code_depth = int(line.endswith(b"{")) if holds_code else None

            self._open_braces = 0
            if not header:
                self._in_dump = line.endswith(b"{")
            before = line[: ours.start()]
            before = b"" if self._in_dump and before.startswith(b" ") else before
            return before if self._hiding else before + line[ours.start() :] + b"\n"
        if self._record_bytes is not None:
            self._record_bytes += len(line) + 1
            if self._record_bytes in glog.CUT_LENGTHS:  # its braces will never close
                self._hiding, self._record_bytes, self._code_depth = False, None, None
                return b""
        self._hiding = self._is_code(line) or self._is_dump(line) or (self._hiding and self._continues(line))
        if self._hiding:
            return b""
        self._record_bytes = self._code_depth = None
        return line + b"\n"

    def _is_code(self, line: bytes) -> bool:
        if self._code_depth is None or (self._record_bytes or 0) > max(glog.CUT_LENGTHS):
            return False
        if not self._code_depth and line != b"{" and not _CODE.match(line):
            return False
        self._code_depth = max(self._code_depth + line.count(b"{") - line.count(b"}"), 0)
        return True

    def _is_dump(self, line: bytes) -> bool:
        if not (self._in_dump and (_IR.match(line) or line.strip() in (b"{", b"}"))):
            return False
        self._in_dump = line != b"}"
        return True

    def _continues(self, line: bytes) -> bool:
        closes = self._open_braces > 0 and line.strip() == b"}"
        return self._code_depth is None and bool(closes or _IR.match(line) or _CONTINUATION.match(line))


class CompileStatus:
    def __init__(self) -> None:
        self._groups = 0
        self._since = 0.0
        self._tail = b""  # of the last chunk: a record may lie across two

    def feed(self, chunk: bytes) -> None:
        text = self._tail + chunk
        for event in _EVENT.finditer(text):
            if event.end() > len(self._tail):
                self._groups, self._since = int(event[1] or 0), time.monotonic()
        self._tail = text[-_LONGEST_EVENT:]

    @property
    def text(self) -> str:
        """`compiling 5 groups, 9 s`; empty if nothing is being compiled."""
        seconds = int(time.monotonic() - self._since)
        if self._groups:
            return f"compiling {plural(self._groups, 'group')}, {seconds:,} s"
        return ""
