"""A model as a notebook shows it: its variables, and a picture if Graphviz is there and the model is small."""

from __future__ import annotations

from base64 import b64encode
from html import escape
from importlib.util import find_spec

from bucketwise.algebra.tabular import Sheet
from bucketwise.display.pictures.networks import structure
from bucketwise.display.pictures.outline import Focus, Outline
from bucketwise.display.tables import as_html, first_few
from bucketwise.models.base import Model
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.networks import BayesianNetwork

MOST_ROWS, MOST_LISTED, MOST_DRAWN = 40, 8, 80


def model_html(model: Model) -> str:
    heading, table = f"<p><b>{escape(repr(model).strip('<>'))}</b></p>", as_html(_sheet(model), MOST_ROWS)
    if not (find_spec("pygraphviz") and 0 < len(model.variables) <= MOST_DRAWN and Outline.of(model).fits()):
        return heading + table
    svg = b64encode(structure(model, Focus((), 0, ()), {}).to_svg().encode()).decode()
    picture = f'<img alt="The graph of the model" style="max-width:100%" src="data:image/svg+xml;base64,{svg}">'
    return f"{heading}{picture}<details><summary>Variables</summary>{table}</details>"


def _sheet(model: Model) -> Sheet:
    if not isinstance(model, BayesianNetwork | InfluenceDiagram):
        return Sheet(["variable", "states"], ((v.name, _listed(v.states)) for v in model.variables), len(model.names))
    rows = ((v.name, _listed(v.states), _listed(model.parents(v))) for v in model.variables)
    if isinstance(model, BayesianNetwork):
        return Sheet(["variable", "states", "parents"], rows, len(model.names))
    nodes = [(name, "decision" if model.is_decision(name) else "chance", *rest) for name, *rest in rows]
    nodes += [(term.name, "utility", "", _listed(term.factor.names)) for term in model.utilities]
    return Sheet(["node", "kind", "states", "parents"], nodes, len(nodes))


def _listed(labels: tuple[str, ...]) -> str:
    return first_few(labels, MOST_LISTED)
