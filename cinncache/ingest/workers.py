"""Shares the reading of large inputs among processes."""

import ctypes
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import contextmanager, nullcontext

from msgspec import Struct, json
from msgspec.structs import replace

from cinncache.errors import Error
from cinncache.ingest.files import Unread, read_input
from cinncache.ingest.outliner import Outliner
from cinncache.ingest.searcher import Searcher
from cinncache.link.inputs import Input
from cinncache.processes import follow_parent, usable_cores, workers
from cinncache.readers.logs.blocks import BLOCK_BYTES
from cinncache.readers.logs.discovery import Found
from cinncache.readers.logs.files import head_of
from cinncache.readers.records.cache import CONSTRUCT_TRIGGER
from cinncache.readers.scan import search_block

_WORTH_A_POOL_BYTES = 64 << 20
_MAIN_FILE_SHARE = 0.9  # of the bytes: the other workers are then mostly idle
_PROGRESS_SECONDS = 0.2
_MANY_PRINTS = 50  # in a file's first block
_MOST_PARSERS = 3  # so many keep up with one reader
_RESULT: json.Decoder[Input | Unread] = json.Decoder(Input | Unread)
# In a worker, shared with the parent: how much of each input was read.
_bytes_read: "ctypes.Array[ctypes.c_longlong]"
_searcher: Searcher | None


class _Sent(Struct):
    """What a worker returns. JSON is several times faster than pickle, but not for what is binary."""

    result: bytes
    journal: list[bytes] = []
    prints: dict[str, bytes] = {}


def read_all(
    found: list[Found], jobs: int | None, advance: Callable[[int], None] | None, meanwhile: Callable[[], None]
) -> list[Input | Unread]:
    """A result for each of `found`, in its order."""
    is_large = sum(item.size for item in found if item.can_reopen) >= _WORTH_A_POOL_BYTES
    jobs = (jobs or usable_cores()) if is_large else 1
    if jobs > 1:
        return _read_in_pool(found, jobs, advance, meanwhile)
    meanwhile()
    return _with_outlines([read_input(item, advance) for item in found], Outliner())


def _with_outlines(results: list[Input | Unread], outliner: Outliner) -> list[Input | Unread]:
    for result in results:
        if isinstance(result, Input):
            result.outlines = outliner.outline(result.prints)
    return results


def _read_in_pool(
    found: list[Found], jobs: int, advance: Callable[[int], None] | None, meanwhile: Callable[[], None]
) -> list[Input | Unread]:
    """A main file is read beside a process that searches it, or here beside those that parse its prints."""
    main = _main_file(found)
    of_prints = main if main and _has_many_prints(main) else None
    count = min(jobs - 1, _MOST_PARSERS) if of_prints else min(jobs, len(found))
    bytes_read = multiprocessing.RawArray(ctypes.c_longlong, len(found))
    killed = Error("a process that was reading an input was killed", "try --jobs 1")
    with (
        _searching_ahead(main) if main and not of_prints else nullcontext() as searcher,
        workers(count, killed, _start_worker, bytes_read, searcher) as pool,
    ):
        outliner = Outliner(pool)
        own = {i: item for i, item in enumerate(found) if item is of_prints or not item.can_reopen}
        sent = {pool.submit(_read, item, i): i for i, item in enumerate(found) if i not in own}
        read = {i: read_input(item, advance, outliner.add) for i, item in own.items()}
        meanwhile()
        shown = 0
        while sent:
            for future in wait(sent, _PROGRESS_SECONDS, FIRST_COMPLETED).done:
                read[sent.pop(future)] = _received(future.result(), outliner)
            if advance:
                advance((total := sum(bytes_read)) - shown)
                shown = total
        return _with_outlines([read[i] for i in range(len(found))], outliner)


def _main_file(found: list[Found]) -> Found | None:
    """The one that is nearly all of the work."""
    main = max(found, key=lambda item: item.size)
    is_most = main.size >= _MAIN_FILE_SHARE * sum(item.size for item in found)
    return main if is_most and main.can_reopen and not main.is_folder else None


def _has_many_prints(item: Found) -> bool:
    """Parsing them then keeps a core busy."""
    return (head_of(item.files[0], BLOCK_BYTES) or b"").count(CONSTRUCT_TRIGGER) >= _MANY_PRINTS


@contextmanager
def _searching_ahead(item: Found) -> Iterator[Searcher]:
    searcher = Searcher(item)
    process = multiprocessing.Process(target=_search, args=(searcher,))
    process.start()
    searcher.close_sender()
    try:
        yield searcher
    finally:
        process.kill()
        process.join()


def _search(searcher: Searcher) -> None:
    follow_parent()
    searcher.run()


def _read(item: Found, position: int) -> _Sent:
    """Runs in a worker."""

    def advance(size: int) -> None:
        _bytes_read[position] += size

    search = _searcher.hits_in if _searcher and _searcher.found == item else search_block
    result = read_input(item, advance, search=search)
    if isinstance(result, Unread):
        return _Sent(json.encode(result))
    return _Sent(json.encode(replace(result, journal=[], prints={})), result.journal, result.prints)


def _received(sent: _Sent, outliner: Outliner) -> Input | Unread:
    for digest, packed in sent.prints.items():
        outliner.add(digest, packed)
    result = _RESULT.decode(sent.result)
    return replace(result, journal=sent.journal, prints=sent.prints) if isinstance(result, Input) else result


def _start_worker(bytes_read: "ctypes.Array[ctypes.c_longlong]", searcher: Searcher | None) -> None:
    global _bytes_read, _searcher
    _bytes_read, _searcher = bytes_read, searcher
    follow_parent()
