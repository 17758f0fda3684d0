"""Gives each group its region from the IR dumps. Those show cache hits too, and are never cut.

Lowering puts a `jit_kernel` in the place of each region, and keeps their order.
"""

from collections import defaultdict
from collections.abc import Mapping

from msgspec import Struct

from cinncache.ir.names import counter_of, spells, stem_of, stems_for
from cinncache.ir.outlines import Outline
from cinncache.link.damage import Prints
from cinncache.link.inputs import Process
from cinncache.model.entries import Entry, Group
from cinncache.model.links import Evidence, Link
from cinncache.readers.records.cache import Batch, Insert
from cinncache.readers.records.ir_dumps import GroupSlots, Slot

_MOST_WAITING = 64
_Served = tuple[Entry, Group]


class DumpedGroup(Struct):
    """One group of one program, with all that the dumps say of it."""

    results: str
    outline: Outline | None = None
    region: Evidence | None = None
    call: Evidence | None = None
    host_function: str | None = None
    check: str | None = None
    was_compiled: bool = False  # cache records came later, and they account for its program


def dumped_groups(process: Process, prints: Prints) -> list[DumpedGroup]:
    """The groups whose region some dump shows, in program order."""
    programs: list[list[DumpedGroup]] = []
    compiled = 0  # how many of the programs came before the last cache record
    for log, event in process.events_of(Batch, Insert, GroupSlots):
        if not isinstance(event, GroupSlots):
            compiled = len(programs)
            continue
        seen = [_dumped_group(slot, log.file, prints) for slot in event.slots]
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


def _dumped_group(slot: Slot, file: str, prints: Prints) -> DumpedGroup:
    place = DumpedGroup(slot.results, host_function=slot.host_function, check=slot.check)
    if slot.is_lowered:
        place.call = Evidence(file, slot.line, "jit_kernel")
    else:
        place.region = Evidence(file, slot.line, "region")
        place.outline = prints.checked(slot.digest, slot.check, place.region)
    return place


def _continues(program: list[DumpedGroup], dump: list[DumpedGroup]) -> bool:
    return len(program) == len(dump) and all(map(_is_same_group, program, dump))


def _is_same_group(place: DumpedGroup, later: DumpedGroup) -> bool:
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
    name_fits = not later.host_function or spells(later.host_function, place.outline.op_names)
    return name_fits and place.results == later.results


def _merge(place: DumpedGroup, later: DumpedGroup) -> None:
    if later.outline:
        place.outline, place.region, place.results = later.outline, later.region, later.results
    place.call = place.call or later.call
    place.host_function, place.check = place.host_function or later.host_function, place.check or later.check


def add_regions(process: str, places: list[DumpedGroup], entries: list[Entry], prints: Prints) -> None:
    """A region that nothing links to a host, and that no entry could be for, becomes an entry of its own."""
    named = {group.name: (entry, group) for entry in entries for group in entry.served if group.name}
    by_host = {entry.host_function: entry for entry in reversed(entries) if entry.host_function}
    stems = {stem_of(name) for name in (*named, *by_host)}
    nameless = any(not (entry.host_function or entry.groups) for entry in entries)
    in_order = _pair_in_order(places, named, prints)
    unnamed: defaultdict[int, list[DumpedGroup]] = defaultdict(list)
    for position, place in enumerate(places):
        if served := named.get(place.check or "") or in_order.get(position):
            _give(place, *served, prints)
        elif entry := by_host.get(place.host_function or ""):
            unnamed[entry.id].append(place)
        elif (
            place.outline
            and not (nameless or place.was_compiled)
            and stems.isdisjoint(stems_for(place.outline.op_names))
        ):
            entries.append(_unlinked_entry(process, place))
    for entry in entries:
        _add_unnamed(entry, unnamed[entry.id], prints)


def _fits(place: DumpedGroup, entry: Entry, group: Group | None, prints: Prints) -> bool:
    """Whether the region could be that of this group; with no group, that of any with the entry's hash."""
    if not place.outline or place.host_function not in (None, entry.host_function or place.host_function):
        return False
    if group and (printed := prints.get(group.digest)):
        return printed.static == place.outline.static and printed.wiring == place.outline.wiring
    if entry.outline:
        return entry.outline.static == place.outline.static
    return spells(group.name if group and group.name else entry.title, place.outline.op_names)


def _give(place: DumpedGroup, entry: Entry, group: Group, prints: Prints) -> None:
    if place.outline and place.region and _fits(place, entry, group, prints):
        group.region = place.outline.digest
        if not group.digest:
            group.link.evidence.append(place.region)


def _pair_in_order(
    places: list[DumpedGroup], named: Mapping[str, _Served], prints: Prints
) -> dict[int, _Served]:
    """Groups of one stem are named in program order. If the log has all, the nth is the nth region."""
    groups: defaultdict[str, list[_Served]] = defaultdict(list)
    for name in sorted(named, key=counter_of):
        if named[name][1].has_record:
            groups[stem_of(name)].append(named[name])
    regions: defaultdict[str, list[int]] = defaultdict(list)
    for position, place in enumerate(places):
        if place.outline:
            for stem in stems_for(place.outline.op_names):
                regions[stem].append(position)
    paired: dict[int, _Served] = {}
    for stem, served in groups.items():
        pairs = dict(zip(regions[stem], served, strict=False))
        if len(served) == len(regions[stem]) and all(
            places[position].check in (None, group.name) and _fits(places[position], entry, group, prints)
            for position, (entry, group) in pairs.items()
        ):
            paired |= pairs
    return paired


def _add_unnamed(entry: Entry, places: list[DumpedGroup], prints: Prints) -> None:
    """Regions that lead to the entry's host function, and to no group's name."""
    places = [place for place in places if _fits(place, entry, None, prints)]
    # Each of these may be one of the regions, so only those beyond them are new groups.
    without_region = sum(not group.region for group in entry.served)
    for place in [] if entry.groups_complete else places[without_region:]:
        evidence = [item for item in (place.region, place.call) if item]
        region = place.outline.digest if place.outline else None
        entry.served.append(Group(None, Link("exact", evidence), has_record=False, region=region))
    if places and places[0].region and not entry.outline and not any(g.own_print for g in entry.served):
        entry.outline, entry.ops_source = places[0].outline, "served"
        entry.link.evidence.append(places[0].region)


def _unlinked_entry(process: str, place: DumpedGroup) -> Entry:
    evidence = [place.region] if place.region else []
    entry = Entry(process, None, None, "seen", Link("exact", evidence), outline=place.outline)
    if place.check:
        entry.served.append(Group(place.check, Link("exact", list(evidence)), False, region=entry.digest))
    return entry
