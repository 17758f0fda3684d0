"""Catalogs of earlier releases, and builds of an earlier linker."""

import json
import lzma
import os
import shutil
import sqlite3
import subprocess
import zlib
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from cinncache import Catalog
from cinncache.catalog import database, schema, sqlite
from cinncache.readers.facts import Event, Fact
from cinncache.readers.scan import union_of
from tests.catalog.test_catalog import log_of, sql
from tests.conftest import COMMAND, DATA, SAMPLES, ran, real, save

FORMATS = sorted(path.name.split(".")[0].removeprefix("catalog-") for path in DATA.glob("catalog-*.db.xz"))
# Sentences for people, which are no promise.
WORDING = {"hints", "next", "savings", "message", "details"}


def open_fixture(revision):
    save("cinncache.db", lzma.decompress((DATA / f"catalog-{revision}.db.xz").read_bytes()))
    return json.loads(lzma.decompress((DATA / f"catalog-{revision}.answers.json.xz").read_bytes()))


def lost(old, new, path=""):
    """Where the new answer does not say all that the old one did."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            at
            for key in old.keys() - WORDING
            for at in lost(old[key], new.get(key, "absent"), f"{path}.{key}")
        ]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [at for a, b in zip(old, new, strict=True) for at in lost(a, b, path)]
    is_rounding = ".rounding." in path and isinstance(old, float)  # its last digits depend on NumPy
    return [] if new == (pytest.approx(old) if is_rounding else old) else [path]


def is_corrected(revision, words, path):
    """The release of format 0001 took outputs in their printed order, and took marks for all outputs.

    Its graph called a link exact where its lookup gave a candidate.
    """
    if revision != "0001":
        return False
    if "@shuffled" in words:
        is_merged = words[0] == "lookup" and path == ".matches"
        return (
            is_merged
            or path.endswith(".fingerprint")
            or (words[0] == "misses" and path.endswith((".kinds", ".causes.wiring")))
        )
    return (*words, path) in [
        ("accuracy", "@era-a", ".failures.output"),
        ("graph", "@ranks", ".edges.certainty"),
    ]


@pytest.mark.parametrize("again", [False, True], ids=["as stored", "derived again"])
@pytest.mark.parametrize("revision", FORMATS)
@pytest.mark.slow
def test_every_released_catalog_gives_every_answer_that_it_gave(cli, revision, again):
    answers = open_fixture(revision)
    if again:
        cli("builds")
        sql("UPDATE builds SET linker = 0")
        sql("UPDATE computations SET linker = 0, fingerprint = NULL")
    assert len(answers) > 100
    for answer in answers:
        words, outcome = answer["run"], cli(*answer["run"], "--format", "json")
        if (answer["status"], outcome.status, words[0]) == (2, 0, "misses"):
            continue  # it needed ops then, and code is enough now
        if (words, answer["status"], outcome.status) == (["audit", "@dumps"], 0, 2):
            continue  # it has no cache hit that could be checked
        if (revision, words[-1], outcome.status) == ("0001", "@shuffled", 1) and words[1].startswith("fp1-"):
            # A fingerprint of outputs in their printed order is no key any more. The hash gives the new one.
            (match,) = cli.json("lookup", answer["json"]["matches"][0]["hash"], "@shuffled")["matches"]
            assert match["fingerprint"] not in (None, words[1])
            continue
        now = json.loads(outcome.out or "null")
        paths = [path for path in lost(answer["json"], now) if not is_corrected(revision, words, path)]
        assert outcome.status == answer["status"], words
        assert paths == [], words
        if words[0] == "lookup":
            assert {match["hash"] for match in answer["json"]["matches"]} <= {
                match["hash"] for match in now["matches"]
            }
    assert sql("PRAGMA foreign_key_check") == []


@pytest.mark.parametrize("revision", FORMATS)
def test_build_of_a_released_catalog_can_gain_an_input(cli, revision):
    open_fixture(revision)
    assert cli.json("ingest", save("more.log", log_of("cos")), "--build", "cinn")["entries"] == 5
    assert ran(cli.json("accuracy", "@cinn", status=1)) == [("fn_exp_add__1", "exact")]


def test_fixture_of_the_first_format_holds_every_kind_of_fact():
    open_fixture("0001")
    inputs = [json.loads(zlib.decompress(blob)) for (blob,) in sql("SELECT facts FROM inputs")]
    logs = [log for item in inputs for log in item["processes"]]
    kinds = {kind.__name__ for kind in get_args(union_of(Event))} - {"GroupSlots", "Unreadable"}
    assert {event["type"] for log in logs for event in log["events"]} == kinds
    assert {item["kind"] for item in inputs} == {"log", "source", "profile", "cache"}
    traces = [log["trace"] for log in logs if log["trace"]]
    incidents = [incident for item in inputs for incident in item["incidents"]]
    for things in (inputs, logs, traces, incidents):
        assert [key for key in things[0] if not any(thing[key] for thing in things)] in ([], ["interleaved"])


def test_there_is_a_fixture_for_the_current_format():
    assert FORMATS[-1] == schema.REVISION


def test_migrations_build_the_schema_that_a_new_catalog_gets():
    def definitions(connection):
        """A table that was altered has other text than one that was created so."""
        rows = connection.exec_driver_sql(
            "SELECT name, type, sql FROM sqlite_master WHERE name NOT LIKE '%alembic%'"
        )
        return {
            name: (
                [
                    {row[1:] for row in connection.exec_driver_sql(f'PRAGMA {what}("{name}")')}
                    for what in ("table_info", "foreign_key_list")
                ],
                [word in text for word in ("WITHOUT ROWID", "CHECK")],
            )
            if kind == "table"
            else text
            for name, kind, text in rows.all()
        }

    with sqlite._engine("file::memory:").connect() as connection:
        database.migrate(connection)
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []
        assert definitions(connection) == definitions(sqlite.in_memory())


def test_stored_facts_name_no_python_class_or_field(cli):
    cli("ingest", real("full_c/control_acc"), SAMPLES / "executor", SAMPLES / "failed-check")
    blobs = sql(
        "SELECT chunk FROM journals UNION ALL SELECT facts FROM inputs UNION ALL SELECT trace FROM traces"
    )
    stored = "".join(zlib.decompress(blob).decode() for (blob,) in blobs)
    assert '"hash key"' in stored
    assert [kind for kind in get_args(union_of(Fact)) if f'"{kind.__name__}"' in stored] == []
    assert not any(f'"{field}":' in stored for field in ("line", "fusion_hash", "runs", "kernels"))


@pytest.mark.parametrize(
    "inputs",
    [
        SAMPLES / "failed-check",
        SAMPLES / "executor",
        real("c/collide_acc"),
        DATA / "3.0.0-two-processes.log.gz",
    ],
    ids=lambda path: path.name,
)
def test_build_of_an_older_linker_is_derived_again_from_its_facts(cli, inputs):
    cli("ingest", inputs)
    questions = ["builds", "summary", "list", "accuracy", "audit", "trace", "top"]
    before = [cli(question, "--format", "json") for question in questions]
    for statement in (
        "UPDATE entries SET certainty = 'candidate'",
        "DELETE FROM traces",
        "UPDATE builds SET linker = 0",
    ):
        sql(statement)
    assert [cli(question, "--format", "json") for question in questions] == before
    assert sql("PRAGMA foreign_key_check") == []


def test_fix_to_sorting_lines_into_processes_reaches_a_stored_build(cli, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr("cinncache.link.processes.sorter.said_once", lambda event: None)
        assert (
            cli.json("ingest", save("a.log", f"{log_of('exp')}{log_of('exp', salt='again')}"))["processes"]
            == 1
        )
    os.remove("a.log")
    sql("UPDATE builds SET linker = 0")
    assert cli.json("summary")["processes"] == 2


@pytest.mark.parametrize("revision", FORMATS)
def test_read_only_catalog_is_answered_from_a_copy_in_memory(revision):
    open_fixture(revision)
    if revision == schema.REVISION:
        sql("UPDATE builds SET linker = 0")
    before = Path("cinncache.db").read_bytes()
    os.chmod("cinncache.db", 0o444)
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if as_user and not shutil.which("setpriv"):
        pytest.skip("running as root, without setpriv")
    done = subprocess.run([*as_user, COMMAND, "diff", "@cinn", "@cinn"], capture_output=True, text=True)
    assert done.stdout.split(",")[0] == "3 same"
    assert done.stderr == ""
    assert Path("cinncache.db").read_bytes() == before
    assert os.listdir() == ["cinncache.db"]


@pytest.mark.parametrize("facts", [b"junk", zlib.compress(b"{}"), zlib.compress(b"[")])
def test_damaged_catalog_of_the_first_format_is_left_as_it_is(cli, facts):
    open_fixture("0001")
    with closing(sqlite3.connect("cinncache.db")) as connection, connection:
        connection.execute("UPDATE inputs SET facts = ? WHERE id = 3", [facts])
    before = Path("cinncache.db").read_bytes()
    assert "is damaged" in cli.error("builds")
    assert Path("cinncache.db").read_bytes() == before


def test_several_commands_may_upgrade_at_once():
    open_fixture("0001")
    readers = [subprocess.Popen([COMMAND, "summary", "@cinn"], stdout=subprocess.DEVNULL) for _ in range(4)]
    assert [reader.wait() for reader in readers] == [0] * 4
    assert len(Catalog().builds()) == 10


@pytest.mark.parametrize("revision", ["0001", "0002", "0002-then-0003"])
def test_errors_of_a_build_that_did_not_keep_them_are_unknown_until_it_is_ingested_again(cli, revision):
    save("cinncache.db", lzma.decompress((DATA / f"crash-{revision}.db.xz").read_bytes()))
    assert "ingest it again" in cli.error("errors", "@crash")
    assert cli.json("summary", "@crash")["errors"] is None
    cli("ingest", save("crash.log", (SAMPLES / "crash.log").read_text().partition("C++ Traceback")[0]))
    assert [error["kind"] for error in cli.json("errors", "@crash", status=1)["errors"]] == ["compile"]


def test_catalog_that_began_with_format_0003_knows_its_errors(cli):
    open_fixture("0003")
    assert {
        cli("errors", f"@{build['name']}").err.count("ingest it again")
        for build in cli.json("builds")["builds"]
    } == {0}
