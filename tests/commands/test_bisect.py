"""`bisect`, on stand-in programs that read Paddle's settings and print real logs."""

import json
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.conftest import COMMAND, SAMPLES, real_text, save

STAND_IN = f"""
import os, signal, subprocess, sys, time
def on(name, default="0"): return os.environ.get(name, default) == "1"
def show(name): sys.stderr.write(open(name).read())
def sample(name): show(os.path.join({str(SAMPLES)!r}, name))
def crash(): sample("crash.log"); sys.stderr.flush(); os.kill(os.getpid(), signal.SIGKILL)
allowed, denied = (os.environ.get(f"FLAGS_{{name}}_cinn_ops", "").split(";") for name in ("allow", "deny"))
has_cinn = on("ENABLE_CINN_IN_DY2ST", "1")
has_kernels = has_cinn and not on("FLAGS_enable_fusion_fallback")
def fuses(op): return has_kernels and (op in allowed if allowed != [""] else op not in denied)
"""
WRONG_HIT = "if fuses('subtract') and on('FLAGS_enable_cinn_compile_cache', '1'): sample('wrong-hit.log')"
# The child leaves the process group, as the launcher's ranks do, and ignores SIGTERM.
HANG = """
    stubborn = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(600)"
    child = subprocess.Popen([sys.executable, "-c", stubborn], start_new_session=True)
    open(f"pid-{child.pid}", "w").close()
    time.sleep(600)
"""


def program(body):
    return ["--", sys.executable, "-S", save("train.py", STAND_IN + body)]


def bisected(cli, body, *options):
    outcome = cli("bisect", "--format", "json", *options, *program(body))
    return outcome.status, json.loads(outcome.out)


def left_running():
    pids = [int(path.name[4:]) for path in Path().glob("pid-*")]
    assert pids
    return [pid for pid in pids if psutil.pid_exists(pid) and psutil.Process(pid).status() != "zombie"]


def test_real_crash_in_lowering_is_cured_by_its_gather(cli):
    status, answer = bisected(cli, "if fuses('gather'): crash()")
    assert (status, answer["stage"]) == (0, "ops")
    assert answer["workaround"] == {
        "env": {"FLAGS_deny_cinn_ops": "gather"},
        "confirmed": True,
        "other_groups": 0,
    }
    assert [match["hash"] for match in answer["matches"]] == ["2217726784057672942"]
    assert len(answer["trials"]) <= 8
    assert [bool(Path(trial["log"]).read_text()) for trial in answer["trials"]] == [
        not t["passed"] for t in answer["trials"]
    ]
    assert [cli(*shlex.split(answer[key])[1:]).status for key in ("repro", "report")] == [0, 0]


def test_json_keys(cli):
    _, answer = bisected(cli, "sys.exit(3)")
    assert " ".join(answer) == "message trials stage workaround matches repro report hints"
    assert " ".join(answer["trials"][0]) == "env status passed seconds log timed_out problem"


def test_text_warns_first_shows_each_trial_and_ends_with_the_line_and_its_cost(cli):
    outcome = cli("bisect", *program("if fuses('scale'): crash()"))
    said = outcome.err.split("\n")
    assert "will run several times" in said[0]
    assert said[2].startswith("trial 1: as it is -> failed: compile: PreconditionNotMetError")
    assert "\n  export FLAGS_deny_cinn_ops=scale\n" in outcome.out
    assert "also splits 1 other group" in outcome.out


@pytest.mark.parametrize(
    ("body", "stage", "env"),
    [
        (WRONG_HIT, "cache", {"FLAGS_enable_cinn_compile_cache": "0"}),
        (
            "sys.exit(has_kernels and on('FLAGS_enable_cinn_kernel_cache', '1'))",
            "disk-cache",
            {"FLAGS_enable_cinn_kernel_cache": "0"},
        ),
        ("if has_kernels: crash()", "kernels", {"FLAGS_enable_fusion_fallback": "1"}),
        ("if has_cinn: crash()", "passes", {"ENABLE_CINN_IN_DY2ST": "0"}),
    ],
    ids=["cache", "disk-cache", "kernels", "passes"],
)
def test_stage_is_the_narrowest_that_helps(cli, body, stage, env):
    status, answer = bisected(cli, body)
    assert (status, answer["stage"], answer["workaround"]["env"]) == (0, stage, env)
    assert [trial["passed"] for trial in answer["trials"] if trial["env"] == env][-2:] == [True, True]


def test_cure_may_lie_in_a_group_that_nothing_blames(cli):
    save("model.log", real_text("full_b/control"))
    status, answer = bisected(cli, "if has_kernels: show('model.log')\nsys.exit(fuses('sum'))")
    assert (status, answer["workaround"]["env"]) == (0, {"FLAGS_deny_cinn_ops": "sum"})
    assert {"cinn_op.reduce_sum" in match["ops"] for match in answer["matches"]} == {True}


def test_failed_check_is_the_fault_with_accuracy(cli):
    body = "if on('FLAGS_enable_cinn_accuracy_check') and fuses('exp'): sample('failed-check/train.log')"
    status, answer = bisected(cli, body)
    assert (status, len(answer["trials"]), "--accuracy" in answer["hints"][0]) == (2, 1, True)
    assert bisected(cli, body, "--accuracy")[1]["workaround"]["env"] == {"FLAGS_deny_cinn_ops": "exp"}


def test_fault_that_is_not_cinns_takes_two_runs(cli):
    status, answer = bisected(cli, "raise ValueError('no data')")
    assert (status, answer["stage"], len(answer["trials"])) == (1, None, 2)


def test_run_that_ends_with_0_and_shows_another_error_is_no_pass(cli):
    unlowered = (
        "(PreconditionNotMet) op [cinn_op.gather] kernel output args (0) defs should equal op outputs (1)"
    )
    body = f"if fuses('gather'): crash()\nif has_kernels: print('RuntimeError: {unlowered}')"
    assert bisected(cli, body)[1]["stage"] == "kernels"


def test_fault_that_goes_away_by_itself_is_status_2(cli):
    status, answer = bisected(cli, "if not os.path.exists('ran'): open('ran', 'w'); crash()")
    assert (status, answer["workaround"], "comes and goes" in answer["message"]) == (2, None, True)


@pytest.mark.parametrize(
    ("name", "own", "cured"),
    [
        ("FLAGS_deny_cinn_ops", "exp", "exp;gather"),
        ("FLAGS_allow_cinn_ops", "add;gather;exp", "add;exp"),
        ("FLAGS_allow_cinn_ops", "gather", "none"),
    ],
)
def test_users_own_lists_are_kept(cli, monkeypatch, name, own, cured):
    monkeypatch.setenv(name, own)
    assert bisected(cli, "if fuses('gather'): crash()")[1]["workaround"]["env"] == {name: cured}


@pytest.mark.slow
def test_hang_is_a_failure_and_all_its_processes_are_ended(cli):
    status, answer = bisected(cli, "if has_kernels:" + HANG, "--timeout", "2")
    assert (status, answer["stage"], answer["trials"][0]["timed_out"]) == (0, "kernels", True)
    assert left_running() == []


@pytest.mark.slow
def test_ctrl_c_ends_the_trial_and_gives_what_is_known():
    body = "if fuses('gather'): crash()\nif fuses('add'):" + HANG
    process = subprocess.Popen([COMMAND, "bisect", *program(body)], stdout=subprocess.PIPE, text=True)
    while not list(Path().glob("pid-*")) and process.poll() is None:
        time.sleep(0.1)
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    out = " ".join(process.communicate(timeout=60)[0].split())
    assert (process.returncode, left_running()) == (130, [])
    assert "nothing is confirmed" in out
    assert "passed so far: export FLAGS_deny_cinn_ops='add;gather'" in out


def test_program_that_cannot_start_is_an_error(cli):
    assert "cannot run no-such-program" in cli.error("bisect", "--", "no-such-program")


def test_errors_and_accuracy_suggest_what_check_does(cli):
    for command, path, key in (("errors", "crash.log", "errors"), ("accuracy", "failed-check", "failures")):
        suggested = cli.json(command, SAMPLES / path, status=1)[key][0]["workaround"]
        assert suggested == cli.json("check", SAMPLES / path, status=1)["problems"][0]["workaround"]
        assert "try         export FLAGS_deny_cinn_ops='" in cli(command, SAMPLES / path).out


def test_suggestion_counts_the_other_groups_that_it_would_split(cli):
    assert (
        cli.json("check", SAMPLES / "crash.log", status=1)["problems"][0]["workaround"]["other_groups"] == 1
    )
