"""Joins source dumps, disk-cache folders and profiles to the entries whose host functions they name."""

import os
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from cinncache.extract import facts
from cinncache.link.identity import Process
from cinncache.link.model import Entry, Evidence, Kernel
from cinncache.link.readings import Reading
from cinncache.names.code import normalise_code
from cinncache.names.hosts import hash_in, split_leaf
from cinncache.names.kernels import LONGEST_HOST, parse_kernel_name


class _Code(Struct):
    """The kernels that one input has for one host function."""

    host: str
    kernels: list[Kernel]
    complete: bool = True


class KernelJoiner:
    def __init__(self, entries: list[Entry], processes: list[Process]) -> None:
        self.entries = entries
        self.profile_ns: int | None = None
        self.notes: list[str] = []
        self._processes = processes
        self._logged = {id(entry) for entry in entries}
        self._by_host: defaultdict[str, list[Entry]] = defaultdict(list)
        self._by_hash: defaultdict[str | None, list[Entry]] = defaultdict(list)
        self._hosts_of: defaultdict[str, set[str]] = defaultdict(set)
        for entry in entries:
            # A compilation that crashed may have written its source, under its first group's name.
            crashed = entry.group_names[:1] if entry.state == "unfinished" else []
            for host in [entry.host_function] if entry.host_function else crashed:
                self._by_host[host].append(entry)
                self._hosts_of[entry.process].add(host)
            self._by_hash[entry.fusion_hash].append(entry)
        self._long_hosts = [host for host in self._by_host if len(host) > LONGEST_HOST]

    def join(self, readings: list[Reading]) -> None:
        for process in self._processes:
            for part in process.parts:
                for code in self._codes(part.log.modules, part.reading.label):
                    own = [
                        entry for entry in self._by_host.get(code.host, ()) if entry.process == process.label
                    ]
                    self._attach(code, own, part.reading)
        for reading in readings:
            codes = self._codes(reading.modules, reading.label)
            owners = self._likely_owners(reading, {code.host for code in codes}) if codes else set()
            for code in codes:
                self._attach(code, self._rivals(code.host, owners), reading)
        for reading in readings:
            if reading.cache:
                self._add_cache(reading, reading.cache)
        for reading, profile in self._distinct_profiles(readings):
            self._add_profile(reading, profile)

    def _owner_and_host(self, kernel_name: str) -> tuple[str, str]:
        parsed = parse_kernel_name(kernel_name)
        owner = parsed.owner(self._by_host) if parsed else kernel_name
        if len(owner) > LONGEST_HOST:
            hosts = [host for host in self._long_hosts if host[:LONGEST_HOST] == owner[:LONGEST_HOST]]
            if len(hosts) == 1:
                return owner, hosts[0]
        return owner, owner if owner in self._by_host else split_leaf(owner)[0]

    def _codes(self, modules: Iterable[facts.Module], file: str) -> list[_Code]:
        """By host function. A kernel name that comes again starts another compilation."""
        codes: list[_Code] = []
        latest: dict[str, tuple[_Code, set[str]]] = {}
        for module in modules:
            for position, printed in enumerate(module.kernels):
                owner, host = self._owner_and_host(printed.name)
                if host not in latest or printed.name in latest[host][1]:
                    latest[host] = (_Code(host, []), set())
                    codes.append(latest[host][0])
                code, names = latest[host]
                names.add(printed.name)
                line = printed.line if position else module.line
                code.kernels.append(
                    Kernel(printed.name, owner, Evidence(file, line, "source"), printed.source)
                )
                code.complete &= module.complete
        return codes

    def _likely_owners(self, reading: Reading, hosts: set[str]) -> set[str]:
        """The processes that could have written this input, by the best sign there is."""

        def folder(other: Reading) -> str:
            return os.path.dirname(other.path)

        def names_it(process: Process, *, exactly: bool) -> bool:
            paths = (event.path for _, event in process.events() if isinstance(event, facts.DumpPath))
            if exactly:
                return reading.path in paths
            return os.path.basename(reading.path) in map(os.path.basename, paths)

        possible = [p for p in self._processes if not hosts.isdisjoint(self._hosts_of[p.label])]
        for sign in (
            lambda p: p.parts[0].reading is reading,
            lambda p: names_it(p, exactly=True),
            lambda p: self._hosts_of[p.label] == hosts,
            lambda p: names_it(p, exactly=False),
            lambda p: folder(p.parts[0].reading) == folder(reading),
        ):
            if len(possible) > 1:
                possible = list(filter(sign, possible)) or possible
        return {process.label for process in possible}

    def _rivals(self, host: str, owners: set[str]) -> list[Entry]:
        """The entries that this name could mean."""
        entries = self._by_host.get(host, [])
        if not entries and (fusion_hash := hash_in(host)):
            entries = [entry for entry in self._by_hash[fusion_hash] if not entry.host_function]
        logged = [entry for entry in entries if id(entry) in self._logged]
        return [entry for entry in logged if entry.process in owners] or logged or entries

    def _attach(self, code: _Code, rivals: list[Entry], reading: Reading) -> list[Entry]:
        """Give the code to every rival, if they are one computation and have no other code."""
        contested = not self._agree(code.host, rivals)
        takers = [] if contested else [entry for entry in rivals if _fits(entry, code)]
        others = (e for e in self._by_host.get(code.host, ()) if id(e) not in self._logged and _fits(e, code))
        takers = takers or list(others)[:1]
        if not takers:
            takers = [self._new_entry(code.host, reading)]
            if rivals and not contested:
                takers[0].notes.append(
                    f"{reading.label} has other code for this name than {rivals[0].process}"
                )
        if contested:
            self._contest(takers[0], rivals, reading)
        for entry in takers:
            _merge(entry, code)
        return takers

    def _agree(self, host: str, rivals: list[Entry]) -> bool:
        logged = [entry for entry in rivals if id(entry) in self._logged]
        fingerprints = {entry.fingerprint for entry in logged}
        if hash_in(host):
            return len(fingerprints - {None}) < 2
        return len(logged) < 2 or (len(fingerprints) == 1 and None not in fingerprints)

    def _contest(self, holder: Entry, rivals: list[Entry], reading: Reading) -> None:
        note = (
            f"{reading.label} has kernels under this host function's name, but that name may mean different "
            f"groups in {', '.join(rival.process for rival in rivals)}, so they are kept "
            "apart, as candidates; "
            "give each rank its own dump, or ingest one rank with it"
        )
        for entry in (holder, *rivals):
            entry.contested = True
            if note not in entry.notes:
                entry.notes.append(note)
        summary = f"{reading.label} could belong to several processes whose equal names mean different groups"
        if summary not in self.notes:
            self.notes.append(summary)

    def _new_entry(self, host: str | None, reading: Reading) -> Entry:
        label = os.path.dirname(reading.label) if reading.cache else os.path.basename(reading.label)
        entry = Entry(label or reading.label, hash_in(host) if host else None, host)
        self.entries.append(entry)
        if host:
            self._by_host[host].append(entry)
        return entry

    def _add_cache(self, reading: Reading, cache: facts.CacheFolder) -> None:
        codes = self._codes(cache.modules, os.path.join(reading.label, cache.code_file or ""))
        if not codes and cache.host_function:
            codes = [_Code(cache.host_function, [])]
        takers = [
            entry for code in codes for entry in self._attach(code, self._rivals(code.host, set()), reading)
        ]
        if not codes and cache.fusion_hash:
            takers = self._by_hash[cache.fusion_hash] or [self._new_entry(None, reading)]
        for entry in takers:
            entry.fusion_hash = entry.fusion_hash or cache.fusion_hash
            if not any(known is entry for known in self._by_hash[entry.fusion_hash]):
                self._by_hash[entry.fusion_hash].append(entry)
            entry.evidence.append(
                Evidence(reading.label, 1, f"disk cache, device {cache.device or 'unknown'}")
            )
            entry.symbol_sources = entry.symbol_sources or [
                f"input {symbol.input}, {'element' if symbol.is_element else 'dim'} {symbol.index}"
                for symbol in cache.symbols
            ]

    def _distinct_profiles(self, readings: list[Reading]) -> list[tuple[Reading, facts.Profile]]:
        """A summary of a trace that the build also holds would count every launch twice."""

        def launches(profile: facts.Profile) -> set[tuple[str, int]]:
            return {(kernel.name, kernel.launches) for kernel in profile.kernels}

        profiles = [(reading, reading.profile) for reading in readings if reading.profile]
        traced = [launches(profile) for _, profile in profiles if not profile.is_summary]
        repeats = [
            reading for reading, profile in profiles if profile.is_summary and launches(profile) in traced
        ]
        self.notes += [
            f"{reading.label} sums up a trace in this build, and is not added to it" for reading in repeats
        ]
        return [pair for pair in profiles if not any(pair[0] is reading for reading in repeats)]

    def _add_profile(self, reading: Reading, profile: facts.Profile) -> None:
        self.profile_ns = (self.profile_ns or 0) + profile.total_ns
        named = [(row, *self._owner_and_host(row.name)) for row in profile.kernels]
        owners = self._likely_owners(reading, {host for _, _, host in named})
        for row, owner, host in named:
            evidence = Evidence(reading.label, row.line, "profile")
            code = _Code(host, [Kernel(row.name, owner, evidence)])
            # Time is counted once, so it goes to one entry even if several ranks compiled the kernel.
            rivals = self._rivals(host, owners)
            rivals = rivals[:1] if self._agree(host, rivals) else rivals
            entry = self._attach(code, rivals, reading)[0]
            kernel = next(kernel for kernel in entry.kernels if kernel.name == row.name)
            kernel.launches = (kernel.launches or 0) + row.launches
            kernel.total_ns = (kernel.total_ns or 0) + row.total_ns
            kernel.registers = kernel.registers or row.registers
            entry.total_ns = (entry.total_ns or 0) + row.total_ns
            entry.launches = sum(kernel.launches or 0 for kernel in entry.kernels)


def _fits(entry: Entry, code: _Code) -> bool:
    """Equal names do not prove equal code: other flags or hardware compile one hash differently."""
    old = {kernel.name: kernel for kernel in entry.kernels if kernel.source}
    new = {kernel.name: kernel for kernel in code.kernels if kernel.source}
    shared_owners = {kernel.owner for kernel in old.values()} & {kernel.owner for kernel in new.values()}
    for name, kernel in (old | new).items():
        if name in old and name in new:
            a, b = old[name].source or "", new[name].source or ""
            if a != b and normalise_code(a).tokens != normalise_code(b).tokens:
                return False
        elif kernel.owner in shared_owners and (code.complete if name in old else entry.kernels_complete):
            return False
    return True


def _merge(entry: Entry, code: _Code) -> None:
    entry.host_function = entry.host_function or code.host
    if not code.kernels:
        return
    if any(kernel.source for kernel in code.kernels) or not code.complete:
        had_all = entry.kernels_complete and any(kernel.source for kernel in entry.kernels)
        entry.kernels_complete = had_all or code.complete
    known = {kernel.name: kernel for kernel in entry.kernels}
    for kernel in code.kernels:
        if kernel.name in known:
            known[kernel.name].source = known[kernel.name].source or kernel.source
        else:
            entry.kernels.append(replace(kernel))
    first = code.kernels[0].evidence
    if not any(evidence.file == first.file and evidence.role == first.role for evidence in entry.evidence):
        entry.evidence.append(first)
