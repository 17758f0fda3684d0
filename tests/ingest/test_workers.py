import os
from contextlib import nullcontext

import pytest

import cinncache
from cinncache.ingest import workers
from cinncache.ingest.reading import read_paths
from cinncache.ingest.searcher import Searcher
from cinncache.readers.logs.discovery import Found
from cinncache.readers.logs.files import File
from cinncache.readers.scan import search_block
from tests.conftest import SAMPLES, save
from tests.groups import chain
from tests.logs import Log


def test_number_of_workers_follows_the_cores_that_may_be_used_and_not_the_machine(monkeypatch):
    pools, read_in_pool = [], workers._read_in_pool
    monkeypatch.setattr(workers, "_WORTH_A_POOL_BYTES", 0)
    monkeypatch.setattr(
        workers, "_read_in_pool", lambda *given: pools.append(given[1]) or read_in_pool(*given)
    )
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0}, raising=False)
    cinncache.read(SAMPLES / "ranks")
    assert pools == []
    cinncache.read(SAMPLES / "ranks", jobs=2)
    assert pools == [2]


def test_large_file_that_a_second_process_searches_gives_the_same_build(monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_A_POOL_BYTES", 0)
    started, close_sender = [], Searcher.close_sender
    monkeypatch.setattr(Searcher, "close_sender", lambda self: started.append(1) or close_sender(self))
    path = SAMPLES / "executor" / "gather-fail.log"
    assert repr(cinncache.read(path, jobs=2).trace()) == repr(cinncache.read(path, jobs=1).trace())
    assert started == [1]


def _searched(path):
    searcher = Searcher(Found(str(path), (File(str(path)),), named=True))
    searcher.run()
    searcher.close_sender()
    return searcher


def test_hits_of_a_block_come_from_the_searching_process(monkeypatch):
    block = (SAMPLES / "wrong-hit.log").read_bytes()
    expected, searcher = search_block(block, 0), _searched(SAMPLES / "wrong-hit.log")
    monkeypatch.setattr("cinncache.ingest.searcher.search_block", None)
    assert searcher.hits_in(block, 0) == expected


def test_block_that_changed_or_was_added_after_the_search_is_searched_again():
    searcher, other = _searched(SAMPLES / "wrong-hit.log"), (SAMPLES / "crash.log").read_bytes()
    assert [searcher.hits_in(other, 0), searcher.hits_in(other, 0)] == [search_block(other, 0)] * 2


def _many_prints(path="job.log", first_size=8, thread=100):
    log = Log(thread=thread)
    log.program([chain("exp", "add", dims=("S0", first_size + number % 120)) for number in range(240)])
    return save(path, str(log))


def test_prints_that_a_worker_parsed_give_the_same_entries(monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_A_POOL_BYTES", 0)
    path = _many_prints()
    with_a_worker, here = (cinncache.read(path, jobs=jobs) for jobs in (2, 1))
    assert with_a_worker.entries().to_dict() == here.entries().to_dict()
    assert len({entry.fingerprint for entry in with_a_worker.entries()}) == 120


def test_prints_of_files_that_workers_read_give_the_same_entries(monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_A_POOL_BYTES", 0)
    for rank in range(3):
        _many_prints(f"ranks/workerlog.{rank}", first_size=8 + 70 * rank, thread=100 + rank)
    in_workers, here = (cinncache.read("ranks", jobs=jobs) for jobs in (2, 1))
    assert in_workers.entries().to_dict() == here.entries().to_dict()
    assert len({entry.fingerprint for entry in in_workers.entries()}) == 260


@pytest.mark.parametrize("rank_count", [1, 3])
def test_progress_counts_each_byte_once_whichever_process_reads_it(monkeypatch, rank_count):
    monkeypatch.setattr(workers, "_WORTH_A_POOL_BYTES", 0)
    paths = [_many_prints(f"workerlog.{rank}", thread=100 + rank) for rank in range(rank_count)]
    steps = []
    read_paths(paths, jobs=2, progress=lambda _: nullcontext(steps.append))
    assert sum(steps) == sum(map(os.path.getsize, paths))


@pytest.mark.parametrize(("jobs", "parsers"), [(2, 1), (3, 2), (64, 3)])
def test_log_of_prints_is_read_here_and_the_other_cores_parse_it(monkeypatch, jobs, parsers):
    monkeypatch.setattr(workers, "_WORTH_A_POOL_BYTES", 0)
    monkeypatch.setattr(workers, "Searcher", None)
    monkeypatch.setattr(workers, "_read", None)
    counts, start_pool = [], workers.workers
    monkeypatch.setattr(workers, "workers", lambda *given: counts.append(given[0]) or start_pool(*given))
    assert cinncache.read(_many_prints(), jobs=jobs).summary().entries == 120
    assert counts == [parsers]
