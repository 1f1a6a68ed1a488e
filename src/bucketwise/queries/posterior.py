"""The posterior of one variable, or the joint posterior of several."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from bucketwise.algebra.factors import MAX_AXES, Factor
from bucketwise.algebra.variables import Names, names_of
from bucketwise.engine.execution.any_findings import standing_plan
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.options import Options, resolve_options
from bucketwise.engine.planning.forecast import bytes_text, whole
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.errors import QueryError, TooLarge
from bucketwise.models.evidence import Evidence, resolve
from bucketwise.models.networks import BayesianNetwork, Network
from bucketwise.queries.common import answer_possible, as_network, require_network
from bucketwise.queries.probability import Probability

if TYPE_CHECKING:
    from bucketwise.models.kinds import Diagram


def posterior(
    model: Network | Diagram, variables: Names, evidence: Evidence = None, **options: Unpack[Options]
) -> Factor:
    """P(variables | evidence), by bucket elimination for belief updating (BE-bel).

    Args:
        model: A Bayesian or Markov network, or an influence diagram, whose open decisions follow the best policies.
        variables: One variable or several, by name.
        evidence: `{variable: state}`, with a list of states or `{state: likelihood}` allowed for a state; a `Clause`
            or `Relation`; a row of a data frame; or a list of those. None and NaN mean unobserved.
        options: See `Options`.

    Returns:
        A `Factor` with one axis for each variable, in the order given. That of a numeric variable has a `mean()`.

    Raises:
        ImpossibleEvidence: The evidence has probability zero.
        QueryError: A name, a state or an option does not fit the model.
        TooLarge: The query does not fit the memory limit or the time limit.

    >>> from bucketwise import example
    >>> round(posterior(example("smoking"), "Cancer", {"Smoking": "no", "Dyspnoea": "yes"})["yes"], 4)
    0.027
    """
    if not options and type(variables) is str and type(evidence) is dict and isinstance(model, BayesianNetwork):
        # The commonest call of all takes less time to run than to state as a problem.
        graph, number = model.factor_graph, model.index(variables)
        findings = resolve(model, evidence, len(graph.sizes))
        standing = number not in findings.states and standing_plan(graph, findings)
        if standing and (table := standing.posterior(graph, findings.states, number)) is not None:
            return Factor.wrap((model.variables[number],), table)
    return joint(model, variables, evidence, options, weighs=False)[0]


def joint(
    model: Any, variables: Names, evidence: Evidence, options: Options, weighs: bool = True
) -> tuple[Factor, Probability]:
    """The posterior, and the probability of the evidence unless `weighs` lets separated parts be pruned."""
    variables = names_of(variables)
    model, evidence, options = as_network(model, evidence, options, variables)
    problem = joint_problem(model, variables, evidence, weighs)
    if len(variables) > 1:
        _require_room([model.variable(name).size for name in variables], resolve_options(model, options).budget.memory)
    outcome = answer_possible(model, problem, options)
    return posterior_from(model, variables, problem, outcome), Probability(outcome.value)


def _require_room(shape: list[int], limit: float) -> None:
    if len(shape) > MAX_AXES:
        raise TooLarge(f"a joint table has at most {MAX_AXES} variables, not {len(shape):,}. Ask for their marginals.")
    if (size := 8 * prod(shape)) > limit:
        raise TooLarge(
            f"the joint table of these {len(shape)} variables takes {bytes_text(whole(size))}; the limit is "
            f"{bytes_text(limit)}. Ask for fewer variables, or for their marginals."
        )


def posterior_from(model: Network, variables: Names, problem: Problem, outcome: Outcome) -> Factor:
    asked = model.indices(variables)
    scope = tuple(map(model.variables.__getitem__, asked))
    table, observed = outcome.table, problem.findings.states
    if len(problem.question.keep) < len(asked):
        table = np.zeros([variable.size for variable in scope])
        table[tuple(observed.get(number, slice(None)) for number in asked)] = outcome.table if outcome.table.size else 1
    return Factor.wrap(scope, table)


def joint_problem(model: Network, variables: Names, evidence: Evidence, weighs: bool = True) -> Problem:
    require_network(model)
    asked = model.indices(variables)
    if not asked:
        raise QueryError("name at least one variable")
    findings = resolve(model, evidence, len(model.factor_graph.sizes))
    keep = tuple([number for number in asked if number not in findings.states])
    return Problem(model.factor_graph, findings, Question(keep=keep, weighs=weighs), model.names)
