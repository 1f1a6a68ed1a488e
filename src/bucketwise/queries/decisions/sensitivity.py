"""Would the decision change? The derivative of the MEU by each number, and the range where the first choice holds."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.algebra.tabular import Sheet, Tabular
from bucketwise.algebra.variables import Name, name_of
from bucketwise.caching import cached_property
from bucketwise.decisions.strategies import Choice, following
from bucketwise.engine.options import Options, Settings, resolve_options
from bucketwise.errors import QueryError
from bucketwise.models.chains import NoisyMax
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.evidence import Evidence
from bucketwise.models.parameters import (
    EFFECT,
    TABLE,
    Block,
    NoisyDerivatives,
    Parameters,
    by_blocks,
    parameters_of,
    parts_of,
)
from bucketwise.models.strategies import network_at_random
from bucketwise.models.validation import states_text
from bucketwise.queries.decisions.asking import build_problem, check_rows
from bucketwise.queries.decisions.derivatives import Gradient, gradient
from bucketwise.queries.decisions.meu import later, solution_of
from bucketwise.queries.decisions.policies import Policy, policies_of
from bucketwise.queries.decisions.thresholds import Parameter, Thresholds

if TYPE_CHECKING:
    from bucketwise.models.dynamic_diagrams import DynamicDiagram

NOISE = 1e-13  # a derivative that is this share of the terms that gave it is rounding
FAR = 1e9  # a utility is followed to this many times the largest one, and its range is unbounded if it holds there
INSIDE = 1e-6  # how far a probability stays from a value at which the evidence would be impossible
SMALL_STEP = 1e-7


class DecisionEntry(NamedTuple):
    """One probability or utility of a diagram, from `DecisionSensitivity`.

    Attributes:
        label: Such as "P(Oil=dry)" or "Payoff(Drill=yes, Oil=wet)".
        value: The number as it is.
        derivative: Of the maximum expected utility by it.
        low: The first decision stays best while the number is at least this.
        high: And at most this.
        below: The option that is best just below `low`, or None if the range has no end there.
        above: Likewise, just above `high`.
    """

    label: str
    value: float
    derivative: float
    low: float
    high: float
    below: str | None
    above: str | None


class DecisionSwing(NamedTuple):
    """What moving one number of a diagram down and up does, from `DecisionSensitivity.swings`.

    Attributes:
        label: Such as "P(Oil=dry)".
        values: The number, moved down and up.
        utilities: The maximum expected utility at each.
        changes: The first decision's new option at each, or None if it stays.
    """

    label: str
    values: tuple[float, float]
    utilities: tuple[float, float]
    changes: tuple[str | None, str | None]


class _Numbers(NamedTuple):
    """A utility, or a block of probabilities: a conditional table, or the leak or one effect of a large noisy one."""

    name: str  # of its node
    tables: dict[int, float]  # as in `Parameter`
    factor: Factor
    slopes: Table
    block: Block | None = None
    bends: Table | None = None  # the derivatives of the logarithm of the probability of the evidence
    noisy: NoisyMax | None = None  # for an effect

    @property
    def is_whole(self) -> bool:
        return self.block is None or self.block.kind == TABLE

    def parameter(self, place: tuple[int, ...]) -> Parameter:
        bend = 0.0 if self.bends is None else float(self.bends[place])
        return Parameter(self.block is None, self.tables, place, float(self.factor.values[place]), bend, self.noisy)

    def label(self, place: tuple[int, ...]) -> str:
        if self.block:
            return self.block.label(place)
        return f"{self.name}({states_text(self.factor.variables, place)})" if place else self.name


@dataclass(frozen=True, eq=False, repr=False)
class DecisionSensitivity(Tabular):
    """How the maximum expected utility and the first decision depend on each probability and utility.

    As a probability moves, the rest of its row scales in proportion; one of 1 cannot move, and its derivative is NaN.
    Where options tie, the derivatives are those of the policies that `meu` gives. Ranges are exact, with the later
    decisions adapting. Each takes a few solutions of the diagram, and is worked out when it is first asked for.

    In a `DynamicDiagram`, a number that several steps share moves in all of them at once.

    Attributes:
        derivatives: Shaped like each utility and each table that is written out, by name.
        noisy: By name, the `NoisyDerivatives` of the other noisy tables.
        policy: That of the first open decision, if there is one.

    >>> from bucketwise import example, sensitivity
    >>> found = sensitivity(example("oil-wildcatter"))
    >>> cost = found.entry("TestCost", {"Test": "yes"})
    >>> found.decision, cost.derivative, round(cost.low, 9), cost.below
    ('Test', 1.0, -12.5, 'no')
    """

    _KEYS = ("value", "decision", "derivatives", "noisy")

    derivatives: dict[str, Factor]
    noisy: dict[str, NoisyDerivatives]
    policy: Policy | None
    _numbers: list[_Numbers]
    _thresholds: Thresholds
    _settings: Settings
    _named: InfluenceDiagram | DynamicDiagram  # whose nodes the numbers belong to
    _entries: dict[tuple[int, tuple[int, ...]], DecisionEntry] = field(default_factory=dict)

    @property
    def value(self) -> float:
        """The maximum expected utility."""
        return self._thresholds.best.value

    @property
    def decision(self) -> str | None:
        """The first open decision."""
        return self.policy.decision.name if self.policy else None

    def __getitem__(self, name: Name) -> Factor:
        return self.derivatives[self._numbers[self._whole(name)].name]

    def __len__(self) -> int:
        """How many numbers can move."""
        return sum(int(np.count_nonzero(~np.isnan(each.slopes))) for each in self._numbers)

    def entry(self, name: Name, states: Mapping[Any, object]) -> DecisionEntry:
        """The entry of a chance variable's table or of a utility, at a state of each of that table's variables."""
        number = self._whole(name)
        name, table = self._numbers[number].name, self._numbers[number].factor
        given = {table.axis(variable): state for variable, state in states.items()}
        if missing := [variable.name for axis, variable in enumerate(table.variables) if axis not in given]:
            raise QueryError(f"an entry of {name} needs the state of {missing[0]}")
        place = tuple(variable.index(given[axis]) for axis, variable in enumerate(table.variables))
        return self._entry(number, place, self._settings.restarted())

    def labelled(self, label: str) -> DecisionEntry:
        """The entry with this label, such as "P(Oil=dry)", as `swings` and `ranked` give it."""
        for number, place, _ in self._by_effect:
            if self._numbers[number].label(place) == label:
                return self._entry(number, place, self._settings.restarted())
        raise QueryError(f"no entry that can move has the label {label!r}")

    def ranked(self) -> Iterator[DecisionEntry]:
        """The numbers that can move, those first whose change by a small share moves the MEU most."""
        settings = self._settings.restarted()
        return (self._entry(number, place, settings) for number, place, _ in self._by_effect)

    def closest(self) -> list[DecisionEntry]:
        """The numbers that can change the first decision, those first that do so after the least relative change."""

        def distance(entry: DecisionEntry) -> float:
            ends = [end for end, option in ((entry.low, entry.below), (entry.high, entry.above)) if option]
            return min(abs(end - entry.value) for end in ends) / abs(entry.value) if entry.value else math.inf

        return sorted((entry for entry in self.ranked() if entry.below or entry.above), key=distance)

    def swings(self, spread: float = 0.1) -> Iterator[DecisionSwing]:
        """The exact MEU as a number moves down and up by the share `spread`, in the order of `ranked`.

        A probability moves by that share of its distance from 0 or 1, the nearer, and only one stands for its row.
        """
        if not 0 < spread < 1:
            raise QueryError(f"the spread is a share between 0 and 1, not {spread!r}")
        settings, rows = self._settings.restarted(), set()
        for number, place, effect in self._by_effect:
            parameter = self._numbers[number].parameter(place)
            row = number, place if parameter.is_utility else place[:-1]
            if effect and row not in rows:
                rows.add(row)
                move = spread * float(_scale(np.asarray(parameter.value), parameter.is_utility))
                values = parameter.value - move, parameter.value + move
                low, high = (self._thresholds.best_at(parameter, at, settings) for at in values)
                label, utilities = self._numbers[number].label(place), (low.found.value, high.found.value)
                yield DecisionSwing(label, values, utilities, (low.change, high.change))

    def sheet(self) -> Sheet:
        return entries_sheet(self.ranked(), len(self), self.title)

    @property
    def title(self) -> str:
        """The value, and what the ranges are about."""
        title, policy = f"Maximum expected utility: {self.value:.10g}", self.policy
        if policy is None:
            return title
        name, (_, count, rules, _) = policy.decision.name, policy.listing()
        held = f"{name}={next(rules)['choose']}" if count == 1 else f"the policy for {name}"
        return f"{title}. Between low and high, {held} stays best."

    def _whole(self, name: Name) -> int:
        """The position in `_numbers` of a node's table."""
        if (name := name_of(name)) not in self._positions and (
            name := self._named.annotations.name_of(name)
        ) not in self._positions:
            self._named.table(name)  # which refuses a decision
            raise QueryError(f"the table of {name} is not written out; `noisy` has the parameters of a noisy one")
        return self._positions[name]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {each.name: number for number, each in enumerate(self._numbers) if each.is_whole}

    @cached_property
    def _by_effect(self) -> list[tuple[int, tuple[int, ...], float]]:
        found = []
        for number, each in enumerate(self._numbers):
            effects = np.abs(each.slopes) * _scale(each.factor.values, each.block is None)
            # Rounding lets the equal and opposite slopes of a row keep their order.
            found += [(number, place, float(f"{e:.9e}")) for place, e in np.ndenumerate(effects) if not math.isnan(e)]
        return sorted(found, key=lambda each: -each[2])

    def _entry(self, number: int, place: tuple[int, ...], settings: Settings) -> DecisionEntry:
        if (number, place) in self._entries:
            return self._entries[number, place]
        numbers = self._numbers[number]
        parameter, derivative = numbers.parameter(place), float(numbers.slopes[place])
        if math.isnan(derivative):
            raise QueryError(f"{numbers.label(place)} cannot move, since the rest of its row is zero")
        if parameter.is_utility:
            reach = min(FAR * self._thresholds.largest, 1e305)
            limits, ends = (-math.inf, math.inf), [parameter.value - reach, parameter.value + reach]
        else:
            limits = 0.0, 1.0
            ends = [
                e + INSIDE * (parameter.value - e) if parameter.is_linear and parameter.weight(e) < INSIDE else e
                for e in limits
            ]
        (low, below), (high, above) = (
            self._thresholds.first_change(parameter, end, settings) or (limit, None)
            for end, limit in zip(ends, limits, strict=True)
        )
        entry = DecisionEntry(numbers.label(place), parameter.value, derivative, low, high, below, above)
        return self._entries.setdefault((number, place), entry)


def entries_sheet(entries: Iterator[DecisionEntry], count: int, title: str) -> Sheet:
    return Sheet(["entry", "value", "derivative", "low", "high", "below", "above"], entries, count, title)


def _scale(values: Table, is_utility: bool) -> Table:
    """What a change of each number is a share of."""
    return np.asarray(np.abs(values) if is_utility else np.minimum(values, 1 - values))


def decision_sensitivity(diagram: InfluenceDiagram, evidence: Evidence, options: Options) -> DecisionSensitivity:
    """What `sensitivity` gives for a diagram without a target."""
    stated, settings = build_problem(diagram, evidence), resolve_options(diagram, options)
    check_rows(stated, settings)
    shared = diagram._dynamic
    diagram, best = stated.diagram, solution_of(stated, settings)
    settings = replace(settings, order=None)
    policies = [p for p in policies_of(diagram, best, later(settings)).values() if p.decision.size > 1]
    choice, reached = policies[0].numbered() if policies else (Choice((), np.zeros(())), np.ones(()))
    first = diagram.index(policies[0].decision) if policies else None
    thresholds = Thresholds(stated, best, first, Choice(choice.observed, choice.options), reached)
    parameters = parameters_of(network_at_random(diagram)) if diagram.factors else None

    def numbers_of(found: Gradient) -> list[_Numbers]:
        numbers = _probabilities(diagram, parameters, found) if parameters else []
        for number, (term, chances) in enumerate(zip(diagram.utilities, found.chances, strict=True)):
            numbers.append(_Numbers(term.name, {number: 1.0}, term.factor, chances))
        return _tied(shared, numbers) if shared else numbers

    followed = following(best.problem, best.choices)
    numbers = numbers_of(found := gradient(followed, settings))
    # Raising a zero can lead to a row of a policy that cannot occur now, and whose best option only then has a meaning.
    undecided = [] if best.is_graph else [table for table in map(Policy.undecided, policies) if table.values.any()]
    if (undecided or best.is_graph) and not all(each.factor.values.all() for each in numbers if each.block):
        leading = [np.ones(each.slopes.shape, bool) for each in numbers]
        if undecided:
            scopes, tables = [diagram.indices(table.variables) for table in undecided], [t.values for t in undecided]
            marks = replace(followed, utility_scopes=scopes, utility_tables=tables, scaled=(), utilities_after=())
            leading = [
                each.slopes > 0 for each in numbers_of(gradient(marks, settings)._replace(chances=found.chances))
            ]
        for number, (each, leads) in enumerate(zip(numbers, leading, strict=True)):
            for place in np.argwhere(leads & (each.factor.values == 0) & ~np.isnan(each.slopes)) if each.block else ():
                choices = thresholds.best_at(
                    each.parameter(at := tuple(place.tolist())), SMALL_STEP, settings
                ).found.choices
                each.slopes[at] = numbers_of(gradient(following(best.problem, choices), settings))[number].slopes[at]

    derivatives = {each.name: Factor(each.factor.variables, each.slopes) for each in numbers if each.is_whole}
    noisy: dict[str, NoisyDerivatives] = {}
    for each in (each for each in numbers if not each.is_whole):
        slopes = Factor(each.factor.variables, each.slopes)
        if each.noisy is None:
            noisy[each.name] = NoisyDerivatives(slopes, {})
        else:
            noisy[each.name].effects[slopes.names[0]] = slopes
    policy = policies[0] if policies else None
    return DecisionSensitivity(derivatives, noisy, policy, numbers, thresholds, later(settings), shared or diagram)


def _tied(dynamic: DynamicDiagram, numbers: Sequence[_Numbers]) -> list[_Numbers]:
    """The numbers of one step, each with the sum of the derivatives by its copies."""
    tied: dict[tuple[str, int], _Numbers] = {}
    serving, last = cache(dynamic.serving), dynamic.serving(dynamic.order)
    for unrolled_name, blocks in groupby(numbers, attrgetter("name")):
        name, step = dynamic.origin(unrolled_name)
        discount, table = 1.0, dynamic.table(name, step)
        if name in dynamic.utilities.names:
            discount = dynamic.discount_of(unrolled_name)
        elif (number := serving(min(step, dynamic.order))[dynamic.positions[name]]) != last[dynamic.positions[name]]:
            name = f"{name}@{dynamic.templates[number].start}"
        for part, each in enumerate(blocks):
            if each.factor.values.shape != (factor := parts_of(table)[part][1] if each.block else table).values.shape:
                raise QueryError(
                    "a list of options makes the steps differ; leave it out, or ask about the unrolled diagram"
                )
            tables, slopes = dict.fromkeys(each.tables, discount), np.asarray(discount * each.slopes)
            if earlier := tied.get((name, part)):
                earlier.tables.update(tables)
                tied[name, part] = earlier._replace(slopes=np.asarray(earlier.slopes + slopes))
            else:
                block = each.block and each.block._replace(factor=factor)
                tied[name, part] = each._replace(name=name, tables=tables, factor=factor, slopes=slopes, block=block)
    return list(tied.values())


def _probabilities(diagram: InfluenceDiagram, parameters: Parameters, found: Gradient) -> list[_Numbers]:
    """The derivatives where the rest of each row scales to keep its sum at 1, block by block."""

    def covaried(partial: list[Table], magnitude: list[Table]) -> Table:
        flat, sizes = _by_parameters(diagram, partial), _by_parameters(diagram, magnitude)
        flat -= flat[parameters.leaders]
        flat[np.abs(flat) <= NOISE * (sizes + sizes[parameters.leaders])] = 0
        return parameters.covaried(flat)

    slopes, bends, numbers = covaried(found.utility, found.magnitude), covaried(found.evidence, found.evidence), []
    for number, factor in enumerate(diagram.factors):
        name = factor.names[-1]
        blocks = [parameters.blocks[at] for at in parameters.owned[diagram.positions[name]]]
        for block, table in zip(blocks, diagram.factor_graph.tables_of(number), strict=False):
            noisy = factor if isinstance(factor, NoisyMax) and block.kind == EFFECT else None
            numbers.append(
                _Numbers(name, {table: 1.0}, block.factor, block.part(slopes), block, block.part(bends), noisy)
            )
    return numbers


def _by_parameters(diagram: InfluenceDiagram, by_tables: list[Table]) -> Table:
    """Laid out as the parameters of the network in which the decisions are random. Those of a decision are 0."""
    parts = {variable.name: [np.zeros(variable.size)] for variable in diagram.variables}
    for number, factor in enumerate(diagram.factors):
        parts[factor.names[-1]] = by_blocks(factor, diagram.factor_graph, number, by_tables)
    return np.concatenate([part for own in parts.values() for part in own])
