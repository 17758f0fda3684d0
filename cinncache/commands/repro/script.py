"""The script that `repro` writes: the group, a line for each op, and then the runner's modules."""

import ast
import json
import os
from collections import defaultdict
from importlib.resources import files

from cinncache.commands.repro.plan import Repro
from cinncache.execute.wiring import Line
from cinncache.output.privacy import for_sharing
from cinncache.safe_files import with_digest
from cinncache.version import VERSION

_MODULES = (
    "../../safe_files",
    "graph",
    "children",
    "program",
    "inputs",
    "verdict",
    "trials",
    "shrinking",
    "main",
)
_HEADING = f'''"""A fusion group of CINN, rebuilt from a log by cinncache {VERSION}.

It runs the group with CINN, without it, and in float64. It needs only numpy and paddle.
--help has the options. The exit status suits `git bisect run`:
0 is only rounding, 1 is a fault of CINN, and 125 is no verdict.
"""
'''


def _block(name: str, items: list[str], remark: str = "") -> str:
    return "\n".join(
        [*([f"# {remark}"] if remark else []), f"{name} = [", *(f"    {item}" for item in items), "]\n"]
    )


def _op_line(line: Line) -> str:
    if line.call is None:
        return f"# {line.name}: {line.remark}"
    function = " ".join(filter(None, ["lambda", ", ".join(line.operands)]))
    return f'("{line.name}", "{line.type}", {function}: {line.call}),' + (
        f"  # {line.remark}" if line.remark else ""
    )


def _runner() -> str:
    """The modules as one text. Their imports of each other go, and the rest move to the top."""
    imports: set[str] = set()
    names: defaultdict[str, set[str]] = defaultdict(set)
    bodies = []
    for module in _MODULES:
        source = files("cinncache.execute.runner").joinpath(f"{module}.py").read_text(encoding="utf-8")
        tree = ast.parse(source)
        own = [node for node in tree.body if isinstance(node, (ast.Import, ast.ImportFrom))]
        for node in own:
            if isinstance(node, ast.Import):
                imports.add(ast.unparse(node))
            elif node.module and not node.module.startswith("cinncache."):
                names[node.module].update(alias.name for alias in node.names)
        body = "\n".join(source.split("\n")[own[-1].end_lineno :]).strip()
        bodies.append(f"# ---- {str(ast.get_docstring(tree)).splitlines()[0]}\n\n{body}\n")
    ending = 'if __name__ == "__main__":\n    sys.exit(main(sys.modules[__name__]))\n'
    ordered = sorted(imports) + [
        f"from {name} import {', '.join(sorted(names[name]))}" for name in sorted(names)
    ]
    return "\n\n".join(
        [
            "# The runner. It is the same in every such script.\n\n" + "\n".join(ordered) + "\n",
            *bodies,
            ending,
        ]
    )


def script_text(plan: Repro) -> str:
    """Text from the log is only in ORIGIN and NOTES, as string literals.

    The rest is checked names and numbers.
    """
    match, wired = plan.match, plan.wired
    assert match and wired
    origin = [
        match.group.name if match.group else match.entry.title,
        match.description,
        match.fingerprint,
        *(f"{os.path.basename(item.file)}:{item.line}" for item in match.evidence[:1]),
    ]
    text = "\n".join(
        [
            _HEADING,
            _block("ORIGIN", [f"{for_sharing(text)!a}," for text in origin if text]),
            _block("NOTES", [f"{note!a}," for note in plan.notes]),
            _block("INPUTS", [f'("{name}", "{text}"),' for name, text in wired.inputs]),
            _block(
                "OPS",
                list(map(_op_line, wired.lines)),
                "Paddle prints six digits of a constant, so its later digits may differ from the model's.",
            ),
            _block("OUTPUTS", [f'"{name}",' for name in wired.outputs]),
            _block(
                "SIZES",
                [f"{json.dumps(sizes)}," for sizes in plan.sizes],
                f"The sizes to try: {plan.sizes_source}.",
            ),
            f"KERNELS = {plan.groups}\n\n",
            _runner(),
        ]
    )
    return with_digest(text)
