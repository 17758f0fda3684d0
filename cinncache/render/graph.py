"""`graph`, as a tree, JSON, DOT, Mermaid and GraphML."""

import json
import re

import networkx as nx

from cinncache.analysis.graph import Chain
from cinncache.names.buckets import bucket_of
from cinncache.render.formats import Document, to_document
from cinncache.render.layout import inert, paragraphs, shorten, width, wrap

_SHAPES = {"check": "octagon", "group": "ellipse", "entry": "cylinder", "host": "box", "kernel": "note"}
_DRAWN_CHARACTERS = 60
_MERMAID_EDGES, _MERMAID_CHARACTERS = 500, 50_000  # its default limits


def _caption(graph: Chain, node: str, room: int) -> str:
    """A kernel's name is its host's plus a predicate, so a drawing shows only the predicate."""
    kind, label = graph.nodes[node]["kind"], graph.nodes[node]["label"]
    return inert(
        f"{kind} {shorten(bucket_of(label).phrase if kind == 'kernel' else label, room - len(kind) - 1)}"
    )


def text(graph: Chain) -> str:
    """A tree for each entry: the groups that lead to it, then what it leads to."""

    def branch(node: str, lead: str, indent: str, children: list[str], note: str = "") -> list[str]:
        lines = [lead + _caption(graph, node, width() - len(lead) - len(note)) + note]
        for child in children:
            last = child == children[-1]
            edge = graph.edges[(child, node) if graph.has_edge(child, node) else (node, child)]
            is_group = graph.nodes[child]["kind"] == "group"
            further = (
                []
                if graph.nodes[child]["kind"] == "check"
                else graph.pred[child]
                if is_group
                else graph.succ[child]
            )
            remark = " (failed)" if graph.nodes[child]["kind"] == "check" else ""
            remark += f" ({edge['certainty']})" if edge["certainty"] != "exact" else ""
            lines += branch(
                child,
                indent + ("`-- " if last else "|-- "),
                indent + ("    " if last else "|   "),
                list(further),
                remark,
            )
        return lines

    trees = []
    for node, data in graph.nodes(data=True):
        if data["kind"] == "entry":
            heading, *rest = branch(
                node, "", "", [*graph.pred[node], *graph.succ[node]], f" in {data['process']}"
            )
            described = wrap(inert(data["description"]), "|   ") if "description" in data else []
            trees.append([heading, *described, *rest])
        elif not graph.degree[node]:
            trees.append(branch(node, "", "", [], " (failed; its kernel is unknown)"))
    return paragraphs(*trees)


def document(graph: Chain) -> Document:
    return {
        "nodes": [{"id": node, **data} for node, data in graph.nodes(data=True)],
        "edges": [
            {"source": source, "target": target, **to_document(data)}
            for source, target, data in graph.edges(data=True)
        ],
    }


def dot(graph: Chain) -> str:
    import pydot

    def quoted(value: str) -> str:
        return json.dumps(value.replace("&", "&amp;"), ensure_ascii=False)  # DOT escapes `"` and `\` alike

    drawing = pydot.Dot("cinncache", rankdir="LR")
    for node, data in graph.nodes(data=True):
        label = quoted(_caption(graph, node, _DRAWN_CHARACTERS))
        drawing.add_node(
            pydot.Node(node, label=label, tooltip=quoted(inert(data["label"])), shape=_SHAPES[data["kind"]])
        )
    for source, target, data in graph.edges(data=True):
        drawing.add_edge(
            pydot.Edge(source, target, style="solid" if data["certainty"] == "exact" else "dashed")
        )
    return drawing.to_string().rstrip()


def mermaid(graph: Chain) -> str:
    def escaped(node: str) -> str:
        return re.sub(
            r"[^A-Za-z0-9_ ,.]", lambda found: f"#{ord(found[0])};", _caption(graph, node, _DRAWN_CHARACTERS)
        )

    lines = [f'    {node}["{escaped(node)}"]' for node in graph]
    lines += [
        f"    {a} {'-->' if data['certainty'] == 'exact' else '-.->'} {b}"
        for a, b, data in graph.edges(data=True)
    ]
    return "\n".join(["flowchart LR", *lines])


def mermaid_warnings(graph: Chain) -> list[str]:
    edges, size = graph.number_of_edges(), len(mermaid(graph))
    if edges <= _MERMAID_EDGES and size <= _MERMAID_CHARACTERS:
        return []
    return [
        f"Mermaid draws at most {_MERMAID_EDGES} edges and {_MERMAID_CHARACTERS:,} characters, and this has "
        f"{edges:,} and {size:,}; draw a part with --around KEY, or use --format dot"
    ]


def graphml(graph: Chain) -> str:
    clean = graph.copy()  # XML cannot hold control characters, even escaped
    for _, data in clean.nodes(data=True):
        data.update({key: inert(value) for key, value in data.items()})
    for _, _, data in clean.edges(data=True):
        data["evidence"] = inert(" ".join(map(str, data["evidence"])))
    return "\n".join(nx.generate_graphml(clean))
