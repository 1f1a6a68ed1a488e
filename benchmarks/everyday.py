"""Two everyday calls against pyAgrum: one posterior with other findings each time, and fitting from a CSV file.

Each of 300 posteriors has its own target and observes up to a third of the variables. Our time includes the first call,
which plans; pyAgrum reuses one engine. The file has 200,000 complete rows.

    python benchmarks/everyday.py [NETWORK ...]
"""

import sys
import tempfile

import numpy as np
import pyagrum as gum
from harness import CORPUS, best_of, geometric_mean, table, target, timed

import bucketwise as bw

NETWORKS = ["asia", "sachs", "child", "insurance", "alarm", "hailfinder", "hepar2", "win95pts", "andes", "pathfinder"]


def posteriors(name):
    net, rng, asked = bw.load(CORPUS / "bnlearn" / f"{name}.bif.gz"), np.random.default_rng(1), []
    for row in bw.sample(net, 300, seed=1):
        wanted, *seen = rng.permutation(net.names)[: 2 + rng.integers(len(net.names) // 3)].tolist()
        asked.append((wanted, {each: row[each] for each in seen}))
    engine = gum.LazyPropagation(peer := bw.to_pyagrum(net))

    def theirs(wanted, seen):
        engine.setTargets({wanted})
        engine.setEvidence(seen)
        return engine.posterior(wanted)[0]

    ours, found = timed(lambda: [bw.posterior(net, *each).values[0] for each in asked])
    other, expected = timed(lambda: [theirs(*each) for each in asked])
    assert np.allclose(found, expected), peer
    return name, ours / 300 * 1e6, other / 300 * 1e6, other / ours


def fitting(name, folder):
    net, path = bw.load(CORPUS / "bnlearn" / f"{name}.bif.gz"), f"{folder}/{name}.csv"
    bw.sample(net, 200_000, seed=0).to_csv(path)
    peer = bw.to_pyagrum(net)

    def theirs():
        learner = gum.BNLearner(path, peer)
        learner.useSmoothingPrior(1)
        return bw.from_pyagrum(learner.learnParameters(peer.dag()))

    (ours, found), (other, expected) = best_of(lambda: bw.fit(net, path, zeros="free").model, 0.5), best_of(theirs, 0.5)
    for own in found.factors:
        np.testing.assert_allclose(own.values, expected.table(own.names[-1]).transpose(own.names).values, atol=1e-9)
    return name, ours, other, other / ours


if __name__ == "__main__":
    bw.posterior(bw.example("smoking"), "Cancer", {"XRay": "yes"})  # so that no import is timed
    rows = table(["network", "bucketwise (µs)", "pyAgrum (µs)", "ratio"], map(posteriors, sys.argv[1:] or NETWORKS))
    target("one posterior", geometric_mean(row[-1] for row in rows), 20)
    with tempfile.TemporaryDirectory() as scratch:
        fits = (fitting(name, scratch) for name in sys.argv[1:] or ["child", "alarm", "hepar2"])
        rows = table(["network", "bucketwise (s)", "pyAgrum (s)", "ratio"], fits)
    target("fitting from CSV", geometric_mean(row[-1] for row in rows), 3)
