"""The files in a tar or zip archive. They are read in place: nothing is unpacked to disk."""

import io
import os
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO, BinaryIO, cast

from xopen import xopen

from cinncache.errors import Error
from cinncache.logs.files import File, head_of

MAX_MEMBERS = 50_000
MAX_UNPACKED_BYTES = 32 << 30

_Member = tuple[str, int, Callable[[], IO[bytes] | None] | None]  # a link or folder cannot be opened


def kind_of(head: bytes) -> str | None:
    """`tar` or `zip`, if these are the first bytes of one."""
    return (
        "tar" if head[257:263] in (b"ustar\0", b"ustar ") else "zip" if head.startswith(b"PK\3\4") else None
    )


class Archive:
    """Its `files` are in the order stored, the only one in which a compressed tar is quick to read."""

    def __init__(self, path: str, kind: str, stack: ExitStack) -> None:
        self.files: list[File] = []
        self.damage: str | None = None
        total = 0
        members = self._readable(_tar_members(path, stack) if kind == "tar" else _zip_members(path, stack))
        for count, (name, size, open_member) in enumerate(members, 1):
            if count > MAX_MEMBERS or (total := total + size) > MAX_UNPACKED_BYTES:
                raise Error(
                    f"{path} is past the limit of {MAX_MEMBERS:,} files or {MAX_UNPACKED_BYTES >> 30} GiB",
                    "unpack it, and name the folder",
                )
            parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")]
            if open_member and parts and not any(part.startswith((".", "__MACOSX")) for part in parts):
                self.files.append(File(os.path.join(path, *parts), size, open_member))

    def _readable(self, members: Iterator[_Member]) -> Iterator[_Member]:
        try:
            yield from members
        except Exception as error:  # each codec has an error class of its own
            self.damage = str(error) or type(error).__name__


def open_archive(file: File, stack: ExitStack) -> Archive | None:
    """None if the file is no archive. It stays open as long as the stack."""
    kind = kind_of(head_of(file, tarfile.BLOCKSIZE) or b"") if os.path.isfile(file.path) else None
    return Archive(file.path, kind, stack) if kind else None


def _tar_members(path: str, stack: ExitStack) -> Iterator[_Member]:
    def opened() -> tarfile.TarFile:
        stream = stack.enter_context(xopen(path, "rb", threads=0))
        return stack.enter_context(tarfile.open(fileobj=stream, mode="r:"))

    listed, read = opened(), opened()  # damage that stops the listing must not spoil the reading
    for member in listed:
        yield member.name, member.size, partial(read.extractfile, member) if member.isfile() else None


def _zip_members(path: str, stack: ExitStack) -> Iterator[_Member]:
    archive = stack.enter_context(zipfile.ZipFile(path))

    def opened(member: zipfile.ZipInfo) -> BinaryIO:
        return io.BufferedReader(cast(io.RawIOBase, archive.open(member)))

    for member in archive.infolist():
        yield member.filename, member.file_size, None if member.is_dir() else partial(opened, member)
