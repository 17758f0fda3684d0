"""From a header's time to seconds, and from a line of a joined text to a file."""

import pytest

from cinncache.link.cache.process import seconds_between
from cinncache.model.links import Stretch, place_of


@pytest.mark.parametrize(
    ("start", "end", "seconds"),
    [
        ("0610 09:10:20.000000", "0610 10:30:25.500000", 4805.5),
        ("0630 23:59:58.000000", "0701 00:00:01.000000", 3),
        ("0610 09:00:00.000000", "0610 09:00:00.000000", 0),
        ("0610 09:00:01.000000", "0610 09:00:00.000000", None),
        ("0610 09:00:00.000000", "0611 09:00:00.000000", None),
    ],
)
def test_seconds_between_two_headers(start, end, seconds):
    assert seconds_between(start, end) == seconds


@pytest.mark.parametrize(("line", "place"), [(2, ("log", 2)), (4, ("a", 11)), (9, ("b", 5)), (20, ("c", 1))])
def test_line_of_a_joined_text(line, place):
    assert place_of([Stretch(3, "a", 10), Stretch(5, "b", 1), Stretch(20, "c", 1)], "log", line) == place
