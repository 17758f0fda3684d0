"""One build as `diff` sees it: its distinct computations, each counted once across programs and ranks."""

from collections import Counter
from functools import cached_property

from cinncache.analysis.generated import Generated, generated_of, has_code
from cinncache.analysis.neighbours import Traits
from cinncache.analysis.prints import load_computations
from cinncache.catalog.queries import BuildView
from cinncache.link.model import Entry
from cinncache.names.hosts import stem_in_any_era, stems_for


class Unit:
    """The entries with one fingerprint; where ops are unknown, those with the same code."""

    def __init__(self, entry: Entry) -> None:
        self.entries = [entry]
        self.entry = entry
        self.has_ops = entry.fingerprint is not None

    @cached_property
    def coded(self) -> list[Entry]:
        return [entry for entry in self.entries if has_code(entry)]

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
        if not all(entry.names_complete for entry in self.entries):
            return None
        counts: Counter[str] = Counter()
        for entry in self.entries:
            counts[entry.process] += len(entry.groups)
        return max(counts.values())


def units_of(view: BuildView) -> list[Unit]:
    """In an order that does not depend on names or positions, as far as the entries have a structure."""
    units: dict[str, Unit] = {}
    for entry in view.listed_entries:
        if entry.fingerprint:
            key = entry.fingerprint
        elif has_code(entry):
            key = f"generated {generated_of(entry)}"
        else:
            key = f"opaque {entry.fusion_hash} {entry.host_function}"
        if key in units:
            units[key].entries.append(entry)
        else:
            units[key] = Unit(entry)
    return [units[key] for key in sorted(units)]


def traits_of(view: BuildView, units: dict[int, Unit]) -> dict[int, Traits]:
    computations = load_computations(view, (unit.entry.digest for unit in units.values()))
    return {
        number: Traits(computations[unit.entry.digest]) for number, unit in units.items() if unit.entry.digest
    }
