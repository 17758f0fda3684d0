"""Why was this compiled again?"""

from collections import Counter, defaultdict

from msgspec import Struct

from cinncache import advice
from cinncache.analysis.compare import Difference, Explained, compare, compare_unfingerprinted, kinds_of
from cinncache.analysis.gaps import require_entries
from cinncache.analysis.neighbours import Neighbours, Traits
from cinncache.analysis.prints import load_computations, short_ops
from cinncache.catalog.queries import BuildView
from cinncache.errors import CannotAnswerError
from cinncache.link.model import Entry
from cinncache.names.hosts import hash_in
from cinncache.pir.computation import YIELD_STORE

_FULLY_COMPARED = 4
_SAVINGS = {
    "symbols": "differ only in symbol names, which CINN hashes",
    "bookkeeping": "differ only in bookkeeping attributes, such as stop_gradient",
    "symbols + bookkeeping": "differ only in symbol names and bookkeeping attributes",
    "identical": "repeat an earlier one exactly, as far as it is printed",
}


class Miss(Explained, frozen=True):
    entry: Entry
    nearest: Entry


class Misses(Struct, frozen=True):
    compilations: int  # whose ops are known
    misses: list[Miss]
    causes: dict[str, int]  # most frequent first
    savings: list[str]
    hints: list[str]


def explain_misses(view: BuildView) -> Misses:
    require_entries(view)
    entries = [entry for entry in view.listed_entries if entry.state in ("compiled", "seen")]
    known = [entry for entry in entries if entry.ops]
    from_disk = sum(entry.state == "disk" for entry in view.listed_entries)
    hints = []
    if from_disk:
        hints.append(
            f"{from_disk:,} entries came from the disk cache, which prints no ops, so it is "
            "unknown what they "
            "resemble; FLAGS_enable_cinn_kernel_cache=0 would show them"
        )
    if len(known) < len(entries):
        hints.append(
            f"the ops of {len(entries) - len(known):,} entries are unknown (a disk-cache hit, "
            "a cut record or "
            f"too low a level), so their causes are too; {advice.OPS}"
        )
        if not known:
            raise CannotAnswerError(f"{view.reference} does not show the ops of any entry", *hints)

    families: defaultdict[tuple[str, tuple[str, ...]], list[Entry]] = defaultdict(list)
    for entry in known:
        families[entry.process, tuple(op for op in entry.ops or () if op != YIELD_STORE)].append(entry)
    repeated = [family for family in families.values() if len(family) > 1]
    computations = load_computations(view, (entry.digest for family in repeated for entry in family))
    misses: list[Miss] = []
    savings: list[tuple[int, str]] = []
    for family in repeated:
        traits = [Traits(computations[entry.digest or ""]) for entry in family]
        found = _explain_family(family, traits)
        misses += found
        savings += _static_shapes(family, traits, found)
    position = {id(entry): number for number, entry in enumerate(known)}
    misses.sort(key=lambda miss: position[id(miss.entry)])
    causes = dict(Counter(" + ".join(miss.kinds) for miss in misses).most_common())
    wasted = [
        f"{count:,} of {len(known):,} compilations {_SAVINGS[cause]}"
        for cause, count in causes.items()
        if cause in _SAVINGS
    ]
    return Misses(
        len(known), misses, causes, wasted + [text for _, text in sorted(savings, reverse=True)[:5]], hints
    )


def _explain_family(family: list[Entry], traits: list[Traits]) -> list[Miss]:
    """`family` has one op sequence and one process, and is in order of compilation."""
    earlier = Neighbours()
    misses = []
    for number, (entry, own) in enumerate(zip(family, traits, strict=True)):
        features = own.features()
        computation = own.computation

        def rough(other: int, own: Traits = own) -> tuple[object, ...]:
            a, b = own.computation, traits[other].computation
            return (
                own.distance(traits[other]),
                (a.symbols != b.symbols) + (a.bookkeeping != b.bookkeeping),
                -other,
            )

        candidates: list[tuple[int, int, int, list[Difference]]] = []
        for other in sorted(earlier.near(features), key=rough)[:_FULLY_COMPARED]:
            structural = compare(traits[other].computation, computation)
            differences = structural or compare_unfingerprinted(traits[other].computation, computation)
            candidates.append((len(kinds_of(structural)), len(candidates), other, differences))
        if candidates:
            _, _, other, differences = min(candidates)
            misses.append(Miss(differences or [_likely_cause(entry, family[other])], entry, family[other]))
        earlier.add(number, features)
    return misses


def _likely_cause(entry: Entry, nearest: Entry) -> Difference:
    if entry.cache_off:
        cause = "the cache was off (FLAGS_enable_cinn_compile_cache=0)"
    elif entry.thread != nearest.thread:
        cause = "it was compiled on another thread, and each thread has its own cache"
    elif entry.program != nearest.program and not hash_in(entry.title):
        cause = "it is in another program, and up to Paddle 3.2 the hash includes the program"
    else:
        cause = "a constant differs in digits that are not printed, or the cache was off"
    return Difference("identical", f"nothing printed differs; likely cause: {cause}")


def _static_shapes(family: list[Entry], traits: list[Traits], misses: list[Miss]) -> list[tuple[int, str]]:
    involved = {
        id(entry) for miss in misses if miss.kinds == ["shape"] for entry in (miss.entry, miss.nearest)
    }
    shapes = {
        tuple(tensor.dims for tensor in own.computation.inputs)
        for entry, own in zip(family, traits, strict=True)
        if id(entry) in involved and not own.computation.symbols
    }
    if len(shapes) < 2:
        return []
    text = f"was compiled for {len(shapes):,} static shapes: a dynamic dim would share one kernel"
    return [(len(shapes), f"the op sequence {short_ops(family[0].ops or ())} {text}")]
