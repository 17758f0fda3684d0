"""`source`. What is not code is a comment, so that the output can be saved as a `.cu` file."""

from cinncache.analysis.source import HostSource, Source
from cinncache.model.entries import Kernel
from cinncache.model.links import weakest
from cinncache.names.predicates import evaluate, symbols_of
from cinncache.names.sizes import parse_size
from cinncache.render.layout import inert, paragraphs, remarks, wrap
from cinncache.render.lookup import no_match_lines


def _comment(text: str) -> list[str]:
    return wrap(text, "// ", "//   ")


def _value(expression: str, sizes: dict[str, int]) -> str:
    size = parse_size(expression)
    try:
        return (
            str(evaluate(size, sizes))
            if size is not None and symbols_of(size) <= sizes.keys()
            else expression
        )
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


def _kernel_lines(result: Source, kernel: Kernel) -> list[str]:
    when = ""
    if result.sizes:
        when = f", this leaf's kernel for {result.shape}" if kernel.leaf else f", launched for {result.shape}"
    return [
        *_comment(f"{kernel.bucket}{when} ({kernel.link.evidence[0]})"),
        *_geometry(kernel, result.sizes),
        kernel.source or f"// {kernel.name}\n// Its source is unknown.",
    ]


def _host_blocks(result: Source, host: HostSource) -> list[list[str]]:
    entry = host.match.entry
    heading = [f"// {entry.title}", *(_comment(entry.description) if entry.description else [])]
    certainty = weakest(host.match.certainty, *(kernel.certainty for kernel in host.kernels))
    heading += [f"// {certainty}, in {entry.process}"]
    heading += [f"// {symbol} is {origin}" for symbol, origin in host.symbols.items()]
    if len({kernel.leaf for kernel in entry.kernels}) > 1:
        heading.append("// Only one of its broadcast leaves runs.")
    if not host.kernels:
        buckets = [f"//   {kernel.bucket}" for kernel in entry.kernels]
        # Code alone does not show that it is all the code. The host function lists every kernel.
        is_all = entry.kernels_complete and (entry.state != "seen" or all(k.grid for k in entry.kernels))
        verdict = (
            f"No bucket holds {result.shape}, so nothing is launched. The buckets are:"
            if is_all
            else f"None of the buckets in this input holds {result.shape}; it may lack some. It has:"
        )
        return [heading, [*_comment(verdict), *buckets]]
    return [heading, *(_kernel_lines(result, kernel) for kernel in host.kernels)]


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

    return highlight(inert(text(result)), get_lexer_by_name("cuda"), TerminalFormatter()).rstrip("\n")
