"""A side's totals, and the limits on their growth.

CINN shuffles a group's outputs, and hashes their order. So equal groups compile once in one run and twice in
the next. Such entries count once, or no limit on a count could hold.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any

from msgspec import Struct

from cinncache.catalog.prints import Loader
from cinncache.compare.generated import generated_of
from cinncache.compare.units import Unit
from cinncache.errors import Error
from cinncache.ir.code import output_count
from cinncache.ir.computation import Computation
from cinncache.ir.forms import states_outputs
from cinncache.ir.names import hash_in, stem_of
from cinncache.model.entries import Entry
from cinncache.public import Internal, own_keys

LIMITS = {"gpu": "total_ns", "compile": "compile_seconds", "kernels": "kernels"}


class SideTotals(Struct):
    groups: int | None = None
    entries: int | None = None
    kernels: int | None = None
    compile_seconds: float | None = None
    total_ns: int | None = None
    programs: Internal[int] = 1
    has_unchecked_hits: Internal[bool] = False
    may_vary: Internal[bool] = False  # entries and kernels, between two runs of one script
    lacks_kernels: Internal[bool] = False  # some entries' kernels are unknown, so their count is too low


class BothTotals(Struct, frozen=True):
    old: SideTotals
    new: SideTotals


def summed(parts: Sequence[SideTotals]) -> SideTotals:
    """A total is unknown if that of a part is."""
    columns = {key: [getattr(part, key) for part in parts] for key in own_keys(SideTotals)}
    sums: list[Any] = [round(sum(own), 3) if own and None not in own else None for own in columns.values()]
    return SideTotals(*sums)


def count_reordered_once(totals: SideTotals, units: list[Unit], load: Loader) -> None:
    """Corrects the counts as the build has them."""
    caches: defaultdict[Hashable, list[Entry]] = defaultdict(list)
    for unit in units:
        for entry in (entry for entry in unit.entries if not entry.cache_off):
            program = None if hash_in(entry.title) else entry.program  # up to Paddle 3.2 it is in the hash
            caches[unit.structure or stem_of(entry.title), entry.process, entry.thread, program].append(entry)
    repeated = [entries for entries in caches.values() if len(entries) > 1 and entries[0].outline]
    computations = load(d for entries in repeated for entry in entries for d in (entry.digest, entry.region))
    for entry in (entry for entries in repeated for entry in _reordered(entries, computations)):
        totals.entries = totals.entries and totals.entries - 1
        totals.kernels = totals.kernels and totals.kernels - len(entry.kernels)
    totals.may_vary = any(map(_may_hide_reordering, caches.values()))
    entries = (entry for unit in units for entry in unit.entries if entry.host_function)
    totals.lacks_kernels = totals.kernels is not None and not all(map(_shows_all_kernels, entries))


def _shows_all_kernels(entry: Entry) -> bool:
    return entry.kernels_complete and any(kernel.source_digest or kernel.grid for kernel in entry.kernels)


def _reordered(entries: list[Entry], computations: Mapping[str, Computation]) -> list[Entry]:
    """Of entries with one fingerprint in one cache: those that another differs from only in its
    outputs' order.
    """
    alike: defaultdict[Hashable, defaultdict[Hashable, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in (entry for entry in entries if entry.hash or entry.host_function):
        own = computations[entry.digest or ""]
        hashed = (own.symbols, own.bookkeeping)
        if states_outputs(shown := own if states_outputs(own) else computations.get(entry.region or "", own)):
            alike[hashed, shown.outputs][shown.output_order].append(entry)
        elif entry.has_code and output_count(entry.kernels[0].source or "") > 1:
            alike[hashed, generated_of(entry)][entry.id].append(entry)
    return [
        entry for orders in alike.values() for own in sorted(orders.values(), key=len)[:-1] for entry in own
    ]


def _may_hide_reordering(entries: list[Entry]) -> bool:
    """This must not depend on how the outputs fell in this run. So it counts groups, not entries."""
    first = entries[0]
    if first.outline and (first.outline.form in ("stated", "region") or first.outline.op_count < 2):
        return False
    if first.outline and all(entry.has_code or entry.region for entry in entries):
        return False
    return not first.groups_complete or sum(len(entry.served) for entry in entries) > 1


def parse_limits(options: Iterable[str]) -> dict[str, Fraction]:
    """From options such as `gpu=5`. Of two limits on one total, the stricter holds."""
    limits: dict[str, Fraction] = {}
    for item in (part.strip() for option in options for part in option.split(",")):
        found = re.fullmatch(r"(\w+) *= *([0-9]{1,15}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})%?", item)
        if not found or found[1] not in LIMITS:
            raise Error(f"--limit takes {', '.join(LIMITS)}, and a percentage, as in gpu=5; not {item!r}")
        limits[found[1]] = min(Fraction(found[2]), limits.get(found[1], Fraction(found[2])))
    return limits


def is_exceeded(old: float, new: float, percent: Fraction, allowance: int = 0) -> bool:
    """In exact numbers, since a total that just reaches its limit is within it."""
    return 100 * (Fraction(str(new)) - allowance) > (100 + percent) * Fraction(str(old))
