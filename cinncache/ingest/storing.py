"""Derives a build from its inputs and puts it in a catalog, by the rules for joining one."""

from functools import partial

from sqlalchemy import Connection

from cinncache.catalog import builds, shared
from cinncache.catalog.inputs import add_inputs, drop_input, load_inputs, stored_inputs
from cinncache.catalog.prints import parse_computations
from cinncache.catalog.sqlite import in_memory
from cinncache.catalog.views import BuildView, stored_builds
from cinncache.errors import Error
from cinncache.health.causes import causes_in_build
from cinncache.link.build import derive_build
from cinncache.link.inputs import Input
from cinncache.link.journal import replay
from cinncache.link.processes.sorter import sort_facts
from cinncache.model.builds import DerivedBuild, Target
from cinncache.readers.logs.blocks import starts_with
from cinncache.readers.logs.file_names import printable
from cinncache.readers.logs.files import STDIN


def build_in_memory(name: str, inputs: list[Input], paths: list[str]) -> BuildView:
    """A build that is stored nowhere."""
    connection = in_memory()
    store_build(connection, Target(name), inputs, derive_build(inputs))
    (view,) = stored_builds(connection)
    view.paths = [path if path == STDIN else printable(path) for path in paths]
    return view


def store_build(connection: Connection, target: Target, inputs: list[Input], alone: DerivedBuild) -> bool:
    """Add inputs to a build, and say whether it changed.

    `alone` is what they give by themselves, derived before the lock was taken.
    """
    build_id = old_id = builds.build_id_of(connection, target.name)
    build_id = build_id or builds.create_build(connection, target.name)
    builds.place_in_history(connection, target)
    if old_id is None:
        build = alone
    elif target.replace:
        builds.empty_build(connection, build_id)
        build = alone
    elif inputs := _new_inputs(connection, build_id, target, inputs):
        build = derive_build(sorted_again(connection, build_id) + inputs)
    else:
        return False
    add_inputs(connection, build_id, inputs)
    _write(connection, build_id, build)
    builds.mark_latest(connection, build_id)
    if old_id is not None:
        shared.drop_unused(connection)
    return True


def derive_again(connection: Connection) -> None:
    """Derive from its stored facts each build that an older linker derived."""
    shared.outline_again(connection)
    for build_id in builds.stale_build_ids(connection):
        _write(connection, build_id, derive_build(sorted_again(connection, build_id)))


def _write(connection: Connection, build_id: int, build: DerivedBuild) -> None:
    builds.write_derived(connection, build_id, build)
    causes = causes_in_build(build, partial(parse_computations, partial(shared.load_prints, connection)))
    builds.write_causes(connection, build_id, ((c.kind, c.message, c.fingerprint) for c in causes))


def sorted_again(connection: Connection, build_id: int) -> list[Input]:
    inputs = load_inputs(connection, build_id)
    for item in inputs:
        item.sorted = sort_facts(replay(item.journal))
    return inputs


def _new_inputs(connection: Connection, build_id: int, target: Target, inputs: list[Input]) -> list[Input]:
    """The inputs that the build lacks. Drops an earlier reading that is shorter, or lacks errors."""
    name = target.name
    held = stored_inputs(connection, build_id)
    again = {item.digest for item in inputs} & {stored.digest for stored in held if stored.lacks_errors}
    for stored in (stored for stored in held if stored.digest in again):
        drop_input(connection, stored)
    held = [stored for stored in held if stored.digest not in again]
    digests = {stored.digest for stored in held}
    by_path = {stored.path: stored for stored in held if stored.path != printable(STDIN)}
    new = [item for item in inputs if item.digest not in digests]
    if new:  # another rank's log may have come with the same dump
        equal = (item for item in inputs if item.digest in digests and item.is_same_in_every_rank)
        new += [item for item in equal if item.path not in by_path]
    for item in new:
        if earlier := by_path.get(item.path):
            if not starts_with(item.path, earlier.size, earlier.digest):
                raise Error(
                    f"build {name!r} holds other content from {item.label}: it was overwritten since",
                    f"pass --build OTHER to keep both runs, or --replace to drop what {name!r} holds",
                )
            drop_input(connection, earlier)
        elif not (target.may_join or item.digest in again):
            raise Error(
                f"a build named {name!r} exists, and {item.label} is not one of its inputs",
                f"pass --build OTHER to keep both runs, or --build {name} to add this input to it",
            )
    return new
