"""Points a build's evidence at the files that hold it, for logs that are rotated or kept inside JSON."""

from msgspec.structs import replace

from cinncache.logs.places import place_of
from cinncache.model.builds import DerivedBuild, Notice
from cinncache.model.inputs import Input
from cinncache.model.links import Evidence


def place_evidence(build: DerivedBuild, inputs: list[Input]) -> None:
    """The linker counts lines through a log's whole text. Users need a file and a line that they can open."""
    stretches = {item.label: item.stretches for item in inputs if item.stretches}
    if not stretches:
        return

    def placed(file: str, line: int) -> tuple[str, int]:
        return place_of(stretches.get(file, ()), file, line)

    links = [
        link
        for entry in build.entries
        for link in (
            entry.link,
            *(part.link for part in entry.served),
            *(part.link for part in entry.kernels),
        )
    ]
    lists = [link.evidence for link in links] + [failure.evidence for failure in build.failures]
    for evidence in {id(items): items for items in lists}.values():
        evidence[:] = [Evidence(*placed(item.file, item.line), item.role) for item in evidence]
    build.remarks.warnings[:] = [
        Notice(*placed(notice.file, notice.line), notice.message) if notice.line else notice
        for notice in build.remarks.warnings
    ]
    build.traces[:] = [replace(traced, stretches=stretches.get(traced.file, [])) for traced in build.traces]
