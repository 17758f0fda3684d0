"""How much was compiled and reused, and what the inputs cannot tell."""

from collections.abc import Iterable
from typing import ClassVar

from msgspec import Struct

from cinncache import advice
from cinncache.analysis.errors import in_order_of_blame
from cinncache.analysis.gaps import dump_hints, require_entries, source_hints
from cinncache.catalog.search import Filters, structures_of
from cinncache.catalog.views import BuildView
from cinncache.model.builds import InputSummary, Notice, ProgramCount
from cinncache.model.entries import Entry
from cinncache.model.failures import Failure
from cinncache.words import plural


class Summary(Struct):
    """The answer of `summary` and `ingest`. A count is None where the inputs do not tell."""

    KEYS: ClassVar = (
        *("build", "processes", "groups", "entries", "hits", "kernels", "programs", "inputs", "skipped"),
        *("errors", "warnings", "hints"),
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
    failures: list[Failure]  # the likeliest first cause first
    pointers: list[str]  # to the commands that explain a failure
    gaps: list[str]
    outcome: str | None = None  # of an ingest
    skipped: int | None = None

    @property
    def errors(self) -> int | None:
        logs = [item for item in self.inputs if item.kind == "log"]
        is_known = logs and (self.failures or not any(item.lacks_errors for item in logs))
        return len(self.failures) if is_known else None

    @property
    def hints(self) -> list[str]:
        return self.pointers + self.gaps


class Listing(list[Entry]):
    """The answer of `list`: a list of entries, with `hints`."""

    KEYS: ClassVar = ("entries", "hints")
    is_filtered = False

    def __init__(self, entries: Iterable[Entry], hints: list[str]) -> None:
        super().__init__(entries)
        self.hints = hints

    @property
    def entries(self) -> list[Entry]:
        return list(self)


class StoredBuild(Struct, frozen=True):
    KEYS: ClassVar = ("name", "entries", "groups", "inputs", "ingested_at", "date", "commit")

    name: str
    entries: int | None
    groups: int | None
    inputs: int
    ingested_at: str
    date: str
    commit: str | None


class StoredBuilds(list[StoredBuild]):
    """The answer of `builds`: a list, the latest last."""

    KEYS: ClassVar = ("builds",)

    @property
    def builds(self) -> list[StoredBuild]:
        return list(self)


def summarise(view: BuildView) -> Summary:
    totals = view.totals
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
        failures=in_order_of_blame(view.failures),
        pointers=_pointers(view),
        gaps=view.unread_errors + view.remarks.notes + _gaps(view),
    )


def _pointers(view: BuildView) -> list[str]:
    kinds = {failure.kind for failure in view.failures}
    pointers = [] if "compile" in kinds else _unfinished_hints(view)
    if kinds - {"accuracy"}:
        pointers.append(f"see why it stopped: `{view.command('errors')}`")
    if "accuracy" in kinds:
        pointers.append(f"see which kernel ran for the failed check: `{view.command('accuracy')}`")
    if len(view.ranks) > 1 and view.totals.entries:
        pointers.append(f"see whether all processes compiled the same: `{view.command('ranks')}`")
    if view.totals.has_trace and view.totals.entries is None and not kinds:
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
        gaps += view.advise(
            advice.OPS, f"the ops of {plural(totals.without_ops, 'entry', 'entries')} are unknown"
        )
    if totals.kernels is None:
        return gaps + source_hints(view)
    return gaps + dump_hints(view) if view.remarks.warnings else gaps  # the dump has what glog cut


def _unfinished_hints(view: BuildView) -> list[str]:
    if not view.totals.unfinished:
        return []
    return [f"{plural(view.totals.unfinished, 'compilation')} never finished: `{view.command('audit')}`"]


def list_entries(view: BuildView, filters: Filters) -> Listing:
    require_entries(view)
    conditions, hints = filters.conditions(), _unfinished_hints(view)
    if conditions and (blind := sum(not entry for entry in structures_of(view.connection, view.id).values())):
        hints += view.advise(
            advice.OPS, f"the ops of {plural(blind, 'entry', 'entries')} are unknown, and were not searched"
        )
    elif view.totals.without_ops:
        hints += view.advise(advice.OPS)
    listing = Listing(view.entries_where(conditions), hints)
    listing.is_filtered = bool(conditions)
    return listing


def list_builds(views: list[BuildView]) -> StoredBuilds:
    return StoredBuilds(
        StoredBuild(
            view.name,
            view.totals.entries,
            view.totals.groups,
            len(view.inputs),
            view.ingested_at,
            view.date,
            view.commit,
        )
        for view in views
    )
