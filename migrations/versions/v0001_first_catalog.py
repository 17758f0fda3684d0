"""The first catalog format."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _child_table(name: str, parent: str, *columns: sa.Column[Any], indexed: tuple[str, ...] = ()) -> None:
    parent_id = {"builds": "build_id", "inputs": "input_id", "entries": "entry_id"}[parent]
    op.create_table(
        name,
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column(parent_id, sa.Integer, sa.ForeignKey(f"{parent}.id", ondelete="CASCADE"), nullable=False),
        *columns,
    )
    for column in (parent_id, *indexed):
        op.create_index(f"ix_{name}_{column}", name, [column])


def _text(name: str, *, nullable: bool = False) -> sa.Column[Any]:
    return sa.Column(name, sa.Text, nullable=nullable)


def upgrade() -> None:
    op.create_table(
        "builds",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("sequence", sa.Integer, nullable=False),
        _text("ingested_at"),
        _text("overview"),
    )
    _child_table(
        "inputs",
        "builds",
        _text("path"),
        sa.Column("size", sa.Integer, nullable=False),
        _text("digest"),
        sa.Column("facts", sa.LargeBinary, nullable=False),
    )
    _child_table("prints", "inputs", _text("digest"), _text("text"), indexed=("digest",))
    keys = ("hash", "host_function", "stem", "fingerprint")
    _child_table(
        "entries", "builds", *(_text(key, nullable=True) for key in keys), _text("detail"), indexed=keys
    )
    _child_table("aliases", "entries", _text("key"), indexed=("key",))
    _child_table("failures", "builds", _text("detail"))
    _child_table("traces", "builds", _text("detail"))
