"""`lookup`, and a match as `accuracy` shows it too. No name is shortened here."""

from cinncache.analysis.lookup.answer import Lookup
from cinncache.model.matches import Match
from cinncache.names.hosts import hash_in
from cinncache.render.layout import (
    Table,
    duration,
    fields,
    paragraphs,
    remarks,
    seconds,
    some,
    width,
    wrap,
)
from cinncache.words import plural

_MOST_KERNELS = 8
_SHORT_NAMES = 120
STATES = {
    "disk": "loaded from the disk cache",
    "earlier": "a cache hit on a compilation before this log starts",
    "unfinished": "its compilation never finished",
}
_Row = tuple[str, str | None]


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
    return f"{count}: {names}" if not match.group and 0 < len(names) <= _SHORT_NAMES else count


def _kernel_rows(match: Match) -> list[_Row]:
    """Each kernel's bucket, and below it its name."""
    kernels = match.kernels
    shown = kernels[:_MOST_KERNELS]
    if match.kernel and match.kernel not in shown:
        shown = [match.kernel]
    leaves = len({kernel.leaf for kernel in kernels})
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


def text(result: Lookup) -> str:
    if not result.matches:
        return paragraphs(
            no_match_lines(", ".join(result.keys), result.nearest), remarks("hint", result.hints)
        )
    keys = ", ".join(key for key in result.keys if key not in result.unmatched)
    blocks = [wrap(f"{keys}: {len(result.matches):,} matches" if len(result.matches) > 1 else keys)]
    for position, others in _equal_answers(result.matches).items():
        match = result.matches[position]
        label = "could be" if match.certainty == "candidate" else "runs as"
        blocks.append(match_lines(match, label, show_origin=True) + _also_in(match, others))
        blocks.append(_listing_lines(match, result.listings[position] if result.listings else None))
    return paragraphs(*blocks, remarks("warning", result.warnings), remarks("hint", result.advice))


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
