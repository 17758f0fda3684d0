"""What builds share: names, computations and kernel sources. Each is stored once."""

import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain

from msgspec.structs import astuple
from sqlalchemy import Connection, bindparam, delete, exists, or_, select, update

from cinncache.catalog import schema
from cinncache.catalog.rows import (
    KEYS,
    Row,
    delete_rows,
    ids_of,
    insert_columns,
    insert_rows,
    lists_for,
    new_ids,
    rows_for,
)
from cinncache.ir.groups import unpack_print
from cinncache.ir.outlines import Outline, OutlinedOps, Unparsed, outlines_of
from cinncache.model.builds import LINKER_VERSION

_C = schema.computations.c
_DERIVED = [_C.fingerprint, _C.fault, *schema.OUTLINE.columns]
_OUTLINES = select(_C.id, _C.digest, *_DERIVED).where(_C.id.in_(KEYS))
_PRINTS = select(_C.digest, _C.packed).where(_C.digest.in_(KEYS))
_SOURCES = select(schema.sources.c.digest, schema.sources.c.code).where(schema.sources.c.digest.in_(KEYS))


def keep_names(connection: Connection, names: Iterable[str | None]) -> dict[str, int]:
    """The id of each name, whether it was stored before or is now."""
    wanted = dict.fromkeys(filter(None, names))
    held = ids_of(connection, schema.names.c.text, wanted)
    added = new_ids(connection, schema.names, (name for name in wanted if name not in held))
    insert_rows(connection, schema.names, ((row_id, name) for name, row_id in added.items()))
    return held | added


def keep_sources(connection: Connection, sources: Mapping[str, str]) -> dict[str, int]:
    """The id for each digest."""
    held = ids_of(connection, schema.sources.c.digest, sources)
    added = new_ids(connection, schema.sources, (digest for digest in sources if digest not in held))
    rows = ((row_id, digest, zlib.compress(sources[digest].encode())) for digest, row_id in added.items())
    insert_rows(connection, schema.sources, rows)
    return held | added


def load_sources(connection: Connection, digests: Collection[str]) -> dict[str, str]:
    return {
        digest: zlib.decompress(code).decode() for digest, code in rows_for(connection, _SOURCES, digests)
    }


def keep_computations(
    connection: Connection, prints: Mapping[str, bytes], outlines: Mapping[str, Outline | Unparsed]
) -> dict[str, int]:
    """The id for each digest."""
    held = ids_of(connection, _C.digest, prints)
    added = new_ids(connection, schema.computations, (digest for digest in prints if digest not in held))
    derived = _derived_rows([outlines[digest] for digest in added])
    rows = ((i, digest, prints[digest], LINKER_VERSION, *next(derived)) for digest, i in added.items())
    insert_rows(connection, schema.computations, rows)
    _insert_ops(connection, {row_id: outlines[digest] for digest, row_id in added.items()})
    return held | added


def _derived_rows(outlines: list[Outline | Unparsed]) -> Iterator[Row]:
    """The values of `_DERIVED`."""
    fields = zip(*schema.OUTLINE.by_column([o for o in outlines if isinstance(o, Outline)]), strict=True)
    for outline in outlines:
        if isinstance(outline, Outline):
            yield outline.fingerprint, None, *next(fields)
        else:
            yield None, outline.reason, *[None] * len(schema.OUTLINE.columns)


def _insert_ops(connection: Connection, outlines: Mapping[int, Outline | Unparsed]) -> None:
    ops = {i: outline.ops for i, outline in outlines.items() if isinstance(outline, Outline)}
    if ops:
        owners = [(i,) * len(own.names) for i, own in ops.items()]
        positions = [range(len(own.names)) for own in ops.values()]
        parts: list[Iterable[Row]] = [owners, positions, *zip(*map(astuple, ops.values()), strict=True)]
        insert_columns(connection, schema.ops, map(chain.from_iterable, parts))


def load_outlines(connection: Connection, ids: Collection[int]) -> dict[int, tuple[str, Outline | Unparsed]]:
    """The digest and outline for each id."""
    ops = lists_for(connection, schema.ops, ids)
    loaded: dict[int, tuple[str, Outline | Unparsed]] = {}
    for row in rows_for(connection, _OUTLINES, ids):
        row_id, digest, fingerprint, fault = row[:4]
        own = OutlinedOps(*zip(*ops[row_id], strict=True))
        outline = schema.OUTLINE.load(row, digest=digest, ops=own, is_definite=fingerprint is not None)
        loaded[row_id] = digest, outline if fault is None else Unparsed(fault)
    return loaded


def load_prints(connection: Connection, digests: Collection[str]) -> dict[str, str]:
    return {digest: unpack_print(packed) for digest, packed in rows_for(connection, _PRINTS, digests)}


def outline_again(connection: Connection) -> None:
    """Outlines again, from its text, each computation that an older linker outlined."""
    stale = select(_C.id).where(_C.linker < LINKER_VERSION)
    connection.execute(delete(schema.ops).where(schema.ops.c.computation_id.in_(stale)))
    texts = select(_C.id, _C.digest, _C.packed).where(_C.id.in_(KEYS))
    rewrite = update(schema.computations).where(_C.id == bindparam("row_id")).values(linker=LINKER_VERSION)
    for row_id, digest, packed in rows_for(connection, texts, connection.scalars(stale).all()):
        outline = outlines_of({digest: unpack_print(packed)})[digest]
        values = {
            column.name: value for column, value in zip(_DERIVED, next(_derived_rows([outline])), strict=True)
        }
        connection.execute(rewrite, {"row_id": row_id, **values})
        _insert_ops(connection, {row_id: outline})


def drop_unused(connection: Connection) -> None:
    """Delete what no build refers to any more."""
    for table in (schema.names, schema.computations, schema.sources):
        uses = (
            exists().where(key.parent == table.c.id).correlate(table)
            for other in schema.metadata.tables.values()
            for key in other.foreign_keys
            if key.references(table) and other is not schema.ops
        )
        delete_rows(connection, table, ~or_(*uses))
