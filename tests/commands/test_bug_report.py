"""`check --format markdown`."""

import re
import sys

from tests.capture.test_run import REPLAY
from tests.conftest import SAMPLES, save
from tests.groups import chain
from tests.logs import Log

DEVICE = "0, GPU Compute Capability: 8.0, Driver API Version: 12.2, Runtime API Version: 11.8"


def markdown(cli, *words):
    return cli("check", *words, "--format", "markdown").out


def test_wrong_hit_has_both_groups_the_line_and_the_workaround(cli):
    text = markdown(cli, SAMPLES / "wrong-hit.log")
    parts = [
        "### The cache served the wrong kernel",
        "op 1: pd_op.subtract(op 0, input 1)",
        "op 1: pd_op.subtract(op 0, input 0)",
        "- line: wrong-hit.log:66",
        "```cuda\nvar_3[(int)threadIdx.x] = ",
        "```sh\nexport FLAGS_enable_cinn_compile_cache=0\n```",
        "The Paddle version, device and flags are unknown",
    ]
    assert sorted(parts, key=text.index) == parts
    assert str(SAMPLES) not in text


def test_healthy_run_says_what_was_not_checked(cli):
    assert "Not checked: accuracy, kernels." in markdown(cli, SAMPLES / "transformer")


def test_what_run_saw_is_kept_without_credentials_until_the_inputs_are_replaced(cli, monkeypatch, database):
    monkeypatch.setenv("FLAGS_hdfs_password", "hunter2"), monkeypatch.setenv("HF_HOME", "private")
    note = f"import sys; print('W0610 15:38:17.000437 1 gpu_resources.cc:119] Please NOTE: device: {DEVICE}')"
    cli("run", "--build", "b", "--accuracy", "--", sys.executable, "-c", note + REPLAY)
    seen = cli.json("check", status=1)["environment"]
    assert (seen["paddle"], seen["device"]) == (None, f"GPU {DEVICE}")
    assert seen["flags"]["FLAGS_hdfs_password"] == "***"
    text = markdown(cli)
    assert f"- Paddle: unknown\n- Device: GPU {DEVICE}" in text
    assert "\nFLAGS_enable_cinn_accuracy_check=1\n" in text
    assert "HF_HOME" not in text
    cli("ingest", SAMPLES / "crash.log", "--build", "b", "--replace")
    assert cli.json("check", status=1)["environment"] is None


def test_message_cannot_leave_its_block(cli):
    log = Log()
    log.program([chain("exp")], crash=True)
    log.raise_in_compiler("InvalidArgumentError: ```` <img src=x> @someone token=abcdefgh")
    text = markdown(cli, save("a.log", log))
    assert "<img src=x> @someone" in text
    assert "abcdefgh" not in text
    assert not re.search("<img|@someone", re.sub(r"(?ms)^(`{5,})text\n.*?^\1$", "", text))
