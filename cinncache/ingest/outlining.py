"""Parses each distinct group print once, however many inputs hold it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.queues import Queue
from queue import Empty

from cinncache.model.inputs import Input
from cinncache.pir.outlines import Outline, Unparsed, outline_of

_WAIT_SECONDS = 0.05


class Outliner:
    def __init__(self) -> None:
        self._known: dict[str, Outline | Unparsed] = {}

    def outline(self, item: Input) -> None:
        """Sets the input's `outlines`."""
        item.outlines = {digest: self._outline_of(digest, text) for digest, text in item.prints.items()}

    def _outline_of(self, digest: str, text: str) -> Outline | Unparsed:
        if digest not in self._known:
            self._known[digest] = outline_of(digest, text)
        return self._known[digest]

    @contextmanager
    def working_ahead(self, prints: "Queue[dict[str, str]]") -> Iterator[None]:
        """Parse the prints that workers find while they read on. What is not done by the end is done later.

        A thread does this, since a worker that is killed may leave half a message in the queue.
        """
        done = threading.Event()

        def work() -> None:
            while not done.is_set():
                with suppress(Empty):
                    for digest, text in prints.get(timeout=_WAIT_SECONDS).items():
                        self._outline_of(digest, text)

        threading.Thread(target=work, daemon=True).start()
        try:
            yield
        finally:
            done.set()
