"""From a build's entries to the jobs that judge their kernels."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import groupby

from msgspec import Struct

from cinncache import advice
from cinncache.catalog.gaps import source_hints
from cinncache.catalog.prints import load_groups
from cinncache.catalog.views import BuildView
from cinncache.commands.repro.plan import logged_sizes
from cinncache.errors import Error
from cinncache.execute.binding import inputs_of, types_of
from cinncache.execute.draws import read_inputs, solve
from cinncache.execute.judging import Job, symbols_to_size
from cinncache.execute.reference import shape_of
from cinncache.execute.sizes import Shapes, Sizes
from cinncache.ir.code import declared_parameters, without_counters
from cinncache.ir.dispatch import UnknownDispatchError, bucket_of, launched
from cinncache.ir.groups import Group
from cinncache.model.entries import Kernel
from cinncache.model.matches import Match


class Task(Struct):
    """A kernel, as one group ran it. It has a job, or a reason why it has none."""

    match: Match
    kernel: Kernel | None  # None stands for those that the inputs lack
    job: Job | None = None
    reason: str | None = None  # beside a job: why it cannot be said to agree
    hints: list[str] = []
    own_print: str | None = None  # of a group that computes something else than the compiled one
    inputs_file: str | None = None

    @property
    def code(self) -> Hashable:
        """Equal for kernels that differ only in their names, as those of ranks do."""
        entry, kernel = self.match.entry, self.kernel
        if not (kernel and kernel.source and self.job):
            return entry.digest or entry.title, kernel and kernel.bucket
        body = without_counters(kernel.source.partition("{")[2])
        launch = str((kernel.grid, kernel.block, kernel.shared_bytes))
        return (
            kernel.leaf_print or entry.digest,
            kernel.bucket,
            launch,
            *declared_parameters(kernel.source),
            body,
        )


class Planner:
    def __init__(self, view: BuildView, matches: Sequence[Match], seed: int = 0) -> None:
        self._view, self._seed = view, seed
        entries = [match.entry for match in matches]
        view.load_sources(entries)
        digests = [
            d
            for entry in entries
            for d in (entry.digest, entry.region, *(k.leaf_print for k in entry.kernels))
        ]
        self._groups = load_groups(
            view, [*digests, *(match.group.own_print for match in matches if match.group)]
        )

    def tasks(self, match: Match, leaf: int | None = None) -> list[Task]:
        entry, leaf = match.entry, leaf or match.leaf
        kernels = [match.kernel] if match.kernel else [k for k in entry.kernels if leaf in (None, k.leaf)]
        if leaf and not kernels:
            raise Error(f"the inputs have no kernel of leaf {leaf} of {entry.short_title}")
        tasks = [self._task(match, kernel) for kernel in kernels]
        lacks_leaves = not (leaf or match.kernel) and self._lacks_leaves(entry.kernels)
        if not match.kernel and (not kernels or not entry.kernels_complete or lacks_leaves):
            reason = (
                "the inputs do not have all of its kernels" if kernels else "the inputs have no code for it"
            )
            tasks.append(Task(match, None, reason=reason, hints=entry.notes or source_hints(self._view)))
        return tasks

    @staticmethod
    def _lacks_leaves(kernels: list[Kernel]) -> bool:
        leaves = {kernel.leaf for kernel in kernels if kernel.leaf}
        return len(leaves) < max(leaves, default=0)

    def _task(self, match: Match, kernel: Kernel) -> Task:
        entry, group, view = match.entry, match.group, self._view
        task = Task(match, kernel)
        whole = self._groups.get(entry.digest or "") if entry.ops_source == "own" else None
        compiled = self._groups.get(kernel.leaf_print or "") if kernel.leaf else whole
        if not kernel.source:
            task.reason, task.hints = "the inputs have no code for it", source_hints(view)
        elif "candidate" in (match.certainty, kernel.certainty):
            task.reason = "the inputs do not prove that the group ran this code"
            task.hints = entry.notes or (view.advise(advice.IR_DUMPS) if match.by_stem else [])
        elif not compiled:
            task.reason = (
                f"the ops of the {'leaf' if kernel.leaf else 'group'} that it was compiled for are unknown"
            )
            task.hints = view.advise(advice.OPS)
        else:
            task.own_print = group.own_print if group and group.differs else None
            own = self._groups.get(task.own_print or "") or (
                whole if whole and not whole.is_region else compiled
            )
            siblings = [other.name for other in entry.kernels if other.leaf == kernel.leaf]
            launch = [*kernel.grid, *kernel.block] if kernel.grid and kernel.block else None
            task.job = Job(
                kernel.name,
                kernel.source,
                compiled,
                own,
                siblings,
                launch,
                kernel.shared_bytes,
                seed=self._seed,
            )
            like = self._groups.get(entry.region or "") if own.is_region else whole
            task.job.swaps = _swaps(compiled, like, own) if task.own_print and like else {}
            is_compiled = (
                not group
                or group.name == entry.host_function
                or (entry.groups_complete and len(entry.served) == 1)
            )
            if group and not group.own_print and not is_compiled:
                task.reason = (
                    "it agrees with the group that it was compiled for, but this group's own ops are unknown"
                )
                task.hints = view.advise(advice.CACHE_HITS_OR_OFF)
        return task

    def add_logged_sizes(self, tasks: Iterable[Task]) -> None:
        """The sizes at which the executor is seen to have run them."""
        for _, own in groupby(
            (task for task in tasks if task.job), key=lambda task: id(task.job and task.job.compiled)
        ):
            first, *others = own
            assert first.job
            sizes = logged_sizes(self._view, first.match, first.job.compiled)
            for job in (task.job for task in (first, *others) if task.job):
                job.sizes = sizes[:2]


def _swaps(compiled: Group, like: Group, own: Group) -> dict[str, str]:
    """Outputs go by position. `like` is a print of the compiled group in the form of `own`."""
    if not (like.outputs and own.outputs) or len(like.outputs) != len(own.outputs):
        return {}
    results = ([value for op in group.ops for value in op.results] for group in (like, compiled))
    in_compiled = dict(zip(*results, strict=False))
    return {in_compiled[a]: b for a, b in zip(like.outputs, own.outputs, strict=True) if a in in_compiled}


def at_one_size(tasks: list[Task], given: Sizes, path: str | None, *, names_leaf: bool) -> list[Task]:
    """The one kernel that these sizes, or the inputs in this file, launch.

    Of the broadcast leaves that fit, that is the first: it has the most dims equal.
    """
    if unjudged := [task for task in tasks if not task.job]:
        return unjudged
    by_leaf: defaultdict[int, list[Task]] = defaultdict(list)
    for task in tasks:
        by_leaf[(task.kernel and task.kernel.leaf) or 0].append(task)
    known: set[str] = set()
    for _, own in sorted(by_leaf.items()):
        jobs = [task.job for task in own if task.job]
        symbols = {symbol for job in jobs for symbol in symbols_to_size(job.compiled, job.source)}
        named = (
            jobs[0].own
            if jobs[0].own is not jobs[0].compiled and not own[0].own_print and not names_leaf
            else None
        )
        known |= symbols | (symbols_to_size(named, "") if named else set())
        if (sizes := _fit(jobs[0], named, symbols, given, path)) is None:
            continue
        try:
            name = launched(jobs[0].siblings, sizes)
        except UnknownDispatchError as error:
            raise Error(f"which kernel is launched is unknown: {error}") from None
        for task, job in zip(own, jobs, strict=True):
            if job.name == name:
                job.sizes, job.only_these_sizes, job.inputs = [sizes], True, jobs[0].inputs
                task.inputs_file = path
                return [task]
        buckets = "; ".join(bucket_of(job.name).phrase for job in jobs)
        raise Error(
            "these sizes launch none of the kernels that the key means", f"their buckets are: {buckets}"
        )
    if unknown := sorted(given.keys() - known):
        raise Error(
            f"this group has no symbol {unknown[0]}",
            f"it has {', '.join(sorted(known)) or 'only static shapes'}",
        )
    raise Error(
        "these sizes do not fit the group's shapes",
        "a Div must be exact, the dims of a Broadcast equal or 1, and a reshape must keep the size",
    )


def _fit(job: Job, whole: Group | None, symbols: set[str], given: Sizes, path: str | None) -> Sizes | None:
    """All sizes of the compiled group, or None. If it is a leaf of `whole`, `given` is about that."""
    shapes: dict[int, tuple[int, ...] | None] = {}
    arrays, shown = read_inputs(job.own, path) if path else ({}, {})
    if whole:
        own = symbols_to_size(whole, "") | (shown.keys() & symbols)
        wanted = {symbol: size for symbol, size in shown.items() if symbol in own} | given
        if not wanted.keys() <= own or not (found := next(Shapes([whole], own).valid(wanted), None)):
            return None
        shapes = {at: shape_of(types_of(whole)[value], found[0]) for at, value in enumerate(inputs_of(whole))}
    ours, theirs, types = inputs_of(job.compiled), inputs_of(job.own), types_of(job.compiled)
    if len(ours) != len(theirs):
        return None
    job.inputs = {ours[theirs.index(value)]: array for value, array in arrays.items()}
    sizes = {} if whole else dict(given)
    pairs = [(ours[at], shape or ()) for at, shape in shapes.items()] + [
        (v, a.shape) for v, a in job.inputs.items()
    ]
    if not sizes.keys() <= symbols or not all(
        solve(types[value].dims, shape, sizes) for value, shape in pairs
    ):
        return None
    for value, array in job.inputs.items():
        held = zip(types[value].data, array.flat, strict=False)
        sizes |= {item: int(number) for item, number in held if item in symbols}
    found = next(Shapes([job.compiled], symbols).valid(sizes), None)
    fits = found and all(shape_of(types[value], found[0]) == shape for value, shape in pairs)
    return found[0] if found and fits else None
