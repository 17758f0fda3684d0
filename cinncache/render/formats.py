"""JSON, CSV and Markdown, and the JSON of the things that many answers share."""

import io
import json
import re
from typing import Any

from cinncache.link.model import Entry, Evidence, Kernel
from cinncache.names.buckets import bucket_of
from cinncache.render.layout import Cell, Table, inert

Document = dict[str, Any]

_PLAIN_CELL = re.compile(r"[A-Za-z0-9 ,.:;%()/+=-]*")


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
    text = "" if cell is None else inert(str(cell))
    if _PLAIN_CELL.fullmatch(text) and "://" not in text:
        return text
    return "`" + text.replace("`", "'").replace("|", "\\|") + "`"


def as_markdown(table: Table) -> str:
    rows = [
        table.headers,
        ["---"] * len(table.headers),
        *([markdown_text(c) for c in row] for row in table.rows),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def evidence_json(evidence: list[Evidence]) -> list[Document]:
    unique = {(item.file, item.line): item for item in reversed(evidence)}
    return [{"file": item.file, "line": item.line, "role": item.role} for item in reversed(unique.values())]


def kernel_json(kernel: Kernel) -> Document:
    return {"name": kernel.name, "predicate": bucket_of(kernel.name).python}


def entry_json(entry: Entry) -> Document:
    return {
        "build": entry.build,
        "process": entry.process,
        "hash": entry.fusion_hash,
        "fingerprint": entry.fingerprint,
        "host_function": entry.host_function,
        "state": entry.state,
        "groups": entry.group_names,
        "ops": entry.ops,
        "kernels": [kernel_json(kernel) for kernel in entry.kernels],
        "evidence": evidence_json(entry.evidence),
    }
