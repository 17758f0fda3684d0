"""Joins to a process's entries, by name, what its workers and stdout said: groups, calls and launches."""

from cinncache.extract import facts
from cinncache.link.cache.prints import Prints
from cinncache.model.entries import Entry, Group
from cinncache.model.links import Evidence, Link
from cinncache.model.processes import ThreadLog
from cinncache.names.hosts import hash_in, split_leaf, stem_in_any_era


class Mentions:
    """A host function that no cache record names becomes an entry of its own."""

    def __init__(self, process: str, log: ThreadLog, entries: list[Entry], prints: Prints) -> None:
        self._process, self._log, self._entries, self._prints = process, log, entries, prints
        # Two threads may compile one hash. Then a name means this thread's entry.
        preferred = sorted(entries, key=lambda entry: (entry.thread == log.thread, -entry.id))
        self._by_host = {entry.host_function: entry for entry in preferred if entry.host_function}
        self._by_hash = {entry.hash: entry for entry in preferred}
        self._by_group = {group.name: entry for entry in entries for group in entry.served}
        self._leaves: dict[int, int] = {}  # by entry: the leaf whose print it has
        # One hash has one list of ops, so a check on a kernel of another stem is from another dump.
        self._is_mixed = log.interleaved or any(
            stem_in_any_era(site.name) != stem_in_any_era(site.host_function)
            for site in log.events
            if isinstance(site, facts.CheckSite) and site.host_function
        )

    def join(self) -> None:
        """Changes the list of entries in place."""
        for event in self._log.events:
            match event:
                case facts.Lowering():
                    self._add_lowering(event)
                case facts.KernelCall():
                    self._entry_of(event.host_function, event.line, "jit_kernel")
                case facts.CheckSite(host_function=str(host)) if event.name not in self._by_group:
                    self._add_check(event, host)
        for host, (line, count) in self._log.launches.items():
            entry = self._entry_of(host, line, "launch")
            entry.launches = (entry.launches or 0) + count

    def _entry_of(self, name: str, line: int, role: str) -> Entry:
        host = name if name in self._by_host else split_leaf(name)[0]
        if host not in self._by_host:
            entry = self._by_group.get(host) or self._by_hash.get(hash_in(host) or "")
            if not entry or entry.host_function:
                self._entries.append(
                    entry := Entry(self._process, hash_in(host), None, "seen", Link("exact", []))
                )
            entry.host_function = host
            entry.link.evidence.append(Evidence(self._log.file, line, role))
            self._by_host[host] = entry
        return self._by_host[host]

    def _add_lowering(self, event: facts.Lowering) -> None:
        entry = self._entry_of(event.name, event.line, "lowering")
        leaf = split_leaf(event.name)[1] if event.name != entry.host_function else None
        is_better = entry.ops_source == "leaf" and (leaf or 0) < self._leaves.get(entry.id, 0)
        place = Evidence(self._log.file, event.line, "lowering")
        outline = self._prints.checked(event.digest, event.name, place)
        if outline and (not entry.outline or is_better):
            entry.outline, entry.ops_source = outline, "own" if leaf is None else "leaf"
            self._leaves[entry.id] = leaf or 0
            entry.link.evidence.append(place)

    def _add_check(self, site: facts.CheckSite, host: str) -> None:
        entry = self._by_group[site.name] = self._entry_of(host, site.line, "check")
        lines = ((site.line, "check"), (site.kernel_line, "jit_kernel"))
        evidence = [Evidence(self._log.file, line, role) for line, role in lines if line]
        # A dump has no header. It may be a neighbour's, or an earlier run's if its kernel is compiled later.
        first = entry.link.evidence[0]
        is_early = entry.state != "seen" and first.file == self._log.file and first.line > site.line
        link = Link("candidate" if is_early or self._is_mixed else "exact", evidence)
        entry.served.append(Group(site.name, link, has_record=False))
