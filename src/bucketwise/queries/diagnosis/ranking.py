"""What to check next: each variable's mutual information with a target."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, product
from numbers import Real
from sys import float_info
from typing import Any, Unpack

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.scaled import LN_2
from bucketwise.algebra.tabular import Sheet, Tabular
from bucketwise.algebra.variables import Name, Names
from bucketwise.algebra.wide import NOISE
from bucketwise.caching import cached_property
from bucketwise.engine.options import Options, resolve_options
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.errors import QueryError
from bucketwise.models.base import Model
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.evidence import Evidence
from bucketwise.models.kinds import Diagram
from bucketwise.models.networks import Network
from bucketwise.queries.common import as_network, asked_numbers, build_problem, target_numbers, unrolled
from bucketwise.queries.empty_rows import check_empty_rows
from bucketwise.queries.impossibility import impossible
from bucketwise.queries.limits import require_room
from bucketwise.solvers.series import solve_each

# A target state less likely than this adds no information that a float can hold.
NEGLIGIBLE = 1e-300


@dataclass(eq=False, repr=False)
class Ranking(Tabular, Mapping[str, float]):
    """A mapping from each candidate to its mutual information with the target, in bits, the best for its cost first.

    Attributes:
        target: The names of the target's variables.
        entropy: Of the target given the evidence, in bits: what a perfect test would tell.
        information: The mapping as a plain dictionary.
        costs: Those that were given. Any other is 1.
        per_cost: Bits for each unit of cost.
    """

    _KEYS = ("target", "entropy", "information", "per_cost", "costs")

    target: tuple[str, ...]
    entropy: float
    costs: dict[str, float]
    _names: list[str]
    _bits: Table

    @cached_property
    def information(self) -> dict[str, float]:
        """Bits, by the candidate's name. Of two that are equal for their cost, the one that tells more is first."""
        names, bits = self._names, self._bits.tolist()
        order = np.lexsort((-self._bits, -self._worth)) if self.costs else (-self._bits).argsort(kind="stable")
        return {names[at]: bits[at] for at in order.tolist()}

    @cached_property
    def per_cost(self) -> dict[str, float]:
        """Bits for each unit of cost: infinite for a free test, unless it tells nothing."""
        worth = dict(zip(self._names, self._worth.tolist(), strict=True))
        return {name: worth[name] for name in self}

    @property
    def _worth(self) -> Table:
        costs = [self.costs.get(name, 1.0) for name in self._names]
        with np.errstate(divide="ignore", over="ignore"):
            worth: Table = np.divide(self._bits, costs, out=np.zeros(len(costs)), where=self._bits > 0)
        return worth

    def sheet(self) -> Sheet:
        title = f"{', '.join(self.target)}: {self.entropy:.6g} bits of uncertainty"
        if not self.costs:
            return Sheet(["test", "bits"], self.items(), len(self), title)
        rows = ((name, bits, self.costs.get(name, 1.0), self.per_cost[name]) for name, bits in self.items())
        return Sheet(["test", "bits", "cost", "bits per cost"], rows, len(self), title)

    def __getitem__(self, name: str) -> float:
        return self.information[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.information)

    def __len__(self) -> int:
        return len(self._names)


def rank_tests(
    model: Network | Diagram,
    target: Names,
    evidence: Evidence = None,
    *,
    tests: Names | None = None,
    costs: Mapping[Any, float] | None = None,
    **options: Unpack[Options],
) -> Ranking:
    """The unobserved variables, or those of `tests`, ranked by how much they tell about `target` for their cost.

    It takes one pass for each state of the target.

    Args:
        model: A network, or a diagram, whose decisions follow their best policies.
        target: A variable, or several that count as one joint variable. `diagnose` takes many, one at a time.
        tests: The candidates.
        costs: `{test: cost}`. Free tests come first, and a test that is not listed costs 1.

    Returns:
        A mapping from each candidate's name to its mutual information with the target in bits, the best first.

    Raises:
        QueryError: A name is unknown, or a cost is negative.
        ImpossibleEvidence: The evidence has probability zero.
        TooLarge: The passes do not fit the memory limit or the time limit.

    >>> from bucketwise import example
    >>> ranking = rank_tests(example("smoking"), "Cancer", {"Dyspnoea": "yes"})
    >>> list(ranking), round(ranking["XRay"], 3)
    (['XRay', 'Smoking', 'Bronchitis'], 0.227)
    """
    model = unrolled(model)
    if tests is None and isinstance(model, InfluenceDiagram):
        tests = [name for name in model.names if not model.is_decision(name)]
    network, evidence, options = as_network(model, evidence, options)
    return _ranking(network, target, evidence, tests, costs, options)


def _ranking(
    model: Network,
    target: Names,
    evidence: Evidence,
    tests: Names | None,
    costs: Mapping[Any, float] | None,
    options: Options,
) -> Ranking:
    settings, targets = resolve_options(model, options), target_numbers(model, target)
    given = build_problem(model, evidence, Question(marginals=targets))
    factor_graph = given.model
    unobserved, question = _ranking_question(model, given, tests)
    priced = prices(model, costs)
    check_empty_rows(model, given._replace(question=Question(marginals=(*targets, *question.marginals))), settings)
    lengths = [factor_graph.sizes[variable] for variable in question.marginals]
    require_room(f"a ranking for {question.runs:,} target states", 40 * question.runs * sum(lengths), settings)

    cases = product(*(range(factor_graph.sizes[variable]) for variable in unobserved))
    problems = (_observing(given, dict(zip(unobserved, case, strict=True)), question) for case in cases)
    outcomes = [outcome for outcome in solve_each(problems, settings) if outcome.value]
    if not outcomes:
        raise impossible(model, given, options)
    top = max(outcome.value for outcome in outcomes)
    shares = {outcome: share for outcome in outcomes if (share := outcome.value.over(top)) > NEGLIGIBLE}
    weights = np.array([*shares.values()]) / sum(shares.values())
    conditional = np.array([outcome.marginals for outcome in shares])
    mean, names = weights @ conditional, model.names
    bits = weights @ information(mean, deviations(conditional, mean), lengths)
    tested = [names[v] for v in question.marginals]
    return Ranking(tuple(names[v] for v in targets), entropy(weights), priced, tested, bits)


def ranking_problem(model: Network, target: Names | None, evidence: Evidence) -> Problem:
    """The other variables' marginals, with the target in its first state."""
    given = build_problem(model, evidence, Question(marginals=target_numbers(model, target)))
    unobserved, question = _ranking_question(model, given, None)
    return _observing(given, dict.fromkeys(unobserved, 0), question)


def _ranking_question(model: Network, given: Problem, tests: Names | None) -> tuple[list[int], Question]:
    """From the problem of the targets' marginals: those not observed, and what is asked for each of their states."""
    targets, states = given.question.marginals, given.findings.states
    unobserved = [variable for variable in targets if variable not in states]
    candidates = asked_numbers(model, tests)
    asked = tuple([variable for variable in candidates if variable not in states and variable not in targets])
    return unobserved, Question(marginals=asked, runs=math.prod([given.model.sizes[v] for v in unobserved]))


def _observing(given: Problem, states: dict[int, int], question: Question) -> Problem:
    return Problem(given.model, replace(given.findings, states=given.findings.states | states), question, given.names)


def entropy(probabilities: Table) -> float:
    """In bits. The largest probability is taken as 1 less the others, which keeps its digits where it is nearly 1."""
    others = sorted(probabilities.tolist())[:-1]
    rest = math.fsum(others)
    return 0.0 - math.fsum([p * math.log2(p) for p in others if p]) - (1 - rest) * math.log1p(-rest) / LN_2


def deviations(conditional: Table, mean: Table) -> Table:
    """P(x | target) - P(x), with rounding noise as an exact zero."""
    excess = conditional - mean
    excess *= np.abs(excess) > NOISE * mean
    return excess


def information(mean: Table, excess: Table, lengths: list[int]) -> Table:
    """The divergence of `mean + excess` from `mean` in bits, for each of the variables that lie end to end in them.

    Its terms p log(p/q) - p + q are never negative, so the little that a rare target tells is not lost in rounding.
    """
    if not lengths:
        return excess
    ratio = excess / np.maximum(mean, float_info.min)
    terms = np.maximum(mean + excess, 0) * np.log1p(np.maximum(ratio, 2e-16 - 1)) - excess
    starts = [0, *accumulate(lengths[:-1])]
    return np.maximum(np.add.reduceat(terms, starts, axis=-1) / LN_2, 0)


def prices(model: Model, costs: Mapping[Name, float] | None, stored: bool = False) -> dict[str, float]:
    """The costs by exact name, checked, and laid over those that are `stored` in the file if asked."""
    if stored:
        # GeNIe gives a negative cost to a test that is to come before all others.
        notes = ((name, model.annotations[name].cost) for name in model.names)
        return {name: max(cost, 0.0) for name, cost in notes if cost is not None} | prices(model, costs)
    if costs is None:
        return {}
    if not hasattr(costs, "items"):
        raise QueryError(f"costs are {{variable: cost}}, not {costs!r}")
    for name, cost in costs.items():
        if not (isinstance(cost, Real) and 0 <= float(cost) < math.inf):
            raise QueryError(f"the cost of {model.variable(name).name} is {cost!r}; it must be a number from 0 up")
    return {model.variable(name).name: float(cost) + 0.0 for name, cost in costs.items()}
