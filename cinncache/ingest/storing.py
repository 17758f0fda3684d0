"""Derives a build from readings and puts it in a catalog, by the rules for joining one."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct
from sqlalchemy import Connection

from cinncache.catalog import database, store
from cinncache.catalog.queries import BuildView, stored_builds
from cinncache.errors import CannotAnswerError
from cinncache.ingest.reading import printable
from cinncache.link.build import Build, derive_build
from cinncache.link.readings import Reading
from cinncache.logs.blocks import STDIN, starts_with

_EXTENSIONS = re.compile(r"(?<=.)(?:\.(?:[A-Za-z][A-Za-z0-9]{0,4}|[0-9]+(?=\.(?:gz|xz|bz2|zst)$|$)))+$")


class Target(Struct, frozen=True):
    catalog: str
    name: str
    may_join: bool  # the user named the build, so other inputs may be added to it
    replace: bool


def default_name(path: str) -> str:
    """The path's last part, less its extensions."""
    if path == STDIN:
        return "stdin"
    name = printable(os.path.basename(os.path.abspath(path))) or "root"
    return (name if os.path.isdir(path) else _EXTENSIONS.sub("", name)).lstrip("@")


@contextmanager
def read_on_the_spot(path: str, readings: list[Reading]) -> Iterator[BuildView]:
    """A build that is stored nowhere."""
    with database.in_memory() as connection:
        build_id = store.create_build(connection, default_name(path))
        store.add_inputs(connection, build_id, readings)
        store.write_derived(connection, build_id, derive_build(readings))
        (view,) = stored_builds(connection)
        view.reference = printable(path) if path != STDIN else path
        yield view


@contextmanager
def store_build(target: Target, readings: list[Reading], alone: Build) -> Iterator[tuple[BuildView, bool]]:
    """Add inputs to a build in one transaction, which commits if the `with` block ends well.

    `alone` is what they give by themselves, derived before the lock is taken. Gives the build, and
    whether it changed.
    """
    with database.writing(target.catalog) as connection:
        if target.replace:
            store.forget_build(connection, target.name)
        build_id = store.build_id_of(connection, target.name)
        if build_id is None:
            build_id, build = store.create_build(connection, target.name), alone
        elif readings := _new_readings(connection, build_id, target, readings):
            build = derive_build(store.stored_readings(connection, build_id) + readings)
        if readings:
            store.add_inputs(connection, build_id, readings)
            store.write_derived(connection, build_id, build)
        yield next(view for view in stored_builds(connection) if view.name == target.name), bool(readings)


def _new_readings(
    connection: Connection, build_id: int, target: Target, readings: list[Reading]
) -> list[Reading]:
    """The readings that the build lacks. Drops the earlier reading of each file that has grown."""
    name = target.name
    held = store.stored_inputs(connection, build_id)
    digests = {stored.digest for stored in held}
    by_path = {stored.path: stored for stored in held if stored.path != printable(STDIN)}
    afresh = f"pass --replace to start {name!r} afresh"
    new = [reading for reading in readings if reading.digest not in digests]
    for reading in new:
        if earlier := by_path.get(reading.path):
            if not starts_with(reading.path, earlier.size, earlier.digest):
                raise CannotAnswerError(
                    f"build {name!r} holds other content from {reading.label}: it was overwritten since",
                    f"{afresh}, or store this run under another name with --build NAME",
                )
            store.drop_input(connection, earlier)
        elif not target.may_join:
            raise CannotAnswerError(
                f"a build named {name!r} exists, and {reading.label} is not one of its inputs",
                f"pass --build OTHER to keep both runs, or --build {name} to add this input to it",
                f"or {afresh}",
            )
    return new
