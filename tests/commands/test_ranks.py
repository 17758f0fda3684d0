"""`ranks`."""

from cinncache.ir.code import without_counters
from tests.conftest import SAMPLES, real_text, save
from tests.groups import chain
from tests.logs import Log, module

MODEL = [chain("exp", "add"), chain("tanh")]


def rank(number, *programs, era="B", crash=False):
    log = Log(era, thread=1000 + 100 * number, salt=str(number))
    for groups in programs:
        log.program(groups, crash=crash and groups is programs[-1])
    save(f"log/workerlog.{number}", log)
    return log


def states(answer):
    return [item["state"] for item in answer["processes"]]


def test_headline_names_who_agrees_differs_and_stopped(cli):
    for number in (0, 1, 2, 4, 6, 10):
        rank(number, MODEL, [chain("sin")])
    rank(5, [chain("exp", "add", dtype="f16"), MODEL[1]], [chain("sin")])
    rank(3, MODEL, [chain("sin")], crash=True)
    assert cli("ranks", "log").out.split("\n")[0] == (
        "0-2, 4, 6, 10 agree; 5 differs in 1 group; 3 stopped while compiling fn_sin_"
    )
    first, second = cli.json("ranks", "log", status=1)["classes"]
    assert first.keys() == {"processes", "computations"}
    assert second["changed"][0]["kinds"] == ["dtype"]


def test_two_real_runs_agree(cli):
    for number, name in enumerate(["c/transformer", "c/transformer_run2"]):
        save(f"log/workerlog.{number}", real_text(name))
    assert states(cli.json("ranks", "log")) == ["agrees", "agrees"]


def test_pipeline_stages_are_classes_that_can_be_expected(cli):
    for number in range(4):
        rank(number, [MODEL[number // 2]])
    assert [cli("ranks", "log", "--expect", n).status for n in (1, 2, 3)] == [1, 0, 0]
    rank(4, MODEL[1:], [chain("sin")], crash=True)
    assert cli("ranks", "log", "--expect", 3).status == 1


def test_ranks_that_stopped_do_not_outvote_one_that_finished(cli):
    for number in range(3):
        rank(number, MODEL, [chain("sin")], crash=number > 0)
    assert states(cli.json("ranks", "log", status=1)) == ["agrees", "stopped", "stopped"]
    rank(0, MODEL, [chain("sin")], crash=True)
    assert states(cli.json("ranks", "log", status=1)) == ["stopped"] * 3


def test_rank_that_compiled_nothing_is_not_overlooked(cli):
    rank(0, MODEL)
    rank(1, MODEL)
    save("log/workerlog.2", 'Traceback (most recent call last):\n  File "t.py", line 1\nImportError: no x\n')
    last = cli.json("ranks", "log", status=1)["processes"][2]
    assert last["file"] == "log/workerlog.2"
    assert last["state"] == "differs"
    assert last["errors"] == 1


def test_other_code_differs_and_missing_code_does_not(cli):
    for number, code in enumerate(["x + 1", None, "x + 1", "x + 2"]):
        log = rank(number, MODEL[:1], crash=True)
        if code:
            log.say(f"[CUDA] C:\n{module('fn_exp_add_', code)}", "compiler.cc:650")
        whole = Log(thread=log.thread, salt=log.salt)
        whole.program(MODEL[:1])
        save(f"log/workerlog.{number}", f"{log}{whole.records[-1]}")
    assert states(cli.json("ranks", "log", status=1)) == ["agrees", "agrees", "agrees", "differs"]


def test_without_ops_counter_names_prove_nothing_but_equal_hashes_do(cli):
    for era, status in (("B", 2), ("C", 0)):
        for number in range(2):
            records = rank(number, MODEL, era=era).records
            save(f"log/workerlog.{number}", "".join(record for record in records if "Insert" in record))
        assert cli("ranks", "log").status == status


def test_one_process_agrees_with_itself(cli):
    assert states(cli.json("ranks", SAMPLES / "transformer")) == ["agrees"]


def test_counters_in_code_are_ignored_only_as_a_renaming():
    assert without_counters("a_1 = a_2 + a_1") == without_counters("a_7 = a_1 + a_7")
    assert without_counters("a_1 = a_2 + a_1") != without_counters("a_1 = a_2 + a_2")
