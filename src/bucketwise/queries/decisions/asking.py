"""Asking the engine about a diagram: stating the problem under some evidence, and checking that it has an answer."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import NamedTuple

import numpy as np

from bucketwise.algebra.factors import Factor
from bucketwise.algebra.variables import Variable
from bucketwise.decisions.problem import NEUTRAL_RATIO, START, DecisionProblem
from bucketwise.decisions.strategies import recalled
from bucketwise.engine.options import Settings
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.engine.problems.rules import shaped
from bucketwise.errors import QueryError
from bucketwise.models.base import scopes_of
from bucketwise.models.chains import distinct
from bucketwise.models.diagrams import Decision, InfluenceDiagram, Utility
from bucketwise.models.editing import taken
from bucketwise.models.evidence import Evidence, Findings, resolve
from bucketwise.models.factor_graph import FactorGraph, Scope
from bucketwise.models.timing import open_order, open_pair
from bucketwise.queries.common import require
from bucketwise.queries.empty_rows import check_empty_rows, filled_rows


class Stated(NamedTuple):
    """A problem, and the diagram that gives its numbers their names."""

    diagram: InfluenceDiagram  # without the options that the evidence rules out
    problem: DecisionProblem


def require_diagram(model: object) -> None:
    require(model, InfluenceDiagram, "an influence diagram")


def build_problem(
    diagram: InfluenceDiagram, evidence: Evidence, policies: bool = True, risk_tolerance: float | None = None
) -> Stated:
    """Evidence is known from the start. On a decision it fixes the option, or limits the options to a list."""
    require_diagram(diagram)
    findings = resolve(diagram, evidence, len(diagram.factor_graph.sizes))
    if findings.scopes:
        diagram, findings = _restricted(diagram, findings)
    if diagram.has_open_order:
        diagram = _in_some_order(diagram, findings)
    problem = _without_evidence(diagram)
    if findings.states or findings.scopes or not policies or risk_tolerance is not None:
        tolerance = _tolerance(diagram, risk_tolerance)
        decisions, seen, arcs = problem.decisions, problem.seen, problem.arcs
        if arcs or not findings.states.keys().isdisjoint(decisions):
            decisions, seen, arcs = _timing(diagram, findings.states)
        problem = replace(
            problem,
            findings=findings,
            decisions=decisions,
            seen=seen,
            arcs=arcs,
            policies=policies,
            risk_tolerance=tolerance,
        )
        _check_evidence(problem)
    return Stated(diagram, problem)


def _in_some_order(diagram: InfluenceDiagram, findings: Findings) -> InfluenceDiagram:
    """Findings can make the order of decisions immaterial, and a constraint can make it matter."""
    names = diagram.names
    tied = [names[number] for scope in findings.scopes if len(scope) > 1 for number in scope if number < len(names)]
    if pair := open_pair(diagram, {names[number] for number in findings.states}, [tied]):
        raise open_order(*pair)
    return diagram.with_order(filter(diagram.is_decision, diagram.causal_order)) if open_pair(diagram) else diagram


def _without_evidence(diagram: InfluenceDiagram) -> DecisionProblem:
    if "problem" not in diagram.memo:
        terms, (decisions, seen, arcs) = diagram.utilities, _timing(diagram, ())
        in_full = [term.scaled or (term.factor, 0) for term in terms]
        entries = np.abs(np.concatenate([np.empty(0), *distinct(table.values for table, _ in in_full)], axis=None))
        utility_scopes = scopes_of(diagram, (term.factor for term in terms))
        model = _shaped(filled_rows(diagram.factor_graph)[0] or diagram.factor_graph, utility_scopes)
        diagram.memo["problem"] = DecisionProblem(
            model,
            Findings(len(model.sizes)),
            utility_scopes,
            [term.factor.values for term in terms],
            decisions,
            seen,
            _causal_order(model, map(diagram.positions.__getitem__, diagram.causal_order)),
            diagram.names,
            stake=float(entries[entries > 0].min()) if entries.any() else 0.0,
            arcs=arcs,
            scaled=[(table.values, exponent) for table, exponent in in_full] if any(t.scaled for t in terms) else (),
            utilities_after=tuple([diagram.positions.get(term.after or "", -1) for term in terms]),
        )
    problem: DecisionProblem = diagram.memo["problem"]
    return problem


def _shaped(model: FactorGraph, utilities: Sequence[Scope]) -> FactorGraph:
    """The model with the links of each rule chained in one order, which all stages then share."""
    if not model.rules:
        return model
    every = [*model.scopes, *utilities]
    scopes = shaped(model, model.sizes, every, range(len(every)), [0] * len(model.sizes))
    return replace(model, scopes=scopes[: len(model.scopes)], memo={})


def _causal_order(model: FactorGraph, own: Iterable[int]) -> Scope:
    """The diagram's own causal order, with the running results of each rule straight before its child."""
    results = {}
    for number, rule in model.rules.items():
        before = {model.scopes[table][-1]: model.scopes[table][0] for table in rule.tables[1:]}
        chain = [model.scopes[number][-1]]
        while chain[-1] in before:
            chain.append(before[chain[-1]])
        results[chain[0]] = chain[::-1]
    return tuple([each for variable in own for each in results.get(variable, (variable,))])


def _timing(diagram: InfluenceDiagram, known: Container[int]) -> tuple[Scope, Scope, dict[int, Scope] | None]:
    """The free decisions, the time from which each variable is known, and unless recall is perfect their arcs."""
    sizes = diagram.factor_graph.sizes

    def free(names: Iterable[str]) -> Scope:
        return tuple([n for n in map(diagram.positions.__getitem__, names) if sizes[n] > 1 and n not in known])

    decisions = free(diagram.decision_order)
    if diagram.recall == "perfect":
        return decisions, _seen(diagram, set(decisions)), None
    arcs = {decision: free(diagram.parents(diagram.names[decision])) for decision in decisions}
    limited = diagram.recall == "limited"
    return decisions, recalled(len(sizes), decisions, arcs) if limited else _seen(diagram, set(decisions)), arcs


def _seen(diagram: InfluenceDiagram, free: set[int]) -> Scope:
    """With perfect recall, how many of the free decisions come before each variable is known."""
    seen, time = [len(free)] * len(diagram.factor_graph.sizes), 0
    for block in diagram.blocks:
        for number in map(diagram.positions.__getitem__, block):
            time += number in free
            seen[number] = time
    return tuple(seen)


def _tolerance(diagram: InfluenceDiagram, given: float | None) -> float:
    """Infinity for no aversion to risk, or for too little to show in a double."""
    if given is None:
        return math.inf
    if isinstance(given, bool) or not (isinstance(given, Real) and given > 0):
        raise QueryError(f"the risk tolerance must be a positive number, in the units of the utilities, not {given!r}")
    span = sum(float(term.factor.values.max()) - float(term.factor.values.min()) for term in diagram.utilities)
    return float(given) if given < NEUTRAL_RATIO * span else math.inf


def check_rows(stated: Stated, settings: Settings) -> None:
    """An all-zero row is an error if any strategy reaches it, and so if choosing at random does."""
    diagram, problem = stated
    own = diagram.factor_graph
    if filled_rows(own)[0] is None:
        return
    if "at random" not in own.memo:
        scopes = [*own.scopes, *((diagram.positions[decision.name],) for decision in diagram.decisions)]
        tables = [*own.tables, *(np.ones(own.sizes[v]) / own.sizes[v] for (v,) in scopes[len(own.scopes) :])]
        own.memo["at random"] = FactorGraph(
            own.sizes, scopes, tables, {at: scope[-1] for at, scope in enumerate(scopes)}
        )
    needed = {v for stage in problem.stages() for v in (*stage.hidden, *stage.kept)}
    needed.update(variable for scope in problem.utility_scopes for variable in scope)
    network = Problem(own.memo["at random"], problem.findings, Question(marginals=sorted(needed)), diagram.names)
    check_empty_rows(diagram, network, settings)


def _check_evidence(problem: DecisionProblem) -> None:
    """A strategy could change the probability of such evidence, so no decision could be taken on its own."""
    for table in problem.evidence_tables:
        if (time := problem.last_cause(problem.scopes[table])) == START:
            continue
        decision, scope = problem.names[problem.decisions[time]], problem.source_scopes[table]
        if table in problem.model.children:
            observed = scope[-1]
        else:
            observed = next(v for v in scope if v not in problem.assigned and problem.last_cause([v]) == time)
        if observed == problem.decisions[time]:
            raise QueryError(f"a constraint cannot name the decision {decision}; give it a state or a list of states")
        raise QueryError(
            f"the evidence on {problem.names[observed]} cannot be known yet: it depends on the decision {decision}, "
            f"which is still to be taken. Give the option that was taken for {decision} as evidence too."
        )


def _restricted(diagram: InfluenceDiagram, findings: Findings) -> tuple[InfluenceDiagram, Findings]:
    """Turn lists of options into decisions that have only those."""
    rest = replace(findings, scopes=[], tables=[])
    allowed: dict[str, set[int]] = {}
    for scope, table in zip(findings.scopes, findings.tables, strict=True):
        number = scope[0] if len(scope) == 1 else len(diagram.names)
        if number >= len(diagram.names) or number in findings.states or not diagram.is_decision(diagram.names[number]):
            rest.multiply(scope, table)
            continue
        name = diagram.names[number]
        if len(set(table[table > 0].tolist())) > 1:
            raise QueryError(f"{name} is a decision, and takes no likelihoods; give an option, or a list of options")
        options = set(np.flatnonzero(table).tolist())
        allowed[name] = allowed.get(name, options) & options
    for name, options in list(allowed.items()):
        if not options:
            rest.multiply((), np.zeros(()))
        if len(options) <= 1:
            rest.observe(diagram.positions[name], min(allowed.pop(name), default=0))
    if not allowed:
        return diagram, rest
    kept = {diagram.positions[name]: sorted(options) for name, options in allowed.items()}
    for at, scope in enumerate(rest.scopes):
        for axis, variable in enumerate(scope):
            if variable in kept:
                rest.tables[at] = rest.tables[at].take(kept[variable], axis)
    return _with_options(diagram, {diagram.names[number]: options for number, options in kept.items()}), rest


def _with_options(diagram: InfluenceDiagram, options: Mapping[str, list[int]]) -> InfluenceDiagram:
    variables = {v.name: _with_states(v, options[v.name]) if v.name in options else v for v in diagram.variables}

    def narrowed(table: Factor) -> Factor:
        if options.keys().isdisjoint(table.names):
            return table
        states = [options.get(variable.name, range(variable.size)) for variable in table.variables]
        return taken(table, [variables[name] for name in table.names], states)

    return InfluenceDiagram(
        map(narrowed, diagram.factors),
        [Decision(variables[decision.name], decision.observes) for decision in diagram.decisions],
        [
            Utility(t.name, narrowed(t.factor), t.scaled and (narrowed(t.scaled[0]), t.scaled[1]), t.after)
            for t in diagram.utilities
        ],
        variables=variables.values(),
        recall=diagram.recall,
    )


def _with_states(variable: Variable, kept: list[int]) -> Variable:
    values = None if variable.values is None else [variable.values[at] for at in kept]
    return Variable(variable.name, [variable.states[at] for at in kept], values=values)
