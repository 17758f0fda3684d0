"""The tables and views. A change here needs a new migration, and REVISION set to it.

Most columns are the fields of the model's types, so a new field needs a migration too.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    UniqueConstraint,
)

from cinncache.catalog.rows import Fields
from cinncache.ir.outlines import Outline
from cinncache.model.builds import Remarks, Totals
from cinncache.model.entries import Entry, Group, Kernel
from cinncache.model.problems import Problem

REVISION = "0005"

metadata = MetaData()

# The one row is the catalog's format. The table is Alembic's own.
alembic_version = Table("alembic_version", metadata, Column("version_num", String(32), primary_key=True))


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _owner(name: str, table: str) -> Column[int]:
    """The row is deleted with this one."""
    return Column(name, Integer, ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False, index=True)


def _refers(name: str, table: str, *, nullable: bool = True) -> Column[int]:
    return Column(name, Integer, ForeignKey(f"{table}.id"), nullable=nullable, index=True)


def _required(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _optional(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def _certainty() -> Column[str]:
    check = CheckConstraint("certainty = 'exact' OR certainty = 'inferred' OR certainty = 'candidate'")
    return Column("certainty", Text, check, nullable=False)


def _list_of(owner: str, table: str, name: str, *columns: Column[Any]) -> Table:
    """A table whose rows are the items of a list that belongs to a row of another."""
    key = Column(owner, Integer, ForeignKey(f"{table}.id", ondelete="CASCADE"), primary_key=True)
    position = Column("position", Integer, primary_key=True)
    return Table(name, metadata, key, position, *columns, sqlite_with_rowid=False)


def _link() -> list[Column[Any]]:
    """The evidence is JSON: for each line, the id of its file, its number and its role."""
    return [_certainty(), _required("evidence")]


OUTLINE = Fields(
    Outline, "digest ops is_definite", stored_as={"ordered": "ordered_fingerprint"}, may_be_null=True
)
TOTALS, REMARKS = Fields(Totals), Fields(Remarks)
ENTRY = Fields(
    Entry, "id process build host_function link outline served kernels leaf_prints", as_json=["thread"]
)
GROUP = Fields(Group, "id name link digest region")
KERNEL = Fields(Kernel, "id name link source source_digest")
PROBLEM = Fields(Problem, "id evidence matches", as_json=["index"], stored_as={"index": "element"})

# Shared by all builds: each is stored once, however many builds hold it.

# A name can be too long for a unique index of PostgreSQL, which gets another in `postgres.py`.
names = Table("names", metadata, _id(), _required("text"), UniqueConstraint("text").ddl_if(dialect="sqlite"))

# A group as printed, less its op ids, compressed with zlib. The columns after `packed` are derived from it.
computations = Table(
    "computations",
    metadata,
    _id(),
    Column("digest", Text, nullable=False, unique=True),
    Column("packed", LargeBinary),
    _required("linker", Integer),
    Column("fingerprint", Text, index=True),
    Column("fault", Text),
    *OUTLINE.columns,
    Index("ix_computations_structure", "structure"),
)
ops = _list_of(
    "computation_id",
    "computations",
    "ops",
    _required("op"),
    *_optional(Text, "dtype", "shape", "origin", "layer"),
)

# A kernel's code, less its name, compressed with zlib.
sources = Table(
    "sources",
    metadata,
    _id(),
    Column("digest", Text, nullable=False, unique=True),
    _required("code", LargeBinary),
)

# A named set of inputs. The latest to change has the highest `sequence`.
builds = Table(
    "builds",
    metadata,
    _id(),
    Column("name", Text, nullable=False, unique=True),
    _required("sequence", Integer),
    _required("ingested_at"),
    _required("linker", Integer),  # the version that derived it
    *_optional(Text, "date", "commit_id", "model"),  # its place in a history
    Column("environment", Text),  # what `run` saw, as JSON
)

# The facts of a build, as read.

inputs = Table(
    "inputs",
    metadata,
    _id(),
    _owner("build_id", "builds"),
    *(_required(name) for name in ("label", "path", "kind", "digest")),
    *(_required(name, BigInteger) for name in ("size", "lines")),
    _required("facts", LargeBinary),  # those about the whole input
    Column("lacks_errors", Boolean),  # the release that read it knew only some kinds of error
)
journals = Table("journals", metadata, _id(), _owner("input_id", "inputs"), _required("chunk", LargeBinary))
input_computations = _list_of(
    "input_id", "inputs", "input_computations", _refers("computation_id", "computations", nullable=False)
)
input_sources = _list_of(
    "input_id", "inputs", "input_sources", _refers("source_id", "sources", nullable=False)
)

# What the linker derives from the facts.

files = Table("files", metadata, _id(), _owner("build_id", "builds"), _required("label"))
totals = Table("totals", metadata, _owner("build_id", "builds"), *TOTALS.columns)
remarks = Table("remarks", metadata, _owner("build_id", "builds"), *REMARKS.columns)

# `file` is NULL where the label stands for a dump or a profile, and no log shows a process.
processes = Table(
    "processes",
    metadata,
    _id(),
    _owner("build_id", "builds"),
    _required("label"),
    Column("file", Text),
    *_optional(Boolean, "was_ended", "is_silent"),
    Column("last_record", Text),
)

# One compiled result in one process's cache, and its link to its host function.
entries = Table(
    "entries",
    metadata,
    _id(),
    _owner("process_id", "processes"),
    _refers("host_function_id", "names"),
    _refers("open_stem_id", "names"),
    _refers("computation_id", "computations"),
    *_link(),
    *ENTRY.columns,
    Index("ix_entries_hash", "hash"),
)

# A group, and its link to the entry that served it. Its name is a row of `names`, and then its counter.
groups = Table(
    "groups",
    metadata,
    _id(),
    _owner("entry_id", "entries"),
    Column("name_id", Integer, ForeignKey("names.id")),
    Column("counter", Text),
    _refers("print_id", "computations"),
    _refers("region_id", "computations"),
    *_link(),
    *GROUP.columns,
    Index("ix_groups_name", "name_id", "counter"),
)

# A device kernel, and the link to it from its entry's host function.
kernels = Table(
    "kernels",
    metadata,
    _id(),
    _owner("entry_id", "entries"),
    _refers("name_id", "names", nullable=False),
    _refers("source_id", "sources"),
    Column("predicate", Text),
    *_link(),
    *KERNEL.columns,
)

# The first cause of an error, and its links to a group, or to an entry that may have served the group.
problems = Table(
    "problems", metadata, _id(), _owner("build_id", "builds"), _required("evidence"), *PROBLEM.columns
)
problem_links = _list_of(
    "problem_id",
    "problems",
    "problem_links",
    _owner("entry_id", "entries"),
    Column("group_id", Integer, ForeignKey("groups.id", ondelete="CASCADE"), index=True),
    _certainty(),
    _required("by_stem", Boolean),
)

# The problems of `check`, for SQL alone. `check` finds them anew from the rows above.
causes = _list_of(
    "build_id", "builds", "causes", _required("kind"), _required("message"), Column("fingerprint", Text)
)

# What one input shows of one process's executor: its programs, ops and counts, as compressed JSON.
traces = Table(
    "traces",
    metadata,
    _id(),
    _owner("process_id", "processes"),
    _required("file"),
    _required("interleaved", Boolean),
    _required("trace", LargeBinary),
)

_OF_ENTRY = """
    FROM entries AS e
    JOIN processes AS p ON p.id = e.process_id
    JOIN builds AS b ON b.id = p.build_id
    LEFT JOIN names AS host ON host.id = e.host_function_id
    LEFT JOIN computations AS c ON c.id = e.computation_id"""
_FINGERPRINT = "CASE WHEN e.ops_source <> 'served' THEN c.fingerprint END AS fingerprint"

# These are an interface: their names and columns never change.
VIEWS = [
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
    f"""CREATE VIEW build_entries AS
    SELECT b.name AS build, b.model AS model, b.date AS date, b.commit_id AS commit_id, p.label AS process,
        e.hash AS hash, {_FINGERPRINT},
        host.text AS host_function, c.description AS description,
        NULLIF((SELECT count(*) FROM "groups" AS g WHERE g.entry_id = e.id AND g.certainty <> 'candidate'), 0)
            AS "groups",
        NULLIF((SELECT count(*) FROM kernels AS k WHERE k.entry_id = e.id), 0) AS kernels,
        e.compile_seconds AS compile_seconds, e.launches AS launches, e.total_ns AS total_ns{_OF_ENTRY}
    WHERE e.state <> 'unfinished' OR EXISTS (SELECT 1 FROM kernels AS k WHERE k.entry_id = e.id)""",
    """CREATE VIEW build_problems AS
    SELECT b.name AS build, b.model AS model, b.date AS date, b.commit_id AS commit_id,
        c.kind AS kind, c.message AS message, c.fingerprint AS fingerprint
    FROM causes AS c
    JOIN builds AS b ON b.id = c.build_id""",
]
