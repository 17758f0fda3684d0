"""Decides what not to trust in a damaged log: group prints, names, and the lines of mixed processes.

glog writes a record at once, so ranks that share a file mix whole records. A launcher that copies their
output line by line mixes the records' lines too, and then only the line with the header is sure.
"""

from collections.abc import Mapping
from itertools import filterfalse
from typing import Any

from msgspec.structs import replace

from cinncache.ir.names import is_whole_name, spells, without_companion
from cinncache.ir.outlines import Outline, Unparsed
from cinncache.link.inputs import Input, ThreadLog
from cinncache.model.builds import Notice
from cinncache.model.links import Evidence
from cinncache.readers.facts import Event
from cinncache.readers.records.cache import Construct, FuncName, Insert, Lowering
from cinncache.readers.records.code import KernelCode, Module
from cinncache.readers.records.ir_dumps import CheckSite, GroupSlots, KernelCall, Slot

_MOST_WARNINGS = 1000
_PRINTED = (Construct, Lowering)


class Prints:
    """A build's prints, by digest."""

    def __init__(self, outlines: Mapping[str, Outline | Unparsed]) -> None:
        self.warnings: list[Notice] = []
        self._all: Mapping[Any, Outline | Unparsed] = outlines
        self._named: dict[tuple[str | None, str], Outline | Unparsed | None] = {}  # by digest and stem

    def get(self, digest: str | None) -> Outline | None:
        outline = self._all.get(digest)
        return outline if isinstance(outline, Outline) else None

    def _of_group(self, digest: str | None, name: str | None) -> Outline | Unparsed | None:
        if not name:
            return self._all.get(digest)
        key = (digest, name.rstrip("0123456789").rstrip("_"))  # less its counter
        if not (found := self._named.get(key)):
            found = self._all.get(digest)
            if isinstance(found, Outline) and not spells(name, found.op_names):
                found = Unparsed("they are not those that its name spells")
            self._named[key] = found
        return found

    def has_fault(self, digest: str | None, name: str | None) -> bool:
        """Whether this cannot be the whole print of a group with this name."""
        return isinstance(self._of_group(digest, name), Unparsed)

    def checked(self, digest: str | None, name: str | None, place: Evidence) -> Outline | None:
        """None, with a warning, if it has a fault."""
        found = self._of_group(digest, name)
        if found is None or isinstance(found, Outline):
            return found
        self.warn(place, f"this group's ops are unknown: {found.reason}")
        return None

    def warn(self, place: Evidence, message: str) -> None:
        if len(self.warnings) == _MOST_WARNINGS:
            message = f"more than {_MOST_WARNINGS:,} damaged records; the rest are left out"
        if len(self.warnings) <= _MOST_WARNINGS:
            self.warnings.append(Notice(place.file, place.line, message))


def drop_mixed_lines(item: Input, prints: Prints) -> None:
    """Call once the input's logs are sorted."""
    torn = [problem.line for problem in item.problems if problem.is_torn]
    if len(item.sorted.logs) > 1:
        for log in item.sorted.logs:
            log.interleaved |= _has_foreign_lines(log, prints)
    is_mixed = any(log.interleaved for log in item.sorted.logs)
    mixed = [log for log in item.sorted.logs if log.interleaved or (is_mixed and log.thread is None)]
    events = (event for log in mixed for event in log.events if isinstance(event, _PRINTED))
    torn += [event.line for event in events if prints.has_fault(event.digest, event.name)]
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
    """A neighbour may print for long before its first header. Then many prints are damaged."""
    faults = [
        prints.has_fault(event.digest, event.name) for event in log.events if isinstance(event, _PRINTED)
    ]
    return sum(faults) >= max(3, len(faults) / 10)


def _sure_part(event: Event, log: ThreadLog) -> Event | None:
    """An IR dump has no header at all, and its regions name nothing that would tell whose it is."""
    match event:
        case Construct() | Lowering() if log.is_torn:
            return replace(event, digest=None)
        case KernelCall() if log.is_torn:
            return None
        case CheckSite() if log.is_torn:
            return replace(event, host_function=None, kernel_line=None)
        case GroupSlots():
            return None
    return event


def _without_code(module: Module) -> Module:
    kernels = tuple(KernelCode(kernel.line, kernel.name, None) for kernel in module.kernels)
    return replace(module, kernels=kernels, complete=False)


def drop_broken_names(item: Input, prints: Prints) -> None:
    """Call once the input's logs are sorted. Where two records agree on an unusual name, such names stay."""
    logs = item.sorted.logs
    walked = [event.name for log in logs for event in log.events_of(Construct)]
    walked += [event.host_function for log in logs for event in log.events_of(FuncName)]
    inserted = {event.host_function for log in logs for event in log.events_of(Insert)}
    broken = set(filterfalse(is_whole_name, filter(None, walked)))
    if broken & inserted:
        return

    def is_broken(name: str | None, line: int) -> bool:
        if not name or is_whole_name(name):
            return False
        prints.warn(Evidence(item.label, line, "record"), "this name is cut, or has other text in it")
        return True

    def whole_part(event: Event) -> Event | None:
        match event:
            case Construct() if event.name in broken and is_broken(event.name, event.line):
                return replace(event, name=None, digest=None)
            case Lowering(name=name) | FuncName(host_function=name) if is_broken(name, event.line):
                return None
            case KernelCall() if is_broken(event.host_function, event.line):
                return None
            case CheckSite(host_function=str(host)) if not is_whole_name(host) or is_broken(
                event.name, event.line
            ):
                return replace(event, host_function=None, kernel_line=None)
            case GroupSlots():
                return replace(event, slots=tuple(map(_with_whole_names, event.slots)))
        return event

    for log in logs:
        checked = [e if type(e) is Construct and not broken else whole_part(e) for e in log.events]
        log.events = list(filter(None, checked))
        log.launches = {
            host: seen
            for host, seen in log.launches.items()
            if not is_broken(without_companion(host), seen[0])
        }


def _with_whole_names(slot: Slot) -> Slot:
    host, check = (
        name if name and is_whole_name(name) else None for name in (slot.host_function, slot.check)
    )
    return replace(slot, host_function=host, check=check)
