"""The kernels that one input has for one host function, and how they merge into an entry's."""

from msgspec import Struct
from msgspec.structs import replace

from cinncache.model.entries import Entry, Kernel
from cinncache.model.links import Evidence, Link, new_id
from cinncache.names.code import normal_tokens


class Code(Struct):
    host: str
    kernels: list[Kernel]
    complete: bool = True
    lists_all: bool = True  # false for a profile, which has only the kernels that ran
    cut_at: Evidence | None = None
    limit: str | None = None  # if that is why it is cut


def fits(entry: Entry, code: Code) -> bool:
    """Equal names do not prove equal code: other flags or hardware compile one hash differently."""
    old = {kernel.name: kernel for kernel in entry.kernels if kernel.source}
    new = {kernel.name: kernel for kernel in code.kernels if kernel.source}
    shared_leaves = {kernel.leaf for kernel in old.values()} & {kernel.leaf for kernel in new.values()}
    known = {kernel.name for kernel in entry.kernels}
    for name, kernel in (old | new).items():
        if name in old and name in new:
            a, b = old[name].source or "", new[name].source or ""
            if a != b and normal_tokens(a) != normal_tokens(b):
                return False
        elif kernel.leaf in shared_leaves and (
            code.complete if name in old else entry.kernels_complete and name not in known
        ):
            return False
    return True


def merge(entry: Entry, code: Code) -> None:
    """Gives the entry the kernels, source and launch sizes that it lacks."""
    entry.host_function = entry.host_function or code.host
    if not code.kernels:
        return
    if code.lists_all:
        entry.kernels_complete = code.complete or (entry.kernels_complete and bool(entry.kernels))
    known = {kernel.name: kernel for kernel in entry.kernels}
    for kernel in code.kernels:
        held = known.get(kernel.name)
        if not held:
            link = Link(kernel.link.certainty, list(kernel.link.evidence))
            entry.kernels.append(replace(kernel, link=link, id=new_id()))
            continue
        if kernel.source and not held.source:
            held.source, held.source_digest = kernel.source, kernel.source_digest
            held.source_at, held.link = (
                kernel.source_at,
                Link(kernel.link.certainty, list(kernel.link.evidence)),
            )
        held.grid, held.block = held.grid or kernel.grid, held.block or kernel.block
    first = code.kernels[0].link.evidence[0]
    if not any(item.file == first.file and item.role == first.role for item in entry.link.evidence):
        entry.link.evidence.append(first)
