"""Which findings drive a posterior: what it would be with each of them withdrawn."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf
from typing import Any, Unpack

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.algebra.tabular import Sheet, Tabular
from bucketwise.algebra.variables import Name, Names
from bucketwise.caching import cached_property
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Options, Settings, resolve_options
from bucketwise.engine.planning.planner import plan
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.errors import TooLarge
from bucketwise.models.evidence import Constraint, Evidence, resolve
from bucketwise.models.kinds import Diagram
from bucketwise.models.networks import Network
from bucketwise.queries.common import as_network, build_problem, target_numbers
from bucketwise.queries.findings import Finding, findings_of, together, withdrawing
from bucketwise.queries.limits import require_time
from bucketwise.queries.marginals import marginals, marginals_problem
from bucketwise.queries.posterior import joint_problem, posterior
from bucketwise.solvers.series import solve_each


@dataclass(eq=False, repr=False)
class Effects(Tabular, Mapping[str, Any]):
    """The target's posterior without each finding, by the finding's label. The one that moves it most comes first.

    For several targets, `posterior` and each value are dictionaries of the targets' own posteriors, by name.

    Attributes:
        posterior: With all the findings.
        shifts: By label, the total variation distance that withdrawing the finding makes, added up over the targets.
    """

    _KEYS = ("posterior", "shifts")

    _with_all: dict[str, Factor]
    _without: dict[str, dict[str, Factor]]

    @property
    def posterior(self) -> Any:
        """With all the findings."""
        return _alone(self._with_all)

    @cached_property
    def shifts(self) -> dict[str, float]:
        """The total variation distance that withdrawing each finding makes, added up over the targets."""
        moved = {label: round(sum(self._distances(label).values()), 14) for label in self._without}
        return {label: moved[label] for label in sorted(moved, key=lambda label: -moved[label])}

    def sheet(self) -> Sheet:
        if len(self._with_all) > 1:
            columns = ["withdrawn", "target", "shift", "state", "with it", "without it"]
            title = "" if self else "There are no findings to withdraw."
            return Sheet(columns, self._rows_by_target(), len(self) * len(self._with_all), title)
        (target,) = self.posterior.variables
        rows = [("(none)", None, *self.posterior.values.tolist())]
        others = [(label, shift, *self[label].values.tolist()) for label, shift in self.shifts.items()]
        columns = ["withdrawn", "shift", *(f"P({target.name}={state})" for state in target.states)]
        return Sheet(columns, [*rows, *others], 1 + len(self))

    def _rows_by_target(self) -> Iterator[tuple[Any, ...]]:
        """Each names the state that the finding supports most."""
        for label in self:
            for name, distance in sorted(self._distances(label).items(), key=lambda pair: -pair[1]):
                with_it, without = self._with_all[name], self._without[label][name]
                state = with_it.variables[0].states[(with_it.values - without.values).argmax()]
                yield label, name, round(distance, 14), state, with_it[state], without[state]

    def _distances(self, label: str) -> dict[str, float]:
        without = self._without[label]
        return {name: float(np.abs(f.values - without[name].values).sum() / 2) for name, f in self._with_all.items()}

    def __getitem__(self, label: str) -> Any:
        return _alone(self._without[label])

    def __iter__(self) -> Iterator[str]:
        return iter(self.shifts)

    def __len__(self) -> int:
        return len(self._without)


def finding_effects(
    model: Network | Diagram, target: Names, evidence: Evidence = None, **options: Unpack[Options]
) -> Effects:
    """The posterior of `target` with each finding withdrawn in turn.

    Args:
        model: A network, or a diagram, whose policies stay those that are best given all the findings.
        target: A variable, or several, which are taken one at a time.

    Returns:
        A mapping from each finding's label to the posterior without it, with `posterior` and `shifts`. For several
        targets, each posterior is a dictionary by the target's name.

    Raises:
        ImpossibleEvidence: The evidence has probability zero.
        TooLarge: A query does not fit, perhaps because a withdrawn finding's variable is back in the graph.

    >>> from bucketwise import example
    >>> found = finding_effects(example("smoking"), "Cancer", {"Dyspnoea": "yes", "XRay": "yes"})
    >>> round(found.posterior["yes"], 2), [(label, round(without["yes"], 2)) for label, without in found.items()]
    (0.54, [('XRay=yes', 0.08), ('Dyspnoea=yes', 0.36)])
    """
    network, evidence, options = as_network(model, evidence, options)
    return _effects(network, target, evidence, options)


def _effects(model: Network, target: Names, evidence: Evidence, options: Options) -> Effects:
    names = [model.names[number] for number in target_numbers(model, target)]
    findings = findings_of(model, evidence)
    options = withdrawing(model, options, together(findings))
    settings = resolve_options(model, options)

    def posteriors(kept: Evidence) -> dict[str, Factor]:
        if len(names) > 1:
            return dict(marginals(model, kept, variables=names, **settings.remaining(options)))
        return {names[0]: posterior(model, names, kept, **settings.remaining(options))}

    with_all = posteriors(together(findings))
    one = plan(_one_query(model, names, together(findings)), settings).forecast.estimated_seconds

    without: dict[str, dict[str, Factor]] = {}
    # A withdrawn finding may let an all-zero row occur, which only its own query would notice.
    chosen = settings.parameters.withdraw_at_once
    if chosen is not False and not (model.factor_graph.children and model.factor_graph.sources.with_empty_rows()):
        singly = inf if chosen else len(findings) * (one + len(model.factor_graph.tables) * COSTS.planned_table)
        limited = settings.within(limit=min(singly, settings.budget.limit) / len(names))
        with suppress(TooLarge):
            at_once = {name: _at_once(model, name, findings, limited) for name in names}
            for name, tables in at_once.items():
                for label, values in tables.items():
                    without.setdefault(label, {})[name] = Factor.wrap((model.variable(name),), values)
    require_time(f"withdrawing {len(findings):,} findings", (len(findings) - len(without)) * one, settings)
    for finding in findings:
        if finding.label not in without:
            without[finding.label] = posteriors(together(other for other in findings if other is not finding))
    return Effects(with_all, {finding.label: without[finding.label] for finding in findings})


def effects_problem(model: Network, target: Names | None, evidence: Evidence) -> Problem:
    """At most, the query takes one posterior for each finding and one with them all."""
    names = [model.names[number] for number in target_numbers(model, target)]
    findings = findings_of(model, evidence)
    problem = _one_query(model, names, together(findings))
    return problem._replace(question=problem.question._replace(runs=1 + len(findings)))


def _one_query(model: Network, names: list[str], evidence: Evidence) -> Problem:
    if len(names) > 1:
        return marginals_problem(model, evidence, names)
    return joint_problem(model, names, evidence, weighs=False)


def _alone(posteriors: dict[str, Factor]) -> Factor | dict[str, Factor]:
    return dict(posteriors) if len(posteriors) > 1 else next(iter(posteriors.values()))


def _at_once(model: Network, target: Name, findings: list[Finding], settings: Settings) -> dict[str, Table]:
    """For all findings on single variables, with one run for each state of the target.

    Entered as a table, a finding is withdrawn by summing the derivatives by its entries. Its variable then stays in
    the graph, which can make this the costlier way.
    """
    simple = [finding for finding in findings if not isinstance(finding.evidence, Constraint)]
    if not simple:
        return {}
    problem = build_problem(model, [f.evidence for f in findings if isinstance(f.evidence, Constraint)], Question())
    tables, sizes = problem.findings, problem.model.sizes
    first = len(problem.model.tables) + len(tables.tables)
    starts = [0]
    for finding in simple:
        resolved = resolve(model, finding.evidence)
        for variable, state in resolved.states.items():
            resolved.multiply((variable,), np.arange(sizes[variable]) == state)
        tables.multiply(resolved.scopes[0], resolved.tables[0])
        starts.append(starts[-1] + resolved.tables[0].size)
    number = model.index(target)
    tables.scopes.append((number,))
    question = Question(derivatives=range(first, first + len(simple)), runs=sizes[number])
    indicators = (np.eye(1, sizes[number], state)[0] for state in range(sizes[number]))
    cases = (replace(tables, tables=[*tables.tables, indicator]) for indicator in indicators)
    outcomes = solve_each((problem._replace(findings=case, question=question) for case in cases), settings)
    logs = np.array([np.logaddexp.reduceat(outcome.derivatives.logarithms(), starts[:-1]) for outcome in outcomes])
    with np.errstate(under="ignore"):
        weights = np.exp(logs - logs.max(axis=0))
    return dict(zip((finding.label for finding in simple), (weights / weights.sum(axis=0)).T, strict=True))
