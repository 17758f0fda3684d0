"""Sorts one file's facts into processes as they stream by.

A header gives only a thread. The thread that walks groups and lowers programs stands for its
process. Compile workers are joined by the name they work on; executor threads, and text with no
header, go to the process that spoke last.
"""

from collections import deque

from cinncache.extract import facts, run_facts
from cinncache.link.incidents import Incidents
from cinncache.link.readings import Incident, ProcessLog, Reading
from cinncache.link.runs import Runs
from cinncache.logs.records import Record
from cinncache.names.hosts import hash_in, split_leaf
from cinncache.names.kernels import parse_kernel_name

_MAX_LIVE = 256
_KEPT_TIMES = 64
_OPENS_BATCH = (facts.Construct, facts.HashKey)
_LEADING = (
    *_OPENS_BATCH,
    *(facts.FuncName, facts.Batch, facts.Insert, facts.GroupCount, facts.CompileTime, facts.ChecksEnabled),
)
_FAILING = (run_facts.Mismatch, run_facts.Raised, run_facts.InstructionFailed)


class _Process:
    def __init__(self, number: int, thread: int | None, stream: bytes | None, line: int) -> None:
        self.number = number
        self.stream = stream
        self.first_tag: bytes | None = None
        self.log = ProcessLog(thread, line, line)
        self.runs = Runs()
        self.times: deque[bytes] = deque(maxlen=_KEPT_TIMES)
        self.once: dict[tuple[type, str], int] = {}  # what a process says once: its position in the events
        self.compiling: dict[str, int] = {}  # host function: how many worker records it has had
        self.hosts: set[str] = set()
        self.batch_start: int | None = None
        self.is_idle = True  # it has only announced itself

    def add(self, event: facts.CompileEvent) -> None:
        events = self.log.events
        if key := _said_once(event):
            self.once[key] = len(events)
        if isinstance(event, _OPENS_BATCH):
            self.batch_start = len(events) if self.batch_start is None else self.batch_start
            if name := getattr(event, "name", None):
                self._begin_compiling(name)
        elif isinstance(event, facts.FuncName):
            self._begin_compiling(event.host_function)
        elif isinstance(event, facts.GroupCount):
            self.batch_start = len(events)
        elif isinstance(event, facts.Batch):
            self.batch_start = None
        elif isinstance(event, facts.Insert):
            self.batch_start = None
            self.compiling.clear()
            self.hosts.add(event.host_function or "")
        if self.is_idle:
            self.is_idle = isinstance(event, facts.Start) and not event.marker.startswith(
                ("executor", "Compiling")
            )
        events.append(event)

    def _begin_compiling(self, name: str) -> None:
        self.compiling[name] = 0
        self.hosts.add(name)


def _said_once(event: facts.CompileEvent) -> tuple[type, str] | None:
    if isinstance(event, facts.Construct):
        name = event.name or event.group_id
        return (facts.Construct, name) if name else None
    if isinstance(event, (facts.HashKey, facts.Insert)):
        return type(event), event.fusion_hash
    return (facts.Start, event.marker) if isinstance(event, facts.Start) else None


class ProcessSorter:
    def __init__(self) -> None:
        self._processes: list[_Process] = []
        self._by_thread: dict[int | None, list[_Process]] = {}
        self._current: dict[bytes | None, _Process] = {}  # by stream; None is the latest of any
        self._incidents: dict[bytes | None, Incidents] = {}
        self._modules: list[facts.Module] = []
        self._tag: bytes | None = None
        self._multiplexed = self._from_launcher = False
        self._quoted_rank: int | None = None

    def add(self, fact: run_facts.Extracted, record: Record) -> None:
        line, thread, time, stream = record.line, record.thread, record.time, record.stream
        self._tag = record.tag
        if stream and not self._multiplexed:  # so the tags seen so far were writers too
            self._multiplexed = True
            for process in self._processes:
                process.stream = process.first_tag
                self._current[process.stream] = process
        if type(fact) is run_facts.Step and self._quoted_rank is None:
            self._working(thread, stream, line).runs.add_step(fact, thread, line)
        elif isinstance(fact, facts.LauncherNote):
            self._from_launcher, self._quoted_rank = True, fact.failed_rank
        elif isinstance(fact, _FAILING):
            self._add_failure(fact, thread, stream)
        elif self._quoted_rank is not None and not self._continues(thread, time, stream):
            return  # the tail of another log, which starts anywhere
        elif isinstance(fact, facts.Start):
            self._add_start(fact, thread or fact.thread, time, stream)
        elif isinstance(fact, _LEADING):
            self._add_leading(fact, thread, time, stream)
        elif isinstance(fact, run_facts.InterpreterCreated) or (
            isinstance(fact, run_facts.KeyNote) and fact.subject == "op"
        ):
            process = self._lead(self._leader(thread, stream, line), line, time, stream)
            process.is_idle = False
            process.runs.add(fact, thread)
        else:
            self._add_helper(fact, line, thread, stream)

    def _on_thread(self, thread: int | None, stream: bytes | None) -> _Process | None:
        """Containers share thread ids, but not prefixes."""
        for process in reversed(self._by_thread.get(thread, ())):
            if stream is None or process.stream in (None, stream):
                return process
        return None

    def _continues(self, thread: int | None, time: bytes, stream: bytes | None) -> bool:
        process = self._on_thread(thread, stream)
        return bool(process and process.times and time > process.times[-1])

    def _open(self, thread: int | None, stream: bytes | None, line: int) -> _Process:
        process = _Process(len(self._processes), thread, stream, line)
        self._processes.append(process)
        self._by_thread.setdefault(thread, []).append(process)
        self._current[stream] = self._current[None] = process
        return process

    def _speaker(self, stream: bytes | None, line: int) -> _Process:
        latest = self._current.get(None)
        process = self._current.get(stream) or (latest if latest and latest.stream is None else None)
        return process or self._open(None, stream, line)

    def _leader(self, thread: int | None, stream: bytes | None, line: int) -> _Process:
        if thread is None:
            return self._speaker(stream, line)
        if process := self._on_thread(thread, stream):
            return process
        process = self._on_thread(None, stream)  # text with no header came first
        if not process:
            return self._open(thread, stream, line)
        self._by_thread[None].remove(process)
        self._by_thread.setdefault(thread, []).append(process)
        process.log.thread = thread
        return process

    def _lead(self, process: _Process, line: int, time: bytes, stream: bytes | None) -> _Process:
        process.stream, process.first_tag = process.stream or stream, process.first_tag or self._tag
        self._current[process.stream] = self._current[None] = process
        process.log.last_line = line
        process.log.records += 1
        if time:
            process.log.first_time = process.log.first_time or time.decode()
            process.times.append(time)
        return process

    def _working(self, thread: int | None, stream: bytes | None, line: int) -> _Process:
        """The process of a thread that runs ops. A child that only imported Paddle runs none."""
        process = (thread is not None and self._on_thread(thread, stream)) or self._speaker(stream, line)
        if process.is_idle and process.log.thread != thread:
            earlier = reversed(self._processes[-_MAX_LIVE:])
            return next((p for p in earlier if not p.is_idle and p.stream == process.stream), process)
        return process

    def _add_start(self, start: facts.Start, thread: int | None, time: bytes, stream: bytes | None) -> None:
        process = self._on_thread(thread, stream) if thread is not None else None
        if process:
            if start.decisive and _said_once(start) in process.once:
                process = self._open(thread, stream, start.line)
        elif (
            start.marker.startswith("executor")
            and _said_once(start) not in self._speaker(stream, start.line).once
        ):
            process = self._speaker(stream, start.line)
            if process.log.thread is not None:  # a sub-block, on one of its executor's threads
                process.add(start)
                return
            process = self._leader(thread, stream, start.line)
        else:
            process = self._leader(thread, stream, start.line)
        self._lead(process, start.line, time, stream).add(start)

    def _add_leading(
        self, event: facts.CompileEvent, thread: int | None, time: bytes, stream: bytes | None
    ) -> None:
        process = self._leader(thread, stream, event.line)
        said_at = process.once.get(_said_once(event))  # type: ignore[arg-type]
        if said_at is not None:  # so this is a restart, which began with the open batch
            old, process = process, self._open(process.log.thread, stream, event.line)
            if old.batch_start is not None and said_at < old.batch_start:
                for moved in old.log.events[old.batch_start :]:
                    process.add(moved)
                del old.log.events[old.batch_start :]
                process.log.first_line = process.log.events[0].line
                old.log.last_line = process.log.first_line - 1
            old.compiling.clear()
        self._lead(process, event.line, time, stream).add(event)

    def _add_helper(
        self, fact: run_facts.Extracted, line: int, thread: int | None, stream: bytes | None
    ) -> None:
        match fact:
            case facts.Lowering():
                if process := self._compiler_of(fact.name, stream, line):
                    process.add(fact)
            case facts.Module():
                owner = self._compiler_of_kernel(fact.kernels[0].name, stream, line)
                (owner.log.modules if owner else self._modules).append(fact)
            case facts.KernelUses():
                process = self._caller_of({call.host_function for call in fact.calls}, stream, line)
                for call in fact.calls:
                    process.add(call)
                for site in fact.sites:
                    process.add(site)
            case facts.DiskHit() | facts.DumpPath():
                self._working(thread, stream, line).add(fact)
            case facts.Launch():
                launches = self._caller_of({fact.host_function}, stream, line, thread).log.launches
                first_line, count = launches.get(fact.host_function, (line, 0))
                launches[fact.host_function] = (first_line, count + 1)
            case run_facts.ProgramDump():
                process = self._speaker(stream, line)
                if fact.role == "kernel" and process.runs.lowerings.repeats_ids(fact):
                    old, process = process, self._open(None, stream, line)
                    self._by_thread[old.log.thread].remove(old)
                    old.runs.lowerings.hand_over(process.runs.lowerings)
                process.is_idle = False
                process.runs.add(fact, thread)
            case _:
                self._working(thread, stream, line).runs.add(fact, thread)

    def _live(self, stream: bytes | None) -> list[_Process]:
        return [p for p in self._processes[-_MAX_LIVE:] if stream is None or p.stream in (None, stream)]

    def _compiler_of(self, name: str, stream: bytes | None, line: int) -> _Process | None:
        """The process that is compiling this function; None if that could be several."""
        host = split_leaf(name)[0]
        waiting = [p for p in self._live(stream) if host in p.compiling or name in p.compiling]
        if len(waiting) < 2:
            return waiting[0] if waiting else self._speaker(stream, line)
        if not hash_in(host):
            return None
        process = min(
            waiting, key=lambda p: p.compiling.get(name, 0)
        )  # one hash, so one group: share them out
        process.compiling[name] = process.compiling.get(name, 0) + 1
        return process

    def _compiler_of_kernel(self, name: str, stream: bytes | None, line: int) -> _Process | None:
        parsed = parse_kernel_name(name)
        owners = {split_leaf(owner)[0] for owner in parsed.owners} if parsed else set()
        waiting = [p for p in self._live(stream) if not owners.isdisjoint(p.compiling)]
        return waiting[0] if len(waiting) == 1 else None

    def _caller_of(
        self, hosts: set[str], stream: bytes | None, line: int, thread: int | None = None
    ) -> _Process:
        process = self._working(thread, stream, line)
        if hosts <= process.hosts or not process.hosts:
            return process
        return next((p for p in reversed(self._live(stream)) if hosts <= p.hosts), process)

    def _add_failure(
        self,
        fact: run_facts.Mismatch | run_facts.Raised | run_facts.InstructionFailed,
        thread: int | None,
        stream: bytes | None,
    ) -> None:
        process = self._working(thread, stream, fact.line)
        speaker = self._speaker(stream, fact.line)
        on_its_thread = thread is not None and process.log.thread == thread
        suspects = (
            [process.number] if on_its_thread or process is speaker else [process.number, speaker.number]
        )
        blank = Incident(fact.line, suspects, on_its_thread, quoted_rank=self._quoted_rank)
        incidents = self._incidents.setdefault(process.stream, Incidents())
        if isinstance(fact, run_facts.Mismatch):
            incidents.add_mismatch(fact, thread, blank)
        elif isinstance(fact, run_facts.Raised):
            incidents.add_error(fact, thread, blank)
        else:
            begun = process.runs.stop(fact, thread)
            if (incident := incidents.add_warning(fact, thread, blank)) and begun:
                incident.tensors, incident.op_line = begun[0].tensors, begun[1].line

    def finish(self, reading: Reading) -> None:
        neighbours = self._interleaved_sets()
        for process in self._processes:
            process.log.trace = process.runs.finish()
            process.log.last_times = [time.decode() for time in process.times]
            process.log.interleaved = len(neighbours[process.number]) > 1
        incidents = [i for gathered in self._incidents.values() for i in gathered.all if i.count]
        for incident in incidents:
            if not incident.certain:
                possible = {p.number: p for suspect in incident.suspects for p in neighbours[suspect]}
                incident.suspects = sorted(
                    n for n, p in possible.items() if p.log.first_line <= incident.line
                )
                incident.certain = len(incident.suspects) == 1
        reading.processes = [process.log for process in self._processes]
        reading.incidents = sorted(incidents, key=lambda incident: incident.line)
        reading.modules = self._modules
        reading.from_launcher = self._from_launcher

    def _interleaved_sets(self) -> dict[int, list[_Process]]:
        """For each process, those whose lines mix with its own under the same prefix."""
        sets = {process.number: [process] for process in self._processes}
        open_sets: dict[bytes | None, tuple[list[_Process], int]] = {}
        for process in sorted(self._processes, key=lambda p: p.log.first_line):
            if process.is_idle:
                continue
            members, last_line = open_sets.get(process.stream, ([], 0))
            members = members if process.log.first_line < last_line else []
            members.append(process)
            sets[process.number] = members
            open_sets[process.stream] = (members, max(last_line, process.log.last_line))
        return sets
