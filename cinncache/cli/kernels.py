"""Commands about device kernels."""

import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from cinncache.cli.opening import key_text, opened, stored
from cinncache.cli.options import (
    DEFAULT_CATALOG,
    Build,
    Catalog,
    Key,
    Plain,
    PlainFormat,
    TableFormat,
    Tabular,
)
from cinncache.cli.output import answer, write, write_bytes
from cinncache.errors import CannotAnswerError

_MAX_LINE_BYTES = 4 << 20


def decode(
    names: Annotated[list[str] | None, typer.Argument(metavar="NAME", help="Kernel names.")] = None,
    form: Tabular = TableFormat.text,
    catalog: Catalog = DEFAULT_CATALOG,
) -> None:
    """What does this kernel name say?

    With no NAME, rewrites the names in standard input, as c++filt does. Needs no catalog; if there
    is one, its host functions settle where a name's host ends.

    \b
    Example:
      cinncache decode fn_abs__COND__FPA_S0GE1024ll_BPA___kernel
    """
    from cinncache.analysis.decode import decode_name, kernels_in, rewrite_names
    from cinncache.render import decode as renderer

    hosts: set[str] = set()
    if os.path.exists(catalog):
        with suppress(CannotAnswerError), stored(catalog) as views:
            hosts = set().union(*(view.host_functions() for view in views))
    lines = iter(lambda: sys.stdin.buffer.readline(_MAX_LINE_BYTES), b"")
    if names:
        pasted = ((name, kernels_in(os.fsencode(name), hosts)) for name in names)
        result = [item for name, found in pasted for item in found or [decode_name(name.strip(), hosts)]]
        if not any(item.host_function for item in result):
            raise CannotAnswerError(
                f"{names[0][:80]!r} is not a name of CINN's", "their names start with fn_"
            )
    elif form != "text":
        result = list({item.name: item for line in lines for item in kernels_in(line, hosts)}.values())
    else:
        all(write_bytes(rewrite_names(line, renderer.one_line, hosts)) for line in lines)
        return
    answer(renderer, result, form)


def source(
    key: Key,
    build: Build = None,
    shape: Annotated[
        list[str] | None,
        typer.Option(metavar="S0=64", help="A symbol's size. Shows only the kernel that the host launches."),
    ] = None,
    form: Plain = PlainFormat.text,
    catalog: Catalog = DEFAULT_CATALOG,
) -> None:
    """Show the generated code.

    Exits with 1 if nothing matches the key, or no bucket holds the shape.

    \b
    Example:
      cinncache source fn_exp_add__0 samples/failed-check --shape S0=64
    """
    from cinncache.analysis.source import find_source, parse_sizes
    from cinncache.render import source as renderer

    sizes, text = parse_sizes(shape or []), key_text(key, build)
    with opened(catalog, build) as (view,):
        result = find_source(view, text, sizes)
    if form == "text" and result.kernels and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        write(renderer.highlighted(result), trusted=True)
    else:
        answer(renderer, result, form, found=not result.kernels)


def top(build: Build = None, form: Tabular = TableFormat.text, catalog: Catalog = DEFAULT_CATALOG) -> None:
    """Which fusion groups take the GPU's time?

    \b
    Example:
      cinncache top samples/failed-check
    """
    from cinncache.analysis.top import rank_entries
    from cinncache.render import top as renderer

    with opened(catalog, build) as (view,):
        result = rank_entries(view)
    answer(renderer, result, form)
