"""Writes a baseline. Nothing in it depends on the run, unless times are asked for."""

import base64
import bz2
from collections.abc import Mapping
from typing import ClassVar

from msgspec import Struct

from cinncache.analysis.diff.sides import Side
from cinncache.analysis.diff.units import Unit
from cinncache.model.builds import Notice
from cinncache.model.entries import Entry
from cinncache.names.hosts import stem_of
from cinncache.pir.computation import Computation
from cinncache.safe_files import with_digest
from cinncache.words import plural

FORMAT = 1
WHOLE = ""  # the name of the only side of a baseline that is not of a suite
UNNAMED = "?"
_MOST_PLAIN_BYTES = 6000
_FORMS = ("stated", "marked", "unmarked", "region")  # the one that shows most first


class Baseline(Struct):
    """The answer of `baseline`."""

    KEYS: ClassVar = ("file", "models", "computations", "unknown", "hints")
    text: str
    models: int | None
    computations: int
    unknown: int  # of those: with neither ops nor code
    hints: list[str]
    file: str | None = None
    warnings: list[Notice] = []


def write_baseline(sides: Mapping[str, Side], *, times: bool) -> Baseline:
    models = (_model_text(name, side, times) for name, side in sorted(sides.items()))
    text = "\n".join([f"cinncache baseline {FORMAT}\n", *models, "end\n"])
    units = [unit for side in sides.values() for unit in side.units]
    unknown = sum(not (unit.has_ops or unit.has_code) for unit in units)
    hints = [f"the run of {side.name} had an error: {side.error}" for side in sides.values() if side.error]
    hints += [f"{side.name} has no CINN cache records" for side in sides.values() if not side.has_records]
    if unknown:
        hints.append(
            f"{plural(unknown, 'entry shows', 'entries show')} neither ops nor code, so `diff` needs "
            "--allow-unknown"
        )
    return Baseline(text, None if WHOLE in sides else len(sides), len(units), unknown, hints)


def _model_text(name: str, side: Side, times: bool) -> str:
    """Each model has a digest of its own, so that git can merge changes to different models."""
    lines = [*([f"model {name}"] if name != WHOLE else []), *_total_lines(side, times)]
    chosen = [(unit, min(unit.entries, key=_preference)) for unit in side.units]
    computations = side.load(entry.digest for _, entry in chosen)
    blocks = (_unit_lines(unit, entry, computations.get(entry.digest or ""), times) for unit, entry in chosen)
    lines += [line for block in sorted(blocks) for line in ("", *block)]
    return with_digest("\n".join(line.encode("unicode_escape").decode().rstrip() for line in lines))


def _total_lines(side: Side, times: bool) -> list[str]:
    totals = side.totals
    kept = ["groups", *([] if totals.may_vary else ["entries"]), "kernels"]
    kept += ["compile_seconds", "total_ns"] if times else []
    remarks = {
        "may_vary": totals.may_vary,
        "lacks_kernels": totals.lacks_kernels,
        "no_records": not side.has_records,
    }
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
    return (
        lines
        if len(text) <= _MOST_PLAIN_BYTES
        else [f"packed {base64.b64encode(bz2.compress(text)).decode()}"]
    )


def _unit_lines(unit: Unit, entry: Entry, computation: Computation | None, times: bool) -> list[str]:
    lines = []
    if computation and entry.outline:
        lines += [f"does {entry.outline.gist}", f"fingerprint {entry.outline.structure}"]
        lines += [f"print {computation.form} {entry.ops_source}", *_op_lines(computation)]
    if unit.group_count:
        lines.append(f"groups {unit.group_count}")
    for variant in sorted([f"kernel {k.bucket} {k.code} {k.phrase}" for k in own] for own in unit.variants):
        lines += ["code", *variant]
    if times and (cost := unit.cost):
        lines.append(f"time {cost.launches} {cost.total_ns} {cost.registers or 0}")
        lines += [f"host {host}" for host in unit.hashed_hosts]
    return [f"computation {_stem(entry)}", *(f"  {line}" for line in lines)]
