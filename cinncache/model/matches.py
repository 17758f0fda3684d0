"""From a name to its entries. Each answer is a path along the chain, as certain as its weakest link.

`lookup` resolves a key this way, and the linker a failed check.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import ClassVar, Protocol

from msgspec import Struct

from cinncache.ir.names import hash_in, parse_kernel_name, split_leaf, stem_of, without_companion
from cinncache.model.entries import Entry, Group, Kernel, State
from cinncache.model.links import Certainty, Evidence, each_line_once, weakest


class Match(Struct):
    """An entry that a key or an error leads to. It has the entry's keys, with `certainty` and `collision`."""

    KEYS: ClassVar = (*Entry.KEYS, "certainty", "collision")

    entry: Entry
    start: Certainty  # that the key or error means the first thing on the path
    group: Group | None = None  # the one that the key names
    kernel: Kernel | None = None  # likewise
    leaf: int | None = None  # likewise
    by_stem: bool = False  # nothing but the ops in the name points to this entry
    ends_at_entry: bool = False  # it is about the compilation, so it needs no link to a host function

    @property
    def group_certainty(self) -> Certainty:
        """That the group which the key names was served by this entry."""
        return "candidate" if self.by_stem else self.group.link.certainty if self.group else "exact"

    @property
    def certainty(self) -> Certainty:
        if self.ends_at_entry:
            return self.start
        links = [self.entry.link, self.kernel.link] if self.kernel else [self.entry.link]
        return weakest(self.start, self.group_certainty, *(link.certainty for link in links))

    @property
    def evidence(self) -> list[Evidence]:
        return each_line_once([*(self.group.link.evidence if self.group else ()), *self.entry.link.evidence])

    @property
    def collision(self) -> bool:
        """Whether groups that compute different things shared this entry."""
        return self.entry.is_collision

    @property
    def build(self) -> str:
        return self.entry.build

    @property
    def process(self) -> str:
        return self.entry.process

    @property
    def hash(self) -> str | None:
        return self.entry.hash

    @property
    def fingerprint(self) -> str | None:
        return self.entry.fingerprint

    @property
    def host_function(self) -> str | None:
        return self.entry.host_function

    @property
    def state(self) -> State:
        return self.entry.state

    @property
    def description(self) -> str | None:
        return self.entry.description

    @property
    def groups(self) -> list[str]:
        return self.entry.groups

    @property
    def ops(self) -> list[str] | None:
        return self.entry.ops

    @property
    def origins(self) -> list[str] | None:
        return self.entry.origins

    @property
    def layers(self) -> list[str] | None:
        return self.entry.layers

    @property
    def kernels(self) -> list[Kernel]:
        return self.entry.kernels

    @property
    def launches(self) -> int | None:
        return self.entry.launches

    @property
    def total_ns(self) -> int | None:
        return self.entry.total_ns

    @property
    def compile_seconds(self) -> float | None:
        return self.entry.compile_seconds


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
