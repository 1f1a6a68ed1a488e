"""Pruning, forecasts, refusals, options and the cache."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from strategies import clique, grid

import bucketwise as bw
from bucketwise.engine.options import resolve_options
from bucketwise.engine.planning import cache, planner
from bucketwise.queries.marginals import marginals_problem

TEXTBOOK = bw.example("textbook")


def directed_grid(side):
    cells = {(r, c): bw.Variable(f"x{r}_{c}", 2) for r in range(side) for c in range(side)}
    rng, factors = np.random.default_rng(0), []
    for (r, c), cell in cells.items():
        parents = [cells[near] for near in [(r - 1, c), (r, c - 1)] if near in cells]
        factors.append(bw.Factor([*parents, cell], rng.dirichlet([1, 1], [2] * len(parents))))
    return bw.BayesianNetwork(factors)


def test_barren_variables_are_pruned_where_they_are_summed():
    model = directed_grid(12)
    assert bw.plan(model, "pr", {"x1_1": "1"}).induced_width <= 2
    assert bw.plan(model, "mpe", {"x1_1": "1"}, order="min-fill").induced_width >= 12


def test_a_posterior_skips_what_the_evidence_separates():
    wide = grid(50, 50)
    lone = bw.Variable("lone", 2)
    model = bw.MarkovNetwork([*wide.factors, bw.Factor([wide.variables[0], lone], [[1, 3], [1, 1]])])
    assert bw.posterior(model, "lone", {"x0_0": "0"})["1"] == 0.75


def test_observed_variables_lower_the_width():
    widths = [bw.plan(TEXTBOOK, "mpe", seen, textbook_order=list("AFDCBG")).induced_width for seen in ({}, {"B": "1"})]
    assert widths == [4, 2]


def test_a_refusal_gives_the_figures():
    model = grid(45, 45)
    cost = bw.plan(model, "pr", order="min-fill")
    assert not cost.fits
    with pytest.raises(
        bw.TooLarge, match=rf"needs about .* \(induced width {cost.induced_width}, .*--bounds"
    ) as refusal:
        bw.probability(model, order="min-fill")
    assert refusal.value.forecast == cost


def test_the_time_limit_refuses_before_the_run():
    with pytest.raises(bw.TooLarge, match="the time limit is 1 min"):
        bw.probability(clique(46, 2, 0), time_limit=60, order="min-fill", memory="100P")


def test_a_joint_table_over_the_limit_is_refused():
    model = grid(2, 20)
    with pytest.raises(bw.TooLarge, match="8 TiB"):
        bw.posterior(model, model.names)


@pytest.mark.parametrize(("name", "task"), [("smoking", "mar"), ("used-car", "meu"), ("map-colouring", "count")])
def test_the_default_task_suits_the_model(name, task):
    assert bw.plan(bw.example(name)) == bw.plan(bw.example(name), task)


def test_the_cache_is_bounded():
    model = grid(3, 40)
    for name in model.names:
        bw.probability(model, {name: "1"}, order="min-fill")
    assert planner.plans.count(model.factor_graph.structure) == cache.MOST_PLANS


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"memroy": 1}, "Did you mean 'memory'"),
        ({"memory": "lots"}, "a size such as 512M"),
        ({"memory": 0}, "a size such as 512M"),
        ({"time_limit": -1}, "above 0"),
        ({"time_limit": float("nan")}, "above 0"),
        ({"threads": 0}, "from 1 up"),
        ({"order": "minfill"}, "Did you mean 'min-fill'"),
        ({"order": ["A", "B"]}, "leaves out"),
        ({"order": ["A", "A"]}, "twice"),
        ({"order": "min-fill", "textbook_order": ["A"]}, "not both"),
        ({"device": "gpu"}, "'cpu' or 'cuda'"),
        ({"device": "cuda", "client": "localhost"}, "a GPU or on a cluster"),
        ({"client": "localhost"}, "Client"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(bw.QueryError, match=words):
        bw.mpe(TEXTBOOK, **options)


@pytest.mark.parametrize(
    ("evidence", "words"),
    [
        ("A=1", "evidence is"),
        ({"Q": "1"}, "no variable 'Q'"),
        ({"A": {"0": -1}}, "not negative"),
        ({"A": {"0": float("nan")}}, "finite"),
        ({"A": ["0", "2"]}, "no state '2'"),
    ],
)
def test_bad_evidence(evidence, words):
    with pytest.raises(bw.QueryError, match=words):
        bw.probability(TEXTBOOK, evidence)


def test_long_clauses_make_an_own_order_no_wider_than_their_tables_would():
    rng, model = np.random.default_rng(0), grid(1, 15)
    clauses = [bw.Clause([(str(name), "1") for name in rng.permutation(model.names)[:14]]) for _ in range(12)]
    assert bw.plan(model, "pr", clauses, order=model.names).induced_width <= 16
    assert bw.probability(model, clauses, order=model.names).log10 == pytest.approx(
        bw.probability(model, clauses).log10
    )


@pytest.mark.parametrize("memory", [None, "200K"])
def test_a_plan_repeats_while_other_threads_take_the_cores(memory):
    def steps(_):
        model = grid(18, 18)  # wide enough for an order search, annealed steps and a second choice of slices
        settings = resolve_options(model, {"memory": memory, "threads": 2})
        return planner.plan(marginals_problem(model, None, None), settings).program.steps()

    alone = steps(None)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(steps, range(3))) == [alone] * 3
