"""Runs the readers of all records over a file."""

from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import Any

from cinncache.readers.facts import READERS, Extracted, Notes
from cinncache.readers.logs.blocks import MAX_LINE_BYTES, BlockReader
from cinncache.readers.logs.records import Record
from cinncache.readers.logs.scanner import Scanner
from cinncache.readers.profiles.nsys_report import TRIGGER, ProfileReader
from cinncache.readers.records import cache, code, crashes, exceptions, executor, ir_dumps, starts  # noqa: F401


def union_of(base: type) -> Any:
    """The union of the facts below this class. Decoding needs that. The import above has defined them all."""
    kinds: list[type] = base.__subclasses__()
    return reduce(or_, map(union_of, kinds)) if kinds else base


class FactScanner:
    """Yields each fact of a file with the record that stated it."""

    def __init__(self, reader: BlockReader, notes: Notes) -> None:
        self.profile = ProfileReader(notes)
        self._readers = [*READERS.items(), (TRIGGER, self.profile.read_header)]
        self.scanner = Scanner(reader, [trigger for trigger, _ in self._readers], self.profile.read_rows)
        self._notes = notes

    def __iter__(self) -> Iterator[tuple[Extracted, Record]]:
        notes = self._notes
        for trigger, record in self.scanner:
            if record.known is not None:
                yield record.known, record
                continue
            extracted = self._readers[trigger][1](record, notes)
            if isinstance(extracted, list):
                for fact in extracted:
                    yield fact, record
            elif extracted is not None:
                yield extracted, record
        if self.scanner.long_line:
            limit = f"{MAX_LINE_BYTES >> 20} MiB"
            notes.warn(self.scanner.long_line, f"this line is longer than {limit}; only its end was read")
        if self.scanner.escaped:
            notes.warn(self.scanner.escaped, "the records in a quoted string, as here, are not read")
