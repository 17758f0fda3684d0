"""Drops the names that other output has broken into. Such a name would make a group that does not exist."""

from msgspec.structs import replace

from cinncache.extract import facts
from cinncache.link.cache.prints import Prints
from cinncache.model.inputs import Input
from cinncache.model.links import Evidence
from cinncache.names.hosts import is_whole_name, without_companion


def drop_broken_names(item: Input, prints: Prints) -> None:
    """Call once the input's logs are sorted. Where two records agree on an unusual name, such names stay."""
    events = [event for log in item.sorted.logs for event in log.events]
    walked = {event.name for event in events if isinstance(event, facts.Construct)}
    walked |= {event.host_function for event in events if isinstance(event, facts.FuncName)}
    inserted = {event.host_function for event in events if isinstance(event, facts.Insert)}
    if not all(is_whole_name(name) for name in walked & inserted if name):
        return

    def is_broken(name: str | None, line: int) -> bool:
        if not name or is_whole_name(name):
            return False
        prints.warn(Evidence(item.label, line, "record"), "this name is cut, or has other text in it")
        return True

    def whole_part(event: facts.CompileEvent) -> facts.CompileEvent | None:
        match event:
            case facts.Construct() if is_broken(event.name, event.line):
                return replace(event, name=None, digest=None)
            case facts.Lowering(name=name) | facts.FuncName(host_function=name) if is_broken(
                name, event.line
            ):
                return None
            case facts.KernelCall() if is_broken(event.host_function, event.line):
                return None
            case facts.CheckSite(host_function=str(host)) if not is_whole_name(host) or is_broken(
                event.name, event.line
            ):
                return replace(event, host_function=None, kernel_line=None)
            case facts.GroupSlots():
                return replace(event, slots=tuple(map(_with_whole_names, event.slots)))
        return event

    for log in item.sorted.logs:
        log.events = [kept for event in log.events if (kept := whole_part(event))]
        log.launches = {
            host: seen
            for host, seen in log.launches.items()
            if not is_broken(without_companion(host), seen[0])
        }


def _with_whole_names(slot: facts.Slot) -> facts.Slot:
    host, check = (
        name if name and is_whole_name(name) else None for name in (slot.host_function, slot.check)
    )
    return replace(slot, host_function=host, check=check)
