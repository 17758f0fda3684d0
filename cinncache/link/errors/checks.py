"""Links each failed accuracy check to the group that it names, and so to the kernel that ran."""

from collections import defaultdict

from cinncache.model.entries import Entry
from cinncache.model.failures import Failure
from cinncache.model.matches import Match
from cinncache.model.resolution import EntriesInMemory, resolve_name


def link_checks(failures: list[Failure], entries: list[Entry]) -> None:
    """Sets the `matches` of each check. A counter name means something only in the process that failed."""
    checks = [failure for failure in failures if failure.name]
    by_process: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in entries if checks else ():
        by_process[entry.process].append(entry)
    failed = {process for check in checks for process in check.processes}
    indexes = {process: EntriesInMemory(by_process[process]) for process in failed}
    for check in checks:
        name = check.name or ""
        check.name_may_be_cut = check.name_may_be_cut and any(
            group.name != name and (group.name or "").startswith(name)
            for entry in entries
            for group in entry.served
        )
        check.matches = [
            match
            for process in check.processes
            for match in resolve_name(indexes[process], name)
            if not _came_later(match, check)
        ]
        if check.name_may_be_cut or not check.process_is_known:
            for match in check.matches:
                match.start = "candidate"


def _came_later(match: Match, check: Failure) -> bool:
    """A kernel is compiled before it runs, so a cache record below the failure is of a later run.

    That does not hold for an IR dump: stdout is buffered.
    """
    if match.group and match.group.has_record:
        record = match.group.link.evidence[0]
    elif match.entry.state != "seen":
        record = match.entry.link.evidence[0]
    else:
        return False
    return record.file == check.evidence[0].file and record.line > check.evidence[0].line
