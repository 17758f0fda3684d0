"""How much was compiled and reused, and what the inputs cannot tell."""

from collections.abc import Iterable
from typing import ClassVar

from msgspec import Struct

from cinncache import advice
from cinncache.analysis.gaps import dump_hints, require_entries, source_hints
from cinncache.catalog.views import BuildView
from cinncache.model.builds import InputSummary, Notice, ProgramCount
from cinncache.model.entries import Entry


class Summary(Struct):
    """The answer of `summary` and `ingest`. A count is None where the inputs do not tell."""

    KEYS: ClassVar = (
        *("build", "processes", "groups", "entries", "hits", "kernels", "programs", "inputs", "skipped"),
        *("warnings", "hints"),
    )

    build: str
    processes: int | None
    groups: int | None
    entries: int | None
    hits: int | None
    kernels: int | None
    programs: list[ProgramCount]
    inputs: list[InputSummary]
    warnings: list[Notice]
    failed_checks: int
    failed_ops: int
    pointers: list[str]  # to the commands that explain a failure
    gaps: list[str]
    outcome: str | None = None  # of an ingest
    skipped: int | None = None

    @property
    def hints(self) -> list[str]:
        return self.pointers + self.gaps


class Listing(list[Entry]):
    """The answer of `list`: a list of entries, with `hints`."""

    KEYS: ClassVar = ("entries", "hints")

    def __init__(self, entries: Iterable[Entry], hints: list[str]) -> None:
        super().__init__(entries)
        self.hints = hints

    @property
    def entries(self) -> list[Entry]:
        return list(self)


class StoredBuild(Struct, frozen=True):
    KEYS: ClassVar = ("name", "entries", "groups", "inputs", "ingested_at")

    name: str
    entries: int | None
    groups: int | None
    inputs: int
    ingested_at: str


class StoredBuilds(list[StoredBuild]):
    """The answer of `builds`: a list, the latest last."""

    KEYS: ClassVar = ("builds",)

    @property
    def builds(self) -> list[StoredBuild]:
        return list(self)


def summarise(view: BuildView) -> Summary:
    totals = view.totals
    checks = sum(failure.is_check for failure in view.failures)
    return Summary(
        view.name,
        totals.processes,
        totals.groups,
        totals.entries,
        totals.hits,
        totals.kernels,
        programs=view.programs(),
        inputs=view.inputs,
        warnings=view.remarks.warnings,
        failed_checks=checks,
        failed_ops=len(view.failures) - checks,
        pointers=_pointers(view, checks),
        gaps=view.remarks.notes + _gaps(view),
    )


def _pointers(view: BuildView, checks: int) -> list[str]:
    pointers = _unfinished_hints(view)
    if checks:
        pointers.append(f"see which kernel ran for the failed check: `{view.command('accuracy')}`")
    if len(view.failures) > checks:
        pointers.append(f"see the op that failed: `{view.command('trace')}`")
    elif view.totals.has_trace and view.totals.entries is None and not checks:
        pointers.append(f"see what the executor ran: `{view.command('trace')}`")
    return pointers


def _gaps(view: BuildView) -> list[str]:
    totals = view.totals
    if totals.entries is None:
        return view.advise(advice.CACHE_RECORDS, "there are no cache records") + dump_hints(view)
    gaps = []
    if totals.hits is None:
        gaps += view.advise(advice.CACHE_RECORDS, "how many groups shared a kernel is unknown")
    elif totals.without_ops:
        gaps += view.advise(advice.OPS, f"the ops of {totals.without_ops:,} entries are unknown")
    if totals.kernels is None:
        return gaps + source_hints(view)
    return gaps + dump_hints(view) if view.remarks.warnings else gaps  # the dump has what glog cut


def _unfinished_hints(view: BuildView) -> list[str]:
    if not view.totals.unfinished:
        return []
    return [f"{view.totals.unfinished:,} compilations never finished: `{view.command('audit')}`"]


def list_entries(view: BuildView) -> Listing:
    require_entries(view)
    hints = _unfinished_hints(view) + (view.advise(advice.OPS) if view.totals.without_ops else [])
    return Listing(view.listed_entries, hints)


def list_builds(views: list[BuildView]) -> StoredBuilds:
    return StoredBuilds(
        StoredBuild(view.name, view.totals.entries, view.totals.groups, len(view.inputs), view.ingested_at)
        for view in views
    )
