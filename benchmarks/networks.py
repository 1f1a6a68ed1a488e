"""Loading and all marginals on the bnlearn networks, against pyAgrum's LazyPropagation.

    python benchmarks/networks.py [NAME ... | FILE.bif.gz ...]

Names choose networks of the corpus. Files need no corpus: their first findings are drawn like the later ones.

All leaves are observed. A first query starts from a loaded model and includes planning. A repeated one has new observed
states, drawn from the network: ours goes through `prepare`, and pyAgrum keeps its engine. Both sides get the same
tables and read every marginal. "New table" is a query after a root's table is replaced, over one without that.
"""

import gzip
import os
import random
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pyagrum as gum
from harness import CORPUS, best_of, cases, geometric_mean, isolated, record, table, target, timed

import bucketwise as bw
from bucketwise.engine.execution import any_findings
from bucketwise.engine.planning import planner
from bucketwise.models.validation import topological

PEER_SECONDS = float(os.environ.get("PEER_SECONDS", 30))
REPEATS = 20


def drawn_cases(model, leaves, seed=1):
    rng, order = random.Random(seed), topological({name: model.parents(name) for name in model.names})
    for _ in range(REPEATS):
        at = {}
        for name in order:
            row = model.table(name).values[tuple(at[parent] for parent in model.parents(name))]
            at[name] = rng.choices(range(len(row)), row)[0]
        yield {name: model.variable(name).states[at[name]] for name in leaves}


def repeated(ask, others, seconds=1.0):
    """The median time over the cases that fit in `seconds`, and the answer to the first."""
    runs = []
    for evidence in others:
        runs.append(timed(lambda evidence=evidence: ask(evidence)))
        if sum(took for took, _ in runs) > seconds:
            break
    return median(took for took, _ in runs), runs[0][1]


def ours(path, model, evidence, others):
    def ask(model, evidence):
        return bw.marginals(model, evidence).to_numpy()

    def ask_first(copy):
        planner.plans.clear()
        any_findings.standing.clear()
        planner.templates.clear()
        return timed(lambda: ask(copy, evidence))

    first, answer = min(map(ask_first, [bw.load(path) for _ in range(3)]), key=lambda run: run[0])
    prepared = bw.prepare(model, "marginals", observed=list(evidence))
    again, other_answer = repeated(lambda other: prepared(other).to_numpy(), others)

    root = next(table for table in model.factors if len(table.variables) == 1)
    tables = [
        bw.Factor(root.variables, root.values * share + (root.values > 0) * (1 - share) / np.count_nonzero(root.values))
        for share in np.linspace(0.5, 0.9, REPEATS)
    ]
    ask(model, evidence)
    same = repeated(lambda other: ask(model, other), others)[0]
    changed = repeated(lambda pair: ask(model.with_table(pair[0]), pair[1]), zip(tables, others, strict=True))[0]
    return first, again, changed / same, np.concatenate([answer, other_answer])


def theirs(model, evidence, others):
    network, engines = bw.to_pyagrum(model), []
    nodes = [network.idFromName(name) for name in model.names]
    gum.setNumberOfThreads(gum.getNumberOfLogicalProcessors())

    def read(engine):
        engine.makeInference()
        return [engine.posterior(node) for node in nodes]

    def ask_first():
        engines[:] = [gum.LazyPropagation(network)]
        engines[0].setEvidence(evidence)
        return read(engines[0])

    def ask_again(other):
        engines[0].updateEvidence(other)
        return read(engines[0])

    first = best_of(ask_first, most=3)[0]
    answers = [posterior.toarray() for posterior in read(engines[0])]
    answers += [posterior.toarray() for posterior in ask_again(others[0])]
    return first, repeated(ask_again, others[1:])[0], np.concatenate(answers)


def networks(words):
    """The file of each network that is asked for, and that of its findings if there is one."""
    if words and all(word.endswith(".bif.gz") for word in words):
        return [(Path(word), None) for word in words]
    chosen = [case for case in cases("bnlearn") if case["args"][0] == "pr"]
    chosen = [case for case in chosen if not words or case["name"].split("/")[0] in words]
    return [(CORPUS / case["args"][1], CORPUS / case["args"][3]) for case in chosen]


def compare(packed, findings, folder):
    path = Path(folder) / packed.stem
    path.write_bytes(gzip.decompress(packed.read_bytes()))
    load, model = best_of(lambda: bw.load(path), most=5)
    peer_load = isolated(lambda: best_of(lambda: gum.loadBN(str(path)), most=5)[0], PEER_SECONDS)

    parents = {parent for name in model.names for parent in model.parents(name)}
    leaves = [name for name in model.names if name not in parents]
    evidence = bw.read_evidence(findings, model)[0] if findings else next(drawn_cases(model, leaves, seed=0))
    others = list(drawn_cases(model, evidence))
    first, again, changed, answer = ours(path, model, evidence, others)
    peer_first, peer_again, peer_answer = isolated(lambda: theirs(model, evidence, others), PEER_SECONDS) or [None] * 3
    assert peer_answer is None or np.allclose(answer, peer_answer, atol=1e-9), path.stem
    times = (load, peer_load, first, peer_first, again, peer_again)
    return path.stem, *(seconds and seconds * 1e3 for seconds in times), changed


def main():
    chosen = networks(sys.argv[1:])
    columns = ["ms", "load", "pyAgrum", "first query", "pyAgrum", "repeated", "pyAgrum", "new table, times"]
    for _ in range(100):  # so that the first network does not pay for imports and for the interpreter's warming up
        planner.plans.clear()
        any_findings.standing.clear()
        bw.marginals(bw.example("student"), {"Job": "yes"}).to_numpy()
    with tempfile.TemporaryDirectory() as folder:
        rows = table(columns, (compare(*files, folder) for files in chosen))
    record("networks", {name: peer / own for name, *_, own, peer, _ in rows if peer})

    loads = [row[1:3] for row in rows if row[2]]
    target("Loading, in total", sum(peer for _, peer in loads) / sum(own for own, _ in loads), at_least=2)
    first = {row[0]: row[4] / row[3] for row in rows if row[4]}
    target("First query", geometric_mean(first.values()), at_least=25)
    for name in {"alarm", "hepar2"} & first.keys():
        target(f"First query on {name}", first[name], at_least=8)
    if large := [first[name] for name in ("pigs", "water", "barley", "munin") if name in first]:
        target("First query on pigs, water, barley and munin", geometric_mean(large), at_least=10)
    again = [row[6] / row[5] for row in rows if row[6]]
    target("Repeated query", geometric_mean(again), at_least=200)
    target("Repeated query, the least", min(again), at_least=1)
    target("A new table over a repeated query", geometric_mean(row[7] for row in rows), at_most=2)


if __name__ == "__main__":
    main()
