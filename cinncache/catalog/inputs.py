"""A build's inputs and their facts, to rows and back."""

import zlib

from msgspec import Struct, json
from msgspec.structs import asdict
from sqlalchemy import Connection, select

from cinncache.advice import Setting
from cinncache.catalog import schema, shared
from cinncache.catalog.rows import delete_rows, insert_lists, insert_rows, lists_for, new_ids
from cinncache.link.inputs import Input
from cinncache.model.links import Stretch
from cinncache.readers.disk_cache import CacheFolder
from cinncache.readers.facts import Damage
from cinncache.readers.profiles.launches import Profile


class _WholeFacts(Struct, array_like=True):
    """The fields of an Input that are stored as one value. A new one goes last, and has a default."""

    problems: list[Damage]
    settings: set[Setting]
    profile: Profile | None
    cache: CacheFolder | None
    stretches: list[Stretch]
    last_record: str | None = None
    is_silent: bool = False


class StoredInput(Struct, frozen=True):
    id: int
    path: str
    size: int
    digest: str
    lacks_errors: bool | None


def stored_inputs(connection: Connection, build_id: int) -> list[StoredInput]:
    columns = schema.inputs.c
    query = select(columns.id, columns.path, columns.size, columns.digest, columns.lacks_errors).where(
        columns.build_id == build_id
    )
    return [StoredInput(*row) for row in connection.execute(query)]


def drop_input(connection: Connection, stored: StoredInput) -> None:
    delete_rows(connection, schema.inputs, schema.inputs.c.id == stored.id)


def add_inputs(connection: Connection, build_id: int, inputs: list[Input]) -> None:
    ids = new_ids(connection, schema.inputs, range(len(inputs)))
    for position, item in enumerate(inputs):
        input_id = ids[position]
        whole = [getattr(item, name) for name in _WholeFacts.__struct_fields__]
        facts = zlib.compress(json.encode(whole, order="deterministic"))
        row = (
            input_id,
            build_id,
            item.label,
            item.path,
            item.kind,
            item.digest,
            item.size,
            item.lines,
            facts,
            item.lacks_errors,
        )
        insert_rows(connection, schema.inputs, [row])
        chunks = new_ids(connection, schema.journals, range(len(item.journal)))
        insert_rows(
            connection, schema.journals, ((i, input_id, item.journal[at]) for at, i in chunks.items())
        )
        for table, used in (
            (schema.input_computations, shared.keep_computations(connection, item.prints, item.outlines)),
            (schema.input_sources, shared.keep_sources(connection, item.sources)),
        ):
            insert_lists(connection, table, [(input_id, ((row_id,) for row_id in used.values()))])


def load_inputs(connection: Connection, build_id: int) -> list[Input]:
    """With all that the linker needs. Their journals are not sorted into processes yet."""
    rows = connection.execute(select(schema.inputs).where(schema.inputs.c.build_id == build_id)).all()
    computations = lists_for(connection, schema.input_computations, [row.id for row in rows])
    outlines = shared.load_outlines(connection, {used[0] for own in computations.values() for used in own})
    inputs = []
    for row in rows:
        whole = asdict(json.decode(zlib.decompress(row.facts), type=_WholeFacts))
        item = Input(row.label, row.path, row.kind, row.digest, row.size, row.lines, **whole)
        item.lacks_errors = bool(row.lacks_errors)
        chunks = select(schema.journals.c.chunk).where(schema.journals.c.input_id == row.id)
        item.journal = list(connection.scalars(chunks.order_by(schema.journals.c.id)))
        item.outlines = dict(outlines[used[0]] for used in computations[row.id])
        digests = select(schema.sources.c.digest).join(schema.input_sources)
        used = connection.scalars(digests.where(schema.input_sources.c.input_id == row.id)).all()
        item.sources = shared.load_sources(connection, used)
        inputs.append(item)
    return inputs
