"""The warnings and hints that go with matches."""

from collections import defaultdict
from collections.abc import Sequence

from cinncache import advice
from cinncache.analysis.gaps import dump_hints
from cinncache.catalog.views import BuildView
from cinncache.model.matches import Match
from cinncache.names.hosts import hash_in
from cinncache.pir.computation import YIELD_STORE


def collision_warnings(answers: Sequence[tuple[BuildView, list[Match]]]) -> list[str]:
    """One for each collision, however many builds have it. It points to the first of them."""
    builds: defaultdict[str, dict[int, BuildView]] = defaultdict(dict)
    for view, matches in answers:
        for match in (match for match in matches if match.collision):
            builds[_collision(match)][view.id] = view
    warnings = []
    for what, views in builds.items():
        first, *others = views.values()
        where = f", in {len(views)} builds" if others else ""
        warnings.append(f"collision: {what}{where}. That is the likely bug; see `{first.command('audit')}`")
    return warnings


def _collision(match: Match) -> str:
    entry, group = match.entry, match.group
    if group and group.differs and entry.ops_source != "served":
        return f"{group.name} ran a kernel that was compiled for a group which computes something else"
    return f"groups that compute different things share the kernel of {entry.short_title}"


def match_hints(view: BuildView, matches: list[Match]) -> list[str]:
    """What is unknown about these matches, and what would tell."""
    hints = []
    for match in matches:
        entry = match.entry
        hints += entry.notes
        if match.by_stem:
            hints += view.advise(advice.IR_DUMPS if hash_in(entry.title) else advice.CACHE_RECORDS)
        if entry.state == "unfinished":
            hints.append(f"no result was inserted for hash {entry.hash}: see `{view.command('errors')}`")
        elif entry.state == "earlier":
            hints.append(f"hash {entry.hash} was compiled before this log starts: ingest the whole log")
        elif not entry.host_function and not entry.hash:
            hints += view.advise(advice.CACHE_RECORDS, "only an IR dump shows this group")
        elif not entry.host_function:
            hints.append("this Paddle build, or a cut record, does not name the host function")
        if any(kernel.certainty == "candidate" for kernel in entry.kernels):
            hints.append(
                "this code is from a dump that contradicts the log: ingest the log with its own run's dump"
            )
        if not entry.kernels:
            hints += dump_hints(view)
    return list(dict.fromkeys(hints))


def repro_command(view: BuildView, matches: list[Match]) -> str | None:
    """For the one group that an error is in, if its ops are known and are not only constants."""
    if len(matches) != 1 or not set(matches[0].ops or ()) - {"pd_op.full", YIELD_STORE}:
        return None
    group = matches[0].group
    # A counter name may mean another group in another process.
    key = group.name if group and group.name and len(view.ranks) < 2 else matches[0].entry.key
    return f"{view.command('repro', key)} -o repro.py"
