"""A table for each thing in the chain. Only the facts are moved; the linker derives the rest again."""

import sqlite3
import zlib

import sqlalchemy as sa
from alembic import op
from cinncache.migrations.format_0002 import tables
from cinncache.migrations.format_0002.facts import Converted

revision = "0002"
down_revision = "0001"

_NEVER_DERIVED = 0


def upgrade() -> None:
    connection = op.get_bind()
    for derived in ("aliases", "entries", "failures", "traces"):
        op.drop_table(derived)
    op.drop_index("ix_inputs_build_id")
    for kept in ("builds", "inputs"):
        op.rename_table(kept, f"old_{kept}")
    tables.metadata.create_all(connection)
    for view in tables.VIEWS:
        op.execute(view)

    op.execute(
        "INSERT INTO builds (id, name, sequence, ingested_at, linker) "
        f"SELECT id, name, sequence, ingested_at, {_NEVER_DERIVED} FROM old_builds"
    )
    op.execute(
        "INSERT INTO computations (digest, text, linker) "
        f"SELECT digest, min(text), {_NEVER_DERIVED} FROM prints GROUP BY digest ORDER BY min(id)"
    )
    source_ids: dict[str, int] = {}
    for input_id in connection.scalars(sa.text("SELECT id FROM old_inputs")).all():
        _move_input(connection, input_id, source_ids)
    op.execute(
        "INSERT INTO input_computations SELECT prints.input_id, prints.id, computations.id "
        "FROM prints JOIN computations ON computations.digest = prints.digest"
    )
    for old in ("prints", "old_inputs", "old_builds"):
        op.drop_table(old)


def _move_input(connection: sa.Connection, input_id: int, source_ids: dict[str, int]) -> None:
    query = sa.text("SELECT id, build_id, path, size, digest, facts FROM old_inputs WHERE id = :id")
    row = dict(connection.execute(query, {"id": input_id}).mappings().one())
    try:
        new = Converted(row["facts"])
    except (LookupError, TypeError, ValueError) as error:
        raise sqlite3.DatabaseError(f"malformed facts of {row['path']}") from error
    row |= {"label": new.label, "kind": new.kind, "lines": new.lines, "facts": new.facts}
    connection.execute(sa.insert(tables.inputs), row)
    connection.execute(sa.insert(tables.journals), {"input_id": input_id, "chunk": new.chunk})
    for position, (digest, code) in enumerate(new.sources.items()):
        if digest not in source_ids:
            source_ids[digest] = len(source_ids) + 1
            source = {"id": source_ids[digest], "digest": digest, "code": zlib.compress(code)}
            connection.execute(sa.insert(tables.sources), source)
        use = {"input_id": input_id, "position": position, "source_id": source_ids[digest]}
        connection.execute(sa.insert(tables.input_sources), use)
