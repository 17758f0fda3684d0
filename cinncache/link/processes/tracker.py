"""Decides which process wrote each line of one file.

A header gives only a thread. The thread that walks groups and lowers programs stands for its
process. Compile workers are joined by the name they work on; executor threads, and text with no
header, go to the process that spoke last.
"""

import re
from collections import deque
from collections.abc import Callable, Hashable
from operator import lt

from msgspec.structs import replace

from cinncache.ir.names import hash_in, parse_kernel_name, split_leaf
from cinncache.link.executor.runs import Runs
from cinncache.link.inputs import ThreadLog
from cinncache.readers.facts import Event
from cinncache.readers.logs.records import Origin
from cinncache.readers.records.cache import (
    Batch,
    ChecksEnabled,
    CompileTime,
    Construct,
    FuncName,
    GroupCount,
    HashKey,
    Insert,
)
from cinncache.readers.records.ir_dumps import GroupSlots
from cinncache.readers.records.starts import CINN_START, EXECUTOR_START, Start
from cinncache.readers.records.walks import Walk

_MAX_LIVE = 256
_KEPT_TIMES = 64
_DIGITS = re.compile(r"\d")
OPENS_BATCH = (Construct, HashKey)


class OpenLog:
    """A ThreadLog that is still being read, with what it takes to tell which later lines are its own."""

    def __init__(self, number: int, thread: int | None, stream: bytes | None, line: int) -> None:
        self.number = number
        self.stream = stream
        self.first_tag: bytes | None = None
        self.log = ThreadLog(thread, line, line)
        self.runs = Runs()
        self.times: deque[bytes] = deque(maxlen=_KEPT_TIMES)
        self.once: dict[tuple[type, str], int] = {}  # what a process says once: its position in the events
        self.compiling: dict[str, int] = {}  # host function: how many worker records it has had
        self.hosts: set[str] = set()
        self.checked: dict[str, str] = {}  # group name: host function, as its IR dumps show
        self.first_names: dict[str, str | None] = {}  # by hash: that of the first group walked
        self._shown: set[Hashable] = set()
        self._lowered_dumps: set[Hashable] = set()  # since the last dump that had a region
        self.batch_start: int | None = None
        self.is_idle = True  # it has only announced itself
        self.resumed_at = 0  # the line of an op that it ran. Of those that follow each other, the first

    def add(self, event: Event) -> None:
        events = self.log.events
        if key := said_once(event):
            self.once[key] = len(events)
        if isinstance(event, OPENS_BATCH):
            name = event.name if isinstance(event, Construct) else None
            self.first_names.setdefault(event.fusion_hash, name)
            self.batch_start = len(events) if self.batch_start is None else self.batch_start
            if name:
                self._begin_compiling(name)
        elif isinstance(event, FuncName):
            self._begin_compiling(event.host_function)
        elif isinstance(event, GroupCount):
            self.batch_start = len(events)
        elif isinstance(event, Batch):
            self.batch_start = None
        elif isinstance(event, Insert):
            self.batch_start = None
            self.compiling.clear()
            self.hosts.add(event.host_function or "")
        if self.is_idle:
            self.is_idle = isinstance(event, Start) and not event.marker.startswith(
                (EXECUTOR_START, CINN_START)
            )
        events.append(event)

    def add_rest(self, walk: Walk) -> bool:
        """Adds all its records but the first, if it has just taken that one, and each is new and later."""
        (first, *rest), events = walk.constructs, self.log.events
        names = [construct.name or "" for construct in rest]
        said: dict[tuple[type, str], int] = {
            (Construct, name): at for at, name in enumerate(names, len(events))
        }
        is_new = len(said) == len(rest) and self.once.keys().isdisjoint(said)
        if not (events and events[-1] is first and is_new and all(map(lt, walk.times, walk.times[1:]))):
            return False
        self.once |= said
        for construct in rest:
            self.first_names.setdefault(construct.fusion_hash, construct.name)
        self.compiling |= dict.fromkeys(names, 0)
        self.hosts.update(names)
        self.times += walk.times[1:]
        events += rest
        self.log.last_line = events[-1].line
        self.log.records += len(rest)
        return True

    def last_work(self) -> int:
        """A line at which its own thread was still at work. Compile workers go on after it has failed."""
        work = (
            event.line
            for event in reversed(self.log.events)
            if isinstance(event, (*OPENS_BATCH, Batch, Insert, GroupCount, CompileTime))
            or (isinstance(event, Start) and event.marker.startswith(EXECUTOR_START))
        )
        return max(next(work, 0), self.resumed_at)

    def awaits(self, insert: Insert) -> bool:
        """Whether it has met this hash, under this name if any, and not yet inserted it."""
        name = self.first_names.get(insert.fusion_hash, "")
        return name in (None, insert.host_function) and said_once(insert) not in self.once

    def restarts_with(self, start: Start) -> bool:
        """Whether the message is one that it has printed, or would have printed before it compiled."""
        if not start.decisive or said_once(start) in self.once:
            return start.decisive
        kind = _DIGITS.sub("", start.marker)  # each device has a note of its own
        has_like = any(key[0] is Start and _DIGITS.sub("", key[1]) == kind for key in self.once)
        return bool(self.hosts or self.checked or self.first_names) and not has_like

    def repeats(self, event: Event, time: bytes) -> bool:
        """Whether this is a record that it has just logged, as when a paste holds some lines twice."""
        if not (time and self.times and time <= self.times[-1] and time in self.times):
            return False
        key, recent = said_once(event), self.log.events[-4 * _KEPT_TIMES :]

        def is_same(other: Event) -> bool:
            if key:
                return said_once(other) == key
            return replace(other, line=event.line) == event

        # What opens a log opens its second copy too, and that is taken for a second run.
        opens = self.once.get(key) == min(self.once.values(), default=0) if key else False
        may_open = opens or isinstance(event, (GroupCount, ChecksEnabled))
        return any(map(is_same, recent[-1:] if may_open else recent))

    def add_once(self, event: Event, meaning: Hashable) -> None:
        """For what a dump shows: some builds print a program again at every call."""
        if meaning not in self._shown:
            self._shown.add(meaning)
            self.add(event)

    def add_slots(self, slots: GroupSlots) -> None:
        """Adds a dump's groups, unless it prints a lowered program again."""
        meaning = tuple((slot.results, slot.host_function, slot.check) for slot in slots.slots)
        if not all(slot.is_lowered for slot in slots.slots):
            self._lowered_dumps.clear()
        elif meaning in self._lowered_dumps:
            return
        else:
            self._lowered_dumps.add(meaning)
        self.add(slots)

    def _begin_compiling(self, name: str) -> None:
        self.compiling[name] = 0
        self.hosts.add(name)


def said_once(event: Event) -> tuple[type, str] | None:
    """A key, if one process prints this only once. Seeing it again then means a restart."""
    if isinstance(event, Construct):
        name = event.name or event.group_id
        return (Construct, name) if name else None
    if isinstance(event, (HashKey, Insert)):
        return (type(event), event.fusion_hash) if event.fusion_hash else None
    return (Start, event.marker) if isinstance(event, Start) else None


class ProcessTracker:
    def __init__(self) -> None:
        self.processes: list[OpenLog] = []
        self._by_thread: dict[int | None, list[OpenLog]] = {}
        self._current: dict[bytes | None, OpenLog] = {}  # by stream; None is the latest of any
        self._tag: bytes | None = None
        self._multiplexed = False

    def note_prefix(self, record: Origin) -> None:
        self._tag = record.tag
        if record.stream and not self._multiplexed:  # so the tags seen so far were writers too
            self._multiplexed = True
            for process in self.processes:
                process.stream = process.first_tag
                self._current[process.stream] = process

    def on_thread(self, thread: int | None, stream: bytes | None) -> OpenLog | None:
        """Containers share thread ids, but not prefixes."""
        for process in reversed(self._by_thread.get(thread, ())):
            if stream is None or process.stream in (None, stream):
                return process
        return None

    def continues(self, thread: int | None, time: bytes, stream: bytes | None) -> bool:
        """Whether this record is later than the last one of a known thread."""
        process = self.on_thread(thread, stream)
        return bool(process and process.times and time > process.times[-1])

    def open(self, thread: int | None, stream: bytes | None, line: int) -> OpenLog:
        process = OpenLog(len(self.processes), thread, stream, line)
        self.processes.append(process)
        self._by_thread.setdefault(thread, []).append(process)
        self._current[stream] = self._current[None] = process
        return process

    def of_plain_line(self, stream: bytes | None, line: int) -> OpenLog:
        """Text with no header belongs to the process that wrote last."""
        latest = self._current.get(None)
        process = self._current.get(stream) or (latest if latest and latest.stream is None else None)
        return process or self.open(None, stream, line)

    def of_compiling_thread(self, thread: int | None, stream: bytes | None, line: int) -> OpenLog:
        """The thread that walks groups or lowers programs. One that is new starts a process."""
        if thread is None:
            return self.of_plain_line(stream, line)
        if process := self.on_thread(thread, stream):
            return process
        process = self.on_thread(None, stream)  # text with no header came first
        if not process:
            return self.open(thread, stream, line)
        self._by_thread[None].remove(process)
        self._by_thread.setdefault(thread, []).append(process)
        process.log.thread = thread
        return process

    def note_record(self, process: OpenLog, line: int, time: bytes, stream: bytes | None) -> OpenLog:
        """The process's own thread wrote this line."""
        process.stream, process.first_tag = process.stream or stream, process.first_tag or self._tag
        self._current[process.stream] = self._current[None] = process
        process.log.last_line = line
        process.log.records += 1
        if time:
            process.log.first_time = process.log.first_time or time.decode()
            process.times.append(time)
        return process

    def of_executor_thread(self, thread: int | None, stream: bytes | None, line: int) -> OpenLog:
        """The process of a thread that runs ops. A child that only imported Paddle runs none."""
        process = (thread is not None and self.on_thread(thread, stream)) or self.of_plain_line(stream, line)
        if process.is_idle and process.log.thread != thread:
            earlier = reversed(self.processes[-_MAX_LIVE:])
            return next((p for p in earlier if not p.is_idle and p.stream == process.stream), process)
        return process

    def of_dump(self, likely: OpenLog, contradicts: Callable[[OpenLog], bool], line: int) -> OpenLog:
        """Who printed a dump: the likely process, unless it contradicts what that one printed before."""
        if not contradicts(likely):
            return likely
        for other in reversed(self.live(likely.stream)):
            if other.log.last_line > likely.log.first_line and not other.is_idle and not contradicts(other):
                return other  # its lines mix with the likely one's
        if likely in self._by_thread[likely.log.thread]:  # a restart, which may use the same thread id
            self._by_thread[likely.log.thread].remove(likely)
        return self.open(None, likely.stream, line)

    def live(self, stream: bytes | None) -> list[OpenLog]:
        return [p for p in self.processes[-_MAX_LIVE:] if stream is None or p.stream in (None, stream)]

    def of_lowering(self, name: str, stream: bytes | None, line: int) -> OpenLog | None:
        """The process that is compiling this function; None if that could be several."""
        host = split_leaf(name)[0]
        waiting = [p for p in self.live(stream) if host in p.compiling or name in p.compiling]
        waiting = waiting or [p for p in self.live(stream) if hash_in(host) in p.first_names][-1:]
        if len(waiting) < 2:
            return waiting[0] if waiting else self.of_plain_line(stream, line)
        if not hash_in(host):
            return None
        # One hash is one group, so share its records out, to the latest process first.
        process = min(reversed(waiting), key=lambda p: p.compiling.get(name, 0))
        process.compiling[name] = process.compiling.get(name, 0) + 1
        return process

    def of_insert(self, insert: Insert, likely: OpenLog, *, has_header: bool) -> OpenLog | None:
        """An Insert's second line may follow another process's header. None for a duplicate."""
        if not insert.fusion_hash or likely.awaits(insert):
            return likely
        is_repeat = said_once(insert) in likely.once
        if is_repeat and not has_header and likely.log.events[-1] == replace(insert, line=insert.line - 1):
            return None
        mixed = [
            p for p in self.live(likely.stream) if p is not likely and p.log.last_line > likely.log.first_line
        ]
        walked = [p for p in mixed if p.batch_start is None]
        if owner := next((p for p in reversed(walked) if insert.host_function and p.awaits(insert)), None):
            return owner
        if is_repeat and (mixed or (not has_header and likely.log.thread)):
            return None
        return likely

    def of_kernel(self, name: str, stream: bytes | None, line: int) -> OpenLog | None:
        parsed = parse_kernel_name(name)
        owners = {split_leaf(owner)[0] for owner in parsed.owners} if parsed else set()
        waiting = [p for p in self.live(stream) if not owners.isdisjoint(p.compiling)]
        return waiting[0] if len(waiting) == 1 else None

    def of_call(self, hosts: set[str], stream: bytes | None, line: int, thread: int | None = None) -> OpenLog:
        process = self.of_executor_thread(thread, stream, line)
        if hosts <= process.hosts or not process.hosts:
            return process
        return next((p for p in reversed(self.live(stream)) if hosts <= p.hosts), process)

    def interleaved_sets(self) -> dict[int, list[OpenLog]]:
        """For each process, those whose lines mix with its own under the same prefix."""
        sets = {process.number: [process] for process in self.processes}
        open_sets: dict[bytes | None, tuple[list[OpenLog], int]] = {}
        for process in sorted(self.processes, key=lambda p: p.log.first_line):
            if process.is_idle:
                continue
            members, last_line = open_sets.get(process.stream, ([], 0))
            members = members if process.log.first_line < last_line else []
            members.append(process)
            sets[process.number] = members
            open_sets[process.stream] = (members, max(last_line, process.log.last_line))
        return sets
