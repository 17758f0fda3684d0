"""Keeps only what a `diff` says of one KEY."""

from cinncache.catalog.keys import SHORTEST_PREFIX, ParsedKey
from cinncache.compare.differ import Diff
from cinncache.compare.sides import Side
from cinncache.model.entries import Entry
from cinncache.model.matches import EntriesInMemory, resolve_name


def entries_for(key: ParsedKey, side: Side) -> set[int]:
    """The ids of all entries of each computation that the key may mean. A side need not be in a catalog."""
    entries = [entry for unit in side.units for entry in unit.entries]
    named = {match.entry.id for match in resolve_name(EntriesInMemory(entries), key.text)}

    def fits(entry: Entry) -> bool:
        if key.kind == "hash":
            return len(key.text) >= SHORTEST_PREFIX and (entry.hash or "").startswith(key.text)
        own = (entry.fingerprint, entry.title, *(kernel.name for kernel in entry.kernels))
        return entry.id in named or key.text in own

    return {entry.id for unit in side.units if any(map(fits, unit.entries)) for entry in unit.entries}


def narrow(result: Diff, old: set[int], new: set[int]) -> None:
    """`old` and `new` are ids of entries, which hold only within their side."""

    def is_wanted(before: list[Entry], after: list[Entry]) -> bool:
        return any(entry.id in old for entry in before) or any(entry.id in new for entry in after)

    result.replaced = [item for item in result.replaced if is_wanted([item.old], [item.new])]
    result.pairs = [pair for pair in result.pairs if is_wanted(pair[0].entries, pair[1].entries)]
    old = old | {item.old.id for item in result.replaced} | {unit.entry.id for unit, _ in result.pairs}
    new = new | {item.new.id for item in result.replaced} | {unit.entry.id for _, unit in result.pairs}
    result.changed = [item for item in result.changed if is_wanted([item.old], [item.new])]
    result.regrouped = [item for item in result.regrouped if is_wanted(item.old, item.new)]
    result.same = len(result.pairs) - len(result.changed)
    for entries, wanted in (
        (result.removed, old),
        (result.unknown_old, old),
        (result.added, new),
        (result.unknown_new, new),
    ):
        entries[:] = [entry for entry in entries if entry.id in wanted]
    result.timings = [item for item in result.timings if item.entry.id in new]
    result.reuse = [item for item in result.reuse if item.entry.id in new]
    result.problems = [c for c in result.problems if is_wanted([], [match.entry for match in c.matches])]
