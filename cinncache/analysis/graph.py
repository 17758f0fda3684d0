"""check -> group -> entry -> host function -> kernel, as a graph."""

from typing import TypeAlias

import networkx as nx

from cinncache.analysis.accuracy import explain_checks
from cinncache.analysis.gaps import require_entries
from cinncache.analysis.lookup import look_up
from cinncache.catalog.queries import BuildView
from cinncache.errors import CannotAnswerError

# Nodes have `kind`, `label` and `process`; edges have `certainty`.
Chain: TypeAlias = "nx.DiGraph[str]"


def build_graph(view: BuildView, around: str | None = None) -> Chain:
    require_entries(view)
    entries = view.listed_entries
    if around is not None:
        found = look_up([view], around)
        if not found.matches:
            nearest = [f"did you mean {name}?" for name in found.nearest]
            raise CannotAnswerError(
                f"nothing in {view.reference} matches {found.keys[0].text}", *nearest, *found.hints
            )
        entries = [match.entry for match in found.matches]

    graph: Chain = nx.DiGraph()

    def add(kind: str, label: str, process: str) -> str:
        graph.add_node(node := f"n{len(graph)}", kind=kind, label=label, process=process)
        return node

    entry_nodes: dict[tuple[str, str | None, str], str] = {}
    group_nodes: dict[tuple[str, str], str] = {}
    for entry in entries:
        node = entry_nodes[entry.identity] = add("entry", entry.fusion_hash or entry.title, entry.process)
        for name in entry.group_names:
            group_nodes[entry.process, name] = add("group", name, entry.process)
            graph.add_edge(group_nodes[entry.process, name], node, certainty="exact")
        if entry.host_function:
            graph.add_edge(
                node, host := add("host", entry.host_function, entry.process), certainty=entry.certainty
            )
            for kernel in entry.kernels:
                graph.add_edge(host, add("kernel", kernel.name, entry.process), certainty="exact")

    for check in explain_checks(view):
        name = check.failure.name or "unknown"
        matches = [match for match in check.matches if match.entry.identity in entry_nodes]
        if around is not None and not matches:
            continue
        node = add("check", name, ", ".join(check.failure.processes))
        for match in matches:
            key = (match.entry.process, name)
            if key not in group_nodes:
                group_nodes[key] = add("group", name, match.entry.process)
            if not match.group:
                graph.add_edge(group_nodes[key], entry_nodes[match.entry.identity], certainty=match.certainty)
            graph.add_edge(
                node, group_nodes[key], certainty="exact" if check.failure.certain else "candidate"
            )
    return graph
