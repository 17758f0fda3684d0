import json
import os
from pathlib import Path

import networkx as nx
import pytest

import cinncache
from tests.conftest import SAMPLES, real, save

RUN = SAMPLES / "failed-check"


def assert_attributes(result, document):
    """Each key of the JSON is an attribute of the result, with that value."""
    if isinstance(document, dict):
        for key, value in document.items():
            assert_attributes(result[key] if isinstance(result, dict) else getattr(result, key), value)
    elif isinstance(document, list):
        assert len(result) == len(document)
        for pair in zip(result, document, strict=True):
            assert_attributes(*pair)
    else:
        assert result == document


@pytest.mark.parametrize(
    ("words", "ask"),
    [
        (["lookup", "fn_exp_add__0", "--ops"], lambda build: build.lookup("fn_exp_add__0", ops=True)),
        (["accuracy"], lambda build: build.accuracy()),
        (["summary"], lambda build: build.summary()),
        (["list"], lambda build: build.entries()),
        (["misses"], lambda build: build.misses()),
        (["audit"], lambda build: build.audit()),
        (["top"], lambda build: build.top()),
        (["trace"], lambda build: build.trace()),
        (["trace", "--op", "gather"], lambda build: build.trace(op="gather")),
        (["source", "fn_exp_add_", "--shape", "S0=1"], lambda build: build.source("fn_exp_add_", {"S0": 1})),
        (["diff", "b", str(RUN)], lambda build: cinncache.diff(build, cinncache.read(RUN))),
        (["builds"], lambda build: cinncache.Catalog().builds()),
        (["decode", "fn_a__COND_true__kernel"], lambda build: cinncache.decode("fn_a__COND_true__kernel")),
    ],
    ids=lambda value: " ".join(value[:2]) if isinstance(value, list) else "",
)
def test_result_has_the_names_and_values_of_the_json_and_nothing_prints(cli, capsysbinary, words, ask):
    with cinncache.Catalog() as catalog:
        catalog.ingest(RUN, SAMPLES / "executor", real("c/collide_acc"), build="b")
        result = ask(catalog.build("b"))
    assert capsysbinary.readouterr() == (b"", b"")
    assert_attributes(result, json.loads(cli(*words, "--format", "json").out))


def test_only_what_is_meant_to_stay_is_exported():
    assert sorted(cinncache.__all__) == ["Build", "Catalog", "Error", "__version__", "decode", "diff", "read"]
    assert (Path(cinncache.__file__).parent / "py.typed").exists()


def test_several_paths_make_one_build_that_is_stored_nowhere():
    build = cinncache.read(RUN / "train.log", str(RUN / "kernels.cu"))
    assert len(build.lookup("fn_exp_add__0").matches[0].kernels) == 2
    assert os.listdir() == []


def test_graph_has_the_links_that_accuracy_reads():
    build = cinncache.read(RUN)
    graph = build.graph(around="fn_exp_add__0")
    assert isinstance(graph, nx.DiGraph)
    path = nx.dag_longest_path(graph)
    assert [graph.nodes[node]["kind"] for node in path] == ["check", "group", "entry", "host", "kernel"]
    lines = {item for edge in nx.utils.pairwise(path[1:4]) for item in graph.edges[edge]["evidence"]}
    assert lines == set(build.accuracy().failures[0].matches[0].evidence)


@pytest.mark.parametrize(
    "fail",
    [
        lambda: cinncache.read(),
        lambda: cinncache.read("absent.log"),
        lambda: cinncache.read(save("notes.txt", "hello")),
        lambda: cinncache.read(real("b/collide")).top(),
        lambda: cinncache.read(RUN).source("fn_exp_add_", {"S0": -1}),
        lambda: cinncache.read(RUN).report("no/such/folder/r.html"),
        lambda: cinncache.Catalog().build("absent"),
        lambda: cinncache.Catalog().forget("absent"),
        lambda: cinncache.Catalog(save("notes.txt", "hello")).builds(),
        lambda: cinncache.Catalog().ingest(real("full_c/llama"), strict=True),
        lambda: cinncache.decode("hello"),
    ],
    ids=range(11),
)
def test_what_makes_a_command_exit_2_raises_our_error(fail):
    with pytest.raises(cinncache.Error) as caught:
        fail()
    assert str(caught.value) == caught.value.message
    assert all(isinstance(hint, str) for hint in caught.value.hints)
    assert not os.path.exists("cinncache.db")


def test_open_catalog_holds_no_lock_and_sees_later_changes(cli):
    with cinncache.Catalog("cinncache.db") as catalog:
        catalog.ingest(RUN, build="b")
        build = catalog.build("b")
        assert build.summary().entries == 4
        assert cli("ingest", real("b/collide"), "--build", "b", "--replace").status == 0
        assert build.summary().entries == 1
        catalog.forget("b")
        with pytest.raises(cinncache.Error, match="not a stored build"):
            build.summary()


def test_changing_a_result_changes_no_later_answer():
    build = cinncache.read(RUN)
    build.entries()[0].kernels.clear()
    assert len(build.entries()[0].kernels) == 2
