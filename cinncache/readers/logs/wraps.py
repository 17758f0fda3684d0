"""Signs that a terminal or an editor broke long lines, and so perhaps a name."""

import re
from collections import Counter
from itertools import pairwise

SAMPLE_BYTES = 32 << 10
_WIDTHS = range(30, 500)
_LEAST_BROKEN_LINES = 2
_LINE_START = re.compile(rb"\) = |Output is|\.cc:\d+\]")

# What is left of a name or hash that ended the line before.
# Another writer's lines may lie between the two parts.
REST_OF_NAME = re.compile(
    rb"(?:\w*_\d*|\d+|\w{30,}|(?:[^\n%\]]{0,200}\n){1,2}(?:\w*_\d*|\d+))(?:, res index \d+)?[ \t]*$",
    re.MULTILINE,
)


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
