"""Numbers as nsys or a spreadsheet of any locale writes them."""

import re
from decimal import Decimal

_SPACING = re.compile("[ '\u00a0\u202f\u2019\ufffd]")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}(?:\1[0-9]{3})*")
_NUMBERS = {
    point: re.compile(
        rf"(?:[0-9]{{1,15}}|[0-9]{{1,3}}(?:[{group}][0-9]{{3}}){{1,4}})"
        rf"(?:[{point}][0-9]{{0,30}})?(?:e[-+]?[0-9]{{1,2}})?"
    )
    for point, group in [(".", ","), (",", ".")]
}


class AmbiguousNumberError(Exception):
    pass


def decimal_point(cells: list[str]) -> str | None:
    """The separator of a number that cannot be read as thousands, such as `0,000` or `12.5`."""
    for cell in cells:
        found = re.fullmatch(r"[0-9][0-9.,]*?([.,])[0-9]+", cell.strip())
        if found and not _GROUPED.fullmatch(found[0]):
            return found[1]
    return None


def number(cell: str, point: str | None, *, whole: bool) -> Decimal:
    """`point` is None if it is not known. In a `whole` column, `1,234` is thousands."""
    text = _SPACING.sub("", cell).lower()
    if grouped := _GROUPED.fullmatch(text):
        if whole and not (grouped[1] == point and text.endswith(f"{point}000")):
            point = "." if grouped[1] == "," else ","
        elif not point:
            raise AmbiguousNumberError(cell)
    point = point or ("," if text.rfind(",") > text.rfind(".") else ".")
    if not _NUMBERS[point].fullmatch(text):
        raise ValueError(cell)
    return Decimal(text.replace("," if point == "." else ".", "").replace(",", "."))
