"""Commands that compare groups by structure, and the report."""

import os
from typing import Annotated

import typer

from cinncache.cli.opening import opened
from cinncache.cli.options import DEFAULT_CATALOG, Build, Catalog, NewBuild, OldBuild, TableFormat, Tabular
from cinncache.cli.output import answer, say
from cinncache.errors import CannotAnswerError


def diff(
    old: OldBuild,
    new: NewBuild,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show a unified diff of each change.")
    ] = False,
    form: Tabular = TableFormat.text,
    catalog: Catalog = DEFAULT_CATALOG,
) -> None:
    """What changed between two builds?

    Exits with 1 if they differ, or if some entries could not be compared.

    \b
    Example:
      cinncache diff samples/builds/monday.log samples/builds/tuesday.log
    """
    from cinncache.analysis.diff import diff_builds
    from cinncache.render import diff as renderer

    with opened(catalog, old, new) as (before, after):
        result = diff_builds(before, after)
    answer(renderer, result, form, found=result.differs, verbose=verbose)


def misses(build: Build = None, form: Tabular = TableFormat.text, catalog: Catalog = DEFAULT_CATALOG) -> None:
    """Why was this compiled again?

    \b
    Example:
      cinncache misses samples/builds/tuesday.log
    """
    from cinncache.analysis.misses import explain_misses
    from cinncache.render import misses as renderer

    with opened(catalog, build) as (view,):
        result = explain_misses(view)
    answer(renderer, result, form)


def audit(build: Build = None, form: Tabular = TableFormat.text, catalog: Catalog = DEFAULT_CATALOG) -> None:
    """Did, or could, the cache serve the wrong kernel?

    Exits with 1 if there are findings.

    \b
    Example:
      cinncache audit samples/collision.log
    """
    from cinncache.analysis.audit import audit_build
    from cinncache.render import audit as renderer

    with opened(catalog, build) as (view,):
        result = audit_build(view)
    answer(renderer, result, form, found=bool(result.findings))


def report(
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="The HTML file to write.")],
    build: Build = None,
    against: Annotated[
        str | None, typer.Option(metavar="OLD", help="Also show what changed since this build.")
    ] = None,
    catalog: Catalog = DEFAULT_CATALOG,
) -> None:
    """Write all of it as one HTML file.

    The file opens offline and loads nothing.

    \b
    Example:
      cinncache report samples/failed-check -o report.html
    """
    from cinncache.analysis.report import gather_report
    from cinncache.render.report import page

    with opened(catalog, build, *filter(None, [against])) as views:
        for path in [catalog, *(item.file for view in views for item in view.overview.inputs)]:
            if os.path.exists(path) and os.path.exists(output) and os.path.samefile(path, output):
                raise CannotAnswerError(
                    f"{output} is an input of this report, and was left untouched",
                    "name another file with -o",
                )
        result = gather_report(views[0], views[1] if against else None)
    html = page(result).encode(errors="backslashreplace")
    with open(output, "wb") as file:
        file.write(html)
    say("wrote", output)
