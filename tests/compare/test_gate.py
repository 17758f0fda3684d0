"""`diff` as a gate: suites, totals and limits."""

import shutil
import tarfile
from dataclasses import replace

import pytest

import cinncache
from tests.conftest import SAMPLES, real, save
from tests.groups import Style, chain
from tests.logs import LARGE, Log, kernel_name, module, profile

NORM = chain("multiply", "scale", "rsqrt", scale=0.5)
CHANGED = chain("multiply", "scale", "rsqrt", scale=0.25)


def write(path, *groups, salt="", era="B", nanoseconds=None, programs=1):
    """A log, and with a time also its dump and profile."""
    log = Log(era, salt=salt + path)
    served = [item for n in range(programs) for item in log.program(list(groups), Style(symbol_offset=n))]
    save(f"{path}.log", log)
    if nanoseconds:
        save(f"{path}.cu", "".join(module(item.host) for item in served))
        save(f"{path}.csv", profile([(kernel_name(served[0].host, LARGE), nanoseconds), ("gemm", 100)]))
    return served


def suites():
    for side in ("old", "new"):
        write(f"{side}/bert.base", NORM if side == "old" else CHANGED, chain("exp"))
        write(f"{side}/bert.large", NORM, CHANGED)
        write(f"{side}/gpt-3.5/train", chain("sin"))
        save(f"{side}/README.md", "notes")
    write("old/vgg", chain("exp"))
    write("new/vit", chain("exp"))


def states(answer):
    return {model["name"]: model["state"] for model in answer["models"]}


EXPECTED = {"bert.base": "changed", "bert.large": "same", "gpt-3.5": "same", "vgg": "removed", "vit": "added"}


def test_each_model_gets_the_verdict_that_other_models_hide(cli):
    suites()
    assert "--each" in cli.json("diff", "old", "new")["hints"][-1]
    answer = cli.json("diff", "--each", "old", "new", status=1)
    assert states(answer) == EXPECTED
    assert answer["models"][0]["changed"][0]["kinds"] == ["attribute"]
    assert "scale 0.5 -> 0.25" in cli("diff", "--each", "old", "new").out
    assert len(cli("diff", "--each", "old", "new", "--format", "csv").out.splitlines()) == 6


def test_suite_may_be_stored_packed_a_baseline_or_read_from_python(cli):
    suites()
    cli("ingest", "old", "--build", "main")
    cli("baseline", "old", "--each", "-o", "old/base.txt")
    with tarfile.open("old.tgz", "w:gz") as archive:
        archive.add("old")
    shutil.make_archive("new/gpt-3.5", "zip", "new/gpt-3.5")
    shutil.rmtree("new/gpt-3.5")
    for old in ("@main", "old.tgz", "old/base.txt", "old"):
        assert states(cli.json("diff", "--each", old, "new", status=1)) == EXPECTED
    result = cinncache.diff(cinncache.read("old"), cinncache.read("new"), each=True)
    assert result.models[0].changed[0].kinds == ["attribute"]
    assert result.models[1].same == 2
    assert "one file" in cli.error("diff", "--each", "old/vgg.log", "new")


def test_ranks_are_no_suite(cli):
    assert "--each" not in cli("diff", SAMPLES / "ranks", SAMPLES / "ranks").out


def test_models_with_equal_logs_are_both_kept(cli):
    write("old/a", NORM)
    shutil.copy("old/a.log", "old/b.log")
    assert states(cli.json("diff", "--each", "old", "old")) == {"a": "same", "b": "same"}


def test_model_that_compiled_on_one_side_only_never_passes(cli):
    write("old/a", NORM)
    for path in ("new/a.log", "old/eager.log", "new/eager.log"):
        save(path, (SAMPLES / "executor" / "gather-fail.log").read_bytes())
    outcome = cli("diff", "--each", "old", "new", "--allow-unknown")
    assert outcome.status == 1
    assert "OutOfRangeError" in outcome.out
    assert [cli("diff", "--each", "old", "old", *more).status for more in ([], ["--allow-unknown"])] == [1, 1]


@pytest.mark.parametrize(
    ("limits", "exceeded"),
    [
        (["gpu=10"], []),
        (["gpu=9.99%"], ["gpu"]),
        (["gpu=50", "gpu=1"], ["gpu"]),
        (["gpu=0,kernels=99"], ["gpu", "kernels"]),
        (["kernels=100"], []),
    ],
)
def test_limit_is_exceeded_only_past_its_percentage(cli, limits, exceeded):
    write("old/a", NORM, nanoseconds=900)
    write("new/a", NORM, nanoseconds=1000, programs=2)
    options = [word for limit in limits for word in ("--limit", limit)]
    for each in ([], ["--each"]):
        answer = cli.json("diff", "old", "new", *each, *options, status=int(bool(exceeded)))
        assert answer["exceeded"] == exceeded
        assert answer["totals"]["new"]["total_ns"] == 1100
    assert ("past the limit" in cli("diff", "old", "new", *options, "--format", "markdown").out) == bool(
        exceeded
    )


def test_limit_holds_for_each_model_though_the_sum_falls(cli):
    for side, times in (("old", (100, 9000)), ("new", (200, 10))):
        write(f"{side}/a", NORM, nanoseconds=times[0])
        write(f"{side}/b", NORM, nanoseconds=times[1])
    answer = cli.json("diff", "--each", "old", "new", "--limit", "gpu=5", status=1)
    assert [model["exceeded"] for model in answer["models"]] == [["gpu"], []]


@pytest.mark.parametrize("limit", ["gpu=5", "kernels=0", "compile=1", "speed=5", "gpu", "gpu=-1", "gpu=nan"])
def test_limit_that_cannot_be_checked_is_refused(cli, limit):
    write("a", NORM)
    assert "--limit" in cli.error("diff", "a.log", "a.log", "--limit", limit)


def test_two_real_runs_have_equal_totals_or_say_that_they_may_vary(cli):
    totals = cli.json("diff", real("c/transformer"), real("c/transformer_run2"))["totals"]
    assert [(side["groups"], side["entries"]) for side in totals.values()] == [(49, 36)] * 2
    assert cli.json("summary", real("c/transformer"))["entries"] == 38
    dump = real("full_b/llama.cu")
    assert "may vary" in cli.json("diff", dump, dump, "--limit", "kernels=0")["hints"][0]
    log = real("full_b/llama")
    assert cli.json("diff", log, real("full_b/llama_run2"), "--limit", "kernels=0")["hints"] == []


def test_two_profiles_compare_by_time_alone(cli):
    name = kernel_name("fn_exp__7001002003004005006", "true")
    save("old.csv", profile([(name, 100)]))
    save("new.csv", profile([(name, 150)]))
    cli("baseline", "old.csv", "--times", "-o", "old.txt")
    for old in ("old.csv", "old.txt"):
        answer = cli.json("diff", old, "new.csv", status=1)
        assert answer["same"] == 0
        assert len(answer["unknown"]) == 2
        assert answer["timings"][0]["old"]["total_ns"] == 100
        assert [
            cli("diff", old, "new.csv", "--allow-unknown", "--limit", f"gpu={n}").status for n in (50, 49)
        ] == [0, 1]


def test_markdown_of_a_large_suite_fits_a_comment_and_names_every_changed_model(cli):
    groups = [chain(*["scale", "exp"] * 6, dims=(size,), scale=0.5) for size in range(1, 9)]
    for number in range(60):
        write(f"old/m{number}", *groups)
        write(f"new/m{number}", *(replace(group, dtype="f16") for group in groups))
    text = cli("diff", "--each", "old", "new", "--format", "markdown", "--verbose").out
    assert 40_000 < len(text) < 65_000
    assert text.count("```") % 2 == 0
    assert "left out" in text
    assert all(f"| m{number} | 8 -> 8 | changed |" in text for number in range(60))


def test_misses_from_a_dump_alone(cli):
    codes = [module("fn_a_"), module("fn_a__0", counter="_7"), module("fn_a__1", "x"), module("fn_b_")]
    answer = cli.json("misses", save("k.cu", "".join([*codes, module("fn_a__2", conditions=(LARGE,))])))
    assert [miss["kinds"] for miss in answer["misses"]] == [["identical"], ["source"], ["buckets"]]
    assert answer["compilations"] == 5
    assert answer["misses"][0]["nearest"]["host_function"] == "fn_a_"
