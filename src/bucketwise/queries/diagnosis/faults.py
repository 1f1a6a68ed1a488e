"""Diagnosis: the faults ranked by their posteriors, and the tests by what they would tell about the faults."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple, Unpack

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.tabular import Sheet, Tabular
from bucketwise.algebra.variables import Names
from bucketwise.engine.options import Options, Settings, resolve_options
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.models.base import Model
from bucketwise.models.evidence import Evidence, pieces, resolve
from bucketwise.models.kinds import Diagram
from bucketwise.models.networks import Network
from bucketwise.queries.common import as_network, build_problem, require_network
from bucketwise.queries.diagnosis.ranking import NEGLIGIBLE, Ranking, deviations, entropy, information, prices
from bucketwise.queries.diagnosis.roles import Faults, Roles, abnormal_states, roles_of
from bucketwise.queries.findings import withdrawing
from bucketwise.queries.marginals import marginals
from bucketwise.solvers.series import solve_each

MOST_PRINTED = 10  # of the faults, and of the tests


class Fault(NamedTuple):
    """A row of a `Diagnosis`.

    Attributes:
        variable: The name of the variable at fault.
        state: One of its faulty states.
        probability: Of that state, given the evidence.
    """

    variable: str
    state: str
    probability: float


@dataclass(repr=False)
class _Printed(Tabular):
    _sheet: Sheet

    def sheet(self) -> Sheet:
        return self._sheet


@dataclass(eq=False, repr=False)
class Diagnosis(Tabular):
    """What is probably wrong, and what to check next. As a table or a data frame, it is the faults.

    Attributes:
        faults: Each `Fault`, the most probable first.
        tests: The names of the unobserved tests, the best for its cost first.
        ranking: Each of those tests' information in bits, summed over the faults' variables, with its cost.
        assumptions: A sentence for each thing that neither the file nor the caller said.
    """

    faults: list[Fault]
    ranking: Ranking
    assumptions: list[str]
    _titles: dict[str, str]

    @property
    def tests(self) -> list[str]:
        """The names of the unobserved tests, the best for its cost first."""
        return list(self.ranking)

    def sheet(self) -> Sheet:
        title = "" if self.faults else "There is no fault to rank."
        return self._titled(Sheet(["fault", "state", "probability"], self.faults, len(self.faults), title))

    def paragraphs(self, most: int = MOST_PRINTED) -> tuple[list[Sheet], str]:
        """The first `most` faults and tests as two tables, and the assumptions."""
        title = f"Next tests, for {self.ranking.entropy:.6g} bits of uncertainty about the faults"
        sheets = self.sheet(), self._titled(self.ranking.sheet()._replace(title=title))
        return [sheet._replace(rows=list(islice(sheet.rows, most))) for sheet in sheets], "\n".join(self.assumptions)

    def __repr__(self) -> str:
        sheets, assumptions = self.paragraphs()
        return "\n\n".join([*(repr(_Printed(sheet)) for sheet in sheets), assumptions]).rstrip()

    def _repr_html_(self) -> str:
        sheets, assumptions = self.paragraphs()
        return "".join(_Printed(sheet)._repr_html_() for sheet in sheets) + f"<p>{assumptions}</p>"

    def _titled(self, sheet: Sheet) -> Sheet:
        if not self._titles:
            return sheet
        rows = ((*row, self._titles.get(row[0], "")) for row in sheet.rows)
        return sheet._replace(columns=[*sheet.columns, "title"], rows=rows)


def diagnose(
    model: Network | Diagram,
    evidence: Evidence = None,
    *,
    faults: Faults | None = None,
    tests: Names | None = None,
    costs: Mapping[Any, float] | None = None,
    **options: Unpack[Options],
) -> Diagnosis:
    """The faults ranked by their posteriors, and the unobserved tests by what they would tell about them.

    A test's information is its mutual information with each fault's variable, added up. That takes one pass for each
    state but one of each such variable, or of each test if those are fewer.

    Args:
        model: A network, or a diagram, whose decisions follow their best policies.
        faults: Variables, or `{variable: its faulty state or states}`. The default is those that the file marks, or
            else the unobserved roots. Where no state is marked, all are faulty but one whose prior is over a half.
        tests: Variables. The default is those that the file marks, or else the leaves.
        costs: `{test: cost}`, over those in the file. Tests are ranked by bits per cost, with the free ones first.
            A test without a cost counts as 1.

    Returns:
        A `Diagnosis`, with `faults`, `tests`, their `ranking` and the `assumptions` that were made.

    Raises:
        QueryError: A name is unknown, a cost is negative, or a Markov network's faults are not named.
        ImpossibleEvidence: The evidence has probability zero.
        TooLarge: The passes do not fit the memory limit or the time limit.

    >>> from bucketwise import example
    >>> found = diagnose(example("smoking"), {"Dyspnoea": "yes"}, faults=["Cancer", "Bronchitis"])
    >>> [(fault.variable, fault.state) for fault in found.faults], found.tests
    ([('Bronchitis', 'yes'), ('Cancer', 'yes')], ['XRay'])
    """
    network, given, options = as_network(model, pieces(evidence), options)
    require_network(network)
    roles, names, settings = _roles(model, given, faults, tests), model.names, resolve_options(network, options)
    priced = prices(model, costs, stored=True)

    asked = [names[v] for v in dict.fromkeys([*roles.faults, *roles.tests])]
    beliefs = marginals(network, given, variables=asked, **options)
    posteriors = {v: beliefs[names[v]].values for v in roles.faults}
    predicted = [beliefs[names[v]].values for v in roles.tests]
    problem, is_by_faults = _problem(network, given, roles)
    sides = [*posteriors.values()], predicted
    pairs = _information(problem, *sides, settings) if is_by_faults else _information(problem, *sides[::-1], settings).T
    bits = pairs.sum(axis=0)
    uncertainty = sum(map(entropy, posteriors.values()), 0.0)
    ranking = Ranking(tuple(names[v] for v in roles.faults), uncertainty, priced, [names[v] for v in roles.tests], bits)

    states, assumptions = dict(roles.faults), roles.assumptions
    if unmarked := [names[v] for v, marked in roles.faults.items() if not marked]:
        priors = marginals(network, variables=unmarked, **withdrawing(network, settings.remaining(options), given))
        states |= {model.index(name): abnormal_states(priors[name].values.tolist()) for name in unmarked}
        assumptions.append("Where no faulty state is marked, a state with a prior over a half is taken as normal.")
    listed = (Fault(names[v], model.variables[v].states[s], float(posteriors[v][s])) for v in states for s in states[v])
    titles = {name: title for name in asked if (title := model.annotations[name].title) and title != name}
    return Diagnosis(sorted(listed, key=lambda fault: -fault.probability), ranking, assumptions, titles)


def diagnosis_problem(model: Network, faults: Names | None, evidence: Evidence) -> Problem:
    """At most, the query takes marginals once, and again for each state but one of each fault, or of each test."""
    require_network(model)
    given = pieces(evidence)
    return _problem(model, given, _roles(model, given, faults, None))[0]


def _roles(model: Model, evidence: Evidence, faults: Faults | None, tests: Names | None) -> Roles:
    observed = resolve(model, evidence).states
    roles = roles_of(model, faults, tests, observed)
    return roles._replace(tests=tuple(v for v in roles.tests if v not in observed))


def _problem(model: Network, evidence: Evidence, roles: Roles) -> tuple[Problem, bool]:
    """Mutual information is symmetric, so the side with fewer states is conditioned on. True if that is the faults.

    The last findings are a table of ones for each of those variables, so that one program serves all their states.
    """

    def passes(side: Iterable[int]) -> int:
        return sum(model.variables[variable].size - 1 for variable in side)

    faults, observed = tuple(roles.faults), resolve(model, evidence).states
    is_by_faults = passes(faults) <= passes(roles.tests) or not observed.keys().isdisjoint(faults)
    fixed, asked = (faults, roles.tests) if is_by_faults else (roles.tests, faults)
    problem = build_problem(model, evidence, Question(marginals=asked, runs=1 + passes(fixed)))
    for variable in fixed:
        problem.findings.multiply((variable,), np.ones(model.variables[variable].size))
    return problem, is_by_faults


def _information(
    problem: Problem, posteriors: Sequence[Table], predicted: Sequence[Table], settings: Settings
) -> Table:
    """Between each variable that is conditioned on and each that is asked about, given the posteriors of both."""
    lengths, total = [len(each) for each in predicted], np.zeros((len(posteriors), len(predicted)))
    # The likeliest state needs no pass, since the marginals given each state average to `predicted`.
    rarer = [[s for s in p.argsort()[:-1].tolist() if p[s] > NEGLIGIBLE] for p in posteriors]
    if not (predicted and (runs := sum(map(len, rarer)))):
        return total
    mean, findings = np.concatenate(predicted), problem.findings
    problem = problem._replace(question=problem.question._replace(runs=runs))

    def cases() -> Iterable[Problem]:
        for at, states in enumerate(rarer, len(findings.tables) - len(rarer)):
            for state in states:
                tables = list(findings.tables)
                tables[at] = np.eye(1, tables[at].size, state)[0]
                yield problem._replace(findings=replace(findings, tables=tables))

    outcomes = solve_each(cases(), settings)
    for own, posterior, states in zip(total, posteriors, rarer, strict=True):
        balance = np.zeros_like(mean)
        for state in states:
            excess = deviations(next(outcomes).marginals, mean)
            own += posterior[state] * information(mean, excess, lengths)
            balance -= posterior[state] * excess
        own += posterior.max() * information(mean, balance / posterior.max(), lengths)
    next(outcomes, None)  # ends the progress bar
    return total
