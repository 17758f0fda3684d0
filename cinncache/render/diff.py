"""`diff`."""

import difflib
from collections.abc import Iterator
from itertools import zip_longest

from cinncache.analysis.diff import Change, Cost, Diff
from cinncache.link.model import Entry
from cinncache.render.formats import Document, as_markdown, entry_json, markdown_text
from cinncache.render.layout import Cell, Table, columns, duration, paragraphs, remarks, shorten, width, wrap

_MOST_DETAILS = 8
_MOST_CODE_LINES = 24


def totals(result: Diff) -> str:
    kinds = ("changed", "regrouped", "added", "removed", "unknown")
    return ", ".join([f"{result.same:,} same", *(f"{len(getattr(result, kind)):,} {kind}" for kind in kinds)])


def _unified(change: Change) -> list[str]:
    return list(difflib.unified_diff(*change.lines(), "old", "new", lineterm="", n=2))


def side_by_side(change: Change) -> Iterator[tuple[bool, str, str]]:
    """Whether they differ, an old line and a new one, round each change."""
    old, new = change.lines()
    for group in difflib.SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(3):
        for tag, old_start, old_end, new_start, new_end in group:
            for pair in zip_longest(old[old_start:old_end], new[new_start:new_end], fillvalue=""):
                yield tag != "equal", *pair


def _name(entry: Entry, lead: str) -> str:
    return lead + shorten(entry.title, width() - len(lead))


def _entries(result: Diff, heading: str, entries: list[Entry]) -> list[str]:
    lines = [heading] if entries else []
    for entry in entries:
        lines.append(_name(entry, "  "))
        if computes := result.computes.get(entry.fingerprint):
            lines.append("      " + shorten(computes, width() - 6))
    return lines


def _change(change: Change, verbose: bool) -> list[str]:
    details = change.details
    if not verbose and len(details) > _MOST_DETAILS:
        details[_MOST_DETAILS:] = [f"and {len(details) - _MOST_DETAILS} more; --verbose shows all"]
    unified = _unified(change) if verbose or change.code else []
    if not verbose:
        rest = ["... --verbose shows the rest"] * (len(unified) > _MOST_CODE_LINES)
        unified = [shorten(line, width() - 4) for line in unified[:_MOST_CODE_LINES]] + rest
    return [
        f"changed: {', '.join(change.kinds)}",
        *(_name(change.old, "  old "), _name(change.new, "  new ")),
        *(line for detail in details for line in wrap(detail, "    ", "      ")),
        *(f"    {line}" for line in unified),
    ]


def timing_table(result: Diff) -> Table:
    rows = [
        (
            timing.entry.title,
            *(duration(timing.old.ns_per_launch), duration(timing.new.ns_per_launch)),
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
        f"groups that use {shorten(r.entry.title, 56)}: {r.old_groups} -> {r.new_groups}"
        for r in result.reuse
    ]


def text(result: Diff, verbose: bool = False) -> str:
    regrouped = (
        [
            "regrouped: the same ops, " + ("split" if len(item.new) > len(item.old) else "fused"),
            *(_name(entry, "  old ") for entry in item.old),
            *(_name(entry, "  new ") for entry in item.new),
        ]
        for item in result.regrouped
    )
    return paragraphs(
        [totals(result)],
        *(_change(change, verbose) for change in result.changed),
        *regrouped,
        _entries(result, "added:", result.added),
        _entries(result, "removed:", result.removed),
        _entries(result, f"unknown, in {result.old}:", result.unknown_old),
        _entries(result, f"unknown, in {result.new}:", result.unknown_new),
        columns(timing_table(result), (0,), (1, 2, 3, 4)),
        remarks("note", reuse_notes(result)),
        remarks("hint", result.hints),
    )


def _cost_json(cost: Cost) -> Document:
    return {"launches": cost.launches, "total_ns": cost.total_ns, "registers": cost.registers}


def document(result: Diff) -> Document:
    changed = [
        {
            "old": entry_json(change.old),
            "new": entry_json(change.new),
            "kinds": change.kinds,
            "details": change.details,
            "source_diff": "\n".join(_unified(change)) if change.code else None,
        }
        for change in result.changed
    ]
    return {
        "same": result.same,
        "changed": changed,
        "regrouped": [
            {"old": list(map(entry_json, r.old)), "new": list(map(entry_json, r.new))}
            for r in result.regrouped
        ],
        **{kind: list(map(entry_json, getattr(result, kind))) for kind in ("added", "removed", "unknown")},
        "timings": [
            {"host_function": t.entry.host_function, "old": _cost_json(t.old), "new": _cost_json(t.new)}
            for t in result.timings
        ],
        "hints": result.hints,
    }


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
            rows.append((status, *names, None, result.computes.get(entry.fingerprint)))
    return Table(("status", "old", "new", "kinds", "details"), rows)


def markdown(result: Diff, verbose: bool = False) -> str:
    """For a pull request."""
    listing = table(result)
    rows = [
        (
            status,
            *(name and " ".join(shorten(word, 48) for word in str(name).split()) for name in (old, new)),
            *rest,
        )
        for status, old, new, *rest in listing.rows
    ]
    blocks = [[f"**{totals(result)}**"], [as_markdown(Table(listing.headers, rows))] * bool(rows)]
    blocks.append([as_markdown(timing_table(result))] * bool(result.timings))
    for change in result.changed if verbose else ():
        body = [line.replace("```", "'''") for line in _unified(change)]
        blocks += [[markdown_text(change.new.title)], ["```diff", *body, "```"]]
    return paragraphs(*blocks, [f"- {markdown_text(note)}" for note in reuse_notes(result)])
