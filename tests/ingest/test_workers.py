import os

import cinncache
from cinncache.ingest import workers
from tests.conftest import SAMPLES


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
