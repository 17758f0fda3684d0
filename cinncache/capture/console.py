"""Picks a program's own output from the flood of records and dumps round it."""

import re

from cinncache.logs import glog

# What opens an IR dump or an interpreter's listing.
_HEADING = re.compile(
    rb"IR (?:before|after) lowering = \{|IR After \w+ -{5}|(?:Splited )?Program \(fwd \| bwd\):"
    rb"|(?:Forward|Backward)Program is|LoweredProgram\(|WARNING: Logging before InitGoogleLogging"
    rb"|(?<!=)={20,} (?:The (?:network|instruction|dependency) |pir interpreter trace)|===-{20,}===$"
)
# What can continue a record or a dump. Anything else ends it, and is the program's.
_CONTINUATION = re.compile(
    rb"""\s*(?:$|[{}]$|\}[ ]else[ ]\{|\^|%[\w]|\((?:%|\)[ ]=[ ])|\[Hint:|IRPrinting[ ]on
    |(?:Input|Output)[ ]is[ ]\d|Group[ ]|for[ ]group:|FusionInfo[ ]-|,[ ]host[ ]func
    |\},[ ]inner_deps|hash:[ ]\d|input_dim_exprs:|fn_name:
    |[\w.]+[ ]-[ ]\d+[{,]|(?:Value|Attribute)Info[ ]-
    |(?:begin|done):[ ]RunInstr|(?:Before|After):[ ]Place|\{outputs\}|\d+:[\s()\d]+=[ ]|-{20,}var_id
    |(?:\d+|id)[ ]->[ ]|Leaf[ ]nodes:|\d+[ ]downstreams:|extern[ ]"C"|\#include)""",
    re.VERBOSE,
)
_MAYBE_HEADER = re.compile(rb"[IWEF]\d{0,8}(?: [\d:. ]*\S*)?$")
_MAX_HELD_BYTES = 1 << 20


class ConsoleFilter:
    """Hides glog's information records and IR dumps. Warnings, errors and tracebacks stay."""

    def __init__(self) -> None:
        self._held = b""  # a line whose end has not come yet
        self._hiding = False
        self._in_source = False

    def feed(self, chunk: bytes) -> bytes:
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
        return self._filter(held) if held else b""

    def _may_be_ours(self, text: bytes) -> bool:
        return bool(
            glog.HEADER.search(text)
            or _MAYBE_HEADER.match(text)
            or (self._hiding and _CONTINUATION.match(text))
        )

    def _filter(self, line: bytes) -> bytes:
        header = glog.HEADER.search(line)
        if header and not header[0].startswith(b"I"):
            self._hiding = self._in_source = False
            return line + b"\n"
        if ours := header or _HEADING.search(line):
            self._hiding, self._in_source = True, False
            return line[: ours.start()]
        if self._hiding and (self._in_source or b"__global__" in line):
            self._in_source = line != b"}"
            return b""
        self._hiding = self._hiding and bool(_CONTINUATION.match(line))
        return b"" if self._hiding else line + b"\n"
