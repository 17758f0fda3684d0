"""The generated code; with a shape, the kernel that the host function launches."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Annotated

import typer
from msgspec import Struct

from cinncache import advice
from cinncache.catalog.gaps import source_hints
from cinncache.catalog.prints import load_groups
from cinncache.catalog.views import BuildView
from cinncache.commands.lookup import look_up, no_match_lines
from cinncache.commands.options import Key
from cinncache.errors import Error
from cinncache.ir.code import declared_parameters, symbol_parameters
from cinncache.ir.computation import YIELD_STORE
from cinncache.ir.dims import SYMBOL, in_symbol_order
from cinncache.ir.dispatch import UnknownDispatchError, bucket_of, launched
from cinncache.ir.expr import evaluate, parse_size, symbols_of
from cinncache.ir.groups import Group
from cinncache.ir.names import short_name
from cinncache.ir.variables import Names
from cinncache.model.entries import Entry, Kernel
from cinncache.model.links import Certainty, weakest
from cinncache.model.matches import Match
from cinncache.output.answers import Answer
from cinncache.output.layout import escape_controls, paragraphs, remarks, wrap
from cinncache.output.results import Result, text_for
from cinncache.public import Internal, public


class HostSource(Struct, frozen=True):
    match: Match
    kernels: list[Kernel]  # empty if no bucket holds the shape
    symbols: dict[str, str]  # where each takes its value from
    ops: dict[str, list["LineOps"]] = {}  # by kernel, if they were asked for and are known


class LineOps(Struct, frozen=True):
    """The ops that one line of a kernel computes, numbered as `lookup --ops` does."""

    line: int  # of the kernel's source, counted from 1
    ops: list[int]
    names: list[str]


class KernelSource(Struct, frozen=True):
    name: str
    predicate: str | None
    leaf: int | None
    grid: list[str] | None
    block: list[str] | None
    source: str | None
    host_function: str | None
    certainty: Certainty
    symbols: dict[str, str]
    lines: list[LineOps] | None


class Source(Result, Struct, frozen=True):
    """The answer of `source`."""

    key: Internal[str]
    sizes: Internal[dict[str, int]]
    hosts: Internal[list[HostSource]]
    nearest: Internal[list[str]]
    advice: Internal[list[str]]

    @property
    def shape(self) -> str:
        return ", ".join(f"{symbol}={size}" for symbol, size in self.sizes.items())

    @property
    @public
    def kernels(self) -> list[KernelSource]:
        return [
            KernelSource(
                k.name,
                k.predicate,
                k.leaf,
                k.grid,
                k.block,
                k.source,
                host.match.host_function,
                certainty=weakest(host.match.certainty, k.link.certainty),
                symbols=host.symbols,
                lines=host.ops.get(k.name),
            )
            for host in self.hosts
            for k in host.kernels
        ]

    @property
    @public
    def hints(self) -> list[str]:
        return [
            f"no bucket holds {self.shape}; the buckets are: "
            + "; ".join(k.bucket for k in host.match.kernels)
            for host in self.hosts
            if not host.kernels
        ] + self.advice


def parse_sizes(options: Sequence[str]) -> dict[str, int]:
    """From options such as `S0=64,S1=8`."""
    sizes: dict[str, int] = {}
    for item in (part.strip() for option in options for part in option.split(",")):
        found = re.fullmatch(r"[Ss]([0-9]+) *= *([0-9]{1,19})", item)
        if not found:
            raise Error(f"--shape takes a symbol and a size, as in S0=64, not {item!r}")
        if sizes.setdefault(f"S{found[1]}", int(found[2])) != int(found[2]):
            raise Error(f"--shape gives S{found[1]} two sizes")
    return sizes


def find_source(
    view: BuildView, key: str, shape: Mapping[str, int] | None = None, *, ops: bool = False
) -> Source:
    """The generated code of a key's kernels; with sizes, only of those that they select.

    With `ops`, each kernel also has `lines`: which ops each line computes.
    """
    sizes = parse_sizes([f"{symbol}={size}" for symbol, size in (shape or {}).items()])
    found = look_up(view, key)
    matches = [match for match in found.matches if any(k.source_digest or k.grid for k in match.kernels)]
    hints = found.hints + [f"nothing matches {other}" for other in found.unmatched if found.matches]
    if found.matches and not matches:
        entry = found.matches[0].entry
        if not entry.contested:
            hints = entry.notes or source_hints(view)
            raise Error(f"{view.reference} has no source code for {entry.short_title}", *hints)
        hints.append(f"to see that code anyway: `{view.command('source', entry.title)}`")
    view.load_sources(match.entry for match in matches)
    groups = load_groups(view, (match.entry.digest for match in matches))
    hosts: dict[tuple[str, ...], HostSource] = {}
    for match in matches:
        entry = match.entry
        symbols = symbol_origins(entry, groups.get(entry.digest or ""))
        kernels = [kernel for kernel in entry.kernels if match.leaf in (None, kernel.leaf)]
        if sizes:
            kernels = _dispatch(view, entry, kernels, sizes, symbols)
        elif match.kernel:
            kernels = [match.kernel]
        hints += _hints(view, entry, kernels)
        # Ranks that compiled the same code show it once.
        code = tuple(kernel.source or kernel.name for kernel in entry.kernels)
        marks = ops_of_lines(entry, groups.get(entry.digest or "")) if ops else {}
        if ops and not marks:
            hints += view.advise(advice.OPS, "which ops its lines compute is unknown")
        hosts.setdefault(code, HostSource(match, kernels, symbols, marks))
    return Source(found.keys[0], sizes, list(hosts.values()), found.nearest, list(dict.fromkeys(hints)))


def ops_of_lines(entry: Entry, group: Group | None) -> dict[str, list[LineOps]]:
    """By kernel. `group` is the entry's print, and the kernels' source is loaded."""
    if not group or entry.ops_source == "served":
        return {}
    names = Names(group)
    ops = [op.name.rpartition(".")[2] for op in group.ops if op.name != YIELD_STORE]
    return {
        kernel.name: [
            LineOps(at + 1, numbers, [ops[number] for number in numbers])
            for at, numbers in names.ops_by_line(kernel.source).items()
        ]
        for kernel in entry.kernels
        if kernel.source and kernel.certainty != "candidate" and names.fit(declared_parameters(kernel.source))
    }


def _marked(source: str, marks: list[LineOps]) -> str:
    lines = source.split("\n")
    for mark in marks:
        ops = ", ".join(f"{number} {name}" for number, name in zip(mark.ops, mark.names, strict=True))
        lines[mark.line - 1] += f"  // op {ops}"
    return "\n".join(lines)


def _hints(view: BuildView, entry: Entry, shown: list[Kernel]) -> list[str]:
    hints = []
    if not entry.kernels_complete:
        hints += [
            f"the source of {entry.short_title} is incomplete, so kernels may be missing",
            *source_hints(view),
        ]
    elif not all(kernel.source for kernel in shown):
        hints += ["the inputs do not hold the code of every kernel", *source_hints(view)]
    if len({kernel.leaf for kernel in shown}) > 1:
        hints.append("only one broadcast leaf runs: the host chooses it by which input dims are equal or 1")
    return hints


def symbol_origins(entry: Entry, group: Group | None) -> dict[str, str]:
    """A symbol takes its value from its first bare occurrence in the inputs: dims first, then data."""
    origins: dict[str, str] = {}
    for number, tensor in enumerate(group.taken if group else ()):
        for word, items in (("dim", tensor.dims), ("element", tensor.data)):
            for index, item in enumerate(items):
                if SYMBOL.fullmatch(item):
                    origins.setdefault(item, f"input {number}, {word} {index}")
    parameters = symbol_parameters(next((kernel.source for kernel in entry.kernels if kernel.source), ""))
    if len(parameters) == len(entry.symbol_sources):
        origins |= zip(parameters, entry.symbol_sources, strict=True)
    return origins


def _dispatch(
    view: BuildView, entry: Entry, kernels: list[Kernel], sizes: dict[str, int], symbols: dict[str, str]
) -> list[Kernel]:
    """The kernel that each leaf launches."""
    if not entry.kernels_complete:
        raise Error(
            f"the source of {entry.short_title} is incomplete, and the host tests the last kernels first, "
            "so which it launches is unknown",
            *entry.notes or source_hints(view),
        )
    predicates = {kernel.name: bucket_of(kernel.name).predicate for kernel in kernels}
    needed = set().union(
        *(symbols_of(predicate) for predicate in predicates.values() if predicate is not None)
    )
    if missing := in_symbol_order(needed - sizes.keys()):
        raise Error(
            f"the buckets of {entry.short_title} also depend on {', '.join(missing)}",
            *(
                f"add --shape {symbol}=SIZE" + (f" ({symbols[symbol]})" if symbol in symbols else "")
                for symbol in missing
            ),
        )
    by_leaf: defaultdict[int | None, dict[str, Kernel]] = defaultdict(dict)
    for kernel in kernels:
        by_leaf[kernel.leaf][kernel.name] = kernel
    try:
        return [own[name] for own in by_leaf.values() if (name := launched(list(own), sizes))]
    except UnknownDispatchError as error:
        raise Error(
            f"which kernel is launched is unknown: {error}", "leave out --shape to see them all"
        ) from None


def _comment(text: str) -> list[str]:
    return wrap(text, "// ", "//   ")


def _value(expression: str, sizes: dict[str, int]) -> str:
    size = parse_size(expression)
    try:
        if size is not None and symbols_of(size) <= sizes.keys():
            return str(evaluate(size, sizes))
        return expression
    except ZeroDivisionError:
        return expression


def _geometry(kernel: Kernel, sizes: dict[str, int]) -> list[str]:
    parts = []
    for name, expressions in (("grid", kernel.grid), ("block", kernel.block)):
        if expressions:
            values = [_value(expression, sizes) for expression in expressions]
            worked_out = f" = ({', '.join(values)})" if values != expressions else ""
            parts.append(f"{name} ({', '.join(expressions)}){worked_out}")
    return _comment(", ".join(parts)) if parts else []


def _kernel_lines(result: Source, kernel: Kernel, marks: list[LineOps]) -> list[str]:
    when = ""
    if result.sizes:
        when = f", this leaf's kernel for {result.shape}" if kernel.leaf else f", launched for {result.shape}"
    return [
        *_comment(f"{kernel.bucket}{when} ({kernel.link.evidence[0]})"),
        *_geometry(kernel, result.sizes),
        _marked(kernel.source, marks) if kernel.source else f"// {kernel.name}\n// Its source is unknown.",
    ]


def _host_blocks(result: Source, host: HostSource) -> list[list[str]]:
    entry = host.match.entry
    heading = [
        f"// {short_name(entry.title) if host.kernels else entry.title}",
        *(_comment(entry.description) if entry.description else []),
    ]
    certainty = weakest(host.match.certainty, *(kernel.certainty for kernel in host.kernels))
    heading += [f"// {certainty}, in {entry.process}"]
    heading += [f"// {symbol} is {origin}" for symbol, origin in host.symbols.items()]
    if entry.leaves > 1:
        heading.append("// Only one of its broadcast leaves runs.")
    if not host.kernels:
        buckets = [f"//   {kernel.bucket}" for kernel in entry.kernels]
        # Code alone does not show that it is all the code. The host function lists every kernel.
        is_all = entry.kernels_complete and (entry.state != "seen" or all(k.grid for k in entry.kernels))
        if is_all:
            verdict = f"No bucket holds {result.shape}, so nothing is launched. The buckets are:"
        else:
            verdict = f"None of the buckets in this input holds {result.shape}; it may lack some. It has:"
        return [heading, [*_comment(verdict), *buckets]]
    return [
        heading,
        *(_kernel_lines(result, kernel, host.ops.get(kernel.name, [])) for kernel in host.kernels),
    ]


@text_for(Source)
def text(result: Source) -> str:
    if not result.hosts:
        return paragraphs(no_match_lines(result.key, result.nearest), remarks("hint", result.hints))
    blocks = (block for host in result.hosts for block in _host_blocks(result, host))
    return paragraphs(*blocks, [line for hint in result.advice for line in _comment(f"hint: {hint}")])


def highlighted(result: Source) -> str:
    """For a terminal. The only escape codes in it are Pygments' own."""
    from pygments import highlight
    from pygments.formatters import TerminalFormatter
    from pygments.lexers import get_lexer_by_name

    return highlight(escape_controls(text(result)), get_lexer_by_name("cuda"), TerminalFormatter()).rstrip(
        "\n"
    )


class ColouredAnswer(Answer):
    ESCAPED = ("json", "text")


def command(
    key: Key,
    view: BuildView,
    shape: Annotated[
        list[str] | None,
        typer.Option(metavar="S0=64", help="A symbol's size. Shows only the kernel that the host launches."),
    ] = None,
    ops: Annotated[bool, typer.Option("--ops", help="Mark each line with the ops that it computes.")] = False,
) -> Answer:
    """Show the generated code.

    Exits with 1 if nothing matches the key, or no bucket holds the shape.

    \b
    Example:
      cinncache source fn_exp_add__0 samples/failed-check --shape S0=64
    """
    result = find_source(view, key, parse_sizes(shape or []), ops=ops)
    if result.kernels and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        return ColouredAnswer(result, highlighted)
    return Answer(result, fails=not result.kernels)
