"""Measures the figures of the cost model on this machine, and prints them beside those in engine/cost_model.py.

python benchmarks/calibrate.py

Each is the time of a piece of work on a generated model, over the number of units that the planner counts in it.
"""

import itertools
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
from harness import best_of, table, timed

import bucketwise as bw
from bucketwise._native.planning import Tree
from bucketwise._native.runtime import Run, instructions
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.native import NativeExecutor, first_domain
from bucketwise.engine.execution.reading import run_plan
from bucketwise.engine.options import default_settings
from bucketwise.engine.parameters import Parameters
from bucketwise.engine.planning import planner
from bucketwise.engine.problems.problem import MiniBuckets, Question
from bucketwise.engine.problems.simplify import simplify
from bucketwise.queries.common import build_problem

ONE_THREAD = replace(default_settings(), threads=1, parameters=Parameters(simplify=False, search=False))


def grid(rows, columns, states=2):
    cells = {at: bw.Variable(str(at), states) for at in itertools.product(range(rows), range(columns))}
    pairs = [(cells[r, c], cells[to]) for r, c in cells for to in ((r + 1, c), (r, c + 1)) if to in cells]
    rng = np.random.default_rng(0)
    return bw.MarkovNetwork(bw.Factor(pair, rng.uniform(0.5, 1.5, (states, states))) for pair in pairs)


def planned(model, **question):
    problem = build_problem(model, None, Question(**question))
    return problem, planner.plan(problem, ONE_THREAD)


def run_seconds(problem, plan, threads=1):
    executor = NativeExecutor(plan.program, threads, first_domain(problem.question, ONE_THREAD))
    return best_of(lambda: run_plan(problem, plan, executor, {}))[0]


def running():
    problem, plan = planned(grid(20, 40))
    alone = run_seconds(problem, plan)
    yield "entry", alone / plan.order.work
    yield "slowness", alone / sum(plan.program.cost(False)[1:])
    if (threads := default_settings().threads) > 1:
        yield "thread_scaling", math.log(alone / run_seconds(problem, plan, threads), threads)
    yield "fresh_byte", timed(lambda: np.ones(1 << 26))[0] / (8 << 26)
    chain = planned(grid(1, 20_000))[1].program
    yield "prepared_step", timed(lambda: Run(chain))[0] / len(chain)
    model = grid(1, 3)
    yield "query", best_of(lambda: bw.marginals(model, {"(0, 0)": 1}).to_numpy())[0]
    model = grid(6, 6)
    sliced = {"memory": 900, "threads": 1, "parameters": ONE_THREAD.parameters}
    yield "slice", best_of(lambda: bw.probability(model, **sliced))[0] / bw.plan(model, "pr", **sliced).slices
    yield "listed_state", best_of(lambda: bw.sample(model, 20_000, seed=0))[0] / (20_000 * len(model.variables))


def on_arrays():
    fractions = bw.Semiring(lambda a, b: a + b, lambda a, b: a * b, Fraction(0), Fraction(1), lift=round)
    floats = bw.SUM_PRODUCT.on_arrays()
    for name, model, ring in (("array_number", grid(14, 14), floats), ("array_object", grid(8, 8), fractions)):
        seconds, buckets = best_of(lambda model=model, ring=ring: bw.eliminate(model, ring))
        yield name, seconds / buckets.forecast.operations
    model = grid(1, 500)
    yield "array_step", best_of(lambda: bw.eliminate(model, floats))[0] / (2 * len(model.factors))


def planning():
    problem, plan = planned(grid(4, 500))
    reduced = plan.reduced
    yield (
        "planned_table",
        best_of(lambda: planner.drafted(problem, replace(ONE_THREAD, parameters=Parameters(True))))[0]
        / len(reduced.scopes),
    )
    tree = Tree(reduced.sizes, reduced.scopes, plan.order.order, reduced.levels, reduced.operators, ())
    seconds, visits = best_of(lambda: tree.copy().rotate(50, 0.15))
    yield "rotation_visit", seconds / visits
    large, whole = planned(grid(2, 3, states=200))
    yield (
        "simplified_entry",
        best_of(lambda: simplify(large, whole.reduced))[0] / sum(t.size for t in large.model.tables),
    )

    problem, plan = planned(grid(20, 20))
    bounded = problem._replace(question=Question(mini_buckets=MiniBuckets(i_bound=14)))
    seconds, plan = best_of(lambda: planner.compile_plan(bounded.question, plan.reduced, plan.order, ONE_THREAD))
    yield "mini_bucket", seconds / len(plan.order.order)
    yield "mini_bucket_entry", run_seconds(bounded, plan) / plan.forecast.operations


def main():
    assumed = {**vars(type(COSTS)), "slowness": COSTS.slowness[instructions()]}
    measured = itertools.chain(running(), on_arrays(), planning())
    table(["figure", "in the model", "measured", "ratio"], ((n, assumed[n], x, x / assumed[n]) for n, x in measured))


if __name__ == "__main__":
    main()
