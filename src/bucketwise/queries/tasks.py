"""The one table of tasks: each one's names, the problem that it states, and the function that answers it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from bucketwise.algebra.names import hyphenated, listing, suggestion
from bucketwise.algebra.variables import Names, names_of
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.errors import QueryError
from bucketwise.models.evidence import Evidence
from bucketwise.queries import counting, explanation, marginals, optimum, posterior, probability
from bucketwise.queries.common import build_problem
from bucketwise.queries.decisions import meu
from bucketwise.queries.diagnosis import alternatives, conflicts, effects, faults, ranking, samples, sensitivity


class Task(NamedTuple):
    function: Callable[..., Any]
    command: str
    # Given the model, the evidence, and the query variables if the task takes any.
    problem: Callable[..., Problem]
    variables: str = ""  # the function's parameter for the query variables
    # The function's result from the model, the query variables, the problem and its outcome, where one run gives it.
    result: Callable[[Any, Any, Problem, Outcome], Any] | None = None
    on_networks: bool = True  # whether it is asked of a network, and so of a diagram under its best policies
    with_states: bool = False  # whether its query variables may be given as {variable: state}

    @property
    def name(self) -> str:
        return self.function.__name__

    def variable_names(self, variables: Names | None) -> list[str] | None:
        if variables is None:
            return None
        return names_of(list(variables) if self.with_states and isinstance(variables, Mapping) else variables)

    def problem_of(self, model: Any, evidence: Evidence, variables: Names | None) -> Problem:
        if self.variables:
            return self.problem(model=model, evidence=evidence, **{self.variables: self.variable_names(variables)})
        if variables is not None:
            raise QueryError(f"{self.command} takes no query variables")
        return self.problem(model=model, evidence=evidence)


def _probability_problem(model: Any, evidence: Evidence) -> Problem:
    return build_problem(model, evidence, Question())


def _mpe_problem(model: Any, evidence: Evidence) -> Problem:
    return explanation.maximum_problem(model, None, evidence)


def _mmap_problem(model: Any, variables: Names | None, evidence: Evidence) -> Problem:
    return explanation.maximum_problem(model, () if variables is None else variables, evidence)


def _posterior_problem(model: Any, variables: Names | None, evidence: Evidence) -> Problem:
    return posterior.joint_problem(model, () if variables is None else variables, evidence, weighs=False)


def _joint_problem(model: Any, variables: Names | None, evidence: Evidence) -> Problem:
    return posterior.joint_problem(model, () if variables is None else variables, evidence)


# Where two rows have a name in common, it means the first.
TASKS = (
    Task(probability.probability, "pr", _probability_problem, "", probability.probability_from),
    Task(marginals.marginals, "mar", marginals.marginals_problem, "variables", marginals.marginals_from),
    Task(posterior.posterior, "posterior", _posterior_problem, "variables", posterior.posterior_from),
    Task(posterior.posterior, "joint", _joint_problem, "variables", posterior.posterior_from),
    Task(explanation.mpe, "mpe", _mpe_problem, "", explanation.explanation_from),
    Task(explanation.marginal_map, "mmap", _mmap_problem, "variables", explanation.explanation_from),
    Task(alternatives.explanations, "explanations", explanation.maximum_problem, "variables"),
    Task(samples.sample, "sample", samples.sample_problem, "variables"),
    Task(ranking.rank_tests, "rank-tests", ranking.ranking_problem, "target"),
    Task(faults.diagnose, "diagnose", faults.diagnosis_problem, "faults", with_states=True),
    Task(sensitivity.sensitivity, "sensitivity", sensitivity.sensitivity_problem, "target", with_states=True),
    Task(effects.finding_effects, "effects", effects.effects_problem, "target"),
    Task(conflicts.conflicts, "conflicts", conflicts.conflicts_problem),
    Task(optimum.optimize, "optimize", optimum.optimum_problem, on_networks=False),
    Task(counting.count, "count", counting.count_problem, on_networks=False),
    Task(counting.satisfiable, "satisfiable", counting.satisfiability_problem, on_networks=False),
    Task(counting.solution, "solve", counting.solution_problem, on_networks=False),
    Task(counting.solutions, "solutions", counting.solutions_problem, on_networks=False),
    Task(meu.meu, "meu", _probability_problem, on_networks=False),
)
ROW_TASKS = ("score", "impute")  # these ask one of the above of each row in a table of cases
_NAMED: dict[str, Task] = {hyphenated(name): task for task in reversed(TASKS) for name in (task.command, task.name)}


def task_named(name: object) -> Task:
    """The task with this function's name or this command's name.

    >>> task_named("marginal_map").command, task_named("MAR").name
    ('mmap', 'marginals')
    """
    if not isinstance(name, str):
        raise QueryError(f"name a task, such as 'mar', before the evidence; {name!r} is not one")
    if hyphenated(name) in ROW_TASKS:
        raise QueryError(f"{name} answers a table of cases and keeps its own plans, so only plan takes it as a task")
    if (task := _NAMED.get(hyphenated(name))) is None:
        commands = [each.command for each in TASKS]
        raise QueryError(
            f"there is no task {name!r}.{suggestion(name, list(_NAMED))} The tasks are {listing(commands)}."
        )
    return task
