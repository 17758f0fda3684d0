"""`list`."""

from cinncache.analysis.prints import short_ops
from cinncache.analysis.summary import Listing
from cinncache.link.model import Entry
from cinncache.render.formats import Document, entry_json
from cinncache.render.layout import Table, columns, paragraphs, plural, remarks


def group_count(entry: Entry) -> str | None:
    """`3`, or `3+` where the inputs show only some."""
    return f"{len(entry.groups)}{'' if entry.names_complete else '+'}" if entry.groups else None


def text(result: Listing) -> str:
    processes: dict[str, list[Entry]] = {}
    for entry in result.entries:
        processes.setdefault(entry.process, []).append(entry)
    blocks = []
    for process, entries in processes.items():
        rows = [
            (
                e.fusion_hash,
                e.host_function,
                group_count(e),
                len(e.kernels) or None,
                short_ops(e.ops) if e.ops else None,
            )
            for e in entries
        ]
        listing = Table(("hash", "host function", "groups", "kernels", "ops"), rows)
        blocks += [
            [f"{process}: {plural(len(entries), 'entry', 'entries')}"],
            columns(listing, (1, 4), (2, 3)),
        ]
    return paragraphs(*blocks or [["No compilation finished."]], remarks("hint", result.hints))


def document(result: Listing) -> Document:
    return {"entries": [entry_json(entry) for entry in result.entries], "hints": result.hints}


def table(result: Listing) -> Table:
    rows = [
        (
            *(e.process, e.fusion_hash, e.fingerprint, e.host_function),
            *(" ".join(e.group_names), len(e.kernels) or None, " ".join(e.ops or ())),
        )
        for e in result.entries
    ]
    return Table(("process", "hash", "fingerprint", "host_function", "groups", "kernels", "ops"), rows)
