"""The entries and problems of a build, to rows and back."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import count, repeat
from typing import Any

from msgspec import json
from sqlalchemy import Connection, Table, select

from cinncache.catalog import schema, shared
from cinncache.catalog.rows import (
    KEYS,
    DamagedError,
    certainty_from,
    first_free_id,
    insert_columns,
    insert_lists,
    insert_rows,
    json_texts,
    lists_for,
    new_ids,
    rows_for,
)
from cinncache.ir.outlines import Outline
from cinncache.model.builds import DerivedBuild
from cinncache.model.entries import Entry, Group, Kernel
from cinncache.model.links import Evidence, Link
from cinncache.model.matches import Match
from cinncache.model.problems import Problem

_E, _G, _K, _NAME = schema.entries.c, schema.groups.c, schema.kernels.c, schema.names.c
_PRINT, _REGION = schema.computations.alias(), schema.computations.alias()
_ENTRIES = (
    select(_E.id, _E.computation_id, _NAME.text, schema.processes.c.label, schema.builds.c.name)
    .add_columns(_E.certainty, _E.evidence, *schema.ENTRY.columns)
    .join_from(schema.entries, schema.processes)
    .join(schema.builds)
    .outerjoin(schema.names, _NAME.id == _E.host_function_id)
    .where(_E.id.in_(KEYS))
)
_GROUPS = (
    select(_G.entry_id, _G.id, _NAME.text + _G.counter, _PRINT.c.digest, _REGION.c.digest)
    .add_columns(_G.certainty, _G.evidence, *schema.GROUP.columns)
    .outerjoin_from(schema.groups, schema.names)
    .outerjoin(_PRINT, _PRINT.c.id == _G.print_id)
    .outerjoin(_REGION, _REGION.c.id == _G.region_id)
    .where(_G.entry_id.in_(KEYS))
    .order_by(_G.entry_id, _G.id)
)
_KERNELS = (
    select(_K.entry_id, _K.id, _NAME.text, schema.sources.c.digest)
    .add_columns(_K.certainty, _K.evidence, *schema.KERNEL.columns)
    .join_from(schema.kernels, schema.names)
    .outerjoin(schema.sources)
    .where(_K.entry_id.in_(KEYS))
    .order_by(_K.entry_id, _K.id)
)
_FILES = select(schema.files.c.id, schema.files.c.label).where(schema.files.c.id.in_(KEYS))
_GROUPS_AT_ONCE = 500  # so many stay in the processor's cache from one column to the next
_LINES = json.Decoder(list[tuple[int, int, str]])


def split_counters(names: list[str]) -> tuple[list[str], list[str]]:
    """Groups with the same ops share the first part of their names, so it is stored once."""
    stems = list(map(str.rstrip, names, repeat("0123456789")))
    return stems, list(map(str.removeprefix, names, stems))


def write_chain(
    connection: Connection, build_id: int, build: DerivedBuild, process_ids: Mapping[str, int]
) -> None:
    """For a build that has no entries yet."""
    entries, problems = build.entries, build.failures
    groups = [group for entry in entries for group in entry.served]
    kernels = [kernel for entry in entries for kernel in entry.kernels]
    open_stems = [entry.open_stem for entry in entries]
    stems, counters = split_counters([group.name or "" for group in groups])
    names: Mapping[Any, int] = shared.keep_names(
        connection,
        [
            name
            for entry, stem in zip(entries, open_stems, strict=True)
            for name in (entry.host_function, stem)
        ]
        + stems
        + [kernel.name for kernel in kernels],
    )
    prints = _used_by(connection, build_id, schema.computations, schema.input_computations)
    sources = _used_by(connection, build_id, schema.sources, schema.input_sources)
    files: defaultdict[str, int] = defaultdict(count(first_free_id(connection, schema.files)).__next__)
    entry_ids = new_ids(connection, schema.entries, [entry.id for entry in entries])
    first_group = first_free_id(connection, schema.groups)
    group_rows = range(first_group, first_group + len(groups))
    group_ids = {group.id: i for i, group in enumerate(groups, first_group)} if problems else {}
    owners = [row_id for entry in entries for row_id in [entry_ids[entry.id]] * len(entry.served)]
    problem_ids = new_ids(connection, schema.problems, [problem.id for problem in problems])

    def packed(lists: Iterable[list[Evidence]]) -> list[str]:
        return json_texts([(files[item.file], item.line, item.role) for item in items] for items in lists)

    def link_columns(things: Sequence[Entry | Group | Kernel]) -> list[list[Any]]:
        return [[thing.link.certainty for thing in things], packed([thing.link.evidence for thing in things])]

    def group_columns(part: slice) -> list[Iterable[Any]]:
        return [
            group_rows[part],
            owners[part],
            map(names.get, stems[part]),
            [counter if stem else None for stem, counter in zip(stems[part], counters[part], strict=True)],
            [prints.get(group.digest) for group in groups[part]],
            [prints.get(group.region) for group in groups[part]],
            *link_columns(groups[part]),
            *schema.GROUP.by_column(groups[part]),
        ]

    def link_row(match: Match) -> list[Any]:
        group_id = match.group and group_ids[match.group.id]
        return [entry_ids[match.entry.id], group_id, match.start, match.by_stem]

    tables: dict[Table, list[Iterable[Any]]] = {
        schema.entries: [
            entry_ids.values(),
            [process_ids[entry.process] for entry in entries],
            [names.get(entry.host_function) for entry in entries],
            map(names.get, open_stems),
            [prints.get(entry.digest) for entry in entries],
            *link_columns(entries),
            *schema.ENTRY.by_column(entries),
        ],
        schema.kernels: [
            new_ids(connection, schema.kernels, range(len(kernels))).values(),
            [entry_ids[entry.id] for entry in entries for _ in entry.kernels],
            [names[kernel.name] for kernel in kernels],
            [sources.get(kernel.source_digest) for kernel in kernels],
            [kernel.predicate for kernel in kernels],
            *link_columns(kernels),
            *schema.KERNEL.by_column(kernels),
        ],
        schema.problems: [
            problem_ids.values(),
            [build_id] * len(problems),
            packed(problem.evidence for problem in problems),
            *schema.PROBLEM.by_column(problems),
        ],
    }
    for table, columns in tables.items():
        insert_columns(connection, table, columns)
    for at in range(0, len(groups), _GROUPS_AT_ONCE):
        insert_columns(connection, schema.groups, group_columns(slice(at, at + _GROUPS_AT_ONCE)))
    # Last, since packing evidence adds to them.
    insert_rows(connection, schema.files, ((i, build_id, label) for label, i in files.items()))
    insert_lists(
        connection, schema.problem_links, ((problem_ids[p.id], map(link_row, p.matches)) for p in problems)
    )


def _used_by(connection: Connection, build_id: int, table: Table, uses: Table) -> dict[str | None, int]:
    """By digest: the id of each row of `table` that the build's inputs use."""
    query = select(table.c.digest, table.c.id).join_from(table, uses).join(schema.inputs)
    return dict(rows_for(connection, query.where(schema.inputs.c.build_id.in_(KEYS)), [build_id]))


def _evidence_of(connection: Connection, texts: Iterable[str]) -> list[list[Evidence]]:
    lists = list(map(_LINES.decode, texts))
    ids = {item[0] for items in lists for item in items}
    files = dict(rows_for(connection, _FILES, ids))
    if len(files) < len(ids):
        raise DamagedError("a file that evidence refers to is missing")
    return [[Evidence(files[file], line, role) for file, line, role in items] for items in lists]


def _with_links(connection: Connection, query: Any, keys: Collection[int]) -> Iterable[tuple[Any, Link]]:
    rows, at = list(rows_for(connection, query, keys)), query.selected_columns.keys().index("certainty")
    certainties = map(certainty_from, [row[at] for row in rows])
    evidence = _evidence_of(connection, [row[at + 1] for row in rows])
    return zip(rows, map(Link, certainties, evidence), strict=True)


def load_entries(
    connection: Connection, ids: Collection[int], outlines: dict[int, Outline]
) -> dict[int, Entry]:
    """Everything but the kernels' source. `outlines` keeps those that were loaded, for other builds."""
    rows = list(_with_links(connection, _ENTRIES, ids))
    loaded = shared.load_outlines(connection, {row.computation_id for row, _ in rows} - {None, *outlines})
    outlines |= {row_id: outline for row_id, (_, outline) in loaded.items() if isinstance(outline, Outline)}
    entries = {}
    for row, link in rows:
        entry_id, print_id, host, process, build = row[:5]
        outline = outlines[print_id] if print_id else None
        entries[entry_id] = schema.ENTRY.load(
            row, id=entry_id, process=process, build=build, host_function=host, link=link, outline=outline
        )
    for row, link in _with_links(connection, _GROUPS, entries):
        entry_id, group_id, name, digest, region = row[:5]
        group = schema.GROUP.load(row, id=group_id, name=name, link=link, digest=digest, region=region)
        entries[entry_id].served.append(group)
    for row, link in _with_links(connection, _KERNELS, entries):
        entry_id, kernel_id, name, digest = row[:4]
        kernel: Kernel = schema.KERNEL.load(row, id=kernel_id, name=name, link=link, source_digest=digest)
        entries[entry_id].kernels.append(kernel)
    return entries


def load_problems(
    connection: Connection, build_id: int, entries_by_id: Callable[[Collection[int]], list[Entry]]
) -> list[Problem]:
    table = schema.problems
    rows = connection.execute(select(table).where(table.c.build_id == build_id).order_by(table.c.id)).all()
    links = lists_for(connection, schema.problem_links, [row.id for row in rows])
    entries = {
        entry.id: entry for entry in entries_by_id({link[0] for own in links.values() for link in own})
    }
    groups = {group.id: group for entry in entries.values() for group in entry.served}
    problems = []
    for row, evidence in zip(rows, _evidence_of(connection, [row.evidence for row in rows]), strict=True):
        problems.append(problem := schema.PROBLEM.load(row, id=row.id, evidence=evidence))
        for entry_id, group_id, certainty, by_stem in links[row.id]:
            match = Match(entries[entry_id], certainty_from(certainty), groups.get(group_id), by_stem=by_stem)
            match.ends_at_entry = problem.kind == "compile"
            problem.matches.append(match)
    return problems
