"""Reads one input: its facts go into its journal, and at the same time to their processes."""

import os
from collections.abc import Callable

from msgspec import Struct

from cinncache.errors import Error
from cinncache.link.inputs import Input
from cinncache.link.journal import JournalWriter
from cinncache.link.processes.sorter import ProcessSorter
from cinncache.model.links import Stretch
from cinncache.readers.disk_cache import read_cache_folder
from cinncache.readers.facts import Notes
from cinncache.readers.file_kinds import OpenFile, read_file
from cinncache.readers.logs.blocks import BlockReader
from cinncache.readers.logs.discovery import Found
from cinncache.readers.logs.file_names import SECRETS_REMARK, has_secret_name, printable, rank_in
from cinncache.readers.logs.files import STDIN
from cinncache.readers.logs.scanner import Search
from cinncache.readers.scan import search_block


class Unread(Struct, frozen=True, tag=True):
    """An input that gave nothing."""

    reason: str
    is_fault: bool = False  # it may be one of ours, so the user should hear of it
    baseline: str | None = None  # its text, if it is one
    silent_log: Input | None = None  # it counts as this if other ranks' logs lie beside it


def read_input(
    found: Found,
    advance: Callable[[int], None] | None = None,
    announce: Callable[[str, bytes], None] | None = None,
    search: Search = search_block,
) -> Input | Unread:
    """Its prints are not outlined yet. `announce` gets each print, and `advance` each number of bytes."""
    if has_secret_name(found.path):
        return Unread(SECRETS_REMARK)
    notes = Notes(announce)
    item = Input(
        label=printable(found.path),
        path=printable(found.path if found.path == STDIN else os.path.realpath(found.path)),
        kind="cache" if found.is_folder else "log",
        digest="",
        problems=notes.problems,
        settings=notes.settings,
        prints=notes.prints,
        sources=notes.sources,
    )
    if found.is_folder:
        item.cache, item.digest = read_cache_folder(found.path, found.files, notes)
        return item
    return _read_file(item, found, BlockReader(found.files, advance), notes, search)


def _read_file(
    item: Input, found: Found, reader: BlockReader, notes: Notes, search: Search
) -> Input | Unread:
    journal, sorter = JournalWriter(), ProcessSorter()

    try:
        file = read_file(OpenFile(reader, notes, [journal, sorter], named=found.named, search=search))
    except Error as error:
        if found.named:
            raise
        return Unread(error.message, is_fault=True)
    item.journal, item.sorted, item.profile = journal.finish(), sorter.finish(), file.profile
    item.last_record = file.last_record
    item.is_silent = file.is_text and not (file.has_headers or file.is_fault) and bool(rank_in(item.label))
    if reader.damage:
        notes.warn(file.lines, f"the file is damaged and was read only up to here: {reader.damage}")
    item.digest, item.size, item.lines = reader.digest, reader.size, file.lines
    item.stretches = [Stretch(part.start, printable(part.file), part.line) for part in reader.stretches]
    if not (file.has_headers or item.sorted.logs):
        if not (item.sorted.modules or item.profile):
            return Unread(file.remark, file.is_fault, file.baseline, item if item.is_silent else None)
        item.kind, item.is_silent = "source" if item.sorted.modules else "profile", False
    return item
