"""The tables and views. A change here needs a new migration, and REVISION set to it."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Float,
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

REVISION = "0004"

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


def _evidence(thing: str, table: str) -> Table:
    place = (_owner("file_id", "files"), _required("line", BigInteger), _required("role"))
    return _list_of(f"{thing}_id", table, f"{thing}_evidence", *place)


# Shared by all builds: each is stored once, however many builds hold it.

# A name can be too long for a unique index of PostgreSQL, which gets another in `postgres.py`.
names = Table("names", metadata, _id(), _required("text"), UniqueConstraint("text").ddl_if(dialect="sqlite"))

# A group as printed, less its op ids. The columns from `linker` on, and its ops, are derived from `text`.
computations = Table(
    "computations",
    metadata,
    _id(),
    Column("digest", Text, nullable=False, unique=True),
    _required("text"),
    _required("linker", Integer),
    *_optional(Text, "form", "main_shape", "structure"),
    Column("fingerprint", Text, index=True),
    Column("ordered_fingerprint", Text, index=True),
    *_optional(Text, "static", "wiring", "fault", "dtypes"),
    Column("is_dynamic", Boolean),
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
    *_optional(
        BigInteger,
        "processes",
        "groups",
        "entries",
        "hits",
        "kernels",
        "checks_passed",
        "profile_ns",
        "kernel_ns",
    ),
    *_optional(Integer, "unfinished", "without_ops"),
    Column("has_trace", Boolean),
    Column("settings", Text),  # one on each line
    *_optional(Text, "date", "commit_id"),  # its place in a history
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
programs = _list_of(
    "build_id", "builds", "programs", Column("groups", Integer), Column("compile_seconds", Float)
)
remarks = _list_of(
    "build_id",
    "builds",
    "remarks",
    _required("kind"),
    _required("text"),
    Column("file", Text),
    Column("line", BigInteger),
    Column("hash", Text),
)
# `file` is NULL where the label stands for a dump or a profile, and no log shows a process.
processes = Table(
    "processes",
    metadata,
    _id(),
    _owner("build_id", "builds"),
    _required("label"),
    Column("file", Text),
    Column("was_ended", Boolean),
)

# One compiled result in one process's cache. `certainty` is that of the link to its host function.
entries = Table(
    "entries",
    metadata,
    _id(),
    _owner("process_id", "processes"),
    Column("hash", Text, index=True),
    _refers("host_function_id", "names"),
    _refers("open_stem_id", "names"),
    _required("state"),
    _certainty(),
    _refers("computation_id", "computations"),
    _required("ops_source"),
    *(_required(name, Boolean) for name in ("groups_complete", "kernels_complete", "cache_off", "contested")),
    Column("thread", Text),
    *_optional(BigInteger, "program", "launches", "total_ns"),
    Column("stage", Text),
    Column("compile_seconds", Float),
)
entry_evidence = _evidence("entry", "entries")
entry_remarks = _list_of("entry_id", "entries", "entry_remarks", _required("kind"), _required("text"))

# A group, and its link to the entry that served it.
groups = Table(
    "groups",
    metadata,
    _id(),
    _owner("entry_id", "entries"),
    _refers("name_id", "names"),
    _certainty(),
    _required("has_record", Boolean),
    _refers("print_id", "computations"),
    _refers("region_id", "computations"),
    _required("differs", Boolean),
)
group_evidence = _evidence("group", "groups")

# A device kernel, and the link to it from its entry's host function.
kernels = Table(
    "kernels",
    metadata,
    _id(),
    _owner("entry_id", "entries"),
    _refers("name_id", "names", nullable=False),
    _certainty(),
    _refers("source_id", "sources"),
    *_optional(Text, "predicate", "grid", "block"),
    *_optional(BigInteger, "leaf", "launches", "total_ns", "registers"),
)
kernel_evidence = _evidence("kernel", "kernels")
kernel_sizes = _list_of(
    "kernel_id",
    "kernels",
    "kernel_sizes",
    _required("grid"),
    _required("block"),
    _required("launches", BigInteger),
    Column("total_ns", BigInteger),
)

# The first cause of an error.
errors = Table(
    "errors",
    metadata,
    _id(),
    _owner("build_id", "builds"),
    *(_required(name, Boolean) for name in ("process_is_known", "name_may_be_cut", "shows_checks")),
    _required("count", BigInteger),
    *_optional(Text, "op", "message", "python_line", "name", "actual", "expected", "element"),
    *_optional(BigInteger, "source_id", "origin_id", "instruction", "quoted_rank", "output"),
    *_optional(Float, "rtol", "atol"),
    Column("kind", Text),
)
error_evidence = _evidence("error", "errors")
error_remarks = _list_of("error_id", "errors", "error_remarks", _required("kind"), _required("text"))
error_processes = _list_of("error_id", "errors", "error_processes", _owner("process_id", "processes"))
error_inputs = _list_of(
    "error_id",
    "errors",
    "error_inputs",
    *_optional(Text, "parameter", "type", "producer"),
    *_optional(BigInteger, "producer_source_id", "producer_origin_id"),
)
# The link from an error to a group, or to an entry that may have served the group.
error_links = _list_of(
    "error_id",
    "errors",
    "error_links",
    _owner("entry_id", "entries"),
    Column("group_id", Integer, ForeignKey("groups.id", ondelete="CASCADE"), index=True),
    _certainty(),
    _required("by_stem", Boolean),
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

# These two are an interface: their names and columns never change.
VIEWS = [
    f"""CREATE VIEW group_kernels AS
    SELECT b.name AS build, p.label AS process, group_name.text AS group_name, e.hash AS hash,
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
