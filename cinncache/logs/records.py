"""A line that matters, and the view from it onto the lines that follow."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from cinncache.logs import glog
from cinncache.logs.blocks import BlockReader
from cinncache.logs.prefixes import begins_with, model_of, numbers_in

MAX_BODY_BYTES = 256 << 10
_USUAL_BODY_BYTES = (6 << 10, 32 << 10)
_MAX_FOREIGN_LINES = 2000
MAX_LOOK_AHEAD_BYTES = 128 << 20


class Origin:
    """Where a fact stood, and who wrote it as far as its own line says."""

    def __init__(
        self, line: int, thread: int | None, time: bytes, tag: bytes | None, stream: bytes | None
    ) -> None:
        self.line = line
        self.thread = thread
        self.time = time
        self.tag = tag  # the part of its prefix that may name a writer
        self.stream = stream  # the same, once it is known to


class Record(Origin):
    """A line with a trigger in it. Valid only until the scanner moves on.

    `message` is the line from the end of its glog header, or all of it if it has none. A header with
    an empty message, on the line before, is this record's header too; `line` is then that line.
    """

    def __init__(self, reader: BlockReader, block: bytes, end: int, line: int, text: bytes) -> None:
        self._reader, self._block, self._end = reader, block, end
        self.line = self._own_line = line
        self.message = text
        self.thread = self.tag = self.stream = None
        self.time = self.before = b""
        self.site = 0  # the source line that printed it
        self.header_bytes = self._unfinished_line = 0
        # A reader sets this to its result, if that rests on nothing but this line and the next. The
        # scanner then gives this same record, renumbered, whenever that text repeats at another time.
        self.known: Any = None

    def release(self) -> None:
        """Let go of the block, to be kept for repeats."""
        self._block = b""

    @property
    def is_kept(self) -> bool:
        """Whether the scanner gives this same object again when its text repeats."""
        return not self._block

    @property
    def ends_file(self) -> bool:
        """The file ends in this line, with no newline: its last word may be cut."""
        return self._end > len(self._block)

    def ends_file_at(self, line: int) -> bool:
        """As `ends_file`, for this line or one that `following` has given."""
        return line == self._unfinished_line or (line == self._own_line and self.ends_file)

    def starts_at(self, position: int) -> None:
        """For a line without a header: what lies before this position in `message` is prefix."""
        if self.thread is None:
            self.before = self.message[:position]
        self.message = self.message[position:]

    def following(self, most_bytes: int = MAX_LOOK_AHEAD_BYTES) -> Iterator[tuple[int, bytes]]:
        """Number and text of each later line of this writer, without its prefix and newline.

        What is looked at stays in memory until the scanner gets there, so this ends at a limit.
        """
        model = model_of(self.before) if self.before else None
        line, start, foreign = self._own_line, self._end, 0
        for block in chain((self._block,), self._reader.ahead()):
            while start < len(block):
                end = block.find(b"\n", start)
                if end < 0:
                    end, self._unfinished_line = len(block), line + 1
                text, start, line = block[start:end], end + 1, line + 1
                if (most_bytes := most_bytes - len(text) - 1) < 0:
                    return
                if model and (prefix := model.match(text)):
                    if self.stream and self._is_foreign(prefix[0]):
                        if (foreign := foreign + 1) > _MAX_FOREIGN_LINES:
                            return
                        continue
                    text = text[prefix.end() :]
                foreign = 0
                yield line, text
            start = 0

    def raw_following(self, size: int = 64 << 10) -> bytes:
        """The bytes after this line, with their prefixes."""
        text = self._block[self._end : self._end + size]
        return text if len(text) == size else self._reader.peek(size, text)

    def next_line_with(self, text: bytes, most_bytes: int) -> bytes | None:
        """The next line of this writer that holds the text, from the text on."""
        if self.stream:
            for _, line in self.following(most_bytes):
                if text in line:
                    return line[line.index(text) :]
            return None
        start = self._end
        for block in chain((self._block,), self._reader.ahead()):
            if (at := block.find(text, start)) >= 0:
                return block[at : at + 1000].partition(b"\n")[0]
            if (most_bytes := most_bytes - len(block) + start) < 0:
                break
            start = 0
        return None

    def _is_foreign(self, prefix: bytes) -> bool:
        numbers = numbers_in(prefix)
        return bool(numbers) and not begins_with(numbers, self.stream or b"")

    def next_line(self) -> bytes:
        if not self.before and (end := self._block.find(b"\n", self._end)) >= 0:
            return self._block[self._end : end]
        return next(self.following(), (0, b""))[1]

    def body(self) -> bytes:
        """The lines up to the next glog header: the rest of this record, and maybe other output."""
        if self.before:
            lines, size = [], 0
            for line, text in self.following():
                if (size := size + len(text) + 1) > MAX_BODY_BYTES or glog.HEADER_END.search(text):
                    break
                lines.append(text if line == self._unfinished_line else text + b"\n")
            return b"".join(lines)
        for size in (*_USUAL_BODY_BYTES, MAX_BODY_BYTES):
            text = self.raw_following(size)
            if header := glog.HEADER_END.search(text):
                return text[: text.rfind(b"\n", 0, header.start()) + 1]
        return text
