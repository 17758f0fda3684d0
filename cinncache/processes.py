"""Worker processes that end with the command, however it ends."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any

from cinncache.errors import Error


def usable_cores() -> int:
    """Counts a container's CPU limit, and the cores that this process may run on."""
    from loky import cpu_count

    return int(cpu_count())


def follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it."""

    def wait_for_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # `run` has a handler for it
    threading.Thread(target=wait_for_parent, daemon=True).start()


@contextmanager
def workers(
    count: int, if_killed: Error, start: Callable[..., None] = follow_parent, *arguments: Any
) -> Iterator[ProcessPoolExecutor]:
    """Each first calls `start`. On an error or Ctrl-C they are killed, and not waited for."""
    others = set(multiprocessing.active_children())  # of a program that uses the API
    with ProcessPoolExecutor(count, initializer=start, initargs=arguments) as pool:
        if sys.version_info < (3, 11, 5):  # they wait forever to send a large task to a killed worker
            pool._call_queue.cancel_join_thread()  # type: ignore[attr-defined]
        try:
            yield pool
        except BrokenProcessPool as error:
            raise if_killed from error
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            raise
