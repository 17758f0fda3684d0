"""Fusion groups, and their text as CINN's print statements would write it.

No installable Paddle wheel has CINN, so tests, samples and benchmarks render these.
"""

import random
import re
from dataclasses import dataclass, replace

Dims = tuple[int | str, ...]

UNARY = ["exp", "tanh", "sqrt", "rsqrt", "sin", "cos", "abs", "floor", "log", "erf"]
BINARY = ["add", "subtract", "multiply", "divide", "maximum", "minimum"]
_SHORT = {"subtract": "sub", "multiply": "mul", "divide": "div", "reduce_sum": "sum", "generate_shape": "gs"}
_SHORT |= {"expand": "bc", "broadcast": "bc", "maximum": "max", "minimum": "min"}
_LONG = {"add": "elementwise_add", "multiply": "elementwise_mul", "expand": "broadcast_to"}
_LONG |= {"broadcast": "broadcast_to", "maximum": "max", "minimum": "min"}
_CINN_OPS = ("scale", "reduce_sum", "broadcast", "generate_shape", "yield_store")


@dataclass(frozen=True)
class Step:
    """An op. Operands count the inputs first, then the steps. `reduce_sum` comes with its broadcast back."""

    op: str
    operands: tuple[int, ...]
    scale: float = 1


@dataclass(frozen=True)
class Group:
    steps: tuple[Step, ...]
    dims: Dims = ("S0", 768)
    dtype: str = "f32"
    inputs: int = 2
    extra_outputs: tuple[int, ...] = ()  # before the last step's result


@dataclass(frozen=True)
class Style:
    """All that a fingerprint must ignore."""

    form: str = "G3"
    old: bool = False
    first_id: int | None = None
    symbol_offset: int = 0
    bookkeeping: str = "stop_gradient:[true]"
    block_arguments: bool = False
    annotate_static: bool = True


PLAIN = Style()


def chain(*ops: str, dims: Dims = ("S0", 768), dtype: str = "f32", scale: float = 0.5) -> Group:
    """Each op takes the result before it; a binary one also takes the second input."""
    steps = (
        Step(op, ((i + 1 if i else 0), 1) if op in BINARY else (i + 1 if i else 0,), scale)
        for i, op in enumerate(ops)
    )
    return Group(tuple(steps), dims, dtype)


def random_group(rng: random.Random, length: int | None = None) -> Group:
    ops = rng.choices([*UNARY, *BINARY, "scale", "scale", "reduce_sum"], k=(length or rng.randint(4, 10)) - 3)
    width = rng.choice([18, 64, 96, 256, 768])
    dims: Dims = rng.choice([(8, width), (32, width), ("S0", width), ("S0", "S1", width)])
    group = chain(rng.choice(BINARY), *ops, "scale", "subtract", dims=dims, dtype=rng.choice(["f32", "bf16"]))
    steps = [replace(step, scale=rng.choice([0.125, 0.5, 2, 1e-06])) for step in group.steps]
    return replace(group, steps=tuple(steps))


def _op_names(group: Group, style: Style) -> list[str]:
    back = ["generate_shape", "expand"] if any(isinstance(d, str) for d in group.dims) else ["broadcast"]
    names = [op for s in group.steps for op in (["reduce_sum", *back] if s.op == "reduce_sum" else [s.op])]
    return names + ["yield_store"] * (len(group.extra_outputs) + 1) * style.old


def base_name(group: Group, style: Style = PLAIN) -> str:
    words = _LONG if style.old else _SHORT
    return "fn_" + "".join(f"{words.get(op, op)}_" for op in _op_names(group, style))


def print_group(group: Group, style: Style = PLAIN) -> str:
    """The lines after the heading."""
    dims = group.dims
    symbols = [(dim, position) for position, dim in enumerate(dims) if isinstance(dim, str)]

    def number(value: float, kind: str = "Int64") -> str:
        return f"({kind}){value:g}" if style.old else f"{value:g}"

    def tensor(shape: Dims, dtype: str = group.dtype, data: str = "NULL") -> tuple[str, str]:
        static = "".join("-1x" if isinstance(dim, str) else f"{dim}x" for dim in shape)
        annotation = f"<shape[{', '.join(map(str, shape))}], data[{data}]>"
        return f"{'builtin.' * style.old}tensor<{static}{dtype}>", annotation

    types = {f"v{i}": tensor(dims) for i in range(group.inputs + len(group.steps))}
    ops: list[tuple[str, str, list[str], list[str]]] = []
    for position, step in enumerate(group.steps, group.inputs):
        result, operands = f"v{position}", [f"v{i}" for i in step.operands]
        if step.op == "scale":
            scale = [
                f"bias:{number(0, 'Float')}",
                "bias_after_scale:true",
                f"scale:{number(step.scale, 'Float')}",
            ]
            ops.append((result, "scale", operands, scale))
        elif step.op != "reduce_sum":
            ops.append((result, step.op, operands, []))
        else:
            types[total := f"t{position}"] = tensor((*dims[:-1], 1))
            ops.append((total, "reduce_sum", operands, [f"axis:[{number(len(dims) - 1)}]", "keepdim:true"]))
            spelled = ",".join(f'"{dim}"' if isinstance(dim, str) else number(dim) for dim in dims)
            if not symbols:
                axes = ",".join(map(number, range(len(dims))))
                ops.append(
                    (result, "broadcast", [total], [f"broadcast_axes:[{axes}]", f"out_shape:[{spelled}]"])
                )
                continue
            bindings = ",".join(f'["ShapeSymbolBinding","{s}",{number(0)},{number(i)}]' for s, i in symbols)
            types[shape := f"s{position}"] = tensor((len(dims),), "i64", ", ".join(map(str, dims)))
            ops.append(
                (
                    shape,
                    "generate_shape",
                    ["v0"],
                    [f"output_dim_exprs:[{spelled}]", f"symbol_bindings:[{bindings}]"],
                )
            )
            ops.append((result, "expand", [total, shape], []))
    outputs = [f"v{i}" for i in (*group.extra_outputs, group.inputs + len(group.steps) - 1)]
    if style.old:
        ops += [(f"y{i}", "yield_store", [value], []) for i, value in enumerate(outputs)]
        types |= {f"y{i}": tensor(dims) for i in range(len(outputs))}
        outputs = [f"y{i}" for i in range(len(outputs))]

    defined = {op[0] for op in ops}
    inputs = list(dict.fromkeys(value for op in ops for value in op[2] if value not in defined))
    printed: dict[str, str] = {}

    def name(value: str) -> str:
        if value in printed:
            return printed[value]
        is_argument = style.block_arguments and value in inputs
        printed[value] = f"%kwarg_x_{value}.w_0" if is_argument else f"%{len(printed)}"
        return printed[value] + " {}" * is_argument

    def listed(word: str, values: list[str]) -> list[str]:
        return (
            [f"{word} is {len(values)}", "".join(f"{name(v)} " for v in values)] if style.form == "G3" else []
        )

    lines = listed("Input", inputs)
    for position, (result, op, operands, attributes) in enumerate(ops):
        op_id = "" if style.first_id is None else f" [id:{style.first_id + position}]"
        line = f'({name(result)}) = "{"cinn" if op in _CINN_OPS else "pd"}_op.{op}"{op_id} '
        line += (
            f"({', '.join(map(name, operands))}) {{{','.join(sorted([*attributes, style.bookkeeping]))}}} : "
        )
        line += f"({', '.join(types[v][0] for v in operands)}) -> {types[result][0]}"
        if symbols or style.annotate_static:
            line += f" {{{','.join(types[v][1] for v in operands)}}} -> {{{types[result][1]}}}"
        lines.append(line)
    text = "".join(f"{line}\n" for line in lines + listed("Output", outputs))
    return re.sub(r"\bS(\d+)\b", lambda found: f"S{int(found[1]) + style.symbol_offset}", text)


def with_step(group: Group, position: int, step: Step) -> Group:
    return replace(group, steps=(*group.steps[:position], step, *group.steps[position + 1 :]))


def change(rng: random.Random, group: Group, kind: str) -> Group:
    """A group from `random_group`, with one change of this kind."""
    last = len(group.steps) - 1
    if kind == "dtype":
        return replace(group, dtype="f16")
    if kind == "shape":
        widths: Dims = (40, 1000, "S2") if "S0" in group.dims else (40, 1000)
        return replace(group, dims=(*group.dims[:-1], rng.choice(widths)))
    if kind == "attribute":
        position = rng.choice([i for i, step in enumerate(group.steps) if step.op == "scale"])
        return with_step(group, position, replace(group.steps[position], scale=0.166667))
    if kind == "wiring":
        if rng.random() < 0.3:
            return replace(group, extra_outputs=(group.inputs,))
        first, _ = group.steps[last].operands
        return with_step(
            group, last, replace(group.steps[last], operands=(first, rng.choice([0, group.inputs])))
        )
    position = rng.choice([i for i, step in enumerate(group.steps) if step.op in BINARY])
    return with_step(group, position, replace(group.steps[position], op="remainder"))
