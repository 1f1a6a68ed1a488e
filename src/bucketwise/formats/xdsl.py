"""XDSL, the format of GeNIe and SMILE."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.algebra.names import listing, unused
from bucketwise.algebra.variables import Variable
from bucketwise.errors import ModelError
from bucketwise.formats.parsing.draft import Draft, Kind, Node, Numbers
from bucketwise.formats.parsing.identifiers import identifiers, restored
from bucketwise.formats.parsing.markup import Document, Element
from bucketwise.formats.private import PRIVATE, decoded
from bucketwise.formats.source import Source
from bucketwise.formats.xdsl_annotations import UNNUMBERED_APP, annotate, drawings, property_text
from bucketwise.formats.xdsl_states import SPARE, drop_spare_states, reverse_states
from bucketwise.models.base import Model
from bucketwise.models.diagrams import Decision, InfluenceDiagram
from bucketwise.models.dynamic import Dynamic, DynamicNetwork, lagged
from bucketwise.models.dynamic_diagrams import DynamicDiagram
from bucketwise.models.networks import BayesianNetwork
from bucketwise.models.structured import noisy_max
from bucketwise.models.validation import topological

KINDS: dict[str, Kind] = {
    "cpt": "chance",
    "deterministic": "chance",
    "noisymax": "chance",
    "decision": "decision",
    "utility": "utility",
}
NUMERIC = {"intervals": "edges", "pointvalues": "values"}
SIMPLE = frozenset(["state", "parents", "probabilities", "utilities"])  # all that most nodes hold
TEMPORAL_TYPES = ("plate", "anchor", "terminal", "normal")
ANY_STEPS = "any_steps"  # the private entry with the numslices that was written for a model that has no number of steps
DISCOUNT = "discount"  # the private entry with that of a dynamic diagram
AGRUM_VERSIONS = ((1, 17, 2), (3, 3, 1))  # the first and the last version of aGrUM whose layout has been checked
# Properties, each a JSON list of strings, that keep what XDSL's own elements cannot.
NAMES = "bucketwise_names"  # of a node: its name and its states, where one of them is not an identifier
ORDER = "bucketwise_order"  # of the network: the model's order of the nodes, where a child precedes its parent
RISING = "bucketwise_rising"  # of a noisy-MAX node: the model lists the states from the weakest to the strongest


def read(source: Source) -> Model:
    return read_with_draft(source)[0]


def read_with_draft(source: Source) -> tuple[Model, Draft]:
    document = Document(source.path, source.data)
    root = document.root("smile", "XDSL")
    draft = Draft(document, root.attributes.get("id", ""))
    elements = document.one(root, "nodes").children
    nodes = [element for element in elements if element.tag != "mau"]
    reversed_nodes = {_key(document, element) for element in nodes if _declare(document, draft, element)}
    inverse = has_inverse_strengths(root)
    is_first_fastest = _has_first_parent_fastest(document, root, nodes)
    for element in nodes:
        parents = _words(document, element, "parents")
        _define(document, draft, element, parents[::-1] if is_first_fastest else parents, inverse)
    weights = _apply_weights(document, draft, [element for element in elements if element.tag == "mau"])
    properties = document.optional(root, "properties")
    draft.private = decoded(property_text(properties, PRIVATE))
    is_dynamic = any(element.attributes.get("dynamic") == "plate" for element in nodes)
    transitions, later = _transitions(document, draft, root, nodes, weights)
    annotate(document, draft, root, nodes)
    spare = [element.attributes["id"] for element in nodes if property_text(element, SPARE)]
    transitions = drop_spare_states(draft, spare, transitions)
    reverse_states(draft, reversed_nodes)
    draft.name = restored(draft.name, draft.private.get("name"))
    order = _property(properties, ORDER)
    if sorted(order) == sorted(draft.nodes):
        draft.nodes = {key: draft.nodes[key] for key in order}
    draft.keep_file(__name__)
    model = draft.build()
    if is_dynamic:
        model = _dynamic_model(document, draft, root, nodes, model, transitions, later)
    return model, draft


class _Later(NamedTuple):
    """A decision or a utility, from the step at which it gains parents in earlier ones."""

    key: str
    parents: list[tuple[str, int]]  # all of them, each with its lag
    values: Table | None  # of a utility


def _transitions(
    document: Document, draft: Draft, root: Element, nodes: Sequence[Element], weights: Mapping[str, float]
) -> tuple[list[Factor], list[_Later]]:
    """What is under <dynamic>. A table of order k has the node's ordinary parents, then those 1 to k steps back."""
    dynamic = document.optional(root, "dynamic")
    if dynamic is None:
        return [], []
    declared = {element.attributes["id"]: element for element in nodes}
    types = {key: element.attributes.get("dynamic") for key, element in declared.items()}
    earlier: dict[str, dict[str, Node]] = {}  # each node's parents in earlier steps, up to the order in hand
    tables, later = [], []
    for element in sorted(dynamic.children, key=lambda element: _count(document, element, "order")):
        key, order = _key(document, element), _count(document, element, "order")
        parents = _words(document, element, "parents")
        for each in (key, *parents):
            kind = draft.node(each, element.line).kind
            if types[each] != "plate" or (kind == "utility" and each in parents):
                raise document.error(f'{each} is not a chance node or a decision with dynamic="plate"', element.line)
        if KINDS.get(element.tag) != (kind := draft.nodes[key].kind):
            raise document.error(f"{key} has a table of the kind '{element.tag}', which is not supported", element.line)
        lags = earlier.setdefault(key, {})
        for parent in parents:
            lags[f"{parent} {order}"] = Node("chance", lagged(draft.nodes[parent].variable, order), element.line)
        present = [parent for parent in _words(document, declared[key], "parents") if types[parent] != "anchor"]
        known = {each: Node("chance", draft.nodes[each].variable, element.line) for each in present}
        step = Draft(document, nodes=known | lags, implied=draft.implied)
        step.nodes[key] = Node(kind, draft.nodes[key].variable, element.line)
        element.children += [] if element.all("state") else declared[key].all("state")
        _define(document, step, element, [*present, *lags], has_inverse_strengths(root))
        if kind == "chance":
            tables.append(step.checked_table(key))
        else:
            arcs = [*((each, 0) for each in present), *((each, int(lag)) for each, lag in map(str.split, lags))]
            table = step.nodes[key].table
            later.append(_Later(key, arcs, None if table is None else table.values * weights.get(key, 1)))
        draft.implied = step.implied
    return tables, later


def _count(document: Document, element: Element, attribute: str) -> int:
    text = element.attributes.get(attribute, "").strip()
    if not re.fullmatch("0*[1-9][0-9]{0,8}", text):
        raise document.error(f"this <{element.tag}> needs {attribute}, a whole number from 1 up", element.line)
    return int(text.lstrip("0"))


def _dynamic_model(
    document: Document,
    draft: Draft,
    root: Element,
    nodes: Sequence[Element],
    first: Model,
    tables: Sequence[Factor],
    later: Sequence[_Later],
) -> Dynamic:
    assert isinstance(first, BayesianNetwork | InfluenceDiagram)
    types = {draft.nodes[e.attributes["id"]].variable.name: e.attributes.get("dynamic", "normal") for e in nodes}
    dynamic = document.optional(root, "dynamic")
    steps = _count(document, dynamic, "numslices") if dynamic and "numslices" in dynamic.attributes else None
    if steps == draft.private.get(ANY_STEPS):
        steps = None
    static = [name for name, time in types.items() if time != "plate"]
    try:
        model: Dynamic
        if isinstance(first, BayesianNetwork) and DISCOUNT not in draft.private:
            model = DynamicNetwork(first, tables, static=static, steps=steps)
        else:
            decisions, utilities = _with_lags(draft, first, later)
            discount = draft.private.get(DISCOUNT, 1)
            model = DynamicDiagram(first, tables, decisions, utilities, static=static, steps=steps, discount=discount)
    except ModelError as error:
        raise document.error(error) from None
    moved = {template.child for template in model.templates if template.start == 1}
    for name in (first.names[number] for number in set(model.repeating) - moved):
        is_decision = isinstance(first, InfluenceDiagram) and first.is_decision(name)
        if not is_decision and (anchors := [parent for parent in first.parents(name) if types[parent] == "anchor"]):
            raise document.error(f"{name} has the anchor {anchors[0]} as a parent, and so needs a table of order 1")
    return model.with_notes(first.notes)


def _with_lags(draft: Draft, first: Model, later: Sequence[_Later]) -> tuple[list[Decision], dict[str, Factor]]:
    """A utility has one table for all steps. So where the file gives a later one, what that adds is another utility."""
    decisions = {decision.name: decision for decision in getattr(first, "decisions", ())}
    utilities = {term.name: term.factor for term in getattr(first, "utilities", ())}
    latest = dict(utilities)
    for key, parents, values in later:
        name, own = draft.nodes[key].variable.name, [(draft.nodes[parent].variable, lag) for parent, lag in parents]
        scope = [lagged(variable, lag) if lag else variable for variable, lag in own]
        if values is None:
            arcs = (*decisions[name].observes, *(variable.name for variable in scope))
            decisions[name] = Decision(decisions[name].variable, arcs)
            continue
        table = Factor(scope, values[tuple(slice(variable.size) for variable in scope)])  # without spare states
        before, latest[name] = latest[name], table
        if before.values.any():
            name = unused(f"{name} from step {max(lag for _, lag in own)}", {*first.node_names, *utilities})
            scope += [variable for variable in before.variables if variable not in scope]
            table = Factor(scope, table.aligned(scope) - before.aligned(scope))
        utilities[name] = table
    return list(decisions.values()), utilities


def has_inverse_strengths(root: Element) -> bool:
    return any(genie.attributes.get("app") == UNNUMBERED_APP for genie in drawings(root))


def _has_first_parent_fastest(document: Document, root: Element, nodes: Sequence[Element]) -> bool:
    """Whether aGrUM wrote the file. Against the format, it varies the first parent fastest."""
    for genie in drawings(root):
        program = genie.attributes.get("app", "")
        if program.startswith("aGrUM") and any(len(_words(document, node, "parents")) > 1 for node in nodes):
            version = tuple(map(int, re.findall(r"[0-9]{1,9}", program)[:3]))
            if not AGRUM_VERSIONS[0] <= version <= AGRUM_VERSIONS[1]:
                raise document.error(
                    f"{program} wrote this file, and the order of the rows in its XDSL tables is not known; "
                    "save the model as .bif, .bifxml or .net",
                    genie.line,
                )
            return True
    return False


def _key(document: Document, element: Element) -> str:
    if "id" not in element.attributes:
        raise document.error(f"this <{element.tag}> has no id", element.line)
    return element.attributes["id"]


def _words(document: Document, element: Element, tag: str) -> list[str]:
    found = document.optional(element, tag)
    return found.text.split() if found else []


def _property(element: Element | None, key: str) -> list[str]:
    text = property_text(element, key)
    try:
        value = json.loads(text) if text else None
    except (ValueError, RecursionError):
        return []
    return value if isinstance(value, list) and all(isinstance(item, str) for item in value) else []


def _declare(document: Document, draft: Draft, element: Element) -> bool:
    """Declare a node. True if the file lists its states in the reverse of the model's order."""
    key = _key(document, element)
    if element.tag == "equation":
        raise document.error(
            f"{key} is a node of the kind 'equation', which is not supported: even if it is discretized, the file "
            "holds no table for it",
            element.line,
        )
    if element.tag not in KINDS:
        raise document.error(f"{key} is a node of the kind '{element.tag}', which is not supported", element.line)
    if (time := element.attributes.get("dynamic", "plate")) not in TEMPORAL_TYPES:
        raise document.error(f"{key} has dynamic={time!r}, which is not supported", element.line)
    kind, states = KINDS[element.tag], _state_keys(element)
    if SIMPLE.issuperset([child.tag for child in element.children]):
        draft.declare(key, states, element.line, kind)
        return False
    name, *labels = _property(element, NAMES) or [key]
    numbers = _numbers(document, element, len(states))
    shown: list[str] | int = labels if identifiers(labels) == states else states
    if numbers and not all(state.attributes.get("id") for state in element.all("state")):
        shown = len(states)
    private = decoded(property_text(element, PRIVATE))
    draft.declare(key, shown, element.line, kind, restored(key, name), numbers, private)
    return kind == "chance" and _property(element, RISING) == states[::-1]


def _numbers(document: Document, element: Element, count: int) -> Numbers | None:
    for tag, kind in NUMERIC.items():
        if (found := document.optional(element, tag)) is not None:
            numbers = document.numbers(found).tolist()
            if len(numbers) != (needed := count + (kind == "edges")):
                key = element.attributes["id"]
                raise document.error(
                    f"the <{tag}> of {key} has {len(numbers):,} numbers and needs {needed:,}", found.line
                )
            return {kind: numbers}
    return None


def _state_keys(element: Element) -> list[str]:
    """A state without an id has GeNIe's default, which no measured value can be mistaken for."""
    return [state.attributes.get("id") or f"State{number}" for number, state in enumerate(element.all("state"))]


def _define(document: Document, draft: Draft, element: Element, parents: Sequence[str], inverse: bool) -> None:
    key = element.attributes["id"]
    scope = draft.scope(key, parents, element.line)
    if element.tag == "decision":
        draft.observe(key, scope, element.line)
    elif element.tag == "deterministic":
        draft.define_function(key, scope, _resulting_states(document, element, scope[-1]), element.line)
    elif element.tag == "noisymax":
        draft.nodes[key].table = _noisy_max(document, draft, element, scope, inverse)
    else:
        table = document.one(element, "probabilities" if element.tag == "cpt" else "utilities")
        draft.define(key, scope, document.numbers(table), table.line, table.line_of_number)


def _resulting_states(document: Document, element: Element, child: Variable) -> list[str]:
    """They are matched by id alone, since a number here could be a position as well as a measurement."""
    labels = dict(zip(_state_keys(element), child.states, strict=False))
    words = _words(document, element, "resultingstates")
    for word in words:
        if word not in labels:
            raise document.error(
                f"{child.name} has no state with the id {word!r}, which is among its resulting states. "
                f"Its states are {listing(labels)}.",
                element.line,
            )
    return [labels[word] for word in words]


def _noisy_max(document: Document, draft: Draft, element: Element, scope: Sequence[Variable], inverse: bool) -> Factor:
    """`parameters` has a distribution for each state of each parent, and then the leak.

    Entry i of a parent's `strengths` is the position of its state i among those. If `inverse`, it is the state at i.
    """
    *parents, child = scope
    key, total = element.attributes["id"], sum(parent.size for parent in parents)
    parameters = document.one(element, "parameters")
    values = document.numbers(parameters)
    draft.check_count(key, len(values), (total + 1) * child.size, parameters.line)
    draft.imply(total * child.size**2, key, element.line)
    rows = values.reshape(-1, child.size)
    listed = document.optional(element, "strengths")
    strengths = document.numbers(listed).tolist() if listed else [n for parent in parents for n in range(parent.size)]
    effects, end = {}, 0
    for parent in parents:
        start, end = end, end + parent.size
        if len(strengths) != total or sorted(strengths[start:end]) != list(range(parent.size)):
            raise document.error(f"the strengths of {key} must list each state of each parent once", element.line)
        if rows[end - 1, :-1].any():
            raise document.error(
                f"the weakest state of {parent.name} must have no effect on {key}: its row must be 0 ... 0 1",
                parameters.line_of_number((end - 1) * child.size),
            )
        positions = np.array(strengths[start:end], dtype=int)
        effects[parent] = rows[start:end][np.argsort(positions) if inverse else positions]
    try:
        return noisy_max(child, effects, rows[-1], descending=True)
    except ModelError as error:
        raise document.error(error, parameters.line) from None


def _apply_weights(document: Document, draft: Draft, sums: Sequence[Element]) -> dict[str, float]:
    """Scale each utility by its weight in the objective. Utilities and <mau> nodes that feed no other node add up."""
    terms: dict[str, list[tuple[str, float]]] = {}
    for element in sums:
        key, parents = _key(document, element), _words(document, element, "parents")
        if key in terms or key in draft.nodes:
            raise document.error(f"{key} is declared twice", element.line)
        factors = document.numbers(document.one(element, "weights")).tolist() if parents else []
        draft.check_count(key, len(factors), len(parents), element.line, "weights")
        terms[key] = list(zip(parents, factors, strict=True))
    for element, (key, pairs) in zip(sums, terms.items(), strict=True):
        for parent, _ in pairs:
            if parent not in terms and draft.node(parent, element.line).kind != "utility":
                raise document.error(f"{key} weighs {parent}, which is not a utility", element.line)
    try:
        order = topological({key: [parent for parent, _ in pairs] for key, pairs in terms.items()})
    except ModelError as error:
        raise document.error(error) from None
    weights: dict[str, float] = {}
    for key in reversed(order):
        for parent, weight in terms.get(key, []):
            weights[parent] = weights.get(parent, 0) + weights.get(key, 1) * weight
        if key not in terms and (table := draft.nodes[key].table) is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                draft.nodes[key].table = Factor.wrap(table.variables, table.values * weights[key])
    return weights
