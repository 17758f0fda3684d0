"""The names of groups (`fn_a__0`), host functions (`fn_a__<hash>`), leaves (`..._cloned_2`) and kernels."""

import re
from collections.abc import Container, Iterable, Sequence
from functools import lru_cache

from msgspec import Struct

_LEAF = re.compile(r"_cloned_([0-9]{1,9})$")
# A counter has at most ten digits, and a hash almost never so few.
_HASH = re.compile(r"__([0-9]{11,20})$")
_WHOLE_NAME = re.compile(r"fn_[A-Za-z0-9_]*(?:_|_(?:_|cloned_)[0-9]{1,20})")
_COUNTER = re.compile(r"__([0-9]{1,10})$")
# Op name: (long word, short word). Any other op's word is its name without the dialect.
_WORDS = {
    "full": ("fill_constant", "full"),
    "add": ("elementwise_add", "add"),
    "multiply": ("elementwise_mul", "mul"),
    "subtract": ("subtract", "sub"),
    "divide": ("divide", "div"),
    **dict.fromkeys(["sum", "reduce_sum"], ("reduce_sum", "sum")),
    **dict.fromkeys(["prod", "reduce_prod"], ("reduce_prod", "prod")),
    **dict.fromkeys(["max", "reduce_max"], ("reduce_max", "r_max")),
    **dict.fromkeys(["min", "reduce_min"], ("reduce_min", "r_min")),
    **dict.fromkeys(["expand", "broadcast"], ("broadcast_to", "bc")),
    **dict.fromkeys(["squeeze", "unsqueeze"], ("reshape", "reshape")),
    "generate_shape": ("generate_shape", "gs"),
    "yield_store": ("yield_store", "yield"),
    "maximum": ("max", "max"),
    "minimum": ("min", "min"),
    "elementwise_pow": ("pow", "pow"),
    "split_with_num": ("split", "split"),
    "where": ("select", "select"),
}
# Ops whose word is their name, as far as CINN's own logs and source show.
_PLAIN_WORDS = (
    "abs and any all arange assign_out cast ceil concat cos equal erf exp floor gather greater "
    "isinf isnan less log logical mean not or remainder reshape round rsqrt scale "
    "sigmoid sign sin slice sqrt tan tanh than transpose tril variance"
)
_KNOWN_TOKENS = frozenset(
    re.split("[ _]", " ".join([_PLAIN_WORDS, *(" ".join(words) for words in _WORDS.values())]))
)
# In a kernel's name, a longer host function is cut to this length and given a hash.
LONGEST_HOST = 16383
LONG_NAME = 100  # a name that is longer is shortened where it is repeated
_ENDS_OLD_HOST = re.compile(r"(?:_|__[0-9]+|_cloned_[0-9]+)_$")


def split_leaf(name: str) -> tuple[str, int | None]:
    """`fn_a__cloned_2` is leaf 2 of `fn_a_`."""
    leaf = _LEAF.search(name) if "_cloned_" in name else None
    return (name[: leaf.start()], int(leaf[1])) if leaf else (name, None)


def short_name(name: str) -> str:
    """A long name less its middle. A kernel's keeps its condition."""
    host, mark, condition = name.partition("_COND_")
    if len(host) <= LONG_NAME:
        return name
    return f"{host[:32]}...{host[-32:]}{mark}{condition}"


def without_companion(name: str) -> str:
    """The host function or leaf that an `_infer_shape` or `_CX86` symbol belongs to."""
    return name.removesuffix("_CX86").removesuffix("_infer_shape").removesuffix("_CX86")


def stem_of(name: str) -> str:
    """What all groups with one op sequence share: the name less its counter or hash."""
    host = split_leaf(name)[0]
    bare = host.rstrip("0123456789")
    return (bare if bare.endswith("_") else host).rstrip("_")


def hash_in(name: str) -> str | None:
    """The fusion hash that ends a host function's name from Paddle 3.3 on."""
    found = _HASH.search(split_leaf(name)[0])
    return found[1] if found else None


def is_whole_name(name: str) -> bool:
    """Whether it has the characters and the end that the name of a group, host function or leaf has."""
    return bool(_WHOLE_NAME.fullmatch(name))


def name_before(name: str) -> str | None:
    """The counter name that was issued before this one; None for the first."""
    counter = _COUNTER.search(name)
    if not counter:
        return None
    base, number = name[: counter.start() + 1], int(counter[1])
    return f"{base}_{number - 1}" if number else base


def counter_of(name: str) -> int:
    """Orders the groups of one stem as they were named: -1 for the first, then 0, 1 and on."""
    counter = _COUNTER.search(name)
    return int(counter[1]) if counter else -1


def stem_in_any_era(name: str) -> str:
    """The stem without the words of `yield_store`, which later builds do not have."""
    return stem_of(name).replace("_yield_store", "").replace("_yield", "")


def stems_for(op_names: Iterable[str]) -> set[str]:
    """The stem that these ops would get, in the long and the short spelling."""
    return {
        "_".join(words).rstrip("_") for words in zip(("fn", "fn"), *map(_words_of, op_names), strict=True)
    }


@lru_cache(maxsize=1024)
def _words_of(op_name: str) -> tuple[str, str]:
    bare = op_name.rpartition(".")[2]
    return _WORDS.get(bare, (bare, bare))


def spells(name: str, op_names: Sequence[str]) -> bool:
    """Whether a group with these ops could have this name.

    Other builds may spell a few ops otherwise. So words that are not known to be any op's may stand for one.
    """
    if stem_of(name) in stems_for(op_names):
        return True
    tokens = _tokens(stem_of(name))[1:]
    bare = [op.rpartition(".")[2] for op in op_names]
    known = _KNOWN_TOKENS.union(*map(_tokens, bare))
    ends = {0}
    for op in bare:
        spellings = [_tokens(word) for word in (op, *_WORDS.get(op, ()))]
        ends = {
            start + size
            for start in ends
            for size in range(1, min(max(3, len(spellings[0])), len(tokens) - start) + 1)
            if (word := tokens[start : start + size]) in spellings or known.isdisjoint(word)
        }
    return len(tokens) in ends


def _tokens(text: str) -> list[str]:
    return [token for token in text.split("_") if token]


class KernelName(Struct, frozen=True):
    """`owners` are the readings of the text before the predicate, likeliest first.

    The separator was once `__COND_`, and hosts may end in `_`, so there can be two.
    """

    owners: tuple[str, ...]
    condition: str | None  # still mangled

    def owner(self, known_hosts: Container[str] = ()) -> str:
        """The host function or broadcast leaf that launches this kernel."""
        for owner in self.owners:
            if owner in known_hosts or split_leaf(owner)[0] in known_hosts:
                return owner
        return self.owners[0]


def parse_kernel_name(name: str) -> KernelName | None:
    """None if this is not the name of a CINN kernel."""
    if not (name.startswith("fn_") and name.endswith("_kernel")):
        return None
    before, separator, after = name.partition("_COND_")
    if not separator:
        return KernelName((name.removesuffix("_kernel"),), None)
    condition = after.removesuffix("__kernel")
    if not before.endswith("_"):
        return KernelName((before,), condition)
    old_first = _ENDS_OLD_HOST.search(before[-40:])
    return KernelName((before[:-1], before) if old_first else (before, before[:-1]), condition)
