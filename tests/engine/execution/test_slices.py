"""Any memory limit gives the same answer, on models large enough for slices to be skipped."""

from unittest import mock

import numpy as np
import pytest
from strategies import clique, grid

import bucketwise as bw
from bucketwise.engine.execution import slices
from bucketwise.engine.parameters import Parameters

# Every test for skipping slices is made, with no simplification or search before.
SKIPPING = Parameters(simplify=False, search=False, skip_slices=True)


def with_zeros(model, seed):
    rng = np.random.default_rng(seed)
    factors = [bw.Factor(f.variables, f.values * (rng.random(f.values.shape) > 0.2)) for f in model.factors]
    return bw.MarkovNetwork(factors, model.variables)


@pytest.fixture
def runs():
    """Counts the slices that run."""
    with mock.patch.object(slices, "run_plan", wraps=slices.run_plan) as run_plan:
        yield run_plan


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("share", [0.6, 0.1])
def test_every_query_under_a_limit(seed, share, runs):
    model = clique(8, 4, seed) if seed % 2 else with_zeros(clique(8, 4, seed), seed)
    asked = ["x0", "x3", "x4"]

    def limit(task, variables=None):
        memory = share * bw.plan(model, task, variables=variables, parameters=SKIPPING).peak_bytes
        cost = bw.plan(model, task, variables=variables, memory=memory, parameters=SKIPPING)
        assert cost.slices > 1
        assert cost.peak_bytes <= memory
        return memory

    assert bw.probability(model, memory=limit("pr"), parameters=SKIPPING).log10 == pytest.approx(
        bw.probability(model).log10
    )
    assert bw.marginals(model, memory=limit("mar"), parameters=SKIPPING).to_numpy() == pytest.approx(
        bw.marginals(model).to_numpy()
    )
    assert bw.mpe(model, memory=limit("mpe"), parameters=SKIPPING).assignment == bw.mpe(model).assignment
    sliced, whole = (
        bw.marginal_map(model, asked, memory=limit("mmap", asked), parameters=SKIPPING),
        bw.marginal_map(model, asked),
    )
    assert (sliced.assignment, sliced.log10) == (whole.assignment, pytest.approx(whole.log10))


def test_zeros_skip_slices(runs):
    model = with_zeros(clique(9, 4, 0), 1)
    memory = bw.plan(model, "pr", parameters=SKIPPING).peak_bytes / 50
    bw.probability(model, memory=memory, parameters=SKIPPING)
    assert runs.call_count < bw.plan(model, "pr", memory=memory, parameters=SKIPPING).slices


@pytest.mark.parametrize(("task", "asked"), [("mpe", None), ("mmap", [f"x{n}" for n in range(1, 10)])])
def test_bounds_skip_slices(task, asked, runs):
    model = clique(10, 4, 0, spread=3)
    memory = bw.plan(model, task, variables=asked, parameters=SKIPPING).peak_bytes / 12
    found = bw.marginal_map(model, asked or model.names, memory=memory, parameters=SKIPPING)
    assert runs.call_count < bw.plan(model, task, variables=asked, memory=memory, parameters=SKIPPING).slices
    assert found.assignment == bw.marginal_map(model, asked or model.names).assignment


def test_progress_rises_to_one():
    seen = []
    model = grid(12, 12)
    bw.probability(model, memory=bw.plan(model, "pr", threads=1).peak_bytes / 4, progress=seen.append)
    assert len(seen) > 2
    assert seen == pytest.approx(sorted(seen))
    assert seen[-1] == 1


@pytest.mark.parametrize("task", ["mar", "mpe", "mmap"])
def test_a_long_model_is_computed_again_and_not_sliced(task):
    """Its messages are small, but too many to keep for the second pass, and no few variables shrink them all."""
    model = grid(6, 150)
    asked = [f"x{r}_{c}" for r in range(6) for c in range(0, 150, 2)] if task == "mmap" else None
    memory = bw.plan(model, task, variables=asked).peak_bytes / 3
    assert bw.plan(model, task, variables=asked, memory=memory).slices == 1
    query = {"mar": bw.marginals, "mpe": bw.mpe, "mmap": lambda m, **more: bw.marginal_map(m, asked, **more)}[task]
    assert query(model, memory=memory).to_numpy() == pytest.approx(query(model).to_numpy(), abs=1e-12)


def test_slices_chosen_again_with_another_order_give_the_same_answers():
    model = grid(12, 12)
    for query in (bw.marginals, bw.mpe):
        found = query(model, memory=40_000, parameters=Parameters(reslice=True, search=False))
        assert found.to_numpy() == pytest.approx(query(model).to_numpy(), abs=1e-12)
