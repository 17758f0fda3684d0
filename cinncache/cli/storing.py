"""Commands that change or list what the catalog holds."""

from typing import TYPE_CHECKING, Annotated

import typer

from cinncache.cli.opening import choose, stored, warn
from cinncache.cli.options import DEFAULT_CATALOG, Catalog, Plain, PlainFormat, TableFormat, Tabular
from cinncache.cli.output import answer, progress, write
from cinncache.errors import CannotAnswerError

if TYPE_CHECKING:
    from cinncache.analysis.summary import Summary

BuildName = Annotated[str | None, typer.Option("--build", metavar="NAME", help="The build's name.")]


def checked_name(name: str | None) -> str | None:
    name = name and name.removeprefix("@")
    if name is not None and (name in ("", "-") or name.startswith("@") or not name.isprintable()):
        raise CannotAnswerError(f"{name!r} cannot name a build")
    return name


def store_paths(
    paths: list[str],
    name: str | None,
    catalog: str,
    *,
    replace: bool = False,
    strict: bool = False,
    jobs: int | None = None,
) -> "Summary":
    from cinncache.ingest.gathering import read_inputs

    def check_catalog() -> None:  # importing SQLAlchemy takes as long as reading 100 MB
        from cinncache.catalog.database import refuse_if_foreign

        refuse_if_foreign(catalog)

    inputs = read_inputs(paths, jobs, progress, meanwhile=check_catalog)

    from cinncache.analysis.summary import summarise
    from cinncache.ingest.storing import Target, default_name, store_build
    from cinncache.link.build import derive_build

    alone = derive_build(inputs.readings)
    warnings = inputs.ignored + alone.overview.warnings
    warn(warnings)
    if strict and warnings:
        raise CannotAnswerError("--strict: there were warnings, so nothing was stored")
    target = Target(catalog, name or default_name(paths[0]), may_join=name is not None, replace=replace)
    with store_build(target, inputs.readings, alone) as (view, changed):
        result = summarise(view)
    result.outcome = f"stored in {catalog}" if changed else "unchanged; it already holds this content"
    result.skipped = inputs.skipped
    result.overview.warnings[:0] = inputs.ignored
    return result


def ingest(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH", help="Files, folders, or - for standard input.")
    ],
    build: BuildName = None,
    replace: Annotated[bool, typer.Option("--replace", help="Start the build afresh.")] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail, and store nothing, on any warning.")
    ] = False,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Files to read at once. Default: one for each core."),
    ] = None,
    form: Plain = PlainFormat.text,
    catalog: Catalog = DEFAULT_CATALOG,
) -> None:
    """Store inputs as one build.

    Takes logs, source dumps, disk-cache folders and nsys CSVs, plain or compressed. The build is
    named after the first path; with --build, the inputs join the build of that name.

    \b
    Example:
      cinncache ingest samples/failed-check --build nightly
    """
    result = store_paths(paths, checked_name(build), catalog, replace=replace, strict=strict, jobs=jobs)

    from cinncache.render import summary

    answer(summary, result, form)


def builds(form: Tabular = TableFormat.text, catalog: Catalog = DEFAULT_CATALOG) -> None:
    """List the stored builds, the latest last.

    \b
    Example:
      cinncache builds
    """
    from cinncache.analysis.summary import list_builds
    from cinncache.render import builds as renderer

    with stored(catalog) as views:
        result = list_builds(views)
    answer(renderer, result, form)


def forget(
    build: Annotated[str, typer.Argument(metavar="BUILD", help="A stored build.")],
    form: Plain = PlainFormat.text,
    catalog: Catalog = DEFAULT_CATALOG,
) -> None:
    """Remove a stored build.

    Its inputs stay where they are.

    \b
    Example:
      cinncache forget nightly
    """
    from cinncache.catalog import database, store
    from cinncache.render.formats import as_json

    with stored(catalog) as views:
        (view,) = choose(views, f"@{build.removeprefix('@')}", catalog)
    with database.writing(catalog) as connection:
        store.forget_build(connection, view.name)
    write(as_json({"forgotten": view.name}) if form == "json" else f"Forgot build {view.name}.")
