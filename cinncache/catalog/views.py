"""One build of an open catalog. It loads only what a question asks for, and each thing once."""

import shlex
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

from msgspec import json
from sqlalchemy import ColumnElement, Connection, Select, bindparam, select, union

from cinncache.advice import Hint
from cinncache.catalog import builds, schema, shared
from cinncache.catalog.chain import load_entries, load_problems, split_counters
from cinncache.catalog.rows import KEYS
from cinncache.ir.code import named_source
from cinncache.ir.outlines import Outline
from cinncache.model.builds import Environment, InputSummary, Rank, Remarks
from cinncache.model.entries import Entry
from cinncache.model.problems import Problem
from cinncache.model.traces import ProcessTrace

_E, _G, _K, _P, _N, _C = (
    table.c
    for table in (
        schema.entries,
        schema.groups,
        schema.kernels,
        schema.processes,
        schema.names,
        schema.computations,
    )
)
_KEY: Any = bindparam("key")
_NAME_ID = select(_N.id).where(_N.text == _KEY).scalar_subquery()
_IN_BUILD = select(_E.id).join_from(schema.entries, schema.processes).where(_P.build_id == bindparam("build"))
_WITH_GROUP = _IN_BUILD.where(
    _E.id.in_(select(_G.entry_id).where(_G.name_id == _NAME_ID, _G.counter == bindparam("counter")))
)
_WITH_KERNEL = _IN_BUILD.where(_E.id.in_(select(_K.entry_id).where(_K.name_id == _NAME_ID)))
_WITH_HOST = _IN_BUILD.where(_E.host_function_id == _NAME_ID)
_WITH_HASH = _IN_BUILD.where(_E.hash == _KEY)
_WITH_HASH_PREFIX = _IN_BUILD.where(_E.hash >= _KEY, _E.hash <= bindparam("end"))
# `+ 0` keeps SQLite from starting at the stem, which every entry of every build may have.
_WITH_OPEN_STEM = _IN_BUILD.where(_E.open_stem_id + 0 == _NAME_ID, _P.label.not_in(KEYS))
_FINGERPRINTED = select(_C.id).where(_C.fingerprint == _KEY)
_WITH_FINGERPRINT = _IN_BUILD.where(
    _E.id.in_(
        union(
            select(_E.id).where(_E.computation_id.in_(_FINGERPRINTED)).correlate(None),
            select(_G.entry_id).where(_G.print_id.in_(_FINGERPRINTED)),
            select(_G.entry_id).where(_G.region_id.in_(_FINGERPRINTED)),
        )
    )
)


class BuildView:
    def __init__(self, connection: Connection, row: Any, outlines: dict[int, Outline]) -> None:
        self.connection, self._row, self._outlines = connection, row, outlines
        self._entries: dict[int, Entry] = {}
        self.id: int = row.id
        self.name: str = row.name
        self.ingested_at: str = row.ingested_at
        self.date: str = row.date
        self.commit: str | None = row.commit_id
        self.model: str | None = row.model
        self.totals = schema.TOTALS.load(row)
        self.settings = set(self.totals.settings)  # that are known to have been on
        self.paths: list[str] = []  # that were read without being stored; empty for a stored build
        self.options: list[str] = []  # that a command needs to find this catalog
        self.spelled: set[str] = set()  # our own command lines. Any other in a sentence may be a log's text
        self.open_catalog: Callable[[], AbstractContextManager[list[BuildView]]] | None = None

    @property
    def reference(self) -> str:
        """What to type as BUILD to get this one. Several paths have to be stored first."""
        return self.paths[0] if len(self.paths) == 1 else f"@{self.name}"

    def fresh_copy(self) -> "BuildView":
        """The same build with nothing loaded, so that no two answers share an object."""
        view = BuildView(self.connection, self._row, self._outlines)
        view.paths, view.options, view.open_catalog = self.paths, self.options, self.open_catalog
        return view

    def command(self, *words: str, options: Iterable[str] = ()) -> str:
        """The command line that asks this of this build."""
        return self.spell(*words, self.reference, *options)

    def spell(self, *words: str) -> str:
        """A command line that uses this build's catalog."""
        self.spelled.add(line := shlex.join(["cinncache", *words, *self.options]))
        return line

    def advise(self, hint: Hint, problem: str = "") -> list[str]:
        """The hint in words, less any setting that the inputs show was on."""
        return hint.worded(self.settings, problem)

    @property
    def environment(self) -> Environment | None:
        return json.decode(self._row.environment or "null", type=Environment | None)

    @cached_property
    def remarks(self) -> Remarks:
        return builds.load_remarks(self.connection, self.id)

    @cached_property
    def inputs(self) -> list[InputSummary]:
        columns = schema.inputs.c
        query = select(columns.label, columns.kind, columns.lines, columns.lacks_errors).where(
            columns.build_id == self.id
        )
        rows = self.connection.execute(query.add_columns(columns.path, columns.digest))
        return [InputSummary(*row[:4]) for row in sorted(rows, key=lambda row: row[4:])]  # in any collation

    @property
    def has_log(self) -> bool:
        return any(item.kind == "log" for item in self.inputs)

    @property
    def unread_errors(self) -> list[str]:
        """A hint, if a log was stored by a release that did not keep every kind of error."""
        old = [item.file for item in self.inputs if item.lacks_errors]
        if not old:
            return []
        command = self.spell("ingest", *old, "--build", self.name)
        return [f"an older cinncache stored this build without some errors; ingest it again: `{command}`"]

    @cached_property
    def failures(self) -> list[Problem]:
        return load_problems(self.connection, self.id, self.by_id)

    @cached_property
    def ranks(self) -> list[Rank]:
        return builds.load_ranks(self.connection, self.id)

    def file_names(self) -> set[str]:
        """Of its inputs, and of each file that its evidence is in."""
        own = (
            select(table.c.label).where(table.c.build_id == self.id)
            for table in (schema.inputs, schema.files)
        )
        return set(self.connection.scalars(union(*own)))

    def traces(self) -> list[ProcessTrace]:
        return builds.load_traces(self.connection, self.id)

    @cached_property
    def all_entries(self) -> list[Entry]:
        return self._found(_IN_BUILD)

    @property
    def listed_entries(self) -> list[Entry]:
        return [entry for entry in self.all_entries if entry.is_listed]

    def entries_where(self, conditions: list[ColumnElement[bool]]) -> list[Entry]:
        return [entry for entry in self._found(_IN_BUILD.where(*conditions)) if entry.is_listed]

    def colliding_entries(self) -> list[Entry]:
        if self.totals.collisions:
            return self._found(_IN_BUILD.where(_E.id.in_(select(_G.entry_id).where(_G.differs))))
        return []

    def unfinished_entries(self) -> list[Entry]:
        if self.totals.unfinished:
            return self._found(_IN_BUILD.where(_E.state == "unfinished"))
        return []

    def with_hash(self, fusion_hash: str) -> list[Entry]:
        return self._found(_WITH_HASH, key=fusion_hash)

    def with_hash_prefix(self, digits: str) -> list[Entry]:
        return self._found(_WITH_HASH_PREFIX, key=digits, end=digits.ljust(20, "9"))

    def with_host(self, name: str) -> list[Entry]:
        return self._found(_WITH_HOST, key=name)

    def with_group(self, name: str) -> list[Entry]:
        (key,), (counter,) = split_counters([name])
        return self._found(_WITH_GROUP, key=key, counter=counter)

    def with_kernel(self, name: str) -> list[Entry]:
        return self._found(_WITH_KERNEL, key=name)

    def with_fingerprint(self, fingerprint: str) -> list[Entry]:
        """Its own or that of a group which it served."""
        return self._found(_WITH_FINGERPRINT, key=fingerprint)

    def with_open_stem(self, stem: str, except_processes: Collection[str]) -> list[Entry]:
        return self._found(_WITH_OPEN_STEM, key=stem, keys=list(except_processes))

    def host_functions(self) -> set[str]:
        return self._names(_E.host_function_id)

    @cached_property
    def known_names(self) -> set[str]:
        """Of its host functions, groups and kernels."""
        groups = select(_N.text + _G.counter).join_from(schema.groups, schema.names)
        named = self.connection.scalars(
            groups.where(_G.entry_id.in_(_IN_BUILD.correlate(None))), {"build": self.id}
        )
        return self.host_functions() | set(named) | self._names(_K.name_id)

    def print_texts(self, digests: Collection[str]) -> dict[str, str]:
        return shared.load_prints(self.connection, digests)

    def load_sources(self, entries: Iterable[Entry]) -> None:
        """Sets `source` in each of their kernels that has one."""
        kernels = [kernel for entry in entries for kernel in entry.kernels if not kernel.source]
        sources = shared.load_sources(self.connection, {k.source_digest for k in kernels if k.source_digest})
        for kernel in kernels:
            if kernel.source_digest:
                kernel.source = named_source(sources[kernel.source_digest], kernel.name)

    def _names(self, column: Any) -> set[str]:
        owner = _E.id if column.table is schema.entries else column.table.c.entry_id
        used = select(column).where(owner.in_(_IN_BUILD.correlate(None)))
        return set(self.connection.scalars(select(_N.text).where(_N.id.in_(used)), {"build": self.id}))

    def _found(self, query: Select[Any], **parameters: object) -> list[Entry]:
        return self.by_id(self.connection.scalars(query, {"build": self.id, **parameters}).all())

    def by_id(self, ids: Collection[int]) -> list[Entry]:
        if missing := sorted(set(ids) - self._entries.keys()):
            self._entries |= load_entries(self.connection, missing, self._outlines)
        return [self._entries[entry_id] for entry_id in sorted(ids)]


def stored_builds(connection: Connection, name: str | None = None) -> list[BuildView]:
    """All of them, the latest last; or the one with this name, if there is one."""
    query = (
        select(schema.builds, schema.totals)
        .outerjoin_from(schema.builds, schema.totals)
        .order_by(schema.builds.c.sequence)
    )
    rows = connection.execute(query if name is None else query.where(schema.builds.c.name == name))
    outlines: dict[int, Outline] = {}
    return [BuildView(connection, row, outlines) for row in rows]
