"""Compares what a kernel computes on the way with the group's values, to find the first op that differs.

Which element a thread's variable holds is not known. So values are compared as sets.
"""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from cinncache.execute.binding import Binding
from cinncache.execute.bounds import Array, Bounded, compact
from cinncache.execute.cuda.syntax import Node
from cinncache.execute.cuda.threads import Threads
from cinncache.execute.cuda.values import Value

_MOST_KEPT = 1 << 25  # values of expressions
_PROBES = 32
_MOVING = ("broadcast", "expand", "reshape", "transpose", "slice", "concat", "reverse", "gather", "gather_nd")
_CONSTANT = ("full", "full_int_array", "generate_shape", "yield_store", "assign_out_", "split", "cast")


def computes(op_name: str) -> bool:
    """Whether its result has other numbers than its operands."""
    return op_name.rpartition(".")[2] not in (*_MOVING, *_CONSTANT)


class Watcher:
    """Keeps the values of the variables of reductions. With `everything`, those of all expressions too."""

    def __init__(self, binding: Binding, *, everything: bool = False) -> None:
        self._names, self.has_everything = binding.names, everything
        self._kept: defaultdict[Hashable, list[Array]] = defaultdict(list)
        self._size = 0
        self._values: dict[str, str | None] = {}
        self.variables: dict[
            str, tuple[str, int]
        ] = {}  # by value: its variable, and the line that sets it last

    def stored(self, threads: Threads, name: str, value: Value) -> None:
        if name not in self._values:
            held = self._names.whole_value_in(name)
            maker = self._names.makers.get(held or "")
            self._values[name] = held if maker and "reduce_" in maker.name else None
        if (held := self._values[name]) and not value.type.parts:
            self.variables[held] = name, threads.line
            self._keep(threads, held, value)

    def computed(self, threads: Threads, node: Node, value: Value) -> None:
        if self.has_everything and value.is_data and not value.type.parts:
            self._keep(threads, node, value)

    def _keep(self, threads: Threads, key: Hashable, value: Value) -> None:
        data = np.atleast_2d(value.data)
        if threads.mask is not None:
            repeated = tuple(axis for axis in (0, 1) if data.shape[axis] == 1)
            data = data[np.broadcast_to(threads.mask.any(repeated, keepdims=True), data.shape)]
        data = data.ravel()
        if data.size > 1 and isinstance(key, str):  # all threads of a row have its result
            data = data[np.concatenate([[True], data[1:] != data[:-1]])]
        self._kept[key].append(data)
        self._size += data.size
        if self._size > _MOST_KEPT and self.has_everything:
            self.has_everything = False
            self._kept = defaultdict(list, {k: own for k, own in self._kept.items() if isinstance(k, str)})

    def _sorted(self, key: Hashable) -> Array:
        if (
            len(self._kept[key]) != 1
            or not self._kept[key][0].flags.owndata
            or self._kept[key][0].flags.writeable
        ):
            whole = np.unique(np.concatenate(self._kept[key]).astype(np.float64))
            self._kept[key] = [whole := whole[~np.isnan(whole)].copy()]
            whole.flags.writeable = False  # marks it as sorted
        return self._kept[key][0]

    def missing_from_variable(self, value: str, expected: Bounded) -> int | None:
        """An element of a reduction that its variable never held, if it held something else instead."""
        if value not in self.variables:
            return None
        seen = self._sorted(value)
        ranges = _Ranges(expected)
        missing = ranges.missing_from(seen)
        if missing is None or (seen.size and ranges.hold(seen)):
            return None
        return missing

    def has_computed(self, expected: Bounded) -> bool:
        """Whether some expression gave all of these values, or a fair share of them and nothing else."""
        ranges = _Ranges(
            Bounded(compact(expected.value), None if expected.error is None else compact(expected.error))
        )
        for key in list(self._kept):
            seen = self._sorted(key)
            if ranges.missing_from(seen, _PROBES) is None and ranges.missing_from(seen) is None:
                return True
            if (
                seen.size > max(ranges.size / 8, 2)
                and ranges.hold(seen[:: seen.size // _PROBES + 1])
                and ranges.hold(seen)
            ):
                return True
        return False


class _Ranges:
    """The range of each element that can be judged."""

    def __init__(self, expected: Bounded) -> None:
        value, error = (
            array.ravel() for array in np.broadcast_arrays(expected.value.astype(np.float64), expected.slack)
        )
        self._is_whole = bool((is_known := np.isfinite(value) & np.isfinite(error)).all())
        self._index = np.flatnonzero(is_known)
        value, error = value[is_known], error[is_known]
        error = error + 2.0**-22 * np.abs(value)
        self._low, self._high, self.size = value - error, value + error, len(value)
        self._order: Array | None = None

    def missing_from(self, seen: Array, most: int | None = None) -> int | None:
        """The first element whose range holds none of these sorted values."""
        some = slice(None, None, self.size // most + 1 if most else 1)
        is_missing = np.searchsorted(seen, self._low[some]) == np.searchsorted(
            seen, self._high[some], "right"
        )
        return int(self._index[some][is_missing.argmax()]) if is_missing.any() else None

    def hold(self, seen: Array) -> bool:
        """Whether each of these values is in some range."""
        if self._order is None:
            self._order = np.argsort(self._low)
            self._lows, self._reach = self._low[self._order], np.maximum.accumulate(self._high[self._order])
        at = np.searchsorted(self._lows, seen, "right") - 1
        return bool(self.size and ((at >= 0) & (self._reach[at] >= seen)).all())
