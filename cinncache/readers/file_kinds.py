"""What a file is follows from its content, not from its name. The first reader that accepts it reads it."""

import sqlite3
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from tempfile import NamedTemporaryFile

from msgspec import Struct

from cinncache.errors import Error
from cinncache.readers.facts import Notes
from cinncache.readers.logs.blocks import MAX_LINE_BYTES, BlockReader
from cinncache.readers.logs.file_names import SECRETS_REMARK, SECRETS_START
from cinncache.readers.logs.scanner import Search
from cinncache.readers.profiles import nsys_export, paddle_trace
from cinncache.readers.profiles.launches import Profile
from cinncache.readers.profiles.nsys_report import unread_report
from cinncache.readers.scan import FactScanner, Sink, search_block
from cinncache.words import plural

HEAD_BYTES = 256 << 10

MAX_BASELINE_BYTES = 256 << 20
_BASELINE = "cinncache baseline "
_REPORT = b"<!doctype html>"  # it quotes logs, and is easily left in a log folder
_CONTROL_BYTES = bytes([*range(1, 8), *range(14, 27)])


class Outcome(Struct, frozen=True):
    """What a reader made of a file, beside the facts that it gave to the sinks."""

    remark: str  # why it gave nothing, if it did not
    is_fault: bool = False  # and it may be one of ours, so the user should hear of that
    lines: int = 0
    has_headers: bool = False
    profile: Profile | None = None
    baseline: str | None = None  # its text
    last_record: str | None = None
    is_text: bool = False


class OpenFile:
    def __init__(
        self,
        reader: BlockReader,
        notes: Notes,
        sinks: list[Sink],
        *,
        named: bool,
        search: Search = search_block,
    ) -> None:
        self.reader, self.notes, self.sinks, self.search = reader, notes, sinks, search
        self.named = named  # by the user, rather than met in a folder

    @cached_property
    def head(self) -> bytes:
        """Its first lines. After this, it can be read only as lines."""
        return self.reader.peek(HEAD_BYTES)[:HEAD_BYTES]


def _read_trace(file: OpenFile) -> Outcome | None:
    if not paddle_trace.is_trace(file.reader.start[:1024]):
        return None
    trace = paddle_trace.TraceReader(file.notes)
    profile = trace.read(file.reader.raw())
    if trace.damage:
        file.notes.warn(
            trace.lines, f"the trace was read only up to near here, so its times are too low: {trace.damage}"
        )
    remark = f"a damaged trace: {trace.damage}" if trace.damage else "a trace with no launch on a GPU"
    return Outcome(remark, bool(trace.damage), trace.lines, profile=profile)


def _read_database(file: OpenFile) -> Outcome | None:
    """SQLite needs a file on disk, so one that is compressed or piped is copied there."""
    reader = file.reader
    if not reader.start.startswith(nsys_export.START):
        return None
    remark = "a database, and no export of nsys with kernel launches"
    if reader.start[68:72] == b"CINN":
        return Outcome("a catalog: name it with --catalog")
    try:
        with NamedTemporaryFile() if not reader.plain_path else nullcontext() as copy:
            if copy:
                copy.writelines(reader.raw())
                copy.flush()
            profile = nsys_export.read_export(copy.name if copy else reader.path)
    except sqlite3.Error as error:
        return Outcome(f"a damaged database: {error}", is_fault=True)
    if profile and not copy:
        deque(reader.raw(), maxlen=0)  # for its digest
    return Outcome(remark, profile=profile)


def _baseline_text(raw: bytes) -> str:
    """A baseline is written in ASCII, so a no-break space is a space that was pasted."""
    return raw.lstrip(b"\xff\xfe").decode(errors="replace").replace("\u00a0", " ")


def _read_baseline(file: OpenFile) -> Outcome | None:
    if not _baseline_text(file.head[:64]).startswith(_BASELINE):
        return None
    text = file.reader.peek(MAX_BASELINE_BYTES + 1) if file.named else b""
    if len(text) > MAX_BASELINE_BYTES:
        raise Error(f"{file.reader.path} is past the limit of {MAX_BASELINE_BYTES >> 20} MiB for a baseline")
    return Outcome("a baseline, which only `diff` takes", baseline=_baseline_text(text))


def _pass_over_secrets(file: OpenFile) -> Outcome | None:
    return Outcome(SECRETS_REMARK) if file.head.startswith(SECRETS_START) else None


def _pass_over_archive(file: OpenFile) -> Outcome | None:
    """One that was named has been opened before this. Many checkpoints are zip files."""
    is_fault = file.reader.archive == "tar" or file.reader.path.endswith(".zip")
    remark = "an archive: to have it read, name its file on the command line"
    return Outcome(remark, is_fault) if file.reader.archive else None


def _pass_over_binary(file: OpenFile) -> Outcome | None:
    """Checkpoints lie beside logs, and are too large to search for nothing."""
    controls = len(file.head) - len(file.head.translate(None, _CONTROL_BYTES))
    is_binary = not file.named and 50 * controls > len(file.head)
    return Outcome("not a log") if is_binary or file.head.startswith(_REPORT) else None


def _read_text(file: OpenFile) -> Outcome:
    """A log, a source dump, a profile, or several of them in one."""
    facts = FactScanner(file.reader, file.notes, file.sinks, file.search)
    facts.run()
    scanner = facts.scanner
    if scanner.escaped and not facts.has_headers:
        raise Error(
            f"{file.reader.path}:{scanner.escaped}: this log is in quoted strings, with its newlines escaped",
            "save it as plain text, for example with `jq -r`",
            "of JSON, only Docker's json-file logs and notebooks are read",
        )
    if facts.profile.fault:
        line, fault = facts.profile.fault
        if not scanner.saw_glog:
            raise Error(f"{file.reader.path}:{line}: {fault.message}", *fault.hints)
        file.notes.warn(line, f"this profile is left out: {fault.message}")
    if not file.notes.problems and (width := file.reader.wrap_width):
        file.notes.warn(1, f"this log is hard-wrapped at {width} columns, which breaks its records")
    unread = unread_report(file.head[:4096])
    remark, is_fault = unread or _why_nothing(file.reader, facts), bool(unread or file.reader.damage)
    profile = facts.profile.finish()
    return Outcome(
        remark, is_fault, scanner.lines, scanner.saw_glog, profile, None, scanner.last_record, is_text=True
    )


def _why_nothing(reader: BlockReader, facts: FactScanner) -> str:
    lines = facts.scanner.lines
    if reader.damage:
        return f"damaged: {reader.damage}"
    if facts.profile.header:
        return "a profile with no row that has both a time and a name"
    if facts.scanner.long_line:
        return f"line {facts.scanner.long_line:,} is past the limit of {MAX_LINE_BYTES >> 20} MiB"
    return f"{plural(lines, 'line')} read" if reader.size else "empty"


READERS: list[Callable[[OpenFile], Outcome | None]] = [
    _read_trace,
    _read_database,
    _read_baseline,
    _pass_over_secrets,
    _pass_over_archive,
    _pass_over_binary,
]


def is_text(file: OpenFile) -> bool:
    """Whether it would be read as a log."""
    return not any(read(file) for read in READERS)


def read_file(file: OpenFile) -> Outcome:
    return next(filter(None, (read(file) for read in READERS)), None) or _read_text(file)
