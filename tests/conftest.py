import io
import json
import lzma
import os
import re
import shutil
import sqlite3
import sys
import uuid
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from cinncache.catalog import sqlite
from cinncache.cli import run_app

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "samples"
DATA = Path(__file__).parent / "data"
COMPILED = DATA / "compiled"
COMMAND = str(Path(sys.executable).with_name("cinncache"))


@dataclass
class Outcome:
    status: int
    out: str
    err: str


class Cli:
    """Runs a command in this process, in an empty folder."""

    def __init__(self, monkeypatch, capture):
        self._monkeypatch, self._capture = monkeypatch, capture

    def __call__(self, *arguments, stdin=b""):
        self._monkeypatch.setattr(sys, "argv", ["cinncache", *map(str, arguments)])
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin))))
        status = run_app()
        out, err = self._capture.readouterr()
        return Outcome(status, out.decode(errors="surrogateescape"), err.decode())

    def json(self, *arguments, status=0, stdin=b""):
        outcome = self(*arguments, "--format", "json", stdin=stdin)
        assert outcome.status in ((0, 1) if status is None else (status,)), outcome.err
        return json.loads(outcome.out)

    def error(self, *arguments):
        outcome = self(*arguments)
        assert outcome.status == 2
        assert outcome.out == ""
        return outcome.err


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CINNCACHE_CATALOG", raising=False)
    monkeypatch.setenv("CINNCACHE_DEBUG", "1")
    monkeypatch.setenv("COLUMNS", "100")


@pytest.fixture(autouse=True)
def foreign_keys_hold(monkeypatch):
    """SQLite is not asked to enforce them, so each commit of a test's own process checks them."""
    run = sqlite._retry_while_locked

    def checked(connection, statement):
        if statement == "COMMIT":
            assert connection.exec_driver_sql("PRAGMA foreign_key_check").all() == []
        run(connection, statement)

    monkeypatch.setattr(sqlite, "_retry_while_locked", checked)


@pytest.fixture
def cli(monkeypatch, capsysbinary):
    return Cli(monkeypatch, capsysbinary)


@pytest.fixture
def postgres(monkeypatch):
    """Makes a new database the catalog."""
    import psycopg

    server, name = os.environ["POSTGRES_URL"], f"cinncache_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        monkeypatch.setenv("CINNCACHE_CATALOG", f"{server.rpartition('/')[0]}/{name}")
        yield
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def database(request):
    """Runs the test on each kind of catalog."""
    if request.param == "postgres":
        request.getfixturevalue("postgres")


def sql(statement, path=None):
    path = path or os.environ.get("CINNCACHE_CATALOG", "cinncache.db")
    if path.startswith("postgresql://"):
        import psycopg

        with psycopg.connect(path) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def save(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else str(content).encode())
    return name


def real(name):
    """The path of a log that CINN's own code printed, such as `b/resnet`; or with `.cu`, of its dump."""
    return COMPILED / f"{name}{'' if '.' in name else '.log'}.xz"


def real_text(name):
    return lzma.decompress(real(name).read_bytes()).decode()


def truth(name):
    """Each group of that log, as recorded where CINN makes its jit_kernel."""
    return json.loads(real_text(f"{name}.truth.json"))


REAL_LOGS = sorted(f"{path.parent.name}/{path.name.split('.')[0]}" for path in COMPILED.glob("*/*.log.xz"))


def ran(answer):
    """Host function and certainty of each match, of a lookup or of the only failed check."""
    if "failures" in answer:
        (answer,) = answer["failures"]
    return [(match["host_function"], match["certainty"]) for match in answer["matches"]]


def good_run(folder="good-run"):
    """`samples/failed-check`, with its log cut before the check fails."""
    shutil.copytree(SAMPLES / "failed-check", folder, dirs_exist_ok=True)
    log = Path(folder, "train.log")
    log.write_text(re.split(r"(?m)^W.*raises an", log.read_text())[0])
    return Path(folder)
