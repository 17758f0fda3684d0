"""The entries and problems of a build, to rows and back."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from msgspec import json
from sqlalchemy import Connection, select

from cinncache.catalog import schema, shared
from cinncache.catalog.rows import (
    KEYS,
    DamagedError,
    certainty_from,
    ids_of,
    insert_lists,
    insert_rows,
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
    select(_NAME.text, schema.processes.c.label, schema.builds.c.name, schema.entries)
    .join_from(schema.entries, schema.processes)
    .join(schema.builds)
    .outerjoin(schema.names, _NAME.id == _E.host_function_id)
    .where(_E.id.in_(KEYS))
)
_GROUPS = (
    select(_NAME.text + _G.counter, _PRINT.c.digest, _REGION.c.digest, schema.groups)
    .outerjoin_from(schema.groups, schema.names)
    .outerjoin(_PRINT, _PRINT.c.id == _G.print_id)
    .outerjoin(_REGION, _REGION.c.id == _G.region_id)
    .where(_G.entry_id.in_(KEYS))
    .order_by(_G.id)
)
_KERNELS = (
    select(_NAME.text, schema.sources.c.digest, schema.kernels)
    .join_from(schema.kernels, schema.names)
    .outerjoin(schema.sources)
    .where(_K.entry_id.in_(KEYS))
    .order_by(_K.id)
)
_FILES = select(schema.files.c.id, schema.files.c.label).where(schema.files.c.id.in_(KEYS))
_LINES = json.Decoder(list[tuple[int, int, str]])


def split_counter(name: str) -> tuple[str, str]:
    """Groups with the same ops share the first part, so it is stored once."""
    shared_part = name.rstrip("0123456789")
    return shared_part, name[len(shared_part) :]


def write_chain(
    connection: Connection, build_id: int, build: DerivedBuild, process_ids: Mapping[str, int]
) -> None:
    """For a build that has no entries yet."""
    entries = build.entries
    groups = [(entry.id, group) for entry in entries for group in entry.served]
    kernels = [(entry.id, kernel) for entry in entries for kernel in entry.kernels]
    group_names = [split_counter(group.name) if group.name else (None, None) for _, group in groups]
    names: Mapping[Any, int] = shared.keep_names(
        connection,
        [name for entry in entries for name in (entry.host_function, entry.open_stem)]
        + [name for name, _ in group_names]
        + [kernel.name for _, kernel in kernels],
    )
    digests = (
        {entry.digest for entry in entries} | {g.digest for _, g in groups} | {g.region for _, g in groups}
    )
    prints = ids_of(connection, schema.computations.c.digest, digests - {None})
    sources = ids_of(connection, schema.sources.c.digest, {k.source_digest for _, k in kernels} - {None})
    links = [e.link for e in entries] + [g.link for _, g in groups] + [k.link for _, k in kernels]
    lists = [link.evidence for link in links] + [problem.evidence for problem in build.failures]
    files = new_ids(connection, schema.files, (item.file for evidence in lists for item in evidence))
    insert_rows(connection, schema.files, ((i, build_id, label) for label, i in files.items()))

    def packed(evidence: list[Evidence]) -> str:
        return json.encode([(files[item.file], item.line, item.role) for item in evidence]).decode()

    entry_ids = new_ids(connection, schema.entries, (entry.id for entry in entries))
    group_ids = new_ids(connection, schema.groups, (group.id for _, group in groups))
    kernel_ids = new_ids(connection, schema.kernels, (kernel.id for _, kernel in kernels))
    problem_ids = new_ids(connection, schema.problems, (problem.id for problem in build.failures))

    def entry_row(e: Entry) -> list[Any]:
        refers = [
            process_ids[e.process],
            names.get(e.host_function),
            names.get(e.open_stem),
            prints.get(e.digest),
        ]
        return [entry_ids[e.id], *refers, e.link.certainty, packed(e.link.evidence), *schema.ENTRY.values(e)]

    def group_row(owner: int, g: Group, name: str | None, counter: str | None) -> list[Any]:
        refers = [entry_ids[owner], names.get(name), counter, prints.get(g.digest), prints.get(g.region)]
        return [group_ids[g.id], *refers, g.link.certainty, packed(g.link.evidence), *schema.GROUP.values(g)]

    def kernel_row(owner: int, k: Kernel) -> list[Any]:
        refers = [entry_ids[owner], names[k.name], sources.get(k.source_digest), k.predicate]
        return [
            kernel_ids[k.id],
            *refers,
            k.link.certainty,
            packed(k.link.evidence),
            *schema.KERNEL.values(k),
        ]

    def link_row(match: Match) -> list[Any]:
        return [
            entry_ids[match.entry.id],
            match.group and group_ids[match.group.id],
            match.start,
            match.by_stem,
        ]

    insert_rows(connection, schema.entries, map(entry_row, entries))
    insert_rows(
        connection, schema.groups, (group_row(*g, *name) for g, name in zip(groups, group_names, strict=True))
    )
    insert_rows(connection, schema.kernels, (kernel_row(*pair) for pair in kernels))
    problems = [(problem_ids[problem.id], problem) for problem in build.failures]
    insert_rows(
        connection,
        schema.problems,
        ([i, build_id, packed(p.evidence), *schema.PROBLEM.values(p)] for i, p in problems),
    )
    insert_lists(connection, schema.problem_links, ((i, map(link_row, p.matches)) for i, p in problems))


def _evidence_of(connection: Connection, rows: Sequence[Any]) -> list[list[Evidence]]:
    lists = [_LINES.decode(row.evidence) for row in rows]
    ids = {item[0] for items in lists for item in items}
    files = dict(rows_for(connection, _FILES, ids))
    if len(files) < len(ids):
        raise DamagedError("a file that evidence refers to is missing")
    return [[Evidence(files[file], line, role) for file, line, role in items] for items in lists]


def _with_links(connection: Connection, query: Any, keys: Collection[int]) -> Iterable[tuple[Any, Link]]:
    rows = list(rows_for(connection, query, keys))
    for row, evidence in zip(rows, _evidence_of(connection, rows), strict=True):
        yield row, Link(certainty_from(row.certainty), evidence)


def load_entries(
    connection: Connection, ids: Collection[int], outlines: dict[int, Outline]
) -> dict[int, Entry]:
    """Everything but the kernels' source. `outlines` keeps those that were loaded, for other builds."""
    rows = list(_with_links(connection, _ENTRIES, ids))
    loaded = shared.load_outlines(connection, {row.computation_id for row, _ in rows} - {None, *outlines})
    outlines |= {row_id: outline for row_id, (_, outline) in loaded.items() if isinstance(outline, Outline)}
    entries = {}
    for row, link in rows:
        outline = outlines[row.computation_id] if row.computation_id else None
        entries[row.id] = schema.ENTRY.load(
            row,
            id=row.id,
            process=row.label,
            build=row.name,
            host_function=row.text,
            link=link,
            outline=outline,
        )
    for row, link in _with_links(connection, _GROUPS, entries):
        name, digest, region, group_id, entry_id = row[:5]
        group = schema.GROUP.load(row, id=group_id, name=name, link=link, digest=digest, region=region)
        entries[entry_id].served.append(group)
    for row, link in _with_links(connection, _KERNELS, entries):
        kernel: Kernel = schema.KERNEL.load(
            row, id=row.id, name=row.text, link=link, source_digest=row.digest
        )
        entries[row.entry_id].kernels.append(kernel)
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
    for row, evidence in zip(rows, _evidence_of(connection, rows), strict=True):
        problems.append(problem := schema.PROBLEM.load(row, id=row.id, evidence=evidence))
        for entry_id, group_id, certainty, by_stem in links[row.id]:
            match = Match(entries[entry_id], certainty_from(certainty), groups.get(group_id), by_stem=by_stem)
            match.ends_at_entry = problem.kind == "compile"
            problem.matches.append(match)
    return problems
