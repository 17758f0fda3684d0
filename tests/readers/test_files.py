"""Files as people send them give the answers of the clean files, with lines that can be opened."""

import gzip
import json
import shutil
import struct
import tarfile
import zipfile
from pathlib import Path

import pytest

from cinncache.readers.logs import files as archives
from tests.conftest import SAMPLES, ran, real_text, save
from tests.groups import chain
from tests.logs import Log, module

RUN = SAMPLES / "failed-check"
LOG = (RUN / "train.log").read_text()
LINES = LOG.splitlines(keepends=True)


def gist(value):
    """An answer less the names of files."""
    if isinstance(value, dict):
        return {key: gist(item) for key, item in value.items() if key not in ("build", "process", "evidence")}
    return list(map(gist, value)) if isinstance(value, list) else value


def answers(cli, *paths):
    cli("ingest", *paths, "--build", "it", "--replace")
    summary = cli.json("summary", "it")
    counts = [summary[key] for key in ("processes", "groups", "entries", "hits", "kernels", "warnings")]
    return gist([counts, cli.json("list", "it")["entries"], cli.json("accuracy", "it", status=1)["failures"]])


def proof(cli, path):
    """The text of each line that the failed check's answer gives as evidence."""
    (failure,) = cli.json("accuracy", path, status=1)["failures"]
    places = [*failure["evidence"], *failure["matches"][0]["evidence"]]
    return [Path(place["file"]).read_text().splitlines()[place["line"] - 1] for place in places]


@pytest.mark.parametrize("kind", ["tar", "gztar", "xztar", "bztar", "zip"])
def test_archive_of_a_folder_is_read_in_place(cli, kind):
    shutil.copytree(RUN, "run")
    save("run/.git/old.log", real_text("b/floats"))
    Path("run/train.log").unlink()
    save("run/logs/train.log.gz", gzip.compress(LOG.encode()))
    for name, content in (("so", b"\x7fELF"), ("meta", struct.pack("<QQ", 0, 0))):
        save(f"run/cache/0/fn_abs__1234567890123/cinn_cache.{name}", content)
    archive = Path(shutil.make_archive("sent", kind, ".", "run")).name
    assert answers(cli, archive) == answers(cli, "run")
    (failure,) = cli.json("accuracy", archive, status=1)["failures"]
    assert failure["evidence"][0]["file"] == f"{archive}/run/logs/train.log.gz"


def test_archive_member_is_never_a_path_or_a_link_to_follow(cli):
    save("secret.log", real_text("b/floats"))
    with tarfile.open("a.tar", "w") as archive:
        archive.add(RUN / "train.log", "../../train.log")
        link = tarfile.TarInfo("link.log")
        link.type, link.linkname = tarfile.SYMTYPE, str(Path("secret.log").resolve())
        archive.addfile(link)
    assert [item["file"] for item in cli.json("summary", "a.tar")["inputs"]] == ["a.tar/train.log"]


@pytest.mark.parametrize(("limit", "value"), [("MAX_MEMBERS", 2), ("MAX_UNPACKED_BYTES", 1000)])
def test_archive_past_a_limit_is_refused(cli, monkeypatch, limit, value):
    monkeypatch.setattr(archives, limit, value)
    assert "past the limit" in cli.error("summary", shutil.make_archive("a", "zip", RUN))


def test_cut_archive_gives_its_first_files_and_a_warning(cli):
    with tarfile.open("a.tar.gz", "w:gz") as archive:
        archive.add(RUN / "train.log", "train.log")
        archive.add(save("long.log", real_text("b/transformer")))
    save("a.tar.gz", Path("a.tar.gz").read_bytes()[:-3000])
    outcome = cli("accuracy", "a.tar.gz")
    assert outcome.status == 1
    assert "a.tar.gz: the archive is damaged" in outcome.err


def test_archive_in_a_folder_is_named_and_a_checkpoint_is_not(cli):
    save("run/train.log", LOG)
    shutil.make_archive("run/old", "gztar", RUN)
    with zipfile.ZipFile("run/weights.npz", "w") as weights:
        weights.writestr("w.npy", "x")
    (warning,) = cli("summary", "run").err.splitlines()
    assert "run/old.tar.gz" in warning
    assert "name its file" in warning


def docker(text, size=16384):
    parts = [line[at : at + size] for line in text.splitlines(True) for at in range(0, len(line), size)]
    entries = (
        json.dumps({"log": part, "stream": "stderr", "time": "2026-01-02T03:04:05Z"}) for part in parts
    )
    return "".join(entry.replace("<", "\\u003c") + "\n" for entry in entries)


def notebook(indent):
    outputs = [{"output_type": "stream", "name": "stderr", "text": part} for part in (LINES[:9], LINES[9:])]
    cells = [
        {
            "cell_type": "code",
            "source": ["print('Accuracy check failed, kernel name fn_a_')"],
            "outputs": outputs,
        }
    ]
    return json.dumps({"cells": cells, "nbformat": 4}, indent=indent)


@pytest.mark.parametrize(
    "content",
    [docker(LOG), docker(LOG, 150), notebook(1), notebook(None)],
    ids=["docker", "docker with split lines", "notebook", "notebook on one line"],
)
def test_log_inside_json_gives_the_same_answers_and_its_own_lines(cli, content):
    assert answers(cli, save("sent", content)) == answers(cli, RUN / "train.log")
    for plain, wrapped in zip(proof(cli, RUN / "train.log"), proof(cli, "sent"), strict=False):
        assert json.dumps(plain[:60])[:-1] in wrapped


@pytest.mark.parametrize(
    "content",
    [
        repr(LOG),
        json.dumps({"out": LOG}),
        "".join(json.dumps({"MESSAGE": line[:-1]}) + "\n" for line in LINES),
    ],
    ids=["repr", "one string", "a string for each line"],
)
def test_any_other_log_in_quotes_is_refused_with_the_cause(cli, content):
    assert "newlines escaped" in cli.error("accuracy", save("a.log", content))


def test_cut_notebook_is_refused_with_the_cause(cli):
    assert "notebook that is cut" in cli.error("summary", save("a.ipynb", notebook(1)[:-50]))


@pytest.mark.parametrize(
    "names", [("t.log.10", "t.log.2", "t.log"), ("t.log-20260101", "t.log-20260102", "t.log")]
)
def test_rotated_log_is_one_log_with_evidence_in_each_part(cli, names):
    third = len(LOG) // 3  # so in the middle of a line
    for position, name in enumerate(names):
        save(f"logs/{name}", LOG[position * third : None if position == 2 else (position + 1) * third])
    clean = answers(cli, RUN / "train.log")
    assert answers(cli, "logs") == clean == answers(cli, *(f"logs/{name}" for name in sorted(names)))
    for plain, part in zip(proof(cli, RUN / "train.log"), proof(cli, "logs"), strict=True):
        assert part in plain


def test_trace_of_a_rotated_log_points_into_its_parts(cli):
    lines = (SAMPLES / "executor" / "gather-fail.log").read_text().splitlines(True)
    save("whole.log", "".join(lines))
    save("logs/t.log.1", "".join(lines[:3]))
    save("logs/t.log", "".join(lines[3:]))
    whole, parts = (
        json.loads(cli("trace", path, "--format", "json").out)["ops"] for path in ("whole.log", "logs")
    )
    assert (
        [op["evidence"][0]["line"] - 3 for op in whole] == [op["evidence"][0]["line"] for op in parts] != []
    )


@pytest.mark.parametrize(
    "names", [("workerlog.1", "workerlog.2"), ("t.log.0", "t.log.1"), ("t.log.1", "t.log")]
)
def test_numbered_ranks_are_not_a_rotated_log(cli, names):
    for name, op in zip(names, ("exp", "sin"), strict=True):
        log = Log(thread=7)
        log.program([chain(op)])
        save(f"logs/{name}", log)
    assert cli.json("summary", "logs")["processes"] == 2


@pytest.mark.parametrize("streams", [("rank{}.err", "rank{}.out"), ("{}/stderr.log", "{}/stdout.log")])
def test_ranks_keep_their_equal_stdout_and_equal_dumps(cli, streams):
    for rank in range(2):
        log, out = Log("C", thread=100 + rank), Log()
        (served,) = log.program([chain("exp", "add")])
        out.dump_checks([served])
        if rank:
            log.fail(served.name)
        save(f"run/{streams[0].format(rank)}", log)
        save(f"run/{streams[1].format(rank)}", out)
        save(f"run/{rank}/k.cu", module(served.host))
    assert cli.json("summary", "run")["processes"] == 2
    assert [len(entry["kernels"]) for entry in cli.json("list", "run")["entries"]] == [2, 2]
    assert ran(cli.json("accuracy", "run", status=1)) == [(served.host, "exact")]


@pytest.mark.parametrize("table", ["name, duration (ms)\nload, 3\n", "name,duration (min)\nepoch,3\n"])
def test_programs_own_table_is_no_profile(cli, table):
    shutil.copytree(RUN, "run")
    save("run/train.log", table + LOG)
    save("run/epochs.csv", table)
    assert answers(cli, "run") == answers(cli, RUN)
    assert cli.json("top", "run")["total_ns"] == cli.json("top", RUN)["total_ns"]


def test_one_file_may_hold_a_log_and_a_profile(cli):
    save("job.log", LOG + (RUN / "profile.csv").read_text() + "job ended, 3 files written\n" * 50)
    assert answers(cli, "job.log") == answers(cli, RUN / "train.log", RUN / "profile.csv")
