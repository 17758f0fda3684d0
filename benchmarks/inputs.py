"""Makes the benchmark's inputs: `python -m benchmarks.inputs FOLDER`. Those that exist are kept."""

import os
import random
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from tests.groups import Style, change, random_group
from tests.logs import Log, module

TRAINING_LOOP = """
import paddle

layers = [paddle.nn.Linear(16, 32), paddle.nn.ReLU(), paddle.nn.Linear(32, 32), paddle.nn.Tanh()]
net = paddle.jit.to_static(paddle.nn.Sequential(*layers, paddle.nn.Linear(32, 4)), full_graph=True)
optimizer = paddle.optimizer.SGD(0.1, parameters=net.parameters())
for step in range(200):
    loss = net(paddle.ones([8, 16])).mean()
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
    print("step", step, "loss", float(loss))
"""

# With the optimizer in the program too, the log is denser in begin and done records.
STATIC_LOOP = """
import numpy, paddle

paddle.enable_static()
hidden = paddle.static.data("x", [8, 16], "float32")
for _ in range(4):
    hidden = paddle.tanh(paddle.nn.Linear(16, 16)(hidden))
loss = hidden.mean()
paddle.optimizer.Adam(0.1).minimize(loss)
executor = paddle.static.Executor(paddle.CPUPlace())
executor.run(paddle.static.default_startup_program())
for step in range(60):
    executor.run(feed={"x": numpy.ones([8, 16], "float32")}, fetch_list=[loss])
"""


def paddle_python(folder: Path) -> str:
    if named := os.environ.get("PADDLE_PYTHON"):
        return named
    python = folder / "paddle" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder / "paddle"], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "paddlepaddle", "setuptools"], check=True)
    return str(python)


def real_log(folder: Path, name: str, program: str = TRAINING_LOOP) -> bytes:
    """One run's GLOG_v=10 output, from a CPU wheel."""
    script, log = folder / "train.py", folder / name
    if not log.exists():
        script.write_text(program)
        environment = os.environ | {"GLOG_v": "10"}
        command = [paddle_python(folder), str(script)]
        done = subprocess.run(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=True
        )
        log.write_bytes(done.stdout)
    return log.read_bytes()


def repeat(path: Path, text: bytes, size: int) -> None:
    with path.open("wb") as file:
        while file.tell() < size:
            file.write(text[: text.rfind(b"\n", 0, size - file.tell()) + 1] or b"\n" * (size - file.tell()))


def cache_records(distinct: int, *, changed: bool) -> str:
    """Rendered: each group is used ten times, in programs of 400."""
    rng = random.Random(0)
    groups = [random_group(rng, rng.randint(11, 16)) for _ in range(distinct)]
    groups = [replace(group, dims=(*group.dims[:-1], 1001 + rng.randrange(3000))) for group in groups]
    if changed:
        groups = [
            change(rng, g, rng.choice(["dtype", "shape", "attribute", "wiring", "ops"])) for g in groups
        ]
    uses = groups * 10
    rng.shuffle(uses)
    log = Log(salt=str(changed))
    for start in range(0, len(uses), 400):
        log.program(uses[start : start + 400], Style(first_id=0))
    return str(log)


def main(folder: Path) -> None:
    (folder / "ranks").mkdir(parents=True, exist_ok=True)
    for name, size in {"verbose.log": 800_000_000, "verbose-tenth.log": 80_000_000}.items():
        if not (folder / name).exists():
            repeat(folder / name, real_log(folder, "run-0.log"), size)
    if not (folder / "static.log").exists():
        repeat(folder / "static.log", real_log(folder, "run-static.log", STATIC_LOOP), 800_000_000)
    for rank in range(8):
        if not (path := folder / "ranks" / f"workerlog.{rank}").exists():
            repeat(path, real_log(folder, f"run-{rank}.log"), 200_000_000)
    for name, distinct in {
        "records.log": 4000,
        "records-changed.log": 4000,
        "records-tenth.log": 400,
    }.items():
        if not (folder / name).exists():
            (folder / name).write_text(cache_records(distinct, changed="changed" in name))
    if not (dump := folder / "records.cu").exists():
        hosts = re.findall(r"host func name: (\S+)", (folder / "records.log").read_text())
        dump.write_text("".join(module(host, counter=f"_{number}") for number, host in enumerate(hosts)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
