"""Searches on a real Dask cluster, on loopback."""

import random

import pytest
from formulas import formula, queens, random_clauses
from routes import SEARCH_ONLY
from strategies import clique

import bucketwise as bw

distributed = pytest.importorskip("distributed")

MODEL = clique(8, 3, seed=1)


@pytest.fixture(scope="module")
def remote():
    """Options that send the search to the workers at once, where each task is cut short."""
    settings = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        yield {"client": client, "parameters": SEARCH_ONLY._replace(dividing_task=1e-5, solving_task=1e-3)}


def test_the_best_assignment_is_the_local_one(remote):
    with distributed.get_task_stream(remote["client"]) as stream:
        found = bw.mpe(MODEL, {"x0": "1"}, **remote)
    assert found.assignment == bw.mpe(MODEL, {"x0": "1"}).assignment
    assert len(stream.data) > 2


def test_so_are_the_runners_up_with_sums(remote):
    far, near = (bw.explanations(MODEL, k=6, variables=MODEL.names[:6], **options) for options in (remote, {}))
    assert [each.assignment for each in far] == [each.assignment for each in near]
    assert [each.log10 for each in far] == pytest.approx([each.log10 for each in near])


def test_every_interval_holds_the_least_cost(remote):
    costs = bw.CostNetwork([bw.Factor(each.variables, (100 * each.values).round()) for each in MODEL.factors])
    least, intervals = bw.optimize(costs).cost, list(bw.bounds(costs, "optimize", **remote))
    assert all(each.cost_lower <= least <= each.cost_upper for each in intervals)
    assert intervals[-1].exact


def test_a_count_is_summed_over_cubes(remote):
    with distributed.get_task_stream(remote["client"]) as stream:
        assert bw.count(queens(8), **remote) == 92
    assert len(stream.data) > 16


def test_so_are_projections_and_marginals(remote):
    rng = random.Random(0)
    clauses = random_clauses(rng, list(range(1, 51)), 160, [3])
    model = formula(50, clauses, shown=[f"x{number}" for number in range(1, 26)])
    assert bw.count(model, **remote).count == bw.count(model).count
    network = bw.MarkovNetwork([bw.Factor(variable, [1, rng.random()]) for variable in model.variables])
    far, near = (bw.marginals(network, [*model.constraints], **options) for options in (remote, {}))
    assert far.to_numpy() == pytest.approx(near.to_numpy(), rel=1e-9)
