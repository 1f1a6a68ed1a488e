"""Writing Netica's DNE files. A model that was read from one is written as its file, with the changes since."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from bucketwise.algebra.quantities import number_text
from bucketwise.algebra.variables import Variable
from bucketwise.formats import netica, numbers
from bucketwise.formats.losses import Losses
from bucketwise.formats.parsing.blocks import Block, parsed
from bucketwise.formats.parsing.draft import Origin
from bucketwise.formats.parsing.identifiers import identifiers
from bucketwise.formats.parsing.scanner import quoted, quoted_prose, whole
from bucketwise.formats.private import PRIVATE
from bucketwise.formats.source import Source
from bucketwise.formats.writing import Node, Original, changed_entries, keys_of, node_before, nodes_of, recall_entry
from bucketwise.models.base import Model

HEADER = "// ~->[DNET-1]->~\n\n"
KINDS = {kind: word for word, kind in netica.KINDS.items()}
STATE_FIELDS = ("discrete", "states", "numstates", "levels", "statetitles")
TABLE_FIELDS = ("kind", "chance", "parents", "probs", "functable")
FINDING_FIELDS = ("evidence", "likelihood", "value")
READ = {*STATE_FIELDS, *TABLE_FIELDS, *FINDING_FIELDS, "title", "comment", "numcases", "center", PRIVATE}


def write(model: Model) -> Iterator[str]:
    nodes, losses = nodes_of(model, "DNE"), Losses("DNE", "netica", model)
    original = Original.of(model, "netica", netica.read_with_draft)
    keys = keys_of((node.name for node in nodes), original, longest=netica.LONGEST)
    top = parsed(original.source.text, netica.SYNTAX) if original else Block(HEADER)
    if not original:
        top.statements.append(top.inner("bnet {", "};", indent=""))
    net = top.find("bnet")[0]
    classes = {block.words[2]: block for each in (top, net) for block in each.find("define") if len(block.words) > 2}
    blocks = {block.words[1]: block for block in net.find("node")}
    constants = [block for key, block in blocks.items() if not (original and key in original.draft.nodes)]
    written, renamed = [], [name for name, key in keys.items() if key != name]
    for node in nodes:
        before, key = node_before(original, node.name), original.keys.get(node.name) if original else None
        block = blocks.get(key or "") or net.inner("{", "\t};", "\n", "\t")
        private = original.draft.nodes[key].private if original and key else None
        same_keys = original is not None and all(original.keys.get(n) == keys[n] for n in (node.name, *node.parents))
        if not (same_keys and node == before):
            _inherit(block, classes)
            block.rename(f"node {keys[node.name]} {{")
            renamed += _write_node(block, node, before, keys, private or {}, same_keys, losses)
        written.append(block)
    taken = set(keys.values())
    for block in constants:
        if block.words[1] in taken:
            losses.outdate("The constant with the name", block.words[1])
        else:
            written.append(block)
    # The nodes go where the first one was, but after any class that they may inherit from.
    first = _first_node(net)
    net.remove("node")
    place = max([first, *(n + 1 for n, block in enumerate(net.statements) if block.key == "define")])
    net.statements[place:place] = written
    if original and (model != original.model or model.findings != original.model.findings):
        _forget_results(net, {key: keys[name] for name, key in original.keys.items() if name in keys}, original)
    _describe(net, model, original, losses)
    losses.warn_of_names(renamed)
    losses.warn()
    return top.text()


def _identifiers(names: Iterable[str]) -> list[str]:
    return identifiers(list(names), longest=netica.LONGEST)


def _first_node(net: Block) -> int:
    return next((n for n, block in enumerate(net.statements) if block.key == "node"), len(net.statements))


def _inherit(block: Block, classes: Mapping[str, Block]) -> None:
    """Give a node its own copy of what it inherits, so that any of that can be changed or removed."""
    bases, own, seen = block.words[2:], {each.key for each in block.statements}, set()
    while bases:
        if (base := bases.pop(0)) in seen or base not in classes:
            continue
        seen.add(base)
        inherited = [each for each in classes[base].statements if each.key not in own]
        block.statements[:0] = [parsed("".join(each.text()), netica.SYNTAX).statements[0] for each in inherited]
        own.update(each.key for each in inherited)
        bases[:0] = classes[base].words[3:]


def _describe(net: Block, model: Model, original: Original | None, losses: Losses) -> None:
    name, changed = getattr(model, "name", ""), changed_entries(model, original)
    key = _identifiers([name or "unknown"])[0]
    if net.words[1:2] != [key]:
        net.rename(f"bnet {key} {{")
    nodes = net.find("node")
    start = _first_node(net)
    net.statements, rest = net.statements[:start], net.statements[start:]
    later = Block(statements=rest)
    for entry in ("title", "comment"):
        if entry in changed:
            later.remove(entry)
            net.set(entry, quoted_prose(changed[entry]) if changed[entry] else None)
    private = losses.private(recall_entry(model), **({"name": name} if name and key != name else {}))
    _set_private(later if later.find("user") else net, private)
    if not net.find("visual") and not later.find("visual") and any(node.find("visual") for node in nodes):
        net.statements.append(net.inner("visual V1 {", "\t};", "\n", "\t"))
    net.statements += later.statements


def _forget_results(net: Block, kept: Mapping[str, str], original: Original) -> None:
    """After an edit, drop what Netica worked out from the old network, and references to nodes that are gone."""
    net.remove("elimorder")
    for node in net.find("node"):
        node.remove("belief")
    for group in net.find("nodeset"):
        for members in group.find("nodes"):
            listed = re.findall(r"[^\s(),;]+", members.bare.partition("=")[2])
            left = [kept.get(key, key) for key in listed if key in kept or key not in original.draft.nodes]
            if left != listed:
                group.set("Nodes", f"({', '.join(left)})")


def _write_node(
    block: Block,
    node: Node,
    before: Node,
    keys: Mapping[str, str],
    private: Mapping[str, Any],
    same_keys: bool,
    losses: Losses,
) -> list[str]:
    """Bring a node up to date. Returns the labels of its states that had to become identifiers."""
    about, then = node.annotation, before.annotation
    names: dict[str, Any] = {"name": node.name} if keys[node.name] != node.name else {}
    has_new_states = node.variable != before.variable or about.state_titles != then.state_titles or not before.name
    if has_new_states or not same_keys or not node.is_defined_as(before):
        old_states = block.remove(*STATE_FIELDS)
        # A discrete utility's table names its levels, and the new one has the numbers themselves.
        is_discrete = node.kind == "utility" and any(each.key == "levels" for each in old_states)
        states = [block.simple(line) for line in _state_fields(node)] if has_new_states or is_discrete else old_states
        block.remove(*TABLE_FIELDS)
        kind, *table = map(block.simple, _table_fields(node, keys))
        block.statements[:0] = [kind, *states, *table]
        if node.parents != before.parents or not same_keys:
            block.remove("inputs", "delays")
            for visual in block.find("visual"):
                visual.remove("link", "parent")
        if block.find("equation"):
            if node.has_rows_of(before) and same_keys and not has_new_states:
                block.set("EqnDirty", "TRUE")  # Netica's mark for a table that its equation did not give
            else:
                block.remove("equation", "eqndirty")
                losses.outdate("The equation", node.name)
    changed = []
    if not has_new_states:
        names |= {"labels": private["labels"]} if "labels" in private else {}
    elif block.find("states"):
        changed = [state for state, key in zip(node.states, _identifiers(node.states), strict=True) if key != state]
        names |= {"labels": node.states} if changed else {}
    held = {"edges", "values", "title", "comment", "position", "state_titles"}
    counts = about.experience if node.kind == "chance" else None
    if node.experience is not None:
        held.add("experience")
    if counts != then.experience or not (node.has_rows_of(before) or node.is_defined_as(before)):
        block.set("numcases", _listed(map(number_text, counts or ())) if "experience" in held else None)
    for entry in ("title", "comment"):
        if (text := getattr(about, entry)) != getattr(then, entry):
            block.set(entry, quoted_prose(text) if text else None)
    if has_new_states or node.finding != before.finding:
        block.remove(*FINDING_FIELDS)
        block.set("evidence", f"#{node.states.index(node.finding)}" if isinstance(node.finding, str) else None)
    if block.find(*FINDING_FIELDS):
        held.add("finding")
    if not block.find("levels"):
        held -= {"edges", "values"}
    if about.position != then.position:
        _inner(block, "visual V1").set("center", about.position and _listed(str(whole(x)) for x in about.position))
    _set_private(block, losses.private(node.entries(), held, **names))
    return changed


def _state_fields(node: Node) -> Iterator[str]:
    variable = node.variable
    yield f"discrete = {'FALSE' if variable is None or variable.edges else 'TRUE'};"
    if variable is None:
        return
    titles = node.annotation.state_titles
    if titles or not _spells_its_levels(variable):
        yield f"states = {_listed(_identifiers(variable.states))};"
    if titles:
        yield f"statetitles = {_listed(quoted_prose(titles.get(state, '')) for state in variable.states)};"
    if levels := variable.edges or variable.values:
        yield f"levels = {_listed(map(number_text, levels)).replace('inf', 'INFINITY')};"


def _spells_its_levels(variable: Variable) -> bool:
    return variable.has_default_labels and all(map(math.isfinite, variable.values or ()))


def _table_fields(node: Node, keys: Mapping[str, str]) -> Iterator[str]:
    yield f"kind = {KINDS[node.kind]};"
    yield f"chance = {'CHANCE' if node.kind == 'chance' else 'DETERMIN'};"
    yield f"parents = {_listed(keys[parent] for parent in node.parents)};"
    if node.table is not None:
        rows: Iterable[str] = numbers.rows(node.table.values, ", ")
        if node.kind == "chance":
            zeros, marks = (", ".join([word] * len(node.states)) for word in ("0.0", netica.IMPOSSIBLE))
            rows = (marks if row == zeros else row for row in rows)
        table = ",\n\t\t ".join(rows)
        yield f"{'probs' if node.kind == 'chance' else 'functable'} =\n\t\t({table});"


def _listed(words: Iterable[str]) -> str:
    return f"({', '.join(words)})"


def _inner(block: Block, head: str) -> Block:
    """The first inner block of a kind, which is added if there is none."""
    kind = head.split()[0]
    if not (found := [each for each in block.find(kind) if not each.bare]):
        indent = block.indent + "\t"
        found = [block.inner(f"{head} {{", f"{indent}}};", block.indent, indent)]
        block.statements += found
    return found[0]


def _set_private(block: Block, text: str) -> None:
    for user in block.find("user"):
        user.remove(PRIVATE)
    if text:
        _inner(block, "user U1").set(PRIVATE, quoted(text))


def unread(origin: Origin) -> list[str]:
    """The fields of a DNE file that no annotation holds."""
    top = parsed(Source(origin.suffix, origin.data).text, netica.SYNTAX)
    blocks = [block for net in top.find("bnet") for block in net.statements if block.key != "define"]
    found = [
        f"constant {block.words[1]}"
        for block in blocks
        if block.key == "node"
        and any(word in kind.bare.upper() for kind in block.find("kind") for word in netica.CONSTANTS)
    ]
    for block in blocks:
        if block.key in ("node", "visual", "user"):
            blocks += block.statements
        elif block.words and block.key not in READ:
            found.append(block.words[0])
    return list(dict.fromkeys(found))
