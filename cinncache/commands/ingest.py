"""Stores inputs as one build. The catalog's modules are imported while other processes read."""

import datetime
import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import replace

from cinncache.commands.options import BuildCommit, BuildDate, BuildModel, BuildName
from cinncache.errors import Error, as_errors
from cinncache.ingest.reading import Progress, read_paths
from cinncache.memory import leave_to_collector
from cinncache.model.builds import Target
from cinncache.output.answers import Answer
from cinncache.output.console import progress, warn
from cinncache.readers.logs.file_names import build_name
from cinncache.sources import Path, Store, import_storing

if TYPE_CHECKING:
    from cinncache.commands.summary import Summary

_MOST_QUOTED_WARNINGS = 10


def target_of(
    build: str | None, replace: bool, date: str | datetime.date | None, commit: str | None, model: str | None
) -> Target:
    """Checks the options that say where inputs are stored."""
    name = (build or "").removeprefix("@")
    if build is not None and (name in ("", "-") or name.startswith("@") or not name.isprintable()):
        raise Error(f"{name!r} cannot name a build")
    for noun, text in (("commit", commit), ("model", model)):
        if text and not text.strip().isprintable():
            raise Error(f"{text[:80]!r} cannot name a {noun}")
    day = None if date is None else _iso_date(str(date))
    return Target(name, bool(name), replace, day, commit and commit.strip(), model and model.strip())


def _iso_date(date: str) -> str:
    """Takes what `date -Iseconds`, `git log --format=%ci` and CI systems give. With no zone, it is in UTC."""
    text = re.sub(r"(?i) ?(?:Z|UTC)$", "+00:00", date.strip())
    text = re.sub(r"(:\d\d)(?:[.,]\d+)? ?([+-]\d\d):?(\d\d)$", r"\1\2:\3", text)  # as Python 3.10 needs it
    try:
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        raise Error(
            f"{date[:80]!r} is not a date", "write 2026-03-02, or 2026-03-02T12:00:00+08:00"
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or datetime.timezone.utc).isoformat(timespec="seconds")


def ingest(
    store: Store,
    paths: Sequence[Path],
    target: Target,
    strict: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> "Summary":
    """A target with no name is named after the first path."""

    def prepare() -> None:
        import_storing()
        store.database.refuse_if_foreign()

    with as_errors():
        gathered = read_paths([os.fspath(path) for path in paths], jobs, progress, prepare)
    from cinncache.commands.summary import summarise
    from cinncache.ingest.storing import store_build
    from cinncache.link.build import derive_build

    alone = derive_build(gathered.inputs)
    if strict and (warnings := gathered.ignored + alone.remarks.warnings):
        listed = "; ".join(map(str, warnings[:_MOST_QUOTED_WARNINGS]))
        raise Error(
            f"--strict: there were warnings, so nothing was stored: {listed}",
            "without --strict, what is certain in the inputs is stored",
        )
    target = replace(target, name=target.name or build_name(os.fspath(paths[0])))
    with store.database.writing() as connection:
        changed = store_build(connection, target, gathered.inputs, alone)
        result = summarise(store.views(connection, target.name)[0])
    leave_to_collector(gathered, alone)
    result.outcome = f"stored in {store.path}" if changed else "unchanged; it already holds this content"
    result.skipped, result.warnings = gathered.skipped, gathered.ignored + result.warnings
    return result


def command(
    store: Store,
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH", help="Files, folders, or - for standard input.")
    ],
    build: BuildName = None,
    replace: Annotated[bool, typer.Option("--replace", help="Drop the inputs that the build holds.")] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail, and store nothing, on any warning.")
    ] = False,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Files to read at once. Default: one for each usable core."),
    ] = None,
    date: BuildDate = None,
    commit: BuildCommit = None,
    model: BuildModel = None,
) -> Answer:
    """Store inputs as one build.

    Takes logs, source dumps, disk-cache folders and profiles, plain or compressed. The build is
    named after the first path; with --build, the inputs join the build of that name.

    \b
    Example:
      cinncache ingest samples/failed-check --build nightly
    """
    result = ingest(store, paths, target_of(build, replace, date, commit, model), strict, jobs, progress)
    warn(result.warnings)
    return Answer(result)
