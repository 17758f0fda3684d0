"""The ops that the IR dumps give, on logs that CINN's own code printed."""

import re

import pytest

import cinncache
from cinncache.readers.records import ir_dumps
from tests.conftest import real, real_text, save, truth
from tests.groups import chain
from tests.logs import Log

WRONGED, COMPILED = "fn_elementwise_mul_subtract_yield_store_", "fn_elementwise_mul_subtract_yield_store__0"
SIN_FUSION = (
    '(%0) = "cinn_op.fusion" () -> tensor<4xf32> {\n'
    '(%1) = "pd_op.sin" (%2) {} : (tensor<4xf32>) -> tensor<4xf32>\n'
    '() = "cf.yield" (%1) {} : (tensor<4xf32>) -> \n'
    "}\n"
)


def dump(text, title):
    """The first dump under this banner, with the banner."""
    return re.search(rf"(?ms)^=+-+=+\n +IRPrinting on builtin.module {title}[^\n]*\n.*?^}}\n", text)[0]


def without_prints(text):
    """As if every group's own record had been cut after its heading."""
    return re.sub(r"(?m)(func_name: \w+\n)(?:(?:[(%]|Input is|Output is).*\n|\n)+", r"\1", text)


@pytest.mark.parametrize("prefix", ["", "67: ", "2025-02-03 04:05:06 "])
@pytest.mark.parametrize("name", ["c/collide_acc", "c/collide_ir"])
def test_wrong_hit_is_found_although_no_record_prints_it(cli, name, prefix):
    save("a.log", "".join(prefix + line for line in real_text(name).splitlines(True)))
    (finding,) = cli.json("audit", "a.log", status=1)["findings"]
    assert finding["kind"] == "collision"
    assert finding["hash"] == truth(name)[0]["hash"]
    assert finding["details"] == ["op 1 pd_op.subtract: operand 1: input 1 -> input 0"]


def test_lookup_shows_the_wronged_groups_own_ops():
    build = cinncache.read(real("c/collide_acc"))
    wronged, compiled = (build.lookup(name, ops=True) for name in (WRONGED, COMPILED))
    assert "op 1: pd_op.subtract(op 0, input 0) -> f32[8, 8]" in wronged.listings[0]
    assert "op 1: pd_op.subtract(op 0, input 1) -> f32[8, 8]" in compiled.listings[0]
    assert WRONGED in wronged.hints[0]
    assert COMPILED not in compiled.hints[0]


def test_nobody_is_called_wronged_if_the_compiled_group_is_unknown():
    build = cinncache.read(save("a.log", without_prints(real_text("c/collide_acc"))))
    (finding,) = build.audit().findings
    assert "does not show which" in finding.message
    assert build.entries()[0].fingerprint is None


@pytest.mark.parametrize(
    "name", ["b/llama_acc", "b/control_glogv1", "c/llama_acc", "c/resnet_acc", "c/control_acc"]
)
def test_group_whose_record_is_cut_gets_its_ops(name):
    whole, cut = cinncache.read(real(name)), cinncache.read(save("a.log", without_prints(real_text(name))))
    assert cut.warnings
    assert [entry.ops for entry in cut.entries()] == [entry.ops for entry in whole.entries()]
    assert cut.audit().findings == []
    assert not cinncache.diff(whole, cut).differs
    if name.startswith("c/"):  # a region has no symbols, so it gives the true fingerprint or none
        pairs = zip(cut.entries(), whole.entries(), strict=True)
        assert all(entry.fingerprint in (None, original.fingerprint) for entry, original in pairs)


def test_other_passes_dumps_are_not_parsed(monkeypatch):
    parsed, read_ops = [], ir_dumps._read_ops
    monkeypatch.setattr(ir_dumps, "_read_ops", lambda *arguments: parsed.append(1) or read_ops(*arguments))
    cinncache.read(real("c/llama_acc"))
    assert real_text("c/llama_acc").count("IRPrinting") > 400
    assert 4 <= len(parsed) <= 6


@pytest.mark.parametrize("title", ["before lower_cinn", "after accuracy_check", "before accuracy_check"])
@pytest.mark.parametrize("banner", [True, False])
def test_pasted_dump_lists_its_groups(title, banner):
    text = dump(real_text("c/resnet_acc"), title)
    build = cinncache.read(save("ir.txt", text if banner else text[text.index("\n{") :]))
    expected = [
        (None, None, "seen", group["ops"]) for group in truth("c/resnet_acc") if group["program"] == 1
    ]
    assert [(e.hash, e.host_function, e.state, e.ops) for e in build.entries()] == expected


def test_dumps_alone_show_a_collision(cli):
    text = re.sub(r"(?m)^(?:I\d{4} |FusionInfo|Input is|Output is|[(%]).*\n", "", real_text("c/collide_ir"))
    assert [item["kind"] for item in cli.json("audit", save("a.log", text), status=1)["findings"]] == [
        "collision"
    ]


def test_dumps_without_banners_are_joined_by_their_order(cli):
    text = real_text("c/collide_ir")
    before, after = (dump(text, f"{when} lower_cinn").partition("===\n{")[2] for when in ("before", "after"))
    save(
        "a.log",
        f"Program before lowering: \n{{{before}{real_text('c/collide')}IR before lowering = {{{after}",
    )
    assert [item["kind"] for item in cli.json("audit", "a.log", status=1)["findings"]] == ["collision"]


def test_op_that_a_debug_record_prints_alone_is_no_group(cli):
    alone = f"DimUsage || Value: 0x1, {SIN_FUSION}"
    answer = cli.json("summary", save("a.log", alone + real_text("b/collide")))
    assert answer["entries"] == 1
    assert answer["warnings"] == []


@pytest.mark.parametrize(("later", "is_entry"), [("batch", False), ("insert", False), ("nothing", True)])
def test_region_is_no_entry_of_its_own_once_its_program_was_compiled(cli, later, is_entry):
    log = Log()
    log.program([chain("exp")])
    log.say(f"Program before lowering: \n{{\n{SIN_FUSION}}}\n")
    count, construct, batch, insert, dumped = log.records
    rest = {"batch": dumped + batch, "insert": batch + dumped + insert, "nothing": batch + insert + dumped}
    save("a.log", count + construct + rest[later])
    assert any(entry["state"] == "seen" for entry in cli.json("list", "a.log")["entries"]) == is_entry
