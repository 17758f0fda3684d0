"""Which setting gets round the fault? Runs the program until it knows."""

import os
import signal
from typing import Annotated

import typer
from msgspec import Struct

from cinncache.capture import folders
from cinncache.capture.environment import Wanted
from cinncache.commands.bisect.search import Cure, NotFailingError, Search, Stage
from cinncache.commands.bisect.trials import InterruptedTrialError, Seen, Trial, Trials
from cinncache.commands.causes import distinct_groups
from cinncache.commands.lookup import repro_command
from cinncache.health.workarounds import Workaround, count_others, names_to_deny, settings_text
from cinncache.model.matches import Match
from cinncache.model.problems import Problem
from cinncache.output.answers import TableAnswer
from cinncache.output.console import say
from cinncache.output.layout import Table, columns, fields, labelled, paragraphs, remarks, wrap
from cinncache.output.results import TableResult, table_for, text_for
from cinncache.public import Internal
from cinncache.words import plural

_WHERE = {
    "disk-cache": "The fault is in the disk cache: one of its files is stale.",
    "cache": "The fault is in the compilation cache.",
    "ops": "The fault is in groups with {ops}.",
    "kernels": "The fault is in lowering or in a kernel, and denying ops does not get round it.",
    "passes": "The fault is in CINN's passes, or in the decomposition that CINN turns on.",
}
_MOST_GROUPS = 4


class Bisection(TableResult, Struct):
    """The answer of `bisect`."""

    message: str
    trials: list[Trial]
    stage: Stage | None = None
    workaround: Workaround | None = None
    matches: list[Match] = []  # the groups that the denied ops point at
    repro: str | None = None  # the commands for a bug report
    report: str | None = None
    hints: list[str] = []
    status: Internal[int] = 0


def bisect(program: list[str], folder: str, wanted: Wanted, timeout: float | None) -> Bisection:
    trials = Trials(program, folder, wanted, timeout)
    search, result = Search(trials, os.environ), Bisection("", trials.done)
    try:
        cure = search.find()
    except NotFailingError as error:
        result.message, result.status = str(error), 2
        if len(trials.done) == 1 and not wanted.accuracy:
            result.hints.append("if its results are wrong, pass --accuracy, so that each kernel is checked")
        return result
    except (InterruptedTrialError, KeyboardInterrupt) as error:
        result.status = 128 + getattr(error, "signal", signal.SIGINT)
        result.message = f"Interrupted after {plural(len(trials.done), 'trial')}, so nothing is confirmed."
        if best := search.best:
            result.hints.append(f"the narrowest setting that has passed so far: {Workaround(best.env).line}")
        return result
    if cure:
        _describe(result, cure, trials.seen)
    else:
        result.message, result.status = "No setting helps, not even turning CINN off.", 1
        is_same = trials.done[-1].problem == trials.done[0].problem  # the last has CINN off
        result.hints.append(
            "so the fault is not CINN's, unless the program turns CINN on in another way than by `to_static`"
            if is_same
            else "with CINN off it fails in another way, so the first fault may still be CINN's"
        )
    for seen in trials.seen[:1]:
        result.report = seen.view.command("report", options=["-o", "report.html"])
    return result


def _describe(result: Bisection, cure: Cure, seen: list[Seen]) -> None:
    result.stage, result.workaround = cure.stage, Workaround(dict(cure.env), confirmed=True)
    result.message = _WHERE[cure.stage].format(ops=" or ".join(cure.ops))
    for own in seen:
        blamed = [m for cause in own.causes[:1] for m in cause.matches if m.certainty != "candidate"]
        matches = _pointed_at(own, blamed, set(cure.ops)) if cure.ops else blamed
        if matches:
            result.repro = (
                repro_command(own.view, matches[:1]) if len(distinct_groups(matches)) == 1 else None
            )
            if cure.ops:
                result.matches = distinct_groups(matches)
                result.workaround.other_groups = count_others(
                    own.view, Problem("compile", [], matches=matches), cure.ops
                )
            return


def _pointed_at(seen: Seen, blamed: list[Match], ops: set[str]) -> list[Match]:
    """The blamed groups if they explain the ops; else those with all of them; else those with any."""

    def denied_in(match: Match) -> set[str]:
        return ops.intersection(names_to_deny(match.ops or ()))

    if ops == set().union(*map(denied_in, blamed)):
        return [match for match in blamed if denied_in(match)]
    matches = [Match(entry, "inferred", ends_at_entry=True) for entry in seen.view.all_entries]
    found = [match for match in matches if denied_in(match) == ops] or list(filter(denied_in, matches))
    for match in found if len(distinct_groups(found)) > len(ops) else ():
        match.start = "candidate"
    return found


@table_for(Bisection)
def table(result: Bisection) -> Table:
    rows = [
        (
            number,
            settings_text(trial.env) or "as it is",
            trial.problem or "passed",
            trial.status,
            trial.seconds,
            trial.log,
        )
        for number, trial in enumerate(result.trials, 1)
    ]
    return Table(("trial", "setting", "result", "status", "seconds", "log"), rows)


@text_for(Bisection)
def text(result: Bisection) -> str:
    lines = []
    for match in result.matches[:_MOST_GROUPS]:
        lines += labelled(match.entry, f"  {'could be' if match.certainty == 'candidate' else 'group':<12}")
    more, whole, workaround = len(result.matches) - _MOST_GROUPS, table(result), result.workaround
    lines += fields([("", f"and {more:,} more" if more > 0 else None)])
    commands = [command for command in (result.repro, result.report) if command]
    return paragraphs(
        columns(Table(whole.headers[:3], [row[:3] for row in whole.rows]), flexible=[1, 2], right=[0]),
        wrap(result.message) + lines,
        ["Confirmed. Set this before you start the program:", f"  {workaround.line}"] if workaround else [],
        wrap(f"With it, {workaround.cost}.") if workaround else [],
        remarks("hint", result.hints),
        ["For a bug report:", *(f"  {command}" for command in commands)] if commands else [],
    )


def command(
    program: Annotated[
        list[str], typer.Argument(metavar="COMMAND", help="The program and its arguments, after --.")
    ],
    accuracy: Annotated[
        bool, typer.Option("--accuracy", help="Check each kernel's results. A failed check is the fault.")
    ] = False,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=0.1, help="A run that takes longer has failed.")
    ] = None,
) -> TableAnswer:
    """Which setting gets round the fault? Runs the program several times.

    Exits with 0 if one is found and confirmed, with 1 if none helps, and with 2 if the program does not
    fail, or not each time.

    \b
    Example:
      cinncache bisect --timeout 600 -- python train.py
    """
    _, folder = folders.create_run_folder(folders.timestamped_name("bisect"), ())
    say(
        "note",
        "the program will run several times, and each run may write files. If it would overwrite a real "
        "checkpoint, press Ctrl-C now, and point it somewhere else",
        f"each run's log goes to {folder}",
    )
    result = bisect(program, folder, Wanted(accuracy), timeout)
    return TableAnswer(result).with_status(result.status)
