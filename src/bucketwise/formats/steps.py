"""A dynamic model in the form that GeNIe and pgmpy need: with the same arcs within every step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bucketwise.algebra.factors import Factor
from bucketwise.algebra.variables import Variable
from bucketwise.errors import ModelError
from bucketwise.formats.writing import cannot_hold
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.dynamic import Dynamic, Template, lagged, split_lag
from bucketwise.models.networks import BayesianNetwork


class Transition(NamedTuple):
    """A table over the parents within the step, then those 1 step back, and so on to the `parents` `order` back."""

    order: int
    parents: tuple[str, ...]
    table: Factor | None  # None for a decision


class Steps(NamedTuple):
    first: BayesianNetwork | InfluenceDiagram
    anchors: frozenset[str]  # the static variables that are parents in the first step only
    transitions: dict[str, list[Transition]]


def in_equal_steps(model: Dynamic, title: str) -> Steps:
    """The same distribution. A table gains the parents that its child has in other steps, and ignores them."""
    names, variables, static = model.names, model.variables, set(model.static)
    own: dict[int, list[Template]] = {child: [] for child in range(len(names))}
    for template in model.templates:
        own[template.child].append(template)
    anchors = {parent for child in model.repeating for parent in model.first.parents(names[child]) if parent in static}
    for child in model.repeating:
        later = own[child][1:] if any(template.start == 1 for template in own[child]) else own[child]
        anchors.difference_update(name for template in later for name in template.table.names)
    tables, transitions = [], dict[str, list[Transition]]()
    others = {decision.name: decision.observes for decision in getattr(model, "decisions", ())}
    others |= {term.name: term.factor.names for term in getattr(model, "utilities", ())}
    for name, parents in others.items():
        anchors.difference_update(() if name in static else parents)
        if later_ones := _lagged_arcs(model, name, [split_lag(parent, model.positions) for parent in parents]):
            transitions[name] = later_ones
    for child, templates in own.items():
        if names[child] in others:
            continue
        axes = dict.fromkeys(axis for template in templates for axis in template.scope[:-1])
        present = [variables[variable] for variable, lag in axes if not lag]
        tables.append(_widened(templates[0].table, [*present, variables[child]]))
        scope = [parent for parent in present if parent.name not in anchors]
        for order in sorted({*(lag for _, lag in axes), *(template.start for template in templates)} - {0}):
            # GeNIe has a table of an order only for arcs of that order, so one without any gets an arc that it ignores.
            parents = [variables[variable] for variable, lag in axes if lag == order] or [variables[child]]
            scope += [lagged(parent, order) for parent in parents]
            serving = max((each for each in templates if each.start <= order), key=lambda each: each.start)
            table = _widened(serving.table, [*scope, variables[child]])
            transitions.setdefault(names[child], []).append(Transition(order, tuple(p.name for p in parents), table))
    try:
        first: BayesianNetwork | InfluenceDiagram
        if isinstance(plain := model.first, InfluenceDiagram):
            first = InfluenceDiagram(tables, plain.decisions, plain.utilities, (), variables, model.name)
        else:
            first = BayesianNetwork(tables, model.name)
    except ModelError as error:
        raise cannot_hold(title, model, f", as it needs the same arcs within every step, and then {error}") from None
    return Steps(first.with_notes(model.notes), frozenset(anchors), transitions)


def _lagged_arcs(model: Dynamic, name: str, parents: Sequence[tuple[str, int]]) -> list[Transition]:
    """Those of a decision or a utility. A utility is 0 until the step that has all its parents."""
    found, orders = [], sorted({lag for _, lag in parents} - {0})
    scope = [model.variable(parent) for parent, lag in parents if not lag]
    for order in orders:
        own, table = tuple(parent for parent, lag in parents if lag == order), None
        scope += [lagged(model.variable(parent), order) for parent in own]
        if name not in model.positions:
            table = _widened(model.table(name) if order == orders[-1] else Factor((), 0), scope)
        found.append(Transition(order, own, table))
    return found


def _widened(table: Factor, scope: Sequence[Variable]) -> Factor:
    if table.names == tuple(variable.name for variable in scope):
        return table
    return Factor(scope, np.broadcast_to(table.aligned(scope), [variable.size for variable in scope]))
