"""One side of a `diff`: a build, a model of a suite, some ranks, or a baseline."""

from collections.abc import Callable, Collection, Mapping
from functools import partial

from msgspec import Struct, field

from cinncache import advice
from cinncache.advice import Setting
from cinncache.catalog.gaps import require_entries, source_hints
from cinncache.catalog.prints import Loader, load_computations, parse_computations
from cinncache.catalog.views import BuildView
from cinncache.compare.pairing import Traits
from cinncache.compare.totals import SideTotals, count_reordered_once
from cinncache.compare.units import Unit, units_of
from cinncache.health.causes import Cause, causes_in_build, causes_in_view
from cinncache.model.builds import DerivedBuild, Totals, total_seconds
from cinncache.model.entries import Entry


class Side(Struct):
    name: str
    units: list[Unit]
    load: Loader
    totals: SideTotals = field(default_factory=SideTotals)
    settings: frozenset[Setting] = frozenset()
    source_hints: list[str] = []
    problems: list[Cause] = []
    known_problems: set[str] = set()  # their marks. A baseline has only these
    unread_errors: list[str] = []  # a hint, if it may have had errors that are not known
    has_records: bool = True
    is_baseline: bool = False

    def advise(self, hint: advice.Hint, problem: str = "") -> list[str]:
        return hint.worded(self.settings, problem)

    def traits(self, units: Mapping[int, Unit]) -> dict[int, Traits]:
        """For the units whose ops are known."""
        computations = self.load(unit.entry.digest for unit in units.values())
        return {n: Traits(computations[unit.entry.digest]) for n, unit in units.items() if unit.entry.digest}


def part(name: str, view: BuildView, entries: list[Entry]) -> Side:
    """Some entries of a build, with no totals."""
    view.load_sources(entries)
    return Side(name, units_of(entries), partial(load_computations, view), settings=view.totals.settings)


def counted(side: Side) -> Side:
    """A part with the totals that its entries show."""
    entries = [entry for unit in side.units for entry in unit.entries]
    groups = sum(len(entry.served) for entry in entries) if all(e.groups_complete for e in entries) else None
    side.totals = SideTotals(groups, len(entries), sum(len(entry.kernels) for entry in entries) or None)
    count_reordered_once(side.totals, side.units, side.load)
    return side


def whole(view: BuildView) -> Side:
    require_entries(view)
    side = part(view.reference, view, view.listed_entries)
    side.source_hints = source_hints(view)
    side.unread_errors = view.unread_errors
    return _with_totals(side, view.totals, causes_in_view(view))


def model(name: str, build: DerivedBuild, texts: Callable[[Collection[str]], dict[str, str]]) -> Side:
    """A model of a suite. It is in no catalog, and `texts` gives its prints by digest."""
    entries = [entry for entry in build.entries if entry.is_listed]
    for entry in entries:
        entry.build = name
    side = Side(name, units_of(entries), partial(parse_computations, texts), settings=build.totals.settings)
    side.source_hints, side.has_records = side.advise(advice.SOURCE), build.totals.entries is not None
    return _with_totals(side, build.totals, causes_in_build(build, side.load))


def _with_totals(side: Side, totals: Totals, problems: list[Cause]) -> Side:
    seconds = total_seconds(totals.programs)
    side.totals = SideTotals(totals.groups, totals.entries, totals.kernels, seconds, totals.profile_ns)
    count_reordered_once(side.totals, side.units, side.load)
    side.totals.programs, side.totals.has_unchecked_hits = len(totals.programs), totals.has_unchecked_hits
    side.problems, side.known_problems = problems, {mark for cause in problems for mark in cause.marks}
    return side
