import gzip
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from cinncache.catalog import schema
from cinncache.ingest import workers
from cinncache.readers.logs.file_names import build_name
from tests.conftest import SAMPLES, ran, real, save, sql
from tests.groups import chain
from tests.logs import Log


def log_of(*ops, salt=""):
    log = Log(salt=salt)
    log.program([chain(op) for op in ops])
    return log


def test_catalog_answers_after_the_logs_are_deleted(cli, database):
    shutil.copytree(SAMPLES / "failed-check", "run")
    cli("ingest", "run")
    before = cli.json("accuracy", "@run", status=1)
    shutil.rmtree("run")
    assert cli.json("accuracy", status=1) == before
    assert ran(before) == [("fn_exp_add__1", "exact")]


def test_only_ingest_creates_the_catalog(cli):
    save("a.log", log_of("exp"))
    for command in (
        ["builds"],
        ["list", "a.log"],
        ["list"],
        ["forget", "a"],
        ["ingest", save("notes.txt", "hello")],
    ):
        cli(*command)
    assert not os.path.exists("cinncache.db")


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("a/train.log.gz", "train"),
        ("workerlog.0", "workerlog.0"),
        ("net.fp16.log.xz", "net.fp16"),
        ("train.log.1", "train"),
        ("3.3.1-x.log", "3.3.1-x"),
        ("-", "stdin"),
    ],
)
def test_build_is_named_after_its_first_path(path, name):
    assert build_name(path) == name


def test_held_content_changes_nothing_and_a_grown_file_replaces_its_reading(cli, database):
    log = log_of("exp")
    cli("ingest", save("a.log", log))
    assert cli.json("ingest", save("copy/a.log.gz", gzip.compress(str(log).encode())))["entries"] == 1
    log.program([chain("sin")])
    answer = cli.json("ingest", save("a.log", log))
    assert answer["processes"] == 1
    assert answer["entries"] == 2
    assert len(answer["inputs"]) == 1


def test_two_runs_never_merge_by_accident(cli, database):
    cli("ingest", save("mon/train.log", log_of("exp")))
    message = cli.error("ingest", save("tue/train.log", log_of("sin")))
    assert "--build" in message
    assert "--replace" not in message  # it would drop the other run
    assert cli.json("ingest", "tue/train.log", "--build", "train")["entries"] == 2


def test_overwritten_file_is_refused_until_replace(cli, database):
    cli("ingest", save("a.log", log_of("exp")))
    assert "--replace" in cli.error("ingest", save("a.log", log_of("sin", "cos")), "--build", "a")
    assert cli.json("builds")["builds"][0]["entries"] == 1
    assert cli.json("ingest", "a.log", "--replace")["entries"] == 2


def test_lookup_searches_every_build_and_the_rest_take_the_latest(cli, database):
    cli("ingest", save("a.log", log_of("exp")))
    cli("ingest", save("b.log", log_of("exp", "sin", salt="b")))
    assert [match["build"] for match in cli.json("lookup", "fn_exp_")["matches"]] == ["b", "a"]
    assert cli.json("summary")["build"] == "b"


def test_path_wins_over_a_build_with_a_warning(cli):
    cli("ingest", save("a.log", log_of("exp")))
    outcome = cli("list", save("a", log_of("sin")))
    assert "fn_sin_" in outcome.out
    assert "@a" in outcome.err
    assert "fn_exp_" in cli("list", "@a").out


def test_forget_leaves_no_rows(cli, database):
    for inputs in (SAMPLES / "failed-check", SAMPLES / "executor", real("full_c/control_acc")):
        cli("ingest", inputs, "--build", "b")
    assert len([table for table in schema.metadata.tables if sql(f"SELECT 1 FROM {table}")]) > 15
    assert cli("forget", "b").status == 0
    assert [table for table in schema.metadata.tables if sql(f"SELECT 1 FROM {table}")] == ["alembic_version"]


def test_builds_share_computations_and_sources_and_forgetting_one_keeps_the_others(cli, database):
    def shared():
        return [sql(f"SELECT count(*) FROM {table}") for table in ("names", "computations", "ops", "sources")]

    cli("ingest", SAMPLES / "transformer", "--build", "a")
    alone, code = shared(), cli.json("source", "fn_concat_yield_store_", "a")
    cli("ingest", SAMPLES / "transformer", "--build", "b")
    assert shared() == alone
    cli("forget", "a")
    assert shared() == alone
    assert cli.json("source", "fn_concat_yield_store_", "b") == code


def test_lookup_reads_no_source(cli):
    cli("ingest", SAMPLES / "transformer")
    sql("UPDATE sources SET code = x'00'")
    assert cli.json("lookup", "fn_concat_yield_store_")["matches"][0]["kernels"]
    assert "is damaged" in cli.error("source", "fn_concat_yield_store_")


def test_views_say_what_the_commands_do(cli, database):
    old = Log("A")
    old.program([chain("exp")] * 2)
    for inputs in (SAMPLES / "transformer", save("old.log", old)):
        build = cli.json("ingest", inputs)["build"]
        matches = [
            (name, *cli.json("lookup", name, build)["matches"])
            for e in cli.json("list")["entries"]
            for name in e["groups"]
        ]
        expected = {
            (
                build,
                m["process"],
                name,
                m["hash"],
                m["fingerprint"],
                m["host_function"],
                k["name"],
                k["predicate"],
                m["certainty"],
            )
            for name, m in matches
            for k in m["kernels"] or [{"name": None, "predicate": None}]
        }
        columns = "build, process, group_name, hash, fingerprint, host_function, kernel, predicate, certainty"
        assert set(sql(f"SELECT {columns} FROM group_kernels WHERE build = '{build}'")) == expected
    assert {row[-1] for row in expected} == {"inferred"}
    columns = "position, op, dtype, shape, origin"
    assert sql(
        f"SELECT {columns} FROM entry_ops WHERE host_function = 'fn_concat_yield_store_' ORDER BY 1"
    ) == [
        (0, "cinn_op.concat", "f32", "[64, 192]", None),
        (1, "cinn_op.yield_store", "f32", "[64, 192]", None),
    ]


def test_hint_names_the_catalog_that_it_is_about(cli):
    answer = cli.json("ingest", SAMPLES / "failed-check", "--catalog", "my team.db")
    assert "`cinncache accuracy @failed-check --catalog 'my team.db'`" in answer["hints"][0]


def overwrite(offset, data):
    with open("cinncache.db", "r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.parametrize(
    "damage",
    [
        lambda: os.truncate("cinncache.db", 20_000),
        lambda: overwrite(4096, b"\xff" * 400_000),
        lambda: sql("DROP TABLE kernels"),
        lambda: sql("DROP TABLE alembic_version"),
        lambda: sql("DELETE FROM alembic_version"),
        lambda: sql("DELETE FROM files"),
        lambda: sql("DELETE FROM computations"),
        lambda: sql("UPDATE computations SET packed = x'00'"),
        lambda: sql("UPDATE traces SET trace = x'789c'"),
    ],
    ids=range(9),
)
def test_damaged_catalog_is_called_damaged_and_left_as_it_is(cli, damage):
    cli("ingest", SAMPLES / "failed-check")
    damage()
    before = Path("cinncache.db").read_bytes()
    assert "cinncache.db is damaged" in cli.error("report", "-o", "r.html")
    assert Path("cinncache.db").read_bytes() == before


def test_certainty_that_is_not_one_never_reads_as_exact(cli):
    cli("ingest", SAMPLES / "failed-check")
    with pytest.raises(sqlite3.IntegrityError):
        sql("UPDATE entries SET certainty = ''")
    with closing(sqlite3.connect("cinncache.db")) as connection, connection:
        connection.executescript("PRAGMA ignore_check_constraints=ON; UPDATE entries SET certainty = ''")
    assert "is damaged" in cli.error("lookup", "fn_exp_add_")


def test_catalog_option_wins_over_the_environment(cli, monkeypatch):
    monkeypatch.setenv("CINNCACHE_CATALOG", "env ?#%.db")
    cli("ingest", save("a.log", log_of("exp")))
    cli("ingest", "a.log", "--catalog", "option.db")
    assert sorted(path.name for path in Path().glob("*.db")) == ["env ?#%.db", "option.db"]


@pytest.mark.parametrize("kind", ["no database", "another program's", "newer"])
@pytest.mark.parametrize("command", [["builds"], ["ingest", "a.log"], ["forget", "a"]])
def test_foreign_or_newer_file_is_refused_by_name_and_left_untouched(cli, kind, command):
    save("a.log", log_of("exp"))
    if kind == "no database":
        save("cinncache.db", "notes")
    elif kind == "newer":
        cli("ingest", "a.log")
        sql("UPDATE alembic_version SET version_num = '9999'")
    else:
        sql("CREATE TABLE theirs (x)")
    before = Path("cinncache.db").read_bytes()
    message = cli.error(*command)
    assert "cinncache.db" in message
    assert kind in message
    assert Path("cinncache.db").read_bytes() == before
    assert sorted(os.listdir()) == ["a.log", "cinncache.db"]


def test_parallel_read_gives_the_same_build(cli, monkeypatch):
    for rank in range(4):
        save(f"log/workerlog.{rank}", log_of("exp", "sin", salt=str(rank)))
    monkeypatch.setattr(workers, "_WORTH_A_POOL_BYTES", 0)
    answers = []
    for jobs in "13":
        cli("ingest", "log", "--jobs", jobs, "--replace")
        answers.append(cli.json("list"))
    assert answers[0] == answers[1]
    assert len(answers[0]["entries"]) == 8


def test_groups_that_are_stored_in_several_parts_give_the_same_rows(cli, monkeypatch):
    cli("ingest", SAMPLES / "failed-check", "--catalog", "whole.db")
    monkeypatch.setattr("cinncache.catalog.chain._GROUPS_AT_ONCE", 2)
    cli("ingest", SAMPLES / "failed-check", "--catalog", "parts.db")
    whole, parts = (sql('SELECT * FROM "groups"', path) for path in ("whole.db", "parts.db"))
    assert len(whole) > 2
    assert parts == whole
