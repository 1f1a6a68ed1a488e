"""How far one number of a diagram can move before the first decision changes.

As one number moves, the expected utility of a strategy, times the probability of the evidence, is a straight line. The
maximum over all strategies is convex, so a strategy that is best at both ends of a stretch is best all along it, and
two that are best at one end each are compared where their lines cross (Eisner and Severance). Later decisions adapt.

A probability that several steps share enters as a polynomial instead. Its range is scanned for a change.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bucketwise.algebra.factors import Table, align
from bucketwise.caching import cached_property
from bucketwise.decisions.exact import expectations, margin
from bucketwise.decisions.problem import DecisionProblem
from bucketwise.decisions.solutions import Solution, solved, value_of
from bucketwise.decisions.strategies import Choice, Choices, following
from bucketwise.engine.options import Settings
from bucketwise.errors import ImpossibleEvidence
from bucketwise.models.chains import NoisyMax
from bucketwise.models.factor_graph import Scope
from bucketwise.models.validation import first, states_text
from bucketwise.queries.decisions.asking import Stated
from bucketwise.queries.decisions.meu import solution_of

NEAR = 100  # values are taken as equal within this many times their rounding
APART = 1e-3  # two values give a line if they are this share of the parameter's range apart
SCANNED = 4  # points for each turn that a polynomial can make
PRECISION = 1e-10  # of a threshold that is found by a scan


class Parameter(NamedTuple):
    """One entry of a table, or of each of the tables that the steps of a process have in its place."""

    is_utility: bool
    tables: Mapping[int, float]  # among the probability tables or the utilities, each with the discount on it
    place: tuple[int, ...]
    value: float
    bend: float = 0.0  # the derivative by it of the logarithm of the probability of the evidence
    noisy: NoisyMax | None = None  # if `place` is in the effect of one cause, whose link each table is

    @property
    def is_linear(self) -> bool:
        return self.is_utility or len(self.tables) == 1

    def moved(self, problem: DecisionProblem, to: float) -> DecisionProblem:
        """The problem with another value here. The rest of a row of probabilities scales in proportion."""
        if self.is_utility:
            tables = list(problem.utility_tables)
            for number, discount in self.tables.items():
                tables[number] = tables[number].copy()
                tables[number][self.place] = to * discount
            return problem.with_utility_tables(tables)
        table = problem.model.tables[next(iter(self.tables))]
        table = (table[self.noisy.weakest] if self.noisy is not None else table).copy()
        table[self.place] = 0
        row = table[self.place[:-1]]
        row *= (1 - to) / row.sum()
        table[self.place] = to
        if self.noisy is not None:
            table = np.ascontiguousarray(self.noisy.link(table))
        return problem.with_model(problem.model.with_tables(dict.fromkeys(self.tables, table)))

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


class Point(NamedTuple):
    """A best strategy at one value of a parameter."""

    value: float
    found: Solution
    change: str | None  # what its first decision does differently. It changes nothing if it need not
    rival: float  # at least the expected utility of every strategy that changes the first decision


@dataclass(frozen=True, eq=False)
class Thresholds:
    """A solved diagram, and the policy of its first decision."""

    stated: Stated
    best: Solution
    decision: int | None
    choice: Choice
    reached: Table  # the rows of that policy that can occur
    _shifted: list[Thresholds] = field(default_factory=list, init=False)  # `_without_fixed_parts`, once it is known
    _leads: list[float] = field(default_factory=list, init=False)  # likewise `_own_lead`
    # Plans are cached only while their structure is alive, so this holds the structures of the problems that recur.
    _structures: set[object] = field(default_factory=set, init=False)

    def best_at(self, parameter: Parameter, value: float, settings: Settings) -> Point:
        diagram, problem = self.stated
        found = solution_of(Stated(diagram, parameter.moved(problem, value)), settings)
        if self.decision is None:
            return Point(value, found, None, -math.inf)
        rounding = NEAR * margin(problem, found.value)
        if found.problem.arcs is None and not self.choice.observed and (lead := self._lead(found)[0]) > rounding:
            return Point(value, found, None, found.value - lead)
        own = found.choices[self.decision]
        observed = tuple(dict.fromkeys([*self.choice.observed, *own.observed]))
        old, new, reached = (
            each.over(observed, problem.sizes).options
            for each in (self.choice, own, self.choice._replace(options=self.reached))
        )
        if not (differs := np.asarray((old != new) & reached)).any():
            return Point(value, found, None, found.value)
        kept = {self.decision: self.choice}
        others = tuple(decision for decision in found.problem.decisions if decision != self.decision)
        loyal = self._following(found.problem, kept, others, settings)
        if loyal.value >= found.value - rounding:
            return Point(value, Solution(found.problem, loyal.value, None, loyal.choices | kept), None, found.value)
        return Point(value, found, self._change(observed, first(differs), new[first(differs)]), found.value)

    def _following(self, problem: DecisionProblem, choices: Choices, free: Scope, settings: Settings) -> Solution:
        self._structures.add((followed := following(problem, choices, free)).model.structure)
        if free:
            return solved(followed, settings)
        return Solution(followed, expectations(followed, settings).value, None)

    def _change(self, observed: Scope, row: tuple[int, ...], option: int) -> str:
        assert self.decision is not None
        variables = self.stated.diagram.variables
        text = states_text([variables[variable] for variable in observed], row)
        return variables[self.decision].states[option] + (text and f" if {text}")

    def _lead(self, found: Solution) -> tuple[float, Callable[[], str]]:
        """How far the first decision's policy is ahead of the next best option, in the row where that is least.

        With it comes a function that names that option. It needs perfect recall.
        """
        options, sizes = found.first_options(), found.problem.sizes
        observed = tuple(dict.fromkeys([*self.choice.observed, *options.scope[1:]]))
        table = align(options.utilities(), options.scope, (options.scope[0], *observed))
        kept, reached = (align(each, self.choice.observed, observed) for each in (self.choice.options, self.reached))
        is_kept = np.arange(sizes[options.scope[0]]).reshape(-1, *[1] * len(observed)) == kept
        leads = np.where(reached & ~is_kept, (table * is_kept).sum(axis=0) - table, math.inf)

        def rival() -> str:
            option, *row = first(leads == leads.min())
            return self._change(observed, tuple(row), option)

        return float(leads.min()), rival

    def _line(self, parameter: Parameter, point: Point, end: float, settings: Settings) -> Line:
        """The line of a strategy, from its values at the parameter's own value and at another far enough from that."""
        problem = own = self.stated.problem
        if (found := point.found).problem.arcs is not None:  # its decisions may have been arranged in another order
            problem = replace(found.problem, model=own.model, utility_tables=own.utility_tables)

        def worth(value: float) -> float:
            return self._following(parameter.moved(problem, value), found.choices, (), settings).value

        reach = min(abs(end - parameter.value), self.largest if parameter.is_utility else 1)
        far, there = (
            (point.value, found.value) if abs(point.value - parameter.value) > APART * reach else (end, worth(end))
        )
        here = found.value if point.value == parameter.value else worth(parameter.value)
        return Line(here, (parameter.weight(far) * there - here) / (far - parameter.value), point.change)

    @cached_property
    def largest(self) -> float:
        """Of the utilities, in magnitude, or 1 if all are 0."""
        return max((float(np.abs(table).max()) for table in self.stated.problem.utility_tables), default=0) or 1.0

    def first_change(self, parameter: Parameter, end: float, settings: Settings) -> tuple[float, str] | None:
        """The value nearest to the parameter's own, on the way to `end`, past which the first decision changes."""
        if self.decision is None or end == parameter.value:
            return None
        if not parameter.is_linear:
            return self._first_in_scan(parameter, end, settings)
        number, discount = next(iter(parameter.tables.items()))
        fixed = self._fixed_parts[number] / discount if parameter.is_utility and discount else 0.0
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
        """`first_change` for a linear parameter. Rounding cannot make it loop, since it takes each line only once."""

        def leads(utility: float, value: float, line: Line) -> bool:
            weight = parameter.weight(value)
            rounding = NEAR * margin(self.stated.problem, abs(utility) + abs(line.start) / weight)
            return utility - line.at(value - parameter.value) / weight > rounding

        def look_at(value: float) -> Point:
            """If a new line is better there than `near`, it goes on the stack."""
            settings.budget.check()
            point = self.best_at(parameter, value, settings)
            if leads(point.found.value, value, near):
                strategy = b"".join([choice.options.tobytes() for choice in point.found.choices.values()])
                strategy += b"".join([c.nodes.tobytes() for c in point.found.choices.values() if c.nodes is not None])
                if strategy not in seen:
                    seen.add(strategy)
                    ahead.append((self._line(parameter, point, end, settings), point))
            return point

        def is_safe(crossing: float, beyond: Point) -> bool:
            """Whether the two lines are above every rival up to there. The best rival is convex, so below its chord."""
            here, there = (point.rival * parameter.weight(point.value) for point in (reached, beyond))
            share = (crossing - reached.value) / (beyond.value - reached.value) if beyond.value != reached.value else 0
            chord = here + share * (there - here)
            return near.at(crossing - parameter.value) - chord > NEAR * margin(self.stated.problem, chord)

        reached = Point(parameter.value, self.best, None, self.best.value - self._own_lead(settings))
        near, seen = self._line(parameter, reached, end, settings), set[bytes]()
        ahead: list[tuple[Line, Point]] = []  # lines that are best further and further out, the nearest last
        look_at(end)
        while ahead:
            far, beyond = ahead[-1]
            if far.slope == near.slope or not leads(beyond.found.value, beyond.value, near):
                reached = ahead.pop()[1]
                continue
            low, high = sorted((reached.value, beyond.value))
            crossing = min(max(parameter.value + (near.start - far.start) / (far.slope - near.slope), low), high)
            if not far.change and is_safe(crossing, beyond):
                near, reached = ahead.pop()
                continue
            waiting, point = len(ahead), look_at(crossing)
            if len(ahead) > waiting:
                continue
            if far.change:
                return crossing, far.change
            near, reached = ahead.pop()[0], point
        return None

    def _own_lead(self, settings: Settings) -> float:
        if not self._leads:
            point = self.best_at(Parameter(True, {}, (), 0), 0, settings)
            self._leads.append(point.found.value - point.rival)
        return self._leads[0]

    def _first_in_scan(self, parameter: Parameter, end: float, settings: Settings) -> tuple[float, str] | None:
        """A polynomial of degree n on 0 to 1 turns on a scale of 1 / sqrt(n) in the arcsine of the square root."""
        diagram, problem = self.stated

        def lead_at(value: float) -> tuple[float, Callable[[], str]]:
            settings.budget.check()
            found = solution_of(Stated(diagram, parameter.moved(problem, value)), settings)
            lead, rival = self._lead(found)
            return lead + NEAR * margin(problem, found.value), rival

        start, stop = (math.asin(math.sqrt(value)) for value in (parameter.value, end))
        count = math.ceil(abs(stop - start) * SCANNED * math.sqrt(len(parameter.tables))) or 1
        inside = parameter.value
        for value in [*(np.sin(np.linspace(start, stop, count + 1)[1:-1]) ** 2).tolist(), end]:
            try:
                lead, rival = lead_at(value)
            except ImpossibleEvidence:
                return None
            if lead < 0:
                return _root(lead_at, inside, value, lead, rival)
            inside = value
        return None


def _root(
    lead_at: Callable[[float], tuple[float, Callable[[], str]]],
    inside: float,
    outside: float,
    behind: float,
    rival: Callable[[], str],
) -> tuple[float, str]:
    """Where a lead ends, by regula falsi with the Illinois rule, and by halving where that is slow."""
    ahead, kept = max(lead_at(inside)[0], 0), 0
    for turn in range(200):
        if abs(outside - inside) <= PRECISION * max(min(inside, 1 - inside), 1e-5):
            break
        share = 0.5 if turn > 12 and turn % 2 else min(max(ahead / (ahead - behind), 1e-6), 1 - 1e-6)
        lead, other = lead_at(value := inside + share * (outside - inside))
        if lead >= 0:
            inside, ahead, behind, kept = value, lead, behind / (2 if kept > 0 else 1), 1
        else:
            outside, behind, rival, ahead, kept = value, lead, other, ahead / (2 if kept < 0 else 1), -1
    return inside, rival()
