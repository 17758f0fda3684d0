import re
from itertools import zip_longest

import pytest

import cinncache
from tests.conftest import ran, save
from tests.groups import chain
from tests.logs import Log

EXP, GATE = chain("exp", "add"), chain("tanh", "multiply")


def rank(number, thread=None, fails=False):
    """Rank 0's kernel for all three groups is `fn_exp_add_`, rank 1's is `fn_exp_add__0`."""
    log = Log(thread=thread or 1000 * (number + 1), salt=str(number))
    log.program([EXP] * 3, order=[number, *(i for i in range(3) if i != number)])
    if fails:
        log.fail("fn_exp_add__1")
    return log


def interleave(*sequences):
    return "".join(item for items in zip_longest(*sequences, fillvalue="") for item in items)


def test_failure_resolves_in_its_own_rank_only(cli):
    save("log/workerlog.0", rank(0))
    save("log/workerlog.1", rank(1, fails=True))
    assert ran(cli.json("accuracy", "log", status=1)) == [("fn_exp_add__0", "exact")]
    assert ran(cli.json("lookup", "fn_exp_add__1", "log")) == [
        ("fn_exp_add_", "exact"),
        ("fn_exp_add__0", "exact"),
    ]


@pytest.mark.parametrize("thread", [None, 7])
def test_appended_runs_are_two_processes(cli, thread):
    save("a.log", f"{rank(0, thread)}{rank(1, thread, fails=True)}")
    assert cli.json("summary", "a.log")["processes"] == 2
    assert ran(cli.json("accuracy", "a.log", status=1)) == [("fn_exp_add__0", "exact")]


def test_restart_takes_its_whole_first_batch_although_that_opens_with_new_names(cli):
    second = Log(thread=7, salt="2")
    second.program([GATE, EXP])
    entries = cli.json("list", save("a.log", f"{rank(0, 7)}{second}"))["entries"]
    assert [entry["process"] for entry in entries] == ["a.log#1", "a.log#2", "a.log#2"]


def test_later_run_without_records_does_not_borrow_the_earlier_runs(cli):
    first, second = Log("C", thread=7), Log("C", thread=7)
    first.program([EXP])
    second.say("Compiling subgraph with CINN backend ...")
    second.fail("fn_exp_add_")
    assert ran(cli.json("accuracy", save("a.log", f"{first}{second}"), status=1)) == []


def test_interleaved_ranks_are_all_candidates(cli):
    save("a.log", interleave(rank(0).records, rank(1, fails=True).records))
    expected = [("fn_exp_add_", "candidate"), ("fn_exp_add__0", "candidate")]
    assert ran(cli.json("accuracy", "a.log", status=1)) == expected


@pytest.mark.parametrize(
    "prefix", ["trainer-{}  | ", "[1,{}]<stderr>:", "{}: ", "2026-01-02 03:04:05 [rank{}]: "]
)
def test_prefixes_separate_containers_that_share_a_thread_id_and_mix_their_lines(cli, prefix):
    logs = [rank(0, 7), rank(1, 7, fails=True)]
    tagged = [[prefix.format(n) + line for line in str(log).splitlines(True)] for n, log in enumerate(logs)]
    save("a.log", interleave(*tagged))
    assert ran(cli.json("accuracy", "a.log", status=1)) == [("fn_exp_add__0", "exact")]
    summary = cli.json("summary", "a.log")
    assert summary["processes"] == 2
    assert summary["hits"] == 4
    assert summary["warnings"] == []


def test_prefixes_separate_containers_whose_turns_are_long(cli):
    logs = [rank(0, 7), rank(1, 7)]
    logs[1].records += ["noise\n"] * 20_000
    turns = [(0, str(logs[0])), (1, str(logs[1])), (0, rank(0, 7, fails=True).records[-1])]
    save("a.log", "".join(f"w-{n} | {line}" for n, text in turns for line in text.splitlines(True)))
    assert ran(cli.json("accuracy", "a.log", status=1)) == [("fn_exp_add_", "exact")]


def test_second_compiling_thread_is_the_same_process(cli):
    log = Log()
    log.program([EXP])
    log.thread, log.salt = 5000, "other"
    log.program([EXP])
    log.fail("fn_exp_add_")
    assert cli.json("summary", save("a.log", log))["processes"] == 1
    assert ran(cli.json("accuracy", "a.log", status=1)) == [("fn_exp_add_", "exact")]
    assert "another thread" in cli.json("misses", "a.log")["misses"][0]["details"][0]


@pytest.mark.parametrize("announced", [True, False])
def test_launchers_echo_and_quote_count_once(cli, announced):
    ranks = [rank(0), rank(1, fails=True)]
    notice = "Container rank 1 status failed cmd ['python'] code 1 log log/workerlog.1\n" * announced
    save("console.out", f"LAUNCH INFO Run Pod: abc\n{ranks[0]}{notice}{str(ranks[1])[-900:]}")
    for number, log in enumerate(ranks):
        save(f"log/workerlog.{number}", log)
    summary = cli.json("ingest", "console.out", "log")
    assert summary["processes"] == 2
    assert summary["entries"] == 2
    assert ran(cli.json("accuracy", status=1)) == [("fn_exp_add__0", "exact")]


def test_quoted_failure_of_another_rank_is_not_rank_zeros(cli):
    quote = rank(1, fails=True).records[-1]
    save("console.out", f"{rank(0)}Container rank 1 status failed cmd\n{quote}")
    answer = cli.json("accuracy", "console.out", status=1)
    assert ran(answer) == []
    assert "rank 1" in answer["hints"][0]


def test_error_saved_on_its_own_gives_candidates(cli):
    save("run/train.log", rank(1))
    save("run/error.txt", rank(1, fails=True).records[-1])
    assert ran(cli.json("accuracy", "run", status=1)) == [("fn_exp_add__0", "candidate")]


def test_interleaved_era_c_ranks_each_get_their_ops(cli):
    logs = [Log("C", thread=1000), Log("C", thread=2000)]
    for log in logs:
        log.program([EXP, GATE])
    entries = cli.json("list", save("a.log", interleave(*(log.records for log in logs))))["entries"]
    assert len({entry["process"] for entry in entries}) == 2
    assert [entry["ops"][0] for entry in entries] == ["pd_op.exp", "pd_op.tanh"] * 2


def test_appended_dumps_that_give_one_name_two_kernels_are_two_processes(cli):
    text = ""
    for dtype in ("f32", "f16"):
        log = Log("C")
        served = log.program([chain("exp", dtype=dtype)])
        log.dump_checks(served)
        text += log.records[-1].replace("IR after lowering = {", "{")
    log.fail(served[0].name)
    assert ran(cli.json("accuracy", save("a.log", text + log.records[-1]), status=1)) == [
        (served[0].host, "exact")
    ]


def test_interleaved_ranks_that_print_the_same_ids_stay_two_processes(cli):
    logs = [Log("C", thread=1000), Log("C", thread=2000)]
    for log in logs:
        log.dump_checks(log.program([EXP]))
        log.program([GATE])
    summary = cli.json("summary", save("a.log", interleave(*(log.records for log in logs))))
    assert summary["processes"] == 2
    assert summary["entries"] == 4


def test_environment_files_are_never_read(cli):
    save("log/workerlog.0", rank(0))
    save("log/envlog.0", re.sub("fn_exp", "fn_secret", str(rank(1))))
    summary = cli.json("ingest", "log")
    assert summary["processes"] == 1
    assert summary["skipped"] == 1
    with open("cinncache.db", "rb") as catalog:
        assert b"secret" not in catalog.read()


COMPILING = "Compiling subgraph with CINN backend ..."
HEADER = "I0610 09:00:00.000000     8 pir_compiler.cc:159] "


@pytest.mark.parametrize(
    ("first_says", "second_start", "processes"),
    [
        (COMPILING, f"{HEADER}New Executor is Running.\n", 1),
        (COMPILING, f"{HEADER}Init commandline: train.py\n", 2),
        (COMPILING, "WARNING: Logging before InitGoogleLogging() is written to STDERR\n", 2),
        ("Init commandline: train.py", "", 2),
    ],
)
def test_era_c_thread_joins_a_process_only_if_it_shows_no_start_of_its_own(
    cli, first_says, second_start, processes
):
    first, second = Log("C", thread=7), Log("C", thread=8)
    first.program([EXP])
    second.program([GATE])
    second.records[0] = second_start
    text = str(first).replace(COMPILING, first_says) + str(second)
    assert cli.json("summary", save("a.log", text))["processes"] == processes


@pytest.mark.parametrize(("name", "is_off"), [("", False), ("fn_name: fn_exp_add_, ", True)])
def test_name_in_the_long_fusion_info_shows_that_the_cache_is_off(name, is_off):
    log = Log()
    log.program([EXP])
    body = f"{{\n{name}input_dim_exprs: {{ }}\npd_op.exp - 11, inner_deps:{{\n hash: 11}}\n}}\n"
    (entry,) = cinncache.read(save("a.log", str(log).replace(" for group:", f"{body} for group:"))).entries()
    assert entry.cache_off == is_off
