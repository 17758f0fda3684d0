"""From BUILD and KEY arguments to builds and text."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from cinncache.cli.output import progress, say
from cinncache.errors import CannotAnswerError

if TYPE_CHECKING:
    from cinncache.catalog.queries import BuildView
    from cinncache.link.model import Notice

_MAX_KEY_BYTES = 1 << 20


def key_text(key: str, build: str | None) -> str:
    if key != "-":
        return key
    if build == "-":
        raise CannotAnswerError("standard input can be the key or the build, not both")
    raw = sys.stdin.buffer.read(_MAX_KEY_BYTES + 1)
    if len(raw) > _MAX_KEY_BYTES:
        raise CannotAnswerError(
            "the key is past the limit of 1 MiB", "to search a log in standard input: lookup KEY -"
        )
    return raw.replace(b"\0", b"").decode(errors="replace")


def warn(warnings: "list[Notice]") -> None:
    if warnings:
        from cinncache.render.summary import warning_sentences

        say("warning", *warning_sentences(warnings))


@contextmanager
def stored(catalog: str) -> "Iterator[list[BuildView]]":
    from cinncache.catalog import database
    from cinncache.catalog.queries import stored_builds

    with database.reading(catalog) as connection:
        yield stored_builds(connection)


def _is_path(build: str | None) -> bool:
    return build is not None and not build.startswith("@") and (build == "-" or os.path.exists(build))


def _read_path(stack: ExitStack, path: str, catalog: str) -> "BuildView":
    from cinncache.ingest.gathering import read_inputs
    from cinncache.ingest.storing import read_on_the_spot

    with suppress(CannotAnswerError), stored(catalog) as views:  # a path needs no catalog
        if any(view.name == path for view in views):
            say(
                "warning",
                f"{path} is both a path and a stored build; reading the path (@{path} is the build)",
            )
    inputs = read_inputs([path], progress=progress)
    view = stack.enter_context(read_on_the_spot(path, inputs.readings))
    warn(inputs.ignored + view.overview.warnings)
    return view


def choose(views: "list[BuildView]", build: str | None, catalog: str) -> "list[BuildView]":
    """The stored build of this name; with no name, all of them."""
    chosen = [view for view in views if build is None or view.name == build.removeprefix("@")]
    if chosen:
        return chosen
    if build is None:
        raise CannotAnswerError(
            f"{catalog} holds no builds", "name a log to read, or store one with `cinncache ingest PATH`"
        )
    what = "is not a stored build" if build.startswith("@") else "is neither a path nor a stored build"
    names = ", ".join(view.name for view in views[-10:])
    raise CannotAnswerError(
        f"{build} {what}", f"{catalog} holds: {names}" if views else f"{catalog} holds no builds"
    )


@contextmanager
def opened(catalog: str, *builds: str | None, every: bool = False) -> "Iterator[list[BuildView]]":
    """A view of each build. One that is left out is the latest, or with `every`, all of them.

    Leave the block before printing: a pager must not hold the catalog's lock.
    """
    if builds.count("-") > 1:
        raise CannotAnswerError("standard input can be only one of the builds")
    with ExitStack() as stack:
        read = {build: _read_path(stack, build, catalog) for build in builds if build and _is_path(build)}
        views = stack.enter_context(stored(catalog)) if any(build not in read for build in builds) else []
        chosen = [[read[build]] if build in read else choose(views, build, catalog) for build in builds]
        yield chosen[0] if every else [candidates[-1] for candidates in chosen]
