"""check -> group -> entry -> host function -> kernel: the stored links, as a graph."""

import json
import re
from collections.abc import Hashable
from typing import TYPE_CHECKING, Annotated

import networkx as nx
import typer

from cinncache.catalog.gaps import require_entries
from cinncache.catalog.views import BuildView
from cinncache.commands.lookup import look_up
from cinncache.errors import Error
from cinncache.ir.dispatch import bucket_of
from cinncache.model.entries import Entry
from cinncache.model.links import Link
from cinncache.model.problems import Problem
from cinncache.output.answers import Answer
from cinncache.output.console import say
from cinncache.output.formats import Document
from cinncache.output.layout import escape_controls, paragraphs, shorten, width, wrap
from cinncache.output.results import Result, text_for
from cinncache.public import to_document

_SHAPES = {"check": "octagon", "group": "ellipse", "entry": "cylinder", "host": "box", "kernel": "note"}
_DRAWN_CHARACTERS = 60
_MERMAID_EDGES, _MERMAID_CHARACTERS = 500, 50_000  # its default limits


if TYPE_CHECKING:
    _Graph = nx.DiGraph[str]
else:
    _Graph = nx.DiGraph


class Chain(Result, _Graph):
    """The answer of `graph`.

    Nodes have `kind`, `label` and `process`, and an entry also `description`. Edges have `certainty` and
    `evidence`.
    """

    def to_dict(self) -> Document:
        return {
            "nodes": [{"id": node, **data} for node, data in self.nodes(data=True)],
            "edges": [
                {"source": source, "target": target, **to_document(data)}
                for source, target, data in self.edges(data=True)
            ],
        }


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
    found = look_up(view, key)
    if not found.matches:
        nearest = [f"did you mean {name}?" for name in found.nearest]
        raise Error(f"nothing in {view.reference} matches {found.keys[0]}", *nearest, *found.hints)
    return [match.entry for match in found.matches]


class _Drawing:
    def __init__(self) -> None:
        self.graph = Chain()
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
                link = Link(kernel.certainty, kernel.link.evidence[:1])  # the rest only places its code
                self._edge(host, self._node("kernel", kernel.id, kernel.name, process), link)

    def add_check(self, check: Problem) -> None:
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


def _caption(graph: Chain, node: str, room: int) -> str:
    """A kernel's name is its host's plus a predicate, so a drawing shows only the predicate."""
    kind, label = graph.nodes[node]["kind"], graph.nodes[node]["label"]
    return escape_controls(
        f"{kind} {shorten(bucket_of(label).phrase if kind == 'kernel' else label, room - len(kind) - 1)}"
    )


@text_for(Chain)
def text(graph: Chain) -> str:
    """A tree for each entry: the groups that lead to it, then what it leads to."""

    def branch(node: str, lead: str, indent: str, children: list[str], note: str = "") -> list[str]:
        lines = [lead + _caption(graph, node, width() - len(lead) - len(note)) + note]
        for child in children:
            last = child == children[-1]
            edge = graph.edges[(child, node) if graph.has_edge(child, node) else (node, child)]
            kind = graph.nodes[child]["kind"]
            further = {"check": {}, "group": graph.pred[child]}.get(kind, graph.succ[child])
            remark = " (failed)" if kind == "check" else ""
            if edge["certainty"] != "exact":
                remark += f" ({edge['certainty']})"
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
            described = wrap(escape_controls(data["description"]), "|   ") if "description" in data else []
            trees.append([heading, *described, *rest])
        elif not graph.degree[node]:
            trees.append(branch(node, "", "", [], " (failed; its kernel is unknown)"))
    return paragraphs(*trees)


def dot(graph: Chain) -> str:
    import pydot

    def quoted(value: str) -> str:
        return json.dumps(value.replace("&", "&amp;"), ensure_ascii=False)  # DOT escapes `"` and `\` alike

    drawing = pydot.Dot("cinncache", rankdir="LR")
    for node, data in graph.nodes(data=True):
        label = quoted(_caption(graph, node, _DRAWN_CHARACTERS))
        drawing.add_node(
            pydot.Node(
                node, label=label, tooltip=quoted(escape_controls(data["label"])), shape=_SHAPES[data["kind"]]
            )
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
    drawing, edges = "\n".join(["flowchart LR", *lines]), graph.number_of_edges()
    if edges > _MERMAID_EDGES or len(drawing) > _MERMAID_CHARACTERS:
        say(
            "warning",
            f"Mermaid draws at most {_MERMAID_EDGES} edges and {_MERMAID_CHARACTERS:,} characters, "
            f"and this has {edges:,} and {len(drawing):,}; "
            "draw a part with --around KEY, or use --format dot",
        )
    return drawing


def graphml(graph: Chain) -> str:
    clean = graph.copy()  # XML cannot hold control characters, even escaped
    for _, data in clean.nodes(data=True):
        data.update({key: escape_controls(value) for key, value in data.items()})
    for _, _, data in clean.edges(data=True):
        data["evidence"] = escape_controls(" ".join(map(str, data["evidence"])))
    return "\n".join(nx.generate_graphml(clean))


class GraphAnswer(Answer):
    FORMATS = (*Answer.FORMATS, "dot", "mermaid", "graphml")


def command(
    view: BuildView,
    around: Annotated[
        str | None, typer.Option(metavar="KEY", help="Only this key's entry and what is attached to it.")
    ] = None,
) -> GraphAnswer:
    """Draw the chain from checks to kernels.

    check -> group -> entry -> host function -> kernel

    \b
    Example:
      cinncache graph samples/failed-check --around fn_exp_add__0 --format mermaid
    """
    graph = build_graph(view, around)
    return GraphAnswer(graph, dot=dot, mermaid=mermaid, graphml=graphml)
