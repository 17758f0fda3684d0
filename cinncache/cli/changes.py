"""Commands that compare groups by structure, and the report."""

from typing import Annotated

import typer

import cinncache
from cinncache.cli.arguments import key_text, open_build, open_builds, warn
from cinncache.cli.options import (
    DEFAULT_CATALOG,
    CatalogPath,
    Force,
    Key,
    NewBuild,
    OldBuild,
    OneBuild,
    Output,
    Plain,
    PlainFormat,
    TableFormat,
    Tabular,
)
from cinncache.cli.output import answer, beside, say
from cinncache.render.files import refuse_input

Each = Annotated[bool, typer.Option("--each", help="Take each first-level file or folder as one model.")]


def diff(
    old: OldBuild,
    new: NewBuild,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show a unified diff of each change.")
    ] = False,
    each: Each = False,
    limit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="gpu=5", help="Fail if gpu, compile or kernels grew by more than this percentage."
        ),
    ] = None,
    allow_unknown: Annotated[
        bool,
        typer.Option("--allow-unknown", help="List the entries that cannot be compared, and let them pass."),
    ] = False,
    form: Tabular = TableFormat.text,
    catalog: CatalogPath = DEFAULT_CATALOG,
) -> None:
    """What changed between two builds?

    OLD or NEW may be a baseline. Exits with 1 if they differ, if some entries could not be compared, or if a
    limit is exceeded.

    \b
    Example:
      cinncache diff samples/builds/monday.log.xz samples/builds/tuesday.log.xz
    """
    from cinncache.analysis.diff.totals import parse_limits
    from cinncache.render import diff as renderer
    from cinncache.render import suite

    limits = {name: float(percent) for name, percent in parse_limits(limit or []).items()}
    before, after = open_builds(catalog, old, new, each=each)
    if each:
        models = cinncache.diff(before, after, each=True, limit=limits, allow_unknown=allow_unknown)
        warn(models.warnings)
        answer(suite, models, form, found=models.fails, verbose=verbose)
    else:
        result = cinncache.diff(before, after, limit=limits, allow_unknown=allow_unknown)
        answer(renderer, result, form, found=result.fails, verbose=verbose)


def baseline(
    output: Output,
    build: OneBuild = None,
    each: Each = False,
    times: Annotated[
        bool, typer.Option("--times", help="Keep GPU and compile times too. They differ from run to run.")
    ] = False,
    force: Force = False,
    form: Plain = PlainFormat.text,
    catalog: CatalogPath = DEFAULT_CATALOG,
) -> None:
    """Write a small file to keep in git, for `diff`.

    \b
    Example:
      cinncache baseline samples/transformer -o baseline.txt
    """
    from cinncache.render import baseline as renderer

    refuse_input(output, [catalog])
    result = open_builds(catalog, build, each=each)[0].baseline(output, each=each, times=times, force=force)
    warn(result.warnings)
    answer(renderer, result, form, stream=beside(output))


def history(key: Key, form: Tabular = TableFormat.text, catalog: CatalogPath = DEFAULT_CATALOG) -> None:
    """When did this computation change?

    Follows it through every stored build, by date. Exits with 1 if no build has the key.

    \b
    Example:
      cinncache history fn_exp_add__0
    """
    from cinncache.render import history as renderer

    result = cinncache.Catalog(catalog).history(key_text(key, None))
    answer(renderer, result, form, found=not result.builds)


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
    output: Output,
    build: OneBuild = None,
    against: Annotated[
        str | None, typer.Option(metavar="OLD", help="Also show what changed since this build or baseline.")
    ] = None,
    force: Force = False,
    catalog: CatalogPath = DEFAULT_CATALOG,
) -> None:
    """Write all of it as one HTML file.

    The file opens offline and loads nothing.

    \b
    Example:
      cinncache report samples/failed-check -o report.html
    """
    refuse_input(output, [catalog])
    new, *old = open_builds(catalog, build, *filter(None, [against]))
    new.report(output, *old, force=force)
    if not beside(output):
        say("wrote", output)
