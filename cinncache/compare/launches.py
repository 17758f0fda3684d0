"""Compares how two entries' host functions launch their kernels. Baselines keep this text."""

from collections.abc import Collection, Mapping

from cinncache.ir.differences import Difference
from cinncache.ir.dims import Renumbering
from cinncache.ir.dispatch import bucket_of
from cinncache.model.entries import Entry

UNKNOWN = "?"
_ASPECTS = ("grid", "block", "shared bytes", "output shapes")
Launch = tuple[str, ...]  # a value for each aspect
Launches = Mapping[str, Collection[Launch]]  # by bucket. Entries of one computation may differ


def launches_of(entry: Entry) -> dict[str, Launch]:
    """By bucket, with the symbols renumbered."""
    launches = {}
    for kernel in entry.kernels:
        if kernel.grid and kernel.block and kernel.link.certainty != "candidate":
            symbols = Renumbering()
            bucket = (f"leaf {kernel.leaf}: " if kernel.leaf else "") + symbols.text(
                bucket_of(kernel.name).phrase
            )
            sizes = (", ".join(kernel.grid), ", ".join(kernel.block), kernel.shared_bytes or UNKNOWN)
            launches[bucket] = (*map(symbols.text, sizes), kernel.output_shapes or UNKNOWN)
    return launches


def compare_launches(old: Launches, new: Launches) -> list[Difference]:
    """As far as both sides show them."""
    texts = []
    for bucket in (bucket for bucket in old if bucket in new):
        for at, aspect in enumerate(_ASPECTS):
            before, after = (sorted({own[at] for own in side[bucket]} - {UNKNOWN}) for side in (old, new))
            if before and after and before != after:
                where = "" if aspect == "output shapes" else f" for {bucket}"
                texts.append(f"{aspect}{where}: {' or '.join(before)} -> {' or '.join(after)}")
    return [Difference("launch", text) for text in dict.fromkeys(texts)]
