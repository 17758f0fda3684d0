"""All that one process compiled: its entries, their times, and which of their groups collide."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec import Struct

from cinncache.ir.names import hash_in, split_leaf, stem_in_any_era
from cinncache.ir.outlines import Outline
from cinncache.link.cache.regions import add_regions, dumped_groups
from cinncache.link.cache.replay import Counts, ThreadCache
from cinncache.link.damage import Prints
from cinncache.link.inputs import Compilation, Process, ThreadLog
from cinncache.model.builds import ProgramCount, sum_seconds
from cinncache.model.entries import Entry, Group
from cinncache.model.links import Evidence, Link
from cinncache.readers.records.cache import Lowering
from cinncache.readers.records.ir_dumps import CheckSite, KernelCall

_DAY = 24 * 3600


class Compiled(Struct, frozen=True):
    entries: list[Entry]
    programs: list[ProgramCount]
    groups: int | None
    hits: int | None


def total(counts: Iterable[int | None]) -> int | None:
    """The sum of those that are known; None if none is."""
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def seconds_between(start: str, end: str) -> float | None:
    """Of `0630 23:59:57.010000` and a later time. Headers have no year, and nothing compiles for a day."""

    def split(time: str) -> tuple[str, float]:
        date, _, clock = time.partition(" ")
        hours, minutes, seconds = map(float, clock.split(":"))
        return date, 3600 * hours + 60 * minutes + seconds

    (first_date, first), (last_date, last) = split(start), split(end)
    seconds = last - first + (_DAY if first_date != last_date else 0)
    return round(seconds, 6) if 0 <= seconds < _DAY else None


class Timing:
    """The compilations that one thread's log shows."""

    def __init__(self, log: ThreadLog) -> None:
        self._log = log
        self._by_host = {work.host: work for work in reversed(log.compilations)}

    def add_to(self, entry: Entry) -> None:
        if entry.thread not in (None, self._log.thread) or not self._by_host:
            return
        if work := self._by_host.get(entry.title):
            entry.stage = "done" if work.is_over or entry.state == "compiled" else "begun"
            entry.compile_seconds = self._seconds([work])
        elif entry.state == "unfinished" and not (self._log.is_damaged or self._log.interleaved):
            entry.stage = "waiting"

    def of_batch(self, entries: list[Entry]) -> float | None:
        """From the first Begin to the last End. Threads overlap, so this is less than the entries' sum."""
        works = [
            self._by_host.get(entry.title) for entry in entries if entry.state not in ("disk", "earlier")
        ]
        if not works:
            if any(work.ended_at for work in self._log.compilations[:1]):
                return 0
            return None
        return self._seconds([work for work in works if work]) if all(works) else None

    def _seconds(self, works: Sequence[Compilation]) -> float | None:
        if self._log.interleaved and any(work.threads != [self._log.thread] for work in works):
            return None  # a worker's id does not say whose it is
        start = min(works, key=lambda work: work.line).began_at
        times = [seconds_between(start, work.ended_at) if work.ended_at else None for work in works]
        return None if None in times else max(time or 0 for time in times)


class Mentions:
    """A host function that no cache record names becomes an entry of its own."""

    def __init__(self, process: str, log: ThreadLog, entries: list[Entry], prints: Prints) -> None:
        self._process, self._log, self._entries, self._prints = process, log, entries, prints
        # Two threads may compile one hash. Then a name means this thread's entry.
        preferred = sorted(entries, key=lambda entry: (entry.thread == log.thread, -entry.id))
        self._by_host = {entry.host_function: entry for entry in preferred if entry.host_function}
        self._by_hash = {entry.hash: entry for entry in preferred}
        self._leaves: dict[int, int] = {}  # by entry: the leaf whose print it has
        # One hash has one list of ops, so a check on a kernel of another stem is from another dump.
        self._is_mixed = log.interleaved or any(
            stem_in_any_era(site.name) != stem_in_any_era(site.host_function)
            for site in log.events_of(CheckSite)
            if site.host_function
        )

    @cached_property
    def _by_group(self) -> dict[str | None, Entry]:
        return {group.name: entry for entry in self._entries for group in entry.served}

    def join(self) -> None:
        """Changes the list of entries in place."""
        for event in self._log.events_of(Lowering, KernelCall, CheckSite):
            match event:
                case Lowering():
                    self._add_lowering(event)
                case KernelCall():
                    self._entry_of(event.host_function, event.line, "jit_kernel")
                case CheckSite(host_function=str(host)) if event.name not in self._by_group:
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

    def _add_lowering(self, event: Lowering) -> None:
        entry = self._entry_of(event.name, event.line, "lowering")
        leaf = split_leaf(event.name)[1] if event.name != entry.host_function else None
        is_better = entry.ops_source == "leaf" and (leaf or 0) < self._leaves.get(entry.id, 0)
        place = Evidence(self._log.file, event.line, "lowering")
        outline = self._prints.checked(event.digest, event.name, place)
        if outline and leaf:
            entry.leaf_prints[leaf] = outline.digest
        if outline and (not entry.outline or is_better):
            entry.outline, entry.ops_source = outline, "own" if leaf is None else "leaf"
            self._leaves[entry.id] = leaf or 0
            entry.link.evidence.append(place)

    def _add_check(self, site: CheckSite, host: str) -> None:
        entry = self._by_group[site.name] = self._entry_of(host, site.line, "check")
        lines = ((site.line, "check"), (site.kernel_line, "jit_kernel"))
        evidence = [Evidence(self._log.file, line, role) for line, role in lines if line]
        # A dump has no header. It may be a neighbour's, or an earlier run's if its kernel is compiled later.
        first = entry.link.evidence[0]
        is_early = entry.state != "seen" and first.file == self._log.file and first.line > site.line
        link = Link("candidate" if is_early or self._is_mixed else "exact", evidence)
        entry.served.append(Group(site.name, link, has_record=False))


def derive_entries(process: Process, prints: Prints) -> Compiled:
    """A process's entries and counts, from its cache records and then its IR dumps."""
    caches = [ThreadCache(process.label, log, prints) for log in process.logs]
    counts = [cache.replay() for cache in caches]
    entries = [entry for cache in caches for entry in cache.entries.values()]
    for log in process.logs:
        Mentions(process.label, log, entries, prints).join()
    for log, count in zip(process.logs, counts, strict=True):
        _add_times(Timing(log), entries, count)
    groups = total(count.groups for count in counts)
    if places := dumped_groups(process, prints):
        add_regions(process.label, places, entries, prints)
        if groups == sum(bool(group.region) for entry in entries for group in entry.served):
            for entry in entries:
                entry.groups_complete = bool(entry.served)
    for entry in entries:
        compare_groups(entry, prints)
    return Compiled(
        entries,
        [program for count in counts for program in count.programs],
        groups,
        total(count.hits for count in counts),
    )


def _add_times(timing: Timing, entries: list[Entry], counts: Counts) -> None:
    """A program's own line has the last word on its time: it also covers what comes before the lowering."""
    for entry in entries:
        timing.add_to(entry)
    for program, batches in zip(counts.programs, counts.batches, strict=True):
        if program.compile_seconds is None:
            program.compile_seconds = sum_seconds([timing.of_batch(batch.entries) for batch in batches])


def compare_groups(entry: Entry, prints: Prints) -> None:
    """Sets each group's `differs`. An entry with no ops of its own takes a group's."""
    if {group.digest for group in entry.served} == {entry.digest} - {None}:  # as nearly always
        return
    shown = [(group, outline) for group in entry.served if (outline := prints.get(group.own_print))]
    if not shown:
        return
    if not entry.outline:
        _take_ops(entry, shown)
    compiled = entry.outline or shown[0][1]
    # A region has no symbols, so it is compared with the region that is wired as the compiled group is.
    regions = [outline for _, outline in shown if outline.form == "region"]
    like = next((region for region in regions if region.wiring == compiled.wiring), None)
    for group, outline in shown:
        if outline.form != "region" and compiled.form != "region" and entry.ops_source != "leaf":
            group.differs = outline.ordered != compiled.ordered
        elif outline.form == "region" and like:
            group.differs = outline.ordered != like.ordered
        else:
            group.differs = outline.wiring != compiled.wiring


def _take_ops(entry: Entry, shown: list[tuple[Group, Outline]]) -> None:
    compiled = [pair for pair in shown if pair[0].name and pair[0].name == entry.host_function]
    group, entry.outline = (compiled or shown)[0]
    has_all = entry.groups_complete and len(shown) == len(entry.served) and entry.state != "earlier"
    all_agree = has_all and len({outline.ordered for _, outline in shown}) == 1
    entry.ops_source = "own" if compiled or all_agree else "served"
    entry.link.evidence += [item for item in group.link.evidence if item.role == "region"]
