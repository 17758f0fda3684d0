"""Global, shared and local memory. Each access is checked for its bounds, an earlier write, and races.

Threads run in step, so a missing barrier changes no value. Races show only in the shadows: for each
element, a stamp of its last write and one of its last read.
"""

from typing import Any

import numpy as np
from msgspec import Struct

from cinncache.execute.cuda.threads import THREAD_BITS, WARP, Threads
from cinncache.execute.cuda.values import Array, CType, Value, from_data, select, zero
from cinncache.model.verdicts import Finding, LimitError, NoVerdictError

_MOST_LOCAL_BYTES = 1 << 30
_MOST_CELLS_AT_ONCE = 256
_MOST_SHARED_ELEMENTS = 1 << 26
# A stamp is the time, how far apart the threads were that took part, and one of those threads. 0 is none.
_SPAN, _TIME = 36, 39
_THREAD = (1 << _SPAN) - 1


class Buffer:
    def __init__(self, name: str, kind: CType, size: int) -> None:
        self.name, self.type, self.size = name, kind, size
        self.size_is_known = True
        self.cause: Finding | None = None  # why something undefined was stored in it

    def load(self, threads: Threads, name: str, index: Value) -> Value:
        """`name` is that of the pointer."""
        raise NotImplementedError

    def store(self, threads: Threads, name: str, index: Value, value: Value) -> None:
        raise NotImplementedError

    def _outside(self, threads: Threads, name: str, index: Value, verb: str) -> Array | None:
        """Reports an access out of bounds, and returns the threads that make one."""
        if (index.low >= 0 and index.high < self.size) or (index.is_data and threads.launch.is_sample):
            return None
        bad = threads.active((index.data < 0) | (index.data >= self.size))
        if bad is not None:
            at = threads.first(bad, index.data)
            if at >= 0 and not self.size_is_known:
                raise NoVerdictError(
                    f"the size of {name} is unknown, and element {at:,} is past what it should need"
                )
            message = f"element {at:,} of {name} is {verb}, and it has {self.size:,}"
            threads.report(
                threads.finding("out-of-bounds", message, threads.first(bad, threads.ids), name, at)
            )
        return bad

    def _read_too_early(self, threads: Threads, name: str, index: Any, where: Any) -> None:
        if threads.launch.is_sample or (bad := threads.active(where)) is None:
            return
        at = threads.first(bad, index)
        message = f"element {at:,} of {name} is read before anything has written it"
        own = threads.finding("uninitialized", message, threads.first(bad, threads.ids), name, at)
        threads.spoil(bad, self.cause or own)


class Local(Buffer):
    """An array for each thread. Threads nearly always use the same index, so each element is one Value."""

    def __init__(self, name: str, kind: CType, size: int, last_writer: list[CType] | None = None) -> None:
        super().__init__(name, kind, size)
        self._cells: dict[int, tuple[Value, Array | None]] = {}  # with the threads in which it is defined
        self._last_writer = [] if last_writer is None else last_writer  # of the types that share its bytes

    def as_type(self, kind: CType) -> "Local":
        return Local(self.name, kind, self.size * self.type.size // kind.size, self._last_writer)

    def _used(self, threads: Threads, name: str, index: Value, verb: str) -> list[int]:
        self._outside(threads, name, index, verb)
        used = [index.data] if isinstance(index.data, int) else np.unique(threads.listed(index.data)).tolist()
        if len(used) > _MOST_CELLS_AT_ONCE:
            raise NoVerdictError(
                f"more than {_MOST_CELLS_AT_ONCE} elements of the local {name} are used at once"
            )
        return used

    def load(self, threads: Threads, name: str, index: Value) -> Value:
        if self._cells and self._last_writer != [self.type]:
            raise NoVerdictError(f"{name} is read after its bytes were written as another type")
        result = None
        for at in self._used(threads, name, index, "read"):
            value, defined = self._cells.get(at) or (zero(self.type), np.zeros((1, 1), bool))
            if defined is not None and defined is not threads.mask and 0 <= at < self.size:
                self._read_too_early(threads, name, at, ~defined & (index.data == at))
            result = value if result is None else select(index.data == at, value, result)
        return result or zero(self.type)

    def store(self, threads: Threads, name: str, index: Value, value: Value) -> None:
        self._last_writer[:] = [self.type]
        for at in self._used(threads, name, index, "written"):
            written = threads.mask if isinstance(index.data, int) else threads.active(index.data == at)
            kept, defined = value, written
            if written is not None and (old := self._cells.get(at)) and old[1] is not written:
                kept = select(written, value, old[0])
                defined = None if old[1] is None else old[1] | written
            if threads.undefined is not None:
                spoiled = threads.undefined if written is None else threads.undefined & written
                defined, self.cause = ~spoiled if defined is None else defined & ~spoiled, threads.cause
            self._cells[at] = kept, defined
        if len(self._cells) * self.type.size * threads.shape[0] * threads.shape[1] > _MOST_LOCAL_BYTES:
            raise LimitError(
                f"the local {name} is past the limit of {_MOST_LOCAL_BYTES >> 30} GiB for all threads"
            )


def _distance(threads: Threads, a: Array, b: Array) -> Array:
    apart = a ^ b
    distance = (apart > 0).view(np.uint8) + (apart >= WARP)
    if (is_other_block := apart >= 1 << THREAD_BITS).any():
        column = threads.launch.grid[1] << THREAD_BITS
        distance = distance + is_other_block + (a // column != b // column)
    return np.asarray(distance, np.int64)


def _unordered(threads: Threads, stamps: Array, ids: Array) -> Any:
    """How far away each earlier access was, if no barrier lies between it and this one. Else 0."""
    if not ((stamps & (1 << _TIME) - 1 != ids) & (stamps > 0)).any():
        return 0
    distance = np.maximum(_distance(threads, stamps & _THREAD, ids), stamps >> _SPAN & 7)
    if any(np.ndim(at) for at in threads.synced):
        synced = np.choose(distance, [threads.listed(at) if np.ndim(at) else at for at in threads.synced])
    else:
        synced = np.take(threads.synced, distance)
    return distance * ((stamps > 0) & (stamps >> _TIME >= synced))


def _stamp(threads: Threads, shadow: Array, at: Array, ids: Array, span: Any) -> bool:
    """Marks these accesses. Returns whether several threads had the same element."""
    now = threads.launch.clock << _TIME
    shadow[at] = stamps = ids | (now | span << _SPAN)
    kept = shadow[at]
    if np.array_equal(kept, stamps):
        return False
    span = np.maximum(span, _distance(threads, kept & _THREAD, ids))
    np.maximum.at(shadow, at, kept & _THREAD | now | span << _SPAN)
    return True


def _differ(a: Array, b: Array) -> Array:
    return np.asarray((a != b) & ((a == a) | (b == b)))


class Global(Buffer):
    """A parameter. `data` is given for an input."""

    def __init__(
        self, name: str, kind: CType, size: int, data: Array | None = None, *, is_const: bool = False
    ) -> None:
        super().__init__(name, kind, size)
        self.is_input, self.is_const = data is not None, is_const
        self.is_result = False  # an undefined value in it is a finding
        self.was_stored = False
        self.data: Array = np.zeros(0, kind.dtype) if data is None else data
        self.writes: Array | None = None
        self._reads: Array | None = None

    def writer_of(self, index: int) -> int | None:
        """A thread's id."""
        return int(self.writes[index] & _THREAD) if self.writes is not None and self.writes[index] else None

    def _place(self, threads: Threads, index: Value) -> Any:
        """Where these elements are in `data`, which is allocated at its first use."""
        if not self.data.size:
            self.data = np.zeros(self.size, self.type.dtype)
        return index.data

    def load(self, threads: Threads, name: str, index: Value) -> Value:
        outside = self._outside(threads, name, index, "read")
        if threads.launch.is_sample or not self.size:
            return zero(self.type)
        at = self._place(threads, index)
        if not self.is_const and outside is None:
            if not self.is_input:
                is_new = True if self.writes is None else self.writes.take(at, mode="clip") == 0
                self._read_too_early(threads, name, index.data, is_new)
            self._note_read(threads, name, threads.listed(at))
        return from_data(self.data.take(at, mode="clip"), self.type)

    def _note_read(self, threads: Threads, name: str, at: Array) -> None:
        ids = threads.listed(threads.ids)
        if self.writes is not None and ((stamps := self.writes[at]) & _THREAD != ids).any():
            # A reader among several writers of one value has written it too.
            is_far = _distance(threads, stamps & _THREAD, ids) > stamps >> _SPAN & 7
            self._race(
                threads, name, at, stamps, is_far & (_unordered(threads, stamps, ids) > 0), "read", "wrote"
            )
        if self._reads is None:
            self._reads = np.zeros(self.data.size, np.int64)
        _stamp(threads, self._reads, at, ids, _unordered(threads, self._reads[at], ids))

    def store(self, threads: Threads, name: str, index: Value, value: Value) -> None:
        if self.is_const:
            raise NoVerdictError(f"it writes to {name}, which is const, so it would not compile")
        self.was_stored = True
        if self.is_result:
            threads.require_defined()
        outside = self._outside(threads, name, index, "written")
        if threads.launch.is_sample:
            return
        if outside is None:
            self._write(threads, name, self._place(threads, index), value)
        elif (inside := threads.active(~outside)) is not None:
            with threads.only(inside):
                self._write(threads, name, self._place(threads, index), value)

    def _write(self, threads: Threads, name: str, place: Any, value: Value) -> None:
        at, ids = threads.listed(place), threads.listed(threads.ids)
        new = threads.listed(np.asarray(value.data).astype(self.type.dtype, copy=False))
        if self.writes is None:
            self.writes = np.zeros(self.data.size, np.int64)
        span: Any = 0
        for shadow, verb in ((self._reads, "read"), (self.writes, "wrote another value to")):
            if (
                shadow is not None
                and (stamps := shadow[at]).any()
                and np.any(far := _unordered(threads, stamps, ids))
            ):
                self._race(
                    threads, name, at, stamps, (far > 0) & _differ(self.data[at], new), "written", verb
                )
                span = far if shadow is self.writes else 0
        self.data[at] = new
        if _stamp(threads, self.writes, at, ids, span):
            clash = _differ(self.data[at], new)
            self._race(threads, name, at, self.writes[at], clash, "written", "wrote another value to")
        if threads.undefined is not None and not self.is_result:
            self.writes[at[threads.listed(threads.undefined)]] = 0
            self.cause = threads.cause

    def _race(
        self, threads: Threads, name: str, at: Array, stamps: Array, bad: Array, own: str, other: str
    ) -> None:
        if threads.undefined is not None:
            bad = bad & ~threads.listed(threads.undefined)
        if bad.any():
            first = int(bad.argmax())
            own_id, other_id = int(threads.listed(threads.ids)[first]), int(stamps[first] & _THREAD)
            block, thread = threads.launch.place(other_id)
            who = (
                "another thread" if own_id == other_id else f"thread {tuple(thread)} of block {tuple(block)}"
            )
            index = int(at[first]) % self.size
            message = f"element {index:,} of {name} is {own} with no barrier after {who} {other} it"
            threads.report(threads.finding("race", message, own_id, name, index))


class Shared(Global):
    """An array for each block."""

    def _place(self, threads: Threads, index: Value) -> Any:
        blocks = threads.shape[0]
        if blocks * self.size > _MOST_SHARED_ELEMENTS:
            raise LimitError(f"the shared array {self.name} is too large")
        if not self.data.size:
            self.data = np.zeros(blocks * self.size, self.type.dtype)
        return index.data + np.arange(blocks).reshape(-1, 1) * self.size


class Parts(Buffer):
    """Global memory for a type with parts, as one buffer for each."""

    def __init__(self, name: str, kind: CType, size: int) -> None:
        super().__init__(name, kind, size)
        self.parts = [Global(name, part, size) for part in kind.parts]
        for part in self.parts:
            part.size_is_known = False

    def load(self, threads: Threads, name: str, index: Value) -> Value:
        return Value(tuple(part.load(threads, name, index) for part in self.parts), self.type)

    def store(self, threads: Threads, name: str, index: Value, value: Value) -> None:
        for part, own in zip(self.parts, value.data, strict=True):
            part.store(threads, name, index, own)


class DynamicShared(Buffer):
    """The bytes that a launch asks for. Each array in them ends where the next begins."""

    USUAL_LIMIT = 48 << 10

    def __init__(self, name: str, kind: CType, total: int | None) -> None:
        super().__init__(name, kind, self.USUAL_LIMIT if total is None else total)
        self.size_is_known = total is not None
        self._arrays: dict[tuple[int, str], Shared] = {}

    def array_at(self, offset: int, kind: CType) -> Shared:
        array = self._arrays.setdefault((offset, kind.name), Shared(self.name, kind, 0))
        for (start, _), own in self._arrays.items():
            later = [other for other, _ in self._arrays if other > start]
            own.size = max(min([self.size, *later]) - start, 0) // own.type.size
            own.size_is_known = self.size_is_known or bool(later)
        return array

    def load(self, threads: Threads, name: str, index: Value) -> Value:
        raise NoVerdictError(f"an access to the bytes of {name} is not modelled")

    def store(self, threads: Threads, name: str, index: Value, value: Value) -> None:
        self.load(threads, name, index)


class Pointer(Struct, frozen=True):
    name: str
    buffer: Buffer
    type: CType  # the buffer's, or a vector of that
    offset: Value | None = None
