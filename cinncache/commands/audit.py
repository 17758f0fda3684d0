"""Did, or could, the cache serve the wrong kernel?"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Annotated

from msgspec import Struct

from cinncache import advice
from cinncache.catalog.gaps import no_cache_records
from cinncache.catalog.prints import load_computations, load_groups
from cinncache.catalog.views import BuildView
from cinncache.commands.lookup import repro_command
from cinncache.compare.differences import compare, compare_output_order
from cinncache.ir.computation import Computation, normalise
from cinncache.ir.groups import Group
from cinncache.ir.names import hash_in
from cinncache.model.builds import CacheFault
from cinncache.model.entries import Entry
from cinncache.model.links import Evidence, each_line_once
from cinncache.model.matches import Match
from cinncache.model.problems import Kind, Problem
from cinncache.output.answers import TableAnswer
from cinncache.output.layout import Table, fields, paragraphs, remarks, some, wrap
from cinncache.public import Internal, Shows, View, public
from cinncache.words import plural

_STAGES = {
    "waiting": "had not begun to compile",
    "begun": "was being compiled",
    "done": "was compiled, and not yet inserted,",
    None: "had no result yet",
}


class Finding(View):
    problem: Annotated[Problem, Shows("kind", "evidence")]
    hash: str | None
    groups: list[str]

    @property
    def headline(self) -> str:
        return self.problem.message or ""

    @property
    def entries(self) -> list[Entry]:
        return [match.entry for match in self.problem.matches]

    @property
    @public
    def description(self) -> str | None:
        """Of what the groups compute."""
        return self.entries[0].description if self.entries else None

    @property
    @public
    def details(self) -> list[str]:
        return self.problem.notes

    @property
    @public
    def message(self) -> str:
        if self.details:
            return f"{self.headline} ({'; '.join(self.details)})"
        return self.headline


def _problem(
    kind: Kind, message: str, evidence: list[Evidence], entries: list[Entry], details: Iterable[str] = ()
) -> Problem:
    matches = [Match(entry, "exact", ends_at_entry=True) for entry in entries]
    return Problem(kind, evidence, [entries[0].process], True, matches, message=message, notes=list(details))


class Audit(Struct, frozen=True):
    """The answer of `audit`."""

    findings: list[Finding]
    compared: Internal[int]  # groups whose ops could be compared
    hints: list[str]
    repro: Internal[str | None]  # the command for the first collision


def audit_build(view: BuildView) -> Audit:
    """What is wrong with a build's cache, as far as its inputs show."""
    logged = [
        e for e in view.all_entries if e.state != "seen" or (e.host_function and e.outline and e.served)
    ]
    if not logged and not any(item.kind == "cache" for item in view.inputs):
        raise no_cache_records(view)
    findings = [_collision(view, entry) for entry in logged if entry.is_collision]
    findings += _would_collide(
        view, [e for e in logged if e.cache_off and e.outline and e.outline.form != "region"]
    )
    findings += _unfinished(view)
    findings += map(_incomplete_cache, view.remarks.cache_faults)
    # For each group that the log shows, whether it shows its ops.
    shown = [bool(e.outline) for e in logged if e.cache_off]
    shown += [
        bool(g.own_print) for e in logged if not e.cache_off for g in e.served if g.has_record or g.region
    ]
    repro = repro_command(view, [Match(entry, "exact") for entry in logged if entry.is_collision][:1])
    return Audit(findings, sum(shown), _hints(view, logged, shown.count(False)), repro)


def _hints(view: BuildView, logged: list[Entry], unread: int) -> list[str]:
    hints = []
    if not logged:
        hints += view.advise(advice.CACHE_RECORDS, "only the disk cache's folders were audited")
    elif view.totals.hits != 0 and not all(entry.groups_complete or entry.cache_off for entry in logged):
        hints += view.advise(advice.CACHE_OFF, "this log does not show the ops of every cache hit")
        hints += view.advise(advice.CACHE_HITS)
    if unread:
        problem = (
            f"{plural(unread, 'group')} could not be audited: a record is cut, or the ops were not logged"
        )
        hints += view.advise(advice.OPS, problem)
    return hints


def collision_details(compiled: Computation, colliding: Computation) -> list[str]:
    return [
        difference.text
        for difference in compare(compiled, colliding) or compare_output_order(compiled, colliding)
    ]


def _collision(view: BuildView, entry: Entry) -> Finding:
    colliding = [group for group in entry.served if group.differs]
    digests = list(dict.fromkeys(group.own_print or "" for group in colliding))
    computations = load_computations(view, [entry.digest, *digests])
    compiled = computations[entry.digest or ""]
    details = [text for digest in digests for text in collision_details(compiled, computations[digest])]
    who = ", ".join(group.title for group in colliding)
    if entry.ops_source == "served":
        headline = (
            f"groups that compute different things share the kernel of {entry.title}; "
            "the log does not show which of them it was compiled for"
        )
    else:
        headline = f"{who} ran the kernel of {entry.title}, but computes something else"
    evidence = [item for group in entry.served for item in group.link.evidence]
    evidence += [item for item in entry.evidence if item.role in ("lowering", "insert")]
    problem = _problem("collision", headline, each_line_once(evidence), [entry], dict.fromkeys(details))
    return Finding(problem, entry.hash, entry.groups)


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
        names = [next(iter(entry.groups), entry.title) for entry in members]
        message = (
            "CINN's hash cannot tell these groups apart: with the cache on, one would run the other's kernel"
        )
        evidence = [
            item
            for entry in members
            for item in entry.evidence
            if item.role in ("compiled group", "lowering")
        ]
        findings.append(Finding(_problem("would-collide", message, evidence, members, details), None, names))
    return findings


def _unfinished(view: BuildView) -> list[Finding]:
    ended = {rank.label for rank in view.ranks if rank.was_ended}
    errors: defaultdict[str, list[Problem]] = defaultdict(list)
    for failure in view.failures:
        for process in failure.processes:
            errors[process].append(failure)
    blames = {m.entry.id: (f, m.certainty) for f in view.failures if f.kind == "compile" for m in f.matches}
    findings = []
    for entry in sorted(view.unfinished_entries(), key=lambda entry: entry.id not in blames):
        later = [f for f in errors[entry.process] if not _is_above(f.evidence[0], entry.evidence[0])]
        cause, certainty = blames.get(entry.id, (next(iter(later), None), None))
        if certainty:
            what = (
                "may be the group that failed to compile" if certainty == "candidate" else "failed to compile"
            )
        elif entry.process in ended:
            cause, what = None, "was waiting for its kernel when the launcher ended this rank"
        elif cause:
            what = f"{_STAGES[entry.stage]} when the process had an error"
        else:
            what = f"{_STAGES[entry.stage]} where the log ends: the process was killed, or is still running"
        headline = f"{entry.short_title} {what}" + (f": {cause.headline}" if cause else "")
        evidence = entry.evidence + (cause.evidence[:1] if cause else [])
        findings.append(
            Finding(_problem("unfinished", headline, evidence, [entry]), entry.hash, entry.groups)
        )
    return findings


def _is_above(one: Evidence, other: Evidence) -> bool:
    return one.file == other.file and one.line < other.line


def _incomplete_cache(fault: CacheFault) -> Finding:
    message = (
        f"{fault.folder} has cinn_cache.so, so CINN takes it as a hit, but its cinn_cache.meta "
        f"{fault.problem}. Delete the folder to have it compiled again."
    )
    problem = Problem("incomplete-cache", [Evidence(fault.folder, 1, "folder")], message=message)
    return Finding(problem, fault.fusion_hash, [])


def text(result: Audit) -> str:
    count = plural(len(result.findings), "finding") if result.findings else "No findings"
    blocks = [
        wrap(finding.headline, f"{finding.kind}: ", "  ")
        + fields(
            [
                ("hash", finding.hash),
                ("computes", finding.description),
                ("groups", some(finding.groups, 8) or None),
                *(("" if number else "differs", detail) for number, detail in enumerate(finding.details)),
                ("evidence", some([f"{item} ({item.role})" for item in finding.evidence], 8)),
            ]
        )
        for finding in result.findings
    ]
    heading = f"{count}; the ops of {plural(result.compared, 'group')} were checked for collisions."
    if not result.compared:
        heading = f"{count}, but the inputs show no group that could be checked for a collision."
    return paragraphs(
        [heading], *blocks, remarks("hint", result.hints), [f"repro: {result.repro}"] if result.repro else []
    )


def table(result: Audit) -> Table:
    rows = [
        (
            f.kind,
            f.hash,
            " ".join(f.groups),
            f.headline,
            "; ".join(f.details),
            " ".join(map(str, f.evidence)),
        )
        for f in result.findings
    ]
    return Table(("kind", "hash", "groups", "message", "details", "evidence"), rows)


def command(view: BuildView) -> TableAnswer:
    """Did, or could, the cache serve the wrong kernel?

    Exits with 1 if there are findings.

    \b
    Example:
      cinncache audit samples/collision.log.xz
    """
    result = audit_build(view)
    return TableAnswer(result, text, table, fails=bool(result.findings))
