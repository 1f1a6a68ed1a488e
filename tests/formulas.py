"""Formulas as lists of signed numbers, as in DIMACS: random ones, known ones, and their solutions by enumeration."""

import itertools
import math
from fractions import Fraction

import numpy as np

import bucketwise as bw


def formula(count, clauses, weights=(), shown=None):
    """From clauses of signed numbers, as in DIMACS."""
    rules = [bw.Clause([(f"x{abs(n)}", int(n > 0)) for n in clause]) for clause in clauses]
    return bw.ConstraintNetwork(rules, [bw.Variable(f"x{n}", 2) for n in range(1, count + 1)], weights, shown)


def random_clauses(rng, variables, count, lengths, reach=None):
    """Each clause lies within `reach` neighbouring variables, which keeps the width down."""
    clauses = []
    for _ in range(count):
        start = rng.randint(0, len(variables) - (reach or len(variables)))
        near = variables[start : start + (reach or len(variables))]
        clauses.append([rng.choice([v, -v]) for v in rng.sample(near, min(rng.choice(lengths), len(near)))])
    return clauses


def random_circuit(rng, inputs, gates):
    """Gates whose outputs are numbered after the inputs: conjunctions, parities and copies of recent wires."""
    clauses = []
    for out in range(inputs + 1, inputs + gates + 1):
        a, b = (rng.choice([v, -v]) for v in rng.sample(range(max(1, out - 12), out), 2))
        conjunction = [[-out, a], [-out, b], [out, -a, -b]]
        parity = [[-out, a, b], [-out, -a, -b], [out, -a, b], [out, a, -b]]
        clauses += rng.choice([conjunction, conjunction, parity, [[-out, a], [out, -a]]])
    return clauses


def queens(size):
    columns = [bw.Variable(f"q{row}", size) for row in range(size)]
    return bw.ConstraintNetwork(
        bw.Relation([columns[a], columns[b]], lambda x, y, gap=b - a: abs(int(x) - int(y)) not in (0, gap))
        for a, b in itertools.combinations(range(size), 2)
    )


def pigeons(holes):
    """One pigeon too many."""
    rows = [[pigeon * holes + hole + 1 for hole in range(holes)] for pigeon in range(holes + 1)]
    return rows + [[-a, -b] for column in zip(*rows, strict=True) for a, b in itertools.combinations(column, 2)]


def weighed_solutions(model, clauses):
    """For the states of the shown variables in each solution, its weight as a Fraction."""
    count = len(model.names)
    rows = (np.arange(1 << count)[:, None] >> np.arange(count)) & 1
    for clause in clauses:
        rows = rows[(rows[:, np.abs(clause) - 1] == (np.array(clause) > 0)).any(axis=1)]
    shown = sorted(model.counted)
    return {
        tuple(row[shown].astype(str).tolist()): math.prod(
            Fraction(table[tuple(row[list(scope)])]) for scope, table in model.weight_tables
        )
        for row in rows
    }


def random_formula(rng, palettes=([1], [0.5, 1, 3], [1e-300, 1e300, 0.1, 0])):
    """A small circuit under constraints, or plain clauses; with any weights and projection. And its solutions."""
    count = rng.randint(5, 14)
    numbers = list(range(1, count + 1))
    if rng.random() < 0.5:
        inputs = rng.randint(3, count - 1)
        clauses = random_circuit(rng, inputs, count - inputs) + random_clauses(
            rng, numbers, rng.randint(0, 4), [1, 2, 3, 4]
        )
    else:
        clauses = random_clauses(rng, numbers, rng.randint(1, 3 * count), [2, 3, 3, 3, 4, 8])
    shown = rng.choice([numbers, rng.sample(numbers, rng.randint(1, count - 1))])
    palette = rng.choice(palettes)
    weighted = rng.sample(shown, rng.randint(0, len(shown))) if palette != [1] else []
    weights = [bw.Factor(bw.Variable(f"x{n}", 2), [rng.choice(palette), rng.choice(palette[:3])]) for n in weighted]
    model = formula(count, clauses, weights, [f"x{n}" for n in shown])
    return model, weighed_solutions(model, clauses)


def random_fault_tree(rng, events, gates):
    """A network of gates that share their inputs. Its last variable is the top event."""
    variables = [bw.Variable(f"e{number}", 2) for number in range(events)]
    tables = [bw.Factor(event, [1 - (chance := 10 ** rng.uniform(-6, -0.3)), chance]) for event in variables]
    for number in range(gates):
        inputs = list(dict.fromkeys([variables[-1], *rng.sample(variables, rng.randint(1, 4))]))
        variables.append(bw.Variable(f"g{number}", 2))
        tables.append(
            bw.at_least(variables[-1], inputs, rng.choice([1, 1, len(inputs), min(2, len(inputs))]), present="1")
        )
    return bw.BayesianNetwork(tables)
