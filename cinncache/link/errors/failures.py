"""A build's incidents to failures: in which process, at which op, and for a check, with which tolerance."""

from cinncache.extract.facts import CheckSite
from cinncache.link.errors.incidents import CHECK_OP
from cinncache.model.failures import FailedInput, Failure
from cinncache.model.inputs import Input
from cinncache.model.links import Evidence
from cinncache.model.processes import Incident, Process, ThreadLog
from cinncache.model.traces import Program, TracedOp
from cinncache.names.alignment import plain_name


def derive_failures(inputs: list[Input], processes: list[Process]) -> list[Failure]:
    """Each failure once, though a launcher's console or a pasted error may tell it again."""
    owners = {id(log): process for process in processes for log in (*process.logs, *process.copies)}
    copied = {id(log) for process in processes for log in process.copies}
    index = {process.label: _Dumps(process) for process in processes}
    own: list[Failure] = []
    second_hand: list[Failure] = []
    for item in inputs:
        for incident in item.sorted.incidents:
            logs = [item.sorted.logs[number] for number in incident.suspects]
            suspects = list({owners[id(log)].label: owners[id(log)] for log in logs}.values())
            certain = incident.certain or len(suspects) == 1
            pasted = all(p.is_idle and not p.has_headers for p in suspects) and len(inputs) > 1
            if pasted:  # an error saved on its own: nothing says whose it is
                suspects, certain = [p for p in processes if not p.is_idle], False
            elif incident.quoted_rank:  # another rank than the one that the console echoes
                suspects, certain = [], False
            failure = _describe(incident, item, [index[p.label] for p in suspects], certain)
            is_copy = pasted or incident.quoted_rank is not None or any(id(log) in copied for log in logs)
            (second_hand if is_copy else own).append(failure)
    failures = _merge_repeats(own)
    told = {_gist(failure) for failure in failures}
    told |= {("check", failure.name, None) for failure in failures}
    return failures + _merge_repeats([failure for failure in second_hand if _gist(failure) not in told])


def _gist(failure: Failure) -> tuple[object, ...]:
    if failure.is_check:
        return "check", failure.name, failure.index
    return "error", failure.message or (failure.op, failure.origin_id)


def _merge_repeats(failures: list[Failure]) -> list[Failure]:
    """One failure's text appears twice or more, and a program that catches it may fail again."""
    merged: dict[tuple[object, ...], list[Failure]] = {}
    for failure in failures:
        place = (failure.evidence[0].file, *failure.processes)
        twins = merged.setdefault((place, *_gist(failure)), [])
        if failure.is_check and failure.name and failure.index is not None:
            twins += merged.pop((place, "check", failure.name, None), [])  # known by its warning alone
        twin = next(
            (
                t
                for t in twins
                if None in (t.origin_id, failure.origin_id) or t.origin_id == failure.origin_id
            ),
            None,
        )
        if not twin:
            twins.append(failure)
            continue
        twin.count += failure.count if None not in (twin.instruction, failure.instruction) else 0
        for field in Failure.__struct_fields__:
            if getattr(twin, field) is None:
                setattr(twin, field, getattr(failure, field))
    distinct = [failure for twins in merged.values() for failure in twins]
    # Of several checks that failed at once, the error names one, and not which warning was its own.
    unplaced = {f.evidence[0].file for f in distinct if f.name and f.instruction is None}
    distinct = [f for f in distinct if f.name or not f.is_check or f.evidence[0].file not in unplaced]
    return sorted(distinct, key=lambda failure: (failure.evidence[0].file, failure.evidence[0].line))


class _Dumps:
    """A process's ops and checks, as its IR dumps show them."""

    def __init__(self, process: Process) -> None:
        self.label = process.label
        self.programs = [
            (log, program) for log in process.logs if log.trace for program in log.trace.programs
        ]
        self.sites = [(log, event) for log, event in process.events() if isinstance(event, CheckSite)]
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


def _describe(incident: Incident, item: Input, suspects: list[_Dumps], certain: bool) -> Failure:
    raised, failed, mismatch = incident.raised, incident.failed, incident.mismatch
    records = ((raised, "error"), (failed, "warning"), (mismatch, "mismatch"))
    failure = Failure(
        evidence=[Evidence(item.label, record.line, role) for record, role in records if record],
        processes=[suspect.label for suspect in suspects],
        process_is_known=certain,
        count=incident.count,
        enclosing=incident.enclosing,
        variables=[str(variable) for variable in incident.tensors.inputs] if incident.tensors else [],
        quoted_rank=incident.quoted_rank,
    )
    if raised:
        failure.message, failure.python_line = raised.message, raised.python_line
        failure.name, failure.index, failure.name_may_be_cut = raised.check, raised.index, raised.may_be_cut
    if failed:
        failure.op, failure.origin_id, failure.instruction = failed.name, failed.origin_id, failed.instruction
    if mismatch:
        failure.actual, failure.expected, failure.index = mismatch.actual, mismatch.expected, mismatch.index
    failure.is_check = bool(failure.name or mismatch or failure.op == CHECK_OP)
    found = [pair for suspect in suspects if (pair := suspect.op_of(incident, item))]
    if found and len({(op.op, op.source_id) for _, op in found}) == 1:
        _add_op(failure, *found[0])
    if failure.is_check:
        failure.op = CHECK_OP
        _add_check(failure, [pair for suspect in suspects for pair in suspect.sites_of(incident, item)])
        if len(suspects) == 1:
            _add_other_checks(failure, suspects[0])
    return failure


def _add_op(failure: Failure, program: Program, op: TracedOp) -> None:
    failure.op, failure.source_id = op.op, op.source_id
    if op.instruction is None:
        op.instruction = failure.instruction
    for operand in op.inputs:
        producer = program.ops[operand.producer] if operand.producer is not None else None
        origin = (producer.op, producer.source_id, producer.origin_id) if producer else (None, None, None)
        failure.inputs.append(FailedInput(operand.parameter, operand.type, *origin))


def _add_check(failure: Failure, sites: list[tuple[ThreadLog, CheckSite]]) -> None:
    """Take what all the checks that it could be agree on."""
    for field in ("name", "rtol", "atol", "output"):
        values = {getattr(site, field) for _, site in sites} - {None}
        if len(values) == 1:
            setattr(failure, field, values.pop())
    if len(sites) == 1:
        failure.evidence.append(Evidence(sites[0][0].file, sites[0][1].line, "check"))


def _add_other_checks(failure: Failure, dumps: _Dumps) -> None:
    checks = [
        op for _, program in dumps.programs for op in program.ops if op.check and op.check != failure.name
    ]
    if any(program.listed for _, program in dumps.programs) and any(
        op.runs for _, p in dumps.programs for op in p.ops if p.printed
    ):
        failure.not_run = list(dict.fromkeys(op.check or "" for op in checks if op.runs == 0))
        open_names = {op.check for op in checks if not op.finished or op.finished != op.runs}
        failure.passed = list(dict.fromkeys(op.check or "" for op in checks if op.check not in open_names))
