"""A sliced job of a minute or more on one Dask worker and on two, each with one thread, and the cost of a task.

python benchmarks/cluster.py
"""

import itertools
import math

import numpy as np
from distributed import Client, LocalCluster, get_task_stream
from harness import target, timed

import bucketwise as bw
from bucketwise.engine.execution import cluster

MEMORY = "16M"


def clique(size):
    rng = np.random.default_rng(size)
    variables = [bw.Variable(number, 2) for number in range(size)]
    return bw.MarkovNetwork(
        bw.Factor(pair, rng.uniform(0.5, 1.5, (2, 2))) for pair in itertools.combinations(variables, 2)
    )


def run(model, client, memory):
    """The seconds without planning, the number of tasks, and the answer."""
    bw.plan(model, "pr", memory=memory, client=client)
    with get_task_stream(client) as stream:
        seconds, found = timed(lambda: bw.probability(model, memory=memory, client=client, progress=False))
    return seconds, len(stream.data) - 1, found.log10


def main():
    # A clique's work doubles with each variable, so a small one tells which takes a minute on this machine.
    bw.plan(probe := clique(33), "pr", memory=MEMORY, threads=1)
    probe_seconds, _ = timed(lambda: bw.probability(probe, memory=MEMORY, threads=1, progress=False))
    model = clique(33 + math.ceil(math.log2(60 / probe_seconds)))
    results = []
    for workers in (1, 2):
        settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(n_workers=workers, **settings) as local, Client(local) as client:
            run(clique(24), client, "64K")  # so that no import is timed
            results.append(run(model, client, MEMORY))
            print("{} worker(s): {:.1f} s in {} tasks".format(workers, *results[-1]))
            if workers == 2:
                cluster.TASKS_FOR_WORKER = 512
                seconds, tasks, _ = run(clique(20), client, "4K")
                print(f"Tasks with next to no work: {seconds / tasks * 1e3:.1f} ms each, over {tasks}")
    assert abs(results[0][2] - results[1][2]) < 1e-9
    target("Two workers over one", results[0][0] / results[1][0], at_least=1.7)


if __name__ == "__main__":
    main()
