"""JSON, CSV and Markdown."""

import io
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from cinncache.output.layout import Cell, Table, escape_controls, paragraphs

Document = dict[str, Any]

MAX_COMMENT = 64_000  # GitHub takes 65,536 characters
_LEFT_OUT = "*The rest is left out, to fit in a comment. `--format text` has all of it.*"
_PLAIN_CELL = re.compile(r"(?:[A-Za-z0-9 ,.:;%()/+=-]|(?<= -)>)*")


def as_json(document: Document) -> str:
    return json.dumps(document, indent=2, allow_nan=False)


def as_csv(table: Table) -> str:
    from defusedcsv import csv  # keeps a spreadsheet from taking text for a formula

    out = io.StringIO()
    rows = ([cell.strip() if isinstance(cell, str) else cell for cell in row] for row in table.rows)
    csv.writer(out, lineterminator="\n").writerows([table.headers, *rows])
    return out.getvalue().removesuffix("\n")


def markdown_text(cell: Cell) -> str:
    """A code span, for anything that Markdown or HTML could take as more than text."""
    from cinncache.output.privacy import for_sharing  # its patterns take long to compile

    text = "" if cell is None else escape_controls(for_sharing(str(cell))).replace("\n", " ")
    if _PLAIN_CELL.fullmatch(text) and "://" not in text:
        return text
    return "`" + text.replace("`", "'").replace("|", "\\|") + "`"


def markdown_code(lines: Iterable[str], language: str) -> str:
    """A fenced block that no line can end."""
    from cinncache.output.privacy import for_sharing

    body = escape_controls(for_sharing("\n".join(lines)))
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", body)))
    return f"{fence}{language}\n{body}\n{fence}"


def as_markdown(table: Table) -> str:
    rows = [
        table.headers,
        ["---"] * len(table.headers),
        *([markdown_text(c) for c in row] for row in table.rows),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def markdown_table(table: Table) -> list[str]:
    """Its lines, or none if it has no rows."""
    return as_markdown(table).split("\n") if table.rows else []


def as_comment(blocks: Iterable[Sequence[str]], size: int = MAX_COMMENT) -> str:
    """As much of these blocks of Markdown as a pull request's comment holds. No item of a block is split."""
    kept: list[list[str]] = []
    room = size - len(_LEFT_OUT) - 4
    for block in blocks:
        kept.append([])
        for item in block:
            if (room := room - len(item.encode(errors="replace")) - 2) < 0:
                return paragraphs(*kept, [_LEFT_OUT])
            kept[-1].append(item)
    return paragraphs(*kept)


def table_with(items: Iterable[object], keys: Sequence[str]) -> Table:
    """A row for each item, with these attributes."""
    return Table(keys, [[getattr(item, key) for key in keys] for item in items])
