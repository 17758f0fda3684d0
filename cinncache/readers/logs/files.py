"""A file on disk or in a tar or zip archive, and its bytes after decompression."""

import io
import os
import sys
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO, BinaryIO, cast

from msgspec import Struct
from xopen import xopen

from cinncache.errors import Error

STDIN = "-"
_DECOMPRESSED_STEP = 8 << 10
MAX_MEMBERS = 50_000
MAX_UNPACKED_BYTES = 32 << 30
_Member = tuple[str, int, Callable[[], IO[bytes] | None] | None]  # a link or folder cannot be opened


class File(Struct, frozen=True):
    path: str  # for a member of an archive: the archive's path, and then its own
    size: int = 0
    open_member: Callable[[], IO[bytes] | None] | None = None

    def open(self) -> BinaryIO:
        """Its bytes as they are stored."""
        if self.open_member:
            return cast(BinaryIO, self.open_member())
        return open(self.path, "rb")


class Chunks:
    """Reads a file once."""

    def __init__(self, file: File, size: int, advance: Callable[[int], None] | None = None) -> None:
        self.damage: str | None = None  # why the end of a compressed file could not be read
        self._file, self._size, self._advance = file, size, advance

    def __iter__(self) -> Iterator[bytes]:
        with ExitStack() as stack:
            try:
                is_piped = self._file.path == STDIN
                raw = sys.stdin.buffer if is_piped else stack.enter_context(self._file.open())
                stream = stack.enter_context(xopen(raw, "rb", threads=0))
            except Exception as error:  # each archive format has error classes of its own
                reason = getattr(error, "strerror", None) or error
                raise Error(f"cannot read {self._file.path}: {reason}") from error
            # A decompressor that meets damage drops all that this one read had yielded, so ask for little.
            is_plain = stream is raw and not self._file.open_member
            step = self._size if is_plain else min(self._size, _DECOMPRESSED_STEP)
            reported = 0
            while chunk := self._read(stream, step):
                if self._advance:
                    position = raw.tell() if raw.seekable() else reported + len(chunk)
                    self._advance(position - reported)
                    reported = position
                yield chunk

    def _read(self, stream: BinaryIO, step: int) -> bytes:
        parts: list[bytes] = []
        try:
            while not self.damage and (len(parts) + 1) * step <= self._size and (part := stream.read(step)):
                parts.append(part)
        except Exception as error:  # each codec has an error class of its own
            self.damage = str(error) or type(error).__name__
        return b"".join(parts)


def head_of(file: File, size: int) -> bytes | None:
    """Its first bytes; None if it cannot be read."""
    try:
        return next(iter(Chunks(file, size)), b"")
    except Error:
        return None


def kind_of(head: bytes) -> str | None:
    """`tar` or `zip`, if these are the first bytes of one."""
    if head[257:263] in (b"ustar\0", b"ustar "):
        return "tar"
    return "zip" if head.startswith(b"PK\3\4") else None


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

    listed, read = opened(), opened()  # damage that stops the listing must not stop the reading
    for member in listed:
        yield member.name, member.size, partial(read.extractfile, member) if member.isfile() else None


def _zip_members(path: str, stack: ExitStack) -> Iterator[_Member]:
    archive = stack.enter_context(zipfile.ZipFile(path))

    def opened(member: zipfile.ZipInfo) -> BinaryIO:
        return io.BufferedReader(cast(io.RawIOBase, archive.open(member)))

    for member in archive.infolist():
        yield member.filename, member.file_size, None if member.is_dir() else partial(opened, member)
