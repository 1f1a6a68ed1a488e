"""Which constraints of a constraint network or a cost network cannot hold together: a minimal unsatisfiable subset."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.engine.options import Options, Settings, resolve_options
from bucketwise.engine.problems.problem import MAX, Problem, Question
from bucketwise.errors import ImpossibleEvidence
from bucketwise.models.automata import form_of, tables_of
from bucketwise.models.constraints import Clause, ConstraintNetwork
from bucketwise.models.costs import CostNetwork, entries_of
from bucketwise.models.evidence import Constraint, Findings
from bucketwise.models.factor_graph import FactorGraph, Scope
from bucketwise.queries.common import hard_findings
from bucketwise.queries.findings import Finding
from bucketwise.queries.impossibility import minimal_conflict
from bucketwise.queries.optimum import optimize
from bucketwise.solvers.solve import solve


class Requirement(NamedTuple):
    label: str
    source: Finding | Constraint | Factor | None  # None for a cost network's upper bound


def unsatisfiable_subset(
    model: ConstraintNetwork | CostNetwork, findings: Sequence[Finding], options: Options
) -> list[Requirement]:
    """It is empty if there is a solution. It names a finding only if the model alone has one.

    A cost table counts by its infinite costs. Only where those can all be avoided does the upper bound come in.
    """
    settings = resolve_options(model, options)
    costs = model.factors if isinstance(model, CostNetwork) else ()
    rules = [Requirement(f"constraint {n}: {_text(each)}", each) for n, each in enumerate(model.constraints, 1)]
    tables = [Requirement(f"table {n} over ({', '.join(each.names)})", each) for n, each in enumerate(costs, 1)]
    given = [Requirement(finding.label, finding) for finding in findings]
    hard = [each for each, table in zip(tables, costs, strict=True) if (entries_of(table) == math.inf).any()]
    if found := _forbidding(model, [*rules, *hard, *given], settings):
        return found
    if isinstance(model, CostNetwork) and model.upper_bound < math.inf:
        return _too_costly(model, [*rules, *tables, *given], settings, options)
    return []


def _text(constraint: Constraint) -> str:
    return str(constraint) if isinstance(constraint, Clause) else repr(constraint).strip("<>").replace("R", "r", 1)


def _forbidding(
    model: ConstraintNetwork | CostNetwork, requirements: list[Requirement], settings: Settings
) -> list[Requirement]:
    sizes = [variable.size for variable in model.variables]
    masks = {each.label: _masks(model, each, sizes) for each in requirements}

    def possible(some: Sequence[Requirement]) -> bool:
        settings.budget.check()
        chosen = list(chain.from_iterable(masks[each.label] for each in some))
        graph = FactorGraph(sizes, [scope for scope, _ in chosen], [table for _, table in chosen])
        question = Question(inner=MAX, has_bounds=False)
        return solve(Problem(graph, Findings(len(sizes)), question, model.names), settings).possible

    return [] if possible(requirements) else minimal_conflict(requirements, possible)


def _masks(
    model: ConstraintNetwork | CostNetwork, requirement: Requirement, sizes: list[int]
) -> list[tuple[Scope, Table]]:
    """Tables of zeros and ones. Their auxiliary variables are added to `sizes`."""
    source = requirement.source
    if isinstance(source, Factor):
        found = Findings(len(sizes))
        for scope, table in tables_of(form_of(source), model.indices(source.variables), found.auxiliary):
            found.multiply(scope, table if table.dtype == bool else table < math.inf)
    else:
        found = hard_findings(model, source.evidence if isinstance(source, Finding) else source, len(sizes))
        for variable, state in found.states.items():
            found.multiply((variable,), np.arange(sizes[variable]) == state)
    sizes += found.auxiliary_sizes
    return list(zip(found.scopes, found.tables, strict=True))


def _too_costly(
    model: CostNetwork, requirements: list[Requirement], settings: Settings, options: Options
) -> list[Requirement]:
    """A table that is left out still costs its least entry."""
    least = {each.label: entries_of(each.source).min() for each in requirements if isinstance(each.source, Factor)}

    def possible(some: Sequence[Requirement]) -> bool:
        sources, held = [each.source for each in some], {each.label for each in some}
        rest = np.array([cost for label, cost in least.items() if label not in held], dtype=object)
        part = CostNetwork(
            [each for each in sources if isinstance(each, Factor)],
            model.variables,
            [each for each in sources if isinstance(each, Constraint)],
            model.upper_bound - sum(map(int, rest) if model.is_whole else rest),
        )
        try:
            optimize(
                part, [each.evidence for each in sources if isinstance(each, Finding)], **settings.remaining(options)
            )
        except ImpossibleEvidence:
            return False
        return True

    if possible(requirements):
        return []
    return [*minimal_conflict(requirements, possible), Requirement(f"the total is below {model.upper_bound}", None)]
