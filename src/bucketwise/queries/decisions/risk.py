"""The risk profile: the distribution of the total utility, as a posterior in the network that policies induce."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import count
from typing import Unpack

import numpy as np

from bucketwise.algebra.factors import Table, align
from bucketwise.algebra.tabular import Sheet, Tabular
from bucketwise.decisions.problem import DecisionProblem
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.options import Options, Settings
from bucketwise.engine.planning.forecast import bytes_text, seconds_text
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.errors import ImpossibleEvidence, TooLarge
from bucketwise.models.chains import one_hot
from bucketwise.models.evidence import Evidence
from bucketwise.models.factor_graph import FactorGraph, Scope
from bucketwise.models.kinds import Diagram
from bucketwise.models.strategies import Strategy
from bucketwise.queries.decisions.meu import followed
from bucketwise.solvers.solve import solve

ROUNDING = 1e-12  # totals that differ by no more than this share are one
ENTRY_BYTES = 48  # of the joint table that is sorted into totals, with the arrays that sorting takes
LARGEST_DENOMINATOR = 10**6
MOST_UNSIFTED = 10_000  # combinations of values; beyond this, a query first finds those that cannot occur
MODULI = 3  # how many; each is about the cube root of the number of totals


@dataclass(frozen=True, eq=False, repr=False)
class RiskProfile(Tabular, Mapping[float, float]):
    """A mapping from each total utility that can occur, lowest first, to its probability.

    Attributes:
        utilities: The totals, as an array.
        probabilities: Theirs.
        mean: The expected utility. `below(0)` is the chance of a loss.
    """

    _KEYS = ("utilities", "probabilities", "mean")

    utilities: Table
    probabilities: Table

    @property
    def mean(self) -> float:
        """The expected utility."""
        return float(np.sum(self.utilities * self.probabilities))

    def below(self, utility: float) -> float:
        """The probability of a total under `utility`: `below(0)` is the chance of a loss."""
        return float(self.probabilities[self.utilities < utility - ROUNDING * abs(utility)].sum())

    def sheet(self) -> Sheet:
        rows = zip(
            *(map(float, a) for a in (self.utilities, self.probabilities, self.probabilities.cumsum())), strict=True
        )
        return Sheet(["utility", "probability", "cumulative"], rows, len(self))

    def __getitem__(self, utility: float) -> float:
        at = int(np.searchsorted(self.utilities, utility - ROUNDING * abs(utility)))
        if at == len(self) or not math.isclose(self.utilities[at], utility, rel_tol=ROUNDING):
            raise KeyError(utility)
        return float(self.probabilities[at])

    def __iter__(self) -> Iterator[float]:
        return map(float, self.utilities)

    def __len__(self) -> int:
        return len(self.utilities)


def risk_profile(
    diagram: Diagram, policies: Strategy, evidence: Evidence = None, **options: Unpack[Options]
) -> RiskProfile:
    """The distribution of the total utility, given the evidence, under policies as `expected_utility` takes them.

    Raises:
        QueryError: A policy is missing, looks at too much, or has no rule for a case that can occur.
        TooLarge: The totals are too many for the memory limit or the time limit.

    >>> from bucketwise import example
    >>> risk_profile(example("oil-wildcatter"), {"Test": "no", "Drill": "yes"})
    utility  probability  cumulative
    -70      0.5          0.5
    50       0.3          0.8
    200      0.2          1
    """
    stated, settings = followed(diagram, policies, evidence, options)
    return profile(stated.problem, replace(settings, order=None))


@dataclass
class _Network:
    """A network, with new variables that are functions of earlier ones."""

    sizes: list[int]
    scopes: list[Scope] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)

    def define(self, parents: Scope, states: Table, size: int) -> int:
        """A variable that takes `states[parents]`."""
        self.scopes.append((*parents, len(self.sizes)))
        self.tables.append(one_hot(states, size))
        self.sizes.append(size)
        return len(self.sizes) - 1


@dataclass(frozen=True)
class _Term:
    scope: Scope
    values: Table  # the different utilities, ascending
    which: Table  # the position among them of each entry


def profile(problem: DecisionProblem, settings: Settings) -> RiskProfile:
    """For a diagram without decisions."""
    network, least, terms = _Network(list(problem.sizes)), problem.stake, _terms(problem)
    if (
        math.prod(term.values.size for term in terms) > MOST_UNSIFTED
        and _naming(terms) < settings.budget.memory / ENTRY_BYTES
    ):
        terms = _sifted(problem, terms, settings)
    keep, totals = _totals(network, terms, least, settings)
    outcome = _asked(problem, network, Question(keep=keep), settings)
    joint = outcome.table if keep else np.ones(())
    utilities, which = _distinct(np.broadcast_to(totals, joint.shape)[joint > 0], least)
    return RiskProfile(utilities, np.bincount(which, joint[joint > 0]))


def _asked(problem: DecisionProblem, network: _Network, question: Question, settings: Settings) -> Outcome:
    scopes, tables = [*problem.model.scopes, *network.scopes], [*problem.model.tables, *network.tables]
    model = FactorGraph(network.sizes, scopes, tables, {table: scope[-1] for table, scope in enumerate(scopes)})
    outcome = solve(Problem(model, replace(problem.findings, auxiliary_sizes=[]), question), settings)
    if not outcome.possible:
        raise ImpossibleEvidence
    return outcome


def _naming(terms: Sequence[_Term]) -> int:
    """The entries of the tables that give each term a variable, with a state for each of its values."""
    return sum(term.which.size * term.values.size for term in terms)


def _sifted(problem: DecisionProblem, terms: list[_Term], settings: Settings) -> list[_Term]:
    """The terms with only the values that can occur, such as those of the options that the policies take."""
    network = _Network(list(problem.sizes))
    named = tuple(network.define(term.scope, term.which, term.values.size) for term in terms)
    marginals = _asked(problem, network, Question(marginals=named), settings).marginals
    occurring = np.split(marginals > 0, np.cumsum([term.values.size for term in terms[:-1]]))
    return [
        _Term(term.scope, term.values[occurs], np.asarray(np.maximum(occurs.cumsum() - 1, 0)[term.which]))
        for term, occurs in zip(terms, occurring, strict=True)
    ]


def _terms(problem: DecisionProblem) -> list[_Term]:
    """The utilities at the observed states, in an order in which a running sum follows the arcs."""
    rank = {problem.model.children[table]: at for at, table in enumerate(problem.tables_in_order)}
    terms = []
    for number in range(problem.first_utility, len(problem.scopes)):
        table = problem.table(number)
        values, which = np.unique(table, return_inverse=True)
        terms.append(_Term(problem.scopes[number], values, which.reshape(table.shape)))
    return sorted(terms, key=lambda term: max(map(rank.__getitem__, term.scope), default=0))


def _totals(network: _Network, terms: list[_Term], least: float, settings: Settings) -> tuple[Scope, Table]:
    """Variables whose states give the total utility, and that total as a table over them.

    The cheapest of four sets is taken: the utilities' parents, their values, a running sum, or its residues.
    """
    most = min(settings.budget.memory / ENTRY_BYTES, settings.budget.limit / COSTS.sorted_entry, 1e18)
    parents = tuple(dict.fromkeys(variable for term in terms for variable in term.scope))
    naming = _naming(terms)
    grid = _grid(terms) if naming <= most else None
    entries = {
        "parents": math.prod(network.sizes[variable] for variable in parents),
        "values": naming + math.prod(term.values.size for term in terms),
    }
    costs = {way: size for way, size in entries.items() if size <= most}
    # Residues pass one message of all totals along the terms, so their time is far above their memory.
    if grid and naming + _span(grid[1]) <= most:
        costs["residues"] = naming + len(terms) * (_span(grid[1]) + 100)
    sums = _running_sums(terms, least, min([most, *costs.values()]) - naming)
    if sums is None and not costs:
        raise TooLarge(
            f"the total utility can take too many different values for a risk profile "
            f"in {bytes_text(settings.budget.memory)} and {seconds_text(settings.budget.limit)}. "
            "Round the utilities to fewer digits, shorten the horizon, or raise --memory or --time-limit."
        )
    way = min(costs, key=costs.__getitem__) if sums is None else "sums"
    if way == "parents":
        return parents, sum((align(t.values[t.which], t.scope, parents) for t in terms), np.zeros(()))

    named = tuple(network.define(term.scope, term.which, term.values.size) for term in terms)
    if sums is not None:
        last: Scope = ()
        for variable, (totals, which) in zip(named, sums, strict=True):
            last = (network.define((*last, variable), which if last else which[0], totals.size),)
        return last, sums[-1][0]
    if grid and way == "residues":
        keep, steps = _residues(network, named, grid[1])
        lowest = sum((Fraction(float(t.values[0])) for t in terms), Fraction(0))
        return keep, float(lowest) + steps * float(grid[0].numerator) / grid[0].denominator
    several = tuple(variable for variable in named if network.sizes[variable] > 1)
    spread = (align(t.values, [v], several) if v in several else t.values[0] for t, v in zip(terms, named, strict=True))
    return several, sum(spread, np.zeros(()))


def _running_sums(terms: Sequence[_Term], least: float, budget: float) -> list[tuple[Table, Table]] | None:
    """After each term: the different sums, and which follows each sum and value. None if their tables pass `budget`."""
    sums, totals = [], np.zeros(1)
    for term in terms:
        pairs = totals.size * term.values.size
        if pairs * max(totals.size, term.values.size) > budget:
            return None
        totals, which = _distinct(totals[:, None] + term.values, least)
        budget -= pairs * totals.size
        sums.append((totals, which))
    return sums if sums and budget >= 0 else None


def _grid(terms: Sequence[_Term]) -> tuple[Fraction, list[list[int]]] | None:
    """A unit such that each utility is a whole number of them above its term's lowest, and those numbers."""
    rises = []
    for term in terms:
        exact = []
        for value in map(float, term.values):
            exact.append(Fraction(value).limit_denominator(LARGEST_DENOMINATOR))
            if not math.isclose(exact[-1], value, rel_tol=1e-15):
                return None
        rises.append([value - exact[0] for value in exact])
    every = {rise for term in rises for rise in term}
    unit = Fraction(math.gcd(*(r.numerator for r in every)), math.lcm(*(r.denominator for r in every)))
    return (unit, [[int(rise / unit) for rise in term] for term in rises]) if unit else None


def _span(steps: Sequence[Sequence[int]]) -> int:
    return 1 + sum(term[-1] for term in steps)


def _residues(network: _Network, named: Scope, steps: Sequence[Sequence[int]]) -> tuple[Scope, Table]:
    """Add whole numbers modulo coprime moduli, whose residues give the sum. One running sum needs square tables."""
    moduli: list[int] = []
    span = _span(steps)
    for modulus in count(max(2, int(span ** (1 / MODULI)))):
        if math.prod(moduli) >= span:
            break
        if math.gcd(modulus, math.prod(moduli)) == 1:
            moduli.append(modulus)
    keep: list[int] = []
    for modulus in moduli:
        last: Scope = ()
        for variable, rises in zip(named, steps, strict=True):
            residues = (np.arange(modulus)[:, None] + np.array(rises)) % modulus
            last = (network.define((*last, variable), residues if last else residues[0], modulus),)
        keep += last
    totals, every = np.zeros(moduli), np.arange(math.prod(moduli))
    totals[tuple(every % modulus for modulus in moduli)] = every
    return tuple(keep), totals


def _distinct(totals: Table, least: float) -> tuple[Table, Table]:
    """The different totals, apart from rounding, and the position among them of each."""
    values, which = np.unique(np.where(np.abs(totals) <= ROUNDING * least, 0.0, totals), return_inverse=True)
    starts = np.concatenate([[True], np.diff(values) > ROUNDING * (np.abs(values[1:]) + least)])
    return values[starts], (np.cumsum(starts) - 1)[which].reshape(totals.shape)
