"""A GPU against the same machine's CPU, on the UAI 2014 cases above 2^29 and on wider models.

    python benchmarks/gpu.py [cases] [wider] [scoring]

Both sides run the same steps. A run goes from the tables to the answer in memory that is already allocated, and counts
its best time; the CPU also takes its best number of threads. The share of the bandwidth is the bytes that the steps
must read and write, over the time of the whole run, against a copy on the device. A query is the first on a freshly
loaded model, with its planning and any search, once CUDA has started.
"""

import math
import sys
from functools import partial
from itertools import combinations

import cupy
import numpy as np
import pandas as pd
from harness import CORPUS, best_of, cases, geometric_mean, model_of, table, target, timed

import bucketwise as bw
from bucketwise._native.planning import Tree
from bucketwise.engine.devices import cuda_device
from bucketwise.engine.execution.native import NativeExecutor
from bucketwise.engine.execution.reading import run_plan
from bucketwise.engine.options import default_settings, resolve_options
from bucketwise.engine.planning import planner
from bucketwise.engine.planning.fusing import fused
from bucketwise.engine.planning.lowering import lower
from bucketwise.queries.tasks import task_named

CORES = default_settings().threads
COLUMNS = ["case", "CPU ms", "GPU ms", "forecast", "times", "bandwidth", "CPU query ms", "GPU query ms", "times"]


def copy_bandwidth():
    source, copy = cupy.ones(1 << 27), cupy.ones(1 << 27)
    return 2 * source.nbytes / best_of(lambda: (cupy.copyto(copy, source), cupy.cuda.Device().synchronize()))[0]


def moved_bytes(program):
    sizes = program.sizes
    slots = (slot for _, *step in program.steps() if min(step) >= 0 for slot in step)
    return 8 * sum(math.prod(sizes[variable] for variable in program.scope(slot)) for slot in slots)


def run(problem, plan, threads):
    executor = NativeExecutor(plan.program, threads)
    run_plan(problem, plan, executor, {})  # the first run pays for fresh pages
    return best_of(lambda: run_plan(problem, plan, executor, {}), 0.1)


def plans(model, problem):
    """For the CPU and for the GPU, with the same steps."""
    cpu, gpu = default_settings(), resolve_options(model, {"device": "cuda"})
    plan = planner.plan(problem, cpu)
    reduced, order = plan.reduced, plan.order
    tree = Tree(reduced.sizes, reduced.scopes, order.order, reduced.levels, reduced.operators, reduced.keep)
    tree = fused(tree, cpu, cpu.budget, problem.question.passes)
    return [lower(problem.question, reduced, order, settings, tree) for settings in (cpu, gpu)]


def compare(name, task, load, bandwidth):
    model, evidence = load()
    problem = task_named(task).problem_of(model, evidence, None)
    plan, placed = plans(model, problem)
    counts = {CORES} if plan.forecast.estimated_seconds > 0.2 else {CORES, -(-CORES // 2), -(-CORES // 4)}
    cpu, expected = min((run(problem, plan, threads) for threads in counts), key=lambda pair: pair[0])
    gpu, found = run(problem, placed, CORES)
    assert abs(found.log - expected.log) < 1e-9 * max(1, abs(expected.log)), name
    assert np.allclose(found.marginals, expected.marginals, rtol=0, atol=1e-10), name

    queries = []
    for device in ("cpu", "cuda"):
        model, evidence = load()
        planner.plans.clear(), planner.templates.clear()
        seconds, answer = timed(partial(task_named(task).function, model, evidence=evidence, device=device))
        assert abs(answer.log10 - expected.value.log10) < 1e-6, name
        queries.append(1e3 * seconds)
    share = moved_bytes(plan.program) / gpu / bandwidth
    forecast = 1e3 * placed.forecast.estimated_seconds
    return name, 1e3 * cpu, 1e3 * gpu, forecast, cpu / gpu, f"{share:.0%}", *queries, queries[0] / queries[1]


def compare_all(what, jobs, bandwidth):
    rows = table(COLUMNS, (compare(*job, bandwidth) for job in jobs))
    target(f"{what}, the run", geometric_mean(row[4] for row in rows), at_least=10)
    print(f"The least: {min(row[4] for row in rows):.3g}. A query: {geometric_mean(row[-1] for row in rows):.3g}\n")


def corpus_jobs(chosen):
    return [(case["name"], case["args"][0], partial(model_of, case)) for case in chosen]


def random_field(edges, states):
    rng = np.random.default_rng(0)
    variables = {name: bw.Variable(str(name), states) for edge in edges for name in edge}
    factors = [bw.Factor([variables[a], variables[b]], rng.lognormal(size=(states, states))) for a, b in edges]
    return bw.MarkovNetwork(factors), None


def grid(side, states):
    steps = [((r, c), (r + down, c + 1 - down)) for r in range(side) for c in range(side) for down in (0, 1)]
    return random_field([step for step in steps if max(step[1]) < side], states)


def wider_jobs():
    jobs = corpus_jobs(case for case in cases("frontier") if case["name"].startswith("linkage"))
    jobs += [(f"grid of 26 by 26/{task}", task, partial(grid, 26, 2)) for task in ("pr", "mpe")]
    jobs += [("grid of 11 by 11, 5 states/mar", "mar", partial(grid, 11, 5))]
    return jobs + [
        (f"clique of 9, 13 states/{task}", task, partial(random_field, [*combinations(range(9), 2)], 13))
        for task in ("pr", "mpe")
    ]


def scoring(name, rows):
    """Forward samples with 60% gaps, planning included."""
    load, rng = partial(bw.load, CORPUS / "bnlearn" / f"{name}.bif.gz"), np.random.default_rng(0)
    asked = load().names[0]
    frame = pd.DataFrame(list(map(dict, bw.sample(load(), rows, seed=0)))).drop(columns=asked)
    frame = frame.mask(rng.random(frame.shape) < 0.6)
    (cpu, expected), (gpu, found) = (timed(partial(bw.score, load(), frame, asked, device=d)) for d in ("cpu", "cuda"))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9)
    return (
        name,
        rows,
        cpu,
        gpu,
        cpu / gpu,
        bw.plan(load(), "score", variables=asked, cases=frame, device="cuda").device or "CPU",
    )


def main(parts):
    bandwidth = copy_bandwidth()
    print(f"{cuda_device().name}, which copies at {bandwidth / 1e12:.2f} TB/s, against {CORES} cores\n")
    for query in (bw.probability, bw.mpe):
        query(grid(16, 2)[0], order="min-fill", device="cuda")  # so that no compiler is timed
    if "cases" in parts:
        compare_all("Above 2^29", corpus_jobs(case for case in cases("uai2014") if case["work_log2"] > 29), bandwidth)
    if "wider" in parts:
        compare_all("Wider models", wider_jobs(), bandwidth)
    if "scoring" in parts:
        jobs = [("alarm", 20_000), ("water", 5000), ("barley", 2000), ("mildew", 2000), ("diabetes", 1000)]
        table(["network", "rows", "CPU s", "GPU s", "times", "runs on"], (scoring(*job) for job in jobs))


if __name__ == "__main__":
    main(sys.argv[1:] or ["cases", "wider", "scoring"])
