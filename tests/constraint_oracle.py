"""Random cost and constraint networks, and their answers by enumeration."""

import itertools
import math
from fractions import Fraction

import numpy as np
import oracle
from strategies import random_table, random_variables

import bucketwise as bw
from bucketwise.models import automata

COSTS = [[0, 1, 1, 2, math.inf], [0, 0, math.inf], [-3, 0, 5, 11], [0.25, 1.5, -2.75, math.inf]]


class ChainedClause(bw.Clause):
    """It becomes a chain however short it is."""

    _most_entries = 1


class ChainedRelation(bw.Relation):
    @staticmethod
    def _table(variables, rows, entries, default):
        moves = automata._minimal([each.size for each in variables], rows, entries, default)
        return automata.Automaton(variables, moves)


def random_constraint(rng, variables):
    """A constraint, and the same condition as a plain function of {name: label}."""
    if rng.random() < 0.5:
        chosen = rng.choices(variables, k=rng.choice([1, 2, 3, 4, 5, 6]))
        literals = [(v.name, rng.choice(v.states), rng.random() < 0.6) for v in chosen]
        clause = rng.choice([bw.Clause, ChainedClause])(literals)
        return clause, lambda world: any((world[v] == s) == equal for v, s, equal in literals)
    scope = rng.sample(variables, rng.randint(1, min(4, len(variables))))
    names, negated = [v.name for v in scope], rng.random() < 0.5
    rows = [row for row in itertools.product(*(v.states for v in scope)) if rng.random() < (0.3 if negated else 0.75)]
    relation = rng.choice([bw.Relation, ChainedRelation])(
        names, rng.choice([rows, lambda *labels: labels in rows]), negated
    )
    return relation, lambda world: (tuple(world[name] for name in names) in rows) != negated


def random_constraints(rng, variables, most):
    pairs = [random_constraint(rng, variables) for _ in range(rng.randint(0, most))]
    return [constraint for constraint, _ in pairs], lambda world: all(holds(world) for _, holds in pairs)


def hard_evidence(rng, variables):
    """States, lists of states and constraints, and the same as a function."""
    seen = {v.name: rng.choice([rng.choice(v.states), rng.choices(v.states, k=2)]) for v in variables}
    seen = {name: finding for name, finding in seen.items() if rng.random() < 0.2}
    rules, holds = random_constraints(rng, variables, 1)
    return [seen, *rules], lambda world: holds(world) and all(oracle.likelihood(seen[n], world[n]) for n in seen)


def observed(evidence):
    return {
        name: finding if isinstance(finding, str) else finding[0]
        for name, finding in evidence[0].items()
        if isinstance(finding, str) or len(set(finding)) == 1
    }


def worlds(variables):
    names = [variable.name for variable in variables]
    return [dict(zip(names, row, strict=True)) for row in itertools.product(*(v.states for v in variables))]


def entries(factors, world):
    return [f.values.item(tuple(v.states.index(world[v.name]) for v in f.variables)) for f in factors]


def random_costs(rng, scale=1, offsets=(0,)):
    """A cost network, and its total as a function. `scale` and `offsets` make costs that a double cannot hold."""
    variables, palette = random_variables(rng), rng.choice(COSTS if scale == 1 else COSTS[:3])
    factors = []
    for _ in range(rng.randint(0, 7)):
        scope = rng.sample(variables, rng.randint(0, min(len(variables), 3)))
        table = random_table(rng, scope, palette)
        if scale > 1:
            wide = [c if c == math.inf else int(c) * scale + rng.choice(offsets) for c in table.ravel().tolist()]
            table = np.array(wide, dtype=object).reshape(table.shape)
        factors.append(bw.Factor(scope, table, table.dtype))
    rules, holds = random_constraints(rng, variables, 2)

    def total(world):
        costs = entries(factors, world)
        return sum(map(Fraction, costs)) if holds(world) and math.inf not in costs else math.inf

    return bw.CostNetwork(factors, variables, rules), total
