"""Construct records that are read at once give just what they give one by one."""

from pathlib import Path
from random import Random

import pytest

from cinncache.ingest.files import read_input
from cinncache.link.journal import replay
from cinncache.link.processes.tracker import OpenLog
from cinncache.readers.logs import blocks
from cinncache.readers.logs.discovery import Found
from cinncache.readers.logs.files import File
from cinncache.readers.records.cache import Construct
from cinncache.readers.records.walks import Walk, WalkReader
from tests import damage
from tests.groups import Style, chain, random_group
from tests.logs import Log


def read(text):
    Path("job.log").write_text(text)
    item = read_input(Found("job.log", (File("job.log"),), named=True))
    journal = [(fact, vars(origin)) for fact, origin in replay(item.journal)]
    return {"facts": journal, "sorted": item.sorted, "prints": item.prints, "problems": item.problems}


@pytest.fixture
def walked(monkeypatch):
    """Checks a text, and gives the lengths of the walks that were read at once."""

    def check(text):
        walks, read_walk = [], WalkReader.read
        with monkeypatch.context() as patch:
            patch.setattr(WalkReader, "read", lambda *given: walks.append(read_walk(*given)) or walks[-1])
            at_once = read(text)
            patch.setattr(WalkReader, "read", lambda *_: Walk(0, [], [], 0, 0))
            one_by_one = read(text)
        for part in at_once:
            assert at_once[part] == one_by_one[part], part
        return [len(walk.constructs) for walk in walks if walk.constructs]

    return check


def log_of(random, form="G3", thread=7):
    groups, log = [random_group(random) for _ in range(3)], Log(thread=thread)
    for first_id in (0, 990):
        log.program(random.choices(groups, k=8), Style(form, first_id=first_id))
    return str(log).splitlines(keepends=True)


def records(form="G3"):
    """Of a program with one group five times."""
    log = Log()
    log.program([chain("exp", "add")] * 5, Style(form, first_id=0))
    return ["\n".join(lines) + "\n" for lines in damage.records_of(str(log).splitlines())]


@pytest.mark.parametrize("form", ["G2", "G3"])
def test_each_program_of_a_clean_log_is_one_walk(walked, form):
    assert walked("".join(log_of(Random(0), form))) == [8, 8]


@pytest.mark.parametrize("seed", range(60))
def test_damaged_log(walked, monkeypatch, seed):
    random = Random(seed)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", random.choice([9000, 1 << 20]))
    logs = [log_of(random, random.choice(["G2", "G3"]), random.choice([7, 8])) for _ in range(2)]
    logs = [[line.rstrip("\n") for line in log] for log in logs]
    mixed = damage.merge(random, logs, by_line=seed % 3 == 0)
    lines = random.choice([logs[0], logs[0] + logs[1], mixed])
    for apply in random.sample(damage.DAMAGES, random.randint(0, 2)):
        lines = apply(random, lines)
    walked("\n".join([*records(), *lines]) + "\n")


@pytest.mark.parametrize("form", ["G2", "G3"])
def test_other_print_under_the_same_hash_keeps_its_own_ops(walked, form):
    parts = records(form)
    parts[3] = parts[3].replace("768", "769")
    assert walked("".join(parts)) == [5]
    digests = [fact.digest for fact, _ in read("".join(parts))["facts"] if isinstance(fact, Construct)]
    assert [digest == digests[0] for digest in digests] == [True, True, False, True, True]


@pytest.mark.parametrize("form", ["G2", "G3"])
def test_header_within_the_length_of_the_known_print_ends_the_record(walked, form):
    parts = records(form)
    first, *rest = parts[3].splitlines(keepends=True)
    parts[3] = "".join([first, rest[0], "I0610 09:00:00.000301  9 a.cc:1] other\n", *rest[1:]])
    assert sum(walked("".join(parts))) >= 4


def test_record_that_was_pasted_twice_counts_once(walked):
    parts = records()
    assert walked("".join([*parts[:4], *parts[3:]])) == [6]


def test_name_that_comes_again_later_in_a_walk_shows_a_restart(walked):
    parts = records()
    text = "".join([*parts[:4], *(part.replace("I0610", "I0611") for part in parts[1:])])
    assert walked(text) == [8]
    assert len(read(text)["sorted"].logs) == 2


@pytest.mark.parametrize("length", [29997, 29998, 29999])
def test_record_as_long_as_those_that_glog_cuts(walked, length):
    parts = records("G2")
    parts[3] = parts[3].replace("func_name: fn_", "func_name: fn_" + "x" * (length - len(parts[3])))
    assert sum(walked("".join(parts))) == 4


@pytest.mark.parametrize("where", [1, 3])
def test_message_of_another_kind_after_a_print_is_read(walked, where):
    parts = records()
    parts[where] += "terminate called without an active exception\n"
    assert sum(walked("".join(parts))) == 4
    assert len(read("".join(parts))["sorted"].incidents) == 1


def test_record_of_another_severity_is_read_by_itself(walked):
    parts = records()
    parts[3] = "F" + parts[3][1:]
    assert walked("".join(parts)) == [2, 2]


def test_longer_op_ids_leave_the_print_and_the_line_numbers_right(walked):
    parts = records()
    parts[3] = parts[3].replace("[id:", "[id:77")
    assert walked("".join(parts)) == [5]
    assert len(read("".join(parts))["prints"]) == 1


def test_earlier_record_that_was_pasted_again_counts_once(walked):
    parts = records()
    assert walked("".join([*parts[:5], parts[2], *parts[5:]])) == [6]


@pytest.mark.parametrize("again", [2, 3])
def test_any_name_that_comes_twice_in_a_walk_shows_a_restart(walked, again):
    parts = records()
    text = "".join([*parts[:4], parts[again].replace("I0610", "I0611"), parts[-1]])
    assert walked(text) == [4]
    assert len(read(text)["sorted"].logs) == 2


def test_name_that_is_wrapped_onto_the_next_line_is_read_by_itself(walked):
    parts = records("G2")
    parts[3] = parts[3].replace("func_name: fn_exp_add_", "func_name: fn_exp_\nadd_")
    assert sum(walked("".join(parts))) == 4


def test_process_remembers_a_walk_as_it_does_single_records():
    constructs = [Construct(10 * n, str(n // 2), f"fn_exp__{n}", f"group_{n}", None) for n in range(1, 6)]
    at_once, one_by_one = OpenLog(0, 7, None, 10), OpenLog(0, 7, None, 10)
    for construct in constructs:
        one_by_one.add(construct)
    at_once.add(constructs[0])
    assert at_once.add_rest(Walk(7, constructs, [b"1", b"2", b"3", b"4", b"5"], 50, 0))
    for part in ("once", "compiling", "hosts", "first_names", "batch_start"):
        assert getattr(at_once, part) == getattr(one_by_one, part), part
