"""Random dynamic networks and tables of cases, and EM by enumeration."""

import math

import numpy as np
import oracle
import pandas as pd
from strategies import PALETTES, random_table, random_variables

import bucketwise as bw
from bucketwise.models.dynamic import DynamicNetwork, lagged

EXTREME = [0, 1e-290, 1e-150, 1e-30, 0.5, 1]


def conditional(rng, scope, palette):
    values = random_table(rng, scope, palette)
    for row in values.reshape(-1, scope[-1].size):
        row[rng.randrange(len(row))] += not row.any()
    return bw.Factor(scope, values / values.sum(axis=-1, keepdims=True))


def random_dynamic_network(rng, most=4, worlds=40, palette=None):
    """With static variables, lags of up to 3, and steps whose arcs differ."""
    variables, palette = random_variables(rng, most, worlds), palette or rng.choice([PALETTES[0], PALETTES[2], EXTREME])
    static = variables[: rng.choice([0, 0, 1])] if len(variables) > 1 else []
    first, transitions = [], []
    for at, child in enumerate(variables):
        first.append(conditional(rng, [*rng.sample(variables[:at], rng.randint(0, min(at, 2))), child], palette))
        for lag in () if child in static else rng.choice([(), (1,), (1,), (0,), (2,), (1, 2), (1, 3)]):
            past = [lagged(rng.choice(variables[len(static) :]), k) for k in {lag, rng.randint(0, lag)} if k]
            present = rng.sample(variables[:at], rng.randint(0, min(at, 1)))
            transitions.append(conditional(rng, [*past, *present, child], palette))
    return DynamicNetwork(first, transitions, static=static)


def random_chains(rng):
    """Random dynamic networks side by side, and sometimes a variable that depends on two of them."""
    first, transitions, static, ends = [], [], [], []
    for prefix in "abc"[: rng.randint(2, 3)]:
        one = random_dynamic_network(rng, 3, 18, rng.choice([PALETTES[0], PALETTES[2]]))
        for tables, own in ((first, one.first.factors), (transitions, one.transitions)):
            tables += [bw.Factor([v.renamed(prefix + v.name) for v in each.variables], each.values) for each in own]
        static += [prefix + name for name in one.static]
        ends.append(first[-1].variables[-1])
    if rng.random() < 0.5:
        first.append(conditional(rng, [*ends[:2], bw.Variable("joint", 2)], PALETTES[0]))
    return DynamicNetwork(first, transitions, static=static)


def with_gaps(rng, rows, names, shares=(0, 0, 0.4)):
    """A table of some columns of these assignments."""
    columns = {}
    for name in names:
        share = rng.choice(shares)
        columns[name] = pd.Series([None if rng.random() < share else row[name] for row in rows], dtype=object)
    return pd.DataFrame(columns)


def drawn(rng, network):
    world = {}
    while len(world) < len(network.names):
        for table in network.factors:
            *parents, child = table.variables
            if child.name not in world and all(parent.name in world for parent in parents):
                row = table.values[tuple(parent.states.index(world[parent.name]) for parent in parents)]
                world[child.name] = rng.choices(child.states, row)[0]
    return world


def drawn_steps(rng, dynamic, steps):
    world = drawn(rng, dynamic.unroll(steps))
    return [{name: world[at_step(dynamic, name, step)] for name in dynamic.names} for step in range(steps)]


def at_step(dynamic, name, step):
    return name if name in dynamic.static else f"{name}@{step}"


def evidence_of(table):
    return [{name: cell for name, cell in row.items() if isinstance(cell, str)} for row in table.to_dict("records")]


def unrolled_evidence(dynamic, rows):
    return [{at_step(dynamic, name, step): cell for name, cell in row.items()} for step, row in enumerate(rows)]


def expected_counts(network, evidence):
    """log10 P(evidence), and the posterior of each table's entries. None for impossible evidence."""
    worlds = [(world, weight) for world, weight in oracle.worlds(network, evidence) if weight]
    if not (total := sum(weight for _, weight in worlds)):
        return -math.inf, None
    counts = {name: np.zeros(network.table(name).values.shape) for name in network.names}
    for world, weight in worlds:
        for table in network.factors:
            counts[table.names[-1]][tuple(each.states.index(world[each.name]) for each in table.variables)] += (
                weight / total
            )
    return oracle.log10(total), counts


def estimated(table, counts, prior):
    weights = counts + prior * (table.values > 0)
    sums = weights.sum(axis=-1, keepdims=True)
    return np.where(sums > 0, weights / np.where(sums > 0, sums, 1), table.values)
