import csv
import io
import json
import os
import shlex
import shutil
import subprocess
import sys

import networkx as nx
import pytest

import cinncache
from cinncache.cli import COMMANDS
from tests.conftest import COMMAND, SAMPLES
from tests.make_samples import rendered

RUN = SAMPLES / "failed-check"
TABLES = [
    ["builds"],
    ["summary"],
    ["list"],
    ["lookup", "fn_exp_add_"],
    ["accuracy"],
    ["diff", SAMPLES / "builds" / "monday.log.xz", RUN],
    ["misses"],
    ["history", "fn_exp_add_"],
    ["audit", SAMPLES / "collision.log.xz"],
    ["decode", "fn_a__COND_true__kernel"],
    ["top"],
    ["trace"],
]


@pytest.mark.parametrize("name", COMMANDS)
def test_example_in_each_help_runs(cli, name):
    shutil.copytree(SAMPLES, "samples")
    cli("ingest", "samples/failed-check", "--build", "nightly")
    program, command, *arguments = shlex.split(
        cli(name, "--help").out.partition("Example:")[2].split("\n")[1]
    )
    assert program == "cinncache"
    assert command == name
    if name == "bisect":  # its example names the user's program
        arguments[arguments.index("--") + 1 :] = [sys.executable, "-c", "pass"]
        assert "does not fail" in cli(command, *arguments).out
        return
    assert cli(command, *arguments).status == (
        name in ("accuracy", "check", "diff", "audit", "errors", "ranks", "verify")
    )


@pytest.mark.parametrize("command", TABLES, ids=lambda command: command[0])
def test_table_in_every_format(cli, command):
    cli("ingest", RUN)
    outcomes = {form: cli(*command, "--format", form) for form in ("text", "json", "csv", "markdown")}
    assert len({outcome.status for outcome in outcomes.values()}) == 1
    assert isinstance(json.loads(outcomes["json"].out), dict)
    rows = list(csv.reader(io.StringIO(outcomes["csv"].out)))
    assert len({len(row) for row in rows}) == 1
    markdown = outcomes["markdown"].out.partition("| total | old |")[0]  # `diff` ends with its totals
    tables = markdown.count("\n| --- ")
    assert sum(line.startswith("|") for line in markdown.split("\n")) - 2 * tables == len(rows) - 1 > 0


def test_graph_round_a_key_is_the_chain_from_check_to_kernel(cli):
    graph = nx.parse_graphml(cli("graph", RUN, "--around", "fn_exp_add__0", "--format", "graphml").out)
    path = nx.dag_longest_path(graph)
    assert [graph.nodes[node]["kind"] for node in path] == ["check", "group", "entry", "host", "kernel"]
    assert not any("tanh" in label for _, label in graph.nodes(data="label"))
    assert len(cli.json("graph", RUN)["nodes"]) > len(graph) == 8


def test_version(cli):
    assert cli("--version").out == f"cinncache {cinncache.__version__}\n"


def test_shell_completion():
    asking = {"_CINNCACHE_COMPLETE": "complete_bash", "COMP_WORDS": "cinncache loo", "COMP_CWORD": "1"}
    assert subprocess.run([COMMAND], env=os.environ | asking, capture_output=True).stdout.split() == [
        b"lookup"
    ]


@pytest.mark.parametrize("options", [[], ["@failed-check", "--format", "json", "--catalog", "cinncache.db"]])
def test_lookup_imports_no_heavy_library(cli, options):
    cli("ingest", RUN)
    command = [sys.executable, "-X", "importtime", "-m", "cinncache", "lookup", "fn_exp_add_", *options]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    heavy = {"sqlalchemy", "alembic", "networkx", "jinja2", "hyperscan", "tabulate", "pydantic"}
    assert imported & heavy == {"sqlalchemy"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["lookup"], "Missing argument"),
        (["ingest"], "Missing argument"),
        (["list", RUN, "--format", "yaml"], "--format"),
        (["summary", RUN, "--format", "JSON"], "--format"),
        (["list", RUN, "--limit", "many"], "--limit"),
        (["list", RUN, "--limit", "-1"], "--limit"),
    ],
)
def test_argument_that_is_missing_or_of_another_kind_is_refused(cli, words, message):
    assert message in cli.error(*words).splitlines()[-1]


def on_terminal(*arguments):
    """What a terminal would show."""
    leader, follower = os.openpty()
    subprocess.run(arguments, stdout=follower, stderr=follower, env=os.environ | {"NO_COLOR": ""})
    return os.read(leader, 1 << 16).decode()


def test_source_is_highlighted_on_a_terminal_only(cli):
    assert "\x1b[" in on_terminal(COMMAND, "source", "fn_exp_add_", RUN, "--shape", "S0=1")
    assert "\x1b[" not in cli("source", "fn_exp_add_", RUN).out


def test_long_ingest_shows_progress_on_a_terminal():
    with open("a.log", "wb") as log:
        log.write((RUN / "train.log").read_bytes())
        log.truncate(33 << 20)
    assert "100%" in on_terminal(COMMAND, "ingest", "a.log")


def test_samples_are_what_the_renderer_gives():
    assert {name: (SAMPLES / name).read_text() for name in rendered()} == rendered()


ENDS_WITH = """
import atexit
from cinncache import __main__, cli

def run_app():
    atexit.register(print, "cleaned up", end="")
    {}

cli.run_app = run_app
__main__.main()
"""


@pytest.mark.parametrize(
    ("ending", "status"), [("return 2", 2), ("raise KeyboardInterrupt", 130), ("raise MemoryError", 1)]
)
def test_command_ends_after_its_exit_handlers_and_their_output(ending, status):
    done = subprocess.run([sys.executable, "-c", ENDS_WITH.format(ending)], capture_output=True, check=False)
    assert (done.returncode, done.stdout) == (status, b"cleaned up")
