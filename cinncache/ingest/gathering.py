"""Reads all the inputs under some paths, in parallel where that pays."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, nullcontext

from msgspec import Struct

from cinncache import advice
from cinncache.errors import CannotAnswerError
from cinncache.extract.disk_cache import is_cache_folder
from cinncache.ingest.reading import printable, read_input
from cinncache.link.model import Notice
from cinncache.link.readings import Reading
from cinncache.logs.discovery import Found, discover

# Takes the total size in bytes, and gives a function to call with each number of bytes read.
Progress = Callable[[int], AbstractContextManager[Callable[[int], None] | None]]

_WORTH_A_POOL_BYTES = 16 << 20


class NothingRecognisedError(CannotAnswerError):
    pass


class Inputs(Struct, frozen=True):
    readings: list[Reading]
    skipped: int  # files in folders that are none of ours
    ignored: list[Notice]  # inputs that should have been read, and hold nothing


def read_inputs(paths: Sequence[str], jobs: int | None = None, progress: Progress | None = None) -> Inputs:
    found, passed_over = discover(paths, is_cache_folder)
    with progress(sum(item.size for item in found)) if progress else nullcontext() as advance:
        results = _read_all(found, jobs or os.cpu_count() or 1, advance)
    readings: dict[str, Reading] = {}
    ignored: list[Notice] = []
    skipped = len(passed_over)
    for item, result in zip(found, results, strict=True):
        if isinstance(result, Reading):
            readings.setdefault(result.digest, result)
        elif item.named or result.startswith(("damaged", "cannot read")):
            ignored.append(Notice(printable(item.path), None, f"nothing recognised ({result})"))
        else:
            skipped += 1
    if not readings:
        causes = [f"{notice.file}: {notice.message}" for notice in ignored]
        raise NothingRecognisedError(
            "; ".join(causes[:5])
            or f"{', '.join(map(printable, paths))}: nothing recognised in {skipped:,} files",
            "cinncache reads Paddle logs, CINN source dumps, disk-cache folders and nsys CSVs",
            advice.CACHE_RECORDS,
        )
    return Inputs(list(readings.values()), skipped, ignored)


def _read_all(found: list[Found], jobs: int, advance: Callable[[int], None] | None) -> list[Reading | str]:
    sizes = [item.size for item in found]
    if jobs < 2 or sum(sizes) - max(sizes, default=0) < _WORTH_A_POOL_BYTES:
        return [read_input(item, advance) for item in found]
    results: list[Reading | str] = []
    with ProcessPoolExecutor(min(jobs, len(found)), initializer=_start_worker) as pool:
        try:
            futures = [pool.submit(read_input, item) if item.size else None for item in found]
            for item, future in zip(found, futures, strict=True):
                results.append(future.result() if future else read_input(item))  # a pipe is ours alone
                if advance:
                    advance(item.size)
        except BrokenProcessPool as error:
            raise CannotAnswerError(
                "a process that was reading an input was killed", "try --jobs 1"
            ) from error
        except BaseException:
            for worker in multiprocessing.active_children():
                worker.kill()
            raise
    return results


def _start_worker() -> None:
    """Leave Ctrl-C to the parent, and end with it however it ends."""

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
