"""From BUILD and KEY arguments to builds and text."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

import cinncache
from cinncache import Build, Catalog, Error
from cinncache.api.functions import unread
from cinncache.cli.output import progress, say

_MAX_KEY_BYTES = 1 << 20


def key_text(key: str, build: str | None) -> str:
    """KEY, or standard input if it is `-`."""
    if key != "-":
        return key
    if build == "-":
        raise Error("standard input can be the key or the build, not both")
    raw = sys.stdin.buffer.read(_MAX_KEY_BYTES + 1)
    if len(raw) > _MAX_KEY_BYTES:
        raise Error("the key is past the limit of 1 MiB", "to search a log in standard input: lookup KEY -")
    return raw.replace(b"\0", b"").decode(errors="replace")


def warn(warnings: Sequence[object]) -> None:
    if warnings:
        from cinncache.render.summary import warning_sentences

        say("warning", *warning_sentences(warnings))


def is_path(build: str | None) -> bool:
    """Whether BUILD is to be read on the spot."""
    return build is not None and not build.startswith("@") and (build == "-" or os.path.exists(build))


def open_builds(catalog_path: str, *builds: str | None, each: bool = False) -> list[Build]:
    """The build that each BUILD means.

    One that is left out is the latest. With `each`, a path is not read yet.
    """
    if builds.count("-") > 1:
        raise Error("standard input can be only one of the builds")
    catalog = Catalog(catalog_path)
    opened = {
        build: _read_path(build, catalog, each) if build and is_path(build) else catalog.build(build)
        for build in dict.fromkeys(builds)
    }
    return [opened[build] for build in builds]


def open_build(catalog_path: str, build: str | None) -> Build:
    return open_builds(catalog_path, build)[0]


def _read_path(path: str, catalog: Catalog, each: bool) -> Build:
    build = (unread if each else cinncache.read)(path, progress=progress)
    if os.path.exists(catalog.path):
        with suppress(Error):  # a path needs no catalog
            catalog.build(path)
            say(
                "warning",
                f"{path} is both a path and a stored build; reading the path (@{path} is the build)",
            )
    warn([] if each else build.warnings)
    return build
