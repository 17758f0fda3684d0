import gzip
import itertools
import random
import re
from pathlib import Path

import pytest

import cinncache
from cinncache.ir.computation import normalise, read_computation
from cinncache.ir.groups import parse_group
from tests.conftest import DATA, REAL_LOGS, SAMPLES, good_run, real, save
from tests.groups import Style, base_name, chain, print_group, random_group
from tests.logs import INSERT, Log, module


def verdicts(old, new):
    result = cinncache.diff(old, new, allow_unknown=True)
    return (
        result.same,
        sorted(
            (change.old.fingerprint or "", change.new.fingerprint or "", change.details)
            for change in result.changed
        ),
        [
            sorted(entry.fingerprint or "" for entry in entries)
            for entries in (result.added, result.removed, result.unknown)
        ],
        len(result.regrouped),
        result.totals.old.kernels,
    )


def kept(build, name="base.txt", **options):
    build.baseline(name, **options)
    return cinncache.read(name)


@pytest.mark.parametrize("name", ["c/transformer", "full_b/llama"])
def test_two_real_runs_give_the_same_bytes(name):
    first, second = (cinncache.read(real(name + run)).baseline() for run in ("", "_run2"))
    assert first.text == second.text
    assert max(map(len, first.text.split("\n\n"))) < 10_000
    assert not re.search(r"\.log|\b[0-9]{15,}|compile_seconds", first.text)


@pytest.mark.slow
def test_verdicts_on_real_logs_are_those_against_the_log():
    builds = [cinncache.read(real(name)) for name in REAL_LOGS] + [cinncache.read(real("full_b/llama.cu"))]
    builds += [cinncache.read(path) for path in sorted((SAMPLES / "builds").iterdir())]
    baselines = [kept(build) for build in builds]
    pairs = random.Random(0).sample(list(itertools.product(range(len(builds)), repeat=2)), 12)
    for i, j in pairs + [(i, i) for i in range(len(builds))] + [(-3, -2)]:
        assert verdicts(baselines[i], builds[j]) == verdicts(builds[i], builds[j]), (i, j)
        assert verdicts(builds[i], baselines[j]) == verdicts(builds[i], builds[j]), (i, j)


@pytest.mark.parametrize("seed", range(5))
def test_normal_text_reads_back_as_its_computation(seed):
    rng = random.Random(seed)
    for _ in range(40):
        own = normalise(parse_group(print_group(random_group(rng), Style(form=rng.choice(["G2", "G3"])))))
        again = read_computation([line.rstrip() for line in own.lines()], own.form)
        assert again.inputs == own.inputs
        assert again.nodes == own.nodes
        assert again.outputs == own.outputs


def test_other_code_and_other_buckets_are_told_apart(cli):
    log = Log()
    served = log.program([chain("exp"), chain("sin"), chain("cos")])
    for side, options in (
        ("old", [{}, {}, {}]),
        ("new", [{"expression": "x"}, {"conditions": ("true",)}, {"counter": "_9"}]),
    ):
        save(f"{side}/a.log", log)
        save(
            f"{side}/k.cu",
            "".join(module(item.host, **own) for item, own in zip(served, options, strict=True)),
        )
    cli("baseline", "old", "-o", "base.txt")
    answer = cli.json("diff", "base.txt", "new", status=1)
    assert answer["same"] == 1
    assert [change["kinds"] for change in answer["changed"]] == [["source"], ["buckets"]]
    assert cli("report", "new", "--against", "base.txt", "-o", "r.html").status == 0


def test_baseline_of_the_first_format_still_matches_its_log(cli):
    """The file is as release 0.3 wrote it. Never write it again."""
    answer = cli.json("diff", DATA / "baseline-1.txt", real("full_b/llama_run2"), "--limit", "kernels=0")
    assert answer["same"] == 19
    assert answer["hints"] == [
        "18 computations have launch sizes in one build only, so those were not compared"
    ]
    assert answer["totals"]["old"]["kernels"] == 46


def test_times_are_kept_only_on_request(cli):
    run = good_run()
    cli("baseline", run, "-o", "base.txt")
    assert "--times" in cli.error("diff", "base.txt", run, "--limit", "gpu=5")
    cli("baseline", run, "-o", "base.txt", "--times")
    assert (
        cli.json("diff", "base.txt", run, "--limit", "gpu=0")["timings"]
        == cli.json("diff", run, run)["timings"]
    )


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.rstrip().encode()),
        lambda text: text.replace("\n  ", "\n\t").replace("\n\n", "\n# a remark\n").encode(),
        lambda text: text.replace(" ", "\u00a0").encode(),
    ],
    ids=["BOM and CRLF", "UTF-16", "gzip", "edited", "no-break spaces"],
)
def test_baseline_as_users_save_or_pipe_it(cli, saved):
    run = good_run()
    content = saved(cinncache.read(run).baseline().text)
    assert (
        cli.json("diff", save("base.txt", content), run)["same"]
        == cli.json("diff", "-", run, stdin=content)["same"]
        == 3
    )


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: text.rindex("\ncomputation")], "is cut"),
        (
            lambda text: text.replace("  groups 3", "<<<<<<< HEAD\n  groups 3"),
            "base.txt:16: this baseline cannot be read: it has a merge conflict",
        ),
        (lambda text: text.replace("pd_op.exp", "pd_op.log"), "not those of its fingerprint"),
        (lambda text: text.replace("baseline 2", "baseline 3"), "newer cinncache"),
        (lambda text: text.replace("groups 3", "groups x"), "cannot be read"),
    ],
    ids=range(5),
)
def test_damaged_baseline_is_refused_with_its_cause(cli, damage, cause):
    run = good_run()
    assert cause in cli.error("diff", save("base.txt", damage(cinncache.read(run).baseline().text)), run)


def test_no_lost_or_cut_line_gives_an_internal_error():
    run = cinncache.read(good_run())
    lines, rng, refused = run.baseline(times=True).text.split("\n"), random.Random(1), 0
    for at, line in enumerate(lines[1:], 1):
        save("base.txt", "\n".join([*lines[:at], line[: rng.randint(0, len(line))], *lines[at + 1 :]]))
        try:
            cinncache.diff(cinncache.read("base.txt"), run)
        except cinncache.Error:
            refused += 1
    assert refused > 25


def test_text_from_a_log_stays_text(cli):
    log = Log()
    log.program([chain("scale")])
    save("a.log", str(log).replace("bias:0", 'bias:"\x07\u202e \\n, a=\u00e9"'))
    cli("baseline", "a.log", "-o", "base.txt")
    assert re.fullmatch(r"[ -~\n]*", Path("base.txt").read_text())
    assert cli.json("diff", "base.txt", "a.log")["same"] == 1


def test_baseline_is_for_diff_only_and_never_replaces_an_input(cli):
    save("run/a.log", (good_run() / "train.log").read_bytes())
    cli("baseline", "run", "-o", "run/base.txt")
    assert "is a baseline" in cli.error("list", "run/base.txt")
    assert "is a baseline" in cli.error("ingest", "run/base.txt")
    assert "leave out --each" in cli.error("diff", "--each", "run/base.txt", "run")
    assert "left untouched" in cli.error("baseline", "run", "--each", "-o", "run/a.log")
    assert cli("baseline", "run", "--each", "-o", "run/base.txt").status == 0
    assert "pass --each" in cli.error("diff", "run/base.txt", "run")


def test_group_of_hundreds_of_ops_stays_under_10_kb(cli):
    rng = random.Random(0)
    ops = [rng.choice(["add", "exp", "tanh", "multiply", "abs"]) for _ in range(400)]
    for name, last in (("old.log", "sin"), ("new.log", "cos")):
        log = Log()
        log.say(
            "Construct FusionInfo: FusionInfo - 1234567 for group: Group id: group_, func_name: "
            f"{base_name(chain(*ops, last))}"
        )
        log.say("Found 1 new groups parsed from 1 and compiles with 1")
        log.say(f"{INSERT}FusionInfo - 1234567, host func name: {base_name(chain(*ops, last))}")
        save(name, log.records[0] + print_group(chain(*ops, last)) + "\n" + "".join(log.records[1:]))
    assert len(cinncache.read("old.log").baseline("base.txt").text) < 10_000
    assert cli.json("diff", "base.txt", "new.log", status=1)["changed"][0]["details"] == [
        "op 400: pd_op.sin -> pd_op.cos"
    ]


def test_baseline_of_the_second_format_still_matches_its_log(cli):
    answer = cli.json("diff", DATA / "baseline-2.txt", real("full_b/llama_run2"), "--limit", "kernels=0")
    assert (answer["same"], answer["hints"]) == (19, [])
