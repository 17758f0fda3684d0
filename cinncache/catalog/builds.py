"""A build's totals, remarks and traces, to rows and back. The caller holds the transaction."""

import zlib
from datetime import datetime, timezone
from typing import Any

from msgspec import json
from sqlalchemy import Connection, func, select, update

from cinncache.advice import Setting
from cinncache.catalog import schema
from cinncache.catalog.chain import EntryWriter, EvidenceWriter, write_failures
from cinncache.catalog.rows import Row, delete_rows, insert_lists, insert_rows, lists_for, new_ids
from cinncache.model.builds import (
    LINKER_VERSION,
    CacheFault,
    DerivedBuild,
    Notice,
    ProgramCount,
    Rank,
    Remarks,
    Totals,
)
from cinncache.model.links import Stretch
from cinncache.model.traces import ProcessTrace, Trace

_B = schema.builds.c
_WARNING, _NOTE, _DUMP_PATH, _CACHE_FAULT = "warning", "note", "dump path", "cache fault"


def build_id_of(connection: Connection, name: str) -> int | None:
    build_id: int | None = connection.scalar(select(_B.id).where(_B.name == name))
    return build_id


def stale_build_ids(connection: Connection) -> list[int]:
    """Of the builds that an older linker derived."""
    return list(connection.scalars(select(_B.id).where(_B.linker < LINKER_VERSION)))


def _now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


def create_build(connection: Connection, name: str) -> int:
    build_id = new_ids(connection, schema.builds, [name])[name]
    connection.execute(
        schema.builds.insert().values(
            id=build_id, name=name, sequence=0, ingested_at="", linker=0, date=_now()
        )
    )
    return build_id


def empty_build(connection: Connection, build_id: int) -> None:
    """Drops its inputs. Its name, date and commit stay, and so does its place in a history."""
    delete_rows(connection, schema.inputs, schema.inputs.c.build_id == build_id)


def mark_latest(connection: Connection, build_id: int) -> None:
    sequence = (connection.scalar(select(func.max(_B.sequence))) or 0) + 1
    connection.execute(
        update(schema.builds).where(_B.id == build_id).values(sequence=sequence, ingested_at=_now())
    )


def set_date_and_commit(connection: Connection, name: str, date: str | None, commit: str | None) -> None:
    """Sets those that are given."""
    if values := {key: value for key, value in (("date", date), ("commit_id", commit)) if value}:
        connection.execute(update(schema.builds).where(_B.name == name).values(values))


def delete_build(connection: Connection, build_id: int) -> None:
    delete_rows(connection, schema.builds, _B.id == build_id)


def write_derived(connection: Connection, build_id: int, build: DerivedBuild) -> None:
    """Replace all that was derived for this build."""
    if connection.scalar(select(_B.settings).where(_B.id == build_id)) is not None:  # it was derived before
        for table in (schema.errors, schema.processes, schema.files, schema.programs, schema.remarks):
            delete_rows(connection, table, table.c.build_id == build_id)
    connection.execute(update(schema.builds).where(_B.id == build_id).values(_totals_row(build.totals)))
    programs = [(program.groups, program.compile_seconds) for program in build.programs]
    insert_lists(connection, schema.programs, [(build_id, programs)])
    insert_lists(connection, schema.remarks, [(build_id, _remark_rows(build.remarks))])

    ranks = {rank.label: (rank.file, rank.was_ended) for rank in build.ranks}
    labels = [*ranks, *(entry.process for entry in build.entries), *(t.process for t in build.traces)]
    labels += [label for failure in build.failures for label in failure.processes]
    process_ids = new_ids(connection, schema.processes, labels)
    processes = ((i, build_id, label, *ranks.get(label, (None, None))) for label, i in process_ids.items())
    insert_rows(connection, schema.processes, processes)
    evidence, entries = EvidenceWriter(connection, build_id), EntryWriter(connection, build.entries)
    entries.write(process_ids, evidence)
    write_failures(connection, build_id, build.failures, process_ids, entries, evidence)
    trace_ids = new_ids(connection, schema.traces, range(len(build.traces)))
    traces = (
        (
            row_id,
            process_ids[t.process],
            t.file,
            t.interleaved,
            zlib.compress(json.encode((t.trace, t.stretches)), 1),
        )
        for t, row_id in zip(build.traces, trace_ids.values(), strict=True)
    )
    insert_rows(connection, schema.traces, traces)


def _totals_row(totals: Totals) -> dict[str, Any]:
    return {
        "linker": LINKER_VERSION,
        "processes": totals.processes,
        "groups": totals.groups,
        "entries": totals.entries,
        "hits": totals.hits,
        "kernels": totals.kernels,
        "checks_passed": totals.checks_passed,
        "profile_ns": totals.profile_ns,
        "kernel_ns": totals.kernel_ns,
        "unfinished": totals.unfinished,
        "without_ops": totals.without_ops,
        "has_trace": totals.has_trace,
        "settings": "\n".join(sorted(setting.value for setting in totals.settings)),
    }


def totals_from(row: Any) -> Totals:
    return Totals(
        processes=row.processes,
        groups=row.groups,
        entries=row.entries,
        hits=row.hits,
        kernels=row.kernels,
        checks_passed=row.checks_passed,
        profile_ns=row.profile_ns,
        kernel_ns=row.kernel_ns,
        unfinished=row.unfinished,
        without_ops=row.without_ops,
        has_trace=row.has_trace,
        settings=frozenset(setting for setting in Setting if setting.value in row.settings.split("\n")),
    )


def _remark_rows(remarks: Remarks) -> list[Row]:
    return [
        *((_WARNING, notice.message, notice.file, notice.line, None) for notice in remarks.warnings),
        *((_NOTE, note, None, None, None) for note in remarks.notes),
        *((_DUMP_PATH, path, None, None, None) for path in remarks.dump_paths),
        *(
            (_CACHE_FAULT, fault.problem, fault.folder, None, fault.fusion_hash)
            for fault in remarks.cache_faults
        ),
    ]


def load_remarks(connection: Connection, build_id: int) -> Remarks:
    rows = lists_for(connection, schema.remarks, [build_id])[build_id]
    return Remarks(
        warnings=[Notice(file, line, text) for kind, text, file, line, _ in rows if kind == _WARNING],
        notes=[text for kind, text, *_ in rows if kind == _NOTE],
        dump_paths=[text for kind, text, *_ in rows if kind == _DUMP_PATH],
        cache_faults=[
            CacheFault(file, key, text) for kind, text, file, _, key in rows if kind == _CACHE_FAULT
        ],
    )


def load_programs(connection: Connection, build_id: int) -> list[ProgramCount]:
    return [
        ProgramCount(groups, int(seconds) if seconds is not None and seconds.is_integer() else seconds)
        for groups, seconds in lists_for(connection, schema.programs, [build_id])[build_id]
    ]


def load_ranks(connection: Connection, build_id: int) -> list[Rank]:
    columns = schema.processes.c
    query = select(columns.label, columns.file, columns.was_ended).order_by(columns.id)
    return [Rank(*row) for row in connection.execute(query.where(columns.build_id == build_id)) if row.file]


def load_traces(connection: Connection, build_id: int) -> list[ProcessTrace]:
    traces, processes = schema.traces.c, schema.processes.c
    query = select(processes.label, traces.file, traces.interleaved, traces.trace).join_from(
        schema.traces, schema.processes
    )
    return [
        ProcessTrace(
            label, file, interleaved, *json.decode(zlib.decompress(blob), type=tuple[Trace, list[Stretch]])
        )
        for label, file, interleaved, blob in connection.execute(
            query.where(processes.build_id == build_id).order_by(traces.id)
        )
    ]
