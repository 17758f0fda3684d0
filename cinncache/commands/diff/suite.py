"""The text and table of `diff --each`."""

from collections import Counter

from cinncache.commands.causes import cause_lines
from cinncache.commands.diff.changes import (
    TOTALS,
    broken_limits,
    change_blocks,
    counts,
    timing_table,
    total_text,
    totals_table,
    unchecked_note,
)
from cinncache.compare.gate import Model, SuiteDiff
from cinncache.compare.totals import SideTotals
from cinncache.output.layout import Cell, Table, columns, paragraphs, remarks, wrap
from cinncache.output.results import table_for, text_for
from cinncache.public import own_keys
from cinncache.words import plural

_SHOWN = ("groups", "kernels", "compile_seconds", "total_ns")


def headline(result: SuiteDiff) -> str:
    states = Counter(model.state for model in result.models)
    parts = [
        f"{states[s]:,} {s}"
        for s in ("same", "changed", "failed", "added", "removed", "unknown")
        if states[s]
    ]
    over = sum(bool(model.diff and model.diff.exceeded) for model in result.models)
    return f"{plural(len(result.models), 'model')}: {', '.join(parts)}" + (
        f"; {over:,} over a limit" if over else ""
    )


def _verdict(model: Model) -> str:
    exceeded = model.diff.exceeded if model.diff else []
    return model.state + (f", over the limit on {' and '.join(exceeded)}" if exceeded else "")


def is_notable(model: Model) -> bool:
    return model.fails or model.state != "same"


def overview_of(result: SuiteDiff, models: list[Model]) -> Table:
    def cell(old: SideTotals | None, new: SideTotals | None, key: str) -> str:
        return " -> ".join(total_text(side, key) or "-" for side in (old, new))

    paired: list[tuple[SideTotals | None, ...]] = [(m.old, m.new) for m in result.models if m.old and m.new]
    sides = paired or [(m.old or m.new,) for m in result.models]
    keys = [key for key in _SHOWN if any(all(total_text(side, key) for side in own) for own in sides)]
    rows = [
        (model.name, *(cell(model.old, model.new, key) for key in keys), _verdict(model)) for model in models
    ]
    return Table(("model", *(TOTALS[key][0] for key in keys), "verdict"), rows)


def summary_of(model: Model) -> str | None:
    return counts(model.diff) if model.diff else model.gap


def notes(result: SuiteDiff) -> list[str]:
    return unchecked_note([model.new for model in result.models if model.new])


@text_for(SuiteDiff)
def text(result: SuiteDiff, verbose: bool = False) -> str:
    overview = overview_of(result, result.models)
    blocks = [[headline(result)], columns(overview, (0,), range(1, len(overview.headers) - 1))]
    blocks.append(columns(totals_table(result.totals), right=(1, 2, 3)))
    for model in filter(is_notable, result.models):
        blocks.append(wrap(f"== {model.name}: {summary_of(model) or model.state}", "", "   "))
        blocks += [cause_lines(cause, []) for cause in model.problems]
        if own := model.diff:
            blocks += [remarks("exceeded", broken_limits(own)), *change_blocks(own, verbose)]
            blocks += [columns(timing_table(own), (0,), (1, 2, 3, 4)), remarks("hint", own.hints)]
    return paragraphs(*blocks, remarks("note", notes(result)), remarks("hint", result.hints))


@table_for(SuiteDiff)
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
