"""The table of entries: its columns, and what its filter searches."""

from collections.abc import Callable
from os.path import commonprefix

from msgspec import Struct

from cinncache.model.entries import Entry
from cinncache.output.layout import duration, group_count, seconds


class Column(Struct, frozen=True):
    heading: str
    style: str
    text: Callable[[Entry], object]  # None for an empty cell
    value: Callable[[Entry], float | None] | None = None  # to sort by, where its text is no plain number


_COLUMNS = (
    Column("hash", "hash", lambda e: e.hash),
    Column("computes", "words", lambda e: e.description),
    Column("process", "process", lambda e: e.process),
    Column("ops", "number", lambda e: e.outline.op_count if e.outline else None),
    Column("groups", "number", group_count),
    Column("kernels", "number", lambda e: len(e.kernels) or None),
    Column(
        "compile time",
        "number",
        lambda e: None if e.compile_seconds is None else seconds(e.compile_seconds),
        lambda e: e.compile_seconds,
    ),
    Column(
        "GPU time",
        "number",
        lambda e: None if e.total_ns is None else duration(e.total_ns),
        lambda e: e.total_ns,
    ),
)


def columns(entries: list[Entry]) -> list[Column]:
    """Those after the name that say something."""
    has_several = len({entry.process for entry in entries}) > 1
    return [
        column
        for column in _COLUMNS
        if any(column.text(entry) is not None for entry in entries)
        and (has_several or column.heading != "process")
    ]


def op_words(entry: Entry) -> str:
    names = [*(entry.ops or ()), *(entry.origins or ())]
    return " ".join(dict.fromkeys(name.rpartition(".")[2] for name in names))


def group_names(entry: Entry) -> str:
    """How much of the entry's name they all start with, and then the rest of each. Names are long."""
    names = [name for name in entry.groups if name != entry.title]
    shared = len(commonprefix([entry.title, *names]))  # noqa: RUF071
    return " ".join([str(shared), *(name[shared:] for name in names)]) if names else ""
