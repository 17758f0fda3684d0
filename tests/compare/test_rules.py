"""Which differences fail the gate, and which total each limit reads."""

from fractions import Fraction

import pytest

from cinncache.compare.gate import Rules, diff_suites
from cinncache.compare.sides import Side
from cinncache.compare.totals import SideTotals, parse_limits
from tests.conftest import save
from tests.groups import PLAIN, Style, chain
from tests.logs import LARGE, Log, kernel_name, module, profile

TOTALS = {"gpu": "total_ns", "compile": "compile_seconds", "kernels": "kernels"}


@pytest.mark.parametrize("grown", TOTALS)
def test_each_limit_reads_its_own_total(grown):
    def side(**totals):
        return {
            "model": Side(
                "side", [], lambda _: {}, SideTotals(**dict.fromkeys(TOTALS.values(), 100) | totals)
            )
        }

    result = diff_suites(side(), side(**{TOTALS[grown]: 200}), Rules(dict.fromkeys(TOTALS, Fraction(5))))
    assert result.exceeded == [grown]
    assert result.fails


@pytest.mark.parametrize(("old", "new", "key"), [("both", "one", "removed"), ("one", "both", "added")])
def test_one_removed_or_added_group_fails_the_gate(cli, old, new, key):
    for name, ops in (("both", ["exp", "sin"]), ("one", ["exp"])):
        log = Log()
        log.program([chain(op) for op in ops])
        save(f"{name}/model.log", log)
    assert [entry["ops"] for entry in cli.json("diff", old, new, status=1)[key]] == [["pd_op.sin"]]
    assert [model["state"] for model in cli.json("diff", "--each", old, new, status=1)["models"]] == [
        "changed"
    ]


def model_log(*ops, era="B", style=PLAIN, code=None):
    log = Log(era)
    served = log.program([chain(*own.split()) for own in ops], style)
    return str(log) + "".join(module(item.host, code) for item in served if code)


def hash_only(*ops):
    """Names, and neither ops nor code."""
    return "".join(line for line in model_log(*ops, era="C").splitlines(True) if "pir_compiler" in line)


def test_entry_that_cannot_be_compared_comes_with_the_setting_that_would_help(cli):
    old, new = save("old.log", model_log("exp")), save("new.log", hash_only("exp"))
    result = cli.json("diff", old, new, "--allow-unknown")
    assert len(result["unknown"]) == 2
    assert "only by its ops or its source" in result["hints"][0]
    assert "in common to compare" in cli.error("diff", old, new)


def test_entry_of_another_stem_is_not_hidden_by_one_without_ops(cli):
    old, new = save("old.log", model_log("exp", "sin")), save("new.log", hash_only("exp"))
    result = cli.json("diff", old, new, "--allow-unknown", status=1)
    assert [entry["ops"] for entry in result["removed"]] == [["pd_op.sin"]]


@pytest.mark.parametrize(("options", "hints"), [([], 1), (["--allow-unknown"], 0)])
def test_allow_unknown_is_suggested_only_where_it_would_help(cli, options, hints):
    for side in ("old", "new"):
        save(f"{side}/model.log", hash_only("exp"))
    assert len(cli.json("diff", "--each", "old", "new", *options, status=hints)["hints"]) == hints


def test_changed_model_gets_no_hint(cli):
    save("old/model.log", model_log("exp")), save("new/model.log", model_log("sin"))
    assert cli.json("diff", "--each", "old", "new", status=1)["hints"] == []


def test_suites_with_no_model_in_common_say_so(cli):
    save("old/a.log", model_log("exp")), save("new/b.log", model_log("exp"))
    assert "no model has the same name" in cli.json("diff", "--each", "old", "new", status=1)["hints"][0]


@pytest.mark.parametrize(
    ("limit", "words"), [("gpu", "paddle.profiler"), ("kernels", "save_path"), ("compile", "End to compile")]
)
def test_limit_that_cannot_be_checked_names_what_is_missing(cli, limit, words):
    log = save("a.log", model_log("exp"))
    assert words in cli.error("diff", log, log, "--limit", f"{limit}=5")


def test_stricter_of_two_limits_holds():
    assert parse_limits(["gpu=5", "gpu=9"]) == {"gpu": 5}


def test_lines_of_changed_code_need_the_code_of_both_sides(cli):
    old, new = (
        save("old.log", model_log("exp", code="x + y")),
        save("new.log", model_log("exp", code="x - y")),
    )
    cli("baseline", old, "-o", "base.txt")
    shown = [cli.json("diff", side, new, status=1)["changed"][0]["source_diff"] for side in (old, "base.txt")]
    assert [text is not None for text in shown] == [True, False]


def test_equal_ops_in_two_forms_of_print_are_the_same(cli):
    old, new = save("old.log", model_log("exp sin", style=Style("G2"))), save("new.log", model_log("exp sin"))
    assert cli.json("diff", old, new)["same"] == 1


def test_largest_slowdown_comes_first(cli):
    for name, times in (("old", (100, 1000)), ("new", (150, 1010))):
        log = Log()
        hosts = [item.host for item in log.program([chain("exp"), chain("sin")])]
        save(f"{name}/a.log", log)
        rows = [(kernel_name(host, LARGE), time) for host, time in zip(hosts, times, strict=True)]
        save(f"{name}/a.csv", profile(rows + rows[:1] * 9))
    assert [t["host_function"] for t in cli.json("diff", "old", "new")["timings"]] == hosts
