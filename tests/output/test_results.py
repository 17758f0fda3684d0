"""What a result gives in Python and in a notebook."""

import csv
import io
import json
import re

import pytest

import cinncache
from tests.conftest import SAMPLES, real, save
from tests.groups import chain
from tests.logs import Log

RUN, KEY = SAMPLES / "failed-check", "fn_exp_add__0"
WITH_TABLES = {
    "accuracy": lambda build: build.accuracy(),
    "audit": lambda build: build.audit(),
    "builds": lambda build: cinncache.Catalog().builds(),
    "check": lambda build: build.check(),
    "decode fn_a__kernel": lambda build: cinncache.decode("fn_a__kernel"),
    "diff @b @b": lambda build: cinncache.diff(build, build),
    "errors": lambda build: build.errors(),
    f"history {KEY}": lambda build: cinncache.Catalog().history(KEY),
    "list": lambda build: build.entries(),
    "list --limit 2": lambda build: build.entries(limit=2),
    f"lookup {KEY}": lambda build: build.lookup(KEY),
    "misses": lambda build: build.misses(),
    "ranks": lambda build: build.ranks(),
    "summary": lambda build: build.summary(),
    "top": lambda build: build.top(),
    "top --compile --limit 1": lambda build: build.top(compile=True, limit=1),
    "trace": lambda build: build.trace(),
    f"verify {KEY}": lambda build: build.verify(KEY),
}
OTHERS = {"graph": lambda build: build.graph(), f"source {KEY}": lambda build: build.source(KEY)}


@pytest.fixture
def build(cli):
    cli("ingest", RUN, SAMPLES / "wrong-hit.log", "--build", "b")
    return cinncache.Catalog().build("b")


@pytest.mark.parametrize("words", WITH_TABLES | OTHERS)
def test_result_gives_what_its_command_prints(cli, build, words):
    result = (WITH_TABLES | OTHERS)[words](build)
    assert json.loads(json.dumps(result.to_dict())) == cli.json(*words.split(), status=None)
    assert f"{result}\n" == cli(*words.split()).out
    assert 0 < len(repr(result).splitlines()) <= 7
    assert result._repr_html_().startswith("<div")
    assert hasattr(result, "rows") == (words in WITH_TABLES)


@pytest.mark.parametrize("words", WITH_TABLES)
def test_rows_are_those_of_the_csv(cli, build, words):
    rows = WITH_TABLES[words](build).rows()
    printed = list(csv.DictReader(io.StringIO(cli(*words.split(), "--format", "csv").out)))
    assert [{key: "" if v is None else str(v) for key, v in row.items()} for row in rows] == printed


def test_result_that_was_written_nowhere_says_what_it_is():
    build = cinncache.read(SAMPLES / "transformer")
    assert repr(build.baseline()) == "A baseline: 27 computations."
    assert repr(build.repro("fn_concat_yield_store__0")).startswith("A script for fn_concat_yield_store__0")


def test_large_result_and_its_parts_are_short():
    entries = cinncache.read(real("b/resnet50")).entries()
    assert len(repr(entries)) < 800
    assert max(len(repr(part)) for entry in entries for part in (entry, *entry.kernels)) < 200
    assert entries[0].to_dict() == entries.to_dict()["entries"][0]
    html = entries._repr_html_()
    assert html.count("<tr>") == 21
    assert f"and {len(entries) - 20} more rows" in html


def test_notebook_shows_log_text_as_text_and_no_credential():
    log = Log()
    log.program([chain("exp")], crash=True)
    log.raise_in_compiler("Error: <img src=x> $a$ \x1b[2J at https://me:hunter2@host/a")
    build = cinncache.read(save("<b>.log", log))
    for result in (build.check(), build.errors()):
        assert "&lt;img src=x&gt;" in result._repr_html_()
        assert not re.search("<img|\x1b|hunter2", result._repr_html_())
        assert not re.search("\x1b|hunter2", repr(result))
    good = Log()
    good.program([chain("exp")])
    assert (
        '<td style="text-align: left">&lt;b&gt;'
        in cinncache.read(save("<b>.log", good)).entries()._repr_html_()
    )
