"""Which logged threads, across a build's inputs, are one process."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import Struct

from cinncache.extract import facts
from cinncache.link.readings import ProcessLog, Reading
from cinncache.names.hosts import name_before


class Part(Struct, frozen=True):
    reading: Reading
    log: ProcessLog


class Process(Struct):
    """Usually one part. More for a second compiling thread, or for stdout kept apart from stderr."""

    parts: list[Part]
    copies: list[Part] = []  # the same records in other inputs
    label: str = ""

    def events(self) -> Iterator[tuple[Part, facts.CompileEvent]]:
        return ((part, event) for part in self.parts for event in part.log.events)

    def hosts(self) -> set[str]:
        """Every name that one of its host functions could have."""
        kinds = (facts.Construct, facts.FuncName, facts.Insert)
        return {name for part in self.parts for name in _names(part.log, *kinds)}

    @property
    def is_idle(self) -> bool:
        return all(
            not (log.trace or log.launches or log.modules)
            and all(isinstance(event, facts.Start) for event in log.events)
            for log in (part.log for part in self.parts)
        )


def _names(log: ProcessLog, *kinds: type) -> set[str]:
    events = (event for event in log.events if isinstance(event, kinds))
    return {
        getattr(event, "name", None) or getattr(event, "host_function", None) or "" for event in events
    } - {""}


def identify(readings: list[Reading]) -> list[Process]:
    processes = _without_copies([Part(reading, log) for reading in readings for log in reading.processes])
    processes = _join_stdout(_join_threads(processes))
    same_name = Counter(os.path.basename(reading.label) for reading in readings)
    numbers: Counter[str] = Counter()
    for process in sorted(processes, key=lambda process: process.is_idle):
        label = process.parts[0].reading.label
        label = os.path.basename(label) if same_name[os.path.basename(label)] == 1 else label
        numbers[label] += 1
        process.label = f"{label}#{numbers[label]}"
    return processes


def _without_copies(parts: list[Part]) -> list[Process]:
    """A launcher echoes rank 0 to the console. The fullest copy stands; on a tie, the rank's own file."""

    def preference(part: Part) -> tuple[int, bool, int, int, int]:
        reading = part.reading
        return (
            -part.log.records,
            reading.from_launcher,
            len(reading.processes),
            -len(part.log.events),
            -reading.lines,
        )

    by_record: defaultdict[tuple[int | None, str], list[Process]] = defaultdict(list)
    kept: dict[int, Process] = {}
    for part in sorted(parts, key=preference):
        log = part.log
        times = {log.first_time, *log.last_times} - {None}
        originals = (p for time in sorted(filter(None, times)) for p in by_record[log.thread, time])
        original = next((p for p in originals if _is_copy(part, p.parts[0])), None)
        if original:
            original.copies.append(part)
            continue
        kept[id(log)] = process = Process([part])
        for time in filter(None, times):
            by_record[log.thread, time].append(process)
    return [kept[id(part.log)] for part in parts if id(part.log) in kept]


def _is_copy(part: Part, original: Part) -> bool:
    def hashes(log: ProcessLog) -> set[str]:
        return {getattr(event, "fusion_hash", "") for event in log.events} - {""}

    return part.reading is not original.reading and hashes(part.log) <= hashes(original.log)


def _join_threads(processes: list[Process]) -> list[Process]:
    """The cache is per thread, but the counters in names, and `Compiling subgraph`, are per process."""
    joined: list[Process] = []
    for process in processes:
        (part,) = process.parts
        earlier = [p for p in joined[-64:] if p.parts[0].reading is part.reading and not p.is_idle]
        owners = [p for p in earlier if _continues(part.log, p)] if _may_be_second_thread(part.log) else []
        if len(owners) == 1:
            owners[0].parts.append(part)
        else:
            joined.append(process)
    return joined


def _may_be_second_thread(log: ProcessLog) -> bool:
    starts = (event for event in log.events if isinstance(event, facts.Start))
    return not any(start.decisive or start.marker == "glog" for start in starts)


def _continues(log: ProcessLog, process: Process) -> bool:
    if any(part.log.thread == log.thread for part in process.parts):
        return False
    if names := _names(log, facts.Construct):
        earlier = {name for part in process.parts for name in _names(part.log, facts.Construct)}
        return names.isdisjoint(earlier) and any(name_before(name) in earlier for name in names)
    announced = any(
        isinstance(event, facts.Start) and event.marker == "Compiling subgraph"
        for _, event in process.events()
    )
    return announced and any(isinstance(event, facts.HashKey) for event in log.events)


def _join_stdout(processes: list[Process]) -> list[Process]:
    """IR dumps with no record among them join the only logged process that they can belong to."""
    logged = [p for p in processes if p.parts[0].log.thread is not None and not p.is_idle]
    logged = logged or [p for p in processes if p.parts[0].log.thread is not None]
    joined = []
    for process in processes:
        part = process.parts[0]
        owners = []
        if part.log.thread is None and not process.hosts() and (part.log.trace or part.log.events):
            calls = _names(part.log, facts.KernelCall)
            owners = [p for p in logged if p.parts[0].reading is not part.reading and _lacks_dumps(p)]
            owners = [p for p in owners if calls <= p.hosts() or not p.hosts()]
        if len(owners) == 1:
            owners[0].parts.append(part)
        else:
            joined.append(process)
    return joined


def _lacks_dumps(process: Process) -> bool:
    traces = [part.log.trace for part in process.parts if part.log.trace]
    return not any(program.printed for trace in traces for program in trace.programs)
