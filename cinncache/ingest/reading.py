"""One input to its Reading. What it is follows from its content, not from its name."""

import os
import re
from collections.abc import Callable

from cinncache.errors import CannotAnswerError
from cinncache.extract.disk_cache import read_cache_folder
from cinncache.extract.notes import Notes
from cinncache.extract.profiles import HEAD_BYTES, find_header, read_profile
from cinncache.extract.readers import FactScanner
from cinncache.link.processes import ProcessSorter
from cinncache.link.readings import Reading
from cinncache.logs.blocks import MAX_LINE_BYTES, STDIN, BlockReader
from cinncache.logs.discovery import Found
from cinncache.logs.scanner import Scanner

# A launcher's copies of the whole environment, secrets included. They are never opened.
_ENVIRONMENT_FILE = re.compile(r"envlog\.\d+|backup_env\.\d+\.json")
# A catalog, and a report: both quote logs, and are easily left in a log folder.
_OUR_OWN = (b"SQLite format 3", b"<!doctype html>")
_CONTROL_BYTES = bytes([*range(1, 8), *range(14, 27)])


def printable(path: str) -> str:
    return (
        "<stdin>"
        if path == STDIN
        else os.fsencode(path).decode(errors="backslashreplace").replace("\n", "\\n")
    )


def read_input(found: Found, advance: Callable[[int], None] | None = None) -> Reading | str:
    """The input's facts, or why it has none."""
    if _ENVIRONMENT_FILE.fullmatch(os.path.basename(found.path)):
        return "a launcher's copy of the environment, which is never read"
    notes = Notes()
    path = printable(found.path if found.path == STDIN else os.path.realpath(found.path))
    reading = Reading(printable(found.path), path, "log", digest="", problems=notes.problems)
    if found.is_folder:
        reading.cache, reading.digest = read_cache_folder(found.path, notes)
        reading.kind = "cache"
        return reading

    reader = BlockReader(found.path, advance)
    try:
        head = reader.peek(HEAD_BYTES)[:HEAD_BYTES]
    except CannotAnswerError as error:
        if found.named:
            raise
        return error.message
    if head.startswith(_OUR_OWN) or (not found.named and _is_binary(head)):
        return "not a log"
    if header := find_header(head):
        reading.kind, (reading.profile, reading.lines) = "profile", read_profile(reader, header, notes)
        if not reading.profile.total_ns:
            return "a profile with no row that has both a time and a name"
    elif not _read_text(facts := FactScanner(reader, notes), reading, notes):
        return _describe_empty(reader, facts.scanner)
    if reader.damage:
        notes.warn(reading.lines, f"the file is damaged and was read only up to here: {reader.damage}")
    reading.digest, reading.size = reader.digest, reader.size
    return reading


def _is_binary(head: bytes) -> bool:
    """Checkpoints lie beside logs, and are too large to search for nothing."""
    return 50 * (len(head) - len(head.translate(None, _CONTROL_BYTES))) > len(head)


def _describe_empty(reader: BlockReader, scanner: Scanner) -> str:
    if reader.damage:
        return f"damaged: {reader.damage}"
    if scanner.long_line:
        return f"line {scanner.long_line:,} is past the limit of {MAX_LINE_BYTES >> 20} MiB"
    return f"{scanner.lines:,} line{'s' * (scanner.lines != 1)} read" if reader.size else "empty"


def _read_text(facts: FactScanner, reading: Reading, notes: Notes) -> bool:
    """Read a log or a source dump. False if it is neither."""
    sorter = ProcessSorter()
    for fact, record in facts:
        sorter.add(fact, record)
    sorter.finish(reading)
    reading.prints, reading.lines = notes.prints, facts.scanner.lines
    is_log = facts.scanner.saw_glog or bool(reading.processes)
    if not is_log:
        reading.kind = "source"
    return is_log or bool(reading.modules)
