import gzip
import json
import re

import pytest

from cinncache.link.executor.alignment import align
from cinncache.link.executor.runs import MAX_STATES
from tests.conftest import DATA, SAMPLES, save
from tests.logs import Log

GATHER = SAMPLES / "executor" / "gather-fail.log"


def real(name):
    return gzip.decompress((DATA / f"{name}.log.gz").read_bytes()).decode()


def step(phase, inputs=""):
    return f"\n{phase}: RunInstructionBase OP id:0 name:a\nBefore: Place(cpu) Op(a), inputs:{{{inputs}}}"


@pytest.mark.parametrize("expected", sorted(DATA.glob("*.expected.json")), ids=lambda path: path.name)
def test_real_log(cli, expected):
    right = json.loads(expected.read_text())
    answer = cli.json("trace", str(expected).replace(".expected.json", ".log.gz"))
    assert answer["program_count"] == right["programs"]
    assert answer["runs"] == right["runs"]
    for op in right["ops"]:
        assert op in [{key: found[key] for key in op} for found in answer["ops"]]
    assert [failure["origin_id"] for failure in answer["failures"]] == [
        f["origin_id"] for f in [right["failure"]] if f
    ]
    # Each begin record belongs to exactly one op that a dump shows.
    assert sum(op["runs"] or 0 for op in answer["ops"] if op["program"]) == sum(right["runs"].values())


def test_failure_leads_with_the_innermost_op_and_what_made_its_inputs(cli):
    (failure,) = cli.json("trace", DATA / "3.0.0-while-fail.log.gz")["failures"]
    assert failure["op"] == "pd_op.gather"
    assert failure["source_id"] == 29
    assert failure["enclosing"] == ["while_instruction"]
    assert [item["producer"] for item in failure["inputs"]] == ["pd_op.exp", None, "pd_op.full"]
    assert failure["python_line"].startswith("/home/user/proj/while_fail.py:14: ")
    assert cli("trace", DATA / "3.0.0-while-fail.log.gz").out.startswith("pd_op.gather failed")


def test_op_in_full(cli):
    (op,) = cli.json("trace", DATA / "3.0.0-gather-fail-v6.log.gz", "--op", "gather")["ops"]
    assert [item["parameter"] for item in op["inputs"]] == ["x", "index", "axis"]
    assert [(v["parameter"], v["dtype"], v["dims"]) for v in op["after"][0]["outputs"]] == [
        ("out", "float", [2, 3])
    ]


def test_id_says_which_kind_matched(cli):
    matched = [cli.json("trace", GATHER, "--id", number)["ops"][0]["matched"] for number in (15, 23, 2)]
    assert matched == ["source id", "origin_id", "instruction"]
    assert "999" in cli.error("trace", GATHER, "--id", 999)


def test_fallbacks_and_promotions_are_among_the_reasons(cli):
    header = "I1225 11:00:00.000000 1 {}:1] "
    extra = header.format("kernel_dispatch.h") + "promote kernel DataType:complex64\n"
    extra += header.format("pd_op_to_kernel_pass.cc") + "kernel backend must be on CPU when need fallback\n"
    save("a.log", GATHER.read_text().replace("op name pd_op.gather\n", f"op name pd_op.gather\n{extra}"))
    text = cli("trace", "a.log", "--op", "pd_op.gather").out
    assert re.search("backend +CPU: fell back to CPU", text)
    assert re.search("dtype +float32: promoted to complex64", text)


def test_log_that_just_stops_shows_what_had_begun(cli):
    text = real("3.0.0-concat")
    save("a.log", text[: text.index("\n", text.index("Before: Place(cpu) Op(pd_op.concat)")) + 1])
    assert [item["op"] for item in cli.json("trace", "a.log")["unfinished"]] == ["pd_op.concat"]


def test_appended_runs_on_one_thread_id_keep_their_own_ops(cli):
    text = re.sub(
        r"(?m)^.*(Init commandline|Logging before).*\n",
        "",
        real("3.0.0-two-processes").replace(" 8070 ", " 8036 "),
    )
    ops = cli.json("trace", save("a.log", text))["ops"]
    assert [(op["op"], op["source_id"], op["runs"]) for op in ops if op["origin_id"] == 17] == [
        ("pd_op.sigmoid", 11, 2),
        ("pd_op.softmax", 11, 1),
    ]


def test_record_that_breaks_into_an_op_line_loses_nothing(cli):
    text = GATHER.read_text().replace(
        '"gather(phi_kernel)" (', '"gather(phI1225 11:00:00.000000 9 a.cc:1] hi\ni_kernel)" (', 1
    )
    assert cli.json("trace", save("a.log", text))["failures"][0]["source_id"] == 15


def test_inserted_op_beside_a_written_twin_is_not_guessed():
    assert align(["a", "cast", "b", "cast"], ["a", "cast", "cast", "b", "memcpy", "cast"]) == {
        0: 0,
        2: 3,
        3: 5,
    }


def test_many_runs_are_counts_and_a_few_shapes(cli):
    log = Log()
    for size in range(500):
        variable = f"x:[dtype=float;place=Place(cpu);dim={size};lod={{}};]"
        log.say("begin: RunInstructionBase OP id:0 name:pd_op.exp type:kCpuSync runs on MainThread")
        log.say(f"Place(cpu) Op(pd_op.exp), inputs:{{{variable}}}, outputs:{{}}.")
    (op,) = cli.json("trace", save("a.log", log))["ops"]
    assert op["runs"] == 500
    assert len(op["before"]) == MAX_STATES
    assert op["source_id"] is None


def test_repeated_records_keep_their_own_lines_and_processes(cli):
    log = Log()
    for run in range(2):
        log.say("Init commandline: x")
        for phase in ["begin", "done"] * 5 + ["begin"] * run:
            log.say(step(phase))
    log.say("the end")
    answer = cli.json("trace", save("a.log", log))
    assert [(op["process"], op["runs"]) for op in answer["ops"]] == [("a.log#1", 5), ("a.log#2", 6)]
    assert [item["line"] for item in answer["unfinished"]] == [str(log).count("\n") - 3]


def test_begin_record_cut_by_glog_counts_and_warns(cli):
    log = Log()
    variables = ", ".join(f"x{i}:[dtype=float;place=Place(cpu);dim=2;lod={{}};]" for i in range(900))
    log.say(step("begin", variables))
    assert cli.json("trace", save("a.log", log))["runs"] == {"a": 1}
    assert [warning["line"] for warning in cli.json("summary", "a.log")["warnings"]] == [1]


def test_kernel_run_info(cli):
    gpu = "run pd_op.conv2d: thread_id=14, backend=Place(gpu:0), use_cudnn=true, stream=0x55\n"
    runs = cli.json("trace", save("a.log", gpu * 2 + "run pd_op.shape: thread_id=14, backend=Place(cpu)\n"))[
        "kernel_runs"
    ]
    assert [(run["place"], run["use_cudnn"], run["count"], run["streams"]) for run in runs] == [
        ("Place(gpu:0)", True, 2, ["0x55"]),
        ("Place(cpu)", None, 1, []),
    ]


def test_jit_kernel_has_its_cache_entry(cli):
    ops = cli.json("trace", SAMPLES / "failed-check", "--op", "jit_kernel")["ops"]
    assert ops[0]["entry"]["hash"] == "16075562570894659808"


def test_users_line_under_to_static_is_the_marked_one(cli):
    log = Log()
    log.fail("fn_a_")
    quoted = """    File "/home/user/proj/net.py", line 4, in forward
        def forward(self, x):
            return paddle.exp(x)
            ~~~~~~~~~~~~~~~~~~~~ <--- HERE
        net = Net()

    File "/venv/lib/python3.11/site-packages/paddle/tensor/ops.py", line 43, in exp
\treturn _C_ops.exp(x)

"""
    save("a.log", str(log).replace("code:\n\n", f"code:\n\n{quoted}"))
    (failure,) = cli.json("trace", "a.log")["failures"]
    assert failure["python_line"] == "/home/user/proj/net.py:4: return paddle.exp(x)"


def test_training_loops_that_take_turns_in_one_log_keep_their_own_runs(cli):
    log = Log()
    for thread in (7, 8):
        log.say("Init commandline: x", thread=thread)
    for thread in [7, 8] * 2000 + [8] * 2:  # more than one block
        for phase in ("begin", "done"):
            log.say(step(phase), thread=thread)
    log.say("the end", thread=8)
    answer = cli.json("trace", save("a.log", log))
    assert [(op["process"], op["runs"]) for op in answer["ops"]] == [("a.log#1", 2000), ("a.log#2", 2002)]
