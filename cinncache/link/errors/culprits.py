"""Links an error to the group that it happened in."""

import re
from collections import defaultdict

from msgspec import Struct

from cinncache.ir.names import parse_kernel_name, without_companion
from cinncache.link.errors import signs
from cinncache.link.errors.reports import ErrorReport
from cinncache.link.inputs import Compilation, Process, ThreadLog
from cinncache.model.entries import Entry, Kernel
from cinncache.model.links import Certainty, Evidence
from cinncache.model.matches import EntriesInMemory, Match, entries_of_host, resolve_name
from cinncache.model.problems import Problem
from cinncache.readers.facts import Fact
from cinncache.readers.records.cache import (
    Batch,
    CompileTime,
    Construct,
    GroupCount,
    HashKey,
    Insert,
    Lowering,
)
from cinncache.readers.records.starts import EXECUTOR_START, Start

# With no other records, a crash belongs to the lowering only this soon after the groups are counted.
_LINES_AFTER_COUNT = 60
_NAME = re.compile(r"(?<!\w)fn_\w+")
_MOST_QUOTED_PLACES = 4
_QuotedLine = tuple[Entry, Kernel, int]  # and a line of the kernel, from 0


class OpenBatch(Struct, frozen=True):
    """Groups that were walked, and for which no result was inserted."""

    entries: list[Entry]
    begun: list[tuple[Entry, Compilation]]  # and not ended
    is_sure: bool  # no record of it is known to be lost, or to be another process's


def open_batch(process: Process, entries: list[Entry], file: str, line: int) -> OpenBatch | None:
    """`entries` are the process's. A line of another file than its log stands for the log's end."""
    for log in reversed(process.logs):
        until = line if log.file == file else None
        if (start := _start_of_open_batch(log, until)) is None:
            continue
        own = [entry for entry in entries if entry.link.evidence and entry.link.evidence[0].file == log.file]
        lines = range(start, (until or 1 << 62) + 1)
        walked = [entry for entry in own if any(line in lines for line in _walked_at(entry))]
        waiting = [entry for entry in walked if entry.state in ("unfinished", "seen")]
        if walked and not waiting:  # they were compiled after all
            continue
        by_host = {entry.title: entry for entry in waiting}
        works = [work for work in log.compilations if work.line in lines]
        # A thread that fails takes no other group, but it may in a later batch, if the program goes on.
        last = {thread: work for work in works for thread in work.threads}
        begun = [
            (by_host[work.host], work)
            for work in works
            if work.host in by_host and not work.ended_at and all(last[own] is work for own in work.threads)
        ]
        return OpenBatch(waiting, begun, not (log.is_damaged or log.interleaved))
    return None


def _walked_at(entry: Entry) -> list[int]:
    """A hash that failed to compile is walked again if the program tries again."""
    again = entry.served if entry.state in ("unfinished", "seen") else []
    return [entry.link.evidence[0].line, *(g.link.evidence[0].line for g in again if g.has_record)]


def _start_of_open_batch(log: ThreadLog, until: int | None) -> int | None:
    start: int | None = None
    last: Fact | None = None
    for event in log.events:
        if until is not None and event.line > until:
            break
        match event:
            case Insert() | CompileTime() | Batch(new=0) | GroupCount(groups=0):
                start = None
            case Start() if event.marker.startswith(EXECUTOR_START):
                start = None
            case GroupCount():
                start, last = event.line, event
            case Construct() | HashKey() | Batch() | Lowering():
                start, last = start or event.line, event
    is_long_ago = isinstance(last, GroupCount) and (until or 1 << 62) - last.line > _LINES_AFTER_COUNT
    return None if is_long_ago else start


class Culprits:
    def __init__(self, entries: list[Entry]) -> None:
        self._by_process: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._by_process[entry.process].append(entry)
        self._only_code = [entry for entry in entries if entry.thread is None and entry.state == "seen"]

    def open_batches(self, report: ErrorReport) -> list[OpenBatch]:
        """One for each suspect that was compiling."""
        place = (report.item.label, report.incident.line)
        found = (open_batch(p, self._by_process[p.label], *place) for p in report.suspects)
        return [batch for batch in found if batch]

    def link_kernel(self, failure: Problem, host: str | None, *, is_late: bool) -> None:
        """`host` is that of the `jit_kernel` op which failed."""
        is_sure = failure.process_is_known and not is_late
        entries = [entry for process in failure.processes for entry in self._by_process[process]]
        found = entries_of_host(EntriesInMemory(entries), host) if host else _named(failure, entries)
        found = found or _named(failure, self._only_code)
        failure.matches = [Match(entry, "exact" if is_sure else "candidate") for entry in found]

    def link_compile(self, failure: Problem, report: ErrorReport) -> None:
        """By a name in the message, else by the code that NVRTC quotes, else by the groups left open."""
        batches = self.open_batches(report)
        by_thread, is_singled_out = _by_thread(batches, report)
        own = [entry for process in failure.processes for entry in self._by_process[process]]
        possible = [entry for batch in batches for entry in batch.entries] or [
            entry for entry in own if entry.state in ("unfinished", "seen")
        ]
        possible = list({entry.id: entry for entry in (*possible, *self._only_code)}.values())
        places = _quoted_places(failure, possible)
        quoted = list({entry.id: entry for entry, _, _ in places}.values())
        certainty: Certainty = "inferred"
        if found := _named(failure, possible) or _named(failure, own):
            certainty = "exact"
        elif is_singled_out and (by_thread[0] in quoted or not by_thread[0].has_code or not quoted):
            found = by_thread
        elif quoted:
            # The line may also be in a group whose code the inputs lack.
            found = [entry for entry in by_thread if entry in quoted or not entry.kernels] or quoted
            found = found if any(entry in quoted for entry in found) else quoted
        else:
            found, certainty = by_thread, "candidate"
        if len(found) > 1 or not (failure.process_is_known or certainty == "exact"):
            certainty = "candidate"
        failure.matches = [Match(entry, certainty, ends_at_entry=True) for entry in found]
        begun = [work for batch in batches for entry, work in batch.begun if found == [entry]]
        failure.evidence += [Evidence(found[0].evidence[0].file, work.line, "lowering") for work in begun]
        _add_places(failure, [place for place in places if place[0] in found])


def _by_thread(batches: list[OpenBatch], report: ErrorReport) -> tuple[list[Entry], bool]:
    """The groups that may have failed, and whether that singles one out.

    An E record bears the id of the thread that began the batch. That thread reports its own failure at once,
    and another's only when it has no group left. An F record bears the id of the thread that failed.
    """
    begun = [pair for batch in batches for pair in batch.begun]
    own = [entry for entry, work in begun if report.incident.thread in work.threads]
    if len(own) == 1:
        return own, True
    if begun:
        is_sure = len(batches) == 1 and batches[0].is_sure
        # An F record or a signal may come from a thread that has no group, such as the one that waits.
        is_workers = report.form == "compile" or report.incident.thread is None
        if is_sure:
            return [entry for entry, _ in begun], len(begun) == 1 and is_workers
    entries = [entry for batch in batches for entry in batch.entries]
    return [entry for entry in entries if entry.stage != "done"], False


def _named(failure: Problem, entries: list[Entry]) -> list[Entry]:
    names = dict.fromkeys(_NAME.findall(failure.message or ""))
    index = EntriesInMemory(entries if names else ())
    found = []
    for name in names:
        kernel = parse_kernel_name(name)
        for host in kernel.owners if kernel else [without_companion(name)]:
            found += entries_of_host(index, host) or index.with_group(host)
    return list({entry.id: entry for entry in found}.values())


def _quoted_places(failure: Problem, entries: list[Entry]) -> list[_QuotedLine]:
    """NVRTC's line numbers count includes that a dump leaves out, so only the text can be joined."""
    found = signs.diagnostics(failure.message or "")
    quoted = {item.quoted for item in found if item.quoted and item.file == signs.GENERATED}
    places = [
        (entry, kernel, number)
        for entry in (entries if quoted else ())
        for kernel in entry.kernels
        for number, line in enumerate((kernel.source or "").split("\n"))
        if line.strip() in quoted
    ]
    lines_in: defaultdict[int, set[str]] = defaultdict(set)
    for entry, kernel, number in places:
        lines_in[entry.id].add((kernel.source or "").split("\n")[number].strip())
    most = max(map(len, lines_in.values()), default=0)
    return [place for place in places if len(lines_in[place[0].id]) == most]


def _add_places(failure: Problem, places: list[_QuotedLine]) -> None:
    for _, kernel, number in places[:_MOST_QUOTED_PLACES]:
        failure.notes.append(f"NVRTC quotes line {number + 1} of the kernel {kernel.name}")
        if start := kernel.source_at:
            failure.evidence.append(Evidence(start.file, start.line + number, "quoted line"))


def link_checks(failures: list[Problem], entries: list[Entry]) -> None:
    """Sets the `matches` of each check. A counter name means something only in the process that failed."""
    checks = [failure for failure in failures if failure.name]
    by_process: defaultdict[str, list[Entry]] = defaultdict(list)
    if checks:
        for entry in entries:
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


def _came_later(match: Match, check: Problem) -> bool:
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
