"""What a launcher, a CI system or an editor puts before every line.

No prefix is known in advance. Whatever precedes a record's header is taken as a model, and the
longest beginning of it that a following line shares, numbers aside, is that line's prefix. So a
progress bar before the header, or a second clock on the first line only, is left out by itself.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import groupby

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
    pattern = rb"[ \t]*(?![ \t])" if model[:1].isspace() else b""
    beginnings = []
    for position, token in enumerate(tokens, 1):
        if token.isspace():
            # Padding varies inside a prefix. At its end, further spaces are the line's own indent.
            beginnings.append(pattern + b"(?:" + re.escape(token) + rb"|[ \t]|$)")
            pattern += rb"[ \t]+(?![ \t])"
            continue
        pattern += rb"[ \t]*\d+(?!\d)" if token == b"0" else re.escape(token)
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

    A prefix's numbers are a tag once a line with no header has repeated them, which a line count or
    a progress message never does. Tags are writers once one has come back after another, which a
    clock of an unknown form never does.
    """

    def __init__(self) -> None:
        self.wrapped = True
        self.multiplexed = False
        self._known: set[bytes] = set()
        self._last: bytes | None = None
        self._tries_left = _MAX_TRIES

    def saw_bare_header(self) -> None:
        """A launcher prefixes every line, so from here on text before a header is just text."""
        self.wrapped = False

    def tag_of(self, before: bytes, look_ahead: Callable[[], bytes] | None) -> bytes | None:
        """`look_ahead` gives the lines that follow, if `before` is what precedes a header."""
        numbers = numbers_in(before[:MAX_PREFIX_BYTES].partition(b"\r")[0])
        tag = self._longest_known(numbers)
        if tag:
            self.multiplexed |= tag != self._last
        elif numbers and look_ahead and self._tries_left and (model := model_of(before)):
            tag = self._learn(numbers, model, look_ahead().split(b"\n", _LINES_TO_TRY)[:-1])
            self._tries_left -= not (tag and self.multiplexed)
        self._last = tag or self._last
        return tag

    def _learn(self, numbers: bytes, model: re.Pattern[bytes], lines: list[bytes]) -> bytes | None:
        prefixes = ((model.match(line), line) for line in lines)
        numbered = [(own, line) for prefix, line in prefixes if prefix and (own := numbers_in(prefix[0]))]
        repeats = (
            own for own, line in numbered if begins_with(numbers, own) and not glog.HEADER_END.search(line)
        )
        tag = max(repeats, default=None)
        if tag:
            self._known.add(tag)
            turns = [is_ours for is_ours, _ in groupby(begins_with(own, tag) for own, _ in numbered)]
            self.multiplexed |= True in turns[1:]
        return tag

    def _longest_known(self, numbers: bytes) -> bytes | None:
        while numbers and numbers not in self._known:
            numbers = numbers.rpartition(b",")[0]
        return numbers or None
