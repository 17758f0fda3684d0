"""`decode`."""

from cinncache.analysis.decode import Decoded
from cinncache.render.formats import table_of
from cinncache.render.layout import Table


def one_line(decoded: Decoded) -> str:
    """`fn_a_ [1 <= S0 <= 1023, 32-bit index]`"""
    if not decoded.bucket:
        return decoded.name
    return f"{decoded.host_function} [{f'leaf {decoded.leaf}: ' if decoded.leaf else ''}{decoded.bucket}]"


def text(result: list[Decoded]) -> str:
    return "\n".join(map(one_line, result))


def table(result: list[Decoded]) -> Table:
    return table_of(result, Decoded.KEYS)
