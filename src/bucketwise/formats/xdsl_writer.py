"""Writing XDSL. A model that was read from it is written as its file, with the changes since."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.quantities import edges_rise, number_text
from bucketwise.caching import cached_property
from bucketwise.formats import numbers, xdsl
from bucketwise.formats.losses import Losses
from bucketwise.formats.parsing.draft import Origin
from bucketwise.formats.parsing.identifiers import identifier, identifiers
from bucketwise.formats.parsing.markup import UNWRITABLE, Document
from bucketwise.formats.parsing.scanner import whole
from bucketwise.formats.parsing.tags import Tag, parsed
from bucketwise.formats.positions import positions_of
from bucketwise.formats.private import PRIVATE
from bucketwise.formats.steps import in_equal_steps
from bucketwise.formats.writing import (
    Node,
    Original,
    changed_entries,
    keys_of,
    model_entries,
    node_before,
    nodes_of,
    recall_entry,
)
from bucketwise.formats.xdsl_annotations import (
    APP,
    FILL,
    ROLES,
    SIZE,
    comment_text,
    drawn_nodes,
    is_ours,
    property_text,
)
from bucketwise.formats.xdsl_states import (
    SPARE,
    reversed_states,
    with_reversed_states,
    with_spare_state,
    with_spare_states,
)
from bucketwise.models.base import Model
from bucketwise.models.chains import Chain, NoisyMax
from bucketwise.models.dynamic import Dynamic
from bucketwise.models.dynamic_diagrams import DynamicDiagram
from bucketwise.models.validation import topological

TABLE_TAGS = ("probabilities", "utilities", "resultingstates", "strengths", "parameters")
REFERENCES = ("node", "parent", "child")  # the attributes by which other elements refer to a node
DIAGNOSTIC_TYPES = {role: word for word, role in ROLES.items()}
DEFAULT_SLICES = 10
DRAWN = ("title", "comment", "position", "size", "color")
READ = {
    *("", "smile", "nodes", "properties", "dynamic", "extensions", "genie", "node", "state", "parents"),
    *("observationcost", "cost", "name", "comment", "interior", "position", "mau", "weights"),
    *xdsl.KINDS,
    *xdsl.NUMERIC,
    *TABLE_TAGS,
}


def write(model: Model) -> Iterator[str]:
    return Writer(model).written().markup()


def holds(model: Model, rule: Chain) -> bool:
    """A noisy-MAX node needs a state without effect for each parent. In a dynamic network it has just one table."""
    if not isinstance(rule, NoisyMax) or _strengths(rule) is None or rule.variables[-1].size == 1:
        return False
    if not isinstance(model, Dynamic):
        return True
    return rule.descending and all(table.names[-1] != rule.names[-1] for table in model.transitions)


class Writer:
    def __init__(self, model: Model) -> None:
        self.model, self.losses = model, Losses("XDSL", "xdsl", model)
        self.steps = in_equal_steps(model, "XDSL") if isinstance(model, Dynamic) else None
        self.nodes = {node.name: node for node in nodes_of(self.steps.first if self.steps else model, "XDSL")}
        self.original = original = Original.of(model, "xdsl", xdsl.read_with_draft)
        self.keys = keys_of(self.nodes, original)
        self.renamed = [name for name, key in self.keys.items() if key != name]  # and the labels that need other ids
        self.old_keys = original.keys if original else {}
        self.top = parsed(Document(original.source.path, original.source.data)) if original else Tag.new("")
        self.root = self.top.child("smile", version="1.0", id="", numsamples="10000")
        self.elements = {each.attributes["id"]: each for each in self.root.child("nodes").children}
        self.genie = self.root.child("extensions").child("genie", version="1.0", app=APP, name="")
        # SMILE takes a noisy-MAX node's first state as its strongest.
        self.reversed = {
            name: reversed_states(node.table.variables[-1])
            for name, node in self.nodes.items()
            if isinstance(node.table, NoisyMax)
            and not (self.steps or node.table.descending)
            and _strengths(node.table)
            and len(node.states) > 1
        }
        self.single = {name for name, node in self.nodes.items() if len(node.states) == 1}
        self.was_reversed = {
            name for name, key in self.old_keys.items() if property_text(self.elements[key], xdsl.RISING) is not None
        }
        # aGrUM and our own formats 1 and 2 lay some tables out otherwise, and their names would have them read so.
        self.has_other_layout = self.genie.attributes.get("app", "").startswith("aGrUM") or (
            xdsl.has_inverse_strengths(self.root) and any(tag.tag == "strengths" for tag in self.root.descendants())
        )
        if self.has_other_layout or is_ours(self.genie):
            self.genie.set("app", APP)

    def written(self) -> Tag:
        order = topological({name: node.parents for name, node in self.nodes.items()})
        sums = self._mau_nodes()
        weighed = {key for each in self.elements.values() if each.tag == "mau" for key in _parents(each)}
        elements = []
        for name in order:
            element = self.elements.get(self.old_keys.get(name, "")) or Tag.new("cpt")
            is_stale = self.old_keys.get(name) in weighed and not sums
            self._write_node(element, self.nodes[name], self._keeps_table(name) and not is_stale)
            elements.append(element)
        self.root.child("nodes").children = [*elements, *sums]
        self._follow_keys({each.attributes["id"] for each in sums})
        self._write_steps()
        self._write_costs()
        self._draw([self.nodes[name] for name in order])
        self._describe(order)
        self.losses.warn_of_names(self.renamed)
        self.losses.warn()
        return self.top

    def _state_ids(self, node: Node, old_states: Sequence[Tag]) -> list[str | None]:
        """The original's ids while the states are the same. GeNIe's own intervals may go without any."""
        is_reversed = node.name in self.reversed or node.name in self.was_reversed
        if (
            not is_reversed
            and node.variable is not None
            and node.variable == node_before(self.original, node.name).variable
        ):
            return [state.attributes.get("id") for state in old_states]
        return [*identifiers(list(node.states))]

    def _keeps_table(self, name: str) -> bool:
        """Whether the original's own elements for the table still say what the model does."""
        node = self.nodes[name]
        if self.has_other_layout or not self.single.isdisjoint([name, *node.parents]):
            return False
        if not node.is_defined_as(node_before(self.original, name)):
            return False
        if self.steps and name in self.steps.transitions and not self._keeps_steps():
            return False  # its tables must all be of one kind
        return not any(each in self.reversed or each in self.was_reversed for each in (name, *node.parents))

    def _keeps_steps(self) -> bool:
        return not (self.has_other_layout or self.single) and self.keys == self.old_keys and self.is_unchanged

    @cached_property
    def is_unchanged(self) -> bool:
        return self.original is not None and self.original.model == self.model

    def _mau_nodes(self) -> list[Tag]:
        """The <mau> nodes. The model holds their weights inside its utilities, so they stay only if those do."""
        sums = [each for each in self.elements.values() if each.tag == "mau"]
        names = {key: name for name, key in self.old_keys.items()}
        terms = [names[key] for each in sums for key in _parents(each) if key in names]
        is_taken = any(each.attributes["id"] in self.keys.values() for each in sums)
        if not is_taken and all(
            self.keys.get(name) == self.old_keys[name] and self._keeps_table(name) for name in terms
        ):
            return sums
        for each in sums:
            self.losses.outdate("The weighted sum", each.attributes["id"])
        return []

    def _write_node(self, element: Tag, node: Node, keeps_table: bool) -> None:
        before, key, about = node_before(self.original, node.name), self.keys[node.name], node.annotation
        if node.name in self.reversed:
            node = replace(node, variable=self.reversed[node.name])
        entries = node.entries()
        if node.variable:
            node = replace(node, variable=with_spare_state(node.variable))
        ids = self._state_ids(node, element.all("state"))
        spelled = list(node.states) if all(ids) else []
        renamed = [label for label, state_key in zip(spelled, ids, strict=False) if label != state_key]
        self.renamed += renamed
        old_labels = before.states[::-1] if node.name in self.was_reversed else before.states
        old_states = dict(zip(old_labels, element.drop("state"), strict=False))
        states = [old_states.get(label) or Tag.new("state") for label in node.states]
        if element.tag == "deterministic" and ids != [each.attributes.get("id") for each in states]:
            keeps_table = False  # it names the states
        for state, label, state_key in zip(states, node.states, ids, strict=True):
            state.set("id", state_key)
            title = about.state_titles.get(label)
            state.set("label", title if title and not UNWRITABLE.search(title) else None)
            if (label in about.fault_states) != (state.attributes.get("fault") in ("true", "1")):
                state.set("fault", "true" if label in about.fault_states else None)
        held = self._held(node)
        numeric = element.drop(*xdsl.NUMERIC)
        if node.variable != before.variable or node.name in self.was_reversed:
            numeric = _numeric_domain(node)
        if numeric:
            held |= {"edges", "values"}
        parents = element.drop("parents")[:1] or [Tag.new("parents")]
        parents[0].set_text(" ".join(self.keys[parent] for parent in node.parents))
        table = element.drop(*TABLE_TAGS)
        if not keeps_table:
            is_plain = bool(self.steps and (node.name in self.steps.transitions))
            element.name, table = self._table(node, is_plain)
            element.tag = element.name
        element.children[:0] = [*states, *numeric, *parents[: len(node.parents)], *table]
        element.set("id", key)
        if about.role != before.annotation.role:
            element.set("diagtype", DIAGNOSTIC_TYPES.get(about.role or ""))
        _set_property(element, xdsl.NAMES, json.dumps([node.name, *spelled]) if renamed or key != node.name else "")
        _set_property(element, xdsl.RISING, json.dumps(ids[::-1]) if node.name in self.reversed else "")
        _set_property(element, SPARE, "true" if node.name in self.single else "")
        _set_property(element, PRIVATE, self.losses.private(entries, held, **self._defaults(node)))

    def _held(self, node: Node) -> set[str]:
        about = node.annotation
        texts = {"title": about.title, "comment": about.comment, "state_titles": "".join(about.state_titles.values())}
        unwritable = {entry for entry, text in texts.items() if UNWRITABLE.search(text)}
        return {*DRAWN, "role", "fault_states", "state_titles", "cost"} - unwritable

    def _defaults(self, node: Node) -> dict[str, Any]:
        """The annotations that equal what bucketwise writes for a node that has none."""
        defaults = {"title": self.keys[node.name], "color": f"#{FILL}", "size": SIZE}
        same = {key: value for key, value in defaults.items() if getattr(node.annotation, key) == value}
        return same if is_ours(self.genie) else {}

    def _table(self, node: Node, is_plain: bool) -> tuple[str, list[Tag]]:
        """The kind of a node, and the elements that hold its table."""
        table = node.table
        if table is None:
            return "decision", []
        if any(name in self.reversed for name in table.names):
            table = with_reversed_states(table, self.reversed)
        table = with_spare_states(table, node.kind == "chance")
        if isinstance(table, NoisyMax) and table.descending and not is_plain and (orders := _strengths(table)):
            rows = np.vstack(
                [*(effect[order] for effect, order in zip(table.effects, orders, strict=True)), table.leak]
            )
            strengths = Tag.new("strengths", " ".join(map(str, np.concatenate(orders).tolist())))
            return "noisymax", [strengths, _numbers("parameters", rows)]
        if node.kind == "chance":
            return "cpt", [_numbers("probabilities", table.values)]
        return "utility", [_numbers("utilities", table.values)]

    def _follow_keys(self, sums: set[str]) -> None:
        """Outside <nodes>, drop what refers to a node that is gone, and follow the keys that have changed."""
        keys: dict[str, str | None] = dict.fromkeys(self.elements.keys() - sums)
        keys |= {key: self.keys.get(name) for name, key in self.old_keys.items()}
        if all(old == new for old, new in keys.items()):
            return

        def is_gone(tag: Tag) -> bool:
            gone = any(keys.get(tag.attributes[each], "") is None for each in _references(tag))
            return gone or any(keys.get(key, key) != key for key in _parents(tag))

        for part in self.root.children:
            for tag in part.descendants() if part.tag not in ("nodes", "dynamic") else ():
                tag.remove(is_gone)
                for attribute in _references(tag):
                    if new := keys.get(tag.attributes[attribute]):
                        tag.set(attribute, new)

    def _write_steps(self) -> None:
        if self._keeps_steps() and (self.steps is None or self.root.all("dynamic")):
            return
        names = {key: name for name, key in self.keys.items()}
        for element in self.root.child("nodes").children:
            element.set("dynamic", self._temporal_type(names.get(element.attributes["id"], "")))
        if self.steps is None or not isinstance(self.model, Dynamic):
            self.root.remove(lambda each: each.tag == "dynamic" and each.children)
            return
        dynamic = self.root.child("dynamic", self._place_of("nodes") + 1)
        dynamic.children = []
        for name, transitions in self.steps.transitions.items():
            for order, parents, table in transitions:
                kind = self.nodes[name].kind
                element = Tag.new("cpt" if kind == "chance" else kind, id=self.keys[name], order=str(order))
                element.children.append(Tag.new("parents", " ".join(self.keys[parent] for parent in parents)))
                if table is not None:
                    values = with_spare_states(table, kind == "chance").values
                    element.children.append(_numbers("probabilities" if kind == "chance" else "utilities", values))
                dynamic.children.append(element)

    def _temporal_type(self, name: str) -> str | None:
        if self.steps is None or not isinstance(self.model, Dynamic) or not name:
            return None
        if name not in self.model.static:
            return "plate"
        node, once = self.nodes.get(name), set(self.model.static).difference(self.model.terminal)
        is_late = name in self.model.terminal or (node and node.kind == "utility" and not once.issuperset(node.parents))
        return "anchor" if name in self.steps.anchors else "terminal" if is_late else None

    def _place_of(self, tag: str) -> int:
        return [each.tag for each in self.root.children].index(tag)

    def _write_costs(self) -> None:
        changed = {
            self.keys[name]: node.annotation.cost
            for name, node in self.nodes.items()
            if node.annotation.cost != node_before(self.original, name).annotation.cost
        }
        if changed:
            costs = self.root.child("observationcost", self._place_of("extensions"))
            costs.remove(lambda each: each.attributes.get("id") in changed)
            for key, cost in changed.items():
                if cost is not None:
                    costs.children.append(element := Tag.new("node", id=key))
                    element.children.append(Tag.new("cost", number_text(cost)))

    def _draw(self, nodes: Sequence[Node]) -> None:
        drawn = {element.attributes.get("id"): element for _, element in drawn_nodes(self.genie)}
        places = positions_of(nodes)
        for node in nodes:
            about, before, key = node.annotation, node_before(self.original, node.name), self.keys[node.name]
            changed = {entry for entry in DRAWN if getattr(about, entry) != getattr(before.annotation, entry)}
            if key not in drawn and (changed or not before.name):
                self.genie.children.append(drawn.setdefault(key, Tag.new("node", id=key)))
                changed = set(DRAWN)
            if not changed:
                continue
            element, held = drawn[key], self._held(node)
            name, interior = element.child("name", 0), element.child("interior", 1, color=FILL)
            element.child("outline", 2, color="000080")
            element.child("font", 3, color="000000", name="Arial", size="8")
            position = element.child("position", 4)
            if "title" in changed:
                name.set_text(about.title if about.title and "title" in held else key)
            if "color" in changed:
                interior.set("color", about.color[1:] if about.color else FILL)
            if changed & {"position", "size"} or not position.text:
                (x, y), (width, height) = about.position or places[node.name], about.size or SIZE
                left, top = whole(x - width / 2), whole(y - height / 2)
                position.set_text(f"{left} {top} {left + whole(width)} {top + whole(height)}")
            if "comment" in changed:
                _set_comment(element, about.comment if "comment" in held else "", 5)
        if self.steps and not self.genie.all("plate"):
            right, bottom = (whole(max(place[axis] for place in places.values())) + 200 for axis in (0, 1))
            self.genie.children.insert(0, Tag.new("plate", f"0 0 {right} {bottom}", leftwidth="20", rightwidth="20"))

    def _describe(self, order: Sequence[str]) -> None:
        model = self.model
        name, now, changed = getattr(model, "name", ""), model_entries(model), changed_entries(model, self.original)
        if "name" in changed or not self.root.attributes.get("id"):
            self.root.set("id", identifier(name or "unknown"))
        key = self.root.attributes["id"]
        held = [entry for entry, text in now.items() if not UNWRITABLE.search(text)]
        if "title" in changed or not self.genie.attributes.get("name"):
            self.genie.set("name", now["title"] if "title" in held else key)
        if "comment" in changed:
            _set_comment(self.genie, now["comment"] if "comment" in held else "", 0)
        unreported: dict[str, Any] = {"name": name} if name and name != key else {}
        if now.get("title") == key and is_ours(self.genie):
            unreported["title"] = key
        if isinstance(model, Dynamic):  # SMILE refuses a file that gives no number of steps
            self.root.child("dynamic").set("numslices", str(slices := model.steps or DEFAULT_SLICES + model.order))
            unreported |= {} if model.steps else {xdsl.ANY_STEPS: slices}
        if isinstance(model, DynamicDiagram):  # one without decisions or utilities is told from a network by this too
            (unreported if model.discount == 1 else now)[xdsl.DISCOUNT] = model.discount
        properties = self.root.child("properties", 0)
        is_in_order = list(order) == list(self.nodes)
        _set_property(properties, xdsl.ORDER, "" if is_in_order else json.dumps(list(self.keys.values())))
        _set_property(properties, PRIVATE, self.losses.private(now | recall_entry(model), held, **unreported))
        self.root.remove(lambda each: each is properties and not each.children)


def _references(tag: Tag) -> list[str]:
    return [each for each in tag.attributes if each in REFERENCES or (each == "id" and tag.tag == "node")]


def _parents(element: Tag) -> list[str]:
    return [key for parents in element.all("parents") for key in parents.text.split()]


def _numbers(tag: str, values: Table) -> Tag:
    element = Tag.new(tag)
    element.tail = " ".join(numbers.rows(values))
    return element


def _numeric_domain(node: Node) -> list[Tag]:
    """The element for a chance node's edges or values, if they rise as SMILE needs."""
    if node.kind == "chance" and (variable := node.variable):
        if variable.edges and edges_rise(variable.edges):
            return [Tag.new("intervals", " ".join(map(number_text, variable.edges)))]
        if variable.values and all(low < high for low, high in pairwise((-math.inf, *variable.values, math.inf))):
            return [Tag.new("pointvalues", " ".join(map(number_text, variable.values)))]
    return []


def _set_property(element: Tag, key: str, text: str) -> None:
    element.remove(lambda each: each.tag == "property" and each.attributes.get("id") == key)
    if text:
        element.children.append(Tag.new("property", text, id=key))


def _set_comment(element: Tag, comment: str, place: int) -> None:
    element.drop("comment")
    if comment:
        element.children.insert(place, Tag.new("comment", comment_text(comment)))


def _strengths(table: NoisyMax) -> list[Table] | None:
    """Each parent's states with one that has no effect last, or None if some parent has no such state.

    At most two states change places, so the list is its own inverse: it is also the position of each state.
    """
    orders = []
    for effect in table.effects:
        idle = ~(effect[:, :-1] if table.descending else effect[:, 1:]).any(axis=1)
        if not idle.any():
            return None
        order, last = np.arange(len(effect)), np.flatnonzero(idle)[-1]
        order[[last, -1]] = order[[-1, last]]
        orders.append(order)
    return orders


def unread(origin: Origin) -> list[str]:
    """The elements of an XDSL file that no annotation holds."""
    tags = [parsed(Document(origin.suffix, origin.data))]
    ours = any(tag.tag == "genie" and is_ours(tag) for tag in tags[0].descendants())
    found: list[str] = []
    for tag in tags:
        if tag.tag in READ:
            tags += tag.children
            found += [each for each in ("ranked", "mandatory", "target", "default") if each in tag.attributes]
        elif tag.tag == "property":
            found += [f"property {key}" for key in [tag.attributes.get("id", "")] if not key.startswith(PRIVATE)]
        elif not (ours and tag.tag in ("outline", "font", "plate")) and (
            tag.children or tag.attributes or tag.text.strip()
        ):
            found.append(tag.name)
    return list(dict.fromkeys(found))
