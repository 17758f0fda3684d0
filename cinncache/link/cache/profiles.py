"""Which of a build's profiles count, and for which entries."""

import os

from cinncache.link.cache.kernels import Code, KernelJoiner
from cinncache.link.inputs import Input, Process
from cinncache.model.builds import Notice
from cinncache.model.entries import Entry, Kernel, LaunchSize
from cinncache.model.links import Evidence, Link
from cinncache.readers.profiles.launches import KernelTime, Profile

_ROUNDING = 1e-4  # of a total, when a report is in another unit


def distinct_profiles(inputs: list[Input]) -> tuple[list[tuple[Input, Profile]], list[str]]:
    """The profiles, and a note on each that is left out because another shows the same recording.

    `nsys stats` leaves its SQLite export beside every report that it makes of it.
    """
    kept: dict[int, tuple[Input, Profile]] = {}
    notes = []
    profiles = [(at, item, item.profile) for at, item in enumerate(inputs) if item.profile]
    for at, item, profile in sorted(profiles, key=lambda found: _detail(found[2]), reverse=True):
        if original := next((own for own, other in kept.values() if _repeats(profile, other)), None):
            notes.append(f"{item.label} shows the same launches as {original.label}, and is not added to it")
        else:
            kept[at] = item, profile
    return [kept[at] for at in sorted(kept)], notes


def _detail(profile: Profile) -> tuple[bool, bool, bool, int]:
    """The first three tell the kinds of report apart."""
    has_registers = any(row.registers is not None for row in profile.kernels)
    has_pids = any(row.pid is not None for row in profile.kernels)
    return has_registers, has_pids, not profile.is_summary, sum(not row.is_cut for row in profile.kernels)


def _repeats(profile: Profile, other: Profile) -> bool:
    def launches(rows: tuple[KernelTime, ...]) -> dict[str, int]:
        counts: dict[str, int] = {}
        for row in (row for row in rows if not row.is_cut):
            counts[row.name] = counts.get(row.name, 0) + row.launches
        return counts

    if not profile.is_summary and _detail(profile)[:3] == _detail(other)[:3]:
        return False  # traces of two ranks
    own, others = launches(profile.kernels), launches(other.kernels)
    if profile.is_summary and not other.is_summary and own == others:
        return True
    times = [side.total_ns if side.kernel_ns is None else side.kernel_ns for side in (profile, other)]
    allowed = 0 if other.is_summary else _ROUNDING * max(times)
    return own.items() <= others.items() and abs(times[0] - times[1]) <= allowed


class ProfileJoiner:
    """Adds each row's launches and time to its kernel and entry."""

    def __init__(self, kernels: KernelJoiner, processes: list[Process]) -> None:
        self.warnings: list[Notice] = []
        self._kernels, self._processes = kernels, processes
        self._timed: set[int] = set()  # entries; launch records may have counted their launches before

    def join(self, item: Input, profile: Profile) -> None:
        named = [(row, code) for row in profile.kernels if (code := self._code_of(row, item))]
        owners = self._kernels.likely_owners(item, {code.host for _, code in named})
        pids = {row.pid for row in profile.kernels}
        labels = {pid: self._process_of(pid, item, owners, is_alone=len(pids) == 1) for pid in pids}
        for row, code in named:
            label = labels[row.pid]
            entry = self._kernels.entry_for(code, item, {label} if label else owners, label)
            if entry.id not in self._timed:
                self._timed.add(entry.id)
                entry.launches = None
            _count(entry, row)
            if kernel := _kernel_of(entry, row):
                _count(kernel, row)
                kernel.registers = kernel.registers or row.registers
                kernel.sizes = _merged([*kernel.sizes, *row.sizes])
            elif not any(known.file == item.label for known in entry.link.evidence):
                entry.link.evidence.append(Evidence(item.label, row.line, "profile"))

    def _code_of(self, row: KernelTime, item: Input) -> Code | None:
        """nsys cuts a name at 100 characters in its default output. What is left may still name the host."""
        if not row.is_cut:
            host, leaf = self._kernels.host_and_leaf(row.name)
            link = Link("exact", [Evidence(item.label, row.line, "profile")])
            return Code(host, [Kernel(row.name, leaf, link)], lists_all=False)
        if "_COND_" in row.name:
            return Code(self._kernels.host_and_leaf(f"{row.name}_kernel")[0], [], lists_all=False)
        hosts = self._kernels.hosts_starting(row.name)
        if len(hosts) == 1 and (row.name.startswith(hosts[0]) or self._shows_all_hosts()):
            return Code(hosts[0], [], lists_all=False)
        message = (
            "this kernel's name is cut, so its time counts only in the total; "
            "the SQLite export and `nsys stats --format csv` have whole names"
        )
        self.warnings.append(Notice(item.label, row.line, message))
        return None

    def _shows_all_hosts(self) -> bool:
        recorded = [entry for entry in self._kernels.entries if entry.state != "seen"]
        return bool(recorded) and all(entry.host_function for entry in recorded)

    def _process_of(self, pid: int | None, item: Input, owners: set[str], *, is_alone: bool) -> str | None:
        """The id of a process's main thread is its pid. In containers, several may have the same."""
        if pid is None:
            return None
        labels = {p.label for p in self._processes if any(log.thread == pid for log in p.logs)}
        if len(labels := labels & owners or labels) == 1:
            return labels.pop()
        return None if is_alone or owners else f"{os.path.basename(item.label)}#{pid}"


def _kernel_of(entry: Entry, row: KernelTime) -> Kernel | None:
    if not row.is_cut:
        return next(kernel for kernel in entry.kernels if kernel.name == row.name)
    fitting = [kernel for kernel in entry.kernels if kernel.name.startswith(row.name)]
    return fitting[0] if len(fitting) == 1 and entry.has_code else None


def _sum(a: int | None, b: int | None) -> int | None:
    return None if a is None or b is None else a + b


def _count(thing: Entry | Kernel, row: KernelTime) -> None:
    thing.total_ns = row.total_ns if thing.launches is None else _sum(thing.total_ns, row.total_ns)
    thing.launches = (thing.launches or 0) + row.launches


def _merged(sizes: list[LaunchSize]) -> list[LaunchSize]:
    """The slowest first."""
    merged: dict[object, LaunchSize] = {}
    for size in sizes:
        held = merged.get(key := (size.grid, size.block), LaunchSize(size.grid, size.block, 0, 0))
        merged[key] = LaunchSize(*key, held.launches + size.launches, _sum(held.total_ns, size.total_ns))
    return sorted(merged.values(), key=lambda size: -(size.total_ns or 0))
