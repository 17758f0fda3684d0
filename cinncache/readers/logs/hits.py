"""Searches a block for the triggers. This needs no state, so another process can do it."""

from functools import lru_cache

import hyperscan
from xxhash import xxh3_128_digest

from cinncache.readers.logs import glog

_MAX_HITS_PER_LINE = 8

# The trigger's number; where its line starts, where it ends, and where its line ends; the lines before that
# one; and a digest of the record less its time, or nothing if the block may not hold all of it.
Hit = tuple[int, int, int, int, int, bytes]
Hits = tuple[list[Hit], int]  # with the number of lines in the block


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
    find, rfind = block.find, block.rfind
    hits: list[Hit] = []
    start, end, line, hits_in_line = 0, -1, 0, 0
    for position, trigger in _matches(_compile(triggers), block):
        if position > end:
            counted, start = start, rfind(b"\n", 0, position - 1) + 1
            line += start - counted - len(block[counted:start].replace(b"\n", b""))  # faster than count
            end, hits_in_line = find(b"\n", position - 1), 0
            if end < 0:
                end = len(block)
            # From the thread in the header above, to the end of the line below.
            text = (
                start and block[rfind(b"\n", 0, start - 1) + 1 + glog.TIME_BYTES : find(b"\n", end + 1) + 1]
            )
        if (hits_in_line := hits_in_line + 1) <= _MAX_HITS_PER_LINE:
            hits.append(
                (trigger, start, position, end, line, xxh3_128_digest(text, trigger) if text else b"")
            )
    rest = block[start:]
    return hits, line + len(rest) - len(rest.replace(b"\n", b"")) + (not block.endswith(b"\n"))
