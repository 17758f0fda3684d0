"""A line that matters, and the view from it onto the lines that follow."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from stringzilla import Str

from cinncache.readers.logs import glog
from cinncache.readers.logs.blocks import BlockReader
from cinncache.readers.logs.glog import REST_OF_NAME
from cinncache.readers.logs.prefixes import Streams, model_of

MAX_BODY_BYTES = 256 << 10
_USUAL_BODY_BYTES = (6 << 10, 32 << 10)
_MAX_FOREIGN_LINES = 2000
MAX_LOOK_AHEAD_BYTES = 160 << 20  # more than any reader's own limit, which it can then name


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

    def __init__(
        self, reader: BlockReader, streams: Streams, block: bytes, end: int, line: int, text: bytes
    ) -> None:
        self._reader, self._streams, self._block, self._end = reader, streams, block, end
        self.line = self._own_line = line
        self.message = text
        self.thread = self.tag = self.stream = None
        self.time = self.before = b""
        self.site = 0  # the source line that printed it
        self.header_bytes = self._unfinished_line = 0
        self._looked_for_writers = False
        # A reader sets this to its result, if that rests on nothing but this line and the next. The
        # scanner then keeps this record, and gives it again whenever that text repeats at another time.
        self.known: Any = None

    def release(self) -> None:
        """Let go of the block, to be kept for repeats."""
        self._block = b""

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
                prefix = model.match(text) if model else None
                if self.tag and self._is_foreign(text, prefix[0] if prefix else b""):
                    if (foreign := foreign + 1) > _MAX_FOREIGN_LINES:
                        return
                    continue
                foreign = 0
                yield line, text[prefix.end() :] if prefix else text
            start = 0

    def raw_lines(self) -> bytes:
        """This line and the next ones, with their prefixes."""
        return self._raw_line() + b"\n" + self.raw_following()

    def _raw_line(self) -> bytes:
        return self._block[self._block.rfind(b"\n", 0, self._end - 1) + 1 : self._end - 1]

    def may_be_wrapped(self) -> bool:
        """Whether the name that ends this line may go on in the next."""
        return self.is_full_width() or bool(
            REST_OF_NAME.match(b"\n".join(text for _, text in islice(self.following(), 3)))
        )

    def is_full_width(self, line: int = 0) -> bool:
        """Whether this line, or a later one, is as long as those that a terminal broke."""
        width, later = self._reader.wrap_width, max(line - self._own_line, 0)
        if not width:
            return False
        lines = self.raw_lines().split(b"\n")[later : later + 1] if later else [self._raw_line()]
        return not lines or len(lines[0]) == width

    def has_wrapped_line(self, text: bytes) -> bool:
        """Whether one of these later lines is so long that it may be only a first part."""
        width = self._reader.wrap_width
        return bool(
            width and any(width in (len(line), len(line) + len(self.before)) for line in text.split(b"\n"))
        )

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
            if (at := Str(block).find(text, start)) >= 0:
                return block[at : at + 1000].partition(b"\n")[0]
            if (most_bytes := most_bytes - len(block) + start) < 0:
                break
            start = 0
        return None

    def _is_foreign(self, text: bytes, prefix: bytes) -> bool:
        streams, tag = self._streams, self.tag or b""
        if streams.is_own(tag, prefix or text):
            return False
        if not self.stream and not self._looked_for_writers:  # this may be a second writer's first line
            self._looked_for_writers = True
            streams.learn(self.raw_lines, tag)
            self.stream = tag if streams.multiplexed else None
        return bool(self.stream and (prefix or streams.has_prefix(text)))

    def next_line(self) -> bytes:
        if not self.before and (end := self._block.find(b"\n", self._end)) >= 0:
            return self._block[self._end : end]
        return next(self.following(), (0, b""))[1]

    def body(self) -> bytes:
        """The lines up to the next glog header: the rest of this record, and maybe other output."""
        if self.before:
            lines, size = [], 0
            for line, text in self.following():
                if size > MAX_BODY_BYTES or glog.HEADER_END.search(text):
                    break
                size += len(text) + 1
                lines.append(text if line == self._unfinished_line else text + b"\n")
            return b"".join(lines)[:MAX_BODY_BYTES]
        for size in (*_USUAL_BODY_BYTES, MAX_BODY_BYTES):
            text = self.raw_following(size)
            if header := glog.HEADER_END.search(text):
                return text[: text.rfind(b"\n", 0, header.start()) + 1]
        return text
