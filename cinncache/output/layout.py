"""Laying out text for a terminal or a bug report."""

import re
import shutil
import textwrap
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import TypeVar

from msgspec import Struct

from cinncache.errors import Error
from cinncache.ir.names import LONG_NAME, short_name
from cinncache.model.entries import Entry
from cinncache.words import plural

Cell = str | int | float | None
# Control characters, Unicode bidi controls, and what XML forbids.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_LEAST_WIDTH = 60
_KEPT_TOGETHER = re.compile(
    r"`[^`]{1,70}`|:[0-9]+ \([a-z_ ]{1,16}\)|\[[^][]{1,40}\]|\b(?:op|input|hash) [0-9]+"
)
_NUMBER = re.compile("([0-9]+)")
Namer = Callable[[Iterable[str]], str]
_Item = TypeVar("_Item")
_LONG_NAME = re.compile(rf"(?<!\w)fn_\w{{{LONG_NAME},}}")
_COMMAND = re.compile(r"cinncache \w+ \Z")
_MOST_WARNINGS = 10
_NARROWEST_COLUMN = 14


class Table(Struct, frozen=True):
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def escape_controls(text: str) -> str:
    """Text from an input, with nothing left in it that a terminal would obey."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def width() -> int:
    return max(shutil.get_terminal_size((100, 24)).columns, _LEAST_WIDTH)


def known(value: int | str | None) -> str:
    """The value as text, or `unknown`."""
    if value is None:
        return "unknown"
    return f"{value:,}" if isinstance(value, int) else value


def duration(nanoseconds: float) -> str:
    for unit, size in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
        if abs(nanoseconds) >= size:
            return f"{nanoseconds / size:,.2f} {unit}"
    return f"{nanoseconds:.0f} ns"


def seconds(value: float | None) -> str:
    """Paddle's own line gives whole seconds, and those stay whole."""
    if value is None:
        return "unknown"
    if isinstance(value, int):
        return f"{value:,} s" if value else "under 1 s"
    return f"{value:,.2f} s" if value >= 0.005 else "under 0.01 s"


def compile_time(total: float | None, programs: int) -> str:
    """Several programs that each took under a second may have taken more together."""
    return seconds(total) + (" each" if total == 0 and programs > 1 else "")


def shorten(text: str, room: int) -> str:
    """Cut words at their end, and a name in its middle: its end is its counter or hash."""
    if len(text) <= room:
        return text
    tail = 0 if " " in text.strip() else min((room - 3) // 2, 24)
    return f"{text[: room - 3 - tail]}...{text[len(text) - tail :]}"


def some(items: Sequence[str], most: int) -> str:
    """The first few, and how many more there are."""
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def head(items: list[_Item], limit: int | None, default: int = 0) -> list[_Item]:
    """The first `limit`, or with None the first `default`. For 0, all."""
    if limit is not None and limit < 0:
        raise Error("a limit cannot be negative")
    return items[: (default if limit is None else limit) or None]


def and_more(
    count: int, noun: str, nouns: str | None = None, how: str = "--format json has all"
) -> list[str]:
    """The line that ends a list which was cut, if it was."""
    return [f"And {plural(count, f'more {noun}', nouns and f'more {nouns}')}; {how}."] if count > 0 else []


def past_limit(count: int, noun: str, nouns: str | None = None) -> list[str]:
    return and_more(count, noun, nouns, "--limit 0 shows all")


def names_once(text: str, whole: Iterable[str | None] = ()) -> str:
    """Shortens each long name that only repeats the start of another. `whole` are those that stand once."""
    unseen = {name for name in whole if name and _LONG_NAME.fullmatch(name)}
    starts = {name[:LONG_NAME] for name in unseen}

    def once(found: re.Match[str]) -> str:
        name, is_typed = found[0], _COMMAND.search(text, max(found.start() - 24, 0), found.start())
        if is_typed or name in unseen or name[:LONG_NAME] not in starts:
            unseen.discard(name)
            starts.add(name[:LONG_NAME])
            return name
        return short_name(name)

    return _LONG_NAME.sub(once, text)


def first_warnings(warnings: Sequence[object]) -> list[str]:
    sentences = list(map(str, warnings[:_MOST_WARNINGS]))
    if more := len(warnings[_MOST_WARNINGS:]):
        sentences.append(f"and {more:,} more; `summary --format json` lists them all")
    return sentences


def wrap(text: str, first: str = "", rest: str | None = None) -> list[str]:
    """Never breaks a word or a short quoted command, which must be copied, nor a line from its role."""
    rest = " " * len(first) if rest is None else rest
    if (size := len(first) + len(text)) <= _LEAST_WIDTH or size <= width():  # which asks the terminal
        return [(first + text).rstrip()]
    glued = _KEPT_TOGETHER.sub(lambda found: found[0].replace(" ", "\u00a0"), text)
    lines = textwrap.wrap(
        glued,
        width(),
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.replace("\u00a0", " ") for line in lines]


def fields(rows: Iterable[tuple[str, str | None]], indent: str = "  ", label_width: int = 12) -> list[str]:
    """Labelled values; a row whose value is None is left out."""
    return [
        line
        for label, value in rows
        if value is not None
        for line in wrap(value, f"{indent}{label:<{label_width}}")
    ]


def remarks(label: str, sentences: Iterable[str]) -> list[str]:
    """Each sentence after the label, as in `hint: ...`."""
    return [line for sentence in sentences for line in wrap(sentence, f"{label}: ")]


def paragraphs(*blocks: Sequence[str]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block)


def columns(table: Table, flexible: Sequence[int] = (), right: Sequence[int] = ()) -> list[str]:
    """An aligned table. The `flexible` columns are shortened, widest first, until it fits."""
    from tabulate import tabulate  # slow to import, and a lookup has no table

    if not table.rows:
        return []
    rows = [["-" if cell is None else escape_controls(str(cell)) for cell in row] for row in table.rows]
    least = [len(header) + 2 for header in table.headers]
    sizes = [max(floor, *(len(row[i]) for row in rows)) for i, floor in enumerate(least)]
    room = width() - 2 * (len(sizes) - 1)
    sizes = [min(size, room) if i in flexible else size for i, size in enumerate(sizes)]
    while flexible and sum(sizes) > room:
        widest = max(flexible, key=sizes.__getitem__)
        if sizes[widest] <= max(_NARROWEST_COLUMN, least[widest]):
            break
        sizes[widest] -= 1
    rows = [[shorten(cell, size) for cell, size in zip(row, sizes, strict=True)] for row in rows]
    alignment = ["right" if i in right else "left" for i in range(len(sizes))]
    text = tabulate(rows, table.headers, disable_numparse=True, colalign=alignment, preserve_whitespace=True)
    return [line.rstrip() for line in text.split("\n")]


def labelled(entry: Entry, lead: str) -> list[str]:
    """A key for the entry and what it computes, on one line if they fit."""
    room = width() - len(lead)
    title = shorten(entry.short_title, room)
    if not entry.description:
        return [lead + title]
    if len(title) + 2 + len(entry.description) <= room:
        return [f"{lead}{title}  {entry.description}"]
    return [lead + title, *wrap(entry.description, " " * (len(lead) + 2))]


def group_count(entry: Entry) -> str | None:
    """`3`, or `3+` where the inputs show only some."""
    if not (entry.served):
        return None
    return f"{len(entry.served)}{'' if entry.groups_complete else '+'}"


def ranks_named(names: Namer, processes: Sequence[str]) -> str:
    """`rank 2`, or `ranks 0-2, 4`."""
    return f"{'ranks' if len(processes) > 1 else 'rank'} {names(processes)}"


def namer(labels: list[str]) -> Namer:
    """Where labels differ only in one number, processes go by that: `0-2, 4`."""
    parts = [_NUMBER.split(label) for label in labels]
    is_alike = len(set(map(len, parts))) == 1
    varying = [at for at, column in enumerate(zip(*parts, strict=False)) if len(set(column)) > 1]
    if not is_alike or len(varying) != 1 or varying[0] % 2 == 0:
        return lambda chosen: some(list(chosen), 6)
    numbers = {label: int(own[varying[0]][:18]) for label, own in zip(labels, parts, strict=True)}

    def spell(chosen: Iterable[str]) -> str:
        ordered = enumerate(sorted(numbers[label] for label in chosen))
        runs = [[n for _, n in run] for _, run in groupby(ordered, key=lambda pair: pair[1] - pair[0])]
        return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)

    return spell
