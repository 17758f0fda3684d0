"""The table of entries: its columns, and what its filter searches."""

from collections.abc import Callable
from os.path import commonprefix

from msgspec import Struct

from cinncache.commands.report.answers import EntryView
from cinncache.model.entries import Entry
from cinncache.output.layout import duration, group_count, seconds


class Column(Struct, frozen=True):
    heading: str
    style: str
    text: Callable[[EntryView], object]  # None for an empty cell
    value: Callable[[EntryView], float | None] | None = None  # to sort by, where its text is no plain number


_COLUMNS = (
    Column("hash", "hash", lambda item: item.entry.hash),
    Column("computes", "words", lambda item: item.entry.description),
    Column("process", "process", lambda item: item.entry.process),
    Column("verify", "verdict", lambda item: item.verdict),
    Column("ops", "number", lambda item: item.entry.outline.op_count if item.entry.outline else None),
    Column("groups", "number", lambda item: group_count(item.entry)),
    Column("kernels", "number", lambda item: len(item.entry.kernels) or None),
    Column(
        "compile time",
        "number",
        lambda item: None if item.entry.compile_seconds is None else seconds(item.entry.compile_seconds),
        lambda item: item.entry.compile_seconds,
    ),
    Column(
        "GPU time",
        "number",
        lambda item: None if item.entry.total_ns is None else duration(item.entry.total_ns),
        lambda item: item.entry.total_ns,
    ),
)


def columns(entries: list[EntryView]) -> list[Column]:
    """Those after the name that say something."""
    has_several = len({item.entry.process for item in entries}) > 1
    return [
        column
        for column in _COLUMNS
        if any(column.text(entry) is not None for entry in entries)
        and (has_several or column.heading != "process")
    ]


def op_words(entry: Entry) -> str:
    names = [*(entry.ops or ()), *(entry.origins or ())]
    return " ".join(dict.fromkeys(names))


def group_names(entry: Entry) -> str:
    """How much of the entry's name they all start with, and then the rest of each. Names are long."""
    names = [name for name in entry.groups if name != entry.title]
    shared = len(commonprefix([entry.title, *names]))  # noqa: RUF071
    return " ".join([str(shared), *(name[shared:] for name in names)]) if names else ""
