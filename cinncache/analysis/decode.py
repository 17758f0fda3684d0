"""What does this kernel name say?"""

import re
from collections.abc import Callable, Container

from msgspec import Struct

from cinncache.names.buckets import Bucket, bucket_of
from cinncache.names.hosts import hash_in, split_leaf, without_companion
from cinncache.names.kernels import parse_kernel_name

_NAME = re.compile(rb"(?<!\w)fn_\w+")


class Decoded(Struct, frozen=True):
    name: str
    host_function: str | None = None  # None if this is no name of CINN's
    fusion_hash: str | None = None
    leaf: int | None = None
    bucket: Bucket | None = None  # None for anything but a kernel


def decode_name(name: str, known_hosts: Container[str] = ()) -> Decoded:
    if not re.fullmatch(r"fn_\w+", name):
        return Decoded(name)
    kernel = parse_kernel_name(name)
    host, leaf = split_leaf(kernel.owner(known_hosts) if kernel else without_companion(name))
    return Decoded(name, host, hash_in(host), leaf, bucket_of(name) if kernel else None)


def kernels_in(text: bytes, known_hosts: Container[str] = ()) -> list[Decoded]:
    decoded = (decode_name(name.decode(), known_hosts) for name in _NAME.findall(text))
    return [item for item in decoded if item.bucket]


def rewrite_names(text: bytes, spell: Callable[[Decoded], str], known_hosts: Container[str] = ()) -> bytes:
    """Replace each kernel name that has a condition, and leave every other byte as it is."""

    def replace(found: re.Match[bytes]) -> bytes:
        decoded = decode_name(found[0].decode(), known_hosts)
        return spell(decoded).encode() if decoded.bucket and b"_COND_" in found[0] else found[0]

    return _NAME.sub(replace, text)
