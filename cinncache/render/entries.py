"""How every command names and describes an entry."""

from cinncache.model.entries import Entry
from cinncache.render.layout import shorten, width, wrap


def labelled(entry: Entry, lead: str) -> list[str]:
    """A key for the entry and what it computes, on one line if they fit."""
    title = shorten(entry.short_title, width() - len(lead))
    if not entry.description:
        return [lead + title]
    if len(lead + title) + 2 + len(entry.description) <= width():
        return [f"{lead}{title}  {entry.description}"]
    return [lead + title, *wrap(entry.description, " " * (len(lead) + 2))]


def group_count(entry: Entry) -> str | None:
    """`3`, or `3+` where the inputs show only some."""
    return f"{len(entry.served)}{'' if entry.groups_complete else '+'}" if entry.served else None
