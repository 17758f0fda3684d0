"""From a build's stored group prints to what they compute."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from cinncache.catalog.views import BuildView
from cinncache.ir.computation import Computation, normalise
from cinncache.ir.forms import outputs_in_code, with_outputs
from cinncache.ir.groups import Group, parse_group
from cinncache.model.entries import Entry

# Gives the computation for each digest.
Loader = Callable[[Iterable[str | None]], Mapping[str, Computation]]


def load_groups(view: BuildView, digests: Iterable[str | None]) -> dict[str, Group]:
    """The parsed print for each digest."""
    texts = view.print_texts(set(filter(None, digests)))
    return {digest: parse_group(text) for digest, text in texts.items()}


def load_computations(view: BuildView, digests: Iterable[str | None]) -> dict[str, Computation]:
    return parse_computations(view.print_texts, digests)


def parse_computations(
    texts: Callable[[Collection[str]], dict[str, str]], digests: Iterable[str | None]
) -> dict[str, Computation]:
    return {
        digest: normalise(parse_group(text)) for digest, text in texts(set(filter(None, digests))).items()
    }


def shown_computations(
    view: BuildView, prints: Sequence[tuple[Entry, str | None]]
) -> list[Computation | None]:
    """For each entry, what this print of it or of one of its groups computes, as people should see it.

    Symbols keep the names that the kernels use. The outputs are those of an IR dump or of the code, if the
    print does not state them. Groups that share a hash have their outputs at the same ops.
    """
    view.load_sources(entry for entry, _ in prints)
    groups = load_groups(view, (d for entry, digest in prints for d in (digest, entry.digest, entry.region)))
    parsed = {digest: normalise(group, keep_symbols=True) for digest, group in groups.items()}

    def shown(entry: Entry, own: Computation) -> Computation:
        compiled, region = parsed.get(entry.digest or ""), parsed.get(entry.region or "")
        if region and region.op_names == own.op_names:
            return with_outputs(own, region.output_order)
        if compiled and compiled.op_names == own.op_names:
            return with_outputs(own, outputs_in_code(compiled, entry.parameters))
        return with_outputs(own)

    return [shown(entry, parsed[digest]) if digest else None for entry, digest in prints]
