"""What did the executor run, and what was running at a failure?"""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Annotated

import typer
from msgspec import Struct
from msgspec.structs import asdict

from cinncache import advice
from cinncache.catalog.views import BuildView
from cinncache.errors import Error
from cinncache.ir.programs import plain_name
from cinncache.model.entries import Entry
from cinncache.model.links import Evidence
from cinncache.model.problems import FailedInput, Problem
from cinncache.model.traces import Operand, ProcessTrace, Program, Seen, TracedOp
from cinncache.output.answers import TableAnswer
from cinncache.output.formats import table_with
from cinncache.output.layout import Cell, Table, columns, fields, known, paragraphs, remarks, some, wrap
from cinncache.output.results import TableResult, table_for, text_for
from cinncache.public import Internal, Shows, View, public
from cinncache.words import plural


class LocatedOp(TracedOp, kw_only=True):
    """An op, with where it stands."""

    process: str
    traced: Internal[ProcessTrace]
    program: int | None  # its number in the process, from 1; None for ops that no dump shows
    within: Internal[Program]
    entry: Entry | None  # of a jit_kernel
    matched: str | None = None  # which kind of id `--id` matched

    @property
    @public
    def evidence(self) -> list[Evidence]:
        return [self.traced.place(self.line, "op")]


class KernelRuns(Struct):
    op: str
    place: str
    use_cudnn: bool | None
    count: int = 0
    threads: list[str] = []
    streams: list[str] = []


_OF_FAILED_OP = Shows(
    "op",
    "source_id",
    "origin_id",
    "instruction",
    "message",
    "python_line",
    "enclosing",
    "processes",
    "inputs",
    "evidence",
)


class FailedOp(View):
    problem: Annotated[Problem, _OF_FAILED_OP]


class UnfinishedOp(Struct, frozen=True):
    process: str
    op: str
    instruction: int
    line: int


class ExecutorTrace(TableResult, Struct, frozen=True):
    """The answer of `trace`."""

    program_count: int
    runs: dict[str, int]
    ops: list[LocatedOp]
    selected: Internal[bool]  # `ops` are those that --op or --id chose
    failures: list[FailedOp]
    stops: Internal[list[ProcessTrace]]  # whose log ends in the middle of their work
    kernel_runs: list[KernelRuns]
    hints: list[str]

    @property
    @public
    def unfinished(self) -> list[UnfinishedOp]:
        return [
            UnfinishedOp(stop.process, begun.name, begun.instruction, begun.line)
            for stop in self.stops
            for begun in stop.trace.unfinished
        ]


def trace_build(view: BuildView, op: str | None = None, id: int | None = None) -> ExecutorTrace:
    """The executor's ops, or those that a name or id selects."""
    traces, failures = view.traces(), [failure for failure in view.failures if failure.is_executors]
    elsewhere = []
    if len(failures) < len(view.failures):
        elsewhere.append(f"there is an error that is not an op's: `{view.command('errors')}`")
    if not traces and not failures:
        raise Error(f"{view.reference} has no executor records", *elsewhere, *view.advise(advice.EXECUTOR))
    ops = list(_locate(view, traces))
    hints = elsewhere + _hints(view, traces, ops)
    selected = op is not None or id is not None
    if selected:
        ops = _select(ops, op, id)
        if not ops:
            wanted = (
                f"the {what} {value}" for what, value in (("name", op), ("id", id)) if value is not None
            )
            raise Error(f"no op in {view.reference} has {' and '.join(wanted)}", *hints)
        if not any(operand.parameter for op in ops for operand in (*op.inputs, *op.outputs)):
            hints += view.advise(advice.PARAMETER_NAMES)
        if not any(op.reasons for op in ops):
            hints += view.advise(advice.KERNEL_KEYS)
    failed = {process for failure in failures for process in failure.processes}
    runs: Counter[str] = Counter()
    for traced in traces:
        runs.update(traced.trace.runs)
    return ExecutorTrace(
        program_count=sum(program.printed for traced in traces for program in traced.trace.programs),
        runs=dict(sorted(runs.items())),
        ops=ops,
        selected=selected,
        failures=list(map(FailedOp, failures)),
        stops=[
            traced
            for traced in traces
            if (traced.trace.unfinished or traced.trace.crash) and traced.process not in failed
        ],
        kernel_runs=_kernel_runs(traces),
        hints=hints,
    )


def _locate(view: BuildView, traces: list[ProcessTrace]) -> Iterator[LocatedOp]:
    entries = {
        (entry.process, entry.host_function): entry for entry in view.all_entries if entry.host_function
    }
    for traced in traces:
        for number, program in enumerate(traced.trace.programs, 1):
            for op in program.ops:
                if traced.interleaved:  # an executor thread's id does not say whose it is
                    op.runs = None
                yield LocatedOp(
                    **asdict(op),
                    process=traced.process,
                    traced=traced,
                    program=number if program.printed else None,
                    within=program,
                    entry=entries.get((traced.process, op.host_function or "")),
                )


def _select(ops: list[LocatedOp], name: str | None, number: int | None) -> list[LocatedOp]:
    if name is not None:
        ops = [op for op in ops if plain_name(name) == plain_name(op.op)]
    if number is None:
        return ops
    for op in ops:
        ids = {"source id": op.source_id, "origin_id": op.origin_id, "instruction": op.instruction}
        op.matched = " and ".join(kind for kind, value in ids.items() if value == number)
    return [op for op in ops if op.matched]


def _kernel_runs(traces: list[ProcessTrace]) -> list[KernelRuns]:
    totals: dict[tuple[str, str, bool | None], KernelRuns] = {}
    for traced in traces:
        for run, count in traced.trace.kernel_runs:
            key = (run.op, run.place, run.use_cudnn)
            total = totals.setdefault(key, KernelRuns(*key))
            total.count += count
            if run.thread not in total.threads:
                total.threads.append(run.thread)
            if run.stream and run.stream not in total.streams:
                total.streams.append(run.stream)
    return list(totals.values())


def _hints(view: BuildView, traces: list[ProcessTrace], ops: list[LocatedOp]) -> list[str]:
    if not ops:
        return view.advise(advice.EXECUTOR)
    hints = view.advise(advice.SOURCE_IDS) + view.advise(advice.RUN_COUNTS)
    if any(traced.interleaved for traced in traces):
        hints.append(
            "processes are interleaved in this log, so it is unknown whose each run was: "
            "ingest each rank's own log"
        )
    elif any(op.instruction is not None and op.runs is None for op in ops) and any(
        t.trace.runs for t in traces
    ):
        hints += view.advise(advice.RUN_NAMES, "some runs could be those of several programs")
    return hints


def _ids(source_id: int | None, origin_id: int | None, instruction: int | None = None) -> str:
    ids = (("source id", source_id), ("origin_id", origin_id), ("instruction", instruction))
    return ", ".join(f"{kind} {number}" for kind, number in ids if number is not None)


def _labelled(label: str, values: list[str]) -> list[tuple[str, str | None]]:
    return [("" if position else label, value) for position, value in enumerate(values)]


def _operand(position: int, item: FailedInput | Operand) -> str:
    return f"{item.parameter or position}: {known(item.type)}"


def _origin(op: str, source_id: int | None, origin_id: int | None) -> str:
    ids = _ids(source_id, origin_id)
    return f" from {op}" + (f" ({ids})" if ids else "")


def failure_facts(failure: Problem) -> list[tuple[str, str | None]]:
    return [
        ("error", failure.headline if failure.message else "unknown: the log ends before the traceback"),
        ("python", failure.python_line),
        ("process", " or ".join(failure.processes) or None),
        *op_facts(failure),
    ]


def op_facts(failure: Problem) -> list[tuple[str, str | None]]:
    inputs = [
        _operand(position, item)
        + (_origin(item.producer, item.producer_source_id, item.producer_origin_id) if item.producer else "")
        for position, item in enumerate(failure.inputs)
    ]
    return [
        ("ids", _ids(failure.source_id, failure.origin_id, failure.instruction) or None),
        ("inside", ", ".join(failure.enclosing) or None),
        *_labelled("inputs", inputs),
        *_labelled("as it began", failure.variables[:12]),
    ]


def stop_heading(stop: ProcessTrace) -> str:
    crash = stop.trace.crash
    return f"{stop.process} " + (f"crashed: {crash}" if crash else "stops in the middle of its work")


def stop_facts(stop: ProcessTrace) -> list[tuple[str, str | None]]:
    rows: list[tuple[str, str | None]] = []
    for begun in stop.trace.unfinished:
        where = f"on {begun.thread} ({stop.place(begun.line, 'op')})"
        rows.append(("unfinished", f"{begun.name}, instruction {begun.instruction}, {where}"))
        rows += [("", f"  {variable}") for variable in (begun.tensors.inputs[:12] if begun.tensors else ())]
    return rows


def _kernel_key(op: TracedOp) -> str | None:
    if op.host_function:
        return op.host_function
    layout = "any" if op.layout == "Undefined(AnyLayout)" else op.layout
    name = "" if op.kernel == plain_name(op.op) else f"{op.kernel} "
    if op.kernel and op.backend != "Undefined":
        return f"{name}{op.backend}/{layout}/{op.dtype}"
    return None


def _program_blocks(ops: list[LocatedOp]) -> list[list[str]]:
    first = ops[0]
    what = f"program {first.program}" if first.program else "ops that no dump shows"
    rows: list[tuple[Cell, ...]] = []
    for op in ops:
        if op.opens:
            rows.append(("  " * op.depth + f"{op.opens}:", *[""] * 5))
        renamed = " (in place)" if op.executed_as == f"{op.op}_" else ""
        rows.append(
            (
                "  " * op.depth + op.op + renamed,
                op.source_id,
                op.origin_id,
                op.instruction,
                op.runs,
                _kernel_key(op),
            )
        )
    listing = Table(("op", "id", "origin", "instr", "runs", "kernel"), rows)
    return [
        wrap(f"{first.process}, {what} ({first.traced.place(first.within.line, 'program')})"),
        columns(listing, (0, 5), (1, 2, 3, 4)),
    ]


def _states(label: str, states: list[Seen]) -> list[tuple[str, str | None]]:
    lines = []
    for seen in states:
        lines.append(f"{plural(seen.count, 'time')}, on {seen.tensors.place}")
        lines += [f"  in  {variable}" for variable in seen.tensors.inputs[:24]]
        lines += [f"  out {variable}" for variable in seen.tensors.outputs[:24]]
    return _labelled(label, lines)


def _op_lines(op: LocatedOp) -> list[str]:
    entry = op.entry
    where = f"program {op.program} of " if op.program else ""
    inputs = []
    for position, operand in enumerate(op.inputs):
        producer = op.within.ops[operand.producer] if operand.producer is not None else None
        origin = _origin(producer.op, producer.source_id, producer.origin_id) if producer else ""
        inputs.append(_operand(position, operand) + origin)
    rows = [
        ("matched", f"by its {op.matched}" if op.matched else None),
        ("source id", known(op.source_id)),
        ("origin_id", known(op.origin_id)),
        ("instruction", known(op.instruction) + (f", as {op.executed_as}" if op.executed_as else "")),
        ("runs", known(op.runs) + (f", on {some(op.threads, 4)}" if op.threads else "")),
        ("kernel", op.host_function or op.kernel),
        (
            "cache entry",
            f"hash {known(entry.hash)}, fingerprint {known(entry.fingerprint)}" if entry else None,
        ),
    ]
    for subject in ("backend", "layout", "dtype"):
        why = "; ".join(item.reason for item in op.reasons if item.about == subject)
        rows.append((subject, getattr(op, subject) and getattr(op, subject) + (f": {why}" if why else "")))
    rows += _labelled("note", [item.reason for item in op.reasons if item.about == "note"])
    rows += _labelled("inputs", inputs)
    rows += _labelled("outputs", [_operand(position, operand) for position, operand in enumerate(op.outputs)])
    rows += [*_states("before", op.before), *_states("after", op.after)]
    rows.append(("", "and more shapes, which are not kept" if op.more_states else None))
    return [
        *wrap(f"{op.op} in {where}{op.process} ({op.evidence[0]})"),
        *fields(rows),
    ]


@text_for(ExecutorTrace)
def text(result: ExecutorTrace) -> str:
    if result.selected:
        return paragraphs(*map(_op_lines, result.ops), remarks("hint", result.hints))
    blocks = [
        wrap(f"{failure.op or 'An op'} failed ({failure.evidence[0]})") + fields(failure_facts(failure))
        for failure in (failed.problem for failed in result.failures)
    ]
    blocks += [wrap(stop_heading(stop)) + fields(stop_facts(stop)) for stop in result.stops]
    for _, ops in groupby(result.ops, key=lambda op: id(op.within)):
        blocks += _program_blocks(list(ops))
    kernel_runs = [
        (
            run.op,
            run.count,
            run.place,
            {True: "yes", False: "no", None: None}[run.use_cudnn],
            some(run.threads, 1),
            some(run.streams, 1) or None,
        )
        for run in result.kernel_runs
    ]
    listing = Table(("kernel run", "count", "place", "cuDNN", "thread", "stream"), kernel_runs)
    return paragraphs(*blocks, columns(listing, (0,), (1,)), remarks("hint", result.hints))


@table_for(ExecutorTrace)
def table(result: ExecutorTrace) -> Table:
    keys = (
        "process",
        "program",
        "op",
        "source_id",
        "origin_id",
        "instruction",
        "kernel",
        "backend",
        "layout",
        "dtype",
        "runs",
    )
    return table_with(result.ops, keys)


def command(
    view: BuildView,
    op: Annotated[str | None, typer.Option(metavar="NAME", help="Show the ops of this name in full.")] = None,
    id: Annotated[
        int | None,
        typer.Option(metavar="N", help="Show in full the ops with this source id, origin_id or instruction."),
    ] = None,
) -> TableAnswer:
    """What did the executor run, and what failed?

    source op -> kernel op -> instruction

    \b
    Example:
      cinncache trace samples/executor/gather-fail.log --op gather
    """
    return TableAnswer(trace_build(view, op, id))
