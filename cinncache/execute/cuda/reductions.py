"""The functions of CINN's runtime header through which threads combine their values."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cinncache.execute.cuda.arithmetic import binary, convert
from cinncache.execute.cuda.memory import Pointer
from cinncache.execute.cuda.threads import SAME_BLOCK, SAME_COLUMN, SAME_GRID, SAME_WARP, WARP, Threads
from cinncache.execute.cuda.values import (
    BOOL,
    INT,
    Array,
    CType,
    Value,
    constant,
    from_data,
    select,
    type_named,
)
from cinncache.execute.functions import float_limits
from cinncache.model.verdicts import LimitError, NoVerdictError

SEMAPHORE = "cinn_grid_reduce_update_semaphore"
_NAME = re.compile(
    r"cinn_(partial_block|block|discrete|grid|warp)_reduce_(sum|prod|max|min|all|any)(?:_(\w+?))??"
    r"(_internal(?:_shm)?)?"
)
_MOST_STEPS = 1 << 16
_Fields = Sequence[Array]  # one for each part of the type
_PLAIN: dict[str, Callable[[Any, Any], Any]] = {
    "sum": np.add,
    "prod": np.multiply,
    "max": np.fmax,
    "min": np.fmin,
    "all": np.logical_and,
    "any": np.logical_or,
}
Load = Callable[[Pointer, Value], Value]


def is_reduction(name: str) -> bool:
    return name == SEMAPHORE or bool(_NAME.fullmatch(name))


def has_grid_barrier(source: str) -> bool:
    """Later builds start a grid reduction with a barrier of the grid. Earlier ones pick a last block."""
    return "cinn_grid_reduce_" in source and SEMAPHORE not in source and "is_last_block_done" not in source


class _Operation:
    def __init__(self, name: str, kind: CType) -> None:
        self.name, self.type, self.kinds = name, kind, kind.parts or (kind,)
        is_pair, is_state = (kind.name.startswith(prefix) for prefix in ("argidx", "welford"))
        if kind.is_vector or (is_pair and name not in ("max", "min")) or (is_state and name != "sum"):
            raise NoVerdictError(f"a reduction with {name} of {kind.name} is not modelled")
        first = self.kinds[0]
        most = float(float_limits(first.dtype).max) if first.is_float else first.high
        least = -most if first.is_float else first.low  # so not minus infinity
        start = {"prod": 1, "all": 1, "max": least, "min": most}.get(name, 0)
        self.neutral = [np.asarray(0 if at else start, own.dtype) for at, own in enumerate(self.kinds)]

    def fields(self, value: Value) -> _Fields:
        parts = value.data if self.type.parts else [value]
        return [np.asarray(part.data).astype(part.type.dtype, copy=False) for part in parts]

    def value(self, fields: _Fields) -> Value:
        return from_data(fields if self.type.parts else fields[0], self.type)

    def combine(self, a: _Fields, b: _Fields) -> _Fields:
        if len(a) == 1:
            return [_PLAIN[self.name](a[0], b[0])]
        if len(a) == 2:  # a value and its index; the lower index wins a tie
            wins = (a[0] > b[0] if self.name == "max" else a[0] < b[0]) | ((a[0] == b[0]) & (a[1] < b[1]))
            return [np.where(wins, own, other) for own, other in zip(a, b, strict=True)]
        apart, count = b[0] - a[0], a[2] + b[2]  # two states of Welford's
        share = b[2] / np.maximum(count, np.ones_like(count))
        return [a[0] + apart * share, a[1] + b[1] + apart * apart * a[2] * share, count]

    def halved(self, fields: _Fields) -> _Fields:
        """Folds the first axis, whose size is a power of two: each element with the one half-way on."""
        while (half := len(fields[0]) // 2) > 0:
            fields = self.combine([f[:half] for f in fields], [f[half : 2 * half] for f in fields])
        return [field[0] for field in fields]

    def by_warp(self, fields: _Fields) -> _Fields:
        """Folds each 32 elements of the last axis. Missing lanes are neutral."""
        if missing := -fields[0].shape[-1] % WARP:
            fields = [
                np.concatenate([field, np.broadcast_to(neutral, (*field.shape[:-1], missing))], axis=-1)
                for field, neutral in zip(fields, self.neutral, strict=True)
            ]
        return self.halved([np.moveaxis(f.reshape(*f.shape[:-1], -1, WARP), -1, 0).copy() for f in fields])


class Reducer:
    """One call of such a function. A thread that does not make the call gives the neutral value."""

    def __init__(self, threads: Threads, load: Load, name: str, *, has_grid_barrier: bool) -> None:
        self.threads, self.launch, self.name = threads, threads.launch, name
        self._load, self._has_grid_barrier = load, has_grid_barrier
        self._running = np.broadcast_to(True if threads.mask is None else threads.mask, threads.shape)

    def call(self, arguments: list[Value | Pointer]) -> Value:
        if not (found := _NAME.fullmatch(self.name)):
            return self._semaphore()
        scope, is_old = found[1], bool(found[4])
        self.operation = _Operation(found[2], type_named(found[3]) if found[3] else BOOL)
        match scope, arguments:
            case "grid", [Pointer() as memory, Value() as size, Value() as index]:
                return self._grid(memory, *(convert(self.threads, value, INT) for value in (size, index)))
            case "warp" | "block", [Pointer() as memory, Value() as start, Value() as size]:
                return self._range(scope, memory, *(convert(self.threads, own, INT) for own in (start, size)))
            case "discrete", [Value() as value, Pointer() as shared]:
                return self._columns(value, shared)
            case "partial_block", [Value() as value, Pointer() as shared, *_]:
                return self._rows(value, shared, by_row=True, is_old=True)
            case "block", [Value() as value] if is_old:
                return self._rows(value, None, by_row=False, is_old=True)
            case "block", [Value() as value, Pointer() as shared]:
                return self._rows(value, shared, by_row=False, is_old=is_old)
            case "block", [Value() as value, Pointer() as shared, Value(data=bool(only_warp))]:
                if only_warp:
                    return self._warps(value, is_old=is_old)
                return self._rows(value, shared, by_row=False, is_old=is_old)
        raise NoVerdictError(f"the call {self.name[:80]} with these arguments is not modelled")

    def _given(self, value: Value) -> _Fields:
        fields = self.operation.fields(convert(self.threads, value, self.operation.type))
        if self.threads.mask is not None:
            pairs = zip(fields, self.operation.neutral, strict=True)
            fields = [np.where(self.threads.mask, field, neutral) for field, neutral in pairs]
        return [np.broadcast_to(field, self.threads.shape) for field in fields]

    def _share_undefined(self, shape: tuple[int, ...], axis: int, missing: Array | None = None) -> None:
        """One undefined value spoils the result of all the threads along that axis."""
        threads = self.threads
        if missing is not None and (bad := threads.active(missing)) is not None:
            message = f"{self.name} reads a slot of shared memory whose threads did not make the call"
            threads.spoil(bad, threads.finding("uninitialized", message, threads.first(bad, threads.ids)))
        if threads.undefined is not None:
            threads.undefined = self._any_along(threads.undefined & self._running, shape, axis)

    def _any_along(self, holds: Array, shape: tuple[int, ...], axis: int) -> Array:
        count = self.threads.shape[1]
        padded = np.pad(holds, ((0, 0), (0, -count % int(np.prod(shape))))).reshape(len(holds), -1, *shape)
        spread = np.broadcast_to(padded.any(axis, keepdims=True), padded.shape)
        return spread.reshape(len(holds), -1)[:, :count]

    def _spread(self, fields: _Fields, each: int) -> Value:
        """Gives each result to that many neighbouring threads."""
        if fields[0].shape[1] > 1:
            fields = [np.repeat(field, each, axis=1)[:, : self.launch.threads] for field in fields]
        return self.operation.value(fields)

    def _warps(self, value: Value, *, is_old: bool) -> Value:
        threads = self.threads
        result = self._spread(self.operation.by_warp(self._given(value)), WARP)
        self._share_undefined((WARP,), -1)
        if not is_old and (threads.mask is not None or self.launch.threads % WARP):
            lanes = np.arange(self.launch.threads)
            is_partial = self._any_along(~self._running, (WARP,), -1) | (lanes >= len(lanes) // WARP * WARP)
            if (bad := threads.active(is_partial & (lanes % WARP > 0))) is not None:
                message = f"in a partial warp, {self.name} gives its result only to the first lane"
                threads.spoil(bad, threads.finding("uninitialized", message, threads.first(bad, threads.ids)))
        threads.barrier(SAME_WARP)
        return result

    def _rows(self, value: Value, shared: Pointer | None, *, by_row: bool, is_old: bool) -> Value:
        threads, width = self.threads, self.launch.block[0]
        rows = self.launch.threads // width
        if width <= WARP:
            return self._warps(value, is_old=is_old)
        if rows > 1 and width % WARP:
            raise NoVerdictError(
                f"{self.name} on rows of {width} threads, which split a warp, is not modelled"
            )
        if rows > 1 and not by_row:
            message = f"{self.name} has one slot for each warp of one row, and all {rows} rows write to them"
            threads.report(threads.finding("race", message, threads.first(self._running, threads.ids)))
        self._need_slots(shared, rows * -(-width // WARP))
        fields: _Fields = [field.reshape(-1, rows, width) for field in self._given(value)]
        fields = self.operation.by_warp(self.operation.by_warp(fields))
        is_idle = None if threads.mask is None else ~self._any_along(self._running, (WARP,), -1)
        self._share_undefined(
            (width,), -1, None if is_idle is None else self._any_along(is_idle, (width,), -1)
        )
        threads.barrier(SAME_BLOCK)
        return self._spread([field[..., 0] for field in fields], width)

    def _columns(self, value: Value, shared: Pointer) -> Value:
        width, height, depth = self.launch.block
        if height & (height - 1) or depth > 1:
            raise NoVerdictError(f"{self.name} on a block of {self.launch.block} is not modelled")
        self._need_slots(shared, width * height)
        fields = self.operation.halved(
            [f.reshape(-1, height, width).swapaxes(0, 1) for f in self._given(value)]
        )
        is_whole = self.threads.mask is None
        self._share_undefined(
            (height, width), -2, None if is_whole else self._any_along(~self._running, (height, width), -2)
        )
        self.threads.barrier(SAME_BLOCK)
        return self.operation.value([np.tile(field, height) for field in fields])

    def _need_slots(self, shared: Pointer | None, slots: int) -> None:
        if shared and slots > shared.buffer.size:
            message = (
                f"{self.name} needs {slots:,} elements of {shared.name}, and it has {shared.buffer.size:,}"
            )
            first = self.threads.first(self._running, self.threads.ids)
            self.threads.report(self.threads.finding("out-of-bounds", message, first, shared.name, slots - 1))

    def _semaphore(self) -> Value:
        """Any block of a column may be the last to arrive, so the seed and the column choose one."""
        self.threads.barrier(SAME_BLOCK)
        if self.launch.is_sample:
            return Value(True, BOOL, 0, 1)
        x, y, _ = self.launch.block_index(self.threads.blocks)
        is_last = (x + y + self.launch.seed + 1) % self.launch.grid[1] == 0
        rows = self.launch.grid[1]  # a column in which some block does not come has no last one
        is_last &= np.repeat(self._running[:, 0].reshape(-1, rows).all(1), rows).reshape(-1, 1)
        self.threads.barrier(SAME_COLUMN, is_last)
        return Value(is_last, BOOL, 0, 1)

    def _steps(self, count: int) -> Sequence[int]:
        if self.launch.is_sample:
            return sorted({0, max(count - 1, 0)})
        if count > _MOST_STEPS:
            raise LimitError(f"{self.name} is past the limit of {_MOST_STEPS:,} steps")
        self.launch.turns += count
        self.launch.longest_loop = max(self.launch.longest_loop, count)
        return range(count)

    def _folded_in(self, total: Value, memory: Pointer, at: Value) -> Value:
        operation = self.operation
        loaded = convert(self.threads, self._load(memory, at), operation.type)
        return operation.value(operation.combine(operation.fields(total), operation.fields(loaded)))

    def _grid(self, memory: Pointer, size: Value, index: Value) -> Value:
        threads = self.threads
        if self._has_grid_barrier:
            threads.barrier(SAME_GRID)
        total = self.operation.value(self.operation.neutral)
        for y in self._steps(self.launch.grid[1]):
            total = self._folded_in(
                total, memory, binary(threads, "+", binary(threads, "*", constant(y), size), index)
            )
        return total

    def _range(self, scope: str, memory: Pointer, start: Value, size: Value) -> Value:
        """The threads of a warp or a row each fold a share of a range of memory."""
        threads, width = self.threads, WARP if scope == "warp" else self.launch.block[0]
        lanes = self.launch.thread_index(np.arange(self.launch.threads).reshape(1, -1))[0] % width
        total = self.operation.value(self.operation.neutral)
        for step in self._steps(-(-int(np.max(size.data)) // width)):
            own = Value(lanes + step * width, INT, step * width, (step + 1) * width, is_data=False)
            if (inside := threads.active(binary(threads, "<", own, size).data)) is not None:
                with threads.only(inside):
                    total = select(
                        inside, self._folded_in(total, memory, binary(threads, "+", start, own)), total
                    )
        return (
            self._warps(total, is_old=True)
            if scope == "warp"
            else self._rows(total, None, by_row=False, is_old=True)
        )
