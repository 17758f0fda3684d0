"""Why was this compiled again?"""

import re
from collections import defaultdict

from msgspec import Struct

from cinncache import advice
from cinncache.catalog.gaps import require_entries
from cinncache.catalog.prints import load_computations
from cinncache.catalog.views import BuildView
from cinncache.commands.misses.savings import Miss, disk_cache, dynamic_dims, wasted_compilations
from cinncache.commands.options import Limit
from cinncache.compare.generated import code_features, compare_generated, generated_of
from cinncache.compare.pairing import Neighbours, Traits
from cinncache.errors import Error
from cinncache.ir.computation import YIELD_STORE, Computation
from cinncache.ir.differences import (
    Difference,
    compare,
    compare_output_order,
    compare_unfingerprinted,
    kinds_of,
)
from cinncache.ir.forms import states_outputs
from cinncache.ir.names import hash_in, stem_in_any_era
from cinncache.model.builds import sum_seconds
from cinncache.model.entries import Entry
from cinncache.output.answers import TableAnswer
from cinncache.output.layout import (
    Table,
    columns,
    head,
    labelled,
    paragraphs,
    past_limit,
    remarks,
    seconds,
    shorten,
    width,
    wrap,
)
from cinncache.output.results import TableResult, table_for, text_for
from cinncache.public import Internal, public
from cinncache.words import plural

_FULLY_COMPARED = 4
_SAME_CODE = Difference(
    "identical", "the code is the same, and why it was compiled again is unknown without the ops"
)
_FLOAT_ATTRIBUTES = frozenset({"scale", "bias", "value", "epsilon", "y", "min", "max"})
_FLOAT = re.compile(r"[0-9]\.[0-9]|[0-9]e[-+][0-9]")
_MOST_DETAILS = 6
_MISSES_IN_TEXT = 8


class Misses(TableResult, Struct, frozen=True):
    """The answer of `misses`."""

    compilations: int  # whose ops or code are known
    found: Internal[list[Miss]]  # the most costly first
    limit: Internal[int | None]
    causes: dict[str, int]  # the most costly first; without times, the most frequent
    seconds: dict[str, float | None]  # for each cause, the sum over its compilations
    savings: list[str]
    hints: list[str]

    @property
    @public
    def misses(self) -> list[Miss]:
        return head(self.found, self.limit)

    @property
    @public
    def more(self) -> int:
        """How many the limit left out."""
        return len(self.found) - len(self.misses)


def explain_misses(view: BuildView, limit: int | None = None) -> Misses:
    """Why each entry was compiled although a like one was there."""
    require_entries(view)
    # A region that nothing links to a host is a group, which may never have been compiled.
    entries = [
        e for e in view.listed_entries if e.state in ("compiled", "seen") and (e.hash or e.host_function)
    ]
    # Code that could be of several processes' entries is no further compilation.
    entries = [entry for entry in entries if not (entry.contested and entry.state == "seen")]
    known = [entry for entry in entries if entry.outline]
    compared = sum(bool(entry.outline) or entry.has_code for entry in entries)
    hints = _hints(view, compared - len(known), len(entries) - compared)
    if not compared and (entries or not hints):
        raise Error(
            f"{view.reference} does not show the ops or code of any compilation",
            *hints or view.advise(advice.OPS),
        )

    families: defaultdict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for entry in known:
        families[(entry.process, *(op for op in entry.ops or () if op != YIELD_STORE))].append(entry)
    repeated = [family for family in families.values() if len(family) > 1]
    digests = (digest for family in repeated for entry in family for digest in (entry.digest, entry.region))
    computations = load_computations(view, digests)
    misses = [miss for family in repeated for miss in _explain_family(family, computations)]
    misses += _by_code(view, entries)
    misses.sort(key=lambda miss: (-(miss.entry.compile_seconds or 0), miss.entry.id))
    by_kinds: defaultdict[tuple[str, ...], list[Miss]] = defaultdict(list)
    for miss in misses:
        by_kinds[tuple(miss.kinds)].append(miss)
    costs = {
        kinds: sum_seconds([miss.entry.compile_seconds for miss in own]) for kinds, own in by_kinds.items()
    }
    causes = dict(sorted(by_kinds.items(), key=lambda item: (-(costs[item[0]] or 0), -len(item[1]))))
    savings = wasted_compilations(causes, compared)
    savings += dynamic_dims(causes.get(("shape",), []), known, computations) + disk_cache(view)
    return Misses(
        compared,
        misses,
        limit,
        {" + ".join(kinds): len(own) for kinds, own in causes.items()},
        {" + ".join(kinds): costs[kinds] for kinds in causes},
        savings,
        hints,
    )


def _hints(view: BuildView, by_code: int, without_ops: int) -> list[str]:
    hints = []
    if from_disk := sum(entry.state == "disk" for entry in view.listed_entries):
        hints.append(
            f"{plural(from_disk, 'entry', 'entries')} came from the disk cache, which prints no ops; "
            "to compare those too, set FLAGS_enable_cinn_kernel_cache=0"
        )
    if by_code:
        problem = f"the ops of {by_code:,} of the entries are unknown, so they were compared by name and code"
        hints += view.advise(advice.OPS, problem)
    if without_ops:
        hints += view.advise(
            advice.OPS,
            f"the ops of {plural(without_ops, 'entry', 'entries')} are unknown, and so is the cause",
        )
    return hints


def _by_code(view: BuildView, entries: list[Entry]) -> list[Miss]:
    """For the entries whose ops are unknown: against the nearest earlier one of their stem."""
    stems = {(entry.process, stem_in_any_era(entry.title)) for entry in entries if not entry.outline}
    families: defaultdict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.has_code and (key := (entry.process, stem_in_any_era(entry.title))) in stems:
            families[key].append(entry)
    repeated = [family for family in families.values() if len(family) > 1]
    view.load_sources(entry for family in repeated for entry in family)
    misses = []
    for family in repeated:
        codes, earlier = [generated_of(entry) for entry in family], Neighbours()
        features = [code_features(code, entry) for code, entry in zip(codes, family, strict=True)]
        for number, entry in enumerate(family):
            own = set(features[number])
            rivals = [] if entry.outline else earlier.near(features[number])
            distances = [(codes[i] != codes[number], len(own ^ set(features[i])), -i) for i in rivals]
            if distances:
                other = -min(distances)[2]
                differences = compare_generated(codes[other], codes[number]) or [_SAME_CODE]
                misses.append(Miss(differences, entry, family[other]))
            earlier.add(number, features[number])
    return misses


def _explain_family(family: list[Entry], computations: dict[str, Computation]) -> list[Miss]:
    """`family` has one op sequence and one process, and is in order of compilation."""
    traits = [Traits(computations[entry.digest or ""]) for entry in family]
    earlier = Neighbours()
    misses = []
    for number, (entry, own) in enumerate(zip(family, traits, strict=True)):
        features, computation = own.features(), own.computation

        def rough(other: int, own: Traits = own) -> tuple[object, ...]:
            a, b = own.computation, traits[other].computation
            unhashed = (
                (a.symbols != b.symbols)
                + (a.bookkeeping != b.bookkeeping)
                + (a.output_order != b.output_order)
            )
            return own.distance(traits[other]), unhashed, -other

        candidates: list[tuple[int, int, int, list[Difference]]] = []
        for other in sorted(earlier.near(features), key=rough)[:_FULLY_COMPARED]:
            structural = compare(traits[other].computation, computation)
            differences = structural or compare_unfingerprinted(traits[other].computation, computation)
            candidates.append((len(kinds_of(structural)), len(candidates), other, differences))
        if candidates:
            _, _, other, differences = min(candidates)
            misses.append(
                Miss(differences or _unprinted(entry, family[other], computations), entry, family[other])
            )
        earlier.add(number, features)
    return misses


def _unprinted(entry: Entry, nearest: Entry, computations: dict[str, Computation]) -> list[Difference]:
    """Why two groups whose own prints are the same have two entries."""
    own, other = computations[entry.digest or ""], computations[nearest.digest or ""]
    regions = [computations[digest] for digest in (nearest.region, entry.region) if digest]
    if len(regions) == 2 and (differences := compare(*regions) or compare_output_order(*regions)):
        return differences
    if entry.cache_off:
        causes = ["the cache was off"]
    elif entry.thread != nearest.thread:
        causes = ["it was compiled on another thread, and each thread has its own cache"]
    else:
        outputs_known = len(regions) == 2 or (states_outputs(own) and states_outputs(other))
        causes = _possible_causes(entry, nearest, own, outputs_known=outputs_known)
        if "region" in (own.form, other.form):
            causes.insert(0, "its symbolic shapes differ, which an IR dump does not show")
    if len(causes) == 1:
        return [Difference("identical", f"nothing printed differs; likely cause: {causes[0]}")]
    possible = f". It may be that {'; or that '.join(causes)}" if causes else ""
    return [Difference("identical", f"nothing printed differs, and the cause is unknown{possible}")]


def _possible_causes(entry: Entry, nearest: Entry, own: Computation, *, outputs_known: bool) -> list[str]:
    causes = []
    if entry.program != nearest.program and not hash_in(entry.title):
        causes.append("it is in another program, and up to Paddle 3.2 the hash includes the program")
        if own.form == "stated":  # builds that print in this form all hash the program
            return causes
    if not outputs_known and sum(len(node.results) for node in own.nodes) > 1:
        causes.append("its outputs or their order differ, which this build does not print")
    attributes = (attribute for node in own.nodes for attribute in node.attributes)
    if any(name in _FLOAT_ATTRIBUTES or _FLOAT.search(value) for name, value in attributes):
        causes.append("a constant differs in digits that are not printed")
    return causes


def headline(result: Misses) -> str:
    compilations = plural(result.compilations, "compilation")
    if not result.found:
        return f"{compilations}; none repeated the ops of an earlier one in its process."
    return f"{len(result.found):,} of {compilations} repeated the ops of an earlier one in the same process."


def _causes(result: Misses) -> Table:
    if all(cost is None for cost in result.seconds.values()):
        return Table(("cause", "compilations"), list(result.causes.items()))
    rows = [(cause, count, seconds(result.seconds[cause])) for cause, count in result.causes.items()]
    return Table(("cause", "compilations", "compile time"), rows)


@text_for(Misses)
def text(result: Misses) -> str:
    blocks, shown = [], head(result.found, result.limit, _MISSES_IN_TEXT)
    for miss in shown:
        details = miss.details
        if len(details) > _MOST_DETAILS:
            details[_MOST_DETAILS:] = [f"and {len(details) - _MOST_DETAILS} more"]
        cost = "" if miss.entry.compile_seconds is None else f", {seconds(miss.entry.compile_seconds)}"
        blocks.append(
            [
                f"{' + '.join(miss.kinds)}{cost} ({miss.entry.evidence[0]})",
                *labelled(miss.entry, "  compiled "),
                "  nearest  " + shorten(miss.nearest.short_title, width() - 11),
                *(line for detail in details for line in wrap(detail, "    ", "      ")),
            ]
        )
    savings = [line for saving in result.savings for line in wrap(saving, "- ")]
    return paragraphs(
        wrap(headline(result)),
        columns(_causes(result), right=(1, 2)),
        *blocks,
        past_limit(len(result.found) - len(shown), "miss", "misses"),
        remarks("hint", result.hints),
        ["What would save time:", *savings] if savings else ["No way to save compile time is seen."],
    )


@table_for(Misses)
def table(result: Misses) -> Table:
    rows = [
        (
            m.entry.process,
            m.entry.title,
            m.nearest.title,
            " ".join(m.kinds),
            "; ".join(m.details),
            m.entry.compile_seconds,
        )
        for m in result.misses
    ]
    return Table(("process", "entry", "nearest", "kinds", "details", "compile_seconds"), rows)


def command(view: BuildView, limit: Limit = None) -> TableAnswer:
    """Why was this compiled again?

    \b
    Example:
      cinncache misses samples/builds/transformer.log.xz
    """
    return TableAnswer(explain_misses(view, limit))
