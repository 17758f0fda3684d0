"""The text and table of what changed in one build, with its totals."""

from collections.abc import Callable
from itertools import groupby
from operator import attrgetter
from os.path import commonprefix
from typing import Any

from cinncache.commands.causes import cause_lines
from cinncache.compare.differ import Change, Diff
from cinncache.compare.totals import LIMITS, BothTotals, SideTotals
from cinncache.model.entries import Entry
from cinncache.output.layout import (
    Cell,
    Table,
    columns,
    compile_time,
    duration,
    known,
    labelled,
    paragraphs,
    remarks,
    seconds,
    shorten,
    width,
    wrap,
)
from cinncache.output.results import table_for, text_for
from cinncache.words import plural

_MOST_DETAILS = 8
_MOST_CODE_LINES = 24
TOTALS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "groups": ("groups", known),
    "entries": ("entries", known),
    "kernels": ("kernels", known),
    "compile_seconds": ("compile time", seconds),
    "total_ns": ("GPU time", duration),
}


def counts(result: Diff) -> str:
    kinds = ("changed", "regrouped", "added", "removed", "unknown")
    parts = [f"{result.same:,} same", *(f"{len(getattr(result, kind)):,} {kind}" for kind in kinds)]
    return ", ".join(parts) + (f"; {plural(len(result.problems), 'new problem')}" if result.problems else "")


def _entry_lines(heading: str, entries: list[Entry]) -> list[str]:
    if entries:
        return [heading, *(line for entry in entries for line in labelled(entry, "  "))]
    return []


def _cut_round_differences(unified: list[str], room: int) -> list[str]:
    """Shorten a diff's lines so that each still shows where it differs from its partner."""
    lines = list(unified)
    for is_change, run in groupby(range(2, len(lines)), key=lambda i: unified[i].startswith(("-", "+"))):
        numbers = list(run) if is_change else []
        old, new = ([i for i in numbers if unified[i][0] == sign] for sign in "-+")
        for pair in zip(old, new, strict=False):
            same = len(commonprefix([unified[i][1:] for i in pair]))  # noqa: RUF071
            if same > room // 2 and any(len(unified[i]) > room for i in pair):
                for i in pair:
                    lines[i] = f"{unified[i][0]}...{unified[i][1 + same - room // 3 :]}"
    return [line if len(line) <= room else f"{line[: room - 3]}..." for line in lines]


def short_diff(change: Change, room: int) -> list[str]:
    """The first of its changed lines, each cut to this width."""
    unified = change.unified()
    rest = ["... `diff --verbose` shows the rest"] if len(unified) > _MOST_CODE_LINES else []
    return _cut_round_differences(unified, room)[:_MOST_CODE_LINES] + rest


def change_lines(change: Change, verbose: bool, heading: str = "changed") -> list[str]:
    details = change.details
    if not verbose and len(details) > _MOST_DETAILS:
        details[_MOST_DETAILS:] = [f"and {len(details) - _MOST_DETAILS} more; --verbose shows all"]
    unified = short_diff(change, width() - 4) if change.code else []
    unified = change.unified() if verbose else unified
    return [
        f"{heading}: {', '.join(change.kinds)}",
        *labelled(change.old, "  old "),
        *labelled(change.new, "  new "),
        *(line for detail in details for line in wrap(detail, "    ", "      ")),
        *(f"    {line}" for line in unified),
    ]


def timing_table(result: Diff, name: Callable[[Entry], str] = attrgetter("short_title")) -> Table:
    rows = [
        (
            name(timing.entry),
            duration(timing.old.ns_per_launch),
            duration(timing.new.ns_per_launch),
            f"{timing.new.ns_per_launch / timing.old.ns_per_launch - 1:+.0%}"
            if timing.old.total_ns
            else None,
            f"{timing.old.registers or '-'} -> {timing.new.registers or '-'}",
        )
        for timing in result.timings
    ]
    return Table(("time per launch", "old", "new", "change", "registers"), rows)


def unchecked_note(sides: list[SideTotals]) -> list[str]:
    """Equal computations do not show that each group got the right one."""
    count = sum(side.has_unchecked_hits for side in sides)
    where = f" in {plural(count, 'model')}" if len(sides) > 1 else ""
    return (
        [f"not every cache hit could be checked for a collision{where}; see `cinncache check`"]
        if count
        else []
    )


def reuse_notes(result: Diff) -> list[str]:
    return [
        f"groups that use {shorten(r.entry.short_title, 60)}: {r.old_groups} -> {r.new_groups}"
        for r in result.reuse
    ]


def unreplaced(result: Diff) -> tuple[list[Entry], list[Entry]]:
    """The added and the removed entries that are in no pair."""
    new, old = {item.new.id for item in result.replaced}, {item.old.id for item in result.replaced}
    return [e for e in result.added if e.id not in new], [e for e in result.removed if e.id not in old]


def change_blocks(result: Diff, verbose: bool = False) -> list[list[str]]:
    added, removed = unreplaced(result)
    regrouped = (
        [
            "regrouped: the same ops, " + ("split" if len(item.new) > len(item.old) else "fused"),
            *(line for entry in item.old for line in labelled(entry, "  old ")),
            *(line for entry in item.new for line in labelled(entry, "  new ")),
        ]
        for item in result.regrouped
    )
    return [
        *(change_lines(change, verbose) for change in result.changed),
        *regrouped,
        *(change_lines(change, verbose, "replaced") for change in result.replaced),
        _entry_lines("added:", added),
        _entry_lines("removed:", removed),
        _entry_lines(f"unknown, in {result.old}:", result.unknown_old),
        _entry_lines(f"unknown, in {result.new}:", result.unknown_new),
    ]


@text_for(Diff)
def text(result: Diff, verbose: bool = False) -> str:
    return paragraphs(
        [counts(result), *remarks("exceeded", broken_limits(result))],
        *(cause_lines(cause, []) for cause in result.problems),
        *change_blocks(result, verbose),
        columns(totals_table(result.totals), right=(1, 2, 3)),
        columns(timing_table(result), (0,), (1, 2, 3, 4)),
        remarks("note", reuse_notes(result) + unchecked_note([result.totals.new])),
        remarks("hint", result.hints),
    )


@table_for(Diff)
def table(result: Diff) -> Table:
    def titles(entries: list[Entry]) -> str:
        return " ".join(entry.title for entry in entries)

    rows: list[tuple[Cell, ...]] = [
        ("changed", c.old.title, c.new.title, " ".join(c.kinds), "; ".join(c.details)) for c in result.changed
    ]
    rows += [("regrouped", titles(item.old), titles(item.new), None, None) for item in result.regrouped]
    for status, entries, is_old in (
        ("added", result.added, False),
        ("removed", result.removed, True),
        ("unknown", result.unknown_old, True),
        ("unknown", result.unknown_new, False),
    ):
        for entry in entries:
            names = (entry.title, None) if is_old else (None, entry.title)
            rows.append((status, *names, None, entry.description))
    rows += [
        ("exceeded", None, None, *pair) for pair in zip(result.exceeded, broken_limits(result), strict=True)
    ]
    rows += [("problem", None, None, cause.kind, cause.problem.headline) for cause in result.problems]
    return Table(("status", "old", "new", "kinds", "details"), rows)


def total_text(totals: SideTotals | None, key: str) -> str | None:
    value = getattr(totals, key, None)
    if totals is None or value is None:
        return None
    return compile_time(value, totals.programs) if key == "compile_seconds" else TOTALS[key][1](value)


def growth(totals: BothTotals, key: str) -> str | None:
    old, new = getattr(totals.old, key), getattr(totals.new, key)
    return f"{new / old - 1:+.1%}" if old and new is not None and old != new else None


def totals_table(totals: BothTotals) -> Table:
    """A row for each total that a side has."""
    rows = [
        (label, *(cell or "unknown" for cell in cells), growth(totals, key) or "")
        for key, (label, _) in TOTALS.items()
        if any(cells := [total_text(totals.old, key), total_text(totals.new, key)])
    ]
    return Table(("total", "old", "new", "change"), rows)


def broken_limits(result: Diff) -> list[str]:
    return [
        f"{TOTALS[key][0]} went from {total_text(result.totals.old, key)} to "
        f"{total_text(result.totals.new, key)}, "
        f"past the limit of +{float(result.limits[name]):g}%"
        for name in result.exceeded
        for key in [LIMITS[name]]
    ]
