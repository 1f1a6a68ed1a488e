"""Tiny budgets, under which small models pass from solver to solver. Brackets and answers are held to enumeration."""

import math
import random
from collections import Counter

import numpy as np
import pytest
from routes import ticking
from strategies import all_values, random_tables

import bucketwise as bw
from bucketwise.engine.options import resolve_options
from bucketwise.engine.parameters import Parameters
from bucketwise.engine.planning import planner
from bucketwise.engine.problems.reduced import select
from bucketwise.queries.tasks import task_named
from bucketwise.solvers.elimination import Elimination
from bucketwise.solvers.scheduler import Scheduler
from bucketwise.solvers.shared import SharedProblem
from bucketwise.solvers.solve import solvers_for

WEIGHTS = [[1, 2], [0, 1, 1, 2, 3, 5], [0.1, 0.35, 0.7, 1.3, 2.9], [0, 1e-3, 1, 1, 1, 1], [1e-6, 1, 7, 30]]
PALETTES = {
    "optimize": [[0, 1], [0, 0, 6, 10, 14, 3, math.inf], [-3, 0, 4, 2, 7, 1, 400]],
    "count": [[0, 1, 1, 1, 1, 1]],
}

# For each task, pairs of a solver that has had a turn and the one that then gives the answer.
BEST = {
    ("BranchAndBound", "Elimination"),
    ("Narrowing", "Elimination"),
    ("BranchAndBound", "AndOrSearch"),
    ("Packing", "BranchAndBound"),
}
SUMS = {("Counting", "Elimination"), ("Elimination", "Counting"), ("Reordering", "Elimination")}
HANDOVERS = {
    "mpe": BEST | {("Elimination", "BranchAndBound"), ("Reordering", "Elimination")},
    "optimize": BEST | {("Cores", "BranchAndBound")},
    "mmap": BEST - {("Packing", "BranchAndBound")} | {("Conditioning", "Elimination")},
    "pr": SUMS | {("LargestTerm", "Counting"), ("CutsetBounds", "Conditioning"), ("Conditioning", "Elimination")},
    "count": SUMS | {("Counting", "Compiling"), ("Counting", "ForwardChecking"), ("Compiling", "Counting")},
}


def tiny_budgets(rng):
    def between(low, high):
        return math.exp(rng.uniform(math.log(low), math.log(high)))

    return Parameters(
        simplify=rng.random() < 0.2,
        direct_sum=0,
        direct_maximum=0,
        shortest_turn=0,
        longest_turn=between(1e-7, 1e-4),
        search_step=1e-9,
        nodes_eliminate=False,
        counter_first_round=1.4e-6,
        eager_counter=rng.random() < 0.8,
        specialists_from=0,
        specialist_share=between(0.1, 100),
        quick_elimination_share=between(1e-3, 1),
        narrowing_share=between(1, 100),
        companions_from=between(1, 1e5),
        setup_share=between(0.1, 100),
        polishing_share=between(0.1, 100),
        early_bounds_share=between(0.01, 100),
        first_mini_bucket=4,
        mini_bucket_growth=rng.choice([2, 1000]),
        first_reordering=between(0.01, 1),
    )


def relation_of(factor):
    return bw.Relation(factor.variables, np.argwhere(factor.values).astype(str).tolist())


def random_case(rng, task):
    factors, variables = random_tables(rng, rng.choice(PALETTES.get(task, WEIGHTS)))
    if task == "optimize":
        model = bw.CostNetwork(factors, variables=variables)
    elif task == "count":
        model = bw.ConstraintNetwork(map(relation_of, factors), variables)
    else:
        model = bw.MarkovNetwork(factors, variables)
    asked = rng.sample(model.names, len(model.names) - 2) if task == "mmap" else None
    return model, task_named(task).problem_of(model, None, asked), asked


@pytest.mark.parametrize("task", HANDOVERS)
def test_every_handover_keeps_the_bracket_and_the_answer_right(task):
    seen = Counter()
    for seed in range(200):
        rng = random.Random(seed)
        model, problem, _ = random_case(rng, task)
        values = all_values(problem)[0]
        truth, slack = values.max(), 1e-9
        settings = resolve_options(model, {"parameters": tiny_budgets(rng), "threads": 1, "clock": ticking(0)})
        draft = planner.unordered(select(problem)) if rng.random() < 0.3 else planner.drafted(problem, settings)
        shared, anytime = SharedProblem(problem, draft, settings), task != "count" and rng.random() < 0.5
        solvers = solvers_for(shared, anytime=anytime)
        if rng.random() < 0.5 and not isinstance(solvers[0], Elimination):
            solvers[0].budget.work = rng.uniform(0, 2e-4)  # the search gives up after a few turns
        with Scheduler(shared, solvers, anytime) as scheduler:
            spent = [0] * len(solvers)
            for _ in scheduler.turns():
                before, spent = spent, [solver.budget.spent for solver in solvers]
                lower, upper, states, _ = shared.bracket
                assert lower - slack <= truth <= upper + slack, seed
                assert not (states and problem.question.best) or lower - slack <= values[tuple(states)], seed
        assert shared.bracket.exact, seed
        names = [type(solver).__name__ for solver in solvers]
        (last,) = (name for name, was, now in zip(names, before, spent, strict=True) if now > was)
        seen.update((name, last) for name, was in zip(names, before, strict=True) if was)
    assert HANDOVERS[task] <= seen.keys(), seen


@pytest.mark.parametrize("task", HANDOVERS)
def test_a_query_that_is_stopped_at_any_point_leaves_no_trace_in_the_next(task):
    stopped = 0
    for seed in range(60):
        rng = random.Random(seed)
        model, problem, asked = random_case(rng, task)
        truth, parameters = all_values(problem)[0].max(), tiny_budgets(rng)
        arguments = (model, asked) if asked else (model,)
        for limits in ({"time_limit": 1, "clock": ticking(rng.uniform(0.002, 0.05))}, {}, {}):
            try:
                found = task_named(task).function(*arguments, parameters=parameters, **limits)
            except bw.TooLarge:
                assert limits, seed
                stopped += 1
            except (bw.ImpossibleEvidence, bw.ModelError):
                assert truth == -np.inf, seed
            else:
                value = -found.cost if task == "optimize" else found.log10 * math.log(10)
                assert value == pytest.approx(truth, abs=1e-9), seed
    assert stopped
