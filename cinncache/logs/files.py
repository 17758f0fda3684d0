"""A file on disk or in an archive, and its bytes after decompression."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import IO, BinaryIO, cast

from msgspec import Struct
from xopen import xopen

from cinncache.errors import Error

STDIN = "-"
_DECOMPRESSED_STEP = 8 << 10


class File(Struct, frozen=True):
    path: str  # for a member of an archive: the archive's path, and then its own
    size: int = 0
    open_member: Callable[[], IO[bytes] | None] | None = None

    def open(self) -> BinaryIO:
        """Its bytes as they are stored."""
        return cast(BinaryIO, self.open_member()) if self.open_member else open(self.path, "rb")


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
