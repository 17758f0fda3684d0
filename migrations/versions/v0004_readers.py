"""Records which inputs were read by a release that did not read every kind of error."""

import json
import zlib

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    connection = op.get_bind()
    op.add_column("inputs", sa.Column("lacks_errors", sa.Boolean))
    rows = connection.execute(
        sa.text(
            "SELECT i.id, b.linker FROM inputs AS i JOIN builds AS b ON b.id = i.build_id "
            "WHERE i.kind = 'log'"
        )
    )
    was_migrated = _began_before_0003(connection)
    for input_id, linker in rows.all():
        # Format 0003 did not mark what it migrated. So there, only its own facts clear an input.
        if linker < 2 or (was_migrated and not _has_facts_of_0003(connection, input_id)):
            update = sa.text("UPDATE inputs SET lacks_errors = :lacks WHERE id = :id")
            connection.execute(update, {"lacks": True, "id": input_id})


def _began_before_0003(connection: sa.Connection) -> bool:
    """A new catalog has each column on a line of its own. ALTER TABLE appends it to the last line."""
    if connection.dialect.name != "sqlite":
        return False
    text = connection.scalar(sa.text("SELECT sql FROM sqlite_master WHERE name = 'processes'"))
    return ", was_ended" in text


def _has_facts_of_0003(connection: sa.Connection, input_id: int) -> bool:
    chunks = connection.scalars(sa.text("SELECT chunk FROM journals WHERE input_id = :id"), {"id": input_id})
    return any(
        fact[0] in ("alarm", "module end")
        for chunk in chunks
        for fact, *_ in json.loads(zlib.decompress(chunk))[0]
    )
