"""Bracket- and quote-aware splitting, which everything else in PIR text rests on."""

import re
from functools import cache

MAX_DEPTH = 64

# No pattern in this project has a possessive quantifier: Python 3.10 has none, and 3.11.0 to 3.11.4 get
# them wrong. Each text matches in one way only, so a failed match never takes exponential time.

# The printer turns `"` into `\"` and escapes nothing else. So a string may end in a backslash, which
# shows only when no quote follows.
STRING = r'"[^"]*(?:(?<=\\)"(?=[^"]*")[^"]*)*(?:(?<!\\)"|"(?![^"]*"))'
_PLAIN = r'[^][(){}<>,"-]*'


def _passing(*others: str) -> str:
    """Plain text, with arrows, signs, strings and these other things in it."""
    return rf"{_PLAIN}(?:(?:{'|'.join(('->', '-(?!>)', STRING, *others))}){_PLAIN})*"


def _in_brackets(*others: str) -> list[str]:
    return [rf"\{opener}{_passing(',', *others)}\{closer}" for opener, closer in ("[]", "<>", "()")]


# Up to the next mark that matters. Shallow brackets, which is nearly all, are passed in one match.
_TO_NEXT_MARK = f"(?s){_passing(*_in_brackets(*_in_brackets()))}(.?)"
_compiled = cache(re.compile)  # that takes long, and a lookup needs no list
_CLOSER = {"(": ")", "[": "]", "{": "}", "<": ">"}


class PirSyntaxError(ValueError):
    """The text is not what PIR's printer writes."""


def read_list(text: str, start: int = 0) -> tuple[list[str], int]:
    """Split the bracketed list that opens at `start` on its own commas.

    Returns the stripped items and the position after the closing bracket.

        (a, f(b, c), "d,e")  ->  ['a', 'f(b, c)', '"d,e"']
    """
    if text[start : start + 1] not in _CLOSER:
        raise PirSyntaxError(f"expected a bracket at {text[start : start + 20]!r}")
    items: list[str] = []
    expected = [_CLOSER[text[start]]]
    item_start = at = start + 1
    to_next_mark = _compiled(_TO_NEXT_MARK).match
    while (found := to_next_mark(text, at)) and found[1]:
        mark, at = found[1], found.end()
        if mark == ",":
            if len(expected) == 1:
                items.append(text[item_start : at - 1].strip())
                item_start = at
        elif mark in _CLOSER:
            expected.append(_CLOSER[mark])
            if len(expected) > MAX_DEPTH:
                raise PirSyntaxError(f"brackets are nested more than {MAX_DEPTH} deep")
        elif expected.pop() != mark:
            raise PirSyntaxError(f"unbalanced {mark!r}")
        elif not expected:
            last = text[item_start : at - 1].strip()
            if last or items:
                items.append(last)
            return items, at
    raise PirSyntaxError(f"{text[start]!r} is never closed")


def read_whole_list(text: str, start: int = 0) -> list[str]:
    """As `read_list`, for a list that must end the text."""
    items, end = read_list(text, start)
    if end != len(text):
        raise PirSyntaxError(f"unexpected {text[end : end + 20]!r}")
    return items
