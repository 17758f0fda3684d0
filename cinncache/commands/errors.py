"""Why did it stop, and in which group?"""

from collections import defaultdict
from typing import Annotated

from msgspec import Struct

from cinncache import advice
from cinncache.catalog.gaps import source_hints
from cinncache.catalog.views import BuildView
from cinncache.commands.causes import heading, workaround_lines
from cinncache.commands.lookup import repro_command
from cinncache.errors import Error
from cinncache.health.workarounds import Workaround, suggest
from cinncache.link.errors import signs
from cinncache.model.entries import Entry
from cinncache.model.problems import Problem, WholeProblem, first_cause_first
from cinncache.output.answers import TableAnswer
from cinncache.output.layout import (
    Table,
    and_more,
    fields,
    labelled,
    names_once,
    paragraphs,
    remarks,
    shorten,
    some,
    width,
    wrap,
)
from cinncache.output.results import TableResult, table_for, text_for
from cinncache.public import Internal, Shows, public
from cinncache.words import plural

_MOST_ERRORS = 20
_MOST_ENTRIES = 8
_MOST_FRAMES = 6


class FirstCause(WholeProblem):
    problem: Annotated[
        Problem, Shows("kind", "count", "processes", "matches", "python_line", "frames", "notes")
    ]
    # The rest of the batch that failed. Both are None if the log does not show the compile threads.
    interrupted: list[Entry] | None = None
    not_begun: list[Entry] | None = None
    next: str | None = None  # the command to run
    repro: str | None = None  # and the one that writes a reproducer
    workaround: Workaround | None = None

    @property
    @public
    def process(self) -> str | None:
        """None if it could be any of `processes`."""
        if not (self.problem.process_is_known):
            return None
        return next(iter(self.problem.processes), None)


class Errors(TableResult, Struct, frozen=True):
    """The answer of `errors`."""

    errors: list[FirstCause]
    ended: list[str]  # the processes that a launcher ended because another had failed
    unfinished: Internal[int]
    hints: list[str]


def explain_errors(view: BuildView) -> Errors:
    if not view.has_log:
        raise Error(f"{view.reference} has no log, so whether the run had an error is unknown")
    errors = first_causes(view)
    if view.unread_errors and not errors:
        raise Error(f"whether {view.reference} had an error is unknown", *view.unread_errors)
    hints = view.unread_errors + [hint for error in errors for hint in _hints(view, error)]
    if not errors and any(rank.is_silent for rank in view.ranks):
        hints.append(f"a rank's log has no record of Paddle's, so it may hang: `{view.command('check')}`")
    if not errors and view.totals.unfinished:
        hints.append(
            "a process that is killed prints nothing, as when memory runs out: see `dmesg`, or the "
            f"scheduler's log. Or it is still running. `{view.command('audit')}` names the groups"
        )
    ended = [rank.label for rank in view.ranks if rank.was_ended]
    return Errors(errors, ended, view.totals.unfinished, list(dict.fromkeys(hints)))


def first_causes(view: BuildView) -> list[FirstCause]:
    unfinished: defaultdict[str, list[Entry]] = defaultdict(list)
    if any(failure.kind == "compile" for failure in view.failures):
        for entry in view.unfinished_entries():
            unfinished[entry.process].append(entry)
    return [_explain(view, failure, unfinished) for failure in first_cause_first(view.failures)]


def _explain(view: BuildView, failure: Problem, unfinished: dict[str, list[Entry]]) -> FirstCause:
    error = FirstCause(failure, workaround=suggest(failure, view))
    batch = unfinished[error.process] if error.process and failure.kind == "compile" else []
    if any(entry.stage for entry in batch) and any(match.entry in batch for match in failure.matches):
        blamed = {match.entry.id for match in failure.matches}
        error.interrupted = [e for e in batch if e.stage == "begun" and e.id not in blamed]
        error.not_begun = [e for e in batch if e.stage == "waiting" and e.id not in blamed]
    if not signs.is_installations(error.message):
        error.next, error.repro = _next_command(view, failure), repro_command(view, failure.matches)
    return error


def _next_command(view: BuildView, failure: Problem) -> str | None:
    if failure.is_check:
        return view.command("accuracy")
    if len(failure.matches) == 1 and (entry := failure.matches[0].entry).outline:
        return view.command("lookup", entry.key, "--ops")
    return view.command("trace") if failure.inputs or failure.variables else None


def _hints(view: BuildView, error: FirstCause) -> list[str]:
    failure = error.problem
    if failure.quoted_rank:
        return [f"the launcher quoted only the end of rank {failure.quoted_rank}'s log: ingest its folder"]
    if len(error.processes) > 1:
        return ["the log does not say which process failed: ingest each rank's own log, whole"]
    if error.kind == "kernel" and not error.matches:
        if failure.origin_id is None:
            return [
                "Paddle does not say which kernel failed. The last `Start Run` record would name it: set "
                f"{advice.LAUNCHES.settings[0].value} and CUDA_LAUNCH_BLOCKING=1"
            ]
        return view.advise(advice.FAILED_KERNEL)
    if error.kind != "compile":
        return []
    hints = view.advise(advice.FAILED_GROUP) if len(error.matches) != 1 else []
    if len(error.matches) > 1:
        hints.append("with FLAGS_cinn_compile_thread_num=1, only the group that fails is left open")
    if "default_program(" in error.message and not any(match.kernels for match in error.matches):
        hints += source_hints(view)
    return hints


def facts_of(error: FirstCause) -> list[tuple[str, str | None]]:
    def names(entries: list[Entry] | None) -> str | None:
        return some([entry.short_title for entry in entries or ()], 4) or None

    own = [frame for frame in error.frames if not frame.removeprefix("void ").startswith("std::")]
    frames = [shorten(frame, width() - 14) for frame in own[-_MOST_FRAMES:]]
    return [
        ("interrupted", names(error.interrupted)),
        ("never began", names(error.not_begun)),
        ("printed", f"{error.count:,} times" if error.count > 1 else None),
        ("python", error.python_line),
        *(("" if number else "C++ frames", frame) for number, frame in enumerate(frames)),
        *(("note", note) for note in error.notes),
    ]


def _group_lines(error: FirstCause) -> list[str]:
    if not error.matches:
        return fields([("group", "unknown" if error.kind in ("compile", "kernel", "accuracy") else None)])
    lines = []
    for match in error.matches[:_MOST_ENTRIES]:
        if match.certainty == "candidate":
            lines += labelled(match.entry, "  could be    ")
            continue
        label = "ran as" if error.kind == "accuracy" else "group"
        rows = [
            (label, match.entry.title),
            ("hash", match.hash),
            ("computes", match.description or "unknown"),
        ]
        lines += fields([*rows, ("certainty", match.certainty)])
    more = len(error.matches) - _MOST_ENTRIES
    return lines + fields([("", f"and {more:,} more; --format json has all" if more > 0 else None)])


def _blocks(error: FirstCause) -> list[list[str]]:
    first, *rest = error.message.split("\n")
    # NVRTC's caret must stay below the place that it means.
    message = wrap(first, "  ") + [
        line for text in rest for line in ([f"  {text}"] if "NVRTC" in first else wrap(text.strip(), "  "))
    ]
    where = f" in {' or '.join(error.processes)}" if error.processes else ""
    proof = some([f"{item} ({item.role})" for item in error.evidence], 8)
    return [
        wrap(f"{heading(error.problem)}{where}"),
        message,
        _group_lines(error) + fields([*facts_of(error), ("evidence", proof)]),
    ]


def ended_sentence(ended: list[str]) -> str:
    return f"{some(ended, 6)} did not crash. A launcher sends SIGTERM to the other ranks when one fails."


@text_for(Errors)
def text(result: Errors) -> str:
    if not result.errors:
        unfinished = f", but it ends in {plural(result.unfinished, 'unfinished compilation')}"
        return paragraphs(
            [f"The log shows no error{unfinished if result.unfinished else ''}."],
            remarks("hint", result.hints),
        )
    alike: dict[object, list[FirstCause]] = {}
    for error in result.errors:
        groups = frozenset(match.fingerprint or match.entry.title for match in error.matches)
        alike.setdefault((error.kind, error.message, groups), []).append(error)
    blocks = []
    for first, *others in list(alike.values())[:_MOST_ERRORS]:
        blocks += _blocks(first)
        blocks[-1] += fields(
            [("also in", some([e.process or str(e.evidence[0]) for e in others], 6) or None)]
        )
        blocks[-1] += workaround_lines(first.workaround)
    whole = paragraphs(
        *blocks,
        and_more(len(alike) - _MOST_ERRORS, "error"),
        wrap(ended_sentence(result.ended)) if result.ended else [],
        remarks("hint", result.hints),
        [f"next: {error.next}" for error in result.errors if error.next][:1]
        + [f"repro: {error.repro}" for error in result.errors if error.repro][:1],
    )
    return names_once(
        whole, (m.entry.title for e in result.errors for m in e.matches if m.certainty != "candidate")
    )


@table_for(Errors)
def table(result: Errors) -> Table:
    rows = [
        (
            error.kind,
            error.process,
            error.problem.headline,
            error.count,
            *((match.entry.title, match.certainty, match.description) if match else (None, None, None)),
            str(error.evidence[0]),
        )
        for error in result.errors
        for match in [*error.matches] or (None,)
    ]
    return Table(
        ("kind", "process", "message", "count", "group", "certainty", "description", "evidence"), rows
    )


def command(view: BuildView) -> TableAnswer:
    """Why did it stop, and in which group?

    Gives the first cause in each process, not the errors that follow from it. Exits with 1 if there is one.

    \b
    Example:
      cinncache errors samples/crash.log
    """
    result = explain_errors(view)
    return TableAnswer(result, fails=bool(result.errors))
