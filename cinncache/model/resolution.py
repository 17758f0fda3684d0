"""From a name to its entries. `lookup` resolves a key this way, and the linker a failed check."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Protocol

from cinncache.model.entries import Entry
from cinncache.model.matches import Match
from cinncache.names.hosts import hash_in, split_leaf, stem_of, without_companion
from cinncache.names.kernels import parse_kernel_name


class EntryIndex(Protocol):
    def with_group(self, name: str) -> list[Entry]: ...
    def with_host(self, name: str) -> list[Entry]: ...
    def with_hash(self, fusion_hash: str) -> list[Entry]: ...
    def with_open_stem(self, stem: str, except_processes: Collection[str]) -> list[Entry]: ...


class EntriesInMemory:
    """An EntryIndex for entries that are not stored yet."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._by: defaultdict[tuple[str, str | None], list[Entry]] = defaultdict(list)
        for entry in entries:
            keys = [("host", entry.host_function), ("hash", entry.hash), ("stem", entry.open_stem)]
            for key in keys + [
                ("group", name) for name in dict.fromkeys(group.name for group in entry.served)
            ]:
                self._by[key].append(entry)

    def with_group(self, name: str) -> list[Entry]:
        return self._by["group", name]

    def with_host(self, name: str) -> list[Entry]:
        return self._by["host", name]

    def with_hash(self, fusion_hash: str) -> list[Entry]:
        return self._by["hash", fusion_hash]

    def with_open_stem(self, stem: str, except_processes: Collection[str]) -> list[Entry]:
        return [entry for entry in self._by["stem", stem] if entry.process not in except_processes]


def entries_of_host(index: EntryIndex, name: str) -> list[Entry]:
    """The entries with this host function or broadcast leaf."""
    host = split_leaf(name)[0]
    entries = index.with_host(name) or (index.with_host(host) if host != name else [])
    if not entries and (fusion_hash := hash_in(name)):
        return [entry for entry in index.with_hash(fusion_hash) if not entry.host_function]
    return entries


def resolve_name(index: EntryIndex, typed: str) -> list[Match]:
    """For each process: the group of this name, else the host function, else the entries of its stem."""
    name = without_companion(typed)
    leaf = split_leaf(name)[1]
    matches = [
        Match(entry, "exact", next(group for group in entry.served if group.name == name))
        for entry in index.with_group(name)
    ]
    settled = {match.process for match in matches}
    matches += [
        Match(entry, "exact", leaf=leaf if name != entry.host_function else None)
        for entry in entries_of_host(index, name)
        if entry.process not in settled
    ]
    if hash_in(name) or name != typed or leaf or parse_kernel_name(name):
        return matches
    settled = {match.process for match in matches}
    for entry in index.with_open_stem(stem_of(name), settled):
        only_an_artefact = entry.state == "seen" and bool(settled)
        all_named = entry.groups_complete and all(group.name for group in entry.served)
        if split_leaf(entry.title)[0] == name or not (all_named or only_an_artefact):
            matches.append(Match(entry, "exact", by_stem=True))
    return matches
