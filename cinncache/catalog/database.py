"""What every kind of catalog has in common: its transactions, its format, and how it is made and upgraded."""

import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol, cast

from isal.igzip_lib import IsalError
from msgspec import MsgspecError
from sqlalchemy import Connection, insert, select

from cinncache.catalog import schema
from cinncache.catalog.builds import stale_build_ids
from cinncache.catalog.rows import DamagedError
from cinncache.errors import Error
from cinncache.ir.brackets import PirSyntaxError

BUSY_SECONDS = 300
_UNPACKING = zlib.error, cast(type[Exception], IsalError)  # its stub has it as an instance
UNREADABLE_VALUE = (DamagedError, MsgspecError, *_UNPACKING, PirSyntaxError, UnicodeDecodeError)

# Brings the builds of an older linker up to date.
Deriver = Callable[[Connection], None]


class Database(Protocol):
    def refuse_if_foreign(self) -> None: ...

    def reading(self) -> AbstractContextManager[Connection]:
        """One consistent view. A catalog that does not exist reads as empty, and is not created."""

    def writing(self) -> AbstractContextManager[Connection]:
        """One transaction. Writers take turns, and readers go on."""


def create(connection: Connection) -> None:
    """A new catalog starts at the current format, which spares a first ingest the import of Alembic."""
    schema.metadata.create_all(connection, checkfirst=False)
    for view in schema.VIEWS:
        connection.exec_driver_sql(view)
    connection.execute(insert(schema.alembic_version).values(version_num=schema.REVISION))


def stored_revision(connection: Connection, name: str) -> str:
    revision = connection.scalar(select(schema.alembic_version.c.version_num))
    if not (isinstance(revision, str) and revision.isdecimal() and len(revision) == 4):
        raise DamagedError("it does not say what its format is")
    if revision > schema.REVISION:
        raise Error(
            f"{name} was written by a newer cinncache (catalog format {revision}), and was left untouched",
            "upgrade cinncache, or name another catalog with --catalog",
        )
    return revision


def is_current(connection: Connection, revision: str) -> bool:
    return revision == schema.REVISION and not stale_build_ids(connection)


def migrate(connection: Connection) -> None:
    from importlib.resources import files

    from alembic import command  # slow to import, so only when there is work for it
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(files("cinncache.migrations")).replace("%", "%%"))
    command.upgrade(config, "head")


def upgrade(connection: Connection, name: str, derive_again: Deriver) -> None:
    """The caller holds the write lock. Another process may have done this while it waited."""
    if stored_revision(connection, name) != schema.REVISION:
        migrate(connection)
    derive_again(connection)


def damaged(name: str, cause: object) -> Error:
    return Error(
        f"the catalog {name} is damaged, and was left as it is: {cause}",
        "restore it from a backup, or move it away and ingest the logs again",
    )
