"""One row for each thing, compressed prints, and a mark on inputs that were read without every kind of error.

The derived tables are made again, empty. The linker fills them from the facts.
"""

import json
import zlib
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


# Children first.
_DERIVED = (
    "error_links error_inputs error_processes error_remarks error_evidence errors kernel_sizes "
    "kernel_evidence kernels group_evidence groups entry_remarks entry_evidence entries remarks programs"
)
_TOTALS = "processes groups entries hits kernels checks_passed profile_ns kernel_ns unfinished without_ops"
_TOTALS += " has_trace settings"
_OF_ENTRY = """
    FROM entries AS e
    JOIN processes AS p ON p.id = e.process_id
    JOIN builds AS b ON b.id = p.build_id
    LEFT JOIN names AS host ON host.id = e.host_function_id
    LEFT JOIN computations AS c ON c.id = e.computation_id"""
_FINGERPRINT = "CASE WHEN e.ops_source <> 'served' THEN c.fingerprint END AS fingerprint"

_VIEWS = [
    f"""CREATE VIEW group_kernels AS
    SELECT b.name AS build, p.label AS process, group_name.text || g.counter AS group_name, e.hash AS hash,
        {_FINGERPRINT},
        host.text AS host_function, kernel.text AS kernel, k.predicate AS predicate,
        CASE WHEN 'candidate' IN (g.certainty, e.certainty, k.certainty) THEN 'candidate'
            WHEN 'inferred' IN (g.certainty, e.certainty, k.certainty) THEN 'inferred'
            ELSE e.certainty END AS certainty{_OF_ENTRY}
    LEFT JOIN "groups" AS g ON g.entry_id = e.id
    LEFT JOIN names AS group_name ON group_name.id = g.name_id
    LEFT JOIN kernels AS k ON k.entry_id = e.id
    LEFT JOIN names AS kernel ON kernel.id = k.name_id""",
    f"""CREATE VIEW entry_ops AS
    SELECT b.name AS build, p.label AS process, e.hash AS hash,
        {_FINGERPRINT},
        host.text AS host_function, o.position AS position, o.op AS op, o.dtype AS dtype, o.shape AS shape,
        o.origin AS origin{_OF_ENTRY}
    JOIN ops AS o ON o.computation_id = e.computation_id""",
]


def upgrade() -> None:
    connection = op.get_bind()
    _mark_old_inputs(connection)
    op.execute("DROP VIEW group_kernels")
    op.execute("DROP VIEW entry_ops")
    for table in _DERIVED.split():
        op.drop_table(table)
    for table in ("traces", "processes", "files"):
        op.execute(f"DELETE FROM {table}")
    op.execute("DELETE FROM names")
    op.execute("UPDATE builds SET linker = 0")
    with op.batch_alter_table("builds") as builds:
        for column in _TOTALS.split():
            builds.drop_column(column)
    op.add_column("builds", sa.Column("model", sa.Text))
    op.add_column("processes", sa.Column("is_silent", sa.Boolean))
    op.add_column("processes", sa.Column("last_record", sa.Text))
    _pack_prints(connection)
    _create_derived_tables()
    for view in _VIEWS:
        op.execute(view)


def _pack_prints(connection: sa.Connection) -> None:
    op.add_column("computations", sa.Column("packed", sa.LargeBinary))
    read = sa.text("SELECT text FROM computations WHERE id = :id")
    write = sa.text("UPDATE computations SET packed = :packed, text = '' WHERE id = :id")
    for row_id in connection.scalars(sa.text("SELECT id FROM computations")).all():
        packed = zlib.compress(connection.scalar(read, {"id": row_id}).encode(), 1)
        connection.execute(write, {"id": row_id, "packed": packed})
    op.drop_index("ix_computations_ordered_fingerprint")
    with op.batch_alter_table("computations") as computations:
        computations.drop_column("text")


def _columns(kind: Any, required: str = "", optional: str = "") -> list[sa.Column[Any]]:
    return [
        sa.Column(name, kind, nullable=name in optional.split()) for name in f"{required} {optional}".split()
    ]


def _refers(name: str, table: str, *, required: bool = False, owns: bool = False) -> sa.Column[int]:
    key = sa.ForeignKey(f"{table}.id", ondelete="CASCADE" if owns else None)
    return sa.Column(name, sa.Integer, key, nullable=not required, index=True)


def _owner(name: str, table: str) -> sa.Column[int]:
    return _refers(name, table, required=True, owns=True)


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.Integer, primary_key=True)


def _certainty() -> sa.Column[str]:
    check = sa.CheckConstraint("certainty = 'exact' OR certainty = 'inferred' OR certainty = 'candidate'")
    return sa.Column("certainty", sa.Text, check, nullable=False)


def _create_derived_tables() -> None:
    op.create_table(
        "totals",
        _owner("build_id", "builds"),
        *_columns(
            sa.BigInteger,
            "unfinished without_ops collisions compared_hits",
            "processes groups entries hits kernels",
        ),
        *_columns(sa.BigInteger, optional="checks_passed profile_ns kernel_ns"),
        *_columns(sa.Boolean, "has_cinn has_trace"),
        *_columns(sa.Text, "settings programs"),
    )
    op.create_table(
        "remarks", _owner("build_id", "builds"), *_columns(sa.Text, "warnings notes dump_paths cache_faults")
    )
    op.create_table(
        "entries",
        _id(),
        _owner("process_id", "processes"),
        _refers("host_function_id", "names"),
        _refers("open_stem_id", "names"),
        _refers("computation_id", "computations"),
        _certainty(),
        *_columns(sa.Text, "evidence state ops_source thread symbol_sources notes", "hash stage"),
        *_columns(sa.Boolean, "groups_complete kernels_complete cache_off contested"),
        *_columns(sa.BigInteger, optional="program launches total_ns"),
        *_columns(sa.Float, optional="compile_seconds"),
    )
    op.create_index("ix_entries_hash", "entries", ["hash"])
    op.create_table(
        "groups",
        _id(),
        _owner("entry_id", "entries"),
        sa.Column("name_id", sa.Integer, sa.ForeignKey("names.id")),
        _refers("print_id", "computations"),
        _refers("region_id", "computations"),
        _certainty(),
        *_columns(sa.Text, "evidence", "counter"),
        *_columns(sa.Boolean, "has_record differs"),
    )
    op.create_index("ix_groups_name", "groups", ["name_id", "counter"])
    op.create_table(
        "kernels",
        _id(),
        _owner("entry_id", "entries"),
        _refers("name_id", "names", required=True),
        _refers("source_id", "sources"),
        _certainty(),
        *_columns(sa.Text, "evidence grid block sizes", "predicate shared_bytes output_shapes"),
        *_columns(sa.BigInteger, optional="leaf launches total_ns registers"),
    )
    op.create_table(
        "problems",
        _id(),
        _owner("build_id", "builds"),
        *_columns(
            sa.Text, "evidence kind processes enclosing inputs variables frames notes element passed not_run"
        ),
        *_columns(sa.Text, optional="op message python_line name actual expected"),
        *_columns(sa.Boolean, "process_is_known name_may_be_cut"),
        *_columns(sa.BigInteger, "count", "source_id origin_id instruction quoted_rank output"),
        *_columns(sa.Float, optional="rtol atol"),
    )
    op.create_table(
        "problem_links",
        sa.Column(
            "problem_id", sa.Integer, sa.ForeignKey("problems.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("position", sa.Integer, primary_key=True),
        _owner("entry_id", "entries"),
        _refers("group_id", "groups", owns=True),
        _certainty(),
        *_columns(sa.Boolean, "by_stem"),
        sqlite_with_rowid=False,
    )


def _mark_old_inputs(connection: sa.Connection) -> None:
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
