"""Every interval holds the truth, lies within the one before, and they meet in the end."""

import itertools
import math

import numpy as np
import oracle
import pytest
from hypothesis import given
from routes import SEARCH_ONLY, ticking
from strategies import grid, random_evidence, random_names, random_network, random_table, random_variables, randoms

import bucketwise as bw
from bucketwise.engine.parameters import Parameters


def nested(ends):
    return all(a <= c + 1e-9 and d <= b + 1e-9 for (a, b), (c, d) in itertools.pairwise(ends))


ROUTES = {
    "default": Parameters(),
    "search": SEARCH_ONLY,
    # Tiny mini-buckets, and no run for the whole, so that small models go through conditioning too.
    "conditioning": Parameters(search=False, deferred=("Elimination",), first_mini_bucket=2, least_expansions=math.inf),
}


def all_intervals(route, *arguments, **options):
    return list(bw.bounds(*arguments, parameters=ROUTES[route], **options))


def loopy_network(rng):
    """Dense enough that simplification leaves something to bound."""
    variables = [bw.Variable(f"v{n}", [f"s{s}" for s in range(rng.choice([2, 2, 3]))]) for n in range(6)]
    palette = rng.choice([[0.1, 0.35, 0.7, 1.3, 2.9], [0, 1, 1, 2, 3, 5], [1e-200, 1, 7, 1e150]])
    pairs = rng.sample(list(itertools.combinations(variables, 2)), 13)
    return bw.MarkovNetwork([bw.Factor(pair, random_table(rng, pair, palette)) for pair in pairs], variables)


@pytest.mark.parametrize("route", ["default", "search", "conditioning"])
@pytest.mark.parametrize("task", ["pr", "mpe", "mmap"])
@given(rng=randoms)
def test_intervals_hold_the_truth(task, route, rng):
    model = loopy_network(rng) if rng.random() < 0.6 else random_network(rng)
    evidence = random_evidence(rng, model, 0.15)
    asked = {"pr": [], "mpe": model.names, "mmap": random_names(rng, model)}[task]
    truth = oracle.log10(max(oracle.table(model, asked, evidence).values()))
    if truth == -math.inf and task != "pr":
        with pytest.raises(bw.ImpossibleEvidence):
            all_intervals(route, model, task, evidence, variables=asked if task == "mmap" else None)
        return
    *earlier, last = intervals = all_intervals(
        route, model, task, evidence, variables=asked if task == "mmap" else None
    )
    assert all(each.log10_lower <= truth <= each.log10_upper + 1e-15 and not each.exact for each in earlier)
    assert last.exact
    assert last.log10_lower == last.log10_upper == pytest.approx(truth, abs=1e-9)
    assert nested([(each.log10_lower, each.log10_upper) for each in intervals])
    for each in (intervals[len(intervals) // 2], last):
        if task != "pr" and each.log10_lower > -math.inf:
            assert oracle.log10(oracle.probability(model, [evidence, each.assignment])) >= each.log10_lower - 1e-9


@pytest.mark.parametrize("route", ["default", "search", "conditioning"])
@given(rng=randoms)
def test_cost_intervals_hold_the_optimum(route, rng):
    variables = random_variables(rng)
    scopes = [rng.sample(variables, rng.randint(1, min(len(variables), 2))) for _ in range(12)]
    palette = rng.choice([[0, 1, 2, 5, 9], [-3, 0, 4, 4, 7, 1, 2, math.inf], [0.25, 1.1, 3.7]])
    model = bw.CostNetwork([bw.Factor(scope, random_table(rng, scope, palette)) for scope in scopes], variables)
    truth = min(map(model.total, itertools.product(*(range(variable.size) for variable in variables))))
    if truth == math.inf:
        with pytest.raises(bw.ImpossibleEvidence):
            all_intervals(route, model, "optimize")
        return
    intervals = all_intervals(route, model, "optimize")
    assert all(each.cost_lower - 1e-12 <= truth <= each.cost_upper for each in intervals)
    assert nested([(each.cost_lower, each.cost_upper) for each in intervals])
    assert intervals[-1].exact
    assert bw.optimize(model, intervals[-1].assignment).cost == pytest.approx(truth)


@pytest.mark.parametrize("task", ["pr", "mpe"])
def test_both_ends_tighten_on_a_model_that_is_too_wide(task):
    intervals = bw.bounds(grid(30, 30, states=3), task)
    first = next(intervals)
    assert any(first.log10_lower < each.log10_lower < each.log10_upper < first.log10_upper for each in intervals)


def test_a_time_limit_gives_the_best_so_far():
    *_, last = bw.bounds(grid(45, 45), "pr", time_limit=1000, clock=ticking(2))
    assert not last.exact
    assert -math.inf < last.log10_lower < last.log10_upper < math.inf


def test_the_lower_bound_is_finite_where_only_search_finds_a_solution():
    rng = np.random.default_rng(3)
    variables = [bw.Variable(n, 2) for n in range(200)]
    planted, clauses = rng.integers(2, size=200), []
    while len(clauses) < 800:
        scope, forbidden = rng.choice(200, 3, replace=False), rng.integers(2, size=3)
        if (planted[scope] != forbidden).any():
            table = np.ones((2, 2, 2))
            table[tuple(forbidden)] = 0
            clauses.append(bw.Factor([variables[n] for n in scope], table))
    intervals = bw.bounds(bw.MarkovNetwork(clauses, variables), "pr")
    assert next(intervals).log10_lower == -math.inf
    assert any(each.log10_lower > -1e-6 for each in intervals)


def test_command_line(cli):
    found = cli.json("mmap", "example:smoking", "-q", "Cancer", "-e", "XRay=yes", "--bounds")
    assert found["exact"]
    assert found["assignment"] == {"Cancer": "no"}
    assert found["log10_lower"] == found["log10_upper"] == pytest.approx(math.log10(0.06165))
    zero = cli.json("pr", "example:smoking", "-e", "XRay=yes", "-e", "XRay=no", "--bounds")
    assert (zero["log10_lower"], zero["log10_upper"], zero["exact"]) == (None, None, True)
    assert cli.run("mpe", "example:smoking", "--bounds", "-k", "2")[0] == 2


@pytest.mark.parametrize("state", ["no", "yes"])
@pytest.mark.parametrize(("task", "step"), [("mpe", 1), ("mmap", 2)])
def test_bounds_meet_over_the_causes_of_a_wide_noisy_or(task, step, state):
    causes, alarm = [bw.Variable(number, 2) for number in range(120)], bw.Variable("alarm", ["no", "yes"])
    gate = bw.noisy_or(alarm, {cause: 0.3 + int(cause.name) / 400 for cause in causes}, leak=0.001)
    net, seen = bw.BayesianNetwork([*(bw.Factor(cause, [0.99, 0.01]) for cause in causes), gate]), {"alarm": state}
    best = bw.marginal_map(net, causes[::step], seen)
    *_, last = bw.bounds(net, task, seen, variables=causes[::step] if task == "mmap" else None)
    assert (last.exact, last.assignment) == (True, best.assignment)
    assert last.log10_upper == pytest.approx(best.log10)


@pytest.mark.parametrize("task", ["pr", "mpe", "mmap"])
@given(rng=randoms)
def test_an_i_bound_holds_the_truth(task, rng):
    model, i_bound = loopy_network(rng), rng.choice([1, 2, 3, 6])
    asked = {"pr": [], "mpe": model.names, "mmap": random_names(rng, model)}[task]
    truth = oracle.log10(max(oracle.table(model, asked).values()))
    if truth > -math.inf:
        intervals = list(bw.bounds(model, task, variables=asked if task == "mmap" else None, i_bound=i_bound))
        assert all(each.log10_lower - 1e-9 <= truth <= each.log10_upper + 1e-9 for each in intervals)
        assert intervals[-1].exact == (i_bound == 6)


def test_a_larger_i_bound_is_tighter():
    model = grid(8, 8)
    uppers = [list(bw.bounds(model, "probability", i_bound=size))[-1].log10_upper for size in (2, 5, 20)]
    assert uppers[0] > uppers[1] > uppers[2] == pytest.approx(bw.probability(model).log10)
    with pytest.raises(bw.QueryError, match="i-bound"):
        bw.bounds(model, i_bound=0)


@pytest.mark.parametrize("task", ["pr", "mpe", "mmap"])
@given(rng=randoms)
def test_a_model_too_large_to_prepare_in_time_still_gets_bounds(task, rng):
    model = random_network(rng)
    evidence, asked = (
        random_evidence(rng, model),
        {"pr": [], "mpe": model.names, "mmap": random_names(rng, model)}[task],
    )
    truth = oracle.log10(max(oracle.table(model, asked, evidence).values()))
    if truth > -math.inf:
        slow = Parameters(setup_passes=math.inf)
        only, *_ = bw.bounds(model, task, evidence, variables=asked if task == "mmap" else None, parameters=slow)
        assert only.log10_lower <= truth <= only.log10_upper + 1e-15 < math.inf


def test_a_diagram_is_bounded_under_its_best_policies():
    diagram = bw.example("oil-wildcatter")
    *_, last = bw.bounds(diagram, "mpe")
    assert last.log10_lower == pytest.approx(bw.mpe(diagram).log10)


def test_no_bound_on_a_probability_is_above_one():
    assert all(each.log10_upper <= 0 for each in bw.bounds(bw.example("student"), "pr", {"Job": "yes"}, i_bound=1))
