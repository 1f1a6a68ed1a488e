"""The posterior of every variable, in two passes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, Unpack

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.algebra.scaled import Scaled
from bucketwise.algebra.tabular import Sheet, Tabular
from bucketwise.algebra.variables import Name, Names, names_of
from bucketwise.caching import cached_property
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.options import Options
from bucketwise.engine.planning.cache import Cache
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.errors import QueryError
from bucketwise.models.evidence import Evidence
from bucketwise.models.networks import Network
from bucketwise.queries.common import answer_possible, as_network, asked_numbers, build_problem
from bucketwise.queries.probability import Probability

if TYPE_CHECKING:
    from bucketwise.models.kinds import Diagram

_layouts: Cache[tuple[dict[int, int], Table]] = Cache()


@dataclass(eq=False, repr=False)
class Marginals(Tabular, Mapping[str, Factor]):
    """A mapping from each variable's name to its posterior, a `Factor`. That of an observed variable is 1 at its state.

    Attributes:
        probability: Of the evidence, as a `Probability`.
        log10: Of that probability.
    """

    _model: Network
    _asked: Sequence[int]
    _observed: dict[int, int]  # those that `_entries` leaves out
    _entries: Table  # of the unobserved variables, end to end
    _weight: Scaled

    @property
    def probability(self) -> Probability:
        """Of the evidence."""
        return Probability(self._weight)

    @property
    def log10(self) -> float:
        """Of the probability of the evidence."""
        return self._weight.log10

    def to_dict(self) -> dict[str, dict[str, float]]:
        """`{variable: {state: probability}}`, in plain floats."""
        return {name: factor.to_dict() for name, factor in self.items()}

    def to_numpy(self) -> Table:
        """All the marginals end to end, in the order of the rows of `to_frame`."""
        if not self._observed:
            return self._entries.copy()
        starts, unobserved = self._layout()
        entries = np.zeros(len(unobserved))
        entries[unobserved] = self._entries
        entries.put([starts[number] + state for number, state in self._observed.items() if number in starts], 1)
        return entries

    def sheet(self) -> Sheet:
        rows = ((name, state, p) for name, factor in self.items() for state, p in factor.items())
        return Sheet(
            ["variable", "state", "probability"], rows, sum(self._model.variables[v].size for v in self._asked)
        )

    def _layout(self) -> tuple[dict[int, int], Table]:
        """Where each variable starts among all the marginals, and which of their entries are computed."""
        factor_graph, key = self._model.factor_graph, (self._asked, frozenset(self._observed))
        layout = _layouts.find(factor_graph.structure, key)
        if layout is None:
            sizes = [factor_graph.sizes[number] for number in self._asked]
            starts = dict(zip(self._asked, accumulate(sizes, initial=0), strict=False))
            layout = starts, np.repeat(np.array([number not in self._observed for number in starts], bool), sizes)
            _layouts.keep(factor_graph.structure, key, layout, len(sizes))
        return layout

    @cached_property
    def _all(self) -> tuple[dict[int, int], Table]:
        return self._layout()[0], self.to_numpy()

    def __getitem__(self, name: Name) -> Factor:
        try:
            number = self._model.index(name)
        except QueryError as error:
            raise NoSuchMarginal(str(error)) from None
        variable = self._model.variables[number]
        starts, entries = self._all
        if (start := starts.get(number)) is None:
            raise NoSuchMarginal(f"the marginal of {variable.name} was not asked for")
        return Factor.wrap((variable,), entries[start : start + variable.size])

    def __iter__(self) -> Iterator[str]:
        return map(self._model.names.__getitem__, self._asked)

    def __len__(self) -> int:
        return len(self._asked)


class NoSuchMarginal(QueryError, KeyError):
    """Also a `KeyError`, so that `in` and `get` work as for any mapping."""

    __str__ = QueryError.__str__


def marginals(
    model: Network | Diagram,
    evidence: Evidence = None,
    *,
    variables: Names | None = None,
    **options: Unpack[Options],
) -> Marginals:
    """P(variable | evidence) for all variables, or for some, by bucket-tree elimination (BTE).

    Args:
        model: A Bayesian or Markov network, or an influence diagram, whose open decisions follow the best policies.
        evidence: `{variable: state}`, with a list of states or `{state: likelihood}` allowed for a state; a `Clause`
            or `Relation`; a row of a data frame; or a list of those. None and NaN mean unobserved.
        variables: Those whose posteriors are wanted. By default, all.
        options: See `Options`.

    Returns:
        `Marginals`: a `Factor` for each variable, by name, and the `probability` of the evidence.

    Raises:
        ImpossibleEvidence: The evidence has probability zero.
        QueryError: A name, a state or an option does not fit the model.
        TooLarge: The query does not fit the memory limit or the time limit.

    >>> from bucketwise import example
    >>> beliefs = marginals(example("smoking"), {"XRay": "yes"})
    >>> round(beliefs["Cancer"]["yes"], 3), beliefs["XRay"]["yes"]
    (0.361, 1.0)
    """
    variables = None if variables is None else names_of(variables)
    network, evidence, options = as_network(model, evidence, options, variables)
    problem = marginals_problem(network, evidence, variables)
    return marginals_from(network, variables, problem, answer_possible(network, problem, options))


def marginals_from(model: Network, variables: Names | None, problem: Problem, outcome: Outcome) -> Marginals:
    left_out = {} if outcome.with_observed else problem.findings.states
    return Marginals(model, problem.question.marginals, left_out, outcome.marginals, outcome.value)


def marginals_problem(model: Network, evidence: Evidence, variables: Names | None) -> Problem:
    return build_problem(model, evidence, Question(marginals=asked_numbers(model, variables)))
