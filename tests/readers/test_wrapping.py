"""Logs as people have them read as the clean log does, or warn."""

import bz2
import gzip
import lzma
import re

import pytest
from xopen import xopen

from cinncache.readers.logs import blocks
from tests.conftest import SAMPLES, ran, save
from tests.groups import Style, chain
from tests.logs import INSERT, LARGE, Log, module

HEADER = re.compile(r"(?m)^(?=[IW]\d{4} )")


def cinn_log():
    log = Log()
    served = log.program([chain("exp", "add"), chain("reduce_sum", "scale"), chain("exp", "add")])
    log.program([chain("sin", "add")], Style("G2", old=True))
    log.say(f"[CUDA] C:\n{module(served[0].host)}")
    log.dump_checks(served)
    log.fail(served[2].name, origin_id=102, values=("2", "1"))
    return str(log)


def each_line(make):
    return lambda text: "".join(make(n) + line for n, line in enumerate(text.splitlines(True), 1))


stamped = each_line(lambda n: f"2025-02-03T04:{n // 60 % 60:02}:{n % 60:02}.{n:07}Z ")
ctest = each_line(lambda n: "67: ")
WRAPPERS = {
    "ctest": ctest,
    "gutter": each_line(lambda n: "|| 630: "),
    "timestamps": stamped,
    "syslog": each_line(lambda n: f"Feb {3 + n // 40:02} 04:05:06 node python[812]: "),
    "line numbers": each_line(lambda n: f"{n:6}\t"),
    "grep -n": each_line(lambda n: f"train.log:{n}:"),
    "ray": each_line(lambda n: "\x1b[36m(Worker pid=4242)\x1b[0m "),
    "docker build": each_line(lambda n: f"#12 {n / 7:.3f} "),
    "slow clock": each_line(lambda n: f"[t={n // 9}] "),
    "slow clock and a name": each_line(lambda n: f"[t={n // 9}] worker: "),
    "compact clock": each_line(lambda n: f"20250203T04{n // 240:02}{n // 4 % 60:02}Z "),
    "quoted": each_line(lambda n: "> "),
    "indented": each_line(lambda n: "    "),
    "two clocks": lambda text: stamped(HEADER.sub("Mon Feb 03 04:01:00-INFO: ", text)),
    "progress bar": lambda text: HEADER.sub("\r 12%|###   | 5/40 [00:04<00:31]", text),
    "progress bar under ctest": lambda text: (
        "67: " + HEADER.sub("\r 12%|#| 5/40", text).replace("\n", "\n67: ")
    ),
    "torn": lambda text: HEADER.sub("step 360 loss 0.123456", text),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "trailing space lost": lambda text: re.sub(r" +\n", "\n", ctest(text)),
    "feff": lambda text: (
        "\ufeff" + text.replace("%", "%\ufeff").replace("->", "-\ufeff>").replace("_", "_\ufeff")
    ),
    "rotated": lambda text: "\0" * 4096 + text,
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no last newline": str.rstrip,
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}
LOGS = {"cinn": cinn_log(), "executor": (SAMPLES / "executor" / "gather-fail.log").read_text()}


def answers(cli, kind, content):
    save("a.log", content)
    questions = [["list"], ["accuracy"], ["source", "fn_exp_add_"]] if kind == "cinn" else []
    return [cli(*question, "a.log", "--format", "json") for question in [*questions, ["summary"], ["trace"]]]


@pytest.mark.parametrize("kind", LOGS)
@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.slow
def test_wrapped_log_gives_the_same_answers_and_line_numbers(cli, kind, wrapper):
    clean = answers(cli, kind, LOGS[kind])
    assert all(outcome.status < 2 and not outcome.err for outcome in clean)
    assert answers(cli, kind, WRAPPERS[wrapper](LOGS[kind])) == clean


@pytest.mark.parametrize("kind", LOGS)
@pytest.mark.parametrize("wrap", [str, ctest, WRAPPERS["crlf"], WRAPPERS["feff"]])
@pytest.mark.parametrize("size", [7, 300, 4096])
def test_answers_do_not_depend_on_where_blocks_end(cli, monkeypatch, kind, wrap, size):
    whole = answers(cli, kind, wrap(LOGS[kind]))
    monkeypatch.setattr(blocks, "BLOCK_BYTES", size)
    assert answers(cli, kind, wrap(LOGS[kind])) == whole


def test_zst_standard_input_and_markdown(cli):
    with xopen("a.zst", "wb", threads=0) as file:
        file.write(
            b"Fails:\n\n```bash\n" + "\u5f00\u59cb (%1)\n".encode("gbk") + cinn_log().encode() + b"```\n"
        )
    with open("a.zst", "rb") as file:
        assert ran(cli.json("accuracy", "-", status=1, stdin=file.read())) == [("fn_exp_add_", "exact")]


def long_info(log):
    body = "{\ninput_dim_exprs: { shape[S0], data[NULL] }\npd_op.exp - 11, inner_deps:{\n hash: 11}\n}\n"
    return re.sub(r"(FusionInfo - \d+)", lambda found: found[1] + body, log)


def test_long_fusion_info(cli):
    def entries(text):
        return [{**entry, "evidence": None} for entry in cli.json("list", save("a.log", text))["entries"]]

    assert entries(long_info(cinn_log())) == entries(cinn_log())


@pytest.mark.parametrize("form", ["G2", "G3"])
def test_record_cut_by_glog_keeps_its_name_and_loses_its_fingerprint(cli, form):
    log = Log()
    served = log.program([chain(*["exp"] * 300), chain("sin")], Style(form))
    big, small = cli.json("list", save("a.log", log))["entries"]
    assert big["host_function"] == served[0].host
    assert big["ops"] is None
    assert big["fingerprint"] is None
    assert small["ops"] == ["pd_op.sin"]
    assert "a.log:2:" in cli.error("ingest", "a.log", "--strict")
    assert cli.json("builds")["builds"] == []


def test_cut_between_two_ops_shows_by_its_length_alone(cli):
    log = Log()
    log.program([chain(*["exp"] * 300)], Style("G2"))
    record = log.records[1][: log.records[1].rindex("\n(") + 1]
    log.records[1] = record.replace("group_", "group_" + "x" * (29999 - len(record)), 1)
    assert cli.json("list", save("a.log", log))["entries"][0]["fingerprint"] is None


def test_host_cut_by_glog_is_not_taken_for_a_shorter_name(cli):
    log = Log()
    first, _ = log.program([chain("exp")] * 2, order=[1, 0])
    start, end = f"{INSERT}FusionInfo - {first.fusion_hash}{{\n", "}\n, host func name: fn_exp_"
    del log.records[-1]
    header = len(log.records[-1].partition("] ")[0]) + 2
    log.say(start + "x" * (29998 - header - len(start) - len(end) - 1) + f"\n{end}_0", "pir_compiler.cc:75")
    assert ran(cli.json("lookup", first.fusion_hash, save("a.log", log))) == [("fn_exp__0", "inferred")]


@pytest.mark.parametrize("form", ["G2", "G3"])
def test_elided_ops_are_unknown(cli, form):
    log = Log()
    log.program([chain("exp", "sin", "cos")], Style(form))
    text = re.sub(r'.*"pd_op.sin".*', "...", str(log))
    assert cli.json("list", save("a.log", text))["entries"][0]["ops"] is None


@pytest.mark.parametrize("columns", range(72, 170, 5))
def test_hard_wrapped_log_never_names_a_wrong_kernel(cli, columns):
    log = Log()
    group = chain("rsqrt", "tanh", "floor", "subtract")
    served = log.program([group] * 12 + [chain("rsqrt", "tanh", "floor", "subtract", dtype="f16")] * 12)
    log.fail(served[-1].name)
    save("a.log", re.sub(f"(.{{{columns}}})(?=.)", r"\1\n", str(log)))
    outcome = cli("accuracy", "a.log")
    assert "hard-wrapped" in outcome.err
    answer = cli.json("accuracy", "a.log", status=1)
    assert all(host == served[-1].host or certainty == "candidate" for host, certainty in ran(answer))
    assert answer["failures"][0]["name"] in (served[-1].name, None)


def test_file_cut_anywhere_never_names_a_wrong_kernel(cli):
    log = Log()
    served = log.program([chain("exp")] * 13, order=[12, *range(12)])
    text = str(log)
    for end in range(len(text) - 70, len(text)):
        outcome = cli.json("lookup", "fn_exp_", save("a.log", text[:end]))
        assert ran(outcome)[0][0] in (served[0].host, None), text[end - 30 : end]


def test_lines_that_grep_leaves_still_resolve(cli):
    kept = [
        line for line in cinn_log().splitlines(True) if re.search("Construct Fusion|host func name", line)
    ]
    assert ran(cli.json("lookup", "fn_exp_add__0", save("a.log", "".join(kept)))) == [
        ("fn_exp_add_", "exact")
    ]


def test_source_cut_by_glog_cannot_say_which_kernel_launches(cli):
    log = Log()
    (served,) = log.program([chain("exp")])
    log.say("[CUDA] C:\n" + module(served.host, "x" * 20000, (LARGE, "true")))
    log.say("done")
    assert "is cut" in cli.error("source", served.name, save("a.log", log), "--shape", "S0=64")
