"""Turns the few lines that matter in blocks of bytes into records."""

from collections.abc import Callable, Iterator
from typing import Any

from cinncache.readers.logs import glog
from cinncache.readers.logs.blocks import BlockReader, CutBlock
from cinncache.readers.logs.hits import Hits, has_header, line_start
from cinncache.readers.logs.prefixes import MAX_PREFIX_BYTES, Streams
from cinncache.readers.logs.records import Record

_MAX_REPEAT_BYTES = 12 << 20
# Searches a block from a position, up to its end or to where a walk may begin.
Search = Callable[[bytes, int], Hits]


def _is_quoted(record: Record) -> bool:
    """Whether it is part of a string in JSON or Python, where names run on into escapes and quotes."""
    before, is_escaped = record.before, b"\\n" in record.message
    if before.count(b'"') % 2:
        return is_escaped or b'"' in record.message
    return before.endswith(b"\\n") or (is_escaped and b"'" in before)


class Scanner:
    """Yields a Record, and the trigger's number, for each match of a trigger."""

    def __init__(
        self,
        reader: BlockReader,
        search: Search,
        after_block: Callable[[bytes, int], None],
        take_repeats: Callable[[list[Record], list[int]], None],
        read_walk: Callable[[bytes, int, int], tuple[int, int, int]],
    ) -> None:
        """`after_block` gets each block, and the number of its first line, after its records.

        `take_repeats` gets each run of records whose text was seen before, with their lines. A training loop
        logs millions of those, so they are not yielded one by one.

        `read_walk` gets a block, the position where a search ended, and that line's number. It returns how
        many records, lines and bytes it has read from there on. Each record has a header and no prefix.
        """
        self._read_walk = read_walk
        self._after_block, self._take_repeats = after_block, take_repeats
        self.escaped: int | None = None  # the first line whose record is in a quoted string
        self.lines = 0
        self.long_line: int | None = None  # the first that was past the limit
        self.saw_glog = False
        self.last_record: str | None = None  # its time
        self.reader = reader
        self._search = search
        self._streams = Streams()
        self._last_line = b""
        self._repeats: dict[bytes, Record] = {}  # by digest
        self._repeat_bytes = 0

    def __iter__(self) -> Iterator[tuple[int, Record]]:
        for block in self.reader:
            first_line = self.lines + 1
            if isinstance(block, CutBlock):
                self.long_line = self.long_line or first_line
            self.saw_glog = self.saw_glog or has_header(block)
            if self.saw_glog and (header := glog.last_header(block)):
                self.last_record = header[1].decode()
            at = 0
            while at < len(block):
                hits = self._search(block, at)
                yield from self._records_in(block, hits, self.lines + 1)
                self.lines += hits.line_count
                at = hits.end
                if at < len(block) and not self.reader.wrap_width:
                    records, lines, size = self._read_walk(block, at, self.lines + 1)
                    self._streams.bare_headers += records
                    self.lines += lines
                    at += size
            self._after_block(block, first_line)
            self._last_line = block[block.rfind(b"\n", 0, -1) + 1 :]

    def _records_in(self, block: bytes, hits: Hits, first_line: int) -> Iterator[tuple[int, Record]]:
        known: list[Any] = [*map(self._repeats.get, hits.digests), None]
        at = 0
        while at < len(hits.digests):
            trigger, digest = hits.triggers[at], hits.digests[at]
            known[at] = self._repeats.get(digest)  # it may have been kept in this block
            if known[at]:
                end = known.index(None, at)
                self._take_repeats(known[at:end], [first_line + line - 1 for line in hits.lines[at:end]])
                at = end
            else:
                line = first_line + hits.lines[at]
                record = self._record(block, hits.positions[at], line)
                at += 1
                if record.before and _is_quoted(record):
                    self.escaped = self.escaped or line
                    continue
                yield trigger, record
                if record.known is not None and digest and record.line < line and not record.before:
                    self._keep(digest, record)

    def _keep(self, digest: bytes, record: Record) -> None:
        """A training loop logs the same few records millions of times."""
        self._repeat_bytes += len(record.message) + len(record.next_line())
        if self._repeat_bytes > _MAX_REPEAT_BYTES:
            self._repeat_bytes = 0
            self._repeats.clear()
        record.release()
        self._repeats[digest] = record

    def _record(self, block: bytes, position: int, line: int) -> Record:
        start, end = line_start(block, position), block.find(b"\n", position - 1)
        end = len(block) if end < 0 else end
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
