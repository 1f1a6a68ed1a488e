"""The solutions of a constraint network: whether there is one, which they are, and how many."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import total_ordering
from itertools import chain
from typing import Any, Unpack

import numpy as np

from bucketwise.algebra.results import Result
from bucketwise.algebra.scaled import Scaled, digits
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.options import Options, refuse_client, resolve_options
from bucketwise.engine.problems.problem import MAX, Arithmetic, Problem, Question
from bucketwise.errors import ImpossibleEvidence
from bucketwise.models.base import labelled
from bucketwise.models.chains import distinct
from bucketwise.models.constraints import ConstraintNetwork
from bucketwise.models.costs import all_whole
from bucketwise.models.evidence import Evidence
from bucketwise.queries.common import hard_findings, require, solved
from bucketwise.queries.probability import Probability
from bucketwise.solvers.solve import answer_or_plan

HEAVIEST_EXACT = 2**51


@total_ordering
@dataclass(frozen=True, eq=False, repr=False)
class Count(Result):
    """A number of solutions, or their total weight. It compares with numbers, and `int(...)` has every digit.

    Attributes:
        count: The exact number, or None where weights that are not whole make the total a rounded one.
        log10: Of the number. Minus infinity for zero.
    """

    _KEYS = ("count", "log10")

    count: int | None
    scaled: Scaled

    @staticmethod
    def of(count: int) -> Count:
        shift = max(count.bit_length() - 64, 0)
        return Count(count, Scaled.of(float(count >> shift), shift))

    @property
    def log10(self) -> float:
        """Minus infinity for zero."""
        return self.scaled.log10

    def __index__(self) -> int:
        if self.count is None:
            raise TypeError("a weighted count is no integer; use float(...) or .log10")
        return self.count

    def __float__(self) -> float:
        return float(self.scaled)

    def __bool__(self) -> bool:
        return bool(self.scaled)

    def _number(self) -> Any:
        if self.count is not None:
            return self.count
        from fractions import Fraction

        return Fraction(self.scaled.mantissa) * Fraction(2) ** int(self.scaled.exponent)

    def __eq__(self, other: object) -> bool:
        return bool(other == self._number())

    def __lt__(self, other: Any) -> bool:
        return bool(other > self._number())

    def __hash__(self) -> int:
        return hash(self._number())

    def __str__(self) -> str:
        return format(Probability(self.scaled), ".12g") if self.count is None else digits(self.count)

    def __repr__(self) -> str:
        return f"Count({self})"


def count(model: ConstraintNetwork, evidence: Evidence = None, **options: Unpack[Options]) -> Count:
    """The number of solutions, exact at any size. The model's weights and its projection apply.

    Args:
        model: A constraint network, such as a CNF file gives.
        evidence: States, lists of states and further constraints that must hold. It takes no likelihoods.
        options: See `Options`.

    Returns:
        A `Count`, which compares with numbers. `int(...)` has every digit, unless weights that are not whole round it.

    Raises:
        TooLarge: Neither elimination nor search answers within the limits.

    >>> from bucketwise import example
    >>> count(example("map-colouring")), count(example("map-colouring"), {"SA": "red"}) == 6
    (Count(18), True)
    """
    _require_constraints(model)
    settings, absent = resolve_options(model, options), 0
    if evidence is None and settings.order is None:
        model, absent = model.compacted or (model, 0)
    problem, free = _counted(model, evidence, absent)
    if problem.question.arithmetic is Arithmetic.INTEGERS:
        return Count.of(solved(model, problem, settings).value * free)
    weight = solved(model, problem, settings).value
    return Count(None, weight.times(Count.of(free).scaled)) if weight else Count.of(0)


def count_problem(model: ConstraintNetwork, evidence: Evidence = None) -> Problem:
    return _counted(model, evidence)[0]


def rounded_count_problem(model: ConstraintNetwork, evidence: Evidence) -> tuple[Problem, Scaled]:
    """For bounds and estimates: a sum of weights, and the factor by which the count is greater."""
    problem, free = _counted(model, evidence)
    question = problem.question._replace(arithmetic=Arithmetic.WEIGHTS, has_bounds=not model.is_projected, log_factor=0)
    return problem._replace(question=question), Count.of(free).scaled


def weighted_problem(model: ConstraintNetwork, evidence: Evidence) -> Problem:
    """The sum of the weights of the solutions, as the projection tells them apart."""
    problem = satisfiability_problem(model, evidence)
    for scope, table in model.weight_tables:
        problem.findings.multiply(scope, table)
    question = Question(MAX, tuple(sorted(model.counted))) if model.is_projected else Question()
    return problem._replace(question=question._replace(has_bounds=False))


def _counted(model: ConstraintNetwork, evidence: Evidence, absent: int = 0) -> tuple[Problem, int]:
    """A problem, and the number of ways to assign the variables that nothing mentions, which it leaves out.

    Those include `absent` more of two states, which the model lacks.
    """
    problem = weighted_problem(model, evidence)
    findings, sizes, counted = problem.findings, problem.model.sizes, model.counted
    weights = [table for _, table in model.weight_tables]
    whole = all_whole(weights) and all(table.max() < HEAVIEST_EXACT for table in distinct(weights))

    is_used = np.zeros(len(sizes) + len(findings.auxiliary_sizes), bool)
    if clauses := problem.model.clauses:
        is_used[np.abs(clauses.literals.items) - 1] = True
    is_used[[*findings.states, *chain(*findings.scopes, *(() if clauses else problem.model.scopes))]] = True
    unused = np.flatnonzero(~is_used[: len(model.sizes)]).tolist()
    findings.states.update(dict.fromkeys(unused, 0))
    free = math.prod(size**times for size, times in Counter(sizes[v] for v in unused if v in counted).items()) << absent

    arithmetic = Arithmetic.INTEGERS if whole else Arithmetic.WEIGHTS
    return problem._replace(question=problem.question._replace(arithmetic=arithmetic, log_factor=math.log(free))), free


def satisfiable(model: ConstraintNetwork, evidence: Evidence = None, **options: Unpack[Options]) -> bool:
    """Whether there is a solution.

    Args:
        model: A constraint network, such as a CNF file gives.
        evidence: States, lists of states and further constraints that must hold. It takes no likelihoods.
        options: See `Options`.

    Returns:
        True or False.

    Raises:
        TooLarge: Neither elimination nor search answers within the limits.

    >>> from bucketwise import example
    >>> satisfiable(example("map-colouring"), {"WA": "red", "V": "green"})
    False
    """
    return solved(model, satisfiability_problem(model, evidence), resolve_options(model, options)).possible


def solution(model: ConstraintNetwork, evidence: Evidence = None, **options: Unpack[Options]) -> dict[str, str]:
    """States of the unobserved variables that satisfy every constraint.

    Args:
        model: A constraint network, such as a CNF file gives.
        evidence: States, lists of states and further constraints that must hold. It takes no likelihoods.
        options: See `Options`.

    Returns:
        `{variable: state}`.

    Raises:
        ImpossibleEvidence: There is no solution.
        TooLarge: Neither elimination nor search answers within the limits.

    >>> from bucketwise import example
    >>> solution(example("map-colouring"), {"WA": "red", "NT": "green", "T": "red"})
    {'SA': 'blue', 'Q': 'red', 'NSW': 'green', 'V': 'red'}
    """
    problem = solution_problem(model, evidence)
    outcome = solved(model, problem, resolve_options(model, options))
    if not outcome.possible:
        raise ImpossibleEvidence("there is no solution")
    return labelled(model, problem.question.outer, outcome.assignments[0].tolist(), problem.findings.states)


def solution_problem(model: ConstraintNetwork, evidence: Evidence = None) -> Problem:
    problem = satisfiability_problem(model, evidence)
    return problem._replace(question=Question(outer=range(len(model.sizes)), best=1, has_bounds=False))


def solutions(
    model: ConstraintNetwork, evidence: Evidence = None, **options: Unpack[Options]
) -> Iterator[dict[str, str]]:
    """Every solution, one by one. Under a projection, each lists the variables shown.

    Args:
        model: A constraint network, such as a CNF file gives.
        evidence: States, lists of states and further constraints that must hold. It takes no likelihoods.
        options: See `Options`.

    Returns:
        An iterator of `{variable: state}`. The time limit applies to the wait for each.

    Raises:
        TooLarge: Neither elimination nor search finds the next within the limits.

    >>> from bucketwise import example
    >>> sorted(found["T"] for found in solutions(example("map-colouring"), {"WA": "red", "NT": "green"}))
    ['blue', 'green', 'red']
    """
    from bucketwise.engine.execution.listing import assignments

    problem, settings = solutions_problem(model, evidence), resolve_options(model, options)
    refuse_client(settings, "solutions are listed one by one")
    found = answer_or_plan(problem, settings)
    rows = found.solutions if isinstance(found, Outcome) else assignments(problem, found, settings)
    shown, observed = model.indices(model.names if model.shown is None else model.shown), problem.findings.states
    return (labelled(model, shown, states, observed) for states in rows)


def solutions_problem(model: ConstraintNetwork, evidence: Evidence = None) -> Problem:
    problem = satisfiability_problem(model, evidence)
    return problem._replace(question=Question(MAX, tuple(sorted(model.counted)), listed=True, has_bounds=False))


def satisfiability_problem(model: ConstraintNetwork, evidence: Evidence = None) -> Problem:
    """Whether there is a solution."""
    _require_constraints(model)
    findings = hard_findings(model, evidence, len(model.factor_graph.sizes), model.counted)
    return Problem(model.factor_graph, findings, Question(inner=MAX, has_bounds=False), model.names)


def _require_constraints(model: object) -> None:
    require(model, ConstraintNetwork, "a constraint network")
