"""An input's facts in the order in which they were read, as the catalog stores them.

A journal is a list of chunks. Each is zlib-compressed JSON: `[rows, order, gaps]`. A row is a fact with its
thread, stream, tag and time. `order` lists the rows as they occurred, and `gaps` the lines from each to the
next. A record that a training loop repeats has one row in its chunk.
"""

import zlib
from collections.abc import Hashable, Iterator
from functools import cache
from itertools import filterfalse, repeat
from operator import sub
from typing import Any

from isal import isal_zlib  # it writes zlib's format, several times faster
from msgspec import json
from msgspec.structs import replace

from cinncache.ir.programs import ProgramParser
from cinncache.link.inputs import SortedFacts
from cinncache.model.traces import KernelRun
from cinncache.readers.facts import Extracted, Fact
from cinncache.readers.logs.records import Origin, Record
from cinncache.readers.records.cache import Launch
from cinncache.readers.records.executor import LateTensors, NextOp, Step
from cinncache.readers.records.ir_dumps import ProgramDump
from cinncache.readers.records.walks import Walk
from cinncache.readers.scan import union_of

_WITHOUT_LINE = (Step, KernelRun)
_RECURRING = (Launch, NextOp, LateTensors)
_STORED_ONCE = {*_WITHOUT_LINE, *_RECURRING}
_ROWS_IN_A_CHUNK = 10_000  # a line of a dump counts as one
_RECORDS_IN_A_CHUNK = 100_000


class JournalWriter:
    def __init__(self) -> None:
        self._chunks: list[bytes] = []
        self._rows: list[tuple[object, ...]] = []
        self._order: list[int] = []
        self._lines: list[int] = []
        self._known: dict[Hashable, int] = {}
        self._repeated: dict[Record, int] = {}
        self._size = 0

    def add(self, fact: Extracted, record: Record) -> None:
        """Keeps a fact with its origin. One that recurs is stored once for each chunk."""
        self._order.append(self._row_for(fact, record))
        self._lines.append(record.line)
        self._flush_if_full()

    def add_repeats(self, records: list[Record], lines: list[int]) -> None:
        rows = self._repeated
        for record in filterfalse(rows.__contains__, records):
            rows[record] = self._row_for(record.known, record)
        self._order += map(rows.__getitem__, records)
        self._lines += lines
        self._flush_if_full()

    def add_walk(self, walk: Walk) -> None:
        self._order += range(len(self._rows), len(self._rows) + len(walk.constructs))
        self._lines += [construct.line for construct in walk.constructs]
        origin = repeat(walk.thread), repeat(None), repeat(None)
        self._rows += zip(walk.constructs, *origin, map(bytes.decode, walk.times), strict=False)
        self._size += len(walk.constructs)
        self._flush_if_full()

    def _flush_if_full(self) -> None:
        if len(self._order) > _RECORDS_IN_A_CHUNK or self._size > _ROWS_IN_A_CHUNK:
            self._flush()

    def _row_for(self, fact: Extracted, record: Record) -> int:
        row, origin = len(self._rows), (record.thread, record.stream, record.tag)
        if type(fact) in _STORED_ONCE:
            key = (replace(fact, line=0) if isinstance(fact, _RECURRING) else fact, *origin)
            if (known := self._known.setdefault(key, row)) == row:
                self._rows.append((*key, ""))
                self._size += 1
            return known
        if type(fact) is ProgramDump:
            fact = replace(fact, body=[])
            self._size += len(fact.lines)
        self._rows.append((fact, *origin, record.time.decode()))
        self._size += 1
        return row

    def _flush(self) -> None:
        if self._order:
            gaps = list(map(sub, self._lines, [0, *self._lines]))
            self._chunks.append(isal_zlib.compress(json.encode((self._rows, self._order, gaps)), 1))
        self._rows, self._order, self._lines, self._known = [], [], [], {}
        self._repeated = {}
        self._size = 0

    def finish(self) -> list[bytes]:
        self._flush()
        return self._chunks


@cache
def _decoder() -> "json.Decoder[Any]":
    stored = union_of(Fact) | Step | KernelRun | SortedFacts
    row = tuple[stored, int | None, bytes | None, bytes | None, str]  # type: ignore[valid-type]
    return json.Decoder(tuple[list[row], list[int], list[int]])


def replay(journal: list[bytes]) -> Iterator[tuple[Extracted, Origin]]:
    """The facts as the readers gave them."""
    for chunk in journal:
        rows, order, gaps = _decoder().decode(zlib.decompress(chunk))
        line = 0
        for row, gap in zip(order, gaps, strict=True):
            line += gap
            fact, thread, stream, tag, time = rows[row]
            if isinstance(fact, _RECURRING):
                fact = replace(fact, line=line)
            elif isinstance(fact, ProgramDump):
                parser = ProgramParser()
                for number, text in fact.lines:
                    parser.feed(text, number)
                fact = replace(fact, body=parser.body)
            yield fact, Origin(line, thread, time.encode(), tag, stream)
