"""The posterior of one variable, or the joint posterior of several."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from bucketwise.algebra.factors import MAX_AXES, Factor
from bucketwise.algebra.variables import Names, names_of
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.options import Options, resolve_options
from bucketwise.engine.planning.forecast import bytes_text, whole
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.errors import QueryError, TooLarge
from bucketwise.models.evidence import Evidence
from bucketwise.models.networks import Network
from bucketwise.queries.common import answer_possible, as_network, build_problem, require_network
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
    return joint(model, variables, evidence, options, weighs=False)[0]


def joint(
    model: Any, variables: Names, evidence: Evidence, options: Options, weighs: bool = True
) -> tuple[Factor, Probability]:
    """The posterior, and the probability of the evidence unless `weighs` lets separated parts be pruned."""
    variables = names_of(variables)
    model, evidence, options = as_network(model, evidence, options, variables)
    problem = joint_problem(model, variables, evidence, weighs)
    shape = [model.variable(name).size for name in variables]
    if len(shape) > MAX_AXES:
        raise TooLarge(f"a joint table has at most {MAX_AXES} variables, not {len(shape):,}. Ask for their marginals.")
    if (size := 8 * prod(shape)) > (limit := resolve_options(model, options).budget.memory):
        raise TooLarge(
            f"the joint table of these {len(shape)} variables takes {bytes_text(whole(size))}; the limit is "
            f"{bytes_text(limit)}. Ask for fewer variables, or for their marginals."
        )
    outcome = answer_possible(model, problem, options)
    return posterior_from(model, variables, problem, outcome), Probability(outcome.value)


def posterior_from(model: Network, variables: Names, problem: Problem, outcome: Outcome) -> Factor:
    asked = model.indices(variables)
    scope = tuple(model.variables[number] for number in asked)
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
    problem = build_problem(model, evidence, Question())
    keep = tuple(number for number in asked if number not in problem.findings.states)
    return problem._replace(question=Question(keep=keep, weighs=weighs))
