"""What did the executor run, and what was running at a failure?"""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from cinncache import advice
from cinncache.catalog.queries import BuildView
from cinncache.errors import CannotAnswerError
from cinncache.link.alignment import plain_name
from cinncache.link.model import Entry, Failure
from cinncache.link.traces import ProcessTrace, Program, TracedOp, Unfinished


class Located(Struct, frozen=True):
    traced: ProcessTrace
    program_number: int | None  # in its process, from 1; None for ops that no dump shows
    program: Program
    op: TracedOp
    entry: Entry | None  # of a jit_kernel
    matched: str | None = None  # which kind of id `--id` matched


class KernelRuns(Struct):
    op: str
    place: str
    use_cudnn: bool | None
    count: int = 0
    threads: list[str] = []
    streams: list[str] = []


class Stop(Struct, frozen=True):
    """A process whose log ends in the middle of its work."""

    traced: ProcessTrace
    unfinished: list[Unfinished]


class ExecutorTrace(Struct, frozen=True):
    program_count: int
    runs: dict[str, int]
    ops: list[Located]
    selected: bool  # `ops` are those that --op or --id chose
    failures: list[Failure]
    stops: list[Stop]
    kernel_runs: list[KernelRuns]
    hints: list[str]


def trace_build(view: BuildView, op_name: str | None = None, op_id: int | None = None) -> ExecutorTrace:
    traces, failures = view.traces(), view.failures()
    if not traces and not failures:
        raise CannotAnswerError(f"{view.reference} has no executor records", advice.EXECUTOR)
    ops = list(_locate(view, traces))
    hints = _hints(traces, ops)
    selected = op_name is not None or op_id is not None
    if selected:
        ops = _select(ops, op_name, op_id)
        if not ops:
            wanted = [f"the name {op_name}"] * (op_name is not None) + [f"the id {op_id}"] * (
                op_id is not None
            )
            raise CannotAnswerError(f"no op in {view.reference} has {' and '.join(wanted)}", *hints)
        if not any(
            operand.parameter for located in ops for operand in (*located.op.inputs, *located.op.outputs)
        ):
            hints.append(advice.PARAMETER_NAMES)
        if not any(located.op.reasons for located in ops):
            hints.append(advice.KERNEL_KEYS)
    failed = {process for failure in failures for process in failure.processes}
    runs: Counter[str] = Counter()
    for traced in traces:
        runs.update(traced.trace.runs)
    return ExecutorTrace(
        program_count=sum(program.printed for traced in traces for program in traced.trace.programs),
        runs=dict(sorted(runs.items())),
        ops=ops,
        selected=selected,
        failures=failures,
        stops=[
            Stop(traced, traced.trace.unfinished)
            for traced in traces
            if (traced.trace.unfinished or traced.trace.crash) and traced.process not in failed
        ],
        kernel_runs=_kernel_runs(traces),
        hints=hints,
    )


def _locate(view: BuildView, traces: list[ProcessTrace]) -> Iterator[Located]:
    entries = {
        (entry.process, entry.host_function): entry for entry in view.all_entries if entry.host_function
    }
    for traced in traces:
        for number, program in enumerate(traced.trace.programs, 1):
            for op in program.ops:
                if traced.interleaved:  # an executor thread's id does not say whose it is
                    op.runs = None
                entry = entries.get((traced.process, op.host_function or ""))
                yield Located(traced, number if program.printed else None, program, op, entry)


def _select(ops: list[Located], name: str | None, number: int | None) -> list[Located]:
    if name is not None:
        ops = [located for located in ops if plain_name(name) == plain_name(located.op.op)]
    if number is None:
        return ops
    chosen = []
    for located in ops:
        op = located.op
        ids = {"source id": op.source_id, "origin_id": op.origin_id, "instruction": op.instruction}
        if matched := " and ".join(kind for kind, value in ids.items() if value == number):
            chosen.append(
                Located(located.traced, located.program_number, located.program, op, located.entry, matched)
            )
    return chosen


def _kernel_runs(traces: list[ProcessTrace]) -> list[KernelRuns]:
    totals: dict[tuple[str, str, bool | None], KernelRuns] = {}
    for traced in traces:
        for run, count in traced.trace.kernel_runs:
            key = (run.op, run.place, run.use_cudnn)
            total = totals.setdefault(key, KernelRuns(*key))
            total.count += count
            total.threads += [run.thread] if run.thread not in total.threads else []
            total.streams += [run.stream] if run.stream and run.stream not in total.streams else []
    return list(totals.values())


def _hints(traces: list[ProcessTrace], ops: list[Located]) -> list[str]:
    if not ops:
        return [advice.EXECUTOR]
    hints = []
    if not any(located.op.source_id is not None for located in ops):
        hints.append(advice.SOURCE_IDS)
    if not any(traced.trace.runs for traced in traces):
        hints.append(advice.RUN_COUNTS)
    if any(traced.interleaved for traced in traces):
        hints.append(
            "processes are interleaved in this log, so it is unknown whose each run was: "
            "ingest each rank's own log"
        )
    elif any(located.op.instruction is not None and located.op.runs is None for located in ops) and any(
        t.trace.runs for t in traces
    ):
        hints.append(
            "some runs could be those of several programs; "
            "FLAGS_enable_pir_in_executor_trace_run=1 with GLOG_v=6 names each"
        )
    return hints
