"""The search for best assignments on a real Dask cluster, on loopback."""

from unittest import mock

import pytest
from strategies import clique

import bucketwise as bw
from bucketwise.engine.options import Tuning
from bucketwise.solvers import subproblems

distributed = pytest.importorskip("distributed")

MODEL = clique(8, 3, seed=1)


@pytest.fixture(scope="module")
def remote():
    """Options that send the search to the workers at once, where each task is cut short."""
    settings = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with (
        distributed.LocalCluster(**settings) as cluster,
        distributed.Client(cluster) as client,
        mock.patch.multiple(subproblems, DIVIDING_SECONDS=1e-4, SOLVING_SECONDS=5e-3),
    ):
        yield {"client": client, "tuning": Tuning(search=True)}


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
