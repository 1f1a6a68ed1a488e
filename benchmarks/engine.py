"""The engine against the machine and against itself: large steps, the second pass, forecasts, growth and import time.

python benchmarks/engine.py [steps] [passes] [forecasts] [growth] [start]
"""

import compileall
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from harness import best_of, cases, geometric_mean, isolated, model_of, table, target, timed

import bucketwise as bw
from bucketwise.engine.execution.native import NativeExecutor
from bucketwise.engine.execution.reading import run_plan
from bucketwise.engine.options import default_settings
from bucketwise.engine.planning import planner
from bucketwise.queries.tasks import task_named

THREADS = default_settings().threads
QUERIES = {"pr": bw.probability, "mar": bw.marginals, "mpe": bw.mpe}


def large_cases(least):
    return [case for case in cases("uai2014") if case["args"][0] == "pr" and case["work_log2"] > least]


def machine():
    """Bytes read and written in a second of copying, and products in a second of dgemm, on all cores."""
    source, copy = np.ones((THREADS, 1 << 24)), np.ones((THREADS, 1 << 24))
    with ThreadPoolExecutor(THREADS) as pool:
        copying = best_of(lambda: list(pool.map(np.copyto, copy, source)), 0.5)[0]
    square = np.ones((1500, 1500))
    return 2 * source.nbytes / copying, 1500**3 / best_of(lambda: square @ square, 0.5)[0]


def steps():
    """The steps of `pr` and `mar` that read or write a table of over 2^22 entries."""
    bandwidth, rate = machine()
    print(f"Copying moves {bandwidth / 1e9:.0f} GB/s, in and out together; dgemm runs at {2 * rate / 1e9:.0f} GFLOP/s.")
    shares = []
    for case, task in ((case, task) for case in large_cases(25) for task in ("pr", "mar")):
        model, evidence = model_of(case)
        problem = task_named(task).problem_of(model, evidence, None)
        plan = planner.plan(problem, default_settings())
        executor, listed, sizes = NativeExecutor(plan.program, THREADS), plan.program.steps(), plan.program.sizes
        for _ in range(2):  # the first run also pays for fresh pages
            run_plan(problem, plan, executor, {})
        for number, seconds in executor.results.timings:
            if min(slots := listed[number][1:]) >= 0:
                scopes = [plan.program.scope(slot) for slot in slots]
                entries = [math.prod(sizes[variable] for variable in scope) for scope in scopes]
                products = math.prod(sizes[variable] for variable in set().union(*scopes))
                if max(entries) > 1 << 22:
                    shares.append(max(8 * sum(entries) / bandwidth, products / rate) / seconds)
    print(f"{len(shares)} steps; quartiles {np.round(np.percentile(shares, [25, 50, 75]), 2).tolist()}")
    target("Share of the binding rate", geometric_mean(shares), at_least=0.5)


def passes():
    ratios = {}
    for case in large_cases(23):
        model, evidence = model_of(case)
        times = {}
        for task in ("pr", "mar"):
            bw.plan(model, task, evidence)
            times[task], found = best_of(lambda m=model, e=evidence, t=task: QUERIES[t](m, e), 1, most=3)
            assert abs(found.log10 - case["expect"]["log10"]) < case["tolerance"], case["name"]
        ratios[case["name"]] = times["mar"] / times["pr"]
    print("Over 4:", {name: round(ratio, 1) for name, ratio in ratios.items() if ratio > 4})
    target("All marginals over pr", geometric_mean(ratios.values()), at_most=4)


def resident_bytes(field):
    return next(int(line.split()[1]) << 10 for line in Path("/proc/self/status").open() if line.startswith(field))


def measured(work):
    """The seconds of a call, and how far it raises the resident memory of this process."""
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_bytes("VmRSS")
    return timed(work)[0], resident_bytes("VmHWM") - before


def forecast_of(case, task, memory):
    model, evidence = model_of(case)
    cost = bw.plan(model, task, evidence, memory=memory)
    seconds, grown = measured(lambda: QUERIES[task](model, evidence, memory=memory))
    return (
        f"{case['name'].split('/')[0]} {task}",
        cost.slices,
        cost.estimated_seconds,
        seconds,
        cost.peak_bytes >> 20,
        grown >> 20,
    )


def forecasts():
    """Each run is the first in its process, and the faster of two such."""
    named = {case["name"].split("/")[0]: case for case in [*cases("frontier"), *large_cases(23)]}
    jobs = [(name, "mar", None) for name in ("DBN_13", "DBN_16", "ObjectDetection_16", "ObjectDetection_31")]
    for name in ("linkage_15", "linkage_23", "2bitcomp_5.cnf", "log-1.cnf"):
        jobs += [(name, "pr", None), (name, "mar", "2G")]
    jobs += [("linkage_23", "pr", "100M"), ("linkage_15", "mpe", None)]

    def run(name, *job):
        return min((isolated(lambda: forecast_of(named[name], *job), 120) for _ in range(2)), key=lambda row: row[3])

    rows = table(["query", "slices", "forecast s", "s", "forecast MiB", "MiB"], (run(*job) for job in jobs))
    target("Memory, the largest error", max(abs(row[4] / row[5] - 1) for row in rows), at_most=0.1)
    factors = [max(row[2] / row[3], row[3] / row[2]) for row in rows if row[3] > 0.2]
    target("Time over 0.2 s, the largest factor", max(factors), at_most=3)


def grown(shape, count):
    """All marginals of a network in which each variable has one parent, with every tenth observed."""
    rng = np.random.default_rng(0)
    variables = [bw.Variable(number, 3) for number in range(count)]
    before = np.arange(-1, count - 1)
    parents = {"chain": before, "binary tree": before // 2, "random tree": rng.integers(0, before.clip(0) + 1)}[shape]
    factors = [bw.Factor([variables[parents[n]], variables[n]], rng.dirichlet([1] * 3, 3)) for n in range(1, count)]
    model = bw.BayesianNetwork([bw.Factor([variables[0]], [0.2, 0.3, 0.5]), *factors])
    evidence = {str(number): "1" for number in range(9, count, 10)}
    bw.marginals(bw.example("smoking"))  # so that no import is timed
    return measured(lambda: bw.marginals(model, evidence))


def growth():
    for shape in ("chain", "binary tree", "random tree"):
        # The two sizes take turns, since the speed of a shared machine drifts.
        runs = [[isolated(lambda s=shape, n=n: grown(s, n), 120) for n in (10**4, 10**5)] for _ in range(5)]
        small, large = map(min, zip(*runs, strict=True))
        print(f"A {shape} of 100,000 variables takes {large[0]:.2f} s and {large[1] >> 20} MiB.")
        target(f"{shape}, time for ten times the variables", large[0] / small[0], at_most=12)
        target(f"{shape}, memory for ten times the variables", large[1] / small[1], at_most=12)


def start():
    compileall.compile_dir(Path(bw.__file__).parent, quiet=1)  # as an installer does
    codes = ["import numpy", "import bucketwise", "import bucketwise as bw; bw.load, bw.marginals"]
    numpy, bare, ready = (best_of(lambda c=c: subprocess.run([sys.executable, "-c", c]), 1.5)[0] for c in codes)
    target("import bucketwise over import numpy", bare / numpy, at_most=1.5)
    target("The same, with the engine and NumPy imported too", ready / numpy, at_most=1.5)


if __name__ == "__main__":
    for part in (growth, forecasts, start, passes, steps):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
