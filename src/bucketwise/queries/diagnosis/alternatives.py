"""What else it could be: the k most probable assignments."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Unpack, overload

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.scaled import Scaled
from bucketwise.algebra.tabular import Sheet, Tabular
from bucketwise.algebra.variables import Names, names_of
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Options, Settings, resolve_options
from bucketwise.engine.planning.planner import Draft, draft_seconds
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.engine.problems.rules import with_settled_rules
from bucketwise.errors import TooLarge
from bucketwise.models.evidence import Evidence
from bucketwise.models.networks import Network
from bucketwise.queries.common import answer_possible, as_network, require_whole
from bucketwise.queries.explanation import Explanation, maximum_problem
from bucketwise.queries.limits import SMALL_RESULT_BYTES, require_room, require_time
from bucketwise.queries.probability import Probability
from bucketwise.solvers.solve import quick_plan, solve

# What listing an assignment takes: for each of its variables, and besides.
STATE_BYTES, ASSIGNMENT_BYTES = 12, 160
ORDER_GAIN = 1000  # a first order that is this many times too slow is taken to be out of reach


@dataclass(eq=False, repr=False)
class Alternative(Explanation):
    """One of the `Explanations`: an `Explanation`, with its `assignment`, `probability` and `log10`.

    Attributes:
        posterior: P(assignment | evidence). None where the probability of the evidence is out of reach.
    """

    _KEYS = ("assignment", "log10", "posterior")

    posterior: float | None


@dataclass(eq=False, repr=False)
class Explanations(Tabular, Sequence[Alternative]):
    """Each `Alternative`, the most probable first. They print as the first one, and where each of the others differs.

    Attributes:
        posteriors: P(assignment | evidence) of each, as an array.
        evidence_probability: P(evidence), as a `Probability`.
    """

    _model: Network
    _observed: dict[int, int]
    _asked: Sequence[int]
    _states: Table
    _gaps: list[float]
    _best: Scaled
    _total: Scaled | None

    @property
    def posteriors(self) -> Table:
        """P(assignment | evidence) of each. Their sum is the share of all possibilities that the list covers.

        They are NaN where the probability of the evidence is out of reach.
        """
        if self._total is None:
            return np.full(len(self), math.nan)
        with np.errstate(under="ignore"):
            return np.exp(self._gaps) * min(self._best.over(self._total), 1.0)

    @property
    def evidence_probability(self) -> Probability:
        if self._total is None:
            raise TooLarge("the probability of the evidence is out of reach; try bounds or estimate for it")
        return Probability(self._total)

    def to_numpy(self) -> Table:
        """The position of each state, with a row for each assignment."""
        return self._states[:, [number for number in self._asked if number not in self._observed]]

    def sheet(self) -> Sheet:
        """A column for each variable."""
        rows = ((each.posterior, each.log10, *each.assignment.values()) for each in self)
        return Sheet(["posterior", "log10", *self[0].assignment], rows, len(self))

    def summary(self) -> Sheet:
        """A row for each assignment, with the states in which it differs from the first."""
        first = self[0].assignment

        def rows() -> Iterator[tuple[Any, ...]]:
            for rank, each in enumerate(self, 1):
                changed = (f"{name}={state}" for name, state in each.assignment.items() if state != first[name])
                yield rank, each.posterior, each.log10, ", ".join(changed)

        return Sheet(["rank", "posterior", "log10", "differs from the first in"], rows(), len(self))

    def __repr__(self) -> str:
        return f"{self[0]!r}\n\n{Printed(self.summary())!r}"

    def __len__(self) -> int:
        return len(self._gaps)

    @overload
    def __getitem__(self, rank: int) -> Alternative: ...
    @overload
    def __getitem__(self, rank: slice) -> list[Alternative]: ...
    def __getitem__(self, rank: int | slice) -> Alternative | list[Alternative]:
        if isinstance(rank, slice):
            return [self[at] for at in range(len(self))[rank]]
        weight = self._best.times(Scaled.exp(self._gaps[rank]))
        posterior = None if self._total is None else min(weight.over(self._total), 1.0)
        return Alternative(self._model, self._observed, self._asked, self._states[rank], weight, posterior)


@dataclass(frozen=True, repr=False)
class Printed(Tabular):
    _sheet: Sheet

    def sheet(self) -> Sheet:
        return self._sheet


def explanations(
    model: Network,
    evidence: Evidence = None,
    k: int = 5,
    *,
    variables: Names | None = None,
    **options: Unpack[Options],
) -> Explanations:
    """The `k` most probable assignments of the unobserved variables, or of `variables` with the others summed out.

    Args:
        model: A Bayesian or Markov network, or an influence diagram, whose open decisions follow the best policies.
        evidence: `{variable: state}`, with a list of states or `{state: likelihood}` allowed for a state; a `Clause`
            or `Relation`; a row of a data frame; or a list of those. None and NaN mean unobserved.
        k: How many. There are fewer if fewer are possible.
        variables: Those to maximise over. By default, all.
        options: See `Options`.

    Returns:
        `Explanations`, the most probable first. Each has an `assignment`, its `log10` and its `posterior`.
        That is None where the assignments are within reach but the probability of the evidence is not.

    Raises:
        ImpossibleEvidence: The evidence has probability zero.
        QueryError: A name, a state or an option does not fit the model.
        TooLarge: The query does not fit the memory limit or the time limit.

    >>> from bucketwise import example
    >>> for each in explanations(example("smoking"), {"XRay": "yes"}, k=2, variables=["Smoking", "Cancer"]):
    ...     print(each.assignment, round(each.posterior, 3))
    {'Smoking': 'no', 'Cancer': 'no'} 0.359
    {'Smoking': 'yes', 'Cancer': 'yes'} 0.295
    """
    require_whole("the number of explanations", k, 1)
    variables = None if variables is None else names_of(variables)
    model, evidence, options = as_network(model, evidence, options, variables)
    problem = maximum_problem(model, variables, evidence, int(k))
    factor_graph, findings, question, names = problem
    settings, width = resolve_options(model, options), len(factor_graph.sizes) + len(findings.auxiliary_sizes)
    each = STATE_BYTES * width + ASSIGNMENT_BYTES
    if k * each > SMALL_RESULT_BYTES:
        problem = _with_fewest(model, problem, max(SMALL_RESULT_BYTES // each, 1), options)
        count = problem.question.best
        require_room(f"{count:,} explanations", count * each, settings)
        require_time(f"{count:,} explanations", count * width * COSTS.listed_state, settings)
    outcome = answer_possible(model, problem, settings.remaining(options))
    total = _total(with_settled_rules(Problem(factor_graph, findings, Question(), names)), settings)
    gaps = outcome.gaps or [0.0]
    return Explanations(model, findings.states, question.outer, outcome.assignments, gaps, outcome.value, total)


def _total(problem: Problem, settings: Settings) -> Scaled | None:
    """P(evidence), or None. It can be far harder than the explanations, so a hopeless order gets little time."""
    try:
        found = quick_plan(problem, settings)
        if (
            isinstance(found, Draft)
            and draft_seconds(problem.question, found, settings) > ORDER_GAIN * settings.budget.limit
        ):
            settings = settings.within(seconds=settings.parameters.evidence_sum_seconds)
        value: Scaled = solve(problem, settings, found).value
    except TooLarge:
        return None
    return value


def _with_fewest(model: Network, problem: Problem, few: int, options: Options) -> Problem:
    """The problem that asks for no more assignments than there can be, as far as sizes and a list of `few` show."""
    factor_graph, findings, question, _ = problem
    count = min(question.best, math.prod(factor_graph.sizes[v] for v in question.outer if v not in findings.states))
    if count * STATE_BYTES * len(factor_graph.sizes) > resolve_options(model, options).budget.memory:
        listed = len(
            answer_possible(model, problem._replace(question=question._replace(best=few)), options).assignments
        )
        count = listed if listed < few else count
    return problem._replace(question=question._replace(best=count))
