"""Positions for a file in which every node must have one."""

from __future__ import annotations

from collections.abc import Sequence

from bucketwise.formats.writing import Node
from bucketwise.models.layout import on_grid

CORNER, CELL = (85, 55), (140, 100)  # in pixels: the centre of the first cell, and the size of each


def positions_of(nodes: Sequence[Node]) -> dict[str, tuple[float, float]]:
    """The centre of each node, given parents first. Those without a position go below all that have one.

    The links of a rule that is spelled out go lowest, since the model that is read back has them no more.
    """
    places = {node.name: node.annotation.position for node in nodes if node.annotation.position}
    by_name, links = {node.name: node for node in nodes}, set[str]()
    for link in nodes:
        for _ in (link.rule or {}).get("axes", ()):
            links.add(link.name)
            link = by_name.get(link.parents[0], link) if link.parents else link

    def own_parents(node: Node) -> list[str]:
        found = list(node.parents)
        for name in found:
            found += by_name[name].parents if name in links else ()
        return found

    unplaced = [node for node in nodes if node.name not in places]
    for are_links in (False, True):
        if group := [node for node in unplaced if (node.name in links) == are_links]:
            numbers = {node.name: number for number, node in enumerate(group)}
            parents = ([] if are_links else own_parents(node) for node in group)
            arcs = [(numbers[name], child) for child, each in enumerate(parents) for name in each if name in numbers]
            top = max((y + CELL[1] for _, y in places.values()), default=CORNER[1])
            centres = on_grid(len(group), arcs) * CELL + (CORNER[0], top)
            places.update(zip(numbers, map(tuple, centres.tolist()), strict=True))
    return places
