"""Writes and reads a baseline. docs/gate.md has its format, which every later release must read."""

import base64
import bz2
import re
from collections.abc import Iterable, Mapping
from typing import Any, cast, get_args

from msgspec import Struct

from cinncache import advice
from cinncache.compare.generated import KernelForm
from cinncache.compare.launches import Launch
from cinncache.compare.sides import Side
from cinncache.compare.totals import SideTotals
from cinncache.compare.units import Cost, Unit
from cinncache.errors import Error
from cinncache.ir.computation import Computation, Form, read_computation
from cinncache.ir.names import stem_of
from cinncache.ir.outlines import outline_computation
from cinncache.model.builds import Notice
from cinncache.model.entries import Entry, OpsSource
from cinncache.model.links import Evidence, Link
from cinncache.output.results import Result
from cinncache.public import Internal, own_keys
from cinncache.safe_files import with_digest
from cinncache.words import plural

FORMAT = 2
WHOLE = ""  # the name of the only side of a baseline that is not of a suite
UNNAMED = "?"
_MOST_PLAIN_BYTES = 6000
_FORMS = ("stated", "marked", "unmarked", "region")  # the one that shows most first
_OP_LINE = re.compile(r"in[0-9]+: |%[0-9]+ = |return\b")
_MOST_PACKED_BYTES = 16 << 20
_AGAIN = "write it again with `cinncache baseline --force`"


class Baseline(Result, Struct):
    """The answer of `baseline`."""

    text: Internal[str]
    models: int | None
    computations: int
    unknown: int  # of those: with neither ops nor code
    hints: list[str]
    file: str | None = None
    warnings: Internal[list[Notice]] = []


def baseline_of(sides: Mapping[str, Side], *, times: bool) -> Baseline:
    for side in sides.values():
        _require_good_run(side)
    models = (_model_text(name, side, times) for name, side in sorted(sides.items()))
    text = "\n".join([f"cinncache baseline {FORMAT}\n", *models, "end\n"])
    units = [unit for side in sides.values() for unit in side.units]
    unknown = sum(not (unit.has_ops or unit.has_code) for unit in units)
    hints = [
        f"{side.name} has a wrong cache hit, which `diff` will now let pass: {cause.message}"
        for side in sides.values()
        for cause in side.problems
    ]
    if unknown:
        hints.append(
            f"{plural(unknown, 'entry shows', 'entries show')} neither ops nor code, so `diff` needs "
            "--allow-unknown"
        )
    return Baseline(text, None if WHOLE in sides else len(sides), len(units), unknown, hints)


def _require_good_run(side: Side) -> None:
    """What a run compiled before it stopped is not what the model needs."""
    for cause in side.problems:
        if cause.kind != "collision":
            raise Error(
                f"the run of {side.name} had a problem, so it cannot be a baseline: "
                f"{cause.problem.headline[:200]} ({cause.evidence[0]})",
                "see `cinncache check`",
            )
    if side.unread_errors:
        raise Error(f"whether {side.name} had an error is unknown", *side.unread_errors)
    if not side.has_records:
        raise Error(f"{side.name} has no CINN cache records", *side.advise(advice.CACHE_RECORDS))


def _model_text(name: str, side: Side, times: bool) -> str:
    """Each model has a digest of its own, so that git can merge changes to different models."""
    lines = [*([f"model {name}"] if name != WHOLE else []), *_total_lines(side, times)]
    lines += sorted(mark for mark in side.known_problems if mark.startswith("collision "))
    chosen = [(unit, min(unit.entries, key=_preference)) for unit in side.units]
    computations = side.load(entry.digest for _, entry in chosen)
    blocks = (_unit_lines(unit, entry, computations.get(entry.digest or ""), times) for unit, entry in chosen)
    lines += [line for block in sorted(blocks) for line in ("", *block)]
    return with_digest("\n".join(line.encode("unicode_escape").decode().rstrip() for line in lines))


def _total_lines(side: Side, times: bool) -> list[str]:
    totals = side.totals
    kept = ["groups", *([] if totals.may_vary else ["entries"]), "kernels"]
    if times:
        kept += ["compile_seconds", "programs", "total_ns"]
    remarks = {"may_vary": totals.may_vary, "lacks_kernels": totals.lacks_kernels}
    return [f"total {key} {value}" for key in kept if (value := getattr(totals, key)) is not None] + [
        f"remark {name}" for name, holds in remarks.items() if holds
    ]


def _stem(entry: Entry) -> str:
    return stem_of(entry.title) if entry.title.startswith("fn_") else UNNAMED


def _preference(entry: Entry) -> tuple[object, ...]:
    """Which entry comes first in a log is a matter of chance."""
    shown = (_FORMS.index(entry.outline.form), entry.outline.gist) if entry.outline else ()
    return entry.ops_source, *shown, _stem(entry) == UNNAMED, _stem(entry)


def _op_lines(computation: Computation) -> list[str]:
    """Nobody reviews hundreds of ops, so those are compressed. bzip2 gives the same bytes on every
    machine.
    """
    text = "\n".join(lines := computation.lines()).encode(errors="replace")
    if len(text) <= _MOST_PLAIN_BYTES:
        return lines
    return [f"packed {base64.b64encode(bz2.compress(text)).decode()}"]


def _unit_lines(unit: Unit, entry: Entry, computation: Computation | None, times: bool) -> list[str]:
    lines = []
    if computation and entry.outline:
        lines += [f"does {entry.outline.gist}", f"fingerprint {entry.outline.structure}"]
        lines += [f"print {computation.form} {entry.ops_source}", *_op_lines(computation)]
    if unit.group_count:
        lines.append(f"groups {unit.group_count}")
    for variant in sorted([f"kernel {k.bucket} {k.code} {k.phrase}" for k in own] for own in unit.variants):
        lines += ["code", *variant]
    for bucket, launches in sorted(unit.launches.items()):
        lines += sorted(" | ".join([f"launch {bucket}", *launch]) for launch in launches)
    if times and (cost := unit.cost):
        lines.append(f"time {cost.launches} {cost.total_ns} {cost.registers or 0}")
        lines += [f"host {host}" for host in unit.hashed_hosts]
    return [f"computation {_stem(entry)}", *(f"  {line}" for line in lines)]


class KeptEntry(Entry, kw_only=True):
    """A computation of a baseline. It has no hash, host function or kernels."""

    stem: Internal[str]
    gist: Internal[str] = ""

    @property
    def title(self) -> str:
        return self.stem if self.stem != UNNAMED else super().title

    @property
    def short_title(self) -> str:
        if self.fingerprint and len(self.title) > 60:
            return self.fingerprint
        return self.title

    @property
    def description(self) -> str | None:
        if not (self.outline):
            return None
        return self.outline.description.replace(self.outline.gist, self.gist, 1)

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
    launches: dict[str, set[Launch]] = {}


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
            elif word == "collision":
                side.known_problems.add(text)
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
        unit.launches = block.launches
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
        case "total", (key, number) if key in (*own_keys(SideTotals), "programs") and re.fullmatch(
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
    elif word == "launch" and rest.count(" | ") == 4:
        bucket, *launch = rest.split(" | ")
        block.launches.setdefault(bucket, set()).add(tuple(launch))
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
    if version not in ("1", "2"):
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
