"""What a query does with a model's rules: it settles those that its evidence factorises, and shapes the others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from bucketwise._native.ordering import ABSENT, Graph, postorder
from bucketwise.engine.ordering.search import quick
from bucketwise.engine.problems.problem import Problem
from bucketwise.models.factor_graph import FactorGraph, Rule, Scope


def with_settled_rules(problem: Problem) -> Problem:
    """Where a child's state fixes every running result of its rule, as a negative finding does, those are observed too.

    The links then no longer tie the parents together.
    """
    model, states = problem.model, problem.findings.states
    if not model.rules:
        return problem
    results = {
        variable: result
        for number, rule in model.rules.items()
        for state, result in rule.settled
        if states.get(model.scopes[number][-1]) == state
        for variable in model.results(rule)
    }
    return problem._replace(findings=replace(problem.findings, states=states | results)) if results else problem


def shaped(
    model: FactorGraph,
    sizes: Sequence[int],
    scopes: Sequence[Scope],
    needed: Sequence[int],
    levels: Sequence[int],
    order: Sequence[int] | None = None,
) -> Sequence[Scope]:
    """`scopes`, with the links of each rule that commutes chained in an order that suits the rest of the problem.

    Each link keeps its table, its input and its own result, and only takes its earlier result from another link.

    Args:
        scopes: The model's, and then any others.
        needed: The numbers of those that the problem has.
        order: An elimination order for the chains to follow. By default one is found.
    """
    rules = [rule for rule in model.rules.values() if rule.commutes and _is_open(scopes, rule, levels)]
    if not rules:
        return scopes
    if order is None:
        order = _depth_first_order(sizes, scopes, needed, levels, rules)
    place, found = {variable: at for at, variable in enumerate(order)}, list(scopes)
    for rule in rules:
        (result,), last = scopes[rule.tables[0]], rule.tables[-1]
        links = sorted(rule.links, key=lambda link: (place.get(scopes[link][1], -1), link))
        if result in model.determined:
            # The running result can wait with the later blocks for as long as it has seen no input of an earlier one.
            links.sort(key=lambda link: -levels[scopes[link][1]] if levels[scopes[link][1]] >= 0 else -len(levels))
        for link in (*links, last):
            found[link] = (result, *scopes[link][1:])
            result = scopes[link][-1]
    return found


def _is_open(scopes: Sequence[Scope], rule: Rule, levels: Sequence[int]) -> bool:
    """Whether its running results are still to be eliminated: it is neither barren nor settled."""
    return levels[scopes[rule.tables[0]][0]] != ABSENT


def _depth_first_order(
    sizes: Sequence[int], scopes: Sequence[Scope], needed: Sequence[int], levels: Sequence[int], rules: Sequence[Rule]
) -> list[int]:
    """The variables as a depth-first walk leaves them, in an elimination tree of the incidence graph.

    There each rule is one vertex, joined to its inputs. A chain that follows the walk enters and leaves each subtree at
    most once, so it adds at most two of its results to the message of that subtree, whatever the number of its inputs.
    """
    linked = {table for rule in rules for table in rule.tables}
    edges: list[Scope] = [scopes[table] for table in needed if table not in linked]
    present = [ABSENT if level == ABSENT else 0 for level in levels]
    for rule in rules:
        (hub,) = scopes[rule.tables[0]]
        edges += [(hub, scopes[table][1]) for table in sorted(rule.tables[1:])]
        for link in rule.links:
            present[scopes[link][-1]] = ABSENT
    graph = Graph(sizes, edges, present)
    return postorder(graph, quick(graph).order)
