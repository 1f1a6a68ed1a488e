"""Maximising over many children of noisy-MAX tables that nothing depends on, by summing them out first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator
from dataclasses import replace
from itertools import chain

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.engine.execution.outcome import Outcome, better
from bucketwise.engine.execution.running import eliminated
from bucketwise.engine.parameters import Parameters
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Problem
from bucketwise.engine.problems.reduced import without_barren
from bucketwise.models.chains import Chain
from bucketwise.models.networks import BayesianNetwork, Network
from bucketwise.solvers.noisy_max.relaxation import ROUNDING
from bucketwise.solvers.noisy_max.tightening import longest_list
from bucketwise.solvers.scheduler import Scheduler, Steps, StepwiseSolver
from bucketwise.solvers.shared import SharedProblem
from bucketwise.solvers.solve import quick_plan, solve, solvers_for


def many_leaves(model: Network, problem: Problem, parameters: Parameters) -> dict[int, Chain]:
    """The maximised children of structured tables that nothing depends on, and whose parents are not summed."""
    assert isinstance(model, BayesianNetwork)
    factor_graph, findings, question, _ = problem
    scopes = [*factor_graph.scopes, *findings.scopes]
    holders = Counter(chain.from_iterable(scopes[table] for table in without_barren(problem)[0]))
    known = {*question.outer, *findings.states}
    leaves = {
        child: table
        for child in question.outer
        if isinstance(table := model.factors[child], Chain)
        and holders[child] == 1
        and child not in findings.states
        and known.issuperset(model.indices(table.variables))
    }
    return leaves if len(leaves) > parameters.few_leaves else {}


def without_leaves(problem: Problem, leaves: dict[int, Chain], best: int) -> Problem:
    outer = tuple(variable for variable in problem.question.outer if variable not in leaves)
    return problem._replace(question=problem.question._replace(outer=outer, best=best))


class LeavesLast(StepwiseSolver[SharedProblem]):
    """With the leaves summed out, an assignment's value bounds that of its best completion.

    The other relaxations have a table for each leaf, so this one goes first for half of the time.
    """

    def __init__(self, shared: SharedProblem, network: Network, leaves: dict[int, Chain]) -> None:
        super().__init__(shared, limit=shared.settings.search_seconds)
        self.network, self.leaves, self.settings = network, leaves, replace(self.settings, progress=False)
        self.head_start, self.memory = self.budget.limit / 2, 4 * self.parameters.search_memory

    def steps(self) -> Steps:
        problem, growth = self.shared.problem, self.parameters.list_growth
        count, parents = problem.question.best, self.network.indices
        length, longest = count + growth**2, longest_list(len(problem.model.sizes), self.settings) // 4
        while listed := (yield from self._solved(without_leaves(problem, self.leaves, length))):
            if not listed.value:
                return self.shared.prove(listed)
            rows, bounds = listed.assignments, np.array(listed.gaps)
            for variable, state in problem.findings.states.items():
                if variable < len(self.network.variables):  # a relaxation has auxiliary variables of its own
                    rows[:, variable] = state
            gains = (_likeliest(table, rows[:, parents(table.variables[:-1])]) for table in self.leaves.values())
            values = bounds + sum(gains)
            best = np.argsort(-values, kind="stable")[:count]
            if len(rows) < length or values[best[-1]] >= bounds[-1] - ROUNDING:
                return self.shared.prove(self._completed(rows[best], values[best]))
            if length >= longest:
                return
            length = min(growth * length, longest)

    def _solved(self, problem: Problem) -> Generator[float, None, Outcome | None]:
        """Each turn of another problem's scheduler is a step of this solver."""
        if isinstance(found := quick_plan(problem, self.settings, None, self.network), Plan):
            return eliminated(problem, found, self.settings)
        shared = SharedProblem(problem, found, self.settings)
        with Scheduler(shared, solvers_for(shared, self.network)) as scheduler:
            for _ in scheduler.turns():
                yield 0.0
        return shared.answer

    def _completed(self, rows: Table, values: Table) -> Outcome:
        """The best completions of some assignments, which come best first."""
        problem = self.shared.problem
        found: Outcome | None = None
        findings, count = problem.findings, problem.question.best
        for row, value in zip(rows, values, strict=True):
            if found and found.gaps and len(found.gaps) == count and value - values[0] <= found.gaps[-1]:
                break
            states = {
                variable: int(row[variable]) for variable in problem.question.outer if variable not in self.leaves
            }
            own = solve(problem._replace(findings=replace(findings, states=findings.states | states)), self.settings)
            own.assignments[:, list(states)] = list(states.values())
            found = better(found, own, count) if found else own
        assert found
        return found


def _likeliest(table: Chain, parents: Table) -> Table:
    """For each row of parents' states, the logarithm of the probability of the child's likeliest state."""
    beliefs = np.tile(table.start, (len(parents), 1))
    for link, states in zip(table.finished_links(), parents.T, strict=True):
        following = np.empty((len(parents), link.shape[2]))
        for state in range(link.shape[1]):
            following[states == state] = beliefs[states == state] @ link[:, state]
        beliefs = following
    logarithms: Table = np.log(beliefs.max(axis=1))
    return logarithms
