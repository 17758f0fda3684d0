"""What every reader of records uses: the base of its fact, its trigger, and the notes on a file.

Catalogs store a fact as its tag and then its fields by position. So a class or field may be renamed, but
a tag never changes, and a new field goes last and has a default.

`line` is the first line of the record, counted from 1. A hash is text: it is an unsigned 64-bit
number, past the range of SQLite's INTEGER and of a JSON double.
"""

import re
from collections.abc import Callable

import xxhash
from isal import isal_zlib
from msgspec import Struct

from cinncache.advice import Setting
from cinncache.readers.logs.records import Record

MAX_PROBLEMS = 1000
print_digest = xxhash.xxh3_128_hexdigest
_OP_ID = re.compile(rb'" \[id:\d+\]')


class Fact(Struct, frozen=True, array_like=True, gc=False):
    line: int


class Event(Fact, frozen=True):
    """It goes into the `events` of the process that spoke last, unless the sorter has a rule for it."""


class ThreadEvent(Event, frozen=True):
    """It comes from the thread that walks and compiles groups, so its header names its process."""


class Damage(Fact, frozen=True, tag="problem"):
    """A record that is cut or malformed."""

    message: str
    is_torn: bool = False  # lines of a record are missing or out of place, and not because glog cut it


Extracted = Struct  # a Fact, or one that has no line so that its repeats can share an object


def text_of(raw: bytes) -> str:
    return raw.decode("utf-8", "replace")


def without_op_ids(printed: bytes) -> bytes:
    """Groups that share a hash differ only in those."""
    return b'"'.join(_OP_ID.split(printed))  # faster than sub


class Notes:
    def __init__(self, announce: Callable[[str, bytes], None] | None = None) -> None:
        """`announce` is called with the digest and packed text of each new print."""
        self._announce = announce
        self.problems: list[Damage] = []
        self.prints: dict[str, bytes] = {}  # each distinct group's text, packed, by digest
        self.sources: dict[str, str] = {}  # each distinct kernel's code, by digest
        self.settings: set[Setting] = set()  # shown to be on by output that gives no fact
        self.skipping_dumps: set[bytes | None] = set()  # the streams that are in some other pass's dump
        self.source_record: int | None = None  # the line of a record that announced source code
        self.inserting: dict[bytes | None, bytes] = {}  # by stream: the hash of the last whole Insert
        self.frames: dict[bytes | None, tuple[str, ...]] = {}  # by stream: of the last C++ traceback
        self._read_until: dict[tuple[str, bytes | None], int] = {}

    def keep_print(self, printed: bytes) -> str:
        """Takes it without its op ids, and returns its digest."""
        digest = print_digest(printed)
        if digest not in self.prints:
            self.prints[digest] = packed = isal_zlib.compress(text_of(printed).encode(), 1)
            if self._announce:
                self._announce(digest, packed)
        return digest

    def keep_source(self, code: bytes) -> str:
        """Returns its digest."""
        digest = xxhash.xxh3_128_hexdigest(code)
        self.sources[digest] = text_of(code)
        return digest

    def warn(self, line: int, message: str, *, is_torn: bool = False) -> None:
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(Damage(line, message, is_torn))
        elif len(self.problems) == MAX_PROBLEMS:
            self.problems.append(Damage(line, f"more than {MAX_PROBLEMS:,} warnings; the rest are left out"))

    def malformed(self, record: Record, what: str) -> None:
        """Warn of a record that does not parse. Without a header it is just text with our words in it."""
        if record.thread is not None:
            self.warn(
                record.line,
                f"this {what} record is cut or malformed (is the log hard-wrapped?)",
                is_torn=True,
            )

    def claim(self, topic: str, record: Record, last_line: int) -> None:
        """A reader has read on to `last_line`: later triggers on this topic up to there are done."""
        self._read_until[topic, record.stream] = last_line

    def is_claimed(self, topic: str, record: Record) -> bool:
        return record.line <= self._read_until.get((topic, record.stream), 0)

    def has_read(self, topic: str, record: Record) -> bool:
        """Whether any line above, of this record's writer, was claimed for this topic."""
        return (topic, record.stream) in self._read_until


Reader = Callable[[Record, Notes], Extracted | list[Extracted] | None]


READERS: dict[bytes, Reader] = {}  # by trigger


def reads(trigger: bytes) -> Callable[[Reader], Reader]:
    """Has the scanner call this reader for each line that matches the trigger.

    A trigger is a regular expression that stays within a line. Match on the message or the source file,
    and never on the source line, which moves between builds. Hyperscan's speed depends on the whole set of
    triggers, by a factor of two or more, so run the benchmark after a change.
    """
    return lambda reader: READERS.setdefault(trigger, reader)


def one_line(pattern: str, make: Callable[..., Extracted], what: str | None = None) -> Reader:
    """A reader that calls `make(line, *groups)`. With `what`, a record that does not match is a warning."""
    compiled = re.compile(pattern, re.ASCII)

    def read(record: Record, notes: Notes) -> Extracted | None:
        if found := compiled.search(text_of(record.message)):
            return make(record.line, *found.groups())
        if what:
            notes.malformed(record, what)
        return None

    return read


def reads_line(trigger: bytes, pattern: str, make: Callable[..., Extracted], what: str | None = None) -> None:
    """Adds a reader that `one_line` makes."""
    reads(trigger)(one_line(pattern, make, what))
