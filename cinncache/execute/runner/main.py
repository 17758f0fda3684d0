"""The script's command line. Its exit status suits `git bisect run`."""

import argparse
import os
import re
import sys
import traceback
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...ir.dtypes import DTYPES
from ...safe_files import digests_match, holds_data, read_if_it_starts
from .children import Child, RunError
from .graph import Arrays, Graph, Line, graph_of
from .inputs import DRAWS, draw_inputs, is_saved_by_us, load_inputs, save_arrays
from .program import describe_paddle
from .shrinking import is_helper, shrink, write_part
from .trials import FAILED, Bench, Trial
from .verdict import ROUNDING, WRONG, rounded_up

AGREES, IS_WRONG, NO_VERDICT = 0, 1, 125


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Run a fusion group with CINN, without it, and in float64.")
    parser.add_argument("--device", choices=["cpu", "gpu"], help="default: the GPU, if there is one")
    parser.add_argument("--shape", action="append", default=[], metavar="S0=64", help="a symbol's size")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--inputs", metavar="FILE.npz", help="take in0, in1 and so on from here")
    parser.add_argument("--save", metavar="FILE.npz", help="write the inputs, and the outputs without CINN")
    parser.add_argument("--reduce", metavar="FILE.py", help="write the fewest ops that still fail")
    parser.add_argument("--force", action="store_true", help="let --save and --reduce replace any file")
    try:
        return parser.parse_args()
    except SystemExit as done:
        sys.exit(NO_VERDICT if done.code else 0)


def choose_sizes(
    planned: list[dict[str, int]], options: list[str], shown: dict[str, int] | None
) -> list[dict[str, int]]:
    """`shown` are those of given inputs. A symbol that is not given follows one that it was equal to."""
    first, given = planned[0], dict(shown or {})
    for item in (part.strip() for option in options for part in option.split(",")):
        found = re.fullmatch(r"(S\d+)=(\d+)", item)
        if not found or found[1] not in first:
            raise ValueError(
                f"--shape takes a symbol and a size, not {item!r}. The symbols are: "
                f"{', '.join(first) or 'none'}"
            )
        given.setdefault(found[1], int(found[2]))
    if not given and shown is None:
        return planned
    follows = {first.get(symbol): size for symbol, size in given.items() if first.get(symbol) != 1}
    return [{symbol: given.get(symbol, follows.get(size, size)) for symbol, size in first.items()}]


def finite_inputs(bench: Bench, graph: Graph, sizes: dict[str, int], seed: int, given: Arrays) -> Arrays:
    if len(given) == len(graph.inputs):
        return given
    tried: list[tuple[int, int, Arrays]] = []
    for draw in DRAWS:
        inputs = draw_inputs(graph, sizes, seed, draw) | given
        tried.append((bench.count_not_finite(graph, inputs), len(tried), inputs))
        if not tried[-1][0]:
            break
    return min(tried)[2]


def show_trial(graph: Graph, trial: Trial, kernels: int) -> None:
    print(f"  {'output':8}{'type':28}{'without CINN':>14}{'with CINN':>12}   (largest error against float64)")
    for name, judgement in trial.judgements.items():
        kind = f"{graph.dtype(name)}{list(trial.plain[name].shape)}"
        cinn = "not run" if judgement.cinn_error is None else f"{judgement.cinn_error:.2g}"
        remark = f"   {judgement.state}: {judgement.detail}" if judgement.detail else ""
        print(
            f"  "
            f"{f'out{graph.outputs.index(name)}':8}{kind:28}{judgement.plain_error:>14.2g}{cinn:>12}{remark}"
        )
    if trial.kernels and trial.kernels != kernels:
        print(
            f"  CINN made {trial.kernels} kernels of it, not {kernels}: these are other kernels "
            f"than the log's."
        )
    if trial.kernels and trial.left_out:
        print(f"  CINN left these ops outside its kernels: {', '.join(dict.fromkeys(trial.left_out))}.")


def conclude(graph: Graph, trials: list[Trial], unrun: list[str], no_cinn: str | None) -> tuple[int, str]:
    if failure := next((trial.cinn_failure for trial in trials if trial.cinn_failure), None):
        return IS_WRONG, f"CINN is wrong. It failed to compile or run what plain Paddle ran: {failure}"
    if any(trial.state == WRONG for trial in trials):
        return IS_WRONG, "CINN is wrong. Its error is far beyond what rounding explains."
    if unrun:
        return NO_VERDICT, f"no verdict. The group cannot run here: {unrun[0]}"
    if no_cinn or not all(trial.kernels for trial in trials):
        return NO_VERDICT, f"no verdict. CINN did not run: {no_cinn or 'it made no kernel of these ops'}."
    if any(trial.state != ROUNDING for trial in trials):
        return (
            NO_VERDICT,
            "no verdict. CINN's error is large, but rounding might explain it. Try another --seed.",
        )
    sentence = "only rounding. CINN is about as close to float64 as plain Paddle is."
    for kind, dtype in DTYPES.items():
        suffix, default = dtype.flag, dtype.tolerance
        if not suffix:
            continue
        needs = [j.tolerance for t in trials for name, j in t.judgements.items() if graph.dtype(name) == kind]
        if max(needs, default=0) > default:
            flags = (
                f"FLAGS_accuracy_check_{n}_{suffix}={rounded_up(max(needs)):g}" for n in ("rtol", "atol")
            )
            sentence += f"\nThe default tolerance is too tight. The check would pass with {' '.join(flags)}"
        elif needs:
            sentence += f"\nThe check would pass with the default tolerance for {suffix}, {default:g}."
    return AGREES, sentence


def reduce_group(
    bench: Bench, graph: Graph, ops: list[Line], failing: tuple[dict[str, int], Arrays, Trial], path: str
) -> None:
    sizes, inputs, trial = failing
    values = inputs | bench.run_plain(replace(graph, outputs=tuple(graph.operands)), inputs)

    def still_fails(part: Graph) -> bool:
        bench.cinn.close()  # a new process has an empty compilation cache
        own = {name: values[name] for name in part.inputs}
        try:
            fails = bench.compare(part, own, bench.run_plain(part, own)).state == trial.state
        except RunError:
            fails = False
        print(
            f"  {len(part.operands)} ops: {'still fails' if fails else 'no longer fails in the same way'}",
            flush=True,
        )
        return fails

    part = shrink(graph, {line[0] for line in ops if is_helper(line)}, still_fails)
    write_part(Path(sys.argv[0]).read_text(encoding="utf-8"), path, part, ops, sizes)
    save_arrays(part, f"{path}.npz", values)
    print(
        f"Wrote {len(part.operands)} of the {len(graph.operands)} ops. Run: python {path} --inputs {path}.npz"
    )


def set_up(device: str | None, ops: list[Line]) -> tuple[Bench, str | None]:
    """Also returns why CINN cannot run, if it cannot."""
    for name in ("FLAGS_use_cinn", "FLAGS_enable_cinn_accuracy_check", "FLAGS_prim_all"):
        os.environ.pop(name, None)
    os.environ.update(FLAGS_enable_cinn_kernel_cache="0")  # a kernel from disk would hide a change to CINN
    child = Child()
    version, has_cinn, for_gpu, has_gpu = child.call(describe_paddle)
    device = device or ("gpu" if has_gpu else "cpu")
    if device == "gpu" and not has_gpu:
        raise RunError("this Paddle sees no GPU")
    print(f"Paddle {version} on the {device.upper()}")
    no_cinn = None if has_cinn else "this Paddle has no CINN"
    no_cinn = no_cinn or ("this CINN compiles for a GPU" if for_gpu and device == "cpu" else None)
    bench = Bench(device, not no_cinn, {name for _, _, call in ops for name in call.__code__.co_names}, child)
    if bench.has_cinn:
        bench.try_trivial_group()
    return bench, no_cinn


def refuse_to_overwrite(options: argparse.Namespace) -> None:
    """Only what such a script wrote may be replaced, and only if nobody has changed it."""
    arrays = [options.save, options.reduce and f"{options.reduce}.npz"]
    kept = [path for path in arrays if path and holds_data(path) and not is_saved_by_us(path)]
    script = options.reduce
    if script and holds_data(script) and not digests_match(read_if_it_starts(script, '"""A fusion') or ""):
        kept.append(script)
    if kept and not options.force:
        raise ValueError(f"{kept[0]} is edited, or is another file. Name another, or pass --force.")


def investigate(script: Any, options: argparse.Namespace) -> int:
    refuse_to_overwrite(options)
    graph = graph_of(script.INPUTS, script.OPS, script.OUTPUTS)
    given, shown = load_inputs(graph, options.inputs) if options.inputs else ({}, None)
    all_sizes = choose_sizes(script.SIZES, options.shape, shown)
    bench, no_cinn = set_up(options.device, script.OPS)
    trials: list[Trial] = []
    unrun, failing = [], None
    for sizes in all_sizes:
        print(
            "\n" + (", ".join(f"{symbol}={size}" for symbol, size in sizes.items()) or "Static shapes"),
            flush=True,
        )
        try:
            inputs = finite_inputs(bench, graph, sizes, options.seed, given)
            plain = bench.run_plain(graph, inputs)
            if options.save and not trials:
                save_arrays(graph, options.save, inputs, plain)
            trials.append(trial := bench.compare(graph, inputs, plain))
        except RunError as error:
            unrun.append(str(error))
            print(f"  No result: {error}")
            continue
        show_trial(graph, trial, script.KERNELS)
        if trial.state in (WRONG, FAILED):
            failing = sizes, inputs, trial
            if options.save:
                save_arrays(graph, options.save, inputs, plain)
            break
    status, sentence = conclude(graph, trials, unrun, no_cinn)
    print("".join(f"\nNote: {note}" for note in script.NOTES) + f"\n\nVerdict: {sentence}", flush=True)
    if status == AGREES and len(given) < len(graph.inputs):
        print("Random inputs that pass do not clear the kernel. Give the real ones with --inputs.")
    if options.reduce and failing:
        reduce_group(bench, graph, script.OPS, failing, options.reduce)
    elif options.reduce:
        print(f"{'Nothing fails' if status == AGREES else 'There is no verdict'}, so nothing was reduced.")
    return status


def main(script: Any) -> int:
    """A fault of this script must not read as one of CINN."""
    options = parse_options()
    try:
        return investigate(script, options)
    except (RunError, OSError, ValueError) as error:
        print(f"Verdict: no verdict. {error}")
    except Exception:
        traceback.print_exc()
    return NO_VERDICT
