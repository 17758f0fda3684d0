"""Adds up the rows of a profile, whatever its format."""

import re
from collections import defaultdict
from decimal import Decimal
from functools import lru_cache

from msgspec import Struct, field

from cinncache.model.entries import LaunchSize
from cinncache.readers.facts import Fact

MOST_SIZES = 1000  # for each kernel
_MAX_NANOSECONDS = 10**17  # three years
_MAX_NUMBER = 10**12
_KERNEL = re.compile(r"(?:.*/)?(?:void )?(fn_\w*_kernel)(?:\(.*\))?", re.ASCII)  # perhaps after an NVTX range
# nsys ends a cut name with an ellipsis, which another encoding turns into up to three other characters.
_CUT_KERNEL = re.compile(r"(?:.*/)?(fn_\w*)[^\w(]{1,3}", re.ASCII)
Nanoseconds = int | Decimal


class KernelTime(Fact, frozen=True, tag="kernel time"):
    name: str
    launches: int
    total_ns: int | None  # None if the report rounded it away
    registers: int | None
    sizes: tuple[LaunchSize, ...] = ()
    pid: int | None = None
    is_cut: bool = False  # `name` is only the start of one kernel's name, or of several


class Profile(Struct, frozen=True, array_like=True):
    is_summary: bool
    total_ns: int  # of all rows, CINN's or not
    kernels: tuple[KernelTime, ...]
    kernel_ns: int | None = None  # the same without copies and memsets


class Row(Struct, gc=False):
    """One launch or more of a kernel."""

    line: int
    name: str
    time: Nanoseconds | None  # None if the report rounded it away
    launches: int = 1
    registers: int | None = None
    size: tuple[int | None, ...] = ()  # the grid's three numbers, and the block's
    pid: int | None = None


class _Sum(Struct):
    launches: int = 0
    time: Nanoseconds | None = 0

    def add(self, row: Row) -> None:
        self.launches += row.launches
        self.time = None if self.time is None or row.time is None else self.time + row.time

    @property
    def total_ns(self) -> int | None:
        return None if self.time is None else round(self.time)


class _Kernel(Struct):
    first: Row
    whole: _Sum = field(default_factory=_Sum)
    sizes: defaultdict[tuple[int, ...], _Sum] = field(default_factory=lambda: defaultdict(_Sum))


@lru_cache(maxsize=4096)
def cinn_kernel(name: str) -> tuple[str, bool] | None:
    """The name of CINN's kernel in a profile's name, and whether it is cut."""
    if found := _KERNEL.fullmatch(name):
        return found[1], False
    return (found[1], True) if (found := _CUT_KERNEL.fullmatch(name)) else None


def _plausible(number: int | None) -> bool:
    return number is not None and 0 <= number <= _MAX_NUMBER


class Tally:
    def __init__(self) -> None:
        self._total: Nanoseconds = 0
        self._in_kernels: Nanoseconds = 0
        self._kernels: dict[tuple[str, bool, int | None], _Kernel] = {}

    def add_copy(self, time: Nanoseconds) -> bool:
        """For GPU time that is no kernel's. False, and nothing is added, if no profile could hold it."""
        is_possible = 0 <= time <= _MAX_NANOSECONDS - self._total
        if is_possible:
            self._total += time
        return is_possible

    def add(self, row: Row) -> bool:
        """For a kernel, CINN's or not."""
        if not (_plausible(row.launches) and self.add_copy(row.time or 0)):
            return False
        self._in_kernels += row.time or 0
        if named := cinn_kernel(row.name):
            kernel = self._kernels.get(key := (*named, row.pid)) or self._kernels.setdefault(
                key, _Kernel(row)
            )
            kernel.whole.add(row)
            size = tuple(number for number in row.size if number and _plausible(number))
            if len(size) == 6 and (size in kernel.sizes or len(kernel.sizes) < MOST_SIZES):
                kernel.sizes[size].add(row)
        return True

    def profile(self, *, is_summary: bool = False, pid: int | None = None) -> Profile | None:
        """`pid` is for the rows that have none."""
        if not (self._total or self._kernels):
            return None
        kernels = tuple(
            KernelTime(
                kernel.first.line,
                name,
                kernel.whole.launches,
                kernel.whole.total_ns,
                kernel.first.registers if _plausible(kernel.first.registers) else None,
                tuple(
                    LaunchSize(s[:3], s[3:], own.launches, own.total_ns) for s, own in kernel.sizes.items()
                ),
                own_pid if _plausible(own_pid) else pid,
                is_cut,
            )
            for (name, is_cut, own_pid), kernel in self._kernels.items()
        )
        return Profile(is_summary, round(self._total), kernels, round(self._in_kernels))
