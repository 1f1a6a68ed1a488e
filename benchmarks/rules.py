"""Noisy-OR networks whose causes are listed in no common order, against the same networks with their causes sorted.

    python benchmarks/rules.py

Each network has two layers, rare diseases and positive findings. A time is that of a first query on a fresh model, the
best of three.
"""

import math

import numpy as np
from harness import table, target, timed

import bucketwise as bw

SIZES = [(600, 12, 60), (600, 18, 60), (600, 30, 20), (2000, 14, 300)]  # diseases, findings, and causes of each


def network(diseases, findings, causes, order):
    rng = np.random.default_rng(0)
    variables = [bw.Variable(f"d{number}", 2) for number in range(diseases)]
    tables = [
        bw.Factor(each, [1 - p, p]) for each, p in zip(variables, 10 ** rng.uniform(-4, -2, diseases), strict=True)
    ]
    for number in range(findings):
        strengths = {int(cause): rng.uniform(0.02, 0.8) for cause in rng.choice(diseases, causes, replace=False)}
        tables.append(
            bw.noisy_or(bw.Variable(f"f{number}", 2), {variables[n]: strengths[n] for n in order(strengths)}, 0.005)
        )
    return bw.BayesianNetwork(tables)


def first_query(size, order):
    model = network(*size, order)
    return timed(lambda: bw.probability(model, dict.fromkeys(model.names[size[0] :], "1")).log10)


def row(size):
    (listed, found), (in_order, due) = (min(first_query(size, order) for _ in range(3)) for order in (list, sorted))
    assert math.isclose(found, due), size
    return [*size, listed, in_order, listed / in_order]


if __name__ == "__main__":
    rows = table(["diseases", "findings", "causes", "as listed, s", "sorted, s", "ratio"], map(row, SIZES))
    target("the worst ratio", max(each[-1] for each in rows), at_most=1.5)
