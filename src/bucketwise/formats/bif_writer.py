"""Writing BIF. A model that was read from it keeps the properties and the comments of its file."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping

from bucketwise.algebra.factors import Factor
from bucketwise.formats import bif, numbers
from bucketwise.formats.losses import Losses
from bucketwise.formats.parsing.blocks import Block, parsed
from bucketwise.formats.parsing.draft import Origin
from bucketwise.formats.parsing.identifiers import identifiers
from bucketwise.formats.parsing.properties import READ, position_text
from bucketwise.formats.parsing.scanner import quoted, unquoted
from bucketwise.formats.private import PRIVATE
from bucketwise.formats.source import Source
from bucketwise.formats.writing import Node, Original, as_bayesian, model_entries, node_before, nodes_of
from bucketwise.models.base import Model

BARE = re.compile(r"(?!.*//)[\w+\-./<=>]+")
PLAIN = re.compile(r"-?[0-9]+|[A-Za-z_][\w.%-]*", re.ASCII)  # the labels that aGrUM reads


def write(model: Model) -> Iterator[str]:
    network = as_bayesian(model, "BIF").with_notes(model.notes)
    nodes, losses = nodes_of(network, "BIF"), Losses("BIF", "bif", model)
    original = Original.of(model, "bif", bif.read_with_draft)
    top = parsed(original.source.text, bif.SYNTAX) if original else Block(indent="")
    first = top.statements[0] if top.statements else Block()
    header, first.lead = first.lead, ""
    variables = {_variable_name(block): block for block in top.find("variable")}
    tables = {_variable_name(block): block for block in top.find("probability")}
    head = next(iter(top.find("network")), None) or top.inner("network {", "}")
    head.rename(f"network {_word(network.name or 'unknown')} {{")
    _set_property(head, PRIVATE, losses.private(model_entries(model)))
    labels = {node.name: _labels(node, original) for node in nodes}
    blocks = [variables.get(node.name) or top.inner("variable {", "}") for node in nodes]
    for block, node in zip(blocks, nodes, strict=True):
        _declare(block, node, node_before(original, node.name), labels[node.name], losses)
    losses.warn()
    yield header
    for block in (head, *blocks):
        yield from block.text()
    states = {node.name: list(map(_word, labels[node.name])) for node in nodes}
    for node, table in zip(nodes, network.factors, strict=True):
        if node.name in tables and node.is_defined_as(node_before(original, node.name)):
            yield from tables[node.name].text()
        else:
            yield from _table(table, states, tables.get(node.name) or Block())
    yield top.tail


def _variable_name(block: Block) -> str:
    """The variable that a block is about. A bare name may hold '=', at which `Block.words` stops."""
    return unquoted(bif.SYNTAX.item.findall(bif.SYNTAX.uncommented(block.head))[1])


def _labels(node: Node, original: Original | None) -> list[str]:
    """The states as the file is to have them. Labels such as "0 to 5", which nobody chose, become identifiers."""
    if original and node.variable == node_before(original, node.name).variable:
        before = original.draft.nodes[original.keys[node.name]]
        return list((before.written or before.variable).states)
    is_made_up = node.variable is not None and node.variable.has_default_labels
    return identifiers(node.states) if is_made_up and not all(map(PLAIN.fullmatch, node.states)) else list(node.states)


def _declare(block: Block, node: Node, before: Node, labels: list[str], losses: Losses) -> None:
    about, then = node.annotation, before.annotation
    block.rename(f"variable {_word(node.name)} {{")
    if node.variable != before.variable:
        block.remove("type")
        states = ", ".join(map(_word, labels))
        block.statements.insert(0, block.simple(f"type discrete [ {len(node.states)} ] {{ {states} }};"))
        _set_property(block, "fast", "")
    if about.title != then.title:
        _set_property(block, "description", "")
    if about.position != then.position:
        _set_property(block, "position", position_text(about.position))
    if node.finding != before.finding:  # aGrUM cannot read JavaBayes's form, so a new finding is private
        _set_property(block, "observed", "")
    present = {_property(each) for each in block.find("property")}
    held = {entry for key, entry in READ.items() if key in present and key != "fast"}
    exact = {"labels": node.states} if labels != list(node.states) else {}
    _set_property(block, PRIVATE, losses.private(node.entries(), held, **exact))


def _property(statement: Block) -> str:
    return bif.property_of(statement.bare.strip()[len("property") :].removesuffix(";"))[0]


def _set_property(block: Block, key: str, value: str) -> None:
    block.statements = [each for each in block.statements if each.key != "property" or _property(each) != key]
    if value:
        block.statements.append(block.simple(f"property {key} = {quoted(value) if key == PRIVATE else value};"))


def _table(table: Factor, states: Mapping[str, list[str]], old: Block) -> Iterator[str]:
    *parents, child = table.names
    given = f" | {', '.join(map(_word, parents))}" if parents else ""
    yield f"{old.lead}probability ( {_word(child)}{given} ) {{\n"
    keys = itertools.product(*(states[parent] for parent in parents))
    for key, row in zip(keys, numbers.rows(table.values, ", "), strict=True):
        yield f"  ({', '.join(key)}) {row};\n" if parents else f"  table {row};\n"
    for kept in old.find("property"):
        yield from kept.text()
    yield "}\n"


def _word(name: str) -> str:
    return name if BARE.fullmatch(name) else quoted(name)


def unread(origin: Origin) -> list[str]:
    """The properties of a BIF file that no annotation holds."""
    text = Source(origin.suffix, origin.data).text
    bare = bif.SYNTAX.uncommented(text)
    keys = (bif.property_of(found)[0] for found in bif.PROPERTY.findall(bare))
    return [
        *dict.fromkeys(f"property {key}" for key in keys if key and key not in READ),
        *["comments"] * (bare != text),
    ]
