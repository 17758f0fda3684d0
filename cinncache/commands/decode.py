"""What does this kernel name say?"""

import os
import re
import sys
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from typing import Annotated

import typer
from msgspec import Struct

from cinncache.catalog.addresses import is_server
from cinncache.errors import Error
from cinncache.ir.dispatch import bucket_of
from cinncache.ir.names import hash_in, parse_kernel_name, split_leaf, without_companion
from cinncache.output.answers import TableAnswer
from cinncache.output.console import write_bytes
from cinncache.output.formats import table_with
from cinncache.output.layout import Table
from cinncache.output.results import ListResult, table_for, text_for
from cinncache.public import own_keys, public
from cinncache.sources import Store

_MAX_LINE_BYTES = 4 << 20
_NAME = re.compile(rb"(?<!\w)fn_\w+")


class Decoded(Struct, frozen=True):
    name: str
    host_function: str | None = None  # None if this is no name of CINN's
    hash: str | None = None
    leaf: int | None = None
    predicate: str | None = None
    bucket: str | None = None  # None for anything but a kernel


class Decodings(ListResult, list[Decoded]):
    """The answer of `decode`: a list."""

    @property
    @public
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
        if decoded.bucket and b"_COND_" in found[0]:
            return spell(decoded).encode()
        return found[0]

    return _NAME.sub(replace, text)


def one_line(decoded: Decoded) -> str:
    """`fn_a_ [1 <= S0 <= 1023, 32-bit index]`"""
    if not decoded.bucket:
        return decoded.name
    return f"{decoded.host_function} [{f'leaf {decoded.leaf}: ' if decoded.leaf else ''}{decoded.bucket}]"


@text_for(Decodings)
def text(result: list[Decoded]) -> str:
    return "\n".join(map(one_line, result))


@table_for(Decodings)
def table(result: list[Decoded]) -> Table:
    return table_with(result, own_keys(Decoded))


class _StdinAnswer(TableAnswer):
    """As text, it is standard input with the names rewritten, line by line."""

    def __init__(self, hosts: Container[str]) -> None:
        super().__init__(Decodings())
        self._hosts = hosts

    def print(self, form: str) -> None:
        lines = iter(lambda: sys.stdin.buffer.readline(_MAX_LINE_BYTES), b"")
        if form == "text":
            all(write_bytes(rewrite_names(line, one_line, self._hosts)) for line in lines)
        else:
            self.result += {
                item.name: item for line in lines for item in kernels_in(line, self._hosts)
            }.values()
            super().print(form)


def command(
    store: Store,
    names: Annotated[list[str] | None, typer.Argument(metavar="NAME", help="Kernel names.")] = None,
) -> TableAnswer:
    """What does this kernel name say?

    With no NAME, rewrites the names in standard input, as c++filt does. Needs no catalog; if there
    is one, its host functions settle where a name's host ends.

    \b
    Example:
      cinncache decode fn_abs__COND__FPA_S0GE1024ll_BPA___kernel
    """
    hosts: set[str] = set()
    if os.path.exists(store.address) or is_server(store.address):
        with suppress(Error), store.open() as views:
            hosts = hosts.union(*(view.host_functions() for view in views))
    if names:
        return TableAnswer(decode_names(names, hosts))
    return _StdinAnswer(hosts)
