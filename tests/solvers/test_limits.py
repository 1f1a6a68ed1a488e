"""The limits hold for the whole query, and separate wide parts are sliced apart."""

import gc
import itertools
import tracemalloc
import weakref

import numpy as np
import pytest
from strategies import clique

import bucketwise as bw
from bucketwise.engine.execution import progress
from bucketwise.engine.parameters import Parameters

PLAIN = Parameters(simplify=False, search=False)


def side_by_side(seed, parts=3, zeros=0.0):
    rng = np.random.default_rng(seed)
    factors = [bw.Factor(bw.Variable("lone", 2), [1, 2]), bw.Factor([], 0.5)]
    for part in range(parts):
        for pair in itertools.combinations([bw.Variable(f"{part}_{n}", 3) for n in range(7)], 2):
            factors.append(bw.Factor(pair, rng.random((3, 3)) * (rng.random((3, 3)) >= zeros)))
    return bw.MarkovNetwork(factors)


def test_slices_of_separate_parts_add_up():
    limited = {"memory": 3000, "parameters": PLAIN}
    one, four = (bw.plan(side_by_side(0, parts), "pr", **limited).slices for parts in (1, 4))
    assert 1 < one < four <= 12 * one


@pytest.mark.parametrize("simplify", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_separate_parts_give_the_same_answers(seed, simplify):
    model, seen = side_by_side(seed, zeros=0.05 * seed), {"0_1": "1", "2_3": ["0", "2"]}
    limited = {"memory": 3000, "parameters": Parameters(simplify=simplify, search=False)}
    queries = [
        lambda **more: bw.probability(model, seen, **more).log10,
        lambda **more: bw.marginals(model, seen, **more).to_numpy(),
        lambda **more: bw.posterior(model, ["1_2", "lone", "2_0"], seen, **more).values,
        lambda **more: bw.mpe(model, seen, **more).to_numpy(),
        lambda **more: bw.marginal_map(model, ["0_0", "1_0", "1_1"], seen, **more).to_numpy(),
        lambda **more: bw.explanations(model, seen, 30, **more).to_numpy(),
    ]
    for query in queries:
        assert query(**limited) == pytest.approx(query())
    drawn, beliefs = bw.sample(model, 4000, seen, seed=1, **limited), bw.marginals(model, seen)
    for name in ("0_0", "1_6", "2_3", "lone"):
        assert drawn[name].count("0") / 4000 == pytest.approx(beliefs[name]["0"], abs=0.04)


def test_separate_parts_give_the_same_counts_costs_and_derivatives():
    model, limited = side_by_side(1, zeros=0.1), {"memory": 3000, "parameters": PLAIN}
    pairs = [factor for factor in model.factors if len(factor.variables) == 2]
    formula = bw.ConstraintNetwork([bw.Relation(f.variables, [key for key, p in f.items() if p]) for f in pairs])
    assert bw.count(formula, **limited) == bw.count(formula) > 2**16
    costs = bw.CostNetwork([bw.Factor(f.variables, np.round(100 * f.values)) for f in pairs])
    assert bw.optimize(costs, **limited).cost == bw.optimize(costs).cost
    links = {bw.Variable(f"y{n}", 2): f for n, f in enumerate(pairs)}
    tables = [bw.Factor([*f.variables, y], np.stack([1 - f.values, f.values], -1)) for y, f in links.items()]
    net = bw.BayesianNetwork([*tables, *(bw.Factor(v, [0.2, 0.3, 0.5]) for v in costs.variables)])
    asked = (net, {"0_0": "1"}, {y.name: "1" for y in links})
    found = bw.sensitivity(*asked, memory=30_000, parameters=PLAIN).to_numpy()
    assert found == pytest.approx(bw.sensitivity(*asked).to_numpy(), abs=1e-10, nan_ok=True)


def test_slices_share_one_running_total():
    model, answer = clique(21, 2, 0), 8 << 16
    asked = {"variables": model.names[:16], "memory": 3.2 * answer, "parameters": PLAIN}
    assert bw.plan(model, "posterior", **asked).slices >= 8
    tracemalloc.start()
    try:
        bw.posterior(model, **asked)
        assert tracemalloc.get_traced_memory()[1] < 1.6 * answer
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("simplify", [False, True])
def test_a_dropped_model_is_freed_without_the_collector(simplify):
    gc.disable()
    try:
        model = clique(4, 2, 0)
        for query in (bw.marginals, bw.mpe, lambda m, **more: bw.eliminate(m, "max-product", **more)):
            query(model, parameters=Parameters(simplify=simplify))
        alive = [weakref.ref(model.factor_graph), weakref.ref(model.factor_graph.structure)]
        del model
        assert [each() for each in alive] == [None, None]
    finally:
        gc.enable()


def test_a_run_that_passes_the_deadline_is_stopped():
    model, clock = clique(12, 2, 0), [0.0]

    def wait(done):
        clock[0] += 400

    with pytest.raises(bw.TooLarge, match="was stopped"):
        bw.probability(model, memory=2000, time_limit=1000, progress=wait, clock=lambda: clock[0], parameters=PLAIN)
    assert clock[0] == 1200


def test_the_k_best_of_many_states():
    weights = np.random.default_rng(0).integers(0, 3000, 5000)
    found = bw.explanations(bw.MarkovNetwork([bw.Factor(bw.Variable("a", 5000), weights)]), k=4000)
    assert found.to_numpy()[:, 0].tolist() == np.argsort(-weights, kind="stable")[:4000].tolist()


def test_solutions_are_simplified_as_counts_are():
    variables = [bw.Variable(n, 2) for n in range(40)]
    equal = [bw.Relation(pair, [("0", "0"), ("1", "1")]) for pair in itertools.combinations(variables, 2)]
    found = bw.solutions(bw.ConstraintNetwork(equal))
    assert sorted("".join(each.values()) for each in found) == ["0" * 40, "1" * 40]


def test_the_status_line_shows_its_text_as_it_is_and_is_wiped(capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    with progress.status_line() as show:
        show("[red]1 <= cost :smile:")
    out, err = capsys.readouterr()
    assert (out, "[red]1 <= cost :smile:" in err, err.endswith("\x1b[2K")) == ("", True, True)
