import json
import os
import pty
import re
import resource
import signal
import subprocess
import sys
import time
from fnmatch import fnmatch
from itertools import combinations
from pathlib import Path

import pytest

from cinncache.capture.console import ConsoleFilter
from tests.conftest import COMMAND, SAMPLES, real_text, save
from tests.logs import Log

OPTIONS = ["--accuracy", "--trace", "--kernel-keys", "--cache-off"]
SHOW_ENVIRONMENT = [
    sys.executable,
    "-c",
    "import json, os; json.dump(dict(os.environ), open('env.json', 'w'))",
]
REPLAY = f"""
import os, shutil, sys
print("epoch 1")
sys.stderr.write(open({str(SAMPLES / "failed-check" / "train.log")!r}).read())
shutil.copy({str(SAMPLES / "failed-check" / "kernels.cu")!r}, os.environ["FLAGS_cinn_source_code_save_path"])
"""


def received(cli, *options):
    outcome = cli("run", *options, "--", *SHOW_ENVIRONMENT)
    assert outcome.status == 0
    return json.loads(Path("env.json").read_text()), outcome.err


def level(environment, file):
    patterns = (item.split("=") for item in environment["GLOG_vmodule"].split(","))
    return int(
        next((value for pattern, value in patterns if fnmatch(file, pattern)), environment.get("GLOG_v", 0))
    )


@pytest.mark.parametrize(
    "options", [chosen for count in range(5) for chosen in combinations(OPTIONS, count)], ids=str
)
def test_child_receives_the_settings_that_the_options_need(cli, options):
    environment, _ = received(cli, *options)
    assert all(len(value) <= 15 for name, value in environment.items() if name.startswith("GLOG_"))
    assert all(level(environment, file) >= 5 for file in ("pir_compiler", "compilation_task"))
    assert os.path.isdir(os.path.dirname(environment["FLAGS_cinn_source_code_save_path"]))
    traced = "--trace" in options or "--kernel-keys" in options
    assert ("FLAGS_enable_cinn_accuracy_check" in environment) == ("--accuracy" in options)
    assert ("FLAGS_print_ir" in environment) == (traced or "--accuracy" in options)
    assert (level(environment, "accuracy_check_kernel_impl") >= 2) == (traced or "--accuracy" in options)
    assert (level(environment, "pir_interpreter") >= 2) == traced
    assert (level(environment, "pd_op_to_kernel_pass") >= 8) == ("--kernel-keys" in options)
    for cache in ("compile", "kernel"):
        assert environment.get(f"FLAGS_enable_cinn_{cache}_cache") == (
            "0" if "--cache-off" in options else None
        )


def test_users_own_settings_are_never_overridden_silently(cli, monkeypatch):
    for name, value in {"GLOG_vmodule": "mine=3", "GLOG_v": "6", "FLAGS_print_ir": "0"}.items():
        monkeypatch.setenv(name, value)
    environment, said = received(cli, "--trace")
    assert [environment[name] for name in ("GLOG_vmodule", "GLOG_v", "FLAGS_print_ir")] == [
        "mine=3",
        "6",
        "1",
    ]
    assert "keeping your GLOG_vmodule" in said
    assert "replaces your FLAGS_print_ir" in said


def test_dry_run_prints_shell_lines_and_makes_nothing(cli):
    lines = cli("run", "--dry-run", "--build", "a b", "--", "python", "x.py").out
    shown = subprocess.run(["sh", "-c", lines + 'echo "$GLOG_vmodule"'], capture_output=True, text=True)
    assert shown.stdout == "*compil*=5\n"
    assert os.listdir() == []


@pytest.mark.parametrize(("ending", "status"), [("sys.exit(3)", 3), ("os.kill(os.getpid(), 9)", 137)])
def test_run_shows_own_output_ingests_and_ends_with_the_failed_check(cli, ending, status):
    outcome = cli("run", "--build", "b", "--", sys.executable, "-c", REPLAY + ending)
    assert outcome.status == status
    own, _, summary = outcome.out.partition("Build b")
    assert own.startswith("epoch 1\n")
    assert "Traceback" in own
    assert not any(word in own for word in ("Construct", "pd_op.exp", "jit_kernel", "FusionInfo"))
    assert "ran as      fn_exp_add__1" in summary
    assert "Construct FusionInfo" in Path("cinncache-runs/b/run.log").read_text()
    assert cli.json("summary", "@b")["kernels"] == 8


def test_earlier_runs_files_are_kept_and_no_shell_is_used(cli):
    for word in ("$HOME; true", "second"):
        assert cli("run", "--build", "b", "--", "echo", word).status == 0
    assert [path.read_text() for path in sorted(Path("cinncache-runs").glob("*/run.log"))] == [
        "$HOME; true\n",
        "second\n",
    ]


def test_status_is_the_commands_even_if_the_ingest_fails(cli):
    save("cinncache.db", "not a catalog")
    assert cli("run", "--", sys.executable, "-c", REPLAY + "sys.exit(7)").status == 7
    assert cli("run", "--", "no-such-program").status == 127


def test_run_without_cinn_ends_with_the_usual_causes(cli):
    log = save("a.log", "I0610 09:00:00.000100 7 pir_interpreter.cc:1606] New Executor is Running ...\n")
    outcome = cli("run", "--", "cat", log)
    assert outcome.status == 0
    assert outcome.out.partition("usual causes:\n")[2].startswith("  - this Paddle may have no CINN")


def test_run_ends_with_the_verdict_and_keeps_its_programs_status(cli):
    outcome = cli("run", "--build", "x", "--", "cat", SAMPLES / "wrong-hit.log")
    assert outcome.status == 0
    assert outcome.out.partition("1 problem in x.\n\n")[2].startswith("collision: ")


def test_program_that_failed_in_silence_gets_no_all_clear(cli):
    outcome = cli("run", "--", "sh", "-c", f"cat {save('a.log', real_text('b/floats'))}; exit 3")
    assert outcome.status == 3
    assert outcome.out.endswith("status 3, and its log does not show why.\n")


def test_second_run_of_one_name_is_the_same_model(cli):
    for name in ("bert", "bert-0412", "bert-0412"):
        cli("run", "--build", name, "--", "cat", SAMPLES / "wrong-hit.log")
    assert [build["model"] for build in cli.json("builds")["builds"]] == [None, "bert", "bert"]


def test_silence_names_its_real_causes(cli):
    said = " ".join(cli("run", "--", "false").err.split())
    assert all(cause in said for cause in ("status 1", "MIN_GRAPH_SIZE", "disable_glog_info"))
    assert "disk cache" not in said


LAUNCHER = f"""
import os
folder = os.environ.get("PADDLE_LOG_DIR", "mine")
os.makedirs(folder, exist_ok=True)
for rank in "01":
    text = open({str(SAMPLES / "ranks")!r} + "/workerlog." + rank).read()
    open(f"{{folder}}/workerlog.{{rank}}", "a").write(text)
for name in ("envlog.0", "envlog.init.0", "backup_env.0.json", "default.abcdef.log"):
    open(f"{{folder}}/{{name}}", "w").write("environ({{'TOKEN': 'hunter2'}})")
"""


@pytest.mark.parametrize("own", [None, "option", "environment"])
def test_every_rank_of_this_run_is_ingested_and_no_secret_is_kept(cli, monkeypatch, own):
    save("mine/workerlog.1", (SAMPLES / "crash.log").read_text())
    if own == "environment":
        monkeypatch.setenv("PADDLE_LOG_DIR", "mine")
    words = ["paddle.distributed.launch", *(["--log_dir", "mine"] if own == "option" else [])]
    assert "ranks: 0, 1 agree" in cli("run", "--build", "b", "--", sys.executable, "-c", LAUNCHER, *words).out
    assert [cli.json("summary")[key] for key in ("processes", "errors")] == [2, 0]
    assert sorted(os.listdir("cinncache-runs/b/log")) == ["workerlog.0", "workerlog.1"]
    assert os.path.exists("mine/envlog.0") == bool(own)


def test_launchers_copies_of_the_environment_are_not_read(cli):
    failure = 'Traceback (most recent call last):\n  File "t.py", line 1\nKeyError: hunter2\n'
    save("log/envlog.init.0", failure)
    save("log/job.abcdef.log", "environ({\n" + failure)
    save("log/train.stdout.log", (SAMPLES / "ranks" / "workerlog.0").read_text())
    assert [item["file"] for item in cli.json("ingest", "log")["inputs"]] == ["log/train.stdout.log"]


def test_terminal_shows_what_is_compiling_and_whom_we_wait_for():
    program = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
    program += "print('I0610 09:00:00.000100 7 pir_compiler.cc:75] Found 5 new groups parsed from 9 and')\n"
    ours, theirs = pty.openpty()
    command = [COMMAND, "run", "--", sys.executable, "-c", program + "time.sleep(60)"]

    def read_until(pattern):
        shown = b""
        while not (found := re.search(pattern, shown)):
            shown += os.read(ours, 4096)
        return found

    with subprocess.Popen(command, stdout=theirs, stderr=theirs, start_new_session=True) as process:
        os.close(theirs)
        read_until(rb"\rcompiling 5 groups, 1 s")
        process.terminate()
        os.kill(int(read_until(rb"waiting for process (\d+),")[1]), signal.SIGKILL)
    os.close(ours)
    assert process.returncode == 137


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2]
)
def test_signal_is_passed_on_and_what_there_is_gets_ingested(cli, number):
    program = REPLAY + f"import signal, time\nsignal.signal({int(number)}, lambda *_: sys.exit(42))\n"
    program += "print('ready')\ntime.sleep(60)"
    command = [COMMAND, "run", "--build", "b", "--", sys.executable, "-c", program]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        assert "ready\n" in iter(process.stdout.readline, "")
        process.send_signal(number)
        process.stdout.read()
    assert process.returncode == 42
    assert cli.json("summary", "@b")["entries"] == 4


def test_console_shows_a_real_logs_own_lines_only():
    shown = ConsoleFilter().feed((SAMPLES / "executor" / "accuracy.log").read_bytes()).decode()
    assert "PreconditionNotMetError" in shown
    assert not any(
        word in shown for word in ("phi_kernel)", "RunInstructionBase", "inner_var", "downstreams", "I1225")
    )


def test_console_shows_an_unfinished_line_when_the_program_pauses():
    console = ConsoleFilter()
    assert console.feed(b"\r 12%|## |") == b""
    assert console.pause() == b"\r 12%|## |"
    assert console.feed(b"ok I0610 09:00:00.000100  4242 a.cc:1] hidden\nown\n") == b"ok own\n"


@pytest.mark.parametrize("name", ["full_b/llama", "full_c/control_acc", "c/resnet_acc", "b/control_glogv1"])
def test_console_hides_every_line_of_cinns_records_and_keeps_the_programs_own(name):
    own = ["  loss: 0.5\n", "Group A is done\n", "{'step': 1}\n"]
    records = re.split(r"(?m)^(?=[IW]\d{4} )", real_text(name))
    mixed = "".join(record + own[number % 3] for number, record in enumerate(records))
    expected = [own[number % 3] for number in range(len(records))]
    console, raw = ConsoleFilter(), mixed.encode()
    shown = b"".join(console.feed(raw[at : at + 4096]) for at in range(0, len(raw), 4096)).decode()
    assert [line for line in shown.splitlines(True) if not line.startswith(("W1", "all prim"))] == expected


def test_run_does_not_advise_itself_after_a_failed_check(cli):
    log = Log()
    log.fail("fn_exp_")
    outcome = cli("run", "--accuracy", "--", "cat", save("a.log", log))
    assert "Accuracy check failed for fn_exp_" in outcome.out
    assert not any(text in outcome.out for text in ("next: cinncache run", "run` does", "--accuracy`"))


def test_run_gives_its_build_a_date_and_commit_and_checks_them_first(cli):
    assert "not a date" in cli.error("run", "--date", "soon", "--", "touch", "ran")
    cli("run", "--date", "2026-03-02", "--commit", "abc", "--", "cat", SAMPLES / "crash.log")
    (build,) = cli.json("builds")["builds"]
    assert build["date"][:10] == "2026-03-02"
    assert build["commit"] == "abc"
    assert not os.path.exists("ran")


def run_replay(ending, **options):
    command = [COMMAND, "run", "--build", "b", "--", sys.executable, "-c", REPLAY + ending]
    return subprocess.Popen(command, start_new_session=True, **options)


@pytest.mark.parametrize("stream", ["stderr", "stdout"])
def test_program_that_opens_its_output_again_keeps_the_log(cli, stream):
    cli("run", "--build", "b", "--", sys.executable, "-c", REPLAY + f"os.system('echo done > /dev/{stream}')")
    assert re.fullmatch(r"(?s)epoch 1\n.*done\n", Path("cinncache-runs/b/run.log").read_text())
    assert cli.json("summary", "@b")["groups"] == 6


LATE_ENDING = "import time; time.sleep(0.3); print('more'); time.sleep(0.2); sys.exit(7)"


@pytest.mark.parametrize("fault", ["full", "closed", "hung up", "no reader"])
def test_run_stores_and_gives_the_programs_status_whatever_happens_to_its_output(cli, fault):
    ours, theirs = pty.openpty() if fault == "hung up" else os.pipe()
    if fault == "full":
        os.dup2(os.open("/dev/full", os.O_WRONLY), theirs)
    close_both = (lambda: os.closerange(1, 3)) if fault == "closed" else None
    process = run_replay(LATE_ENDING, stdout=theirs, stderr=theirs, preexec_fn=close_both)
    os.close(theirs)
    if fault == "hung up":
        os.read(ours, 1)
    os.close(ours)
    assert process.wait() == 7
    assert cli.json("summary", "@b")["entries"] == 4


def test_program_and_log_outlive_run():
    with run_replay(f"print('ready'); {LATE_ENDING}", stdout=subprocess.PIPE, text=True) as process:
        assert "ready\n" in iter(process.stdout.readline, "")
        process.kill()
    for _ in range(400):
        if (text := Path("cinncache-runs/b/run.log").read_text()).endswith("more\n"):
            break
        time.sleep(0.05)
    assert text.endswith("ready\nmore\n")


def test_full_disk_does_not_stop_the_program():
    program = "import sys; print('x' * 3_000_000); sys.exit(7)"
    done = subprocess.run(
        [COMMAND, "run", "--", sys.executable, "-c", program],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
    )
    assert done.returncode == 7
    assert b"lacks some of the program's output: File too large" in done.stderr


def test_run_works_where_there_is_no_sighup():
    start = "import signal; del signal.SIGHUP, signal.SIGUSR1; from cinncache.__main__ import main; main()"
    assert subprocess.run([sys.executable, "-c", start, "run", "--", "sh", "-c", "exit 7"]).returncode == 7


@pytest.mark.parametrize(
    ("words", "is_launchers"),
    [
        ("train.py --log_dir mine", False),
        ("--nproc_per_node 2 --gpus=0,1 train.py --log_dir=mine", False),
        ("--gpus 0,1 --log_dir=mine train.py --log_dir vdl", True),
        ("--log_dir other --log_d mine train.py", True),
    ],
)
def test_option_after_the_script_is_not_the_launchers(cli, words, is_launchers):
    cli(
        "run",
        "--build",
        "b",
        "--",
        sys.executable,
        "-c",
        LAUNCHER,
        "paddle.distributed.launch",
        *words.split(),
    )
    assert sorted(os.listdir("cinncache-runs/b/log")) == ["workerlog.0", "workerlog.1"]
    assert os.path.exists("mine") == is_launchers


RECORD = "I0610 09:00:00.000100  4242 pir_compiler.cc:1] "


@pytest.mark.parametrize(
    "own",
    [
        "I1225 18:10:29.930428 140234567890 train.py:68] epoch 1\n",
        json.dumps({"loss": 1, "more": {"a": [1]}}, indent=2) + "\n",
        json.dumps({"loss": 1}, indent=0) + "\n",
        "}\n",
        "{\n",
    ],
)
@pytest.mark.parametrize("record", ["Found 1 new groups\n", '[CUDA] C:\nextern "C" {\nvoid f()\n{\n}\n}\n'])
def test_console_keeps_the_programs_own_lines_after_a_record(record, own):
    console = ConsoleFilter()
    assert (console.feed(f"{RECORD}{record}{own}".encode()) + console.finish()).decode() == own


def test_custom_devices_records_are_hidden_and_read(cli):
    text = real_text("full_b/control")
    custom = text.replace("[CUDA] C:", "[CustomDevice] Source:").replace("[CUDA]", "[CustomDevice]")
    custom = custom.replace("cinn_call_cuda_kernel", "cinn_call_custom_device_kernel")
    assert ConsoleFilter().feed(custom.encode()) == ConsoleFilter().feed(text.encode())
    usual = cli.json("list", save("a.log", text))
    assert all(kernel["grid"] for entry in usual["entries"] for kernel in entry["kernels"])
    assert cli.json("list", save("a.log", custom)) == usual


def test_accuracy_warns_of_batch_norm_before_the_program_starts(cli):
    said = cli("run", "--accuracy", "--", "true").err
    assert "running statistics twice" in said.partition("logging to")[0]
    assert "statistics" not in cli("run", "--", "true").err
