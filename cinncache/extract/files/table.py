"""What a file is follows from its content, not from its name. The first reader that accepts it reads it."""

from collections.abc import Callable
from typing import Protocol

from cinncache.extract.facts import Profile
from cinncache.extract.files import profiles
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


def _pass_over_binary(file: OpenFile) -> bool:
    """Checkpoints lie beside logs, and are too large to search for nothing."""
    controls = len(file.head) - len(file.head.translate(None, _CONTROL_BYTES))
    file.remark = "not a log"
    return file.head.startswith(_OUR_OWN) or (not file.named and 50 * controls > len(file.head))


def _read_profile(file: OpenFile) -> bool:
    if header := profiles.find_header(file.head):
        profile, file.lines = profiles.read_profile(file.reader, header, file.notes)
        file.profile = profile if profile.total_ns else None
        file.remark = "a profile with no row that has both a time and a name"
    return bool(header)


def _read_text(file: OpenFile) -> bool:
    """A log or a source dump."""
    facts = FactScanner(file.reader, file.notes)
    sink = file.sink
    for fact, record in facts:
        sink(fact, record)
    scanner = facts.scanner
    file.lines, file.has_records = scanner.lines, scanner.saw_glog
    if file.reader.damage:
        file.remark = f"damaged: {file.reader.damage}"
    elif scanner.long_line:
        file.remark = f"line {scanner.long_line:,} is past the limit of {MAX_LINE_BYTES >> 20} MiB"
    else:
        file.remark = (
            f"{file.lines:,} line{'' if file.lines == 1 else 's'} read" if file.reader.size else "empty"
        )
    return True


READERS: list[Callable[[OpenFile], bool]] = [_pass_over_binary, _read_profile, _read_text]


def read_file(file: OpenFile) -> None:
    any(read(file) for read in READERS)
