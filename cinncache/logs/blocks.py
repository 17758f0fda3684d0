"""A file, compressed or not, as large blocks of whole, clean lines."""

import os
import re
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import BinaryIO, cast

import xxhash
from xopen import xopen

from cinncache.errors import CannotAnswerError

STDIN = "-"
BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 4 << 20

# Colours and cursor moves; window titles.
_ESCAPE_CODE = re.compile(rb"\x1b(?:\[[0-9;?]*[A-Za-z]|\][^\x07\x1b\n]{0,256}\x07)")


class BlockReader:
    """Reads a file once, keeping its size and digest after decompression.

    Cleaning never adds or removes a line, so line numbers are those of the file.
    """

    def __init__(self, path: str, advance: Callable[[int], None] | None = None) -> None:
        self.path = path
        self.size = 0
        self.damage: str | None = None  # why the end of an archive could not be read
        self.lines = 0  # in the blocks cut so far, which may be ahead of the current one
        self.long_line: int | None = None  # the first that was past the limit
        self._digest = xxhash.xxh3_128()
        self._advance = advance
        self._blocks = self._read_blocks()
        self._ahead: deque[tuple[int, bytes]] = deque()

    @property
    def digest(self) -> str:
        return self._digest.hexdigest()

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        """Each block, after the number of its first line."""
        while numbered := self._ahead.popleft() if self._ahead else next(self._blocks, None):
            yield numbered

    def ahead(self) -> Iterator[bytes]:
        """The blocks after the current one, without moving on."""
        position = 0
        while True:
            if position == len(self._ahead):
                if not (numbered := next(self._blocks, None)):
                    return
                self._ahead.append(numbered)
            yield self._ahead[position][1]
            position += 1

    def peek(self, size: int, start: bytes = b"") -> bytes:
        """`start` and what follows it, up to `size` bytes, without moving on."""
        parts, missing = [start], size - len(start)
        blocks = self.ahead()
        while missing > 0 and (block := next(blocks, b"")):
            parts.append(block[:missing])
            missing -= len(block)
        return b"".join(parts)

    def _read_blocks(self) -> Iterator[tuple[int, bytes]]:
        unfinished = bytearray()
        for chunk in self.chunks():
            self._digest.update(chunk)
            self.size += len(chunk)
            if b"\0" in chunk:  # left by log rotation, and half of every character in UTF-16
                chunk = chunk.translate(None, b"\0")
            first_end = chunk.find(b"\n")
            excess = len(unfinished) + (len(chunk) if first_end < 0 else first_end) - MAX_LINE_BYTES
            if excess > 0:  # keep the end: a record may follow a long progress bar
                self.long_line = self.long_line or self.lines + 1
                del unfinished[:excess]
            if first_end < 0:
                unfinished += chunk
                continue
            end = chunk.rfind(b"\n") + 1
            yield self._block(b"".join((unfinished, memoryview(chunk)[:end])))
            unfinished = bytearray(chunk[end:])
        if unfinished and (last := self._block(bytes(unfinished)))[1]:
            yield last

    def _block(self, raw: bytes) -> tuple[int, bytes]:
        first_line = self.lines + 1
        self.lines += raw.count(b"\n") + (not raw.endswith(b"\n"))
        return first_line, _clean(raw)

    def chunks(self) -> Iterator[bytes]:
        """The decompressed bytes as they are."""
        with ExitStack() as stack:
            try:
                raw = sys.stdin.buffer if self.path == STDIN else stack.enter_context(open(self.path, "rb"))
                stream = stack.enter_context(xopen(cast(BinaryIO, raw), "rb", threads=0))
            except OSError as error:
                raise CannotAnswerError(f"cannot read {self.path}: {error.strerror}") from error
            reported = 0
            while True:
                try:
                    chunk = stream.read1(BLOCK_BYTES)  # type: ignore[attr-defined]
                except Exception as error:  # each codec has an error class of its own
                    self.damage = str(error) or type(error).__name__
                    return
                if not chunk:
                    return
                if self._advance:
                    position = raw.tell() if raw.seekable() else reported + len(chunk)
                    self._advance(position - reported)
                    reported = position
                yield chunk


def _clean(block: bytes) -> bytes:
    if b"\xef" in block:
        block = block.replace("\ufeff".encode(), b"")
    if b"\x1b" in block:
        block = _ESCAPE_CODE.sub(b"", block)
    if b"\r" in block:  # twice: a terminal adds a CR to a line that has one
        block = block.replace(b"\r\n", b"\n").replace(b"\r\n", b"\n")
    return block


def starts_with(path: str, size: int, digest: str) -> bool:
    """Whether the file's first `size` bytes have this digest."""
    if not os.path.isfile(path):
        return False
    running = xxhash.xxh3_128()
    for chunk in BlockReader(path).chunks():
        running.update(chunk[:size])
        size -= len(chunk)
        if size <= 0:
            break
    return running.hexdigest() == digest
