"""The SQL views `build_entries` and `build_problems` say what the commands say."""

import pytest

from tests.catalog.test_upgrades import FORMATS, open_fixture
from tests.conftest import SAMPLES, sql

KEYS = [
    "build",
    "process",
    "hash",
    "fingerprint",
    "host_function",
    "description",
    "compile_seconds",
    "launches",
    "total_ns",
]


def assert_views_agree(cli):
    for build in (build["name"] for build in cli.json("builds")["builds"]):
        where = f"WHERE build = '{build}'"
        entries = [] if cli("list", f"@{build}").status else cli.json("list", f"@{build}")["entries"]
        rows = sql(f"SELECT {', '.join(KEYS)}, kernels FROM build_entries {where}")
        expected = [(*(entry[key] for key in KEYS), len(entry["kernels"]) or None) for entry in entries]
        assert sorted(rows, key=str) == sorted(expected, key=str)
        problems = cli.json("summary", f"@{build}")["problems"] or 0
        assert sql(f"SELECT count(*) FROM build_problems {where}") == [(problems,)]


def test_entries_and_problems(cli, database):
    cli("ingest", SAMPLES / "failed-check", "--build", "bert-0412", "--date", "2026-04-12", "--commit", "abc")
    for name in ("wrong-hit.log", "crash.log", "ranks", "transformer"):
        cli("ingest", SAMPLES / name)
    assert_views_agree(cli)
    place = ("bert-0412", "bert", "2026-04-12T00:00:00+00:00", "abc")
    columns = 'build, model, date, commit_id, "groups"'
    assert sql(f"SELECT {columns} FROM build_entries WHERE host_function = 'fn_exp_add__1'") == [(*place, 3)]
    (problem,) = cli.json("check", "@bert-0412", status=1)["problems"]
    assert sql("SELECT * FROM build_problems WHERE model = 'bert'") == [
        (*place, "accuracy", problem["message"], problem["matches"][0]["fingerprint"])
    ]
    assert sorted(sql("SELECT build, kind FROM build_problems WHERE model IS NULL")) == [
        ("crash", "compile"),
        ("ranks", "unfinished"),
        ("wrong-hit", "collision"),
    ]


def test_problems_go_with_the_inputs_that_had_them(cli, database):
    cli("ingest", SAMPLES / "crash.log"), cli("ingest", SAMPLES / "wrong-hit.log")
    assert len(sql("SELECT * FROM build_problems")) == 2
    cli("ingest", SAMPLES / "cache-off.log", "--build", "crash", "--replace"), cli("forget", "wrong-hit")
    assert sql("SELECT * FROM build_problems") == []


@pytest.mark.parametrize("revision", FORMATS)
@pytest.mark.slow
def test_upgrade_fills_them(cli, revision):
    open_fixture(revision)
    assert_views_agree(cli)
    assert ("accuracy",) in sql("SELECT kind FROM build_problems WHERE build = 'cinn'")
