"""Joins source dumps and disk-cache folders to the entries whose host functions they name."""

import os
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from cinncache.ir.code import declared_parameters, named_source, normal_tokens
from cinncache.ir.expr import parse_size, to_python
from cinncache.ir.forms import parameter_dtypes
from cinncache.ir.names import LONGEST_HOST, hash_in, parse_kernel_name, split_leaf
from cinncache.link.inputs import Input, Process
from cinncache.model.builds import Notice
from cinncache.model.entries import Entry, Kernel
from cinncache.model.links import Evidence, Link, new_id
from cinncache.readers.disk_cache import CacheFolder
from cinncache.readers.logs.file_names import without_extensions
from cinncache.readers.records.cache import DumpPath, GroupCount, Insert
from cinncache.readers.records.code import Module
from cinncache.readers.records.starts import Start

_AFTER_HOST = ("_COND_", "__COND_", "_cloned_", "_kernel")


class Code(Struct):
    host: str
    kernels: list[Kernel]
    complete: bool = True
    lists_all: bool = True  # false for a profile, which has only the kernels that ran
    cut_at: Evidence | None = None
    limit: str | None = None  # if that is why it is cut


def fits(entry: Entry, code: Code) -> bool:
    """Equal names do not prove equal code: other flags or hardware compile one hash differently."""
    old = {kernel.name: kernel for kernel in entry.kernels if kernel.source}
    new = {kernel.name: kernel for kernel in code.kernels if kernel.source}
    shared_leaves = {kernel.leaf for kernel in old.values()} & {kernel.leaf for kernel in new.values()}
    known = {kernel.name for kernel in entry.kernels}
    for name, kernel in (old | new).items():
        if name in old and name in new:
            a, b = old[name].source or "", new[name].source or ""
            if a != b and normal_tokens(a) != normal_tokens(b):
                return False
        elif kernel.leaf in shared_leaves and (
            code.complete if name in old else entry.kernels_complete and name not in known
        ):
            return False
    return True


def merge(entry: Entry, code: Code) -> None:
    """Gives the entry the kernels, source and launch sizes that it lacks."""
    entry.host_function = entry.host_function or code.host
    if not code.kernels:
        return
    if code.lists_all:
        entry.kernels_complete = code.complete or (entry.kernels_complete and bool(entry.kernels))
    known = {kernel.name: kernel for kernel in entry.kernels}
    for kernel in code.kernels:
        held = known.get(kernel.name)
        if not held:
            link = Link(kernel.link.certainty, list(kernel.link.evidence))
            entry.kernels.append(replace(kernel, link=link, id=new_id()))
            continue
        if kernel.source and not held.source:
            held.source, held.source_digest = kernel.source, kernel.source_digest
            held.link = Link(kernel.link.certainty, list(kernel.link.evidence))
        elif kernel.source_at and kernel.source == held.source:  # a dump is easier to open than a log
            held.link.evidence[1:] = [kernel.source_at]
        held.grid, held.block = held.grid or kernel.grid, held.block or kernel.block
        held.shared_bytes = held.shared_bytes or kernel.shared_bytes
        held.output_shapes = held.output_shapes or kernel.output_shapes
    first = code.kernels[0].link.evidence[0]
    if not any(item.file == first.file and item.role == first.role for item in entry.link.evidence):
        entry.link.evidence.append(first)


class KernelJoiner:
    def __init__(self, entries: list[Entry], processes: list[Process], inputs: list[Input]) -> None:
        self.entries = entries
        self.notes: list[str] = []
        self._processes, self._inputs = processes, inputs
        self._logged = {entry.id for entry in entries}
        self._by_host: defaultdict[str, list[Entry]] = defaultdict(list)
        self._by_hash: defaultdict[str | None, list[Entry]] = defaultdict(list)
        self._hosts_of: defaultdict[str, set[str]] = defaultdict(set)
        self._device_of: dict[int, str] = {}  # for an entry that only the disk cache has: its folder
        self._cut: list[tuple[Notice, list[Entry]]] = []
        self._from_other_runs: list[Notice] = []
        for entry in entries:
            # A compilation that crashed may have written its source, under its first group's name.
            crashed = entry.groups[:1] if entry.state == "unfinished" else []
            for host in [entry.host_function] if entry.host_function else crashed:
                self._by_host[host].append(entry)
                self._hosts_of[entry.process].add(host)
            self._by_hash[entry.hash].append(entry)
        self._long_hosts = [host for host in self._by_host if len(host) > LONGEST_HOST]

    def join_code(self) -> None:
        """Join the modules in logs, then the source dumps, then the disk cache."""
        for process in self._processes:
            for log in process.logs:
                item = self._inputs[log.input]
                for code in self._codes(log.modules, item, item.label):
                    own = [
                        entry for entry in self._by_host.get(code.host, ()) if entry.process == process.label
                    ]
                    self._attach(code, own, item)
        for item in self._inputs:
            codes = self._codes(item.sorted.modules, item, item.label)
            owners = self.likely_owners(item, {code.host for code in codes}) if codes else set()
            if item.kind == "source":
                self._doubt_if_from_another_run(item, codes, owners)
            for code in codes:
                self._attach(code, self._rivals(code.host, owners), item)
        for item in self._inputs:
            if item.cache:
                self._add_cache(item, item.cache)
        for entry in self.entries:
            for kernel in entry.kernels:
                kernel.leaf_print = entry.leaf_prints.get(kernel.leaf or 0)

    def _doubt_if_from_another_run(self, dump: Input, codes: list[Code], owners: set[str]) -> None:
        """Names repeat from run to run, so one contradiction makes all of a dump's code a candidate."""
        logged = [entry for entry in self.entries if entry.id in self._logged]
        hits = {
            name
            for entry in logged
            if entry.state == "compiled" and entry.host_function
            for name in entry.groups
        }
        shows_all = (
            bool(owners)
            and all(entry.host_function and entry.state in ("compiled", "disk") for entry in logged)
            and all(_shows_whole_run(process) for process in self._processes if process.label in owners)
        )
        for code in codes:
            rivals = [entry for entry in self._rivals(code.host, owners) if entry.id in self._logged]
            if not rivals and (shows_all or code.host in hits):
                reason = "the log never compiled this host function"
            elif rivals and not any(_could_be_code_of(entry, code) for entry in rivals):
                reason = "the log has other kernels for this host function"
            else:
                continue
            message = f"{reason}, so this dump is from another run or rank, and its code is only a candidate"
            self._from_other_runs.append(Notice(dump.label, code.kernels[0].link.evidence[0].line, message))
            for kernel in (kernel for own in codes for kernel in own.kernels):
                kernel.link.certainty = "candidate"
            return

    def warnings(self) -> list[Notice]:
        """Each module that is cut, unless another input has it whole; each dump of another run."""
        cut = [notice for notice, entries in self._cut if not all(entry.has_code for entry in entries)]
        return cut + self._from_other_runs

    def host_and_leaf(self, kernel_name: str) -> tuple[str, int | None]:
        parsed = parse_kernel_name(kernel_name)
        owner = parsed.owner(self._by_host) if parsed else kernel_name
        host, leaf = split_leaf(owner)
        if len(owner) > LONGEST_HOST:
            hosts = [host for host in self._long_hosts if host[:LONGEST_HOST] == owner[:LONGEST_HOST]]
            if len(hosts) == 1:
                return hosts[0], leaf
        return owner if owner in self._by_host else host, leaf

    def _codes(self, modules: Iterable[Module], item: Input, file: str) -> list[Code]:
        """By host function. A kernel name that comes again starts another compilation."""
        codes: list[Code] = []
        latest: dict[tuple[str, bool], tuple[Code, set[str]]] = {}
        for module in sorted(modules, key=lambda module: module.is_host):
            for position, printed in enumerate(module.kernels):
                host, leaf = self.host_and_leaf(printed.name)
                key = (host, module.is_host)
                if key not in latest or printed.name in latest[key][1]:
                    latest[key] = (Code(host, []), set())
                    codes.append(latest[key][0])
                code, names = latest[key]
                names.add(printed.name)
                line = printed.line if position or module.is_host else module.line
                place = Evidence(file, line, "host module" if module.is_host else "source")
                kernel = Kernel(printed.name, leaf, Link("exact", [place]), printed.source)
                kernel.source = printed.source and named_source(item.sources[printed.source], printed.name)
                if line != printed.line:
                    kernel.link.evidence.append(Evidence(file, printed.line, "source"))
                if printed.grid and printed.block:
                    kernel.grid, kernel.block = _as_python(printed.grid), _as_python(printed.block)
                kernel.shared_bytes, kernel.output_shapes = printed.shared_bytes, printed.output_shapes
                code.kernels.append(kernel)
                code.complete &= module.complete
                if not (module.complete or module.is_host):
                    code.cut_at, code.limit = Evidence(file, module.line, "source"), module.limit
        return codes

    def likely_owners(self, item: Input, hosts: set[str]) -> set[str]:
        """The processes that could have written this input, by the best sign there is."""

        def folder(other: Input) -> str:
            return os.path.dirname(other.path)

        def stem(other: Input) -> str:
            return without_extensions(other.path)

        def names_it(process: Process, *, exactly: bool) -> bool:
            paths = (event.path for _, event in process.events_of(DumpPath))
            if exactly:
                return item.path in paths
            return os.path.basename(item.path) in map(os.path.basename, paths)

        possible = [p for p in self._processes if not hosts.isdisjoint(self._hosts_of[p.label])]
        for sign in (
            lambda p: self._inputs[p.logs[0].input] is item,
            lambda p: names_it(p, exactly=True),
            lambda p: stem(self._inputs[p.logs[0].input]) == stem(item),
            lambda p: self._hosts_of[p.label] == hosts,
            lambda p: names_it(p, exactly=False),
            lambda p: folder(self._inputs[p.logs[0].input]) == folder(item),
        ):
            if len(possible) > 1:
                possible = list(filter(sign, possible)) or possible
        return {process.label for process in possible}

    def _rivals(self, host: str, owners: set[str]) -> list[Entry]:
        """The entries that this name could mean."""
        entries = self._by_host.get(host, [])
        if not entries and (fusion_hash := hash_in(host)):
            entries = [entry for entry in self._by_hash[fusion_hash] if not entry.host_function]
        logged = [entry for entry in entries if entry.id in self._logged]
        return [entry for entry in logged if entry.process in owners] or logged or entries

    def _attach(self, code: Code, rivals: list[Entry], item: Input) -> list[Entry]:
        """Give the code to every rival, if they are one computation and have no other code."""
        rivals = self._on_device(rivals, item)
        contested = not self._agree(code.host, rivals)
        takers = [] if contested else [entry for entry in rivals if fits(entry, code)]
        others = self._on_device(
            (e for e in self._by_host.get(code.host, ()) if e.id not in self._logged), item
        )
        takers = takers or list(islice((entry for entry in others if fits(entry, code)), 1))
        if not takers:
            takers = [self._new_entry(code.host, item)]
            if any(kernel.link.certainty == "candidate" for kernel in code.kernels):
                takers[0].link.certainty = "candidate"
            if rivals and not contested:
                takers[0].notes.append(f"{item.label} has other code for this name than {rivals[0].process}")
        if contested:
            self._contest(takers[0], rivals, item)
        for entry in takers:
            merge(entry, code)
        if code.cut_at:
            message = "this generated source is cut or never closes; some of its kernels may be missing"
            if code.limit:
                message = (
                    f"a kernel of this generated source is past the limit of {code.limit}, and is left out"
                )
                for entry in takers:
                    entry.notes.append(f"{code.cut_at}: {message}")
            self._cut.append((Notice(code.cut_at.file, code.cut_at.line, message), takers))
        return takers

    def _on_device(self, entries: Iterable[Entry], item: Input) -> list[Entry]:
        """Each device has a disk cache of its own."""
        device = os.path.dirname(item.label)
        return [
            entry for entry in entries if not item.cache or self._device_of.get(entry.id, device) == device
        ]

    def _agree(self, host: str, rivals: list[Entry]) -> bool:
        logged = [entry for entry in rivals if entry.id in self._logged]
        fingerprints = {entry.fingerprint for entry in logged}
        if hash_in(host):
            return len(fingerprints - {None}) < 2
        return len(logged) < 2 or (len(fingerprints) == 1 and None not in fingerprints)

    def _contest(self, holder: Entry, rivals: list[Entry], item: Input) -> None:
        note = (
            f"{item.label} has kernels under this host function's name, but that name may mean different "
            f"groups in {', '.join(rival.process for rival in rivals)}, so they are kept apart, "
            "as candidates; give each rank its own dump, or ingest one rank with it"
        )
        holder.link.certainty = "candidate"
        for entry in (holder, *rivals):
            entry.contested = True
            if note not in entry.notes:
                entry.notes.append(note)
        summary = f"{item.label} could belong to several processes whose equal names mean different groups"
        if summary not in self.notes:
            self.notes.append(summary)

    def _new_entry(self, host: str | None, item: Input) -> Entry:
        label = os.path.dirname(item.label) if item.cache else os.path.basename(item.label)
        entry = Entry(label or item.label, hash_in(host) if host else None, host, "seen", Link("exact", []))
        self.entries.append(entry)
        if item.cache:
            self._device_of[entry.id] = label
        if host:
            self._by_host[host].append(entry)
        return entry

    def _add_cache(self, item: Input, cache: CacheFolder) -> None:
        codes = self._codes(cache.modules, item, os.path.join(item.label, cache.code_file or ""))
        if not codes and cache.host_function:
            codes = [Code(cache.host_function, [])]
        takers = [
            entry for code in codes for entry in self._attach(code, self._rivals(code.host, set()), item)
        ]
        if not codes and cache.fusion_hash:
            takers = self._on_device(self._by_hash[cache.fusion_hash], item) or [self._new_entry(None, item)]
        for entry in takers:
            entry.hash = entry.hash or cache.fusion_hash
            if not any(known is entry for known in self._by_hash[entry.hash]):
                self._by_hash[entry.hash].append(entry)
            entry.link.evidence.append(
                Evidence(item.label, 1, f"disk cache, device {cache.device or 'unknown'}")
            )
            entry.symbol_sources = entry.symbol_sources or [
                f"input {symbol.input}, {'element' if symbol.is_element else 'dim'} {symbol.index}"
                for symbol in cache.symbols
            ]

    def entry_for(self, code: Code, item: Input, owners: set[str], process: str | None) -> Entry:
        """The one entry that a profile's row counts for. `process` is the one that launched it, if known."""
        rivals = self._rivals(code.host, owners)
        if process is None:
            return self._attach(code, rivals[:1] if self._agree(code.host, rivals) else rivals, item)[0]
        own = [entry for entry in rivals if entry.process == process]
        own = own or [entry for entry in self._by_host.get(code.host, ()) if entry.process == process]
        if own:
            return self._attach(code, own[:1], item)[0]
        entry = self._new_entry(code.host, item)
        entry.process = process
        merge(entry, code)
        return entry

    def hosts_starting(self, text: str) -> list[str]:
        """The host functions whose kernels' names could start with this text."""
        return [
            host
            for host, entries in self._by_host.items()
            if entries and any(f"{host}{rest}".startswith(text[: len(host + rest)]) for rest in _AFTER_HOST)
        ]


def _shows_whole_run(process: Process) -> bool:
    """Whether its log has no sign of damage, and begins no later than its first compilation."""
    has_start, has_inserts = any(process.events_of(Start, GroupCount)), any(process.events_of(Insert))
    return has_start and has_inserts and not any(log.is_damaged for log in process.logs)


def _could_be_code_of(entry: Entry, code: Code) -> bool:
    """False if the log shows other code, a host function that launches other kernels, or other dtypes."""
    launched = {kernel.name for kernel in entry.kernels if kernel.grid}
    leaves = {kernel.leaf for kernel in entry.kernels if kernel.grid}
    if entry.kernels_complete and {k.name for k in code.kernels if k.leaf in leaves} - launched:
        return False
    dtypes = parameter_dtypes(declared_parameters(code.kernels[0].source or ""))
    return fits(entry, code) and (not entry.outline or dtypes <= set(entry.outline.dtypes.split()))


def _as_python(sizes: tuple[str, ...]) -> list[str] | None:
    spelled = [to_python(size) for size in map(parse_size, sizes) if size is not None]
    if len(spelled) == len(sizes) and all(spelled):
        return list(filter(None, spelled))
    return None
