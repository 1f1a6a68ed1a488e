"""How far one number of a diagram can move before the first decision changes.

As one number moves, the expected utility of a strategy, times the probability of the evidence, is a straight line. The
maximum over all strategies is convex, so a strategy that is best at both ends of a stretch is best all along it, and
two that are best at one end each are compared where their lines cross (Eisner and Severance). Later decisions adapt.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.caching import cached_property
from bucketwise.decisions.exact import margin
from bucketwise.decisions.problem import DecisionProblem
from bucketwise.decisions.solutions import Solution, solved, value_of
from bucketwise.decisions.strategies import Choice, following
from bucketwise.engine.options import Settings
from bucketwise.models.chains import NoisyMax
from bucketwise.models.validation import first, states_text
from bucketwise.queries.decisions.asking import Stated
from bucketwise.queries.decisions.meu import solution_of

NEAR = 100  # values are taken as equal within this many times their rounding


class Parameter(NamedTuple):
    """One entry of a table."""

    is_utility: bool
    table: int  # among the probability tables, or among the utilities
    place: tuple[int, ...]
    value: float
    bend: float = 0.0  # the derivative by it of the logarithm of the probability of the evidence
    noisy: NoisyMax | None = None  # if `place` is in the effect of one cause, whose link `table` is

    def moved(self, problem: DecisionProblem, to: float) -> DecisionProblem:
        """The problem with another value here. The rest of a row of probabilities scales in proportion."""
        if self.is_utility:
            tables = list(problem.utility_tables)
            tables[self.table] = tables[self.table].copy()
            tables[self.table][self.place] = to
            return replace(problem, utility_tables=tables, scaled=())
        table = problem.model.tables[self.table]
        table = (table[self.noisy.weakest] if self.noisy is not None else table).copy()
        table[self.place] = 0
        row = table[self.place[:-1]]
        row *= (1 - to) / row.sum()
        table[self.place] = to
        if self.noisy is not None:
            table = np.ascontiguousarray(self.noisy.link(table))
        return problem.with_model(problem.model.with_tables({self.table: table}))

    def weight(self, at: float) -> float:
        """The probability of the evidence at another value, over that at its own."""
        return 1 + self.bend * (at - self.value)


class Line(NamedTuple):
    """The weighted expected utility of one strategy, against the distance that the parameter has moved."""

    start: float
    slope: float
    change: str | None  # what its first decision does differently, if anything

    def at(self, distance: float) -> float:
        return self.start + self.slope * distance


@dataclass(frozen=True, eq=False)
class Thresholds:
    """A solved diagram, and the policy of its first decision."""

    stated: Stated
    best: Solution
    decision: int | None
    choice: Choice
    reached: Table  # the rows of that policy that can occur
    _shifted: list[Thresholds] = field(default_factory=list, init=False)  # `_without_fixed_parts`, once it is known

    def best_at(self, parameter: Parameter, value: float, settings: Settings) -> tuple[Solution, str | None]:
        """A best strategy at another value, and what its first decision changes. It changes nothing if it need not."""
        diagram, problem = self.stated
        found = solution_of(Stated(diagram, parameter.moved(problem, value)), settings)
        if self.decision is None:
            return found, None
        observed = tuple(dict.fromkeys([*self.choice.observed, *found.choices[self.decision].observed]))
        old, new, reached = (
            each.over(observed, problem.sizes).options
            for each in (self.choice, found.choices[self.decision], self.choice._replace(options=self.reached))
        )
        if not (differs := np.asarray((old != new) & reached)).any():
            return found, None
        kept = {self.decision: self.choice}
        others = tuple(decision for decision in found.problem.decisions if decision != self.decision)
        loyal = solved(following(found.problem, kept, others), settings)
        if loyal.value >= found.value - NEAR * margin(problem, found.value):
            return Solution(found.problem, loyal.value, None, loyal.choices | kept), None
        row = states_text([diagram.variables[variable] for variable in observed], first(differs))
        return found, diagram.variables[self.decision].states[new[first(differs)]] + (row and f" if {row}")

    def line(self, parameter: Parameter, found: Solution, change: str | None, end: float, settings: Settings) -> Line:
        """The line of a strategy, from its values at the parameter's own value and at `end`."""
        here, there = (
            self.best.value
            if found is self.best and value == parameter.value
            else value_of(self._at(found.problem, parameter, value), found.choices, settings)
            for value in (parameter.value, end)
        )
        return Line(here, (parameter.weight(end) * there - here) / (end - parameter.value), change)

    def _at(self, problem: DecisionProblem, parameter: Parameter, value: float) -> DecisionProblem:
        own = self.stated.problem
        return parameter.moved(replace(problem, model=own.model, utility_tables=own.utility_tables), value)

    def first_change(self, parameter: Parameter, end: float, settings: Settings) -> tuple[float, str] | None:
        """The value nearest to the parameter's own, on the way to `end`, past which the first decision changes."""
        if self.decision is None or end == parameter.value:
            return None
        fixed = self._fixed_parts[parameter.table] if parameter.is_utility else 0.0
        moved = parameter._replace(value=parameter.value - fixed)
        found = self._without_fixed_parts(settings)._first_change(moved, end - fixed, settings)
        return found and (found[0] + fixed, found[1])

    @cached_property
    def _fixed_parts(self) -> list[float]:
        """For each utility, the cost or gain that all of its entries share."""
        return [float(np.clip(0, table.min(), table.max())) for table in self.stated.problem.utility_tables]

    def _without_fixed_parts(self, settings: Settings) -> Thresholds:
        """A fixed cost moves no threshold, but rounding grows with it until it hides the gaps between strategies."""
        if any(self._fixed_parts) and not self._shifted:
            diagram, problem = self.stated
            tables = [np.asarray(t - fixed) for t, fixed in zip(problem.utility_tables, self._fixed_parts, strict=True)]
            stake = min(float(np.abs(table[table != 0]).min(initial=problem.stake)) for table in tables)
            stated = Stated(diagram, replace(problem, utility_tables=tables, stake=stake, scaled=()))
            chosen = replace(self.best.problem, utility_tables=tables, stake=stake, scaled=())
            best = Solution(chosen, value_of(chosen, self.best.choices, settings), None, self.best.choices)
            self._shifted.append(replace(self, stated=stated, best=best))
        return self._shifted[0] if self._shifted else self

    def _first_change(self, parameter: Parameter, end: float, settings: Settings) -> tuple[float, str] | None:
        """It ends whatever rounding does, since it only moves outwards and takes up each line once."""

        def leads(utility: float, value: float, line: Line) -> bool:
            weight = parameter.weight(value)
            rounding = NEAR * margin(self.stated.problem, abs(utility) + abs(line.start) / weight)
            return utility - line.at(value - parameter.value) / weight > rounding

        def look_at(value: float) -> bool:
            """Whether a new line is better there than `near`. It then goes on the stack."""
            settings.budget.check()
            found, change = self.best_at(parameter, value, settings)
            if not leads(found.value, value, near):
                return False
            line = self.line(parameter, found, change, end, settings)
            if line[:2] in seen:
                return False
            seen.add(line[:2])
            ahead.append((line, value, found.value))
            return True

        near, reached = self.line(parameter, self.best, None, end, settings), parameter.value
        seen: set[tuple[float, float]] = set()
        # Lines that are best further and further out, the nearest last, each with where it is best and its utility.
        ahead: list[tuple[Line, float, float]] = []
        look_at(end)
        while ahead:
            far, best_at, utility = ahead[-1]
            if far.slope == near.slope or not leads(utility, best_at, near):
                reached = ahead.pop()[1]
                continue
            low, high = sorted((reached, best_at))
            crossing = min(max(parameter.value + (near.start - far.start) / (far.slope - near.slope), low), high)
            if look_at(crossing):
                continue
            if far.change:
                return crossing, far.change
            near, reached = ahead.pop()[0], crossing
        return None
