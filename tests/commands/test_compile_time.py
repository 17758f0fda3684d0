"""`top --compile`, and what `misses` makes of it."""

import pytest

from cinncache.link.cache.process import seconds_between
from tests.conftest import DATA, SAMPLES, real, save
from tests.groups import chain
from tests.logs import Log


def timed(groups, *work):
    """The work comes between the walk and the Inserts."""
    log = Log()
    log.program(groups)
    inserts = [record for record in log.records if "Insert" in record]
    del log.records[-len(inserts) :]
    for step in work:
        log.work(*step)
    return save("a.log", f"{log}{''.join(inserts)}")


def times(answer):
    return [(entry["host_function"], entry["compile_seconds"]) for entry in answer["entries"]]


def test_threads_overlap_and_a_program_with_no_line_takes_its_time_from_them(cli):
    work = [("Begin fn_exp_", 5, 10), ("Begin fn_sin_", 6, 11), ("End", 6, 12.5), ("End", 5, 14)]
    answer = cli.json("top", "--compile", timed([chain("exp"), chain("sin")], *work))
    assert times(answer) == [("fn_exp_", 4), ("fn_sin_", 1.5)]
    assert answer["compile_seconds"] == 4


def test_lost_end_gives_no_time_and_not_the_next_groups(cli):
    work = [("Begin fn_exp_", 5, 10), ("Begin fn_sin_", 5, 11), ("End", 5, 14)]
    answer = cli.json("top", "--compile", timed([chain("exp"), chain("sin")], *work))
    assert times(answer) == [("fn_sin_", 3)]
    assert answer["compile_seconds"] is None


def test_run_may_cross_midnight(cli):
    answer = cli.json("top", "--compile", DATA / "errors" / "midnight.log")
    assert [seconds for _, seconds in times(answer)] == [5.4, 3.1, 1.3]


@pytest.mark.parametrize(
    ("start", "end", "seconds"),
    [
        ("1231 23:59:59.000000", "0101 00:00:01.500000", 2.5),
        ("20240228 23:59:59.000000", "20240229 00:00:00.000000", 1),
        ("1025 02:59:59.000000", "1025 02:00:01.000000", None),
    ],
)
def test_new_year_leap_day_and_a_clock_that_was_set_back(start, end, seconds):
    assert seconds_between(start, end) == seconds


def test_broadcast_leaves_share_one_end(cli):
    answer = cli.json("top", "--compile", real("full_b/broadcast"))
    ((_, seconds),) = times(answer)
    assert abs(seconds - answer["programs"][0]["compile_seconds"]) < 1.5 < seconds


def test_misses_are_sorted_by_what_they_cost(cli):
    answer = cli.json("misses", SAMPLES / "transformer")
    own = [miss["entry"]["compile_seconds"] for miss in answer["misses"]]
    assert own == sorted(own, reverse=True)
    assert list(answer["causes"]) == ["bookkeeping", "wiring", "attribute"]
    assert sum(answer["seconds"].values()) == pytest.approx(sum(own), abs=0.01)


def test_without_the_records_the_time_is_unknown(cli):
    assert "how long" in cli.error("top", "--compile", SAMPLES / "failed-check")


def test_entry_of_many_leaves_says_so(cli):
    assert "27 broadcast leaves" in cli("top", "--compile", real("full_b/broadcast")).out
    assert "leaves" not in cli("top", "--compile", real("full_b/control")).out
