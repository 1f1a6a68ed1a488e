"""Asking the engine about a model: checking its kind, stating the problem, and getting the outcome."""

from __future__ import annotations

from collections.abc import Container, Sequence
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

from bucketwise.algebra.variables import Names
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.options import Options, Settings, resolve_options
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Arithmetic, Problem, Question
from bucketwise.engine.problems.rules import with_settled_rules
from bucketwise.errors import QueryError
from bucketwise.models.base import Model
from bucketwise.models.evidence import Evidence, Findings, pieces, resolve
from bucketwise.models.networks import BayesianNetwork, MarkovNetwork, Network
from bucketwise.queries.empty_rows import check_empty_rows
from bucketwise.solvers.solve import solve

if TYPE_CHECKING:
    from bucketwise.solvers.scheduler import Bracket
    from bucketwise.solvers.shared import States

QUERY_FOR = {
    "BayesianNetwork": "pr, mar or mpe",
    "MarkovNetwork": "pr, mar or mpe",
    "InfluenceDiagram": "meu, or ask about diagram.following(policies)",
    "DynamicDiagram": "meu",
    "CostNetwork": "optimize",
    "ConstraintNetwork": "count or solve",
    "Graph": "order",
    "DynamicNetwork": "track, or unroll it first",
}


def require(model: object, kinds: type | tuple[type, ...], needed: str) -> None:
    if not isinstance(model, kinds):
        kind = type(model).__name__
        advice = f" Try {QUERY_FOR[kind]}." if kind in QUERY_FOR else ""
        raise QueryError(f"this query needs {needed}; the model is of type {kind}.{advice}")


def require_network(model: object) -> None:
    require(model, (BayesianNetwork, MarkovNetwork), "a Bayesian or Markov network")


def require_whole(what: str, number: object, least: int) -> None:
    if not (isinstance(number, Integral) and int(number) >= least):
        raise QueryError(f"{what} must be a whole number from {least} up, not {number!r}")


def unrolled(model: Any) -> Any:
    """What to ask in place of a dynamic diagram: the influence diagram of all its steps. Other models stay."""
    return getattr(model, "_whole", model) if isinstance(model, Model) else model


def as_network(
    model: Any, evidence: Evidence, options: Options, variables: Names | None = None
) -> tuple[Any, Evidence, Options]:
    """What to ask in place of an influence diagram: the network that follows its best policies. Others stay.

    `variables` are all that the query asks about, and are read only for a diagram.
    """
    if isinstance(model, (BayesianNetwork, MarkovNetwork)) or not hasattr(model, "decisions"):
        return model, evidence, options
    from bucketwise.queries.decisions.networks import policy_network

    given, settings = pieces(evidence), resolve_options(model := unrolled(model), options)
    return policy_network(model, given, options, variables=variables), given, settings.remaining(options)


def hard_findings(model: Model, evidence: Evidence, first_auxiliary: int, outer: Container[int] = ()) -> Findings:
    """Evidence that only allows or forbids."""
    findings = resolve(model, evidence, first_auxiliary, outer)
    for scope, table in zip(findings.scopes, findings.tables, strict=True):
        if ((table != 0) & (table != 1)).any():
            raise QueryError(f"this query takes no likelihoods; give a state of {model.names[scope[0]]}, or a list")
    return findings


def build_problem(model: Network, evidence: Evidence, question: Question) -> Problem:
    require_network(model)
    factor_graph = model.factor_graph
    return Problem(
        factor_graph, resolve(model, evidence, len(factor_graph.sizes), question.outer), question, model.names
    )


def asked_numbers(model: Network, variables: Names | None) -> Sequence[int]:
    """These variables, or else all of the model's."""
    require_network(model)
    return range(len(model.variables)) if variables is None else model.indices(variables)


def target_numbers(model: Network, target: Names | None) -> tuple[int, ...]:
    require_network(model)
    if target is None or not (numbers := model.indices(target)):
        raise QueryError("name the target variable")
    return numbers


def answer(model: Network, problem: Problem, options: Options) -> Outcome:
    """The outcome of a problem, whose value may be zero."""
    settings = resolve_options(model, options)
    check_empty_rows(model, problem, settings)
    return solved(model, with_settled_rules(problem), settings)


def solved(model: Model, problem: Problem, settings: Settings, plan: Plan | None = None) -> Outcome:
    """`solve`, with what a stopped search has reached put into the model's own terms."""
    return solve(problem, settings, plan, partial(_interval, model, problem, settings))


def _interval(model: Model, problem: Problem, settings: Settings, found: Bracket[States]) -> Any:
    from bucketwise.queries.intervals import cost_interval, log_interval

    make = cost_interval if problem.question.arithmetic is Arithmetic.SCORES else log_interval
    return make(model, problem, found, settings.budget.elapsed)


def answer_possible(model: Network, problem: Problem, options: Options) -> Outcome:
    """The outcome of a problem that has no answer unless the evidence is possible."""
    outcome = answer(model, problem, options)
    if not outcome.value:
        from bucketwise.queries.impossibility import impossible

        raise impossible(model, problem, options)
    return outcome
