"""Commands about device kernels."""

import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from cinncache import Catalog, Error
from cinncache.catalog.addresses import is_server
from cinncache.cli.arguments import key_text, open_build
from cinncache.cli.options import (
    DEFAULT_CATALOG,
    CatalogPath,
    Key,
    OneBuild,
    Plain,
    PlainFormat,
    TableFormat,
    Tabular,
)
from cinncache.cli.output import answer, write, write_bytes

_MAX_LINE_BYTES = 4 << 20


def decode(
    names: Annotated[list[str] | None, typer.Argument(metavar="NAME", help="Kernel names.")] = None,
    form: Tabular = TableFormat.text,
    catalog: CatalogPath = DEFAULT_CATALOG,
) -> None:
    """What does this kernel name say?

    With no NAME, rewrites the names in standard input, as c++filt does. Needs no catalog; if there
    is one, its host functions settle where a name's host ends.

    \b
    Example:
      cinncache decode fn_abs__COND__FPA_S0GE1024ll_BPA___kernel
    """
    from cinncache.analysis.decode import Decodings, decode_names, kernels_in, rewrite_names
    from cinncache.render import decode as renderer

    hosts: set[str] = set()
    if os.path.exists(catalog) or is_server(catalog):
        with suppress(Error):
            hosts = Catalog(catalog)._host_functions()
    lines = iter(lambda: sys.stdin.buffer.readline(_MAX_LINE_BYTES), b"")
    if names:
        answer(renderer, decode_names(names, hosts), form)
    elif form != "text":
        found = {item.name: item for line in lines for item in kernels_in(line, hosts)}
        answer(renderer, Decodings(found.values()), form)
    else:
        all(write_bytes(rewrite_names(line, renderer.one_line, hosts)) for line in lines)


def source(
    key: Key,
    build: OneBuild = None,
    shape: Annotated[
        list[str] | None,
        typer.Option(metavar="S0=64", help="A symbol's size. Shows only the kernel that the host launches."),
    ] = None,
    form: Plain = PlainFormat.text,
    catalog: CatalogPath = DEFAULT_CATALOG,
) -> None:
    """Show the generated code.

    Exits with 1 if nothing matches the key, or no bucket holds the shape.

    \b
    Example:
      cinncache source fn_exp_add__0 samples/failed-check --shape S0=64
    """
    from cinncache.analysis.source import parse_sizes
    from cinncache.render import source as renderer

    sizes, text = parse_sizes(shape or []), key_text(key, build)
    result = open_build(catalog, build).source(text, sizes)
    if form == "text" and result.kernels and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        write(renderer.highlighted(result), trusted=True)
    else:
        answer(renderer, result, form, found=not result.kernels)


def top(
    build: OneBuild = None,
    compile_time: Annotated[
        bool, typer.Option("--compile", help="Compile time in place of GPU time.")
    ] = False,
    form: Tabular = TableFormat.text,
    catalog: CatalogPath = DEFAULT_CATALOG,
) -> None:
    """Which fusion groups take the GPU's time, or the compiler's?

    \b
    Example:
      cinncache top --compile samples/transformer
    """
    from cinncache.render import compile_times
    from cinncache.render import top as renderer

    opened = open_build(catalog, build)
    if compile_time:
        answer(compile_times, opened.top(compile=True), form)
    else:
        answer(renderer, opened.top(), form)
