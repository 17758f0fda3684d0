"""Derives a build from all its inputs' facts. The order in which they arrived does not matter."""

import os
from collections import Counter

from msgspec.structs import replace

from cinncache.advice import Setting
from cinncache.link.cache.kernels import KernelJoiner
from cinncache.link.cache.process import derive_entries, total
from cinncache.link.cache.profiles import ProfileJoiner, distinct_profiles
from cinncache.link.damage import Prints, drop_broken_names, drop_mixed_lines
from cinncache.link.errors.causes import Errors, derive_errors
from cinncache.link.inputs import Input, Process
from cinncache.link.processes.identity import identify
from cinncache.link.processes.incidents import CHECK_OP
from cinncache.link.processes.ranks import missing_ranks, ranks_of, starts_cinn
from cinncache.model.builds import CacheFault, DerivedBuild, Notice, Remarks, Totals
from cinncache.model.entries import Entry
from cinncache.model.links import Evidence, place_of
from cinncache.model.traces import ProcessTrace
from cinncache.readers.facts import ThreadEvent
from cinncache.readers.logs.file_names import without_extensions
from cinncache.readers.records.cache import ChecksEnabled, Construct, DumpPath, Lowering
from cinncache.readers.records.ir_dumps import CheckSite

_SHOWN_BY: dict[type, Setting] = {
    Construct: Setting.CACHE_RECORDS,
    Lowering: Setting.CACHE_RECORDS,
    ChecksEnabled: Setting.ACCURACY_PASS,
    CheckSite: Setting.ACCURACY_PASS,
    DumpPath: Setting.SOURCE_DUMP,
}


def derive_build(inputs: list[Input]) -> DerivedBuild:
    inputs = sorted(inputs, key=lambda item: (item.path, item.digest))
    prints = Prints({digest: outline for item in inputs for digest, outline in item.outlines.items()})
    for item in inputs:
        drop_mixed_lines(item, prints)
        drop_broken_names(item, prints)
    processes = identify(inputs)
    compiled = [derive_entries(process, prints) for process in processes]

    joiner = KernelJoiner([entry for result in compiled for entry in result.entries], processes, inputs)
    joiner.join_code()
    profiles, profile_notes = distinct_profiles(inputs)
    timer = ProfileJoiner(joiner, processes)
    for item, profile in profiles:
        timer.join(item, profile)
    entries = joiner.entries

    errors = derive_errors(inputs, processes, entries)
    failed = {f.processes[0] for f in errors.failures if f.process_is_known and f.processes}
    ranks = ranks_of(inputs, processes, failed, errors.ended)
    traces = _traces(processes)

    listed = [entry for entry in entries if entry.is_listed]
    totals = Totals(
        processes=len(ranks) or int(any(item.kind == "log" for item in inputs)) or None,
        groups=total(result.groups for result in compiled),
        entries=_count_entries(listed) if entries else None,
        hits=total(result.hits for result in compiled),
        kernels=sum(len(entry.kernels) for entry in listed) or None,
        checks_passed=_checks_passed(traces),
        profile_ns=total(profile.total_ns for _, profile in profiles),
        kernel_ns=total(p.total_ns if p.kernel_ns is None else p.kernel_ns for _, p in profiles),
        unfinished=sum(entry.state == "unfinished" for entry in entries),
        without_ops=sum(not entry.outline and entry.state != "disk" for entry in listed),
        collisions=sum(entry.is_collision for entry in entries),
        compared_hits=_compared_hits(entries),
        has_cinn=_shows_cinn(processes, entries, errors),
        has_trace=bool(traces),
        settings=evident_settings(inputs, processes, entries),
        programs=[program for result in compiled for program in result.programs],
    )
    order = {item.label: position for position, item in enumerate(inputs)}
    warnings = [*_damage_notices(inputs), *joiner.warnings(), *timer.warnings, *prints.warnings]
    warnings.sort(key=lambda notice: (order.get(notice.file, len(order)), notice.line))
    warnings += missing_ranks(inputs)
    remarks = Remarks(
        warnings, joiner.notes + profile_notes, _missing_dumps(inputs, processes), _cache_faults(inputs)
    )
    build = DerivedBuild(totals, remarks, entries, errors.failures, traces, ranks)
    place_evidence(build, inputs)
    return build


def _traces(processes: list[Process]) -> list[ProcessTrace]:
    return [
        ProcessTrace(process.label, log.file, log.interleaved, log.trace)
        for process in processes
        for log in process.logs
        if log.trace
    ]


def _checks_passed(traces: list[ProcessTrace]) -> int | None:
    if not any(traced.trace.runs.get(CHECK_OP) for traced in traces):
        return None
    ops = (op for traced in traces for program in traced.trace.programs for op in program.ops)
    return sum(op.finished for op in ops if op.op == CHECK_OP)


def _compared_hits(entries: list[Entry]) -> int:
    """Of an entry's groups with known ops, one is the compiled group, or may be."""
    shown = (len([group for group in entry.served if group.own_print]) for entry in entries)
    return sum(max(count - 1, 0) for count in shown)


def _shows_cinn(processes: list[Process], entries: list[Entry], errors: Errors) -> bool:
    if entries or any(failure.kind in ("compile", "kernel") for failure in errors.failures):
        return True
    events = (event for process in processes for log in process.logs for event in log.events)
    return any(map(starts_cinn, processes)) or any(isinstance(e, (ThreadEvent, DumpPath)) for e in events)


def _count_entries(entries: list[Entry]) -> int:
    """Never too many: what only an IR dump shows may be an entry that some record has too."""
    recorded = [entry for entry in entries if entry.thread is not None]
    hashes, processes = {entry.hash for entry in recorded}, {entry.process for entry in recorded}
    others = [entry for entry in entries if entry.thread is None]
    hashed = sum(bool(e.hash) and (e.state != "seen" or e.hash not in hashes) for e in others)
    unnamed = Counter(e.process for e in recorded if not e.host_function or e.link.certainty == "candidate")
    unhashed = Counter(e.process for e in others if e.host_function and not e.hash)
    regions = {(e.process, e.outline.static) for e in others if e.outline and not (e.hash or e.host_function)}
    return len(recorded) + hashed + (unhashed - unnamed).total() + sum(p not in processes for p, _ in regions)


def _damage_notices(inputs: list[Input]) -> list[Notice]:
    return [
        Notice(
            os.path.join(item.label, item.cache.code_file or "") if item.cache else item.label,
            p.line,
            p.message,
        )
        for item in inputs
        for p in item.problems
    ]


def _missing_dumps(inputs: list[Input], processes: list[Process]) -> list[str]:
    """The source dumps that logs name, unless the build holds them, compressed or not."""
    held = {without_extensions(os.path.basename(item.path)) for item in inputs if item.sources}
    named = dict.fromkeys(dump.path for process in processes for _, dump in process.events_of(DumpPath))
    return [path for path in named if without_extensions(os.path.basename(path)) not in held]


def _cache_faults(inputs: list[Input]) -> list[CacheFault]:
    return [
        CacheFault(item.label, item.cache.fusion_hash, item.cache.meta_problem)
        for item in inputs
        if item.cache and item.cache.has_library and item.cache.meta_problem
    ]


def evident_settings(
    inputs: list[Input], processes: list[Process], entries: list[Entry]
) -> frozenset[Setting]:
    logs = [log for process in processes for log in process.logs]
    traces = [log.trace for log in logs if log.trace]
    ops = [op for trace in traces for program in trace.programs for op in program.ops]
    kinds = {type(event) for log in logs for event in log.events}
    signs = {
        Setting.SOURCE_DUMP: any(item.kind == "source" and item.sources for item in inputs),
        Setting.CACHE_OFF: any(entry.cache_off for entry in entries),
        Setting.LAUNCHES: any(log.launches for log in logs),
        Setting.PRINT_IR: any(op.source_id is not None for op in ops),
        Setting.ACCURACY_PASS: any(CHECK_OP in trace.runs for trace in traces),
        Setting.EXECUTOR: any(trace.runs for trace in traces),
        Setting.PARAMETERS: any(operand.parameter for op in ops for operand in op.inputs),
        Setting.KERNEL_KEYS: any(op.reasons for op in ops),
    }
    return frozenset(
        {setting for item in inputs for setting in item.settings}
        | {_SHOWN_BY[kind] for kind in kinds & _SHOWN_BY.keys()}
        | {setting for setting, is_shown in signs.items() if is_shown}
    )


def place_evidence(build: DerivedBuild, inputs: list[Input]) -> None:
    """The linker counts lines through a log's whole text. Users need a file and a line that they can open."""
    stretches = {item.label: item.stretches for item in inputs if item.stretches}
    if not stretches:
        return

    def placed(file: str, line: int) -> tuple[str, int]:
        return place_of(stretches.get(file, ()), file, line)

    links = [
        link
        for entry in build.entries
        for link in (
            entry.link,
            *(part.link for part in entry.served),
            *(part.link for part in entry.kernels),
        )
    ]
    lists = [link.evidence for link in links] + [failure.evidence for failure in build.failures]
    for evidence in {id(items): items for items in lists}.values():
        evidence[:] = [Evidence(*placed(item.file, item.line), item.role) for item in evidence]
    build.remarks.warnings[:] = [
        Notice(*placed(notice.file, notice.line), notice.message) if notice.line else notice
        for notice in build.remarks.warnings
    ]
    build.traces[:] = [replace(traced, stretches=stretches.get(traced.file, [])) for traced in build.traces]
