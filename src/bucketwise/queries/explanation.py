"""The most probable explanation, and marginal MAP."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

from bucketwise.algebra.factors import Table
from bucketwise.algebra.scaled import Scaled
from bucketwise.algebra.tabular import Sheet, Tabular, assignment_sheet
from bucketwise.algebra.variables import Names, names_of
from bucketwise.caching import cached_property
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.options import Options
from bucketwise.engine.problems.folds import with_summed_parents_last
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.errors import QueryError
from bucketwise.models.base import Model, labelled
from bucketwise.models.evidence import Evidence
from bucketwise.models.networks import Network
from bucketwise.queries.common import answer_possible, as_network, asked_numbers, build_problem
from bucketwise.queries.probability import Probability

if TYPE_CHECKING:
    from bucketwise.models.kinds import Diagram


@dataclass(eq=False, repr=False)
class Explanation(Tabular):
    """States of some variables, and their probability together with the evidence.

    Attributes:
        assignment: `{variable: state}`, without the observed variables.
        probability: P(assignment, evidence), as a `Probability`.
        log10: Of that probability.
    """

    _KEYS: ClassVar[tuple[str, ...]] = ("assignment", "log10")

    _model: Model
    _observed: dict[int, int]
    _asked: Sequence[int]
    _states: Table
    _weight: Scaled

    @cached_property
    def assignment(self) -> dict[str, str]:
        """The state of each of the variables that is not observed."""
        return labelled(self._model, self._asked, self._states.tolist(), self._observed)

    @property
    def probability(self) -> Probability:
        """P(assignment, evidence)."""
        return Probability(self._weight)

    @property
    def log10(self) -> float:
        return self._weight.log10

    def to_numpy(self) -> Table:
        """The position of each state of the assignment."""
        return self._states[[number for number in self._asked if number not in self._observed]]

    def sheet(self) -> Sheet:
        title = f"P(assignment, evidence) = {self.probability}  (log10 {self.log10:.10g})"
        return assignment_sheet(self.assignment, title)


def mpe(model: Network | Diagram, evidence: Evidence = None, **options: Unpack[Options]) -> Explanation:
    """The most probable states of all the unobserved variables, by Elim-mpe or by search.

    Args:
        model: A Bayesian or Markov network, or an influence diagram, whose open decisions follow the best policies.
        evidence: `{variable: state}`, with a list of states or `{state: likelihood}` allowed for a state; a `Clause`
            or `Relation`; a row of a data frame; or a list of those. None and NaN mean unobserved.
        options: See `Options`.

    Returns:
        An `Explanation`: the `assignment`, and its `probability` together with the evidence.

    Raises:
        ImpossibleEvidence: The evidence has probability zero.
        QueryError: A name, a state or an option does not fit the model.
        TooLarge: The query does not fit the memory limit or the time limit. A search leaves an `interval`.

    >>> from bucketwise import example
    >>> mpe(example("smoking"), {"XRay": "yes", "Dyspnoea": "yes"}).assignment
    {'Smoking': 'yes', 'Cancer': 'yes', 'Bronchitis': 'yes'}
    """
    return _best(model, None, evidence, options)


def marginal_map(
    model: Network | Diagram, variables: Names, evidence: Evidence = None, **options: Unpack[Options]
) -> Explanation:
    """The most probable states of `variables`, with every other variable summed out, by Elim-map or by search.

    Args:
        model: A Bayesian or Markov network, or an influence diagram, whose open decisions follow the best policies.
        variables: Those to maximise over, by name.
        evidence: `{variable: state}`, with a list of states or `{state: likelihood}` allowed for a state; a `Clause`
            or `Relation`; a row of a data frame; or a list of those. None and NaN mean unobserved.
        options: See `Options`.

    Returns:
        An `Explanation`: the `assignment`, and its `probability` together with the evidence.

    Raises:
        ImpossibleEvidence: The evidence has probability zero.
        QueryError: A name, a state or an option does not fit the model.
        TooLarge: The query does not fit the memory limit or the time limit. A search leaves an `interval`.

    >>> from bucketwise import example
    >>> marginal_map(example("smoking"), ["Cancer"], {"Dyspnoea": "yes"}).assignment
    {'Cancer': 'no'}
    """
    return _best(model, names_of(variables), evidence, options)


def maximum_problem(model: Network, variables: Names | None, evidence: Evidence, best: int = 1) -> Problem:
    """Maximise over `variables`, or over all of the model's."""
    asked = asked_numbers(model, variables)
    if variables is not None and not asked:
        raise QueryError("name at least one variable to maximise over")
    return with_summed_parents_last(build_problem(model, evidence, Question(outer=asked, best=best)))


def _best(model: Any, variables: Names | None, evidence: Evidence, options: Options) -> Explanation:
    model, evidence, options = as_network(model, evidence, options, variables)
    problem = maximum_problem(model, variables, evidence)
    return explanation_from(model, variables, problem, answer_possible(model, problem, options))


def explanation_from(model: Network, variables: Names | None, problem: Problem, outcome: Outcome) -> Explanation:
    return Explanation(model, problem.findings.states, problem.question.outer, outcome.assignments[0], outcome.value)
