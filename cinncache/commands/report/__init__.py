"""Every answer about a build, as one HTML file."""

import os
from contextlib import nullcontext
from typing import Annotated

import typer

from cinncache.capture.folders import RUNS, timestamped_name
from cinncache.catalog.views import BuildView
from cinncache.commands.ingest import ingest
from cinncache.commands.options import Force, OneBuild, Output, open_sources
from cinncache.commands.report.answers import gather_report
from cinncache.commands.report.page import html_of
from cinncache.compare.baseline_file import WHOLE
from cinncache.compare.suites import open_sides
from cinncache.ingest.reading import Progress
from cinncache.model.builds import Target
from cinncache.output.console import progress, say, verifying, warn, write_bytes
from cinncache.output.files import STDOUT, refuse_input, save
from cinncache.output.privacy import shared_path
from cinncache.readers.logs.files import STDIN
from cinncache.sources import Path, Source, Store, StoredSource


def write_report(
    source: Source,
    output: Path | None,
    against: Source | None,
    force: bool,
    kernels: bool = False,
    progress: Progress | None = None,
) -> str:
    with source.open() as view, open_sides(against, each=False) if against else nullcontext() as old:
        place = _share_paths(view)
        report = gather_report(view, old.sides[WHOLE] if old else None, kernels, progress)
        html = html_of(report, place, view.spelled)
        inputs = [*view.file_names(), *source.files, *(old.files if old else ())]
    save(output, html, "report", inputs, force=force)
    return html


def _share_paths(view: BuildView) -> str | None:
    """Keeps private folders out of the page's commands. Returns the path that those commands then need."""
    view.paths = [path if path == STDIN else shared_path(path) for path in view.paths]
    view.options = [*view.options[:1], *map(shared_path, view.options[1:])]
    return next((path for path in [*view.paths[:1], *view.options[1:]] if "://" not in path), None)


def _stored_input() -> Source:
    """Standard input cannot be read again, so the page's commands need a catalog of it.

    That is not put beside the page, whose folder may be published.
    """
    os.makedirs(RUNS, exist_ok=True)
    store, name = Store(os.path.join(RUNS, "stdin.db")), f"{timestamped_name('stdin')}-{os.getpid()}"
    warn(ingest(store, [STDIN], Target(name, replace=True), progress=progress).warnings)
    say("note", f"the report's commands read the input from {store.path}")
    return StoredSource(store, name)


def command(
    store: Store,
    output: Output,
    build: OneBuild = None,
    against: Annotated[
        str | None, typer.Option(metavar="OLD", help="Also show what changed since this build or baseline.")
    ] = None,
    kernels: Annotated[
        bool, typer.Option("--kernels", help="Verify every kernel, and not only those with a problem.")
    ] = False,
    force: Force = False,
) -> None:
    """Write all of it as one HTML file.

    The file opens offline and loads nothing. Standard input is stored in cinncache-runs/, for its commands.

    \b
    Example:
      cinncache report samples/failed-check -o report.html
    """
    refuse_input(output, [store.address])
    others = [against] if against else []
    if build == STDIN and os.access(RUNS if os.path.exists(RUNS) else os.curdir, os.W_OK):
        new, old = _stored_input(), open_sources(store, *others)
    else:
        new, *old = open_sources(store, build, *others)
    write_report(new, output, next(iter(old), None), force, kernels, verifying)
    if output == STDOUT:
        write_bytes(b"")
    else:
        say("wrote", output)
