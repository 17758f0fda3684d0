"""Which fusion groups take the GPU's time?"""

from msgspec import Struct

from cinncache import advice
from cinncache.catalog.queries import BuildView
from cinncache.errors import CannotAnswerError
from cinncache.link.model import Entry


class Top(Struct, frozen=True):
    total_ns: int | None  # of all the profile's rows; None with launch counts alone
    entries: list[Entry]  # slowest first
    hints: list[str]


def rank_entries(view: BuildView) -> Top:
    overview = view.overview
    entries = [entry for entry in view.all_entries if entry.launches is not None]
    if not entries and overview.profile_ns is None:
        raise CannotAnswerError(f"{view.reference} has no profile and no launch records", advice.PROFILE)
    hints = list(overview.notes)
    if overview.profile_ns is None:
        hints.append(advice.PROFILE)
    elif not entries:
        hints.append("the profile has no CINN kernel: their names start with fn_")
    if any(entry.ops is None for entry in entries):
        hints.append(f"ingest the run's log with it; {advice.OPS}")
    entries.sort(key=lambda entry: (-(entry.total_ns or 0), -(entry.launches or 0), entry.title))
    return Top(overview.profile_ns, entries, hints)
