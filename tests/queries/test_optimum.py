import math
import pickle

import constraint_oracle
import pytest
from hypothesis import given
from routes import ROUTES, route
from strategies import randoms

import bucketwise as bw

A, B = bw.Variable("A", ["x", "y"]), bw.Variable("B", ["p", "q", "r"])
# Costs that doubles hold, and those whose last digits or whose sums they do not.
SCALES = [(), (), (2**49, [0, 1, 2]), (2**51, [0, 1]), (10**30, [0, 1, 2])]


@pytest.mark.parametrize("way", ROUTES)
@given(rng=randoms)
def test_the_optimum_agrees_with_enumeration(way, rng):
    scale = () if "sliced" in way else rng.choice(SCALES)
    model, total = constraint_oracle.random_costs(rng, *scale)
    evidence, agrees = constraint_oracle.hard_evidence(rng, list(model.variables))
    least = min(
        (total(world) for world in constraint_oracle.worlds(model.variables) if agrees(world)), default=math.inf
    )
    with route(way, rng, model, "optimize", evidence) as options:
        if least == math.inf:
            with pytest.raises(bw.ImpossibleEvidence):
                bw.optimize(model, evidence, **options)
            return
        found = bw.optimize(model, evidence, **options)
    seen = constraint_oracle.observed(evidence)
    assert list(found.assignment) == [name for name in model.names if name not in seen]
    assert agrees(seen | found.assignment)
    assert found.cost == least == total(seen | found.assignment) == model.cost(seen | found.assignment)
    assert isinstance(found.cost, int) == model.is_whole


def test_large_costs_that_cancel_do_not_hide_small_ones():
    big = 10**20
    tables = [bw.Factor(A, [big + 2, big + 1], object), bw.Factor([A, B], [-big] * 5 + [-big - 1], object)]
    assert bw.optimize(bw.CostNetwork(tables)) == bw.Optimum(0, {"A": "y", "B": "r"})


def test_a_total_at_the_upper_bound_is_forbidden():
    tables = [bw.Factor(A, [2, 3]), bw.Factor(B, [4, 5, 3])]
    assert bw.optimize(bw.CostNetwork(tables, upper_bound=6)).cost == 5
    assert bw.CostNetwork(tables, upper_bound=6).cost({"A": "y", "B": "r"}) == math.inf
    with pytest.raises(bw.ImpossibleEvidence, match="below the upper bound of 5"):
        bw.optimize(bw.CostNetwork(tables, upper_bound=5))


def test_a_model_with_a_predicate_pickles():
    model = bw.CostNetwork([bw.Factor(B, [1, 2, 3])], constraints=[bw.Relation([A, B], lambda a, b: b != "p")])
    copy = pickle.loads(pickle.dumps(model))
    assert copy == model
    assert pickle.loads(pickle.dumps(bw.optimize(copy))).cost == 2


@pytest.mark.parametrize("cost", [math.nan, -math.inf, 1e300, "dear", None])
@pytest.mark.parametrize("dtype", [float, object])
def test_a_cost_must_be_a_number(cost, dtype):
    with pytest.raises(bw.ModelError, match=r"over \(A\)"):
        bw.CostNetwork([bw.Factor(B, [1, 2, 3]), bw.Factor(A, [0, cost], dtype)])


def test_the_wrong_model_or_evidence_is_refused():
    with pytest.raises(bw.QueryError, match="needs a cost network"):
        bw.optimize(bw.example("smoking"))
    with pytest.raises(bw.QueryError, match="no likelihoods"):
        bw.optimize(bw.CostNetwork([bw.Factor(A, [0, 1])]), {"A": {"x": 0.5, "y": 1}})


@pytest.mark.parametrize("way", ROUTES)
@given(rng=randoms)
def test_huge_penalties_that_are_avoided_leave_small_costs_exact(way, rng):
    ring = [bw.Variable(number, 3) for number in range(12)]
    small = [bw.Factor([ring[n - 1], ring[n]], [rng.randrange(4) for _ in range(9)]) for n in range(12)]
    huge = [bw.Factor(variable, [2**51 + 1, 1, 2]) for variable in ring]
    hard = [bw.Factor(variable, [math.inf, 1, 2]) for variable in ring]
    model = bw.CostNetwork(small + huge)
    with route(way, rng, model, "optimize", None) as options:
        assert bw.optimize(model, **options).cost == bw.optimize(bw.CostNetwork(small + hard)).cost
