"""The arguments and options that commands share."""

import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from cinncache.errors import Error
from cinncache.output.console import progress, say, warn
from cinncache.sources import PathSource, Source, Store, StoredSource

_MAX_KEY_BYTES = 1 << 20
_BUILD = "A file, a folder or - to read without storing it; or a stored build, as NAME or @NAME."
CatalogPath = Annotated[
    str,
    typer.Option(
        "--catalog",
        envvar="CINNCACHE_CATALOG",
        metavar="FILE",
        help="The catalog: a file, or postgresql://USER@HOST/DATABASE.",
    ),
]
OneBuild = Annotated[
    str | None,
    typer.Argument(metavar="BUILD", help=f"{_BUILD} Default: the latest, or the latest that has KEY."),
]
AnyBuild = Annotated[
    str | None, typer.Argument(metavar="BUILD", help=f"{_BUILD} Default: every stored build.")
]
OldBuild = Annotated[str, typer.Argument(metavar="OLD", help=_BUILD)]
NewBuild = Annotated[str, typer.Argument(metavar="NEW", help=_BUILD)]
Key = Annotated[
    str,
    typer.Argument(
        metavar="KEY",
        help="A fusion hash or its first six digits, a fingerprint, the name of a group, host function or "
        "kernel, or pasted text that holds one. - reads it from standard input.",
    ),
]
BuildName = Annotated[str | None, typer.Option("--build", metavar="NAME", help="The build's name.")]
BuildDate = Annotated[
    str | None,
    typer.Option(
        "--date", metavar="ISO8601", help="Its place in `history`. Default: when it was first stored."
    ),
]
BuildCommit = Annotated[
    str | None, typer.Option("--commit", metavar="TEXT", help="The commit that `history` shows.")
]
BuildModel = Annotated[
    str | None,
    typer.Option(
        "--model", metavar="NAME", help="`history` follows each model by itself. Default: bert for bert-0412."
    ),
]


Output = Annotated[
    str, typer.Option("--output", "-o", metavar="FILE", help="The file to write, or - for standard output.")
]
Force = Annotated[
    bool, typer.Option("--force", help="Replace FILE even if it was edited, or is some other kind of file.")
]


Limit = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        min=0,
        help="Only the first N; 0 for all. Default: a page of text, and all in other formats.",
    ),
]
Each = Annotated[bool, typer.Option("--each", help="Take each first-level file or folder as one model.")]


def key_text(key: str) -> str:
    """KEY, or standard input if it is `-`."""
    if key != "-":
        return key
    raw = sys.stdin.buffer.read(_MAX_KEY_BYTES + 1)
    if len(raw) > _MAX_KEY_BYTES:
        raise Error("the key is past the limit of 1 MiB", "to search a log in standard input: lookup KEY -")
    return raw.replace(b"\0", b"").decode(errors="replace")


def open_sources(
    store: Store, *builds: str | None, each: bool = False, key: str | None = None
) -> list[Source]:
    """The build that each BUILD means; for None, the latest that has `key`.

    With `each`, a path is not read yet.
    """
    sources = {build: _open_source(store, build, each, key) for build in dict.fromkeys(builds)}
    return [sources[build] for build in builds]


def _open_source(store: Store, build: str | None, each: bool, key: str | None) -> Source:
    if build is None or build.startswith("@") or not (build == "-" or os.path.exists(build)):
        return StoredSource(store, build, key)
    source = PathSource([build], progress=progress, store=store)
    warnings = [] if each else source.warnings()
    if os.path.exists(store.path):
        with suppress(Error):  # a path needs no catalog
            StoredSource(store, build)
            say(
                "warning",
                f"{build} is both a path and a stored build; reading the path (@{build} is the build)",
            )
    warn(warnings)
    return source
