"""One process's cache records to its entries and counts."""

from collections.abc import Mapping

from msgspec import Struct

from cinncache.extract import facts
from cinncache.link.identity import Part, Process
from cinncache.link.mentions import add_mentions
from cinncache.link.model import Entry, Evidence, GroupUse, Notice, ProgramCount
from cinncache.names.hosts import hash_in, split_leaf


class Compiled(Struct):
    entries: list[Entry] = []
    programs: list[ProgramCount] = []
    warnings: list[Notice] = []
    groups: int | None = None
    hits: int | None = None


class _Batch(Struct):
    """The groups that one call walks: a program's, or with the cache off a single one."""

    program: int
    entries: list[Entry] = []  # whose hash the thread had not seen
    constructs: int = 0
    found: facts.Batch | None = None
    inserts: int = 0
    disk_hits: int = 0

    @property
    def walked(self) -> int:
        return self.found.walked if self.found else self.constructs


def derive_entries(process: Process, prints: Mapping[str, facts.GroupPrint]) -> Compiled:
    compiled = Compiled()
    for part in process.parts:
        _Thread(process.label, part, prints, compiled).read()
    for part in process.parts:
        add_mentions(process.label, part, compiled.entries)
    for entry in compiled.entries:
        if entry.digest:
            entry.fingerprint, entry.ops = prints[entry.digest].fingerprint, prints[entry.digest].ops
    return compiled


class _Thread:
    """The cache of one thread."""

    def __init__(
        self, label: str, part: Part, prints: Mapping[str, facts.GroupPrint], compiled: Compiled
    ) -> None:
        self.label, self.part, self.prints, self.compiled = label, part, prints, compiled
        self.file = part.reading.label
        self.entries: dict[str, Entry] = {}
        self.batches: list[_Batch] = []
        self.counted: list[ProgramCount] = []
        self.keyed: Entry | None = None
        self.fn_name_in_hash = False
        self.lowered = {split_leaf(e.name)[0] for e in part.log.events if isinstance(e, facts.Lowering)}

    def read(self) -> None:
        for event in self.part.log.events:
            match event:
                case facts.Construct():
                    self._construct(event)
                case facts.HashKey():
                    self.keyed = self._entry(event.fusion_hash, self._walking(), event.line, "hash")
                case facts.FuncName():
                    self._func_name(event)
                case facts.Batch():
                    self._walking().found = event
                case facts.DiskHit() if self.batches:
                    self.batches[-1].disk_hits += 1
                case facts.Insert():
                    self._insert(event)
                case facts.GroupCount():
                    self.counted.append(ProgramCount(event.groups))
                case facts.CompileTime():
                    if not self.counted or self.counted[-1].compile_seconds is not None:
                        self.counted.append(ProgramCount(None))
                    self.counted[-1].compile_seconds = event.seconds
        for batch in self.batches:
            self._settle(batch)
        self._count()
        self.compiled.entries += self.entries.values()

    def _walking(self) -> _Batch:
        last = self.batches[-1] if self.batches else None
        if not last or last.found or last.inserts or last.program != len(self.counted):
            self.batches.append(last := _Batch(len(self.counted)))
        return last

    def _entry(self, fusion_hash: str, batch: _Batch, line: int, role: str) -> Entry:
        entry = self.entries[fusion_hash] = Entry(self.label, fusion_hash, None, state="unfinished")
        entry.thread = self.part.log.thread
        entry.evidence.append(Evidence(self.file, line, role))
        batch.entries.append(entry)
        return entry

    def _construct(self, event: facts.Construct) -> None:
        batch = self._walking()
        batch.constructs += 1
        self.fn_name_in_hash |= event.cache_off
        entry = self.entries.get(event.fusion_hash)
        if not entry:
            entry = self._entry(event.fusion_hash, batch, event.line, "compiled group")
            entry.digest, entry.names_complete = event.digest, True
        # Some development builds rename a group before they print it.
        name = event.name if event.name and not event.name.endswith(f"__{event.fusion_hash}") else None
        entry.names_complete &= name is not None
        fingerprint = self.prints[event.digest].fingerprint if event.digest else None
        entry.groups.append(
            GroupUse(name, Evidence(self.file, event.line, "group"), event.digest, fingerprint)
        )

    def _func_name(self, event: facts.FuncName) -> None:
        entry, self.keyed = self.keyed, None
        if not entry and (fusion_hash := hash_in(event.host_function)) and fusion_hash not in self.entries:
            entry = self._entry(fusion_hash, self._walking(), event.line, "name")
        elif entry:
            entry.evidence.append(Evidence(self.file, event.line, "name"))
        if entry and event.host_function.endswith(f"__{entry.fusion_hash}"):
            entry.host_function = event.host_function
        else:
            self._warn(event.line, "this FuncName does not end in the hashKey before it; one of them is cut")

    def _insert(self, event: facts.Insert) -> None:
        if not self.batches or self.batches[-1].program != len(self.counted):
            self._walking()
        batch = self.batches[-1]
        entry = self.entries.get(event.fusion_hash)
        if not entry:
            due = batch.entries[batch.inserts : batch.inserts + 1]  # Inserts keep the order of the walk
            if due and (due[0].fusion_hash or "").startswith(event.fusion_hash):
                self._warn(event.line, "this Insert record is cut in its hash")
                return
            entry = self._entry(event.fusion_hash, batch, event.line, "insert")
        else:
            entry.evidence.append(Evidence(self.file, event.line, "insert"))
        batch.inserts += 1
        entry.state = "compiled"
        walked_first = entry.groups[0].name if entry.groups else None
        host, expected = event.host_function, entry.host_function or walked_first
        is_beginning = bool(host and expected and expected != host and expected.startswith(host))
        if is_beginning and (event.may_be_cut or host not in entry.group_names):
            self._warn(
                event.line, "this Insert record is cut in its host function (is the log hard-wrapped?)"
            )
            host = None
        if host:
            entry.host_function = host
        elif not entry.host_function:
            # The first group walked is the one compiled, if the log has the batch from its start.
            whole = not batch.found or batch.constructs >= batch.found.walked
            entry.host_function, entry.certainty = walked_first, "inferred" if whole else "candidate"
        if host and walked_first and host != walked_first and hash_in(host) is None:
            entry.digest = next((group.digest for group in entry.groups if group.name == host), entry.digest)

    def _settle(self, batch: _Batch) -> None:
        """A hash that was never inserted is a crash, or a hit on something before the log's start."""
        complete = batch.inserts >= batch.found.new if batch.found else batch is not self.batches[-1]
        for entry in batch.entries:
            if entry.state == "unfinished":
                is_hit = complete and bool(entry.groups)
                entry.state, entry.certainty = (
                    ("earlier", "inferred") if is_hit else ("unfinished", "candidate")
                )
        if batch.disk_hits:
            quiet = [entry for entry in batch.entries if entry.host_function not in self.lowered]
            for entry in quiet if len(quiet) == batch.disk_hits else ():
                entry.state = "disk" if entry.state == "compiled" else entry.state

    def _count(self) -> None:
        batches = [batch for batch in self.batches if batch.walked]
        programs = {batch.program for batch in batches}
        # With the cache off, each group of a program is a batch of its own.
        single = bool(batches) and all(batch.walked == 1 == len(batch.entries) for batch in batches)
        # From Paddle 3.3 on programs share kernels, so there several programs of one group each count too.
        several = len(batches) > (len(programs) if any(batch.constructs for batch in batches) else 1)
        cache_off = self.fn_name_in_hash or (single and several)
        for position, batch in enumerate(self.batches):
            for entry in batch.entries:
                entry.cache_off = cache_off
                entry.program = batch.program if self.counted or cache_off else position

        compiled = self.compiled
        counts = [program.groups for program in self.counted if program.groups is not None]
        if not counts and not cache_off and len(self.counted) in (0, len(batches)):
            seconds = [program.compile_seconds for program in self.counted] or [None] * len(batches)
            self.counted = [ProgramCount(b.walked, s) for b, s in zip(batches, seconds, strict=True)]
        compiled.programs += self.counted
        if batches:
            groups = sum(batch.walked for batch in batches)
            new = sum(
                b.found.new if b.found else sum(e.state != "earlier" for e in b.entries) for b in batches
            )
        elif counts:
            groups, new = sum(counts), len(self.entries)
        else:
            return
        compiled.groups = (compiled.groups or 0) + groups
        if (batches or self.entries) and new <= groups:
            compiled.hits = (compiled.hits or 0) + groups - new

    def _warn(self, line: int, message: str) -> None:
        self.compiled.warnings.append(Notice(self.file, line, message))
