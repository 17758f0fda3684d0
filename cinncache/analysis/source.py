"""The generated code; with a shape, the kernel that the host function launches."""

import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from cinncache.analysis.gaps import command, source_hints
from cinncache.analysis.keys import Match
from cinncache.analysis.lookup import look_up
from cinncache.analysis.prints import load_groups, printed_inputs
from cinncache.catalog.queries import BuildView
from cinncache.errors import CannotAnswerError
from cinncache.link.model import Entry, Kernel
from cinncache.names.buckets import bucket_of
from cinncache.names.code import symbol_parameters
from cinncache.names.predicates import evaluate, symbols_of
from cinncache.pir.dims import SYMBOL
from cinncache.pir.groups import Group


class HostSource(Struct, frozen=True):
    match: Match
    kernels: list[Kernel]  # empty if no bucket holds the shape
    symbols: dict[str, str]  # where each takes its value from


class Source(Struct, frozen=True):
    key: str
    sizes: dict[str, int]
    hosts: list[HostSource]
    nearest: list[str]
    hints: list[str]

    @property
    def kernels(self) -> list[Kernel]:
        return [kernel for host in self.hosts for kernel in host.kernels]


def parse_sizes(options: Sequence[str]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for item in (part.strip() for option in options for part in option.split(",")):
        found = re.fullmatch(r"[Ss]([0-9]+) *= *([0-9]{1,19})", item)
        if not found:
            raise CannotAnswerError(f"--shape takes a symbol and a size, as in S0=64, not {item!r}")
        if sizes.setdefault(f"S{found[1]}", int(found[2])) != int(found[2]):
            raise CannotAnswerError(f"--shape gives S{found[1]} two sizes")
    return sizes


def find_source(view: BuildView, key: str, sizes: dict[str, int]) -> Source:
    found = look_up([view], key)
    matches = [match for match in found.matches if any(kernel.source for kernel in match.entry.kernels)]
    hints = found.warnings + found.hints
    if found.matches and not matches:
        entry = found.matches[0].entry
        if not entry.contested:
            raise CannotAnswerError(
                f"{view.reference} has no source code for {entry.title}", *source_hints(view)
            )
        hints.append(f"to see that code all the same: `{command('source', entry.title, view.reference)}`")
    groups = load_groups(view, (match.entry.digest for match in matches))
    hosts: dict[tuple[str | None, ...], HostSource] = {}
    for match in matches:
        entry = match.entry
        symbols = symbol_origins(entry, groups.get(entry.digest or ""))
        kernels = [kernel for kernel in entry.kernels if match.leaf in (None, kernel.owner)]
        if sizes:
            kernels = _dispatch(entry, kernels, sizes, symbols)
        elif any(kernel.name == match.kernel for kernel in kernels):
            kernels = [kernel for kernel in kernels if kernel.name == match.kernel]
        if not entry.kernels_complete:
            hints.append(
                f"the source of {entry.title} is cut, so kernels may be missing; {source_hints(view)[0]}"
            )
        # Ranks that compiled the same code show it once.
        hosts.setdefault(
            tuple(kernel.source for kernel in entry.kernels), HostSource(match, kernels, symbols)
        )
    return Source(found.keys[0].text, sizes, list(hosts.values()), found.nearest, hints)


def symbol_origins(entry: Entry, group: Group | None) -> dict[str, str]:
    """A symbol takes its value from its first bare occurrence in the inputs: dims first, then data."""
    origins: dict[str, str] = {}
    for number, tensor in enumerate(printed_inputs(group) if group else ()):
        for word, items in (("dim", tensor.dims), ("element", tensor.data)):
            for index, item in enumerate(items):
                if SYMBOL.fullmatch(item):
                    origins.setdefault(item, f"input {number}, {word} {index}")
    parameters = symbol_parameters(next((kernel.source for kernel in entry.kernels if kernel.source), ""))
    if len(parameters) == len(entry.symbol_sources):
        origins |= zip(parameters, entry.symbol_sources, strict=True)
    return origins


def _dispatch(
    entry: Entry, kernels: list[Kernel], sizes: dict[str, int], symbols: dict[str, str]
) -> list[Kernel]:
    """The host tests its kernels from the last in the source to the first. Each leaf does its own."""
    if not entry.kernels_complete:
        raise CannotAnswerError(
            f"the source of {entry.title} is cut, and the host tests the last kernels first, "
            "so which it launches is unknown",
            "set FLAGS_cinn_source_code_save_path=kernels.cu: that file is never cut",
        )
    predicates = {kernel.name: bucket_of(kernel.name).predicate for kernel in kernels}
    needed = set().union(
        *(symbols_of(predicate) for predicate in predicates.values() if predicate is not None)
    )
    if missing := sorted(needed - sizes.keys(), key=lambda symbol: (len(symbol), symbol)):
        raise CannotAnswerError(
            f"the buckets of {entry.title} also depend on {', '.join(missing)}",
            *(
                f"add --shape {symbol}=SIZE" + (f" ({symbols[symbol]})" if symbol in symbols else "")
                for symbol in missing
            ),
        )
    by_owner: defaultdict[str, list[Kernel]] = defaultdict(list)
    for kernel in kernels:
        by_owner[kernel.owner].append(kernel)
    launched = (next((k for k in reversed(own) if _holds(k, sizes)), None) for own in by_owner.values())
    return [kernel for kernel in launched if kernel]


def _holds(kernel: Kernel, sizes: dict[str, int]) -> bool:
    bucket = bucket_of(kernel.name)
    if bucket.predicate is None:
        if "_COND_" not in kernel.name:
            return True
        raise CannotAnswerError(
            f"which kernel is launched is unknown: the condition {bucket.phrase} cannot be evaluated",
            "leave out --shape to see them all",
        )
    try:
        return bool(evaluate(bucket.predicate, sizes))
    except ZeroDivisionError:
        raise CannotAnswerError(f"the condition {bucket.python} divides by zero at this shape") from None
