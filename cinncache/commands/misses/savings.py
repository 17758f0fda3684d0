"""What would save compile time, and how much. Each saving is a sentence."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from cinncache.catalog.views import BuildView
from cinncache.ir.computation import Computation
from cinncache.ir.differences import Explained
from cinncache.ir.names import hash_in
from cinncache.model.builds import sum_seconds, total_seconds
from cinncache.model.entries import Entry
from cinncache.output.layout import seconds
from cinncache.words import plural

_MOST_DYNAMIC_DIMS = 5
# The kinds of difference that change no result.
_WASTE = {"symbols": "symbol names", "bookkeeping": "{}", "output-order": "the order of their outputs"}
_NO_LONGER_HASHED = {"stop_gradient", "struct_name"}


class Miss(Explained, frozen=True):
    entry: Entry
    nearest: Entry


def _cost(entries: Iterable[Entry]) -> float | None:
    return sum_seconds([entry.compile_seconds for entry in entries])


def wasted_compilations(causes: Mapping[tuple[str, ...], list[Miss]], compilations: int) -> list[str]:
    sentences = []
    for kinds, misses in causes.items():
        attributes = {item.attribute for miss in misses for item in miss.differences if item.attribute}
        if kinds == ("identical",):
            what = "repeated an earlier one exactly, as far as it is printed"
        elif _WASTE.keys() >= set(kinds):
            what = "differed only in " + " and in ".join(_WASTE[kind] for kind in kinds)
            what = what.format(" or ".join(sorted(attributes))) + ", which changes no result"
        else:
            continue
        sentence = f"{len(misses):,} of {compilations:,} compilations {what}"
        if (cost := _cost(miss.entry for miss in misses)) is not None:
            sentence += f". Sharing would save {seconds(cost)} of the threads' time"
        if kinds == ("bookkeeping",) and attributes <= _NO_LONGER_HASHED:
            sentence += ". From December 2025 on, Paddle leaves this out of the hash"
        sentences.append(sentence)
    return sentences


def dynamic_dims(
    reshaped: list[Miss], entries: list[Entry], computations: Mapping[str, Computation]
) -> list[str]:
    """`reshaped` are the misses that differ only in their dims."""
    programs: defaultdict[tuple[str, int | None], set[tuple[str, ...]]] = defaultdict(set)
    for entry in entries:
        programs[entry.process, entry.program].add(tuple(entry.ops or ()))
    families: defaultdict[tuple[str, ...], dict[int, Entry]] = defaultdict(dict)
    for old, new in ((miss.nearest, miss.entry) for miss in reshaped):
        is_recompile = (
            old.program != new.program
            and programs[new.process, new.program] <= programs[old.process, old.program]
        )
        if _is_size_of_data(computations[old.digest or ""], computations[new.digest or ""], is_recompile):
            families[(new.process, *(new.ops or ()))] |= {old.id: old, new.id: new}
    sentences = []
    for family in sorted(families.values(), key=len, reverse=True)[:_MOST_DYNAMIC_DIMS]:
        first, *others = (family[key] for key in sorted(family))
        cost = _cost(others)
        saved = (
            plural(len(others), "compilation")
            if cost is None
            else f"up to {seconds(cost)} of the threads' time"
        )
        sentences.append(
            f"the group `{first.outline and first.outline.gist}` ({first.short_title}) was compiled for "
            f"{len(family):,} static shapes. If those are sizes of the data, such as the batch, a dynamic "
            f"dim would share one kernel, and save {saved}"
        )
    return sentences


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


def disk_cache(view: BuildView) -> list[str]:
    """Only a Paddle that names its host functions by their hash has one."""
    entries = view.listed_entries
    compiled = [entry for entry in entries if entry.state == "compiled" and hash_in(entry.title)]
    if not compiled or any(entry.state == "disk" or entry.cache_off for entry in entries):
        return []
    total = total_seconds(view.totals.programs)
    saved = plural(len(compiled), "compilation") + (f" and up to {seconds(total)}" if total else "")
    return [
        f"nothing came from the disk cache. With FLAGS_enable_cinn_kernel_cache=1, each later run would save "
        f"{saved}{' over all processes' if len(view.ranks) > 1 else ''}. "
        "Empty its folder when you change Paddle"
    ]
