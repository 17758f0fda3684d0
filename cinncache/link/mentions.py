"""Joins to a process's entries, by name, what its workers and stdout said: groups, calls and launches."""

from cinncache.extract import facts
from cinncache.link.identity import Part
from cinncache.link.model import Entry, Evidence, GroupUse
from cinncache.names.hosts import hash_in, split_leaf


def add_mentions(label: str, part: Part, entries: list[Entry]) -> None:
    """A host function that no cache record names becomes an entry of its own."""
    file = part.reading.label
    by_host = {entry.host_function: entry for entry in reversed(entries) if entry.host_function}
    by_group = {group.name: entry for entry in entries for group in entry.groups}
    by_hash = {entry.fusion_hash: entry for entry in entries}
    leaves: dict[str, int] = {}

    def entry_of(name: str, line: int, role: str) -> Entry:
        host = name if name in by_host else split_leaf(name)[0]
        if host not in by_host:
            entry = by_group.get(host) or by_hash.get(hash_in(host) or "")
            if not entry or entry.host_function:
                entries.append(entry := Entry(label, hash_in(host), None))
            entry.host_function = host
            entry.evidence.append(Evidence(file, line, role))
            by_host[host] = entry
        return by_host[host]

    for event in part.log.events:
        match event:
            case facts.Lowering():
                entry = entry_of(event.name, event.line, "lowering")
                leaf = split_leaf(event.name)[1] if event.name != entry.host_function else None
                better_leaf = entry.from_leaf and (leaf or 0) < leaves.get(entry.title, 0)
                if event.digest and (not entry.digest or better_leaf):
                    entry.digest, entry.from_leaf, leaves[entry.title] = (
                        event.digest,
                        leaf is not None,
                        leaf or 0,
                    )
                    if (lowering := Evidence(file, event.line, "lowering")) not in entry.evidence:
                        entry.evidence.append(lowering)
            case facts.KernelCall():
                entry_of(event.host_function, event.line, "jit_kernel")
            case facts.CheckSite(host_function=str(host)) if event.name not in by_group:
                entry = by_group[event.name] = entry_of(host, event.line, "check")
                check = Evidence(file, event.line, "check")
                entry.groups.append(GroupUse(event.name, check, kernel_line=event.kernel_line))
    for host, (line, count) in part.log.launches.items():
        entry = entry_of(host, line, "launch")
        entry.launches = (entry.launches or 0) + count
