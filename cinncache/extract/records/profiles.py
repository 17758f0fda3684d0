"""Reader for the CSV of nsys's kernel reports, in a file of its own or in a log."""

import csv
import re
from collections import Counter
from decimal import Decimal
from unicodedata import normalize

from msgspec import Struct
from msgspec.structs import replace

from cinncache.errors import Error
from cinncache.extract.facts import KernelTime, Profile
from cinncache.extract.notes import Notes, text_of
from cinncache.extract.records.csv_numbers import AmbiguousNumberError, decimal_point, number
from cinncache.logs.records import Record

# Columns that only nsys has. A name and a time are in its reports on API calls too, and in other tables.
TRIGGER = rb"(?i)grd ?x|corr ?id|instances"

_MAX_NANOSECONDS = 10**17  # three years
_MAX_LAUNCHES = 10**12
_MAX_OTHER_LINES = 20

_TIME_COLUMN = re.compile(r"(duration|total time) ?(?:\((.*)\))?")
_NANOSECONDS = {"ns": 1, "us": 10**3, "\u03bcs": 10**3, "ms": 10**6, "s": 10**9}
_NANOSECONDS["\ufffds"] = 10**3  # a spreadsheet saved the micro sign in its own code page
_KERNEL = re.compile(r"(?:.*/)?(?:void )?(fn_\w*_kernel)(?:\(.*\))?")  # perhaps after an NVTX range
_MEMORY_OPERATION = re.compile(r"\[CUDA (?:mem|Unified)")
_CUT_ROW = re.compile(r"[0-9.]+(?:[,;\t]|$)")
_NEXT_REPORT = re.compile(r"(?:Processing|Running) \[")


class Header(Struct, frozen=True):
    line: int
    delimiter: str
    width: int
    name: int | None
    time: int
    unit: str
    launches: int | None  # a summary has this column; a trace has a row for each launch
    registers: int | None
    decimal_point: str | None = None  # None if the first rows do not tell


def _parse_header(line: int, text: str, delimiter: str) -> Header | None:
    cells = [cell.strip().lower() for cell in _cells(normalize("NFKC", text.lstrip("\ufffd")), delimiter)]
    cells = [cell.replace("grd x", "grdx").replace("corr id", "corrid") for cell in cells]
    name, launches = _column(cells, "name", "kernel name", "operation"), _column(cells, "instances")
    time = next(filter(None, map(_TIME_COLUMN.fullmatch, cells)), None)
    if not time or (name is None and "grdx" not in cells):
        return None
    is_trace = time[1] == "duration" and ("grdx" in cells or ("corrid" in cells and "tid" not in cells))
    if not (is_trace or (time[1] == "total time" and launches is not None)):
        return None
    unit, registers = (time[2] or "").replace("sec", "s"), _column(cells, "reg/trd")
    return Header(line, delimiter, len(cells), name, cells.index(time[0]), unit, launches, registers)


def _cells(line: str, delimiter: str) -> list[str]:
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
        self._total = self._in_kernels = Decimal(0)
        self._times: dict[str, Decimal] = {}
        self._launches: Counter[str] = Counter()
        self._first_seen: dict[str, tuple[int, int | None]] = {}
        self._rounded: set[str] = set()

    def read_header(self, record: Record, notes: Notes) -> None:
        """Opens the table, if this line is the first header of one of nsys's kernel reports."""
        if (
            self.header
            or len(record.message) > 2000
            or not re.search(b"(?i)duration|total time", record.message)
        ):
            return
        text = text_of(record.message)
        header = next(filter(None, (_parse_header(record.line, text, mark) for mark in ",;\t")), None)
        if not header:
            return
        rows = text_of(record.raw_following(256 << 10)).split("\n")[:-1]
        point = decimal_point([cell for row in rows for cell in _cells(row, header.delimiter)])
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
            if line <= header.line or not text.strip(header.delimiter + '" '):
                continue
            if self._other_lines > _MAX_OTHER_LINES or _NEXT_REPORT.search(text):
                self._other_lines = _MAX_OTHER_LINES + 1
                return
            cells = _cells(text, header.delimiter)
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
        if not name or self._total + time > _MAX_NANOSECONDS or count > _MAX_LAUNCHES:
            return False
        self._total += time
        self._in_kernels += 0 if _MEMORY_OPERATION.search(name) else time
        if kernel := _KERNEL.fullmatch(name):
            self._times[kernel[1]] = self._times.get(kernel[1], 0) + time
            self._launches[kernel[1]] += count
            self._first_seen.setdefault(kernel[1], (line, _registers(cells, header)))
            if not time and scale > 1:
                if not self._rounded:
                    rounded = (
                        "times are rounded to 0 here, so they are unknown: export the report in nanoseconds"
                    )
                    self._notes.warn(line, rounded)
                self._rounded.add(kernel[1])
        elif name.rpartition("/")[2].startswith("fn_"):
            self._notes.warn(line, "this kernel's name is cut; its time counts only in the total")
        return True

    def finish(self) -> Profile | None:
        if not self.header or self.fault or not (self._total or self._first_seen):
            return None
        times = {name: round(time) for name, time in self._times.items() if name not in self._rounded}
        kernels = tuple(
            KernelTime(line, name, self._launches[name], times.get(name), registers)
            for name, (line, registers) in self._first_seen.items()
        )
        return Profile(self.header.launches is not None, round(self._total), kernels, round(self._in_kernels))


def _registers(cells: list[str], header: Header) -> int | None:
    cell = cells[header.registers] if header.registers is not None and header.registers < len(cells) else ""
    found = re.fullmatch(r"\s*([0-9]{1,4})(?:[.,]0*)?\s*", cell)
    return int(found[1]) if found else None
