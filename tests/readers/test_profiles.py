import pytest

from tests.conftest import SAMPLES, save
from tests.groups import chain
from tests.logs import Log, profile

K = "fn_a__COND_true__kernel"


def top(cli, content):
    answer = cli.json("top", save("p.csv", content))
    return answer["total_ns"], [(e["host_function"], e["launches"], e["total_ns"]) for e in answer["entries"]]


def test_sample_is_ranked_by_time(cli):
    answer = cli.json("top", SAMPLES / "failed-check")
    assert answer["total_ns"] == 3 * 5200 + 3 * 4900 + 21400 + 2100 + 48000
    assert [(entry["launches"], entry["total_ns"]) for entry in answer["entries"]] == [
        (1, 21400),
        (4, 17700),
        (3, 14700),
    ]


@pytest.mark.parametrize(
    "content",
    [
        f"\nNOTICE: a, b\nProcessing [a] with [b]... \n"
        f'Duration (ns),GrdX,Name\n1500,1,{K}\n2000,1,{K}\n500,,"f<a, b>"\n\n',
        "\ufeffNOTICE: a;;\r\n;;\r\nDuration "
        f"(ns);GrdX;Name\r\n1.500;1;{K}\r\n;;\r\n2.000;1;{K}\r\n500;;f\r\n",
        f'"Duration (ns)","GrdX","Name"\n"1,500","1","{K}"\n"2.00E+03","1","{K}"\n"500.0","","f"\n',
        f"Duration (\u00b5s)\tGrdX\tName\n1,5\t1\t{K}\n2,000\t1\t{K}\n0,5\t\tf\n".encode("utf-16"),
        f"Duration (\u00b5s),GrdX,Name\n1.500,1,{K}\n2,1,{K}\n0.5,,f\n".encode("cp1252"),
        f"Duration\uff08ns\uff09,GrdX,Name\r1500,1,{K}\r2000,1,{K}\r500,,f\r",
        f"Time (%),Total Time (ms),Instances,Name\n87.5,0.0035,2,{K}\n12.5,0.0005,1,f\n",
    ],
    ids=["nsys", "semicolons", "quoted", "utf-16 microseconds", "code page", "CR alone", "summary"],
)
def test_profile_as_nsys_or_a_spreadsheet_saves_it(cli, content):
    assert top(cli, content) == (4000, [("fn_a_", 2, 3500)])


def test_ambiguous_number_is_refused_by_line(cli):
    save("p.csv", f"Duration (us);GrdX;Name\n1.500;1;{K}\n")
    assert "p.csv:2: 1.500 could be" in cli.error("top", "p.csv")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"Duration,GrdX,Name\n1,1,{K}\n", "unit"),
        ("Duration (ns),GrdX\n1,1\n", "no Name column"),
        ("Duration (ns),GrdX,Name\n", "no row"),
    ],
)
def test_unusable_profile_is_refused_with_its_cause(cli, content, cause):
    assert cause in cli.error("top", save("p.csv", content))


def test_bad_row_warns_and_the_rest_is_kept(cli):
    save("p.csv", f"Duration (ns),GrdX,Name\n#####,1,{K}\n7,1,{K}\n9")
    assert [warning["line"] for warning in cli.json("summary", "p.csv")["warnings"]] == [2, 4]
    assert cli.json("top", "p.csv")["total_ns"] == 7


def test_trace_and_its_summary_count_once(cli):
    save("run/trace.csv", profile([(K, 10), (K, 20)]))
    save("run/sum.csv", f"Total Time (ns),Instances,Name\n30,2,{K}\n")
    assert cli.json("top", "run")["total_ns"] == 30


def test_launch_records_give_counts_and_no_time(cli):
    log = Log()
    (served,) = log.program([chain("exp")])
    for _ in range(3):
        log.say(f"Start Run: {served.host}", "cinn_jit_instruction.cc:110", thread=9)
    assert top(cli, log) == (None, [(served.host, 3, None)])


@pytest.mark.parametrize(
    "text",
    [
        profile([("[CUDA memcpy Host-to-Device]", 600), (K, 100), ("gemm", 300)]),
        profile([("[CUDA memset]", 600), (f"step/forward/{K}", 100), ("step/gemm", 300)]),
        "Total Time (ns),Instances,Category,Operation\n600,1,MEMORY_OPER,[CUDA memcpy Host-to-Device]\n"
        f"100,1,CUDA_KERNEL,{K}\n300,1,CUDA_KERNEL,gemm\n",
    ],
    ids=["trace", "nvtx-name", "cuda_gpu_sum"],
)
def test_share_is_of_kernel_time_and_the_total_of_all_rows(cli, text):
    answer = cli.json("top", save("p.csv", text))
    assert answer["total_ns"] == 1000
    assert answer["entries"][0]["total_ns"] == 100
    assert "(25.0%)" in cli("top", "p.csv").out


def test_time_that_was_rounded_to_zero_is_unknown(cli):
    save("p.csv", f"Duration (sec),GrdX,Name\n0.0000,1,{K}\n0.0001,1,{K}\n")
    (entry,) = cli.json("top", "p.csv")["entries"]
    assert entry["launches"] == 2
    assert entry["total_ns"] is None
    outcome = cli("top", "p.csv")
    assert "in nanoseconds" in outcome.err
    assert "time is unknown" in outcome.out


def test_column_names_may_have_spaces(cli):
    assert cli.json("top", save("p.csv", f"Duration (ns),Corr Id,Grd X,Name\n7,1,1,{K}\n"))["total_ns"] == 7
