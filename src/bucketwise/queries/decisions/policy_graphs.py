"""The policies of a process with hidden states, whose histories are too many to list."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.algebra.tabular import Sheet
from bucketwise.algebra.variables import Variable
from bucketwise.caching import cached_property
from bucketwise.decisions.exact import expectations
from bucketwise.decisions.plans import Planned
from bucketwise.decisions.solutions import Solution
from bucketwise.decisions.strategies import Choice
from bucketwise.engine.options import Settings
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.evidence import Evidence
from bucketwise.queries.decisions.policies import Listing, Policy, Row, policies_of


class PolicyGraphs:
    """What the policies of one strategy share."""

    def __init__(self, diagram: InfluenceDiagram, planned: Planned, settings: Settings) -> None:
        self.diagram, self.planned, self.settings = diagram, planned, settings

    @cached_property
    def tables(self) -> dict[str, Policy]:
        """The policies with a row for each history, or `TooLarge`."""
        problem, settings = replace(self.planned.problem, policies=True), self.settings.restarted()
        found = expectations(problem, settings)
        return policies_of(self.diagram, Solution(problem, found.value, found), settings)


class PolicyGraph(Policy):
    """`row` and `choose` follow the belief through any history. It prints and saves as one step of a policy graph.

    `rows`, `row_count` and `to_factor` still go through all histories, as far as the limits allow.
    """

    _graphs: PolicyGraphs
    _time: int

    def __init__(self, graphs: PolicyGraphs, time: int) -> None:
        problem = graphs.planned.problem
        decision = graphs.diagram.variables[problem.decisions[time]]
        vars(self).update(decision=decision, _graphs=graphs, _time=time, _problem=problem, _settings=graphs.settings)

    @cached_property
    def observed(self) -> tuple[Variable, ...]:
        planned, steps = self._graphs.planned, range(self._time + 1)
        numbers = (v for step in steps for v in (*planned.cuts[step].decision, *sorted(planned.outcome_scope(step))))
        return tuple(map(self._graphs.diagram.variables.__getitem__, dict.fromkeys(numbers)))

    def row(self, known: Evidence = None) -> Row:
        place, positions = self._place(known), self._graphs.diagram.positions
        states = {positions[variable.name]: state for variable, state in zip(self.observed, place, strict=True)}
        if (options := self._graphs.planned.options_after(self._time, states)) is None:
            raise self._impossible(place)
        best = tuple(option for option, is_best in zip(self.decision.states, options.best(), strict=True) if is_best)
        when = {variable.name: variable.states[state] for variable, state in zip(self.observed, place, strict=True)}
        return Row(when, best[0], best, dict(zip(self.decision.states, options.utilities().tolist(), strict=True)))

    def rows(self) -> Iterator[Row]:
        return self._table.rows()

    @cached_property
    def row_count(self) -> int:
        return self._table.row_count

    def to_factor(self) -> Factor:
        return self._table.to_factor()

    @property
    def _table(self) -> Policy:
        return self._graphs.tables[self.decision.name]

    @property
    def _choice(self) -> Choice:
        return self._graphs.planned.choices[self._problem.decisions[self._time]]

    def numbered(self) -> tuple[Choice, Table]:
        assert self._choice.nodes is not None
        return self._choice, self._choice.nodes >= 0

    def listing(self) -> Listing:
        choice, reached = self.numbered()
        seen = [self._graphs.diagram.variables[number] for number in choice.observed]
        assert choice.nodes is not None
        nodes, has_before = choice.nodes, bool(choice.after) and len(choice.nodes) > 1

        def rule(place: tuple[int, ...]) -> dict[str, Any]:
            states = place[len(choice.after) :]
            when = {variable.name: variable.states[state] for variable, state in zip(seen, states, strict=True)}
            return {
                **({"after": place[0]} if has_before else {}),
                "when": when,
                "choose": self.decision.states[choice.options[place]],
                **({"node": int(nodes[place])} if nodes.max() else {}),
            }

        rules = (rule(tuple(place)) for place in np.argwhere(reached).tolist())
        return Listing(tuple(variable.name for variable in seen), int(reached.sum()), rules, is_graph=True)

    def sheet(self) -> Sheet:
        observes, count, rules, _ = self.listing()
        rows = (
            [rule.get("after", "-"), *rule["when"].values(), rule["choose"], rule.get("node", "-")] for rule in rules
        )
        return Sheet(
            ["after node", *observes, self.decision.name, "node"], rows, count, f"Policy for {self.decision.name}"
        )
