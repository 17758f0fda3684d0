"""The entries and problems of a build, to rows and back."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Table, select

from cinncache.catalog import schema, shared
from cinncache.catalog.rows import (
    KEYS,
    Row,
    certainty_from,
    ids_of,
    insert_lists,
    insert_rows,
    lists_for,
    new_ids,
    rows_for,
)
from cinncache.ir.outlines import Outline
from cinncache.model.entries import Entry, Group, Kernel, LaunchSize
from cinncache.model.links import Evidence, Link
from cinncache.model.matches import Match
from cinncache.model.problems import FailedInput, Problem

_FILES = select(schema.files.c.id, schema.files.c.label).where(schema.files.c.id.in_(KEYS))
_NOTE, _SYMBOL_SOURCE = "note", "symbol source"
_BETWEEN_SIZES = "; "
_E, _G, _K, _NAME = schema.entries.c, schema.groups.c, schema.kernels.c, schema.names.c
_PRINT, _REGION = schema.computations.alias(), schema.computations.alias()
_ENTRIES = (
    select(schema.entries, schema.processes.c.label, _NAME.text, schema.builds.c.name)
    .join_from(schema.entries, schema.processes)
    .join(schema.builds)
    .outerjoin(schema.names, _NAME.id == _E.host_function_id)
    .where(_E.id.in_(KEYS))
)
_GROUPS = (
    select(
        _G.id,
        _G.entry_id,
        _NAME.text,
        _G.certainty,
        _G.has_record,
        _PRINT.c.digest,
        _REGION.c.digest,
        _G.differs,
    )
    .outerjoin_from(schema.groups, schema.names)
    .outerjoin(_PRINT, _PRINT.c.id == _G.print_id)
    .outerjoin(_REGION, _REGION.c.id == _G.region_id)
    .where(_G.entry_id.in_(KEYS))
    .order_by(_G.id)
)
_KERNELS = (
    select(schema.kernels, _NAME.text, schema.sources.c.digest)
    .join_from(schema.kernels, schema.names)
    .outerjoin(schema.sources)
    .where(_K.entry_id.in_(KEYS))
    .order_by(_K.id)
)
_ENCLOSING, _VARIABLE, _PASSED, _NOT_RUN = "enclosing", "variable", "passed", "not run"
_FRAME, _NOTE = "frame", "note"


class EvidenceWriter:
    """For a build that has no evidence yet."""

    def __init__(self, connection: Connection, build_id: int) -> None:
        self._connection, self._build_id = connection, build_id
        self._ids: dict[str, int] = {}

    def write(self, table: Table, lists: Sequence[tuple[int, Iterable[Evidence]]]) -> None:
        ids = self._ids
        labels = (item.file for _, items in lists for item in items if item.file not in ids)
        added = new_ids(self._connection, schema.files, labels)
        insert_rows(
            self._connection, schema.files, ((i, self._build_id, label) for label, i in added.items())
        )
        ids |= added
        rows = ((owner, [(ids[item.file], item.line, item.role) for item in items]) for owner, items in lists)
        insert_lists(self._connection, table, rows)


def load_evidence(
    connection: Connection, table: Table, owners: Collection[int], labels: dict[int, str]
) -> dict[int, list[Evidence]]:
    """`labels` keeps the files' names for the next call."""
    lists = lists_for(connection, table, owners)
    labels.update(
        rows_for(connection, _FILES, {row[0] for rows in lists.values() for row in rows} - labels.keys())
    )
    return {
        owner: [Evidence(labels[file_id], line, role) for file_id, line, role in lists[owner]]
        for owner in owners
    }


def _spell(numbers: tuple[int, ...]) -> str:
    return _BETWEEN_SIZES.join(map(str, numbers))


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(_BETWEEN_SIZES)))


class EntryWriter:
    """Once it has written, `entry_ids` and `group_ids` give the row of each thing that the linker made."""

    def __init__(self, connection: Connection, entries: list[Entry]) -> None:
        self._connection, self._entries = connection, entries
        self._groups = [(entry, group) for entry in entries for group in entry.served]
        self._kernels = [(entry, kernel) for entry in entries for kernel in entry.kernels]
        self.entry_ids = new_ids(connection, schema.entries, (entry.id for entry in entries))
        self.group_ids = new_ids(connection, schema.groups, (group.id for _, group in self._groups))
        self._kernel_ids = new_ids(connection, schema.kernels, (kernel.id for _, kernel in self._kernels))
        names = [name for entry in entries for name in (entry.host_function, entry.open_stem)]
        names += [thing.name for _, thing in self._groups] + [thing.name for _, thing in self._kernels]
        prints = {entry.digest for entry in entries} | {
            d for _, g in self._groups for d in (g.digest, g.region)
        }
        sources = {kernel.source_digest for _, kernel in self._kernels}
        self._names = shared.keep_names(connection, names)
        self._prints = ids_of(connection, schema.computations.c.digest, set(filter(None, prints)))
        self._sources = ids_of(connection, schema.sources.c.digest, set(filter(None, sources)))

    def write(self, process_ids: Mapping[str, int], evidence: EvidenceWriter) -> None:
        connection, entries = self._connection, self._entries
        insert_rows(connection, schema.entries, (self._entry_row(e, process_ids[e.process]) for e in entries))
        insert_rows(connection, schema.groups, (self._group_row(*pair) for pair in self._groups))
        insert_rows(connection, schema.kernels, (self._kernel_row(*pair) for pair in self._kernels))
        evidence.write(schema.entry_evidence, [(self.entry_ids[e.id], e.link.evidence) for e in entries])
        evidence.write(
            schema.group_evidence, [(self.group_ids[g.id], g.link.evidence) for _, g in self._groups]
        )
        evidence.write(
            schema.kernel_evidence, [(self._kernel_ids[k.id], k.link.evidence) for _, k in self._kernels]
        )
        sizes = (
            (
                self._kernel_ids[k.id],
                [(_spell(s.grid), _spell(s.block), s.launches, s.total_ns) for s in k.sizes],
            )
            for _, k in self._kernels
        )
        insert_lists(connection, schema.kernel_sizes, sizes)
        remarks = (
            (
                self.entry_ids[e.id],
                [(_NOTE, text) for text in e.notes] + [(_SYMBOL_SOURCE, text) for text in e.symbol_sources],
            )
            for e in entries
        )
        insert_lists(connection, schema.entry_remarks, remarks)

    def _entry_row(self, entry: Entry, process_id: int) -> Row:
        return (
            *(self.entry_ids[entry.id], process_id, entry.hash),
            *(self._names.get(entry.host_function or ""), self._names.get(entry.open_stem or "")),
            *(entry.state, entry.link.certainty, self._prints.get(entry.digest or ""), entry.ops_source),
            *(entry.groups_complete, entry.kernels_complete, entry.cache_off, entry.contested),
            *(
                None if entry.thread is None else str(entry.thread),
                entry.program,
                entry.launches,
                entry.total_ns,
            ),
            *(entry.stage, entry.compile_seconds),
        )

    def _group_row(self, entry: Entry, group: Group) -> Row:
        return (
            self.group_ids[group.id],
            self.entry_ids[entry.id],
            self._names.get(group.name or ""),
            group.link.certainty,
            int(group.has_record),
            self._prints.get(group.digest or ""),
            self._prints.get(group.region or ""),
            int(group.differs),
        )

    def _kernel_row(self, entry: Entry, kernel: Kernel) -> Row:
        return (
            *(self._kernel_ids[kernel.id], self.entry_ids[entry.id], self._names[kernel.name]),
            *(kernel.link.certainty, self._sources.get(kernel.source_digest or ""), kernel.predicate),
            *(_BETWEEN_SIZES.join(sizes) if sizes else None for sizes in (kernel.grid, kernel.block)),
            *(kernel.leaf, kernel.launches, kernel.total_ns, kernel.registers),
        )


def load_entries(
    connection: Connection,
    ids: Collection[int],
    outlines: dict[int, Outline],
) -> dict[int, Entry]:
    """Everything but the kernels' source. `outlines` keeps those that were loaded, for other builds."""
    files: dict[int, str] = {}
    rows = list(rows_for(connection, _ENTRIES, ids))
    loaded = shared.load_outlines(connection, {row.computation_id for row in rows} - {None, *outlines})
    outlines |= {row_id: outline for row_id, (_, outline) in loaded.items() if isinstance(outline, Outline)}
    lines = load_evidence(connection, schema.entry_evidence, ids, files)
    remarks = lists_for(connection, schema.entry_remarks, ids)
    entries = {
        row.id: Entry(
            process=row.label,
            hash=row.hash,
            host_function=row.text,
            state=row.state,
            link=Link(certainty_from(row.certainty), lines[row.id]),
            build=row.name,
            outline=outlines[row.computation_id] if row.computation_id else None,
            ops_source=row.ops_source,
            groups_complete=row.groups_complete,
            program=row.program,
            thread=None if row.thread is None else int(row.thread),
            cache_off=row.cache_off,
            kernels_complete=row.kernels_complete,
            contested=row.contested,
            launches=row.launches,
            total_ns=row.total_ns,
            stage=row.stage,
            compile_seconds=row.compile_seconds,
            symbol_sources=[text for kind, text in remarks[row.id] if kind == _SYMBOL_SOURCE],
            notes=[text for kind, text in remarks[row.id] if kind == _NOTE],
            id=row.id,
        )
        for row in rows
    }
    _load_groups(connection, entries, files)
    _load_kernels(connection, entries, files)
    return entries


def _load_groups(connection: Connection, entries: dict[int, Entry], files: dict[int, str]) -> None:
    rows = list(rows_for(connection, _GROUPS, entries))
    lines = load_evidence(connection, schema.group_evidence, [row[0] for row in rows], files)
    for group_id, entry_id, name, certainty, has_record, digest, region, differs in rows:
        link = Link(certainty_from(certainty), lines[group_id])
        entries[entry_id].served.append(Group(name, link, has_record, digest, region, differs, group_id))


def _load_kernels(connection: Connection, entries: dict[int, Entry], files: dict[int, str]) -> None:
    rows = list(rows_for(connection, _KERNELS, entries))
    lines = load_evidence(connection, schema.kernel_evidence, [row.id for row in rows], files)
    sizes = lists_for(connection, schema.kernel_sizes, [row.id for row in rows if row.launches])
    for row in rows:
        kernel = Kernel(
            name=row.text,
            leaf=row.leaf,
            link=Link(certainty_from(row.certainty), lines[row.id]),
            source_digest=row.digest,
            grid=row.grid and row.grid.split(_BETWEEN_SIZES),
            block=row.block and row.block.split(_BETWEEN_SIZES),
            launches=row.launches,
            total_ns=row.total_ns,
            registers=row.registers,
            sizes=[
                LaunchSize(_numbers(grid), _numbers(block), *rest) for grid, block, *rest in sizes[row.id]
            ],
            id=row.id,
        )
        entries[row.entry_id].kernels.append(kernel)


def write_failures(
    connection: Connection,
    build_id: int,
    failures: list[Problem],
    process_ids: Mapping[str, int],
    written: EntryWriter,
    evidence: EvidenceWriter,
) -> None:
    ids = new_ids(connection, schema.errors, (failure.id for failure in failures))
    owned = [(ids[failure.id], failure) for failure in failures]

    def link_row(match: Match) -> Row:
        group_id = written.group_ids[match.group.id] if match.group else None
        return written.entry_ids[match.entry.id], group_id, match.start, match.by_stem

    insert_rows(connection, schema.errors, ((i, build_id, *_error_row(failure)) for i, failure in owned))
    evidence.write(schema.error_evidence, [(i, failure.evidence) for i, failure in owned])
    insert_lists(connection, schema.error_remarks, ((i, _remark_rows(failure)) for i, failure in owned))
    insert_lists(
        connection, schema.error_inputs, ((i, map(_input_row, failure.inputs)) for i, failure in owned)
    )
    insert_lists(
        connection, schema.error_links, ((i, map(link_row, failure.matches)) for i, failure in owned)
    )
    processes = ((i, [(process_ids[label],) for label in failure.processes]) for i, failure in owned)
    insert_lists(connection, schema.error_processes, processes)


def _error_row(failure: Problem) -> Row:
    return (
        *(failure.process_is_known, failure.name_may_be_cut, failure.passed is not None),
        *(failure.count, failure.op, failure.message, failure.python_line, failure.name),
        *(failure.actual, failure.expected, None if failure.index is None else str(failure.index)),
        *(failure.source_id, failure.origin_id, failure.instruction, failure.quoted_rank, failure.output),
        *(failure.rtol, failure.atol, failure.kind),
    )


def _remark_rows(failure: Problem) -> list[Row]:
    lists = {
        _ENCLOSING: failure.enclosing,
        _VARIABLE: failure.variables,
        _PASSED: failure.passed or [],
        _NOT_RUN: failure.not_run,
        _FRAME: failure.frames,
        _NOTE: failure.notes,
    }
    return [(kind, text) for kind, texts in lists.items() for text in texts]


def _input_row(item: FailedInput) -> Row:
    return item.parameter, item.type, item.producer, item.producer_source_id, item.producer_origin_id


def load_failures(
    connection: Connection,
    build_id: int,
    entries_by_id: Callable[[Collection[int]], list[Entry]],
) -> list[Problem]:
    query = select(schema.errors).where(schema.errors.c.build_id == build_id).order_by(schema.errors.c.id)
    rows = connection.execute(query).all()
    ids = [row.id for row in rows]
    remarks, processes, inputs, links = (
        lists_for(connection, table, ids)
        for table in (schema.error_remarks, schema.error_processes, schema.error_inputs, schema.error_links)
    )
    lines = load_evidence(connection, schema.error_evidence, ids, {})
    own = select(schema.processes.c.id, schema.processes.c.label).where(
        schema.processes.c.build_id == build_id
    )
    labels = {row.id: row.label for row in connection.execute(own)}
    entries = {
        entry.id: entry for entry in entries_by_id({link[0] for own in links.values() for link in own})
    }
    groups = {group.id: group for entry in entries.values() for group in entry.served}
    failures = []
    for row in rows:
        failure = _failure_from(row, remarks[row.id])
        failure.evidence = lines[row.id]
        failure.processes = [labels[process_id] for (process_id,) in processes[row.id]]
        failure.inputs = [FailedInput(*item) for item in inputs[row.id]]
        failure.matches = [
            Match(
                entries[entry_id],
                certainty_from(certainty),
                groups[group_id] if group_id else None,
                by_stem=by_stem,
                ends_at_entry=failure.kind == "compile",
            )
            for entry_id, group_id, certainty, by_stem in links[row.id]
        ]
        failures.append(failure)
    return failures


def _failure_from(row: Any, remarks: list[Row]) -> Problem:
    def texts(wanted: str) -> list[str]:
        return [text for kind, text in remarks if kind == wanted]

    return Problem(
        evidence=[],
        processes=[],
        process_is_known=row.process_is_known,
        count=row._mapping["count"],
        op=row.op,
        source_id=row.source_id,
        origin_id=row.origin_id,
        instruction=row.instruction,
        message=row.message,
        python_line=row.python_line,
        enclosing=texts(_ENCLOSING),
        variables=texts(_VARIABLE),
        quoted_rank=row.quoted_rank,
        kind=row.kind,
        frames=texts(_FRAME),
        notes=texts(_NOTE),
        name=row.name,
        name_may_be_cut=row.name_may_be_cut,
        index=None if row.element is None else int(row.element),
        actual=row.actual,
        expected=row.expected,
        rtol=row.rtol,
        atol=row.atol,
        output=row.output,
        passed=texts(_PASSED) if row.shows_checks else None,
        not_run=texts(_NOT_RUN),
        id=row.id,
    )
