"""Which entries a name leads to."""

import pytest

from cinncache.model.entries import Entry, Group
from cinncache.model.links import Evidence, Link
from cinncache.model.matches import EntriesInMemory, resolve_name

HASH = "1234567890123456789"


def entry(host, *groups, process="p", state="compiled", complete=False, fusion_hash=None):
    served = [Group(name, Link("exact", [Evidence("log", 1, "hash")]), True) for name in groups]
    return Entry(
        process,
        fusion_hash,
        host,
        state,
        Link("exact", [Evidence("log", 1, "hash")]),
        served=served,
        groups_complete=complete,
    )


def resolved(name, *entries):
    return [(m.process, m.host_function, m.certainty) for m in resolve_name(EntriesInMemory(entries), name)]


def test_hash_in_a_name_finds_only_an_entry_whose_host_is_unknown():
    entries = [entry(None, fusion_hash=HASH), entry(f"fn_sin__{HASH}", process="q", fusion_hash=HASH)]
    assert resolved(f"fn_exp__{HASH}", *entries) == [("p", None, "exact")]


@pytest.mark.parametrize("name", [f"fn_exp__{HASH}", "fn_exp__3_infer_shape"])
def test_name_of_a_host_function_is_never_matched_by_its_stem(name):
    assert resolved(name, entry("fn_exp_")) == []


@pytest.mark.parametrize(("state", "count"), [("compiled", 2), ("seen", 1)])
def test_entry_without_a_record_is_no_rival_of_a_known_group(state, count):
    entries = [entry("fn_exp_", "fn_exp__3"), entry("fn_exp__0", process="q", state=state)]
    assert len(resolved("fn_exp__3", *entries)) == count
