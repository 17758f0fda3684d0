"""Profiles other than nsys's CSV. All are rendered from the documented layouts."""

import gzip
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from cinncache.readers.logs import blocks
from tests.conftest import save
from tests.groups import chain
from tests.logs import LARGE, SMALL, Log, kernel_name, module, profile

K = "fn_a__COND_true__kernel"
LAUNCHES = [(K, 1500, 8), ("gemm<float, 1>", 500, 1), (K, 2001, 64), (K, 2000, 64)]


def trace(launches=LAUNCHES, **layout):
    events = [
        {
            "name": "step[1 ms]",
            "pid": 4242,
            "tid": "4242(Python)",
            "dur": 9e3,
            "ph": "X",
            "cat": "ProfileStep",
        }
    ]
    for name, nanoseconds, grid in launches:
        args = {"registers per thread": 22, "grid": [grid, 1, 1], "block": [256, 1, 1]}
        events.append(
            {
                "name": f"{name}[1.5 us]",
                "pid": 0,
                "dur": nanoseconds / 1e3,
                "ph": "X",
                "cat": "Kernel",
                "args": args,
            }
        )
    events += [
        {"name": "MEMCPY", "dur": 1.0, "ph": "X", "cat": "Memcpy"},
        {"name": K, "ph": "f", "cat": "async"},
        {},
    ]
    return "\n  " + json.dumps({"displayTimeUnit": "ms", "traceEvents": events, "ExtraInfo": {}}, **layout)


def export(path="r.sqlite", **ranks):
    """`p7=[...]` are the launches of the process with pid 7."""
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            "CREATE TABLE StringIds(id INTEGER PRIMARY KEY, value TEXT);"
            f"INSERT INTO StringIds(value) VALUES ('{kernel_name('fn_never_', 'true')}');"
            "CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY(start, end); INSERT INTO "
            "CUPTI_ACTIVITY_KIND_MEMCPY VALUES (5, 1005);"
            "CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL(globalPid, end, start, demangledName, "
            "registersPerThread,"
            "gridX, gridY, gridZ, blockX, blockY, blockZ)"
        )
        for pid, launches in (ranks or {"p4242": LAUNCHES}).items():
            for name, nanoseconds, grid in launches:
                string = database.execute("INSERT INTO StringIds(value) VALUES (?)", [name]).lastrowid
                row = [1 << 48 | int(pid[1:]) << 24, 100 + nanoseconds, string, grid]
                database.execute(
                    "INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (?,?,100,?,22,?,1,1,256,1,1)", row
                )
    return Path(path).read_bytes()


def exec_trace(delimiter=",", **ranks):
    """cuda_kern_exec_trace. Its other durations include the wait for the GPU."""
    rows = [["API Dur (ns)", "Queue Dur (ns)", "Kernel Dur (ns)", "Total Dur (ns)", "PID", "TID"]]
    rows[0] += ["GridXYZ", "BlockXYZ", "Kernel Name"]
    for pid, launches in (ranks or {"p4242": LAUNCHES}).items():
        rows += [
            ["70", "", str(ns), str(ns + 9000), pid[1:], "9", f"{grid:4}    1    1", " 256    1    1", name]
            for name, ns, grid in launches
        ]
    if delimiter == " ":
        rows.insert(1, ["-" * 30] * len(rows[0]))
        return "".join(" " + "  ".join(cell.rjust(30) for cell in row) + "\n" for row in rows)
    return "".join(delimiter.join(f'"{c}"' if "," in c else c for c in row) + "\n" for row in rows)


def in_columns(rows):
    def table(count, rows):
        lines = [
            f" Time (%)  Total Time (ns)  {count}  {'Name':^100}",
            f" --------  ---------------  ---------  {'-' * 100}",
        ]
        lines += [
            f"     10.0  {ns:15,}  {n:9}  {name if len(name) <= 100 else name[:99] + '…':100}"
            for name, ns, n in rows
        ]
        return "Processing [r.sqlite] with [x.py]... \n\n ** Summary:\n\n" + "\n".join(lines) + "\n\n"

    return (
        table("Num Calls", [("cuLaunchKernel", 9, 1)])
        + table("Instances", rows)
        + table("    Count", [("x", 7, 1)])
    )


def timed(cli, path):
    return [(e["process"], e["launches"], e["total_ns"]) for e in cli.json("top", path)["entries"]]


@pytest.mark.parametrize(
    "content",
    [
        lambda: trace(indent=2),
        lambda: gzip.compress(trace().encode()),
        lambda: trace(indent=1).replace("\n", "\r\n").encode("utf-16"),
        lambda: trace().encode("utf-8-sig").replace(b"step", b"st\xffp"),
        lambda: f"```json\n{trace(indent=2, sort_keys=True)}\n```".replace("9000.0", "nan").replace(
            "22", "22.0"
        ),
        export,
        lambda: gzip.compress(export()),
    ],
    ids=[
        "trace",
        "one line, gzip",
        "UTF-16",
        "BOM and a bad byte",
        "pasted, in another order",
        "SQLite",
        "SQLite, gzip",
    ],
)
def test_launches_are_summed_for_each_kernel_and_size(cli, content, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 128)
    data = Path(save("p", content())).read_bytes()
    for answer in (cli.json("top", "p"), cli.json("top", "-", stdin=data)):
        ((kernel,),) = [entry["kernels"] for entry in answer["entries"]]
        assert answer["total_ns"] == 7001
        assert kernel["launches"] == 3
        assert kernel["total_ns"] == 5501
        assert kernel["registers"] == 22
        assert [(size["grid"], size["launches"], size["total_ns"]) for size in kernel["sizes"]] == [
            ([64, 1, 1], 2, 4001),
            ([8, 1, 1], 1, 1500),
        ]
    assert "grid (64, 1, 1), block (256, 1, 1)" in cli("top", "p").out
    assert Path("p").read_bytes() == data
    assert {*os.listdir()} - {"r.sqlite"} == {"p"}


def test_csv_trace_keeps_its_sizes_too(cli):
    save("p.csv", f"Duration (ns),GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Name\n5,3,2,1,32,1,1,{K}\n")
    (size,) = cli.json("top", "p.csv")["entries"][0]["kernels"][0]["sizes"]
    assert size == {"grid": [3, 2, 1], "block": [32, 1, 1], "launches": 1, "total_ns": 5}


@pytest.mark.parametrize("delimiter", ",;\t ")
def test_exec_trace_gives_the_kernels_own_time_and_its_sizes(cli, delimiter):
    answer = cli.json("top", save("p.csv", exec_trace(delimiter)))
    sizes = answer["entries"][0]["kernels"][0]["sizes"]
    assert answer["total_ns"] == 6001
    assert [(s["grid"], s["block"], s["total_ns"]) for s in sizes] == [
        ([64, 1, 1], [256, 1, 1], 4001),
        ([8, 1, 1], [256, 1, 1], 1500),
    ]


@pytest.mark.parametrize("delimiter", ", ")
def test_exec_trace_tells_ranks_apart(cli, delimiter):
    save("p.csv", exec_trace(delimiter, p71=[(K, 900, 1)], p70=[(K, 100, 1), (K, 100, 1)]))
    assert timed(cli, "p.csv") == [("p.csv#71", 1, 900), ("p.csv#70", 2, 200)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            "NVTX Range,Style,PID,TID,NVTX Inst,Kern Inst,Total Time (ns),Kernel Name\n"
            f":a,PushPop,7,7,1,1,5,{K}\n",
            "once for each range",
        ),
        (json.dumps([{"Total Time (ns)": 5, "Instances": 1, "Name": K}]), "report as JSON"),
        (json.dumps([{"Duration (ns)": 5, "GrdX": 1, "Name": K}], indent=2), "report as JSON"),
    ],
    ids=["nvtx_kern_sum", "JSON summary", "JSON trace"],
)
def test_report_that_is_not_read_is_named_and_costs_no_other(cli, content, cause):
    assert cause in cli.error("top", save("run/other", content))
    export("run/r.sqlite")
    assert cause in cli("top", "run").err
    assert timed(cli, "run") == [("r.sqlite", 3, 5501)]


def test_evidence_is_the_line_of_the_first_launch(cli, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 256)
    text = trace(LAUNCHES[1:], indent=2)
    (evidence,) = cli.json("top", save("p.json", text))["entries"][0]["evidence"]
    assert evidence["line"] == text[: text.index(K)].count("\n") + 1


def test_cut_or_empty_profile_names_its_cause(cli):
    text = trace(indent=2)
    outcome = cli("top", save("cut.json", text[: text.index("gemm")]))
    assert "too low" in outcome.err
    assert timed(cli, "cut.json") == [("cut.json", 1, 1500)]
    assert "damaged database" in cli.error("top", save("cut.sqlite", export()[:5000]))
    assert "no launch on a GPU" in cli.error("top", save("cpu.json", trace([]).replace("Memcpy", "Operator")))


def test_export_tells_ranks_apart_where_one_name_is_two_groups(cli):
    for rank, dtype in enumerate(["f32", "f16"]):
        log = Log(thread=70 + rank)
        log.program([chain("exp", dtype=dtype)])
        save(f"run/workerlog.{rank}", log)
    name = kernel_name("fn_exp_", "true")
    export("run/r.sqlite", p71=[(name, 900, 1)], p70=[(name, 100, 1), (name, 100, 1)])
    assert timed(cli, "run") == [("workerlog.1#1", 1, 900), ("workerlog.0#1", 2, 200)]
    assert timed(cli, "run/r.sqlite") == [("r.sqlite#71", 1, 900), ("r.sqlite#70", 2, 200)]


def test_reports_of_one_recording_count_once_and_two_ranks_twice(cli):
    save("run/trace.csv", profile([launch[:2] for launch in LAUNCHES]))
    save("run/stats.txt", in_columns([(K, 5501, 3), ("gemm<float, 1>", 500, 1)]))
    save("run/exec.csv", exec_trace())
    export("run/r.sqlite")
    assert timed(cli, "run") == [("r.sqlite", 3, 5501)]
    for rank in (0, 1):
        save(f"two/{rank}.json", trace(indent=rank))
    assert cli.json("top", "two")["total_ns"] == 2 * 7001


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_name_that_nsys_cut_counts_for_its_host_where_that_is_certain(cli, encoding):
    log = Log("C")
    short, long, *twins = log.program(
        [chain("exp"), chain(*["tanh"] * 20), *(chain(*["rsqrt"] * 20, dims=(n,)) for n in (1, 2))]
    )
    rows = [(kernel_name(short.host, bucket), 1000, 2) for bucket in (SMALL, LARGE)]
    rows += [(kernel_name(long.host, "true"), 300, 1), (kernel_name(twins[0].host, "true"), 5, 1)]
    save("run/stats.txt", in_columns(rows).encode(encoding))
    assert timed(cli, "run") == [("stats.txt", 4, 2000)]
    save("run/a.log", log)
    save("run/k.cu", module(long.host, conditions=("true",)))
    answer = cli.json("top", "run")
    got = [(e["hash"], e["total_ns"], [k["total_ns"] for k in e["kernels"]]) for e in answer["entries"]]
    assert answer["total_ns"] == 2305
    assert got == [(short.fusion_hash, 2000, []), (long.fusion_hash, 300, [300])]
    outcome = cli("top", "run")
    assert "unknown bucket" in outcome.out
    assert outcome.err.count("name is cut") == 1
