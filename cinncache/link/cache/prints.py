"""Decides which group prints to trust."""

from collections.abc import Mapping

from cinncache.model.builds import Notice
from cinncache.model.links import Evidence
from cinncache.names.hosts import spells, stem_of
from cinncache.pir.outlines import Outline, Unparsed

_MOST_WARNINGS = 1000


class Prints:
    """A build's prints, by digest."""

    def __init__(self, outlines: Mapping[str, Outline | Unparsed]) -> None:
        self.warnings: list[Notice] = []
        self._all = outlines
        self._spelled: dict[tuple[str, str], bool] = {}

    def get(self, digest: str | None) -> Outline | None:
        outline = self._all.get(digest or "")
        return outline if isinstance(outline, Outline) else None

    def fault(self, digest: str | None, name: str | None) -> str | None:
        """Why this cannot be the whole print of a group with this name."""
        outline = self._all.get(digest or "")
        if isinstance(outline, Unparsed):
            return outline.reason
        if outline and name:
            key = (outline.digest, stem_of(name))
            if key not in self._spelled:
                self._spelled[key] = spells(name, outline.op_names)
            if not self._spelled[key]:
                return "they are not those that its name spells"
        return None

    def checked(self, digest: str | None, name: str | None, place: Evidence) -> Outline | None:
        """None, with a warning, if it has a fault."""
        if fault := self.fault(digest, name):
            self.warn(place, f"this group's ops are unknown: {fault}")
        return None if fault else self.get(digest)

    def warn(self, place: Evidence, message: str) -> None:
        if len(self.warnings) == _MOST_WARNINGS:
            message = f"more than {_MOST_WARNINGS:,} damaged records; the rest are left out"
        if len(self.warnings) <= _MOST_WARNINGS:
            self.warnings.append(Notice(place.file, place.line, message))
