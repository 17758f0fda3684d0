"""All that is particular to PostgreSQL: the connection, the lock, and how a catalog is known as ours."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, NullPool, create_engine, text
from sqlalchemy.exc import DBAPIError

from cinncache.catalog import addresses, schema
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
from cinncache.catalog.sqlite import in_memory
from cinncache.errors import Error

MARK = "A catalog of cinncache"  # the comment on its table `builds`
LOCK = int.from_bytes(b"CINN", "big")
_CONNECT_SECONDS = "10"
_MISSING = ("42P01", "42703")  # the codes for a table and a column that do not exist
_OUR_NAMES = [*schema.metadata.tables, "group_kernels", "entry_ops"]
_TAKEN = text(
    "SELECT relname FROM pg_class JOIN pg_namespace AS n ON n.oid = relnamespace "
    "WHERE nspname = current_schema() AND relname = ANY(:names) ORDER BY 1"
)
# A query of the tables, since `to_regclass` may answer from a cache that predates another writer's commit.
_MARKED = text(
    "SELECT 1 FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace "
    "JOIN pg_description AS d ON d.objoid = c.oid "
    "WHERE relname = 'builds' AND nspname = ANY(current_schemas(false)) AND description = :mark"
)


class PostgresServer:
    def __init__(self, address: str, derive_again: Deriver) -> None:
        self.name = addresses.shown(address)
        url = addresses.parse_url(address)
        url = url.set(
            drivername="postgresql+psycopg", query={"connect_timeout": _CONNECT_SECONDS, **url.query}
        )
        self._derive_again = derive_again
        self._reader: Connection | None = None
        try:
            self._engine = create_engine(url, poolclass=NullPool, client_encoding="utf8")
        except ImportError:
            raise Error(
                f"{self.name} needs the driver psycopg", "pip install 'cinncache[postgres]'"
            ) from None

    def refuse_if_foreign(self) -> None:
        with self._connected() as connection:
            self._revision(connection)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        if self._reader:
            yield self._reader
            return
        with self._connected() as connection:
            revision = self._begin_reading(connection)
            if revision and not is_current(connection, revision):
                connection.rollback()
                with self.writing():
                    pass
                self._begin_reading(connection)
            try:
                self._reader = connection if revision else in_memory()
                yield self._reader
            finally:
                self._reader = None

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._connected() as connection:
            for statement in (
                "SET TRANSACTION ISOLATION LEVEL READ COMMITTED",  # so it sees the writer before it
                f"SET LOCAL lock_timeout = '{BUSY_SECONDS}s'",
                # A machine that vanishes closes no connection, and would hold the lock for hours.
                f"SET LOCAL idle_in_transaction_session_timeout = '{BUSY_SECONDS}s'",
                f"SELECT pg_advisory_xact_lock({LOCK})",
            ):
                connection.exec_driver_sql(statement)
            revision = self._revision(connection)
            if revision is None:
                create(connection)
                connection.exec_driver_sql("CREATE INDEX ix_names_text ON names USING hash (text)")
                connection.exec_driver_sql(f"COMMENT ON TABLE builds IS '{MARK}'")
            elif not is_current(connection, revision):
                upgrade(connection, self.name, self._derive_again)
            yield connection
            connection.commit()

    def _begin_reading(self, connection: Connection) -> str | None:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        return self._revision(connection)

    def _revision(self, connection: Connection) -> str | None:
        """None if the database has no catalog. Other tables may lie beside one, under other names."""
        taken = connection.scalars(
            _TAKEN, {"names": _OUR_NAMES}
        ).all()  # first: a writer may commit meanwhile
        if connection.scalar(_MARKED, {"mark": MARK}):
            return stored_revision(connection, self.name)
        if taken:
            raise Error(
                f"{self.name} is not a cinncache catalog: it has another program's {', '.join(taken)}, "
                "and was left untouched",
                "name another database, or a schema of your own with ?options=-csearch_path=NAME",
            )
        return None

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        """The server rolls back whatever was not committed, however the connection ends."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except UNREADABLE_VALUE as error:
            raise damaged(self.name, error) from error
        except DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            if getattr(error.orig, "sqlstate", None) in _MISSING:
                raise damaged(self.name, cause) from None
            raise Error(f"cannot use the catalog {self.name}: {cause}") from None
