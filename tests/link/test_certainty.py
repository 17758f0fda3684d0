"""Each guard against a confident wrong answer, with a case on either side of it."""

import pytest

from cinncache.ir.outlines import outlines_of
from cinncache.link.cache.process import compare_groups
from cinncache.link.damage import Prints
from cinncache.model import entries
from cinncache.model.links import Link
from tests.conftest import ran, real_text, save
from tests.groups import Group, Step, Style, chain
from tests.logs import LARGE, SMALL, Log, kernel_name, module

EXP, SIN = chain("exp"), chain("sin")


def looked_up(cli, key, log):
    return ran(cli.json("lookup", key, save("a.log", log)))


def states(cli, log):
    summary = cli.json("summary", save("a.log", log))
    listed = [entry["state"] for entry in cli.json("list", "a.log")["entries"]]
    return listed, [found["kind"] for found in cli.json("audit", "a.log", status=None)["findings"]], summary


def without(log, text, last=False):
    positions = [i for i, record in enumerate(log.records) if text in record]
    for position in reversed(positions[-1:] if last else positions):
        del log.records[position]
    return log


def test_hash_prefix_is_sure_only_if_one_hash_has_it(cli):
    log = Log()
    first, second = log.program([EXP, SIN])
    text = str(log).replace(first.fusion_hash, "1234567111").replace(second.fusion_hash, "1234567222")
    assert looked_up(cli, "1234567", text) == [("fn_exp_", "candidate"), ("fn_sin_", "candidate")]
    assert looked_up(cli, "12345671", text) == [("fn_exp_", "exact")]


@pytest.mark.parametrize("counted_by", ["Found", "FusionOp count"])
@pytest.mark.parametrize(
    ("lost", "answer"), [(False, ("fn_exp_", "inferred")), (True, ("fn_exp__0", "candidate"))]
)
def test_host_is_inferred_only_from_a_whole_batch(cli, counted_by, lost, answer):
    log = Log("A")
    log.program([EXP, EXP])
    if lost:
        del log.records[1]
    without(log, "FusionOp count" if counted_by == "Found" else "Found")
    assert looked_up(cli, "fn_exp__0", log) == [answer]


@pytest.mark.parametrize(("cut", "answer"), [(0, ("fn_exp__12", "candidate")), (5, (None, "inferred"))])
def test_host_that_ends_the_file_may_be_cut(cli, cut, answer):
    log = Log()
    served = log.program([EXP] * 14, order=range(13, -1, -1))
    text = log.records[-1].rstrip()
    assert looked_up(cli, served[0].fusion_hash, text + "\n") == [("fn_exp__12", "exact")]
    assert looked_up(cli, served[0].fusion_hash, text[: len(text) - cut]) == [answer]


def test_host_that_ends_the_file_is_sure_if_its_group_confirms_it(cli):
    log = Log()
    log.program([EXP, EXP], order=[1, 0])
    assert looked_up(cli, "fn_exp_", str(log).rstrip()) == [("fn_exp__0", "exact")]
    assert looked_up(cli, "fn_exp_", str(log).rstrip()[:-2]) == [("fn_exp__0", "inferred")]


@pytest.mark.parametrize("headings", [(), ("FusionOp count",), ("Found",), ("FusionOp count", "Found")])
def test_batches_are_counted_with_either_of_their_headings(cli, headings):
    log = Log()
    log.program([EXP, SIN, EXP])
    log.program([EXP])
    log.program([chain("abs"), EXP])
    for heading in headings:
        without(log, heading)
    listed, findings, summary = states(cli, log)
    assert listed == ["compiled"] * 3
    assert findings == []
    assert summary["groups"] == 6
    assert summary["hits"] == 3


@pytest.mark.parametrize("later", ["nothing", "program", "time"])
def test_compilation_is_unfinished_only_if_nothing_follows_it(cli, later):
    log = Log()
    log.program([SIN])
    log.program([EXP], crash=True)
    if later == "program":
        log.program([SIN])
    if later == "time":
        log.say("Time of lowering and compiling program: ***** [ 1 ] ***** seconds.")
    assert states(cli, log)[1] == (["unfinished"] if later == "nothing" else [])


def mixed(first, second):
    """Line by line, with no prefix."""
    lines = zip(str(first).splitlines(True), str(second).splitlines(True), strict=True)
    return "".join(line for pair in lines for line in pair)


def test_mixed_inserts_alone_are_candidates(cli):
    logs = [Log(thread=7, salt="a"), Log(thread=8, salt="b")]
    served = [log.program([EXP, SIN]) for log in logs]
    for log in logs:
        without(log, "Construct")
    assert looked_up(cli, served[0][0].fusion_hash, logs[0]) == [("fn_exp_", "exact")]
    assert looked_up(cli, served[0][0].fusion_hash, mixed(*logs)) == [("fn_exp_", "candidate")]


def test_mixed_insert_of_a_hash_that_no_process_walked_is_left_out(cli):
    logs = [Log(thread=7, salt="a"), Log(thread=8, salt="b")]
    served = [log.program([EXP, SIN]) for log in logs]
    for log in logs:
        del log.records[1]
    assert ran(cli.json("lookup", served[0][0].fusion_hash, save("a.log", mixed(*logs)), status=1)) == []
    assert looked_up(cli, served[0][0].fusion_hash, logs[0]) == [("fn_exp_", "exact")]


@pytest.mark.parametrize("fault", [None, "early", "spliced", "twice"])
def test_check_in_a_dump_is_sure_only_if_the_dump_fits_its_process(cli, fault):
    log = Log("C")
    served = log.program([EXP, SIN])
    without(log, "Compiling subgraph")
    log.dump_checks(served)
    dump = log.records.pop()
    if fault == "spliced":
        dump = dump.replace(served[1].host, served[0].host)
    if fault == "twice":
        dump = dump.replace("(%3) = ", "(%1) = ")
    log.records.insert(1 if fault == "early" else len(log.records), dump)
    assert looked_up(cli, "fn_exp_", log) == [(served[0].host, "candidate" if fault else "exact")]


def test_kernel_name_means_the_processes_that_have_it_or_whose_kernels_are_unknown(cli):
    for rank, conditions in enumerate([(SMALL,), (LARGE,), ()]):
        log = Log(thread=7 + rank)
        log.program([EXP])
        if conditions:
            log.records.insert(-1, module("fn_exp_", conditions=conditions))
        save(f"run/{rank}.log", log)

    def processes(condition):
        return sorted(
            m["process"] for m in cli.json("lookup", kernel_name("fn_exp_", condition), "run")["matches"]
        )

    assert processes(SMALL) == ["0.log#1", "2.log#1"]
    assert processes("true") == ["0.log#1", "1.log#1", "2.log#1"]


@pytest.mark.parametrize("others", ["agree", "differ"])
def test_entry_takes_no_fingerprint_from_its_hits_while_a_group_is_unseen(cli, others):
    def subtract(*operands):
        return Group((Step("subtract", operands, 0.5),), ("S0", 768), "f32")

    log = Log("A")
    log.program(
        [subtract(0, 1), subtract(0, 1), subtract(*((0, 0) if others == "differ" else (0, 1)))], Style("G2")
    )
    first = log.records[1]
    log.records[1] = first[: first.index("\n") + 1]
    matches = cli.json("lookup", "fn_sub__0", save("a.log", log))["matches"]
    assert [entry["fingerprint"] for entry in matches] == [None]


@pytest.mark.parametrize(("cut", "certainty"), [(True, "candidate"), (False, "exact")])
def test_name_that_ends_the_file_is_a_candidate_if_a_longer_one_exists(cli, cut, certainty):
    log = Log()
    log.program([EXP, EXP] if cut else [EXP, SIN])
    log.fail("fn_exp_")
    text = str(log).partition("\n      [Hint")[0]
    assert ran(cli.json("accuracy", save("a.log", text), status=1)) == [("fn_exp_", certainty)]


def test_stem_gives_no_candidate_whose_groups_are_all_named(cli):
    log = Log()
    log.program([EXP, EXP])
    assert ran(cli.json("lookup", "fn_exp__7", save("a.log", log), status=1)) == []
    del log.records[1]
    assert looked_up(cli, "fn_exp__7", log) == [("fn_exp_", "candidate")]


def test_stem_gives_no_candidate_while_every_group_of_an_entry_has_its_name(cli):
    log = Log()
    log.program([EXP])
    log.program([chain("exp", dims=(4, 4))])
    assert ran(cli.json("lookup", "fn_exp__7", save("a.log", log), status=1)) == []


def test_hits_follow_from_inserts_alone_only_if_no_record_is_lost(cli):
    log = Log()
    log.program([EXP, EXP, SIN])
    without(without(log, "Construct"), "Found")
    assert cli.json("summary", save("a.log", log))["hits"] == 1
    log.records[-1] = log.records[-1].partition("\n")[0] + "\n"
    assert cli.json("summary", save("a.log", log))["hits"] is None


def test_inserts_end_a_batch_so_the_next_one_is_judged_alone(cli):
    log = Log()
    log.program([EXP])
    log.program([SIN], crash=True)
    assert states(cli, without(without(log, "FusionOp count"), "Found"))[1] == ["unfinished"]


def test_whole_records_of_two_ranks_and_one_ranks_damage_are_not_called_mixed(cli):
    logs = [Log(thread=7), Log(thread=8)]
    for log in logs:
        log.program([EXP, SIN])
    save(
        "two.log",
        "".join(record for pair in zip(*(log.records for log in logs), strict=True) for record in pair),
    )
    assert cli.json("summary", "two.log")["warnings"] == []
    assert all(entry["ops"] for entry in cli.json("list", "two.log")["entries"])
    logs[0].records[1] = logs[0].records[1].partition("Output is")[0]
    assert len(cli.json("summary", save("one.log", logs[0]))["warnings"]) == 1


@pytest.mark.parametrize(("name", "is_collision"), [("c/collide_acc", True), ("c/control_acc", False)])
def test_regions_alone_show_a_collision_by_their_wiring(cli, name, is_collision):
    save("a.log", real_text(name).replace("Begin to lowering group", "").replace("BucketLower Group", ""))
    kinds = {found["kind"] for found in cli.json("audit", "a.log", status=None)["findings"]}
    assert ("collision" in kinds) == is_collision


def entry_of(*groups, state="compiled"):
    """Served by groups with these prints. A text that ends in `cf.yield` is a region."""
    prints = Prints(outlines_of({text: text for text in groups if text}))
    served = [
        entries.Group(None, Link("exact", []), True, *((None, text) if "cf.yield" in text else (text,)))
        for text in groups
    ]
    entry = entries.Entry("p", "1", None, state, Link("exact", []), served=served, groups_complete=True)
    return entry, prints


def subtraction(operands):
    return f'(%2) = "pd_op.subtract" ({operands}) {{}} : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>'


@pytest.mark.parametrize(("operands", "differs"), [("%0, %1", False), ("%0, %0", True)])
def test_region_is_compared_with_a_print_by_its_wiring(operands, differs):
    region = subtraction(operands) + '\n() = "cf.yield" (%2) {} : (tensor<8xf32>) -> '
    entry, prints = entry_of(subtraction("%0, %1"), region)
    compare_groups(entry, prints)
    assert [group.differs for group in entry.served] == [False, differs]


@pytest.mark.parametrize(
    ("second", "state", "is_known"),
    [
        ("%0, %1", "compiled", True),
        ("%0, %1", "earlier", False),
        ("%0, %0", "compiled", False),
        ("", "compiled", False),
    ],
)
def test_fingerprint_comes_from_served_groups_only_if_all_are_seen_and_agree(second, state, is_known):
    entry, prints = entry_of(subtraction("%0, %1"), second and subtraction(second), state=state)
    compare_groups(entry, prints)
    assert bool(entry.fingerprint) == is_known
