"""A link in the chain: how certain it is, and the lines that show it."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Literal, get_args

from msgspec import Struct

Certainty = Literal["exact", "inferred", "candidate"]
CERTAINTIES: tuple[Certainty, ...] = get_args(Certainty)  # the strongest first
# For a thing that the linker makes. One that is loaded from a catalog has the id of its row.
new_id = count(1).__next__


def weakest(*certainties: Certainty) -> Certainty:
    return max(certainties, key=CERTAINTIES.index)


class Evidence(Struct, frozen=True, gc=False):
    """The first line, counted from 1, of a record that an answer rests on. `role` is for people."""

    file: str
    line: int
    role: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def each_line_once(evidence: Iterable[Evidence]) -> list[Evidence]:
    first: dict[tuple[str, int], Evidence] = {}
    for item in evidence:
        first.setdefault((item.file, item.line), item)
    return list(first.values())


class Link(Struct, gc=False):
    """Certainty has no default, so that a missing value can never read as `exact`."""

    certainty: Certainty
    evidence: list[Evidence]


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
