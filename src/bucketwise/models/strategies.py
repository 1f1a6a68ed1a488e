"""A user's own policies, and the diagram in which they take the decisions."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from math import prod
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from bucketwise.algebra.factors import Factor
from bucketwise.algebra.names import listing, matches
from bucketwise.algebra.variables import Name, Variable, name_of
from bucketwise.errors import QueryError, TooLarge
from bucketwise.models.chains import one_hot
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.networks import BayesianNetwork

if TYPE_CHECKING:
    from bucketwise.models.dynamic_diagrams import DynamicDiagram

# For each decision: an option, a list of rules, a table with axes (*observed, decision), or a policy from `meu`.
Strategy: TypeAlias = Mapping[Any, Any]

RULE_FORM = '{"when": {variable: state, ...}, "choose": option}'
MOST_ENTRIES = 1 << 28  # of the table that a list of rules stands for


def diagram_following(diagram: InfluenceDiagram, strategy: Strategy, fixed: Collection[str] = ()) -> InfluenceDiagram:
    """The diagram with a chance variable for each decision. A row of zeros marks what a policy does not cover.

    The `fixed` decisions are left to the evidence.
    """
    tables = [*diagram.factors, *_tables(diagram, strategy, fixed)]
    return InfluenceDiagram(tables, (), diagram.utilities, variables=diagram.variables)


def network_following(diagram: InfluenceDiagram, strategy: Strategy, fixed: Collection[str] = ()) -> BayesianNetwork:
    """The same without the utilities, and with the diagram's annotations. Its variables keep their numbers."""
    tables = {table.variables[-1].name: table for table in (*diagram.factors, *_tables(diagram, strategy, fixed))}
    names = dict.fromkeys([*diagram.names, *tables])  # the nodes of a policy graph come last
    return BayesianNetwork([tables[name] for name in names], diagram.name).with_annotations_of(diagram)


def network_at_random(diagram: InfluenceDiagram) -> BayesianNetwork:
    """The network in which each decision draws its option, so that all can occur that can under some strategy."""
    return network_following(diagram, {}, [decision.name for decision in diagram.decisions])


def _tables(diagram: InfluenceDiagram, strategy: Strategy, fixed: Collection[str]) -> list[Factor]:
    if not isinstance(strategy, Mapping):
        raise QueryError(f"the policies must map each decision to its policy, not be a {type(strategy).__name__}")
    if (process := diagram._process) and process.dynamic:
        strategy = _at_each_step(process.dynamic, process.steps, strategy)
    given = dict(zip(diagram.indices(list(strategy)), strategy.values(), strict=True))
    for number in given:
        if not diagram.is_decision(diagram.names[number]):
            raise QueryError(f"{diagram.names[number]} is a chance variable, and takes no policy")
    tables, missing, node = [], [], None
    for decision in (diagram.variable(name) for name in diagram.causal_order if diagram.is_decision(name)):
        number = diagram.positions[decision.name]
        if decision.name in fixed or (decision.size == 1 and number not in given):
            tables.append(Factor([decision], np.full(decision.size, 1 / decision.size)))
        elif number not in given:
            missing.append(decision.name)
        elif isinstance(policy := _plain(given[number]), Factor):
            tables.append(_relabelled(diagram, decision, policy))
        else:
            tables += (own := _tabulated(diagram, decision, policy, node))
            node = own[1].variables[-1] if own[1:] else node
    if missing:
        raise QueryError(f"there is no policy for {listing(missing)}; give one for each decision")
    return tables


def _plain(policy: Any) -> Factor | list[Any]:
    """A table, or a list of rules."""
    if hasattr(policy, "listing"):
        policy = shown.rules if (shown := policy.listing()).is_graph else policy.to_factor()
    if isinstance(policy, Factor):
        return policy
    if isinstance(policy, str) or not isinstance(policy, Iterable):
        return [{"choose": policy}]
    return [policy] if isinstance(policy, Mapping) else list(policy)


def _at_each_step(dynamic: DynamicDiagram, steps: int, strategy: Strategy) -> Strategy:
    """A policy for a repeating decision, in the names of one step, serves each step that has none of its own."""

    def moved(policy: Factor | list[Any], step: int) -> Any:
        if isinstance(policy, Factor):
            names = (dynamic.named_at(name, step) or name for name in policy.names)
            return Factor.wrap(tuple(map(Variable.renamed, policy.variables, names)), policy.values)
        rules = []
        for rule in policy:
            if isinstance(rule, Mapping) and isinstance(when := rule.get("when"), Mapping):
                rule = {**rule, "when": {dynamic.named_at(name_of(name), step): when[name] for name in when}}
                if None in rule["when"]:
                    continue
            rules.append(rule)
        return rules

    repeating = [dynamic.names[number] for number in dynamic.repeating]
    own, shared = dict[str, Any](), dict[str, Any]()
    for key, policy in strategy.items():
        if len(found := matches(name_of(key), repeating)) == 1:
            plain = _plain(policy)
            shared |= {f"{repeating[found[0]]}@{step}": moved(plain, step) for step in range(steps)}
        else:
            own[name_of(key)] = policy
    return shared | own


def _observed(diagram: InfluenceDiagram, decision: Variable, name: Name) -> Variable:
    variable = diagram.variable(name)
    if variable.name in diagram.parents(decision):
        return variable
    if diagram.recall == "limited":
        arcs = diagram.parents(decision)
        raise QueryError(
            f"the policy for {decision.name} looks at {variable.name}, but with limited recall {decision.name} sees "
            + (f"only {listing(arcs)}" if arcs else "nothing")
        )
    if diagram.stages[variable.name] >= diagram.stages[decision.name]:
        raise QueryError(f"the policy for {decision.name} looks at {variable.name}, which is not known by then")
    return variable


def _relabelled(diagram: InfluenceDiagram, decision: Variable, table: Factor) -> Factor:
    """The table over the diagram's own variables, with states matched by label."""
    if not table.variables or diagram.variable(table.variables[-1]) != decision:
        raise QueryError(f"the last axis of the policy for {decision.name} must be {decision.name}")
    scope = (*(_observed(diagram, decision, variable) for variable in table.variables[:-1]), decision)
    if scope == table.variables:
        return table
    places = [list(map(own.index, theirs.states)) for own, theirs in zip(scope, table.variables, strict=True)]
    values = np.zeros([variable.size for variable in scope])
    values[np.ix_(*places)] = table.values
    return Factor.wrap(scope, values)


def _tabulated(
    diagram: InfluenceDiagram, decision: Variable, rules: list[Any], before: Variable | None
) -> list[Factor]:
    """The first rule that matches a row decides it. Rules with a "node" get a second table, for a variable of those.

    `before` is the latest such variable, which a rule looks at as "after".
    """
    parsed = [_rule(diagram, decision, rule, before) for rule in rules]
    if not any(all(when.values()) for when, _ in parsed):
        raise QueryError(f"the policy for {decision.name} has no rule that can apply; a rule is {RULE_FORM}")
    observed = list(dict.fromkeys(variable for when, _ in parsed for variable in when))
    shape = [variable.size for variable in (*observed, decision)]
    if prod(shape) > MOST_ENTRIES:
        raise TooLarge(
            f"the rules for {decision.name} look at {len(observed)} variables, and make a table of more than "
            f"{MOST_ENTRIES:,} entries, which is the limit"
        )
    matched = np.full(shape[:-1], -1)
    for number, (when, _) in reversed(list(enumerate(parsed))):
        matched[np.ix_(*(when.get(variable, range(variable.size)) for variable in observed))] = number
    tables = [
        Factor.wrap((*observed, decision), one_hot(np.array([*(o for _, o in parsed), -1])[matched], decision.size))
    ]
    if any("node" in rule for rule in rules):
        labels = [str(rule.get("node", 0)) for rule in rules]
        node = Variable(f"{decision.name} node", list(dict.fromkeys(labels)))
        tables.append(Factor.wrap((*observed, node), one_hot(np.array([*map(node.index, labels)])[matched], node.size)))
    return tables


def _rule(
    diagram: InfluenceDiagram, decision: Variable, rule: Any, before: Variable | None
) -> tuple[dict[Variable, list[int]], int]:
    # The keys "best" and "utilities" let the rows of a saved policy serve as rules.
    if not (
        isinstance(rule, Mapping)
        and "choose" in rule
        and rule.keys() <= {"when", "choose", "after", "node", "best", "utilities"}
        and isinstance(rule.get("when", {}), Mapping)
    ):
        raise QueryError(f"a rule for {decision.name} must have the form {RULE_FORM}, not {rule!r:.80}")
    when = {}
    if "after" in rule:
        if before is None:
            raise QueryError(f'a rule for {decision.name} comes "after" a node, but no earlier policy has a "node"')
        when[before] = [before.positions[str(rule["after"])]] if str(rule["after"]) in before.positions else []
    for name, states in rule.get("when", {}).items():
        variable = _observed(diagram, decision, name)
        listed = [states] if isinstance(states, str | Mapping) or not isinstance(states, Iterable) else states
        when[variable] = list(map(variable.index, listed))
    return when, decision.index(rule["choose"])
