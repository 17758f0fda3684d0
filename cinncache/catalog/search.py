"""Queries that choose entries by what they compute, in one build or in all."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, cast

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, bindparam, func, or_, select

from cinncache.catalog import schema
from cinncache.catalog.chain import load_entries
from cinncache.catalog.rows import KEYS, rows_for
from cinncache.ir.dtypes import SHORT_NAMES
from cinncache.ir.names import hash_in, stem_in_any_era
from cinncache.model.entries import Entry

_E, _C, _O, _P = (table.c for table in (schema.entries, schema.computations, schema.ops, schema.processes))
_DIALECTS = ("", "pd_op.", "cinn_op.", "builtin.", "cf.")
_OF_BUILDS = select(_E.id, _P.build_id).join_from(schema.entries, schema.processes)
_STRUCTURES = (
    _OF_BUILDS.with_only_columns(_E.id, _C.structure)
    .outerjoin(schema.computations)
    .where(_P.build_id == bindparam("build"))
)


class Filters(Struct, frozen=True):
    ops: list[str] = []
    dtype: str | None = None
    dynamic: bool = False
    origin: str | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        """On the table of entries. No text of the user's is a pattern."""
        of_ops: list[ColumnElement[bool]]
        of_ops = [_O.op.in_([dialect + name.strip() for dialect in _DIALECTS]) for name in self.ops]
        if self.origin:
            of_ops.append(or_(_holds(_O.origin, self.origin), _holds(_O.layer, self.origin)))
        whole: list[ColumnElement[bool]] = [_C.is_dynamic] if self.dynamic else []
        if dtype := (self.dtype or "").strip().lower():
            whole.append(_holds(_C.dtypes, f" {SHORT_NAMES.get(dtype.replace('fp', 'float'), dtype)} "))
        return [
            *(select(_O.op).where(_O.computation_id == _E.computation_id, test).exists() for test in of_ops),
            *(select(_C.id).where(_C.id == _E.computation_id, test).exists() for test in whole),
        ]


def _holds(column: Any, text: str) -> ColumnElement[bool]:
    """LIKE is case-sensitive in PostgreSQL and not in SQLite."""
    return cast(ColumnElement[bool], func.replace(column, text, "") != column)


def entries_with_structure(connection: Connection, structure: str) -> dict[int, list[Entry]]:
    """For the id of each build that has some."""
    query = _OF_BUILDS.where(_E.computation_id.in_(select(_C.id).where(_C.structure == structure)))
    owners = dict(connection.execute(query.order_by(_E.id)).all())
    entries = load_entries(connection, owners, {})
    found = defaultdict(list)
    for entry_id, build_id in owners.items():
        found[build_id].append(entries[entry_id])
    return found


def structures_of(connection: Connection, build_id: int) -> dict[int, str | None]:
    """For the id of each of a build's entries. None where its ops are unknown."""
    return dict(connection.execute(_STRUCTURES, {"build": build_id}).all())


def compiled_by_process(connection: Connection, build_id: int) -> dict[str, dict[str, int]]:
    """For each process, in the order compiled: a key for each computation, and the number of its program."""
    names = schema.names.c
    query = (
        _STRUCTURES.with_only_columns(_P.label, _C.structure, names.text, _E.program)
        .outerjoin(schema.names, names.id == _E.host_function_id)
        .where(_E.state != "unfinished")
    )
    compiled: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for label, structure, host, program in connection.execute(query.order_by(_E.id), {"build": build_id}):
        name = host if not host or hash_in(host) else stem_in_any_era(host)
        compiled[label].setdefault(structure or name or "", program or 0)
    return compiled


def count_groups_with(connection: Connection, build_id: int, process: str, ops: list[str]) -> dict[int, int]:
    """For each entry of this process that has one of these ops: how many groups it is known to serve."""
    has_op = select(_O.op).where(_O.computation_id == _E.computation_id, _O.op.in_(ops)).exists()
    query = (
        _OF_BUILDS.with_only_columns(_E.id, func.count())
        .outerjoin(schema.groups)
        .where(_P.build_id == build_id, _P.label == process, has_op)
    )
    return dict(connection.execute(query.group_by(_E.id)).all())


def failed_checks(connection: Connection, entry_ids: Collection[int]) -> dict[int, bool]:
    """For each of these entries that a failed check leads to: whether it is surely of their own ops."""
    links, errors = schema.problem_links.c, schema.problems.c
    query = (
        select(
            links.entry_id, links.certainty, links.by_stem, schema.groups.c.certainty, schema.groups.c.differs
        )
        .join_from(schema.problem_links, schema.problems)
        .outerjoin(schema.groups, schema.groups.c.id == links.group_id)
        .where(errors.kind == "accuracy", links.entry_id.in_(KEYS))
    )
    failed: defaultdict[int, bool] = defaultdict(bool)
    for entry_id, start, by_stem, served, differs in rows_for(connection, query, entry_ids):
        failed[entry_id] |= not (by_stem or differs) and "candidate" not in (start, served)
    return dict(failed)


def builds_with_errors(connection: Connection) -> set[int]:
    """Also those whose errors are unknown."""
    unknown = select(schema.inputs.c.build_id).where(schema.inputs.c.lacks_errors)
    return set(connection.scalars(select(schema.problems.c.build_id).union(unknown)))
