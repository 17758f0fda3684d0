"""A build's totals, remarks and traces, to rows and back. The caller holds the transaction."""

import zlib
from collections.abc import Iterable
from datetime import datetime, timezone

from isal import isal_zlib
from msgspec import json
from msgspec.structs import astuple
from sqlalchemy import Connection, func, select, update

from cinncache.catalog import schema
from cinncache.catalog.chain import write_chain
from cinncache.catalog.rows import Row, delete_rows, insert_columns, insert_lists, insert_rows, new_ids
from cinncache.model.builds import LINKER_VERSION, DerivedBuild, Rank, Remarks, Target, model_in
from cinncache.model.links import Stretch
from cinncache.model.traces import ProcessTrace, Trace

_B = schema.builds.c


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
    """Drops its inputs. Its name, date, commit and model stay, and so does its place in a history."""
    delete_rows(connection, schema.inputs, schema.inputs.c.build_id == build_id)
    connection.execute(update(schema.builds).where(_B.id == build_id).values(environment=None))


def mark_latest(connection: Connection, build_id: int) -> None:
    sequence = (connection.scalar(select(func.max(_B.sequence))) or 0) + 1
    connection.execute(
        update(schema.builds).where(_B.id == build_id).values(sequence=sequence, ingested_at=_now())
    )


def place_in_history(connection: Connection, target: Target) -> None:
    """Sets the date, commit, model and environment, as far as they are given."""
    seen = target.environment and json.encode(target.environment).decode()
    given = {"date": target.date, "commit_id": target.commit, "model": target.model, "environment": seen}
    if values := {key: value for key, value in given.items() if value}:
        connection.execute(update(schema.builds).where(_B.name == target.name).values(values))


def delete_build(connection: Connection, build_id: int) -> None:
    delete_rows(connection, schema.builds, _B.id == build_id)


def write_derived(connection: Connection, build_id: int, build: DerivedBuild) -> None:
    """Replace all that was derived for this build."""
    if connection.scalar(select(schema.totals.c.build_id).where(schema.totals.c.build_id == build_id)):
        for table in (schema.problems, schema.processes, schema.files, schema.totals, schema.remarks):
            delete_rows(connection, table, table.c.build_id == build_id)
    name, model = connection.execute(select(_B.name, _B.model).where(_B.id == build_id)).one()
    derived = {"linker": LINKER_VERSION, "model": model or model_in(name)}
    connection.execute(update(schema.builds).where(_B.id == build_id).values(derived))
    insert_columns(connection, schema.totals, [[build_id], *schema.TOTALS.by_column([build.totals])])
    insert_columns(connection, schema.remarks, [[build_id], *schema.REMARKS.by_column([build.remarks])])
    ranks = {rank.label: astuple(rank)[1:] for rank in build.ranks}
    labels = [*ranks, *(entry.process for entry in build.entries), *(t.process for t in build.traces)]
    process_ids = new_ids(connection, schema.processes, labels)
    processes = ((i, build_id, label, *ranks.get(label, [None] * 4)) for label, i in process_ids.items())
    insert_rows(connection, schema.processes, processes)
    write_chain(connection, build_id, build, process_ids)
    trace_ids = new_ids(connection, schema.traces, range(len(build.traces)))
    traces = (
        (
            row_id,
            process_ids[t.process],
            t.file,
            t.interleaved,
            isal_zlib.compress(json.encode((t.trace, t.stretches)), 1),
        )
        for t, row_id in zip(build.traces, trace_ids.values(), strict=True)
    )
    insert_rows(connection, schema.traces, traces)


def write_causes(connection: Connection, build_id: int, rows: Iterable[Row]) -> None:
    """Each row has a kind, a message and a fingerprint."""
    delete_rows(connection, schema.causes, schema.causes.c.build_id == build_id)
    insert_lists(connection, schema.causes, [(build_id, rows)])


def load_remarks(connection: Connection, build_id: int) -> Remarks:
    query = select(schema.remarks).where(schema.remarks.c.build_id == build_id)
    return schema.REMARKS.load(connection.execute(query).all()[0])


def load_ranks(connection: Connection, build_id: int) -> list[Rank]:
    columns = schema.processes.c
    query = select(
        columns.label, columns.file, columns.was_ended, columns.is_silent, columns.last_record
    ).order_by(columns.id)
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
