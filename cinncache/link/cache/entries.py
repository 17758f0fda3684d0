"""One thread's cache records to its entries."""

from cinncache.extract import facts
from cinncache.link.cache.batches import Batch, Counts, count, looks_like_cache_off
from cinncache.link.cache.prints import Prints
from cinncache.model.builds import ProgramCount
from cinncache.model.entries import Entry, Group
from cinncache.model.links import Evidence, Link
from cinncache.model.processes import ThreadLog
from cinncache.names.hosts import hash_in, split_leaf


class ThreadCache:
    """Replays what one thread did to its cache. Each thread has a cache of its own."""

    def __init__(self, process: str, log: ThreadLog, prints: Prints) -> None:
        self.entries: dict[str, Entry] = {}
        self._process, self._log, self._prints = process, log, prints
        self._batches: list[Batch] = []
        self._announced: list[ProgramCount] = []
        self._keyed: Entry | None = None  # by a HashKey that awaits its FuncName
        self._name_is_hashed = False

    def replay(self) -> Counts:
        for event in self._log.events:
            self._take(event)
        lowered = {split_leaf(e.name)[0] for e in self._log.events if isinstance(e, facts.Lowering)}
        cache_off = self._name_is_hashed or looks_like_cache_off(self._batches)
        for position, batch in enumerate(self._batches):
            self._settle(batch, lowered)
            for entry in batch.entries:
                entry.cache_off = cache_off
                entry.program = batch.program if self._announced or cache_off else position
        return count(self._batches, self._announced, cache_off=cache_off)

    def _take(self, event: facts.CompileEvent) -> None:
        match event:
            case facts.Construct():
                self._construct(event)
            case facts.HashKey():
                self._keyed = self._entry(event.fusion_hash, self._walking(), event.line, "hash")
            case facts.FuncName():
                self._func_name(event)
            case facts.Batch():
                self._walking().found = event
            case facts.DiskHit() if self._batches:
                self._batches[-1].disk_hits += 1
            case facts.Insert():
                self._insert(event)
            case facts.GroupCount():
                self._announced.append(ProgramCount(event.groups))
            case facts.CompileTime():
                if not self._announced or self._announced[-1].compile_seconds is not None:
                    self._announced.append(ProgramCount(None))
                self._announced[-1].compile_seconds = event.seconds

    def _walking(self) -> Batch:
        last = self._batches[-1] if self._batches else None
        if not last or last.found or last.inserts or last.program != len(self._announced):
            self._batches.append(last := Batch(len(self._announced)))
        return last

    def _at(self, line: int, role: str) -> Evidence:
        return Evidence(self._log.file, line, role)

    def _entry(self, fusion_hash: str, batch: Batch, line: int, role: str) -> Entry:
        link = Link("candidate", [self._at(line, role)])
        entry = Entry(self._process, fusion_hash, None, "unfinished", link, thread=self._log.thread)
        self.entries[fusion_hash] = entry
        batch.entries.append(entry)
        return entry

    def _construct(self, event: facts.Construct) -> None:
        batch = self._walking()
        batch.constructs += 1
        self._name_is_hashed |= event.cache_off
        place = self._at(event.line, "group")
        outline = self._prints.checked(event.digest, event.name, place)
        entry = self.entries.get(event.fusion_hash)
        if not entry:
            entry = self._entry(event.fusion_hash, batch, event.line, "compiled group")
            entry.outline, entry.groups_complete = outline, True
        # Some development builds rename a group before they print it.
        name = event.name if event.name and not event.name.endswith(f"__{event.fusion_hash}") else None
        entry.served.append(Group(name, Link("exact", [place]), True, outline.digest if outline else None))

    def _func_name(self, event: facts.FuncName) -> None:
        entry, self._keyed = self._keyed, None
        if not entry and (fusion_hash := hash_in(event.host_function)) and fusion_hash not in self.entries:
            entry = self._entry(fusion_hash, self._walking(), event.line, "name")
        elif entry:
            entry.link.evidence.append(self._at(event.line, "name"))
        if entry and event.host_function.endswith(f"__{entry.hash}"):
            entry.host_function = event.host_function
        else:
            self._warn(event.line, "this FuncName does not end in the hashKey before it; one of them is cut")

    def _insert(self, event: facts.Insert) -> None:
        if not self._batches or self._batches[-1].program != len(self._announced):
            self._walking()
        batch = self._batches[-1]
        entry = self.entries.get(event.fusion_hash)
        if not entry:
            due = batch.entries[batch.inserts : batch.inserts + 1]  # Inserts keep the order of the walk
            if due and (due[0].hash or "").startswith(event.fusion_hash):
                self._warn(event.line, "this Insert record is cut in its hash")
                return
            entry = self._entry(event.fusion_hash, batch, event.line, "insert")
        else:
            entry.link.evidence.append(self._at(event.line, "insert"))
        batch.inserts += 1
        entry.state, entry.link.certainty = "compiled", "exact"
        self._name_host(entry, event, batch)

    def _name_host(self, entry: Entry, event: facts.Insert, batch: Batch) -> None:
        walked_first = entry.served[0].name if entry.served else None
        host, expected = event.host_function, entry.host_function or walked_first
        is_beginning = bool(host and expected and expected != host and expected.startswith(host))
        if is_beginning and (event.may_be_cut or host not in entry.groups):
            self._warn(
                event.line, "this Insert record is cut in its host function (is the log hard-wrapped?)"
            )
            host = None
        if host:
            entry.host_function = host
        elif not entry.host_function:
            # The first group walked is the one compiled, if the log has the batch from its start.
            whole = not batch.found or batch.constructs >= batch.found.walked
            entry.host_function, entry.link.certainty = walked_first, "inferred" if whole else "candidate"
        if host and walked_first and host != walked_first and hash_in(host) is None:
            digest = next((group.digest for group in entry.served if group.name == host), entry.digest)
            entry.outline = self._prints.get(digest)

    def _settle(self, batch: Batch, lowered: set[str]) -> None:
        """A hash that was never inserted is a crash, or a hit on something before the log's start."""
        complete = batch.inserts >= batch.found.new if batch.found else batch is not self._batches[-1]
        for entry in batch.entries:
            if entry.state == "unfinished" and complete and entry.served:
                entry.state, entry.link.certainty = "earlier", "inferred"
        quiet = [entry for entry in batch.entries if entry.host_function not in lowered]
        if len(quiet) == batch.disk_hits:
            for entry in quiet:
                entry.state = "disk" if entry.state == "compiled" else entry.state

    def _warn(self, line: int, message: str) -> None:
        self._prints.warn(self._at(line, "record"), message)
