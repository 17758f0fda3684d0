"""Reads files, folders and pipes as they grow. Each byte is read once, and only the facts are kept."""

import io
import os
import select
import stat
import sys
import time
from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from cinncache.errors import Error
from cinncache.ingest.outliner import Outliner
from cinncache.link.inputs import Input
from cinncache.link.processes.sorter import sort_facts
from cinncache.model.traces import KernelRun
from cinncache.readers.facts import Extracted, Notes, ThreadEvent
from cinncache.readers.file_kinds import OpenFile, is_text
from cinncache.readers.logs import glog
from cinncache.readers.logs.blocks import BlockReader
from cinncache.readers.logs.file_names import has_secret_name, printable, rank_in
from cinncache.readers.logs.files import STDIN, Chunks, File, head_of
from cinncache.readers.logs.records import Origin, Record
from cinncache.readers.records import executor
from cinncache.readers.records.cache import Launch
from cinncache.readers.records.ir_dumps import MAX_DUMP_BYTES, KernelUses, ProgramDump
from cinncache.readers.records.walks import Walk
from cinncache.readers.scan import FactScanner

_STEP_BYTES = 4 << 20
_RECENT_STEPS = 64
_OF_RUNNING = (
    Launch,
    executor.Step,
    executor.NextOp,
    executor.LateTensors,
    KernelRun,
    executor.KeyNote,
    executor.PrintedOp,
    executor.Parameters,
    executor.InstructionList,
    executor.InterpreterCreated,
)
_Fact = tuple[Extracted, Origin]


class KeptFacts:
    """A sink. Of the executor's records, which never end, it keeps only the last few before any other."""

    def __init__(self) -> None:
        self.kept: list[_Fact] = []
        self.recent: deque[_Fact] = deque(maxlen=_RECENT_STEPS)
        self._dumps: set[Hashable] = set()  # since the last cache record

    def add(self, fact: Extracted, record: Origin) -> None:
        pair = fact, Origin(record.line, record.thread, record.time, record.tag, record.stream)
        if isinstance(fact, ThreadEvent):
            self._dumps.clear()
        if isinstance(fact, (ProgramDump, KernelUses)):  # some builds print a program again at every call
            if (meaning := _meaning(fact)) in self._dumps:
                return
            self._dumps.add(meaning)
        if isinstance(fact, _OF_RUNNING):
            self.recent.append(pair)
        else:
            self.kept += [*self.recent, pair]
            self.recent.clear()

    def add_walk(self, walk: Walk) -> None:
        for fact, origin in walk.facts():
            self.add(fact, origin)

    def add_repeats(self, records: list[Record], lines: list[int]) -> None:
        for record, line in zip(records[-_RECENT_STEPS:], lines[-_RECENT_STEPS:], strict=True):
            self.recent.append(
                (record.known, Origin(line, record.thread, record.time, record.tag, record.stream))
            )


def _meaning(dump: ProgramDump | KernelUses) -> Hashable:
    if isinstance(dump, ProgramDump):
        return hash((dump.role, *(text for _, text in dump.lines)))
    return tuple(replace(slot, line=0) for slot in dump.slots)


def _reader_of(path: str, text: bytes) -> BlockReader:
    return BlockReader([File(printable(path), len(text), lambda: io.BytesIO(text))])


class _Scan:
    """The facts of a text that comes in pieces."""

    def __init__(self, path: str, lines_before: int = 0) -> None:
        self.notes, self.facts, self._path = Notes(), KeptFacts(), path
        self._scan = FactScanner(_reader_of(path, b""), self.notes, [self.facts])
        self.scanner = self._scan.scanner
        self.scanner.lines = lines_before

    def add(self, piece: bytes) -> None:
        if piece:
            self.scanner.reader = _reader_of(self._path, piece)
            self._scan.run()


class GrowingLog:
    """Its last record may not be whole yet. So that is held back, and scanned anew until another follows."""

    def __init__(self, path: str) -> None:
        self.path, self.size = path, 0
        self.is_log = True  # until its first bytes show that it is something else
        self.record_seen_at: float | None = None  # by this machine's clock
        self.was_watched = False  # that record came while we watched, so the time is exact
        self._settled, self._tail = _Scan(path), _Scan(path)
        self._held = bytearray()
        self._is_fresh = True  # `_tail` has the facts of `_held`

    def add(self, data: bytes, written_at: float, *, is_live: bool) -> None:
        if not self.size:
            file = OpenFile(_reader_of(self.path, data), Notes(), [], named=False)
            self.is_log = is_text(file)
        self.size += len(data)
        if not self.is_log:
            return
        new_from = self._held.rfind(b"\n") + 1
        self._held += data
        end = 0
        if header := glog.last_header(bytes(self._held[new_from:])):
            self.record_seen_at, self.was_watched = written_at, is_live
            end = self._held.rfind(b"\n", 0, new_from + header.start()) + 1
        elif len(self._held) > MAX_DUMP_BYTES:
            end = self._held.rfind(b"\n") + 1 or len(self._held)
        self._settle(end)

    def pause(self) -> None:
        """Nothing more has come. A long text with no header, such as a dump, is then taken to be whole."""
        if len(self._held) > _STEP_BYTES:
            self._settle(self._held.rfind(b"\n") + 1)

    def end(self) -> None:
        self._settle(len(self._held))

    def _settle(self, end: int) -> None:
        self._settled.add(bytes(self._held[:end]))
        del self._held[:end]
        self._is_fresh = False

    def _scans(self) -> tuple[_Scan, _Scan]:
        if not self._is_fresh:
            self._tail, self._is_fresh = _Scan(self.path, self._settled.scanner.lines), True
            self._tail.add(bytes(self._held[: self._held.rfind(b"\n") + 1]))
        return self._settled, self._tail

    @property
    def news(self) -> Hashable:
        """This changes whenever the verdict may have."""
        settled, tail = self._scans()
        whole = [fact for fact, _ in tail.facts.kept if not isinstance(fact, (ProgramDump, KernelUses))]
        return len(settled.facts.kept) + len(tail.facts.kept), repr(whole), self.last_record is None

    @property
    def last_record(self) -> str | None:
        settled, tail = self._scans()
        return tail.scanner.last_record or settled.scanner.last_record

    def as_input(self) -> Input:
        scans = self._scans()
        item = Input(printable(self.path), printable(self.path), "log", digest=self.path, size=self.size)
        for scan in scans:
            item.problems += scan.notes.problems
            item.settings |= scan.notes.settings
            item.prints |= scan.notes.prints
            item.sources |= scan.notes.sources
        item.sorted = sort_facts(pair for scan in scans for pair in (*scan.facts.kept, *scan.facts.recent))
        item.lines, item.last_record = scans[1].scanner.lines, self.last_record
        item.is_silent = not item.last_record and bool(rank_in(item.label))
        if item.sorted.modules and not (item.last_record or item.sorted.logs):
            item.kind = "source"
        return item


class Watcher:
    """One path: a file, a folder, a named pipe, or standard input."""

    def __init__(self, path: str) -> None:
        if path != STDIN and not os.path.exists(path):
            raise Error(f"{path} does not exist", "--follow takes a file, a folder, or - for standard input")
        self.logs: dict[Hashable, GrowingLog] = {}  # by inode, since a rotated log gets another name
        self.has_ended = False
        self._path, self._outliner, self._is_live = path, Outliner(), False
        self._packed: set[Hashable] = set()
        self._pipe: int | None = None
        if path == STDIN or stat.S_ISFIFO(os.stat(path).st_mode):
            self._pipe = sys.stdin.fileno() if path == STDIN else os.open(path, os.O_RDONLY)
            self.logs[path] = GrowingLog(path)

    def read(self, seconds: float) -> None:
        """Reads what is new. From a pipe, that is what comes in this time."""
        if self._pipe is not None:
            self._read_pipe(self._pipe, seconds)
            return
        time.sleep(seconds if self._is_live else 0)
        for path in self._files():
            with suppress(OSError, Error):  # it may have gone, or be none that we can read
                self._read_file(path)
        self._is_live = True

    def inputs(self) -> list[Input]:
        items = [log.as_input() for log in self.logs.values() if log.is_log]
        items = [i for i in items if i.last_record or i.is_silent or i.sorted.logs or i.sorted.modules]
        for item in items:
            item.outlines = self._outliner.outline(item.prints)
        return items

    def _read_pipe(self, pipe: int, seconds: float) -> None:
        (log,), until = self.logs.values(), time.monotonic() + seconds
        data = bytearray()
        while not self.has_ended and select.select([pipe], [], [], max(until - time.monotonic(), 0))[0]:
            data += (part := os.read(pipe, _STEP_BYTES))
            self.has_ended = not part
            if len(data) >= _STEP_BYTES or time.monotonic() > until:
                break
        if data:
            log.add(bytes(data), time.time(), is_live=True)
        else:
            log.pause()
        if self.has_ended:
            log.end()

    def _files(self) -> Iterator[str]:
        if not os.path.isdir(self._path):
            yield self._path
        for folder, subfolders, names in os.walk(self._path):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            yield from (os.path.join(folder, name) for name in sorted(names) if not name.startswith("."))

    def _read_file(self, path: str) -> None:
        status = os.stat(path)
        key = (status.st_dev, status.st_ino)
        if has_secret_name(path) or not stat.S_ISREG(status.st_mode) or key in self._packed:
            return
        if key not in self.logs or status.st_size < self.logs[key].size:  # a new run has emptied it
            self.logs[key] = GrowingLog(path)
        log = self.logs[key]
        log.path = path
        if status.st_size == log.size or not log.is_log:
            log.pause()
            return
        with open(path, "rb") as file:
            if not log.size and head_of(File(path), 4) != file.read(4):  # compressed, so it does not grow
                self._packed.add(key)
                pieces: Iterator[bytes] = iter(Chunks(File(path), _STEP_BYTES))
            else:
                file.seek(log.size)
                pieces = iter(lambda: file.read(min(_STEP_BYTES, status.st_size - log.size)), b"")
            for piece in pieces:
                log.add(piece, status.st_mtime, is_live=self._is_live)
                if not log.is_log:
                    break
