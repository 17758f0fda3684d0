"""On logs that CINN's own code printed, against the truth that was recorded beside them."""

import re

import pytest

import cinncache
from tests.conftest import REAL_LOGS, real, real_text, save, truth


def with_dump(name):
    return cinncache.read(*(path for path in (real(name), real(f"{name}.cu")) if path.exists()))


@pytest.mark.parametrize("name", REAL_LOGS)
def test_every_entry_is_true_and_a_healthy_log_gives_no_warning(name):
    build, groups = with_dump(name), truth(name)
    assert build.warnings == []
    found = {(entry.hash, entry.host_function, tuple(entry.ops)) for entry in build.entries()}
    assert found == {(group["hash"], group["host"], tuple(group["ops"])) for group in groups}
    assert build.summary().groups == len(groups)
    assert build.summary().hits == len(groups) - len(found)
    for group in groups[:: len(groups) // 10 + 1]:
        answers = {match.host_function: match.certainty for match in build.lookup(group["name"]).matches}
        is_named = name.startswith(("b", "full_b")) or (name.endswith("_acc") and group["outputs"])
        assert answers == {group["host"]: "exact"} if is_named else answers[group["host"]] == "candidate"
    expected = {"collide_off": ["would-collide"]}.get(
        name.split("/")[1], ["collision"] if "collide" in name else []
    )
    result = build.check()
    found = result.problems if "collisions" in result.unchecked else build.audit().findings
    assert [item.kind for item in found] == ([] if name == "c/collide" else expected)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("b/transformer", "b/transformer_run2"),
        ("c/transformer", "c/transformer_run2"),
        ("full_b/llama", "full_b/llama_run2"),
        ("b/resnet50", "b_g3/resnet50"),
        ("b_g3/transformer", "b/transformer"),
        ("b/transformer_off", "c/transformer"),
        ("b/resnet", "c/resnet_acc"),
    ],
)
def test_one_model_does_not_differ_from_itself(old, new):
    result = cinncache.diff(with_dump(old), with_dump(new))
    assert result.same > 5
    assert not result.differs


def test_code_of_two_runs_is_the_same_although_its_outputs_are_shuffled(cli):
    dumps = [real(f"full_b/{name}.cu") for name in ("llama", "llama_run2")]
    assert cli.json("diff", *dumps)["same"] > 15


def test_marked_output_that_is_not_stated_is_a_change(cli):
    stated = real_text("b_g3/control")
    lost, count = re.subn(
        r"(-> \{[^\n]*\n)Output is 2\n(%\d+) %\d+ \n", r"\1Output is 1\n\2 \n", stated, count=1
    )
    (change,) = cli.json("diff", real("full_b/control"), save("a.log", lost), status=1)["changed"]
    assert count == 1
    assert change["kinds"] == ["wiring"]


def test_recompile_for_the_order_of_outputs(cli):
    answer = cli.json("misses", real("b_g3/transformer"))
    assert answer["causes"]["output-order"] == 2
    assert "2 of 38 compilations differed only in the order of their outputs" in answer["savings"][1]


def test_print_that_hides_its_outputs_is_given_no_wrong_cause(cli):
    def identical(name):
        return [
            m["details"][0] for m in cli.json("misses", real(name))["misses"] if m["kinds"] == ["identical"]
        ]

    (shuffled,), (rounded,) = identical("b/transformer"), identical("b/floats")
    assert "their order" in shuffled
    assert "digits" not in shuffled
    assert "digits" in rounded
    assert "likely" not in rounded


def test_no_dynamic_dim_is_advised_for_channel_counts(cli):
    answer = cli.json("misses", real("b/resnet50"))
    assert answer["causes"]["shape"] > 20
    assert not any("dynamic" in saving for saving in answer["savings"])


def test_only_the_fingerprint_is_a_key_when_outputs_are_shuffled():
    build = cinncache.read(real("b_g3/transformer"))
    shuffled = [entry for entry in build.entries() if entry.outline.ordered != entry.fingerprint]
    assert shuffled
    for entry in shuffled:
        assert entry.hash in [match.hash for match in build.lookup(entry.fingerprint).matches]
        assert build.lookup(entry.outline.ordered).matches == []


def test_list_describes_each_entry_without_cutting_anything(cli):
    lines = cli("list", real("b/resnet50")).out.split("\n")
    assert re.fullmatch(r"11246620282269283262 +4 +27 +batch_norm, relu +f32\[8, 512, 7, 7\]", lines[6])
    assert not any("..." in line or len(line) > 100 for line in lines)


def test_origins_and_layers(cli):
    (match,) = cli.json("lookup", "4368919616700300298", real("b/resnet50"))["matches"]
    assert match["origins"] == ["pd_op.batch_norm_", "pd_op.relu"]
    assert match["layers"] == ["/Sequential_2/BottleneckBlock_4/"]
    assert (
        match["description"]
        == "batch_norm, relu, add: 28 ops on f32[8, 1024, 14, 14], near BottleneckBlock_4"
    )


def test_lookup_prints_kernel_names_and_ops_as_diff_numbers_them(cli):
    text = cli("lookup", "fn_exp_subtract_yield_store_", real("full_b/control"), "--ops").out
    names = set(re.findall(r"fn_exp_subtract\w*_kernel\b", real_text("full_b/control.cu")))
    assert names
    assert all(f"kernel      {name}\n" in text for name in names)
    assert "op 1        pd_op.subtract(op 0, input 0) -> f32[S0, 8]\n  outputs     op 1\n" in text


def test_grid_and_block_come_from_the_host_module(cli):
    question = ("source", "fn_exp_subtract_yield_store_", real("full_b/control"), "--shape", "S0=200")
    (kernel,) = cli.json(*question)["kernels"]
    assert kernel["grid"] == ["S0*8//4096 + 1", "1", "1"]
    assert kernel["block"] == ["1024", "1", "1"]
    assert "= (1, 1, 1), block (1024, 1, 1)" in cli(*question).out


@pytest.mark.parametrize("prefix", ["", "|| 630: "])
def test_pasted_host_function_is_enough_for_a_shape(cli, prefix):
    host = "fn_exp_subtract_yield_store_"
    text = re.search(rf"(?ms)^function {host} \(kernel_args.*?^}}\n", real_text("full_b/control"))[0]
    save("host.txt", "".join(prefix + line for line in text.splitlines(True)))
    for size in (1, 200, 10**6):
        pasted, logged = (
            cli.json("source", host, path, "--shape", f"S0={size}")["kernels"]
            for path in ("host.txt", real("full_b/control"))
        )
        assert pasted == [logged[0] | {"source": None, "symbols": {}}]
    assert cli("source", host, "host.txt", "--shape", "S0=0").status == 1
    assert "is incomplete" in cli.error(
        "source", host, save("cut.txt", text[: text.rindex("if (")]), "--shape", "S0=1"
    )


def test_no_broadcast_leaf_is_called_launched(cli):
    shape = ",".join(f"S{n}=4" for n in range(5))
    text = cli("source", truth("full_b/broadcast")[0]["host"], real("full_b/broadcast"), "--shape", shape).out
    assert text.count("this leaf's kernel") == 27
    assert "launched" not in text
    assert "Only one of its broadcast leaves runs" in text


def test_module_that_glog_cut_warns_until_the_dump_joins(cli):
    assert len(cli.json("ingest", real("full_c/llama"), "--build", "b")["warnings"]) == 1
    assert cli.json("ingest", real("full_c/llama.cu"), "--build", "b")["warnings"] == []


@pytest.mark.parametrize("name", ["c/resnet_acc", "full_c/control_acc", "b/control_acc"])
def test_no_hint_names_a_setting_that_was_on(cli, name):
    cli("ingest", real(name))
    unchecked = [group["name"] for group in truth(name) if not group["outputs"]]
    questions = [
        ["summary"],
        ["list"],
        ["audit"],
        ["misses"],
        ["accuracy"],
        ["trace"],
        ["top"],
        ["source", "123456"],
    ]
    outcomes = [cli(*words) for words in questions + [["lookup", key] for key in unchecked]]
    said = "".join(outcome.out + outcome.err for outcome in outcomes)
    assert "hint" in said
    assert not re.search("FLAGS_print_ir|cinn_accuracy_check|compil\\*", said)
