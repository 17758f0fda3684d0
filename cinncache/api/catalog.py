"""A catalog of stored builds."""

from __future__ import annotations

import datetime
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from cinncache.api.build import Build, Path, os_errors_as_ours
from cinncache.catalog.addresses import is_server, shown
from cinncache.errors import Error

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from cinncache.analysis.history import History
    from cinncache.analysis.lookup.answer import Lookup
    from cinncache.analysis.summary import StoredBuilds, Summary
    from cinncache.catalog.database import Database
    from cinncache.catalog.views import BuildView
    from cinncache.ingest.paths import Progress

DEFAULT_PATH = "cinncache.db"
_MOST_QUOTED_WARNINGS = 10


def checked_name(name: str) -> str:
    """A build's name without its `@`, if it can be one."""
    name = name.removeprefix("@")
    if name in ("", "-") or name.startswith("@") or not name.isprintable():
        raise Error(f"{name!r} cannot name a build")
    return name


def checked_place(date: str | datetime.date | None, commit: str | None) -> tuple[str | None, str | None]:
    """A build's date with its time and zone, and its commit. A date with no zone is in UTC."""
    if commit and not commit.strip().isprintable():
        raise Error(f"{commit[:80]!r} cannot name a commit")
    if date is not None:
        # What `date -Iseconds`, `git log --format=%ci` and CI systems give, as Python 3.10 takes it.
        text = re.sub(r"(?i) ?(?:Z|UTC)$", "+00:00", str(date).strip())
        text = re.sub(r"(:\d\d)(?:[.,]\d+)? ?([+-]\d\d):?(\d\d)$", r"\1\2:\3", text)
        try:
            moment = datetime.datetime.fromisoformat(text)
        except ValueError:
            raise Error(
                f"{str(date)[:80]!r} is not a date", "write 2026-03-02, or 2026-03-02T12:00:00+08:00"
            ) from None
        date = moment.replace(tzinfo=moment.tzinfo or datetime.timezone.utc).isoformat(timespec="seconds")
    return date, commit and commit.strip()


def _default_path() -> str:
    return os.environ.get("CINNCACHE_CATALOG") or DEFAULT_PATH


def _derive_again(connection: Connection) -> None:
    from cinncache.ingest.builds import derive_again

    derive_again(connection)


class Catalog:
    """Stored builds, in a file or in PostgreSQL.

    Only `ingest` creates it, and no lock is held between two calls.
    """

    def __init__(self, path: Path | None = None) -> None:
        address = _default_path() if path is None else os.fspath(path)
        self.path = shown(address)  # never with a password
        self._address = address if is_server(address) else os.path.abspath(address)

    def __repr__(self) -> str:
        return f"<cinncache.Catalog {self.path!r}>"

    def __enter__(self) -> Catalog:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free what is kept in memory for a read-only catalog of an older release."""
        self.__dict__.pop("_database", None)

    def ingest(
        self,
        *paths: Path,
        build: str | None = None,
        replace: bool = False,
        strict: bool = False,
        jobs: int | None = None,
        progress: Progress | None = None,
        date: str | datetime.date | None = None,
        commit: str | None = None,
    ) -> Summary:
        """Store files and folders as one build. Only with `build` may they join one that exists."""
        from cinncache.ingest.paths import default_name, read_paths

        names = [os.fspath(path) for path in paths]
        name = None if build is None else checked_name(build)
        date, commit = checked_place(date, commit)
        with os_errors_as_ours():
            gathered = read_paths(names, jobs, progress, meanwhile=self._prepare)

        from cinncache.analysis.summary import summarise
        from cinncache.catalog.builds import place_build
        from cinncache.ingest.builds import Target, store_build
        from cinncache.link.build import derive_build

        alone = derive_build(gathered.inputs)
        if strict and (warnings := gathered.ignored + alone.remarks.warnings):
            listed = "; ".join(map(str, warnings[:_MOST_QUOTED_WARNINGS]))
            raise Error(
                f"--strict: there were warnings, so nothing was stored: {listed}",
                "without --strict, what is certain in the inputs is stored",
            )
        target = Target(name or default_name(names[0]), may_join=name is not None, replace=replace)
        with self._database.writing() as connection:
            changed = store_build(connection, target, gathered.inputs, alone)
            place_build(connection, target.name, date, commit)
            result = summarise(self._chosen(connection, target.name)[0])
        result.outcome = f"stored in {self.path}" if changed else "unchanged; it already holds this content"
        result.skipped, result.warnings = gathered.skipped, gathered.ignored + result.warnings
        return result

    def build(self, name: str | None = None) -> Build:
        """The stored build of this name; with none, the latest."""
        with self._database.reading() as connection:
            found = self._chosen(connection, name)[-1].name

        @contextmanager
        def open_view() -> Iterator[BuildView]:
            with self._database.reading() as connection:
                yield self._chosen(connection, f"@{found}")[0]

        return Build(found, open_view, self._address)

    def builds(self) -> StoredBuilds:
        """What is stored, the latest last."""
        from cinncache.analysis.summary import list_builds
        from cinncache.catalog.views import stored_builds

        with self._database.reading() as connection:
            return list_builds(stored_builds(connection))

    def lookup(self, key: str, *, ops: bool = False) -> Lookup:
        """As `Build.lookup`, in every stored build."""
        from cinncache.analysis.lookup.answer import look_up

        with self._database.reading() as connection:
            return look_up(self._chosen(connection, None), key, ops=ops)

    def forget(self, name: str) -> None:
        """Remove a stored build. Its inputs stay where they are."""
        from cinncache.catalog import builds, shared

        name = f"@{self.build('@' + name.removeprefix('@')).name}"
        with self._database.writing() as connection:
            builds.delete_build(connection, self._chosen(connection, name)[0].id)
            shared.drop_unused(connection)

    def history(self, key: str) -> History:
        """This computation in every stored build, by date."""
        from cinncache.analysis.history import follow

        with self._database.reading() as connection:
            return follow(self._chosen(connection, None), key)

    def _host_functions(self) -> set[str]:
        from cinncache.catalog.views import stored_builds

        with self._database.reading() as connection:
            return set().union(*(view.host_functions() for view in stored_builds(connection)))

    @cached_property
    def _database(self) -> Database:
        if is_server(self._address):
            from cinncache.catalog.postgres import PostgresServer

            return PostgresServer(self._address, _derive_again)
        from cinncache.catalog.sqlite import SqliteFile

        return SqliteFile(self.path, self._address, _derive_again)

    def _prepare(self) -> None:
        """Done while the inputs are read: importing SQLAlchemy takes as long as reading 100 MB."""
        import cinncache.ingest.builds  # noqa: F401

        self._database.refuse_if_foreign()

    def _chosen(self, connection: Connection, name: str | None) -> list[BuildView]:
        """The build of this name; with none, all of them. Never an empty list."""
        from cinncache.catalog.views import stored_builds

        views = stored_builds(connection, name and name.removeprefix("@"))
        for view in views:
            view.options = [] if self.path == shown(_default_path()) else ["--catalog", self.path]
        if views:
            return views
        if name is None:
            raise Error(
                f"{self.path} holds no builds",
                "name a log to read, or store one with `cinncache ingest PATH`",
            )
        held = ", ".join(view.name for view in stored_builds(connection)[-10:])
        what = "is not a stored build" if name.startswith("@") else "is neither a path nor a stored build"
        raise Error(
            f"{name} {what}", f"{self.path} holds: {held}" if held else f"{self.path} holds no builds"
        )
