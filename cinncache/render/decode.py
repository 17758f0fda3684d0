"""`decode`."""

from cinncache.analysis.decode import Decoded
from cinncache.render.formats import Document
from cinncache.render.layout import Table


def one_line(decoded: Decoded) -> str:
    """`fn_a_ [1 <= S0 <= 1023, 32-bit index]`"""
    if not decoded.bucket:
        return decoded.name
    return (
        f"{decoded.host_function} [{f'leaf {decoded.leaf}: ' if decoded.leaf else ''}{decoded.bucket.phrase}]"
    )


def text(result: list[Decoded]) -> str:
    return "\n".join(map(one_line, result))


def table(result: list[Decoded]) -> Table:
    rows = [
        (
            d.name,
            d.host_function,
            d.fusion_hash,
            d.leaf,
            *((d.bucket.python, d.bucket.phrase) if d.bucket else (None, None)),
        )
        for d in result
    ]
    return Table(("name", "host_function", "hash", "leaf", "predicate", "bucket"), rows)


def document(result: list[Decoded]) -> Document:
    listing = table(result)
    return {"kernels": [dict(zip(listing.headers, row, strict=True)) for row in listing.rows]}
