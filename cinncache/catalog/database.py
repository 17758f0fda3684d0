"""Opening a catalog: what is refused, how it is locked, and when it is migrated.

The rollback journal is used, not WAL, which would need to write beside a file that is only read.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

from sqlalchemy import Connection, NullPool, create_engine, insert
from sqlalchemy.exc import DBAPIError

from cinncache.catalog.schema import REVISION, alembic_version, metadata
from cinncache.errors import CannotAnswerError

APPLICATION_ID = b"CINN"
BUSY_SECONDS = 300
_SQLITE_BUSY = "database is locked"


def _connect(uri: str) -> Connection:
    def driver() -> sqlite3.Connection:
        # With the driver's own transactions off, BEGIN is ours, and covers DDL too.
        connection = sqlite3.connect(uri, uri=True, timeout=0.2, isolation_level=None)
        connection.execute("PRAGMA foreign_keys=ON")
        return connection

    return create_engine("sqlite://", creator=driver, poolclass=NullPool).connect()


def _patiently(connection: Connection, statement: str) -> None:
    """Wait for a lock in short turns: SQLite's own long wait would not hear Ctrl-C."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.exec_driver_sql(statement).close()
        except DBAPIError as error:
            # Python 3.10 gives no error code, only SQLite's fixed message for it.
            if str(error.orig) != _SQLITE_BUSY or time.monotonic() > deadline:
                raise
        else:
            return


def refuse_if_foreign(path: str) -> None:
    """Judge a file by its header: even a SELECT can change another program's database."""
    if not os.path.exists(path):
        return
    if not os.path.isfile(path):
        raise CannotAnswerError(
            f"{path} is not a cinncache catalog: it is not a file", "name one with --catalog"
        )
    try:
        with open(path, "rb") as file:
            header = file.read(72)
    except OSError as error:
        raise CannotAnswerError(f"cannot read the catalog {path}: {error.strerror}") from error
    is_sqlite = header.startswith(b"SQLite format 3\0")
    if header and not (is_sqlite and header[68:] == APPLICATION_ID):
        what = "another program's database" if is_sqlite else "no database"
        raise CannotAnswerError(
            f"{path} is not a cinncache catalog: it is {what}, and was left untouched",
            "name another file with --catalog or CINNCACHE_CATALOG",
        )


def _revision(connection: Connection) -> str | None:
    """None for an empty file, which a first ingest leaves until it commits."""
    _patiently(connection, "SELECT count(*) FROM sqlite_master")
    if not connection.exec_driver_sql("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").first():
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _stored_revision(connection: Connection, path: str) -> str | None:
    connection.exec_driver_sql("BEGIN")
    revision = _revision(connection)
    connection.exec_driver_sql("ROLLBACK")
    if revision is not None and not (revision.isdigit() and len(revision) == 4 and revision <= REVISION):
        raise CannotAnswerError(
            f"{path} was written by a newer cinncache (catalog format {revision}), and was left untouched",
            "upgrade cinncache, or name another catalog with --catalog",
        )
    return revision


def _create(connection: Connection) -> None:
    """A new catalog starts at the current format, which spares a first ingest the import of Alembic."""
    connection.exec_driver_sql(f"PRAGMA application_id={int.from_bytes(APPLICATION_ID, 'big')}")
    metadata.create_all(connection)
    connection.execute(insert(alembic_version).values(version_num=REVISION))


def _migrate(connection: Connection) -> None:
    from importlib.resources import files

    from alembic import command  # slow to import, so only when there is work for it
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(files("cinncache.migrations")).replace("%", "%%"))
    # A migration that rebuilds a table would otherwise delete its children's rows.
    connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
    _patiently(connection, "BEGIN IMMEDIATE")
    command.upgrade(config, "head")
    _patiently(connection, "COMMIT")
    connection.exec_driver_sql("PRAGMA foreign_keys=ON")


@contextmanager
def _opened(path: str, mode: str) -> Iterator[Connection]:
    """Closing the connection rolls back whatever was not committed."""
    refuse_if_foreign(path)
    try:
        with _connect(f"file:{quote(os.fsencode(os.path.abspath(path)))}?mode={mode}") as connection:
            yield connection
    except DBAPIError as error:
        raise CannotAnswerError(f"cannot use the catalog {path}: {error.orig}; it is as it was") from error


@contextmanager
def reading(path: str) -> Iterator[Connection]:
    """One consistent view. A catalog that does not exist reads as empty, and is not created."""
    if os.path.exists(path):
        with _opened(path, "rw") as connection:  # SQLite falls back to read-only by itself
            revision = _stored_revision(connection, path)
            if revision:
                if revision != REVISION:
                    _migrate(connection)
                connection.exec_driver_sql("BEGIN")
                _revision(connection)
                yield connection
                return
    with in_memory() as connection:
        yield connection


@contextmanager
def writing(path: str) -> Iterator[Connection]:
    """One transaction. Readers go on until it commits."""
    with _opened(path, "rwc") as connection:
        _patiently(connection, "PRAGMA cache_spill=OFF")  # spilling would lock readers out early
        _patiently(connection, "PRAGMA page_size=16384")  # counts only for a new file
        if _stored_revision(connection, path) not in (None, REVISION):
            _migrate(connection)
        _patiently(connection, "BEGIN IMMEDIATE")
        if _revision(connection) is None:
            _create(connection)
        yield connection
        _patiently(connection, "COMMIT")


@contextmanager
def in_memory() -> Iterator[Connection]:
    """For a path that is read on the spot, so that there is one way to query."""
    with _connect("file::memory:") as connection:
        connection.exec_driver_sql("BEGIN")
        _create(connection)
        yield connection
