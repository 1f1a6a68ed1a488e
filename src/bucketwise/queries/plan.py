"""What a query would cost."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Unpack

from bucketwise.algebra.names import hyphenated
from bucketwise.algebra.variables import Names
from bucketwise.engine.execution.integers import exact_forecast
from bucketwise.engine.options import Options, Settings, resolve_options
from bucketwise.engine.planning import planner
from bucketwise.engine.planning.forecast import Forecast, Refusal
from bucketwise.engine.problems.noisy_max import wide_noisy_max
from bucketwise.engine.problems.problem import Arithmetic, Problem
from bucketwise.engine.problems.reduced import select
from bucketwise.engine.problems.rules import with_settled_rules
from bucketwise.errors import QueryError, TooLarge
from bucketwise.models.base import Model
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.evidence import Evidence, pieces
from bucketwise.queries.common import as_network, unrolled
from bucketwise.queries.decisions.meu import meu_forecast
from bucketwise.queries.decisions.networks import needs_policies
from bucketwise.queries.tasks import ROW_TASKS, Task, task_named
from bucketwise.solvers.branch_and_bound import BranchAndBound
from bucketwise.solvers.shared import SharedProblem
from bucketwise.solvers.solve import is_searched, searches_for

ASK_ONLY_THEIR_VARIABLES = ("mar", "posterior", "joint", "mmap", "explanations")

USUAL_TASKS = {"InfluenceDiagram": "meu", "CostNetwork": "optimize", "ConstraintNetwork": "count"}


def plan(
    model: Model,
    task: str | None = None,
    evidence: Evidence = None,
    *,
    variables: Names | None = None,
    cases: Any = None,
    **options: Unpack[Options],
) -> Forecast:
    """The induced width, memory, operations and time of a query, without running it. The query then reuses the plan.

    Args:
        task: The name of a query's function or of its command, such as "marginals" or "mar". The default suits the
            model: "mar" for a network, and otherwise "meu", "optimize" or "count".
        evidence: As the query takes it.
        variables: The query variables, for a task that has any.
        cases: For "score" and "impute", the table or the path of its file. The default is 1,000 rows in which each
            variable but the query variables has a column, half of it gaps.

    Returns:
        A `Forecast`. `fits` is false where elimination would be refused, and `needs_search` says whether a search may
        then still prove the answer. A maximum over many parents of a noisy table always needs one, and its figures are
        those of the other tables.

    >>> from bucketwise import example
    >>> plan(example("textbook"), "mpe", {"G": "1"}).induced_width
    2
    """
    model = unrolled(model)
    task = USUAL_TASKS.get(type(model).__name__, "mar") if task is None else task
    try:
        if isinstance(task, str) and hyphenated(task) in ROW_TASKS:
            from bucketwise.queries.row_forecasts import rows_forecast

            return rows_forecast(model, hyphenated(task), cases, variables, evidence, options)
        chosen, is_diagram = task_named(task), isinstance(model, InfluenceDiagram)
        if cases is not None:
            raise QueryError(f"{chosen.command} takes no cases; score and impute do")
        # The sensitivity of a diagram starts from its best policies, and each of its ranges finds them again.
        if chosen.command == "meu" or (chosen.command == "sensitivity" and variables is None and is_diagram):
            if variables is not None:
                raise QueryError("meu takes no query variables")
            return meu_forecast(model, evidence, options)
        if chosen.on_networks and isinstance(model, InfluenceDiagram):
            return _diagram_forecast(model, chosen, pieces(evidence), variables, options)
        return forecast_of(chosen.problem_of(model, evidence, variables), resolve_options(model, options))
    except TooLarge as refusal:
        if refusal.forecast is None:
            raise
        return refusal.forecast


def _diagram_forecast(
    diagram: InfluenceDiagram, task: Task, evidence: Evidence, variables: Names | None, options: Options
) -> Forecast:
    """The network to ask depends on the best policies. Where finding them takes long, that cost stands for all."""
    asked = task.variable_names(variables) if task.command in ASK_ONLY_THEIR_VARIABLES else None
    asked = [] if task.command in ("pr", "conflicts") else asked
    if needs_policies(diagram, evidence, asked):
        solving = meu_forecast(diagram, evidence, {**options, "order": None, "textbook_order": None})
        if (
            not solving.fits
            or solving.estimated_seconds > resolve_options(diagram, options).parameters.forecast_policies
        ):
            return solving
    network, evidence, options = as_network(diagram, evidence, options, asked)
    return forecast_of(task.problem_of(network, evidence, variables), resolve_options(network, options))


def forecast_of(problem: Problem, settings: Settings) -> Forecast:
    problem = with_settled_rules(problem)
    if wide_noisy_max(problem, settings.parameters.widest_plain_noisy_max) and isinstance(
        search := next(iter(searches_for(_unplanned(problem, settings))), None), BranchAndBound
    ):
        # The search has no forecast, so the figures are those of the tables beside its noisy-ORs.
        draft = planner.ordered(problem, search.reduced, settings)
        if isinstance(rest := planner.compile_plan(problem.question, draft.reduced, draft.order, settings), Refusal):
            return replace(rest.cost, fits=False, needs_search=True)
        return replace(rest.forecast, needs_search=True)
    if isinstance(chosen := planner.planned(problem, settings), Refusal):
        return replace(chosen.cost, fits=False, needs_search=is_searched(_unplanned(problem, settings)))
    if problem.question.arithmetic is Arithmetic.INTEGERS:
        return exact_forecast(problem, chosen, settings)
    return chosen.forecast


def _unplanned(problem: Problem, settings: Settings) -> SharedProblem:
    return SharedProblem(problem, planner.unordered(select(problem, ())), settings)
