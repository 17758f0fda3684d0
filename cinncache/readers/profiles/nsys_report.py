"""Reader for nsys's kernel reports, as CSV or in columns, in a file of their own or in a log."""

import csv
import re
from decimal import Decimal
from itertools import pairwise
from unicodedata import normalize

from msgspec import Struct
from msgspec.structs import replace

from cinncache.errors import Error
from cinncache.readers.facts import Notes, text_of
from cinncache.readers.logs.records import Record
from cinncache.readers.profiles.launches import Profile, Row, Tally, cinn_kernel

# Columns that only nsys has. A name and a time are in its reports on API calls too, and in other tables.
TRIGGER = rb"(?i)grd ?x|corr ?id|instances|gridxyz"
_SPACING = re.compile("[ '\u00a0\u202f\u2019\ufffd]")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}(?:\1[0-9]{3})*")
_NUMBERS = {
    point: re.compile(
        rf"(?:[0-9]{{1,15}}|[0-9]{{1,3}}(?:[{group}][0-9]{{3}}){{1,4}})"
        rf"(?:[{point}][0-9]{{0,30}})?(?:e[-+]?[0-9]{{1,2}})?"
    )
    for point, group in [(".", ","), (",", ".")]
}
_IN_COLUMNS = " "  # in place of a delimiter
_SIZE_COLUMNS = ("grdx", "grdy", "grdz", "blkx", "blky", "blkz")
_JOINED_SIZE_COLUMNS = ("gridxyz", "blockxyz")  # three numbers in each cell
_MAX_OTHER_LINES = 20
_TIME_COLUMN = re.compile(r"(duration|kernel dur|total time) ?(?:\((.*)\))?")
_NANOSECONDS = {"ns": 1, "us": 10**3, "\u03bcs": 10**3, "ms": 10**6, "s": 10**9}
_NANOSECONDS["\ufffds"] = 10**3  # a spreadsheet saved the micro sign in its own code page
_MEMORY_OPERATION = re.compile(r"\[CUDA (?:mem|Unified)")
_CUT_ROW = re.compile(r"[0-9.]+(?:[,;\t]|$)")
_NEXT_REPORT = re.compile(r"(?:Processing|Running) \[")
_UNREAD_REPORTS = {
    rb"NVTX Range\b.{0,200}\bKern Inst": "nvtx_kern_sum, which counts a launch once for each range around it",
    rb'\{\s*"[^{}]{0,400}"(?:Instances|GrdX|GridXYZ)"\s*:': "report as JSON",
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


class Header(Struct, frozen=True):
    line: int
    delimiter: str
    width: int
    name: int | None
    time: int
    unit: str
    launches: int | None  # a summary has this column; a trace has a row for each launch
    registers: int | None
    pid: int | None
    sizes: tuple[int | None, ...]
    decimal_point: str | None = None  # None if the first rows do not tell
    starts: tuple[int, ...] = ()  # of its columns, as the line of dashes below it shows them

    def cells(self, row: str) -> list[str]:
        if self.starts:
            return [row[start:end] for start, end in pairwise((*self.starts, len(row)))]
        return _cells(row, self.delimiter)

    def size(self, cells: list[str]) -> tuple[int | None, ...]:
        if len(self.sizes) == len(_SIZE_COLUMNS):
            return tuple(_whole(_cell(cells, column)) for column in self.sizes)
        return tuple(_whole(part) for column in self.sizes for part in _cell(cells, column).split())


def unread_report(head: bytes) -> str | None:
    """Names a kernel report of nsys that we do not read, and what to do."""
    kind = next((kind for mark, kind in _UNREAD_REPORTS.items() if re.search(mark, head)), None)
    return kind and f"nsys's {kind}: use `nsys stats --format csv --report cuda_gpu_trace`"


def _parse_header(line: int, text: str, delimiter: str) -> Header | None:
    cells = [cell.strip().lower() for cell in _cells(normalize("NFKC", text.lstrip("\ufffd")), delimiter)]
    cells = [cell.replace("grd x", "grdx").replace("corr id", "corrid") for cell in cells]
    name, launches = _column(cells, "name", "kernel name", "operation"), _column(cells, "instances")
    time = next(filter(None, map(_TIME_COLUMN.fullmatch, cells)), None)
    if not time or (name is None and "grdx" not in cells):
        return None
    is_trace = time[1] == "duration" and ("grdx" in cells or ("corrid" in cells and "tid" not in cells))
    is_exec_trace = time[1] == "kernel dur" and "gridxyz" in cells
    if not (is_trace or is_exec_trace or (time[1] == "total time" and launches is not None)):
        return None
    unit, registers = (time[2] or "").replace("sec", "s"), _column(cells, "reg/trd")
    sizes = tuple(
        _column(cells, title) for title in (_JOINED_SIZE_COLUMNS if is_exec_trace else _SIZE_COLUMNS)
    )
    pid = _column(cells, "pid") if is_exec_trace else None
    return Header(
        line, delimiter, len(cells), name, cells.index(time[0]), unit, launches, registers, pid, sizes
    )


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == _IN_COLUMNS:
        return re.split(" {2,}", line.strip())
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != "\t"), [])
    except csv.Error:
        return []


def _column(cells: list[str], *titles: str) -> int | None:
    return next((cells.index(title) for title in titles if title in cells), None)


class ProfileReader:
    """Reads the first kernel report of a file. It takes the rows block by block: a trace can be long."""

    def __init__(self, notes: Notes) -> None:
        self.header: Header | None = None
        self.fault: tuple[int, Error] | None = None  # why the report cannot be used, and its line
        self._notes = notes
        self._other_lines = 0  # since the last row
        self._tally = Tally()
        self._has_rounded = False

    def read_header(self, record: Record, notes: Notes) -> None:
        """Opens the table, if this line is the first header of one of nsys's kernel reports."""
        if (
            self.header
            or len(record.message) > 2000
            or not re.search(b"(?i)duration|kernel dur|total time", record.message)
        ):
            return
        text = text_of(record.message)
        header = next(filter(None, (_parse_header(record.line, text, mark) for mark in ",;\t ")), None)
        if not header:
            return
        rows = text_of(record.raw_following(256 << 10)).split("\n")[:-1]
        if header.delimiter == _IN_COLUMNS:
            dashes = [found.start() for found in re.finditer("-{3,}", rows[0])] if rows else []
            if len(dashes) < header.width:
                return
            header = replace(header, line=header.line + 1, starts=tuple(dashes[-header.width :]))
        point = decimal_point([cell for row in rows for cell in header.cells(row)])
        self.header = replace(header, decimal_point=point or ("." if header.delimiter == "," else None))
        if header.name is None or header.unit not in _NANOSECONDS:
            fault = f"the time column's unit is {header.unit!r}, not ns, us, ms or s"
            self._refuse(
                header.line,
                "there is no Name column" if header.name is None else fault,
                "export the report again with `nsys stats --format csv`",
            )

    def _refuse(self, line: int, message: str, hint: str) -> None:
        self.fault = line, Error(message, hint)

    def read_rows(self, block: bytes, first_line: int) -> None:
        """Takes the rows in a block, and passes over a few other lines between them."""
        header = self.header
        if not header or self.fault or self._other_lines > _MAX_OTHER_LINES:
            return
        for line, text in enumerate(text_of(block).removesuffix("\n").split("\n"), first_line):
            if line <= header.line or not (header.starts or text.strip(header.delimiter + '" ')):
                continue
            has_ended = header.starts and not text[header.starts[0] :].strip()
            if has_ended or self._other_lines > _MAX_OTHER_LINES or _NEXT_REPORT.search(text):
                self._other_lines = _MAX_OTHER_LINES + 1
                return
            cells = header.cells(text)
            try:
                is_row = self._add_row(header, cells, line)
            except AmbiguousNumberError as error:
                hint = "export the report in nanoseconds, or save it without thousands separators"
                self._refuse(line, f"{error} could be a decimal or a number of thousands", hint)
                return
            if not is_row and _parse_header(line, text, header.delimiter):
                self._other_lines = _MAX_OTHER_LINES + 1
            elif (
                not is_row and not self._other_lines and (len(cells) == header.width or _CUT_ROW.match(text))
            ):
                self._notes.warn(line, "this row has no time or no name, and is left out")
            else:
                self._other_lines = 0 if is_row else self._other_lines + 1

    def _add_row(self, header: Header, cells: list[str], line: int) -> bool:
        scale, point = _NANOSECONDS[header.unit], header.decimal_point
        try:
            time = number(cells[header.time], point, whole=scale == 1) * scale
            count = 1 if header.launches is None else int(number(cells[header.launches], point, whole=True))
            name = cells[header.name or 0].strip()
        except (IndexError, ValueError):
            return False
        if not name or _MEMORY_OPERATION.search(name):
            return bool(name) and self._tally.add_copy(time)
        row = Row(line, name, time, count)
        if cinn_kernel(name):
            row.registers, row.size = _whole(_cell(cells, header.registers)), header.size(cells)
            row.pid = None if header.pid is None else _whole(_cell(cells, header.pid))
            if not time and scale > 1:
                if not self._has_rounded:
                    rounded = (
                        "times are rounded to 0 here, so they are unknown: export the report in nanoseconds"
                    )
                    self._notes.warn(line, rounded)
                row.time, self._has_rounded = None, True
        elif name.rpartition("/")[2].startswith("fn_"):
            self._notes.warn(line, "this kernel's name is cut; its time counts only in the total")
        return self._tally.add(row)

    def finish(self) -> Profile | None:
        if not self.header or self.fault:
            return None
        return self._tally.profile(is_summary=self.header.launches is not None)


def _cell(cells: list[str], column: int | None) -> str:
    return cells[column] if column is not None and column < len(cells) else ""


def _whole(cell: str) -> int | None:
    try:
        return int(cell) if cell.isdecimal() else int(number(cell, None, whole=True))
    except ValueError:
        return None
