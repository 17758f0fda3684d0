"""A build's incidents to errors: each first cause once, with its process, its kind and its group."""

from msgspec import Struct

from cinncache.link.errors import signs
from cinncache.link.errors.culprits import Culprits, link_checks
from cinncache.link.errors.failed_ops import Dumps, add_check, add_executor_records
from cinncache.link.errors.reports import ErrorReport, first_causes, reports_of
from cinncache.link.inputs import Input, Process
from cinncache.link.processes.incidents import CHECK_OP, assertion_site
from cinncache.model.entries import Entry
from cinncache.model.links import Evidence
from cinncache.model.problems import Kind, Problem
from cinncache.public import Internal

_MOST_FOLLOWING = 8


class Errors(Struct, frozen=True):
    failures: Internal[list[Problem]]
    ended: set[str]  # the processes that a launcher ended because another had failed


def derive_errors(inputs: list[Input], processes: list[Process], entries: list[Entry]) -> Errors:
    """Each failure once, though a launcher's console or a pasted error may tell it again."""
    causes = first_causes(reports_of(inputs, processes))
    if not causes:
        return Errors([], set())
    ended = _ended_by_launcher(causes)
    dumps, culprits = {process.label: Dumps(process) for process in processes}, Culprits(entries)
    described = [
        (cause, _describe(cause, [dumps[process.label] for process in cause.suspects], culprits))
        for cause in causes
        if id(cause) not in ended
    ]
    failures = _merge_repeats([failure for cause, failure in described if not cause.is_copy])
    printed = {_gist(failure) for failure in failures} | {
        ("check", failure.name, None) for failure in failures
    }
    # A launcher quotes only the end of a log, which may hold only a later error.
    printed |= {("error", e.message) for cause in causes if not cause.is_copy for e in cause.following}
    for failure in _merge_repeats([failure for cause, failure in described if cause.is_copy]):
        if _gist(failure) not in printed:
            failures.append(failure)
    link_checks(failures, entries)
    return Errors(failures, {p.label for cause in ended.values() if cause.certain for p in cause.suspects})


def _ended_by_launcher(causes: list[ErrorReport]) -> dict[int, ErrorReport]:
    """Each SIGTERM of a process that ran beside one with another error. A later run in its log did not."""
    failed = [cause for cause in causes if not signs.is_sigterm(cause.message)]

    def ran_beside(ended: ErrorReport, other: ErrorReport) -> bool:
        started = min((process.logs[0].first_line for process in ended.suspects), default=0)
        return other.item is not ended.item or started < other.incident.line

    return {
        id(cause): cause
        for cause in causes
        if signs.is_sigterm(cause.message) and any(ran_beside(cause, other) for other in failed)
    }


def _describe(report: ErrorReport, suspects: list[Dumps], culprits: Culprits) -> Problem:
    incident, labels = report.incident, [suspect.label for suspect in suspects]
    failure = Problem("fatal", [], labels, report.certain, count=incident.count)
    failure.quoted_rank, host = incident.quoted_rank, None
    if incident.alarm:
        failure.evidence.append(Evidence(report.item.label, incident.line, "error"))
    else:
        host = add_executor_records(failure, incident, report.item, suspects)
    _add_following(failure, report)
    was_compiling = bool(incident.alarm and culprits.open_batches(report))
    failure.kind = kind_of(failure, report, was_compiling=was_compiling)
    failure.notes = notes_on(failure, report)
    if failure.is_check:
        add_check(failure, incident, report.item, suspects)
    elif failure.kind == "compile":
        culprits.link_compile(failure, report)
    elif failure.kind == "kernel":
        culprits.link_kernel(
            failure, host, is_late=report.form != "sanitizer" and signs.is_sticky(failure.message or "")
        )
    return failure


def _add_following(failure: Problem, report: ErrorReport) -> None:
    """A later error may have what the cause lacks: the message, the frames or the line of Python."""
    for printed in (report, *report.following[:_MOST_FOLLOWING]):
        alarm, is_late = printed.incident.alarm, printed is not report and signs.is_sticky(printed.message)
        if printed is not report:
            failure.evidence.append(
                Evidence(printed.item.label, printed.incident.line, "follows" if failure.message else "error")
            )
        failure.message = failure.message or printed.message or None
        if alarm and not is_late:
            failure.python_line = failure.python_line or alarm.python_line
            # The abort after an exception has the frames of the abort, and not of what was thrown.
            if printed is report or not (report.form == "compile" or signs.is_at_exit(alarm.frames)):
                failure.frames = failure.frames or list(alarm.frames)


def _gist(failure: Problem) -> tuple[object, ...]:
    if failure.is_check:
        return "check", failure.name, failure.index
    return "error", assertion_site(failure.message or "") or (failure.op, failure.origin_id)


def _merge_repeats(failures: list[Problem]) -> list[Problem]:
    """One failure's text appears twice or more, and a program that catches it may fail again."""
    merged: dict[tuple[object, ...], list[Problem]] = {}
    for failure in failures:
        place = (failure.evidence[0].file, *failure.processes, *(match.entry.id for match in failure.matches))
        twins = merged.setdefault((place, *_gist(failure)), [])
        if failure.is_check and failure.name and failure.index is not None:
            twins += merged.pop((place, "check", failure.name, None), [])  # known by its warning alone
        twin = next(
            (
                t
                for t in twins
                if None in (t.origin_id, failure.origin_id) or t.origin_id == failure.origin_id
            ),
            None,
        )
        if not twin:
            twins.append(failure)
            continue
        is_new = not failure.is_executors or None not in (twin.instruction, failure.instruction)
        if is_new:
            twin.count += failure.count
        for field in Problem.__struct_fields__:
            if getattr(twin, field) is None:
                setattr(twin, field, getattr(failure, field))
    distinct = [failure for twins in merged.values() for failure in twins]
    # Of several checks that failed at once, the error names one, and not which warning was its own.
    unplaced = {f.evidence[0].file for f in distinct if f.name and f.instruction is None}
    distinct = [f for f in distinct if f.name or not f.is_check or f.evidence[0].file not in unplaced]
    return sorted(distinct, key=lambda failure: (failure.evidence[0].file, failure.evidence[0].line))


def kind_of(failure: Problem, report: ErrorReport, *, was_compiling: bool) -> Kind:
    message = failure.message or ""
    texts = [message, *failure.frames]
    if failure.name or report.incident.mismatch or failure.op == CHECK_OP:
        return "accuracy"
    if report.form == "compile" or signs.is_wrapper(message):
        return "compile"
    if report.is_from_device:
        return "kernel" if " in fn_" in message else "op"
    if report.form == "exception" or signs.is_sigterm(message) or signs.is_at_exit(texts):
        return "fatal"
    if signs.runs_kernel([failure.op or "", *texts]) and not was_compiling:
        return "kernel"
    if report.form == "executor":
        is_ops = failure.op or signs.is_paddles(message) or signs.is_sticky(message)
        return "op" if is_ops else "fatal"
    if signs.lies_in_cinn(texts) or (was_compiling and report.form != "test"):
        return "compile"
    return "op" if report.form == "test" and signs.is_paddles(message) else "fatal"


def notes_on(failure: Problem, report: ErrorReport) -> list[str]:
    message, notes = failure.message or "", []
    if signs.is_wrapper(message):
        notes.append(
            "This only says that a compile thread failed. The log lacks the E record with the cause."
        )
    if signs.lacks_file(message):
        notes.append(
            "A library or header is missing, so the installation is at fault and not any group. "
            "Check that CUDA and Paddle are installed whole, and LD_LIBRARY_PATH."
        )
    elif signs.is_installations(message):
        notes.append(
            "NVRTC failed in a header, so the group's code is not at fault. "
            "Check that CUDA's headers are those of this NVRTC."
        )
    if "op [cinn_op." in message:
        notes.append("CINN left one of its own ops outside a group, and Paddle has no kernel for it.")
    late = next((later for later in report.following if signs.is_sticky(later.message)), None)
    if not report.is_from_device and (signs.may_be_late(message) or (late and not failure.is_check)):
        notes.append(
            "CUDA reports a kernel's fault at a later call, so an earlier kernel may be the cause. "
            "With CUDA_LAUNCH_BLOCKING=1 or FLAGS_check_cuda_error=1, it is reported "
            "at the kernel that failed."
        )
    elif late:
        where = late.incident.raised.python_line if late.incident.raised else None
        notes.append(f"The CUDA error {f'at {where}' if where else 'that follows'} only surfaced there.")
    if signs.is_at_exit(text for later in (report, *report.following) for text in _texts(later)):
        notes.append(
            "CINN then failed to unload its modules at exit. "
            "That is a result of the first error, not a fault of CINN."
        )
    if signs.is_sigterm(message):
        notes.append("This is no crash: something else ended the process, such as a launcher or a scheduler.")
    return notes


def _texts(report: ErrorReport) -> list[str]:
    return [report.message, *(report.incident.alarm.frames if report.incident.alarm else ())]
