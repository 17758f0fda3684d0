"""A damaged log may give less, never something else."""

from pathlib import Path
from random import Random
from xml.etree import ElementTree

import pytest

from cinncache.link import damage as prints
from tests import damage
from tests.conftest import ran, save
from tests.groups import Style, chain
from tests.logs import LARGE, Log, module
from tests.trials import run_trial


@pytest.mark.parametrize("seed", range(24))
def test_no_sure_answer_is_wrong(seed):
    story, _, wrong = run_trial(seed, Path("job.log"))
    assert not wrong, story


def test_trials_notice_a_wrong_answer(monkeypatch):
    monkeypatch.setattr(prints.Prints, "checked", lambda self, *_: self.get(next(iter(self._all), None)))
    assert any(run_trial(seed, Path("job.log"))[2] for seed in range(10))


def two_ranks(thread=7):
    """The same names mean other kernels in each, and the second fails."""
    logs = [Log(thread=7), Log(thread=thread)]
    for rank, log in enumerate(logs):
        served = log.program(
            [chain("exp", "add", dims=("S0", 96 + rank))] * 3, order=[2 * rank, 1, 2 - 2 * rank]
        )
    log.fail(served[1].name)
    return [str(log).splitlines() for log in logs], served[1]


@pytest.mark.parametrize("writer", damage.WRITERS)
@pytest.mark.parametrize("seed", range(4))
def test_any_prefix_that_separates_writers_is_used(cli, writer, seed):
    logs, served = two_ranks()
    save("a.log", "\n".join(damage.merge(Random(seed), logs, by_line=True, writer=writer)) + "\n")
    answer = cli.json("accuracy", "a.log", status=1)
    assert ran(answer) == [(served.host, "exact")]
    assert answer["failures"][0]["matches"][0]["ops"] == ["pd_op.exp", "pd_op.add"]
    summary = cli.json("summary", "a.log")
    assert [summary[key] for key in ("processes", "groups", "entries", "warnings")] == [2, 6, 2, []]


def test_ranks_mixed_line_by_line_lose_their_ops_and_say_why(cli):
    logs, _ = two_ranks(thread=8)
    save("a.log", "".join(f"{line}\n" for pair in zip(*logs, strict=False) for line in pair))
    assert [entry["ops"] for entry in cli.json("list", "a.log")["entries"]] == [None, None]
    assert "each rank's own log" in str(cli.json("summary", "a.log")["warnings"])
    assert cli.json("check", "a.log")["problems"] == []


def test_failure_is_not_credited_to_a_run_that_began_after_it(cli):
    log = Log()
    log.fail("fn_exp_")
    log.program([chain("exp")])
    assert ran(cli.json("accuracy", save("a.log", log), status=1)) == []


def test_whole_insert_record_is_not_overruled(cli):
    log = Log()
    _, second = log.program([chain("exp")] * 2)
    del log.records[1]
    assert ran(cli.json("lookup", second.name, save("a.log", log))) == [("fn_exp_", "exact")]


@pytest.mark.parametrize("era", "BC")
@pytest.mark.parametrize("width", range(50, 100, 3))
def test_hard_wrap_never_gives_a_cut_name_or_hash(cli, era, width):
    log = Log(era)
    served = log.program([chain("multiply", "reduce_sum", "scale", "rsqrt")] * 13, order=range(12, -1, -1))
    lines = [line[at : at + width] for line in str(log).splitlines() for at in range(0, len(line), width)]
    outcome = cli("list", save("a.log", "\n".join(lines) + "\n"), "--format", "csv")
    words = set(outcome.out.replace(",", " ").split())
    assert {word for word in words if word.startswith("fn_")} <= {served[0].host, *(s.name for s in served)}
    assert {word for word in words if word.isdecimal() and len(word) > 3} <= {served[0].fusion_hash}
    assert "wrapped" in outcome.err


@pytest.mark.parametrize("form", ["G1", "G2", "G3"])
def test_repeated_op_line_is_no_collision(cli, form):
    log = Log()
    log.program([chain("exp", "add")] * 2, Style(form))
    line = next(line for line in log.records[2].splitlines(True) if "pd_op.exp" in line)
    log.records[2] = log.records[2].replace(line, line * 2)
    assert cli.json("check", save("a.log", log))["problems"] == []


def test_records_pasted_twice_are_no_second_run(cli):
    log = Log()
    log.program([chain("exp"), chain("sin"), chain("exp")])
    log.records[5:5] = log.records[2:5]
    summary = cli.json("summary", save("a.log", log))
    assert [summary[key] for key in ("processes", "groups", "entries", "hits")] == [1, 3, 2, 1]


def test_lost_insert_is_no_crash(cli):
    log = Log()
    log.program([chain("exp"), chain("sin")])
    del log.records[-1]
    assert cli.json("check", save("a.log", log))["problems"] == []
    assert [entry["state"] for entry in cli.json("list", "a.log")["entries"]] == ["compiled", "seen"]


def test_pasted_kernels_may_lack_a_bucket(cli):
    outcome = cli(
        "source", "fn_exp_", save("a.cu", module("fn_exp_", conditions=(LARGE,))), "--shape", "S0=1"
    )
    assert outcome.status == 1
    assert "may lack some" in outcome.out
    assert "nothing is launched" not in outcome.out


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_long_lines_are_cut_round_their_difference(cli, form):
    for name, constant in (("old.cu", "0.125"), ("new.cu", "0.375")):
        save(name, module("fn_exp_", f"{'2 * ' * 60}{constant}{' * 2' * 60}"))
    changed = [line.strip() for line in cli("diff", "old.cu", "new.cu", "--format", form).out.splitlines()]
    assert any(line[:4] == "-..." and "0.125" in line for line in changed)
    assert any(line[:4] == "+..." and "0.375" in line for line in changed)


def test_graphml_parses_whatever_a_name_holds(cli):
    log = Log()
    log.program([chain("exp")])
    save("a.log", str(log).replace("fn_exp_", "fn_\ufffe\uffff\x01_"))
    assert len(ElementTree.fromstring(cli("graph", "a.log", "--format", "graphml").out)) > 1


@pytest.mark.parametrize(("groups", "warns"), [(499, False), (500, True)])
def test_mermaid_past_its_limit_warns(cli, groups, warns):
    log = Log()
    log.program([chain("exp")] * groups)
    assert ("--around" in cli("graph", save("a.log", log), "--format", "mermaid").err) == warns


@pytest.mark.parametrize("seed", [38, 125, 171, 280, 646, 1282, 1396, 1999])
def test_rare_damage_gives_no_wrong_answer(seed):
    story, _, wrong = run_trial(seed, Path("job.log"))
    assert not wrong, story


SPLICES = ["step 10 loss 0.53\n", "done\n", "\nsaved\n", " 45%|####      | 45/100 [00:04<00:05]"]


def spliced(text, line_start, word, splice):
    """The text with a splice in the middle of this word, in the last line that starts so."""
    at = text.index(word, text.rindex(line_start)) + len(word) // 2
    return save("a.log", text[:at] + splice + text[at:])


@pytest.mark.parametrize("splice", SPLICES)
@pytest.mark.parametrize("word", ["-> tensor<", "scale:0.5", "} -> {<shape", '"cinn_op.scale"'])
def test_print_inside_an_op_is_damage_and_no_collision(cli, word, splice):
    log = Log()
    log.program([chain("exp", "scale")] * 2, Style("G2"))
    line = [line for line in str(log).split("\n") if "cinn_op.scale" in line][-1]
    path = spliced(str(log), line, word, splice)
    assert cli.json("check", path)["problems"] == []
    assert cli.json("summary", path)["warnings"]


@pytest.mark.parametrize("splice", SPLICES)
@pytest.mark.parametrize("era", "BC")
@pytest.mark.parametrize("place", ["func_name: ", "host func name: "])
def test_print_inside_a_name_makes_no_name(cli, era, place, splice):
    log = Log(era)
    (served,) = log.program([chain("exp", "add")])
    entries = cli.json("list", spliced(str(log), place, "fn_exp_add", splice))["entries"]
    assert {name for e in entries for name in (e["host_function"], *e["groups"])} <= {
        served.name,
        served.host,
        None,
    }


def test_heading_that_is_repeated_opens_one_dump(cli):
    log = Log()
    log.dump_checks(log.program([chain("exp")]))
    heading = "IR after lowering = {\n"
    assert cli.json("summary", save("a.log", str(log).replace(heading, 2 * heading)))["processes"] == 1


@pytest.mark.parametrize(
    ("era", "place"), [("B", "func_name: "), ("C", "func_name: "), ("C", "FuncName is ")]
)
def test_name_that_lost_its_end_is_dropped_with_a_warning(cli, era, place):
    log = Log(era)
    (served,) = log.program([chain("exp", "add")])
    save("a.log", str(log).replace(place + served.host, f"{place}fn_exp_ad"))
    (entry,) = cli.json("list", "a.log")["entries"]
    assert entry["host_function"] == served.host
    assert "fn_exp_ad" not in entry["groups"]
    assert "this name is cut" in str(cli.json("summary", "a.log")["warnings"])


@pytest.mark.parametrize("era", "BC")
def test_unusual_name_stays_where_two_records_agree_on_it(cli, era):
    log = Log(era)
    (served,) = log.program([chain("exp", "add")])
    save("a.log", str(log).replace("fn_exp_add_", "my_kernel_"))
    (entry,) = cli.json("list", "a.log")["entries"]
    assert entry["host_function"] == served.host.replace("fn_exp_add_", "my_kernel_")
    assert "this name is cut" not in str(cli.json("summary", "a.log")["warnings"])


@pytest.mark.parametrize(("damaged", "is_mixed"), [(2, False), (3, True)])
def test_three_damaged_prints_beside_another_process_show_mixed_lines(cli, damaged, is_mixed):
    first, second = Log(thread=7), Log(thread=8)
    first.program([chain("exp", "add", dims=(width,)) for width in range(2, 7)])
    second.program([chain("sin")])
    save("a.log", str(first).replace("pd_op.exp", "pd_op.cos", damaged) + str(second))
    assert ("each rank's own log" in str(cli.json("summary", "a.log")["warnings"])) == is_mixed
