"""check -> group -> entry -> host function -> kernel: the stored links, as a graph."""

from collections.abc import Hashable
from typing import TypeAlias

import networkx as nx

from cinncache.analysis.gaps import require_entries
from cinncache.analysis.lookup.answer import look_up
from cinncache.catalog.views import BuildView
from cinncache.errors import Error
from cinncache.model.entries import Entry
from cinncache.model.failures import Failure
from cinncache.model.links import Link

# Nodes have `kind`, `label` and `process`, and an entry also `description`.
# Edges have `certainty` and `evidence`.
Chain: TypeAlias = "nx.DiGraph[str]"


def build_graph(view: BuildView, around: str | None = None) -> Chain:
    """With `around`, only the entries of that key and what is linked to them."""
    require_entries(view)
    drawing = _Drawing()
    for entry in view.listed_entries if around is None else _entries_around(view, around):
        drawing.add_entry(entry)
    for check in view.failures:
        if check.is_check and (around is None or any(drawing.has(match.entry) for match in check.matches)):
            drawing.add_check(check)
    return drawing.graph


def _entries_around(view: BuildView, key: str) -> list[Entry]:
    found = look_up([view], key)
    if not found.matches:
        nearest = [f"did you mean {name}?" for name in found.nearest]
        raise Error(f"nothing in {view.reference} matches {found.keys[0]}", *nearest, *found.hints)
    return [match.entry for match in found.matches]


class _Drawing:
    def __init__(self) -> None:
        self.graph: Chain = nx.DiGraph()
        self._nodes: dict[tuple[str, Hashable], str] = {}

    def has(self, entry: Entry) -> bool:
        return ("entry", entry.id) in self._nodes

    def add_entry(self, entry: Entry) -> None:
        process = entry.process
        node = self._node("entry", entry.id, entry.hash or entry.title, process)
        if entry.description:
            self.graph.nodes[node]["description"] = entry.description
        for group in entry.served:
            if group.name:
                self._edge(self._node("group", (process, group.name), group.name, process), node, group.link)
        if entry.host_function:
            self._edge(node, host := self._node("host", entry.id, entry.host_function, process), entry.link)
            for kernel in entry.kernels:
                self._edge(host, self._node("kernel", kernel.id, kernel.name, process), kernel.link)

    def add_check(self, check: Failure) -> None:
        name = check.name or "unknown"
        node = self._node("check", check.id, name, ", ".join(check.processes))
        for match in (match for match in check.matches if self.has(match.entry)):
            group = self._node("group", (match.process, name), name, match.process)
            self._edge(node, group, Link(match.start, check.evidence))
            if not match.group:
                self._edge(
                    group, self._nodes["entry", match.entry.id], Link(match.group_certainty, match.evidence)
                )

    def _node(self, kind: str, key: Hashable, label: str, process: str) -> str:
        node = self._nodes.setdefault((kind, key), f"n{len(self._nodes)}")
        self.graph.add_node(node, kind=kind, label=label, process=process)
        return node

    def _edge(self, source: str, target: str, link: Link) -> None:
        self.graph.add_edge(source, target, certainty=link.certainty, evidence=link.evidence)
