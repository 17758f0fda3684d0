"""Writes a small file to keep in git, which `diff` takes in place of a build."""

import os
from typing import Annotated

import typer

from cinncache.commands.options import Each, Force, OneBuild, Output, open_sources
from cinncache.compare.baseline_file import Baseline, baseline_of
from cinncache.compare.suites import EACH_HINT, open_sides
from cinncache.output.answers import Answer
from cinncache.output.console import warn
from cinncache.output.files import refuse_input, save
from cinncache.output.layout import paragraphs, remarks, wrap
from cinncache.output.results import text_for
from cinncache.sources import Path, Source, Store
from cinncache.words import plural


@text_for(Baseline)
def text(result: Baseline) -> str:
    models = "" if result.models is None else f" of {plural(result.models, 'model')}"
    start = f"Wrote {result.file}" if result.file else "A baseline"
    headline = f"{start}: {plural(result.computations, 'computation')}{models}."
    return paragraphs(wrap(headline), remarks("hint", result.hints))


def write_baseline(source: Source, output: Path | None, *, each: bool, times: bool, force: bool) -> Baseline:
    with open_sides(source, each=each) as opened:
        result = baseline_of(opened.sides, times=times)
    result.file, result.warnings = None if output is None else os.fspath(output), opened.warnings
    if opened.looks_like_suite:
        result.hints.append(EACH_HINT)
    save(output, result.text, "baseline", opened.files, force=force)
    return result


def command(
    store: Store,
    output: Output,
    build: OneBuild = None,
    each: Each = False,
    times: Annotated[
        bool, typer.Option("--times", help="Keep GPU and compile times too. They differ from run to run.")
    ] = False,
    force: Force = False,
) -> Answer:
    """Write a small file to keep in git, for `diff`.

    Exits with 2 for a run that had an error or has no cache records.

    \b
    Example:
      cinncache baseline samples/transformer -o baseline.txt
    """
    refuse_input(output, [store.address])
    (source,) = open_sources(store, build, each=each)
    result = write_baseline(source, output, each=each, times=times, force=force)
    warn(result.warnings)
    return Answer(result).beside(output)
