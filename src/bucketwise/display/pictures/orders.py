"""Pictures of an elimination order: the ordered graph, and the bucket tree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from math import log2

from bucketwise.display.pictures import dot
from bucketwise.display.pictures.dot import AMBER, BLUE, MUTED, Canvas, Markup, text
from bucketwise.display.pictures.networks import OBSERVED, SHAPES
from bucketwise.display.pictures.outline import CHANCE, DECISION, Focus, Outline
from bucketwise.display.pictures.picture import Picture
from bucketwise.display.traces.notation import Notation
from bucketwise.display.traces.records import Function, Message, Role, Step, Trace
from bucketwise.engine.planning.forecast import count_text
from bucketwise.models.base import Model
from bucketwise.models.graphs import Graph, joining

ROW, PILL, COLUMN = 38, 24, 52  # in points: between variables, the height of one, and a column of widths
MOST_ORDERED = 40
MOST_LISTED = 4  # functions of a bucket, and variables of a scope
FILL = "#c2377b"

# Graphviz sets a subscript at full size in SVG, where it overprints its neighbours, so these are only small.
LABELS = Notation(text, below='<font point-size="8">{}</font>', above='<font point-size="8">.{}</font>')


def ordered_graph(model: Model, before: Trace, after: Trace, order: Sequence[str], focus: Focus) -> Picture:
    """The first variable to be eliminated is on top. If evidence changes the graph, a second panel shows how."""
    graph, left = _graph(model, before), _graph(model, after).without(list(after.observed))
    shown, caption = focus.nodes(Outline.of(graph), MOST_ORDERED)
    rows, canvas = [name for name in order if model.positions[name] in shown], Canvas()
    edge = _panel(canvas, 0, "Ordered graph" if left == graph else "Before evidence", graph, order, rows)
    if left != graph:
        _panel(canvas, edge + 36, "After evidence", left, order, rows)
    return canvas.picture("an ordered graph", ["Eliminated from the top down. The fill edges are dashed.", *caption])


def _graph(model: Model, trace: Trace) -> Graph:
    return joining(model.variables, (model.indices(f.scope) for step in trace.steps for f in step.functions))


def _panel(canvas: Canvas, left: float, heading: str, graph: Graph, order: Sequence[str], rows: Sequence[str]) -> float:
    """Returns where it ends on the right."""
    place = {name: at for at, name in enumerate(name for name in order if name in graph.positions)}
    induced = graph.induced(list(place))
    widths = [Counter(min(edge, key=place.__getitem__) for edge in each.edges) for each in (graph, induced)]
    most = [max(each.values(), default=0) for each in widths]
    heights = {name: -ROW * row for row, name in enumerate(rows)}
    own = set(graph.edges)
    arcs = [(edge in own, *map(heights.__getitem__, edge)) for edge in induced.edges if heights.keys() >= set(edge)]

    def bulge(one: float, other: float) -> float:
        return float(2.2 * abs(one - other) ** 0.7)

    reach = {
        side: max((0.75 * bulge(a, b) for kind, a, b in arcs if kind == side), default=0) for side in (False, True)
    }
    pill = max(30, 14 + max(map(dot.text_width, rows), default=0))
    centre = left + reach[False] + pill / 2
    for original, one, other in arcs:
        side = 1 if original else -1
        x, out = centre + side * (pill / 2 - 1), centre + side * (pill / 2 + bulge(one, other))
        style = {} if original else {"color": FILL, "style": "dashed"}
        canvas.curve([(x, one), (out, one), (out, other), (x, other)], **style)
    columns = [centre + pill / 2 + reach[True] + COLUMN * (at + 0.6) for at in range(2)]
    for name, y in heights.items():
        canvas.shape((centre, y), pill, PILL, label=text(name), **({} if name in place else OBSERVED))
        for x, counts, top in zip(columns, widths, most, strict=True):
            widest = counts[name] == top > 0
            if name in place:
                canvas.write((x, y), text(str(counts[name]), BLUE if widest else MUTED, bold=widest))
        if name not in place:
            canvas.write((sum(columns) / 2, y), text("observed", AMBER, 10))
    for x, title in zip(columns, ("width", "induced"), strict=True):
        canvas.write((x, 26), text(title, MUTED, 10))
    right = columns[1] + COLUMN / 2
    canvas.write(((left + right) / 2, 68), text(heading, size=13, bold=True))
    canvas.write(((left + right) / 2, 51), text(f"width {most[0]}, induced width {most[1]}", MUTED))
    return right


def bucket_tree(model: Model, trace: Trace, focus: Focus) -> Picture:
    """Each edge is a message, and is thicker the more entries that has."""
    number = model.positions
    sent = [(number[s.variable.name], m) for s in trace.steps for m in s.sent]
    edges = [(sender, number[message.receiver]) for sender, message in sent if message.receiver is not None]
    shown, caption = focus.nodes(Outline(model.names, [CHANCE] * len(number), edges, True))
    inside = set(shown)
    statements = [_bucket(number[s.variable.name], s, trace) for s in trace.steps if number[s.variable.name] in inside]
    constants = False
    for sender, message in sent:
        if sender in inside and (message.receiver is None or number[message.receiver] in inside):
            constants |= message.receiver is None
            end = "result" if message.receiver is None else f"n{number[message.receiver]}"
            colour = dot.GREEN if message.function.is_utility else dot.LINE
            weight = f"{min(1 + log2(message.entries) / 3, 5):.1f}"
            statements.append(
                dot.statement(f"n{sender} -> {end}", label=_message(message), penwidth=weight, color=colour)
            )
    if constants:
        statements.append(dot.statement("result", label=text("result", MUTED), shape="plaintext", style=""))
    largest = max((message.entries for _, message in sent), default=1)
    facts = f"Induced width {trace.induced_width}; the largest message has {_entries(largest)}"
    return dot.picture("a bucket tree", statements, [trace.title, facts, *caption], nodesep=0.35, ranksep=0.25)


def _bucket(node: int, step: Step, trace: Trace) -> str:
    name = step.variable.name
    heading = f"{name} = {trace.observed[name]}" if step.role is Role.OBSERVED else name
    lines = [text(heading, size=12, bold=True), *map(_call, step.functions[:MOST_LISTED])]
    if (more := len(step.functions) - MOST_LISTED) > 0:
        lines.append(text(f"and {more:,} more", MUTED, 9))
    style = OBSERVED if step.role is Role.OBSERVED else {}
    if step.role is Role.KEPT or (step.role is Role.MAX and trace.task in ("mmap", "meu")):
        style = {key: SHAPES[DECISION][key] for key in ("color", "fillcolor")}
    return dot.statement(f"n{node}", label=dot.stacked(lines), margin="0.12,0.05", **style)


def _message(message: Message) -> Markup:
    lines = (_call(message.function), text(_entries(message.entries), MUTED, 9))
    return dot.table(f'<td width="6"></td><td align="left">{line}</td>' for line in lines)


def _call(function: Function) -> Markup:
    scope = function.scope
    if len(scope) > MOST_LISTED + 1:
        function = function._replace(scope=(*scope[: MOST_LISTED - 1], f"…{len(scope) - MOST_LISTED} more…", scope[-1]))
    return Markup(LABELS.call(function))


def _entries(count: int) -> str:
    return "1 entry" if count == 1 else f"{count_text(count)} entries" if count < 1e300 else "over 1e300 entries"
