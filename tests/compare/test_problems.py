"""The gate fails for what is wrong with a run, and for changes that leave the code as it was."""

import re

import pytest

from tests.conftest import DATA, SAMPLES, real, real_text, save
from tests.groups import Group, Step, chain
from tests.logs import Log, module

A, B = (Group((Step("multiply", (0, 1)), Step("subtract", (2, last)))) for last in (0, 1))
GELU, RELU = DATA / "compiled" / "gelu.log.xz", DATA / "compiled" / "relu.log.xz"
CONTROL = real_text("full_b/control")


def log_of(*groups, end=None, order=None):
    log = Log(salt=str(order))
    served = log.program(list(groups), order=order, crash=end == "killed")
    if end == "segfault":
        log.signal("Segmentation fault", "main")
    elif end == "check":
        log.fail(served[0].name)
    return log


@pytest.fixture(params=["folder", "baseline"])
def gate(request, cli):
    def compare(old, new, status=1):
        save("old/m.log", old), save("new/m.log", new)
        cli("baseline", "old", "--each", "-o", "baseline")
        before = "old" if request.param == "folder" else "baseline"
        return cli.json("diff", "--each", before, "new", "--allow-unknown", status=status)["models"][0]

    return compare


@pytest.mark.parametrize(
    ("new", "kind"),
    [
        (log_of(A, B), "collision"),
        (log_of(A, end="segfault"), "fatal"),
        (log_of(A, end="check"), "accuracy"),
        (log_of(A, end="killed"), "unfinished"),
    ],
)
def test_new_problem_fails_the_model(gate, new, kind):
    model = gate(log_of(A), new)
    assert (model["state"], [problem["kind"] for problem in model["problems"]]) == ("failed", [kind])


def test_known_collision_is_no_new_problem_whichever_group_was_compiled(gate):
    assert gate(log_of(A, B), log_of(A, B), status=0)["state"] == "same"
    assert gate(log_of(A, B), log_of(A, B, order=[1, 0]), status=None)["problems"] == []


def test_known_collision_does_not_excuse_a_failed_check(gate):
    new = Log()
    new.fail(new.program([A, B])[1].name)
    assert gate(log_of(A, B), new)["state"] == "failed"


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (log_of(A, end="segfault"), "Segmentation"),
        (log_of(A, end="killed"), "killed"),
        (log_of(), "no CINN cache"),
    ],
)
def test_bad_run_is_no_baseline(cli, log, words):
    assert words in cli.error("baseline", save("a.log", log), "-o", "b.txt")


@pytest.mark.parametrize(
    ("old", "new", "detail"),
    [
        ("1ll, 64, 1ll, 1024,", "1ll, 32, 1ll, 1024,", "grid for S0*8 >= 262145: 1, 64, 1 -> 1, 32, 1"),
        ("1ll, 64, 1ll, 1024,", "1ll, 64, 1ll, 512,", "block for S0*8 >= 262145: 1024, 1, 1 -> 512, 1, 1"),
        (
            "64, 1ll, 1024, 1ll, 1ll, 128,",
            "64, 1ll, 1024, 1ll, 1ll, 0,",
            "shared bytes for S0*8 >= 262145: 128 -> 0",
        ),
        (
            "set_value(1, 0, 256ll",
            "set_value(1, 0, 128ll",
            "output shapes: [1], [256, 0, 0], [4, 0, 0] -> [128, 0, 0], [1], [4, 0, 0]",
        ),
    ],
)
def test_other_launch_is_a_change(gate, old, new, detail):
    (change,) = gate(CONTROL, CONTROL.replace(old, new, 1))["changed"]
    assert (change["kinds"], change["details"]) == (["launch"], [detail])


def test_other_numbers_of_symbols_are_no_other_launch(gate):
    assert gate(CONTROL, re.sub(r"S0(?![0-9])", "S7", CONTROL), status=0)["state"] == "same"


@pytest.mark.parametrize(("old", "new", "status"), [(0, 1, 0), (5, 7, 0), (5, 8, 1)])
def test_limit_on_compile_time_allows_a_second_for_each_program(cli, old, new, status):
    for name, seconds in (("old.log", old), ("new.log", new)):
        log = log_of(A)
        log.say(f"Time of lowering and compiling program: ***** [ {seconds} ] ***** seconds.")
        save(name, log)
    assert cli("diff", "old.log", "new.log", "--limit", "compile=20").status == status


def test_replaced_group_is_paired_with_its_successor(cli):
    result = cli.json("diff", GELU, RELU, status=1)
    pairs = [
        [item[side]["description"].split(":")[0] for side in ("old", "new")] for item in result["replaced"]
    ]
    assert sorted(pairs) == [
        ["dropout_grad, gelu_grad", "dropout_grad, relu_grad"],
        ["gelu, add", "relu, add"],
    ]
    assert (len(result["removed"]), len(result["added"])) == (4, 3)


@pytest.mark.parametrize(
    ("new", "count"), [([chain("sin")], 1), ([chain("sin"), chain("cos")], 0), ([chain("sin", dims=(8,))], 0)]
)
def test_successor_has_the_same_tensors_and_no_rival(cli, new, count):
    sides = save("old.log", log_of(chain("exp"))), save("new.log", log_of(*new))
    assert len(cli.json("diff", *sides, status=1)["replaced"]) == count


def test_diff_can_be_narrowed_to_one_key(cli):
    replaced = cli.json("diff", GELU, RELU, "--key", "11359443248667327641", status=1)
    assert [len(replaced[key]) for key in ("replaced", "removed", "added", "changed")] == [1, 1, 1, 0]
    assert replaced["same"] == 0
    assert cli.json("diff", GELU, RELU, "--key", "fn_concat_yield_store__0")["same"] == 1
    assert "neither" in cli.error("diff", GELU, RELU, "--key", "fn_missing_")


def test_comment_names_groups_by_their_descriptions(cli):
    nights = SAMPLES / "builds" / "monday.log.xz", SAMPLES / "builds" / "tuesday.log.xz"
    comment = cli("diff", *nights, "--format", "markdown").out
    assert "relu_grad, batch_norm_grad: 32 ops" in comment
    assert "fn_" not in comment


def test_comment_shows_the_lines_of_every_change_to_the_code(cli):
    for name, code in (("old.log", "x + y"), ("new.log", "x - y")):
        log = Log()
        served = log.program([chain("exp", dims=("S0", width)) for width in range(1, 11)])
        save(name, str(log) + "".join(module(item.host, code) for item in served))
    assert cli("diff", "old.log", "new.log", "--format", "markdown").out.count("```diff") == 10


def test_same_says_when_cache_hits_were_not_checked(cli):
    assert "not every cache hit" in cli("diff", real("c/transformer"), real("c/transformer_run2")).out
