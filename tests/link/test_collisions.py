"""Which groups of one hash count as computing something else."""

import pytest

from cinncache.ir.outlines import outlines_of
from cinncache.link.cache.process import compare_groups
from cinncache.link.damage import Prints
from cinncache.model.entries import Entry, Group
from cinncache.model.links import Evidence, Link
from tests.conftest import save

T = "tensor<8xf32>"
OPS = f'(%1) = "pd_op.exp" (%0) {{}} : ({T}) -> {T}\n(%2) = "pd_op.sin" (%1) {{}} : ({T}) -> {T}\n'


def log_with_outputs(*outputs):
    header = (
        "I0610 09:00:00.00010{} 7 pir_compiler.cc:1] Construct FusionInfo: FusionInfo - 1234567 for group: "
    )
    names = ["fn_exp_sin_", "fn_exp_sin__0"]
    return "".join(
        f"{header.format(number)}Group id: group_, func_name: {name}\n"
        f"Input is 1\n%0 \n{OPS}Output is 2\n{own} \n"
        for number, (name, own) in enumerate(zip(names, outputs, strict=True))
    )


@pytest.mark.parametrize(("second", "collides"), [("%1 %2", False), ("%2 %1", True)])
def test_same_outputs_in_another_order_are_a_collision(cli, second, collides):
    (match,) = cli.json("lookup", "1234567", save("a.log", log_with_outputs("%1 %2", second)))["matches"]
    assert match["collision"] == collides


def test_audit_names_the_order_of_the_outputs(cli):
    findings = cli.json("audit", save("a.log", log_with_outputs("%1 %2", "%2 %1")), status=1)["findings"]
    assert [f["details"] for f in findings if f["kind"] == "collision"] == [
        ["outputs: op 0, op 1 -> op 1, op 0"]
    ]


def print_with(operand, *, region=False):
    """`exp(in0)`, and then `sin` of that or of the input."""
    ops = OPS.replace('sin" (%1)', f'sin" ({operand})')
    if region:
        return f'{ops}() = "cf.yield" (%1, %2) {{}} : ({T}, {T}) ->'
    return f"Input is 1\n%0 \n{ops}Output is 2\n%1 %2 "


@pytest.mark.parametrize(
    ("regions", "differ"),
    [
        ([print_with("%1", region=True), print_with("%0", region=True)], [False, True]),
        ([print_with("%0", region=True)], [True]),
        (
            [print_with("%1", region=True), print_with("%1", region=True).replace("%1, %2", "%2, %1")],
            [False, True],
        ),
    ],
)
def test_region_of_a_cache_hit_is_compared_with_the_compiled_group(regions, differ):
    link = Link("exact", [Evidence("log", 1, "region")])
    prints = Prints(outlines_of({text: text for text in [print_with("%1"), *regions]}))
    served = [Group(None, link, has_record=False, region=text) for text in regions]
    entry = Entry("p", "1", "fn_", "compiled", link, outline=prints.get(print_with("%1")), served=served)
    compare_groups(entry, prints)
    assert [group.differs for group in served] == differ


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 2, 1), (2, 1, 3), (2, 3, 1)])
def test_entry_of_broadcast_leaves_has_the_ops_of_the_first_leaf(cli, order):
    log = "".join(
        f"I0610 09:00:00.00010{leaf} 7 compilation_task.cc:1] Begin to lowering group: Group id: g, "
        f"func_name: fn_exp_sin__1234567890123456789_cloned_{leaf}\n"
        f"{print_with('%1').replace('8x', f'{leaf}x')}\n"
        for leaf in order
    )
    (entry,) = cli.json("list", save("a.log", log))["entries"]
    assert entry["description"].endswith("f32[1]")
