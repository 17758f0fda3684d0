"""One build as `diff` sees it: its distinct computations, each counted once across programs and ranks."""

from collections import Counter
from functools import cached_property

from cinncache.analysis.comparison.neighbours import Traits
from cinncache.analysis.diff.generated import Generated, generated_of
from cinncache.analysis.prints import load_computations
from cinncache.catalog.views import BuildView
from cinncache.model.entries import Entry
from cinncache.names.hosts import stem_in_any_era, stems_for


class Unit:
    """The entries with one fingerprint; where ops are unknown, those with the same code."""

    def __init__(self, entry: Entry) -> None:
        self.entries = [entry]
        self.entry = entry
        self.structure = entry.outline.structure if entry.outline else None
        self.has_ops = self.structure is not None

    @cached_property
    def coded(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.has_code]

    @cached_property
    def variants(self) -> dict[Generated, Entry]:
        return {generated_of(entry): entry for entry in reversed(self.coded)}

    @cached_property
    def stems(self) -> set[str]:
        """What it is or would be called in any era; empty if that is unknown."""
        named = {stem_in_any_era(self.entry.title)} if self.entry.title.startswith("fn_") else set()
        return named | set(map(stem_in_any_era, stems_for(self.entry.ops) if self.entry.ops else ()))

    @property
    def group_count(self) -> int | None:
        """In the process that has most."""
        if not all(entry.groups_complete for entry in self.entries):
            return None
        counts: Counter[str] = Counter()
        for entry in self.entries:
            counts[entry.process] += len(entry.served)
        return max(counts.values())


def units_of(view: BuildView) -> list[Unit]:
    """In an order that does not depend on names or positions, as far as the entries have a structure."""
    units: dict[str, Unit] = {}
    view.load_sources(view.listed_entries)
    for entry in view.listed_entries:
        if entry.outline:
            key = entry.outline.structure
        elif entry.has_code:
            key = f"generated {generated_of(entry)}"
        else:
            key = f"opaque {entry.hash} {entry.host_function}"
        if key in units:
            units[key].entries.append(entry)
        else:
            units[key] = Unit(entry)
    return [units[key] for key in sorted(units)]


def traits_of(view: BuildView, units: dict[int, Unit]) -> dict[int, Traits]:
    """For the units whose ops are known."""
    computations = load_computations(view, (unit.entry.digest for unit in units.values()))
    return {
        number: Traits(computations[unit.entry.digest]) for number, unit in units.items() if unit.entry.digest
    }
