"""Loading formulas and cost networks, against toulbar2.

    python benchmarks/loading.py

Each time is the best of five, from an uncompressed file. "ready" also makes the tables that a solver takes, which the
first query would do. The numbers of variables are compared here, and the optima in search.py.
"""

import gzip
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pytoulbar2
from harness import CORPUS, geometric_mean, isolated, table, target, timed

import bucketwise as bw


def best(function):
    """Each time includes freeing the result."""
    return min(timed(lambda: function() is None)[0] for _ in range(5))


def toulbar2(path):
    problem, start = pytoulbar2.CFN(), time.perf_counter()
    problem.Read(str(path))
    return time.perf_counter() - start, problem.GetNbVars()


def warehouse(path, sites=100, customers=1000):
    """Each customer picks a site, which must be open."""
    rng = np.random.default_rng(0)
    lines = [f"warehouse {sites + customers} {sites} {sites + customers * (sites + 1)} {10**9}"]
    lines.append(" ".join(["2"] * sites + [str(sites)] * customers))
    lines += [f"1 {site} 0 1\n1 {rng.integers(10**4, 10**5)}" for site in range(sites)]
    for customer in range(sites, sites + customers):
        lines += [f"2 {site} {customer} 0 1\n0 {site} {10**9}" for site in range(sites)]
        lines += [f"1 {customer} 0 {sites}", *(f"{site} {rng.integers(10**4)}" for site in range(sites))]
    path.write_text("\n".join(lines))
    return path


def cost_files(folder):
    for packed in sorted(CORPUS.glob("optima/*/*.gz")):
        if (path := folder / packed.stem).suffix in (".wcsp", ".wcnf", ".cfn"):
            path.write_bytes(gzip.decompress(packed.read_bytes()))
            yield path
    yield warehouse(folder / "warehouse-100x1000.wcsp")


def cost_networks(folder):
    rows, ratios = [], {}
    for path in cost_files(folder):
        ours, ready = best(lambda: bw.load(path)), best(lambda: bw.load(path).factor_graph)  # noqa: B023
        theirs, variables = min(isolated(partial(toulbar2, path), 60) for _ in range(5))
        assert variables == len(bw.load(path).names), path.name
        rows.append([path.name, *(f"{1000 * each:.1f}" for each in (ours, ready, theirs))])
        ratios.setdefault(path.suffix, []).append((theirs / ours, theirs / ready))
    table(["file", "load, ms", "ready, ms", "toulbar2, ms"], rows)
    for suffix, pairs in ratios.items():
        loads, readies = zip(*pairs, strict=True)
        print(f"{suffix}: ready {geometric_mean(readies):.2f}x as fast as toulbar2; the worst load {min(loads):.2f}x")
        if suffix == ".cfn":
            print(f"loading .cfn against toulbar2: {geometric_mean(loads):.2f}")
        else:
            target(f"loading {suffix} against toulbar2", geometric_mean(loads), 1)


def formula(folder, clauses=500_000):
    literals = np.random.default_rng(0).integers(1, 200_001, (clauses, 3)) * [1, -1, 1]
    header, path = f"p cnf 200000 {clauses}", folder / "random.cnf"
    np.savetxt(path, np.c_[literals, 0 * literals[:, 0]], "%d", header=header, comments="")
    ours, ready = best(lambda: bw.load(path)), best(lambda: bw.load(path).factor_graph)
    theirs = best(lambda: np.loadtxt(path, np.int32, skiprows=1))
    tracemalloc.start()
    model = bw.load(path)
    held, peak = tracemalloc.get_traced_memory()
    print(f"{model}: {1e6 * ours / clauses:.2f} µs a clause, and {1e6 * ready / clauses:.2f} until it is ready")
    print(f"Beside the arrays, Python holds {held / clauses:.0f} bytes a clause, and {peak / clauses:.0f} at the peak")
    target("loading CNF against numpy.loadtxt", theirs / ours, 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        cost_networks(Path(name))
        formula(Path(name))
