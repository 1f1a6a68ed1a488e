"""Networks with clauses and relations as evidence."""

from collections import defaultdict

import constraint_oracle
import oracle
import pytest
from hypothesis import given
from routes import ROUTES, route
from strategies import random_evidence, random_names, random_network, randoms

import bucketwise as bw


@pytest.mark.parametrize("way", ROUTES)
@given(rng=randoms)
def test_queries_under_constraints_agree_with_enumeration(way, rng):
    model = random_network(rng)
    seen, asked = random_evidence(rng, model, 0.15), random_names(rng, model, 2)
    rules, holds = constraint_oracle.random_constraints(rng, list(model.variables), 3)
    task, evidence = rng.choice(["pr", "mar", "posterior", "mpe", "mmap"]), [seen, *rules]
    asked = {"pr": [], "mar": asked[:1], "mpe": model.names}.get(task, asked)
    sums = defaultdict(int)
    for world, weight in oracle.worlds(model, seen):
        sums[tuple(world[name] for name in asked)] += weight * holds(world)
    total = sum(sums.values())

    with route(way, rng, model, task, evidence, asked) as options:
        if task == "pr" or not total:
            found = bw.probability(model, evidence, **(options if task == "pr" else {}))
            assert found.log10 == pytest.approx(oracle.log10(total), abs=1e-10)
        elif task in ("mpe", "mmap"):
            found = bw.marginal_map(model, asked, evidence, **options)
            assert found.log10 == pytest.approx(oracle.log10(max(sums.values())), abs=1e-10)
            chosen = sums[tuple((seen | found.assignment)[name] for name in asked)]
            assert oracle.log10(chosen) == pytest.approx(found.log10, abs=1e-10)
        else:
            if task == "mar":
                found = bw.marginals(model, evidence, variables=asked, **options)[asked[0]]
            else:
                found = bw.posterior(
                    model, asked, evidence, **options | {"memory": max(options.get("memory", 1e9), 128)}
                )
            for labels, weight in sums.items():
                assert found[labels] == pytest.approx(float(weight / total), abs=1e-10)


def test_a_long_clause_over_summed_and_maximised_variables():
    coins = [bw.Variable(number, ["tails", "heads"]) for number in range(150)]
    model = bw.BayesianNetwork(bw.Factor(coin, [0.99, 0.01]) for coin in coins)
    any_heads = bw.Clause([(coin, "heads") for coin in coins])
    assert float(bw.probability(model, any_heads)) == pytest.approx(1 - 0.99**150)
    assert list(bw.mpe(model, any_heads).assignment.values()).count("heads") == 1
    found = bw.marginal_map(model, coins[1::2], any_heads)
    assert float(found.probability) == pytest.approx(0.99**75 * (1 - 0.99**75))
