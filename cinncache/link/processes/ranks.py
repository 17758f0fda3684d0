"""Which processes a build shows, with those ranks whose logs are silent or missing."""

import os
from collections import Counter, defaultdict
from collections.abc import Container
from itertools import pairwise

from cinncache.link.inputs import Input, Process
from cinncache.model.builds import Notice, Rank
from cinncache.readers.logs.file_names import rank_in
from cinncache.readers.records.starts import CINN_START, Start


def job_of(item: Input) -> tuple[str, str] | None:
    """What the paths of one job's rank logs have in common."""
    found = rank_in(item.label)
    return (found[0], found[2]) if found and item.kind == "log" else None


def starts_cinn(process: Process) -> bool:
    return any(start.marker == CINN_START for _, start in process.events_of(Start))


def ranks_of(
    inputs: list[Input], processes: list[Process], failed: Container[str], ended: Container[str]
) -> list[Rank]:
    """The processes that did something. A log in which none did is still the log of one."""
    active = [
        p for p in processes if not p.is_idle or starts_cinn(p) or p.label in failed or p.label in ended
    ]
    active = [process for process in active if process.has_headers or not process.logs[0].is_torn]
    shown = {log.input for process in active for log in (*process.logs, *process.copies)}
    quiet = {
        p.logs[0].input: p for p in reversed(processes) if p.has_headers and p.logs[0].input not in shown
    }
    active += [process for position, process in quiet.items() if not inputs[position].sorted.from_launcher]
    jobs = {job_of(item) for item in inputs if not item.is_silent} - {None}
    sharing = Counter(process.logs[0].input for process in active)
    ranks = []
    for process in active:
        item = inputs[process.logs[0].input]
        is_silent = (
            item.is_silent and job_of(item) in jobs and process.is_idle and process.label not in failed
        )
        time = item.last_record if sharing[process.logs[0].input] == 1 else None
        time = time or next(reversed(process.logs[0].last_times), None)
        ranks.append(Rank(process.label, item.label, process.label in ended, is_silent, time))
    same_name = Counter(os.path.basename(item.label) for item in inputs)
    for position, item in enumerate(inputs):
        if position not in shown and position not in quiet and job_of(item) in jobs:
            name = os.path.basename(item.label)
            label = f"{name if same_name[name] == 1 else item.label}#1"
            ranks.append(Rank(label, item.label, False, item.is_silent, item.last_record))
    return ranks


def missing_ranks(inputs: list[Input]) -> list[Notice]:
    """A warning for each gap in the ranks' numbers."""
    numbers: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
    for item in inputs:
        if item.kind == "log" and (found := rank_in(item.label)):
            numbers[found[0], found[2]].add(found[1])
    notices = []
    for (start, end), own in numbers.items():
        for before, after in pairwise(sorted(own)):
            if after - before > 1:
                others = f", and so are those up to rank {after - 1}" if after - before > 2 else ""
                notices.append(
                    Notice(f"{start}{before + 1}{end}", None, f"this rank's log is missing{others}")
                )
    return notices
