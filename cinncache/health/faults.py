"""The faults of a cache, and of a job's ranks, as Problems."""

from collections.abc import Iterable

from cinncache.catalog.prints import Loader
from cinncache.ir.computation import Computation
from cinncache.ir.differences import compare, compare_output_order
from cinncache.model.builds import CacheFault, Rank
from cinncache.model.entries import Entry
from cinncache.model.links import Evidence, each_line_once
from cinncache.model.matches import Match
from cinncache.model.problems import Kind, Problem

STAGES = {
    "waiting": "had not begun to compile",
    "begun": "was being compiled",
    "done": "was compiled, and not yet inserted,",
    None: "had no result yet",
}
KILLED = "where the log ends: the process was killed, or is still running"


def problem_in(
    entries: list[Entry], kind: Kind, message: str, evidence: list[Evidence], details: Iterable[str] = ()
) -> Problem:
    matches = [Match(entry, "exact", ends_at_entry=True) for entry in entries]
    return Problem(kind, evidence, [entries[0].process], True, matches, message=message, notes=list(details))


def collision_details(compiled: Computation, colliding: Computation) -> list[str]:
    return [
        difference.text
        for difference in compare(compiled, colliding) or compare_output_order(compiled, colliding)
    ]


def colliding_prints(entry: Entry) -> list[str]:
    """The digest of the entry's own print, and then those of the groups that compute something else."""
    others = (group.own_print or "" for group in entry.served if group.differs)
    return [entry.digest or "", *dict.fromkeys(others)]


def collision(entry: Entry, load: Loader) -> Problem:
    own, *others = digests = colliding_prints(entry)
    computations = load(digests)
    details = [text for other in others for text in collision_details(computations[own], computations[other])]
    if entry.ops_source == "served":
        headline = (
            f"groups that compute different things share the kernel of {entry.title}; "
            "the log does not show which of them it was compiled for"
        )
    else:
        who = ", ".join(group.title for group in entry.served if group.differs)
        headline = f"{who} ran the kernel of {entry.title}, but computes something else"
    evidence = [item for group in entry.served for item in group.link.evidence]
    evidence += [item for item in entry.evidence if item.role in ("lowering", "insert")]
    return problem_in([entry], "collision", headline, each_line_once(evidence), dict.fromkeys(details))


def is_above(one: Evidence, other: Evidence) -> bool:
    return one.file == other.file and one.line < other.line


def unfinished(entries: list[Entry]) -> Problem:
    """For the compilations that one process never ended. Those under way are the likely cause."""
    entries = [entry for entry in entries if entry.stage == "begun"] or entries
    what = entries[0].short_title if len(entries) == 1 else f"each of {len(entries):,} groups"
    message = f"{what} {STAGES[entries[0].stage]} {KILLED}"
    return problem_in(entries, "unfinished", message, [entry.evidence[-1] for entry in entries])


def incomplete_cache(fault: CacheFault) -> Problem:
    message = (
        f"{fault.folder} has cinn_cache.so, so CINN takes it as a hit, but its cinn_cache.meta "
        f"{fault.problem}. Delete the folder to have it compiled again."
    )
    return Problem("incomplete-cache", [Evidence(fault.folder, 1, "folder")], message=message)


def silent_rank(rank: Rank) -> Problem:
    message = "Its log has no record of Paddle's. It never got that far, as when the loading of data hangs."
    return Problem("silent-rank", [Evidence(rank.file, 1, "log")], [rank.label], True, message=message)
