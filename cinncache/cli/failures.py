"""Commands about why a run stopped."""

from typing import Annotated

import typer

from cinncache.cli.arguments import key_text, open_build
from cinncache.cli.options import (
    DEFAULT_CATALOG,
    CatalogPath,
    Force,
    Key,
    OneBuild,
    Output,
    Plain,
    PlainFormat,
    TableFormat,
    Tabular,
)
from cinncache.cli.output import answer, beside
from cinncache.render.files import refuse_input


def errors(
    build: OneBuild = None, form: Tabular = TableFormat.text, catalog: CatalogPath = DEFAULT_CATALOG
) -> None:
    """Why did it stop, and in which group?

    Gives the first cause in each process, not its wrappers and echoes. Exits with 1 if there is an error.

    \b
    Example:
      cinncache errors samples/crash.log
    """
    from cinncache.render import errors as renderer

    result = open_build(catalog, build).errors()
    answer(renderer, result, form, found=bool(result.errors))


def ranks(
    build: OneBuild = None,
    expect: Annotated[
        int,
        typer.Option(min=1, metavar="N", help="This many classes are by design, as with pipeline stages."),
    ] = 1,
    form: Tabular = TableFormat.text,
    catalog: CatalogPath = DEFAULT_CATALOG,
) -> None:
    """Did all processes compile the same things?

    Exits with 1 if one differs, or stopped while it compiled.

    \b
    Example:
      cinncache ranks samples/ranks
    """
    from cinncache.render import ranks as renderer

    result = open_build(catalog, build).ranks(expect)
    answer(renderer, result, form, found=result.differs)


def repro(
    key: Key,
    output: Output,
    build: OneBuild = None,
    shape: Annotated[list[str] | None, typer.Option(metavar="S0=64", help="A symbol's size.")] = None,
    force: Force = False,
    form: Plain = PlainFormat.text,
    catalog: CatalogPath = DEFAULT_CATALOG,
) -> None:
    """Is the kernel wrong, or the tolerance tight?

    Writes a script that rebuilds the group and tells. It needs only numpy and paddle. Exits with 1 if
    nothing matches the key.

    \b
    Example:
      cinncache repro fn_exp_add__0 samples/failed-check -o repro.py
    """
    from cinncache.analysis.source import parse_sizes
    from cinncache.render import repro as renderer

    sizes, text = parse_sizes(shape or []), key_text(key, build)
    refuse_input(output, [catalog])
    result = open_build(catalog, build).repro(text, output, sizes, force=force)
    answer(renderer, result, form, found=not result.match, stream=beside(output))


def trace(
    build: OneBuild = None,
    op: Annotated[str | None, typer.Option(metavar="NAME", help="Show the ops of this name in full.")] = None,
    op_id: Annotated[
        int | None,
        typer.Option(
            "--id", metavar="N", help="Show in full the ops with this source id, origin_id or instruction."
        ),
    ] = None,
    form: Tabular = TableFormat.text,
    catalog: CatalogPath = DEFAULT_CATALOG,
) -> None:
    """What did the executor run, and what failed?

    source op -> kernel op -> instruction

    \b
    Example:
      cinncache trace samples/executor/gather-fail.log --op gather
    """
    from cinncache.render import trace as renderer

    answer(renderer, open_build(catalog, build).trace(op, op_id), form)
