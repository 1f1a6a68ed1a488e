"""What an XDSL file says besides its tables: diagnostic roles, costs, and GeNIe's titles and drawing."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from bucketwise.formats.parsing.draft import Draft
from bucketwise.formats.parsing.markup import Document, Element

ROLES = {"target": "fault", "observation": "test"}
COLOR = re.compile("[0-9a-fA-F]{6}")
ESCAPE = re.compile(r"\\([\\n])")
# How a file names bucketwise as its creator. Formats 1 and 2 gave no number, and invert each noisy-MAX's strengths.
APP, UNNUMBERED_APP = "bucketwise format 3", "bucketwise"
# What bucketwise writes for a node without a colour or a size, since GeNIe needs both.
FILL, SIZE = "e5f6f7", (110.0, 50.0)

SomeElement = TypeVar("SomeElement", bound=Element)


def property_text(element: Element | None, key: str) -> str | None:
    for found in element.all("property") if element else []:
        if found.attributes.get("id") == key:
            return found.text
    return None


def is_ours(genie: Element) -> bool:
    return genie.attributes.get("app", "").startswith(UNNUMBERED_APP)


def drawings(root: Element) -> list[Element]:
    return [genie for extensions in root.all("extensions") for genie in extensions.all("genie")]


def drawn_nodes(genie: SomeElement) -> Iterator[tuple[SomeElement, SomeElement]]:
    """Each <node> of a drawing, after the <genie> or the <submodel> that holds it."""
    holders = [genie]
    for holder in holders:
        holders += holder.all("submodel")
        yield from ((holder, node) for node in holder.all("node"))


def annotate(document: Document, draft: Draft, root: Element, nodes: Sequence[Element]) -> None:
    for element in nodes:
        node = draft.nodes[element.attributes["id"]]
        about = node.about = {}
        if role := ROLES.get(element.attributes.get("diagtype", "")):
            about["role"] = role
        for state in element.children:
            if "label" in state.attributes or "fault" in state.attributes:
                about |= _about_states(node.variable.states if node.kind != "utility" else (), element.all("state"))
                break
    for costs in root.all("observationcost"):
        for element in costs.all("node"):
            # A cost that depends on other nodes has several numbers, and stays the format's own.
            cost = _floats("".join(each.text for each in element.all("cost")))
            if len(cost) == 1 and (known := draft.nodes.get(element.attributes.get("id", ""))):
                known.about = (known.about or {}) | {"cost": cost[0]}
    for genie in drawings(root):
        _read_drawing(draft, genie)


def _about_states(labels: Sequence[str], states: Sequence[Element]) -> dict[str, Any]:
    pairs = [(label, state.attributes) for label, state in zip(labels, states, strict=False)]
    return {
        "fault_states": tuple([label for label, state in pairs if state.get("fault") in ("true", "1")]),
        "state_titles": {label: state["label"] for label, state in pairs if state.get("label")},
    }


def _read_drawing(draft: Draft, genie: Element) -> None:
    app, title = genie.attributes.get("app", ""), genie.attributes.get("name", "")
    draft.title = "" if is_ours(genie) and title == draft.name else title
    draft.comment = "".join(_comment(each.text) for each in genie.all("comment"))
    if app.startswith("aGrUM"):
        draft.recall = "unstated"
    for _, element in drawn_nodes(genie):
        key = element.attributes.get("id", "")
        if (node := draft.nodes.get(key)) is None or (about := node.about) is None:
            continue
        for child in element.children:
            if child.tag == "name":
                about["title"] = child.text
            elif child.tag == "position" and len(box := _floats(child.text)) == 4:
                left, top, right, bottom = box
                about["position"], about["size"] = (
                    ((left + right) / 2, (top + bottom) / 2),
                    (right - left, bottom - top),
                )
            elif child.tag == "interior" and COLOR.fullmatch(color := child.attributes.get("color", "")):
                about["color"] = "#" + color.lower()
            elif child.tag == "comment":
                about["comment"] = _comment(child.text)
        if about.get("title") == key and "title" in (node.private or {}):  # the id stands in for what XML cannot hold
            del about["title"]
        if is_ours(genie):
            for field, default in (("title", key), ("color", "#" + FILL), ("size", SIZE)):
                if about.get(field) == default:
                    del about[field]


def _floats(text: str) -> list[float]:
    """The numbers of a text, or none if it holds anything else."""
    try:
        numbers = list(map(float, text.split()))
    except ValueError:
        return []
    return numbers if math.isfinite(2 * sum(map(abs, numbers))) else []


def _comment(text: str) -> str:
    r"""GeNIe writes a line break as \n."""
    return ESCAPE.sub(lambda found: "\n" if found[1] == "n" else "\\", text)


def comment_text(comment: str) -> str:
    return re.sub(r"\\(?=[\\n\n])", r"\\\\", comment).replace("\n", r"\n")
