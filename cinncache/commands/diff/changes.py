"""The text, table and Markdown of what changed in one build, with its totals."""

from collections.abc import Callable
from itertools import groupby
from os.path import commonprefix
from typing import Any

from cinncache.compare.differ import Change, Diff
from cinncache.compare.totals import LIMITS, BothTotals, SideTotals
from cinncache.model.entries import Entry
from cinncache.output.formats import as_comment, markdown_table, markdown_text
from cinncache.output.layout import (
    Cell,
    Table,
    columns,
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

_MOST_DETAILS = 8
_MOST_CODE_LINES = 24
_MARKDOWN_WIDTH = 110
_MARKDOWN_DETAILS = 400
TOTALS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "groups": ("groups", known),
    "entries": ("entries", known),
    "kernels": ("kernels", known),
    "compile_seconds": ("compile time", seconds),
    "total_ns": ("GPU time", duration),
}


def counts(result: Diff) -> str:
    kinds = ("changed", "regrouped", "added", "removed", "unknown")
    return ", ".join([f"{result.same:,} same", *(f"{len(getattr(result, kind)):,} {kind}" for kind in kinds)])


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


def _change(change: Change, verbose: bool) -> list[str]:
    details = change.details
    if not verbose and len(details) > _MOST_DETAILS:
        details[_MOST_DETAILS:] = [f"and {len(details) - _MOST_DETAILS} more; --verbose shows all"]
    unified = change.unified() if verbose or change.code else []
    if not verbose:
        rest = ["... --verbose shows the rest"] if len(unified) > _MOST_CODE_LINES else []
        unified = _cut_round_differences(unified, width() - 4)[:_MOST_CODE_LINES] + rest
    return [
        f"changed: {', '.join(change.kinds)}",
        *labelled(change.old, "  old "),
        *labelled(change.new, "  new "),
        *(line for detail in details for line in wrap(detail, "    ", "      ")),
        *(f"    {line}" for line in unified),
    ]


def timing_table(result: Diff) -> Table:
    rows = [
        (
            timing.entry.short_title,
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


def reuse_notes(result: Diff) -> list[str]:
    return [
        f"groups that use {shorten(r.entry.short_title, 60)}: {r.old_groups} -> {r.new_groups}"
        for r in result.reuse
    ]


def change_blocks(result: Diff, verbose: bool = False) -> list[list[str]]:
    regrouped = (
        [
            "regrouped: the same ops, " + ("split" if len(item.new) > len(item.old) else "fused"),
            *(line for entry in item.old for line in labelled(entry, "  old ")),
            *(line for entry in item.new for line in labelled(entry, "  new ")),
        ]
        for item in result.regrouped
    )
    return [
        *(_change(change, verbose) for change in result.changed),
        *regrouped,
        _entry_lines("added:", result.added),
        _entry_lines("removed:", result.removed),
        _entry_lines(f"unknown, in {result.old}:", result.unknown_old),
        _entry_lines(f"unknown, in {result.new}:", result.unknown_new),
    ]


def text(result: Diff, verbose: bool = False) -> str:
    return paragraphs(
        [counts(result), *remarks("exceeded", broken_limits(result))],
        *change_blocks(result, verbose),
        columns(totals_table(result.totals), right=(1, 2, 3)),
        columns(timing_table(result), (0,), (1, 2, 3, 4)),
        remarks("note", reuse_notes(result)),
        remarks("hint", result.hints),
    )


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
    return Table(("status", "old", "new", "kinds", "details"), rows)


def markdown(result: Diff, verbose: bool = False) -> str:
    """For a pull request."""
    changes, *rest = markdown_blocks(result, verbose)
    blocks = [[f"**{counts(result)}**"], changes, markdown_table(totals_table(result.totals)), *rest]
    return paragraphs(*blocks) if verbose else as_comment(blocks)


def markdown_blocks(result: Diff, verbose: bool) -> list[list[str]]:
    """The table of changes first."""
    listing = table(result)
    rows = [
        (
            status,
            *(name and " ".join(shorten(word, 48) for word in str(name).split()) for name in (old, new)),
            kinds,
            details if verbose or not details else shorten(str(details), _MARKDOWN_DETAILS),
        )
        for status, old, new, kinds, details in listing.rows
    ]
    blocks = [markdown_table(Table(listing.headers, rows)), markdown_table(timing_table(result))]
    with_code = [change for change in result.changed if change.code]
    for change in result.changed if verbose else with_code[:_MOST_DETAILS]:
        unified = change.unified()
        if not verbose:
            unified = _cut_round_differences(unified, _MARKDOWN_WIDTH)[:_MOST_CODE_LINES]
        body = [line.replace("```", "'''") for line in unified]
        blocks += [[markdown_text(change.new.short_title)], ["\n".join(["```diff", *body, "```"])]]
    return [*blocks, [f"- {markdown_text(note)}" for note in reuse_notes(result)]]


def total_text(totals: SideTotals | None, key: str) -> str | None:
    value = getattr(totals, key, None)
    return None if value is None else TOTALS[key][1](value)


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
