"""What people paste into bug reports."""

import re

import pytest

from tests.conftest import DATA, SAMPLES, save
from tests.groups import chain
from tests.logs import LARGE, Log, kernel_name

REPORTED = DATA / "reported"
START = "I0412 10:02:01.250000  5120 add_cinn_pass.cc:334] Compiling subgraph with CINN backend ...\n"
IN_CINN = "(InvalidArgument) No loop. (at /paddle/paddle/cinn/ir/ir.cc:7)"


def errors(cli, path):
    return cli.json("errors", path, status=None)["errors"]


@pytest.mark.parametrize("prefix", ["", "2026-04-12T10:02:01.1234567Z ", "[rank0]: "])
@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("allclose-assertion", "fatal", "AssertionError: Not equal to tolerance"),
        ("bare-exception", "compile", "outside the loop nest"),
        ("check-with-nvrtc-log", "compile", "cbrt_int8"),
        ("cinn-op-left-unlowered", "compile", "cinn_op.slice"),
        ("pytest-report", "compile", "differ in extent"),
        ("trimmed-traceback", "fatal", "the mask has 3 dims"),
    ],
)
def test_each_kind_of_paste_is_one_error(cli, name, kind, words, prefix):
    (path,) = (REPORTED / name).iterdir()
    (error,) = errors(
        cli, save("a.log", "".join(prefix + line for line in path.read_text().splitlines(True)))
    )
    assert error["kind"] == kind
    assert words in error["message"]


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("E       assert 1 == 2\nE        +  where 1 = f()\n", ["fatal"]),
        ("E   AssertionError: \nE   Not equal to tolerance\n" + START, ["fatal"]),
        ("FAILED test_a.py::test_b - KeyError: 'x'\n", ["fatal"]),
        (
            f"E   ValueError: In transformed code:\nE   \nE     File x\nE     ValueError: {IN_CINN}\n",
            ["compile"],
        ),
        ("InvalidArgumentError: No loop.\n  [Hint: a.] (at ../paddle/cinn/ir/ir.cc:7)\n", ["compile"]),
        ("OSError: (External) CUDA error(2), out of memory. (at /paddle/paddle/phi/a.cc:1)\n", ["fatal"]),
        ("run.sh: line 3:  5120 Killed                  python train.py\n", ["fatal"]),
        ("Segmentation fault (core dumped)\n", ["fatal"]),
        (f'    raise Error("ValueError: {IN_CINN}")\n', []),
        ("PHASE   Error rate: 0.1\n", []),
        ("Exception ignored in: <f>\nTraceback (most recent call last):\n" + f"ValueError: {IN_CINN}\n", []),
    ],
)
def test_other_forms_of_these_kinds(cli, text, kinds):
    assert [error["kind"] for error in errors(cli, save("a.log", START + text))] == kinds


def test_pytests_print_of_an_error_belongs_to_the_record_that_it_captured(cli):
    log = Log()
    log.raise_in_compiler(abort=False)
    text = (
        f"E   SystemError: (Fatal) Parallel compile Paddle enforce error\n--- Captured stderr call ---\n{log}"
    )
    assert [error["message"][:29] for error in errors(cli, save("a.log", text))] == [
        "InvalidArgumentError: No loop"
    ]


def test_missing_library_is_no_fault_of_the_group(cli):
    (error,) = errors(cli, REPORTED / "broken-installation")
    assert "installation is at fault" in error["notes"][0]
    assert error["repro"] is None


def test_library_error_may_be_the_echo_of_a_kernel(cli):
    assert "FLAGS_check_cuda_error=1" in errors(cli, REPORTED / "late-library-error")[0]["notes"][0]


def test_quoted_line_below_the_lines_of_an_overload_names_the_group(cli):
    (error,) = errors(cli, REPORTED / "nvrtc-overload")
    assert [match["host_function"] for match in error["matches"]] == ["fn_gs_cast_scale__4410293847561029384"]


@pytest.mark.parametrize("place", ["at {}+0x1a0", "at 0x1a0 in {}(float const *, float *)"])
def test_kernel_that_the_sanitizer_names_is_exact(cli, place):
    log = Log()
    _, served = log.program([chain("exp"), chain("sin")])
    fault = "========= Invalid __global__ read of size 4 bytes\n=========     {}\n"
    echo = "OSError: (External) CUDA error(719), unspecified launch failure.\n"
    text = str(log) + fault.format(place.format(kernel_name(served.host, LARGE))) * 3 + echo
    (error,) = errors(cli, save("a.log", text))
    assert (error["kind"], error["count"]) == ("kernel", 3)
    assert [(m["host_function"], m["certainty"]) for m in error["matches"]] == [(served.host, "exact")]


def test_each_start_of_cinn_is_a_process(cli):
    assert cli.json("summary", REPORTED / "appended-default-logs")["processes"] == 2


def test_pasted_group_op_lists_its_ops(cli):
    assert [e["ops"] for e in cli.json("list", REPORTED / "group-op-paste")["entries"]] == [
        ["pd_op.exp", "pd_op.floor"]
    ]


def test_kernel_that_takes_a_symbol_is_dynamic(cli):
    entries = cli.json("list", REPORTED / "dynamic-filter-on-a-dump", "--dynamic")["entries"]
    assert [entry["hash"] for entry in entries] == ["6011223344556677889"]


@pytest.mark.parametrize(
    "key", ["0x7f21a04c9b10", '"cinn_runtime.jit_kernel" (%0) {kernel_info:(0x7f21a04c9b10)}']
)
def test_address_names_nothing(cli, key):
    assert "address in memory" in cli.json("lookup", key, REPORTED / "address-as-key", status=1)["hints"][0]


@pytest.mark.parametrize("build", ["@tuesday", SAMPLES / "builds" / "tuesday.log.xz"])
def test_hash_of_another_build_gets_its_fingerprint(cli, build):
    for name in ("monday", "tuesday"):
        cli("ingest", SAMPLES / "builds" / f"{name}.log.xz")
    entry = cli.json("list", "@monday")["entries"][0]
    (hint,) = cli.json("lookup", entry["hash"], build, status=1)["hints"]
    assert re.findall(r"fp1-\w+", hint) == [entry["fingerprint"]]


def test_key_with_no_build_is_taken_from_the_latest_that_has_it(cli):
    cli("ingest", SAMPLES / "failed-check"), cli("ingest", SAMPLES / "wrong-hit.log")
    assert cli.json("source", "-", stdin=b"fn_exp_add__0")["kernels"][0]["host_function"] == "fn_exp_add__1"
