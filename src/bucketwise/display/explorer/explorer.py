"""A model as the explorer holds it, and its description for the page."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from bucketwise.algebra.factors import Factor
from bucketwise.algebra.variables import Variable
from bucketwise.caching import cached_property
from bucketwise.display.explorer.cases import Case, Explorable, Json, case_of, changed, fragment, tables_of
from bucketwise.display.explorer.layout import CARD, Layout, card_height, layout
from bucketwise.display.pictures.outline import Outline
from bucketwise.engine.options import Options, resolve_options
from bucketwise.engine.ordering.heuristics import HEURISTICS
from bucketwise.errors import BucketwiseError, QueryError, TooLarge
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.networks import BayesianNetwork, MarkovNetwork, Network
from bucketwise.queries.common import require
from bucketwise.queries.decisions.networks import policy_network
from bucketwise.queries.diagnosis.ranking import prices
from bucketwise.queries.diagnosis.roles import FILE, GIVEN, LEAVES, ROOTS, Roles, abnormal_states, roles_of
from bucketwise.queries.estimates import estimate
from bucketwise.queries.marginals import marginals

SECONDS = 20.0  # the time limit of one query, unless the options give another
PRIOR_SECONDS, PRIOR_SAMPLES = 2.0, 2000
MOST_STATES = 20_000  # of all variables: each is a button
KINDS = {BayesianNetwork: "bayesian", MarkovNetwork: "markov", InfluenceDiagram: "diagram"}


class Overtaken(Exception):
    """A slow answer is given up, because a click waits for its bars."""


@dataclass(eq=False)
class Explorer:
    model: Explorable
    filename: str
    options: Options
    given_roles: Mapping[str, Any]  # the keywords of `diagnose`
    is_unrolled: bool = False  # whether the file holds a dynamic network, of which `model` is some steps
    click_waits: threading.Event = field(default_factory=threading.Event)
    _last_changed: tuple[str, Explorable] | None = None

    @staticmethod
    def of(
        model: Any, filename: str, options: Options, roles: Mapping[str, Any] = {}, is_unrolled: bool = False
    ) -> Explorer:
        require(model, tuple(KINDS), "a network or an influence diagram")
        resolve_options(model, options)
        if (states := sum(variable.size for variable in model.variables)) > MOST_STATES:
            raise TooLarge(f"this model has {states:,} states in all; the explorer's limit is {MOST_STATES:,}")
        limited: Options = {**options, "time_limit": options.get("time_limit") or SECONDS, "progress": False}
        return Explorer(model, filename, limited, roles, is_unrolled)

    @property
    def limits(self) -> Options:
        """An order on the command line is the one that the page starts from, and slows no other query."""
        return {**self.options, "order": None, "textbook_order": None}

    @property
    def yielding(self) -> Options:
        """The limits, for a query that stops as soon as a click waits."""
        return {**self.limits, "progress": self.give_way}

    def within(self, seconds: float) -> Options:
        return {**self.limits, "time_limit": min(seconds, self.limits["time_limit"] or SECONDS)}

    def give_way(self, done: float = 0) -> None:
        if self.click_waits.is_set():
            raise Overtaken

    def changed(self, asked: Json) -> Explorable:
        """The model with the page's changes. The last one is kept, for its plans."""
        if not (changes := asked.get("changes")):
            return self.model
        key = json.dumps(changes)
        if self._last_changed is None or self._last_changed[0] != key:
            self._last_changed = key, changed(self.model, changes)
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
        """Only a Bayesian network's shape suggests faults: a diagram is about its decisions."""
        model, faults, tests = self.model, self.given_roles.get("faults"), self.given_roles.get("tests")
        marked = faults or any(note.role == "fault" for note in model.annotations.values())
        if marked or isinstance(model, BayesianNetwork):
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

    @cached_property
    def costs(self) -> dict[str, float]:
        return prices(self.model, self.given_roles.get("costs"), stored=True)

    @cached_property
    def outline(self) -> Outline:
        return Outline.of(self.model)

    @cached_property
    def numeric(self) -> list[int]:
        """The variables whose states stand for numbers."""
        return [number for number, variable in enumerate(self.model.variables) if _has_mean(variable)]

    @cached_property
    def heights(self) -> list[int]:
        heights = [card_height(v.size, _has_mean(v)) for v in self.model.variables]
        return heights + [card_height(1, False)] * (len(self.outline.names) - len(heights))

    @cached_property
    def layout(self) -> Layout | None:
        positions = [self.model.annotations[name].position for name in self.outline.names]
        return layout(self.outline, self.heights, positions)

    def description(self) -> Json:
        model, outline, roles, placed = self.model, self.outline, self.roles, self.layout
        curves = placed.curves if placed else {}
        return {
            "filename": self.filename,
            "title": model.annotations.title,
            "comment": model.annotations.comment,
            "summary": repr(model).strip("<>").partition(" of ")[2],
            "kind": KINDS[type(model)],
            "nodes": list(map(self._node, range(len(outline.names)))),
            "arcs": [{"ends": ends, "curve": curves.get(ends)} for ends in outline.edges],
            "tables": self._tables(),
            "card": {**CARD, "width": placed.card_width} if placed else CARD,
            "centres": placed and placed.placement.centres.round(1).tolist(),
            "faultsAreRoots": roles.faults_from == ROOTS,
            "testsAreMarked": roles.tests_from in (FILE, GIVEN),
            "stored": fragment(model, model.findings),
            "heuristics": list(HEURISTICS),
            "order": resolve_options(model, self.options).order,
        }

    def _node(self, number: int) -> Json:
        name, variables = self.outline.names[number], self.model.variables
        note, states = self.model.annotations[name], variables[number].states if number < len(variables) else ()
        return {
            "name": name,
            "title": note.title or name,
            "comment": note.comment,
            "color": note.color,
            "kind": self.outline.kinds[number],
            "states": states,
            "stateTitles": _state_titles(states, note.state_titles),
            "numeric": bool(states) and _has_mean(variables[number]),
            "faults": self.fault_states.get(number),
            "priors": self.priors[number] if self.priors and states else None,
            "cost": self.costs.get(name),
            "height": self.heights[number],
        }

    def _tables(self) -> list[Json]:
        """Each has the variables of its rows and that of its columns, and the nodes under which it is shown."""
        model, described = self.model, list[Json]()
        for number, table in enumerate(tables_of(model)):
            scope = [model.positions[name] for name in table.names]
            if number >= len(model.factors):
                node = len(model.variables) + number - len(model.factors)
                described.append({"name": self.outline.names[node], "nodes": [node], "rows": scope, "columns": None})
                continue
            name, nodes = (
                (f"f{number + 1}", scope) if isinstance(model, MarkovNetwork) else (table.names[-1], scope[-1:])
            )
            described.append(
                {"name": name, "nodes": nodes, "rows": scope[:-1], "columns": scope[-1] if scope else None}
            )
        return described


def _state_titles(states: Sequence[str], titles: Mapping[str, str]) -> Sequence[str]:
    """The labels serve better than titles that repeat, or than the serial numbers that GeNIe makes up."""
    shown = [titles.get(state, state) for state in states]
    return states if len(set(shown)) < len(shown) or all(re.fullmatch(r"F\d+", title) for title in shown) else shown


def _has_mean(variable: Variable) -> bool:
    try:
        variable.mean([0.0] * variable.size)
    except QueryError:
        return False
    return True
