"""Every answer about a build, as one HTML file."""

from contextlib import nullcontext
from typing import Annotated

import typer

from cinncache.commands.options import Force, OneBuild, Output, open_sources
from cinncache.commands.report.answers import gather_report
from cinncache.commands.report.page import html_of
from cinncache.compare.baseline_file import WHOLE
from cinncache.compare.suites import open_sides
from cinncache.output.console import say, write_bytes
from cinncache.output.files import STDOUT, refuse_input, save
from cinncache.sources import Path, Source, Store


def write_report(source: Source, output: Path | None, against: Source | None, force: bool) -> str:
    with source.open() as view, open_sides(against, each=False) if against else nullcontext() as old:
        html = html_of(gather_report(view, old.sides[WHOLE] if old else None))
        inputs = [*view.file_names(), *source.files, *(old.files if old else ())]
    save(output, html, "report", inputs, force=force)
    return html


def command(
    store: Store,
    output: Output,
    build: OneBuild = None,
    against: Annotated[
        str | None, typer.Option(metavar="OLD", help="Also show what changed since this build or baseline.")
    ] = None,
    force: Force = False,
) -> None:
    """Write all of it as one HTML file.

    The file opens offline and loads nothing.

    \b
    Example:
      cinncache report samples/failed-check -o report.html
    """
    refuse_input(output, [store.address])
    new, *old = open_sources(store, build, *filter(None, [against]))
    write_report(new, output, next(iter(old), None), force)
    if output == STDOUT:
        write_bytes(b"")
    else:
        say("wrote", output)
