"""Writing builds. The caller holds the transaction."""

import zlib
from collections.abc import Iterable
from datetime import datetime, timezone
from itertools import islice

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, Table, delete, func, insert, select, update

from cinncache.catalog import schema
from cinncache.link.build import Build
from cinncache.link.model import Entry
from cinncache.link.readings import Reading
from cinncache.names.hosts import stem_of


class StoredInput(Struct, frozen=True):
    id: int
    path: str
    size: int
    digest: str


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def build_id_of(connection: Connection, name: str) -> int | None:
    build_id: int | None = connection.scalar(select(schema.builds.c.id).where(schema.builds.c.name == name))
    return build_id


def create_build(connection: Connection, name: str) -> int:
    row = insert(schema.builds).values(name=name, sequence=0, ingested_at="", overview="")
    return connection.execute(row).lastrowid


def forget_build(connection: Connection, name: str) -> bool:
    return connection.execute(delete(schema.builds).where(schema.builds.c.name == name)).rowcount > 0


def stored_inputs(connection: Connection, build_id: int) -> list[StoredInput]:
    columns = schema.inputs.c
    query = select(columns.id, columns.path, columns.size, columns.digest).where(columns.build_id == build_id)
    return [StoredInput(*row) for row in connection.execute(query)]


def stored_readings(connection: Connection, build_id: int) -> list[Reading]:
    blobs = connection.scalars(select(schema.inputs.c.facts).where(schema.inputs.c.build_id == build_id))
    return [msgspec.json.decode(zlib.decompress(blob), type=Reading) for blob in blobs]


def drop_input(connection: Connection, stored: StoredInput) -> None:
    connection.execute(delete(schema.inputs).where(schema.inputs.c.id == stored.id))


def add_inputs(connection: Connection, build_id: int, readings: list[Reading]) -> None:
    for input_id, reading in enumerate(readings, _next_id(connection, schema.inputs)):
        without_text = {digest: replace(printed, text="") for digest, printed in reading.prints.items()}
        facts = zlib.compress(msgspec.json.encode(replace(reading, prints=without_text)), 1)
        _insert(
            connection,
            schema.inputs,
            [(input_id, build_id, reading.path, reading.size, reading.digest, facts)],
        )
        _insert(
            connection, schema.prints, ((None, input_id, p.digest, p.text) for p in reading.prints.values())
        )


def _next_id(connection: Connection, table: Table) -> int:
    return int(connection.scalar(select(func.max(table.c.id))) or 0) + 1


def _aliases(entry: Entry) -> set[str]:
    colliding = {group.fingerprint for group in entry.groups} - {entry.fingerprint}
    return {*entry.group_names, *(kernel.name for kernel in entry.kernels), *filter(None, colliding)}


def write_derived(connection: Connection, build_id: int, build: Build) -> None:
    """Replace all that was derived for this build."""
    for table in (schema.entries, schema.failures, schema.traces):
        connection.execute(delete(table).where(table.c.build_id == build_id))
    sequence = (connection.scalar(select(func.max(schema.builds.c.sequence))) or 0) + 1
    connection.execute(
        update(schema.builds)
        .where(schema.builds.c.id == build_id)
        .values(
            sequence=sequence,
            ingested_at=datetime.now(timezone.utc).isoformat(timespec="seconds"),
            overview=_json(build.overview),
        )
    )
    entries = list(enumerate(build.entries, _next_id(connection, schema.entries)))
    _insert(
        connection,
        schema.entries,
        (
            (
                *(entry_id, build_id, entry.fusion_hash, entry.host_function),
                stem_of(entry.host_function) if entry.host_function else None,
                entry.fingerprint,
                _json(entry),
            )
            for entry_id, entry in entries
        ),
    )
    _insert(
        connection,
        schema.aliases,
        ((None, i, key) for i, entry in entries for key in sorted(_aliases(entry))),
    )
    _insert(connection, schema.failures, ((None, build_id, _json(failure)) for failure in build.failures))
    _insert(connection, schema.traces, ((None, build_id, _json(trace)) for trace in build.traces))


def _insert(connection: Connection, table: Table, rows: Iterable[tuple[object, ...]]) -> None:
    """Rows are tuples in column order, which the driver takes several times faster than dicts."""
    statement = str(insert(table).compile(connection))
    remaining = iter(rows)
    while batch := list(islice(remaining, 2000)):
        connection.exec_driver_sql(statement, batch)
