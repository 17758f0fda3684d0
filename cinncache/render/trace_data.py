"""`trace`, as JSON and as a table."""

import msgspec

from cinncache.analysis.trace import ExecutorTrace, Located
from cinncache.link.model import Failure
from cinncache.link.traces import Seen
from cinncache.render.formats import Document, entry_json, evidence_json
from cinncache.render.layout import Table

_OP_COLUMNS = ("op", "source_id", "origin_id", "instruction", "kernel", "backend", "layout", "dtype", "runs")


def _state_json(seen: Seen) -> Document:
    return {"count": seen.count, **msgspec.to_builtins(seen.tensors)}


def _op_json(located: Located) -> Document:
    op = located.op
    return {column: getattr(op, column) for column in _OP_COLUMNS} | {
        "process": located.traced.process,
        "program": located.program_number,
        "depth": op.depth,
        "executed_as": op.executed_as,
        "reasons": [{"about": about, "reason": reason} for about, reason in op.reasons],
        "inputs": [{"parameter": operand.parameter, "type": operand.type} for operand in op.inputs],
        "outputs": [{"parameter": operand.parameter, "type": operand.type} for operand in op.outputs],
        "before": list(map(_state_json, op.before)),
        "after": list(map(_state_json, op.after)),
        "host_function": op.host_function,
        "entry": entry_json(located.entry) if located.entry else None,
        "matched": located.matched,
        "evidence": [{"file": located.traced.file, "line": op.line, "role": "op"}],
    }


def _failure_json(failure: Failure) -> Document:
    keys = ("op", "source_id", "origin_id", "instruction", "message", "python_line", "enclosing", "processes")
    inputs = msgspec.to_builtins(failure.inputs)
    return {key: getattr(failure, key) for key in keys} | {
        "inputs": inputs,
        "evidence": evidence_json(failure.evidence),
    }


def document(result: ExecutorTrace) -> Document:
    unfinished = [
        {
            "process": stop.traced.process,
            "op": begun.name,
            "instruction": begun.instruction,
            "line": begun.line,
        }
        for stop in result.stops
        for begun in stop.unfinished
    ]
    return {
        "program_count": result.program_count,
        "runs": result.runs,
        "ops": list(map(_op_json, result.ops)),
        "failures": list(map(_failure_json, result.failures)),
        "unfinished": unfinished,
        "kernel_runs": msgspec.to_builtins(result.kernel_runs),
        "hints": result.hints,
    }


def table(result: ExecutorTrace) -> Table:
    rows = [
        (
            located.traced.process,
            located.program_number,
            *(getattr(located.op, column) for column in _OP_COLUMNS),
        )
        for located in result.ops
    ]
    return Table(("process", "program", *_OP_COLUMNS), rows)
