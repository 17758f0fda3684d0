"""Why was this compiled again?"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

from msgspec import Struct

from cinncache import advice
from cinncache.catalog.gaps import require_entries
from cinncache.catalog.prints import load_computations
from cinncache.catalog.views import BuildView
from cinncache.compare.differences import (
    Difference,
    Explained,
    compare,
    compare_output_order,
    compare_unfingerprinted,
    kinds_of,
)
from cinncache.compare.generated import code_features, compare_generated, generated_of
from cinncache.compare.pairing import Neighbours, Traits
from cinncache.errors import Error
from cinncache.ir.computation import YIELD_STORE, Computation
from cinncache.ir.forms import states_outputs
from cinncache.ir.names import hash_in, stem_in_any_era
from cinncache.model.builds import sum_seconds
from cinncache.model.entries import Entry
from cinncache.output.answers import TableAnswer
from cinncache.output.layout import (
    Table,
    columns,
    labelled,
    paragraphs,
    remarks,
    seconds,
    shorten,
    width,
    wrap,
)
from cinncache.words import plural

_FULLY_COMPARED = 4
_SAME_CODE = Difference(
    "identical", "the code is the same, and why it was compiled again is unknown without the ops"
)
_FLOAT_ATTRIBUTES = frozenset({"scale", "bias", "value", "epsilon", "y", "min", "max"})
_FLOAT = re.compile(r"[0-9]\.[0-9]|[0-9]e[-+][0-9]")
_MOST_DYNAMIC_DIMS = 5
# The kinds of difference that change no result.
_WASTE = {
    "symbols": "symbol names",
    "bookkeeping": "bookkeeping attributes, such as stop_gradient",
    "output-order": "the order of their outputs",
}
_MOST_DETAILS = 6


class Miss(Explained, frozen=True):
    entry: Entry
    nearest: Entry


class Misses(Struct, frozen=True):
    """The answer of `misses`."""

    compilations: int  # whose ops or code are known
    misses: list[Miss]
    causes: dict[str, int]  # the most costly first; without times, the most frequent
    seconds: dict[str, float | None]  # for each cause, the sum over its compilations
    savings: list[str]
    hints: list[str]


def explain_misses(view: BuildView) -> Misses:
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
    kinds = Counter(tuple(miss.kinds) for miss in misses)
    reshaped = [(miss.nearest, miss.entry) for miss in misses if miss.kinds == ["shape"]]
    seconds = {
        cause: sum_seconds([miss.entry.compile_seconds for miss in misses if tuple(miss.kinds) == cause])
        for cause in kinds
    }
    causes = sorted(kinds, key=lambda cause: (-(seconds[cause] or 0), -kinds[cause]))
    return Misses(
        compared,
        misses,
        {" + ".join(cause): kinds[cause] for cause in causes},
        {" + ".join(cause): seconds[cause] for cause in causes},
        wasted_compilations(kinds, compared) + dynamic_dim_savings(reshaped, known, computations),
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


def wasted_compilations(causes: Counter[tuple[str, ...]], compilations: int) -> list[str]:
    sentences = []
    for kinds, count in causes.most_common():
        share = f"{count:,} of {compilations:,} compilations"
        if kinds == ("identical",):
            sentences.append(f"{share} repeated an earlier one exactly, as far as it is printed")
        elif _WASTE.keys() >= set(kinds):
            sentences.append(f"{share} differed only in {' and in '.join(_WASTE[kind] for kind in kinds)}")
    return sentences


def dynamic_dim_savings(
    reshaped: list[tuple[Entry, Entry]], entries: list[Entry], computations: Mapping[str, Computation]
) -> list[str]:
    """`reshaped` has each entry that differs from an earlier one only in its dims, after that one."""
    programs: defaultdict[tuple[str, int | None], set[tuple[str, ...]]] = defaultdict(set)
    for entry in entries:
        programs[entry.process, entry.program].add(tuple(entry.ops or ()))
    families: defaultdict[tuple[str, ...], dict[int, Entry]] = defaultdict(dict)
    for old, new in reshaped:
        is_recompile = (
            old.program != new.program
            and programs[new.process, new.program] <= programs[old.process, old.program]
        )
        if _is_size_of_data(computations[old.digest or ""], computations[new.digest or ""], is_recompile):
            families[(new.process, *(new.ops or ()))] |= {old.id: old, new.id: new}
    largest = sorted(families.values(), key=len, reverse=True)[:_MOST_DYNAMIC_DIMS]
    return [
        f"the group `{first.outline.gist}` ({first.short_title}) was compiled for {len(family):,} "
        "static shapes. If those are sizes of the data, such as the batch, "
        "a dynamic dim would share one kernel"
        for family in largest
        if (first := next(iter(family.values()))).outline
    ]


def _is_size_of_data(old: Computation, new: Computation, is_recompile: bool) -> bool:
    """A layer's channel count is fixed by its weights, so no dynamic dim can stand for it.

    Within one model, groups differ in channels and in how far an image was pooled. So a dim counts only
    if it is the first, or if the whole program was compiled again. A vector that changes is a weight.
    """
    if old.symbols or new.symbols or len(old.inputs) != len(new.inputs):
        return False
    changed = [(a.dims, b.dims) for a, b in zip(old.inputs, new.inputs, strict=True) if a.dims != b.dims]
    if not changed or any(len(a) != len(b) for a, b in changed):
        return False
    if any(len(a) == 1 for a, _ in changed):
        return is_recompile and all(len(tensor.dims) < 2 for tensor in new.inputs)
    return is_recompile or all(a[1:] == b[1:] for a, b in changed)


def headline(result: Misses) -> str:
    compilations = plural(result.compilations, "compilation")
    if not result.misses:
        return f"{compilations}; none repeated the ops of an earlier one in its process."
    return f"{len(result.misses):,} of {compilations} repeated the ops of an earlier one in the same process."


def _causes(result: Misses) -> Table:
    if all(cost is None for cost in result.seconds.values()):
        return Table(("cause", "compilations"), list(result.causes.items()))
    rows = [(cause, count, seconds(result.seconds[cause])) for cause, count in result.causes.items()]
    return Table(("cause", "compilations", "compile time"), rows)


def text(result: Misses) -> str:
    blocks = []
    for miss in result.misses:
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
    return paragraphs(
        wrap(headline(result)),
        columns(_causes(result), right=(1, 2)),
        [line for saving in result.savings for line in wrap(saving, "- ")],
        *blocks,
        remarks("hint", result.hints),
    )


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


def command(view: BuildView) -> TableAnswer:
    """Why was this compiled again?

    \b
    Example:
      cinncache misses samples/builds/transformer.log.xz
    """
    return TableAnswer(explain_misses(view), text, table)
