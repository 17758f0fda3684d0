"""What does this kernel name say?"""

import re
from collections.abc import Callable, Container, Sequence
from typing import ClassVar

from msgspec import Struct

from cinncache.errors import Error
from cinncache.names.buckets import bucket_of
from cinncache.names.hosts import hash_in, split_leaf, without_companion
from cinncache.names.kernels import parse_kernel_name

_NAME = re.compile(rb"(?<!\w)fn_\w+")


class Decoded(Struct, frozen=True):
    KEYS: ClassVar = ("name", "host_function", "hash", "leaf", "predicate", "bucket")

    name: str
    host_function: str | None = None  # None if this is no name of CINN's
    hash: str | None = None
    leaf: int | None = None
    predicate: str | None = None
    bucket: str | None = None  # None for anything but a kernel


class Decodings(list[Decoded]):
    """The answer of `decode`: a list."""

    KEYS: ClassVar = ("kernels",)

    @property
    def kernels(self) -> list[Decoded]:
        return list(self)


def decode_names(names: Sequence[str], known_hosts: Container[str] = ()) -> Decodings:
    """Each is a name, or pasted text that holds kernels' names."""
    pasted = ((name, kernels_in(name.encode(errors="replace"), known_hosts)) for name in names)
    result = Decodings(
        item for name, found in pasted for item in found or [decode_name(name.strip(), known_hosts)]
    )
    if names and not any(item.host_function for item in result):
        raise Error(f"{names[0][:80]!r} is not a name of CINN's", "their names start with fn_")
    return result


def decode_name(name: str, known_hosts: Container[str] = ()) -> Decoded:
    if not re.fullmatch(r"fn_\w+", name):
        return Decoded(name)
    kernel = parse_kernel_name(name)
    host, leaf = split_leaf(kernel.owner(known_hosts) if kernel else without_companion(name))
    if not kernel:
        return Decoded(name, host, hash_in(host), leaf)
    bucket = bucket_of(name)
    return Decoded(name, host, hash_in(host), leaf, bucket.python, bucket.phrase)


def kernels_in(text: bytes, known_hosts: Container[str] = ()) -> list[Decoded]:
    """The kernel names in the text, decoded."""
    decoded = (decode_name(name.decode(), known_hosts) for name in _NAME.findall(text))
    return [item for item in decoded if item.bucket]


def rewrite_names(text: bytes, spell: Callable[[Decoded], str], known_hosts: Container[str] = ()) -> bytes:
    """Replace each kernel name that has a condition, and leave every other byte as it is."""

    def replace(found: re.Match[bytes]) -> bytes:
        decoded = decode_name(found[0].decode(), known_hosts)
        return spell(decoded).encode() if decoded.bucket and b"_COND_" in found[0] else found[0]

    return _NAME.sub(replace, text)
