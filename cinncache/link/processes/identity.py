"""Decides which logged threads, across a build's inputs, are one process."""

import os
import re
from collections import Counter, defaultdict

from cinncache.ir.names import name_before
from cinncache.link.inputs import Input, Process, ThreadLog
from cinncache.link.processes.ranks import starts_cinn
from cinncache.readers.facts import Event
from cinncache.readers.records.cache import Construct, FuncName, HashKey, Insert
from cinncache.readers.records.ir_dumps import KernelCall
from cinncache.readers.records.starts import GLOG_START, Start

_STREAM_WORD = re.compile(r"(?:std)?(?:out|err)|output|error|log|txt|gz|xz|bz2|zst|[oe](?:[0-9]+)?")


def identify(inputs: list[Input]) -> list[Process]:
    """The processes of a build, each with a label that is unique in it."""
    for position, item in enumerate(inputs):
        for log in item.sorted.logs:
            log.file, log.input = item.label, position
    processes = _join_stdout(_join_threads(_without_copies(inputs)), inputs)
    same_name = Counter(os.path.basename(item.label) for item in inputs)
    numbers: Counter[str] = Counter()
    for process in sorted(processes, key=lambda process: process.is_idle):
        label = process.logs[0].file
        label = os.path.basename(label) if same_name[os.path.basename(label)] == 1 else label
        numbers[label] += 1
        process.label = f"{label}#{numbers[label]}"
    return processes


def _names(logs: list[ThreadLog], *kinds: type[Event]) -> set[str]:
    events = (event for log in logs for event in log.events_of(*kinds))
    return {
        getattr(event, "name", None) or getattr(event, "host_function", None) or "" for event in events
    } - {""}


def _hosts(process: Process) -> set[str]:
    """Every name that one of its host functions could have."""
    return _names(process.logs, Construct, FuncName, Insert)


def _without_copies(inputs: list[Input]) -> list[Process]:
    """A launcher copies rank 0 to the console. The fullest copy stands; on a tie, the rank's own file."""

    def preference(log: ThreadLog) -> tuple[int, bool, int, int, int]:
        item = inputs[log.input]
        return -log.records, item.sorted.from_launcher, len(item.sorted.logs), -len(log.events), -item.lines

    logs = [log for item in inputs for log in item.sorted.logs]
    by_record: defaultdict[tuple[int | None, str], list[Process]] = defaultdict(list)
    kept: dict[int, Process] = {}
    for log in sorted(logs, key=preference):
        times = sorted(filter(None, {log.first_time, *log.last_times}))
        originals = (process for time in times for process in by_record[log.thread, time])
        if original := next((p for p in originals if _is_copy(log, p.logs[0])), None):
            original.copies.append(log)
            continue
        kept[id(log)] = process = Process([log])
        for time in times:
            by_record[log.thread, time].append(process)
    return [kept[id(log)] for log in logs if id(log) in kept]


def _is_copy(log: ThreadLog, original: ThreadLog) -> bool:
    def hashes(log: ThreadLog) -> set[str]:
        return {getattr(event, "fusion_hash", "") for event in log.events} - {""}

    return log.input != original.input and hashes(log) <= hashes(original)


def _join_threads(processes: list[Process]) -> list[Process]:
    """The cache is per thread, but the counters in names, and `Compiling subgraph`, are per process."""
    joined: list[Process] = []
    for process in processes:
        (log,) = process.logs
        owners = []
        if _may_be_second_thread(log):
            earlier = [p for p in joined[-64:] if p.logs[0].input == log.input and not p.is_idle]
            owners = [p for p in earlier if _continues(log, p)]
        if len(owners) == 1:
            owners[0].logs.append(log)
        else:
            joined.append(process)
    return joined


def _may_be_second_thread(log: ThreadLog) -> bool:
    return not any(start.decisive or start.marker == GLOG_START for start in log.events_of(Start))


def _continues(log: ThreadLog, process: Process) -> bool:
    if any(other.thread == log.thread for other in process.logs):
        return False
    if names := _names([log], Construct):
        earlier = _names(process.logs, Construct)
        return names.isdisjoint(earlier) and any(name_before(name) in earlier for name in names)
    return starts_cinn(process) and not log.interleaved and bool(log.events_of(HashKey))


def _join_stdout(processes: list[Process], inputs: list[Input]) -> list[Process]:
    """IR dumps with no record among them join the only logged process that they can belong to."""
    logged = [p for p in processes if p.has_headers and not p.is_idle]
    logged = logged or [p for p in processes if p.has_headers]
    joined = []
    alone: dict[tuple[str, int], Process] = {}
    for process in processes:
        log = process.logs[0]
        owners = []
        if log.thread is None and not _hosts(process) and (log.trace or log.events):
            calls = _names([log], KernelCall)
            owners = [p for p in logged if p.logs[0].input != log.input and _lacks_dumps(p)]
            owners = [p for p in owners if calls <= _hosts(p) or not _hosts(p)]
            for place_of in (stream_name, os.path.dirname):
                beside = [p for p in owners if place_of(p.logs[0].file) == place_of(log.file)]
                owners = beside or owners
        if len(owners) == 1:
            owners[0].logs.append(log)
        elif (first := alone.setdefault((inputs[log.input].digest, log.first_line), process)).logs[
            0
        ].input != log.input:
            first.copies.append(log)
        else:
            joined.append(process)
    return joined


def stream_name(path: str) -> list[str]:
    """What `rank0.out` and `rank0.err` have in common, or `0/stdout.log` and `0/stderr.log`."""
    words = re.split(r"([^A-Za-z0-9]+)", path)
    return [word for word in words if word.isalnum() and not _STREAM_WORD.fullmatch(word)]


def _lacks_dumps(process: Process) -> bool:
    traces = [log.trace for log in process.logs if log.trace]
    return not any(program.printed for trace in traces for program in trace.programs)
