"""The print of each broadcast leaf, what `run` saw of a build, and two more views. The linker fills them."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_VIEWS = [
    """CREATE VIEW build_entries AS
    SELECT b.name AS build, b.model AS model, b.date AS date, b.commit_id AS commit_id, p.label AS process,
        e.hash AS hash, CASE WHEN e.ops_source <> 'served' THEN c.fingerprint END AS fingerprint,
        host.text AS host_function, c.description AS description,
        NULLIF((SELECT count(*) FROM "groups" AS g WHERE g.entry_id = e.id AND g.certainty <> 'candidate'), 0)
            AS "groups",
        NULLIF((SELECT count(*) FROM kernels AS k WHERE k.entry_id = e.id), 0) AS kernels,
        e.compile_seconds AS compile_seconds, e.launches AS launches, e.total_ns AS total_ns
    FROM entries AS e
    JOIN processes AS p ON p.id = e.process_id
    JOIN builds AS b ON b.id = p.build_id
    LEFT JOIN names AS host ON host.id = e.host_function_id
    LEFT JOIN computations AS c ON c.id = e.computation_id
    WHERE e.state <> 'unfinished' OR EXISTS (SELECT 1 FROM kernels AS k WHERE k.entry_id = e.id)""",
    """CREATE VIEW build_problems AS
    SELECT b.name AS build, b.model AS model, b.date AS date, b.commit_id AS commit_id,
        c.kind AS kind, c.message AS message, c.fingerprint AS fingerprint
    FROM causes AS c
    JOIN builds AS b ON b.id = c.build_id""",
]


def upgrade() -> None:
    op.add_column("kernels", sa.Column("leaf_print", sa.Text))
    op.add_column("computations", sa.Column("description", sa.Text))
    op.add_column("builds", sa.Column("environment", sa.Text))
    op.create_table(
        "causes",
        sa.Column("build_id", sa.Integer, sa.ForeignKey("builds.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("fingerprint", sa.Text),
        sqlite_with_rowid=False,
    )
    for view in _VIEWS:
        op.execute(view)
