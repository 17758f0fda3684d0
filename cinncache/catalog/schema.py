"""The tables. `inputs` holds the facts; all below it are derived, again whenever a build gains an input.

A change here needs a new migration, and REVISION set to it.
"""

from sqlalchemy import Column, ForeignKey, Integer, LargeBinary, MetaData, Table, Text

REVISION = "0001"

metadata = MetaData()


def _parent(name: str, target: str) -> Column[int]:
    return Column(name, Integer, ForeignKey(target, ondelete="CASCADE"), nullable=False, index=True)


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
    Column("facts", LargeBinary, nullable=False),  # zlib of JSON: link.readings.Reading
)

# One row is a distinct group print: enough to compute its fingerprint again.
prints = Table(
    "prints",
    metadata,
    Column("id", Integer, primary_key=True),
    _parent("build_id", "builds.id"),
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
    Column("detail", Text, nullable=False),  # JSON: link.model.Entry, less its groups and kernels
)

# One row is a group that an entry served.
groups = Table(
    "groups",
    metadata,
    Column("id", Integer, primary_key=True),
    _parent("entry_id", "entries.id"),
    Column("name", Text, index=True),
    Column("fingerprint", Text, index=True),
    Column("detail", Text, nullable=False),  # JSON: link.model.GroupUse
)

# One row is a device kernel. An entry's rows are in source order.
kernels = Table(
    "kernels",
    metadata,
    Column("id", Integer, primary_key=True),
    _parent("entry_id", "entries.id"),
    Column("name", Text, nullable=False, index=True),
    Column("detail", Text, nullable=False),  # JSON: link.model.Kernel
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
