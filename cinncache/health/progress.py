"""How far each rank has come with what the others compiled. This loads no entry, so it is quick."""

from collections import Counter

from msgspec import Struct

from cinncache.catalog.search import compiled_by_process
from cinncache.catalog.views import BuildView
from cinncache.words import plural


class Lag(Struct, frozen=True):
    """A rank has compiled only the first part of what the others have."""

    compiled: int
    of: int
    last_record: str | None

    def __str__(self) -> str:
        when = f", and the last record is at {clock(self.last_record)}" if self.last_record else ""
        return f"{self.compiled:,} of {plural(self.of, 'computation')} compiled{when}"


class Progress(Struct, frozen=True):
    behind: dict[str, Lag]  # by process
    others: list[str]  # that compiled other things than most did


def clock(time: str) -> str:
    """`06-10 09:00:01`, from the time in a glog header."""
    date, _, rest = time.partition(" ")
    return f"{date[-4:-2]}-{date[-2:]} {rest[:8]}"


def progress_of(view: BuildView) -> Progress:
    """Leaves out the ranks that are silent, had an error, or stopped while they compiled."""
    stopped = {process for failure in view.failures for process in failure.processes}
    stopped |= {entry.process for entry in view.unfinished_entries()}
    ranks = [rank for rank in view.ranks if not (rank.is_silent or rank.label in stopped)]
    result = Progress({}, [])
    if len(ranks) < 2:
        return result
    compiled = compiled_by_process(view.connection, view.id)
    sets = {rank.label: frozenset(compiled[rank.label]) for rank in ranks}
    counts = Counter(sets.values())
    most = max(counts, key=lambda keys: (bool(keys), counts[keys], len(keys)))
    usual = next(compiled[label] for label, keys in sets.items() if keys == most)
    for rank in (rank for rank in ranks if sets[rank.label] != most):
        own = sets[rank.label]
        # The groups of one program are walked in any order.
        last = max(compiled[rank.label].values(), default=-1)
        starts = set(list(usual)[: len(own)]), {key for key, program in usual.items() if program <= last}
        if own in starts:
            result.behind[rank.label] = Lag(len(own), len(most), rank.last_record)
        else:
            result.others.append(rank.label)
    return result
