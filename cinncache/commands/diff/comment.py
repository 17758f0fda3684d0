"""A `diff` as Markdown, for the comment on a pull request."""

from cinncache.commands.diff import changes, suite
from cinncache.compare.differ import Change, Diff
from cinncache.compare.gate import SuiteDiff
from cinncache.health.causes import Cause
from cinncache.health.workarounds import settings_text
from cinncache.model.entries import Entry
from cinncache.output.formats import as_comment, markdown_code, markdown_table, markdown_text
from cinncache.output.layout import Cell, Table, paragraphs, shorten
from cinncache.words import plural

_WIDTH = 110
_LONGEST_DETAILS = 400
_MOST_QUIET_ROWS = 250
_DETAIL_CHARACTERS = 40_000  # the models that changed share them


def _name(entry: Entry) -> str:
    """Real names are too long to read, and a cut one is no key."""
    return entry.description or entry.short_title


def _problem_table(problems: list[Cause]) -> list[str]:
    rows = [
        (
            cause.kind,
            "; ".join(cause.notes)[:_LONGEST_DETAILS]
            if cause.kind == "collision"
            else shorten(cause.problem.headline, _LONGEST_DETAILS),
            next((_name(match.entry) for match in cause.matches if match.certainty != "candidate"), None),
            settings_text(cause.workaround.env) if cause.workaround else None,
        )
        for cause in problems
    ]
    return markdown_table(Table(("problem", "cause", "group", "try"), rows))


def _change_table(result: Diff, verbose: bool) -> list[str]:
    def paired(status: str, change: Change) -> tuple[Cell, ...]:
        details = "; ".join(change.details)
        details = details if verbose else shorten(details, _LONGEST_DETAILS)
        return status, _name(change.old), _name(change.new), " ".join(change.kinds), details

    def alone(status: str, old: list[Entry], new: list[Entry]) -> tuple[Cell, ...]:
        return status, "; ".join(map(_name, old)), "; ".join(map(_name, new)), None, None

    added, removed = changes.unreplaced(result)
    rows = [
        *(paired("changed", change) for change in result.changed),
        *(alone("regrouped", item.old, item.new) for item in result.regrouped),
        *(paired("replaced", change) for change in result.replaced),
        *(alone("added", [], [entry]) for entry in added),
        *(alone("removed", [entry], []) for entry in removed),
        *(alone("unknown", [entry], []) for entry in result.unknown_old),
        *(alone("unknown", [], [entry]) for entry in result.unknown_new),
        *(
            ("exceeded", None, None, *pair)
            for pair in zip(result.exceeded, changes.broken_limits(result), strict=True)
        ),
    ]
    return markdown_table(Table(("status", "old", "new", "kinds", "details"), rows))


def _details(result: Diff, verbose: bool) -> list[list[str]]:
    blocks = [markdown_table(changes.timing_table(result, _name))]
    for change in (change for change in result.changed if verbose or change.code):
        lines = change.unified() if verbose else changes.short_diff(change, _WIDTH)
        blocks += [[markdown_text(_name(change.new))], [markdown_code(lines, "diff")]] if lines else []
    notes = [f"groups that use {_name(r.entry)}: {r.old_groups} -> {r.new_groups}" for r in result.reuse]
    return [*blocks, [f"- {markdown_text(note)}" for note in notes]]


def of_build(result: Diff, verbose: bool = False) -> str:
    blocks = [
        [f"**{changes.counts(result)}**"],
        _problem_table(result.problems),
        _change_table(result, verbose),
    ]
    blocks += [markdown_table(changes.totals_table(result.totals)), *_details(result, verbose)]
    blocks.append([f"Note: {note}" for note in changes.unchecked_note([result.totals.new])])
    return paragraphs(*blocks) if verbose else as_comment(blocks)


def of_suite(result: SuiteDiff, verbose: bool = False) -> str:
    """The models that need a look come first, and each gets its share of the room."""
    notable = list(filter(suite.is_notable, result.models))
    quiet = [model for model in result.models if not suite.is_notable(model)]
    shown = quiet[: max(_MOST_QUIET_ROWS - len(notable), 0)]
    blocks = [[f"**{suite.headline(result)}**"], markdown_table(suite.overview_of(result, notable + shown))]
    if shown != quiet:
        blocks.append([f"And {plural(len(quiet) - len(shown), 'more model')} with no change."])
    blocks.append(markdown_table(changes.totals_table(result.totals)))
    blocks.append([f"Note: {note}" for note in suite.notes(result)])
    for model in (model for model in notable if suite.summary_of(model) or model.problems):
        own = [[f"### {markdown_text(model.name)}"], [markdown_text(suite.summary_of(model) or model.state)]]
        own.append(_problem_table(model.problems))
        if model.diff:
            own += [_change_table(model.diff, verbose), *_details(model.diff, verbose)]
        blocks.append([as_comment(own, max(_DETAIL_CHARACTERS // len(notable), 1000))])
    return as_comment(blocks)
