from concurrent.futures import ThreadPoolExecutor

import pytest

from cinncache.ingest import outliner
from cinncache.ingest.outliner import Outliner
from cinncache.ir.outlines import Unparsed, outlines_of
from cinncache.readers.facts import Notes

OP = '(%1) = "pd_op.exp" (%0) {{}} : (tensor<{0}xf32>) -> tensor<{0}xf32>'


def _prints(texts):
    notes = Notes()
    for text in texts:
        notes.keep_print(text.encode())
    return notes.prints


@pytest.mark.parametrize("has_pool", [False, True])
def test_each_print_is_outlined_once_for_all_inputs(monkeypatch, has_pool):
    seen = []
    monkeypatch.setattr(outliner, "outlines_of", lambda texts: seen.extend(texts) or outlines_of(texts))
    first, second = (_prints(map(OP.format, sizes)) for sizes in (range(170), range(100, 230)))
    with ThreadPoolExecutor(1) as pool:
        shared = Outliner(pool if has_pool else None)
        for digest, packed in first.items():
            shared.add(digest, packed)
        shapes = [[o.main_shape for o in shared.outline(prints).values()] for prints in (first, second)]
    assert shapes == [[f"f32[{size}]" for size in sizes] for sizes in (range(170), range(100, 230))]
    assert sorted(seen) == sorted(first | second)


def test_print_with_a_fault_leaves_the_others_of_its_batch_whole():
    bad_dim = (
        OP.format(3).replace("pd_op.exp", "cinn_op.generate_shape").replace("{}", "{output_dim_exprs:[[]]}")
    )
    prints = _prints([OP.format(1), "(%1) = cut", bad_dim, OP.format(2)])
    outlines = Outliner().outline(prints).values()
    assert [o.reason if isinstance(o, Unparsed) else o.main_shape for o in outlines] == [
        "f32[1]",
        "cut, or not an op: '(%1) = cut'",
        "'' has no operands",
        "f32[2]",
    ]
