"""`repro`."""

import shlex

from cinncache.analysis.repro.plan import Repro
from cinncache.render.files import STDOUT
from cinncache.render.layout import fields, paragraphs, remarks, some, wrap
from cinncache.render.lookup import no_match_lines


def text(result: Repro) -> str:
    if not (result.match and result.file):
        return paragraphs(no_match_lines(result.key, result.nearest), remarks("hint", result.hints))
    sizes = [" ".join(f"{symbol}={size}" for symbol, size in own.items()) for own in result.sizes if own]
    rows = [
        ("computes", result.match.description),
        ("sizes", f"{some(sizes, 6)} ({result.sizes_source})" if sizes else None),
        *(("note", note) for note in result.notes),
    ]
    return paragraphs(
        wrap(f"Wrote {result.file} for {result.key}"),
        fields(rows),
        remarks("hint", result.hints),
        [f"next: python {shlex.quote(result.file)}"] if result.file != STDOUT else [],
    )
