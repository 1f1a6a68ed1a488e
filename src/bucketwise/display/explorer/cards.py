"""The cards and arcs that the page draws. All steps of a dynamic model share one card for each node."""

from __future__ import annotations

from typing import NamedTuple

from bucketwise.display.pictures.outline import Outline
from bucketwise.models.dynamic import Dynamic


class Arc(NamedTuple):
    """From one card to another. An arc between steps has the `lags` of its parent, and any other has none."""

    tail: int
    head: int
    lags: tuple[int, ...] = ()


class Cards(NamedTuple):
    outline: Outline  # of the cards, with the arcs that the last step has within itself
    other_arcs: list[Arc]  # those between steps, and those that only earlier steps have
    card_of: list[int]  # for each node of the unrolled model
    step_of: list[int | None]  # likewise; None for a node that exists once

    @property
    def arcs(self) -> list[Arc]:
        return [*(Arc(*ends) for ends in self.outline.edges), *self.other_arcs]


def cards_of(unrolled: Outline, source: object) -> Cards:
    """`source` is the model as its file has it."""
    if not isinstance(source, Dynamic):
        return Cards(unrolled, [], list(range(len(unrolled.names))), [None] * len(unrolled.names))
    numbers, kinds, card_of, step_of = dict[str, int](), dict[int, str](), [], list[int | None]()
    for name, kind in zip(unrolled.names, unrolled.kinds, strict=True):
        own, _, step = (name, "", "") if name in source.static else name.rpartition("@")
        card_of.append(numbers.setdefault(own, len(numbers)))
        step_of.append(int(step) if step else None)
        kinds[card_of[-1]] = kind
    last = max((step for step in step_of if step is not None), default=None)
    within, lags = dict[tuple[int, int], bool](), dict[tuple[int, int], set[int]]()
    for parent, child in unrolled.edges:
        ends, earlier, later = (card_of[parent], card_of[child]), step_of[parent], step_of[child]
        if earlier is None or later is None or earlier == later:
            within[ends] = within.get(ends, False) or later in (None, last)
        else:
            lags.setdefault(ends, set()).add(later - earlier)
    outline = Outline(list(numbers), list(kinds.values()), [ends for ends, lasts in within.items() if lasts], True)
    others = [Arc(*ends) for ends, lasts in within.items() if not lasts]
    others += [Arc(*ends, tuple(sorted(each))) for ends, each in lags.items()]
    return Cards(outline, others, card_of, step_of)
