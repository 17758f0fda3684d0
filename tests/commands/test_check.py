"""One verdict for a run: each cause once, and no all-clear that was not earned."""

import lzma

import pytest

import cinncache
from cinncache.health.workarounds import names_to_deny
from tests.conftest import DATA, SAMPLES, real, real_text, save
from tests.groups import Group, Step, chain
from tests.logs import Log

CRASH = (SAMPLES / "crash.log").read_text()
HEALTHY = real_text("b/floats")
COLLIDING = [Group((Step("multiply", (0, 1)), Step("subtract", (2, last)))) for last in (0, 1)]
NCCL = (
    'Traceback (most recent call last):\n  File "t.py", line 1, in f\n    sync()\n'
    "OSError: (External) NCCL error(6), remote process exited.\n"
)


def problems(cli, path):
    return cli.json("check", path, status=1)["problems"]


def save_ranks(*logs):
    for rank, log in enumerate(logs):
        save(f"job/workerlog.{rank}", log)
    return "job"


def compiled(*programs, thread=4242, crash=False):
    log = Log(thread=thread, salt=str(thread))
    for ops in programs:
        log.program([chain(op) for op in ops.split()], crash=crash)
    return log


def test_healthy_run_says_what_was_checked_and_what_was_not(cli):
    said = cli("check", real("b/transformer"))
    assert said.status == 0
    assert said.out.startswith(
        "No problem found in transformer. Checked: the log of 1 process, 12 cache hits."
    )
    assert cli.json("check", real("b/transformer"))["unchecked"] == ["accuracy", "kernels"]


@pytest.mark.parametrize(
    ("name", "is_checked"), [("c/transformer", False), ("c/llama_acc", True), ("b/transformer_off", True)]
)
def test_collisions_are_checked_only_if_every_hit_was_compared(cli, name, is_checked):
    assert ("collisions" not in cli.json("check", real(name))["unchecked"]) == is_checked


def test_each_gap_has_a_hint():
    result = cinncache.read(real("c/transformer")).check()
    assert len(result.hints) == len(result.unchecked) == 3


@pytest.mark.parametrize(
    ("path", "words"),
    [(DATA / "3.2.2-train.log.gz", "CINN is not seen to have run"), (real("full_b/llama.cu"), "has no log")],
)
def test_no_verdict_without_a_run_of_cinn(cli, path, words):
    assert words in cli.error("check", path)


def test_error_without_cinn_is_a_problem_with_no_workaround(cli):
    result = cli.json("check", SAMPLES / "executor" / "gather-fail.log", status=1)
    assert [(p["kind"], p["workaround"]) for p in result["problems"]] == [("op", None)]
    assert result["cinn_ran"] is None
    assert "may have no CINN" in result["hints"][0]


def test_one_crash_on_16_ranks_is_one_problem_on_one_screen(cli, database):
    cli("ingest", save_ranks(*(CRASH.replace("23923", str(100 + rank)) for rank in range(16))))
    (problem,) = problems(cli, "@job")
    assert len(problem["processes"]) == 16
    assert len(cli("check", "@job").out.splitlines()) <= 24


@pytest.mark.parametrize(
    ("path", "env"),
    [
        (SAMPLES / "wrong-hit.log", {"FLAGS_enable_cinn_compile_cache": "0"}),
        (SAMPLES / "failed-check", {"FLAGS_deny_cinn_ops": "add;exp"}),
        (DATA / "errors" / "real-default.log", {"FLAGS_enable_fusion_fallback": "1"}),
        (DATA / "reported" / "cinn-op-left-unlowered", {"ENABLE_CINN_IN_DY2ST": "0"}),
        (DATA / "reported" / "broken-installation", None),
        (DATA / "reported" / "late-library-error", None),
    ],
)
def test_way_round_each_kind_of_problem(cli, path, env):
    workaround = problems(cli, path)[0]["workaround"]
    assert (workaround and (workaround["env"], workaround["confirmed"])) == (env and (env, False))


def test_ops_are_denied_by_paddles_names_and_never_by_cinns():
    ops = "reduce_sum reverse broadcast generate_shape yield_store scale pool2d"
    printed = [f"cinn_op.{name}" for name in ops.split()] + ["pd_op.multiply", "pd_op.full", "cf.yield"]
    assert names_to_deny(printed) == ["flip", "multiply", "scale", "sum"]


def test_check_that_failed_for_a_wrong_hit_belongs_to_the_collision(cli):
    log = Log()
    log.fail(log.program(COLLIDING)[1].name)
    (problem,) = problems(cli, save("a.log", log))
    assert problem["kind"] == "collision"
    assert "failed" in problem["notes"][-1]


def test_collision_and_an_unrelated_crash_are_two_problems(cli):
    log = Log()
    log.program(COLLIDING)
    log.signal("Segmentation fault", "main")
    assert [problem["kind"] for problem in problems(cli, save("a.log", log))] == ["collision", "fatal"]
    assert cli.json("summary", "a.log")["problems"] == 2


def test_summary_names_the_first_problem(cli):
    assert cli("summary", SAMPLES / "wrong-hit.log").out.startswith("The cache served the wrong kernel")


def test_summary_of_a_dump_does_not_count_problems(cli):
    assert cli.json("summary", real("full_b/llama.cu"))["problems"] is None


def test_killed_ranks_are_one_problem(cli):
    job = save_ranks(*(compiled("exp sin", thread=thread, crash=True) for thread in (7, 8)))
    assert [(p["kind"], len(p["processes"])) for p in problems(cli, job)] == [("unfinished", 2)]


def test_rank_that_was_killed_beside_a_crash_belongs_to_it(cli):
    assert [p["kind"] for p in problems(cli, save_ranks(CRASH, compiled("exp", crash=True)))] == ["compile"]


def test_run_that_was_killed_after_an_earlier_one_crashed_is_another_problem(cli):
    log = save("a.log", CRASH + str(compiled("exp", crash=True)))
    assert [problem["kind"] for problem in problems(cli, log)] == ["compile", "unfinished"]


@pytest.mark.parametrize("silent", ["", "loading data\n"])
def test_ranks_that_waited_for_a_silent_one_belong_to_it(cli, database, silent):
    cli("ingest", save_ranks(str(compiled("exp")) + NCCL, silent, silent))
    (problem,) = problems(cli, "@job")
    assert (problem["kind"], len(problem["processes"])) == ("silent-rank", 2)
    states = [rank["state"] for rank in cli.json("ranks", "@job", status=1)["processes"]]
    assert states == ["agrees", "silent", "silent"]


def test_silent_rank_is_named_at_the_default_log_level_too(cli):
    job = save_ranks(
        "I0610 09:00:00.000100 7 add_cinn_pass.cc:334] Compiling subgraph with CINN backend\n", ""
    )
    assert [rank["state"] for rank in cli.json("ranks", job, status=1)["processes"]] == [None, "silent"]


def test_silent_rank_that_begins_to_log_is_no_longer_a_problem(cli):
    cli("ingest", save_ranks(compiled("exp"), ""))
    cli("ingest", save_ranks(compiled("exp"), compiled("exp", thread=9)))
    assert cli.json("check", "@job")["problems"] == []


@pytest.mark.parametrize("names", [("run1.log", "run2.log"), ("rank0.err", "rank1.out")])
def test_empty_file_that_is_no_ranks_log_is_passed_over(cli, names):
    save(f"job/{names[0]}", HEALTHY), save(f"job/{names[1]}", "")
    assert cli("check", "job").status == 0


def test_gap_in_the_ranks_is_a_warning(cli):
    save("job/workerlog.0", compiled("exp")), save("job/workerlog.2", compiled("exp", thread=9))
    assert [notice["file"] for notice in cli.json("summary", "job")["warnings"]] == ["job/workerlog.1"]


def test_rank_that_has_only_the_first_part_is_behind(cli):
    whole = [compiled("exp sin", "cos", thread=thread) for thread in (7, 8)]
    job = save_ranks(*whole, str(compiled("sin exp")) + "I0610 09:41:07.000001 4242 other.cc:1] waiting\n")
    assert cli.json("check", job)["notes"] == [
        "2 is behind the others: 2 of 3 computations compiled, and the last record is at 06-10 09:41:07"
    ]
    assert [rank["behind"] for rank in cli.json("ranks", job, status=1)["processes"]] == [False, False, True]


def test_ranks_that_only_differ_are_a_note(cli):
    job = save_ranks(compiled("exp", "sin", thread=7), compiled("exp", "sin", thread=8), compiled("sin"))
    (note,) = cli.json("check", job)["notes"]
    assert note.startswith("rank 2 compiled other things")


def test_caught_error_belongs_to_the_compilation_that_was_open(cli):
    log = save("a.log", lzma.decompress((DATA / "errors" / "real-caught.log.xz").read_bytes()))
    errors = cli.json("errors", log, status=1)["errors"]
    assert [[(m["hash"], m["certainty"]) for m in error["matches"]] for error in errors] == [
        [("2127340900789093594", "inferred")],
        [("5968191484437373625", "inferred")],
    ]
