"""Rendering of a graph as SVG with Graphviz. The result is valid as a file and inline in HTML."""

import html
import re
import textwrap
from collections.abc import Collection

import pygraphviz

from hcl_amr_dist.amr.frames import describe_branch
from hcl_amr_dist.amr.graph import INSTANCE_ROLE, TOP_ROLE, Graph, GraphElement

_MAX_FULL_LAYOUT_COST = 3000  # re-entrancies times variables; above it, the layout is approximate
_FONT_ATTRIBUTES = {"fontname": "Helvetica", "fontsize": 11}
_DEFAULT_COLORS = {"color": "#6b7280", "fontcolor": "#1f2937"}
_UNPRINTABLE_PATTERN = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# Graphviz's titles would appear as tooltips, and its ids would collide between the images of one page.
_GRAPHVIZ_METADATA_PATTERN = re.compile(r'<title>.*?</title>|<!--.*?-->|(?<=<g) id="[^"]+"')


def describe_size_limit(graph: Graph) -> str | None:
    """Return the limit that `graph` exceeds. Graphviz's layout is superlinear, and cannot be interrupted."""
    branch_count = sum(len(node.branches) for node in graph.nodes.values())
    for name, count, limit in (
        ("variables", len(graph.nodes), 500),
        ("branches", branch_count, 1000),
        ("re-entrancies", graph.reentrancy_count, 80),
    ):
        if count > limit:
            return f"it has {count:,} {name}, and the limit is {limit:,}"
    return None


def assign_node_ids(graph: Graph) -> dict[GraphElement, str]:
    """Return the SVG class of each concept, `v<index>`, and of each constant, `v<index>c<branch index>`."""
    node_ids = {}
    for index, (variable, node) in enumerate(graph.nodes.items()):
        node_ids[variable, INSTANCE_ROLE, ""] = f"v{index}"
        for branch_index, (role, target) in enumerate(node.branches):
            if target not in graph.nodes:
                node_ids[variable, role, target] = f"v{index}c{branch_index}"
    return node_ids


def draw_graph(
    graph: Graph, highlighted_elements: Collection[GraphElement] = (), highlight_color: str = "#b91c1c"
) -> str:
    """Return an `<svg>` element. `highlighted_elements` are dashed and in `highlight_color` (#rrggbb)."""
    diagram = pygraphviz.AGraph(directed=True, strict=False, bgcolor="transparent", nodesep=0.2, ranksep=0.25)
    if graph.reentrancy_count * len(graph.nodes) > _MAX_FULL_LAYOUT_COST:
        diagram.graph_attr.update(nslimit=0.1, nslimit1=1, mclimit=0.05, splines="line")
    diagram.node_attr.update(_FONT_ATTRIBUTES, shape="box", width=0.3, height=0.3, margin="0.08,0.03")
    diagram.edge_attr.update(_FONT_ATTRIBUTES, fontsize=10, arrowsize=0.6)
    highlight_attributes = {"color": highlight_color, "fontcolor": highlight_color, "penwidth": 1.6}

    def add_node(node_id: str, text: str, element: GraphElement, style: str) -> None:
        if element in highlighted_elements:
            fill_color = f"{highlight_color}1a"  # 10% opacity
            attributes = {"style": f"{style},dashed", "fillcolor": fill_color, **highlight_attributes}
        else:
            attributes = {"style": style, "fillcolor": "#f3f4f6", **_DEFAULT_COLORS}
        diagram.add_node(node_id, label=_format_label(text), **attributes, **{"class": node_id})

    def add_edge(source_id: str, target_id: str, text: str, element: GraphElement) -> None:
        is_highlighted = element in highlighted_elements
        attributes = highlight_attributes | {"style": "dashed"} if is_highlighted else _DEFAULT_COLORS
        description = describe_branch(graph, *element)
        if description:
            attributes = attributes | {"labeltooltip": _escape_text(description)}
        diagram.add_edge(source_id, target_id, label=f" {_format_label(text)} ", **attributes)

    node_ids = assign_node_ids(graph)
    concept_ids = {variable: node_ids[variable, INSTANCE_ROLE, ""] for variable in graph.nodes}
    diagram.add_node("start", shape="point", style="invis", width=0, height=0)
    for variable, node in graph.nodes.items():
        add_node(concept_ids[variable], node.concept, (variable, INSTANCE_ROLE, ""), "rounded,filled")
    add_edge("start", concept_ids[graph.top], "top", (graph.top, TOP_ROLE, ""))
    for variable, node in graph.nodes.items():
        for role, target in node.branches:
            element = (variable, role, target)
            if target not in graph.nodes:
                add_node(node_ids[element], target, element, "solid")
            add_edge(concept_ids[variable], concept_ids.get(target) or node_ids[element], role, element)
    document = diagram.draw(format="svg", prog="dot").decode()
    return _GRAPHVIZ_METADATA_PATTERN.sub("", document[document.index("<svg") :])


def _format_label(text: str) -> str:
    lines = textwrap.wrap(_UNPRINTABLE_PATTERN.sub("\ufffd", text), 40, max_lines=4, placeholder="…")
    return "\\n".join(map(_escape_text, lines))


def _escape_text(text: str) -> str:
    """Return text in which Graphviz interprets neither markup nor escape sequences."""
    return html.escape(text).replace("\\", "\\\\")
