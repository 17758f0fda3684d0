"""What a launcher, a CI system or an editor puts before every line.

No prefix is known in advance. Whatever precedes a record's header is taken as a model, and the
longest beginning of it that a following line shares, numbers aside, is that line's prefix. So a
progress bar before the header, or a second clock on the first line only, is left out by itself.
"""

import re
from functools import lru_cache

MAX_PREFIX_BYTES = 256

_TOKEN = re.compile(rb"\d+|[ \t]+|[^\d \t]", re.DOTALL)
_DIGITS = re.compile(rb"\d+")
_CLOCK = re.compile(rb"(?:\d+ +(?=\d\d:))?\d+(?:[-:./]\d+)+(?:,\d+)?|\d{8,}|\d+ ?m?s\b")
_SEPARATORS = b" \t:|])>"


def model_of(before_header: bytes) -> re.Pattern[bytes] | None:
    """A pattern for the prefix of the lines that follow; None if there can be none."""
    return _compile(_DIGITS.sub(b"0", before_header[:MAX_PREFIX_BYTES].partition(b"\r")[0]))


@lru_cache(maxsize=256)
def _compile(model: bytes) -> re.Pattern[bytes] | None:
    if not model.strip():
        return re.compile(re.escape(model)) if model else None
    tokens = _TOKEN.findall(model.lstrip())
    pattern = rb"[ \t]*+" if model[:1].isspace() else b""
    beginnings = []
    for position, token in enumerate(tokens, 1):
        if token.isspace():
            # Padding varies inside a prefix. At its end, further spaces are the line's own indent.
            beginnings.append(pattern + b"(?:" + re.escape(token) + rb"|[ \t]|$)")
            pattern += rb"[ \t]++"
            continue
        pattern += rb"[ \t]*+\d++" if token == b"0" else re.escape(token)
        if token in _SEPARATORS or position == len(tokens):
            beginnings.append(pattern)
    return re.compile(b"|".join(reversed(beginnings)))


def numbers_in(prefix: bytes) -> bytes:
    """The numbers of a prefix that are no clock: a rank, a test's number, or a line count."""
    return b",".join(_DIGITS.findall(_CLOCK.sub(b"", prefix)))


class Streams:
    """Tells apart the writers that a launcher merged into one file, by their prefixes.

    Numbers name a writer once two neighbouring lines have shown them, which a line count never does.
    """

    def __init__(self) -> None:
        self._known: set[bytes] = set()
        self.wrapped = True

    def saw_bare_header(self) -> None:
        """A launcher prefixes every line, so from here on text before a header is just text."""
        self.wrapped = False

    def identify(self, before_header: bytes, next_line: bytes) -> bytes | None:
        model = model_of(before_header)
        shared = model.match(next_line) if model else None
        numbers = numbers_in(before_header[:MAX_PREFIX_BYTES].partition(b"\r")[0])
        if shared and (repeated := numbers_in(shared[0])) and _begins(numbers, repeated):
            self._known.add(repeated)
        while numbers and numbers not in self._known:
            numbers = numbers.rpartition(b",")[0]
        return numbers or None


def _begins(numbers: bytes, beginning: bytes) -> bool:
    return (numbers + b",").startswith(beginning + b",")
