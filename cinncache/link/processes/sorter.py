"""Sorts one file's facts into processes as they stream by."""

from collections.abc import Iterable

from cinncache.ir.names import split_leaf
from cinncache.link.executor.runs import Runs
from cinncache.link.inputs import Compilation, Incident, SortedFacts, ThreadLog
from cinncache.link.processes.incidents import Incidents
from cinncache.link.processes.tracker import OpenLog, ProcessTracker, said_once
from cinncache.readers.facts import Event, Extracted, ThreadEvent
from cinncache.readers.logs.records import Origin, Record
from cinncache.readers.records.cache import Insert, Launch, Lowering, ModuleEnd
from cinncache.readers.records.code import Module
from cinncache.readers.records.crashes import Alarm, Crash
from cinncache.readers.records.exceptions import InstructionFailed, Mismatch, Raised
from cinncache.readers.records.executor import InterpreterCreated, KeyNote, Step
from cinncache.readers.records.ir_dumps import GroupSlots, KernelUses, ProgramDump
from cinncache.readers.records.starts import EXECUTOR_START, LauncherNote, Start
from cinncache.readers.records.walks import Walk

_FAILING = (Mismatch, Raised, InstructionFailed)


class ProcessSorter:
    def __init__(self) -> None:
        self._tracker = ProcessTracker()
        # Whose steps a thread's are. Any other fact may change that.
        self._runs: dict[tuple[int | None, bytes | None], Runs] = {}
        self._incidents: dict[bytes | None, Incidents] = {}
        self._compile_threads = CompileThreads()
        self._modules: list[Module] = []
        self._from_launcher = False
        self._quoted_rank: int | None = None

    def add(self, fact: Extracted, record: Origin) -> None:
        """Gives a fact to the process that its record points to."""
        line, thread, stream = record.line, record.thread, record.stream
        if type(fact) is Step and (runs := self._runs.get((thread, stream))):
            runs.add_step(fact, thread, line)
            return
        time = record.time
        self._tracker.note_prefix(record)
        if type(fact) is Step and self._quoted_rank is None:
            process = self._tracker.of_executor_thread(thread, stream, line)
            runs = self._runs[thread, stream] = process.runs
            process.resumed_at = line
            runs.add_step(fact, thread, line)
            return
        self._runs.clear()
        if isinstance(fact, ThreadEvent) and self._quoted_rank is None:  # by far the most frequent
            self._add_thread_event(fact, thread, time, stream)
        elif isinstance(fact, LauncherNote):
            self._from_launcher, self._quoted_rank = True, fact.failed_rank
        elif isinstance(fact, _FAILING):
            self._add_failure(fact, thread, stream)
        elif isinstance(fact, Alarm):
            self._add_alarm(fact, record)
        elif isinstance(fact, Crash):
            process = self._add_alarm(Alarm(line, "signal", fact.message, fact.frames, pid=fact.pid), record)
            if self._quoted_rank is None:
                process.runs.add(fact, thread)
        elif self._quoted_rank is not None and not self._tracker.continues(thread, time, stream):
            return  # the tail of another log, which starts anywhere
        elif isinstance(fact, Start):
            self._add_start(fact, thread or fact.thread, time, stream)
        elif isinstance(fact, ThreadEvent):
            self._add_thread_event(fact, thread, time, stream)
        elif isinstance(fact, InterpreterCreated) or (isinstance(fact, KeyNote) and fact.subject == "op"):
            process = self._tracker.note_record(
                self._tracker.of_compiling_thread(thread, stream, line), line, time, stream
            )
            process.is_idle = False
            process.runs.add(fact, thread)
        elif isinstance(fact, Lowering):
            self._add_lowering(fact, record)
        elif isinstance(fact, ModuleEnd):
            self._compile_threads.end(record)
        else:
            self._add_helper(fact, line, thread, stream)

    def add_repeats(self, records: list[Record], lines: list[int]) -> None:
        thread, runs = None, None  # a repeat has no prefix, so its thread says whose it is
        for record, line in zip(records, lines, strict=True):
            if not runs or record.thread != thread:
                thread = record.thread
                runs = self._runs.get((thread, None))
            if runs:
                runs.add_step(record.known, thread, line)
            else:
                record.line = line
                self.add(record.known, record)

    def add_walk(self, walk: Walk) -> None:
        """The first record finds its process. The others go with it, unless they show a repeat or restart."""
        facts = walk.facts()
        self.add(*next(facts))
        process = self._tracker.on_thread(walk.thread, None)
        if not (process and process.add_rest(walk)):
            for fact, origin in facts:
                self.add(fact, origin)

    def _add_start(self, start: Start, thread: int | None, time: bytes, stream: bytes | None) -> None:
        process = self._tracker.on_thread(thread, stream) if thread is not None else None
        if process:
            if process.repeats(start, time):
                return
            if process.restarts_with(start):
                process = self._tracker.open(thread, stream, start.line)
        elif (unsigned := self._tracker.on_thread(None, stream)) and unsigned.restarts_with(start):
            process = self._tracker.open(thread, stream, start.line)
        elif (
            start.marker.startswith(EXECUTOR_START)
            and said_once(start) not in self._tracker.of_plain_line(stream, start.line).once
        ):
            process = self._tracker.of_plain_line(stream, start.line)
            if process.log.thread is not None:  # a sub-block, on one of its executor's threads
                process.add(start)
                return
            process = self._tracker.of_compiling_thread(thread, stream, start.line)
        else:
            process = self._tracker.of_compiling_thread(thread, stream, start.line)
        self._tracker.note_record(process, start.line, time, stream).add(start)

    def _add_thread_event(self, event: Event, thread: int | None, time: bytes, stream: bytes | None) -> None:
        process = self._tracker.of_compiling_thread(thread, stream, event.line)
        if process.repeats(event, time):
            return
        if type(event) is Insert:
            owner = self._tracker.of_insert(event, process, has_header=thread is not None)
            if owner is not process:
                self._tracker.note_record(process, event.line, time, stream)
                if owner:
                    owner.add(event)
                return
        said_at = process.once.get(key) if (key := said_once(event)) else None
        if said_at is not None:  # so this is a restart, which began with the open batch
            old, process = process, self._tracker.open(process.log.thread, stream, event.line)
            if old.batch_start is not None and said_at < old.batch_start:
                for moved in old.log.events[old.batch_start :]:
                    process.add(moved)
                del old.log.events[old.batch_start :]
                process.log.first_line = process.log.events[0].line
                old.log.last_line = process.log.first_line - 1
            old.compiling.clear()
        self._tracker.note_record(process, event.line, time, stream).add(event)

    def _add_lowering(self, lowering: Lowering, record: Origin) -> None:
        process = self._tracker.of_lowering(lowering.name, record.stream, record.line)
        if process:
            process.add(lowering)
        own = self._tracker.on_thread(record.thread, record.stream)  # it compiles groups too
        process = own if own and split_leaf(lowering.name)[0] in own.compiling else process
        self._compile_threads.begin(lowering.name, process.log if process else None, record)

    def _add_helper(self, fact: Extracted, line: int, thread: int | None, stream: bytes | None) -> None:
        match fact:
            case Module():
                owner = self._tracker.of_kernel(fact.kernels[0].name, stream, line)
                (owner.log.modules if owner else self._modules).append(fact)
            case KernelUses():
                self._add_uses(fact, stream)
            case Event():
                self._tracker.of_executor_thread(thread, stream, line).add(fact)
            case Launch():
                launches = self._tracker.of_call({fact.host_function}, stream, line, thread).log.launches
                first_line, count = launches.get(fact.host_function, (line, 0))
                launches[fact.host_function] = (first_line, count + 1)
            case ProgramDump():
                self._add_dump(fact, stream)
            case _:
                self._tracker.of_executor_thread(thread, stream, line).runs.add(fact, thread)

    def _add_uses(self, uses: KernelUses, stream: bytes | None) -> None:
        checked = {site.name: site.host_function for site in uses.sites if site.host_function}
        process = self._tracker.of_dump(
            self._tracker.of_call({call.host_function for call in uses.calls}, stream, uses.line),
            lambda other: any(other.checked.get(name, host) != host for name, host in checked.items()),
            uses.line,
        )
        process.checked |= checked
        if uses.slots:
            process.add_slots(GroupSlots(uses.line, uses.slots))
        for call in uses.calls:
            process.add_once(call, call.host_function)
        for site in uses.sites:
            process.add_once(site, (site.name, site.origin_id, site.host_function, site.output))

    def _add_dump(self, dump: ProgramDump, stream: bytes | None) -> None:
        process = latest = self._tracker.of_plain_line(stream, dump.line)
        if dump.role == "kernel":
            process = self._tracker.of_dump(
                latest, lambda other: other.runs.lowerings.repeats_ids(dump), dump.line
            )
        if process is not latest:
            latest.runs.lowerings.hand_over(process.runs.lowerings)
        process.is_idle = False
        process.runs.add(dump, None)

    def _add_failure(
        self,
        fact: Mismatch | Raised | InstructionFailed,
        thread: int | None,
        stream: bytes | None,
    ) -> None:
        process, blank = self._blank_incident(fact.line, thread, stream)
        incidents = self._incidents.setdefault(process.stream, Incidents())
        if isinstance(fact, Mismatch):
            incidents.add_mismatch(fact, thread, blank)
        elif isinstance(fact, Raised):
            incidents.add_error(fact, thread, blank)
        else:
            begun = process.runs.stop(fact, thread)
            if (incident := incidents.add_warning(fact, thread, blank)) and begun:
                incident.tensors, incident.op_line = begun[0].tensors, begun[1].line

    def _add_alarm(self, alarm: Alarm, record: Origin) -> OpenLog:
        """Returns the likeliest process. A signal has no header, but its PID is the main thread's id."""
        thread, stream = record.thread or alarm.pid, record.stream
        is_own = self._quoted_rank is None
        if is_own and record.thread and self._tracker.of_plain_line(stream, alarm.line).log.thread is None:
            adopted = self._tracker.of_compiling_thread(thread, stream, alarm.line)
            self._tracker.note_record(adopted, alarm.line, record.time, stream)
        process, blank = self._blank_incident(alarm.line, thread, stream)
        blank.alarm, blank.thread = alarm, record.thread
        self._incidents.setdefault(process.stream, Incidents()).add_alarm(blank)
        return process

    def _blank_incident(
        self, line: int, thread: int | None, stream: bytes | None
    ) -> tuple[OpenLog, Incident]:
        process = self._tracker.of_executor_thread(thread, stream, line)
        latest = self._tracker.of_plain_line(stream, line)
        on_its_thread = thread is not None and process.log.thread == thread
        suspects = [process.number] if on_its_thread or process is latest else [process.number, latest.number]
        return process, Incident(line, suspects, on_its_thread, quoted_rank=self._quoted_rank)

    def finish(self) -> SortedFacts:
        """Ends the file. Only now is it known which processes were interleaved."""
        neighbours = self._tracker.interleaved_sets()
        for process in self._tracker.processes:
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
            suspects = (self._tracker.processes[number] for number in incident.suspects)
            incident.went_on = all(process.last_work() > incident.line for process in suspects)
        logs = [process.log for process in self._tracker.processes]
        incidents.sort(key=lambda incident: incident.line)
        return SortedFacts(logs, incidents, self._modules, self._from_launcher)


def sort_facts(journal: Iterable[tuple[Extracted, Origin]]) -> SortedFacts:
    """Sort a stored input's facts again."""
    sorter = ProcessSorter()
    for fact, origin in journal:
        if isinstance(fact, SortedFacts):
            return fact
        sorter.add(fact, origin)
    return sorter.finish()


class CompileThreads:
    def __init__(self) -> None:
        self._working_on: dict[tuple[int, bytes | None], Compilation] = {}
        self._latest: dict[tuple[int, str], Compilation] = {}  # by log and host function

    def begin(self, name: str, log: ThreadLog | None, record: Origin) -> None:
        """`log` is None if the record could be that of several processes."""
        if record.thread is None:
            return
        host, key = split_leaf(name)[0], (record.thread, record.stream)
        earlier = self._working_on.pop(key, None)
        if earlier and earlier.host != host:  # a thread that fails takes no other group
            earlier.is_over = True
        if log is None:
            return
        compilation = self._latest.get((id(log), host))
        if not compilation or compilation.is_over:
            compilation = self._latest[id(log), host] = Compilation(
                host, record.line, [], record.time.decode()
            )
            log.compilations.append(compilation)
        if record.thread not in compilation.threads:
            compilation.threads.append(record.thread)
        self._working_on[key] = compilation

    def end(self, record: Origin) -> None:
        compilation = self._working_on.pop((record.thread or 0, record.stream), None)
        if compilation and not compilation.is_over:
            compilation.is_over, compilation.ended_at = True, record.time.decode()
