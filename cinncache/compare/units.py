"""A build's distinct computations, each counted once across programs and ranks."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from msgspec import Struct

from cinncache.compare.generated import Generated, generated_of, roughly
from cinncache.compare.launches import Launch, launches_of
from cinncache.ir.names import hash_in, stem_in_any_era, stems_for
from cinncache.model.entries import Entry


class Cost(Struct, frozen=True):
    launches: int
    total_ns: int
    registers: int | None

    @property
    def ns_per_launch(self) -> float:
        return self.total_ns / max(self.launches, 1)


class Unit:
    """The entries with one fingerprint; where ops are unknown, those with the same code.

    A baseline has no kernels or groups, and sets the cached properties itself.
    """

    def __init__(self, entry: Entry) -> None:
        self.entries = [entry]
        self.entry = entry
        self.structure = entry.outline.structure if entry.outline else None
        self.has_ops = self.structure is not None

    @cached_property
    def coded(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.has_code]

    @cached_property
    def has_code(self) -> bool:
        return bool(self.coded)

    @cached_property
    def variants(self) -> dict[Generated, Entry]:
        return {generated_of(entry): entry for entry in reversed(self.coded)}

    @cached_property
    def launches(self) -> dict[str, set[Launch]]:
        by_bucket: dict[str, set[Launch]] = {}
        for entry in self.entries:
            for bucket, launch in launches_of(entry).items():
                by_bucket.setdefault(bucket, set()).add(launch)
        return by_bucket

    @cached_property
    def _rough(self) -> set[object]:
        return set(map(roughly, self.coded))

    def has_same_code(self, other: "Unit") -> bool:
        """The quick signs first."""
        if self.coded and (
            set(map(_as_stored, self.coded)) == set(map(_as_stored, other.coded))
            or self._rough == other._rough
        ):
            return True
        return self.variants.keys() == other.variants.keys()

    @cached_property
    def stems(self) -> set[str]:
        """What it is or would be called in any era; empty if that is unknown."""
        named = {stem_in_any_era(self.entry.title)} if self.entry.title.startswith("fn_") else set()
        return named | set(map(stem_in_any_era, stems_for(self.entry.ops) if self.entry.ops else ()))

    @cached_property
    def hashed_hosts(self) -> list[str]:
        """From Paddle 3.3 on, a host function means the same in every process."""
        return sorted({e.host_function for e in self.entries if e.host_function and hash_in(e.host_function)})

    @cached_property
    def group_count(self) -> int | None:
        """In the process that has most."""
        if not all(entry.groups_complete for entry in self.entries):
            return None
        counts: Counter[str] = Counter()
        for entry in self.entries:
            counts[entry.process] += len(entry.served)
        return max(counts.values())

    @cached_property
    def cost(self) -> Cost | None:
        timed = [entry for entry in self.entries if entry.total_ns is not None]
        if not timed:
            return None
        registers = max((k.registers for entry in timed for k in entry.kernels if k.registers), default=None)
        return Cost(sum(e.launches or 0 for e in timed), sum(e.total_ns or 0 for e in timed), registers)


def _as_stored(entry: Entry) -> object:
    return tuple((k.leaf, k.name.partition("_COND_")[2], k.source_digest) for k in entry.kernels)


def units_of(entries: Iterable[Entry]) -> list[Unit]:
    """In an order that does not depend on names or positions, as far as the entries have a structure."""
    units: dict[str, Unit] = {}
    for entry in entries:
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
