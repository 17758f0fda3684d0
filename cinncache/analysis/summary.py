"""How much was compiled and reused, and what the inputs cannot tell."""

from msgspec import Struct

from cinncache import advice
from cinncache.analysis.gaps import command, dump_hints, require_entries, source_hints
from cinncache.catalog.queries import BuildView
from cinncache.link.model import Entry, Overview


class Summary(Struct):
    build: str
    overview: Overview
    failed_checks: int
    failed_ops: int
    pointers: list[str]  # to the commands that explain a failure
    gaps: list[str]
    outcome: str | None = None  # of an ingest
    skipped: int | None = None

    @property
    def hints(self) -> list[str]:
        return self.pointers + self.gaps


class Listing(Struct, frozen=True):
    entries: list[Entry]
    hints: list[str]


class StoredBuild(Struct, frozen=True):
    name: str
    ingested_at: str
    overview: Overview


def summarise(view: BuildView) -> Summary:
    overview = view.overview
    failures = view.failures()
    checks = sum(failure.is_check for failure in failures)
    pointers = _unfinished_hints(view)
    if checks:
        pointers.append(f"see which kernel ran for the failed check: `{command('accuracy', view.reference)}`")
    if len(failures) > checks:
        pointers.append(f"see the op that failed: `{command('trace', view.reference)}`")
    elif overview.has_trace and overview.entries is None and not checks:
        pointers.append(f"see what the executor ran: `{command('trace', view.reference)}`")
    hints = list(overview.notes)
    if overview.entries is None:
        hints += [f"there are no cache records; {advice.CACHE_RECORDS}", *dump_hints(view)]
    else:
        if overview.hits is None:
            hints.append(f"how many groups shared a kernel is unknown; {advice.CACHE_RECORDS}")
        elif overview.without_ops:
            hints.append(f"the ops of {overview.without_ops:,} entries are unknown; {advice.OPS}")
        if overview.kernels is None:
            hints += source_hints(view)
    return Summary(view.name, overview, checks, len(failures) - checks, pointers, hints)


def _unfinished_hints(view: BuildView) -> list[str]:
    if not view.overview.unfinished:
        return []
    return [f"{view.overview.unfinished:,} compilations never finished: `{command('audit', view.reference)}`"]


def list_entries(view: BuildView) -> Listing:
    require_entries(view)
    hints = _unfinished_hints(view)
    if view.overview.without_ops:
        hints.append(advice.OPS)
    return Listing(view.listed_entries, hints)


def list_builds(views: list[BuildView]) -> list[StoredBuild]:
    return [StoredBuild(view.name, view.ingested_at, view.overview) for view in views]
