"""Models to and from pyAgrum, which is imported only when it is needed."""

from __future__ import annotations

import json
import math
import re
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from bucketwise.algebra.factors import Factor
from bucketwise.algebra.quantities import with_open_ends
from bucketwise.algebra.variables import Variable
from bucketwise.errors import ModelError
from bucketwise.formats.bridges.libraries import library
from bucketwise.formats.parsing.draft import Origin, variable_of, with_entries, without_remembered
from bucketwise.formats.private import PRIVATE, decoded, encoded
from bucketwise.formats.rules import gathered, spelled_out
from bucketwise.formats.writing import entries_of, model_entries, nodes_of, with_every_variable, with_literal_arcs
from bucketwise.models.base import Model
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.networks import BayesianNetwork, MarkovNetwork

LIBRARY = "pyAgrum"
OPEN_ENDS = re.compile(r"\(([^;]*);(?:.*;)?([^;]*)\)")


def from_pyagrum(model: Any) -> BayesianNetwork | MarkovNetwork | InfluenceDiagram:
    """A model of pyAgrum as one of bucketwise.

    Labels stay as pyAgrum spells them. A discretized variable brings its edges, of which the outer ones are infinite if
    it is empirical. A numerical one brings its values, and a description becomes the title. pyAgrum takes a diagram's
    arcs literally, so its recall is left unstated: it is answered where perfect and limited recall agree, and
    otherwise needs `with_recall`.

    Args:
        model: A `BayesNet`, `MarkovRandomField` or `InfluenceDiagram`.

    Raises:
        ModelError: It is none of these, or its tables are not valid.

    >>> from_pyagrum(pyagrum.fastBN("Rain[0,5,20.5]->Flood{no|yes}")).variable("Rain").edges  # doctest: +SKIP
    (0.0, 5.0, 20.5)
    """
    gum = library("pyagrum")
    if not isinstance(model, gum.BayesNet | gum.MarkovRandomField | gum.InfluenceDiagram):
        raise ModelError(f"expected a BayesNet, MarkovRandomField or InfluenceDiagram, not {type(model).__name__}")
    properties = {key: model.property(key) for key in model.properties()} if hasattr(model, "properties") else {}
    name, own = properties.pop("name", ""), decoded(properties.pop(PRIVATE, ""))
    nodes, entries = {}, {}
    for node in sorted(model.nodes()):
        theirs = model.variable(node)
        private = entries[theirs.name()] = decoded(properties.pop(f"{PRIVATE} {theirs.name()}", ""))
        if theirs.description() not in ("", theirs.name()):
            private["title"] = theirs.description()
        nodes[node] = _variable(gum, theirs, private)
    origin = Origin(LIBRARY, "", json.dumps(properties).encode(), tuple(properties)) if properties else None
    return gathered(with_entries(_model(gum, model, nodes, name, own), entries, own, origin))


def _variable(gum: Any, theirs: Any, private: dict[str, Any]) -> Variable:
    name, labels, kind = theirs.name(), theirs.labels(), theirs.varType()
    if kind == gum.VarType_LABELIZED:
        return variable_of(name, labels, None, private)
    if kind == gum.VarType_DISCRETIZED:
        edges = with_open_ends(theirs.asDiscretizedVar().ticks(), labels)
        return Variable(name, None if private.get("spelled") else labels, edges=edges)
    return Variable(name, labels, values=map(theirs.numerical, range(len(labels))))


def _model(
    gum: Any, model: Any, nodes: dict[int, Variable], name: str, own: dict[str, Any]
) -> BayesianNetwork | MarkovNetwork | InfluenceDiagram:
    variables = {variable.name: variable for variable in nodes.values()}

    def factor(tensor: Any, first_last: bool = True) -> Factor:
        # pyAgrum lists a tensor's variables fastest first, and the child or the utility is the first.
        scope = [variables[tensor.variable(axis).name()] for axis in reversed(range(tensor.nbrDim()))]
        table = Factor(scope, tensor.toarray().ravel())
        return table.transpose([*scope[-2::-1], scope[-1]] if first_last else scope[::-1])

    if isinstance(model, gum.BayesNet):
        return BayesianNetwork([factor(model.cpt(node)) for node in nodes], name)
    if isinstance(model, gum.MarkovRandomField):
        scopes = sorted(model.factors(), key=sorted)
        return MarkovNetwork([factor(model.factor(scope), first_last=False) for scope in scopes], nodes.values(), name)
    diagram = InfluenceDiagram(
        [factor(model.cpt(node)) for node in nodes if model.isChanceNode(node)],
        {
            variable: [nodes[parent] for parent in sorted(model.parents(node))]
            for node, variable in nodes.items()
            if model.isDecisionNode(node)
        },
        {v.name: factor(model.utility(node)).sum_out(v) for node, v in nodes.items() if model.isUtilityNode(node)},
        variables=[variable for node, variable in nodes.items() if not model.isUtilityNode(node)],
        name=name,
        recall=own.get("recall", "unstated"),
    )
    return without_remembered(diagram, own.get("remembered"))


def to_pyagrum(model: Model) -> Any:
    """A model as a `BayesNet`, `MarkovRandomField` or `InfluenceDiagram` of pyAgrum.

    Titles become descriptions. A variable whose labels only spell its intervals or its values becomes a discretized
    or a numerical one. All other annotations travel in the model's properties, for `from_pyagrum` to read back.
    pyAgrum takes a diagram's arcs literally, so where perfect recall matters the arcs that it implies are added.

    Raises:
        ModelError: pyAgrum cannot hold this kind of model.

    >>> to_pyagrum(example("smoking")).size()  # doctest: +SKIP
    5
    """
    gum = library("pyagrum")
    model, reading = with_literal_arcs(spelled_out(model, "pyAgrum", lambda rule: rule.can_be_tabulated))
    try:
        result = _undirected(gum, model) if isinstance(model, MarkovNetwork) else _directed(gum, model)
    except gum.GumException as error:
        raise ModelError(f"pyAgrum cannot hold this model: {error}") from None
    origin = model.notes.origin
    properties = json.loads(origin.data) if origin and origin.format == LIBRARY else {}
    properties |= {"name": getattr(model, "name", ""), PRIVATE: encoded(model_entries(model) | reading)}
    rules = dict(model.notes.rules)
    for name, annotation in model.annotations.items():
        variable = model.variable(name) if name in model.positions else None
        entries = entries_of(variable, annotation, model.notes.findings.get(name), rules.get(name))
        if annotation.title != name:
            entries.pop("title", None)
        if variable and (theirs := result.variable(name)).varType() != gum.VarType_LABELIZED:
            entries.pop("edges" if variable.edges else "values")
            entries |= {"spelled": True} if theirs.labels() != variable.states else {}
        properties[f"{PRIVATE} {name}"] = encoded(entries)
    for key, value in properties.items():
        if value:
            result.setProperty(key, value)
    return result


def _their_variable(gum: Any, model: Model, name: str) -> Any:
    """pyAgrum's numeric variables make their own labels, so they serve only where no label is lost."""
    description = model.annotations[name].title or name
    if name not in model.positions:
        return gum.LabelizedVariable(name, description, ["0"])
    variable = model.variable(name)
    numbers = variable.edges or variable.values or ()
    if variable.edges and (ends := OPEN_ENDS.fullmatch(" ".join(variable.states))):
        with suppress(ValueError):  # pyAgrum shows the nominal ends of its open intervals in their labels
            numbers = (float(ends[1]), *numbers[1:-1], float(ends[2]))
    if numbers and all(low < high for low, high in pairwise(numbers)) and all(map(math.isfinite, numbers)):
        if variable.edges:
            theirs = gum.DiscretizedVariable(name, description, list(numbers))
            if theirs.labels() != variable.states and variable.states[0].startswith("("):
                theirs.setEmpirical(True)
        elif (
            numbers[0].is_integer()
            and abs(numbers[0]) < 1e9
            and numbers == tuple(numbers[0] + n for n in range(len(numbers)))
        ):
            theirs = gum.RangeVariable(name, description, int(numbers[0]), int(numbers[-1]))
        else:
            theirs = gum.NumericalDiscreteVariable(name, description, list(numbers))
        if theirs.labels() == variable.states or (variable.edges and variable.has_default_labels):
            return theirs
    return gum.LabelizedVariable(name, description, list(variable.states))


def _directed(gum: Any, model: Model) -> Any:
    nodes = nodes_of(model, LIBRARY)
    if isinstance(model, InfluenceDiagram):
        result = gum.InfluenceDiagram()
        add = {"chance": result.addChanceNode, "decision": result.addDecisionNode, "utility": result.addUtilityNode}
    else:
        result = gum.BayesNet(getattr(model, "name", ""))
        add = {"chance": result.add}
    for node in nodes:
        add[node.kind](_their_variable(gum, model, node.name))
    for node in nodes:
        for parent in node.parents:
            result.addArc(parent, node.name)
        if node.table is not None:
            _fill(result.cpt(node.name) if node.kind == "chance" else result.utility(node.name), node.table)
    return result


def _undirected(gum: Any, model: MarkovNetwork) -> Any:
    result = gum.MarkovRandomField(model.name)
    for variable in model.variables:
        result.add(_their_variable(gum, model, variable.name))
    # pyAgrum keeps one factor for each scope.
    products: dict[frozenset[str], Factor] = {}
    for factor in with_every_variable(model, "pyAgrum"):
        scope = frozenset(factor.names)
        try:
            with np.errstate(over="raise", under="raise"):
                products[scope] = products[scope] * factor if scope in products else factor
        except FloatingPointError:
            names = ", ".join(factor.names)
            raise ModelError(
                f"pyAgrum needs one factor over ({names}), and the product does not fit a double"
            ) from None
    for factor in products.values():
        result.addFactor(list(factor.names))
        _fill(result.factor(set(factor.names)), factor)
    return result


def _fill(tensor: Any, table: Factor) -> None:
    names = [tensor.variable(axis).name() for axis in reversed(range(tensor.nbrDim()))]
    tensor.fillWith(table.transpose([name for name in names if name in table.names]).values.ravel().tolist())
