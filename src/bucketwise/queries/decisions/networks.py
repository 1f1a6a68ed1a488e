"""The Bayesian network on which probabilistic queries about a diagram are asked."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from bucketwise.algebra.factors import Factor
from bucketwise.algebra.variables import Names
from bucketwise.engine.options import Options, resolve_options
from bucketwise.engine.problems.problem import Question
from bucketwise.errors import ImpossibleEvidence, TooLarge
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.evidence import Evidence
from bucketwise.models.networks import BayesianNetwork
from bucketwise.models.strategies import network_at_random, network_following
from bucketwise.queries import common
from bucketwise.queries.decisions.asking import Stated, build_problem, check_rows
from bucketwise.queries.decisions.meu import solution_of
from bucketwise.queries.decisions.policies import policies_of
from bucketwise.queries.impossibility import impossible


def policy_network(
    diagram: InfluenceDiagram,
    evidence: Evidence = None,
    options: Options | None = None,
    *,
    variables: Names | None = None,
    name_conflict: bool = True,
) -> BayesianNetwork:
    """The network in which the open decisions follow the policies that are best given the evidence.

    It has the diagram's variables in their order, and is to be asked with the same evidence. A finding on a decision is
    a choice made, on the best path or off it, so it has probability 1.

    Args:
        options: Those of the query. The limits apply to finding the policies too; the order does not.
        variables: All that the query asks about. Where no open decision influences them, no policy is worked out.
        name_conflict: Whether impossible evidence is worth a search for the findings that clash.
    """
    if not diagram.decisions:
        return _remembered(diagram)
    stated = _whatever_the_order(diagram, evidence)
    taken = _taken(stated)
    if not _is_influenced(diagram, variables, taken):
        # Any option that the evidence leaves will do.
        left = {each.name: each.variable.states[0] for each in stated.diagram.decisions}
        return network_following(diagram, left | taken)
    stated = build_problem(diagram, evidence) if diagram.has_open_order else stated
    settings = resolve_options(diagram, options or {})
    if isinstance(settings.order, tuple):
        settings = replace(settings, order=None)
    check_rows(stated, settings)
    try:
        solution = solution_of(stated, settings)
    except ImpossibleEvidence:
        if not name_conflict:
            raise
        network = network_at_random(diagram)
        raise impossible(network, common.build_problem(network, evidence, Question()), options or {}) from None
    except (TooLarge, KeyboardInterrupt) as stopped:
        vars(stopped)["interval"] = None  # that of the expected utility says nothing about a probability
        raise
    if solution.is_graph:
        return network_following(diagram, policies_of(stated.diagram, solution, settings) | taken)
    policies = {}
    for number, choice in solution.choices.items():
        needed = choice.trimmed()
        scope = tuple(stated.diagram.variables[variable] for variable in (*needed.observed, number))
        policies[scope[-1].name] = Factor.wrap(scope, needed.table(scope[-1].size))
    return network_following(diagram, policies | taken)


def needs_policies(diagram: InfluenceDiagram, evidence: Evidence, variables: Names | None) -> bool:
    """Whether `policy_network` has to solve the diagram."""
    return _is_influenced(diagram, variables, _taken(_whatever_the_order(diagram, evidence)))


def _whatever_the_order(diagram: InfluenceDiagram, evidence: Evidence) -> Stated:
    return build_problem(diagram.with_recall("limited") if diagram.has_open_order else diagram, evidence)


def _taken(stated: Stated) -> dict[str, str]:
    diagram, states = stated.diagram, stated.problem.findings.states
    numbers = (diagram.positions[decision.name] for decision in diagram.decisions)
    return {diagram.names[at]: diagram.variables[at].states[states[at]] for at in numbers if at in states}


def _is_influenced(diagram: InfluenceDiagram, variables: Names | None, taken: Collection[str]) -> bool:
    """Whether a decision that is still open influences one of the variables."""
    still_open = {decision.name for decision in diagram.decisions}.difference(taken)
    asked = diagram.names if variables is None else [diagram.names[number] for number in diagram.indices(variables)]
    return not still_open.isdisjoint(_ancestors(diagram, asked, taken))


def _remembered(diagram: InfluenceDiagram) -> BayesianNetwork:
    """One network for all queries on a diagram without decisions, so that they share its plans."""
    if "network" not in diagram.memo:
        diagram.memo["network"] = network_following(diagram, {})
    network: BayesianNetwork = diagram.memo["network"]
    return network.with_annotations_of(diagram)


def _ancestors(diagram: InfluenceDiagram, names: Iterable[str], roots: Collection[str]) -> set[str]:
    """These variables and their ancestors, not looking beyond `roots`."""
    found = set(names)
    for name in reversed(diagram.causal_order):
        if name in found and name not in roots:
            found.update(diagram.parents(name))
    return found
