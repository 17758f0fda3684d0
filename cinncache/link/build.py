"""Derives a build from all its inputs' facts. The order in which they arrived does not matter."""

import os
from collections.abc import Iterable

from msgspec import Struct

from cinncache.extract import facts
from cinncache.link.entries import derive_entries
from cinncache.link.failures import derive_failures
from cinncache.link.identity import Process, identify
from cinncache.link.incidents import CHECK_OP
from cinncache.link.kernels import KernelJoiner
from cinncache.link.model import CacheFault, Entry, Failure, InputSummary, Notice, Overview
from cinncache.link.readings import Reading
from cinncache.link.traces import ProcessTrace


class Build(Struct, frozen=True):
    overview: Overview
    entries: list[Entry]
    failures: list[Failure]
    traces: list[ProcessTrace]


def derive_build(readings: list[Reading]) -> Build:
    readings = sorted(readings, key=lambda reading: (reading.path, reading.digest))
    prints = {digest: printed for reading in readings for digest, printed in reading.prints.items()}
    processes = identify(readings)
    compiled = [derive_entries(process, prints) for process in processes]
    joiner = KernelJoiner([entry for result in compiled for entry in result.entries], processes)
    joiner.join(readings)
    failures = derive_failures(readings, processes)
    traces = [
        ProcessTrace(process.label, part.reading.label, part.log.interleaved, part.log.trace)
        for process in processes
        for part in process.parts
        if part.log.trace
    ]

    listed = [entry for entry in joiner.entries if entry.is_listed]
    events = [event for process in processes for _, event in process.events()]
    checks_begun = sum(traced.trace.runs.get(CHECK_OP, 0) for traced in traces)
    checks_done = sum(
        op.finished
        for traced in traces
        for program in traced.trace.programs
        for op in program.ops
        if op.op == CHECK_OP
    )
    overview = Overview(
        processes=_count_processes(readings, processes, failures),
        groups=_total(result.groups for result in compiled),
        entries=len(listed) if joiner.entries else None,
        hits=_total(result.hits for result in compiled),
        kernels=sum(len(entry.kernels) for entry in listed) or None,
        programs=[program for result in compiled for program in result.programs],
        warnings=_warnings(readings) + [warning for result in compiled for warning in result.warnings],
        inputs=[InputSummary(reading.label, reading.kind, reading.lines) for reading in readings],
        checks_enabled=bool(checks_begun)
        or any(isinstance(event, facts.ChecksEnabled | facts.CheckSite) for event in events),
        checks_passed=checks_done if checks_begun else None,
        dump_paths=_missing_dumps(readings, events),
        profile_ns=joiner.profile_ns,
        cache_faults=[
            CacheFault(reading.label, reading.cache.fusion_hash, reading.cache.meta_problem)
            for reading in readings
            if reading.cache and reading.cache.has_library and reading.cache.meta_problem
        ],
        unfinished=sum(entry.state == "unfinished" for entry in joiner.entries),
        without_ops=sum(entry.ops is None for entry in listed),
        has_trace=bool(traces),
        notes=joiner.notes,
    )
    return Build(overview, joiner.entries, failures, traces)


def _total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def _count_processes(
    readings: list[Reading], processes: list[Process], failures: list[Failure]
) -> int | None:
    """Those that did something. A log in which none did is still the log of one."""
    failed = {failure.processes[0] for failure in failures if failure.certain and failure.processes}
    active = [process for process in processes if not process.is_idle or process.label in failed]
    told = {id(part.reading) for process in active for part in (*process.parts, *process.copies)}
    quiet = {
        id(process.parts[0].reading)
        for process in processes
        if process.parts[0].log.thread is not None and id(process.parts[0].reading) not in told
    }
    return len(active) + len(quiet) or int(any(reading.kind == "log" for reading in readings)) or None


def _warnings(readings: list[Reading]) -> list[Notice]:
    return [
        Notice(
            os.path.join(reading.label, reading.cache.code_file or "") if reading.cache else reading.label,
            p.line,
            p.message,
        )
        for reading in readings
        for p in sorted(reading.problems, key=lambda problem: problem.line)
    ]


def _missing_dumps(readings: list[Reading], events: list[facts.CompileEvent]) -> list[str]:
    held = {os.path.basename(reading.path) for reading in readings}
    named = dict.fromkeys(event.path for event in events if isinstance(event, facts.DumpPath))
    return [path for path in named if os.path.basename(path) not in held]
