"""The real kernels as jobs for `verify`, and faults to plant in them. The benchmarks use these too."""

import re
from functools import cache

from msgspec.structs import replace

import cinncache
from cinncache.commands.verify.plan import Planner
from cinncache.model.matches import Match
from tests.conftest import DATA, SAMPLES, real

MODELS = {path.name.split(".")[0]: path for path in sorted((DATA / "kernels").glob("*.log.xz"))}
MODELS |= {name: real(f"full_b/{name}") for name in ("broadcast", "control", "llama", "reshapes")}
MODELS |= {f"{name}-3.3": real(f"full_c/{name}") for name in ("control_acc", "llama")}
MODELS["transformer"] = SAMPLES / "transformer"


def paths_of(model):
    log = MODELS[model]
    return [log] if log.is_dir() else [log, log.with_name(log.name.replace(".log", ".cu"))]


def jobs_in(build):
    """One for each distinct kernel."""
    with build._source.open() as view:
        matches = [Match(entry, "exact") for entry in view.listed_entries]
        planner = Planner(view, matches)
        return list({task.code: task.job for match in matches for task in planner.tasks(match)}.values())


@cache
def jobs_of(model):
    return jobs_in(cinncache.read(*paths_of(model)))


def _edit(pattern, new):
    """A fault that changes one match of the pattern in a kernel's body. It gives every such kernel."""

    def plant(source):
        start = source.index("{")
        found = re.compile(pattern, re.MULTILINE).finditer(source, start)
        edits = ((f, new(f, source) if callable(new) else f.expand(new)) for f in found)
        return [
            source[: f.start()] + text + source[f.end() :] for f, text in edits if text not in (None, f[0])
        ]

    return plant


def _is_input(name, source):
    return bool(re.search(rf"const \w+\* __restrict__ {name}\b", source))


def _is_output(name, source):
    return bool(re.search(rf"[(,] ?\w+\* __restrict__ {name}\b", source))


def _of_input(new):
    return lambda found, source: found.expand(new) if _is_input(found["name"], source) else None


def _of_output(new):
    return lambda found, source: found.expand(new) if _is_output(found["name"], source) else None


def _other_input(found, source):
    inputs = re.findall(r"const float\* __restrict__ (var\w*)", source)
    if found["name"] not in inputs or len(inputs) < 2:
        return None
    return f"= {inputs[inputs.index(found['name']) - 1]}["


def _narrowed(source):
    """Only a kernel with no upper limit on its size can overflow."""
    signature, brace, body = source.partition("{")
    if "S" not in signature.partition("_COND_")[2] or re.search(r"_BPA_LE|S[0-9]+LE", signature):
        return []
    return [signature + brace + re.sub(r"(?<=[0-9])ll\b", "", body)]


_NAME = r"(?P<name>var(?:_[0-9]+)?)"
_VARIABLE = r"var\w*(?:\[\w+\])?"
FAULTS = {
    "index + 1": _edit(rf"= {_NAME}\[(.*)\];$", _of_input(r"= \g<name>[(\2) + 1];")),
    "wrong stride": _edit(
        rf"(= {_NAME}\[.* \* )([0-9]*[2468])(?=(?:ll)?\))",
        lambda f, source: f"{f[1]}{int(f[3]) // 2}" if _is_input(f["name"], source) else None,
    ),
    "wrong input": _edit(rf"= {_NAME}\[", _other_input),
    "store dropped": _edit(rf"^ *{_NAME}\[.*;$", _of_output("")),
    "store ignores block": _edit(rf"^( *{_NAME}\[[^=]*?)\(int\)blockIdx\.x", _of_output(r"\g<1>0")),
    "guard dropped": _edit(r"if \(.* < \(?S[0-9].*\) \{$", "if (true) {"),
    "guard <=": _edit(r"(if \(.*) < (\(?S[0-9].*\) \{)$", r"\1 <= \2"),
    "loop one short": _edit(r"(for .* < )([0-9]+)((?:ll)?;)", lambda f, _: f"{f[1]}{int(f[2]) - 1}{f[3]}"),
    "loop starts at 1": _edit(r"(for \(int32_t \w+ = )0", r"\g<1>1"),
    "local array too short": _edit(
        r"(buffer \[ )([0-9]+)(?=(?:ll)? \];)", lambda f, _: f"{f[1]}{int(f[2]) - 1}"
    ),
    "start of a reduction dropped": _edit(
        r"^ *(\w+)__reduce_init\[.*;$", lambda f, source: "" if f"_{f[1]}_temp_buffer" in source else None
    ),
    "wrong start of a reduction": _edit(
        r"(\b(\w+)__reduce_init\[.*\] = )(?:0\.00000000f|-3\.40282347e\+38f);",
        lambda f, source: f"{f[1]}1.0f;" if f"_{f[2]}_temp_buffer" in source else None,
    ),
    "block reduction dropped": _edit(r"cinn_\w+_internal_shm\((\w+\[\w+\]), .*\);", r"\1;"),
    "max for sum": _edit(r"_reduce_sum_fp32", "_reduce_max_fp32"),
    "grid barrier dropped": _edit(
        r"cinn_grid_reduce_update_semaphore\(semaphore\)", "((int)blockIdx.y == 0)"
    ),
    "constant times 1.001": _edit(
        r"(?<![\w.])[0-9]{1,6}\.[0-9]+(?:e-0[0-3])?f",
        lambda f, _: f"{float(f[0][:-1]) * 1.001:.8e}f" if float(f[0][:-1]) else None,
    ),
    "operands swapped": _edit(rf"\(({_VARIABLE}) ([-/]) ({_VARIABLE})\)", r"(\3 \2 \1)"),
    "minus for plus": _edit(rf"\(({_VARIABLE}) \+ ({_VARIABLE})\)", r"(\1 - \2)"),
    "wrong function": _edit(r"cinn_nvgpu_(?:exp|sqrt|rsqrt|tanh|erf|log)_fp32", "cinn_nvgpu_sigmoid_fp32"),
    "comparison turned round": _edit(rf"({_VARIABLE}) > ", r"\1 <= "),
    "32-bit index": _narrowed,
}


def with_fault(job, kind, rng):
    """None if the kernel has no place for a fault of this kind."""
    sources = FAULTS[kind](job.source)
    return replace(job, source=rng.choice(sources)) if sources else None
