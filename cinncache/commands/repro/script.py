"""The script that `repro` writes: the group, a line for each op, and then the runner's modules."""

import json
import os
from importlib.resources import files

from cinncache.commands.repro.plan import Repro
from cinncache.execute.wiring import Line
from cinncache.output.privacy import for_sharing
from cinncache.safe_files import with_digest
from cinncache.version import VERSION

# Each comes after those that it imports.
_MODULES = ["safe_files", "ir.dtypes", "ir.expr"]
_MODULES += [f"execute.runner.{name}" for name in ("graph", "children", "program", "inputs", "verdict")]
_MODULES += [f"execute.runner.{name}" for name in ("trials", "shrinking", "main")]
_LOADER = """
import importlib.abc
import importlib.util
import sys


class Loader(importlib.abc.SourceLoader):
    def get_filename(self, name):
        return name

    def get_data(self, name):
        return MODULES[name].encode()


for name in MODULES:
    spec = importlib.util.spec_from_loader(name, Loader(), is_package=not MODULES[name])
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
program = sys.modules["repro.execute.runner.program"]
globals().update({name: getattr(program, name) for name in program.HELPERS})

if __name__ == "__main__":
    sys.exit(sys.modules["repro.execute.runner.main"].main(sys.modules[__name__]))
"""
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
    """The source of each module, unchanged, and the lines that load them as the package `repro`."""
    packages = ("repro", "repro.ir", "repro.execute", "repro.execute.runner")
    lines = ["# The runner. It is the same in every such script.", f"MODULES = dict.fromkeys({packages}, '')"]
    for name in _MODULES:
        source = files("cinncache").joinpath(f"{name.replace('.', '/')}.py").read_text(encoding="utf-8")
        lines.append(f"\nMODULES['repro.{name}'] = r'''{source}'''")
    return "\n".join([*lines, _LOADER])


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
