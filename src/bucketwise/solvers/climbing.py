"""Incumbents for marginal MAP, each with its exact sum. The sums are queries, so they may be as wide as any query."""

from __future__ import annotations

import random
from collections.abc import Iterator
from itertools import islice
from math import inf

import numpy as np

from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.models.evidence import Findings
from bucketwise.solvers.parts import Parts
from bucketwise.solvers.scheduler import Role, Steps, StepwiseSolver
from bucketwise.solvers.shared import SharedProblem, States


class Climbing(StepwiseSolver[SharedProblem]):
    """It takes the exact sum of each start, and then improves on the best.

    The starts are the largest term, and the best assignments with as many of the sums as elimination can afford. It
    climbs by derivatives, which value all changes of one variable in one pass (Park and Darwiche 2004). At the top it
    frees a neighbourhood of the maximised variables, and solves that exactly.
    """

    role = Role.BOUNDS

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts.shared)
        self.parts, self.memory = parts, 4 * self.parameters.helper_memory
        parts.is_climbing = True
        self._random, self._size, self._sum_work, self._has_derivatives = random.Random(0), 2.0, 0.0, True
        self._entries, self._partial_due = self.parameters.first_partial_sum, 0.0
        self._start: States | None = None  # the largest term that it has last valued
        self._best: tuple[float, dict[int, int]] = -inf, {}

    def forecast(self) -> float:
        return 0.0 if self.parts.largest is not None else inf

    def steps(self) -> Steps:
        parts, climbed = self.parts, -inf
        while True:
            before = self._best[0]
            if (start := parts.largest) and start != self._start:
                self._start, spent = start, self.budget.spent
                self._solve({variable: start[variable] for variable in parts.maximised}, inf)
                self._sum_work = self.budget.spent - spent
                if not self._best[1]:
                    return
                self.role = Role.ASSISTS if self.role is Role.PROVES else self.role
            elif self.budget.spent >= self._partial_due:
                self._sum_partly()
            elif self._has_derivatives and climbed < self._best[0]:
                yield from self._climb()
                climbed = self._best[0]
            else:
                self._free_neighbourhood()
            self.share = 1.0 if self._best[0] > before else max(0.9 * self.share, self.parameters.least_climbing_share)
            yield 0.0

    def close(self) -> None:
        self.parts.is_climbing = False
        super().close()

    def _solve(self, fixed: dict[int, int], longest: float) -> bool:
        if not (found := self.parts.solved(fixed, self.settings, longest)):
            return False
        self._note(found[0], {variable: found[1][variable] for variable in self.parts.maximised})
        return True

    def _note(self, value: float, states: dict[int, int]) -> None:
        if value > self._best[0] + self.parts.allowance:
            self._best = value, states
            self.parts.offer(value, [states.get(v, 0) for v in range(len(self.parts.reduced.sizes))], is_whole=True)

    def _longest(self) -> float:
        """For one run. It grows with the work so far, as the short runs stop finding anything."""
        parameters = self.parameters
        longest = max(parameters.climbing_sums * self._sum_work, parameters.turn_growth / 4 * self.budget.spent)
        return min(longest, parameters.longest_bound * self.budget.left)

    def _sum_partly(self) -> None:
        """Each run keeps more of the sums than the last. One that is too long waits until far more work is done."""
        parts, growth = self.parts, self.parameters.mini_bucket_growth
        question = parts.problem.question._replace(outer=(*parts.maximised, *parts.late_sums(self._entries)))
        self.budget.spend(COSTS.mini_bucket * len(parts.reduced.scopes))
        found = parts.run(parts.problem._replace(question=question), self.settings, self._longest())
        self._partial_due = self.budget.spent * (1.5 if found else growth)
        if found and found.possible:
            self._entries *= growth**2
            self._solve({variable: max(int(found.assignments[0, variable]), 0) for variable in parts.maximised}, inf)

    def _climb(self) -> Steps:
        """It makes all the changes that gain. If they lose together, it tries the better half of them, and so on."""
        states = self._best[1]
        changes = self._gainful_changes(states)
        while changes:
            yield 0.0
            before, further = self._best[0], self._gainful_changes(states | dict(changes))
            states, changes = self._best[1], further if self._best[0] > before else changes[: len(changes) // 2]

    def _gainful_changes(self, states: dict[int, int]) -> list[tuple[int, int]]:
        """Values an assignment, and lists the variables' better states, by their gain."""
        parts, sizes = self.parts, self.parts.reduced.sizes
        indicators = [np.arange(sizes[variable]) == state for variable, state in states.items()]
        findings = Findings(len(sizes), {}, [*zip(states)], [table.astype(float) for table in indicators])
        first = len(parts.problem.model.scopes)
        question = Question(derivatives=range(first, first + len(states)), has_bounds=False)
        found = parts.run(Problem(parts.problem.model, findings, question), self.settings, self._longest())
        if found is None:
            self._has_derivatives = False
            return []
        self._note(found.log, states)
        rows = np.split(found.derivatives.logarithms(), np.cumsum([sizes[variable] for variable in states])[:-1])
        gains = [(-row.max(), variable, int(row.argmax())) for variable, row in zip(states, rows, strict=True)]
        return [(variable, state) for loss, variable, state in sorted(gains) if -loss > found.log + parts.allowance]

    def _free_neighbourhood(self) -> None:
        """Its size follows what can be solved in time."""
        states = self._best[1]
        free = set(islice((variable for variable in self._spreading() if variable in states), int(self._size)))
        is_solved = self._solve({v: state for v, state in states.items() if v not in free}, self._longest())
        self._size = min(1.2 * self._size, len(states)) if is_solved else max(0.75 * self._size, 1)

    def _spreading(self) -> Iterator[int]:
        """The variables in about the order of their distance from a random maximised one."""
        frontier = [self._random.choice(self.parts.maximised)]
        reached = set(frontier)
        while frontier:
            yield (variable := frontier.pop(self._random.randrange(min(len(frontier), 4))))
            frontier += (others := [other for other in self.parts.neighbours[variable] if other not in reached])
            reached.update(others)
