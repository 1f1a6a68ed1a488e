"""Where an XDSL file lists other states than the model does, and how tables pass between the two.

SMILE takes a noisy-MAX node's first state as its strongest, so one whose states rise is written in reverse. It refuses
a node of one state, so such a node gets a spare state: one that cannot occur, or a second option that changes nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from bucketwise.algebra.factors import Factor
from bucketwise.algebra.names import unused
from bucketwise.algebra.variables import Variable
from bucketwise.formats.parsing.draft import Draft, variable_of
from bucketwise.models.chains import NoisyMax
from bucketwise.models.dynamic import split_lag
from bucketwise.models.editing import over, taken
from bucketwise.models.validation import as_floats

SPARE = "bucketwise_spare"  # the property of a node whose second state is spare


def reversed_states(variable: Variable) -> Variable:
    edges, values = (numbers and numbers[::-1] for numbers in (variable.edges, variable.values))
    return Variable(variable.name, variable.states[::-1], edges, values)


def with_reversed_states(table: Factor, reversed_nodes: dict[str, Variable]) -> Factor:
    """The same function over variables of which some list their states in reverse."""
    return over(table, [reversed_nodes.get(variable.name, variable) for variable in table.variables])


def reverse_states(draft: Draft, keys: set[str]) -> None:
    """Reverse the states of these nodes, in every table."""
    if not keys:
        return
    reversed_nodes = {
        node.variable.name: reversed_states(node.variable) for key, node in draft.nodes.items() if key in keys
    }
    for node in draft.nodes.values():
        node.variable = reversed_nodes.get(node.variable.name, node.variable)
        if node.table is not None:
            node.table, node.place_of_entry = with_reversed_states(node.table, reversed_nodes), None


def with_spare_state(variable: Variable) -> Variable:
    if variable.size > 1:
        return variable
    return Variable(variable.name, [*variable.states, unused("Unused", variable.states)])


def with_spare_states(table: Factor, is_conditional: bool) -> Factor:
    """A parent's spare state repeats the rows of its real one, and a child's has probability 0."""
    if all(variable.size > 1 for variable in table.variables):
        return table
    padded = _taken(table, [with_spare_state(variable) for variable in table.variables])
    if is_conditional and table.variables[-1].size == 1:
        return Factor.wrap(padded.variables, padded.values * [1, 0])
    return padded


def drop_spare_states(draft: Draft, keys: Iterable[str], transitions: list[Factor]) -> list[Factor]:
    """Drop the second state of these nodes, unless another program has given it a meaning. Returns the transitions."""
    single = {}
    for node in (draft.nodes[key] for key in keys):
        name = node.variable.name
        if node.kind == "decision":
            tables = [
                each.table for each in draft.nodes.values() if each.table is not None and name in each.table.names
            ]
            is_spare = not any(np.diff(table.values, axis=table.names.index(name)).any() for table in tables)
        else:
            own = [table for table in (node.table, *transitions) if table is not None and table.names[-1:] == (name,)]
            is_spare = not any(table.values[..., 1:].any() for table in own)
        if is_spare and node.variable.size == 2:
            node.variable = single[name] = variable_of(name, node.variable.states[:1], None, node.private)
    if not single:
        return transitions
    names = {node.variable.name for node in draft.nodes.values()}

    def narrowed(table: Factor) -> Factor:
        found = [single.get(split_lag(name, names)[0]) for name in table.names]
        scope = [one.renamed(own.name) if one else own for one, own in zip(found, table.variables, strict=True)]
        return _taken(table, scope) if any(found) else table

    for node in draft.nodes.values():
        if node.table is not None:
            node.table, node.place_of_entry = narrowed(node.table), None
    return list(map(narrowed, transitions))


def _taken(table: Factor, scope: Sequence[Variable]) -> Factor:
    """The table over variables of other sizes. Where the size differs, every state has the first one's entries."""
    pairs = zip(table.variables, scope, strict=True)
    states = [range(new.size) if new.size == old.size else [0] * new.size for old, new in pairs]
    stays_noisy = isinstance(table, NoisyMax) and scope[-1].size == table.variables[-1].size
    return taken(table if stays_noisy else as_floats(table), scope, states)
