"""Outlines each distinct group print once, with the help of a pool of processes if there is one."""

from concurrent.futures import Executor, Future

from cinncache.ir.groups import unpack_print
from cinncache.ir.outlines import Outline, Unparsed, outlines_of

_PRINTS_AT_ONCE = 50
_Outlines = dict[str, Outline | Unparsed]  # by digest


class Outliner:
    def __init__(self, pool: Executor | None = None) -> None:
        self._pool = pool
        self._known: _Outlines = {}
        self._added: set[str] = set()
        self._batch: dict[str, bytes] = {}
        self._sent: list[Future[_Outlines]] = []

    def add(self, digest: str, packed: bytes) -> None:
        """The work on this print may begin."""
        if digest in self._added:
            return
        self._added.add(digest)
        self._batch[digest] = packed
        if len(self._batch) == _PRINTS_AT_ONCE:
            batch, self._batch = self._batch, {}
            if self._pool:
                self._sent.append(self._pool.submit(_outline, batch))
            else:
                self._known |= _outline(batch)

    def outline(self, prints: dict[str, bytes]) -> _Outlines:
        for digest, packed in prints.items():
            self.add(digest, packed)
        self._known |= _outline(self._batch)
        for future in self._sent:
            self._known |= future.result()
        self._batch, self._sent = {}, []
        return {digest: self._known[digest] for digest in prints}


def _outline(prints: dict[str, bytes]) -> _Outlines:
    return outlines_of({digest: unpack_print(packed) for digest, packed in prints.items()})
