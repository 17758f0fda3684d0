"""Which kernel did this compile to?"""

from itertools import takewhile
from typing import ClassVar

from msgspec import Struct

from cinncache import advice
from cinncache.analysis.gaps import no_cache_records
from cinncache.analysis.lookup.keys import SHORTEST_PREFIX, Key, parse_keys, resolve
from cinncache.analysis.lookup.remarks import collision_warnings, match_hints
from cinncache.analysis.prints import shown_computations
from cinncache.catalog.search import Filters
from cinncache.catalog.views import BuildView
from cinncache.errors import Error
from cinncache.model.matches import Match
from cinncache.names.hosts import stem_of
from cinncache.pir.listing import listing

_MAX_COMPARED_NAMES = 300


class Lookup(Struct):
    """The answer of `lookup`."""

    KEYS: ClassVar = ("matches", "listings", "unmatched", "nearest", "hints")

    keys: list[str]
    matches: list[Match] = []
    listings: list[list[str] | None] | None = None  # on request: for each match, its group's ops as lines
    unmatched: list[str] = []  # the keys that matched nothing
    nearest: list[str] = []  # names, if there is no match
    warnings: list[str] = []
    advice: list[str] = []

    @property
    def hints(self) -> list[str]:
        return self.warnings + self.advice


def look_up(views: list[BuildView], text: str, *, ops: bool = False) -> Lookup:
    """Search the builds, the latest first, for each key in the text."""
    keys = parse_keys(text)
    searchable = [view for view in views if view.totals.entries is not None]
    if not searchable:
        raise no_cache_records(views[-1])
    result = Lookup([key.text for key in keys], listings=[] if ops else None)
    matched: set[Key] = set()
    answers: list[tuple[BuildView, list[Match]]] = []
    for view in reversed(searchable):
        found: dict[int, Match] = {}
        for key in keys:
            for match in resolve(view, key):
                found.setdefault(match.entry.id, match)
                matched.add(key)
        matches = list(found.values())
        result.matches += matches
        answers.append((view, matches))
        result.advice += match_hints(view, matches)
        if result.listings is not None:
            result.listings += _listings(view, matches)
            result.advice += view.advise(advice.OPS) if any(not match.ops for match in matches) else []
    result.warnings = collision_warnings(answers)
    result.unmatched = [key.text for key in keys if key not in matched]
    result.advice = list(dict.fromkeys(result.advice))
    if not result.matches:
        result.nearest, result.advice = _explain_no_match(searchable, keys[0])
        result.advice += [
            f"{view.reference} has no cache records to search" for view in views if view not in searchable
        ]
    return result


def _listings(view: BuildView, matches: list[Match]) -> list[list[str] | None]:
    """A group that ran another's kernel shows its own ops."""
    prints = [
        (m.entry, m.group.own_print if m.group and m.group.differs else m.entry.digest) for m in matches
    ]
    return [listing(computation) if computation else None for computation in shown_computations(view, prints)]


def _explain_no_match(views: list[BuildView], key: Key) -> tuple[list[str], list[str]]:
    """The nearest names, and hints."""
    if key.kind == "hash":
        if len(key.text) < SHORTEST_PREFIX:
            raise Error(f"{key.text} is too short for a hash: give at least {SHORTEST_PREFIX} digits")
        entries = (entry for view in views for entry in view.with_hash_prefix(key.text[:SHORTEST_PREFIX]))
        hint = (
            "up to Paddle 3.2 a hash holds only in the process that logged it; fingerprints hold everywhere"
        )
        return sorted({entry.hash or "" for entry in entries})[:3], [hint]
    if key.kind == "fingerprint":
        return [], next((view.advise(advice.OPS) for view in views if view.totals.without_ops), [])
    if key.text.startswith("fn_"):
        return _nearest_names(views, key.text), ["a counter name holds only in the process that logged it"]
    view = views[-1]
    as_op, as_origin = Filters(ops=[key.text]), Filters(origin=key.text)
    is_origin = not view.entries_where(as_op.conditions()) and view.entries_where(as_origin.conditions())
    search = view.command("list", "--origin" if is_origin else "--op", key.text)
    return _nearest_names(views, key.text), [
        f"a key is a name, hash or fingerprint. To search by op: `{search}`"
    ]


def _nearest_names(views: list[BuildView], name: str) -> list[str]:
    import difflib

    def shared_ends(other: str) -> int:
        ends = ((name, other), (name[::-1], other[::-1]))
        return sum(len(list(takewhile(bool, map(str.__eq__, a, b)))) for a, b in ends)

    names = sorted(set().union(*(view.known_names() for view in views)))
    likely = sorted(names, key=lambda other: (stem_of(other) != stem_of(name), -shared_ends(other)))
    if len(name) > 200:  # difflib is quadratic in the length
        return [other for other in likely[:3] if 2 * shared_ends(other) > len(name)]
    return difflib.get_close_matches(name, likely[:_MAX_COMPARED_NAMES], n=3, cutoff=0.6)
