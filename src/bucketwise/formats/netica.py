"""Netica's DNE files."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.algebra.names import suggestion
from bucketwise.algebra.quantities import with_repeats_numbered
from bucketwise.algebra.variables import Variable
from bucketwise.formats.parsing.draft import Draft, Kind, Numbers
from bucketwise.formats.parsing.identifiers import identifiers, restored, restored_labels
from bucketwise.formats.parsing.scanner import C_COMMENTS, STRING, Scanner, Span, Syntax, point, quoted, unquoted
from bucketwise.formats.private import PRIVATE, decoded
from bucketwise.formats.source import Source, shown
from bucketwise.models.base import Model

SYNTAX = Syntax(
    C_COMMENTS + r"|/\#.*?(?:\#/|\Z)",
    ("//", "/*", "/#"),
    "{}(),;=",
    single=("kind", "discrete", "states", "parents", "probs", "functable"),
)
KINDS: dict[str, Kind] = {"NATURE": "chance", "DECISION": "decision", "UTILITY": "utility"}
CONSTANTS = ("CONSTANT", "ASSUME")  # captions and parameters, under the present name and the old one
NODE_FIELD = re.compile(rf"{STRING}|\b(kind|parents)\s*=", re.DOTALL | re.IGNORECASE)
CENTER = re.compile(r"\bcenter\s*=", re.IGNORECASE)
PRIVATE_FIELD = re.compile(rf"\b{PRIVATE}\s*=\s*({STRING})", re.DOTALL)
ITEM = re.compile(rf'(?:[^",]++|{STRING})*+,', re.DOTALL)
OWN_ESCAPE = re.compile(r"\\(?:([0-9A-Fa-f]{2})|(\|)|.)", re.DOTALL)  # a Latin-1 byte, a bar, or any other
UNDEFINED = "@undef"
IMPOSSIBLE = "@imposs"  # in the rows of parents' states that cannot occur together
NOISE = 1e-12  # what is left of 1 after subtracting a row that sums to 1
LONGEST = 30  # characters of a name
MODEL_FIELDS = ("kind", "discrete", "states", "levels", "numstates", "parents", "probs", "functable")


class NeticaScanner(Scanner):
    """Netica's strings have two more escapes than other formats'."""

    def prose(self, span: Span | None) -> str:
        return super().prose(span and _unescaped(span))

    def names(self, span: Span) -> list[str]:
        return super().names(_unescaped(span))


def _unescaped(span: Span) -> Span:
    """The text with only the escapes that every format has. A null byte becomes a space."""

    def plain(found: re.Match[str]) -> str:
        return quoted(chr(int(found[1], 16) or 32))[1:-1] if found[1] else found[2] or found[0]

    return Span(OWN_ESCAPE.sub(plain, span.text), span.at) if "\\" in span.text else span


@dataclass(slots=True)
class Node:
    scanner: Scanner
    name: str
    at: int
    fields: dict[str, Span]

    def items(self, key: str) -> list[str]:
        return self.scanner.names(self.fields[key]) if key in self.fields else []

    def word(self, key: str, default: str) -> str:
        return " ".join(self.items(key)).upper() or default

    def numbers(self, span: Span, impossible: str = "0", undefined: str = UNDEFINED) -> Table:
        text = span.text.replace(IMPOSSIBLE, impossible.ljust(len(IMPOSSIBLE)))
        return self.scanner.numbers(Span(text.replace(UNDEFINED, undefined.ljust(len(UNDEFINED))), span.at))

    def titles(self) -> list[str]:
        """Of the states, with "" for a blank item."""
        if (span := self.fields.get("statetitles")) is None or not (words := self.items("statetitles")):
            return []
        items = [
            item[:-1].strip() for item in ITEM.findall(span.text.strip().removeprefix("(").removesuffix(")") + ",")
        ]
        return [self.scanner.prose(Span(item, 0)) if '"' in item else item for item in items] if items[1:] else words


def read(source: Source) -> Model:
    return read_with_draft(source)[0]


def read_with_draft(source: Source) -> tuple[Model, Draft]:
    scanner, draft, nodes = NeticaScanner(source, SYNTAX), Draft(source), []
    classes: dict[str, Node] = {}
    constants: set[str] = set()
    while scanner.accept("define"):
        _define_class(scanner, draft, classes)
    scanner.expect("bnet")
    draft.name = scanner.name()
    if scanner.accept("("):
        scanner.until(")")
    scanner.expect("{")
    while not scanner.accept("}"):
        if scanner.accept("node"):
            node = _scan_node(scanner, draft, classes)
            if node.word("kind", "NATURE") in CONSTANTS:
                constants.add(node.name)
            else:
                _declare(draft, node)
                nodes.append(node)
        elif scanner.accept("define"):
            _define_class(scanner, draft, classes)
        elif scanner.accept("param"):
            raise _fragment(scanner, scanner.at, scanner.name())
        elif not scanner.accept(";"):
            _describe(scanner, draft)
    scanner.accept(";")
    if scanner.token:
        raise scanner.unexpected("the end of the file, which may hold one network")
    for node in nodes:
        if constants and (fixed := constants.intersection(node.items("parents")).difference(draft.nodes)):
            raise scanner.error(
                f"{node.name} has the constant {min(fixed)} as a parent, which is not supported", node.at
            )
        _define(draft, node)
        _annotate(draft, node)
    draft.name = restored(draft.name, draft.private.get("name"), LONGEST)
    draft.keep_file(__name__)
    return draft.build(), draft


def _fragment(scanner: Scanner, at: int, name: str) -> Exception:
    return scanner.error(
        f"this is a fragment of a network, not a whole one: {name} stands for a node outside it. "
        "Connect it to a network in Netica, and save that",
        at,
    )


def _define_class(scanner: Scanner, draft: Draft, classes: dict[str, Node]) -> None:
    if scanner.accept("node"):
        node = _scan_node(scanner, draft, classes)
        classes[node.name] = node
    else:
        _statement(scanner)
    scanner.accept(";")


def _scan_node(scanner: Scanner, draft: Draft, classes: dict[str, Node]) -> Node:
    """`X (A, B) { fields }`, with the fields of the classes A and B that X does not set itself."""
    at, name = scanner.at, scanner.name()
    bases = scanner.names(scanner.until(")")) if scanner.accept("(") else []
    own = scanner.fields()
    inherited: dict[str, Span] = {}
    for base in bases:
        if base not in classes:
            hint = suggestion(base, list(classes))
            raise scanner.error(f"{name} inherits from {base!r}, which no 'define node' declares before it.{hint}", at)
        fields = classes[base].fields
        draft.imply(sum(1 + len(span.text) // 2 for span in fields.values()), name, at)
        for key, span in fields.items():
            first = inherited.setdefault(key, span)
            if first is not span and key in MODEL_FIELDS and key not in own and first.text.split() != span.text.split():
                raise scanner.error(f"{name} inherits two different values of {key}; give it its own", at)
    return Node(scanner, name, at, inherited | own if inherited else own)


def _statement(scanner: Scanner) -> Span:
    """Take a statement that says nothing about the tables. One that has swallowed a node is a fault."""
    first, statement = scanner.token, scanner.statement()
    if any(NODE_FIELD.findall(statement.text)):
        raise scanner.error(
            f"expected 'node' and found {shown(first)}, or a ';' is missing before a node", statement.at
        )
    return statement


def _describe(scanner: Scanner, draft: Draft) -> None:
    """Take in a statement about the whole network."""
    key, statement = scanner.token.lower(), _statement(scanner)
    if key in ("title", "comment"):
        setattr(draft, key, scanner.prose(Span(statement.text.partition("=")[2], statement.at)))
    elif key == "user":
        draft.private |= _private(statement)


def _private(user: Span | None) -> dict[str, Any]:
    found = user and PRIVATE_FIELD.search(user.text)
    return decoded(unquoted(found[1])) if found else {}


def _declare(draft: Draft, node: Node) -> None:
    kind = node.word("kind", "NATURE")
    if kind == "DISCONNECTED":
        raise _fragment(node.scanner, node.at, node.name)
    if kind not in KINDS:
        raise draft.source.error(f"{node.name} is a node of the kind {kind}, which is not supported", node.at)
    if any(delay != "0" for delay in node.items("delays")):
        raise draft.source.error(
            f"{node.name} has a time delay, and Netica's dynamic networks are not read; expand it in Netica", node.at
        )
    states, numbers = (1, None) if kind == "UTILITY" else _states(node)
    private = _private(node.fields.get("user{"))
    name = restored(node.name, private.get("name"), LONGEST)
    if isinstance(states, list):
        states = restored_labels(states, private.get("labels"), lambda labels: identifiers(labels, longest=LONGEST))
    draft.declare(node.name, states, node.at, KINDS[kind], name, numbers, private)


def _states(node: Node) -> tuple[list[str] | int, Numbers | None]:
    """The states' names; failing those their titles, the numbers that they stand for, or how many there are."""
    titles, count = node.titles(), node.word("numstates", "")
    is_titled = all(titles) and len(set(titles)) == len(titles)
    names = node.items("states") or (node.items("statetitles") if is_titled else [])
    levels = node.scanner.numbers(node.fields["levels"]).tolist() if "levels" in node.fields else []
    if node.word("discrete", "TRUE") == "FALSE" and (levels or not names):
        if len(levels) < 2:
            raise node.scanner.error(f"{node.name} is continuous, which is not supported; discretize it", node.at)
        return names or len(levels) - 1, {"edges": levels}
    if levels:
        return names or list(with_repeats_numbered(node.items("levels"))), {"values": levels}
    return names or len(titles) or (int(count) if count.isdecimal() and len(count) < 10 else 0), None


def _define(draft: Draft, node: Node) -> None:
    name, kind = node.name, draft.nodes[node.name].kind
    scope = draft.scope(name, node.items("parents"), node.at)
    probabilities, function = node.fields.get("probs"), node.fields.get("functable")
    if kind == "decision":
        draft.observe(name, scope, node.at)
    elif function and not probabilities and UNDEFINED in function.text and set(node.items("functable")) == {UNDEFINED}:
        draft.define_uniform(name, scope, node.at)
    elif kind == "utility" and function:
        draft.define(name, scope, _utilities(node, function), function.at, function.place_of_number)
    elif kind == "chance" and probabilities:
        _define_probabilities(draft, node, scope, probabilities)
    elif function:
        words = node.items("functable")
        results = [None if word in (IMPOSSIBLE, UNDEFINED) else _state(node, scope[-1], word) for word in words]
        draft.define_function(name, scope, results, function.at)
        if UNDEFINED in function.text:
            _make_uniform(draft, name, np.array(words) == UNDEFINED)
    elif "equation" in node.fields:
        raise draft.source.error(f"{name} has an equation and no table; convert it to a table in Netica", node.at)
    else:
        for key, span in node.fields.items():  # a slip in the table's key must not leave the node uniform
            if (hint := suggestion(key, ["probs", "functable"])) or key.startswith("prob"):
                raise draft.source.error(f"{name} has no table, but has {shown(key)}.{hint}", span.at)
        draft.define_uniform(name, scope, node.at)


def _utilities(node: Node, span: Span) -> Table:
    """A discrete utility gives each entry as one of its states, which `levels` puts a number to."""
    if "levels" in node.fields:
        levels = node.items("levels")
        meant = dict(zip(node.items("states"), levels, strict=False)) | {f"#{n}": each for n, each in enumerate(levels)}
        if node.word("discrete", "TRUE") == "TRUE":
            span = Span(re.sub(r"[^\s(),]+", lambda word: meant.get(word[0], word[0]), span.text), span.at)
    return node.numbers(span)


def _make_uniform(draft: Draft, key: str, undefined: Any) -> None:
    """Fill the rows that Netica leaves undefined."""
    own = draft.nodes[key]
    if own.table is not None and undefined.any():
        rows = undefined.reshape(*own.table.values.shape[:-1], 1)
        own.table = Factor.wrap(own.table.variables, np.where(rows, 1 / own.variable.size, own.table.values))
        draft.missing.append(key)


def _state(node: Node, variable: Variable, word: str) -> str:
    """The label for a word that names a state, or gives its position as `#2`. A measured value stays as it is."""
    if word.startswith("#") and word[1:].isdecimal() and len(word) < 10 and int(word[1:]) < variable.size:
        return variable.states[int(word[1:])]
    if "user{" in node.fields and word in (written := node.items("states")):
        return variable.states[written.index(word)]
    return word


def _define_probabilities(draft: Draft, node: Node, scope: tuple[Variable, ...], span: Span) -> None:
    *parents, size = draft.shape(node.name, scope, span.at)
    values, count, written = node.numbers(span, undefined="nan"), math.prod(parents), size
    # Old files bracket each row and leave out its last number.
    if len(values) == count * (size - 1) and span.text.count("(") >= count:
        rows, written = values.reshape(count, size - 1), size - 1
        values = _completed(rows)
        if IMPOSSIBLE in span.text:
            marks = node.numbers(span, impossible="nan", undefined="0")
            values[np.isnan(marks).reshape(rows.shape).all(axis=1), -1] = 0
    draft.define(node.name, scope, values, span.at, lambda entry: span.place_of_number(entry // size * written))
    if UNDEFINED in span.text:
        _make_uniform(draft, node.name, np.isnan(values.reshape(count, size)[:, :written]).all(axis=1))


def _completed(rows: Table) -> Table:
    with np.errstate(over="ignore", invalid="ignore"):
        rest = 1 - rows.sum(axis=1, keepdims=True)
    return np.hstack([rows, np.where(rest > NOISE, rest, 0)])


def _annotate(draft: Draft, node: Node) -> None:
    own, fields, scanner = draft.nodes[node.name], node.fields, node.scanner
    own.about = {"title": scanner.prose(fields.get("title")), "comment": scanner.prose(fields.get("comment"))}
    if (visual := fields.get("visual{")) and (center := CENTER.search(visual.text)):
        own.about["position"] = point(visual.text, center.end())
    if own.kind == "utility":
        return
    variable = own.variable
    titles = node.titles()
    if len(titles) <= variable.size and ("states" in fields or tuple(node.items("statetitles")) != variable.states):
        own.about["state_titles"] = {state: text for state, text in zip(variable.states, titles, strict=False) if text}
    if "numcases" in fields and own.kind == "chance":
        draft.set_experience(node.name, fields["numcases"].text)
    if state := " ".join(node.items("evidence")):
        if state.isdecimal() and state not in variable.positions and not (variable.edges or variable.values):
            state = f"#{state}"
        draft.set_finding(node.name, _state(node, variable, state), fields["evidence"].at)
    elif likelihood := fields.get("likelihood"):
        weights = node.numbers(likelihood).tolist()
        if len(weights) != variable.size:
            raise scanner.error(f"the likelihood of {node.name} needs one number for each state", likelihood.at)
        draft.set_finding(node.name, dict(zip(variable.states, weights, strict=True)), likelihood.at)
    elif "value" in fields and (variable.edges or variable.values):
        draft.set_finding(node.name, " ".join(node.items("value")), fields["value"].at)
