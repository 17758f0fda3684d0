"""Two versions of a group or a kernel in two columns."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest

from markupsafe import Markup, escape
from msgspec import Struct

from cinncache.compare.differ import Change
from cinncache.ir.forms import outputs_in_code, with_outputs
from cinncache.ir.listing import listing
from cinncache.output.layout import escape_controls

_CONTEXT = 3
_TOKEN = re.compile(r"[\w.]+|\s+|.")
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
    shown = 0
    for group in SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(_CONTEXT):
        if omitted := group[0][1] - shown:
            yield Row(omitted=omitted)
        for tag, old_start, shown, new_start, new_end in group:
            for a, b in zip_longest(old[old_start:shown], new[new_start:new_end], fillvalue=""):
                yield Row(*_marked(a, b), is_changed=True) if tag != "equal" else Row(a, b)
    if omitted := len(old) - shown:
        yield Row(omitted=omitted)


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
