"""Reads at once the Construct records that CINN logs, one after another, as it walks a program's groups.

They are most of a large log, and most print what an earlier one did. Such a print is not searched again.
Only whole records with no prefix are taken here. `read_construct` gets all others, and would give the same
facts for these.
"""

import re
from collections.abc import Callable, Iterator

from msgspec import Struct
from stringzilla import Str
from xxhash import xxh3_128_digest as _digest

from cinncache.ir.brackets import PirSyntaxError
from cinncache.readers.facts import Notes, without_op_ids
from cinncache.readers.logs.glog import CUT_LENGTHS, HEADER_END, HEADER_PATTERN, REST_OF_NAME
from cinncache.readers.logs.hits import line_start
from cinncache.readers.logs.records import Origin
from cinncache.readers.records.cache import CONSTRUCT_TRIGGER, Construct, ops_text

_FIRST_LINE = re.compile(
    rb"(?=I)"  # another severity may be a trigger
    + HEADER_PATTERN
    + rb" Construct FusionInfo: FusionInfo - (\d{1,20}) for group: Group id: (\w+), func_name: (\w+)\n"
)
_SHORTEST_CUT = min(CUT_LENGTHS)


class Walk(Struct, frozen=True):
    """Construct records of one thread, with no other record between them."""

    thread: int
    constructs: list[Construct]
    times: list[bytes]
    lines: int
    size: int  # in bytes

    def facts(self) -> Iterator[tuple[Construct, Origin]]:
        for construct, time in zip(self.constructs, self.times, strict=True):
            yield construct, Origin(construct.line, self.thread, time, None, None)


class _Body(Struct, gc=False):
    """The lines after the first of a record. They hold a whole print, and no trigger."""

    fusion_hash: str
    digest: str  # of the print
    whole: bytes  # the digest of all its text, less the op ids
    lines: int
    size: int  # with op ids as long as they last were


def next_walk(block: bytes, start: int) -> int:
    """The first line after the one at `start` that may begin a walk; else the block's end."""
    find = Str(block).find
    while (start := block.find(b"\n", start)) >= 0 and (start := find(CONSTRUCT_TRIGGER, start)) >= 0:
        if head := _FIRST_LINE.match(block, line_start(block, start)):
            return head.start()
    return len(block)


class WalkReader:
    def __init__(self, notes: Notes, has_trigger: Callable[[bytes], bool]) -> None:
        self._notes, self._has_trigger = notes, has_trigger
        self._last: dict[bytes, _Body] = {}  # by hash

    def read(self, block: bytes, first: int, first_line: int) -> Walk:
        """Takes the records from this position on, up to one that is no such record."""
        constructs: list[Construct] = []
        times: list[bytes] = []
        head, end, line = _FIRST_LINE.match(block, first), first, first_line
        own_thread = head[2] if head else b"0"
        while head:
            time, thread, _, fusion_hash, group_id, name = head.groups()
            if thread != own_thread:
                break
            # Most often the body is this hash's last, with op ids as long, and another such record follows.
            start, body = head.end(), self._last.get(fusion_hash)
            head = _FIRST_LINE.match(block, start + body.size, end + _SHORTEST_CUT) if body else None
            if not (body and head and body.whole == _digest(without_op_ids(block[start : head.start()]))):
                if not (body := self._read_body(block, end, start, fusion_hash)):
                    break
                head = _FIRST_LINE.match(block, start + body.size)
            constructs.append(
                Construct(line, body.fusion_hash, name.decode(), group_id.decode(), body.digest)
            )
            times.append(time)
            end, line = start + body.size, line + 1 + body.lines
        return Walk(int(own_thread), constructs, times, line - first_line, end - first)

    def _read_body(self, block: bytes, record_start: int, start: int, fusion_hash: bytes) -> _Body | None:
        """None unless the next header is in this block, and glog cannot have cut the record."""
        header = HEADER_END.search(block, start, record_start + _SHORTEST_CUT)
        text = block[start : block.rfind(b"\n", 0, header.start()) + 1] if header else b""
        whole, body = _digest(bare := without_op_ids(text)), self._last.get(fusion_hash)
        if body and body.whole == whole:
            body.size = len(text)
            return body
        if not text or REST_OF_NAME.match(text) or self._has_trigger(text):
            return None
        try:
            digest = self._notes.keep_print(ops_text(bare, start - record_start))
        except PirSyntaxError:
            return None
        self._last[fusion_hash] = _Body(fusion_hash.decode(), digest, whole, text.count(b"\n"), len(text))
        return self._last[fusion_hash]
