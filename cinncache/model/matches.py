"""From a name to its entries. Each answer is a path along the chain, as certain as its weakest link.

`lookup` resolves a key this way, and the linker a failed check.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Protocol

from cinncache.ir.names import hash_in, parse_kernel_name, split_leaf, stem_of, without_companion
from cinncache.model.entries import Entry, Group, Kernel
from cinncache.model.links import Certainty, Evidence, each_line_once, weakest
from cinncache.public import Internal, Merged, View, public


class Match(View):
    """An entry that a key or an error leads to. It has the entry's keys, with `certainty` and `collision`."""

    entry: Merged[Entry]
    start: Internal[Certainty]  # that the key or error means the first thing on the path
    group: Internal[Group | None] = None  # the one that the key names
    kernel: Internal[Kernel | None] = None  # likewise
    leaf: Internal[int | None] = None  # likewise
    by_stem: Internal[bool] = False  # nothing but the ops in the name points to this entry
    ends_at_entry: Internal[bool] = (
        False  # it is about the compilation, so it needs no link to a host function
    )

    def __repr__(self) -> str:
        return f"<Match {self.entry.short_title!r} ({self.certainty}): {self.entry.description!r}>"

    @property
    def group_certainty(self) -> Certainty:
        """That the group which the key names was served by this entry."""
        if self.by_stem:
            return "candidate"
        return self.group.link.certainty if self.group else "exact"

    @property
    @public
    def certainty(self) -> Certainty:
        if self.ends_at_entry:
            return self.start
        links = [self.entry.link, self.kernel.link] if self.kernel else [self.entry.link]
        return weakest(self.start, self.group_certainty, *(link.certainty for link in links))

    @property
    @public
    def evidence(self) -> list[Evidence]:
        return each_line_once([*(self.group.link.evidence if self.group else ()), *self.entry.link.evidence])

    @property
    @public
    def collision(self) -> bool:
        """Whether groups that compute different things shared this entry."""
        return self.entry.is_collision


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
