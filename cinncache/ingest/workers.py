"""Reads large inputs in other processes, one file each, and parses their group prints meanwhile."""

import ctypes
import multiprocessing
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from itertools import filterfalse
from multiprocessing.queues import Queue
from queue import Empty

from msgspec import Struct, json
from msgspec.structs import replace

from cinncache.errors import Error
from cinncache.ingest.files import Unread, read_input
from cinncache.ingest.searcher import Searcher
from cinncache.ir.groups import unpack_print
from cinncache.ir.outlines import Outline, Unparsed, outline_of
from cinncache.link.inputs import Input
from cinncache.memory import leave_to_collector
from cinncache.processes import follow_parent, usable_cores, workers
from cinncache.readers.logs.blocks import BLOCK_BYTES
from cinncache.readers.logs.discovery import Found
from cinncache.readers.logs.files import head_of
from cinncache.readers.records.cache import CONSTRUCT_TRIGGER
from cinncache.readers.scan import search_block

_WAIT_SECONDS = 0.05
_HELP_WAIT_SECONDS = 0.005
_WORTH_A_POOL_BYTES = 64 << 20
_MAIN_FILE_SHARE = 0.9  # of the bytes: the other workers are then mostly idle
_PROGRESS_SECONDS = 0.2
_PRINTS_AT_ONCE = 50
_MANY_PRINTS = 50  # in a file's first block
_RESULT: json.Decoder[Input | Unread] = json.Decoder(Input | Unread)
_OUTLINES = json.Decoder(dict[str, Outline | Unparsed])
# In a worker, shared with the parent: how much of each input was read, and the prints that were found.
_bytes_read: "ctypes.Array[ctypes.c_longlong]"
_prints: "Queue[dict[str, bytes]]"
_searcher: Searcher | None


class _Sent(Struct):
    """What a worker returns. JSON is several times faster than pickle, but not for what is binary."""

    result: bytes
    journal: list[bytes] = []
    prints: dict[str, bytes] = {}
    outlines: bytes = b"{}"  # of any input's prints


class Outliner:
    def __init__(self) -> None:
        self.known: dict[str, Outline | Unparsed] = {}

    def outline(self, prints: dict[str, bytes]) -> dict[str, Outline | Unparsed]:
        for digest in filterfalse(self.known.__contains__, prints):
            self.known[digest] = outline_of(digest, unpack_print(prints[digest]))
        return {digest: self.known[digest] for digest in prints}

    @contextmanager
    def working_ahead(self, prints: "Queue[dict[str, bytes]]") -> Iterator[None]:
        """Parse the prints that workers find while they read on. What is not done by the end is done later.

        A thread does this, since a worker that is killed may leave half a message in the queue.
        """
        done = threading.Event()

        def work() -> None:
            while not done.is_set():
                with suppress(Empty):
                    self.outline(prints.get(timeout=_WAIT_SECONDS))

        threading.Thread(target=work, daemon=True).start()
        try:
            yield
        finally:
            done.set()


def read_all(
    found: list[Found], jobs: int | None, advance: Callable[[int], None] | None, meanwhile: Callable[[], None]
) -> list[Input | Unread]:
    """A result for each of `found`, in its order."""
    outliner = Outliner()
    is_large = sum(item.size for item in found if item.can_reopen) >= _WORTH_A_POOL_BYTES
    jobs = (jobs or usable_cores()) if is_large else 1
    if jobs < 2:
        meanwhile()
        results = [read_input(item, advance) for item in found]
    else:
        results = _read_in_pool(found, jobs, advance, meanwhile, outliner)
    for result in results:
        if isinstance(result, Input):
            result.outlines = outliner.outline(result.prints)
    return results


def _read_in_pool(
    found: list[Found],
    jobs: int,
    advance: Callable[[int], None] | None,
    meanwhile: Callable[[], None],
    outliner: Outliner,
) -> list[Input | Unread]:
    bytes_read = multiprocessing.RawArray(ctypes.c_longlong, len(found))
    prints: Queue[dict[str, bytes]] = multiprocessing.Queue()
    killed = Error("a process that was reading an input was killed", "try --jobs 1")
    with (
        _searching_ahead(found, jobs) as searcher,
        workers(min(jobs, len(found)), killed, _start_worker, bytes_read, prints, searcher) as pool,
    ):
        futures = {i: pool.submit(_read, item, i) for i, item in enumerate(found) if item.can_reopen}
        meanwhile()
        own = {i: read_input(item) for i, item in enumerate(found) if i not in futures}
        with outliner.working_ahead(prints):
            shown = 0
            while advance and wait(futures.values(), _PROGRESS_SECONDS).not_done:
                advance((total := sum(bytes_read)) - shown)
                shown = total
            read = own | {i: _received(future.result(), outliner) for i, future in futures.items()}
            return [read[i] for i in range(len(found))]


@contextmanager
def _searching_ahead(found: list[Found], jobs: int) -> Iterator[Searcher | None]:
    """Gives a second process to a file that is nearly all of the work, if a core is free for it."""
    main = max(found, key=lambda item: item.size)
    if (
        main.is_folder
        or not main.can_reopen
        or main.size < _MAIN_FILE_SHARE * sum(item.size for item in found)
        or (jobs == 2 and _has_many_prints(main))
    ):
        yield None
        return
    searcher = Searcher(main)
    process = multiprocessing.Process(target=_search, args=(searcher,))
    process.start()
    searcher.close_sender()
    try:
        yield searcher
    finally:
        process.kill()
        process.join()


def _has_many_prints(item: Found) -> bool:
    """Parsing them then keeps a core busy."""
    return (head_of(item.files[0], BLOCK_BYTES) or b"").count(CONSTRUCT_TRIGGER) >= _MANY_PRINTS


def _search(searcher: Searcher) -> None:
    follow_parent()
    searcher.run()


def _read(item: Found, position: int) -> _Sent:
    """Runs in a worker."""

    def advance(size: int) -> None:
        _bytes_read[position] += size

    def announce(digest: str, packed: bytes) -> None:
        batch[digest] = packed
        if len(batch) == _PRINTS_AT_ONCE:
            _prints.put(dict(batch))
            batch.clear()

    batch: dict[str, bytes] = {}
    search = _searcher.hits_in if _searcher and _searcher.found == item else search_block
    result = read_input(item, advance, announce, search)
    if isinstance(result, Unread):
        return _Sent(json.encode(result))
    sent = _Sent(json.encode(replace(result, journal=[], prints={})), result.journal, result.prints)
    if position == len(_bytes_read) - 1:  # no input is left for this worker
        sent.outlines = json.encode(_outline_waiting_prints())
        leave_to_collector(result)
    return sent


def _outline_waiting_prints() -> dict[str, Outline | Unparsed]:
    """Helps the parent, if it has fallen behind."""
    outliner = Outliner()
    with suppress(Empty):
        while True:
            outliner.outline(_prints.get(timeout=_HELP_WAIT_SECONDS))
    return outliner.known


def _received(sent: _Sent, outliner: Outliner) -> Input | Unread:
    outliner.known |= _OUTLINES.decode(sent.outlines)
    result = _RESULT.decode(sent.result)
    return replace(result, journal=sent.journal, prints=sent.prints) if isinstance(result, Input) else result


def _start_worker(
    bytes_read: "ctypes.Array[ctypes.c_longlong]",
    prints: "Queue[dict[str, bytes]]",
    searcher: Searcher | None,
) -> None:
    global _bytes_read, _prints, _searcher
    _bytes_read, _prints, _searcher = bytes_read, prints, searcher
    prints.cancel_join_thread()  # the result has every print, so those still queued may be dropped
    follow_parent()
