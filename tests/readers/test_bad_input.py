import csv
import gzip
import io
import lzma
import os
import random
from pathlib import Path

import networkx as nx
import pydot
import pytest

from cinncache.readers.logs import blocks
from cinncache.readers.records import code as source
from cinncache.readers.records import ir_dumps
from tests.conftest import SAMPLES, real_text, save
from tests.groups import Style, chain
from tests.logs import Log, module

HOSTILE = '=cmd|"<img/src=x>\x1b]0;t\x9b\\"];x[`'
QUESTIONS = ["summary", "list", "accuracy", "misses", "audit", "graph", "trace", "top"]


def good(op, thread):
    log = Log(thread=thread)
    log.program([chain(op)])
    return str(log)


def hosts(cli, path):
    return [entry["host_function"] for entry in cli.json("list", path)["entries"]]


def test_an_empty_folder_is_called_empty(cli, tmp_path):
    (tmp_path / "log" / "inner").mkdir(parents=True)
    assert "log: there is no file in it" in cli.error("summary", "log")


def test_random_bytes(cli):
    assert "nothing recognised" in cli.error("ingest", save("a.bin", random.Random(0).randbytes(2_000_000)))


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress])
def test_truncated_archive_keeps_its_good_records_and_warns(cli, compress):
    archive = compress((good("exp", 1) + random.Random(0).randbytes(200_000).hex("\n", 40)).encode())
    save("a.log", archive[: len(archive) // 2])
    assert hosts(cli, "a.log") == ["fn_exp_"]
    assert "damaged" in cli.error("ingest", "a.log", "--strict")


BAD = {
    "long line": "x" * (3 * blocks.MAX_LINE_BYTES),
    "triggers on one line": "Construct FusionInfo: __global__ IR after lowering = {" * 20_000,
    "nested brackets": good("cos", 3).replace("[true]", "[" * 9000 + "]" * 9000),
    "nested regions": "IR after lowering = {\n" + '    (%1) = "pd_op.if" (%0) {} -> tensor<f32> {\n' * 5000,
    "dumps that never close": 'IR before lowering = {\n    (%1) = "a.b" () {} : () -> tensor<f32>\n' * 3000,
    "kernels that never close": "__global__\nvoid fn_z__COND_true__kernel()\n{\n{{{\n" * 2000,
    "huge numbers": good("cos", 3)
    .replace("Found 1", "Found " + "9" * 5000)
    .replace("Input is 1", "Input is " + "9" * 5000),
}


@pytest.mark.parametrize("kind", BAD)
def test_good_records_round_a_bad_one_are_kept(cli, kind):
    save("a.log", f"{good('exp', 1)}{BAD[kind]}\n{good('sin', 2)}")
    assert {"fn_exp_", "fn_sin_"} <= set(hosts(cli, "a.log"))
    assert cli.json("summary", "a.log")["warnings"]


@pytest.mark.parametrize(
    ("limit", "text"),
    [
        (
            (ir_dumps, "MAX_DUMP_LINES"),
            "IR after lowering = {\n" + '    (%1) = "a.b" () {} : () -> tensor<f32>\n' * 200 + "}\n",
        ),
        ((source, "MAX_KERNEL_BYTES"), module("fn_z_")),
    ],
    ids=["dump", "kernel"],
)
def test_input_past_a_limit_is_left_out_with_a_warning(cli, monkeypatch, limit, text):
    save("a.log", text + good("exp", 1))
    assert cli.json("summary", "a.log")["warnings"] == []
    monkeypatch.setattr(*limit, 100)
    assert cli.json("summary", "a.log")["warnings"]
    assert "fn_exp_" in hosts(cli, "a.log")


def test_folder_with_a_loop_a_fifo_a_catalog_and_a_name_that_is_not_utf8(cli):
    save(os.fsdecode(b"run/\xff.log"), good("exp", 1))
    os.symlink("..", "run/loop")
    os.symlink("nowhere", "run/broken")
    os.mkfifo("run/pipe")
    cli("ingest", SAMPLES / "failed-check", "--catalog", "run/old.db")
    answer = cli.json("ingest", "run")
    assert answer["entries"] == 1
    assert answer["skipped"] == 3


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_randomly_damaged_inputs_never_crash_a_command(cli, seed):
    rng = random.Random(seed)
    for path in [
        *(SAMPLES / "failed-check").iterdir(),
        *(SAMPLES / "executor").iterdir(),
        Path(save("real.log", real_text("full_b/control") + real_text("c/collide_acc"))),
    ]:
        lines = path.read_bytes().split(b"\n")
        for _ in range(len(lines) // 8):
            i, j = rng.randrange(len(lines)), rng.randrange(len(lines))
            lines[i] = rng.choice(
                [b"", lines[j], lines[i][: rng.randrange(200)], lines[i][:50] + lines[j][30:]]
            )
        save(f"run/{path.name}", b"\n".join(lines))
    assert cli("ingest", "run").status == 0
    for question in [
        *map(str.split, QUESTIONS),
        ["report", "-o", "r.html", "--against", SAMPLES / "failed-check"],
    ]:
        assert cli(*question).status in (0, 1, 2)  # a crash is raised, since tests set CINNCACHE_DEBUG


@pytest.fixture
def hostile(cli):
    log = Log()
    (served,) = log.program([chain("exp")])
    log.fail(served.name)
    cli("ingest", save("@sum(1)\x1b[31m.log", str(log).replace("fn_exp_", HOSTILE)), "--build", "b")


@pytest.mark.parametrize("question", [*QUESTIONS, "builds"])
def test_no_escape_code_reaches_the_terminal(cli, hostile, question):
    outcome = cli(question)
    assert not {"\x1b", "\x9b"} & set(outcome.out + outcome.err)


def test_no_formula_reaches_a_spreadsheet(cli, hostile):
    (_, row) = csv.reader(io.StringIO(cli("list", "--format", "csv").out))
    assert row[0][:5] == "'@sum"
    assert row[3][:5] == "'=cmd"


def test_markdown_cells_stay_cells(cli, hostile):
    header, _, row = cli("list", "--format", "markdown").out.splitlines()
    assert row.replace("\\|", "").count("|") == header.count("|")
    assert "<img" not in "".join(row.split("`")[::2])


def test_graphs_stay_whole(cli, hostile):
    (drawing,) = pydot.graph_from_dot_data(cli("graph", "--format", "dot").out)
    assert len(drawing.get_nodes()) == 4
    assert len(drawing.get_edges()) == 3
    assert len(nx.parse_graphml(cli("graph", "--format", "graphml").out)) == 4
    nodes = [line for line in cli("graph", "--format", "mermaid").out.splitlines() if "[" in line]
    assert [(line.count('"'), line.count("<")) for line in nodes] == [(2, 0)] * 4


@pytest.mark.parametrize("key", ["%", "fn_%", "________", "' OR '1'='1".replace(" ", "/**/")])
def test_no_wildcards_in_keys(cli, hostile, key):
    assert cli.json("lookup", key, status=1)["matches"] == []


@pytest.mark.parametrize("form", ["G2", "G3"])
@pytest.mark.parametrize("prefix", ["", "[rank0]: "])
def test_group_print_past_the_limit_names_the_limit(cli, form, prefix):
    log = Log()
    log.program([chain("exp", "sin")], Style(form))
    line = next(line for line in str(log).splitlines(True) if "pd_op.sin" in line)
    text = "".join(prefix + line for line in str(log).replace(line, line * 20_000, 1).splitlines(True))
    assert "past the limit of 256 KiB" in cli.json("summary", save("a.log", text))["warnings"][0]["message"]


def test_kernel_past_the_limit_names_the_limit(cli):
    body = f"  x = {'1 + ' * 250}1;\n" * 20_000
    path = save("a.cu", f"__global__\nvoid fn_exp__COND_true__kernel(float* x)\n{{\n{body}}}\n")
    assert [w["message"] for w in cli.json("summary", path)["warnings"]] == [
        "a kernel of this generated source is past the limit of 16 MiB, and is left out"
    ]
    assert "past the limit" in cli.error("source", "fn_exp_", path).partition("error:")[2]
