"""Which of Paddle's settings a build's inputs show were on."""

from cinncache.extract import facts
from cinncache.link.errors.incidents import CHECK_OP
from cinncache.model.entries import Entry
from cinncache.model.inputs import Input
from cinncache.model.processes import Process
from cinncache.settings import Setting

_SHOWN_BY: dict[type, Setting] = {
    facts.Construct: Setting.CACHE_RECORDS,
    facts.Lowering: Setting.CACHE_RECORDS,
    facts.ChecksEnabled: Setting.ACCURACY_PASS,
    facts.CheckSite: Setting.ACCURACY_PASS,
    facts.DumpPath: Setting.SOURCE_DUMP,
}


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
