from dataclasses import replace

import pytest

from tests.conftest import SAMPLES, real, real_text, save, truth
from tests.groups import Step, Style, chain, with_step
from tests.logs import Log

BASE = chain("multiply", "scale", "subtract")
MINUS_A = with_step(BASE, 2, Step("subtract", (3, 0), 0.5))


@pytest.mark.parametrize("era", "BC")
@pytest.mark.parametrize(
    ("group", "style", "kind"),
    [
        (replace(BASE, dtype="f16"), Style(), "dtype"),
        (replace(BASE, dims=("S0", 64)), Style(), "shape"),
        (chain("multiply", "scale", "subtract", scale=2), Style(), "attribute"),
        (BASE, Style(symbol_offset=2), "symbols"),
        (BASE, Style(bookkeeping="stop_gradient:[false]"), "bookkeeping"),
    ],
)
def test_cause_of_a_recompile(cli, era, group, style, kind):
    log = Log(era)
    first, _ = log.program([BASE, chain("exp")])
    (second,) = log.program([group], style)
    (miss,) = cli.json("misses", save("a.log", log))["misses"]
    assert miss["entry"]["hash"] == second.fusion_hash
    assert miss["nearest"]["hash"] == first.fusion_hash
    assert miss["kinds"] == [kind]


@pytest.mark.parametrize("others", [1, 200])
def test_nearest_is_the_one_that_differs_least(cli, others):
    far = [replace(BASE, dtype="f16", dims=(8, width)) for width in range(2, 2 + 2 * others)]
    log = Log()
    served = log.program([*far[:others], BASE, *far[others:]])
    log.program([BASE], Style(symbol_offset=1))
    last = cli.json("misses", save("a.log", log))["misses"][-1]
    assert last["nearest"]["hash"] == served[others].fusion_hash
    assert last["kinds"] == ["symbols"]


@pytest.mark.parametrize(("cache", "cause"), [(True, "another program"), (False, "the cache was off")])
def test_identical_group_gets_its_likely_cause(cli, cache, cause):
    log = Log(cache=cache)
    log.program([BASE, chain("exp")])
    log.salt = "another program"
    log.program([BASE])
    (miss,) = cli.json("misses", save("a.log", log))["misses"]
    assert miss["kinds"] == ["identical"]
    assert cause in miss["details"][0]


@pytest.mark.parametrize(
    ("programs", "advised"),
    [
        ([[(8, 768), (16, 768), (32, 768)]], True),
        ([[(8, 128, 64)], [(8, 256, 64)], [(8, 512, 64)]], True),
        ([[(8, 128, 64), (8, 256, 64), (8, 512, 64)]], False),
        ([[(128,), (256,), (512,)]], False),
    ],
    ids=["batch sizes", "the model again for each length", "layers of one model", "weights"],
)
def test_dynamic_dim_is_advised_only_where_it_could_help(cli, programs, advised):
    log = Log("C")
    for shapes in programs:
        log.program([chain("erf", "subtract", dims=dims) for dims in shapes])
    savings = cli.json("misses", save("a.log", log))["savings"]
    assert ["3 static shapes" in text for text in savings if "dynamic" in text] == ([True] if advised else [])


def test_disk_hit_is_said_to_be_unknown(cli):
    log = Log("C")
    log.program([BASE])
    log.records[-2] = log.records[-2].partition("Begin")[0] + "Successfully loaded metadata.\n"
    assert cli.json("list", save("a.log", log))["entries"][0]["state"] == "disk"
    assert "disk cache" in cli.json("misses", "a.log")["hints"][0]


def test_collision_names_the_op_and_the_lines(cli):
    (finding,) = cli.json("audit", real("b/collide"), status=1)["findings"]
    assert finding["kind"] == "collision"
    assert sorted(finding["groups"]) == [group["name"] for group in truth("b/collide")]
    assert finding["details"] == ["op 1 pd_op.subtract: operand 1: input 1 -> input 0"]
    lines = real_text("b/collide").split("\n")
    assert all("pir_compiler.cc" in lines[item["line"] - 1] for item in finding["evidence"])


@pytest.mark.parametrize("era", "ABC")
def test_would_collide_with_the_cache_off(cli, era):
    log = Log(era, cache=False)
    log.program([BASE, MINUS_A, replace(BASE, dtype="f16")])
    (finding,) = cli.json("audit", save("a.log", log), status=1)["findings"]
    assert finding["kind"] == "would-collide"
    assert finding["hash"] is None
    assert len(finding["groups"]) == 2


def test_other_symbol_names_would_not_collide(cli):
    log = Log("C", cache=False)
    log.program([BASE, BASE])
    log.program([MINUS_A], Style(symbol_offset=4))
    assert cli.json("audit", save("a.log", log))["findings"] == []


@pytest.mark.parametrize("era", "ABC")
def test_crash_while_compiling(cli, era):
    log = Log(era)
    log.program([BASE, BASE])
    assert cli("audit", save("a.log", log)).status == (2 if era == "C" else 0)
    _, crashed = log.program([BASE, chain("exp")], crash=True)
    (finding,) = cli.json("audit", save("a.log", log), status=1)["findings"]
    assert finding["kind"] == "unfinished"
    assert finding["hash"] == crashed.fusion_hash


def test_era_c_cannot_audit_its_hits_and_says_so(cli):
    log = Log("C")
    log.program([BASE, MINUS_A])
    assert "FLAGS_enable_cinn_compile_cache=0" in cli.error("audit", save("a.log", log))


@pytest.mark.parametrize(("era", "findings"), [("B", 0), ("C", 1)])
def test_groups_of_two_programs_would_collide_only_where_programs_share_kernels(cli, era, findings):
    log = Log(era, cache=False)
    log.program([BASE])
    log.program([MINUS_A])
    assert len(cli.json("audit", save("a.log", log), status=findings)["findings"]) == findings


def test_misses_ends_with_the_real_cause_and_what_it_costs(cli):
    answer = cli.json("misses", SAMPLES / "transformer")
    (saving,) = answer["savings"]
    assert "differed only in struct_name, " in saving
    assert f"save {answer['seconds']['bookkeeping']:.2f} s" in saving
    text = cli("misses", SAMPLES / "transformer").out
    assert " ".join(text.split()).endswith(f"What would save time: - {saving}")
    assert "stop_gradient" not in text


@pytest.mark.parametrize(
    ("name", "helps"), [("c/transformer", True), ("b/transformer", False), ("c/collide_off", False)]
)
def test_disk_cache_is_named_where_paddle_has_one_and_it_would_be_used(cli, name, helps):
    assert (
        any("FLAGS_enable_cinn_kernel_cache=1" in s for s in cli.json("misses", real(name))["savings"])
        == helps
    )
