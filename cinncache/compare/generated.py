"""Compares two entries' generated code, hashes in names and counters in locals aside.

Baselines keep the digests in `Generated`. Whatever changes them needs a new format of baseline.
"""

import hashlib
import re
from collections.abc import Hashable

from msgspec import Struct

from cinncache.ir.code import normal_tokens, normalise_code, without_counters
from cinncache.ir.differences import Difference
from cinncache.ir.dims import SYMBOL
from cinncache.ir.dispatch import bucket_of
from cinncache.ir.expr import to_text
from cinncache.model.entries import Entry, Kernel

_MOST_REMEMBERED = 20_000


class KernelForm(Struct, frozen=True):
    bucket: str  # a digest of its predicate
    code: str  # and of its code
    phrase: str  # the bucket in words


# Equal for entries with the same code.
Generated = tuple[KernelForm, ...]

_forms: dict[Hashable, KernelForm] = {}


def _in_order(entry: Entry) -> list[Kernel]:
    """Leaves finish compiling in any order; a leaf's own kernels keep theirs."""
    return sorted(entry.kernels, key=lambda kernel: kernel.leaf or 0)


def _rough_key(kernel: Kernel) -> Hashable:
    code = without_counters((kernel.source or "").replace(kernel.name, "", 1))
    return kernel.leaf, kernel.name.partition("_COND_")[2], code


def roughly(entry: Entry) -> Hashable:
    """If this is equal, so is `generated_of`, which is many times slower."""
    return tuple(map(_rough_key, _in_order(entry)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def _form_of(kernel: Kernel) -> KernelForm:
    if known := _forms.get(key := _rough_key(kernel)):
        return known
    code, bucket, leaf = normalise_code(kernel.source or ""), bucket_of(kernel.name), kernel.leaf

    def renumber(text: str) -> str:
        text = SYMBOL.sub(lambda symbol: code.symbols.get(symbol[0], symbol[0]), text)
        return f"leaf {leaf}: {text}" if leaf else text

    if len(_forms) > _MOST_REMEMBERED:
        _forms.clear()
    spelled = bucket.phrase if bucket.predicate is None else to_text(bucket.predicate)
    predicate = renumber(re.sub("/+", "//", spelled))  # a baseline's digest has one sign for every division
    return _forms.setdefault(
        key,
        KernelForm(_digest(predicate), _digest(normal_tokens(kernel.source or "")), renumber(bucket.phrase)),
    )


def generated_of(entry: Entry) -> Generated:
    """The entry's sources must have been loaded."""
    return tuple(map(_form_of, _in_order(entry)))


def compare_generated(old: Generated, new: Generated) -> list[Difference]:
    """Other code is a consequence of other buckets."""
    old_buckets, new_buckets = ({kernel.bucket: kernel.phrase for kernel in side} for side in (old, new))
    if list(old_buckets) == list(new_buckets):
        changed = [a.phrase for a, b in zip(old, new, strict=False) if a.code != b.code]
        return [Difference("source", f"other code for {phrase}") for phrase in changed]
    texts = [f"bucket removed: {phrase}" for key, phrase in old_buckets.items() if key not in new_buckets]
    texts += [f"bucket added: {phrase}" for key, phrase in new_buckets.items() if key not in old_buckets]
    return [Difference("buckets", text) for text in texts or ["the buckets are in another order"]]


def code_lines(entry: Entry) -> list[str]:
    """Its normalised code, for people."""
    return [
        line
        for kernel in _in_order(entry)
        for line in (f"// {_form_of(kernel).phrase}", *normalise_code(kernel.source or "").text.split("\n"))
    ]


def code_features(generated: Generated, entry: Entry | None) -> list[Hashable]:
    """What like code has in common. With no entry, only whole kernels can be alike."""
    codes = [normal_tokens(kernel.source or "") for kernel in _in_order(entry)] if entry else []
    statements = (statement for code in codes for statement in code.split(";"))
    words = (word for text in (*codes, *(kernel.phrase for kernel in generated)) for word in text.split())
    return list(
        dict.fromkeys([*(k.bucket for k in generated), *(k.code for k in generated), *statements, *words])
    )
