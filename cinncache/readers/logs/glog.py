"""The frame that glog puts around a message, and the signs that a terminal broke its lines."""

import re
from collections import Counter
from itertools import pairwise

from stringzilla import Str

# Severity, date and time; thread; source file and line. There is no process id and no level.
HEADER_PATTERN = rb"[IWEF](\d{4,8} \d\d:\d\d:\d\d\.\d{6}) +(\d{1,20}) [^\s:\]]{1,200}:(\d{1,9})\]"
HEADER = re.compile(HEADER_PATTERN + rb" ?")
TIME_BYTES = len("I0102 03:04:05.000006")
SHORTEST_TO_FILE_NAME = len("I0102 03:04:05.000006 7 ")
EMPTY_RECORD = re.compile(HEADER_PATTERN + rb" ?$")
# A header's end. It starts with a literal, which makes searching for it several times faster.
HEADER_END = re.compile(rb"\.[a-z]{1,3}:\d+\](?!\S)")
# glog cuts a long record with no marker. These are the lengths that remain, header and LF included.
CUT_LENGTHS = (29998, 29999)
# glog's own line, just before the first record of a process.
FIRST_WORDS = b"WARNING: Logging before InitGoogle"
SAMPLE_BYTES = 32 << 10
_WIDTHS = range(30, 500)
_LEAST_BROKEN_LINES = 2
_MOST_FILE_NAMES = 200
_LINE_START = re.compile(rb"\) = |Output is|\.cc:\d+\]")
# What is left of a name or hash that ended the line before.
# Another writer's lines may lie between the two parts.
REST_OF_NAME = re.compile(
    rb"(?:\w*_\d*|\d+|\w{30,}|(?:[^\n%\]]{0,200}\n){1,2}(?:\w*_\d*|\d+))(?:, res index \d+)?[ \t]*$",
    re.MULTILINE,
)


def last_header(block: bytes) -> re.Match[bytes] | None:
    """Searched from the end. A traceback may name source files too, and those are passed over."""
    end, rfind = len(block), Str(block).rfind  # a block of IR dumps is searched whole
    for _ in range(_MOST_FILE_NAMES):
        if (end := rfind(b".cc:", 0, end)) < 0:
            break
        if header := HEADER.search(block, max(block.rfind(b"\n", 0, end) + 1, end - 300), end + 16):
            return header
    return None


def wrap_width(sample: bytes) -> int | None:
    """The length at which these lines are broken: almost none is longer, and several end in mid-bracket."""
    lines = sample.split(b"\n")
    lengths = Counter(map(len, lines))
    longer = 0
    for width in sorted(lengths, reverse=True):
        if width in _WIDTHS and lengths[width] >= _LEAST_BROKEN_LINES:
            pairs = ((line, rest) for line, rest in pairwise(lines) if len(line) == width)
            if sum(_is_broken(line, rest) for line, rest in pairs) >= _LEAST_BROKEN_LINES:
                return width
        if (longer := longer + lengths[width]) > len(lines) // 50:
            break
    return None


def _is_broken(line: bytes, rest: bytes) -> bool:
    is_open = any(line.count(opening) != line.count(closing) for opening, closing in (b"()", b"[]", b"{}"))
    in_an_op = b"tensor<" in line or b') = "' in line
    return bool(REST_OF_NAME.match(rest) or (in_an_op and is_open and not _LINE_START.search(rest)))
