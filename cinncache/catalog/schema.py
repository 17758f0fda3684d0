"""The tables. `inputs` and `prints` hold the facts. The rest is derived again when a build gains an input.

A change here needs a new migration, and REVISION set to it.
"""

from sqlalchemy import Column, ForeignKey, Integer, LargeBinary, MetaData, String, Table, Text

REVISION = "0001"

metadata = MetaData()


def _parent(name: str, target: str) -> Column[int]:
    return Column(name, Integer, ForeignKey(target, ondelete="CASCADE"), nullable=False, index=True)


# The one row is the catalog's format. The table is Alembic's own.
alembic_version = Table("alembic_version", metadata, Column("version_num", String(32), primary_key=True))

# One row is a named set of inputs. The latest to change has the highest `sequence`.
builds = Table(
    "builds",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("sequence", Integer, nullable=False),
    Column("ingested_at", Text, nullable=False),
    Column("overview", Text, nullable=False),  # JSON: link.model.Overview
)

# One row is a file or a disk-cache folder, as read.
inputs = Table(
    "inputs",
    metadata,
    Column("id", Integer, primary_key=True),
    _parent("build_id", "builds.id"),
    Column("path", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("digest", Text, nullable=False),
    Column(
        "facts", LargeBinary, nullable=False
    ),  # zlib of JSON: link.readings.Reading, less the prints' text
)

# One row is a distinct group print of an input: enough to compute its fingerprint again.
prints = Table(
    "prints",
    metadata,
    Column("id", Integer, primary_key=True),
    _parent("input_id", "inputs.id"),
    Column("digest", Text, nullable=False, index=True),
    Column("text", Text, nullable=False),
)

# One row is one compiled result in one process's cache.
entries = Table(
    "entries",
    metadata,
    Column("id", Integer, primary_key=True),
    _parent("build_id", "builds.id"),
    Column("hash", Text, index=True),
    Column("host_function", Text, index=True),
    Column("stem", Text, index=True),
    Column("fingerprint", Text, index=True),
    Column("detail", Text, nullable=False),  # JSON: link.model.Entry
)

# One row is another key of an entry: a group's name, a kernel's name, or a colliding group's fingerprint.
aliases = Table(
    "aliases",
    metadata,
    Column("id", Integer, primary_key=True),
    _parent("entry_id", "entries.id"),
    Column("key", Text, nullable=False, index=True),
)

# One row is a failed op or accuracy check.
failures = Table(
    "failures",
    metadata,
    Column("id", Integer, primary_key=True),
    _parent("build_id", "builds.id"),
    Column("detail", Text, nullable=False),  # JSON: link.model.Failure
)

# One row is what one input shows of one process's executor.
traces = Table(
    "traces",
    metadata,
    Column("id", Integer, primary_key=True),
    _parent("build_id", "builds.id"),
    Column("detail", Text, nullable=False),  # JSON: link.traces.ProcessTrace
)
