"""Whether it can matter in which order two decisions are taken, where no path of arcs leads from one to the other."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import permutations
from typing import TYPE_CHECKING

from bucketwise.errors import ModelError

if TYPE_CHECKING:
    from bucketwise.models.diagrams import InfluenceDiagram


def open_pair(
    diagram: InfluenceDiagram, given: Collection[str] = (), ties: Iterable[Collection[str]] = ()
) -> tuple[str, str] | None:
    """Two decisions whose order is open and could change the best expected utility, if there are any.

    It cannot where the one that is still to be taken would learn no chance variable from the other, or where nothing
    connects them. `given` are the variables that the evidence fixes, and `ties` those that its constraints join.
    """
    parts = _parts(diagram, ties)
    before: dict[str, frozenset[str]] = {}  # the decisions among each variable's ancestors, itself included
    known: dict[str, set[str]] = {}  # the chance variables that each decision sees or remembers in any order
    for name in diagram.causal_order:
        before[name] = frozenset().union(*(before[parent] for parent in diagram.parents(name)))
        if diagram.is_decision(name):
            seen = {each for each in diagram.parents(name) if not diagram.is_decision(each) and each not in given}
            known[name] = seen.union(*(known[earlier] for earlier in before[name]))
            before[name] |= {name}
    for one, other in permutations(known, 2):
        if one in given or one in before[other] or other in before[one]:
            continue
        if any(parts[name] == parts[one] for name in known[other] - known[one]):
            first, second = sorted([one, other], key=diagram.causal_order.index)
            return first, second
    return None


def open_order(first: str, second: str) -> ModelError:
    return ModelError(
        f"the arcs leave the order of the decisions {first} and {second} open; "
        "give the order of the decisions (with_order, or --decision-order A,B), add an arc from the earlier to the "
        'later, or let each see only its own arcs (with_recall("limited"), or --recall limited)',
        variable=second,
    )


def _parts(diagram: InfluenceDiagram, ties: Iterable[Collection[str]]) -> dict[str, str]:
    """For each variable, one that stands for all that arcs, utilities and ties connect it to."""
    groups: dict[str, list[Collection[str]]] = {name: [] for name in diagram.names}
    families = [(name, *diagram.parents(name)) for name in diagram.names]
    for group in (*families, *(term.factor.names for term in diagram.utilities), *ties):
        for name in group:
            groups[name].append(group)
    parts: dict[str, str] = {}
    for start in diagram.names:
        waiting = [start]
        while waiting:
            if (name := waiting.pop()) not in parts:
                parts[name] = start
                waiting += [member for group in groups[name] for member in group if member not in parts]
    return parts
