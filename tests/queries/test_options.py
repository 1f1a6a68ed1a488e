"""Every task honours every option, or refuses it. None is ignored."""

import itertools
from concurrent.futures import Future

import gpus
import numpy as np
import pandas as pd
import pytest

import bucketwise as bw
from bucketwise.engine.parameters import Parameters
from bucketwise.queries.tasks import TASKS

RNG = np.random.default_rng(0)
VARIABLES = [bw.Variable(f"x{n}", 3) for n in range(8)]
PAIRS = list(itertools.combinations(VARIABLES, 2))
LINKS = [bw.Variable(f"y{n}", 2) for n in range(len(PAIRS))]
# An observed child of each pair makes every order wide.
TABLES = [bw.Factor([*pair, link], RNG.dirichlet([3, 3], (3, 3))) for pair, link in zip(PAIRS, LINKS, strict=True)]
TABLES += [bw.Factor(variable, RNG.dirichlet([3] * 3)) for variable in VARIABLES]
NETWORK, SEEN = bw.BayesianNetwork(TABLES), {link.name: "1" for link in LINKS[1:]}
COSTS = bw.CostNetwork([bw.Factor(pair, RNG.integers(100, size=(3, 3))) for pair in PAIRS])
ALLOWED = list(itertools.product("012", repeat=2))
FORMULA = bw.ConstraintNetwork([bw.Relation(p, [s for s in ALLOWED if RNG.random() < 0.9]) for p in PAIRS])
ACT = bw.Variable("act", 2)
DIAGRAM = bw.InfluenceDiagram(TABLES, {ACT: []}, {"gain": bw.Factor([ACT, VARIABLES[0]], [[1, 5, 2], [3, 0, 4]])})
CASES = pd.DataFrame({"y0": ["0", "1"]})

# For each task: its model, and its answer as numbers.
QUERIES = {
    "probability": (NETWORK, lambda **more: bw.probability(NETWORK, SEEN, **more).log10),
    "marginals": (NETWORK, lambda **more: bw.marginals(NETWORK, SEEN, **more).to_numpy()),
    "posterior": (NETWORK, lambda **more: bw.posterior(NETWORK, "x0", SEEN, **more).values),
    "mpe": (NETWORK, lambda **more: bw.mpe(NETWORK, SEEN, **more).log10),
    "marginal_map": (NETWORK, lambda **more: bw.marginal_map(NETWORK, ["x7"], SEEN, **more).log10),
    "explanations": (NETWORK, lambda **more: bw.explanations(NETWORK, SEEN, **more).posteriors),
    "sample": (NETWORK, lambda **more: len(bw.sample(NETWORK, 3, SEEN, **more))),
    "rank_tests": (NETWORK, lambda **more: bw.rank_tests(NETWORK, "y0", SEEN, **more)["x0"]),
    "diagnose": (NETWORK, lambda **more: bw.diagnose(NETWORK, SEEN, faults=["x0"], **more).faults[0].probability),
    "sensitivity": (NETWORK, lambda **more: bw.sensitivity(NETWORK, {"x0": "1"}, SEEN, **more)["x1"].values),
    "finding_effects": (NETWORK, lambda **more: bw.finding_effects(NETWORK, "x0", SEEN, **more)["y1=1"].values),
    "conflicts": (NETWORK, lambda **more: len(bw.conflicts(NETWORK, SEEN, **more))),
    "score": (NETWORK, lambda **more: bw.score(NETWORK, CASES, "x0", SEEN, **more)["P(x0=1)"].to_numpy()),
    "eliminate": (NETWORK, lambda **more: bw.eliminate(NETWORK, "sum-product", evidence=SEEN, **more).value),
    "prepare": (NETWORK, lambda **more: bw.prepare(NETWORK, "pr", list(SEEN), **more)(SEEN).log10),
    "optimize": (COSTS, lambda **more: bw.optimize(COSTS, **more).cost),
    "count": (FORMULA, lambda **more: int(bw.count(FORMULA, **more))),
    "satisfiable": (FORMULA, lambda **more: bw.satisfiable(FORMULA, **more)),
    "solution": (FORMULA, lambda **more: int(bw.count(FORMULA, bw.solution(FORMULA, **more)))),
    "solutions": (FORMULA, lambda **more: len(list(bw.solutions(FORMULA, **more)))),
    "meu": (DIAGRAM, lambda **more: bw.meu(DIAGRAM, SEEN, **more).value),
}
TIGHT = {"memory": 6000, "parameters": Parameters(search=False)}
HOLDS_EVERY_MESSAGE, RUNS_HERE = {"eliminate"}, {"eliminate", "solutions"}
STAYS_ON_THE_CPU = {"eliminate", "meu", "sample", "solutions"}

every_task = pytest.mark.parametrize("task", QUERIES)


class Cluster:
    """Stands in for a Dask client, and runs each task at once."""

    tasks = 0

    def nthreads(self):
        return {"worker": 2}

    def run(self, function):
        return {"worker": function()}

    def submit(self, function, *arguments, pure):
        self.tasks += 1
        future = Future()
        future.set_result(function(*(each.result() if isinstance(each, Future) else each for each in arguments)))
        return future

    def cancel(self, futures):
        pass


def agrees(task, **options):
    return QUERIES[task][1](**options) == pytest.approx(QUERIES[task][1]())


def test_the_table_here_has_every_task():
    assert {task.name for task in TASKS} <= QUERIES.keys()


@every_task
def test_order(task):
    model, ask = QUERIES[task]
    names = sorted(model.names, key=lambda name: (name == "act", name[0] == "x"))
    assert agrees(task, order="min-induced-width")
    assert agrees(task, order=names)
    assert agrees(task, textbook_order=names[::-1])
    with pytest.raises(bw.QueryError, match="leaves out"):
        ask(order=[name for name in names if name != "x3"], **TIGHT)


@every_task
def test_memory(task):
    ask = QUERIES[task][1]
    assert task in HOLDS_EVERY_MESSAGE or agrees(task, **TIGHT)
    with pytest.raises(bw.TooLarge):
        ask(memory=1, time_limit=0.05, parameters=Parameters(search=False))


@every_task
def test_time_limit(task):
    assert agrees(task, time_limit=600)
    with pytest.raises(bw.TooLarge):
        QUERIES[task][1](time_limit=1e-9)


@every_task
def test_threads_and_progress(task):
    seen = []
    assert agrees(task, threads=3, progress=seen.append)
    assert seen[-1] == 1


@every_task
def test_client(task):
    cluster = Cluster()
    if task in RUNS_HERE:
        with pytest.raises(bw.QueryError, match="cannot run on a cluster"):
            QUERIES[task][1](client=cluster)
    else:
        assert agrees(task, client=cluster, **TIGHT)
        assert cluster.tasks > 1


@every_task
def test_device(task, gpu):
    assert agrees(task, device="cuda", parameters=gpus.EVERY_STEP)
    assert bool(gpu.stretches) == (task not in STAYS_ON_THE_CPU)


@every_task
@pytest.mark.parametrize("option", [{"device": "tpu"}, {"i_bound": 4}, {"threads": 0}], ids=str)
def test_what_cannot_apply_is_refused(task, option):
    with pytest.raises(bw.QueryError):
        QUERIES[task][1](**option)


@pytest.mark.parametrize(("theirs", "words"), [(None, "has no bucketwise"), ("0.0.1", "has bucketwise 0.0.1")])
def test_a_worker_must_have_the_same_version(theirs, words):
    cluster = Cluster()
    cluster.run = lambda _: {"tcp://worker": theirs}
    with pytest.raises(bw.QueryError, match=f"tcp://worker {words}"):
        bw.probability(NETWORK, SEEN, client=cluster, **TIGHT)
