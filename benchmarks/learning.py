"""A round of EM against pyAgrum and pgmpy, and tracking against hmmlearn. It takes about a minute.

EM starts from the same random tables for all, on forward samples with 30% gaps, without a prior. A round's time is the
difference between a longer fit and a shorter one, so reading and planning count for nobody; our figure with those
included is shown too. The peers get few rows. pgmpy's EM cannot take gaps: it drops every row that has one, so it is
timed on the far easier task of complete rows with one hidden variable.

hmmlearn runs its faster implementation, "scaling". It has no filtered posteriors to offer, so our filtering, with all
posteriors, is compared with its `score`, which is the forward pass alone.
"""

import contextlib
import io
import logging
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum as gum
from harness import best_of, table, target, timed
from hmmlearn.hmm import CategoricalHMM
from scoring import MEASURE, path_of, sampled_cases

import bucketwise as bw
from bucketwise import cli

GAPS, ROWS, PEER_ROWS = 0.3, 50_000, 150
STATES, SIGNS, STEPS = 20, 30, 100_000


def shaken(model):
    rng = np.random.default_rng(0)
    rows = (
        0.5 * f.values + 0.5 * rng.dirichlet(np.ones(f.values.shape[-1]), f.values.shape[:-1]) for f in model.factors
    )
    return model.with_table(*(bw.Factor(f.variables, values) for f, values in zip(model.factors, rows, strict=True)))


def pyagrum_rounds(start, cases, rounds):
    network = bw.to_pyagrum(start)
    learner = gum.BNLearner(cases.fillna("?"), network, ["?"])
    learner.setNumberOfThreads(1)  # its threads cost more than they save on tables this small
    learner.useEMWithRateCriterion(1e-300, 0.0)
    learner.EMsetMaxIter(rounds)
    learner.useSmoothingPrior(1e-12)
    seconds, fitted = timed(lambda: learner.learnParameters(network))
    return seconds, learner.EMnbrIterations(), bw.from_pyagrum(fitted)


def pgmpy_round(start, cases):
    from pgmpy.estimators import ExpectationMaximization

    network, hidden = bw.to_pgmpy(start), start.names[0]
    network.latents = {hidden}
    states = {variable.name: list(variable.states) for variable in start.variables}
    learner = ExpectationMaximization(network, cases, state_names=states)
    sizes = {hidden: start.variable(hidden).size}
    return timed(lambda: learner.get_parameters(sizes, max_iter=1, seed=0, show_progress=False))[0]


def rounds_of_em():
    for name in ("alarm", "hepar2"):
        truth = bw.load(path_of(name))
        start, cases = shaken(truth), sampled_cases(truth, [], ROWS, GAPS).to_pandas()
        few = cases[:PEER_ROWS]
        (short, first, theirs), (long, second, _) = (pyagrum_rounds(start, few, rounds) for rounds in (1, 3))
        ours = bw.fit(start, few, prior=1e-12, rounds=first).model
        for own in ours.factors:
            np.testing.assert_allclose(theirs.table(own.names[-1]).transpose(own.names).values, own.values, atol=1e-6)
        peer = (long - short) / (second - first) / PEER_ROWS * 1e6
        complete = sampled_cases(truth, start.names[0], PEER_ROWS, 0).to_pandas()
        other = pgmpy_round(start, complete) / PEER_ROWS * 1e6
        one, eleven = (best_of(lambda: bw.fit(start, cases, prior=0, rounds=n, threads=1), 1)[0] for n in (1, 11))  # noqa: B023
        each = (eleven - one) / 10 / ROWS * 1e6
        yield name, each, eleven / 11 / ROWS * 1e6, peer, other, min(peer, other) / each


def hidden_markov_model():
    rng = np.random.default_rng(0)
    peer = CategoricalHMM(STATES, n_features=SIGNS, implementation="scaling")
    peer.startprob_, peer.transmat_ = rng.dirichlet(np.ones(STATES)), rng.dirichlet(np.ones(STATES), STATES)
    peer.emissionprob_ = rng.dirichlet(np.ones(SIGNS), STATES)
    state, sign = bw.Variable("State", STATES), bw.Variable("Sign", SIGNS)
    first = [bw.Factor([state], peer.startprob_), bw.Factor([state, sign], peer.emissionprob_)]
    return bw.DynamicNetwork(first, [bw.Factor([bw.lagged(state), state], peer.transmat_)], steps=2), peer


def tracking(dynamic, peer):
    signs = peer.sample(STEPS, random_state=0)[0]
    cases, columns = pd.DataFrame({"Sign": signs[:, 0]}), [f"P(State={state})" for state in range(STATES)]
    for name, smooth, work in [("filtering", False, peer.score), ("smoothing", True, peer.predict_proba)]:
        ours, found = best_of(lambda: bw.track(dynamic, cases, "State", smooth=smooth), 1.5)  # noqa: B023
        theirs, expected = best_of(lambda: work(signs), 1.5)  # noqa: B023
        if smooth:
            np.testing.assert_allclose(found[columns], expected, atol=1e-10)
        else:
            np.testing.assert_allclose(found["log10_evidence"].iloc[-1] * np.log(10), expected, rtol=1e-10)
            np.testing.assert_allclose(found[columns].iloc[999], peer.predict_proba(signs[:1000])[-1], atol=1e-10)
        yield name, ours * 1e3, theirs * 1e3, theirs / ours
    ours, found = best_of(lambda: bw.impute(dynamic, cases.assign(State=np.nan)), 1.5)
    theirs, expected = best_of(lambda: peer.predict(signs), 1.5)
    paths = found["State"].to_numpy(int), expected  # which may differ where they tie
    logs = [
        np.log(peer.transmat_[path[:-1], path[1:]] * peer.emissionprob_[path, signs[:, 0]][1:]).sum() for path in paths
    ]
    np.testing.assert_allclose(*logs, rtol=1e-10)
    yield "the best path", ours * 1e3, theirs * 1e3, theirs / ours


def growth(dynamic, folder):
    """The command, from Parquet to Parquet: its time without the interpreter's start, and its peak in a new process."""
    bw.save(dynamic, model := folder / "hmm.xdsl")
    for steps in (STEPS, 10 * STEPS):
        source, out = folder / "steps.parquet", folder / "out.parquet"
        pd.DataFrame({"Sign": np.random.default_rng(0).integers(SIGNS, size=steps)}).to_parquet(source)
        words = [*map(str, ["track", model, source, "-q", "State", "-o", out])]
        with contextlib.redirect_stderr(io.StringIO()):
            seconds, _ = best_of(lambda: cli.main(words), 3, 5)  # noqa: B023
        peak = subprocess.check_output([sys.executable, "-c", MEASURE, *words])
        assert pd.read_parquet(out, columns=["log10_evidence"])["log10_evidence"].count() == steps
        yield f"{steps:,}", seconds, float(peak)


def main():
    warnings.simplefilter("ignore", FutureWarning)
    warnings.simplefilter("ignore", bw.FormatWarning)
    logging.disable(logging.WARNING)
    parts = sys.argv[1:] or ["em", "track", "growth"]
    if "em" in parts and path_of("alarm").exists():
        columns = [
            "network",
            "bucketwise (µs a row)",
            "with reading",
            "pyAgrum",
            "pgmpy, no gaps",
            "ratio to the faster",
        ]
        for name, *_, ratio in table(columns, rounds_of_em()):
            target(f"a round of EM on {name}", ratio, 1000)
    dynamic, peer = hidden_markov_model()
    if "track" in parts:
        for name, *_, ratio in table(
            ["100,000 steps", "bucketwise (ms)", "hmmlearn (ms)", "ratio"], tracking(dynamic, peer)
        ):
            target(f"{name} against hmmlearn", ratio, 1)
    if "growth" in parts:
        with tempfile.TemporaryDirectory() as folder:
            short, long = table(["steps", "seconds", "peak (MiB)"], growth(dynamic, Path(folder)))
        target("time for ten times the steps", long[1] / short[1], at_most=11)
        target("memory for ten times the steps", long[2] / short[2], at_most=1.1)


if __name__ == "__main__":
    main()
