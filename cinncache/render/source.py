"""`source`. What is not code is a comment, so that the output can be saved as a `.cu` file."""

from cinncache.analysis.source import HostSource, Source
from cinncache.render.formats import Document, kernel_json
from cinncache.render.layout import inert, paragraphs, remarks
from cinncache.render.lookup import bucket_phrase, no_match_lines


def _shape(result: Source) -> str:
    return ", ".join(f"{symbol}={size}" for symbol, size in result.sizes.items())


def _host_blocks(result: Source, host: HostSource) -> list[list[str]]:
    entry = host.match.entry
    heading = [f"// {entry.title}", f"// {host.match.certainty}, in {entry.process}"]
    heading += [f"// {symbol} is {origin}" for symbol, origin in host.symbols.items()]
    if not host.kernels:
        buckets = [f"//   {bucket_phrase(kernel)}" for kernel in entry.kernels]
        return [
            heading,
            [f"// No bucket holds {_shape(result)}, so nothing is launched. The buckets are:", *buckets],
        ]
    launched = f", launched for {_shape(result)}" if result.sizes else ""
    code = (
        [
            f"// {bucket_phrase(kernel)}{launched} ({kernel.evidence})",
            kernel.source or "// Its source is unknown.",
        ]
        for kernel in host.kernels
    )
    return [heading, *code]


def text(result: Source) -> str:
    if not result.hosts:
        return paragraphs(no_match_lines(result.key, result.nearest), remarks("hint", result.hints))
    blocks = (block for host in result.hosts for block in _host_blocks(result, host))
    return paragraphs(*blocks, [f"// hint: {hint}" for hint in result.hints])


def highlighted(result: Source) -> str:
    """For a terminal. The only escape codes in it are Pygments' own."""
    from pygments import highlight
    from pygments.formatters import TerminalFormatter
    from pygments.lexers import get_lexer_by_name

    return highlight(inert(text(result)), get_lexer_by_name("cuda"), TerminalFormatter()).rstrip("\n")


def document(result: Source) -> Document:
    kernels = [
        kernel_json(kernel)
        | {"source": kernel.source, "host_function": host.match.entry.host_function}
        | {"certainty": host.match.certainty, "symbols": host.symbols}
        for host in result.hosts
        for kernel in host.kernels
    ]
    unmatched = [
        f"no bucket holds {_shape(result)}; the buckets are: "
        + "; ".join(map(bucket_phrase, host.match.entry.kernels))
        for host in result.hosts
        if not host.kernels
    ]
    return {"kernels": kernels, "hints": unmatched + result.hints}
