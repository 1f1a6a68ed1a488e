"""A model with its evidence: a network with its posterior bars, or any model with its observed nodes marked."""

from __future__ import annotations

from collections.abc import Sequence

from bucketwise.algebra.factors import Factor
from bucketwise.display.pictures import dot
from bucketwise.display.pictures.dot import AMBER, BLUE, Markup, text
from bucketwise.display.pictures.networks import (
    LINE_POINTS,
    OBSERVED,
    Node,
    heading_of,
    hidden_neighbours,
    laid_out,
    structure,
)
from bucketwise.display.pictures.numbers import percent
from bucketwise.display.pictures.outline import Focus, Outline
from bucketwise.display.pictures.picture import Picture
from bucketwise.display.tables import first_few
from bucketwise.engine.options import Options
from bucketwise.models.base import Model
from bucketwise.models.evidence import Evidence, resolve
from bucketwise.models.networks import BayesianNetwork, Network
from bucketwise.queries.findings import findings_of
from bucketwise.queries.marginals import marginals

BAR_POINTS = 72
MOST_STATES = 8
MOST_FINDINGS = 4  # that a caption lists


def beliefs(model: Network, evidence: Evidence, focus: Focus, options: Options) -> Picture:
    outline, findings = Outline.of(model), resolve(model, evidence)
    shown, caption = focus.nodes(outline)
    found = marginals(model, evidence, variables=[model.names[node] for node in shown], **options)
    weighed = {scope[0] for scope in findings.scopes if len(scope) == 1}
    nodes = []
    for node in shown:
        marked = node in findings.states or node in weighed
        note = "observed" if node in findings.states else "evidence" if marked else ""
        heading = heading_of(model, outline, node)
        label, size = _card(found[model.names[node]], heading, note, hidden_neighbours(outline, node, shown))
        nodes.append(Node({"label": label, "margin": "0.1,0.06", **(OBSERVED if marked else {})}, size))
    if given := _evidence_text(model, evidence):
        name = "P(evidence)" if isinstance(model, BayesianNetwork) else "Z"
        caption = [f"Given {given}", f"{name} = {found.probability:.4g}", *caption]
    return laid_out(model, outline, shown, nodes, caption)


def observed_structure(model: Model, evidence: Evidence, focus: Focus) -> Picture:
    """It runs no query."""
    given = _evidence_text(model, evidence)
    return structure(model, focus, resolve(model, evidence).states, [f"Given {given}"] * bool(given))


def _evidence_text(model: Model, evidence: Evidence) -> str:
    return first_few([finding.label for finding in findings_of(model, evidence)], MOST_FINDINGS)


def _card(
    belief: Factor, heading: list[str], note: str, footer: Sequence[Markup]
) -> tuple[Markup, tuple[float, float]]:
    (variable,), values = belief.variables, belief.values.tolist()
    listed = sorted(sorted(range(variable.size), key=lambda state: -values[state])[:MOST_STATES])
    bars = [(variable.states[state], values[state]) for state in listed]
    if others := variable.size - len(listed):
        bars.append((f"({others:,} more)", sum(p for state, p in enumerate(values) if state not in listed)))
    first, *more = (text(line, size=12, bold=True) for line in heading)
    name = f'<td align="left" colspan="{2 if note else 3}">{first}</td>'
    rows = [name + (f'<td align="right">{text(note, AMBER, 9)}</td>' if note else "")]
    rows += [f'<td align="left" colspan="3">{line}</td>' for line in more]
    for state, p in bars:
        number = f'<td align="right" width="42">{text(percent(p))}</td>'
        rows.append(f'<td align="left">{text(state)}</td><td>{_bar(p, AMBER if note else BLUE)}</td>{number}')
    rows += [f'<td colspan="3">{line}</td>' for line in footer]
    widths = [dot.text_width(line, 13) + 48 * bool(note) for line in heading]
    widths += [dot.text_width(state) + BAR_POINTS + 52 for state, _ in bars]
    return dot.table(rows, 2), (max(widths) + 18, LINE_POINTS * len(rows) + 10)


def _bar(probability: float, colour: str) -> Markup:
    filled = round(probability * BAR_POINTS)
    parts = ((filled, colour), (BAR_POINTS - filled, dot.TRACK))
    cells = "".join(f'<td width="{w}" height="9" fixedsize="true" bgcolor="{c}"></td>' for w, c in parts if w)
    size = f'width="{BAR_POINTS}" height="9" fixedsize="true"'
    return Markup(f'<table border="0" cellspacing="0" cellpadding="0" {size}><tr>{cells}</tr></table>')
