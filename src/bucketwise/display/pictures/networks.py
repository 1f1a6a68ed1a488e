"""A model as nodes and arcs, with an influence diagram in the usual shapes. Nothing here needs the engine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bucketwise.display.pictures import dot
from bucketwise.display.pictures.dot import AMBER, BLUE, MUTED, Markup, text
from bucketwise.display.pictures.outline import CHANCE, DECISION, MOST_ROUTED, UTILITY, Focus, Outline
from bucketwise.display.pictures.picture import Picture
from bucketwise.display.pictures.placement import as_authored
from bucketwise.models.base import Model
from bucketwise.models.diagrams import InfluenceDiagram

LINE_POINTS, GAP_POINTS = 17, 22

SHAPES: dict[str, dict[str, Any]] = {
    CHANCE: {"shape": "ellipse", "style": "filled"},
    DECISION: {"shape": "box", "style": "filled", "color": BLUE, "fillcolor": dot.PALE_BLUE, "margin": "0.16,0.1"},
    UTILITY: {"shape": "diamond", "style": "filled", "color": dot.GREEN, "fillcolor": dot.PALE_GREEN, "margin": 0.03},
}
SWELL: dict[Any, float] = {"ellipse": 1.42, "diamond": 2}  # how much larger a shape is than its label
OBSERVED = {"color": AMBER, "fillcolor": dot.PALE_AMBER, "penwidth": 1.6}


class Node(NamedTuple):
    attributes: dict[str, Any]
    size: tuple[float, float]  # in points, and rather too much than too little


def structure(model: Model, focus: Focus, states: Mapping[int, int], preface: Sequence[str] = ()) -> Picture:
    """The variables in `states` are marked as observed, and the caption begins with `preface`."""
    outline = Outline.of(model)
    shown, caption = focus.nodes(outline)
    nodes = []
    for node in shown:
        heading = heading_of(model, outline, node)
        state = [f"= {model.variables[node].states[states[node]]}"] if node in states else []
        lines = [
            *map(text, heading),
            *(text(line, AMBER, bold=True) for line in state),
            *hidden_neighbours(outline, node, shown),
        ]
        style = SHAPES[outline.kinds[node]] if isinstance(model, InfluenceDiagram) else {"margin": "0.1,0.05"}
        label, swell = dot.stacked(lines) if lines[1:] else lines[0], SWELL.get(style.get("shape"), 1)
        size = swell * (max(map(dot.text_width, heading + state)) + 16), swell * (LINE_POINTS * len(lines) + 6)
        nodes.append(Node({"label": label, **style, **(OBSERVED if state else {})}, size))
    return laid_out(model, outline, shown, nodes, [*preface, *caption])


def heading_of(model: Model, outline: Outline, node: int) -> list[str]:
    return dot.wrapped(model.annotations[outline.names[node]].title) or [outline.names[node]]


def laid_out(model: Model, outline: Outline, shown: list[int], nodes: list[Node], caption: list[str]) -> Picture:
    """A part of a model would lie scattered in its author's layout, so only the whole keeps that."""
    title = getattr(model, "name", "") or f"a {type(model).__name__}"
    attributes, settings = [node.attributes for node in nodes], outline.layout
    positions = [model.annotations[name].position for name in outline.names] if len(shown) == len(outline.names) else []
    if placement := as_authored(positions, np.array([node.size for node in nodes]) + GAP_POINTS):
        places = (f"{x:.1f},{-y:.1f}" for x, y in placement.centres.tolist())
        attributes = [each | {"pos": place} for each, place in zip(attributes, places, strict=True)]
        # Among ellipses and diamonds, Graphviz's router finds overlaps that are not there, and warns of them.
        is_routed = len(outline.edges) <= MOST_ROUTED and not isinstance(model, InfluenceDiagram)
        settings = {"layout": "nop", "splines": "true" if is_routed else "line"}
    statements = [dot.statement(f"n{node}", **each) for node, each in zip(shown, attributes, strict=True)]
    return dot.picture(title, [*statements, *outline.arcs(shown)], caption, **settings)


def hidden_neighbours(outline: Outline, node: int, shown: Sequence[int]) -> list[Markup]:
    count = len(set(outline.neighbours[node]).difference(shown))
    return [text(f"+{count:,} neighbour{'s' * (count > 1)}", MUTED, 9)] if count else []
