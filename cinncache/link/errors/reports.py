"""Gives each print of an error to its processes, and folds the errors that follow from it into the first."""

import os
import re
from collections import defaultdict

from msgspec import Struct

from cinncache.link.errors import signs
from cinncache.link.inputs import Incident, Input, Process
from cinncache.link.processes.identity import stream_name

_RANKS_OWN_FILE = re.compile(r"workerlog\.\d+(?:\.\w+)?")
_MOST_CAUSES_TRIED = 8
_COMPARED_CHARACTERS = 60


class ErrorReport(Struct):
    """One print of an error."""

    incident: Incident
    item: Input
    suspects: list[Process]
    certain: bool
    is_copy: bool  # a launcher's console or a paste, which may repeat what a rank's log has
    following: "list[ErrorReport]" = []

    @property
    def form(self) -> str:
        return self.incident.alarm.form if self.incident.alarm else "executor"

    @property
    def is_from_device(self) -> bool:
        return bool(self.incident.alarm and self.incident.alarm.is_from_device)

    @property
    def message(self) -> str:
        printed = self.incident.alarm or self.incident.raised
        return printed.message if printed else ""


def reports_of(inputs: list[Input], processes: list[Process]) -> list[ErrorReport]:
    owners = {id(log): process for process in processes for log in (*process.logs, *process.copies)}
    copied = {id(log) for process in processes for log in process.copies}
    reports = []
    for item in inputs:
        may_be_paste = len(inputs) > 1 and not _RANKS_OWN_FILE.fullmatch(os.path.basename(item.label))
        for incident in item.sorted.incidents:
            logs = [item.sorted.logs[number] for number in incident.suspects]
            suspects = list({owners[id(log)].label: owners[id(log)] for log in logs}.values())
            is_copy = incident.quoted_rank is not None or any(id(log) in copied for log in logs)
            report = ErrorReport(incident, item, suspects, incident.certain or len(suspects) == 1, is_copy)
            if may_be_paste and all(p.is_idle and not p.has_headers for p in suspects):
                _place_paste(report, processes)
            elif incident.quoted_rank:  # another rank than the one that the console shows
                report.suspects, report.certain = [], False
            reports.append(report)
    return reports


def _place_paste(report: ErrorReport, processes: list[Process]) -> None:
    """An error in a file of its own. Signals and device assertions go to stdout, which may be kept apart."""
    alarm, active = report.incident.alarm, [process for process in processes if not process.is_idle]
    report.is_copy = True
    if not alarm:
        report.suspects, report.certain = active, False
        return
    logged = [process for process in processes if process.has_headers]
    owners = [p for p in logged if p.logs[0].thread == alarm.pid] or [
        p for p in logged if stream_name(p.logs[0].file) == stream_name(report.item.label)
    ]
    if len(owners) == 1:
        report.suspects, report.certain = owners, True
    elif alarm.form != "exception" and active:  # any other program's traceback may lie in the folder
        report.suspects, report.certain = active, False


def first_causes(reports: list[ErrorReport]) -> list[ErrorReport]:
    """Each has the others in its `following`. An exception that the program caught is left out."""

    def order(report: ErrorReport) -> tuple[bool, ...]:
        """Stdout is buffered, so an assertion may stand below the errors that it caused, or elsewhere.

        pytest prints a test's exception above what the test logged.
        """
        is_stdout = not any(log.thread for log in report.item.sorted.logs[:1])
        return not report.is_from_device, report.form == "test", report.is_copy, is_stdout

    causes: list[ErrorReport] = []
    by_process: defaultdict[object, list[ErrorReport]] = defaultdict(list)
    for report in sorted(reports, key=order):
        keys: list[object] = [process.label for process in report.suspects]
        keys = keys or [(report.item.label, report.incident.quoted_rank)]
        earlier = [cause for key in keys for cause in by_process[key][-_MOST_CAUSES_TRIED:]]
        earlier.sort(key=lambda cause: (cause.item is report.item, cause.incident.line), reverse=True)
        if cause := next((cause for cause in earlier if _follows_from(report, cause)), None):
            cause.following.append(report)
        elif not (report.form == "exception" and report.incident.went_on):
            causes.append(report)
            for key in keys:
                by_process[key].append(report)
    return causes


def _follows_from(later: ErrorReport, cause: ErrorReport) -> bool:
    if later.is_from_device:
        return False
    on_device = cause.is_from_device or signs.is_sticky(cause.message)
    if signs.may_be_late(later.message) and on_device:
        return True
    if later.form == "test":
        if signs.is_wrapper(later.message):
            return cause.form == "compile"
        text = cause.message.partition("\n")[0].partition(": ")[2]
        return (
            cause.form != "test"
            and text[:_COMPARED_CHARACTERS] in later.message
            and bool(text or not cause.message)
        )
    if later.item is cause.item and later.incident.line < cause.incident.line and not cause.is_from_device:
        return False
    if signs.is_wrapper(later.message):
        return cause.form == "compile" and not (signs.is_wrapper(cause.message) and cause.incident.went_on)
    alarm, is_last = later.incident.alarm, not cause.incident.went_on
    if not alarm:
        return False
    lacks_message = not cause.message and not cause.following and not cause.incident.mismatch
    forms = {report.form for report in (cause, *cause.following)}
    is_dying = on_device or (is_last and not forms.isdisjoint(("compile", "check", "terminate", "signal")))
    match alarm.form:
        case "signal":
            return is_dying or (is_last and signs.is_sigterm(later.message))
        case "terminate":
            has_no_text = later.message.startswith("terminate called") or signs.is_at_exit([later.message])
            return is_dying or lacks_message or (is_last and (has_no_text or cause.form == "executor"))
        case "exception":
            return is_dying or alarm.is_chained or (lacks_message and not later.incident.went_on)
        case "compile":  # the record's exception again, as Python shows it
            return alarm.is_chained or (
                is_dying and cause.incident.thread is not None and not later.incident.thread
            )
    return False
