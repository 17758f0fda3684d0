"""Which groups of one hash count as computing something else."""

import pytest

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
