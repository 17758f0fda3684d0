"""What changed between two builds, or two suites of models?"""

from functools import partial
from typing import Annotated

import typer

from cinncache.catalog.keys import parse_keys
from cinncache.commands.diff import changes, comment, suite
from cinncache.commands.options import (
    Each,
    NewBuild,
    OldBuild,
    open_sources,
)
from cinncache.compare.baseline_file import WHOLE
from cinncache.compare.differ import Diff
from cinncache.compare.gate import Rules, SuiteDiff, diff_builds, diff_suites
from cinncache.compare.narrowing import entries_for, narrow
from cinncache.compare.sides import Side
from cinncache.compare.suites import EACH_HINT, open_sides
from cinncache.compare.totals import parse_limits
from cinncache.errors import Error
from cinncache.output.answers import TableAnswer
from cinncache.output.console import warn
from cinncache.sources import Source, Store


def diff_sources(
    old: Source, new: Source, each: bool, limits: list[str], allow_unknown: bool, key: str | None = None
) -> Diff | SuiteDiff:
    if key and (each or limits):
        raise Error("--key is about one group, so it does not go with --each or --limit")
    rules = Rules(parse_limits(limits), allow_unknown)
    with open_sides(old, each=each) as before, open_sides(new, each=each) as after:
        if each:
            models = diff_suites(before.sides, after.sides, rules)
            models.warnings = before.warnings + after.warnings
            return models
        result = diff_builds(before.sides[WHOLE], after.sides[WHOLE], rules)
        if key:
            _narrow(result, before.sides[WHOLE], after.sides[WHOLE], key)
    if before.looks_like_suite or after.looks_like_suite:
        result.hints.append(EACH_HINT)
    return result


def _narrow(result: Diff, old: Side, new: Side, text: str) -> None:
    """A counter name may mean another group on each side, so NEW is asked first."""
    key = parse_keys(text)[0]
    in_new = entries_for(key, new)
    in_old = set() if in_new else entries_for(key, old)
    if not (in_new or in_old):
        raise Error(f"neither {old.name} nor {new.name} has {key.text}", "a fingerprint holds in every build")
    narrow(result, in_old, in_new)


def command(
    store: Store,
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
    key: Annotated[
        str | None, typer.Option("--key", metavar="KEY", help="Only what happened to this group.")
    ] = None,
) -> TableAnswer:
    """What changed between two builds?

    OLD or NEW may be a baseline. Exits with 1 if they differ, if NEW has a problem that OLD lacks, if some
    entries could not be compared, or if a limit is exceeded.

    \b
    Example:
      cinncache diff samples/builds/monday.log.xz samples/builds/tuesday.log.xz
    """
    parse_limits(limit or [])  # so that a wrong one is refused before the logs are read
    before, after = open_sources(store, old, new, each=each)
    result = diff_sources(before, after, each, limit or [], allow_unknown, key)
    if isinstance(result, SuiteDiff):
        warn(result.warnings)
    shown = suite if each else changes
    text = partial(shown.text, verbose=verbose)
    markdown = partial(comment.of_suite if each else comment.of_build, verbose=verbose)
    return TableAnswer(result, text, fails=result.fails, markdown=markdown)
