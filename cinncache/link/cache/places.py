"""Follows each group through a process's IR dumps, from its region to its `jit_kernel`.

Lowering puts a `jit_kernel` in the place of each region, and keeps their order.
"""

from msgspec import Struct

from cinncache.extract import facts
from cinncache.link.cache.prints import Prints
from cinncache.model.links import Evidence
from cinncache.model.processes import Process
from cinncache.names.hosts import spells
from cinncache.pir.outlines import Outline

_MOST_WAITING = 64


class Place(Struct):
    """One group of one program, with all that the dumps say of it."""

    results: str
    outline: Outline | None = None
    region: Evidence | None = None
    call: Evidence | None = None
    host_function: str | None = None
    check: str | None = None
    was_compiled: bool = False  # cache records came later, and they account for its program


def places_of(process: Process, prints: Prints) -> list[Place]:
    """The groups whose region some dump shows, in program order."""
    programs: list[list[Place]] = []
    compiled = 0  # how many of the programs came before the last cache record
    for log, event in process.events():
        if isinstance(event, (facts.Batch, facts.Insert)):
            compiled = len(programs)
        if not isinstance(event, facts.GroupSlots):
            continue
        seen = [_place(slot, log.file, prints) for slot in event.slots]
        has_regions = any(place.region for place in seen)
        # The executor prints a lowered program at its first run, so perhaps after later ones were compiled.
        earlier = programs[-1:]
        if not has_regions and not (earlier and _continues(earlier[0], seen)):
            earlier = [p for p in programs[-_MOST_WAITING:] if not all(place.call for place in p)]
        fitting = [program for program in earlier if _continues(program, seen)]
        if len(fitting) == 1:
            for place, later in zip(fitting[0], seen, strict=True):
                _merge(place, later)
        elif has_regions:
            programs.append(seen)
    for place in (place for program in programs[:compiled] for place in program):
        place.was_compiled = True
    return [place for program in programs for place in program if place.region]


def _place(slot: facts.Slot, file: str, prints: Prints) -> Place:
    place = Place(slot.results, host_function=slot.host_function, check=slot.check)
    if slot.is_lowered:
        place.call = Evidence(file, slot.line, "jit_kernel")
    else:
        place.region = Evidence(file, slot.line, "region")
        place.outline = prints.checked(slot.digest, slot.check, place.region)
    return place


def _continues(program: list[Place], dump: list[Place]) -> bool:
    return len(program) == len(dump) and all(map(_is_same_group, program, dump))


def _is_same_group(place: Place, later: Place) -> bool:
    if place.call and later.region:
        return False
    if later.region and not (place.outline and later.outline):
        return True  # a damaged region says nothing
    pairs = [(place.check, later.check), (place.host_function, later.host_function)]
    if place.outline and later.outline:
        pairs.append((place.outline.ordered, later.outline.ordered))
    if any(a and b and a != b for a, b in pairs):
        return False
    if not place.outline:
        return True
    is_named_so = not later.host_function or spells(later.host_function, place.outline.op_names)
    return is_named_so and place.results == later.results


def _merge(place: Place, later: Place) -> None:
    if later.outline:
        place.outline, place.region, place.results = later.outline, later.region, later.results
    place.call = place.call or later.call
    place.host_function, place.check = place.host_function or later.host_function, place.check or later.check
