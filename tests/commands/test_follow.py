"""`check --follow` on logs that grow."""

import json
import random
import signal
import subprocess
from pathlib import Path

import pytest

from cinncache.health.causes import causes_in_view
from cinncache.ingest.following import GrowingLog, Watcher
from cinncache.ingest.storing import build_in_memory
from tests.conftest import COMMAND, SAMPLES, real_text, save
from tests.groups import chain
from tests.logs import Log

WRONG_HIT = (SAMPLES / "wrong-hit.log").read_text()


def follow(path):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([COMMAND, "check", "--follow", path, "--format", "json"], text=True, **pipes)


def line_with(words, process):
    return next(line for line in process.stderr if words in line)


def ending(process):
    out, _ = process.communicate(timeout=60)
    return process.returncode, [problem["kind"] for problem in json.loads(out)["problems"]]


def in_flight():
    log = Log()
    first, second, _ = log.program([chain("exp"), chain("sin"), chain("cos")], crash=True)
    log.work(f"Begin {first.host}", 5, 33_000)
    log.work("End", 5, 33_001)
    log.work(f"Begin {second.host}", 5, 33_001)
    log.records.append("I0610 09:11:41.000000 5 compiler.cc:1] still at work\n")
    return log


def test_compilation_in_flight_is_shown_and_is_no_problem():
    process = follow(save("a.log", in_flight()))
    row = line_with("a.log#1", process)
    process.send_signal(signal.SIGINT)
    assert ending(process) == (0, [])
    assert "1 of 3" in row
    assert "sin: 1 op" in row
    assert "over 10" in row  # seconds: 100 by the log's clock, and a few since
    assert "09:11:41" in row


def test_it_ends_at_the_first_problem_in_a_file_that_comes_later():
    save("job/workerlog.0", in_flight()), save("job/envlog.0", "environ({})"), save("job/workerlog.1", "")
    process = follow("job")
    assert "none yet" in line_with("workerlog.1", process)
    save("job/workerlog.1", WRONG_HIT)
    assert ending(process) == (1, ["collision"])


def test_it_ends_at_a_crash_while_the_pipe_is_open():
    process = follow("-")
    process.stdin.write((SAMPLES / "crash.log").read_text())
    process.stdin.flush()
    process.wait(20)
    assert ending(process) == (1, ["compile"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [(real_text("b/floats"), (0, [])), (str(in_flight()), (1, ["unfinished"]))],
    ids="ab",
)
def test_end_of_the_pipe_is_the_end_of_the_job(text, expected):
    process = follow("-")
    process.stdin.write(text)
    assert ending(process) == expected


@pytest.mark.parametrize("name", ["b/collide", "c/collide_ir", "full_b/control", "c/control_acc"])
def test_no_cut_changes_the_verdict_or_gives_a_false_problem(cli, name):
    text, rng, watcher = real_text(name).encode(), random.Random(0), Watcher(save("a.log", ""))
    expected = cli.json("check", save("whole.log", text), status=None)
    kinds = [problem["kind"] for problem in expected["problems"]]
    for cut in [*sorted(rng.sample(range(len(text)), 8)), len(text)]:
        with open("a.log", "ab") as file:
            file.write(text[file.tell() : cut])
        watcher.read(0)
        view = build_in_memory("a", watcher.inputs(), ["a.log"])
        assert {cause.kind for cause in causes_in_view(view)} <= {*kinds, "unfinished"}
    assert [cause.kind for cause in causes_in_view(view)] == kinds
    assert [e.fingerprint for e in view.all_entries] == [
        e["fingerprint"] for e in cli.json("list", "whole.log")["entries"]
    ]


def test_what_is_kept_does_not_grow_with_the_steps_of_a_training_loop():
    step = "I0610 09:00:00.000100 7 pir_interpreter.cc:1] \n{}: RunInstructionBase OP id:0 name:pd_op.exp\n"
    log, news = GrowingLog("a.log"), []
    for _ in range(3):
        log.add((step.format("begin") + step.format("done")).encode() * 500, 0, is_live=True)
        news.append(log.news)
    assert news[0] == news[2]
    assert 0 < log.as_input().sorted.logs[0].trace.runs["pd_op.exp"] < 100


def test_old_bytes_are_not_read_again():
    watcher = Watcher(save("a.log", WRONG_HIT))
    watcher.read(0)
    with open("a.log", "r+") as file:
        file.write(" " * len(WRONG_HIT) + "more\n")
    watcher.read(0)
    assert len(watcher.inputs()[0].prints) == 2


def test_log_that_is_emptied_starts_again():
    watcher = Watcher(save("a.log", WRONG_HIT))
    watcher.read(0)
    Path("a.log").write_text("".join(WRONG_HIT.splitlines(True)[:3]))
    watcher.read(0)
    assert watcher.inputs()[0].prints == {}


@pytest.mark.parametrize("path", [[], ["missing.log"]])
def test_it_needs_a_path(cli, path):
    assert "a file, a folder, or -" in cli.error("check", "--follow", *path)
