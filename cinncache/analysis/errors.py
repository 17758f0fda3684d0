"""Why did it stop, and in which group?"""

from collections import defaultdict
from typing import ClassVar

from msgspec import Struct

from cinncache import advice
from cinncache.analysis.gaps import source_hints
from cinncache.analysis.lookup.remarks import repro_command
from cinncache.catalog.views import BuildView
from cinncache.errors import Error
from cinncache.model.entries import Entry
from cinncache.model.failures import Failure, Kind
from cinncache.model.links import Evidence, each_line_once
from cinncache.model.matches import Match


class FirstCause(Struct):
    KEYS: ClassVar = (
        *("kind", "message", "count", "process", "processes", "matches", "interrupted", "not_begun"),
        *("python_line", "frames", "notes", "evidence", "next", "repro"),
    )

    failure: Failure
    kind: Kind
    message: str
    count: int
    process: str | None  # None if it could be any of `processes`
    processes: list[str]
    matches: list[Match]
    python_line: str | None
    frames: list[str]
    notes: list[str]
    evidence: list[Evidence]
    # The rest of the batch that failed. Both are None if the log does not show the compile threads.
    interrupted: list[Entry] | None = None
    not_begun: list[Entry] | None = None
    next: str | None = None  # the command to run
    repro: str | None = None  # and the one that writes a reproducer


class Errors(Struct, frozen=True):
    """The answer of `errors`."""

    KEYS: ClassVar = ("errors", "ended", "hints")

    errors: list[FirstCause]
    ended: list[str]  # the processes that a launcher ended because another had failed
    unfinished: int
    hints: list[str]


def explain_errors(view: BuildView) -> Errors:
    if not any(item.kind == "log" for item in view.inputs):
        raise Error(f"{view.reference} has no log, so whether the run had an error is unknown")
    errors = first_causes(view)
    if view.unread_errors and not errors:
        raise Error(f"whether {view.reference} had an error is unknown", *view.unread_errors)
    hints = view.unread_errors + [hint for error in errors for hint in _hints(view, error)]
    if not errors and view.totals.unfinished:
        hints.append(
            "a process that is killed prints nothing, as when memory runs out: see `dmesg`, or the "
            f"scheduler's log. Or it is still running. `{view.command('audit')}` names the groups"
        )
    ended = [rank.label for rank in view.ranks if rank.was_ended]
    return Errors(errors, ended, view.totals.unfinished, list(dict.fromkeys(hints)))


def in_order_of_blame(failures: list[Failure]) -> list[Failure]:
    """By process. When one rank fails, others fail while they wait for it, and those errors are `fatal`."""
    by_process: defaultdict[tuple[str, ...], list[Failure]] = defaultdict(list)
    for failure in failures:
        by_process[tuple(failure.processes)].append(failure)
    return [f for own in sorted(by_process.values(), key=lambda own: own[0].kind == "fatal") for f in own]


def first_causes(view: BuildView) -> list[FirstCause]:
    unfinished: defaultdict[str, list[Entry]] = defaultdict(list)
    if any(failure.kind == "compile" for failure in view.failures):
        for entry in view.unfinished_entries():
            unfinished[entry.process].append(entry)
    return [_explain(view, failure, unfinished) for failure in in_order_of_blame(view.failures)]


def _explain(view: BuildView, failure: Failure, unfinished: dict[str, list[Entry]]) -> FirstCause:
    process = failure.processes[0] if failure.process_is_known and failure.processes else None
    error = FirstCause(
        *(
            failure,
            failure.kind,
            failure.message or failure.headline,
            failure.count,
            process,
            failure.processes,
        ),
        *(
            failure.matches,
            failure.python_line,
            failure.frames,
            failure.notes,
            each_line_once(failure.evidence),
        ),
    )
    batch = unfinished[process] if process and failure.kind == "compile" else []
    if any(entry.stage for entry in batch) and any(match.entry in batch for match in failure.matches):
        blamed = {match.entry.id for match in failure.matches}
        error.interrupted = [e for e in batch if e.stage == "begun" and e.id not in blamed]
        error.not_begun = [e for e in batch if e.stage == "waiting" and e.id not in blamed]
    error.next, error.repro = _next_command(view, failure), repro_command(view, failure.matches)
    return error


def _next_command(view: BuildView, failure: Failure) -> str | None:
    if failure.is_check:
        return view.command("accuracy")
    if len(failure.matches) == 1 and (entry := failure.matches[0].entry).outline:
        return view.command("lookup", entry.key, "--ops")
    return view.command("trace") if failure.inputs or failure.variables else None


def _hints(view: BuildView, error: FirstCause) -> list[str]:
    failure = error.failure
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
