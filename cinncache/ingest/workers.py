"""Reads large inputs in other processes, one file each."""

import ctypes
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool

from msgspec import json

from cinncache.errors import Error
from cinncache.ingest.files import Unread, read_input
from cinncache.logs.discovery import Found
from cinncache.model.inputs import Input

_WORTH_A_POOL_BYTES = 64 << 20
_PROGRESS_SECONDS = 0.2
_RESULT: json.Decoder[Input | Unread] = json.Decoder(Input | Unread)

_bytes_read: "ctypes.Array[ctypes.c_longlong]"  # in a worker: of each input, shared with the parent


def read_all(
    found: list[Found], jobs: int, advance: Callable[[int], None] | None, meanwhile: Callable[[], None]
) -> list[Input | Unread]:
    if jobs < 2 or sum(item.size for item in found) < _WORTH_A_POOL_BYTES:
        meanwhile()
        return [read_input(item, advance) for item in found]
    bytes_read = multiprocessing.RawArray(ctypes.c_longlong, len(found))
    with ProcessPoolExecutor(
        min(jobs, len(found)), initializer=_start_worker, initargs=(bytes_read,)
    ) as pool:
        try:
            futures = {i: pool.submit(_read, item, i) for i, item in enumerate(found) if item.size}
            meanwhile()
            own = {
                i: read_input(item) for i, item in enumerate(found) if not item.size
            }  # a pipe is ours alone
            shown = 0
            while advance and wait(futures.values(), _PROGRESS_SECONDS).not_done:
                advance((total := sum(bytes_read)) - shown)
                shown = total
            return [
                _RESULT.decode(futures[i].result()) if i in futures else own[i] for i in range(len(found))
            ]
        except BrokenProcessPool as error:
            raise Error("a process that was reading an input was killed", "try --jobs 1") from error
        except BaseException:
            for worker in multiprocessing.active_children():
                worker.kill()
            raise


def _read(item: Found, position: int) -> bytes:
    def advance(size: int) -> None:
        _bytes_read[position] += size

    return json.encode(read_input(item, advance))  # several times faster than pickle


def _start_worker(bytes_read: "ctypes.Array[ctypes.c_longlong]") -> None:
    """Leave Ctrl-C to the parent, and end with it however it ends."""
    global _bytes_read
    _bytes_read = bytes_read

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
