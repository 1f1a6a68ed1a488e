"""Hugin's NET language, which SamIam, UnBBayes, gRain and bnlearn write too."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bucketwise.algebra.factors import Factor
from bucketwise.algebra.names import MOST_LISTED
from bucketwise.errors import ModelError
from bucketwise.formats.notices import warn
from bucketwise.formats.parsing.draft import Draft, Kind, Numbers
from bucketwise.formats.parsing.identifiers import (
    labels_without_quotes,
    restored,
    restored_labels,
    restored_text,
    without_quotes,
)
from bucketwise.formats.parsing.scanner import Scanner, Span, Syntax, point
from bucketwise.formats.private import PRIVATE, decoded
from bucketwise.formats.source import Source
from bucketwise.models.base import Model
from bucketwise.models.validation import ROW_TOLERANCE, row_text

SYNTAX = Syntax(r"%[^\r\n]*+", ("%",), "{}(),;|=", single=("states", "data"))
KINDS: dict[str, Kind] = {"node": "chance", "decision": "decision", "utility": "utility"}
UNSUPPORTED = ("continuous", "function", "instance", "temporal")
NAME = "bucketwise_name"  # the attribute that keeps a name which is not an identifier
HUGIN = re.compile(r"\bHR_\w*+\s*+=")  # an attribute of Hugin's own editor
# aGrUM writes the labels of intervals without quotes, as in `states = ([1;2.5[ [2.5;4] );`.
AGRUM = re.compile(rb'software = "aGrUM')
AGRUM_INTERVALS = re.compile(rb"(?m)^([ \t]*+states = \()((?:[\[(][-+.\w]++;[-+.\w]++[\[\])] )++)(?=\);)")
ROUNDING = 1e-6  # a weight this far below zero, relative to its row, is Hugin's single-precision zero


@dataclass(slots=True)
class Potential:
    child: str
    parents: list[str]
    at: int
    fields: dict[str, Span]


def read(source: Source) -> Model:
    return read_with_draft(source)[0]


def read_with_draft(source: Source) -> tuple[Model, Draft]:
    if AGRUM.search(source.data):
        source = Source(source.path, AGRUM_INTERVALS.sub(_as_interval_node, source.data))
    scanner, draft, potentials, net = Scanner(source, SYNTAX), Draft(source), [], dict[str, Span]()
    if is_class := scanner.accept("class"):
        draft.name = scanner.name()
        scanner.expect("{")
    while scanner.token not in ("", "}"):
        scanner.accept("discrete")
        at, word = scanner.at, scanner.token.lower()
        if word in KINDS:
            scanner.take()
            _node(scanner, draft, KINDS[word])
        elif scanner.accept("potential"):
            potentials.append(_potential(scanner, at))
        elif scanner.accept("net"):
            net |= scanner.fields()
        elif word in UNSUPPORTED:
            scanner.take()
            scanner.accept("node")
            raise scanner.error(f"{scanner.name()} is a node of the kind '{word}', which is not supported", at)
        elif is_class:
            key = scanner.name().lower()
            scanner.expect("=")
            net[key] = scanner.statement()
        elif not scanner.accept(";"):
            raise scanner.unexpected("'net', 'node', 'decision', 'utility' or 'potential'")
    if is_class:
        scanner.expect("}")
    if scanner.token:
        raise scanner.unexpected("the end of the file, which may hold one network")
    for potential in potentials:
        _define(scanner, draft, potential)
    _describe(scanner, draft, net)
    try:
        return draft.build(), draft
    except ModelError:  # most files hold probabilities, and are spared a pass over each table
        scaled = _scale_weights(draft)
        model = draft.build()
        if scaled:
            warn(f"{source.path}: as in Hugin, rows that do not sum to 1 are scaled: {'; '.join(scaled)}.")
        return model, draft


def _as_interval_node(found: re.Match[bytes]) -> bytes:
    """aGrUM's list of intervals in Hugin's words, on the same line and up to the last bracket."""
    labels = found[2].split()
    pairs = [label[1:-1].split(b";") for label in labels]
    states = found[1] + b" ".join(b'"%s"' % label for label in labels)
    if any(below[1] != above[0] for below, above in pairwise(pairs)):
        return states
    edges = [pairs[0][0], *(high for _, high in pairs)]
    if labels[0].startswith(b"(") and labels[-1].endswith(b")"):  # the outer intervals are open
        edges[0], edges[-1] = b"-infinity", b"infinity"
    return states + b"); subtype = interval; state_values = (" + b" ".join(edges)


def _node(scanner: Scanner, draft: Draft, kind: Kind) -> None:
    at, key, fields = scanner.at, scanner.name(), scanner.fields()
    private = decoded(scanner.string(fields[PRIVATE])) if PRIVATE in fields else {}
    labels = scanner.names(fields["states"]) if "states" in fields else []
    labels = restored_labels(labels, private.get("labels"), labels_without_quotes)
    states: list[str] | int = labels
    numbers = _numbers(scanner, fields, key, len(labels)) if "state_values" in fields else None
    if (numbers and not all(labels)) or (len(labels) > 1 and not any(labels)):
        states = scanner.names(fields["state_values"]) if numbers and "values" in numbers else len(labels)
    name = restored(key, scanner.string(fields[NAME]) if NAME in fields else private.get("name"))
    node = draft.declare(key, states, at, kind, name, numbers, private)
    if len(fields) > ("states" in fields):
        title = scanner.prose(fields.get("label"))
        node.about = {
            "title": "" if name != key and title in (name, without_quotes(name)) else title,
            "comment": scanner.prose(fields.get("hr_desc")),
            "position": point(fields["position"].text) if "position" in fields else None,
        }


def _numbers(scanner: Scanner, fields: dict[str, Span], key: str, count: int) -> Numbers | None:
    """An interval node has one value more than it has states."""
    span, subtype = fields["state_values"], (scanner.string(fields.get("subtype")) or "").lower()
    if subtype in ("label", "boolean") or not (values := scanner.numbers(span).tolist()):
        return None
    is_interval = subtype == "interval" or (not subtype and len(values) == count + 1)
    if count and len(values) != count + is_interval:
        needed = count + is_interval
        raise scanner.error(
            f"{key} has {count:,} states and {len(values):,} state_values; it needs {needed:,}", span.at
        )
    return {"edges" if is_interval else "values": values}


def _potential(scanner: Scanner, at: int) -> Potential:
    scanner.expect("(")
    child = scanner.name("the name of a node")
    if scanner.token not in ("|", ")"):
        raise scanner.unexpected("'|' or ')', as a potential belongs to one node,")
    return Potential(child, scanner.names(scanner.until(")")), at, scanner.fields())


def _define(scanner: Scanner, draft: Draft, potential: Potential) -> None:
    child, at, fields = potential.child, potential.at, potential.fields
    scope, node = draft.scope(child, potential.parents, at), draft.nodes[child]
    if node.kind == "decision":
        draft.observe(child, scope, at)
    elif data := fields.get("data"):
        draft.define(child, scope, scanner.numbers(data), data.at, data.place_of_number)
    elif "model_data" in fields:
        raise scanner.error(f"{child} has an expression and no table; save the file with its tables generated", at)
    elif not fields and node.kind == "utility":
        raise scanner.error(f"the utility {child} has no table; give it one, or remove it", at)
    elif not fields:
        draft.define_uniform(child, scope, at)
    if "experience" in fields and node.kind == "chance":
        draft.set_experience(child, fields["experience"].text)


def _describe(scanner: Scanner, draft: Draft, net: dict[str, Span]) -> None:
    """Take in the attributes of the whole network."""
    draft.keep_file(__name__)
    draft.title, draft.comment = scanner.prose(net.get("label")), scanner.prose(net.get("hr_desc"))
    draft.private = decoded(scanner.string(net.get(PRIVATE)))
    draft.name = restored_text(scanner.string(net.get("name")) or draft.name, draft.private.get("name"))
    if any(node.kind == "decision" for node in draft.nodes.values()) and (
        HUGIN.search(scanner.text) or scanner.prose(net.get("software")).startswith("aGrUM")
    ):
        draft.recall = "unstated"
    if not any(key.startswith("unbbayes") for key in net):
        placed = [node.about for node in draft.nodes.values() if node.about and node.about.get("position")]
        for about, position in zip(placed, mirrored([about["position"] for about in placed]), strict=True):
            about["position"] = position


def mirrored(positions: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """The drawing upside down, in the same bounds. Hugin's y grows upward, though that of UnBBayes does not."""
    heights = [y for _, y in positions]
    total = min(heights, default=0) + max(heights, default=0)
    return [(x, total - y) for x, y in positions]


def _scale_weights(draft: Draft) -> list[str]:
    """Hugin takes each row as weights, so (10 90) is (0.1 0.9). Rows with a wrong entry stay, to be reported.

    Returns a description of the rows that were scaled.
    """
    described, count = list[str](), 0
    for node in draft.nodes.values():
        if node.kind == "chance" and node.table is not None:
            values = node.table.values
            with np.errstate(all="ignore"):
                largest = values.max(axis=-1, keepdims=True)
                values = np.where((values < 0) & (values >= -ROUNDING * largest) & np.isfinite(largest), 0, values)
                sound = np.isfinite(largest) & (largest > 0) & (values.min(axis=-1, keepdims=True) >= 0)
                sums = values.sum(axis=-1, keepdims=True)
                # Weights near the largest double overflow when they are added.
                scaled = np.where(np.isfinite(sums), values, values / largest)
                scaled /= scaled.sum(axis=-1, keepdims=True)
                off = sound & (np.abs(sums - 1) > ROW_TOLERANCE / 2)
            node.table, count = Factor.wrap(node.table.variables, np.where(off, scaled, values)), count + int(off.sum())
            for at in np.argwhere(off)[: MOST_LISTED - len(described)].tolist():
                described.append(f"{row_text(node.table.variables, at[:-1])} from {sums[tuple(at)]:.6g}")
    return described + [f"and {count - len(described):,} more"] * (count > len(described))
