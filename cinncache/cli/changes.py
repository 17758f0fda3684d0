"""Commands that compare groups by structure, and the report."""

import os
from typing import Annotated

import typer

import cinncache
from cinncache import Error
from cinncache.cli.arguments import open_build, open_builds
from cinncache.cli.options import (
    DEFAULT_CATALOG,
    CatalogPath,
    NewBuild,
    OldBuild,
    OneBuild,
    TableFormat,
    Tabular,
)
from cinncache.cli.output import answer, say


def diff(
    old: OldBuild,
    new: NewBuild,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show a unified diff of each change.")
    ] = False,
    form: Tabular = TableFormat.text,
    catalog: CatalogPath = DEFAULT_CATALOG,
) -> None:
    """What changed between two builds?

    Exits with 1 if they differ, or if some entries could not be compared.

    \b
    Example:
      cinncache diff samples/builds/monday.log.xz samples/builds/tuesday.log.xz
    """
    from cinncache.render import diff as renderer

    result = cinncache.diff(*open_builds(catalog, old, new))
    answer(renderer, result, form, found=result.differs, verbose=verbose)


def misses(
    build: OneBuild = None, form: Tabular = TableFormat.text, catalog: CatalogPath = DEFAULT_CATALOG
) -> None:
    """Why was this compiled again?

    \b
    Example:
      cinncache misses samples/builds/transformer.log.xz
    """
    from cinncache.render import misses as renderer

    result = open_build(catalog, build).misses()
    answer(renderer, result, form)


def audit(
    build: OneBuild = None, form: Tabular = TableFormat.text, catalog: CatalogPath = DEFAULT_CATALOG
) -> None:
    """Did, or could, the cache serve the wrong kernel?

    Exits with 1 if there are findings.

    \b
    Example:
      cinncache audit samples/collision.log.xz
    """
    from cinncache.render import audit as renderer

    result = open_build(catalog, build).audit()
    answer(renderer, result, form, found=bool(result.findings))


def report(
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="The HTML file to write.")],
    build: OneBuild = None,
    against: Annotated[
        str | None, typer.Option(metavar="OLD", help="Also show what changed since this build.")
    ] = None,
    catalog: CatalogPath = DEFAULT_CATALOG,
) -> None:
    """Write all of it as one HTML file.

    The file opens offline and loads nothing.

    \b
    Example:
      cinncache report samples/failed-check -o report.html
    """
    if os.path.exists(catalog) and os.path.exists(output) and os.path.samefile(catalog, output):
        raise Error(f"{output} is the catalog, and was left untouched", "name another file with -o")
    new, *old = open_builds(catalog, build, *filter(None, [against]))
    new.report(output, *old)
    say("wrote", output)
