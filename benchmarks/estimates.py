"""The error of estimated marginals in 2 s and 16 MiB, against pyGMs, on the wide UAI 2014 instances.

    python benchmarks/estimates.py [--quick | TEXT]

The error is the total variation distance from the exact marginal, averaged over the unobserved variables. Each of
pyGMs' four methods has 2 s of processor time on top of reading and ordering, and the best one on each instance counts.
`estimate` is often exact here, so it also runs with elimination turned off. Both have one thread, as pyGMs does.

All instances take about a quarter of an hour. --quick takes the widest of each family, in a minute and a half.
"""

import math
import sys
import warnings
from time import process_time

import numpy as np
import pygms as gm
from harness import CORPUS, cases, geometric_mean, isolated, model_of, table, target
from peers import pygms_factors, read

import bucketwise as bw
from bucketwise.engine.parameters import Parameters

SECONDS, MEMORY = 2, 16 << 20
LEAST_WORK_LOG2 = 22  # the tables of anything smaller fit the memory
LEAST_ERROR = 1e-6  # what an exact answer counts as, in a ratio
MOST_MINI_BUCKET_ENTRIES = 1 << 16


def belief_propagation(model, order):
    from pygms.messagepass import LBP

    start = process_time()
    LBP(model, maxIter=1)
    return [belief.table for belief in LBP(model, maxIter=math.ceil(SECONDS / (process_time() - start)))[1]]


def tightened(model, order, seconds):
    """The largest mini-buckets that fit the memory, after as many passes as the time allows."""
    from pygms.wmb import WMB

    entries = MOST_MINI_BUCKET_ENTRIES
    while (bound := WMB(model, order, sBound=entries, attach=False)).memory() > MEMORY >> 20:
        entries //= 2
    end = process_time() + seconds
    bound = WMB(model, order, sBound=entries)
    bound.msgForward(0.5, 0.1)
    while process_time() < end:
        bound.msgBackward(0.0, 0.0)
        bound.msgForward(0.5, 0.1)
    return bound


def mini_buckets(model, order):
    wanted = [gm.VarSet([variable]) for variable in model.X]
    beliefs = tightened(model, order, SECONDS).msgBackward(0.0, 0.0, wanted)
    return [beliefs[each].table for each in wanted]


def frequencies(model, samples, logs):
    weights, columns = np.exp(np.array(logs) - max(logs)), np.array(samples).T
    return [np.bincount(column, weights, x.states) / weights.sum() for x, column in zip(model.X, columns, strict=True)]


def importance_sampling(model, order):
    end, samples, logs = process_time() + SECONDS, [], []
    proposal = tightened(model, order, SECONDS / 4)
    while process_time() < end or not samples:
        states, log_chance = proposal.sample()
        samples.append([states[variable] for variable in model.X])
        logs.append(model.logValue(samples[-1]) - log_chance)
    return frequencies(model, samples, logs)


def gibbs_sampling(model, order):
    """From a draw of the mini-buckets, which is not timed, since a random start may be impossible."""
    from pygms.montecarlo import GibbsSampling2

    class Kept(list):
        def update(self, states, weight):
            self.append(list(states))

    start = tightened(model, order, 0).sample()[0]
    samples = GibbsSampling2(model, Kept(), [start[x] for x in model.X], math.inf, SECONDS)
    return frequencies(model, samples, [0] * len(samples))


METHODS = {"BP": belief_propagation, "WMB": mini_buckets, "WMB-IS": importance_sampling, "Gibbs": gibbs_sampling}


def error(marginals, exact):
    distance = np.mean([np.abs(np.ravel(one) - other).sum() / 2 for one, other in zip(marginals, exact, strict=True)])
    return float(distance) if np.isfinite(distance) else None


def compare(case):
    model, evidence = model_of(case)
    truth = bw.marginals(model, evidence)
    for name, published in case["expect"]["marginals"].items():
        assert all(abs(truth[name][state] - p) <= case["tolerance"] for state, p in published.items()), case["name"]

    sizes, factors = read(*(CORPUS / word for word in case["args"][1:] if ".uai" in word))
    free = sorted({variable for scope, _ in factors for variable in scope})
    number, exact = {variable: at for at, variable in enumerate(free)}, [truth[variable].values for variable in free]
    renumbered = [([number[variable] for variable in scope], values) for scope, values in factors if scope]
    peer = gm.GraphModel(pygms_factors([sizes[variable] for variable in free], renumbered))
    order = gm.eliminationOrder(peer, "wtminfill")[0]
    with warnings.catch_warnings(action="ignore"):
        errors = {
            name: isolated(lambda method=method: error(method(peer, order), exact), 30 * SECONDS)
            for name, method in METHODS.items()
        }
    best = min((name for name in errors if errors[name] is not None), key=errors.get, default=None)

    limits = {"time_limit": SECONDS, "memory": MEMORY, "threads": 1, "seed": 1}
    ours = bw.estimate(model_of(case)[0], "mar", evidence, **limits)
    sampled = (
        bw.estimate(model, "mar", evidence, parameters=Parameters(deferred=("Elimination", "Counting")), **limits)
        if ours.exact
        else ours
    )
    own = [error([found[variable].values for variable in free], exact) for found in (ours, sampled)]
    uncertain = (truth.to_numpy() > 0.01) & (truth.to_numpy() < 0.99)
    covered = np.abs(sampled.to_numpy() - truth.to_numpy()) <= 2 * sampled.standard_error.to_numpy() + 1e-9
    coverage = float(covered[uncertain].mean()) if sampled.reliable and uncertain.any() else "no claim"
    return case["name"].removesuffix("/mar"), errors.get(best), best, 0.0 if ours.exact else own[0], own[1], coverage


def main():
    chosen = [case for case in cases("uai2014") if case["args"][0] == "mar" and case["work_log2"] > LEAST_WORK_LOG2]
    if sys.argv[1:] == ["--quick"]:
        chosen = {case["name"].split("_")[0]: case for case in sorted(chosen, key=lambda c: c["work_log2"])}.values()
    else:
        chosen = [case for case in chosen if "".join(sys.argv[1:2]) in case["name"]]
    rows = table(["error", "best of pyGMs", "which", "estimate", "sampling alone", "coverage"], map(compare, chosen))
    compared = [row for row in rows if row[1] is not None]
    print(f"pyGMs answers {len(compared)} of {len(rows)}. `estimate` is exact on {sum(not row[3] for row in rows)}.")
    for label, column in (("estimate", 3), ("sampling alone", 4)):
        ratios = [max(row[column], LEAST_ERROR) / max(row[1], LEAST_ERROR) for row in compared]
        target(f"Error against pyGMs' best, {label}, geometric mean", geometric_mean(ratios), at_most=0.5)
        mean = sum(row[column] for row in compared) / sum(row[1] for row in compared)
        print(
            f"  the ratio of the mean errors is {mean:.2g}; at most half on {sum(r <= 0.5 for r in ratios)} instances"
        )
    claims = [row[5] for row in rows if row[5] != "no claim"]
    print(f"Two standard errors cover {np.mean(claims):.0%} of the uncertain marginals, on {len(claims)} instances.")


if __name__ == "__main__":
    main()
