"""Which kernel did this compile to?"""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Annotated

import typer
from msgspec import Struct

from cinncache import advice
from cinncache.catalog.gaps import dump_hints, no_cache_records
from cinncache.catalog.keys import SHORTEST_PREFIX, ParsedKey, key_for, parse_keys, resolve
from cinncache.catalog.prints import shown_computations
from cinncache.catalog.search import Filters
from cinncache.catalog.views import BuildView
from cinncache.commands.options import AnyBuild, Key, open_sources
from cinncache.errors import Error
from cinncache.ir.computation import YIELD_STORE
from cinncache.ir.listing import listing
from cinncache.ir.names import hash_in, short_name, stem_of
from cinncache.model.matches import Match
from cinncache.output.answers import TableAnswer
from cinncache.output.console import say
from cinncache.output.layout import (
    Table,
    and_more,
    duration,
    fields,
    names_once,
    paragraphs,
    remarks,
    seconds,
    some,
    width,
    wrap,
)
from cinncache.output.results import TableResult, table_for, text_for
from cinncache.public import Internal, public
from cinncache.sources import Store
from cinncache.words import plural

_MAX_COMPARED_NAMES = 300
_MOST_KERNELS = 8
_MOST_MATCHES = 20
_SHORT_NAMES = 120
STATES = {
    "disk": "loaded from the disk cache",
    "earlier": "a cache hit on a compilation before this log starts",
    "unfinished": "its compilation never finished",
}
_Row = tuple[str, str | None]


class Lookup(TableResult, Struct):
    """The answer of `lookup`."""

    keys: Internal[list[str]]
    matches: list[Match] = []
    listings: list[list[str] | None] | None = None  # on request: for each match, its group's ops as lines
    unmatched: list[str] = []  # the keys that matched nothing
    nearest: list[str] = []  # names, if there is no match
    warnings: Internal[list[str]] = []
    advice: Internal[list[str]] = []

    @property
    @public
    def hints(self) -> list[str]:
        return self.warnings + self.advice


def look_up(view: BuildView, key: str, *, ops: bool = False) -> Lookup:
    """Which kernel did this compile to? With `ops`, the result also has `listings`."""
    return look_up_in_all([view], key, ops=ops)


def look_up_in_all(views: list[BuildView], text: str, *, ops: bool = False) -> Lookup:
    """Search the builds, the latest first, for each key in the text."""
    keys = parse_keys(text)
    searchable = [view for view in views if view.totals.entries is not None]
    if not searchable:
        raise no_cache_records(views[-1])
    result = Lookup([key.text for key in keys], listings=[] if ops else None)
    matched: set[ParsedKey] = set()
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
            if any(not match.ops for match in matches):
                result.advice += view.advise(advice.OPS)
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


def _explain_no_match(views: list[BuildView], key: ParsedKey) -> tuple[list[str], list[str]]:
    """The nearest names, and hints."""
    if key.kind == "hash":
        if len(key.text) < SHORTEST_PREFIX:
            raise Error(f"{key.text} is too short for a hash: give at least {SHORTEST_PREFIX} digits")
        entries = (entry for view in views for entry in view.with_hash_prefix(key.text[:SHORTEST_PREFIX]))
        hint = (
            "up to Paddle 3.2 a hash holds only in the process that logged it; fingerprints hold everywhere"
        )
        elsewhere = other_build_hints(views[0], key) if len(views) == 1 else []
        return sorted({entry.hash or "" for entry in entries})[:3], elsewhere or [hint]
    if key.kind == "fingerprint":
        return [], next((view.advise(advice.OPS) for view in views if view.totals.without_ops), [])
    if key.text.startswith("fn_"):
        return _nearest_names(views, key.text), ["a counter name holds only in the process that logged it"]
    view = views[-1]
    if re.fullmatch("0x[0-9a-f]+", key.text):
        return [], [
            "this is an address in memory, which Paddle printed before February 2025, and it names nothing. "
            f"Look up the name of a check instead, or search by op: `{view.command('list')}`"
        ]
    as_op, as_origin = Filters(ops=[key.text]), Filters(origin=key.text)
    is_origin = not view.entries_where(as_op.conditions()) and view.entries_where(as_origin.conditions())
    search = view.command("list", "--origin" if is_origin else "--op", key.text)
    return _nearest_names(views, key.text), [
        f"a key is a name, hash or fingerprint. To search by op: `{search}`"
    ]


def other_build_hints(view: BuildView, key: ParsedKey) -> list[str]:
    """For a hash that this build lacks and a stored one has: its fingerprint, which holds in every build."""
    if key.kind != "hash" or not view.open_catalog:
        return []
    with suppress(Error), view.open_catalog() as others:  # a path needs no catalog
        for other in reversed(others):
            found = {match.fingerprint for match in resolve(other, key)}
            if len(found) == 1 and (fingerprint := found.pop()):
                here = (
                    "this build has it too" if view.with_fingerprint(fingerprint) else "this build lacks it"
                )
                return [
                    f"this hash is one of build {other.name}, and a hash may hold only there. "
                    f"Its fingerprint is {fingerprint}, and {here}"
                ]
    return []


def _nearest_names(views: list[BuildView], name: str) -> list[str]:
    import difflib

    def shared_ends(other: str) -> int:
        ends = ((name, other), (name[::-1], other[::-1]))
        return sum(len(list(takewhile(bool, map(str.__eq__, a, b)))) for a, b in ends)

    names = sorted(set().union(*(view.known_names for view in views)))
    likely = sorted(names, key=lambda other: (stem_of(other) != stem_of(name), -shared_ends(other)))
    if len(name) > 200:  # difflib is quadratic in the length
        return [other for other in likely[:3] if 2 * shared_ends(other) > len(name)]
    return difflib.get_close_matches(name, likely[:_MAX_COMPARED_NAMES], n=3, cutoff=0.6)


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
    key = key_for(view, group.name) if group and group.name and len(view.ranks) < 2 else matches[0].entry.key
    return f"{view.command('repro', key)} -o repro.py"


def role_of(match: Match) -> str | None:
    """How the key relates to the host function."""
    entry = match.entry
    if entry.state in STATES:
        return STATES[entry.state]
    if not match.group or not entry.host_function:
        return None
    if match.group.name == entry.host_function:
        return "compiled for this group"
    if hash_in(entry.host_function) and not (match.group.differs and entry.ops_source != "served"):
        return None
    return "a cache hit: compiled for another group"


def _certainty(match: Match) -> str:
    links = [item for item in match.evidence if item.role not in ("source", "profile", "host module")]
    proof = ", ".join(f"{item} ({item.role})" for item in links or match.evidence)
    if match.by_stem:
        return f"candidate, by the ops in its name only: {proof}"
    if match.certainty == "inferred" and match.host_function:
        return f"inferred, as the first group walked names the host: {proof}"
    return f"{match.certainty}: {proof}"


def _shared_by(match: Match) -> str | None:
    entry = match.entry
    if not entry.served:
        return None
    count = ("" if entry.groups_complete else "at least ") + plural(len(entry.served), "group")
    names = some(entry.groups, 3)
    if not match.group and 0 < len(names) <= _SHORT_NAMES:
        return f"{count}: {names}"
    return count


def _kernel_rows(match: Match) -> list[_Row]:
    """Each kernel's bucket, and below it its name."""
    kernels = match.kernels
    shown = kernels[:_MOST_KERNELS]
    if match.kernel and match.kernel not in shown:
        shown = [match.kernel]
    leaves = match.entry.leaves
    rows: list[_Row] = []
    if leaves > 1:
        rows.append(("leaves", f"{leaves} broadcast leaves, of which one runs for a given input"))
    for kernel in shown:
        doubt = " (a candidate)" if kernel.certainty == "candidate" else ""
        rows += [
            ("kernel", kernel.name),
            ("", f"for {kernel.bucket}{doubt}" + ("   <- this one" if kernel is match.kernel else "")),
        ]
    if len(kernels) > len(shown):
        rows.append(("", f"and {plural(len(kernels) - len(shown), 'more kernel')}; --format json has all"))
    return rows


def match_lines(match: Match, host_label: str, *, show_origin: bool) -> list[str]:
    host, role = match.host_function or "unknown", role_of(match)
    beside = role is not None and len(host) + len(role) + 17 <= width()
    layers = some(match.layers or [], 3)
    return fields(
        [
            (host_label, f"{host}   {role}" if beside else host),
            ("", None if beside else role),
            ("in", f"build {match.build}, process {match.process}" if show_origin else None),
            ("hash", match.hash or "unknown"),
            ("fingerprint", match.fingerprint),
            ("computes", match.description or "unknown"),
            ("layers", f"{layers} (hints: Paddle's labels can be wrong)" if layers else None),
            ("shared by", _shared_by(match)),
            ("launches", f"{match.launches:,}" if match.launches is not None else None),
            ("GPU time", duration(match.total_ns) if match.total_ns is not None else None),
            ("compiled in", None if match.compile_seconds is None else seconds(match.compile_seconds)),
            ("certainty", _certainty(match)),
            *_kernel_rows(match),
        ]
    )


def _listing_lines(match: Match, listing: list[str] | None) -> list[str]:
    if not listing:
        return []
    heading = []
    if match.group and match.group.differs:
        heading = ["  This group's own ops, which the kernel does not compute:"]
    elif match.entry.ops_source == "leaf":
        heading = ["  The ops of its first broadcast leaf, whose shapes are specialised:"]
    rows = (line.partition(": ") for line in listing)
    return heading + [line for label, _, rest in rows for line in wrap(rest, f"  {label:<12}", " " * 16)]


def no_match_lines(key: str, nearest: list[str]) -> list[str]:
    return [
        *wrap(f"Nothing matches {key}"),
        *(["", "Nearest:"] if nearest else []),
        *(f"  {name}" for name in nearest),
    ]


def _equal_answers(matches: list[Match]) -> dict[int, list[Match]]:
    """For the position of each answer that is shown, the equal ones in other builds."""
    first: dict[object, int] = {}
    others: dict[int, list[Match]] = {}
    for position, m in enumerate(matches):
        code = [(kernel.name, kernel is m.kernel) for kernel in m.kernels]
        computes = m.entry.outline.structure if m.entry.outline else None
        answer = (m.host_function or m.hash, computes, m.certainty, role_of(m), m.collision, tuple(code))
        shown = first.setdefault(answer, position)
        if matches[shown].build == m.build:
            others[position] = []
        else:
            others[shown].append(m)
    return others


def _also_in(match: Match, others: list[Match]) -> list[str]:
    builds = list(dict.fromkeys(other.build for other in others))
    if not builds:
        return []
    hashes = ", under other hashes" if any(other.hash != match.hash for other in others) else ""
    names = ", ".join(builds) if len(builds) <= 6 else f"{', '.join(builds[:3])}, ..., {builds[-1]}"
    return fields([("also in", f"{plural(len(builds), 'other build')}{hashes}: {names}")])


@text_for(Lookup)
def text(result: Lookup) -> str:
    if not result.matches:
        return paragraphs(
            no_match_lines(", ".join(result.keys), result.nearest), remarks("hint", result.hints)
        )
    keys = ", ".join(short_name(key) for key in result.keys if key not in result.unmatched)
    blocks = [wrap(f"{keys}: {len(result.matches):,} matches" if len(result.matches) > 1 else keys)]
    answers = list(_equal_answers(result.matches).items())
    for position, others in answers[:_MOST_MATCHES]:
        match = result.matches[position]
        label = "could be" if match.certainty == "candidate" else "runs as"
        blocks.append(match_lines(match, label, show_origin=True) + _also_in(match, others))
        blocks.append(_listing_lines(match, result.listings[position] if result.listings else None))
    blocks.append(and_more(len(answers) - _MOST_MATCHES, "match", "matches"))
    whole = paragraphs(*blocks, remarks("warning", result.warnings), remarks("hint", result.advice))
    return names_once(whole, (match.host_function for match in result.matches))


@table_for(Lookup)
def table(result: Lookup) -> Table:
    rows = [
        (
            m.build,
            m.process,
            m.host_function,
            m.hash,
            m.fingerprint,
            m.certainty,
            " ".join(map(str, m.evidence)),
        )
        for m in result.matches
    ]
    return Table(("build", "process", "host_function", "hash", "fingerprint", "certainty", "evidence"), rows)


def command(
    store: Store,
    key: Key,
    build: AnyBuild = None,
    ops: Annotated[
        bool, typer.Option("--ops", help="Also print the group's ops, with wiring and shapes.")
    ] = False,
) -> TableAnswer:
    """Which kernel did this compile to?

    Exits with 1 if nothing matches.

    \b
    Example:
      cinncache lookup fn_concat_yield_store__0 samples/transformer --ops
    """
    if build is None:
        with store.open() as views:
            result = look_up_in_all(views, key, ops=ops)
    else:
        with open_sources(store, build)[0].open() as view:
            result = look_up(view, key, ops=ops)
    if result.matches:
        say("warning", *(f"nothing matches {other}" for other in result.unmatched))
    return TableAnswer(result, fails=not result.matches)
