"""General bucket elimination (GBE), in any semiring."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from bucketwise.algebra import semirings
from bucketwise.algebra.factors import Factor, Table
from bucketwise.algebra.semirings import COUNTING, MAX_SUM, MIN_SUM, SUM_PRODUCT, Semiring
from bucketwise.algebra.variables import Names, Variable
from bucketwise.engine.execution import arrays, messages
from bucketwise.engine.options import Options, Settings, refuse_client, resolve_options
from bucketwise.engine.planning.planner import plan
from bucketwise.engine.problems.problem import MAX, SUM, Problem, Question
from bucketwise.engine.problems.reduced import OUTER
from bucketwise.errors import QueryError
from bucketwise.models.base import Model
from bucketwise.models.constraints import ConstraintNetwork
from bucketwise.models.costs import CostNetwork, all_whole, reach
from bucketwise.models.evidence import Evidence, Findings, pieces, resolve
from bucketwise.models.factor_graph import FactorGraph, Scope
from bucketwise.models.networks import BayesianNetwork, MarkovNetwork
from bucketwise.queries.buckets import Buckets
from bucketwise.queries.common import build_problem, hard_findings, require
from bucketwise.queries.empty_rows import check_empty_rows

KINDS = (BayesianNetwork, MarkovNetwork, CostNetwork, ConstraintNetwork)


def eliminate(
    model: Model,
    semiring: Semiring | str,
    keep: Names = (),
    evidence: Evidence = None,
    *,
    maximize: Names | None = None,
    **options: Unpack[Options],
) -> Buckets:
    """Eliminate every variable but those to `keep`, and return the buckets with all their messages.

    Args:
        model: A Bayesian, Markov, cost or constraint network.
        semiring: A `Semiring`, or the name of a built-in one, such as "max-product".
        keep: Variables that are not eliminated. The result is a table over them.
        maximize: Variables that go last, by taking the largest element, as in marginal MAP.

    Returns:
        `Buckets`: the `value`, the `result`, each bucket's functions and message, and the assignments they lead to.

    Raises:
        QueryError: The semiring does not suit the model.
        TooLarge: All messages together do not fit. They are never sliced, simplified or sent to a cluster.

    >>> from bucketwise import example
    >>> buckets = eliminate(example("smoking"), "max-product", evidence={"XRay": "yes", "Dyspnoea": "yes"})
    >>> round(buckets.value, 5), buckets.assignment()
    (0.01539, {'Smoking': 'yes', 'Cancer': 'yes', 'Bronchitis': 'yes'})
    """
    require(model, KINDS, "a Bayesian, Markov, cost or constraint network")
    ring, settings = semirings.semiring_of(semiring), resolve_options(model, options)
    refuse_client(settings, "eliminate keeps every message")
    kept, outer = model.indices(keep), None if maximize is None else model.indices(maximize)
    if kept and outer is not None:
        raise QueryError("give either variables to keep or variables to maximize, not both")
    if isinstance(model, ConstraintNetwork) and model.is_projected and ring.add(ring.one, ring.one) != ring.one:
        raise QueryError(
            f"{ring.name} would take in every solution, but this network shows only some variables; use count, "
            "or build the network without `shown`"
        )
    given = pieces(evidence)
    if isinstance(model, BayesianNetwork):
        check_empty_rows(model, build_problem(model, given, Question(inner=MAX)), settings)
    return compiled(model, ring, given, settings, kept, outer)


def compiled(
    model: Any,
    ring: Semiring,
    evidence: Evidence,
    settings: Settings,
    kept: Scope = (),
    maximize: Scope | None = None,
) -> Buckets:
    outer = maximize or ()
    terms, states = _terms(model, ring, evidence, kept, outer)
    ring = _exact(ring, terms.tables, maximize is not None)
    question = Question(
        messages.KERNELS.get(ring, SUM),
        outer,
        keep=kept,
        messages=True,
        on_arrays=None if ring in messages.KERNELS else ring,
    )
    problem = Problem(terms, Findings(len(terms.sizes), states), question, model.names)
    chosen = plan(problem, settings)
    model.factor_graph.memo["eliminated"] = terms.structure  # which owns the plan
    reduced, tree = chosen.reduced, chosen.buckets
    assert tree is not None

    sources = _elements(ring, [*terms.tables, *(table > 0 for table in reduced.added)], isinstance(model, CostNetwork))
    value, result, *sent = messages.run(problem, chosen, sources, ring, settings)
    originals = [arrays.loaded(*each, states) for each in zip(sources, reduced.scopes, tree.scopes, strict=False)]
    own, last = len(model.variables), frozenset(v for v, level in enumerate(reduced.levels) if level == OUTER)
    return Buckets(
        ring,
        chosen.forecast,
        tree,
        (*model.variables, *_auxiliaries(model, terms.sizes[own:])),
        [*originals, *sent, result, value],
        kept,
        tuple(v for v in (range(own) if maximize is None else outer) if v not in states),
        None if maximize is None else last,
        maximize is None and len(terms.determined) < len(terms.sizes) - own,
        model.upper_bound if isinstance(model, CostNetwork) and ring.add is np.minimum and not outer else math.inf,
    )


def _terms(
    model: Any, ring: Semiring, evidence: Evidence, kept: Scope, outer: Scope
) -> tuple[FactorGraph, dict[int, int]]:
    """The model's functions and then the evidence's, with constraints as Boolean tables, and the observed states."""
    multiplies = ring.multiply in (np.multiply, np.logical_and)
    if isinstance(model, CostNetwork):
        if multiplies:
            raise QueryError(f"costs add up, and {ring.name} does not add them; try min-sum")
        base = model.terms
    elif isinstance(model, ConstraintNetwork):
        weights = () if ring.multiply is np.logical_and else model.weights
        scopes = [*model.factor_graph.scopes, *(model.indices(factor.names) for factor in weights)]
        tables = [*(np.asarray(t > 0) for t in model.factor_graph.tables), *(factor.values for factor in weights)]
        base = replace(model.factor_graph, scopes=scopes, tables=tables, clauses=None, memo={})
    else:
        base = model.factor_graph
        # The links of a noisy node must be summed, and those of any chain must be multiplied.
        exact = len(base.determined) == len(base.sizes) - len(model.variables) or ring is SUM_PRODUCT
        if len(base.sizes) > len(model.variables) and not (multiplies and exact):
            base = MarkovNetwork(
                [Factor.wrap(f.variables, f.values) for f in model.factors], model.variables
            ).factor_graph

    # A likelihood is a weight, which means nothing where functions are not multiplied.
    weighs = not isinstance(model, CostNetwork) and ring.multiply is not np.add
    findings = (resolve if weighs else hard_findings)(model, evidence, len(base.sizes), outer)
    for variable in findings.states.keys() & set(kept):
        findings.multiply((variable,), np.arange(base.sizes[variable]) == findings.states.pop(variable))
    tables = [np.asarray(table > 0) if np.isin(table, (0, 1)).all() else table for table in findings.tables]
    sizes = [*base.sizes, *findings.auxiliary_sizes]
    determined = base.determined.union(range(len(base.sizes), len(sizes)))
    return FactorGraph(
        sizes, [*base.scopes, *findings.scopes], [*base.tables, *tables], {}, determined, base.rules
    ), findings.states


def _exact(ring: Semiring, tables: Sequence[Table], maximizes: bool) -> Semiring:
    """The semiring, moved to the array executor where the kernels would not give its answer."""
    if ring.multiply is np.add and ring.dtype is float and ring.name in (MIN_SUM.name, MAX_SUM.name):
        if reach(tables) >= 2**messages.EXACT_BITS and all_whole(tables):
            return replace(ring, lift=semirings.exact, dtype=object)
    elif ring is COUNTING and any(table.max() >= 2**messages.EXACT_BITS for table in tables):
        return ring.on_arrays()
    return ring.on_arrays() if maximizes and ring in (COUNTING, MIN_SUM) else ring


def _elements(ring: Semiring, tables: Sequence[Table], costs: bool) -> list[Table]:
    def lifted(table: Table) -> Table:
        if not costs or (allowed := np.asarray(table != math.inf)).all():
            return ring.elements(table)
        elements = ring.elements(allowed).copy()
        elements[allowed] = ring.elements(table[allowed])
        return elements

    by_identity = {key: lifted(table) for key, table in {id(table): table for table in tables}.items()}
    return [by_identity[id(table)] for table in tables]


def _auxiliaries(model: Model, sizes: Sequence[int]) -> list[Variable]:
    prefix = "~"
    while sizes and any(name.startswith(prefix) for name in model.names):
        prefix += "~"
    return [Variable(f"{prefix}{number}", size) for number, size in enumerate(sizes, 1)]
