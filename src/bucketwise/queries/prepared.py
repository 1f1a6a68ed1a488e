"""A query that is planned once and asked often."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from bucketwise.algebra.names import listing
from bucketwise.algebra.variables import Names
from bucketwise.engine.execution.native import NativeExecutor, first_domain
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.execution.reading import run_plan
from bucketwise.engine.execution.running import eliminated
from bucketwise.engine.options import Options, resolve_options
from bucketwise.engine.planning import planner
from bucketwise.engine.planning.forecast import Forecast, Refusal
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Problem
from bucketwise.models.base import Model
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.evidence import Evidence, resolve
from bucketwise.models.networks import BayesianNetwork, MarkovNetwork
from bucketwise.queries.common import require, solved, unrolled
from bucketwise.queries.empty_rows import filled_rows
from bucketwise.queries.plan import plan
from bucketwise.queries.tasks import task_named

MOST_KEPT_BYTES = 256 << 20  # of an arena that waits for the next call
REPLANNING_GAIN = 3  # a long call is planned for its own states if that makes it this many times quicker


class Prepared:
    """A planned query, from `prepare`. Call it with the evidence. It pickles, and threads can share it.

    Attributes:
        model: The model that it asks about.
        task: The name of the query's function.
        observed: The variables that it is planned for.
        forecast: The cost of one call that observes just those.
    """

    def __init__(self, model: Model, task: str, observed: Names, variables: Names | None, options: Options) -> None:
        require(model, Model, "a model")
        self._task, self._settings = task_named(task), resolve_options(model, options)
        self._variables, self._options = self._task.variable_names(variables), options
        self._argument = dict(variables) if isinstance(variables, Mapping) else self._variables  # for the function
        self._numbers = frozenset(model.indices(observed))
        self.model, self.task = model, self._task.name
        self.observed = tuple(model.names[number] for number in sorted(self._numbers))

        self._plan: Plan | None = None
        self._idle: list[NativeExecutor] = []  # arenas, each with the steps that no observation changes already run

        stand_in = _stand_in(model, self.observed)
        if self._task.result and isinstance(model, BayesianNetwork | MarkovNetwork):
            problem = self._task.problem_of(model, stand_in, self._variables)
            self._problem = problem._replace(question=problem.question._replace(repeated=True))
            if self._is_one_run() and isinstance(found := planner.planned(self._problem, self._settings), Plan):
                self._plan = found
        # Simplification would read the stand-in's states.
        general: Any = (
            {**options, "parameters": self._settings.parameters._replace(simplify=False)} if stand_in else options
        )
        self.forecast: Forecast = (
            self._plan.forecast if self._plan else plan(model, task, stand_in, variables=self._variables, **general)
        )
        if not (self.forecast.fits or self.forecast.needs_search or self._depends_on_states()):
            raise Refusal(self.forecast).error(self._settings)

    def _depends_on_states(self) -> bool:
        """Whether zeros may make a call with some observed states far cheaper than the forecast."""
        graph = getattr(self.model, "factor_graph", None)
        return bool(self.observed and self._settings.order is None and graph and any(graph.sources.with_zeros()))

    def _is_one_run(self) -> bool:
        """Whether a call needs nothing but the plan: no check of empty rows, and no search among noisy parents."""
        graph, _, question, _ = self._problem
        return filled_rows(graph)[0] is None and not (question.best and len(graph.sizes) > len(self.model.variables))

    def __call__(self, evidence: Evidence = None, **arguments: Any) -> Any:
        """What the task's function returns for this evidence. `arguments` are its others, such as `k` or `n`.

        Evidence on other variables than `observed`, or of another kind, is answered too, by a plan of its own.
        """
        if (plan := self._plan) and (result := self._task.result) and not arguments:
            graph, _, question, names = self._problem
            findings = resolve(self.model, evidence, len(graph.sizes), question.outer)
            evidence = findings.given
            if not findings.scopes and findings.states.keys() == self._numbers and plan.reduced.admits(findings.states):
                problem = Problem(graph, findings, question, names)
                if (outcome := self._outcome(problem, plan)) and outcome.possible:
                    return result(self.model, self._variables, problem, outcome)
        if self._argument is not None:
            arguments = {self._task.variables: self._argument} | arguments
        return self._task.function(self.model, evidence=evidence, **(self._options | arguments))

    def _outcome(self, problem: Problem, plan: Plan) -> Outcome | None:
        """None where a plan for these very states would be far cheaper."""
        settings, cost = self._settings, plan.forecast
        if cost.estimated_seconds > settings.parameters.watched_call:
            settings, own = settings.restarted(), problem._replace(question=problem.question._replace(repeated=False))
            if (
                self._depends_on_states()
                and planner.drafted(own, settings).order.work < plan.order.work / REPLANNING_GAIN
            ):
                return None
            return solved(self.model, problem, settings, plan)
        if cost.slices > 1 or cost.peak_bytes > MOST_KEPT_BYTES or settings.progress:
            return eliminated(problem, plan, settings.restarted())
        try:
            executor = self._idle.pop()
        except IndexError:
            executor = NativeExecutor(plan.program, settings.threads, first_domain(problem.question, settings))
        outcome = run_plan(problem, plan, executor, {})
        if executor.results.domain is executor.domain:  # one that needed logarithms would go on in them
            self._idle.append(executor)
        return outcome

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_task": self._task.command, "_idle": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _task=task_named(state["_task"]))

    def __repr__(self) -> str:
        return f"<Prepared {self.task} given {listing(self.observed) if self.observed else 'nothing'}: {self.forecast}>"


def _stand_in(model: Model, observed: Sequence[str]) -> dict[str, str]:
    """States to plan with. A diagram's policies are worked out for them, so they must be possible together."""
    if not (observed and isinstance(model, InfluenceDiagram)):
        return {name: model.variable(name).states[0] for name in observed}
    states = {decision.name: decision.variable.states[0] for decision in model.decisions}
    for name in model.causal_order:
        if name not in states:
            row = model.table(name).condition({parent: states[parent] for parent in model.parents(name)})
            states[name] = model.variable(name).states[row.values.argmax()]
    return {name: states[name] for name in observed}


def prepare(
    model: Model,
    task: str = "marginals",
    observed: Names = (),
    *,
    variables: Names | None = None,
    **options: Unpack[Options],
) -> Prepared:
    """Plan a query once, for a service that asks it with ever new states of the same variables.

    Args:
        task: The name of a query's function or of its command, such as "marginals" or "mar".
        observed: The variables that each call will observe.
        variables: The query variables, for a task that has any: what its function takes as variables, target or faults.
        options: As for the query. The time limit applies to the planning, and then to each call.

    Returns:
        A `Prepared`: call it with the evidence for what the task's function returns. `forecast` is one call's cost.

    Raises:
        TooLarge: No call could fit the limits.

    >>> from bucketwise import example
    >>> ask = prepare(example("smoking"), "marginals", observed=["XRay"])
    >>> [round(ask({"XRay": state})["Cancer"]["yes"], 3) for state in ("no", "yes")], ask.forecast.fits
    ([0.002, 0.361], True)
    """
    return Prepared(unrolled(model), task, observed, variables, options)
