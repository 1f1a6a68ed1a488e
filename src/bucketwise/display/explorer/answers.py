"""The page's questions about a case, answered as JSON values."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from bucketwise.algebra.tabular import Sheet
from bucketwise.display.explorer.cases import Case, Json, names_of, position
from bucketwise.display.explorer.explorer import Explorer
from bucketwise.display.pictures.numbers import amount
from bucketwise.display.tables import cell_text
from bucketwise.display.traces.formulas import Entry, Writer
from bucketwise.display.traces.notation import HTML
from bucketwise.display.traces.records import Role, Step
from bucketwise.display.traces.tracing import trace
from bucketwise.engine.options import Options
from bucketwise.errors import BucketwiseError, ImpossibleEvidence, QueryError, TooLarge
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.networks import Network
from bucketwise.models.strategies import network_at_random
from bucketwise.queries.decisions.meu import meu
from bucketwise.queries.diagnosis.conflicts import conflicts
from bucketwise.queries.diagnosis.faults import diagnose
from bucketwise.queries.diagnosis.ranking import rank_tests
from bucketwise.queries.diagnosis.roles import FILE, GIVEN, ROOTS
from bucketwise.queries.estimates import estimate
from bucketwise.queries.explanation import mpe
from bucketwise.queries.marginals import marginals
from bucketwise.queries.posterior import posterior
from bucketwise.queries.probability import Probability

MOST_ROWS, MOST_TESTS = 48, 6
ESTIMATE_SECONDS = 2.0


def beliefs(explorer: Explorer, asked: Json) -> Json:
    """Every bar and P(e), and a diagram's policies. Or else the variables whose findings clash."""
    case = explorer.case(asked)
    model, evidence, _ = case
    hard = {name: state for name, state in evidence.items() if isinstance(state, str)}
    answer: Json = {"states": {model.index(name): model.variable(name).index(state) for name, state in hard.items()}}
    try:
        if not isinstance(model, InfluenceDiagram):
            return answer | _bars(explorer, case)
        best = meu(model, evidence, **explorer.limits)
    except ImpossibleEvidence:
        return answer | {"conflict": _conflict(explorer, case)}
    answer |= {
        "meu": best.value,
        "policies": [_policy(explorer, name, each.sheet()) for name, each in best.policies.items()],
    }
    # The bars can cost far more than the policies do.
    return answer | or_refusal(lambda: _bars(explorer, case))


def measurement(explorer: Explorer, asked: Json) -> Json:
    """The state that a typed number falls in."""
    variables = explorer.model.variables
    return {"state": variables[position(asked.get("variable"), len(variables))].index(str(asked.get("text")))}


def tests(explorer: Explorer, asked: Json) -> Json:
    """The best next tests: for the variable that is the `target`, or else for all the faults."""
    case, roles, names = explorer.case(asked), explorer.roles, explorer.model.names
    network, known = explorer.network(case), {*case.intervened}
    known |= {name for name, finding in case.evidence.items() if isinstance(finding, str)}
    candidates = [names[v] for v in roles.tests]
    keywords: dict[str, Any] = {"costs": explorer.costs, **explorer.yielding}
    if (target := asked.get("target")) is not None:
        if roles.tests_from not in (FILE, GIVEN):
            candidates = [name for name, kind in zip(names, explorer.outline.kinds, strict=False) if kind == "chance"]
        ranking = rank_tests(network, names[position(target, len(names))], case.evidence, tests=candidates, **keywords)
    elif faults := {
        names[v]: [network.variables[v].states[state] for state in states]
        for v, states in explorer.fault_states.items()
        if roles.faults_from != ROOTS or names[v] not in known
    }:
        ranking = diagnose(network, case.evidence, faults=faults, tests=candidates, **keywords).ranking
    else:
        return {"entropy": 0, "best": []}
    telling = ((network.index(name), bits) for name, bits in ranking.items() if bits > 1e-12)
    return {"entropy": ranking.entropy, "best": list(islice(telling, MOST_TESTS))}


def explanation(explorer: Explorer, asked: Json) -> Json:
    """The most probable explanation, as [variable, state, the usual state if that is another], the oddest first."""
    case, model, priors = explorer.case(asked), explorer.model, explorer.priors
    found = mpe(explorer.network(case), case.evidence, **explorer.yielding)
    # The network of a policy graph also has the graph's nodes as variables.
    free = [name for name in found.assignment if name in model.positions and name not in case.intervened]
    states = [(model.index(name), model.variable(name).index(found.assignment[name])) for name in free]
    marked = explorer.roles.faults if explorer.faults else {}

    def row(variable: int, state: int) -> tuple[tuple[bool, float], list[int | None]]:
        prior, faulty = priors[variable] if priors else [1.0] * model.variables[variable].size, marked.get(variable, ())
        usual = max(range(len(prior)), key=lambda each: (each not in faulty, prior[each]))
        differs = state in faulty or prior[state] < prior[usual] * (1 - 1e-9)
        rank = (variable not in explorer.fault_states, prior[state]) if differs else (True, math.inf)
        return rank, [variable, state, usual if differs else None]

    rows = [cells for _, cells in sorted((row(*pair) for pair in states), key=lambda each: each[0])]
    return {"states": rows, "probability": f"{found.probability:.4g}", "knowsNormal": priors is not None}


def buckets(explorer: Explorer, asked: Json) -> Json:
    """The trace along a heuristic's order or a list of variables. A formula is HTML, with its names escaped."""
    (model, evidence, _), order, task = explorer.case(asked), asked.get("order"), str(asked.get("task"))
    if isinstance(order, list):
        order = names_of(model, order)
    elif order is not None:
        order = str(order)
    along: Options = {**explorer.limits, "order": order}
    try:
        found = trace(model, task, evidence, **along)
    except ImpossibleEvidence:
        found = trace(model, task, evidence, numbers=False, **along)
    writer = Writer(replace(found, numbers=True), HTML)

    def bucket(step: Step) -> Json:
        scope = {name for function in (*step.functions, *step.received) for name in function.scope}
        width = None if step.role is Role.OBSERVED else step.width
        place = {"variable": model.index(step.variable), "scope": model.indices(sorted(scope)), "width": width}
        return place | _entry(writer.bucket(step))

    ending = [Entry("Forward pass", writer.forward())] if found.forward else []
    return {
        "width": found.induced_width,
        "adjusted": bool(found.observed),
        "numbers": found.answer is not None,
        "buckets": list(map(bucket, found.steps)),
        "ending": [_entry(entry) for entry in (*ending, Entry("Result", writer.result()))],
    }


def or_refusal(answer: Callable[[], Json]) -> Json:
    """A refusal is an answer too, which the page shows in its place."""
    try:
        return answer()
    except BucketwiseError as error:
        return {"error": str(error)}


def _bars(explorer: Explorer, case: Case) -> Json:
    (model, evidence, _), network = case, explorer.network(case)
    try:
        found = marginals(network, evidence, **explorer.limits)
    except TooLarge:
        answer = _estimates(explorer, network, evidence)
    else:
        entries = iter(found.to_numpy().tolist())
        bars = [list(islice(entries, variable.size)) for variable in model.variables]
        answer = {"bars": bars, "probability": f"{found.probability:.4g}"}
    answer["means"], answer["utilities"] = {}, []
    for number in explorer.numeric:
        with suppress(QueryError):  # an interval without an end
            answer["means"][number] = model.variables[number].mean(answer["bars"][number])
    with suppress(TooLarge):
        for term in model.utilities if isinstance(model, InfluenceDiagram) else ():
            weights = (
                posterior(network, scope, evidence, **explorer.limits).values if (scope := term.factor.names) else 1
            )
            answer["utilities"].append(float((weights * term.factor.values).sum()))
    return answer


def _estimates(explorer: Explorer, network: Network, evidence: dict[str, Any]) -> Json:
    """The seed is fixed, so that two cases differ by their findings more than by chance."""
    found = estimate(network, "marginals", evidence, seed=0, **explorer.within(ESTIMATE_SECONDS))
    answer = {
        "bars": [table.values.tolist() for table in found.values()],
        "probability": format(Probability(found.probability.scaled), ".4g" if found.exact else ".2g"),
    }
    if found.exact:
        return answer
    errors = [found.standard_error[name].values.tolist() for name in found] if found.reliable else None
    return answer | {"estimate": {"samples": found.samples, "errors": errors}}


def _conflict(explorer: Explorer, case: Case) -> list[int]:
    model = case.model
    network = network_at_random(model) if isinstance(model, InfluenceDiagram) else model
    clashing: Any = conflicts(network, case.evidence, **explorer.limits).evidence
    return [model.index(name) for finding in clashing for name in finding]


def _policy(explorer: Explorer, decision: str, sheet: Sheet) -> Json:
    """With the titles that the cards have."""

    def title(name: str) -> str:
        return (name in explorer.model.positions and explorer.model.annotations[name].title) or name

    def text(cell: Any) -> str:
        return amount(cell) if isinstance(cell, float) else cell_text(cell)

    titled = sheet._replace(title=f"Policy for {title(decision)}", columns=list(map(title, sheet.columns)))
    return _table(titled, text) | {"variable": explorer.model.index(decision)}


def _table(sheet: Sheet, text: Callable[[Any], str] = cell_text) -> Json:
    rows = [list(map(text, row)) for row in islice(sheet.rows, MOST_ROWS)]
    return {"title": sheet.title, "columns": list(sheet.columns), "rows": rows, "more": sheet.length - len(rows)}


def _entry(entry: Entry) -> Json:
    lines = [{"label": label, "formula": html, "table": table and _table(table)} for label, html, table in entry.lines]
    return {"heading": entry.heading, "lines": lines}
