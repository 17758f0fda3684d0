"""Takes from interleaved processes what may belong to another of them.

glog writes a record at once, so ranks that share a file mix whole records. A launcher that copies their
output line by line mixes the records' lines too, and then only the line with the header is sure.
"""

from msgspec.structs import replace

from cinncache.extract import facts
from cinncache.link.cache.prints import Prints
from cinncache.model.inputs import Input
from cinncache.model.links import Evidence
from cinncache.model.processes import ThreadLog

_PRINTED = (facts.Construct, facts.Lowering)


def drop_mixed_lines(item: Input, prints: Prints) -> None:
    """Call once the input's logs are sorted."""
    torn = [problem.line for problem in item.problems if problem.is_torn]
    for log in item.sorted.logs if len(item.sorted.logs) > 1 else ():
        log.interleaved |= _has_foreign_lines(log, prints)
    is_mixed = any(log.interleaved for log in item.sorted.logs)
    mixed = [log for log in item.sorted.logs if log.interleaved or (is_mixed and log.thread is None)]
    events = (event for log in mixed for event in log.events if isinstance(event, _PRINTED))
    torn += [event.line for event in events if prints.fault(event.digest, event.name)]
    for log in item.sorted.logs:
        log.is_damaged = bool(torn)
    if torn and mixed:
        mixed = item.sorted.logs  # a process may print on long after its last header
        prints.warn(
            Evidence(item.label, min(torn), "record"),
            "the lines of several processes are mixed here with no prefix, so the ops and source of their "
            "groups are unknown; ingest each rank's own log",
        )
        item.sorted.modules[:] = map(_without_code, item.sorted.modules)
    for log in mixed:
        log.is_torn = bool(torn)
        log.events = [kept for event in log.events if (kept := _sure_part(event, log))]
        if log.is_torn:
            log.modules = list(map(_without_code, log.modules))


def _has_foreign_lines(log: ThreadLog, prints: Prints) -> bool:
    """A neighbour may print for long before its first header. Then many prints are spoiled."""
    faults = [prints.fault(event.digest, event.name) for event in log.events if isinstance(event, _PRINTED)]
    return sum(map(bool, faults)) >= max(3, len(faults) / 10)


def _sure_part(event: facts.CompileEvent, log: ThreadLog) -> facts.CompileEvent | None:
    """An IR dump has no header at all, and its regions name nothing that would tell whose it is."""
    match event:
        case facts.Construct() | facts.Lowering() if log.is_torn:
            return replace(event, digest=None)
        case facts.KernelCall() if log.is_torn:
            return None
        case facts.CheckSite() if log.is_torn:
            return replace(event, host_function=None, kernel_line=None)
        case facts.GroupSlots():
            return None
    return event


def _without_code(module: facts.Module) -> facts.Module:
    kernels = tuple(facts.KernelCode(kernel.line, kernel.name, None) for kernel in module.kernels)
    return replace(module, kernels=kernels, complete=False)
