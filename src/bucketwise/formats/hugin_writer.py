"""Writing Hugin's NET language. A model that was read from it is written as its file, with the changes since."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from bucketwise.algebra.factors import Table
from bucketwise.algebra.quantities import edges_rise, number_text
from bucketwise.algebra.variables import Variable
from bucketwise.formats import hugin, numbers
from bucketwise.formats.losses import Losses
from bucketwise.formats.parsing.blocks import Block, has_comments, parsed
from bucketwise.formats.parsing.draft import Origin
from bucketwise.formats.parsing.identifiers import identifier, labels_without_quotes, without_quotes
from bucketwise.formats.parsing.scanner import quoted, quoted_prose, whole
from bucketwise.formats.private import PRIVATE
from bucketwise.formats.source import Source, split_suffix
from bucketwise.formats.writing import (
    Node,
    Original,
    changed_entries,
    keys_of,
    node_before,
    nodes_of,
    with_literal_arcs,
)
from bucketwise.models.base import Model

# The first words of a NET file's blocks, which other programs' grammars reserve.
RESERVED = frozenset(["net", "potential", "data", "states", "class", "discrete", *hugin.KINDS, *hugin.UNSUPPORTED])
DECLARATIONS = ("discrete", *hugin.KINDS)
READ = {"name", "label", "hr_desc", "position", "states", "subtype", "state_values", "data", "experience", PRIVATE}


def files(model: Model, path: str) -> Mapping[str, Iterable[str]]:
    return {path: write(model, split_suffix(path)[1])}


def write(model: Model, suffix: str = ".net") -> Iterator[str]:
    original = Original.of(model, "hugin", hugin.read_with_draft)
    model, reading = with_literal_arcs(model, original)
    nodes, losses = nodes_of(model, "NET"), Losses("NET", "hugin", model)
    keys = keys_of((node.name for node in nodes), original, RESERVED)
    top = parsed(original.source.text, hugin.SYNTAX) if original else Block(indent="")
    was_class = next(iter(top.find("class")), None)
    body, first = was_class or top, top.statements[0] if top.statements else Block()
    header, first.lead = first.lead, ""
    declarations = {block.words[-1]: block for block in body.remove(*DECLARATIONS)}
    potentials = {block.words[1 + (block.words[0].lower() == "discrete")]: block for block in body.remove("potential")}
    net = _net(top, body)
    _describe(net, model, original, keys)
    texts = changed_entries(model, None)
    private = losses.private({}, **reading, **{key: text for key, text in texts.items() if '"' in text})
    net.set(PRIVATE, quoted(private) if private else None)
    positions = _positions(nodes, original, net)
    node_blocks, potential_blocks = [], []
    for node in nodes:
        before, key = node_before(original, node.name), original and original.keys.get(node.name)
        node_blocks.append(declarations.get(key or "") or top.inner("{", "}", "\n"))
        potential_blocks.append(potentials.get(key or "") or top.inner("{", "}", "\n"))
        _declare(node_blocks[-1], node, before, keys[node.name], losses)
        if positions is not None:
            node_blocks[-1].set("position", positions.get(node.name))
        renamed = original is not None and any(original.keys.get(n) != keys[n] for n in (node.name, *node.parents))
        _define(potential_blocks[-1], node, before, keys, renamed, losses)
    if suffix == ".oobn" or (was_class and original and original.source.path == suffix):
        whole_class = was_class or top.inner("{", "}")
        whole_class.rename(f"class {identifier(getattr(model, 'name', '') or 'unknown')}\n{{")
        whole_class.statements = [*net.statements, *node_blocks, *potential_blocks]
        top.statements = [whole_class]
    else:
        for block in net.remove("inputs", "outputs") if was_class else ():
            if block.bare.partition("=")[2].strip("(); \t\r\n"):
                losses.outdate(f"Outside a class, the list of {block.key}", getattr(model, "name", ""))
        top.statements = [net, *node_blocks, *potential_blocks]
    losses.warn_of_names(name for name, key in keys.items() if key != name)
    losses.warn()
    yield header
    yield from top.text()


def _net(top: Block, body: Block) -> Block:
    """The attributes of the whole network, taken out of the file or of its class."""
    net, *others = body.remove("net") or [top.inner("net\n{", "}")]
    net.statements += [each for block in others for each in block.statements]
    net.statements += [each for each in body.statements if each.words]
    return net


def _describe(net: Block, model: Model, original: Original | None, keys: Mapping[str, str]) -> None:
    name, changed = getattr(model, "name", ""), changed_entries(model, original)
    if "name" in changed or (name and not net.find("name")):
        net.set("name", quoted(without_quotes(name) or "unknown"))
    for attribute, entry in (("label", "title"), ("HR_Desc", "comment")):
        if entry in changed:
            net.set(attribute, _prose(changed[entry]))
    if original and any(keys.get(name) != key for name, key in original.keys.items()):
        renamed = {key: keys[name] for name, key in original.keys.items() if name in keys}
        for block in net.find("inputs", "outputs"):
            listed = block.bare.partition("=")[2].translate(str.maketrans("();", "   ")).split()
            net.set(block.key, f"({' '.join(renamed[key] for key in listed if key in renamed)})")


def _positions(nodes: Sequence[Node], original: Original | None, net: Block) -> dict[str, str] | None:
    """The text of each position, or None if none has changed."""
    now = {node.name: node.annotation.position for node in nodes if node.annotation.position}
    if original and now == {n: e.annotation.position for n, e in original.nodes.items() if e.annotation.position}:
        return None
    points = list(now.values())
    if not any(statement.key.startswith("unbbayes") for statement in net.statements):
        points = hugin.mirrored(points)
    return {name: f"({whole(x)} {whole(y)})" for name, (x, y) in zip(now, points, strict=True)}


def _declare(block: Block, node: Node, before: Node, key: str, losses: Losses) -> None:
    block.rename(f"{'node' if node.kind == 'chance' else node.kind} {key}\n{{")
    about, held = node.annotation, {"title", "comment", "position"}
    if about.title != before.annotation.title or key != node.name:
        label = about.title or (node.name if key != node.name else "")
        block.set("label", _prose(label))
    block.set(hugin.NAME, quoted(node.name) if key != node.name and '"' not in node.name else None)
    texts = {"name": node.name, "title": about.title, "comment": about.comment}
    exact: dict[str, Any] = {entry: text for entry, text in texts.items() if '"' in text}
    exact |= (
        {"title": about.title} if key != node.name and about.title in (node.name, without_quotes(node.name)) else {}
    )
    if (labels := labels_without_quotes(node.states)) != list(node.states):
        exact["labels"] = node.states
    if node.variable != before.variable:
        block.set("states", f"({' '.join(map(quoted, labels))})" if labels else None)
        subtype, values = _numbers(node.variable)
        block.set("subtype", subtype)
        block.set("state_values", values)
    if block.find("state_values"):
        held |= {"edges", "values"}
    if about.comment != before.annotation.comment:
        block.set("HR_Desc", _prose(about.comment))
    if node.experience is not None:
        held.add("experience")
    private = losses.private(node.entries(), held, **exact)
    block.set(PRIVATE, quoted(private) if private else None)


def _prose(text: str) -> str | None:
    """aGrUM cannot read a quotation mark inside a string, so the private attribute has the exact text."""
    return quoted_prose(without_quotes(text)) if text else None


def _numbers(variable: Variable | None) -> tuple[str | None, str | None]:
    """The subtype and the state values. Hugin needs them to rise, and aGrUM cannot read minus infinity."""
    if variable is None or not all(variable.states) or -math.inf in (variable.edges or variable.values or ()):
        return None, None
    if variable.edges and edges_rise(variable.edges):
        subtype, values = "interval", variable.edges
    elif variable.values and all(low < high for low, high in itertools.pairwise(variable.values)):
        subtype, values = "number", variable.values
    else:
        return None, None
    return subtype, f"({' '.join(map(number_text, values)).replace('inf', 'infinity')})"


def _define(block: Block, node: Node, before: Node, keys: Mapping[str, str], renamed: bool, losses: Losses) -> None:
    given = f" | {' '.join(keys[parent] for parent in node.parents)}" if node.parents else ""
    block.rename(f"potential ({keys[node.name]}{given})\n{{")
    if renamed or not node.is_defined_as(before):
        # Hugin would generate the old table again from an expression.
        if block.remove("model_nodes", "model_data"):
            losses.outdate("The expression", node.name)
        block.set("data", None if node.table is None else "".join(_nested(node.table.values)))
    same_rows = node.has_rows_of(before) or node.is_defined_as(before)
    if not same_rows and block.remove("fading"):
        losses.outdate("The fading table", node.name)
    if not same_rows or node.annotation.experience != before.annotation.experience:
        counts = node.experience
        block.set("experience", None if counts is None else "".join(_nested(counts)))


def _nested(values: Table) -> Iterator[str]:
    """A line for each row, in one pair of brackets for each axis."""
    periods = [values.size // values.shape[-1]] if values.ndim > 1 else []
    for size in values.shape[:-2]:
        periods.append(periods[-1] // size)
    for number, row in enumerate(numbers.rows(values)):
        opened, closed = (sum(edge % period == 0 for period in periods) for edge in (number, number + 1))
        yield f"\n    {' ' * (len(periods) - opened)}{'(' * opened}({row}){')' * closed}"


def unread(origin: Origin) -> list[str]:
    """The attributes of a NET file that no annotation holds."""
    top = parsed(Source(origin.suffix, origin.data).text, hugin.SYNTAX)
    blocks = [*top.statements, *(block for each in top.find("class") for block in each.statements)]
    inner = [each for block in blocks for each in block.statements if each.bare and each.key not in {*READ, hugin.NAME}]
    found = [each.words[0] for each in inner if each.words]
    return list(dict.fromkeys(found + ["% comments"] * has_comments(blocks)))
