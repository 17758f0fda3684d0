"""Removes a stored build."""

from typing import Annotated

import typer

from cinncache.catalog import builds, shared
from cinncache.output.answers import Answer
from cinncache.sources import Store, StoredSource


def forget(store: Store, name: str) -> None:
    name = f"@{name.removeprefix('@')}"
    StoredSource(store, name)  # so that a wrong name creates no catalog
    with store.database.writing() as connection:
        builds.delete_build(connection, store.views(connection, name)[0].id)
        shared.drop_unused(connection)


def command(
    store: Store, name: Annotated[str, typer.Argument(metavar="BUILD", help="A stored build.")]
) -> Answer:
    """Remove a stored build.

    Its inputs stay where they are.

    \b
    Example:
      cinncache forget nightly
    """
    forget(store, name)
    name = name.removeprefix("@")
    return Answer({"forgotten": name}, lambda _: f"Forgot build {name}.")
