"""Reads at once the Construct records that CINN logs, one after another, as it walks a program's groups.

They are most of a large log, and most print what an earlier one did. Only whole records with no prefix are
taken here. `read_construct` gets all others, and would give the same facts for these.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from cinncache.ir.brackets import PirSyntaxError
from cinncache.readers.facts import READERS, Notes, print_digest, without_op_ids
from cinncache.readers.logs.glog import CUT_LENGTHS, HEADER_END, HEADER_PATTERN, REST_OF_NAME
from cinncache.readers.logs.hits import Hits, line_start
from cinncache.readers.logs.records import Origin
from cinncache.readers.records.cache import CONSTRUCT_TRIGGER, Construct, ops_text

_FIRST_LINE = re.compile(
    HEADER_PATTERN
    + rb" Construct FusionInfo: FusionInfo - (\d{1,20}) for group: Group id: (\w+), func_name: (\w+)\n"
)


class Walk(Struct, frozen=True):
    """Construct records of one thread, with no other record between them."""

    thread: int
    constructs: list[Construct]
    times: list[bytes]

    def facts(self) -> Iterator[tuple[Construct, Origin]]:
        for construct, time in zip(self.constructs, self.times, strict=True):
            yield construct, Origin(construct.line, self.thread, time, None, None)


class WalkReader:
    def __init__(self, notes: Notes) -> None:
        self.trigger = list(READERS).index(CONSTRUCT_TRIGGER)
        self._notes = notes
        self._prints: dict[bytes, tuple[str, int]] = {}  # by hash: the digest and size of its last print

    def read(self, block: bytes, hits: Hits, first_hit: int, first_line: int) -> Walk | None:
        """Takes the hits from `first_hit` on, up to one that is no such record."""
        constructs: list[Construct] = []
        times: list[bytes] = []
        own_thread = b""
        for at in range(first_hit, len(hits.triggers)):
            start, line = line_start(block, hits.positions[at]), first_line + hits.lines[at]
            if hits.triggers[at] != self.trigger or not (head := _FIRST_LINE.match(block, start)):
                break
            time, thread, _, fusion_hash, group_id, name = head.groups()
            if times and thread != own_thread:
                break
            if not (digest := self._digest(block, start, head.end(), fusion_hash)):
                break
            constructs.append(Construct(line, fusion_hash.decode(), name.decode(), group_id.decode(), digest))
            times.append(time)
            own_thread = thread
        return Walk(int(own_thread), constructs, times) if times else None

    def _digest(self, block: bytes, record_start: int, start: int, fusion_hash: bytes) -> str | None:
        """Of the print at `start`. None unless it is whole, and the next header is in this block."""
        cut = record_start + min(CUT_LENGTHS)
        if known := self._prints.get(fusion_hash):
            digest, size = known
            # If it is that print again, then the bytes that are not searched hold no header.
            body = _until_header(block, start, start + size, cut)
            if body and print_digest(without_op_ids(body).rstrip(b"\n")) == digest:
                return digest
        body = _until_header(block, start, start, cut)
        if not body or REST_OF_NAME.match(body):
            return None
        try:
            printed = without_op_ids(ops_text(body, start - record_start))
        except PirSyntaxError:
            return None
        digest = self._notes.keep_print(printed)
        self._prints[fusion_hash] = digest, len(printed)
        return digest


def _until_header(block: bytes, start: int, earliest: int, latest: int) -> bytes:
    """The lines from `start` up to a header that ends in this range. Empty if none does."""
    header = HEADER_END.search(block, earliest, latest)
    return block[start : block.rfind(b"\n", 0, header.start()) + 1] if header else b""
