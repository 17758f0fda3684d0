"""What `-o` may replace, and that it writes whole or not at all."""

import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

import cinncache
from tests.conftest import COMMAND, DATA, SAMPLES, save

BUILD = SAMPLES / "wrong-hit.log"
WRITERS = {
    "report": ["report", BUILD],
    "baseline": ["baseline", BUILD],
    "repro": ["repro", "17309936846221309475", BUILD],
}
each_writer = pytest.mark.parametrize("words", WRITERS.values(), ids=WRITERS)


@each_writer
@pytest.mark.parametrize(
    "content", [b"I0610 a log\n", b"import paddle\n", b"<!doctype html>\n<p>mine", b"\0\xff"]
)
def test_another_file_is_kept_unless_forced(cli, words, content):
    assert "--force" in cli.error(*words, "-o", save("mine", content))
    assert Path("mine").read_bytes() == content
    assert cli(*words, "-o", "mine", "--force").status == 0
    assert Path("mine").read_bytes() != content


@each_writer
def test_file_of_another_command_is_kept(cli, words):
    for other in (other for other in WRITERS.values() if other != words):
        cli(*other, "-o", other[0])
        assert "is not a" in cli.error(*words, "-o", other[0])


@each_writer
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"], ids=["lf", "crlf"])
def test_empty_file_and_own_last_file_are_replaced(cli, words, newline):
    assert cli(*words, "-o", save("out", "")).status == 0
    written = Path("out").read_bytes()
    assert cli(*words, "-o", save("out", written.replace(b"\n", newline))).status == 0
    assert Path("out").read_bytes() == written


@each_writer
@pytest.mark.parametrize(
    "edit",
    [lambda text: text + "# mine\n", lambda text: text.replace("multiply", "divide", 1)],
    ids=["added", "changed"],
)
def test_edited_file_is_kept(cli, words, edit):
    cli(*words, "-o", "out")
    edited = edit(Path("out").read_text())
    assert "has been edited" in cli.error(*words, "-o", save("out", edited))
    assert Path("out").read_text() == edited


@each_writer
def test_catalog_is_never_replaced(cli, words):
    cli("ingest", BUILD, "--catalog", "other.db")
    shutil.copy("other.db", "cinncache.db")
    assert "is not a" in cli.error(*words, "-o", "other.db")
    assert "even --force" in cli.error(*words, "-o", "cinncache.db", "--force")


def test_baseline_of_an_earlier_release_is_replaced_unless_it_has_a_comment(cli):
    released = (DATA / "baseline-1.txt").read_text()
    assert cli("baseline", BUILD, "-o", save("b.txt", released)).status == 0
    assert "--force" in cli.error(
        "baseline", BUILD, "-o", save("b.txt", released.replace("\n", "\n# why\n", 1))
    )


def test_report_of_an_earlier_release_is_replaced(cli):
    page = "<!doctype html>\n<title>a - cinncache</title>\n<p>1 log, read by cinncache 0.3.0</p>\n</html>"
    assert cli("report", BUILD, "-o", save("r.html", page)).status == 0


def test_baseline_that_git_merged_from_changes_to_two_models_is_unedited(cli):
    def baseline(name, a, b):
        save(f"{name}/a.log.xz", (SAMPLES / "builds" / f"{a}.log.xz").read_bytes())
        save(f"{name}/b.log.xz", (SAMPLES / "builds" / f"{b}.log.xz").read_bytes())
        return cinncache.read(name).baseline(each=True).text.split("model b")

    merged = baseline("ours", "tuesday", "monday")[0], baseline("theirs", "monday", "tuesday")[1]
    assert cli("baseline", BUILD, "-o", save("b.txt", "model b".join(merged))).status == 0


@each_writer
def test_dash_is_standard_output(cli, words):
    outcome = cli(*words, "-o", "-")
    assert os.listdir() == []
    cli(*words, "-o", "out")
    assert outcome.status == 0
    assert outcome.out == Path("out").read_text()


@each_writer
def test_full_disk_leaves_the_old_file_and_names_it(cli, words):
    cli(*words, "-o", "out")
    before = Path("out").read_bytes()
    done = subprocess.run(
        [COMMAND, *words, "-o", "out"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    assert done.returncode == 2
    assert done.stderr == "error: out: File too large\n"
    assert os.listdir() == ["out"]
    assert Path("out").read_bytes() == before


def test_link_and_mode_are_kept(cli):
    os.symlink(save("real", ""), "link")
    os.chmod("real", 0o640)
    cli("baseline", BUILD, "-o", "link")
    assert os.path.islink("link")
    assert os.stat("real").st_mode & 0o777 == 0o640
    assert Path("real").read_text().startswith("cinncache baseline")


@pytest.mark.parametrize(
    ("method", "keys"), [("report", []), ("baseline", []), ("repro", ["17309936846221309475"])]
)
def test_python_api_follows_the_same_rules(method, keys):
    write = getattr(cinncache.read(BUILD), method)
    with pytest.raises(cinncache.Error, match="left untouched"):
        write(*keys, save("train.py", "mine"))
    write(*keys, "train.py", force=True)
    assert "cinncache digest" in Path("train.py").read_text()


def test_full_standard_output_is_named():
    with open("/dev/full", "w") as full:
        done = subprocess.run([COMMAND, "summary", BUILD], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr == "error: standard output: No space left on device\n"
