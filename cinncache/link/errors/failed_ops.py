"""What a process's IR dumps show of a failed op: its source op and inputs, and for a check, its tolerance."""

from cinncache.ir.programs import plain_name
from cinncache.link.inputs import Incident, Input, Process, ThreadLog
from cinncache.link.processes.incidents import CHECK_OP
from cinncache.model.links import Evidence
from cinncache.model.problems import FailedInput, Problem
from cinncache.model.traces import Program, TracedOp
from cinncache.readers.records.ir_dumps import CheckSite


class Dumps:
    """A process's ops and checks, as its IR dumps show them."""

    def __init__(self, process: Process) -> None:
        self.label = process.label
        self.programs = [
            (log, program) for log in process.logs if log.trace for program in log.trace.programs
        ]
        self.sites = list(process.events_of(CheckSite))
        self._by_origin: dict[int | None, list[tuple[ThreadLog, Program, TracedOp]]] = {}
        for log, program in self.programs:
            for op in program.ops if program.printed else ():
                self._by_origin.setdefault(op.origin_id, []).append((log, program, op))

    def op_of(self, incident: Incident, item: Input) -> tuple[Program, TracedOp] | None:
        failed = incident.failed
        for log, program, op in reversed(self._by_origin.get(failed.origin_id, ()) if failed else ()):
            if failed and failed.origin_id is None:
                if log.file == item.label and op.line == incident.op_line:
                    return program, op
            elif (
                failed
                and plain_name(op.op) == plain_name(failed.name)
                and _precedes(log, op.line, item, incident)
            ):
                return program, op
        return None

    def sites_of(self, incident: Incident, item: Input) -> list[tuple[ThreadLog, CheckSite]]:
        """The check that failed if its id is known; else all checks of that name."""
        name = incident.raised.check if incident.raised else None
        origin_id = incident.failed.origin_id if incident.failed else None
        named = [
            (log, site)
            for log, site in self.sites
            if name in (site.name, None) and _precedes(log, site.line, item, incident)
        ]
        exact = [pair for pair in named if origin_id is not None and pair[1].origin_id == origin_id]
        return exact[-1:] or (named if name else [])


def _precedes(log: ThreadLog, line: int, item: Input, incident: Incident) -> bool:
    """Appended runs use the same ids for other ops."""
    return log.file != item.label or line < incident.line or len(item.sorted.logs) == 1


def add_executor_records(
    failure: Problem, incident: Incident, item: Input, suspects: list[Dumps]
) -> str | None:
    """Returns the host function, if the op that failed is a `jit_kernel` that names one."""
    raised, failed, mismatch = incident.raised, incident.failed, incident.mismatch
    records = ((raised, "error"), (failed, "warning"), (mismatch, "mismatch"))
    failure.evidence += [Evidence(item.label, record.line, role) for record, role in records if record]
    failure.enclosing = incident.enclosing
    failure.variables = [str(variable) for variable in incident.tensors.inputs] if incident.tensors else []
    if raised:
        failure.message, failure.python_line = raised.message, raised.python_line
        failure.name, failure.index, failure.name_may_be_cut = raised.check, raised.index, raised.may_be_cut
    if failed:
        failure.op, failure.origin_id, failure.instruction = failed.name, failed.origin_id, failed.instruction
    if mismatch:
        failure.actual, failure.expected, failure.index = mismatch.actual, mismatch.expected, mismatch.index
    found = [pair for suspect in suspects if (pair := suspect.op_of(incident, item))]
    if not found or len({(op.op, op.source_id) for _, op in found}) > 1:
        return None
    _add_op(failure, *found[0])
    if len({op.host_function for _, op in found}) == 1:
        return found[0][1].host_function
    return None


def add_check(failure: Problem, incident: Incident, item: Input, suspects: list[Dumps]) -> None:
    failure.op = CHECK_OP
    _add_sites(failure, [pair for suspect in suspects for pair in suspect.sites_of(incident, item)])
    if len(suspects) == 1:
        _add_other_checks(failure, suspects[0])


def _add_op(failure: Problem, program: Program, op: TracedOp) -> None:
    failure.op, failure.source_id = op.op, op.source_id
    if op.instruction is None:
        op.instruction = failure.instruction
    for operand in op.inputs:
        producer = program.ops[operand.producer] if operand.producer is not None else None
        origin = (producer.op, producer.source_id, producer.origin_id) if producer else (None, None, None)
        failure.inputs.append(FailedInput(operand.parameter, operand.type, *origin))


def _add_sites(failure: Problem, sites: list[tuple[ThreadLog, CheckSite]]) -> None:
    """Take what all the checks that it could be agree on."""
    for field in ("name", "rtol", "atol", "output"):
        values = {getattr(site, field) for _, site in sites} - {None}
        if len(values) == 1:
            setattr(failure, field, values.pop())
    if len(sites) == 1:
        failure.evidence.append(Evidence(sites[0][0].file, sites[0][1].line, "check"))


def _add_other_checks(failure: Problem, dumps: Dumps) -> None:
    checks = [
        op for _, program in dumps.programs for op in program.ops if op.check and op.check != failure.name
    ]
    if any(program.listed for _, program in dumps.programs) and any(
        op.runs for _, p in dumps.programs for op in p.ops if p.printed
    ):
        failure.not_run = list(dict.fromkeys(op.check or "" for op in checks if op.runs == 0))
        open_names = {op.check for op in checks if not op.finished or op.finished != op.runs}
        failure.passed = list(dict.fromkeys(op.check or "" for op in checks if op.check not in open_names))
