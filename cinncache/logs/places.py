"""Where each line of a log's text is, if the log has several files or is kept inside JSON."""

from bisect import bisect_right
from collections.abc import Sequence

from msgspec import Struct


class Stretch(Struct, frozen=True, array_like=True, gc=False):
    """From line `start` of the text on, its lines are those of `file` from `line` on."""

    start: int
    file: str
    line: int


def place_of(stretches: Sequence[Stretch], file: str, line: int) -> tuple[str, int]:
    """The file and line that hold a line of the text. With no stretches, that is the line of `file`."""
    position = bisect_right(stretches, line, key=lambda stretch: stretch.start)
    if not position:
        return file, line
    stretch = stretches[position - 1]
    return stretch.file, stretch.line + line - stretch.start
