"""Reader for the CSV of nsys's `cuda_gpu_trace` and `cuda_gpu_kern_sum` reports."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from unicodedata import normalize

from msgspec import Struct
from msgspec.structs import replace

from cinncache.errors import Error
from cinncache.extract.facts import KernelTime, Profile
from cinncache.extract.notes import Notes, text_of
from cinncache.logs.blocks import BlockReader

_MAX_NANOSECONDS = 10**16  # four months

_TIME_COLUMN = re.compile(r"(duration|total time) ?(?:\((.*)\))?")
_NANOSECONDS = {"ns": 1, "us": 10**3, "\u03bcs": 10**3, "ms": 10**6, "s": 10**9}
_NANOSECONDS["\ufffds"] = 10**3  # a spreadsheet saved the micro sign in its own code page
_KERNEL = re.compile(r"(?:void )?(fn_\w*_kernel)(?:\(.*\))?")
_SPACING = re.compile("[ '\u00a0\u202f\u2019\ufffd]")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}(?:\1[0-9]{3})*")
_NUMBERS = {
    point: re.compile(
        rf"(?:[0-9]{{1,15}}|[0-9]{{1,3}}(?:[{group}][0-9]{{3}}){{1,4}})"
        rf"(?:[{point}][0-9]{{0,30}})?(?:e[-+]?[0-9]{{1,2}})?"
    )
    for point, group in [(".", ","), (",", ".")]
}


class Header(Struct, frozen=True):
    line: int
    delimiter: str
    name: int | None
    time: int
    unit: str
    launches: int | None  # a summary has this column; a trace has a row for each launch
    registers: int | None
    decimal_point: str | None = None  # None if the first rows do not tell


def find_header(head: bytes) -> Header | None:
    """The header of the first kernel report in a file that starts so. nsys prints messages above it."""
    if not any(title in head.lower() for title in (b"duration", b"total time")):
        return None
    lines = text_of(head).split("\n")
    for number, text in enumerate(lines, 1):
        if len(text) > 2000 or not re.search("(?i)duration|total time", text):
            continue
        for delimiter in ",;\t":
            if header := _parse_header(number, text, delimiter):
                point = _decimal_point([cell for row in lines[number:-1] for cell in _cells(row, delimiter)])
                return replace(header, decimal_point=point or ("." if delimiter == "," else None))
    return None


def _parse_header(line: int, text: str, delimiter: str) -> Header | None:
    cells = [cell.strip().lower() for cell in _cells(normalize("NFKC", text.lstrip("\ufffd")), delimiter)]
    name, launches = _column(cells, "name", "kernel name"), _column(cells, "instances")
    time = next(filter(None, map(_TIME_COLUMN.fullmatch, cells)), None)
    if not time or (name is None and "grdx" not in cells):
        return None
    unit = (time[2] or "").replace("sec", "s")
    # nsys's reports on API calls have a name and a time too, and so have other programs' tables.
    is_trace = time[1] == "duration" and ("grdx" in cells or (bool(unit) and "tid" not in cells))
    if not is_trace and launches is None:
        return None
    return Header(line, delimiter, name, cells.index(time[0]), unit, launches, _column(cells, "reg/trd"))


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != "\t"), [])
    except csv.Error:
        return []


def _column(cells: list[str], *titles: str) -> int | None:
    return next((cells.index(title) for title in titles if title in cells), None)


def _decimal_point(cells: list[str]) -> str | None:
    """The separator of a number that cannot be read as thousands, such as `0,000` or `12.5`."""
    for cell in cells:
        found = re.fullmatch(r"[0-9][0-9.,]*?([.,])[0-9]+", cell.strip())
        if found and not _GROUPED.fullmatch(found[0]):
            return found[1]
    return None


def _lines(reader: BlockReader) -> Iterator[str]:
    for block in reader:
        yield from text_of(block).removesuffix("\n").split("\n")


def read_profile(reader: BlockReader, header: Header, notes: Notes) -> tuple[Profile, int]:
    """The profile, and how many lines it took."""
    if header.name is None or header.unit not in _NANOSECONDS:
        fault = f"the time column's unit is {header.unit!r}, not ns, us, ms or s"
        raise Error(
            f"{reader.path}:{header.line}: {'there is no Name column' if header.name is None else fault}",
            "export the report again with `nsys stats --format csv`",
        )
    scale = _NANOSECONDS[header.unit]
    total = Decimal(0)
    times: dict[str, Decimal] = {}
    launches: Counter[str] = Counter()
    first_seen: dict[str, tuple[int, int | None]] = {}
    for line, text in enumerate(_lines(reader), 1):
        if line <= header.line or not text.strip(header.delimiter + '" '):
            continue
        if text.lstrip('"').startswith("Processing ["):  # the next report
            break
        cells = _cells(text, header.delimiter)
        try:
            time = _number(cells[header.time], header, whole=scale == 1) * scale
            count = 1 if header.launches is None else int(_number(cells[header.launches], header, whole=True))
            name = cells[header.name].strip() if time < _MAX_NANOSECONDS else ""
        except (IndexError, ValueError):
            name = ""
        except _AmbiguousNumberError as error:
            raise Error(
                f"{reader.path}:{line}: {error} could be a decimal or a number of thousands",
                "export the report in nanoseconds, or save it without thousands separators",
            ) from error
        if not name:
            notes.warn(line, "this row has no time or no name, and is left out")
            continue
        total += time
        if kernel := _KERNEL.fullmatch(name):
            times[kernel[1]] = times.get(kernel[1], 0) + time
            launches[kernel[1]] += count
            first_seen.setdefault(kernel[1], (line, _registers(cells, header)))
        elif name.startswith("fn_"):
            notes.warn(line, "this kernel's name is cut; its time counts only in the total")
    for _ in reader:  # the digest covers the whole file
        pass
    kernels = (
        KernelTime(line, name, launches[name], round(times[name]), registers)
        for name, (line, registers) in first_seen.items()
    )
    return Profile(header.launches is not None, round(total), tuple(kernels)), line


class _AmbiguousNumberError(Exception):
    pass


def _number(cell: str, header: Header, *, whole: bool) -> Decimal:
    """A number as nsys or a spreadsheet wrote it. In a `whole` column, `1,234` is thousands."""
    text = _SPACING.sub("", cell).lower()
    point = header.decimal_point
    if grouped := _GROUPED.fullmatch(text):
        if whole and not (grouped[1] == point and text.endswith(f"{point}000")):
            point = "." if grouped[1] == "," else ","
        elif not point:
            raise _AmbiguousNumberError(cell)
    point = point or ("," if text.rfind(",") > text.rfind(".") else ".")
    if not _NUMBERS[point].fullmatch(text):
        raise ValueError(cell)
    return Decimal(text.replace("," if point == "." else ".", "").replace(",", "."))


def _registers(cells: list[str], header: Header) -> int | None:
    cell = cells[header.registers] if header.registers is not None and header.registers < len(cells) else ""
    found = re.fullmatch(r"\s*([0-9]{1,4})(?:[.,]0*)?\s*", cell)
    return int(found[1]) if found else None
