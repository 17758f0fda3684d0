import re

import pytest

from tests.conftest import SAMPLES, ran, save
from tests.groups import Style, chain
from tests.logs import LARGE, Log, kernel_name, module

EXP, GATE = chain("exp", "add"), chain("tanh", "multiply")
WIDE = chain("exp", "add", dims=("S0", 1024))
SAMPLE = SAMPLES / "failed-check" / "train.log"


def lines_with(text, needle):
    return [number for number, line in enumerate(str(text).split("\n"), 1) if needle in line]


def test_group_served_from_cache_resolves_to_the_first_groups_kernel(cli):
    log = Log()
    hit, _, _ = log.program([EXP, GATE, EXP], order=[2, 1, 0])
    (match,) = cli.json("lookup", "fn_exp_add_", save("a.log", log))["matches"]
    assert match["host_function"] == "fn_exp_add__0"
    assert match["hash"] == hit.fusion_hash
    assert match["certainty"] == "exact"
    assert sorted(match["groups"]) == ["fn_exp_add_", "fn_exp_add__0"]
    proof = {lines_with(log, "func_name: fn_exp_add_")[-1], lines_with(log, "Insert new")[0]}
    assert proof <= {item["line"] for item in match["evidence"]}


@pytest.mark.parametrize(
    "key",
    [
        "16075562570894659808",
        "160755",
        "fp1-f02081368aadf445",
        "fn_exp_add__1_infer_shape",
        "fn_exp_add__1_cloned_2_CX86",
        kernel_name("fn_exp_add__1", LARGE),
        "fn_exp_add__1__COND_true__kernel",
        "\x1b[31mError: Accuracy check failed, kernel name fn_exp_add__0, res index "
        "1234567\x1b[m in fn_tanh_mul_",
        'atol:1e-06,fn_name:"fn_exp_add_",rtol',
        "I0610 09:00:00.123456 4242 a.cc:1] FusionInfo - 16075562570894659808{",
    ],
)
def test_every_kind_of_key(cli, key):
    assert ran(cli.json("lookup", key, SAMPLE)) == [("fn_exp_add__1", "exact")]
    assert ran(cli.json("lookup", "-", SAMPLE, stdin=key.encode())) == [("fn_exp_add__1", "exact")]


@pytest.mark.parametrize("key", ["fn_exp_add__0_COND_true__kernel", "fn_exp_add__9", "fn_exp_add%", "999999"])
def test_no_match(cli, key):
    assert cli.json("lookup", key.replace("%", "_" * 3), SAMPLE, status=1)["matches"] == []


def test_mistyped_name_gives_the_nearest(cli):
    assert cli.json("lookup", "fn_exp_ad__1", SAMPLE, status=1)["nearest"][0] == "fn_exp_add__1"


def test_five_digits_are_too_few(cli):
    assert "6 digits" in cli.error("lookup", "16075", SAMPLE)


def test_era_a_host_is_inferred(cli):
    log = Log("A")
    hit, first = log.program([EXP, EXP], Style("G2", old=True), order=[1, 0])
    assert ran(cli.json("lookup", hit.name, save("a.log", log))) == [(first.name, "inferred")]


def test_nameless_groups_have_no_host(cli):
    log = Log("A")
    (served,) = log.program([EXP], Style("G1", old=True))
    assert ran(cli.json("lookup", served.fusion_hash, save("a.log", log))) == [(None, "inferred")]


def test_era_c_name_gives_candidates_until_an_ir_dump_settles_it(cli):
    log = Log("C")
    served = log.program([EXP, WIDE, GATE, WIDE])
    log.fail(served[3].name, origin_id=103)
    answer = cli.json("accuracy", save("a.log", log), status=1)
    assert ran(answer) == [(served[0].host, "candidate"), (served[1].host, "candidate")]
    assert "FLAGS_print_ir=1" in answer["hints"][0]

    stdout = Log("C")
    stdout.dump_checks(served)
    save("run/err.log", log)
    save("run/out.log", stdout)
    answer = cli.json("accuracy", "run", status=1)
    assert ran(answer) == [(served[1].host, "exact")]
    assert answer["failures"][0]["tolerance"] == {"rtol": 1e-06, "atol": 1e-06}


def test_check_reaches_its_kernel_through_a_copy_in_a_dump_with_any_heading(cli):
    dump = """===-------===
{
    (%1, %2) = "cinn_runtime.jit_kernel" (%0) {kernel_info:(fn_a__123456789012)} : (T) -> T, T
    (%3) = "pd_op.memcpy_d2h" (%2) {} : (T) -> T
    (%4) = "pd_op.accuracy_check" (%3, %0) {atol:0.001,fn_name:"fn_a__4",rtol:0.01} : (T, T) -> T
}
{
    (%1) = "pd_op.exp" (%0) {} : (T) -> T
    (%2) = "pd_op.accuracy_check" (%1, %0) {fn_name:"fn_b_"} : (T, T) -> T
}
(PreconditionNotMet) Accuracy check failed, kernel name fn_a__4
""".replace("T", "tensor<2xf32>")
    answer = cli.json("accuracy", save("a.log", dump), status=1)
    assert ran(answer) == [("fn_a__123456789012", "exact")]
    assert answer["failures"][0]["output"] == 1
    assert cli.json("lookup", "fn_b_", "a.log", status=1)["matches"] == []


def test_hit_on_a_compilation_before_the_logs_start_has_no_host(cli):
    log = Log("A")
    log.program([EXP])
    del log.records[:]
    hit, _ = log.program([EXP, GATE])
    assert ran(cli.json("lookup", hit.name, save("tail.log", log))) == [(None, "inferred")]
    assert "none could be checked" in cli.error("audit", "tail.log")


def test_unfinished_compilation_is_no_entry_and_only_a_candidate(cli):
    log = Log()
    log.program([EXP])
    (served,) = log.program([GATE], crash=True)
    assert len(cli.json("list", save("a.log", log))["entries"]) == 1
    assert ran(cli.json("lookup", served.name, "a.log")) == [(None, "candidate")]


def test_leaves_that_are_entries_of_their_own_are_candidates_for_their_group(cli):
    log = Log()
    log.program([EXP, WIDE])
    text = re.sub(r"fn_exp_add_(_0)?\b", lambda name: f"fn_exp_add__cloned_{2 if name[1] else 1}", str(log))
    leaves = [(f"fn_exp_add__cloned_{leaf}", "candidate") for leaf in (1, 2)]
    assert ran(cli.json("lookup", "fn_exp_add_", save("a.log", text))) == leaves


def test_ir_dump_whose_kernels_are_addresses_is_a_log_without_cache_records(cli):
    save("a.txt", '{\n (%1) = "cinn_runtime.jit_kernel" () {kernel_info:(0x7f5e24)} : () -> tensor<f32>\n}\n')
    assert cli.json("summary", "a.txt")["entries"] is None


def test_dump_alone_allows_any_host_of_the_stem(cli):
    save("k.cu", module("fn_exp_add__3") + module("fn_tanh_"))
    assert ran(cli.json("lookup", "fn_exp_add__7", "k.cu")) == [("fn_exp_add__3", "candidate")]


def test_long_name_of_the_host_is_never_shortened_or_wrapped(cli):
    log = Log()
    first, hit = log.program([chain(*["rsqrt", "tanh"] * 70, dims=(8,))] * 2)
    log.fail(hit.name)
    assert len(first.host) > 700
    for text in (cli("accuracy", save("a.log", log)).out, cli("lookup", hit.name, "a.log").out):
        assert first.host in text.split()
        assert all(len(line) <= 100 for line in text.split("\n") if "fn_" not in line)


def test_default_level_log_has_a_summary_and_names_the_setting(cli):
    log = Log()
    log.say("FusionOp count before lowering : *****[ 7 ]*****")
    log.say('The CINN auto generated source code will writing into file: "/tmp/x/src.cu"')
    log.say("Time of lowering and compiling program: ***** [ 23 ] ***** seconds.")
    answer = cli.json("summary", save("a.log", log))
    assert answer["groups"] == 7
    assert answer["entries"] is None
    assert answer["hits"] is None
    assert answer["programs"] == [{"groups": 7, "compile_seconds": 23}]
    assert "/tmp/x/src.cu" in " ".join(answer["hints"])
    for command in (["list"], ["lookup", "fn_a_"], ["misses"], ["audit"], ["graph"], ["diff", "a.log"]):
        assert "GLOG_vmodule" in cli.error(*command, "a.log")


@pytest.mark.parametrize("era", "ABC")
@pytest.mark.parametrize(("cache", "entries"), [(True, 2), (False, 4)])
def test_counts(cli, era, cache, entries):
    log = Log(era, cache=cache)
    log.program([EXP, GATE, EXP])
    log.program([GATE])
    answer = cli.json("summary", save("a.log", log))
    assert [answer[key] for key in ("processes", "groups", "entries", "hits")] == [1, 4, entries, 4 - entries]
    assert [program["groups"] for program in answer["programs"]] == [3, 1]
