"""Searches a block for the triggers. This needs no state, so another process can do it."""

from functools import lru_cache
from typing import Any

import hyperscan
from msgspec import Struct
from stringzilla import Str
from xxhash import xxh3_128_digest

from cinncache.readers.logs import glog

_MAX_HITS_PER_LINE = 8


class Hits(Struct, array_like=True):
    """The matches in a part of a block, in order. Of one that repeats a record, only two lists are read."""

    triggers: list[int] = []  # by number
    positions: list[int] = []  # where the match ends
    lines: list[int] = []  # how many of the part's lie before its own
    digests: list[bytes] = []  # of the record less its time; empty if the block may not hold all of it
    line_count: int = 0  # of the part
    end: int = 0  # of the part


@lru_cache(maxsize=4)
def _compile(patterns: tuple[bytes, ...], flags: int = 0) -> hyperscan.Database:
    # In block mode, compiling takes seven times as long, and only very short texts would gain.
    database = hyperscan.Database(mode=hyperscan.HS_MODE_VECTORED)
    database.compile(expressions=list(patterns), ids=list(range(len(patterns))), flags=flags)
    return database


def _matches(
    database: hyperscan.Database, text: bytes | memoryview, offset: int = 0
) -> list[tuple[int, int]]:
    """End position and pattern number of every match, in order."""
    found: list[tuple[int, int]] = []
    texts: Any = [text]  # its stub knows only block mode
    database.scan(texts, match_event_handler=lambda i, _s, end, _f, _c: found.append((offset + end, i)))
    return sorted(found)


def has_header(block: bytes) -> bool:
    return bool(_matches(_compile((rb"\.\d{6} +\d+ [^\s:]+:\d+\]",), hyperscan.HS_FLAG_SINGLEMATCH), block))


def has_trigger(triggers: tuple[bytes, ...], text: bytes) -> bool:
    return bool(_matches(_compile(triggers), text))


def find_hits(triggers: tuple[bytes, ...], block: bytes, first: int, last: int) -> Hits:
    """In the lines `block[first:last]`. A trigger is a regular expression that stays within a line."""
    find, rfind, count = block.find, block.rfind, Str(block).count  # twice as fast as any way of `bytes`
    hits, view = Hits(end=last), memoryview(block)
    start, end, line, hits_in_line = first, -1, 0, 0
    for position, trigger in _matches(_compile(triggers), view[first:last], first):
        if position > end:
            counted, start = start, rfind(b"\n", 0, position - 1) + 1
            line += count(b"\n", counted, start)
            end, hits_in_line = find(b"\n", position - 1), 0
            if end < 0:
                end = len(block)
            # From the thread in the header above, to the end of the line below.
            text = start and view[rfind(b"\n", 0, start - 1) + 1 + glog.TIME_BYTES : find(b"\n", end + 1) + 1]
        if (hits_in_line := hits_in_line + 1) <= _MAX_HITS_PER_LINE:
            hits.triggers.append(trigger)
            hits.positions.append(position)
            hits.lines.append(line)
            hits.digests.append(xxh3_128_digest(text, trigger) if text else b"")
    hits.line_count = line + count(b"\n", start, last) + (not block.endswith(b"\n", 0, last))
    return hits


def line_start(block: bytes, position: int) -> int:
    """Of the line in which a match ends."""
    return block.rfind(b"\n", 0, position - 1) + 1
