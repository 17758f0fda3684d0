"""Bracket- and quote-aware splitting, which everything else in PIR text rests on."""

import re

MAX_DEPTH = 64

# The printer turns `"` into `\"` and escapes nothing else, so a lone backslash is plain text.
STRING = r'"(?:[^"\\]++|\\"|\\)*"'
_TOKEN = re.compile(STRING + r'|->|[][(){}<>,"]')
_CLOSER = {"(": ")", "[": "]", "{": "}", "<": ">"}
_CLOSERS = frozenset(_CLOSER.values())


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
    expected: list[str] = []
    item_start = start + 1
    for token in _TOKEN.finditer(text, start):
        mark = token[0]
        if mark == ",":
            if len(expected) == 1:
                items.append(text[item_start : token.start()].strip())
                item_start = token.end()
        elif mark in _CLOSER:
            expected.append(_CLOSER[mark])
            if len(expected) > MAX_DEPTH:
                raise PirSyntaxError(f"brackets are nested more than {MAX_DEPTH} deep")
        elif mark in _CLOSERS:
            if expected.pop() != mark:
                raise PirSyntaxError(f"unbalanced {mark!r}")
            if not expected:
                last = text[item_start : token.start()].strip()
                if last or items:
                    items.append(last)
                return items, token.end()
        elif mark == '"':
            raise PirSyntaxError("a string is never closed")
    raise PirSyntaxError(f"{text[start]!r} is never closed")


def read_whole_list(text: str, start: int = 0) -> list[str]:
    """As `read_list`, for a list that must end the text."""
    items, end = read_list(text, start)
    if end != len(text):
        raise PirSyntaxError(f"unexpected {text[end : end + 20]!r}")
    return items
