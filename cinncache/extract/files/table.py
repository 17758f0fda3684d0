"""What a file is follows from its content, not from its name. The first reader that accepts it reads it."""

from collections.abc import Callable
from typing import Protocol

from cinncache.errors import Error
from cinncache.extract.facts import Profile
from cinncache.extract.notes import Notes
from cinncache.extract.records.table import FactScanner
from cinncache.extract.run_facts import Extracted
from cinncache.logs.blocks import MAX_LINE_BYTES, BlockReader
from cinncache.logs.records import Record

HEAD_BYTES = 256 << 10

# A catalog, and a report: both quote logs, and are easily left in a log folder.
_OUR_OWN = (b"SQLite format 3", b"<!doctype html>")
_CONTROL_BYTES = bytes([*range(1, 8), *range(14, 27)])


class Sink(Protocol):
    def __call__(self, fact: Extracted, record: Record) -> None: ...


class OpenFile:
    """A file that is being read, and what it has given so far."""

    def __init__(self, reader: BlockReader, notes: Notes, sink: Sink, *, named: bool) -> None:
        self.reader, self.notes, self.sink = reader, notes, sink
        self.named = named  # by the user, rather than met in a folder
        self.head = reader.peek(HEAD_BYTES)[:HEAD_BYTES]
        self.lines = 0
        self.has_records = False
        self.profile: Profile | None = None
        self.remark = ""  # why it gave nothing, if it did not
        self.is_fault = False  # and it may be one of ours, so the user should hear of that


def _pass_over_archive(file: OpenFile) -> bool:
    """One that was named has been opened before this. Many checkpoints are zip files."""
    file.remark = "an archive: to have it read, name its file on the command line"
    file.is_fault = file.reader.archive == "tar" or file.reader.path.endswith(".zip")
    return bool(file.reader.archive)


def _pass_over_binary(file: OpenFile) -> bool:
    """Checkpoints lie beside logs, and are too large to search for nothing."""
    controls = len(file.head) - len(file.head.translate(None, _CONTROL_BYTES))
    file.remark, file.is_fault = "not a log", False
    return file.head.startswith(_OUR_OWN) or (not file.named and 50 * controls > len(file.head))


def _read_text(file: OpenFile) -> bool:
    """A log, a source dump, a profile, or several of them in one."""
    facts = FactScanner(file.reader, file.notes)
    sink, has_records = file.sink, False
    for fact, record in facts:
        sink(fact, record)
        has_records = has_records or record.thread is not None
    scanner = facts.scanner
    file.lines, file.has_records, file.profile = scanner.lines, scanner.saw_glog, facts.profile.finish()
    if scanner.escaped and not has_records:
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
    file.is_fault = bool(file.reader.damage)
    if file.reader.damage:
        file.remark = f"damaged: {file.reader.damage}"
    elif facts.profile.header:
        file.remark = "a profile with no row that has both a time and a name"
    elif scanner.long_line:
        file.remark = f"line {scanner.long_line:,} is past the limit of {MAX_LINE_BYTES >> 20} MiB"
    else:
        file.remark = (
            f"{file.lines:,} line{'' if file.lines == 1 else 's'} read" if file.reader.size else "empty"
        )
    return True


READERS: list[Callable[[OpenFile], bool]] = [_pass_over_archive, _pass_over_binary, _read_text]


def read_file(file: OpenFile) -> None:
    any(read(file) for read in READERS)
