"""Replays one thread's cache records, which gives its entries and its counts of groups and hits."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import cast

from msgspec import Struct

from cinncache.ir.names import hash_in, is_whole_name, split_leaf, stem_of
from cinncache.link.damage import Prints
from cinncache.link.inputs import ThreadLog
from cinncache.model.builds import ProgramCount
from cinncache.model.entries import Entry, Group
from cinncache.model.links import Evidence, Link
from cinncache.readers.facts import Event
from cinncache.readers.records.cache import (
    Batch,
    CompileTime,
    Construct,
    DiskHit,
    FuncName,
    GroupCount,
    HashKey,
    Insert,
    Lowering,
)


class WalkedBatch(Struct):
    """The groups that one call walks: a program's, or with the cache off a single one."""

    program: int
    entries: list[Entry] = []  # whose hash the thread had not seen
    constructs: int = 0
    found: Batch | None = None
    inserts: int = 0
    disk_hits: int = 0
    is_compiled: bool = False  # a record shows that its compilation ended

    @property
    def walked(self) -> int:
        return self.found.walked if self.found else self.constructs

    @property
    def new(self) -> int:
        return self.found.new if self.found else len(self.entries)


class Counts(Struct, frozen=True):
    programs: list[ProgramCount]
    groups: int | None
    hits: int | None
    batches: list[list[WalkedBatch]]  # of each program


def looks_like_cache_off(batches: list[WalkedBatch]) -> bool:
    """With the cache off, each group of a program is a batch of its own."""
    batches = [batch for batch in batches if batch.walked]
    if not all(batch.walked == 1 == len(batch.entries) for batch in batches):
        return False
    if any(batch.constructs for batch in batches):
        return len(batches) > len({batch.program for batch in batches})
    # From Paddle 3.3 on programs share kernels, so there several programs of one group each count too.
    return len(batches) > 1


def count(
    batches: list[WalkedBatch], announced: list[ProgramCount], *, cache_off: bool, is_whole: bool
) -> Counts:
    """`announced` is what the lines of `add_cinn_pass.cc` said of each program.

    `is_whole` is false if some record is known to be lost.
    """
    entries = sum(len(batch.entries) for batch in batches)
    batches = [batch for batch in batches if batch.walked]
    programs = announced if cache_off else _programs(batches, announced)
    members = [[] for _ in programs] if programs is announced else [[batch] for batch in batches]
    if programs is announced:
        for batch in batches:
            if 0 < batch.program <= len(members):
                members[batch.program - 1].append(batch)
    if batches:
        groups, new = sum(batch.walked for batch in batches), sum(batch.new for batch in batches)
        return Counts(programs, groups, groups - new if new <= groups else None, members)
    sizes = [program.groups for program in announced if program.groups is not None]
    if not sizes:
        return Counts(programs, None, None, members)
    return Counts(
        programs,
        sum(sizes),
        sum(sizes) - entries if is_whole and 0 < entries <= sum(sizes) else None,
        members,
    )


def _programs(batches: list[WalkedBatch], announced: list[ProgramCount]) -> list[ProgramCount]:
    """Where no line counts a program's groups, each batch is a program."""
    if any(program.groups is not None for program in announced) or len(announced) not in (0, len(batches)):
        return announced
    seconds = [program.compile_seconds for program in announced] or [None] * len(batches)
    return [ProgramCount(batch.walked, time) for batch, time in zip(batches, seconds, strict=True)]


class ThreadCache:
    """Replays what one thread did to its cache. Each thread has a cache of its own."""

    def __init__(self, process: str, log: ThreadLog, prints: Prints) -> None:
        self.entries: dict[str, Entry] = {}
        self._process, self._log, self._prints = process, log, prints
        self._batches: list[WalkedBatch] = []
        self._announced: list[ProgramCount] = []
        self._keyed: Entry | None = None  # by a HashKey that awaits its FuncName
        self._name_is_hashed = False
        self._has_keys = bool(log.events_of(HashKey))  # hosts end in them
        self._walks = self._has_keys or any(isinstance(event, Construct) for event in log.events)

    def replay(self) -> Counts:
        """Fills `entries`, and returns the thread's counts."""
        for kind, events in groupby(self._log.events, type):
            if kind is Construct:
                self._walk(cast(Iterator[Construct], events))
            else:
                for event in events:
                    self._take(event)
        lowered = {split_leaf(e.name)[0] for e in self._log.events_of(Lowering)}
        cache_off = self._name_is_hashed or looks_like_cache_off(self._batches)
        for position, batch in enumerate(self._batches):
            self._infer_hosts(batch)
            self._settle(batch, lowered)
            for entry in batch.entries:
                entry.cache_off = cache_off
                entry.program = batch.program if self._announced or cache_off else position
        return count(
            self._batches,
            self._announced,
            cache_off=cache_off,
            is_whole=not (self._log.is_damaged or self._walks),
        )

    def _take(self, event: Event) -> None:
        match event:
            case HashKey():
                self._keyed = self._entry(event.fusion_hash, self._walking(), event.line, "hash")
            case FuncName():
                self._func_name(event)
            case Batch():
                self._walking().found = event
            case DiskHit() if self._batches:
                self._batches[-1].disk_hits += 1
            case Insert():
                self._insert(event)
            case GroupCount():
                self._announced.append(ProgramCount(event.groups))
            case CompileTime():
                if not self._announced or self._announced[-1].compile_seconds is not None:
                    self._announced.append(ProgramCount(None))
                self._announced[-1].compile_seconds = event.seconds
                for batch in self._batches[-1:]:
                    batch.is_compiled = True

    def _walking(self) -> WalkedBatch:
        last = self._batches[-1] if self._batches else None
        has_ended = last and (last.found or (last.inserts and not self._log.is_torn))
        if not last or has_ended or last.program != len(self._announced):
            self._batches.append(last := WalkedBatch(len(self._announced)))
        return last

    def _at(self, line: int, role: str) -> Evidence:
        return Evidence(self._log.file, line, role)

    def _entry(self, fusion_hash: str, batch: WalkedBatch, line: int, role: str) -> Entry:
        link = Link("candidate", [self._at(line, role)])
        entry = Entry(self._process, fusion_hash, None, "unfinished", link, thread=self._log.thread)
        self.entries[fusion_hash] = entry
        batch.entries.append(entry)
        return entry

    def _walk(self, constructs: Iterable[Construct]) -> None:
        batch, file = self._walking(), self._log.file
        for event in constructs:
            batch.constructs += 1
            self._name_is_hashed |= event.cache_off
            name, place = event.name, Evidence(file, event.line, "group")
            outline = self._prints.checked(event.digest, name, place)
            entry = self.entries.get(event.fusion_hash)
            if not entry:
                entry = self._entry(event.fusion_hash, batch, event.line, "compiled group")
                entry.outline, entry.groups_complete = outline, True
            # Some development builds rename a group before they print it.
            if name and name.endswith(f"__{event.fusion_hash}"):
                name = None
            entry.served.append(
                Group(name, Link("exact", [place]), True, outline.digest if outline else None)
            )

    def _func_name(self, event: FuncName) -> None:
        entry, self._keyed = self._keyed, None
        if not entry and (fusion_hash := hash_in(event.host_function)) and fusion_hash not in self.entries:
            entry = self._entry(fusion_hash, self._walking(), event.line, "name")
        elif entry:
            entry.link.evidence.append(self._at(event.line, "name"))
        if entry and event.host_function.endswith(f"__{entry.hash}"):
            entry.host_function = event.host_function
        else:
            self._warn(event.line, "this FuncName does not end in the hashKey before it; one of them is cut")

    def _insert(self, event: Insert) -> None:
        if not self._batches or self._batches[-1].program != len(self._announced):
            self._walking()
        batch = self._batches[-1]
        entry = self.entries.get(event.fusion_hash)
        batch.is_compiled = True
        if not entry:
            due = batch.entries[batch.inserts : batch.inserts + 1]  # Inserts keep the order of the walk
            if event.fusion_hash and due and (due[0].hash or "").startswith(event.fusion_hash):
                self._warn(event.line, "this Insert record is cut in its hash")
                return
            if not event.fusion_hash or (self._log.is_torn and self._walks):  # so it may be another rank's
                return
            entry = self._entry(event.fusion_hash, batch, event.line, "insert")
        else:
            entry.link.evidence.append(self._at(event.line, "insert"))
        batch.inserts += 1
        entry.state, entry.link.certainty = "compiled", "exact"
        self._name_host(entry, event)

    def _name_host(self, entry: Entry, event: Insert) -> None:
        """A whole Insert record has the last word. One that may not be whole needs another to confirm it."""
        walked_first = entry.served[0].name if entry.served else None
        host, expected = event.host_function, entry.host_function or walked_first
        if not host:
            return
        if host != expected and not (host.endswith(f"__{entry.hash}") and is_whole_name(host)):
            is_beginning = bool(expected and expected.startswith(host))
            # The groups of one hash have the same ops, and so the same stem.
            has_other_stem = expected and host not in entry.groups and stem_of(host) != stem_of(expected)
            if (
                not is_whole_name(host)
                or has_other_stem
                or (self._has_keys and not entry.served)
                or event.may_be_wrapped
                or (is_beginning and (event.may_be_cut or entry.host_function))
            ):
                cut = "this Insert record is cut or broken in its host function (is the log hard-wrapped?)"
                self._warn(event.line, cut)
                return
            if self._log.is_torn and self._walks:
                return
            if event.may_be_cut:
                self._warn(event.line, "the file ends in this host function's name, which may be cut")
                entry.link.certainty = "candidate"
        if self._log.is_torn and not self._walks:
            entry.link.certainty = "candidate"
        entry.host_function = host
        if walked_first and host != walked_first and hash_in(host) is None:
            digest = next((group.digest for group in entry.served if group.name == host), None)
            entry.outline, entry.groups_complete = self._prints.get(digest), host in entry.groups

    def _infer_hosts(self, batch: WalkedBatch) -> None:
        """The first group walked is the one compiled, if the log has every group of the batch."""
        announced = self._announced[batch.program - 1].groups if batch.program else None
        if batch.found:
            is_whole = batch.constructs >= batch.found.walked
        else:
            is_whole = batch.constructs >= announced if announced else not self._log.is_damaged
        for entry in batch.entries:
            if entry.state == "compiled" and not entry.host_function:
                entry.host_function = entry.served[0].name if entry.groups_complete else None
                entry.link.certainty = "inferred" if is_whole and not self._log.is_torn else "candidate"

    def _settle(self, batch: WalkedBatch, lowered: set[str]) -> None:
        """A hash that was never inserted is a crash, a hit from before the log's start, or a lost record."""
        is_last = batch is self._batches[-1]
        complete = batch.inserts >= batch.found.new if batch.found else not (is_last or self._log.is_damaged)
        for entry in batch.entries:
            if entry.state != "unfinished":
                continue
            if complete and entry.served:
                entry.state, entry.link.certainty = "earlier", "inferred"
            elif batch.is_compiled or not is_last or self._log.is_torn:
                entry.state = "seen"
        quiet = [entry for entry in batch.entries if entry.host_function not in lowered]
        if len(quiet) == batch.disk_hits:
            for entry in quiet:
                entry.state = "disk" if entry.state == "compiled" else entry.state

    def _warn(self, line: int, message: str) -> None:
        self._prints.warn(self._at(line, "record"), message)
