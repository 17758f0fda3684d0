"""Kills, full disks, rival writers and closed pipes, with real processes."""

import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from cinncache import Catalog
from cinncache.catalog import schema
from tests.conftest import COMMAND, SAMPLES, save
from tests.groups import chain
from tests.logs import Log

SAMPLE = str(SAMPLES / "failed-check")

# Runs the command, and kills it just before its Nth SQL statement that is no query.
KILLED_AT = """
import os, sys
from sqlalchemy import Engine, event
from cinncache.__main__ import main

left = int(sys.argv.pop(1))

@event.listens_for(Engine, "before_cursor_execute")
def count(connection, cursor, statement, *_):
    global left
    left -= not statement.lstrip().startswith(("SELECT", "PRAGMA", "CREATE INDEX"))
    if left < 0:
        os.kill(os.getpid(), 9)

main()
"""

# A later release, whose migration rebuilds a table that has children.
LATER_MIGRATION = """
import os
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9000", {current!r}

def upgrade():
    with op.batch_alter_table("inputs", recreate="always") as inputs:
        inputs.add_column(sa.Column("note", sa.Text))
    if os.environ.get("KILL"):
        os.kill(os.getpid(), 9)
"""
LATER_RELEASE = """
import importlib.resources, pathlib
from cinncache.catalog import schema
from cinncache.__main__ import main

schema.REVISION = "9000"
files = importlib.resources.files
importlib.resources.files = lambda name: pathlib.Path("later") if "migrations" in str(name) else files(name)
main()
"""


def big_log():
    log = Log()
    log.program([chain("exp", "add", dims=(8, width)) for width in range(1, 900)])
    return save("big.log", log)


def dump():
    with closing(sqlite3.connect("cinncache.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return list(connection.iterdump())


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.slow
def test_kill_leaves_the_catalog_as_it_was_or_complete(cli, replace):
    if replace:
        cli("ingest", SAMPLES / "collision.log.xz", "--build", "b")
    before, kills = cli.json("builds"), 0
    for statement in range(2, 200, 9):
        command = [
            sys.executable,
            "-c",
            KILLED_AT,
            str(statement),
            "ingest",
            SAMPLE,
            "--build",
            "b",
            "--replace",
        ]
        if subprocess.run(command, capture_output=True).returncode == 0:
            break
        kills += 1
        assert cli.json("builds") == before
    assert kills > 3
    assert cli.json("builds")["builds"][0]["entries"] == 4


def test_full_disk_leaves_the_catalog_as_it_was(cli):
    cli("ingest", SAMPLE, "--build", "b")
    before, room = dump(), os.path.getsize("cinncache.db") + 50_000
    done = subprocess.run(
        [COMMAND, "ingest", big_log(), "--build", "b", "--replace"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert "cinncache.db" in done.stderr
    assert "Traceback" not in done.stderr
    assert dump() == before


def test_migration_applies_by_itself_keeps_every_row_and_survives_a_kill(cli):
    import cinncache.migrations

    cli("ingest", SAMPLE)
    before, listed = dump(), cli("list", "--format", "json").out
    shutil.copytree(Path(cinncache.migrations.__file__).parent, "later")
    save("later/versions/v9000.py", LATER_MIGRATION.format(current=schema.REVISION))
    command = [sys.executable, "-c", LATER_RELEASE, "list", "--format", "json"]
    assert subprocess.run(command, env=os.environ | {"KILL": "1"}).returncode == -9
    assert dump() == before
    assert subprocess.run(command, capture_output=True, text=True).stdout == listed
    assert any(row.startswith('INSERT INTO "journals"') for row in dump())
    assert "INSERT INTO \"alembic_version\" VALUES('9000');" in dump()


def test_several_first_ingests_at_once_all_succeed(cli):
    commands = ([COMMAND, "ingest", SAMPLE, "--build", f"b{n}"] for n in range(6))
    writers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    assert [writer.wait() for writer in writers] == [0] * 6
    assert [build["entries"] for build in cli.json("builds")["builds"]] == [4] * 6


def test_reads_go_on_during_a_write(cli):
    cli("ingest", SAMPLE)
    with Catalog()._store.database.writing() as connection:
        connection.exec_driver_sql("UPDATE inputs SET facts = zeroblob(9000000)")
        connection.exec_driver_sql("UPDATE groups SET counter = '99'")
        done = subprocess.run([COMMAND, "lookup", "fn_exp_add_"], capture_output=True, text=True, timeout=60)
    assert "fn_exp_add__1" in done.stdout


def test_ingest_waits_for_a_reader_and_then_commits(cli):
    cli("ingest", SAMPLE)
    with Catalog()._store.database.reading():
        writer = subprocess.Popen([COMMAND, "ingest", SAMPLE, "--build", "b"], stdout=subprocess.DEVNULL)
        while not os.path.exists("cinncache.db-journal") and writer.poll() is None:
            time.sleep(0.05)
        time.sleep(1)  # several turns of its wait
        assert writer.poll() is None
    assert writer.wait() == 0
    assert len(cli.json("builds")["builds"]) == 2


def test_inputs_are_read_before_the_write_lock_is_taken(cli):
    cli("ingest", SAMPLE)
    with subprocess.Popen([COMMAND, "ingest", "-"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as slow:
        slow.stdin.write(Path(big_log()).read_bytes())  # returns once most of it was read
        assert subprocess.run([COMMAND, "forget", "failed-check"], timeout=60).returncode == 0
    assert slow.returncode == 0


def test_read_only_catalog_in_a_read_only_folder(cli, tmp_path):
    os.mkdir("kept")
    cli("ingest", SAMPLE, "--catalog", "kept/c.db")
    os.chmod("kept/c.db", 0o444)
    os.chmod("kept", 0o555)
    # Root may write anything, unless it gives up that right.
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if as_user and not shutil.which("setpriv"):
        pytest.skip("running as root, without setpriv")
    try:
        read, write = (
            subprocess.run(
                [*as_user, COMMAND, *words, "--catalog", "kept/c.db"], capture_output=True, text=True
            )
            for words in (["lookup", "fn_exp_add_"], ["forget", "failed-check"])
        )
    finally:
        os.chmod("kept", 0o755)
    assert "fn_exp_add__1" in read.stdout
    assert write.returncode == 2
    assert "readonly" in write.stderr


def test_closed_pipe_ends_quietly():
    command = [COMMAND, "list", big_log(), "--format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert process.wait() == 0
        assert process.stderr.read() == b""


def test_ctrl_c_ends_quietly_and_stores_nothing():
    with subprocess.Popen(
        [COMMAND, "ingest", "-"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        process.stdin.write(Path(big_log()).read_bytes())
        process.stdin.flush()
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert process.stderr.read().strip() == b""
    assert not os.path.exists("cinncache.db")


def test_internal_error_is_status_2_without_a_traceback(cli, monkeypatch):
    monkeypatch.delenv("CINNCACHE_DEBUG")
    monkeypatch.setattr("cinncache.ingest.reading.read_paths", lambda *_, **__: 1 / 0)
    assert "internal error" in cli.error("accuracy", SAMPLE)
