import re
import struct
from itertools import permutations

import pytest

from tests.conftest import DATA, SAMPLES, ran, real_text, save, sql
from tests.groups import chain
from tests.logs import LARGE, SMALL, Log, kernel_name, module, profile

RUN = SAMPLES / "failed-check"
HOST = "fn_exp_add__12345678901234567890"
ANY = "_FPA_S0GE1ll_BPA_"


def launched(cli, *arguments, status=0):
    return [kernel["name"] for kernel in cli.json("source", *arguments, status=status)["kernels"]]


@pytest.mark.parametrize(("size", "condition"), [(1, SMALL), (2, LARGE)])
def test_shape_picks_the_bucket(cli, size, condition):
    assert launched(cli, "fn_exp_add__0", RUN, "--shape", f"S0={size}") == [
        kernel_name("fn_exp_add__1", condition)
    ]


def test_no_bucket_for_an_empty_tensor(cli):
    outcome = cli("source", "fn_exp_add__0", RUN, "--shape", "S0=0")
    assert outcome.status == 1
    assert "1 <= S0*768 <= 1023" in outcome.out


def test_missing_symbol_is_named_with_its_dim(cli):
    assert "S3=SIZE (input 0, dim 0)" in cli.error("source", "fn_tanh_mul__0", RUN, "--shape", "S0=4")


@pytest.mark.parametrize("shape", ["S0", "S0=__import__('os')", "S0=-1", "S0=1,S0=2"])
def test_bad_shape(cli, shape):
    assert "--shape" in cli.error("source", "fn_exp_add__0", RUN, "--shape", shape)


def test_last_kernel_that_holds_is_launched_for_each_leaf(cli):
    save("k.cu", "".join(module(f"{HOST}_cloned_{leaf}", conditions=(LARGE, ANY)) for leaf in (2, 1)))
    assert sorted(launched(cli, HOST, "k.cu", "--shape", "S0=64")) == [
        kernel_name(f"{HOST}_cloned_{k}", ANY) for k in (1, 2)
    ]
    assert [entry["host_function"] for entry in cli.json("list", "k.cu")["entries"]] == [HOST]


def test_kernel_pasted_into_a_benchmark(cli):
    name = kernel_name(HOST, "true")
    text = f"#include <hip/hip_runtime.h>\n__global__ void {name}(float*);\n__global__ void warm() {{ }}\n\n"
    text += f'extern "C" __global__ void\n{name}(\n    float* var)\n{{\n  // }}\n  var[0] = 1;\n}}\n'
    text += f"int main() {{ {name}<<<1, 1>>>(p); }}\n"
    (kernel,) = cli.json("source", HOST, save("bench.cu", text))["kernels"]
    assert kernel["source"].endswith("var[0] = 1;\n}")


def test_very_long_host_is_cut_in_its_kernels_names_only(cli):
    log = Log("C")
    host = f"fn_{'exp_' * 4200}_123456789012"
    log.say("CompilerCache hashKey is 123456789012")
    log.say(f"CompilerCache FuncName is {host}")
    save("run/a.log", log)
    save("run/k.cu", module(host[:16383] + "987654321"))
    (entry,) = cli.json("list", "run")["entries"]
    assert entry["host_function"] == host
    assert len(entry["kernels"]) == 2


def test_inputs_join_alike_in_any_order(cli):
    answers = []
    for order in permutations(sorted(RUN.iterdir())):
        cli("forget", "b")
        for path in order:
            assert cli("ingest", path, "--build", "b").status == 0
        answers.append((cli.json("list"), cli.json("top")))
    assert all(answer == answers[0] for answer in answers)
    assert [len(entry["kernels"]) for entry in answers[0][0]["entries"]] == [2] * 4


def test_dump_is_not_given_to_ranks_whose_equal_names_mean_different_groups(cli):
    for rank, dtype in enumerate(["f32", "f16"]):
        log = Log(thread=100 + rank)
        log.program([chain("exp", "add", dtype=dtype)])
        save(f"run/workerlog.{rank}", log)
    save("run/k.cu", module("fn_exp_add_"))
    assert [len(entry["kernels"]) for entry in cli.json("list", "run")["entries"] if entry["hash"]] == [0, 0]
    answer = cli.json("lookup", kernel_name("fn_exp_add_", SMALL), "run")
    assert {certainty for _, certainty in ran(answer)} == {"candidate"}
    assert "different groups" in answer["hints"][0]


def test_dump_beside_its_rank_is_that_ranks(cli):
    for rank, dtype in enumerate(["f32", "f16"]):
        log = Log(thread=100 + rank)
        log.program([chain("exp", "add", dtype=dtype)])
        save(f"run/{rank}/train.log", log)
        save(f"run/{rank}/k.cu", module("fn_exp_add_", f"x * {rank}"))
    entries = cli.json("list", "run")["entries"]
    assert [{item["file"].split("/")[1] for item in entry["evidence"]} for entry in entries] == [{"0"}, {"1"}]


def cache_folder(path, meta):
    save(f"{path}/cinn_cache.so", b"\x7fELF")
    save(f"{path}/cinn_cuda_kernel.cu", module(HOST))
    if meta is not None:
        save(f"{path}/cinn_cache.meta", meta)


@pytest.mark.parametrize("name", [HOST, HOST[-20:]])
def test_disk_cache_on_two_devices_has_an_entry_on_each_and_tells_a_symbols_source(cli, name):
    for device in "01":
        cache_folder(f"cache/{device}/{name}", struct.pack("<QqQ4i", 1, 64, 1, 3, 0, 1, 2))
    listed = [(e["process"], e["host_function"], e["hash"]) for e in cli.json("list", "cache")["entries"]]
    assert listed == [(f"cache/{device}", HOST, HOST[-20:]) for device in "01"]
    assert "// S0 is input 1, dim 2" in cli("source", HOST, "cache").out
    assert cli.json("audit", "cache")["findings"] == []


@pytest.mark.parametrize("meta", [None, b"", b"\xff" * 16, struct.pack("<QQ", 0, 2**60), bytes(17)])
def test_library_without_a_readable_meta_is_an_incomplete_cache(cli, meta):
    cache_folder(f"cache/0/{HOST}", meta)
    (finding,) = cli.json("audit", "cache", status=1)["findings"]
    assert finding["kind"] == "incomplete-cache"
    assert finding["hash"] == HOST[-20:]


def test_dumps_compare_without_hashes_counters_or_symbol_numbers(cli):
    save("old.cu", module(HOST))
    save(
        "new.cu",
        module(HOST.replace("123", "321"), counter="_7").replace("S0", "S4") + module(HOST, counter="_8"),
    )
    assert cli.json("diff", "old.cu", "new.cu")["same"] == 1


@pytest.mark.parametrize(
    ("new", "kind"),
    [
        (module(HOST).replace("+ var_1[", "+ var_2["), "source"),
        (module(HOST).replace("(256)", "(512)"), "source"),
        (module(HOST, conditions=(ANY,)), "buckets"),
    ],
    ids=["tensor", "bounds", "buckets"],
)
def test_equal_names_do_not_prove_equal_code(cli, new, kind):
    (change,) = cli.json("diff", save("old.cu", module(HOST)), save("new.cu", new), status=1)["changed"]
    assert change["kinds"] == [kind]
    assert change["source_diff"].startswith("--- old\n+++ new\n")


def test_timing_is_shown_biggest_slowdown_first_and_changes_no_status(cli):
    for build, times, registers in (("old", (100, 1000), 16), ("new", (200, 5000), 32)):
        save(f"{build}/k.cu", module("fn_a_") + module("fn_b_", "x"))
        rows = zip((kernel_name("fn_a_", LARGE), kernel_name("fn_b_", LARGE)), times, strict=True)
        save(f"{build}/p.csv", profile(list(rows), registers))
    timings = cli.json("diff", "old", "new")["timings"]
    assert [(t["host_function"], t["old"]["registers"], t["new"]["total_ns"]) for t in timings] == [
        ("fn_b_", 16, 5000),
        ("fn_a_", 16, 200),
    ]


def certainties(cli, *paths):
    cli("ingest", *paths, "--build", "b", "--replace")
    return {kernel["certainty"] for entry in cli.json("list")["entries"] for kernel in entry["kernels"]}


def test_dump_whose_dtypes_or_kernels_are_not_the_logs_is_only_a_candidate(cli):
    dump, records = real_text("full_b/control.cu"), re.split(r"(?m)^(?=I\d{4} )", real_text("full_b/control"))
    bare = save("a.log", "".join(record for record in records if "[CUDA]" not in record[:99]))
    hosts = save("b.log", "".join(record for record in records if "__global__" not in record))
    assert certainties(cli, bare, save("k.cu", dump)) == {"exact"}
    assert certainties(cli, bare, save("k.cu", dump.replace("float*", "float16*"))) == {"candidate"}
    assert "candidate" in certainties(cli, hosts, save("k.cu", dump.replace("1023", "511")))


def test_dump_of_another_run_gives_a_warning_and_only_candidates(cli):
    assert certainties(cli, DATA / "another-run.log.xz", DATA / "another-run.cu.xz") == {"candidate"}
    assert any("another run" in w["message"] for w in cli.json("summary")["warnings"] if ".cu" in w["file"])
    key = next(entry["hash"] for entry in cli.json("list")["entries"] if entry["hash"] and entry["kernels"])
    assert {kernel["certainty"] for kernel in cli.json("source", key)["kernels"]} == {"candidate"}
    assert sql("SELECT DISTINCT certainty FROM group_kernels WHERE kernel IS NOT NULL") == [("candidate",)]


@pytest.mark.parametrize(
    ("lost", "shows_start"),
    [
        (["Compiling subgraph"], True),
        (["FusionOp count"], True),
        (["Compiling subgraph", "FusionOp count"], False),
    ],
)
def test_unknown_host_shows_another_run_only_if_the_log_has_its_start(cli, lost, shows_start):
    log = Log("C")
    (served,) = log.program([chain("exp", "add")])
    save("a.log", "".join(record for record in log.records if not any(words in record for words in lost)))
    save("k.cu", module(served.host) + module(HOST))
    cli("ingest", "a.log", "k.cu")
    assert ("another run" in str(cli.json("summary")["warnings"])) == shows_start
