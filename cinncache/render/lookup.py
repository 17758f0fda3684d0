"""`lookup`, and a match as `accuracy` shows it too. No name is shortened here."""

from cinncache.analysis.keys import Match
from cinncache.analysis.lookup import Lookup
from cinncache.link.model import Kernel
from cinncache.names.buckets import bucket_of
from cinncache.names.hosts import hash_in, split_leaf
from cinncache.render.formats import Document, entry_json, evidence_json
from cinncache.render.layout import Table, duration, fields, paragraphs, plural, remarks, some, width, wrap

_MOST_KERNELS = 12
STATES = {
    "disk": "loaded from the disk cache",
    "earlier": "a cache hit on a compilation before this log starts",
    "unfinished": "its compilation never finished",
}


def match_json(match: Match) -> Document:
    return entry_json(match.entry) | {
        "evidence": evidence_json(match.evidence),
        "certainty": match.certainty,
        "collision": match.entry.is_collision,
    }


def bucket_phrase(kernel: Kernel) -> str:
    leaf = split_leaf(kernel.owner)[1]
    return (f"leaf {leaf}: " if leaf else "") + bucket_of(kernel.name).phrase


def role_of(match: Match) -> str | None:
    """How the key relates to the host function."""
    entry = match.entry
    if entry.state in STATES:
        return STATES[entry.state]
    if not match.group or not entry.host_function:
        return None
    if match.group.name == entry.host_function:
        return "compiled for this group"
    return None if hash_in(entry.host_function) else "a cache hit: compiled for another group"


def _certainty(match: Match) -> str:
    links = [item for item in match.evidence if item.role not in ("source", "profile")] or match.evidence
    proof = ", ".join(f"{item['file']}:{item['line']} ({item['role']})" for item in evidence_json(links))
    if match.by_stem:
        return f"candidate, by the ops in its name only: {proof}"
    if match.certainty == "inferred" and match.entry.host_function:
        return f"inferred, as the first group walked names the host: {proof}"
    return f"{match.certainty}: {proof}"


def match_lines(match: Match, host_label: str, *, show_origin: bool) -> list[str]:
    entry = match.entry
    names = entry.group_names if not match.group else []
    count = plural(len(entry.groups), "group")
    shared = count if entry.names_complete else f"at least {count}" if entry.groups else None
    host, role = entry.host_function or "unknown", role_of(match)
    beside = role is not None and len(host) + len(role) + 17 <= width()
    rows = [
        (host_label, f"{host}   {role}" if beside else host),
        ("", None if beside else role),
        ("in", f"build {entry.build}, process {entry.process}" if show_origin else None),
        ("hash", entry.fusion_hash or "unknown"),
        ("fingerprint", entry.fingerprint),
        ("computes", match.computes or "unknown"),
        ("shared by", f"{shared}: {some(names, 3)}" if names else shared),
        ("launches", f"{entry.launches:,}" if entry.launches is not None else None),
        ("GPU time", duration(entry.total_ns) if entry.total_ns is not None else None),
        ("certainty", _certainty(match)),
    ]
    for number, kernel in enumerate(entry.kernels[:_MOST_KERNELS]):
        bucket = bucket_phrase(kernel)
        rows.append(
            ("" if number else "kernels", bucket + ("   <- this one" if kernel.name == match.kernel else ""))
        )
    if len(entry.kernels) > _MOST_KERNELS:
        rows.append(("", f"and {len(entry.kernels) - _MOST_KERNELS} more"))
    return fields(rows)


def no_match_lines(key: str, nearest: list[str]) -> list[str]:
    return [
        *wrap(f"Nothing matches {key}"),
        *(["", "Nearest:"] if nearest else []),
        *(f"  {name}" for name in nearest),
    ]


def text(result: Lookup) -> str:
    keys = ", ".join(key.text for key in result.keys)
    if not result.matches:
        return paragraphs(no_match_lines(keys, result.nearest), remarks("hint", result.hints))
    several = len(result.matches) > 1
    heading = f"{keys}: {plural(len(result.matches), 'match', 'matches')}" if several else keys
    return paragraphs(
        wrap(heading),
        *(
            match_lines(match, "could be" if match.certainty == "candidate" else "runs as", show_origin=True)
            for match in result.matches
        ),
        remarks("warning", result.warnings),
        remarks("hint", result.hints),
    )


def document(result: Lookup) -> Document:
    matches = [match_json(match) for match in result.matches]
    return {"matches": matches, "nearest": result.nearest, "hints": result.warnings + result.hints}


def table(result: Lookup) -> Table:
    rows = [
        (
            *(
                m.entry.build,
                m.entry.process,
                m.entry.host_function,
                m.entry.fusion_hash,
                m.entry.fingerprint,
            ),
            *(m.certainty, " ".join(map(str, m.evidence))),
        )
        for m in result.matches
    ]
    return Table(("build", "process", "host_function", "hash", "fingerprint", "certainty", "evidence"), rows)
