"""Which kernel did this compile to?"""

from itertools import takewhile

from msgspec import Struct

from cinncache import advice
from cinncache.analysis.gaps import command, dump_hints, no_cache_records
from cinncache.analysis.keys import SHORTEST_PREFIX, Key, Match, parse_keys, resolve
from cinncache.analysis.prints import describe, load_groups
from cinncache.catalog.queries import BuildView
from cinncache.errors import CannotAnswerError
from cinncache.names.hosts import hash_in, stem_of

_MAX_COMPARED_NAMES = 300


class Lookup(Struct, frozen=True):
    keys: list[Key]
    matches: list[Match]
    nearest: list[str]  # names, if there is no match
    warnings: list[str]
    hints: list[str]


def look_up(views: list[BuildView], text: str) -> Lookup:
    keys = parse_keys(text)
    searchable = [view for view in views if view.overview.entries is not None]
    if not searchable:
        raise no_cache_records(views[-1])
    matches: list[Match] = []
    warnings: list[str] = []
    hints: list[str] = []
    for view in reversed(searchable):
        found = [match for key in keys for match in resolve(view, key)]
        found = list({m.entry.identity: m for m in reversed(found)}.values())[::-1]
        add_computations(view, found)
        matches += found
        warnings += collision_warnings(view, found)
        hints += match_hints(view, found)
    if matches:
        return Lookup(keys, matches, [], warnings, list(dict.fromkeys(hints)))
    nearest, hints = explain_no_match(searchable, keys[0])
    hints += [f"{view.reference} has no cache records to search" for view in views if view not in searchable]
    return Lookup(keys, [], nearest, [], hints)


def add_computations(view: BuildView, matches: list[Match]) -> None:
    groups = load_groups(view, (match.entry.digest for match in matches)) if matches else {}
    for match in matches:
        if match.entry.digest:
            match.computes = describe(groups[match.entry.digest])


def collision_warnings(view: BuildView, matches: list[Match]) -> list[str]:
    warnings = []
    for match in matches:
        entry, group = match.entry, match.group
        if not entry.is_collision:
            continue
        if group and group.fingerprint and group.fingerprint != entry.fingerprint:
            what = f"{group.name} does not compute what {entry.title} was compiled for, yet ran its kernel"
        else:
            what = f"groups that compute different things share hash {entry.fusion_hash}"
        warnings.append(
            f"collision: {what}. That is the likely bug; see `{command('audit', view.reference)}`"
        )
    return warnings


def match_hints(view: BuildView, matches: list[Match]) -> list[str]:
    hints = []
    for match in matches:
        entry = match.entry
        hints += entry.notes
        if match.by_stem:
            hints.append(advice.IR_DUMPS if hash_in(entry.title) else advice.CACHE_RECORDS)
        if entry.state == "unfinished":
            hints.append(
                f"no result was inserted for hash {entry.fusion_hash}: a crash, or it is still compiling"
            )
        elif entry.state == "earlier":
            hints.append(
                f"hash {entry.fusion_hash} was compiled before this log starts: ingest the whole log"
            )
        elif not entry.host_function:
            hints.append("this Paddle build, or a cut record, does not name the host function")
        if not entry.kernels:
            hints += dump_hints(view)
    return list(dict.fromkeys(hints))


def explain_no_match(views: list[BuildView], key: Key) -> tuple[list[str], list[str]]:
    """The nearest names, and hints."""
    if key.kind == "hash":
        if len(key.text) < SHORTEST_PREFIX:
            raise CannotAnswerError(
                f"{key.text} is too short for a hash: give at least {SHORTEST_PREFIX} digits"
            )
        entries = (entry for view in views for entry in view.with_hash_prefix(key.text[:SHORTEST_PREFIX]))
        hint = (
            "up to Paddle 3.2 a hash holds only in the process that logged it; fingerprints hold everywhere"
        )
        return sorted({entry.fusion_hash or "" for entry in entries})[:3], [hint]
    if key.kind == "fingerprint":
        return [], [advice.OPS] if any(view.overview.without_ops for view in views) else []
    return _nearest_names(views, key.text), ["a counter name holds only in the process that logged it"]


def _nearest_names(views: list[BuildView], name: str) -> list[str]:
    import difflib

    def shared_ends(other: str) -> int:
        ends = ((name, other), (name[::-1], other[::-1]))
        return sum(len(list(takewhile(bool, map(str.__eq__, a, b)))) for a, b in ends)

    names = sorted(set().union(*(view.host_functions() | view.aliases() for view in views)))
    likely = sorted(names, key=lambda other: (stem_of(other) != stem_of(name), -shared_ends(other)))
    if len(name) > 200:  # difflib is quadratic in the length
        return [other for other in likely[:3] if 2 * shared_ends(other) > len(name)]
    return difflib.get_close_matches(name, likely[:_MAX_COMPARED_NAMES], n=3, cutoff=0.6)
