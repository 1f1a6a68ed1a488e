"""Which findings, or which constraints, clash."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Unpack

from bucketwise.algebra.factors import Factor
from bucketwise.algebra.tabular import Sheet, Tabular
from bucketwise.engine.options import Options, resolve_options
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.errors import ImpossibleEvidence
from bucketwise.models.constraints import ConstraintNetwork
from bucketwise.models.costs import CostNetwork
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.evidence import Constraint, Evidence
from bucketwise.models.kinds import Diagram
from bucketwise.models.networks import Network
from bucketwise.models.strategies import network_at_random
from bucketwise.queries.common import build_problem, require_network, unrolled
from bucketwise.queries.counting import satisfiability_problem
from bucketwise.queries.diagnosis.unsatisfiable import unsatisfiable_subset
from bucketwise.queries.findings import Finding, findings_of, together, withdrawing
from bucketwise.queries.impossibility import NO_WEIGHT, minimal_conflict
from bucketwise.queries.optimum import optimum_problem
from bucketwise.queries.probability import probability


@dataclass(frozen=True, repr=False)
class Conflict(Tabular):
    """What cannot hold together, though without any one of them the others can. It iterates over their labels.

    Attributes:
        findings: Those of the evidence.
        constraints: Those of a constraint or cost network itself: clauses, relations and cost tables.
    """

    findings: tuple[Finding, ...]
    constraints: tuple[Constraint | Factor, ...] = ()
    _labels: tuple[str, ...] = ()  # of the constraints, and of a cost network's upper bound

    @property
    def evidence(self) -> list[Evidence]:
        """The findings in the form that queries take."""
        return together(self.findings)

    def sheet(self) -> Sheet:
        kind = "constraint" if self._labels else "finding"
        title = f"These {kind}s cannot hold together:" if self else "The evidence is possible: no findings conflict."
        return Sheet([kind], [(label,) for label in self], len(self), title)

    def __iter__(self) -> Iterator[str]:
        return iter([*self._labels, *(finding.label for finding in self.findings)])

    def __len__(self) -> int:
        return len(self._labels) + len(self.findings)


def conflicts(
    model: Network | Diagram | ConstraintNetwork | CostNetwork,
    evidence: Evidence = None,
    **options: Unpack[Options],
) -> Conflict:
    """A minimal set of findings, or of constraints and findings, that cannot hold together.

    Args:
        model: A Bayesian or Markov network, of which only the findings are named. Or a constraint or cost network,
            whose own constraints are named too, by their number from 1. A cost table counts by its infinite costs, and
            by its finite ones where only the upper bound stands in the way. Or an influence diagram, in which
            findings conflict if they do under every strategy.
        evidence: As the model's other queries take it.
        options: See `Options`.

    Returns:
        A `Conflict`. It is empty if the evidence is possible, or if there is a solution.

    Raises:
        ImpossibleEvidence: Every assignment of a Markov network has weight zero.
        QueryError: A name, a state or an option does not fit the model.
        TooLarge: The query does not fit the memory limit or the time limit.

    >>> from bucketwise import Clause, Variable, example
    >>> list(conflicts(example("circuit"), {"A": "1", "B": "1", "Cin": "0", "And1": "ok", "Both": "0"}))
    ['A=1', 'B=1', 'And1=ok', 'Both=0']
    >>> rules = map(Clause.parse, ["a=0|b=1", "a=1|b=1", "a=0|b=0"])
    >>> list(conflicts(ConstraintNetwork(rules, [Variable("a", 2), Variable("b", 2)]), {"a": "1"}))
    ['constraint 1: a=0|b=1', 'constraint 3: a=0|b=0', 'a=1']
    """
    if isinstance(model, ConstraintNetwork | CostNetwork):
        findings = findings_of(model, evidence)
        found = unsatisfiable_subset(model, findings, withdrawing(model, options, together(findings)))
        return Conflict(
            tuple(source for _, source in found if isinstance(source, Finding)),
            tuple(source for _, source in found if isinstance(source, Constraint | Factor)),
            tuple(label for label, source in found if not isinstance(source, Finding)),
        )

    model = unrolled(model)
    if isinstance(model, InfluenceDiagram):
        model = network_at_random(model)
    require_network(model)
    findings = findings_of(model, evidence)
    options = withdrawing(model, options, together(findings))
    settings = resolve_options(model, options)

    def possible(some: Sequence[Finding]) -> bool:
        return bool(probability(model, together(some), **settings.remaining(options)))

    if possible(findings):
        return Conflict(())
    if clashing := minimal_conflict(findings, possible):
        return Conflict(tuple(clashing))
    raise ImpossibleEvidence(NO_WEIGHT)


def conflicts_problem(model: Network | ConstraintNetwork | CostNetwork, evidence: Evidence = None) -> Problem:
    """What stands for each of the questions that `conflicts` asks, in a forecast."""
    if isinstance(model, ConstraintNetwork):
        return satisfiability_problem(model, evidence)
    return (
        optimum_problem(model, evidence)
        if isinstance(model, CostNetwork)
        else build_problem(model, evidence, Question())
    )
