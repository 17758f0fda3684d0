"""What makes two groups the same computation, and what does not."""

import pytest

from cinncache.ir.outlines import outline_of

T = "tensor<8xf32>"


def fingerprint(*lines):
    return outline_of("", "\n".join(lines)).fingerprint


def test_an_ops_second_result_is_not_its_first():
    def using(value):
        return fingerprint(
            f'(%1, %2) = "cinn_op.split" (%0) {{}} : (tensor<16xf32>) -> {T}, {T}',
            f'(%3) = "pd_op.exp" ({value}) {{}} : ({T}) -> {T}',
            f'(%4) = "cinn_op.yield_store" (%3) {{}} : ({T}) -> {T}',
        )

    assert using("%1") != using("%2")


@pytest.mark.parametrize(
    ("function", "commutes"),
    [("Add", True), ("Mul", True), ("Max", True), ("Min", True), ("Broadcast", True), ("Div", False)],
)
def test_order_of_a_dims_terms_matters_only_where_they_do_not_commute(function, commutes):
    def with_terms(terms):
        types = "(tensor<-1x-1xf32>) -> tensor<-1xf32>"
        shapes = f"{{<shape[S0, S1], data[NULL]>}} -> {{<shape[{function}({terms})], data[NULL]>}}"
        return fingerprint(f'(%1) = "cinn_op.reshape" (%0) {{}} : {types} {shapes}')

    assert (with_terms("S0, S1") == with_terms("S1, S0")) == commutes
