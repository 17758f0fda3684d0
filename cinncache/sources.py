"""Where a build comes from: a catalog, or paths that are read without being stored.

The libraries are imported when they are first needed. Importing SQLAlchemy takes as long as reading 100 MB,
so it is done while other processes read.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

from cinncache.catalog.addresses import is_server, shown
from cinncache.errors import Error, as_errors

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from cinncache.catalog.database import Database
    from cinncache.catalog.views import BuildView
    from cinncache.ingest.reading import Gathered, Progress
    from cinncache.model.builds import Notice

Path = str | os.PathLike[str]
DEFAULT_CATALOG = "cinncache.db"


def import_storing() -> None:
    import_module("cinncache.ingest.storing")


def _default_address() -> str:
    return os.environ.get("CINNCACHE_CATALOG") or DEFAULT_CATALOG


def _derive_again(connection: Connection) -> None:
    from cinncache.ingest.storing import derive_again

    derive_again(connection)


class Store:
    """A catalog. Only writing creates it, and no lock is held between two uses."""

    def __init__(self, path: Path | None = None) -> None:
        address = _default_address() if path is None else os.fspath(path)
        self.path = shown(address)  # never with a password
        self.address = address if is_server(address) else os.path.abspath(address)

    @cached_property
    def database(self) -> Database:
        if is_server(self.address):
            from cinncache.catalog.postgres import PostgresServer

            return PostgresServer(self.address, _derive_again)
        from cinncache.catalog.sqlite import SqliteFile

        return SqliteFile(self.path, self.address, _derive_again)

    @contextmanager
    def open(self, name: str | None = None) -> Iterator[list[BuildView]]:
        with self.database.reading() as connection:
            yield self.views(connection, name)

    def views(self, connection: Connection, name: str | None = None) -> list[BuildView]:
        """The build of this name; with none, all of them, the latest last. Raises Error if there is none."""
        from cinncache.catalog.views import stored_builds

        views = stored_builds(connection, name and name.removeprefix("@"))
        options = [] if self.path == shown(_default_address()) else ["--catalog", self.path]
        for view in views:
            view.options, view.open_catalog = options, lambda: nullcontext(stored_builds(connection))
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


def _latest_with(views: list[BuildView], text: str) -> BuildView:
    from cinncache.catalog.keys import parse_keys, resolve

    keys, possible = parse_keys(text), []
    for view in reversed(views):
        matches = [match for key in keys for match in resolve(view, key)]
        if any(not match.by_stem for match in matches):
            return view
        possible += [view] if matches else []
    return next(iter(possible), views[-1])


class StoredSource:
    """A build in a catalog. With no name, it is the latest that has the key, or else the latest."""

    def __init__(self, store: Store, name: str | None, key: str | None = None) -> None:
        with store.open(name) as views:
            self.name = (_latest_with(views, key) if key and len(views) > 1 else views[-1]).name
        self._store, self.files = store, [store.address]

    @contextmanager
    def open(self) -> Iterator[BuildView]:
        with self._store.open(f"@{self.name}") as (view,):
            yield view

    def warnings(self) -> list[Notice]:
        with self.open() as view:
            return view.remarks.warnings


class PathSource:
    """Files and folders that are read at the first question. For `diff`, the one file may be a baseline."""

    def __init__(
        self,
        paths: Sequence[Path],
        jobs: int | None = None,
        progress: Progress | None = None,
        store: Store | None = None,
    ) -> None:
        """`store` is asked only for hints."""
        from cinncache.readers.logs.file_names import build_name

        self.files = [os.fspath(path) for path in paths]
        self.name = build_name(self.files[0]) if paths else ""
        self._jobs, self._progress, self._store = jobs, progress, store
        self._view: BuildView | None = None
        self._ignored: list[Notice] = []
        self.baseline: tuple[str, str] | None = None  # its label and text, once it has been read as one

    def gather(self, *, is_suite: bool = False) -> Gathered | None:
        """Reads the inputs. None if they are a baseline."""
        from cinncache.ingest.reading import IsBaselineError, read_paths

        try:
            if not self.baseline:
                with as_errors():
                    return read_paths(
                        self.files, self._jobs, self._progress, import_storing, is_suite=is_suite
                    )
        except IsBaselineError as baseline:
            self.baseline = baseline.label, baseline.text
        return None

    def read(self) -> BuildView | None:
        """Reads the inputs as one build, once. None if they are a baseline."""
        if not self._view and (gathered := self.gather()):
            from cinncache.ingest.storing import build_in_memory

            self._view, self._ignored = (
                build_in_memory(self.name, gathered.inputs, self.files),
                gathered.ignored,
            )
            self._view.open_catalog = self._store.open if self._store else None
        return self._view

    def open(self) -> AbstractContextManager[BuildView]:
        from cinncache.ingest.reading import IsBaselineError

        if view := self.read():
            return nullcontext(view.fresh_copy())
        raise IsBaselineError(*self.baseline or ())

    def warnings(self) -> list[Notice]:
        view = self.read()
        return self._ignored + view.remarks.warnings if view else []


Source = StoredSource | PathSource
