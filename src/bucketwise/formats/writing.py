"""What the writers share: fitting a model, and its names, to what a format can hold."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.algebra.variables import Variable
from bucketwise.errors import ModelError
from bucketwise.formats.notices import collecting
from bucketwise.formats.parsing.draft import UNDECODED, Draft, Kind
from bucketwise.formats.parsing.identifiers import ANY_LENGTH, identifiers
from bucketwise.formats.private import scaled_entry
from bucketwise.formats.source import Source
from bucketwise.models.annotations import EMPTY, Annotation, Finding
from bucketwise.models.base import Model
from bucketwise.models.chains import Chain
from bucketwise.models.diagrams import Decision, InfluenceDiagram
from bucketwise.models.dynamic import Dynamic
from bucketwise.models.networks import BayesianNetwork, MarkovNetwork, Network

ROUNDED = 1e-5  # how far from 1 a row of a Markov network may sum, for its table to count as conditional
WORD = re.compile(r"[\w.-]+")  # what every format can write without quotes


@dataclass(frozen=True)
class Node:
    """A node of a directed model, as a writer needs it."""

    kind: Kind
    name: str
    variable: Variable | None = None  # None for a utility
    parents: tuple[str, ...] = ()
    table: Factor | None = None  # None for a decision
    annotation: Annotation = EMPTY
    finding: Finding | None = None
    scaled: list[float] | None = None  # of a utility, from `scaled_entry`
    rule: dict[str, Any] | None = None  # from `spelled_out`

    @property
    def states(self) -> tuple[str, ...]:
        return self.variable.states if self.variable else ()

    @property
    def experience(self) -> Table | None:
        """The cases behind each row, with an axis for each parent, if the annotation has a count for each."""
        counts, table = self.annotation.experience, self.table
        if self.kind != "chance" or table is None or not counts or len(counts) * len(self.states) != table.values.size:
            return None
        return np.reshape(counts, table.values.shape[:-1])

    def entries(self) -> dict[str, Any]:
        """All that the node has besides its states and its table, as its private attribute would hold it."""
        entries = entries_of(self.variable, self.annotation, self.finding, self.rule)
        return entries | {"scaled": self.scaled} if self.scaled else entries

    def is_defined_as(self, other: Node) -> bool:
        same = (self.kind, self.variable, self.parents) == (other.kind, other.variable, other.parents)
        return same and self.table == other.table

    def has_rows_of(self, other: Node) -> bool:
        """Whether both have tables, over the same parents with the same states."""
        if self.table is None or other.table is None or self.kind != other.kind:
            return False
        return self.table.variables[: len(self.parents)] == other.table.variables[: len(other.parents)]


ABSENT = Node("utility", "")  # what the original has in the place of a new node


@dataclass(frozen=True)
class Original:
    """The file that a model came from, read again, so that a writer changes only what has changed since."""

    source: Source
    draft: Draft
    model: Model
    nodes: dict[str, Node]
    keys: dict[str, str] = field(repr=False)  # how the file refers to each node

    @classmethod
    def of(cls, model: Model, module: str, read: Callable[[Source], tuple[Model, Draft]]) -> Original | None:
        """None unless the model came from the format that `module` reads."""
        origin = model.notes.origin
        if origin is None or origin.format != module:
            return None
        source = Source(origin.suffix, origin.data)
        with collecting():  # the user had its notes at loading
            then, draft = read(source)
        nodes = nodes_of(then.first if isinstance(then, Dynamic) else then, module)
        keys = {node.variable.name: key for key, node in draft.nodes.items()}
        return cls(source, draft, then, {node.name: node for node in nodes}, keys)


def node_before(original: Original | None, name: str) -> Node:
    return original.nodes.get(name, ABSENT) if original else ABSENT


def keys_of(
    names: Iterable[str], original: Original | None, reserved: frozenset[str] = frozenset(), longest: int = ANY_LENGTH
) -> dict[str, str]:
    """How a file is to refer to each node. A name that the original used stays, as its program evidently takes it."""
    used = {key for name, key in original.keys.items() if key == name and WORD.fullmatch(key)} if original else ()
    listed = list(names)
    return dict(zip(listed, identifiers(listed, reserved, longest, used), strict=True))


def entries_of(
    variable: Variable | None, annotation: Annotation, finding: Finding | None, rule: object = None
) -> dict[str, Any]:
    numbers = {"edges": variable.edges, "values": variable.values} if variable else {}
    given = {key: value for key, value in (numbers | {"finding": finding, "rule": rule}).items() if value is not None}
    return given if annotation is EMPTY else given | annotation.given()


def model_entries(model: Model) -> dict[str, Any]:
    """The whole model's title and comment, as its private attribute would hold them."""
    return {key: text for key, text in (("title", model.notes.title), ("comment", model.notes.comment)) if text}


def changed_entries(model: Model, original: Original | None) -> dict[str, str]:
    """The whole model's "name", "title" and "comment", where they are not the original's. One that is gone is ""."""

    def texts(each: Model) -> dict[str, str]:
        return {"name": getattr(each, "name", ""), "title": each.notes.title, "comment": each.notes.comment}

    before = texts(original.model) if original else {"title": "", "comment": ""}
    return {key: text for key, text in texts(model).items() if text != before.get(key)}


def recall_entry(model: Model) -> dict[str, Any]:
    """For a format that implies perfect recall, a diagram's recall if that is another."""
    return {"recall": model.recall} if isinstance(model, InfluenceDiagram) and model.recall != "perfect" else {}


def with_literal_arcs(model: Model, original: Original | None = None) -> tuple[Model, dict[str, Any]]:
    """A model for Hugin or aGrUM, which take a diagram's arcs literally, and the private entries that restore it.

    Where perfect recall matters, each decision gets an arc from all that it remembers. A file that implied perfect
    recall without those arcs stays as it was.
    """
    if not isinstance(model, InfluenceDiagram):
        return model, {}
    entries: dict[str, Any] = {"recall": model.recall}
    is_implied = original is not None and _implies_perfect_recall(original.draft)
    try:
        if model.recall != "perfect" or is_implied or model.forgotten() is None:
            return model, entries
    except ModelError:  # the decisions have no order, so nothing is known to be remembered
        return model, entries
    decisions, entries["remembered"] = [], {}
    for decision in model.decisions:
        observed = set(decision.observes)
        remembered = [name for name in model.information(decision.name) if name not in observed]
        decisions.append(Decision(decision.variable, (*decision.observes, *remembered)))
        entries["remembered"][decision.name] = remembered
    literal = InfluenceDiagram(model.factors, decisions, model.utilities, variables=model.variables, name=model.name)
    return literal.with_notes(model.notes), entries


def _implies_perfect_recall(draft: Draft) -> bool:
    return draft.recall == draft.private.get("recall", "perfect") == "perfect" and "remembered" not in draft.private


def cannot_hold(title: str, model: Model, advice: str = "") -> ModelError:
    return ModelError(f"{title} cannot hold this {type(model).__name__}{advice}")


def as_bayesian(model: Model, title: str) -> BayesianNetwork:
    """The model as a Bayesian network. A Markov network qualifies if it is one conditional table for each variable."""
    if isinstance(model, BayesianNetwork):
        return model
    if isinstance(model, InfluenceDiagram):
        raise cannot_hold(title, model, ": it has no decisions or utilities; use .xmlbif, .net, .xdsl, .dne or .uai")
    if isinstance(model, Dynamic):
        raise cannot_hold(title, model, "; use .xdsl, or unroll it first")
    if not isinstance(model, MarkovNetwork):
        raise cannot_hold(title, model)
    tables = {factor.variables[-1]: factor for factor in model.factors if factor.variables}
    if not len(tables) == len(model.factors) == len(model.variables):
        raise cannot_hold(title, model, ", which is not one conditional table for each variable; use .uai")
    for child, table in tables.items():
        with np.errstate(over="ignore"):
            if not isinstance(table, Chain) and np.abs(table.values.sum(axis=-1) - 1).max() > ROUNDED:
                raise cannot_hold(title, model, f", as the rows of {child.name} do not sum to 1; use .uai")
    return BayesianNetwork([tables[variable] for variable in model.variables], model.name)


def nodes_of(model: Model, title: str) -> list[Node]:
    """The variables of a directed model in its order, and then its utilities."""
    parts: list[tuple[Kind, str, Variable | None, tuple[str, ...], Factor | None]] = []
    if isinstance(model, InfluenceDiagram):
        for variable in model.variables:
            table = None if model.is_decision(variable) else model.table(variable)
            kind: Kind = "decision" if table is None else "chance"
            parts.append((kind, variable.name, variable, model.parents(variable), table))
        parts += [("utility", term.name, None, term.factor.names, term.factor) for term in model.utilities]
    else:
        parts += [("chance", t.names[-1], t.variables[-1], t.names[:-1], t) for t in as_bayesian(model, title).factors]
    notes, scaled = model.notes, {term.name: scaled_entry(term) for term in getattr(model, "utilities", ())}
    about: tuple[Mapping[str, Any], ...] = notes.findings, scaled, dict(notes.rules)
    nodes = [Node(*part, notes.nodes.get(part[1], EMPTY), *(each.get(part[1]) for each in about)) for part in parts]
    for node in nodes:
        if UNDECODED.search(node.name + "".join(node.states)):
            raise ModelError(f"the name or a state of {node.name!r} is not valid text", variable=node.name)
    return nodes


def with_every_variable(model: Network, title: str) -> list[Factor]:
    """Factors with the same product, of which none is a constant, and that together hold every variable."""
    used = {name for factor in model.factors for name in factor.names}
    if model.factors and not model.variables:
        raise cannot_hold(title, model, ", which has no variables")
    return [
        *(f if f.variables else Factor(model.variables[0], [f[()]] * model.variables[0].size) for f in model.factors),
        *(Factor(variable, np.ones(variable.size)) for variable in model.variables if variable.name not in used),
    ]
