"""A catalog in PostgreSQL. Those marked `postgres` need a server: `.ci/postgres pytest -m postgres`."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import cinncache
from tests.catalog.test_catalog import log_of
from tests.catalog.test_faults import LATER_RELEASE
from tests.conftest import COMMAND, SAMPLES, save, sql
from tests.groups import chain
from tests.logs import Log
from tests.make_catalog import write_inputs

needs_server = pytest.mark.postgres

# Has the server end the connection just before the Nth INSERT.
DROPPED_AT = """
import sys
from sqlalchemy import Engine, event
from cinncache.__main__ import main

left = int(sys.argv.pop(1))

@event.listens_for(Engine, "before_cursor_execute")
def count(connection, cursor, statement, *_):
    global left
    left -= statement.startswith("INSERT")
    if left < 0:
        cursor.execute("SELECT pg_terminate_backend(pg_backend_pid())")

main()
"""
LATER_MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9000", {current!r}

def upgrade():
    op.add_column("inputs", sa.Column("note", sa.Text))
"""


def tables():
    return sorted(name for (name,) in sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"))


@needs_server
def test_every_command_answers_as_it_does_from_sqlite(cli, postgres):
    url, builds = os.environ["CINNCACHE_CATALOG"], write_inputs()
    long = Log()
    long.program([chain(*(["rsqrt", "tanh", "exp", "abs", "sin"][i * i * i % 97 % 5] for i in range(3000)))])
    builds |= {"long": save("long.log", long), "transformer": SAMPLES / "transformer"}
    questions = [["history", "fn_exp_add__1"], ["lookup", "fn_exp_add_"], ["diff", "@cinn", "@era-a"]]
    questions += [
        ["lookup", "160755", "@cinn"],
        ["source", "fn_exp_add_", "@cinn"],
        ["decode", "fn_exp_add__COND_true__kernel"],
    ]
    questions += [
        ["list", "@transformer", "--op", "add", "--dtype", "f32", "--dynamic", "--origin", "layer_norm"]
    ]
    questions += [["diff", "--each", "@executor", "@executor"], ["baseline", "@cinn", "-o", "b.txt"]]
    questions += [["repro", "fn_exp_add__0", "@cinn", "-o", "r.py"]]
    for command in (
        "summary",
        "list",
        "accuracy",
        "audit",
        "misses",
        "top",
        "trace",
        "graph",
        "errors",
        "ranks",
    ):
        questions += [[command, f"@{build}"] for build in builds]
    answers = []
    for os.environ["CINNCACHE_CATALOG"] in (url, "cinncache.db"):
        for name, path in builds.items():
            assert cli("ingest", path, "--build", name, "--date", "2026-01-01").status == 0
        answers.append([cli(*words, "--format", "json") for words in questions])
        assert cli("report", "@cinn", "-o", "r.html").status == 0
    assert sum(answer.status < 2 for answer in answers[0]) > 70
    assert answers[0] == answers[1]


@needs_server
def test_eight_first_writers_at_once_all_succeed(cli, postgres):
    command = [COMMAND, "ingest", SAMPLES / "transformer", "--build"]
    writers = [subprocess.Popen([*command, f"b{number}"], stdout=subprocess.DEVNULL) for number in range(8)]
    assert [writer.wait() for writer in writers] == [0] * 8
    assert [build["entries"] for build in cli.json("builds")["builds"]] == [36] * 8
    assert sql("SELECT count(*) - count(DISTINCT text) FROM names") == [(0,)]


@needs_server
@pytest.mark.parametrize("is_first", [True, False])
def test_dropped_connection_stores_nothing(cli, postgres, is_first):
    if not is_first:
        cli("ingest", save("a.log", log_of("exp")), "--build", "b")
    before = tables(), cli("list").out
    for step in (0, 4, 12):
        command = [sys.executable, "-c", DROPPED_AT, str(step), "ingest", SAMPLES / "failed-check"]
        done = subprocess.run([*command, "--build", "b", "--replace"], capture_output=True, text=True)
        assert done.returncode == 2, done.stderr
        assert done.stderr.startswith("error: cannot use the catalog"), done.stderr
        assert (tables(), cli("list").out) == before


@needs_server
def test_reads_go_on_during_a_write(cli, postgres):
    cli("ingest", save("a.log", log_of("exp")))
    with cinncache.Catalog()._store.database.writing() as connection:
        connection.exec_driver_sql("DELETE FROM builds")
        assert cli.json("summary")["entries"] == 1


@needs_server
@pytest.mark.parametrize("name", ["builds", "alembic_version", "entry_ops"])
def test_database_with_a_table_of_our_names_is_refused_untouched(cli, postgres, name):
    sql(f"CREATE TABLE {name} (version_num text); INSERT INTO {name} VALUES ('0003')")
    for command in (["builds"], ["ingest", SAMPLES / "crash.log"]):
        assert f"another program's {name}" in cli.error(*command)
    assert tables() == [name]
    assert sql(f"SELECT * FROM {name}") == [("0003",)]


@needs_server
def test_other_tables_may_lie_beside_it_and_only_ingest_creates_ours(cli, postgres):
    sql("CREATE TABLE theirs (x int)")
    assert cli.json("builds")["builds"] == []
    assert tables() == ["theirs"]
    assert cli("ingest", SAMPLES / "crash.log").status == 0


@needs_server
def test_migration_and_a_new_linker_apply_by_themselves_and_a_newer_format_is_refused(cli, postgres):
    import cinncache.migrations

    from cinncache.catalog.schema import REVISION

    cli("ingest", SAMPLES / "failed-check")
    listed = cli.json("list")
    sql("UPDATE builds SET linker = 0; UPDATE computations SET linker = 0, fingerprint = NULL")
    shutil.copytree(Path(cinncache.migrations.__file__).parent, "later")
    save("later/versions/v9000.py", LATER_MIGRATION.format(current=REVISION))
    done = subprocess.run(
        [sys.executable, "-c", LATER_RELEASE, "list", "--format", "json"], capture_output=True
    )
    assert json.loads(done.stdout) == listed
    assert sql("SELECT note FROM inputs") == [(None,)] * 3
    assert "newer cinncache" in cli.error("list")


@needs_server
def test_no_output_shows_the_password(cli, postgres, monkeypatch):
    url = os.environ["CINNCACHE_CATALOG"]
    password = url.split(":")[2].partition("@")[0]
    monkeypatch.delenv("CINNCACHE_CATALOG")
    commands = [["list"], ["ingest", SAMPLES / "failed-check"], ["accuracy"], ["summary", "nothing"]]
    outcomes = [cli(*command, "--catalog", url) for command in commands]
    outcomes += [
        cli("builds", "--catalog", wrong) for wrong in (f"{url}x", url.replace(password, f"{password}x"))
    ]
    assert [outcome.status for outcome in outcomes] == [2, 0, 1, 2, 2, 2]
    assert [o for o in outcomes if "@127.0.0.1:" not in o.out + o.err] == []
    assert password not in f"{outcomes}{cinncache.Catalog(url)!r}"


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://u:s3cret@127.0.0.1:PORT/db",
        "postgresql://u:s3/cret@127.0.0.1:PORT/db",
        "postgresql://u@127.0.0.1:PORT/db?sslmode=disable&password=s3cret",
    ],
)
def test_address_that_fails_is_named_without_its_password(cli, address):
    with socket.socket() as closed:  # bound and not listening, so the port is ours and refuses
        closed.bind(("127.0.0.1", 0))
        message = cli.error("builds", "--catalog", address.replace("PORT", str(closed.getsockname()[1])))
    assert "127.0.0.1" in message
    assert "s3" not in message
    assert "cret" not in message
    assert os.listdir() == []


@pytest.mark.parametrize(
    "address",
    [
        "postgres://u:s3@cret@127.0.0.1:1/db",
        "postgresql://127.0.0.1:1/db?password=s3@cret",
        "postgresql://u:s3cret@127.0.0.1:port/db",
        "postgresql://u:s3cret/db",
        "postgresql://u@127.0.0.1:1/db password=s3cret",
        "postgresql://u@127.0.0.1:1/db;password=s3cret",
        "postgresql+odd_driver://u:s3cret@127.0.0.1:1/db",
        "mysql://u:s3cret@127.0.0.1:1/db",
        "mssql+pyodbc:///?odbc_connect=PWD%3Ds3cret",
        "host=127.0.0.1 user=ci password=s3cret",
        "host=127.0.0.1 dbname=s3cret",
        "Server=127.0.0.1;User Id=ci;Pwd=s3cret",
        "'postgresql://u:s3cret@127.0.0.1:1/db'",
        '"postgresql://u:s3cret@127.0.0.1:1/db"',
        "jdbc:postgresql://127.0.0.1:1/db?user=u&password=s3cret",
        "postgresql:/u:s3cret@127.0.0.1:1/db",
        "postgresql//u:s3cret@127.0.0.1:1/db",
        "//u:s3cret@127.0.0.1:1/db",
        "u:s3cret@127.0.0.1",
    ],
)
@pytest.mark.parametrize("command", [["builds"], ["ingest", SAMPLES / "crash.log"]], ids=["read", "write"])
def test_address_that_is_nearly_a_url_is_refused_and_not_shown(cli, address, command):
    said = cli.error(*command, "--catalog", address) + repr(cinncache.Catalog(address))
    assert "address is refused" in said
    assert not re.search("s3|cret", said)
    assert os.listdir() == []


@pytest.mark.parametrize(
    "path", ["lr=0.1/c.db", "me@corp/12:00.db", "./host=a", "postgres.db", "my runs/a b.db"]
)
def test_unusual_path_is_still_a_file(cli, path):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    cli("ingest", SAMPLES / "crash.log", "--catalog", path)
    assert os.path.getsize(path)


def test_url_given_as_a_build_is_not_echoed_with_its_password(cli):
    assert "s3cret" not in cli.error("summary", "postgresql://u:s3cret@127.0.0.1:1/db")
