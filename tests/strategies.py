"""Random small models and evidence, rich in zeros, ties and one-state variables."""

import functools
import itertools
import math
import operator
import random

import numpy as np
from hypothesis import strategies as st

import bucketwise as bw
from bucketwise.models.chains import Chain

PALETTES = [
    [0, 1, 1, 2],  # zeros and ties
    [0, 0, 1],  # mostly constraints
    [0.1, 0.35, 0.7, 1.3, 2.9, 4.1],
    [0, 1e-300, 1e-160, 0.5, 3, 1e170, 1e300],  # beyond any one scale
]

# A seed gives far more varied models than drawing each entry does, and sooner.
randoms = st.integers(0, 2**32).map(random.Random)


def random_variables(rng, most=6, worlds=400):
    sizes = [rng.choice([1, 2, 2, 2, 3, 3, 4]) for _ in range(rng.randint(1, most))]
    while math.prod(sizes) > worlds:
        sizes.pop()
    return [bw.Variable(f"v{n}", [f"s{state}" for state in range(size)]) for n, size in enumerate(sizes)]


def random_table(rng, scope, palette):
    shape = [variable.size for variable in scope]
    # Some tables ignore an axis.
    drawn = [1 if rng.random() < 0.1 else size for size in shape]
    values = np.array([rng.choice(palette) for _ in range(math.prod(drawn))], dtype=float).reshape(drawn)
    return np.broadcast_to(values, shape).copy()


def random_bayesian_network(rng, most=6):
    variables, palette = random_variables(rng, most), rng.choice(PALETTES[:3])
    factors = []
    for at, child in enumerate(variables):
        scope = [*rng.sample(variables[:at], rng.randint(0, min(at, 3))), child]
        values = random_table(rng, scope, palette)
        for row in values.reshape(-1, child.size):
            row[rng.randrange(child.size)] += not row.any()
        factors.append(bw.Factor(scope, values / values.sum(axis=-1, keepdims=True)))
    rng.shuffle(factors)
    return bw.BayesianNetwork(factors)


def random_markov_network(rng, most=6):
    variables, palette = random_variables(rng, most), rng.choice(PALETTES)
    scopes = [rng.sample(variables, rng.randint(0, min(len(variables), 3))) for _ in range(rng.randint(0, 7))]
    tables = [random_table(rng, scope, palette) if scope else 2.5 for scope in scopes]
    return bw.MarkovNetwork(map(bw.Factor, scopes, tables), variables)


def random_network(rng, most=6):
    return rng.choice([random_bayesian_network, random_markov_network])(rng, most)


def random_evidence(rng, model, share=0.3):
    """States, sets of states and likelihoods."""
    evidence = {}
    for variable in model.variables:
        if rng.random() < share:
            states = list(variable.states)
            kinds = [rng.choice(states), rng.choice(states), {state: rng.choice([0, 0.3, 1, 2]) for state in states}]
            evidence[variable.name] = rng.choice([*kinds, rng.sample(states, 2)] if len(states) > 2 else kinds)
    return evidence


def random_names(rng, model, most=3):
    return rng.sample(model.names, rng.randint(1, min(most, len(model.names))))


def grid(rows, columns, seed=0, states=2):
    """A Markov network whose induced width is the shorter side."""
    rng = np.random.default_rng(seed)
    cells = {(r, c): bw.Variable(f"x{r}_{c}", states) for r in range(rows) for c in range(columns)}
    pairs = [
        (cell, cells[near]) for (r, c), cell in cells.items() for near in [(r + 1, c), (r, c + 1)] if near in cells
    ]
    return bw.MarkovNetwork([bw.Factor(pair, rng.uniform(0.2, 2, (states, states))) for pair in pairs], cells.values())


def clique(size, states, seed, spread=1.0):
    """A Markov network that no order helps, so that only slices shrink it."""
    rng = np.random.default_rng(seed)
    variables = [bw.Variable(f"x{n}", states) for n in range(size)]
    pairs = [(a, b) for at, a in enumerate(variables) for b in variables[:at]]
    return bw.MarkovNetwork([bw.Factor(p, np.exp(rng.normal(0, spread, (states, states)))) for p in pairs], variables)


def as_chain(table):
    """The same structured table, which inference now takes link by link however small it is."""
    if isinstance(table, Chain) and len(table.links) > 1:
        table.__dict__["is_small"] = False
    return table


def random_tables(rng, palette):
    """Up to a dozen variables, in tables of one to three, and often in two groups that one variable joins."""
    variables = [bw.Variable(f"v{n}", rng.choice([2, 2, 2, 3, 3, 8])) for n in range(12)]
    while math.prod(variable.size for variable in variables) > 20_000:
        variables.pop()
    middle = len(variables) // 2
    groups = rng.choice([[variables], [variables[: middle + 1], variables[middle:]]])
    factors = []
    for _ in range(rng.randint(6, 30)):
        group = rng.choice(groups)
        scope = rng.sample(group, min(rng.choice([1, 2, 2, 2, 3]), len(group)))
        factors.append(bw.Factor(scope, rng.choices(palette, k=math.prod(variable.size for variable in scope))))
    return factors, variables


def all_values(problem):
    """The logarithm or the score of each assignment of the maximised variables, with an axis for every variable."""
    graph, maximised = problem.model, problem.question.outer
    total, states = np.zeros(graph.sizes), np.indices(graph.sizes, sparse=True)
    for scope, table in zip(graph.scopes, graph.tables, strict=True):
        with np.errstate(divide="ignore"):
            values = np.log(table) if problem.question.arithmetic.zero == 0 else table
        total += values[tuple(states[variable] for variable in scope)]
    summed = tuple(variable for variable in range(total.ndim) if variable not in maximised)
    return np.broadcast_to(np.logaddexp.reduce(total, summed, keepdims=True), total.shape), summed


def random_rule(rng, parents, child):
    """A rule of any kind that is taken link by link, and its table as its definition gives it."""
    rows = list(itertools.product(*(range(parent.size) for parent in parents)))
    kind = rng.choice(["noisy", "sum", "ordered", *["gate"] * 3 * all(v.size == 2 for v in (*parents, child))])
    if kind == "noisy":
        palette, descending = rng.choice(PALETTES[:3]), rng.random() < 0.5

        def draw():
            weights = np.array([rng.choice(palette) for _ in child.states], dtype=float)
            weights[rng.choice([0, -1])] += 1
            return weights / weights.sum()

        leak, effects = draw(), {parent: [draw() for _ in parent.states] for parent in parents}
        rule, table = bw.noisy_max(child, effects, leak, descending=descending), np.zeros((len(rows), child.size))
        for entries, row in zip(table, rows, strict=True):
            draws = [leak, *(effects[parent][state] for parent, state in zip(parents, row, strict=True))]
            for drawn in itertools.product(range(child.size), repeat=len(draws)):
                entries[min(drawn) if descending else max(drawn)] += math.prod(map(operator.getitem, draws, drawn))
        return as_chain(rule), bw.Factor([*parents, child], table.ravel())
    if kind == "gate":
        k, present = rng.randint(1, len(parents)), rng.randrange(2)
        rule = bw.at_least(child, parents, k, present=f"s{present}")
        states = [present if row.count(present) >= k else 1 - present for row in rows]
    else:
        weights = [rng.randint(-1, 2) for _ in range(4)]
        moves = {(result, state): rng.randrange(3) for result in range(3) for state in range(4)}

        def step(result, state):
            return result + weights[state] if kind == "sum" else moves[result, state]

        rule = bw.deterministic_fold(
            child, parents, lambda result, label: step(result, int(label[1:])), 0, lambda n: f"s{n % child.size}"
        )
        states = [functools.reduce(step, row, 0) % child.size for row in rows]
    return as_chain(rule), bw.Factor([*parents, child], np.eye(child.size)[states].ravel())


def random_rule_tables(rng, given=(), most=7):
    """Conditional tables, many of them rules; and the same written out. The `given` variables get none."""
    variables, pairs = list(given), []
    while len(variables) < most and math.prod(variable.size for variable in variables) < 100:
        child = bw.Variable(f"v{len(variables)}", [f"s{n}" for n in range(rng.choice([1, 2, 2, 2, 2, 2, 2, 3]))])
        if len(variables) >= 3 and rng.random() < 0.7:
            pairs.append(random_rule(rng, rng.sample(variables, rng.randint(2, min(len(variables), 4))), child))
        else:
            scope = [*rng.sample(variables, min(len(variables), rng.randint(0, 1))), child]
            values = random_table(rng, scope, PALETTES[2])
            pairs.append([bw.Factor(scope, values / values.sum(axis=-1, keepdims=True))] * 2)
        variables.append(child)
    rng.shuffle(pairs)
    return [rule for rule, _ in pairs], [table for _, table in pairs]


def uniform(*variables):
    """The conditional table in which the last variable's states are equally likely."""
    return bw.Factor(variables, np.full([each.size for each in variables], 1 / variables[-1].size))
