"""`history`, and searching."""

import re

import pytest

from cinncache.model.builds import model_in
from tests.conftest import SAMPLES, real, save
from tests.groups import chain
from tests.logs import Log, module

NORM, RESCALED = (chain("multiply", "scale", "rsqrt", "tanh", scale=scale) for scale in (0.5, 0.25))


def night(cli, number, *groups, code="x", fails=False, era="B"):
    log = Log(era, salt=str(number))
    served = log.program([*groups, chain("sin")])
    if fails:
        log.fail(served[0].name)
    save(f"n{number:02}/a.log", log)
    save(f"n{number:02}/k.cu", "".join(module(item.host, code, counter=f"_{number}") for item in served))
    assert (
        cli("ingest", f"n{number:02}", "--date", f"2026-03-{number:02}", "--commit", f"c{number}").status == 0
    )
    return served[0]


def changes(cli, key):
    return [(step["change"], *step["kinds"]) for step in cli.json("history", key)["builds"]]


def test_history_says_when_the_code_changed_and_the_check_began_to_fail(cli, database):
    for number in (5, 1, 4, 2, 3):
        served = night(cli, number, NORM, code="x" if number < 4 else "x + x", fails=number >= 4)
    steps = cli.json("history", served.fusion_hash)["builds"]
    assert [(s["commit"], s["change"], s["check_failed"]) for s in steps] == [
        ("c1", "first", None),
        ("c2", "same", None),
        ("c3", "same", None),
        ("c4", "changed", True),
        ("c5", "same", True),
    ]
    assert (
        "n01 to n03 same; n04 source changed; n05 same; check fails since n04"
        in cli("history", served.host).out
    )
    assert cli.json("summary")["build"] == "n03"
    assert cli("history", "fn_nothing_").status == 1


def test_computation_is_followed_both_ways_across_a_change_and_an_absence(cli):
    keys = [night(cli, n, *groups) for n, groups in enumerate([[], [NORM], [], [RESCALED], [RESCALED]], 1)]
    expected = [("absent",), ("first",), ("absent",), ("changed", "attribute"), ("same",)]
    assert changes(cli, keys[1].fusion_hash) == changes(cli, keys[4].fusion_hash) == expected


def test_group_that_both_builds_have_is_no_partner(cli):
    served = night(cli, 1, NORM, RESCALED)
    night(cli, 2, RESCALED)
    night(cli, 3, chain("multiply", "scale", scale=0.5), chain("rsqrt", "tanh"), RESCALED)
    assert changes(cli, served.fusion_hash) == [("first",), ("absent",), ("absent",)]
    assert "regrouped" in cli.json("history", served.fusion_hash)["builds"][2]["details"][0]


def test_build_that_cannot_tell_is_unknown_and_not_absent(cli):
    served = night(cli, 1, NORM)
    log = Log(salt="cut")
    log.program([NORM])
    cli("ingest", save("cut.log", str(log).replace('"pd_op.rsqrt"', "")), "--date", "2026-03-02")
    cli("ingest", SAMPLES / "executor" / "gather-fail.log", "--date", "2026-03-03")
    night(cli, 4, NORM)
    assert changes(cli, served.fusion_hash) == [("first",), (None,), (None,), ("same",)]


def test_real_runs_and_a_dump_alone_are_the_same(cli):
    for number, name in enumerate(["full_b/llama", "full_b/llama.cu", "full_b/llama_run2"]):
        cli("ingest", real(name), "--build", f"b{number}")
    for entry in cli.json("list")["entries"][:4]:
        assert changes(cli, entry["fingerprint"]) == [("first",), ("same",), ("same",)]


def test_name_that_could_be_several_groups_is_refused_with_the_choices(cli):
    night(cli, 1, NORM, RESCALED, era="C")
    assert cli.error("history", "fn_mul_scale_rsqrt_tanh__0").count("hint: fp1-") == 2


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("2026-03-02", "2026-03-02T00:00:00+00:00"),
        ("2026-03-02T12:00:00.5Z", "2026-03-02T12:00:00+00:00"),
        ("2026-03-02 01:00:00 +0800", "2026-03-02T01:00:00+08:00"),
    ],
)
def test_date_stays_when_a_build_gains_an_input(cli, given, stored):
    cli("ingest", SAMPLES / "crash.log", "--date", given, "--commit", "abc")
    cli("ingest", SAMPLES / "failed-check" / "kernels.cu", "--build", "crash")
    assert [(build["date"], build["commit"]) for build in cli.json("builds")["builds"]] == [(stored, "abc")]
    assert "not a date" in cli.error("ingest", SAMPLES / "crash.log", "--date", "03/02/2026")


def test_dates_are_ordered_as_moments(cli):
    for name, date in (("late", "2026-03-01T23:00:00+00:00"), ("early", "2026-03-02T01:00:00+08:00")):
        cli("ingest", SAMPLES / "failed-check", "--build", name, "--date", date)
    assert [step["build"] for step in cli.json("history", "fn_tanh_mul_")["builds"]] == ["early", "late"]


def test_lookup_over_many_builds_shows_each_answer_once(cli):
    for number in range(1, 10):
        served = night(cli, number, NORM if number < 9 else RESCALED)
    text = cli("lookup", served.name).out
    assert text.count("runs as") == 2
    assert "7 other builds, under other hashes: n07, n06, n05, ..., n01" in text
    assert len(cli.json("lookup", served.name)["matches"]) == 9


def test_lookup_warns_of_a_collision_once_and_points_to_its_latest_build(cli):
    for name in ("n1", "n2", "n3"):
        cli("ingest", SAMPLES / "wrong-hit.log", "--build", name)
    hints = cli.json("lookup", "fn_elementwise_mul_subtract_yield_store_")["hints"]
    (warning,) = [hint for hint in hints if hint.startswith("collision")]
    assert warning.endswith(", in 3 builds. That is the likely bug; see `cinncache audit @n3`")


def test_list_keeps_what_fits_all_filters(cli, database):
    log = Log()
    log.program(
        [chain("rsqrt", dtype="bf16"), chain("sqrt", "exp", dtype="f16", dims=(8,)), chain("exp", "add")]
    )
    cli("ingest", save("a.log", log))

    def found(*filters):
        return [entry["host_function"] for entry in cli.json("list", *filters)["entries"]]

    assert found("--op", "sqrt") == found("--dtype", "float16") == found("--dtype", "f16") == ["fn_sqrt_exp_"]
    assert found("--op", "pd_op.exp", "--op", "add") == found("--op", "exp", "--dynamic") == ["fn_exp_add_"]
    assert found("--op", "%") == found("--dtype", "f_6") == found("--origin", "%") == []


def test_list_by_origin_and_lookup_points_there(cli):
    cli("ingest", SAMPLES / "transformer")
    entries = cli.json("list")["entries"]
    expected = [entry for entry in entries if any("layer_norm" in origin for origin in entry["origins"])]
    assert cli.json("list", "--origin", "layer_norm")["entries"] == expected != []
    assert "list --op reduce_sum" in cli.json("lookup", "reduce_sum", status=1)["hints"][0]
    assert "list --origin layer_norm" in cli.json("lookup", "layer_norm", status=1)["hints"][0]


def test_build_without_source_hides_no_change_to_the_code(cli):
    served = night(cli, 1, NORM)
    night(cli, 2, NORM)
    cli("ingest", "n02/a.log", "--build", "n02", "--replace", "--date", "2026-03-02")
    night(cli, 3, NORM, code="x + x")
    assert changes(cli, served.fusion_hash) == [("first",), ("same",), ("changed", "source")]


def test_check_of_a_wronged_group_is_not_this_computations_own(cli):
    log = Log(thread=int(re.search(r" (\d+) pir_compiler", (SAMPLES / "wrong-hit.log").read_text())[1]))
    log.fail("fn_elementwise_mul_subtract_yield_store_")
    cli("ingest", save("a.log", (SAMPLES / "wrong-hit.log").read_text() + str(log)))
    (match,) = cli.json("accuracy", status=1)["failures"][0]["matches"]
    assert cli.json("history", match["fingerprint"])["builds"][0]["check_failed"] is None


def test_replace_keeps_a_builds_date_commit_and_place(cli):
    for name in ("first", "second"):
        cli("ingest", SAMPLES / "failed-check", "--build", name, "--date", "2026-01-05", "--commit", name)
    cli("ingest", SAMPLES / "failed-check" / "train.log", "--build", "first", "--replace")
    steps = [
        (s["build"], s["date"][:10], s["commit"]) for s in cli.json("history", "fn_exp_add__0")["builds"]
    ]
    assert steps == [("first", "2026-01-05", "first"), ("second", "2026-01-05", "second")]
    assert cli.json("summary", "@first")["kernels"] is None


def store_night(cli, name, *options, width=8, code="x + y"):
    log = Log(salt=name)
    (served,) = log.program([chain("exp", "add", dims=("S0", width))])
    cli("ingest", save(f"{name}.log", str(log) + module(served.host, code)), *options)
    return served.fusion_hash


def test_another_models_build_is_not_the_next_night(cli, database):
    keys = [
        store_night(cli, f"{name}-041{day}", width=len(name)) for day in "12" for name in ("small", "wide")
    ]
    steps = cli.json("history", keys[0])["builds"]
    assert [(s["build"], s["change"]) for s in steps] == [("small-0411", "first"), ("small-0412", "same")]


def test_each_model_that_had_it_is_followed_by_itself(cli):
    key = store_night(cli, "a", "--model", "one")
    store_night(cli, "b", "--model", "two", code="x - y"), store_night(cli, "c", "--model", "one")
    steps = cli.json("history", key)["builds"]
    assert [(s["model"], s["change"]) for s in steps] == [("one", "first"), ("two", "first"), ("one", "same")]


def test_change_shows_its_code_and_a_return_names_the_earlier_build(cli):
    keys = [
        store_night(cli, f"n-{day}", code=code)
        for day, code in enumerate(["x + y", "x - y", "x * y", "x + y"])
    ]
    steps = cli.json("history", keys[0])["builds"]
    assert [step["back_to"] for step in steps] == [None, None, None, "n-0"]
    assert "+    arg2[local0] = x - arg1[local0];" in steps[1]["source_diff"]
    assert "x - arg1[local0]" in cli("history", keys[0]).out


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("bert-0412", "bert"),
        ("bert_2026-04-12", "bert"),
        ("bert-20260412-090000", "bert"),
        ("resnet-50-0412", "resnet-50"),
        ("resnet50", None),
        ("net.fp16", None),
        ("2026", None),
    ],
)
def test_model_follows_from_a_dated_name(name, model):
    assert model_in(name) == model
