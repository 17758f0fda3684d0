"""What a launcher, a CI system or an editor puts before every line.

No prefix is known in advance. Whatever precedes a record's header is taken as a model, and the
longest beginning of it that a following line shares, numbers aside, is that line's prefix. So a
progress bar before the header, or a second clock on the first line only, is left out by itself.
"""

import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from itertools import groupby, pairwise
from os.path import commonprefix

from cinncache.readers.logs import glog

MAX_PREFIX_BYTES = 256
_LINES_TO_TRY = 400
_MAX_TRIES = 200
_TRIES_WITHOUT_HEADER = 3
_MOST_MODELS = 64

_TOKEN = re.compile(rb"\d+|[ \t]+|[^\d \t]", re.DOTALL)
_DIGITS = re.compile(rb"\d+")
# What changes from line to line of one writer: clocks, the stream and the level.
_PASSING = re.compile(
    rb"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b|\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +\d+\b"
    rb"|(?<![\w.])(?:\d{4}[-/.]\d\d[-/.]\d\dT?|(?:\d\d[-/]){1,2}\d{2,4}(?= +\d+:)|\d{8,}(?:T\d+Z?|\.\d+)?\b)"
    rb"|(?<![\d.:])\d\d?(?::\d\d)+(?:[.,]\d+)?(?:Z| ?[-+]\d\d:?\d\d| [AP]M)?(?![\d.])"
    rb"|(?<![\w.-])(?:(?:\d+(?:\.\d+)? ?(?:h|ms|m|s))+\b|(?:\d+\.\d{2,}|\d{3,}\.\d)(?![\d.]))"
    rb"|\b(?:std(?:out|err)(?: [FP]\b)?|STD(?:OUT|ERR)|DEBUG|INFO|WARN(?:ING)?|ERROR)\b"
)
_SPACES = re.compile(rb"[ \t]+")
_BEFORE_A_WRITERS_NUMBER = re.compile(
    rb"(?i)(?:\d+\.\d+\.(?:\d+\.)?|(?:rank|worker|node|host|pod|gpu|pid)\W{0,2})\d*$"
)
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


@lru_cache(maxsize=4096)
def _signature(prefix: bytes, counter: int | None) -> bytes:
    """What may name a writer in a prefix. `counter` is the position of a number that counts lines."""
    text = _PASSING.sub(b"", prefix.partition(b"\r")[0])
    if counter is not None and (numbers := list(_DIGITS.finditer(text))[counter : counter + 1]):
        text = text[: numbers[0].start()] + text[numbers[0].end() :]
    return _SPACES.sub(b" ", text).lstrip()


class Streams:
    """Tells apart the writers that a launcher merged into one file, by their prefixes.

    What precedes a header is a tag once other lines have repeated it, which a progress message never
    does. Tags are writers if they differ in more than numbers, or once one has come back after another,
    which a clock of an unknown form never does.
    """

    def __init__(self) -> None:
        self.multiplexed = False
        self.bare_headers = 0  # less those with a prefix. A launcher prefixes every line.
        self._known: set[bytes] = set()
        self._seen: set[bytes] = set()
        self._lengths: list[int] = []
        self._counter: int | None = None
        self._last: bytes | None = None
        self._tries_left = _MAX_TRIES

    def tag_of(self, before: bytes, *, has_header: bool, look_ahead: Callable[[], bytes]) -> bytes | None:
        """`look_ahead` gives this line and those that follow."""
        self.bare_headers -= has_header
        if self.bare_headers > (_LINES_TO_TRY if has_header else 0) and not self.multiplexed:
            return None
        tag = self._known_in(before)
        if tag:
            self.multiplexed |= self._last not in (None, tag) and tag in self._seen
        elif has_header or (not self._seen and self._tries_left > _MAX_TRIES - _TRIES_WITHOUT_HEADER):
            self.learn(look_ahead, self._last)
            if self.multiplexed and has_header and not self._known_in(before):
                self._add({self._signature(before)})
            tag = self._known_in(before)
        if tag:
            self._last = tag
            self._seen.add(tag)
        return tag

    def is_own(self, tag: bytes, prefix: bytes) -> bool:
        return self._signature(prefix).startswith(tag)

    def has_prefix(self, line: bytes) -> bool:
        """Whether some writer began this line. The rest of a line that a terminal broke has no prefix."""
        return bool(self._known_in(line) or glog.HEADER_END.search(line))

    def learn(self, look_ahead: Callable[[], bytes], last: bytes | None) -> None:
        """Find the tags of the next lines. `last` is that of the line before them."""
        if not self._tries_left:
            return
        self._tries_left -= 1
        lines = [line[: MAX_PREFIX_BYTES + 300] for line in look_ahead().split(b"\n")[:_LINES_TO_TRY] if line]
        self._add(self._tags_in(lines))
        turns = [tag for tag, _ in groupby(filter(None, [last, *map(self._known_in, lines)]))]
        self.multiplexed |= len(set(turns)) < len(turns) or any(map(_name_two_writers, turns, turns[1:]))

    def _tags_in(self, lines: list[bytes]) -> set[bytes]:
        headers = [glog.HEADER.search(line) for line in lines]
        befores = [line[: header.start()] for line, header in zip(lines, headers, strict=True) if header]
        if 2 * befores.count(b"") >= len(befores):
            return set()
        plain = [line for line, header in zip(lines, headers, strict=True) if not header]
        models = list(dict.fromkeys(filter(None, map(model_of, befores))))[:_MOST_MODELS]
        if not self._known and self._counter is None and models:
            self._counter = _line_counter([found[0] for line in lines if (found := models[0].match(line))])
        repeated = {
            self._signature(found[0]) for model in models for found in map(model.match, plain) if found
        }
        before_headers = Counter(map(self._signature, befores))
        tags = {tag for tag, count in before_headers.items() if count > 1 or tag in repeated}
        return tags or {tag for tag in repeated if all(other.startswith(tag) for other in before_headers)}

    def _signature(self, text: bytes) -> bytes:
        return _signature(text[:MAX_PREFIX_BYTES], self._counter)

    def _add(self, tags: set[bytes]) -> None:
        self._known |= {tag for tag in tags if tag.strip()}
        self._lengths = sorted(set(map(len, self._known)))

    def _known_in(self, text: bytes) -> bytes | None:
        """The shortest tag that the text begins with: other text may come between a prefix and a header."""
        signature = self._signature(text) if self._known else b""
        ends = (
            end
            for end in self._lengths
            if not signature[end - 1 : end + 1].isdigit() or end >= len(signature)
        )
        return next((signature[:end] for end in ends if signature[:end] in self._known), None)


def _name_two_writers(one: bytes, other: bytes) -> bool:
    """Whether they differ in more than a number, or in one that no clock has."""
    shared = one[: len(commonprefix([one, other]))]  # noqa: RUF071
    return _DIGITS.sub(b"0", one) != _DIGITS.sub(b"0", other) or bool(_BEFORE_A_WRITERS_NUMBER.search(shared))


def _line_counter(prefixes: list[bytes]) -> int | None:
    """The position of the number that grows from line to line, if one does."""
    rows = [list(map(int, _DIGITS.findall(_signature(prefix, None)))) for prefix in prefixes]
    for position, column in enumerate(zip(*rows, strict=False) if len(rows) > 3 else ()):
        rises = sum(a < b for a, b in pairwise(column))
        if min(rises, len(set(column))) > 0.75 * len(column):
            return position
    return None
