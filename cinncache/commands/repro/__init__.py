"""Is the kernel wrong, or the tolerance tight? Writes a script that tells."""

import os
import shlex
from collections.abc import Mapping
from typing import Annotated

import typer

from cinncache.commands.lookup import no_match_lines
from cinncache.commands.options import Force, Key, OneBuild, Output, open_sources
from cinncache.commands.repro.plan import Repro, plan_repro
from cinncache.commands.repro.script import script_text
from cinncache.commands.source import parse_sizes
from cinncache.output.answers import Answer
from cinncache.output.files import STDOUT, refuse_input, save
from cinncache.output.layout import fields, paragraphs, remarks, some, wrap
from cinncache.output.results import text_for
from cinncache.sources import Path, Source, Store


@text_for(Repro)
def text(result: Repro) -> str:
    if not result.match:
        return paragraphs(no_match_lines(result.key, result.nearest), remarks("hint", result.hints))
    sizes = [" ".join(f"{symbol}={size}" for symbol, size in own.items()) for own in result.sizes if own]
    rows = [
        ("computes", result.match.description),
        ("sizes", f"{some(sizes, 6)} ({result.sizes_source})" if sizes else None),
        *(("note", note) for note in result.notes),
    ]
    return paragraphs(
        wrap(f"{f'Wrote {result.file}' if result.file else 'A script'} for {result.key}"),
        fields(rows),
        remarks("hint", result.hints),
        [f"next: python {shlex.quote(result.file)}"] if result.file and result.file != STDOUT else [],
    )


def write_repro(
    source: Source, key: str, output: Path | None, shape: Mapping[str, int], force: bool
) -> Repro:
    with source.open() as view:
        plan, inputs = plan_repro(view, key, shape), view.file_names()
    if plan.match:
        plan.script, plan.file = script_text(plan), None if output is None else os.fspath(output)
        save(output, plan.script, "reproducer", [*inputs, *source.files], force=force)
    return plan


def command(
    store: Store,
    key: Key,
    output: Output,
    build: OneBuild = None,
    shape: Annotated[list[str] | None, typer.Option(metavar="S0=64", help="A symbol's size.")] = None,
    force: Force = False,
) -> Answer:
    """Is the kernel wrong, or the tolerance tight?

    Writes a script that rebuilds the group and tells. It needs only numpy and paddle. Exits with 1 if
    nothing matches the key.

    \b
    Example:
      cinncache repro fn_exp_add__0 samples/failed-check -o repro.py
    """
    sizes = parse_sizes(shape or [])
    refuse_input(output, [store.address])
    result = write_repro(open_sources(store, build, key=key)[0], key, output, sizes, force)
    return Answer(result, fails=not result.match).beside(output)
