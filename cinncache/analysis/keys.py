"""What a user typed or pasted, to the entries that it resolves to."""

import re
from collections.abc import Collection
from typing import Literal

from msgspec import Struct

from cinncache.catalog.queries import BuildView
from cinncache.errors import CannotAnswerError
from cinncache.link.model import Certainty, Entry, Evidence, GroupUse, weakest
from cinncache.names.hosts import hash_in, split_leaf, stem_of, without_companion
from cinncache.names.kernels import parse_kernel_name

SHORTEST_PREFIX = 6
_MAX_KEYS = 50

_Kind = Literal["name", "hash", "fingerprint"]
# Pasted text may hold several kinds of key. The first pattern that matches says which is meant.
_PATTERNS: list[tuple[_Kind, str]] = [
    ("name", r"kernel name (fn_\w*)"),
    ("hash", r"(?:FusionInfo - |hashKey is )([0-9]{1,20})\b"),
    ("name", r"(?<![A-Za-z0-9_])(fn_(?!name\b)\w+)"),
    ("fingerprint", r"\b(fp[0-9]+-[0-9a-f]{16})\b"),
    ("hash", r"^\s*([0-9]{1,20})\s*$"),
    ("hash", r"(?<![0-9.])([0-9]{11,20})(?![0-9])"),
    ("hash", r"(?<![\w.])([0-9]{6,10})(?!\w)"),
    ("name", r"^\s*(\S+)\s*$"),
]
_NOISE = r"\ufeff|\u200b|\x1b\[[0-9;]*m"


class Key(Struct, frozen=True):
    kind: _Kind
    text: str


class Match(Struct):
    entry: Entry
    certainty: Certainty
    evidence: list[Evidence]
    group: GroupUse | None = None  # the one that the key names
    kernel: str | None = None  # likewise
    leaf: str | None = None  # likewise
    by_stem: bool = False  # nothing but the ops in the name points to this entry
    computes: str | None = None


def parse_keys(text: str) -> list[Key]:
    text = re.sub(_NOISE, "", text.encode(errors="replace").decode())
    for kind, pattern in _PATTERNS:
        if found := re.findall(pattern, text, re.ASCII):
            return [Key(kind, value) for value in dict.fromkeys(found)][:_MAX_KEYS]
    raise CannotAnswerError(
        f"no key in {text.strip()[:80]!r}",
        "a key is a fusion hash, a fingerprint, or the name of a group, host function or kernel (fn_...)",
    )


def resolve(view: BuildView, key: Key, processes: Collection[str] | None = None) -> list[Match]:
    if key.kind == "hash":
        matches = _by_hash(view, key.text)
    elif key.kind == "fingerprint":
        matches = [_match(entry) for entry in view.with_fingerprint(key.text)]
    else:
        matches = _by_kernel(view, key.text) or _by_name(view, key.text)
    return [match for match in matches if processes is None or match.entry.process in processes]


def _match(entry: Entry, certainty: Certainty = "exact", group: GroupUse | None = None) -> Match:
    evidence = list(entry.evidence)
    if group:
        evidence = [
            item for item in evidence if str(item) != str(group.evidence) and item.line != group.kernel_line
        ]
        call = [Evidence(group.evidence.file, group.kernel_line, "jit_kernel")] if group.kernel_line else []
        evidence = [group.evidence, *call, *evidence]
    held_apart = entry.contested and entry.state == "seen" and bool(entry.kernels)
    return Match(entry, "candidate" if held_apart else weakest(certainty, entry.certainty), evidence, group)


def _by_hash(view: BuildView, digits: str) -> list[Match]:
    entries = view.with_hash(digits)
    if not entries and len(digits) >= SHORTEST_PREFIX:
        entries = view.with_hash_prefix(digits)
    several = len({entry.fusion_hash for entry in entries}) > 1
    return [_match(entry, "candidate" if several else "exact") for entry in entries]


def _by_kernel(view: BuildView, name: str) -> list[Match]:
    name = name.removesuffix("_ptr_")
    parsed = parse_kernel_name(name)
    if not parsed:
        return []
    holders = view.with_kernel(name)
    hosts = [entry for owner in parsed.owners for entry in _by_host(view, owner)]
    # A process whose own kernels are known, and lack this one, did not compile it.
    others = [entry for entry in hosts if entry.contested or not entry.kernels or not holders]
    entries = {
        (entry.process, entry.fusion_hash, entry.host_function): entry for entry in (*others, *holders)
    }
    matches = [_match(entry, "candidate" if entry.contested else "exact") for entry in entries.values()]
    for match in matches:
        match.kernel = name
    return matches


def _by_host(view: BuildView, name: str) -> list[Entry]:
    entries = view.with_host(name) or view.with_host(split_leaf(name)[0])
    if not entries and (fusion_hash := hash_in(name)):
        return [entry for entry in view.with_hash(fusion_hash) if not entry.host_function]
    return entries


def _by_name(view: BuildView, typed: str) -> list[Match]:
    name = without_companion(typed)
    matches = [
        _match(entry, group=next(group for group in entry.groups if group.name == name))
        for entry in view.with_group(name)
    ]
    settled = {match.entry.process for match in matches}
    for entry in _by_host(view, name):
        if entry.process not in settled:
            matches.append(_match(entry))
            matches[-1].leaf = name if split_leaf(name)[1] and name != entry.host_function else None
    if hash_in(name) or name != typed or split_leaf(name)[1] or parse_kernel_name(name):
        return matches
    # Where no record says which groups an entry served, any with these ops may have served this one.
    settled = {match.entry.process for match in matches}
    for entry in view.with_stem(stem_of(name)):
        only_an_artefact = entry.state == "seen" and bool(settled)
        is_its_leaf = split_leaf(entry.title)[0] == name  # early builds cache each leaf by itself
        may_have_served = is_its_leaf or not (entry.names_complete or only_an_artefact)
        if entry.process not in settled and may_have_served:
            matches.append(_match(entry, "candidate"))
            matches[-1].by_stem = True
    return matches
