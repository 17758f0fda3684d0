import gzip
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from cinncache.catalog import database, schema
from cinncache.ingest import storing, workers
from tests.conftest import DATA, SAMPLES, ran, save
from tests.groups import chain
from tests.logs import Log


def log_of(*ops, salt=""):
    log = Log(salt=salt)
    log.program([chain(op) for op in ops])
    return log


def sql(statement, path="cinncache.db"):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_catalog_answers_after_the_logs_are_deleted(cli):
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
    [("a/train.log.gz", "train"), ("workerlog.0", "workerlog"), ("3.3.1-x.log", "3.3.1-x"), ("-", "stdin")],
)
def test_build_is_named_after_its_first_path(path, name):
    assert storing.default_name(path) == name


def test_held_content_changes_nothing_and_a_grown_file_replaces_its_reading(cli):
    log = log_of("exp")
    cli("ingest", save("a.log", log))
    assert cli.json("ingest", save("copy/a.log.gz", gzip.compress(str(log).encode())))["entries"] == 1
    log.program([chain("sin")])
    answer = cli.json("ingest", save("a.log", log))
    assert (answer["processes"], answer["entries"], len(answer["inputs"])) == (1, 2, 1)


def test_two_runs_never_merge_by_accident(cli):
    cli("ingest", save("mon/train.log", log_of("exp")))
    message = cli.error("ingest", save("tue/train.log", log_of("sin")))
    assert "--build" in message
    assert "--replace" in message
    assert cli.json("ingest", "tue/train.log", "--build", "train")["entries"] == 2


def test_overwritten_file_is_refused_until_replace(cli):
    cli("ingest", save("a.log", log_of("exp")))
    assert "--replace" in cli.error("ingest", save("a.log", log_of("sin", "cos")), "--build", "a")
    assert cli.json("builds")["builds"][0]["entries"] == 1
    assert cli.json("ingest", "a.log", "--replace")["entries"] == 2


def test_lookup_searches_every_build_and_the_rest_take_the_latest(cli):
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


def test_forget_leaves_no_rows(cli):
    cli("ingest", SAMPLES / "failed-check")
    assert all(sql(f"SELECT 1 FROM {table}") for table in schema.metadata.tables)
    assert cli("forget", "failed-check").status == 0
    assert [table for table in schema.metadata.tables if sql(f"SELECT 1 FROM {table}")] == ["alembic_version"]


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


def test_migrations_build_the_schema_that_a_new_catalog_gets():
    with database._connect("file::memory:") as connection:
        database._migrate(connection)
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


@pytest.mark.parametrize("released", sorted(DATA.glob("catalog-*.db.gz")), ids=lambda path: path.name)
def test_every_released_catalog_opens_whole(cli, released):
    save("cinncache.db", gzip.decompress(released.read_bytes()))
    for _ in ("as stored", "derived again from its stored facts"):
        assert ran(cli.json("accuracy", "@cinn", status=1)) == [("fn_exp_add__1", "exact")]
        assert ran(cli.json("lookup", "fp1-f02081368aadf445", "@cinn")) == [("fn_exp_add__1", "exact")]
        assert cli.json("top", "@cinn")["total_ns"] == 101800
        assert len(cli.json("source", "fn_exp_add_", "@cinn")["kernels"]) == 2
        assert cli.json("misses", "@cinn")["causes"] == {"symbols": 1}
        assert cli.json("trace", "@executor")["failures"][0]["source_id"] == 15
        for build in ("cinn", "executor"):
            assert cli("ingest", save("more.log", log_of("cos")), "--build", build).status == 0


def test_there_is_a_released_catalog_for_the_current_format():
    assert (DATA / f"catalog-{schema.REVISION}.db.gz").exists()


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
