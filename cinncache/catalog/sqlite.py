"""All that is particular to SQLite: what is refused, how a file is locked, and when it is upgraded.

The rollback journal is used, not WAL, which would need to write beside a file that is only read.

Foreign keys stay off. With them, inserts take a quarter longer, and a migration that rebuilds a table deletes
its children's rows. So rows are deleted with `delete_rows`, and the tests check the keys at every commit.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import cast
from urllib.parse import quote

from sqlalchemy import Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError, OperationalError

from cinncache.catalog.database import (
    BUSY_SECONDS,
    UNREADABLE_VALUE,
    Deriver,
    create,
    damaged,
    is_current,
    stored_revision,
    upgrade,
)
from cinncache.errors import Error

APPLICATION_ID = b"CINN"
# Python 3.10 gives no error codes, only SQLite's fixed message for each.
_SQLITE_BUSY = "database is locked"
_SQLITE_DAMAGED = (
    "database disk image is malformed",
    "file is not a database",
    "malformed",
    "no such ",
    "Could not decode",
)


@lru_cache(maxsize=16)
def _engine(uri: str) -> Engine:
    """It holds no connection, only the statements that it has compiled."""

    def driver() -> sqlite3.Connection:
        # With the driver's own transactions off, BEGIN is ours, and covers DDL too.
        return sqlite3.connect(uri, uri=True, timeout=0.2, isolation_level=None, check_same_thread=False)

    return create_engine("sqlite://", creator=driver, poolclass=NullPool)


def _retry_while_locked(connection: Connection, statement: str) -> None:
    """Wait for a lock in short turns: SQLite's own long wait would not hear Ctrl-C."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.exec_driver_sql(statement).close()
        except DBAPIError as error:
            if str(error.orig) != _SQLITE_BUSY or time.monotonic() > deadline:
                raise
        else:
            return


def _refuse_if_foreign(file: str, path: str) -> None:
    """Judge a file by its header: even a SELECT can change another program's database."""
    if not os.path.exists(file):
        return
    if not os.path.isfile(file):
        raise Error(f"{path} is not a cinncache catalog: it is not a file", "name one with --catalog")
    try:
        with open(file, "rb") as opened:
            header = opened.read(72)
    except OSError as error:
        raise Error(f"cannot read the catalog {path}: {error.strerror}") from error
    is_sqlite = header.startswith(b"SQLite format 3\0")
    if header and not (is_sqlite and header[68:] == APPLICATION_ID):
        what = "another program's database" if is_sqlite else "no database"
        raise Error(
            f"{path} is not a cinncache catalog: it is {what}, and was left untouched",
            "name another file with --catalog or CINNCACHE_CATALOG",
        )


def _create(connection: Connection) -> None:
    connection.exec_driver_sql(f"PRAGMA application_id={int.from_bytes(APPLICATION_ID, 'big')}")
    create(connection)


@cache
def _empty() -> Connection:
    connection = _engine("file::memory:").connect()
    _create(connection)
    return connection


def _copy_in_memory(original: Connection) -> Connection:
    copy = _engine("file::memory:").connect()
    _driver(original).backup(_driver(copy))
    return copy


def in_memory() -> Connection:
    """An empty catalog. A build that is not stored goes into one, so that there is one way to query."""
    connection = _copy_in_memory(_empty())
    connection.exec_driver_sql("BEGIN")
    return connection


def _driver(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)


def _passes_checks(connection: Connection) -> bool:
    """Whether the file is sound, so that an unexpected error is our own fault."""
    if connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() != "ok":
        return False
    return not connection.exec_driver_sql("PRAGMA foreign_key_check").first()


class SqliteFile:
    def __init__(self, path: str, file: str, derive_again: Deriver) -> None:
        self.path = path  # as the user gave it
        self._file = file  # absolute
        self._derive_again = derive_again
        self._reader: Connection | None = None
        self._copy: Connection | None = None  # of a file that needs an upgrade and cannot be written

    def refuse_if_foreign(self) -> None:
        _refuse_if_foreign(self._file, self.path)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        if shared := self._reader or self._copy:
            yield shared
        elif not os.path.exists(self._file):
            yield in_memory()
        else:
            with self._opened("rw") as connection:  # SQLite falls back to read-only by itself
                try:
                    self._reader = self._for_reading(connection)
                    yield self._reader
                finally:
                    self._reader = None

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._opened("rwc") as connection:
            if not self._begin_reading(connection):
                self._upgrade(connection)
            else:
                connection.exec_driver_sql("ROLLBACK")
            _retry_while_locked(connection, "PRAGMA cache_spill=OFF")  # spilling would lock readers out early
            _retry_while_locked(connection, "BEGIN IMMEDIATE")
            if self._revision(connection) is None:
                _create(connection)
            yield connection
            _retry_while_locked(connection, "COMMIT")

    def _for_reading(self, connection: Connection) -> Connection:
        if self._begin_reading(connection):
            return connection if self._revision(connection) else in_memory()
        try:
            self._upgrade(connection)
        except OperationalError:  # it is read-only, or its disk is full
            connection.rollback()
            self._copy = self._upgraded_copy(connection)
            return self._copy
        self._begin_reading(connection)
        return connection

    def _upgraded_copy(self, connection: Connection) -> Connection:
        copy = _copy_in_memory(connection)
        self._upgrade(copy)
        return copy

    def _begin_reading(self, connection: Connection) -> bool:
        """False, with no transaction left open, if the catalog needs an upgrade first."""
        connection.exec_driver_sql("BEGIN")
        revision = self._revision(connection)
        if revision is None or is_current(connection, revision):
            return True
        connection.exec_driver_sql("ROLLBACK")
        return False

    def _revision(self, connection: Connection) -> str | None:
        """None for an empty file, which a first ingest leaves until it commits."""
        _retry_while_locked(connection, "SELECT count(*) FROM sqlite_master")
        if not connection.exec_driver_sql("SELECT 1 FROM sqlite_master").first():
            return None
        return stored_revision(connection, self.path)

    def _upgrade(self, connection: Connection) -> None:
        """Migrate and derive again, in one transaction."""
        _retry_while_locked(connection, "BEGIN IMMEDIATE")
        upgrade(connection, self.path, self._derive_again)
        _retry_while_locked(connection, "COMMIT")

    @contextmanager
    def _opened(self, mode: str) -> Iterator[Connection]:
        """Closing the connection rolls back whatever was not committed."""
        self.refuse_if_foreign()
        try:
            with _engine(f"file:{quote(os.fsencode(self._file))}?mode={mode}").connect() as connection:
                try:
                    yield connection
                except (LookupError, TypeError, ValueError, AttributeError) as error:
                    if not _passes_checks(connection):
                        raise damaged(self.path, repr(error)) from error
                    raise
        except UNREADABLE_VALUE as error:
            raise damaged(self.path, error) from error
        except (DBAPIError, sqlite3.Error) as error:
            cause = getattr(error, "orig", error)
            if str(cause).startswith(_SQLITE_DAMAGED):
                raise damaged(self.path, cause) from error
            raise Error(f"cannot use the catalog {self.path}: {cause}; it is as it was") from error
