"""The docs show what the commands print. `python -m tests.test_docs` writes their output again."""

import doctest
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from cinncache.cli import COMMANDS
from tests.conftest import COMMAND, ROOT, SAMPLES

PAGES = [ROOT / "README.md", ROOT / "README_cn.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?ms)^```console\n(.*?)^```$")


def with_real_output(page):
    """The page's text, with each command run in order in a new folder that has the samples."""
    ours = ("GLOG_", "FLAGS_", "CINNCACHE_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}

    def transcript(block):
        text = ""
        for line in re.findall(r"(?m)^\$ (.*)", block[1]):
            done = subprocess.run(
                ["bash", "-o", "pipefail", "-c", line],
                cwd=folder,
                env=environment | {"COLUMNS": "100", "PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            assert done.returncode in (0, 1), done.stdout
            text += f"$ {line}\n" + (f"{done.stdout}\n" if done.stdout else "")
        return f"```console\n{text.rstrip()}\n```"

    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(SAMPLES, Path(folder, "samples"))
        return BLOCK.sub(transcript, page.read_text())


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
@pytest.mark.slow
def test_commands_print_what_the_page_shows(page):
    assert with_real_output(page) == page.read_text()


def commands_in(name):
    """Each line of each code block, less its comment."""
    blocks = re.findall(r"(?ms)^```\w+\n(.*?)^```$", (ROOT / name).read_text())
    return [line.partition("  # ")[0].rstrip() for block in blocks for line in block.splitlines()]


def test_chinese_readme_has_the_same_commands_and_links():
    assert commands_in("README_cn.md") == commands_in("README.md") != []
    english, chinese = (set(re.findall(r"\]\((docs/[^)]+)", page.read_text())) for page in PAGES[:2])
    assert english == chinese


def test_each_job_in_the_readme_runs(cli):
    shutil.copytree(SAMPLES, "samples")
    jobs = [
        shlex.split(line)[1:]
        for line in commands_in("README.md")
        if re.match("cinncache (?!run|bisect)", line)
    ]
    assert len(jobs) > 5
    assert [words for words in jobs if cli(*words).status > 1] == []


def test_python_examples_give_what_the_page_shows():
    shutil.copytree(SAMPLES, "samples")
    examples = "\n".join(re.findall(r"(?ms)^```pycon\n(.*?)^```$", (ROOT / "docs" / "python.md").read_text()))
    outcome = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(examples, {}, "python.md", None, 0)
    )
    assert outcome.failed == 0
    assert outcome.attempted > 5


def test_example_queries_give_rows(cli):
    for name in ("monday", "tuesday"):
        cli("ingest", SAMPLES / "builds" / f"{name}.log.xz")
    cli("ingest", SAMPLES / "transformer")
    queries = re.findall(r"(?ms)^```sql\n(.*?)^```$", (ROOT / "docs" / "catalog.md").read_text())
    with closing(sqlite3.connect("cinncache.db")) as connection:
        assert [bool(connection.execute(query).fetchall()) for query in queries] == [True] * 2


def test_links_lead_somewhere():
    links = [(page, target) for page in PAGES for target in re.findall(r"\]\(([^)#]+)", page.read_text())]
    assert len(links) > len(PAGES)
    assert [link for link in links if not (link[0].parent / link[1]).exists()] == []
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#]*)#([^)]+)", page.read_text()):
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (target or page.name)).read_text())
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], (
                page
            )


def test_every_command_is_in_the_reference():
    reference = (ROOT / "docs" / "commands.md").read_text()
    assert [name for name in COMMANDS if not re.search(rf"(?m)^(\w+ \| )*{name}\b", reference)] == []


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(with_real_output(path))
