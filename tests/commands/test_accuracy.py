import pytest

from cinncache.ingest.files import read_input
from cinncache.readers.logs.discovery import Found
from cinncache.readers.logs.files import File
from tests.conftest import SAMPLES, ran, real_text, save
from tests.groups import chain
from tests.logs import Log


def failed_check(cli, values, *ops):
    log = Log()
    served = log.program([chain(*ops or ["exp", "add"])])
    log.dump_checks(served)
    log.fail(served[0].name, values=values)
    (failure,) = cli.json("accuracy", save("a.log", log), status=1)["failures"]
    return failure


def test_real_log_gives_values_tolerance_and_the_checks_that_passed(cli):
    (failure,) = cli.json("accuracy", SAMPLES / "executor" / "accuracy.log", status=1)["failures"]
    assert failure["name"] == "fn_exp_subtract_yield_store__1"
    assert failure["index"] == 2
    assert failure["actual"] == 1.25
    assert failure["expected"] == 1
    assert failure["tolerance"] == {"rtol": 1e-05, "atol": 1e-06}
    assert failure["excess"] == pytest.approx(0.25 / 1.1e-05)
    assert failure["passed"] == ["fn_tanh_yield_store_", "fn_scale_yield_store__0"]


@pytest.mark.parametrize(
    ("printed", "values", "reading"),
    [
        (("nan", "-nan"), ["nan", "nan"], "NaN on both sides"),
        (("nan", "2"), ["nan", 2], "Only the kernel"),
        (("-inf", "2"), ["-inf", 2], "overflow"),
        (("1", "1"), [1, 1], "six digits"),
    ],
)
def test_what_the_numbers_suggest(cli, printed, values, reading):
    failure = failed_check(cli, printed)
    assert [failure["actual"], failure["expected"]] == values
    assert reading in failure["readings"][0]


def test_order_of_summation_is_suggested_only_for_a_near_miss_in_a_reduction(cli):
    assert "reduction" in failed_check(cli, ("1.00001", "1"), "reduce_sum")["readings"][0]
    assert failed_check(cli, ("1.5", "1"), "reduce_sum")["readings"] == []
    assert failed_check(cli, ("1.00001", "1"), "exp")["readings"] == []


def test_no_checks_is_not_all_passed(cli):
    log = Log()
    log.program([chain("exp")])
    assert "FLAGS_enable_cinn_accuracy_check" in cli.error("accuracy", save("a.log", log))
    log.say("Enable CINN Accuracy Check Pass")
    assert cli.json("accuracy", save("a.log", log))["failures"] == []


def test_log_that_ends_at_the_warning_still_names_the_check_by_its_id(cli):
    log = Log("C")
    served = log.program([chain("exp"), chain("sin")])
    log.dump_checks(served)
    log.fail(served[1].name, origin_id=101)
    del log.records[-1]
    assert ran(cli.json("accuracy", save("a.log", log), status=1)) == [(served[1].host, "exact")]


def test_two_checks_failing_at_once_are_two_failures(cli):
    log = Log("C")
    served = log.program([chain("exp"), chain("sin")])
    log.dump_checks(served)
    log.fail(served[0].name, origin_id=100)
    traceback = log.records.pop()
    log.fail(served[1].name, origin_id=101)
    log.records[-1] = traceback
    failures = cli.json("accuracy", save("a.log", log), status=1)["failures"]
    assert [(f["name"], f["matches"][0]["host_function"]) for f in failures] == [
        (s.name, s.host) for s in served
    ]


def test_a_traceback_printed_twice_is_one_failure(cli):
    log = Log()
    (served,) = log.program([chain("exp")])
    log.fail(served.name, values=("2", "1"))
    log.records += ["During handling of the above exception, another exception occurred:\n", log.records[-1]]
    assert len(cli.json("accuracy", save("a.log", log), status=1)["failures"]) == 1


@pytest.mark.parametrize("name", ["b/collide", "c/collide_acc"])
def test_collision_is_called_the_likely_bug(cli, name):
    wronged, failure = "fn_elementwise_mul_subtract_yield_store_", Log()
    failure.fail(wronged)
    save("a.log", real_text(name) + str(failure))
    for command in (["accuracy"], ["lookup", wronged]):
        assert f"warning: collision: {wronged} ran a kernel" in cli(*command, "a.log").out


def test_next_command_adds_the_dump_that_the_log_names(cli):
    log = Log()
    log.say('The CINN auto generated source code will writing into file: "/tmp/my run/k.cu"')
    (served,) = log.program([chain("exp")])
    log.fail(served.name)
    assert cli("accuracy", save("a.log", log)).out.endswith(
        "next: cinncache ingest a.log '/tmp/my run/k.cu'\nrepro: cinncache repro fn_exp_ a.log -o repro.py\n"
    )


def test_check_that_fails_at_every_step_is_one_failure_with_a_count(cli):
    log = Log()
    served = log.program([chain("exp")])
    for _ in range(500):
        log.dump_checks(served)
        log.records[-1] = log.records[-1].replace("IR after lowering = {", "ForwardProgram is :\n{")
        log.fail(served[0].name, values=("2", "1"))
    assert "failed      500 times" in cli("accuracy", save("a.log", log)).out
    kept = read_input(Found("a.log", (File("a.log"),), named=True)).sorted
    assert len(kept.incidents) < 100 > len(kept.logs[0].events)


@pytest.mark.parametrize(("ending", "certainty"), [("", "candidate"), ("\n", "exact")])
@pytest.mark.parametrize("start", ["Traceback", "    Precondition"])
def test_name_that_ends_the_file_may_be_the_beginning_of_another(cli, ending, certainty, start):
    log = Log()
    served = log.program([chain("exp", dims=(size,)) for size in range(1, 14)])
    log.fail("fn_exp__11")
    traceback = log.records.pop()
    text = str(log) + traceback[traceback.index(start) : traceback.index("fn_exp__11") + 9] + ending
    assert ran(cli.json("accuracy", save("a.log", text), status=1)) == [(served[2].host, certainty)]


def test_markdown_keeps_the_tolerance(cli):
    heading, _, row = cli("accuracy", SAMPLES / "failed-check", "--format", "markdown").out.splitlines()
    assert dict(zip(heading.split(" | "), row.split(" | "), strict=True))["rtol"] == "1e-06"
