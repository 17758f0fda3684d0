"""Shrinks a failing group to the fewest ops that still fail, and writes that script."""

import json
import re
from collections.abc import Callable, Collection

from ...safe_files import DIGEST_LINE, with_digest, write_whole
from .graph import Graph, Line


def is_helper(line: Line) -> bool:
    """A constant or a shape. It stays as long as an op that stays needs it."""
    code = line[2].__code__
    return not code.co_argcount or "generate_shape" in code.co_names


def part_of(graph: Graph, kept: Collection[str], helpers: Collection[str]) -> Graph:
    """What the other ops gave becomes an input, and what they took becomes an output."""
    needed = set(kept)
    for name in reversed(graph.operands):
        if name in needed:
            needed.update(operand for operand in graph.operands[name] if operand in helpers)
    operands = {name: own for name, own in graph.operands.items() if name in needed}
    used = dict.fromkeys(operand for own in operands.values() for operand in own)
    outside = {o for name, own in graph.operands.items() if name not in needed for o in own}
    outputs = [
        name
        for name in operands
        if name in kept and (name in graph.outputs or name in outside or name not in used)
    ]
    return Graph(graph.types, tuple(name for name in used if name not in needed), operands, tuple(outputs))


def shrink(graph: Graph, helpers: Collection[str], still_fails: Callable[[Graph], bool]) -> Graph:
    """Drop runs of ops, shorter and shorter ones, until no single op can go."""
    kept, best = [name for name in graph.operands if name not in helpers], graph
    run = max(len(kept) // 2, 1)
    while len(kept) > 1:
        before, start = len(kept), 0
        while start < len(kept):
            fewer = kept[:start] + kept[start + run :]
            if fewer and still_fails(part := part_of(graph, fewer, helpers)):
                kept, best = fewer, part
            else:
                start += run
        if run == 1 and len(kept) == before:
            break
        run = max(min(run // 2, len(kept) // 2), 1)
    return best


def write_part(source: str, path: str, part: Graph, ops: list[Line], sizes: dict[str, int]) -> None:
    """The same script, less the other ops' lines."""
    lines = source.split("\n")
    own = [lines[call.__code__.co_firstlineno - 1] for name, _, call in ops if name in part.operands]
    blocks = {
        "INPUTS": [f"    ({json.dumps(name)}, {json.dumps(part.types[name])})," for name in part.inputs],
        "OPS": own,
        "OUTPUTS": [f"    {json.dumps(name)}," for name in part.outputs],
        "SIZES": [f"    {json.dumps(sizes)},"],
    }
    for name, block in blocks.items():
        before, after = re.split(rf"(?ms)^{name} = \[$.*?^\]$", source, maxsplit=1)
        source = "\n".join([f"{before}{name} = [", *block, f"]{after}"])
    write_whole(path, with_digest(DIGEST_LINE.sub("", source)).encode())
