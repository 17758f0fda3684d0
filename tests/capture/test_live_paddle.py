"""Against a CPU wheel of paddlepaddle: `PADDLE_PYTHON=venv/bin/python pytest -m paddle`."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.conftest import SAMPLES, save

pytestmark = pytest.mark.paddle

FAILING_CHECK = """
import numpy as np
import paddle

paddle.enable_static()
main = paddle.static.Program()
with paddle.static.program_guard(main):
    x = paddle.static.data("x", [2, 3], "float32")
    drift = paddle.static.data("drift", [2, 3], "float32")
    good = paddle._C_ops.accuracy_check(paddle.tanh(x), paddle.tanh(x), "fn_tanh_", 1e-5, 1e-6, False)
    y = paddle.exp(x) * paddle.cast(good, "float32")
    bad = paddle._C_ops.accuracy_check(y + drift, y, "fn_exp__3", 1e-3, 1e-4, False)
print("own output")
feed = {"x": np.zeros([2, 3], "float32"), "drift": np.array([[0, 0, 0], [0, 0.5, 0]], "float32")}
paddle.static.Executor(paddle.CPUPlace()).run(main, feed=feed, fetch_list=[good, bad])
"""

TRAINING = """
import paddle

net = paddle.jit.to_static(paddle.nn.Sequential(paddle.nn.Linear(6, 3), paddle.nn.Tanh()), full_graph=True)
for step in range(4):
    net(paddle.ones([4, 6])).mean().backward()
    print("step", step)
"""


def run(cli, program, *options):
    return cli(
        "run", "--build", "live", *options, "--", os.environ["PADDLE_PYTHON"], save("train.py", program)
    )


@pytest.mark.parametrize("options", [["--accuracy"], ["--trace"], ["--accuracy", "--kernel-keys"]], ids=str)
def test_failing_check(cli, options):
    outcome = run(cli, FAILING_CHECK, *options)
    assert outcome.status == 1
    assert "own output\n" in outcome.out
    assert "(phi_kernel)" not in outcome.out
    assert "no CINN" in " ".join(outcome.out.split())
    assert "Accuracy check failed for fn_exp__3" in outcome.out

    (check,) = cli.json("accuracy", status=1)["failures"]
    assert [check[key] for key in ("name", "index", "actual", "expected")] == ["fn_exp__3", 4, 1.5, 1]
    assert check["tolerance"] == {"rtol": 1e-3, "atol": 1e-4}
    assert check["passed"] == (None if options == ["--accuracy"] else ["fn_tanh_"])

    trace = cli.json("trace")
    (failure,) = trace["failures"]
    assert [item["producer"] for item in failure["inputs"]] == ["pd_op.add", "pd_op.multiply"]
    assert "train.py:12: bad = " in failure["python_line"]
    (exp,) = (op for op in trace["ops"] if op["op"] == "pd_op.exp")
    assert exp["kernel"] == "exp"
    assert exp["backend"] == "CPU"
    assert exp["dtype"] == "float32"
    assert bool(exp["reasons"]) == ("--kernel-keys" in options)


def test_training_loop(cli):
    outcome = run(cli, TRAINING, "--trace")
    assert outcome.status == 0
    assert [line for line in outcome.out.split("\n") if line.startswith("step")] == [
        f"step {n}" for n in range(4)
    ]
    trace = cli.json("trace")
    runs = {op["op"]: op["runs"] for op in trace["ops"] if op["source_id"] is not None}
    assert trace["program_count"] == 2
    assert runs["pd_op.matmul"] == 4
    assert runs["pd_op.tanh_grad"] == 4


RANK = (
    TRAINING
    + """
import os, sys, time
print("line of rank\\n" * 3000)
if "fail" in sys.argv:
    open("ready." + os.environ["PADDLE_TRAINER_ID"], "w").close()
    while os.environ["PADDLE_TRAINER_ID"] == "0" or not os.path.exists("ready.0"):
        time.sleep(0.1)
    paddle.gather(paddle.ones([2]), paddle.to_tensor([9]))
"""
)


@pytest.mark.parametrize("options", [[], ["--log_dir", "mine"]], ids=["our folder", "own folder"])
def test_two_ranks_under_the_launcher(cli, monkeypatch, options):
    monkeypatch.setenv("API_TOKEN", "hunter2")
    monkeypatch.setenv("POD_IP", "127.0.0.1")
    launch = [os.environ["PADDLE_PYTHON"], "-m", "paddle.distributed.launch", "--nproc_per_node", "2"]
    launch += ["--host", "127.0.0.1", *options, save("train.py", RANK)]

    assert cli("run", "--trace", "--build", "bad", "--", *launch, "fail").status != 0
    answer = cli.json("errors", "@bad", status=1)
    assert [(error["kind"], error["process"]) for error in answer["errors"]] == [("op", "workerlog.1#1")]
    assert answer["ended"] == ["workerlog.0#1"]

    assert cli("run", "--trace", "--build", "good", "--", *launch).status == 0
    assert [cli.json("summary", "@good")[key] for key in ("processes", "errors")] == [2, 0]
    assert cli.json("trace", "@good")["runs"]["pd_op.matmul"] == 8
    kept = [path for path in Path("cinncache-runs").rglob("*") if path.is_file()]
    assert [path.read_text().count("line of rank") for path in kept if "workerlog" in path.name] == [3000] * 4
    assert not any(b"hunter2" in path.read_bytes() for path in (*kept, Path("cinncache.db")))


def test_bisect_of_a_fault_that_is_not_cinns(cli):
    program = save("train.py", FAILING_CHECK)
    outcome = cli("bisect", "--format", "json", "--", os.environ["PADDLE_PYTHON"], program)
    answer = json.loads(outcome.out)
    assert (outcome.status, answer["stage"], answer["workaround"]) == (1, None, None)
    assert [trial["env"] for trial in answer["trials"]] == [{}, {"ENABLE_CINN_IN_DY2ST": "0"}]
    assert "Accuracy check failed" in Path(answer["trials"][1]["log"]).read_text()


def test_bisect_under_the_launcher_reads_the_log_of_the_rank_that_crashed(cli):
    crashes = (
        "os.environ['PADDLE_TRAINER_ID'] == '1' and 'gather' not in os.environ.get('FLAGS_deny_cinn_ops', '')"
    )
    program = f"import os, sys\nif {crashes}:\n    sys.exit(open({str(SAMPLES / 'crash.log')!r}).read())\n"
    launcher = [os.environ["PADDLE_PYTHON"], "-m", "paddle.distributed.launch", "--nproc_per_node", "2"]
    answer = json.loads(cli("bisect", "--format", "json", "--", *launcher, save("train.py", program)).out)
    assert answer["workaround"]["env"] == {"FLAGS_deny_cinn_ops": "gather"}
    assert cli(*shlex.split(answer["repro"])[1:]).status == 0


def test_bug_report_names_the_paddle_that_a_shell_script_loaded(cli):
    python = os.environ["PADDLE_PYTHON"]
    cli("run", "--", "sh", "-c", f"{shlex.quote(python)} {save('train.py', FAILING_CHECK)}; exit 1")
    ask = "import paddle; print(paddle.__version__, paddle.version.commit)"
    version, commit = subprocess.check_output([python, "-c", ask], text=True).split()
    assert f"- Paddle: {version}\n- Commit: {commit}\n" in cli("check", "--format", "markdown").out
