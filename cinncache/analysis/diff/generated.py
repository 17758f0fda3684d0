"""Compares two entries' generated code, hashes in names and counters in locals aside."""

from msgspec import Struct

from cinncache.analysis.comparison.differences import Difference
from cinncache.model.entries import Entry, Kernel
from cinncache.names.buckets import bucket_of
from cinncache.names.code import NormalCode, normalise_code
from cinncache.pir.dims import SYMBOL


class Generated(Struct, frozen=True, cache_hash=True):
    """Equal for entries with the same code. Each tuple has an item for each kernel."""

    buckets: tuple[str, ...]
    code: tuple[str, ...]


class _Normal(Struct, frozen=True):
    predicate: str
    phrase: str
    code: NormalCode


def _normalise(kernel: Kernel) -> _Normal:
    code, bucket, leaf = normalise_code(kernel.source or ""), bucket_of(kernel.name), kernel.leaf

    def renumber(text: str) -> str:
        text = SYMBOL.sub(lambda symbol: code.symbols.get(symbol[0], symbol[0]), text)
        return f"leaf {leaf}: {text}" if leaf else text

    return _Normal(renumber(bucket.python or bucket.phrase), renumber(bucket.phrase), code)


def _normalised(entry: Entry) -> list[_Normal]:
    """Leaves finish compiling in any order; a leaf's own kernels keep theirs."""
    return [_normalise(kernel) for kernel in sorted(entry.kernels, key=lambda k: k.leaf or 0)]


def generated_of(entry: Entry) -> Generated:
    """The entry's sources must have been loaded."""
    kernels = _normalised(entry)
    return Generated(
        tuple(kernel.predicate for kernel in kernels), tuple(kernel.code.tokens for kernel in kernels)
    )


def compare_generated(old: Entry, new: Entry) -> tuple[list[Difference], tuple[list[str], list[str]]]:
    """The differences, and the lines of both sides. Other code is a consequence of other buckets."""
    olds, news = _normalised(old), _normalised(new)
    old_buckets, new_buckets = ({kernel.predicate: kernel.phrase for kernel in side} for side in (olds, news))
    if list(old_buckets) != list(new_buckets):
        texts = [f"bucket removed: {phrase}" for key, phrase in old_buckets.items() if key not in new_buckets]
        texts += [f"bucket added: {phrase}" for key, phrase in new_buckets.items() if key not in old_buckets]
        differences = [Difference("buckets", text) for text in texts or ["the buckets are in another order"]]
    else:
        changed = [a.phrase for a, b in zip(olds, news, strict=False) if a.code.tokens != b.code.tokens]
        differences = [Difference("source", f"other code for {phrase}") for phrase in changed]
    old_lines, new_lines = (
        [line for kernel in side for line in (f"// {kernel.phrase}", *kernel.code.text.split("\n"))]
        for side in (olds, news)
    )
    return differences, (old_lines, new_lines)
