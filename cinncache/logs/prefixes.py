"""What a launcher, a CI system or an editor puts before every line.

No prefix is known in advance. Whatever precedes a record's header is taken as a model, and the
longest beginning of it that a following line shares, numbers aside, is that line's prefix. So a
progress bar before the header, or a second clock on the first line only, is left out by itself.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from cinncache.logs import glog

MAX_PREFIX_BYTES = 256
_LINES_TO_TRY = 400
_MAX_TRIES = 200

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


def begins_with(numbers: bytes, beginning: bytes) -> bool:
    return (numbers + b",").startswith(beginning + b",")


class Streams:
    """Tells apart the writers that a launcher merged into one file, by their prefixes.

    Numbers name a writer once a line with no header has repeated them from before a header. A line
    count never does that, nor does a progress message.
    """

    def __init__(self) -> None:
        self.wrapped = True
        self._known: set[bytes] = set()
        self._tries_left = _MAX_TRIES

    def saw_bare_header(self) -> None:
        """A launcher prefixes every line, so from here on text before a header is just text."""
        self.wrapped = False

    def identify(self, before: bytes, look_ahead: Callable[[], bytes] | None) -> bytes | None:
        """`look_ahead` gives the lines that follow, if `before` is what precedes a header."""
        numbers = numbers_in(before[:MAX_PREFIX_BYTES].partition(b"\r")[0])
        stream = self._longest_known(numbers)
        if numbers and not stream and look_ahead and self._tries_left and (model := model_of(before)):
            self._tries_left -= 1
            for line in look_ahead().split(b"\n", _LINES_TO_TRY)[:-1]:
                repeated = numbers_in(shared[0]) if (shared := model.match(line)) else b""
                if repeated and begins_with(numbers, repeated) and not glog.HEADER_END.search(line):
                    stream = max(stream or b"", repeated)
            if stream:
                self._known.add(stream)
                self._tries_left = _MAX_TRIES
        return stream

    def _longest_known(self, numbers: bytes) -> bytes | None:
        while numbers and numbers not in self._known:
            numbers = numbers.rpartition(b",")[0]
        return numbers or None
