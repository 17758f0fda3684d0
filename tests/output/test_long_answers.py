"""`--limit`, long lists and long names."""

import re
import shlex

import pytest

from cinncache.cli import COMMANDS
from tests.conftest import SAMPLES, real, save
from tests.groups import chain
from tests.logs import Log, module

TRANSFORMER = SAMPLES / "transformer"


def test_help_starts_with_the_three_commands_that_most_people_need(cli):
    listed = re.findall(r"(?m)^  ([a-z]+)  ", cli("--help").out)
    assert listed[:3] == ["run", "check", "lookup"]
    assert sorted(listed) == sorted(COMMANDS)


@pytest.mark.parametrize(
    ("words", "key"),
    [
        (["list", TRANSFORMER], "entries"),
        (["misses", TRANSFORMER], "misses"),
        (["top", "--compile", TRANSFORMER], "entries"),
        (["top", SAMPLES / "failed-check"], "entries"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_limit_keeps_the_first_and_changes_no_total(cli, words, key):
    whole, cut = cli.json(*words), cli.json(*words, "--limit", 2)
    more = len(whole[key]) - 2
    assert cut == whole | {key: whole[key][:2], "more": more}
    assert whole["more"] == 0 < more
    text, all_text = cli(*words, "--limit", 2).out, cli(*words, "--limit", 0).out
    assert f"And {more} more" in text
    assert "--limit 0" not in all_text
    assert words[0] == "list" or text.split("\n")[0] == all_text.split("\n")[0]
    assert cli(*words, "--limit", -1).status == 2


def test_text_has_a_page_and_other_formats_have_all(cli):
    count = len(cli.json("list", real("b/resnet50"))["entries"])
    assert f"And {count - 50} more entries; --limit 0 shows all." in cli("list", real("b/resnet50")).out
    assert len(cli("list", real("b/resnet50"), "--format", "csv").out.splitlines()) == count + 1


def test_csv_of_list_has_the_times(cli):
    header, first, *_ = cli("list", SAMPLES / "failed-check", "--format", "csv").out.splitlines()
    entry = cli.json("list", SAMPLES / "failed-check")["entries"][0]
    assert header.endswith(",compile_seconds,launches,total_ns")
    assert first.endswith(f",,{entry['launches']},{entry['total_ns']}")


@pytest.fixture
def long_names():
    log = Log()
    served = log.program([chain(*["rsqrt", "tanh"] * 30, dims=(8,))] * 2)
    log.fail(served[1].name)
    save("run/a.log", log), save("run/a.cu", module(served[0].host))
    return served


@pytest.mark.parametrize("command", ["lookup", "accuracy", "errors"])
def test_long_name_stands_whole_once_and_it_is_that_of_the_kernel_that_ran(cli, long_names, command):
    key = [long_names[1].name] if command == "lookup" else []
    assert re.findall(r"fn_\w{101,}", cli(command, *key, "run").out) == [long_names[0].host]


def test_shortened_name_is_a_key(cli, long_names):
    text = cli("accuracy", "run").out
    for name in re.findall(r"fn_\w+\.\.\.\w+", text):
        (match,) = cli.json("lookup", name, "run")["matches"]
        assert (match["host_function"], match["certainty"]) == (long_names[0].host, "exact")
    command = re.search(r"repro: cinncache (.*)", text)[1]
    assert "..." in command
    assert cli(*shlex.split(command)).status == 0


def test_shortened_name_that_fits_two_is_a_candidate_and_is_in_no_command(cli):
    log = Log()
    served = log.program([chain(*["tanh"] * 12, op, *["tanh"] * 12, dims=(8,)) for op in ("exp", "sin")])
    log.fail(served[0].name)
    key = f"{served[0].name[:32]}...{served[0].name[-32:]}"
    assert [m["certainty"] for m in cli.json("lookup", key, save("a.log", log))["matches"]] == [
        "candidate"
    ] * 2
    assert served[0].name in cli.json("accuracy", "a.log", status=1)["failures"][0]["repro"]
