"""What the page is told about the model when it opens. Nodes, cards and tables go by number."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from bucketwise.display.explorer.cases import Json, fragment
from bucketwise.display.explorer.explorer import Explorer
from bucketwise.display.explorer.layout import CARD
from bucketwise.display.explorer.tables import Shown, tables_of
from bucketwise.engine.options import resolve_options
from bucketwise.engine.ordering.heuristics import HEURISTICS
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.dynamic import split_lag
from bucketwise.models.networks import MarkovNetwork
from bucketwise.queries.diagnosis.roles import FILE, GIVEN


def description(explorer: Explorer) -> Json:
    source, model, cards, placed = explorer.source, explorer.model, explorer.cards, explorer.layout
    curves = placed.curves if placed else {}
    steps = max((step + 1 for step in cards.step_of if step is not None), default=0)
    kind = "diagram" if isinstance(model, InfluenceDiagram) else "bayesian"
    numbers = {name: number for number, name in enumerate(cards.outline.names)}
    return {
        "filename": explorer.filename,
        "title": source.annotations.title,
        "comment": source.annotations.comment,
        "summary": repr(source).strip("<>").partition(" of ")[2],
        "kind": "markov" if isinstance(model, MarkovNetwork) else kind,
        "steps": steps,
        "nodes": [_node(explorer, number) for number in range(len(explorer.outline.names))],
        "edges": explorer.outline.edges,
        "cards": [
            {"name": name, "title": source.annotations[name].title or name, "height": height}
            for name, height in zip(cards.outline.names, explorer.heights, strict=True)
        ],
        "arcs": [{"ends": arc[:2], "lags": arc.lags, "curve": curves.get(arc)} for arc in cards.arcs],
        "tables": [_table(shown, numbers) for shown in tables_of(source)],
        "sizes": {**CARD, "width": placed.card_width} if placed else CARD,
        "centres": placed and placed.placement.centres.round(1).tolist(),
        "causes": ("the faults" if explorer.faults else "the roots") if explorer.roles.faults else None,
        "testsAreMarked": explorer.roles.tests_from in (FILE, GIVEN),
        "stored": fragment(model, model.findings),
        "heuristics": list(HEURISTICS),
        "order": resolve_options(model, explorer.options).order,
    }


def _node(explorer: Explorer, number: int) -> Json:
    name, variables = explorer.outline.names[number], explorer.model.variables
    note, states = explorer.model.annotations[name], variables[number].states if number < len(variables) else ()
    return {
        "name": name,
        "title": note.title or name,
        "comment": note.comment,
        "color": note.color,
        "kind": explorer.outline.kinds[number],
        "states": states,
        "stateTitles": _state_titles(states, note.state_titles),
        "numeric": number in explorer.numeric,
        "faults": explorer.faults.get(number),
        "priors": explorer.priors[number] if explorer.priors and states else None,
        "cost": explorer.costs.get(name),
        "card": explorer.cards.card_of[number],
        "step": explorer.cards.step_of[number],
    }


def _table(shown: Shown, cards: Mapping[str, int]) -> Json:
    """Its rows run over some variables and its columns over one, each given as a card and a lag."""
    axes = [(cards[name], lag) for name, lag in (split_lag(name, cards) for name in shown.table.names)]
    columns = axes.pop()[0] if axes and not shown.is_utility else None
    # A utility that looks further back than there are steps has no card.
    owners = [cards[name] for name in shown.owners if name in cards]
    return {"name": shown.name, "cards": owners, "rows": axes, "columns": columns, "start": shown.start}


def _state_titles(states: Sequence[str], titles: Mapping[str, str]) -> Sequence[str]:
    """The labels serve better than titles that repeat, or than the serial numbers that GeNIe makes up."""
    shown = [titles.get(state, state) for state in states]
    return states if len(set(shown)) < len(shown) or all(re.fullmatch(r"F\d+", title) for title in shown) else shown
