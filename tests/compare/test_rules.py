"""Which differences fail the gate, and which total each limit reads."""

from fractions import Fraction

import pytest

from cinncache.compare.gate import Rules, diff_suites
from cinncache.compare.sides import Side
from cinncache.compare.totals import SideTotals
from tests.conftest import save
from tests.groups import chain
from tests.logs import Log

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
