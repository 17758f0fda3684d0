"""Commands that lead from a key or a failed check to the kernel that ran."""

from typing import Annotated

import typer

from cinncache.cli.opening import key_text, opened, warn
from cinncache.cli.options import (
    DEFAULT_CATALOG,
    AnyBuild,
    Build,
    Catalog,
    Drawn,
    GraphFormat,
    Key,
    TableFormat,
    Tabular,
)
from cinncache.cli.output import answer


def lookup(
    key: Key, build: AnyBuild = None, form: Tabular = TableFormat.text, catalog: Catalog = DEFAULT_CATALOG
) -> None:
    """Which kernel did this compile to?

    Exits with 1 if nothing matches.

    \b
    Example:
      cinncache lookup fn_exp_add__0 samples/failed-check/train.log
    """
    from cinncache.analysis.lookup import look_up
    from cinncache.render import lookup as renderer

    text = key_text(key, build)
    with opened(catalog, build, every=True) as views:
        result = look_up(views, text)
    answer(renderer, result, form, found=not result.matches)


def accuracy(
    build: Build = None, form: Tabular = TableFormat.text, catalog: Catalog = DEFAULT_CATALOG
) -> None:
    """Which checks failed, and which kernel really ran?

    Exits with 1 if a check failed, and with 2 if the inputs show no checks at all.

    \b
    Example:
      cinncache accuracy samples/failed-check
    """
    from cinncache.analysis.accuracy import check_accuracy
    from cinncache.render import accuracy as renderer

    with opened(catalog, build) as (view,):
        result = check_accuracy(view)
    answer(renderer, result, form, found=bool(result.failures))


def summary(
    build: Build = None, form: Tabular = TableFormat.text, catalog: Catalog = DEFAULT_CATALOG
) -> None:
    """How much was compiled and reused?

    Also says what the inputs cannot tell, and which setting would.

    \b
    Example:
      cinncache summary samples/failed-check
    """
    from cinncache.analysis.summary import summarise
    from cinncache.render import summary as renderer

    with opened(catalog, build) as (view,):
        result = summarise(view)
    if view.is_stored:  # a path's were printed as it was read
        warn(result.overview.warnings)
    answer(renderer, result, form)


def list_entries(
    build: Build = None, form: Tabular = TableFormat.text, catalog: Catalog = DEFAULT_CATALOG
) -> None:
    """List every cache entry.

    \b
    Example:
      cinncache list samples/failed-check --format csv
    """
    from cinncache.analysis import summary
    from cinncache.render import listing

    with opened(catalog, build) as (view,):
        result = summary.list_entries(view)
    answer(listing, result, form)


def graph(
    build: Build = None,
    around: Annotated[
        str | None, typer.Option(metavar="KEY", help="Only this key's entry and what is attached to it.")
    ] = None,
    form: Drawn = GraphFormat.text,
    catalog: Catalog = DEFAULT_CATALOG,
) -> None:
    """Draw the chain from checks to kernels.

    check -> group -> entry -> host function -> kernel

    \b
    Example:
      cinncache graph samples/failed-check --around fn_exp_add__0 --format mermaid
    """
    from cinncache.analysis.graph import build_graph
    from cinncache.render import graph as renderer

    key = None if around is None else key_text(around, build)
    with opened(catalog, build) as (view,):
        result = build_graph(view, key)
    answer(renderer, result, form)
