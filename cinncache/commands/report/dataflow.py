"""Places a group's inputs and ops in rows, for a drawing of what feeds what."""

from collections import defaultdict
from itertools import pairwise
from statistics import fmean

from msgspec import Struct

from cinncache.ir.computation import GENERATE_SHAPE, Computation

MOST_OPS = 40
_WIDEST = 1000  # pixels
_ROW, _HEIGHT, _GAP, _CHARACTER = 40, 22, 12, 7.3
_SWEEPS = 4


class Box(Struct, eq=False):
    """An input or op. One with no label is a bend of an edge that passes a row."""

    row: int
    label: str = ""
    kind: str = "op"
    type: str = ""
    x: float = 0  # of its middle
    neighbours: list["Box"] = []

    @property
    def width(self) -> int:
        return round(len(self.label) * _CHARACTER) + 12 if self.label else 0

    @property
    def y(self) -> int:
        return self.row * _ROW + 1


class Drawing(Struct, frozen=True):
    width: int
    height: int
    boxes: list[Box]
    edges: str  # an SVG path


def draw(computation: Computation) -> Drawing | None:
    """None if it would be too large to read."""
    if not 0 < sum(node.name != GENERATE_SHAPE for node in computation.nodes) <= MOST_OPS:
        return None
    boxes, edges = _in_rows(computation)
    rows: defaultdict[int, list[Box]] = defaultdict(list)
    bends: dict[tuple[Box, int], Box] = {}  # the edges from one value share their way down
    links: dict[tuple[Box, Box], None] = {}
    for source, target in edges:
        between = (bends.setdefault((source, row), Box(row)) for row in range(source.row + 1, target.row))
        links |= dict.fromkeys(pairwise([source, *between, target]))
    for upper, lower in links:
        upper.neighbours.append(lower)
        lower.neighbours.append(upper)
    for box in (*boxes, *bends.values()):
        rows[box.row].append(box)

    downwards = [rows[number] for number in sorted(rows)]
    for sweep in range(_SWEEPS):
        for row in downwards if sweep % 2 else reversed(downwards):
            _place(row, -1 if sweep % 2 else 1)
    everything = [box for row in downwards for box in row]
    left = min(box.x - box.width / 2 for box in everything) - 2
    for box in everything:
        box.x = round(box.x - left)
    width = round(max(box.x + box.width / 2 for box in everything)) + 2
    curves = [f"M{a.x} {a.y + _HEIGHT}c0 9 {b.x - a.x} 9 {b.x - a.x} {_ROW - _HEIGHT}" for a, b in links]
    curves += [f"M{bend.x} {bend.y}v{_HEIGHT}" for bend in bends.values()]
    if width <= _WIDEST:
        return Drawing(width, max(rows) * _ROW + _HEIGHT + 2, boxes, "".join(curves))
    return None


def _in_rows(computation: Computation) -> tuple[list[Box], list[tuple[Box, Box]]]:
    """Each stands just above its first user, so that an input is next to the op that reads it."""
    boxes = {
        f"in{n}": Box(-1, f"input {n}", "input", str(tensor)) for n, tensor in enumerate(computation.inputs)
    }
    outputs = {value.partition(".")[0] for value in computation.outputs}
    edges = []
    for number, node in enumerate(computation.nodes):
        if node.name == GENERATE_SHAPE and f"%{number}" not in outputs:
            continue  # it reads no data, and its edges would hide the rest
        label, types = f"{number} {node.name.rpartition('.')[2][:24]}", ", ".join(map(str, node.results))
        sources = [boxes[name] for value in node.operands if (name := value.partition(".")[0]) in boxes]
        row = max((source.row + 1 for source in sources), default=0)
        boxes[f"%{number}"] = box = Box(row, label, "output" if f"%{number}" in outputs else "op", types)
        edges += [(source, box) for source in sources]
    users: defaultdict[Box, list[Box]] = defaultdict(list)
    for source, target in edges:
        users[source].append(target)
    for box in reversed(boxes.values()):
        box.row = min((user.row - 1 for user in users[box]), default=box.row)
    top = min(box.row for box in boxes.values())
    for box in boxes.values():
        box.row -= top
    return list(boxes.values()), edges


def _place(row: list[Box], side: int) -> None:
    """Each as near to its neighbours in the row on that side as the others allow."""
    wanted = {
        box: fmean([other.x for other in box.neighbours if other.row == box.row + side] or [box.x])
        for box in row
    }
    row.sort(key=wanted.__getitem__)
    row[0].x = wanted[row[0]]
    for before, box in pairwise(row):
        box.x = max(wanted[box], before.x + (before.width + box.width) / 2 + _GAP)
    shift = sum(box.x - wanted[box] for box in row) / len(row)
    for box in row:
        box.x -= shift
