"""Models to and from pgmpy, which is imported only when it is needed."""

from __future__ import annotations

from typing import Any

import numpy as np

from bucketwise.algebra.factors import Factor
from bucketwise.algebra.variables import Variable
from bucketwise.errors import ModelError
from bucketwise.formats.bridges.libraries import library
from bucketwise.formats.parsing.draft import variable_of, with_entries
from bucketwise.formats.parsing.scanner import point
from bucketwise.formats.rules import gathered, spelled_out
from bucketwise.formats.steps import in_equal_steps
from bucketwise.formats.writing import cannot_hold, entries_of, model_entries, with_every_variable
from bucketwise.models.base import Model
from bucketwise.models.dynamic import DynamicNetwork, lagged
from bucketwise.models.networks import BayesianNetwork, MarkovNetwork, Network


def from_pgmpy(model: Any) -> Network | DynamicNetwork:
    """A model of pgmpy as one of bucketwise. Names and states become text.

    Node attributes that are named like the fields of an `Annotation`, or "edges" or "values", come along.

    Args:
        model: A `DiscreteBayesianNetwork`, `DynamicBayesianNetwork`, `DiscreteMarkovNetwork` or `FactorGraph`.

    Raises:
        ModelError: It is none of these, a variable has no table, or the tables disagree with each other or the arcs.

    >>> from_pgmpy(to_pgmpy(example("smoking"))) == example("smoking")  # doctest: +SKIP
    True
    """
    kinds = {kind.__name__ for kind in type(model).__mro__ if kind.__module__.startswith("pgmpy.")}
    is_dynamic = "DynamicBayesianNetwork" in kinds
    directed = is_dynamic or bool(kinds & {"DiscreteBayesianNetwork", "BayesianNetwork"})
    if not directed and not kinds & {"DiscreteMarkovNetwork", "MarkovNetwork", "FactorGraph"}:
        raise ModelError(f"expected a discrete Bayesian or Markov network of pgmpy, not {type(model).__name__}")
    tables = model.cpds if directed else model.get_factors()
    for table in tables:
        if not hasattr(table, "state_names"):
            raise ModelError(f"a {type(table).__name__} is not a discrete table, and is not supported")
    if is_dynamic:
        return _from_dynamic(model, tables)
    # A child's own table gives the order of its states.
    owned = [(table.variable, table) for table in tables] if directed else []
    variables: dict[Any, Variable] = {}
    entries = {str(node): _entries(attributes) for node, attributes in model.nodes(data=True)}
    for node, table in [*owned, *((member, each) for each in tables for member in each.variables)]:
        if node not in variables:
            variables[node] = variable_of(str(node), table.state_names[node], None, entries.get(str(node)))
    nodes = list(variables) if "FactorGraph" in kinds else list(model.nodes)
    by_child = dict(owned)
    for node in nodes:
        if node not in (by_child if directed else variables):
            raise ModelError(f"{node} has no table", variable=str(node))
        if directed and set(by_child[node].variables[1:]) != set(model.predecessors(node)):
            raise ModelError(f"the table of {node} and its arcs name different parents", variable=str(node))
    network: Network
    if directed:
        network = BayesianNetwork([_child_last(_factor(by_child[node], variables)) for node in nodes], model.name)
    else:
        factors = [_factor(table, variables) for table in tables]
        network = MarkovNetwork(factors, [variables[node] for node in nodes], model.name)
    return gathered(with_entries(network, {name: entries.get(name, {}) for name in network.names}, dict(model.graph)))


def _entries(attributes: dict[str, Any]) -> dict[str, Any]:
    """pgmpy's readers leave a position as its text."""
    position = attributes.get("position")
    return {**attributes, "position": point(position)} if isinstance(position, str) else dict(attributes)


def _child_last(table: Factor) -> Factor:
    return table.transpose([*table.names[1:], table.names[0]])


def _factor(table: Any, variables: dict[Any, Variable], by_position: bool = False) -> Factor:
    """Each pgmpy table has its own list of a variable's states, so they are matched by label."""
    values = np.asarray(table.values, dtype=float)
    for axis, node in enumerate(table.variables):
        own, variable = Variable(node, table.state_names[node]), variables[node]
        if set(own.states) == set(variable.states):
            values = values.take([own.positions[state] for state in variable.states], axis)
        elif not (by_position and _is_unnamed(table, node) and own.size == variable.size):
            raise ModelError(f"two tables give {node} different states", variable=variable.name)
    return Factor([variables[node] for node in table.variables], values)


def _is_unnamed(table: Any, node: Any) -> bool:
    """pgmpy drops the labels of a table that it copies from one step to the other."""
    return list(table.state_names[node]) == list(range(len(table.state_names[node])))


def _from_dynamic(model: Any, tables: list[Any]) -> DynamicNetwork:
    """pgmpy's nodes are (name, 0) and (name, 1). A variable with a table in only one of the two has it in both."""
    entries = {str(node[0]): _entries(attributes) for node, attributes in model.nodes(data=True) if node[1] == 0}
    variables: dict[str, Variable] = {}
    uses = [*((table.variable, table) for table in tables), *((node, t) for t in tables for node in t.variables)]
    for node, table in sorted(uses, key=lambda use: _is_unnamed(use[1], use[0])):
        if (name := str(node[0])) not in variables:
            variables[name] = variable_of(name, table.state_names[node], None, entries.get(name))
    steps: tuple[dict[str, Factor], ...] = ({}, {})
    for table in tables:
        child, step = str(table.variable[0]), table.variable[1]
        if any(not 0 <= node[1] <= step <= 1 for node in table.variables):
            raise ModelError(f"the table of {child} is not over the steps 0 and 1, with its child in the later one")
        arcs = {(parent[0], parent[1]) for parent, head in model.edges if (str(head[0]), head[1]) == (child, step)}
        if arcs != {(node[0], node[1]) for node in table.variables[1:]}:
            raise ModelError(f"the table of {child} in step {step} and its arcs name different parents", variable=child)
        scope = {n: variables[str(n[0])] if n[1] == step else lagged(variables[str(n[0])]) for n in table.variables}
        steps[step][child] = _child_last(_factor(table, scope, by_position=True))
    first = []
    looks_back = {str(head[0]) for parent, head in model.edges if parent[1] != head[1]}
    for name in dict.fromkeys(str(node[0]) for node in model.nodes):
        for step in (0, 1):
            if name not in steps[step] and (name in looks_back or name not in steps[1 - step]):
                raise ModelError(f"{name} has no table in step {step}", variable=name)
        first.append(steps[0][name] if name in steps[0] else steps[1][name])
    network = with_entries(BayesianNetwork(first, model.name), entries, dict(model.graph))
    transitions = [table for name, table in steps[1].items() if table != network.table(name)]
    return gathered(DynamicNetwork(network, transitions, steps=model.graph.get("steps")).with_notes(network.notes))


def to_pgmpy(model: Model) -> Any:
    """A model as a `DiscreteBayesianNetwork`, `DynamicBayesianNetwork` or `DiscreteMarkovNetwork` of pgmpy.

    Annotations, edges, values and stored findings become attributes of its nodes, which `from_pgmpy` reads back.

    Raises:
        ModelError: pgmpy cannot hold this kind of model, such as a diagram, or a dynamic network that has static
            variables or looks more than one step back.

    >>> to_pgmpy(example("smoking")).check_model()  # doctest: +SKIP
    True
    """
    if not isinstance(model, BayesianNetwork | MarkovNetwork | DynamicNetwork):
        raise cannot_hold("pgmpy", model)
    model = spelled_out(model, "pgmpy", lambda rule: rule.can_be_tabulated)
    models, discrete = library("pgmpy.models"), library("pgmpy.factors.discrete")
    if isinstance(model, DynamicNetwork):
        result = _to_dynamic(model, models.DynamicBayesianNetwork(), discrete)
    elif isinstance(model, BayesianNetwork):
        result = models.DiscreteBayesianNetwork()
        result.add_nodes_from(model.names)
        # pgmpy's own methods search the whole network for each arc and each table. This one is known to be valid.
        library("networkx").DiGraph.add_edges_from(result, model.arcs)
        result.cpds += [_cpd(discrete, factor, list(factor.names)) for factor in model.factors]
    else:
        result = models.DiscreteMarkovNetwork()
        result.add_nodes_from(model.names)
        for factor in with_every_variable(model, "pgmpy"):
            names, states = list(factor.names), {variable.name: list(variable.states) for variable in factor.variables}
            result.add_edges_from([(one, other) for at, one in enumerate(names) for other in names[:at]])
            result.factors.append(discrete.DiscreteFactor(names, factor.values.shape, factor.values.copy(), states))
    result.name = model.name
    result.graph.update(model_entries(model))
    annotations, findings, rules = model.annotations, model.findings, dict(model.notes.rules)
    for node, attributes in result.nodes(data=True):
        name = node[0] if isinstance(model, DynamicNetwork) else node
        attributes.update(entries_of(model.variable(name), annotations[name], findings.get(name), rules.get(name)))
    return result


def _cpd(discrete: Any, table: Factor, nodes: list[Any]) -> Any:
    shape = table.values.shape
    states = {node: list(variable.states) for node, variable in zip(nodes, table.variables, strict=True)}
    columns = table.values.reshape(-1, shape[-1]).T.copy()
    return discrete.TabularCPD(nodes[-1], shape[-1], columns, nodes[:-1], shape[:-1], states)


def _to_dynamic(model: DynamicNetwork, result: Any, discrete: Any) -> Any:
    if model.static or model.order > 1:
        raise cannot_hold("pgmpy", model, ", which has static variables or looks several steps back; unroll it first")
    first, _, transitions = in_equal_steps(model, "pgmpy")
    result.add_nodes_from(model.names)
    result.graph["steps"] = model.steps
    cpds = []
    for name, table in zip(first.names, first.factors, strict=True):
        within = table.names[:-1]
        _, earlier, later = transitions[name][0] if name in transitions else (0, (), None)
        parents = [*((parent, 1) for parent in within), *((parent, 0) for parent in earlier)]
        result.add_edges_from([((parent, 0), (name, 0)) for parent in within])
        result.add_edges_from([((parent, 0), (name, 1)) for parent in earlier])
        cpds.append(_cpd(discrete, table, [(each, 0) for each in table.names]))
        if within or earlier or first.children(name):  # otherwise pgmpy has no node for it in step 1
            cpds.append(_cpd(discrete, table if later is None else later, [*parents, (name, 1)]))
    result.add_cpds(*cpds)
    return result
