"""Where the explorer's cards and arcs go, in pixels."""

from __future__ import annotations

import json
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.display.explorer.cards import Arc, Cards
from bucketwise.display.pictures import dot
from bucketwise.display.pictures.outline import MOST_ROUTED
from bucketwise.display.pictures.placement import Placement, as_authored
from bucketwise.models.layout import packed

# The page takes these from the server, so that a card fills the box that was laid out for it.
CARD = {"width": 172, "heading": 34, "row": 22, "padding": 6, "course": 50}
MOST_CARDS, MOST_ARCS = 1200, 3000
MOST_ROWS, SCROLLED_ROWS = 12, 9.5  # the half row shows that there are more
FEW_CARDS = 20
TIGHT_GAPS, PACKED_GAPS, AIRY_GAPS = (18, 26), (22, 36), (48, 44)
WINDOW = (1000, 780)  # the room for the cards on a laptop's screen
LEAST_ZOOM = 0.45  # at which titles can be read
EASY_ZOOM = 0.66  # below which the cards need all the room that they can get
MOST_STRETCH = 1.3


class Layout(NamedTuple):
    placement: Placement
    curves: dict[Arc, list[tuple[float, float]]]  # Bézier points, and last the tip; other arcs are straight
    is_authored: bool = False
    card_width: float = CARD["width"]


def card_height(rows: int, has_mean: bool, has_course: bool) -> int:
    shown = max(rows, 1) if rows <= MOST_ROWS else SCROLLED_ROWS
    return round(CARD["heading"] + CARD["row"] * (shown + has_mean) + CARD["course"] * has_course + CARD["padding"])


def layout(cards: Cards, heights: Sequence[int], positions: Sequence[tuple[float, float] | None]) -> Layout | None:
    """The author's; or Graphviz's, if that can be read when all of it is in view; or else a denser one.

    It is None for a model that is too large, which the page shows as a grid of cards.
    """
    outline = cards.outline
    if not 0 < len(heights) <= MOST_CARDS or len(cards.arcs) > MOST_ARCS:
        return None
    sizes = np.array([(CARD["width"], height) for height in heights], dtype=float)
    has_graphviz = outline.fits() and find_spec("pygraphviz") is not None
    if placement := as_authored(positions, sizes + (AIRY_GAPS if len(sizes) <= FEW_CARDS else TIGHT_GAPS)):
        best = Layout(placement, {}, True)
    else:
        centres = packed(outline.edges, outline.directed, sizes + PACKED_GAPS, WINDOW[0] / WINDOW[1])
        best = Layout(Placement(centres), {})
        if has_graphviz:
            drawn = _by_graphviz(cards, sizes)
            best = drawn if min(_zooms(drawn, sizes)) >= min(LEAST_ZOOM, 0.85 * min(_zooms(best, sizes))) else best
    best = _filling(best, sizes)
    if has_graphviz and not best.curves and len(cards.arcs) <= MOST_ROUTED:
        sizes[:, 0] = best.card_width
        return best._replace(curves=_by_graphviz(cards, sizes, best.placement.centres).curves)
    return best


def _zooms(each: Layout, sizes: Table) -> list[float]:
    """At which its width fits the window, and at which its height does."""
    centres = each.placement.centres
    return list(map(float, WINDOW / ((centres + sizes / 2).max(axis=0) - (centres - sizes / 2).min(axis=0))))


def _filling(each: Layout, sizes: Table) -> Layout:
    """Stretched towards the window's shape, if it opens as an overview. Wider cards have room for larger titles."""
    zooms = np.array(_zooms(each, sizes))
    if zooms.min() >= EASY_ZOOM:
        return each
    across, down = np.minimum(zooms / zooms.min(), (MOST_STRETCH, 1 if each.curves else MOST_STRETCH)).tolist()
    centres, (x_scale, y_scale) = each.placement
    placement = Placement(centres * (across, down), (x_scale * across, y_scale * down))
    curves = {ends: [(round(x * across, 1), y) for x, y in points] for ends, points in each.curves.items()}
    return Layout(placement, curves, each.is_authored, round(each.card_width * across))


def _by_graphviz(cards: Cards, sizes: Table, centres: Table | None = None) -> Layout:
    """Its layout. Given the `centres`, it only leads each arc around the cards that are in the way."""
    outline = cards.outline
    places = [{}] * len(sizes) if centres is None else [{"pos": f"{x:.1f},{-y:.1f}"} for x, y in centres.tolist()]
    boxes = [
        dot.statement(f"n{node}", label="", fixedsize="true", width=width / 72, height=height / 72, **places[node])
        for node, (width, height) in enumerate(sizes.tolist())
    ]
    # The page draws a card's arc to itself.
    others = [arc for arc in cards.other_arcs if arc.tail != arc.head]
    arcs = outline.arcs(range(len(boxes)))
    arcs += [dot.statement(f"n{arc.tail} -> n{arc.head}", id=n, constraint="false") for n, arc in enumerate(others)]
    routing = {"layout": "nop", "splines": "true", "notranslate": "true", "esep": "+8"}
    settings = outline.layout | {"ranksep": "0.6"} if centres is None else routing
    placed = json.loads(dot.picture("", [*boxes, *arcs], (), **settings).render("json0"))

    def point(text: str) -> tuple[float, float]:
        x, y = text.removeprefix("e,").split(",")
        return round(float(x), 1), -round(float(y), 1)

    def curve(edge: dict[str, Any]) -> list[tuple[float, float]]:
        words = edge["pos"].split()
        tip = words.pop(0) if words[0].startswith("e,") else words[-1]
        return list(map(point, [*words, tip]))

    def arc(edge: dict[str, Any]) -> Arc:
        return others[int(edge["id"])] if edge.get("id") else Arc(edge["tail"], edge["head"])

    found = np.array([point(box["pos"]) for box in placed["objects"]])
    return Layout(Placement(found), {arc(edge): curve(edge) for edge in placed.get("edges", ())})
