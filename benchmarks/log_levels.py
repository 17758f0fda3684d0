"""What each option of `run` costs the program: `python -m benchmarks.log_levels [--folder DIR]`.

No wheel has CINN, so time is measured for the executor alone. CINN's part is the size of real logs.
"""

import argparse
import lzma
import os
import subprocess
from pathlib import Path

from tabulate import tabulate

from benchmarks.inputs import TRAINING_LOOP, paddle_python
from cinncache.capture.environment import Wanted, plan_environment

STEPS, ROUNDS = 1000, 7
TIMED = TRAINING_LOOP.replace("for step in range(200):", f"for step in range({STEPS + 1}):").replace(
    'print("step", step, "loss", float(loss))',
    'print("@step", __import__("time").perf_counter(), flush=True)',
)
LEVELS = {
    "no logging": {},
    "run": plan_environment(Wanted(), "kernels.cu", {}).settings,
    "run --accuracy": plan_environment(Wanted(accuracy=True), "kernels.cu", {}).settings,
    "run --trace": plan_environment(Wanted(trace=True), "kernels.cu", {}).settings,
    "run --kernel-keys": plan_environment(Wanted(kernel_keys=True), "kernels.cu", {}).settings,
    "GLOG_v=10": {"GLOG_v": "10"},
}
COMPILED = {
    "cache records": "full_b/llama.log",
    "source dump": "full_b/llama.cu",
    "IR dumps": "c/llama_acc.log",
}


def step_cost(python: str, folder: Path, settings: dict[str, str]) -> tuple[float, float]:
    """Seconds and bytes for one step, after the first."""
    path = folder / "level.log"
    with path.open("wb") as log:
        command = [python, "-c", TIMED]
        subprocess.run(command, env=os.environ | settings, cwd=folder, stdout=log, stderr=log, check=True)
    _, *steps = path.read_bytes().split(b"@step ")
    path.unlink()
    first, last = (float(step.split()[0]) for step in (steps[0], steps[-1]))
    return (last - first) / STEPS, sum(len(step.partition(b"\n")[2]) for step in steps[:-1]) / STEPS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("build/benchmarks"))
    folder = parser.parse_args().folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    python = paddle_python(folder)
    rounds = [{name: step_cost(python, folder, own) for name, own in LEVELS.items()} for _ in range(ROUNDS)]
    seconds = {name: min(own[name][0] for own in rounds) for name in LEVELS}
    rows = [
        (
            name,
            f"{own / seconds['no logging']:.1f}x ({own * 1e3:.2f} ms)",
            f"{rounds[0][name][1] / 1e3:.0f} KB",
        )
        for name, own in seconds.items()
    ]
    print(tabulate(rows, ("level", "time for a step", "log for a step")))
    for name, file in COMPILED.items():
        size = len(lzma.decompress(Path(f"tests/data/compiled/{file}.xz").read_bytes()))
        print(f"{name} of one LLaMA layer: {size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
