"""A log's text as large blocks of whole, clean lines."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain

import xxhash

from cinncache.model.links import Stretch, place_of
from cinncache.readers.logs.envelopes import unwrap
from cinncache.readers.logs.files import STDIN, Chunks, File, kind_of
from cinncache.readers.logs.glog import SAMPLE_BYTES, wrap_width

BLOCK_BYTES = 512 << 10  # with 1 MiB, glibc gives their memory back and takes it again all the time
MAX_LINE_BYTES = 4 << 20

# Colours and cursor moves; window titles.
_ESCAPE_CODE = re.compile(rb"\x1b(?:\[[0-9;?]*[A-Za-z]|\][^\x07\x1b\n]{0,256}\x07)")


class CutBlock(bytes):
    """A block whose first line was past the limit, and has lost its beginning."""


class BlockReader:
    """Reads a file, or a rotated log's parts, once. Keeps their size and digest after decompression.

    Cleaning never adds or removes a line, so line numbers are those of the file, or follow from `stretches`.
    """

    def __init__(self, files: Sequence[File], advance: Callable[[int], None] | None = None) -> None:
        self.path = files[-1].path
        self.stretches: list[Stretch] = []
        self.archive: str | None = None  # its kind, if the file is one
        self._files = files
        self._current = b""
        self._width: int | None = None
        self.size = 0
        self.damage: str | None = None  # why the end of a compressed file could not be read
        self._digest = xxhash.xxh3_128()
        self._advance = advance
        self._first = self._chunks(files[0])
        self._blocks = self._read_blocks()
        self._ahead: deque[bytes] = deque()

    @property
    def digest(self) -> str:
        return self._digest.hexdigest()

    @cached_property
    def start(self) -> bytes:
        """The first bytes, as they are. Ask before any block is read."""
        return next(self._first, b"")

    def raw(self) -> Iterator[bytes]:
        """The first file's bytes as they are, in place of its blocks: for a file that is not lines."""
        return chain((self.start,), self._first)

    @property
    def plain_path(self) -> str | None:
        """Its path, if it lies on disk just as `raw` gives it."""
        file = self._files[0]
        if file.open_member or file.path == STDIN or not os.path.isfile(file.path):
            return None
        with file.open() as stored:
            return file.path if stored.read(len(self.start)) == self.start else None

    def __iter__(self) -> Iterator[bytes]:
        while block := self._ahead.popleft() if self._ahead else next(self._blocks, b""):
            self._current, self._width = block, None
            yield block

    @property
    def wrap_width(self) -> int:
        """The length at which a terminal broke the lines near the current block's start; 0 if none did."""
        if self._width is None:
            self._width = wrap_width(self.peek(SAMPLE_BYTES, self._current[:SAMPLE_BYTES])) or 0
        return self._width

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
        for chunk in self._text():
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

    def _text(self) -> Iterator[bytes]:
        lines = 0
        for file in self._files:
            if len(self._files) > 1:
                self.stretches.append(Stretch(lines + 1, file.path, 1))
            gathered = bytearray()
            for text, line in unwrap(file.path, self.raw() if file is self._files[0] else self._chunks(file)):
                if line is None:
                    if self.stretches:
                        lines += text.count(b"\n")
                    yield text
                    continue
                for _ in range(text.count(b"\n")):
                    lines += 1
                    if place_of(self.stretches[-1:], file.path, lines) != (file.path, line):
                        self.stretches.append(Stretch(lines, file.path, line))
                gathered += text
                if len(gathered) >= BLOCK_BYTES:
                    yield bytes(gathered)
                    gathered.clear()
            yield bytes(gathered)

    def _chunks(self, file: File) -> Iterator[bytes]:
        chunks = Chunks(file, BLOCK_BYTES, self._advance)
        for chunk in chunks:
            self.archive = self.archive if self.size else kind_of(chunk)
            self._digest.update(chunk)
            self.size += len(chunk)
            yield chunk
        self.damage = self.damage or chunks.damage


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
    for chunk in Chunks(File(path), BLOCK_BYTES):
        running.update(chunk[:size])
        size -= len(chunk)
        if size <= 0:
            break
    return running.hexdigest() == digest
