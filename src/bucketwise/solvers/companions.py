"""More exact searches for best assignments. They share the incumbents and the model of branch and bound.

Each runs on one thread, while the other threads go on with branch and bound. Which method suits a problem cannot be
told beforehand, so they divide the one share of a search among them by their promise so far.
"""

from __future__ import annotations

from dataclasses import replace
from math import inf
from typing import ClassVar

from bucketwise._native.search import Method
from bucketwise.solvers.branch_and_bound import BranchAndBound
from bucketwise.solvers.scheduler import Role, Solver
from bucketwise.solvers.shared import SharedProblem


class Companion(Solver[SharedProblem]):
    method: ClassVar[Method]

    def __init__(self, search: BranchAndBound) -> None:
        super().__init__(search.shared)
        self.search = search

    def forecast(self) -> float:
        """Its first step waits until branch and bound has had some, which settle most easy problems."""
        parameters, setup = self.parameters, self.search.setup_work(self.method)
        if self.search.is_done or setup == inf:
            return inf
        if self.budget.spent:
            return 0.0
        return parameters.companions_from * parameters.search_step + setup / parameters.setup_share

    def due(self) -> float:
        self.share = self.search.share_of(self.method)
        return self.forecast() + self.budget.spent / self.share

    def step(self, work: float) -> None:
        if not self.search.lend(self.method, work, self.budget):
            self.close()


class AndOrSearch(Companion):
    """AND/OR branch and bound with caching, under weighted mini-buckets of a growing i-bound."""

    method = Method.AND_OR


class WideAndOrSearch(AndOrSearch):
    """The same where the sums are too wide for branch and bound, which then only holds the model.

    It is there for its mini-buckets, which passing messages both ways makes far tighter than those of the kernels.
    """

    role = Role.BOUNDS

    def __init__(self, shared: SharedProblem) -> None:
        super().__init__(BranchAndBound(shared))
        self.memory = self.parameters.search_memory / 2
        self.search.parameters = self.parameters._replace(summed_entries=self.parameters.summed_entries / 32)

    def accepts(self) -> bool:
        return not self.search.job.noisy and 4 * self.search.job.copy_bytes() < self.budget.memory

    def step(self, work: float) -> None:
        self.search.settings, self.search.budget = replace(self.settings, threads=1), self.budget
        super().step(work)

    def close(self) -> None:
        self.search.close()
        super().close()


class Cores(Companion):
    """Clause learning. It finds a first assignment, and then raises the bound by cores."""

    method = Method.CORES


class Packing(Companion):
    """For choices that exclude each other: branch and bound on bit sets, with a bound from groups of them."""

    method = Method.PACKING


class Quadratic(Companion):
    """For pairs of two-state variables: branch and bound under the semidefinite relaxation."""

    method = Method.QUADRATIC


def companions(search: BranchAndBound) -> list[Solver[SharedProblem]]:
    return [Packing(search), Cores(search), Quadratic(search), AndOrSearch(search)]
