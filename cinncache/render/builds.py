"""`builds`."""

from cinncache.analysis.summary import StoredBuild
from cinncache.render.formats import Document
from cinncache.render.layout import Table, columns, paragraphs


def table(result: list[StoredBuild]) -> Table:
    rows = [
        (b.name, b.overview.entries, b.overview.groups, len(b.overview.inputs), b.ingested_at) for b in result
    ]
    return Table(("name", "entries", "groups", "inputs", "ingested_at"), rows)


def text(result: list[StoredBuild]) -> str:
    return (
        paragraphs(columns(table(result), right=(1, 2, 3)))
        or "No builds are stored. Add one with `cinncache ingest PATH`."
    )


def document(result: list[StoredBuild]) -> Document:
    listing = table(result)
    return {"builds": [dict(zip(listing.headers, row, strict=True)) for row in listing.rows]}
