"""What the readers of directed models share: nodes and tables are collected with their places, then checked."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypeVar, get_args

import numpy as np

from bucketwise.algebra.factors import MAX_AXES, Factor, Table, within_axes
from bucketwise.algebra.names import listing, suggestion
from bucketwise.algebra.variables import Variable, repeated
from bucketwise.errors import BucketwiseError, ModelError, QueryError
from bucketwise.formats import numbers
from bucketwise.formats.losses import PICKLED
from bucketwise.formats.notices import warn
from bucketwise.formats.parsing.identifiers import restored_text
from bucketwise.formats.parsing.scanner import LATIN_1, SEPARATORS
from bucketwise.formats.private import utility_of
from bucketwise.formats.source import Source, amount, split_suffix
from bucketwise.models.annotations import Annotation, Finding, Notes, as_finding, revised
from bucketwise.models.base import Model
from bucketwise.models.chains import Chain, one_hot
from bucketwise.models.diagrams import Decision, InfluenceDiagram, Recall, Utility, childless
from bucketwise.models.networks import BayesianNetwork
from bucketwise.models.validation import conditional

Kind: TypeAlias = Literal["chance", "decision", "utility"]

Numbers: TypeAlias = dict[str, Sequence[float]]  # {"edges": ...} or {"values": ...}

SomeModel = TypeVar("SomeModel", bound=Model)

UNDECODED = re.compile("[\ud800-\udfff]")


@dataclass(slots=True)
class Node:
    kind: Kind
    variable: Variable  # a utility has one state, which nothing reads
    at: int
    table: Factor | None = None
    observes: tuple[str, ...] | None = None
    # The place of an entry of the table, from its position in row-major order.
    place_of_entry: Callable[[int], int] | None = None
    about: dict[str, Any] | None = None  # fields of its annotation, already of the right types
    finding: Finding | None = None
    private: dict[str, Any] | None = None  # the entries of its private attribute, not yet checked
    written: Variable | None = None  # the variable with the labels by which the file keys its rows, if those differ


@dataclass(frozen=True, repr=False)
class Origin:
    """The file that a model was read from. The writer of its format takes from it all that a model does not hold."""

    format: str  # the module that reads it
    suffix: str
    data: bytes
    unread: tuple[str, ...] = ()  # for a source that has no writer, the names of what it holds beyond annotations

    def __reduce__(self) -> tuple[type[Origin], tuple[str, str, bytes]]:
        """A pickle leaves the file behind, since that still holds whatever has been removed from the model."""
        return Origin, (PICKLED, self.suffix, b"")

    def __deepcopy__(self, memo: object) -> Origin:
        return self


@dataclass
class Draft:
    """A model as far as it has been read. Nodes are declared first, and then their tables are defined.

    A node is known by its key, which is how the file refers to it and, unless `declare` is told otherwise, its name.
    """

    source: Source
    name: str = ""
    nodes: dict[str, Node] = field(default_factory=dict)
    states: int = 0
    implied: int = 0
    title: str = ""
    comment: str = ""
    recall: Recall = "perfect"
    private: dict[str, Any] = field(default_factory=dict)
    origin: Origin | None = None
    unread: set[str] = field(default_factory=set)  # attributes that are passed over, in a format that is only read
    missing: list[str] = field(default_factory=list)  # the nodes whose tables the file leaves out, whole or in part
    blank: list[str] = field(default_factory=list)  # those whose tables are there, but hold no numbers

    def keep_file(self, module: str) -> None:
        self.origin = Origin(module.rpartition(".")[2], split_suffix(self.source.path)[1], self.source.data)

    def declare(
        self,
        key: str,
        states: Sequence[str] | int,
        at: int,
        kind: Kind = "chance",
        name: str | None = None,
        numbers: Numbers | None = None,
        private: dict[str, Any] | None = None,
    ) -> Node:
        """With `numbers`, a count in the place of `states` asks for labels that spell the intervals or the values."""
        if key in self.nodes:
            raise self.source.error(f"{key} is declared twice", at)
        name = key if name is None else name
        if kind == "utility":
            states, numbers = 1, None
        self.states += states if isinstance(states, int) else len(states)
        self.source.check_states(self.states, at)
        if UNDECODED.search(name if isinstance(states, int) else name + "".join(states)):
            raise self.source.error("a name or a state here is not UTF-8 text; save the file again as UTF-8", at)
        try:
            variable = variable_of(name, states, numbers, private) if numbers or private else Variable(name, states)
        except ModelError as error:
            raise self.source.error(error, at) from None
        node = self.nodes[key] = Node(kind, variable, at, private=private)
        return node

    def node(self, key: str, at: int) -> Node:
        if key not in self.nodes:
            raise self.source.error(f"{key!r} is not declared.{suggestion(key, list(self.nodes))}", at)
        return self.nodes[key]

    def scope(self, child: str, parents: Sequence[str], at: int) -> tuple[Variable, ...]:
        """The axes of a node's table: `(*parents, child)`, and for a utility or a decision the parents alone."""
        if len({child, *parents}) <= len(parents):
            raise self.source.error(f"{child} and its parents list {repeated([*parents, child])} twice", at)
        nodes = [self.node(key, at) for key in parents]
        for node in nodes:
            if node.kind == "utility":
                raise self.source.error(childless(node.variable.name, child), at)
        if (own := self.node(child, at)).kind == "chance":
            nodes.append(own)
        return tuple([node.variable for node in nodes])

    def shape(self, child: str, scope: Sequence[Variable], at: int) -> tuple[int, ...]:
        if len(scope) > MAX_AXES and len(within_axes(tuple(scope))) > MAX_AXES:
            raise self.source.error(f"the table of {child} has {len(scope):,} variables; the limit is {MAX_AXES}", at)
        return tuple([len(variable.states) for variable in scope])

    def imply(self, entries: int, child: str, at: int) -> None:
        """Count a table that is not written out against the limit, before it is allocated."""
        self.implied += entries
        self.source.check_implied(self.implied, f"the table of {child}", at)

    def check_count(self, child: str, count: int, needed: int, at: int, unit: str = "numbers") -> None:
        if count != needed:
            raise self.source.error(f"the table of {child} has {count:,} {unit} and needs {amount(needed)}", at)

    def define(
        self,
        child: str,
        scope: tuple[Variable, ...],
        values: Table,
        at: int,
        place_of_entry: Callable[[int], int] | None = None,
    ) -> None:
        """Give a node its table, in which the last variable of the scope is fastest."""
        shape = self.shape(child, scope, at)
        if not values.size and self.nodes[child].kind == "chance":
            self.imply(math.prod(shape), child, at)
            values = np.zeros(math.prod(shape))
            self.blank.append(child)
        self.check_count(child, values.size, math.prod(shape), at)
        if len(scope) > MAX_AXES:
            scope = within_axes(scope)
            shape = self.shape(child, scope, at)
        node, table = self.nodes[child], Factor.wrap(scope, values.reshape(shape))
        if node.table is not None and node.table != table:
            raise self._twice(child, at)
        node.table, node.at, node.place_of_entry = table, at, place_of_entry

    def define_function(self, child: str, scope: tuple[Variable, ...], results: Sequence[str | None], at: int) -> None:
        """Give a node the table in which each row has one certain state, or where that is None cannot occur."""
        shape = self.shape(child, scope, at)
        self.check_count(child, len(results), math.prod(shape[:-1]), at, "states")
        self.imply(math.prod(shape), child, at)
        try:
            rows = one_hot([0 if result is None else scope[-1].index(result) for result in results], shape[-1])
            self.define(child, scope, rows * np.array([[result is not None] for result in results]), at)
        except QueryError as error:
            raise self.source.error(error, at) from None

    def define_uniform(self, child: str, scope: tuple[Variable, ...], at: int) -> None:
        """Give a node whose file has no numbers for it a uniform table, or a utility of 0, as Netica does."""
        entries = math.prod(self.shape(child, scope, at))
        self.imply(entries, child, at)
        self.define(
            child, scope, np.full(entries, 1 / scope[-1].size if self.nodes[child].kind == "chance" else 0.0), at
        )
        self.missing.append(child)

    def set_experience(self, key: str, text: str) -> None:
        """Note the cases behind each row, given for each or once for all. Netica's -1 stands for none."""
        node = self.nodes[key]
        rows = 0 if node.table is None else node.table.values.size // node.variable.size
        with suppress(ValueError):
            counts = tuple(map(float, text.translate(SEPARATORS).split()))
            if rows and len(counts) in (1, rows) and math.isfinite(sum(counts)) and max(counts) >= 0:
                counts = tuple(max(count, 0.0) for count in counts)
                node.about = (node.about or {}) | {"experience": counts * (rows // len(counts))}

    def set_finding(self, key: str, finding: object, at: int) -> None:
        try:
            self.nodes[key].finding = as_finding(self.nodes[key].variable, finding)
        except QueryError as error:
            raise self.source.error(f"the stored finding does not fit: {error}", at) from None

    def observe(self, decision: str, scope: Sequence[Variable], at: int) -> None:
        node, observes = self.nodes[decision], tuple(variable.name for variable in scope)
        if node.observes not in (None, observes):
            raise self._twice(decision, at)
        node.observes, node.at = observes, at

    def build(self) -> Model:
        """A Bayesian network, or an influence diagram if any node is a decision or a utility."""
        model = self.annotated(self._model())
        for kind, filled in (("chance", "probabilities are taken as uniform"), ("utility", "utilities are taken as 0")):
            if names := [self.nodes[key].variable.name for key in self.missing if self.nodes[key].kind == kind]:
                warn(f"{self.source.path}: numbers are missing from the table of {listing(names)}; those {filled}.")
        if names := [self.nodes[key].variable.name for key in self.blank]:
            warn(f"{self.source.path}: the table of {listing(names)} is empty; fit the model before a query needs it.")
        return model

    def annotated(self, model: SomeModel) -> SomeModel:
        """The model with what the file says about it. The format's own attributes win over the private one."""
        annotations, findings, rules = {}, {}, {}
        for node in self.nodes.values():
            if node.private:
                _add_private(node)
                if isinstance(rule := node.private.get("rule"), dict):
                    rules[node.variable.name] = rule
            if node.about:
                annotations[node.variable.name] = Annotation.wrap(node.about)
            if node.finding is not None:
                findings[node.variable.name] = node.finding
        title, comment = (restored_text(getattr(self, key), self.private.get(key)) for key in ("title", "comment"))
        if not (annotations or findings or title or comment or self.origin or rules):
            return model
        return model.with_notes(Notes(annotations, findings, title, comment, self.origin, tuple(rules.items())))

    def _model(self) -> Model:
        if not self.nodes:
            raise self.source.error("the file declares no variables")
        self.name = self.name.translate(LATIN_1)
        chance, decisions = [], []
        utilities: dict[str, Utility] = {}
        for key, node in self.nodes.items():
            if node.kind == "decision":
                decisions.append(Decision(node.variable, node.observes or ()))
            elif node.table is None:
                raise self.source.error(f"{key} has no table", node.at)
            elif node.kind == "chance":
                chance.append(node.table)
            elif (name := node.variable.name) in utilities:
                raise self.source.error(f"two utilities are named {name}", node.at)
            else:
                utilities[name] = utility_of(name, node.table, node.private)
        try:
            if not decisions and not utilities:
                return BayesianNetwork(chance, self.name)
            variables = [node.variable for node in self.nodes.values() if node.kind != "utility"]
            recall = self.private["recall"] if self.private.get("recall") in get_args(Recall) else self.recall
            diagram = InfluenceDiagram(chance, decisions, utilities.values(), (), variables, self.name, recall)
            return without_remembered(diagram, self.private.get("remembered"))
        except ModelError as error:
            raise self.source.error(error, self._place(error)) from None

    def checked_table(self, key: str) -> Factor:
        """One node's conditional table, checked as `build` checks them all."""
        table = self.nodes[key].table
        assert table is not None
        try:
            return table if isinstance(table, Chain) else conditional(table)
        except ModelError as error:
            raise self.source.error(error, self._place(error)) from None

    def _twice(self, key: str, at: int) -> Exception:
        line = self.source.line(self.nodes[key].at)
        return self.source.error(f"{key} has two different definitions; the other is on line {line}", at)

    def _place(self, error: ModelError) -> int | None:
        node = next((node for node in self.nodes.values() if node.variable.name == error.variable), None)
        if node is None:
            return None
        if error.row is None or node.table is None or node.place_of_entry is None:
            return node.at
        return node.place_of_entry(numbers.position_of(error.row, node.table.values.shape))


def variable_of(
    name: str, states: Sequence[str] | int, numbers: Numbers | None, private: dict[str, Any] | None
) -> Variable:
    """A variable with the format's own edges or values, or else the private ones if they still fit."""
    if numbers:
        return Variable(name, None if isinstance(states, int) else states, **numbers)
    if private:
        with suppress(ModelError):
            return Variable(name, states, private.get("edges"), private.get("values"))
    return Variable(name, states)


def without_remembered(diagram: InfluenceDiagram, remembered: object) -> InfluenceDiagram:
    """A diagram without the arcs that were added to spell out its perfect recall, if that still implies them all."""
    if diagram.recall != "perfect" or not isinstance(remembered, dict):
        return diagram
    with suppress(ModelError, TypeError):
        decisions = []
        for decision in diagram.decisions:
            added = set(remembered.get(decision.name, ()))
            decisions.append(
                Decision(decision.variable, tuple(name for name in decision.observes if name not in added))
            )
        plain = InfluenceDiagram(diagram.factors, decisions, diagram.utilities, (), diagram.variables, diagram.name)
        if plain.stages == diagram.stages:
            return plain
    return diagram


def with_entries(
    model: SomeModel, nodes: Mapping[str, dict[str, Any]], own: dict[str, Any], origin: Origin | None = None
) -> SomeModel:
    """A model with the annotations that these entries give for its nodes, and `own` for the whole of it."""
    draft = Draft(Source("", b""), private=own, origin=origin)
    for name, entries in nodes.items():
        is_variable = name in model.positions
        variable = model.variable(name) if is_variable else Variable(name, 1)
        draft.nodes[name] = Node("chance" if is_variable else "utility", variable, 0, private=entries)
    return draft.annotated(model)


def _add_private(node: Node) -> None:
    """Entries that another program's edits have outdated, such as a state that is gone, are passed over."""
    about, variable = node.about or {}, None if node.kind == "utility" else node.variable
    for key, value in (node.private or {}).items():
        with suppress(BucketwiseError):
            if key == "finding" and variable and node.finding is None:
                node.finding = as_finding(variable, value)
            elif key in ("title", "comment"):
                about[key] = restored_text(about.get(key, ""), value)
            elif key in Annotation.__dataclass_fields__ and about.get(key) in (None, "", (), {}):
                about[key] = getattr(revised(Annotation(), {key: value}, node.variable.name, variable), key)
    node.about = about
