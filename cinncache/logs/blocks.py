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

from cinncache.errors import Error

STDIN = "-"
BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 4 << 20
_DECOMPRESSED_STEP = 8 << 10

# Colours and cursor moves; window titles.
_ESCAPE_CODE = re.compile(rb"\x1b(?:\[[0-9;?]*[A-Za-z]|\][^\x07\x1b\n]{0,256}\x07)")


class CutBlock(bytes):
    """A block whose first line was past the limit, and has lost its beginning."""


class BlockReader:
    """Reads a file once, keeping its size and digest after decompression.

    Cleaning never adds or removes a line, so line numbers are those of the file.
    """

    def __init__(self, path: str, advance: Callable[[int], None] | None = None) -> None:
        self.path = path
        self.size = 0
        self.damage: str | None = None  # why the end of an archive could not be read
        self._digest = xxhash.xxh3_128()
        self._advance = advance
        self._blocks = self._read_blocks()
        self._ahead: deque[bytes] = deque()

    @property
    def digest(self) -> str:
        return self._digest.hexdigest()

    def __iter__(self) -> Iterator[bytes]:
        while block := self._ahead.popleft() if self._ahead else next(self._blocks, b""):
            yield block

    def ahead(self) -> Iterator[bytes]:
        """The blocks after the current one, without moving on."""
        position = 0
        while True:
            if position == len(self._ahead):
                if not (block := next(self._blocks, b"")):
                    return
                self._ahead.append(block)
            yield self._ahead[position]
            position += 1

    def peek(self, size: int, start: bytes = b"") -> bytes:
        """`start` and what follows it, up to `size` bytes, without moving on."""
        parts, missing = [start], size - len(start)
        blocks = self.ahead()
        while missing > 0 and (block := next(blocks, b"")):
            parts.append(block[:missing])
            missing -= len(block)
        return b"".join(parts)

    def _read_blocks(self) -> Iterator[bytes]:
        unfinished, is_cut = bytearray(), False
        for chunk in self.chunks():
            self._digest.update(chunk)
            self.size += len(chunk)
            if b"\0" in chunk:  # left by log rotation, and half of every character in UTF-16
                chunk = chunk.translate(None, b"\0")
            first_end = chunk.find(b"\n")
            excess = len(unfinished) + (len(chunk) if first_end < 0 else first_end) - MAX_LINE_BYTES
            if excess > 0:  # keep the end: a record may follow a long progress bar
                del unfinished[:excess]
                is_cut = True
            if first_end < 0:
                unfinished += chunk
                continue
            end = chunk.rfind(b"\n") + 1
            yield _clean(b"".join((unfinished, memoryview(chunk)[:end])), is_cut)
            unfinished, is_cut = bytearray(chunk[end:]), False
        # A file with no LF at all, as some spreadsheets save it, is all "unfinished".
        yield _clean(bytes(unfinished.replace(b"\r", b"\n")), is_cut)

    def chunks(self) -> Iterator[bytes]:
        """The decompressed bytes as they are."""
        with ExitStack() as stack:
            try:
                raw = sys.stdin.buffer if self.path == STDIN else stack.enter_context(open(self.path, "rb"))
                stream = stack.enter_context(xopen(cast(BinaryIO, raw), "rb", threads=0))
            except OSError as error:
                raise Error(f"cannot read {self.path}: {error.strerror}") from error
            # A decompressor that meets damage drops all that this one read had yielded, so ask for little.
            step = BLOCK_BYTES if stream is raw else min(BLOCK_BYTES, _DECOMPRESSED_STEP)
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
            while not self.damage and (len(parts) + 1) * step <= BLOCK_BYTES and (part := stream.read(step)):
                parts.append(part)
        except Exception as error:  # each codec has an error class of its own
            self.damage = str(error) or type(error).__name__
        return b"".join(parts)


def _clean(block: bytes, is_cut: bool) -> bytes:
    if b"\xef" in block:
        block = block.replace("\ufeff".encode(), b"")
    if b"\x1b" in block:
        block = _ESCAPE_CODE.sub(b"", block)
    if b"\r" in block:  # twice: a terminal adds a CR to a line that has one
        block = block.replace(b"\r\n", b"\n").replace(b"\r\n", b"\n")
    return CutBlock(block) if is_cut else block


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
