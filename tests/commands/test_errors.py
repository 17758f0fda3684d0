"""`errors`: the first cause, and its group."""

import random
from pathlib import Path

import pytest

from tests import damage
from tests.conftest import DATA, REAL_LOGS, SAMPLES, real, save
from tests.groups import chain
from tests.logs import Log, module

ERRORS = DATA / "errors"
GROUPS = [chain("exp"), chain("sin"), chain("cos"), chain("abs")]
LATE = 'Traceback (most recent call last):\n  File "/p/t.py", line 6, in f\n    loss.numpy()\n'
LATE += "OSError: (External) CUDA error(719), unspecified launch failure. \n"
ASSERTION = "Error: /paddle/phi/gather.cu.h:60 Assertion `i < n` failed. The index is {}.\n"
CASES = {
    "wrapped.log": ("compile", "pack_pair", []),
    "real-default.log": ("compile", "number of indices", []),
    "real-era-c.log": ("compile", "number of indices", [("339330058629218381", "inferred")]),
    "real-other-thread.log.xz": ("compile", "NVGPU", [("2110232548615217635", "inferred")]),
    "enforce.log": ("compile", "block size", [("2308947895928266496", "inferred")]),
    "nvrtc.log": ("compile", "tile_fence", [("3540070112245571989", "inferred")]),
    "named.log": ("compile", "already been defined", [("13936870152805953495", "exact")]),
    "in-batch.log": (
        *("compile", "axis < rank"),
        [("13936870152805953495", "candidate"), ("15193498256105867717", "candidate")],
    ),
    "check.log": ("fatal", "slot_count", []),
    "signal.log": ("fatal", "Segmentation fault", []),
    "exception.log": ("fatal", "division by zero", []),
    "at-exit.log": ("op", "index_i < limit", []),
    "address.log": ("kernel", "illegal memory access", [("1065860485217669215", "candidate")]),
    "launch.log": ("kernel", "too many resources", []),
}


def traceback(last_line, frame="    step()"):
    return f'Traceback (most recent call last):\n  File "/p/train.py", line 9\n{frame}\n{last_line}\n'


def errors_of(cli, text):
    return cli.json("errors", save("a.log", text), status=None)["errors"]


def blamed(error):
    return [(match["groups"][0], match["certainty"]) for match in error["matches"]]


def crashed(*work):
    """An open batch of four groups. Thread 4242 began it."""
    log = Log()
    log.program(GROUPS, crash=True)
    for text, thread in work:
        log.work(text, thread, 100)
    return log


@pytest.mark.parametrize("name", CASES)
def test_first_cause_is_one_error_with_its_group(cli, name):
    kind, words, matches = CASES[name]
    cli("ingest", ERRORS / name)
    (error,) = cli.json("errors", status=1)["errors"]
    assert error["kind"] == kind
    assert words in error["message"]
    assert [(match["hash"], match["certainty"]) for match in error["matches"]] == matches
    assert cli.json("summary")["errors"] == 1
    assert "Build" not in cli("summary").out.split("\n")[0]
    cli("report", "-o", "r.html")
    assert words.replace("<", "&lt;") in Path("r.html").read_text().partition("Totals")[0]


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith(".log")])
@pytest.mark.parametrize("form", ["prefix", "crlf"])
def test_prefix_or_crlf_changes_nothing(cli, name, form):
    lines = (ERRORS / name).read_text().split("\n")
    saved = (
        "\r\n".join(lines) if form == "crlf" else "\n".join(f"2026-01-02T03:04:05Z 17: {x}" for x in lines)
    )
    assert errors_of(cli, saved) == errors_of(cli, "\n".join(lines))


@pytest.mark.parametrize("name", [name for name in REAL_LOGS if "full" in name])
def test_sound_real_log_has_no_error(cli, name):
    assert cli.json("errors", real(name))["errors"] == []


def test_group_open_on_the_records_thread_failed_and_the_rest_are_kept_apart(cli):
    log = crashed(("Begin fn_exp_", 4242), ("Begin fn_sin_", 50), ("End", 50), ("Begin fn_cos_", 50))
    log.raise_in_compiler()
    (error,) = errors_of(cli, log)
    assert blamed(error) == [("fn_exp_", "inferred")]
    assert [[entry["groups"] for entry in error[key]] for key in ("interrupted", "not_begun")] == [
        [["fn_cos_"]],
        [["fn_abs_"]],
    ]
    messages = [finding["message"] for finding in cli.json("audit", "a.log", status=1)["findings"]]
    assert messages[0].startswith("fn_exp_ failed to compile: InvalidArgumentError: No loop.")
    assert "fn_abs_ had not begun" in messages[3]


def test_last_group_of_the_records_thread_is_innocent_once_it_has_ended(cli):
    work = [("Begin fn_exp_", 4242), ("Begin fn_sin_", 50), ("End", 4242)]
    for more, expected in [
        ([], [("fn_sin_", "inferred")]),
        ([("Begin fn_cos_", 51)], [("fn_sin_", "candidate"), ("fn_cos_", "candidate")]),
    ]:
        log = crashed(*work, *more)
        log.raise_in_compiler()
        log.work("Begin fn_abs_", 52, 101)  # other threads go on
        assert blamed(errors_of(cli, log)[0]) == expected


def test_signal_on_a_compile_thread_is_a_compile_error_but_sigterm_is_not(cli):
    for words, kind, matches in [
        ("Erroneous arithmetic operation", "compile", [("fn_sin_", "candidate"), ("fn_exp_", "candidate")]),
        ("Termination signal", "fatal", []),
    ]:
        log = crashed(("Begin fn_sin_", 50), ("Begin fn_exp_", 4242))
        log.signal(words)
        (error,) = errors_of(cli, log)
        assert error["kind"] == kind
        assert blamed(error) == matches


def test_exception_in_a_pass_blames_no_group_of_an_earlier_program(cli):
    log = Log()
    log.program(GROUPS)
    last = "ValueError: (InvalidArgument) No shape. (at /paddle/paddle/fluid/infer.cc:3)"
    (error,) = errors_of(cli, f"{log}{traceback(last, '    pir.apply_cinn_pass(program)')}")
    assert error["kind"] == "compile"
    assert error["message"] == last
    assert error["matches"] == []
    assert "No shape" in cli.error("accuracy", "a.log")


def test_nvrtc_error_is_joined_to_its_line_by_the_quoted_text(cli):
    log = crashed()
    source = module("fn_exp_", "x * 1") + module("fn_sin_", "x * S3", conditions=("true",))
    quoted = "    var_2[index] = x * S3;"
    log.raise_in_compiler(
        f'FatalError: NVRTC compilation failed: default_program(99): error: no "S3"\n{quoted}\n   ^\n\n'
    )
    save("run/a.log", log)
    save("run/k.cu", source + module("fn_cos_") + module("fn_abs_"))
    (error,) = cli.json("errors", "run", status=1)["errors"]
    assert blamed(error) == [("fn_sin_", "inferred")]
    (line,) = (item["line"] for item in error["evidence"] if item["file"] == "run/k.cu")
    assert source.split("\n")[line - 1] == quoted


def test_nvrtc_text_pasted_without_its_header_is_an_error(cli):
    text = (ERRORS / "wrapped.log").read_text().partition("multi_threading.cc:101] ")[2]
    for pasted in (text, text.split("\n")[0]):
        (error,) = errors_of(cli, f"It fails:\n```\n{pasted}\n```\n")
        assert error["kind"] == "compile"
        assert "not at fault" in error["notes"][0]


def test_wrapper_alone_says_that_the_cause_is_missing(cli):
    (error,) = errors_of(
        cli, traceback("RuntimeError: (Fatal) Parallel compile unknow exception (at m.cc:1)")
    )
    assert error["kind"] == "compile"
    assert "lacks the E record" in error["notes"][0]


def test_assertion_is_the_cause_wherever_stdout_put_it(cli):
    log, lines = Log(), "".join(ASSERTION.format(index) for index in range(500))
    log.program(GROUPS)
    save("late.log", f"{log}{LATE}{lines}")
    save("apart/rank0.err", f"{log}{LATE}")
    save("apart/rank0.out", lines)
    for path in ("late.log", "apart"):
        (error,) = cli.json("errors", path, status=1)["errors"]
        assert error["kind"] == "op"
        assert error["count"] == 500
        assert "/p/t.py:6" in error["notes"][0]


def test_signal_in_a_file_of_its_own_joins_its_process_by_its_pid(cli):
    log, other = crashed(("Begin fn_exp_", 4242)), Log(thread=7)
    other.program(GROUPS)
    log.raise_in_compiler()
    save("run/a", log.records.pop())
    save("run/b", log)
    save("run/c", other)
    (error,) = cli.json("errors", "run", status=1)["errors"]
    assert {item["file"] for item in error["evidence"]} == {"run/a", "run/b"}


def test_exception_that_the_program_caught_is_no_error(cli):
    log = Log()
    log.program(GROUPS[:1])
    log.records.append(traceback("ConnectionError: retrying"))
    log.program(GROUPS[1:])
    log.records.append("Exception ignored in: <function A.__del__>\n" + traceback("AttributeError: x"))
    assert errors_of(cli, log) == []


@pytest.mark.parametrize(
    ("between", "cause"),
    [
        ("During handling of the above exception, another exception occurred:", "StopIteration"),
        ("The above exception was the direct cause of the following exception:", "KeyError: 'x'"),
    ],
)
def test_chained_exceptions_are_one_error(cli, between, cause):
    first = traceback("KeyError: 'x'")
    (error,) = errors_of(cli, f"{first}\n{between}\n\n{traceback('StopIteration')}")
    assert error["message"] == cause
    assert error["python_line"] == "/p/train.py:9: step()"


def test_compile_error_that_is_caught_does_not_hide_a_later_crash(cli):
    log = crashed(("Begin fn_exp_", 4242))
    log.raise_in_compiler(abort=False)
    log.program([chain("tanh")])
    log.signal("Segmentation fault")
    errors = errors_of(cli, log)
    assert [(e["kind"], blamed(e)) for e in errors] == [("compile", [("fn_exp_", "inferred")]), ("fatal", [])]


def test_launchers_console_repeats_no_error_and_ended_ranks_did_not_crash(cli):
    ended, failed = crashed(("Begin fn_exp_", 4242)), Log("C", thread=900)
    ended.signal("Termination signal")
    failed.program(GROUPS, crash=True)
    failed.raise_in_compiler()
    save("log/workerlog.0", ended)
    save("log/workerlog.1", failed)
    save(
        "log/console",
        f"LAUNCH INFO Run Pod: x\n{ended}Container rank 1 status failed cmd\n{failed.records[-1]}",
    )
    answer = cli.json("errors", "log", status=1)
    assert [e["process"] for e in answer["errors"]] == ["workerlog.1#1"]
    assert answer["ended"] == ["workerlog.0#1"]


def test_sigterm_of_a_later_run_in_the_same_log_is_its_own_error(cli):
    first, second = crashed(), Log(thread=9000, salt="again")
    first.raise_in_compiler()
    second.program(GROUPS)
    second.signal("Termination signal")
    assert [error["kind"] for error in errors_of(cli, f"{first}{second}")] == ["compile", "fatal"]


def test_log_that_just_ends_has_no_error_and_a_hint(cli):
    answer = cli.json("errors", save("a.log", crashed()))
    assert answer["errors"] == []
    assert "killed" in answer["hints"][0]


def test_without_a_log_errors_are_unknown(cli):
    dump = SAMPLES / "failed-check" / "kernels.cu"
    assert cli.json("summary", dump)["errors"] is None
    assert "no log" in cli.error("errors", dump)


@pytest.mark.parametrize("seed", range(60))
def test_threads_in_any_order_and_beside_another_rank_never_blame_a_wrong_group(cli, seed):
    rng = random.Random(seed)
    log, neighbour = crashed(), Log(thread=7000, salt="n")
    waiting, working = ["fn_exp_", "fn_sin_", "fn_cos_", "fn_abs_"], {}
    guilty = rng.choice(waiting)
    while working.get(4242) != guilty and (waiting or 4242 in working or guilty not in working.values()):
        thread = rng.choice([4242, 50, 51])
        if thread in working and working[thread] != guilty:
            log.work("End", thread, 100)
            del working[thread]
        elif thread not in working and waiting:
            working[thread] = waiting.pop()
            log.work(f"Begin {working[thread]}", thread, 100)
    log.raise_in_compiler()
    neighbour.program(GROUPS)
    logs = [str(one).split("\n") for one in (log, neighbour)[: 1 + seed % 2]]
    errors = errors_of(cli, "\n".join(damage.merge(rng, logs, by_line=False)))
    assert guilty in dict(blamed(errors[0]))
    assert all(name == guilty for name, certainty in blamed(errors[0]) if certainty != "candidate")
