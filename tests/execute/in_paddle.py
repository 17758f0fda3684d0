"""Runs many reproducers in one process of a Python that has Paddle: `python in_paddle.py SCRIPT...`.

For each it writes SCRIPT.json with what happened, and SCRIPT.npz with the values at its first sizes.
"""

import importlib.util
import json
import sys
import types
from pathlib import Path

import numpy as np


def built_for_cinn(script, graph, calls):
    """The program that CINN would get, and the shape that Paddle's own inference gives each input in it."""
    import paddle

    shapes = []

    def infer(program):
        data = [op.result(0) for op in program.global_block().ops if op.name() == "pd_op.data"]
        with paddle.static.program_guard(program):
            probes = [paddle._C_ops.assign(value).get_defining_op() for value in data]
        manager = script.pir.PassManager()
        script.pir.infer_symbolic_shape_pass(manager, program)
        manager.run(program)
        shapes.extend(op.str_attr("sym_shape_str").partition("]")[0].partition("[")[2] for op in probes)
        return 1, []

    script.program.apply_cinn = infer
    return script.build(graph, calls, "cinn", "cpu"), [text.split(", ") if text else [] for text in shapes]


def run(path):
    spec = importlib.util.spec_from_file_location("reproducer", path)
    script = sys.modules["reproducer"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    script = types.SimpleNamespace(**vars(script))
    for name in ("graph", "inputs", "program"):
        vars(script).update(vars(sys.modules[f"repro.execute.runner.{name}"]))
    graph = script.graph_of(script.INPUTS, script.OPS, script.OUTPUTS)
    calls = {name: call for name, _, call in script.OPS}
    built = {way: script.build(graph, calls, way, "cpu") for way in ("plain", "float64")}
    built["cinn"], inferred = built_for_cinn(script, graph, calls)
    finite = right_shapes = True
    for sizes in reversed(script.SIZES):
        for draw in script.DRAWS:
            inputs = script.draw_inputs(graph, sizes, 0, draw)
            results = {way: script.execute(built[way], graph, inputs, way, "cpu") for way in built}
            if is_finite := all(np.isfinite(array).all() for array in results["float64"].values()):
                break
        finite &= is_finite
        for name, array in results["plain"].items():
            right_shapes &= list(array.shape) == [script.size_of(d, sizes) for d in graph.dims(name)]
            np.testing.assert_array_equal(results["cinn"].get(name, array), array)
    script.save_arrays(graph, f"{path}.npz", inputs, results["plain"])
    logged = [graph.dims(name) for name in graph.inputs]
    return {"finite": finite, "right_shapes": right_shapes, "inferred": inferred, "logged": logged}


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        try:
            outcome = run(argument)
        except Exception as error:
            outcome = {"error": f"{type(error).__name__}: {error}"}
        Path(f"{argument}.json").write_text(json.dumps(outcome))
