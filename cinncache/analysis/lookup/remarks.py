"""The warnings and hints that go with matches."""

from cinncache import advice
from cinncache.analysis.gaps import dump_hints
from cinncache.catalog.views import BuildView
from cinncache.model.matches import Match
from cinncache.names.hosts import hash_in


def collision_warnings(view: BuildView, matches: list[Match]) -> list[str]:
    warnings = []
    for match in (match for match in matches if match.collision):
        entry, group = match.entry, match.group
        if group and group.differs and entry.ops_source != "served":
            what = f"{group.name} ran a kernel that was compiled for a group which computes something else"
        else:
            what = f"groups that compute different things share the kernel of {entry.short_title}"
        warnings.append(f"collision: {what}. That is the likely bug; see `{view.command('audit')}`")
    return warnings


def match_hints(view: BuildView, matches: list[Match]) -> list[str]:
    """What is unknown about these matches, and what would tell."""
    hints = []
    for match in matches:
        entry = match.entry
        hints += entry.notes
        if match.by_stem:
            hints += view.advise(advice.IR_DUMPS if hash_in(entry.title) else advice.CACHE_RECORDS)
        if entry.state == "unfinished":
            hints.append(f"no result was inserted for hash {entry.hash}: a crash, or it is still compiling")
        elif entry.state == "earlier":
            hints.append(f"hash {entry.hash} was compiled before this log starts: ingest the whole log")
        elif not entry.host_function and not entry.hash:
            hints += view.advise(advice.CACHE_RECORDS, "only an IR dump shows this group")
        elif not entry.host_function:
            hints.append("this Paddle build, or a cut record, does not name the host function")
        if not entry.kernels:
            hints += dump_hints(view)
    return list(dict.fromkeys(hints))
