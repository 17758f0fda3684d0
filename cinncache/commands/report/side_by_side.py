"""Two versions of a group or a kernel in two columns."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby, zip_longest

from markupsafe import Markup, escape
from msgspec import Struct

from cinncache.compare.differ import Change
from cinncache.ir.forms import outputs_in_code, with_outputs
from cinncache.ir.listing import listing
from cinncache.output.layout import escape_controls

_CONTEXT = 3
_TOKEN = re.compile(r"[\w.]+|\s+|.")
_NUMBERED = re.compile(r"\bop [0-9]+")
_MOST_TOKENS = 2000  # difflib is quadratic


class Row(Struct, frozen=True):
    old: Markup | str = ""
    new: Markup | str = ""
    is_changed: bool = False
    omitted: int = 0  # equal lines that this row stands for


def rows(change: Change) -> Iterator[Row]:
    old, new = change.lines()
    if change.computations:
        old, new = (
            listing(with_outputs(computation, outputs_in_code(computation, entry.parameters)))
            for computation, entry in zip(change.computations, (change.old, change.new), strict=True)
        )
    # An op that is added renumbers those below it, and they should still stand side by side.
    keys = [[_NUMBERED.sub("", line) for line in side] for side in (old, new)]
    pairs = [
        pair
        for _, a, a_end, b, b_end in SequenceMatcher(None, keys[0], keys[1], autojunk=False).get_opcodes()
        for pair in zip_longest(old[a:a_end], new[b:b_end], fillvalue="")
    ]
    near = {at + step for at, (a, b) in enumerate(pairs) if a != b for step in range(-_CONTEXT, _CONTEXT + 1)}
    for is_near, run in groupby(enumerate(pairs), key=lambda item: item[0] in near):
        if is_near:
            yield from (Row(a, b) if a == b else Row(*_marked(a, b), is_changed=True) for _, (a, b) in run)
        else:
            yield Row(omitted=len(list(run)))


def _marked(old: str, new: str) -> tuple[Markup, Markup]:
    """Both lines, with the tokens marked in which they differ."""
    a, b = _TOKEN.findall(escape_controls(old)), _TOKEN.findall(escape_controls(new))
    spans = SequenceMatcher(None, a, b, autojunk=len(a) > _MOST_TOKENS).get_opcodes()

    def part(tag: str, tokens: list[str]) -> Markup:
        text = escape("".join(tokens))
        if tag != "equal" and text and a and b:
            return Markup("<mark>{}</mark>").format(text)
        return text

    return (
        Markup().join(part(tag, a[start:end]) for tag, start, end, _, _ in spans),
        Markup().join(part(tag, b[start:end]) for tag, _, _, start, end in spans),
    )
