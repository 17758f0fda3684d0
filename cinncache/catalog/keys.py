"""What a user typed or pasted, to the entries that it resolves to."""

import re
from typing import Literal

from msgspec import Struct

from cinncache.catalog.views import BuildView
from cinncache.errors import Error
from cinncache.ir.names import parse_kernel_name, short_name
from cinncache.model.matches import Match, entries_of_host, resolve_name

SHORTEST_PREFIX = 6
_MAX_KEYS = 50

_Kind = Literal["name", "hash", "fingerprint"]
# Pasted text may hold several kinds of key. The first pattern that matches says which is meant.
_PATTERNS: list[tuple[_Kind, str]] = [
    ("name", r"kernel name (fn_\w*(?:\.\.\.\w+)?)"),
    ("hash", r"(?:FusionInfo - |hashKey is )([0-9]{1,20})\b"),
    ("name", r"(?<![A-Za-z0-9_])(fn_(?!name\b)\w+(?:\.\.\.\w+)?)"),
    ("name", r"kernel_info:\((0x[0-9a-f]+)\)"),
    ("fingerprint", r"\b(fp[0-9]+-[0-9a-f]{16})\b"),
    ("hash", r"^\s*([0-9]{1,20})\s*$"),
    ("hash", r"(?<![0-9.])([0-9]{11,20})(?![0-9])"),
    ("hash", r"(?<![\w.])([0-9]{6,10})(?!\w)"),
    ("name", r"^\s*(\S+)\s*$"),
]
_NOISE = r"\ufeff|\u200b|\x1b\[[0-9;]*m"


class ParsedKey(Struct, frozen=True):
    kind: _Kind
    text: str


def parse_keys(text: str) -> list[ParsedKey]:
    """The keys in what a user typed or pasted."""
    text = re.sub(_NOISE, "", text.encode(errors="replace").decode())
    for kind, pattern in _PATTERNS:
        if found := re.findall(pattern, text, re.ASCII):
            return [ParsedKey(kind, value) for value in dict.fromkeys(found)][:_MAX_KEYS]
    raise Error(
        f"no key in {text.strip()[:80]!r}",
        "a key is a fusion hash, a fingerprint, or the name of a group, host function or kernel (fn_...)",
    )


def resolve(view: BuildView, key: ParsedKey) -> list[Match]:
    if key.kind == "hash":
        return _by_hash(view, key.text)
    if key.kind == "fingerprint":
        return [Match(entry, "exact") for entry in view.with_fingerprint(key.text)]
    names = _whole_names(view, key.text) if "..." in key.text else [key.text]
    matches = [match for name in names for match in _by_kernel(view, name) or resolve_name(view, name)]
    for match in matches if len(names) > 1 else ():
        match.start = "candidate"
    return matches


def _whole_names(view: BuildView, shortened: str) -> list[str]:
    start, _, end = shortened.partition("...")
    return sorted(
        name for name in view.known_names if name.startswith(start) and name[len(start) :].endswith(end)
    )


def key_for(view: BuildView, name: str) -> str:
    """What to type for this name: it is shortened if it is long, and no other starts and ends as it does."""
    short = short_name(name)
    return short if short != name and _whole_names(view, short) == [name] else name


def _by_hash(view: BuildView, digits: str) -> list[Match]:
    entries = view.with_hash(digits)
    if not entries and len(digits) >= SHORTEST_PREFIX:
        entries = view.with_hash_prefix(digits)
    several = len({entry.hash for entry in entries}) > 1
    return [Match(entry, "candidate" if several else "exact") for entry in entries]


def _by_kernel(view: BuildView, name: str) -> list[Match]:
    name = name.removesuffix("_ptr_")
    parsed = parse_kernel_name(name)
    if not parsed:
        return []
    holders = view.with_kernel(name)
    hosts = [entry for owner in parsed.owners for entry in entries_of_host(view, owner)]
    # A process whose own kernels are known, and lack this one, did not compile it.
    others = [entry for entry in hosts if entry.contested or not entry.kernels or not holders]
    return [
        Match(
            entry,
            "candidate" if entry.contested else "exact",
            kernel=next((kernel for kernel in entry.kernels if kernel.name == name), None),
        )
        for entry in {entry.id: entry for entry in (*others, *holders)}.values()
    ]
