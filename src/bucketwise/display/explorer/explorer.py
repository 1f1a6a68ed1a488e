"""A model as the explorer holds it."""

from __future__ import annotations

import json
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from bucketwise.algebra.factors import Factor
from bucketwise.algebra.variables import Variable
from bucketwise.caching import cached_property
from bucketwise.display.explorer.cards import Cards, cards_of
from bucketwise.display.explorer.cases import Case, Explorable, Json, Source, case_of
from bucketwise.display.explorer.layout import Layout, card_height, layout
from bucketwise.display.explorer.tables import changed
from bucketwise.display.pictures.outline import Outline
from bucketwise.engine.options import Options, resolve_options
from bucketwise.errors import BucketwiseError, QueryError, TooLarge
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.dynamic import Dynamic
from bucketwise.models.dynamic_diagrams import DynamicDiagram
from bucketwise.models.networks import BayesianNetwork, MarkovNetwork, Network
from bucketwise.queries.common import require, unrolled
from bucketwise.queries.decisions.networks import policy_network
from bucketwise.queries.diagnosis.ranking import prices
from bucketwise.queries.diagnosis.roles import GIVEN, LEAVES, ROOTS, Roles, abnormal_states, roles_of
from bucketwise.queries.estimates import estimate
from bucketwise.queries.marginals import marginals

SECONDS = 20.0  # the time limit of one query, unless the options give another
PRIOR_SECONDS, PRIOR_SAMPLES = 2.0, 2000
MOST_STATES = 20_000  # of all variables: each is a button


class Overtaken(Exception):
    """A slow answer is given up, because a click waits for its bars."""


@dataclass(eq=False)
class Explorer:
    source: Source
    steps: int | None  # of a dynamic source, if not its own number
    filename: str
    options: Options
    given_roles: Mapping[str, Any]  # the keywords of `diagnose`
    click_waits: threading.Event = field(default_factory=threading.Event)
    _last_changed: tuple[str, Explorable] | None = None

    @staticmethod
    def of(
        source: Any, filename: str, options: Options, roles: Mapping[str, Any] = {}, steps: int | None = None
    ) -> Explorer:
        require(
            source, (BayesianNetwork, MarkovNetwork, InfluenceDiagram, Dynamic), "a network or an influence diagram"
        )
        states, advice = sum(variable.size for variable in source.variables), ""
        if isinstance(source, Dynamic):
            later_steps = (steps or source.steps or 1) - 1
            states += later_steps * sum(source.variables[number].size for number in source.repeating)
            advice = ". Give fewer --steps."
        if states > MOST_STATES:
            raise TooLarge(f"this model has {states:,} states in all; the explorer's limit is {MOST_STATES:,}{advice}")
        limited: Options = {**options, "time_limit": options.get("time_limit") or SECONDS, "progress": False}
        explorer = Explorer(source, steps, filename, limited, roles)
        resolve_options(explorer.model, options)
        return explorer

    @cached_property
    def model(self) -> Explorable:
        """What the queries are asked of: the source, or all steps of a dynamic one."""
        model: Explorable = self._unrolled(self.source)
        return model

    def _unrolled(self, source: Any) -> Any:
        if isinstance(source, DynamicDiagram):
            return unrolled(source if self.steps is None else source.with_steps(self.steps))
        return source.unroll(self.steps) if isinstance(source, Dynamic) else source

    @property
    def limits(self) -> Options:
        """An order on the command line is the one that the page starts from, and slows no other query."""
        return {**self.options, "order": None, "textbook_order": None}

    @property
    def yielding(self) -> Options:
        """The limits, for a query that stops as soon as a click waits."""
        return {**self.limits, "progress": self.give_way}

    @property
    def seconds(self) -> float:
        """The time limit of one query."""
        return self.options["time_limit"] or SECONDS

    def within(self, seconds: float) -> Options:
        return {**self.limits, "time_limit": min(seconds, self.seconds)}

    def give_way(self, done: float = 0) -> None:
        if self.click_waits.is_set():
            raise Overtaken

    def changed(self, asked: Json) -> Explorable:
        """The model with the page's changes. The last one is kept, for its plans."""
        if not (changes := asked.get("changes")):
            return self.model
        key = json.dumps(changes)
        if self._last_changed is None or self._last_changed[0] != key:
            self._last_changed = key, self._unrolled(changed(self.source, changes))
        return self._last_changed[1]

    def case(self, asked: Json) -> Case:
        return case_of(self.changed(asked), asked)

    def network(self, case: Case) -> Network:
        """For a diagram, the network in which each decision is observed or else follows its best policy."""
        model = case.model
        return policy_network(model, case.evidence, self.limits) if isinstance(model, InfluenceDiagram) else model

    @cached_property
    def priors(self) -> list[list[float]] | None:
        """Each variable's distribution before any finding, which says what is normal. An estimate serves for that."""
        limits = self.within(PRIOR_SECONDS)
        with suppress(BucketwiseError):
            network = self.network(Case(self.model, {}, {}))
            try:
                found: Mapping[str, Factor] = marginals(network, **limits)
            except TooLarge:
                found = estimate(network, "marginals", samples=PRIOR_SAMPLES, seed=0, **limits)
            return [table.values.tolist() for table in found.values()]
        return None

    @cached_property
    def roles(self) -> Roles:
        """Without marked faults, a Bayesian network's roots are what the next tests are ranked for."""
        model, faults, tests = self.model, self.given_roles.get("faults"), self.given_roles.get("tests")
        marked = faults or any(note.role == "fault" for note in model.annotations.values())
        if marked or isinstance(self.source, BayesianNetwork):
            return roles_of(model, faults, tests)
        if tests is None:
            return Roles({}, (), ROOTS, LEAVES)
        return Roles({}, model.indices(tests), ROOTS, GIVEN)

    @cached_property
    def fault_states(self) -> dict[int, list[int]]:
        def unmarked(variable: int) -> list[int]:
            if isinstance(self.model, BayesianNetwork) and not self.model.parents(self.model.names[variable]):
                return abnormal_states(self.model.factors[variable].values.tolist())
            return abnormal_states(self.priors[variable] if self.priors else [0] * self.model.variables[variable].size)

        return {variable: states or unmarked(variable) for variable, states in self.roles.faults.items()}

    @property
    def faults(self) -> dict[int, list[int]]:
        """The faulty states of the variables that the file or the user marks as faults."""
        return {} if self.roles.faults_from == ROOTS else self.fault_states

    @cached_property
    def costs(self) -> dict[str, float]:
        return prices(self.model, self.given_roles.get("costs"), stored=True)

    @cached_property
    def outline(self) -> Outline:
        return Outline.of(self.model)

    @cached_property
    def cards(self) -> Cards:
        return cards_of(self.outline, self.source)

    @cached_property
    def numeric(self) -> set[int]:
        """The variables whose states stand for numbers."""
        return {number for number, variable in enumerate(self.model.variables) if _has_mean(variable)}

    @cached_property
    def heights(self) -> list[int]:
        """Of the cards."""
        heights, variables = [0] * len(self.cards.outline.names), self.model.variables
        for node, (card, step) in enumerate(zip(self.cards.card_of, self.cards.step_of, strict=True)):
            rows = variables[node].size if node < len(variables) else 1
            heights[card] = card_height(rows, node in self.numeric, step is not None)
        return heights

    @cached_property
    def layout(self) -> Layout | None:
        positions = [self.source.annotations[name].position for name in self.cards.outline.names]
        return layout(self.cards, self.heights, positions)


def _has_mean(variable: Variable) -> bool:
    try:
        variable.mean([0.0] * variable.size)
    except QueryError:
        return False
    return True
