"""The evidence of links, to rows and back."""

from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import Connection, Table, bindparam, select

from cinncache.catalog import schema
from cinncache.catalog.rows import insert_lists, insert_rows, lists_for, new_ids
from cinncache.model.links import Evidence

_FILES = select(schema.files.c.id, schema.files.c.label).where(schema.files.c.build_id == bindparam("build"))


class EvidenceRows:
    """For one build. Each file's name is stored once."""

    def __init__(self, connection: Connection, build_id: int) -> None:
        self._connection, self._build_id = connection, build_id
        self._labels: dict[int, str] = {
            row[0]: row[1] for row in connection.execute(_FILES, {"build": build_id})
        }

    def write(self, table: Table, lists: Sequence[tuple[int, Iterable[Evidence]]]) -> None:
        ids = {label: file_id for file_id, label in self._labels.items()}
        labels = (item.file for _, items in lists for item in items if item.file not in ids)
        added = new_ids(self._connection, schema.files, labels)
        insert_rows(
            self._connection, schema.files, ((i, self._build_id, label) for label, i in added.items())
        )
        self._labels |= {file_id: label for label, file_id in added.items()}
        ids |= added
        rows = ((owner, [(ids[item.file], item.line, item.role) for item in items]) for owner, items in lists)
        insert_lists(self._connection, table, rows)

    def load(self, table: Table, owners: Collection[int]) -> dict[int, list[Evidence]]:
        lists = lists_for(self._connection, table, owners)
        return {
            owner: [Evidence(self._labels[file_id], line, role) for file_id, line, role in lists[owner]]
            for owner in owners
        }
