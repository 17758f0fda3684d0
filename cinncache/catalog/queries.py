"""Reading builds."""

from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import json
from sqlalchemy import ColumnElement, Connection, Table, select, true

from cinncache.catalog.schema import aliases, builds, entries, failures, inputs, prints, traces
from cinncache.link.model import Entry, Failure, Overview

if TYPE_CHECKING:
    from cinncache.link.traces import ProcessTrace

_ENTRY = json.Decoder(Entry)
_FEW_PRINTS = 500


class BuildView:
    """One build of an open catalog."""

    def __init__(
        self, connection: Connection, build_id: int, name: str, ingested_at: str, reference: str
    ) -> None:
        self._connection = connection
        self._id = build_id
        self.name = name
        self.ingested_at = ingested_at
        self.reference = reference  # what to type as BUILD to get this one

    @property
    def is_stored(self) -> bool:
        return self.reference.startswith("@")

    @cached_property
    def overview(self) -> Overview:
        text = self._connection.execute(select(builds.c.overview).where(builds.c.id == self._id)).scalar_one()
        return json.decode(text, type=Overview)

    @cached_property
    def all_entries(self) -> list[Entry]:
        return self._entries(true())

    @property
    def listed_entries(self) -> list[Entry]:
        return [entry for entry in self.all_entries if entry.is_listed]

    def with_hash_prefix(self, digits: str) -> list[Entry]:
        # A range, as LIKE would not use the index. ":" follows "9".
        return self._entries((entries.c.hash >= digits) & (entries.c.hash < digits + ":"))

    def with_hash(self, fusion_hash: str) -> list[Entry]:
        return self._entries(entries.c.hash == fusion_hash)

    def with_host(self, host_function: str) -> list[Entry]:
        return self._entries(entries.c.host_function == host_function)

    def with_stem(self, stem: str) -> list[Entry]:
        return self._entries(entries.c.stem == stem)

    def with_fingerprint(self, fingerprint: str) -> list[Entry]:
        return self._entries((entries.c.fingerprint == fingerprint) | _has_alias(fingerprint))

    def with_group(self, name: str) -> list[Entry]:
        return [entry for entry in self._entries(_has_alias(name)) if name in entry.group_names]

    def with_kernel(self, name: str) -> list[Entry]:
        return [entry for entry in self._entries(_has_alias(name)) if name not in entry.group_names]

    def _entries(self, condition: ColumnElement[bool]) -> list[Entry]:
        # `+ 0` keeps SQLite from preferring the index on the build to the index on the key.
        query = select(entries.c.detail).where(condition, entries.c.build_id + 0 == self._id)
        found = [_ENTRY.decode(detail) for detail in self._connection.scalars(query.order_by(entries.c.id))]
        for entry in found:
            entry.build = self.name
        return found

    def host_functions(self) -> set[str]:
        query = select(entries.c.host_function).where(entries.c.build_id == self._id)
        return set(filter(None, self._connection.scalars(query)))

    def aliases(self) -> set[str]:
        query = select(aliases.c.key).join(entries).where(entries.c.build_id == self._id)
        return set(self._connection.scalars(query))

    def print_texts(self, digests: Collection[str]) -> dict[str, str]:
        query = select(prints.c.digest, prints.c.text).join(inputs).where(inputs.c.build_id + 0 == self._id)
        if len(digests) <= _FEW_PRINTS:
            query = query.where(prints.c.digest.in_(digests))
        return {digest: text for digest, text in self._connection.execute(query) if digest in digests}

    def failures(self) -> list[Failure]:
        return [json.decode(detail, type=Failure) for detail in self._details(failures)]

    def traces(self) -> "list[ProcessTrace]":
        from cinncache.link.traces import ProcessTrace  # kept off the path of a lookup

        return [json.decode(detail, type=ProcessTrace) for detail in self._details(traces)]

    def _details(self, table: Table) -> list[str]:
        query = select(table.c.detail).where(table.c.build_id == self._id).order_by(table.c.id)
        return list(self._connection.scalars(query))


def _has_alias(key: str) -> ColumnElement[bool]:
    return entries.c.id.in_(select(aliases.c.entry_id).where(aliases.c.key == key))


def stored_builds(connection: Connection) -> list[BuildView]:
    """The latest last."""
    rows = connection.execute(
        select(builds.c.id, builds.c.name, builds.c.ingested_at).order_by(builds.c.sequence)
    )
    return [BuildView(connection, build_id, name, at, f"@{name}") for build_id, name, at in rows]
