"""Did, or could, the cache serve the wrong kernel?"""

from collections import defaultdict
from collections.abc import Hashable
from typing import Literal

from msgspec import Struct

from cinncache import advice
from cinncache.analysis.compare import compare
from cinncache.analysis.gaps import no_cache_records
from cinncache.analysis.prints import load_computations, load_groups
from cinncache.catalog.queries import BuildView
from cinncache.link.model import Entry, Evidence
from cinncache.names.hosts import hash_in
from cinncache.pir.computation import normalise
from cinncache.pir.groups import Group


class Finding(Struct, frozen=True):
    kind: Literal["collision", "would-collide", "unfinished", "incomplete-cache"]
    fusion_hash: str | None
    groups: list[str]
    message: str
    details: list[str]
    evidence: list[Evidence]


class Audit(Struct, frozen=True):
    findings: list[Finding]
    compared: int  # groups whose ops could be compared
    hints: list[str]


def audit_build(view: BuildView) -> Audit:
    overview = view.overview
    logged = [entry for entry in view.all_entries if entry.state != "seen"]
    if not logged and not any(item.kind == "cache" for item in overview.inputs):
        raise no_cache_records(view)
    findings = [_collision(view, entry) for entry in logged if entry.is_collision]
    findings += _would_collide(view, [entry for entry in logged if entry.cache_off and entry.digest])
    findings += [_unfinished(entry) for entry in logged if entry.state == "unfinished"]
    for fault in overview.cache_faults:
        message = (
            f"{fault.folder} has cinn_cache.so, so CINN takes it as a hit, but its cinn_cache.meta "
            f"{fault.problem}. Delete the folder to have it compiled again."
        )
        findings.append(
            Finding(
                "incomplete-cache", fault.fusion_hash, [], message, [], [Evidence(fault.folder, 1, "folder")]
            )
        )

    compared = sum(
        bool(entry.digest) if entry.cache_off else sum(bool(g.digest) for g in entry.groups)
        for entry in logged
    )
    printed = [entry for entry in logged if any(group.evidence.role == "group" for group in entry.groups)]
    unread = sum(not group.digest for entry in printed for group in entry.groups)
    unread += sum(entry.cache_off and not entry.digest and not entry.groups for entry in logged)
    hints = []
    if not logged:
        hints.append(f"only the disk cache's folders were audited; for collisions, {advice.CACHE_RECORDS}")
    elif len(printed) + sum(entry.cache_off for entry in logged) < len(logged):
        hints.append(f"this log does not print its cache hits, so none could be audited; {advice.CACHE_OFF}")
    if unread:
        hints.append(
            f"{unread:,} groups could not be audited: their records are cut, or their ops were not logged"
        )
    return Audit(findings, compared, hints)


def _collision(view: BuildView, entry: Entry) -> Finding:
    distinct = {group.fingerprint: group for group in reversed(entry.groups) if group.digest}
    first, *others = sorted(
        distinct.values(), key=lambda g: (g.fingerprint != entry.fingerprint, g.evidence.line)
    )
    computations = load_computations(view, (group.digest for group in distinct.values()))
    details = [
        difference.text
        for group in others
        for difference in compare(computations[first.digest or ""], computations[group.digest or ""])
    ]
    wrong = [
        g.name or str(g.evidence) for g in entry.groups if g.digest and g.fingerprint != first.fingerprint
    ]
    message = f"{', '.join(wrong)} ran the kernel of {entry.title}, but computes something else"
    evidence = [group.evidence for group in entry.groups]
    evidence += [item for item in entry.evidence if item.role == "insert"]
    return Finding("collision", entry.fusion_hash, entry.group_names, message, details, evidence)


def _hash_ingredients(group: Group) -> Hashable:
    """What CINN's hash mixes. Left out: which input feeds an operand, and which result of an op does."""
    producers = {value: position for position, op in enumerate(group.ops) for value in op.results}
    inputs = {
        value: tensor
        for op in group.ops
        for value, tensor in zip(op.operands, op.operand_types, strict=True)
        if value not in producers
    }
    ops = tuple(
        (
            op.name,
            tuple((tensor.dtype, tensor.static_dims) for tensor in (*op.operand_types, *op.result_types)),
            tuple(value for _, value in op.attributes),
            tuple(map(producers.get, op.operands)),
        )
        for op in group.ops
    )
    return ops, tuple(map(producers.get, group.outputs or ())), tuple(inputs.values())


def _would_collide(view: BuildView, entries: list[Entry]) -> list[Finding]:
    groups = load_groups(view, (entry.digest for entry in entries))
    ingredients = {digest: _hash_ingredients(group) for digest, group in groups.items()}
    alike: defaultdict[Hashable, list[Entry]] = defaultdict(list)
    for entry in entries:
        # The builds that state a group's outputs, and are older than 3.3, also hash its program.
        hashes_program = groups[entry.digest or ""].outputs is not None and not hash_in(entry.title)
        cache = (entry.process, entry.thread, entry.program if hashes_program else None)
        alike[cache, ingredients[entry.digest or ""]].append(entry)
    findings = []
    for members in alike.values():
        first, *others = {entry.fingerprint: entry for entry in reversed(members)}.values()
        if not others:
            continue
        first, *others = sorted([first, *others], key=lambda entry: entry.evidence[0].line)
        computation = normalise(groups[first.digest or ""])
        details = [
            d.text for entry in others for d in compare(computation, normalise(groups[entry.digest or ""]))
        ]
        names = [next(iter(entry.group_names), entry.title) for entry in members]
        message = (
            "CINN's hash cannot tell these groups apart: with the cache on, one would run the other's kernel"
        )
        evidence = [
            item
            for entry in members
            for item in entry.evidence
            if item.role in ("compiled group", "lowering")
        ]
        findings.append(Finding("would-collide", None, names, message, details, evidence))
    return findings


def _unfinished(entry: Entry) -> Finding:
    message = (
        f"{entry.title} began to compile and no result was inserted: a crash, or the process is still running"
    )
    return Finding("unfinished", entry.fusion_hash, entry.group_names, message, [], entry.evidence)
