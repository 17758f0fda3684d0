"""Runs the readers of all records over a file."""

from collections.abc import Sequence
from functools import partial, reduce
from operator import or_
from typing import Any, Protocol

from cinncache.readers.facts import READERS, Extracted, Notes
from cinncache.readers.logs.blocks import MAX_LINE_BYTES, BlockReader
from cinncache.readers.logs.hits import Hits, find_hits, has_trigger
from cinncache.readers.logs.records import Record
from cinncache.readers.logs.scanner import Scanner, Search
from cinncache.readers.profiles.nsys_report import TRIGGER, ProfileReader
from cinncache.readers.records import cache, code, crashes, exceptions, executor, ir_dumps, starts  # noqa: F401
from cinncache.readers.records.walks import Walk, WalkReader, next_walk


def union_of(base: type) -> Any:
    """The union of the facts below this class. Decoding needs that. The import above has defined them all."""
    kinds: list[type] = base.__subclasses__()
    return reduce(or_, map(union_of, kinds)) if kinds else base


_TRIGGERS = (*READERS, TRIGGER)


def search_block(block: bytes, start: int) -> Hits:
    return find_hits(_TRIGGERS, block, start, next_walk(block, start))


class Sink(Protocol):
    def add(self, fact: Extracted, record: Record) -> None: ...
    def add_repeats(self, records: list[Record], lines: list[int]) -> None:
        """Each of these records states its `known` fact again, in that line."""

    def add_walk(self, walk: Walk) -> None: ...


class FactScanner:
    """Gives each fact of a file to the sinks, with the record that stated it."""

    def __init__(
        self, reader: BlockReader, notes: Notes, sinks: Sequence[Sink], search: Search = search_block
    ) -> None:
        self.profile = ProfileReader(notes)
        self._readers = [*READERS.values(), self.profile.read_header]
        self._walks = WalkReader(notes, partial(has_trigger, _TRIGGERS))
        self.scanner = Scanner(reader, search, self.profile.read_rows, self._take_repeats, self._take_walk)
        self._notes, self._sinks = notes, sinks
        self.has_headers = False  # some fact came from a record with a header

    def _take_repeats(self, records: list[Record], lines: list[int]) -> None:
        for sink in self._sinks:
            sink.add_repeats(records, lines)

    def _take_walk(self, block: bytes, start: int, line: int) -> tuple[int, int, int]:
        walk = self._walks.read(block, start, line)
        if walk.constructs:
            self.has_headers = True
            for sink in self._sinks:
                sink.add_walk(walk)
        return len(walk.constructs), walk.lines, walk.size

    def run(self) -> None:
        notes, readers, sinks = self._notes, self._readers, [sink.add for sink in self._sinks]
        for trigger, record in self.scanner:
            if (extracted := readers[trigger](record, notes)) is None:
                continue
            self.has_headers |= record.thread is not None
            for fact in extracted if isinstance(extracted, list) else [extracted]:
                for add in sinks:
                    add(fact, record)
        if self.scanner.long_line:
            limit = f"{MAX_LINE_BYTES >> 20} MiB"
            notes.warn(self.scanner.long_line, f"this line is longer than {limit}; only its end was read")
        if self.scanner.escaped:
            notes.warn(self.scanner.escaped, "the records in a quoted string, as here, are not read")
