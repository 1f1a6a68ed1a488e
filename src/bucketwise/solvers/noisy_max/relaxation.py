"""Upper bounds for a maximum over the parents of noisy-MAX tables.

Such a table is a chain whose auxiliary variables are summed, so eliminating them ties all its maximised parents into
one table. A relaxation replaces that part of the chain by piecewise bounds, whose auxiliary variables are functions of
the parents and so are maximised with them. Let F(z) be the probability that no parent draws a state stronger than z: a
product over the parents. Then the strongest draw is z with probability F(z) (1 - exp(-s)), where s = log F(z) -
log F(z - 1) is a sum.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.engine.problems.noisy_max import noisy_max_tables
from bucketwise.engine.problems.problem import Problem
from bucketwise.engine.problems.reduced import without_barren
from bucketwise.models.chains import NoisyMax
from bucketwise.models.evidence import Findings
from bucketwise.models.factor_graph import FactorGraph, Scope
from bucketwise.models.networks import BayesianNetwork, Network
from bucketwise.solvers.noisy_max.piecewise import IMPOSSIBLE, LEAST_LOG, SATURATED, PiecewiseBound

ROUNDING = 1e-10  # logarithms that are closer than this count as a tie


class Role(NamedTuple):
    """A piecewise bound bounds a factor of the probability that the variable `draw` is in `state`.

    Where a draw of two states is summed, the value is linear in that probability, and so is greatest at one end of its
    range. A maximised `selector` then chooses one of two piecewise bounds, which gives both states their probabilities.
    """

    draw: int
    state: int
    summed: bool
    selector: int | None = None

    @property
    def switch(self) -> int | None:
        """The observed or maximised variable that must be in `state` for the bound to count, if there is one."""
        return self.selector if self.summed else self.draw


@dataclass(frozen=True, eq=False)
class Relaxation:
    """A problem in which each assignment of the maximised variables can reach at least its true value."""

    base: Problem  # without the piecewise bounds
    roles: tuple[Role, ...]
    piecewise_bounds: tuple[PiecewiseBound, ...]
    # For each of those, how much of its function is taken as linear in the sum. That part factorises, and is exact.
    slopes: tuple[float, ...]

    @property
    def summed(self) -> bool:
        return any(role.summed for role in self.roles)

    def problem(self) -> tuple[Problem, list[int | None]]:
        """The relaxed problem, and the variable that holds the last state of each piecewise bound that has several."""
        sizes = self.base.model.sizes
        findings = Findings(len(sizes), self.base.findings.states)
        ends: list[int | None] = []
        certain: dict[int, Table] = {}  # each parent's log gains from the bounds that the evidence switches on
        for role, piecewise, slope in zip(self.roles, self.piecewise_bounds, self.slopes, strict=True):
            logarithms = slope * piecewise.terms + self._nudges(piecewise)
            if role.switch is not None and findings.states.get(role.switch) == role.state:
                for parent, size, row in zip(piecewise.parents, piecewise.sizes, logarithms, strict=True):
                    certain[parent] = row[:size] + certain.get(parent, 0.0)
            elif role.switch is not None:
                gains = np.ones((*piecewise.terms.shape, sizes[role.switch]))
                gains[..., role.state] = np.exp(logarithms)
                for parent, size, table in zip(piecewise.parents, piecewise.sizes, gains, strict=True):
                    findings.multiply((parent, role.switch), table[:size])
            last: Scope = ()
            for parent, link in zip(piecewise.parents, piecewise.cells.links, strict=False):
                result = findings.auxiliary(link.shape[2])
                findings.multiply((*last, parent, result), link if last else link[0])
                last = (result,)
            scope, weights = _readings(role, piecewise, slope, sizes[role.draw])
            findings.multiply((*last, *scope), weights if last else weights[0])
            ends.append(last[0] if last else None)
        for parent, row in certain.items():
            for _ in range(parts := 1 + int(row.max() / -LEAST_LOG)):  # so that no entry overflows
                findings.multiply((parent,), np.exp(row / parts))
        return self.base._replace(findings=findings), ends

    def excess(self, assignments: Table, ends: list[int | None]) -> Table:
        """The logarithm of each piecewise bound over its true function, with a column for each assignment.

        Under a sum it only tells which piecewise bounds to refine.
        """
        rows = []
        for role, piecewise, slope, end in zip(self.roles, self.piecewise_bounds, self.slopes, ends, strict=True):
            sums = piecewise.sums(assignments)
            bounds = piecewise.uppers(slope)[0 if end is None else assignments[:, end]] + slope * (
                sums - piecewise.start
            )
            counts = bounds > (LEAST_LOG if role.summed else -np.inf)
            if role.switch is not None:
                counts &= assignments[:, role.switch] == role.state
                bounds += piecewise.sums(assignments, self._nudges(piecewise))
            rows.append(np.subtract(bounds, piecewise.logarithm(sums), out=np.zeros(len(sums)), where=counts))
        return np.array(rows)

    def _nudges(self, piecewise: PiecewiseBound) -> Table:
        """Gains too slight to loosen the bound. They break ties, as under even priors, towards the larger sum."""
        terms = np.maximum(piecewise.terms, -SATURATED)
        terms -= terms.min(axis=1, keepdims=True)
        nudges: Table = terms * (ROUNDING / 3 / len(self.piecewise_bounds) / max(terms.max(axis=1).sum(), 1))
        return nudges


def _readings(role: Role, piecewise: PiecewiseBound, slope: float, size: int) -> tuple[Scope, Table]:
    """The variables that a piecewise bound weighs, and their table for each of its last states."""
    bounds, sums = np.exp(piecewise.uppers(slope)), piecewise.cells.high
    if role.selector is None:
        weights = np.ones((len(bounds), size))
        weights[:, role.state] = bounds
        return (role.draw,), weights
    weights = np.ones((len(bounds), 2, 2))
    weights[:, role.state, role.state] = bounds
    weights[:, role.state, 1 - role.state] = (
        np.exp(-sums) * (sums < SATURATED) if piecewise.saturating else -np.expm1(sums)
    )
    return (role.selector, role.draw), np.abs(weights)


def loosest_relaxation(model: Network, problem: Problem, children: list[int]) -> Relaxation:
    """The loosest relaxation of some noisy-MAX tables."""
    assert isinstance(model, BayesianNetwork)
    factor_graph, findings, question, names = problem
    kept, barren = without_barren(problem)
    sizes = [*factor_graph.sizes, *findings.auxiliary_sizes]
    chains = {auxiliary for child in children for auxiliary in factor_graph.results(factor_graph.rules[child])}
    # The chains' variables are dropped. The model's own come before all auxiliary ones, and so keep their numbers.
    number = {old: new for new, old in enumerate(v for v in range(len(sizes)) if v not in chains)}
    determined = factor_graph.determined | set(range(len(factor_graph.sizes), len(sizes)))
    determined = frozenset(number[variable] for variable in determined - chains)
    states = {number[variable]: state for variable, state in findings.states.items()}
    for variable in barren:
        sizes[variable] = 1
    sizes = [sizes[variable] for variable in number]
    every = [
        *zip(factor_graph.scopes, factor_graph.tables, strict=True),
        *zip(findings.scopes, findings.tables, strict=True),
    ]
    replaced = chains.union(children)
    functions = [(tuple(number[v] for v in every[at][0]), every[at][1]) for at in kept if at not in replaced]

    known = {*question.outer, *states}
    piecewise_bounds: list[PiecewiseBound] = []
    roles: list[Role] = []
    selectors = []
    for child in children:
        noisy = noisy_max_tables(model)[child]
        # One order for all noisy-MAX tables keeps the chains of those that share parents side by side.
        effects = dict(sorted(zip(model.indices(noisy.variables[:-1]), noisy.effects, strict=True)))
        # The summed parents follow as an ordinary chain, which starts from the strongest draw of the others.
        result = child
        for parent in [parent for parent in effects if parent not in known][::-1]:
            functions.append(((len(sizes), parent, result), np.ascontiguousarray(noisy.link(effects.pop(parent)))))
            result = len(sizes)
            sizes.append(sizes[child])
        for parent in effects.keys() & findings.states:
            effects[parent] = effects[parent][[findings.states[parent]] * sizes[parent]]
        summed, selector = result not in known, None
        if not summed:
            functions += _products(noisy, effects, result, findings.states.get(child))
        elif sizes[child] == 2:
            selectors.append(selector := len(sizes))
            sizes.append(2)
        for state, piecewise in _bounds_of_table(noisy, effects, summed, findings.states.get(child)):
            roles.append(Role(result, state, summed, selector))
            piecewise_bounds.append(piecewise)
    scopes, tables = zip(*functions, strict=True) if functions else ((), ())
    base = FactorGraph(sizes, scopes, tables, determined=determined)
    question = question._replace(outer=(*question.outer, *selectors))
    unweighted = Problem(base, Findings(len(sizes), states), question, names)
    return Relaxation(unweighted, tuple(roles), tuple(piecewise_bounds), (0.0,) * len(piecewise_bounds))


def _products(noisy: NoisyMax, effects: dict[int, Table], child: int, seen: int | None) -> list[tuple[Scope, Table]]:
    """The factors of F(child). They are all 1 for the strongest state."""
    if seen == len(noisy.leak) - 1 - noisy.weakest:
        return []
    rows: dict[Scope, Table] = {(child,): noisy.leak} | {(parent, child): table for parent, table in effects.items()}
    rising = noisy.rising
    return [(scope, np.ascontiguousarray(table[..., rising].cumsum(-1)[..., rising])) for scope, table in rows.items()]


def _bounds_of_table(
    noisy: NoisyMax, effects: dict[int, Table], summed: bool, seen: int | None
) -> Iterator[tuple[int, PiecewiseBound]]:
    """For each state that the strongest draw can have: a bound of 1 - exp(-s), and one of F unless that factorises."""
    size, sizes = len(noisy.leak), [len(effect) for effect in effects.values()]
    draws = np.empty((1 + len(sizes), max(sizes), size))
    for row, effect in zip(draws, [noisy.leak[None], *effects.values()], strict=True):
        row[:], row[: len(effect)] = effect[0, noisy.rising], effect[:, noisy.rising]
    with np.errstate(all="ignore"):
        steps = np.nan_to_num(np.log1p(draws[..., 1:] / draws.cumsum(axis=2)[..., :-1]), posinf=-IMPOSSIBLE)

    def piecewise(terms: Table, saturating: bool) -> PiecewiseBound:
        return PiecewiseBound(list(effects), sizes, terms[1:], float(terms[0, 0]), saturating)

    for strength, state in enumerate(range(size)[noisy.rising]):
        if strength > 0 and (summed or seen in (None, state)):
            yield state, piecewise(np.minimum(steps[..., strength - 1], SATURATED), True)
        if strength < size - 1 and summed:
            yield state, piecewise(-steps[..., strength:].sum(axis=2), False)
        if state == seen:
            break
