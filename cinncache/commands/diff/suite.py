"""The text, table and Markdown of `diff --each`."""

from collections import Counter

from cinncache.commands.diff.changes import (
    TOTALS,
    broken_limits,
    change_blocks,
    counts,
    markdown_blocks,
    timing_table,
    total_text,
    totals_table,
)
from cinncache.compare.gate import Model, SuiteDiff
from cinncache.compare.totals import SideTotals
from cinncache.output.formats import as_comment, markdown_table, markdown_text
from cinncache.output.layout import Cell, Table, columns, paragraphs, remarks, wrap
from cinncache.public import own_keys
from cinncache.words import plural

_SHOWN = ("groups", "kernels", "compile_seconds", "total_ns")
_MOST_QUIET_ROWS = 250  # in Markdown
_DETAIL_CHARACTERS = 40_000  # likewise; the models that changed share them


def headline(result: SuiteDiff) -> str:
    states = Counter(model.state for model in result.models)
    parts = [f"{states[s]:,} {s}" for s in ("same", "changed", "added", "removed", "unknown") if states[s]]
    over = sum(bool(model.diff and model.diff.exceeded) for model in result.models)
    return f"{plural(len(result.models), 'model')}: {', '.join(parts)}" + (
        f"; {over:,} over a limit" if over else ""
    )


def _verdict(model: Model) -> str:
    exceeded = model.diff.exceeded if model.diff else []
    return model.state + (f", over the limit on {' and '.join(exceeded)}" if exceeded else "")


def _is_notable(model: Model) -> bool:
    return model.fails or model.state != "same"


def _overview(result: SuiteDiff, models: list[Model]) -> Table:
    def cell(old: SideTotals | None, new: SideTotals | None, key: str) -> str:
        return " -> ".join(total_text(side, key) or "-" for side in (old, new))

    paired: list[tuple[SideTotals | None, ...]] = [(m.old, m.new) for m in result.models if m.old and m.new]
    sides = paired or [(m.old or m.new,) for m in result.models]
    keys = [key for key in _SHOWN if any(all(total_text(side, key) for side in own) for own in sides)]
    rows = [
        (model.name, *(cell(model.old, model.new, key) for key in keys), _verdict(model)) for model in models
    ]
    return Table(("model", *(TOTALS[key][0] for key in keys), "verdict"), rows)


def _summary(model: Model) -> str | None:
    return counts(model.diff) if model.diff else model.problem


def text(result: SuiteDiff, verbose: bool = False) -> str:
    overview = _overview(result, result.models)
    blocks = [[headline(result)], columns(overview, (0,), range(1, len(overview.headers) - 1))]
    blocks.append(columns(totals_table(result.totals), right=(1, 2, 3)))
    for model in filter(_is_notable, result.models):
        if summary := _summary(model):
            blocks.append(wrap(f"== {model.name}: {summary}", "", "   "))
        if own := model.diff:
            blocks += [remarks("exceeded", broken_limits(own)), *change_blocks(own, verbose)]
            blocks += [columns(timing_table(own), (0,), (1, 2, 3, 4)), remarks("hint", own.hints)]
    return paragraphs(*blocks, remarks("hint", result.hints))


def table(result: SuiteDiff) -> Table:
    rows: list[tuple[Cell, ...]] = [
        (
            model.name,
            model.state,
            " ".join(model.diff.exceeded) if model.diff else None,
            *(getattr(side, key, None) for key in own_keys(SideTotals) for side in (model.old, model.new)),
        )
        for model in result.models
    ]
    return Table(
        ("model", "state", "exceeded", *(f"{s}_{k}" for k in own_keys(SideTotals) for s in ("old", "new"))),
        rows,
    )


def markdown(result: SuiteDiff, verbose: bool = False) -> str:
    """For a pull request. The models that need a look come first, and each gets its share of the room."""
    notable = list(filter(_is_notable, result.models))
    quiet = [model for model in result.models if not _is_notable(model)]
    shown = quiet[: max(_MOST_QUIET_ROWS - len(notable), 0)]
    blocks = [[f"**{headline(result)}**"], markdown_table(_overview(result, notable + shown))]
    blocks.append(
        [f"And {plural(len(quiet) - len(shown), 'more model')} with no change."] if shown != quiet else []
    )
    blocks.append(markdown_table(totals_table(result.totals)))
    for model in notable:
        if summary := _summary(model):
            details = markdown_blocks(model.diff, verbose) if model.diff else []
            own = [[f"### {markdown_text(model.name)}"], [markdown_text(summary)], *details]
            blocks.append([as_comment(own, max(_DETAIL_CHARACTERS // len(notable), 1000))])
    return as_comment(blocks)
