"""Did, or could, the cache serve the wrong kernel?"""

from collections import defaultdict
from collections.abc import Hashable
from functools import partial
from typing import Annotated

from msgspec import Struct

from cinncache import advice
from cinncache.catalog.gaps import no_cache_records
from cinncache.catalog.prints import load_computations, load_groups
from cinncache.catalog.views import BuildView
from cinncache.commands.lookup import repro_command
from cinncache.errors import Error
from cinncache.health import faults
from cinncache.ir.computation import normalise
from cinncache.ir.differences import compare
from cinncache.ir.groups import Group
from cinncache.ir.names import hash_in
from cinncache.model.entries import Entry
from cinncache.model.matches import Match
from cinncache.model.problems import Problem
from cinncache.output.answers import TableAnswer
from cinncache.output.layout import Table, and_more, fields, names_once, paragraphs, remarks, some, wrap
from cinncache.output.results import TableResult, table_for, text_for
from cinncache.public import Internal, Shows, View, public
from cinncache.words import plural

_MOST_FINDINGS = 20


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


class Audit(TableResult, Struct, frozen=True):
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
    load = partial(load_computations, view)
    findings = [
        Finding(faults.collision(entry, load), entry.hash, entry.groups)
        for entry in logged
        if entry.is_collision
    ]
    findings += _would_collide(
        view, [e for e in logged if e.cache_off and e.outline and e.outline.form != "region"]
    )
    findings += _unfinished(view)
    findings += [Finding(faults.incomplete_cache(f), f.fusion_hash, []) for f in view.remarks.cache_faults]
    # For each group that the log shows, whether it shows its ops.
    shown = [bool(e.outline) for e in logged if e.cache_off]
    shown += [
        bool(g.own_print) for e in logged if not e.cache_off for g in e.served if g.has_record or g.region
    ]
    repro = repro_command(view, [Match(entry, "exact") for entry in logged if entry.is_collision][:1])
    hints = _hints(view, logged, shown.count(False))
    if logged and not (findings or view.totals.compared_hits) and view.totals.has_unchecked_hits:
        hits = "has cache hits" if view.totals.hits else "may have cache hits"
        raise Error(f"{view.reference} {hits}, and none could be checked for a collision", *hints)
    return Audit(findings, sum(shown), hints, repro)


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
        findings.append(
            Finding(faults.problem_in(members, "would-collide", message, evidence, details), None, names)
        )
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
        later = [f for f in errors[entry.process] if not faults.is_above(f.evidence[0], entry.evidence[0])]
        cause, certainty = blames.get(entry.id, (next(iter(later), None), None))
        if certainty:
            what = (
                "may be the group that failed to compile" if certainty == "candidate" else "failed to compile"
            )
        elif entry.process in ended:
            cause, what = None, "was waiting for its kernel when the launcher ended this rank"
        elif cause:
            what = f"{faults.STAGES[entry.stage]} when the process had an error"
        else:
            what = f"{faults.STAGES[entry.stage]} {faults.KILLED}"
        headline = f"{entry.short_title} {what}" + (f": {cause.headline}" if cause else "")
        evidence = entry.evidence + (cause.evidence[:1] if cause else [])
        findings.append(
            Finding(faults.problem_in([entry], "unfinished", headline, evidence), entry.hash, entry.groups)
        )
    return findings


@text_for(Audit)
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
        for finding in result.findings[:_MOST_FINDINGS]
    ]
    blocks.append(and_more(len(result.findings) - _MOST_FINDINGS, "finding"))
    heading = f"{count}; the ops of {plural(result.compared, 'group')} were checked for collisions."
    if not result.compared:
        heading = f"{count}, but the inputs show no group that could be checked for a collision."
    repro = [f"repro: {result.repro}"] if result.repro else []
    return names_once(paragraphs([heading], *blocks, remarks("hint", result.hints), repro))


@table_for(Audit)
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

    Exits with 1 if there are findings, and with 2 if no cache hit could be checked.

    \b
    Example:
      cinncache audit samples/collision.log.xz
    """
    result = audit_build(view)
    return TableAnswer(result, fails=bool(result.findings))
