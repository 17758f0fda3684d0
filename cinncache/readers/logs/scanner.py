"""Finds the few lines that matter in blocks of bytes."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import hyperscan

from cinncache.readers.logs import glog
from cinncache.readers.logs.blocks import BlockReader, CutBlock
from cinncache.readers.logs.prefixes import MAX_PREFIX_BYTES, Streams
from cinncache.readers.logs.records import Record

_MAX_HITS_PER_LINE = 8
_MAX_REPEAT_BYTES = 12 << 20


@lru_cache(maxsize=4)
def _compile(patterns: tuple[bytes, ...], flags: int = 0) -> hyperscan.Database:
    database = hyperscan.Database()
    database.compile(expressions=list(patterns), ids=list(range(len(patterns))), flags=flags)
    return database


def _search(database: hyperscan.Database, block: bytes) -> list[tuple[int, int]]:
    """End position and pattern number of every match, in order."""
    hits: list[tuple[int, int]] = []
    database.scan(block, match_event_handler=lambda number, _s, end, _f, _c: hits.append((end, number)))
    return sorted(hits)


def _is_quoted(record: Record) -> bool:
    """Whether it is part of a string in JSON or Python, where names run on into escapes and quotes."""
    before, is_escaped = record.before, b"\\n" in record.message
    if before.count(b'"') % 2:
        return is_escaped or b'"' in record.message
    return before.endswith(b"\\n") or (is_escaped and b"'" in before)


class Scanner:
    """Yields a Record, and the trigger's number, for each match of a trigger.

    A trigger is a regular expression that stays within a line.
    """

    def __init__(
        self,
        reader: BlockReader,
        triggers: Sequence[bytes],
        after_block: Callable[[bytes, int], None],
        take_repeats: Callable[[list[Record], list[int]], None],
    ) -> None:
        """`after_block` gets each block, and the number of its first line, after its records.

        `take_repeats` gets each run of records whose text was seen before, with their lines. A training loop
        logs millions of those, so they are not yielded one by one.
        """
        self._after_block, self._take_repeats = after_block, take_repeats
        self.escaped: int | None = None  # the first line whose record is in a quoted string
        self.lines = 0
        self.long_line: int | None = None  # the first that was past the limit
        self.saw_glog = False
        self.last_record: str | None = None  # its time
        self.reader = reader
        self._database = _compile(tuple(triggers))
        self._streams = Streams()
        self._last_line = b""
        self._repeats: dict[int, dict[bytes, Record]] = {}  # by trigger, then by text
        self._repeat_bytes = 0

    def __iter__(self) -> Iterator[tuple[int, Record]]:
        for block in self.reader:
            first_line = self.lines + 1
            if isinstance(block, CutBlock):
                self.long_line = self.long_line or first_line
            if not self.saw_glog:
                any_header = _compile((rb"\.\d{6} +\d+ [^\s:]+:\d+\]",), hyperscan.HS_FLAG_SINGLEMATCH)
                self.saw_glog = bool(_search(any_header, block))
            if self.saw_glog and (header := glog.last_header(block)):
                self.last_record = header[1].decode()
            yield from self._records_in(block, first_line)
            self._after_block(block, first_line)
            self._last_line = block[block.rfind(b"\n", 0, -1) + 1 :]

    def _records_in(self, block: bytes, line: int) -> Iterator[tuple[int, Record]]:
        """Also sets `lines`."""
        find, rfind, known = block.find, block.rfind, self._repeats
        repeats: list[Record] = []
        lines: list[int] = []
        start, end, hits_in_line = 0, -1, 0
        for position, trigger in _search(self._database, block):
            if position > end:
                counted, start = start, rfind(b"\n", 0, position - 1) + 1
                line += start - counted - len(block[counted:start].replace(b"\n", b""))  # faster than count
                end, hits_in_line = find(b"\n", position - 1), 0
                if end < 0:
                    end = len(block)
            if (hits_in_line := hits_in_line + 1) > _MAX_HITS_PER_LINE:
                continue
            text = None
            if trigger in known and start:
                # From the thread in the header above, to the end of the line below.
                text = block[rfind(b"\n", 0, start - 1) + 1 + glog.TIME_BYTES : find(b"\n", end + 1) + 1]
                if record := known[trigger].get(text):
                    repeats.append(record)
                    lines.append(line - 1)
                    continue
            if repeats:
                self._take_repeats(repeats, lines)
                repeats, lines = [], []
            record = self._record(block, start, position, end, line)
            if record.before and _is_quoted(record):
                self.escaped = self.escaped or line
                continue
            yield trigger, record
            if record.known is not None and record.line < line and not record.before:
                self._keep(trigger, text, record)
        if repeats:
            self._take_repeats(repeats, lines)
        self.lines = (
            line + len(block) - start - len(block[start:].replace(b"\n", b"")) - block.endswith(b"\n")
        )

    def _keep(self, trigger: int, text: bytes | None, record: Record) -> None:
        """A training loop logs the same few records millions of times."""
        kept = self._repeats.setdefault(trigger, {})
        if text:
            self._repeat_bytes += len(text)
            if self._repeat_bytes > _MAX_REPEAT_BYTES:
                self._repeat_bytes = 0
                kept.clear()
            record.release()
            kept[text] = record

    def _record(self, block: bytes, start: int, position: int, end: int, line: int) -> Record:
        # A trigger may lie in the header, and a torn line may hold several: take the last one begun.
        header, at = None, start
        while position - at > glog.SHORTEST_TO_FILE_NAME:
            found = glog.HEADER.search(block, at, min(end, position + 32))
            if not found or found.start() >= position:
                break
            header, at = found, found.end()
        record = Record(self.reader, self._streams, block, end + 1, line, block[at:end])
        before = block[start : header.start() if header else min(position, start + MAX_PREFIX_BYTES)]
        if not header:
            previous = block[block.rfind(b"\n", 0, start - 1) + 1 : start] if start else self._last_line
            if previous.endswith((b"] \n", b"]\n")) and (header := glog.EMPTY_RECORD.search(previous)):
                record.line -= 1
                before = previous[: header.start()]
        if header:
            record.time, record.thread, record.before = header[1], int(header[2]), before
            record.site, record.header_bytes = int(header[3]), header.end() - header.start()
            if not before:
                self._streams.bare_headers += 1
        if before:
            record.tag = self._streams.tag_of(before, has_header=bool(header), look_ahead=record.raw_lines)
            record.stream = record.tag if self._streams.multiplexed else None
        return record
