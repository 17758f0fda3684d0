"""Device kernel names: `<host or leaf>_COND_<predicate>__kernel` and older forms."""

import re
from collections.abc import Container

from msgspec import Struct

from cinncache.names.hosts import split_leaf

# In a kernel's name, a longer host function is cut to this length and given a hash.
LONGEST_HOST = 16383
_ENDS_OLD_HOST = re.compile(r"(?:_|__[0-9]+|_cloned_[0-9]+)_$")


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
