"""Reader for one folder of the disk cache: `<root>/<device>/<hash>/` or `<root>/<device>/<host>/`."""

import os
import re
import struct
from collections.abc import Collection, Sequence

import xxhash
from msgspec import Struct

from cinncache.readers.facts import Notes, text_of
from cinncache.readers.logs.blocks import BlockReader
from cinncache.readers.logs.files import File
from cinncache.readers.records.code import KernelCode, Module
from cinncache.readers.records.walks import Walk
from cinncache.readers.scan import FactScanner

LIBRARY = "cinn_cache.so"
META = "cinn_cache.meta"
_NAMES = "cinn_cuda_kernel.meta"
_SOURCE = "cinn_cuda_kernel.cu"
MAX_META_BYTES = 4 << 20
_FOLDER = re.compile(r"(fn_\w+__)?([0-9]{1,20})")


class SymbolSource(Struct, frozen=True, array_like=True):
    """Where a kernel's symbol parameter takes its value from."""

    is_element: bool  # of the input's data, rather than one of its dims
    input: int
    index: int


class CacheFolder(Struct, frozen=True, array_like=True):
    """One entry of the disk cache."""

    fusion_hash: str | None
    host_function: str | None
    device: str | None
    has_library: bool
    meta_problem: str | None
    symbols: tuple[SymbolSource, ...]
    code_file: str | None
    modules: tuple[Module, ...]


class _Modules(list[Module]):
    """A sink that keeps only generated code."""

    def add(self, fact: object, record: object) -> None:
        if isinstance(fact, Module):
            self.append(fact)

    def add_walk(self, walk: Walk) -> None:
        """It holds no code."""

    def add_repeats(self, records: object, lines: object) -> None:
        """Code never repeats in that way."""


def is_cache_folder(file_names: Collection[str]) -> bool:
    return any(name in file_names for name in (LIBRARY, META, _NAMES, _SOURCE))


def read_cache_folder(path: str, files: Sequence[File], notes: Notes) -> tuple[CacheFolder, str]:
    """The folder's facts, and a digest of all that they rest on."""
    parent, name = os.path.split(os.path.abspath(path))
    device = os.path.basename(parent)
    folder = _FOLDER.fullmatch(name)
    has_library = False
    small: dict[str, bytes | None] = {}
    modules = _Modules()
    source_digest = ""
    for file in files:
        own_name = os.path.basename(file.path)
        has_library |= own_name == LIBRARY
        if own_name in (META, _NAMES):
            small[own_name] = _read_small(file)
        elif own_name == _SOURCE and (file.open_member or os.access(file.path, os.R_OK)):
            reader = BlockReader([file])
            FactScanner(reader, notes, [modules]).run()
            source_digest = reader.digest
    meta, names = small.get(META), small.get(_NAMES)
    digest = xxhash.xxh3_128(repr((device, name, has_library, meta, names)).encode(errors="replace"))
    digest.update(source_digest.encode())
    code_file = _SOURCE if modules else None
    listed = [
        KernelCode(line, text.strip(), None)
        for line, text in enumerate(text_of(names or b"").split("\n"), 1)
        if text.strip().endswith("_kernel")
    ]
    if listed and not modules:
        modules.append(Module(1, tuple(listed), complete=True))
        code_file = _NAMES

    symbols: tuple[SymbolSource, ...] = ()
    problem = "is missing or unreadable" if meta is None else None
    if meta is not None:
        try:
            symbols = _parse_meta(meta)
        except ValueError as error:
            problem = str(error)
    facts = CacheFolder(
        fusion_hash=folder[2] if folder else None,
        host_function=name if folder and folder[1] else None,
        device=device if device.isdecimal() else None,
        has_library=has_library,
        meta_problem=problem,
        symbols=symbols,
        code_file=code_file,
        modules=tuple(modules),
    )
    return facts, digest.hexdigest()


def _read_small(file: File) -> bytes | None:
    try:
        with file.open() as stream:
            return stream.read(MAX_META_BYTES + 1)
    except Exception:  # each archive format has error classes of its own
        return None


def _parse_meta(meta: bytes) -> tuple[SymbolSource, ...]:
    """n (u64), n scratch sizes (i64), m (u64), m of (position, kind, input, index) (i32)."""
    buffers = int.from_bytes(meta[:8], "little")
    symbols_at = 16 + 8 * buffers
    symbols = int.from_bytes(meta[symbols_at - 8 : symbols_at], "little")
    if len(meta) > MAX_META_BYTES or len(meta) != symbols_at + 16 * symbols:
        raise ValueError("has a length that its counts do not give")
    rows = struct.iter_unpack("<4i", meta[symbols_at:])
    return tuple(SymbolSource(kind == 1, tensor, index) for _, kind, tensor, index in rows)
