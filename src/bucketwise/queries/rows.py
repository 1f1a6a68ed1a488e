"""One question about every row of a table of cases, asked of a network or of a diagram under its best policies."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from math import inf, log10

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.caching import cached_property
from bucketwise.engine.execution import progress
from bucketwise.engine.execution.batches import Answers, blank_answers, solve_cases, solve_singly
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.options import Options, Settings, resolve_options
from bucketwise.engine.planning.batches import GAP, Cases, keys
from bucketwise.engine.problems.problem import Problem
from bucketwise.engine.problems.rules import with_settled_rules
from bucketwise.errors import ImpossibleEvidence, ModelError, OutOfTime, TooLarge
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.evidence import Evidence, pieces
from bucketwise.models.factor_graph import Scope
from bucketwise.models.networks import BayesianNetwork, Network
from bucketwise.models.strategies import network_at_random
from bucketwise.queries.common import require_network
from bucketwise.queries.empty_rows import check_empty_rows
from bucketwise.solvers.solve import solve


def require_rows_model(model: object) -> None:
    if not isinstance(model, InfluenceDiagram):
        require_network(model)


class RowQuery:
    """`problem_of` states the question for a network and the shared evidence. It asks about `columns` and `targets`."""

    def __init__(
        self,
        model: Network | InfluenceDiagram,
        columns: Scope,
        problem_of: Callable[[Network, Evidence], Problem],
        targets: Scope,
        evidence: Evidence,
        options: Options,
    ) -> None:
        self.model, self.columns, self.problem_of, self.targets = model, columns, problem_of, targets
        self.evidence, self.options = pieces(evidence), options
        self.settings = resolve_options(model, options)
        # With uniform decisions, a diagram's network serves every row that no policy has a say in.
        network = network_at_random(model) if isinstance(model, InfluenceDiagram) else model
        self.plain = _NetworkQuery(network, columns, problem_of(network, self.evidence), self.settings)

    def answers(self, states: Table) -> Answers:
        """For the cells of the `columns`."""
        if not isinstance(self.model, InfluenceDiagram):
            return self.plain.answers(states)
        decisions = {decision.name for decision in self.model.decisions}
        deciding = [at for at, number in enumerate(self.columns) if self.model.names[number] in decisions]
        answers = blank_answers(self.plain.problem, states.shape[1])
        _, patterns = np.unique(keys(states[deciding] == GAP), return_inverse=True)
        for rows in (np.flatnonzero(patterns == pattern) for pattern in range(patterns.max(initial=-1) + 1)):
            chosen = [self.columns[at] for at in deciding if states[at, rows[0]] != GAP]
            answers.put(rows, self._with_choices(self.model, chosen, states.take(rows, axis=1)))
        return answers

    def _with_choices(self, diagram: InfluenceDiagram, chosen: list[int], states: Table) -> Answers:
        """The rows that fill the cells of the same decisions. A choice that is made has probability 1."""
        findings = self.plain.problem.findings
        taken = [
            number for number in diagram.indices([each.name for each in diagram.decisions]) if number in findings.states
        ]
        made = {*chosen, *taken}
        asked = {*self.columns, *self.targets, *findings.states, *(v for scope in findings.scopes for v in scope)}
        if _follows_a_policy(diagram, asked, made):
            return self._each_with_its_policies(diagram, states)
        answers = self.plain.answers(states)
        answers.log10[:] = np.minimum(answers.log10 + sum(log10(diagram.variables[number].size) for number in made), 0)
        return answers

    def _each_with_its_policies(self, diagram: InfluenceDiagram, states: Table) -> Answers:
        """The best policies depend on the evidence, so each distinct row is a query of its own."""
        from bucketwise.queries.decisions.networks import policy_network

        cases, rows = Cases(self.columns, states).merged()
        answers, quiet = blank_answers(self.plain.problem, cases.rows), replace(self.settings, progress=False)
        with progress.reporting(self.settings, cases.rows * 0.01, "Answering cases") as report:
            for row in range(cases.rows):
                cells = zip(map(diagram.variables.__getitem__, self.columns), cases.states[:, row], strict=True)
                own = {variable.name: variable.states[state] for variable, state in cells if state != GAP}
                options = self.settings.remaining({**self.options, "progress": False})
                try:
                    network = policy_network(diagram, [*self.evidence, own], options, name_conflict=False)
                except ImpossibleEvidence:
                    answers.log10[row], answers.marginals[:, row] = -inf, np.nan
                    continue
                query = _NetworkQuery(network, self.columns, self.problem_of(network, self.evidence), quiet)
                place = slice(row, row + 1)
                answers.put(place, query.answers(cases.states[:, place]))
                if report:
                    report((row + 1) / cases.rows)
        return answers.of(rows)


def _follows_a_policy(diagram: InfluenceDiagram, asked: Iterable[int], made: set[int]) -> bool:
    """Whether a decision that is still open influences one of these variables."""
    decisions, settled = {decision.name for decision in diagram.decisions}, {diagram.names[number] for number in made}
    found = {diagram.names[number] for number in asked if number < len(diagram.names)}
    for name in reversed(diagram.causal_order):
        if name in found and name not in settled:
            found.update(diagram.parents(name))
    return not found.isdisjoint(decisions - settled)


class _NetworkQuery:
    def __init__(self, network: Network, columns: Scope, problem: Problem, settings: Settings) -> None:
        self.network, self.columns, self.problem, self.settings = network, columns, problem, settings

    def answers(self, states: Table) -> Answers:
        cases, findings = Cases(self.columns, states), self.problem.findings
        self.settings.budget.check()
        if self._may_reach_empty_rows:
            return solve_singly(self.problem, cases, self.settings, partial(_checked, self.network))
        answers = solve_cases(self.problem, cases, self.settings, _solved)
        if isinstance(self.network, BayesianNetwork) and not (
            findings.states or findings.scopes or self.problem.question.best
        ):
            # A block sums what a query would prune, so its certainty is 1 only to rounding.
            answers.log10[(answers.log10 > 0) | (states.max(axis=0) == GAP)] = 0
        return answers

    @cached_property
    def _may_reach_empty_rows(self) -> bool:
        """A case only narrows what can occur, so an all-zero row that is out of reach without one stays so."""
        question = self.problem.question
        involved = question._replace(keep=self.columns)
        try:
            check_empty_rows(self.network, self.problem._replace(question=involved), self.settings)
        except OutOfTime:
            raise
        except (ModelError, TooLarge):
            return True
        return False


def _checked(network: Network, case: Problem, settings: Settings) -> Outcome:
    check_empty_rows(network, case, settings)
    return _solved(case, settings)


def _solved(case: Problem, settings: Settings) -> Outcome:
    return solve(with_settled_rules(case), settings)
