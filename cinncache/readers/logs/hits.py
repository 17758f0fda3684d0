"""Searches a block for the triggers. This needs no state, so another process can do it."""

from functools import lru_cache

import hyperscan
from msgspec import Struct
from stringzilla import Str
from xxhash import xxh3_128_digest

from cinncache.readers.logs import glog

_MAX_HITS_PER_LINE = 8


class Hits(Struct, array_like=True):
    """A block's matches in order. Most repeat a known record, and then only two of these lists are read."""

    triggers: list[int] = []  # by number
    positions: list[int] = []  # where the match ends
    lines: list[int] = []  # how many lie before its own
    digests: list[bytes] = []  # of the record less its time; empty if the block may not hold all of it
    block_lines: int = 0


@lru_cache(maxsize=4)
def _compile(patterns: tuple[bytes, ...], flags: int = 0) -> hyperscan.Database:
    database = hyperscan.Database()
    database.compile(expressions=list(patterns), ids=list(range(len(patterns))), flags=flags)
    return database


def _matches(database: hyperscan.Database, block: bytes) -> list[tuple[int, int]]:
    """End position and pattern number of every match, in order."""
    found: list[tuple[int, int]] = []
    database.scan(block, match_event_handler=lambda number, _s, end, _f, _c: found.append((end, number)))
    return sorted(found)


def has_header(block: bytes) -> bool:
    return bool(_matches(_compile((rb"\.\d{6} +\d+ [^\s:]+:\d+\]",), hyperscan.HS_FLAG_SINGLEMATCH), block))


def find_hits(triggers: tuple[bytes, ...], block: bytes) -> Hits:
    """A trigger is a regular expression that stays within a line."""
    find, rfind, count = block.find, block.rfind, Str(block).count  # twice as fast as any way of `bytes`
    hits, view = Hits(), memoryview(block)
    start, end, line, hits_in_line = 0, -1, 0, 0
    for position, trigger in _matches(_compile(triggers), block):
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
    hits.block_lines = line + count(b"\n", start) + (not block.endswith(b"\n"))
    return hits


def line_start(block: bytes, position: int) -> int:
    """Of the line in which a match ends."""
    return block.rfind(b"\n", 0, position - 1) + 1
