"""Reads a baseline, of any format that a release has written."""

import base64
import bz2
import re
from collections.abc import Iterable
from typing import Any, cast, get_args

from msgspec import Struct

from cinncache.analysis.baseline.writing import FORMAT, UNNAMED, WHOLE
from cinncache.analysis.diff.generated import KernelForm
from cinncache.analysis.diff.sides import Side
from cinncache.analysis.diff.totals import SideTotals
from cinncache.analysis.diff.units import Cost, Unit
from cinncache.errors import Error
from cinncache.model.entries import Entry, OpsSource
from cinncache.model.links import Evidence, Link
from cinncache.pir.computation import Computation, Form
from cinncache.pir.normal_text import read_computation
from cinncache.pir.outlines import outline_computation

_OP_LINE = re.compile(r"in[0-9]+: |%[0-9]+ = |return\b")
_MOST_PACKED_BYTES = 16 << 20
_AGAIN = "write it again with `cinncache baseline --force`"


class KeptEntry(Entry, kw_only=True):
    """A computation of a baseline. It has no hash, host function or kernels."""

    stem: str
    gist: str = ""

    @property
    def title(self) -> str:
        return self.stem if self.stem != UNNAMED else super().title

    @property
    def short_title(self) -> str:
        return self.fingerprint if self.fingerprint and len(self.title) > 60 else self.title

    @property
    def description(self) -> str | None:
        return self.outline.description.replace(self.outline.gist, self.gist, 1) if self.outline else None

    @property
    def origins(self) -> None:
        return None

    @property
    def layers(self) -> None:
        return None


class _Block(Struct):
    """The lines of one computation, by their first word."""

    line: int
    stem: str
    ops: list[str] = []
    values: dict[str, str] = {}
    variants: list[list[KernelForm]] = []
    hosts: list[str] = []


class _Reader:
    def __init__(self, file: str) -> None:
        self.sides: dict[str, Side] = {}
        self.line = 1  # of the fault, if there is one
        self._file = file
        self._computations: dict[tuple[str, str], Computation] = {}

    def read(self, lines: list[str]) -> None:
        side: Side | None = None
        blocks: list[tuple[Side, _Block]] = []
        for self.line, escaped in enumerate(lines, 2):
            text = re.sub(r"\\(?:[\\nrt]|x\w\w|u\w{4}|U\w{8})", _unescaped, escaped.strip())
            word, _, rest = text.partition(" ")
            if word in ("<<<<<<<", "=======", ">>>>>>>"):
                raise ValueError("it has a merge conflict")
            if not word or word.startswith("#"):
                continue
            if word == "model" or side is None:
                side = self._new_side(rest if word == "model" else WHOLE)
            if word == "computation":
                blocks.append((side, _Block(self.line, rest)))
            elif word in ("total", "remark"):
                _add_total(side, word, *rest.split(" "))
            elif word != "model":
                if not blocks or blocks[-1][0] is not side:
                    raise ValueError("this line belongs to no computation")
                _add_line(blocks[-1][1], word, rest, text)
        for side, block in blocks:
            self.line = block.line
            side.units.append(self._unit(side, block))
        for side in self.sides.values():  # in the order of a build's, which settles ties
            side.units.sort(key=lambda unit: unit.structure or f"generated {next(iter(unit.variants), '~')}")

    def _new_side(self, name: str) -> Side:
        if name in self.sides or WHOLE in self.sides:
            raise ValueError("this model comes twice, or after lines that belong to none")

        def load(digests: Iterable[str | None]) -> dict[str, Computation]:
            return {digest: self._computations[label, digest] for digest in digests if digest}

        label = self._file if name == WHOLE else f"{name} in {self._file}"
        return self.sides.setdefault(name, Side(label, [], load, is_baseline=True))

    def _unit(self, side: Side, block: _Block) -> Unit:
        link = Link("exact", [Evidence(self._file, block.line, "baseline")])
        entry = KeptEntry(self._file, None, None, "seen", link, side.name, stem=block.stem)
        if block.ops or "print" in block.values:
            form, _, source = block.values.get("print", "").partition(" ")
            if form not in get_args(Form) or source not in get_args(OpsSource):
                raise ValueError("it does not say what its print showed")
            computation = read_computation(block.ops, cast(Form, form))
            if computation.fingerprint() != block.values.get("fingerprint"):
                raise ValueError("its ops are not those of its fingerprint")
            entry.outline, entry.ops_source = outline_computation(computation), cast(OpsSource, source)
            entry.gist = block.values.get("does", entry.outline.gist)
            self._computations[side.name, entry.outline.digest] = computation
        unit = Unit(entry)
        unit.variants = {tuple(kernels): entry for kernels in block.variants}
        unit.has_code, unit.hashed_hosts = bool(block.variants), block.hosts
        unit.group_count = int(block.values["groups"]) if "groups" in block.values else None
        if "time" in block.values:
            launches, total_ns, registers = map(int, block.values["time"].split())
            unit.cost = Cost(launches, total_ns, registers or None)
            entry.launches, entry.total_ns = launches, total_ns
        return unit


def _unescaped(found: re.Match[str]) -> str:
    return found[0].encode().decode("unicode_escape")


def _add_total(side: Side, word: str, *parts: str) -> None:
    match word, parts:
        case "total", (key, number) if key in SideTotals.KEYS and re.fullmatch(
            r"[0-9]{1,19}(\.[0-9]+)?", number
        ):
            value: Any = int(number) if number.isdecimal() else float(number)
            setattr(side.totals, key, value)
        case "remark", ("may_vary" | "lacks_kernels" as name,):
            setattr(side.totals, name, True)
        case "remark", ("no_records",):
            side.has_records = False
        case _:
            raise ValueError("this is no line of a baseline")


def _add_line(block: _Block, word: str, rest: str, text: str) -> None:
    if _OP_LINE.match(text):
        block.ops.append(text)
    elif word == "packed":
        ops = bz2.BZ2Decompressor().decompress(base64.b64decode(rest), _MOST_PACKED_BYTES)
        block.ops += [line.rstrip() for line in ops.decode().split("\n")]
    elif word == "code":
        block.variants.append([])
    elif word == "kernel" and block.variants and rest.count(" ") >= 2:
        block.variants[-1].append(KernelForm(*rest.split(" ", 2)))
    elif word == "host":
        block.hosts.append(rest)
    elif word in ("does", "fingerprint", "print", "groups", "time") and word not in block.values:
        block.values[word] = rest
    else:
        raise ValueError("this is no line of a baseline, or it comes twice")


def read_baseline(file: str, text: str) -> dict[str, Side]:
    """A side for each model. A baseline of one build has one, named WHOLE."""
    heading, *lines = text.rstrip().split("\n")
    version = heading.strip().removeprefix("cinncache baseline ")
    if version != str(FORMAT):
        raise Error(
            f"{file} is a baseline of format {version[:20]}, from a newer cinncache", "upgrade cinncache"
        )
    reader = _Reader(file)
    try:
        reader.read([line for line in lines if line.strip() != "end"])
    except (ValueError, OSError) as error:
        raise Error(f"{file}:{reader.line}: this baseline cannot be read: {error}", _AGAIN) from None
    if not (lines and lines[-1].strip() == "end"):
        raise Error(f"{file}: this baseline is cut: its last line is not `end`", _AGAIN)
    return reader.sides or {WHOLE: Side(file, [], lambda _: {}, is_baseline=True)}
