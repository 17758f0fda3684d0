from random import Random

import pytest

from cinncache.readers.logs.hits import find_hits


@pytest.mark.parametrize("seed", range(40))
def test_each_hit_has_the_number_of_its_line(seed):
    random = Random(seed)
    words = [b"needle", b"\n", b"\n", b"\xff", b"x" * random.randrange(200)]
    block = b"".join(random.choices(words, k=random.randrange(1, 40)))
    hits = find_hits((b"needle",), block, 0, len(block))
    assert hits.lines == [block.count(b"\n", 0, position) for position in hits.positions]
    lines = block.splitlines()
    assert set(hits.lines) == {number for number, line in enumerate(lines) if b"needle" in line}
    assert hits.line_count == len(lines)


def test_search_of_a_part_counts_from_its_first_line():
    block = b"needle\nhay\nneedle\nneedle\n"
    hits = find_hits((b"needle",), block, 7, 18)
    assert (hits.positions, hits.lines, hits.line_count, hits.end) == ([17], [1], 2, 18)
