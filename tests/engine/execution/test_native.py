"""The range of numbers, threads, and interruption."""

import math
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from strategies import grid

import bucketwise as bw

HUB = bw.Variable("hub", 2)


def star(rows):
    """A hub with one observed child for each pair of likelihoods."""
    leaves = [bw.Variable(n, 2) for n in range(len(rows))]
    tables = [bw.Factor([HUB, leaf], [[1 - a, a], [1 - b, b]]) for leaf, (a, b) in zip(leaves, rows, strict=True)]
    return bw.BayesianNetwork([bw.Factor([HUB], [0.5, 0.5]), *tables]), {leaf.name: "1" for leaf in leaves}


@pytest.mark.parametrize("count", [400, 3000])
def test_opposed_findings_cancel(count):
    model, evidence = star([(0.9, 0.1)] * count + [(0.1, 0.9)] * count)
    found = bw.marginals(model, evidence)
    assert found["hub"].values.tolist() == pytest.approx([0.5, 0.5])
    assert found.log10 == pytest.approx(count * math.log10(0.09))
    assert bw.mpe(model, evidence).log10 == pytest.approx(found.log10 + math.log10(0.5))


def test_a_state_far_below_the_range_of_a_double_can_still_win():
    model, evidence = star([(0.9, 0.1)] * 2000 + [(0.0, 0.5)])
    assert bw.posterior(model, "hub", evidence)["1"] == 1
    weight = bw.probability(model, evidence)
    assert (weight.log10, float(weight), str(weight)) == (pytest.approx(-2000.60206), 0, "2.50000e-2001")


def transfer_log10(model, rows, columns):
    """Z of a grid, by a sweep over its cells in NumPy."""
    front = np.ones([2] * columns)
    tables = {factor.names: factor.values for factor in model.factors}
    for r in range(rows):
        for c in range(columns if r else 0):
            front = np.moveaxis(np.tensordot(front, tables[f"x{r - 1}_{c}", f"x{r}_{c}"], ([c], [0])), -1, c)
        for c in range(columns - 1):
            front = front * tables[f"x{r}_{c}", f"x{r}_{c + 1}"].reshape([2, 2] + [1] * (columns - c - 2))
    return math.log10(front.sum())


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_threads_share_large_steps(threads):
    model = grid(17, 17)
    found = bw.marginals(model, threads=threads)
    assert found.log10 == pytest.approx(transfer_log10(model, 17, 17), abs=1e-9)
    pinned = bw.probability(model, {"x8_8": "1"}, threads=threads).log10
    assert found["x8_8"]["1"] == pytest.approx(10 ** (pinned - found.log10))


def test_threads_share_small_subtrees():
    parts = [grid(8, 8, seed) for seed in range(60)]
    renamed = [
        bw.Factor([bw.Variable(f"{n} {v.name}", 2) for v in factor.variables], factor.values)
        for n, part in enumerate(parts)
        for factor in part.factors
    ]
    found = bw.marginals(bw.MarkovNetwork(renamed), threads=4)
    assert found.log10 == pytest.approx(sum(transfer_log10(part, 8, 8) for part in parts))
    assert found.to_numpy() == pytest.approx(bw.marginals(bw.MarkovNetwork(renamed), threads=1).to_numpy(), abs=1e-12)


def test_one_model_serves_many_threads():
    model = grid(10, 10)
    cases = [{"x0_0": str(n % 2), f"x{n % 7}_5": "1"} for n in range(80)]
    expected = [bw.marginals(pickle.loads(pickle.dumps(model)), case).to_numpy() for case in cases]
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda case: bw.marginals(model, case).to_numpy(), cases))
    assert np.array_equal(found, expected)


def test_ctrl_c_stops_a_run_and_leaves_the_engine_usable(interruptible):
    model, fractions = grid(22, 200), []

    def interrupt(done):
        fractions.append(done)
        threading.Thread(target=signal.raise_signal, args=[signal.SIGINT]).start()

    with pytest.raises(KeyboardInterrupt):
        bw.probability(model, order=[f"x{r}_{c}" for c in range(200) for r in range(22)], progress=interrupt)
    assert max(fractions) < 1
    assert float(bw.probability(bw.example("smoking"))) == 1


def test_results_pickle():
    model, seen = bw.example("smoking"), {"XRay": "yes"}
    for result in (bw.marginals(model, seen), bw.mpe(model, seen), bw.probability(model, seen), bw.plan(model)):
        assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
