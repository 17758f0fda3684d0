"""`list`."""

from cinncache.analysis.prints import short_ops
from cinncache.analysis.summary import Listing
from cinncache.link.model import Entry
from cinncache.names.hosts import hash_in
from cinncache.render.formats import Document, entry_json
from cinncache.render.layout import Table, columns, paragraphs, plural, remarks, width


def group_count(entry: Entry) -> str | None:
    """`3`, or `3+` where the inputs show only some."""
    return f"{len(entry.groups)}{'' if entry.names_complete else '+'}" if entry.groups else None


def _host(entry: Entry) -> str | None:
    """The hash is in the column before, so the room goes to the rest of a name that is too long."""
    host = entry.host_function
    if host and entry.fusion_hash and hash_in(host) and len(host) > (width() - 30) // 2:
        return host.replace(entry.fusion_hash, "<hash>")
    return host


def text(result: Listing) -> str:
    processes: dict[str, list[Entry]] = {}
    for entry in result.entries:
        processes.setdefault(entry.process, []).append(entry)
    blocks = []
    for process, entries in processes.items():
        cells = {
            "hash": [entry.fusion_hash for entry in entries],
            "host function": [_host(entry) for entry in entries],
            "groups": [group_count(entry) for entry in entries],
            "kernels": [str(len(entry.kernels)) if entry.kernels else None for entry in entries],
            "ops": [short_ops(entry.ops) if entry.ops else None for entry in entries],
        }
        headers = [header for header, column in cells.items() if any(column)]  # names need the room
        listing = Table(headers, list(zip(*(cells[header] for header in headers), strict=True)))
        flexible = [i for i, header in enumerate(headers) if header in ("host function", "ops")]
        counts = [i for i, header in enumerate(headers) if header in ("groups", "kernels")]
        blocks += [
            [f"{process}: {plural(len(entries), 'entry', 'entries')}"],
            columns(listing, flexible, counts),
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
