"""Elimination for a maximum over the parents of noisy-ORs, where the rest of the model is hard for the search.

A present effect has probability f(s) = 1 - exp(-s), where s is a sum over the causes. A chain that rounds each partial
sum to one of a few breakpoints bounds that from above: rounding up can only raise f, and rounding s down to b loses no
more than the factor f(s) / f(b), as the logarithm of f is concave. The chain's results are functions of the causes, and
so are maximised with them. Each round lists the best assignments under these bounds and finds their true values. Unless
the list then holds the answer, the partial sums of one that it overrates become breakpoints.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import accumulate
from math import inf

import numpy as np

from bucketwise._native.ordering import ABSENT
from bucketwise.algebra.factors import Table
from bucketwise.algebra.scaled import Scaled
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.execution.running import execute
from bucketwise.engine.planning.forecast import Refusal
from bucketwise.engine.planning.planner import completed, draft_seconds, drafted
from bucketwise.engine.problems.noisy_max import NoisyOr, wide_noisy_max, with_noisy_ors
from bucketwise.engine.problems.problem import Problem
from bucketwise.engine.problems.reduced import INNER
from bucketwise.models.chains import one_hot
from bucketwise.models.evidence import Findings
from bucketwise.models.factor_graph import FactorGraph, Scope
from bucketwise.solvers.scheduler import Steps, StepwiseSolver
from bucketwise.solvers.shared import MARGIN, SharedProblem, rounded_down, rounded_up

LIST_BYTES, LISTED_BYTES = 1 << 26, 32  # in the longest list; and for each variable of each of its assignments
MOST_GAIN = 1e3  # a sum that is further above a breakpoint is rounded up


class RoundedSums(StepwiseSolver[SharedProblem]):
    """It ends without an answer if an effect is summed, or once its plan no longer fits."""

    def __init__(self, shared: SharedProblem) -> None:
        super().__init__(shared, limit=shared.settings.search_seconds)
        self.memory = self.parameters.search_memory

    def steps(self) -> Steps:
        model, findings, question, names = problem = self.shared.problem
        yield (planning := COSTS.planned_table * len(self.shared.reduced.scopes))
        wide = wide_noisy_max(problem, self.parameters.narrow_noisy_max)
        reduced, rules = with_noisy_ors(problem, wide, reorder=True)
        if any(reduced.levels[rule.output] == INNER for rule in rules):
            return
        sizes = [
            1 if level == ABSENT and variable not in findings.states else size
            for variable, (size, level) in enumerate(zip(reduced.sizes, reduced.levels, strict=True))
        ]
        determined = model.determined.union(range(len(model.sizes), len(sizes)))
        rest = FactorGraph(sizes, list(map(tuple, reduced.scopes)), reduced.tables(problem), {}, determined)
        chains = [_RoundedChain(rule, sizes) for rule in rules]
        spare = self.parameters.spare_assignments
        longest = min(self.budget.memory / 4, LIST_BYTES) // (LISTED_BYTES * len(sizes))
        linking = sum(COSTS.rounded_link * len(rule.inputs) for rule in rules)
        while 8 * (entries := sum(chain.entries for chain in chains)) < self.budget.memory / 2:
            yield (work := planning + linking + COSTS.simplified_entry * entries)
            self.budget.spend(work)
            longer = question._replace(best=question.best + int(min(spare, longest)))
            spare *= self.parameters.list_growth
            relaxed = Problem(rest, Findings(len(sizes), findings.states), longer, names)
            for chain in chains:
                chain.add_tables(relaxed.findings)
            draft = drafted(relaxed, self.settings)
            yield draft_seconds(question, draft, self.settings) / self.parameters.rounded_order_gain
            if isinstance(plan := completed(relaxed, draft, self.settings), Refusal):
                return
            listing = COSTS.listed_state * longer.best * len(plan.reduced.sizes)
            yield plan.forecast.estimated_seconds + listing
            self.budget.spend(listing)
            listed = execute(relaxed, plan, replace(self.settings, client=None), lambda _: self.budget.check())
            if not listed.possible:
                return self.shared.prove(listed)
            rows, bounds = listed.assignments[:, : len(self.shared.reduced.sizes)], np.array(listed.gaps)
            rows[:, list(findings.states)] = list(findings.states.values())
            excess = np.array([chain.excess(rows) for chain in chains])
            values = bounds - excess.sum(axis=0)
            best = np.argsort(-values, kind="stable")[: question.best]
            if len(rows) < longer.best or values[best[-1]] >= bounds[-1] - MARGIN:
                outcome = Outcome(listed.value.times(Scaled.exp(float(values[best[0]]))))
                outcome.assignments, outcome.gaps = rows[best], (values[best] - values[best[0]]).tolist()
                return self.shared.prove(outcome)
            self.shared.offer(rounded_down(listed.log + values[best[0]]), rows[best[0]].tolist())
            self.shared.bound(rounded_up(listed.log))
            overrated = np.argmax(excess.sum(axis=0) > MARGIN)
            for chain, own in zip(chains, excess[:, overrated], strict=True):
                if own >= excess[:, overrated].max() / 2:
                    chain.make_exact(rows[overrated])


def _present(sums: Table) -> Table:
    return -np.expm1(-sums)


class _RoundedChain:
    """The bound of one noisy-OR. After each input, its result is one of the breakpoints that can be reached by then."""

    def __init__(self, rule: NoisyOr, sizes: list[int]) -> None:
        self.rule, self.terms = rule, np.split(rule.terms, list(accumulate(sizes[v] for v in rule.inputs[:-1])))
        self.breakpoints = np.unique([rule.start, inf])
        self.moves: list[tuple[Table, Table]] = []  # for each input: the next breakpoint, and the factor
        self.ends = np.zeros(0)

    @property
    def entries(self) -> int:
        return len(self.breakpoints) ** 2 * self.rule.terms.size * len(self.rule.signs)

    def add_tables(self, findings: Findings) -> None:
        rule, signs = self.rule, np.array(self.rule.signs)
        if (signs[findings.states.get(rule.output, slice(None))] < 0).any():  # an absent effect is a product, so exact
            for scope, terms in zip([(), *zip(rule.inputs)], [np.array(rule.start), *self.terms], strict=True):
                findings.multiply((*scope, rule.output), np.where(signs < 0, np.exp(-terms)[..., None], 1))
        result: Scope = ()
        points, reached, self.moves = self.breakpoints, np.array([rule.start]), []
        for variable, terms in zip(rule.inputs, self.terms, strict=True):
            sums = reached[:, None] + terms
            up, down = np.searchsorted(points, sums), np.searchsorted(points, sums, "right") - 1
            with np.errstate(all="ignore"):
                gain = _present(sums) / _present(points[down])
                is_down = gain < np.minimum(_present(points[up]) / _present(sums), MOST_GAIN)
            used, cells = np.unique(np.where(is_down, down, up), return_inverse=True)
            reached = points[used]
            cells, gains = cells.reshape(sums.shape), np.where(is_down, gain, 1)
            self.moves.append((cells, gains))
            link = one_hot(cells, len(used))[..., None, :] * np.where(signs > 0, gains[..., None], 1)[..., None]
            following = findings.auxiliary(len(used))
            findings.multiply((*result, variable, rule.output, following), link if result else link[0])
            result = (following,)
        self.ends = _present(reached)
        findings.multiply((*result, rule.output), np.where(signs > 0, self.ends[:, None], 1))

    def excess(self, rows: Table) -> Table:
        """For each assignment, the logarithm of the bound over the truth."""
        cell, logarithms, sums = np.zeros(len(rows), int), np.zeros(len(rows)), np.full(len(rows), self.rule.start)
        for states, terms, (cells, gains) in zip(rows[:, self.rule.inputs].T, self.terms, self.moves, strict=True):
            cell, logarithms, sums = cells[cell, states], logarithms + np.log(gains[cell, states]), sums + terms[states]
        with np.errstate(all="ignore"):
            logarithms += np.log(self.ends[cell] / _present(sums))
        return np.where(np.take(self.rule.signs, rows[:, self.rule.output]) > 0, logarithms, 0)

    def make_exact(self, row: Table) -> None:
        taken = (terms[row[variable]] for variable, terms in zip(self.rule.inputs, self.terms, strict=True))
        self.breakpoints = np.union1d(self.breakpoints, np.cumsum([self.rule.start, *taken]))
