"""What a query leaves when a limit or Ctrl-C stops it."""

import math
import random
import signal

import pandas as pd
import pytest
from routes import ticking
from strategies import clique, grid

import bucketwise as bw
from bucketwise.decisions.solvers import BackwardInduction
from bucketwise.engine.parameters import Parameters
from bucketwise.solvers.conditioning import CutsetBounds


@pytest.fixture(scope="module")
def symptoms():
    """Far too many positive findings for any exact method."""
    rng, causes = random.Random(1), [bw.Variable(f"c{n}", ["no", "yes"]) for n in range(200)]
    effects = [bw.Variable(f"e{n}", ["no", "yes"]) for n in range(70)]
    tables = [bw.noisy_or(effect, dict.fromkeys(rng.sample(causes, 30), 0.2), 0.01) for effect in effects]
    network = bw.BayesianNetwork([*(bw.Factor(cause, [0.9, 0.1]) for cause in causes), *tables])
    return network, {effect.name: "yes" for effect in effects}


def stopping(reads=300):
    """Options under which the time is up once the clock has been read so often."""
    return {"time_limit": 1000, "clock": ticking(1000 / reads), "parameters": Parameters(longest_turn=0.002)}


def interrupting(reads):
    """Options under which Ctrl-C comes once the clock has been read so often."""
    clock = ticking(1)
    return {"clock": lambda: signal.raise_signal(signal.SIGINT) if clock() == reads else 0.0}


@pytest.mark.parametrize(("likelihood", "most"), [(1, 0), (1000, 3)])
def test_no_probability_is_bounded_above_what_its_evidence_allows(symptoms, likelihood, most):
    network, seen = symptoms
    with pytest.raises(bw.TooLarge, match=f"<= log10 <= {most},") as stopped:
        bw.probability(network, seen | {"c0": {"no": likelihood, "yes": 0.5}}, **stopping())
    assert stopped.value.interval.log10_upper == pytest.approx(most)


@pytest.mark.parametrize("query", [bw.score, bw.impute])
def test_the_search_for_one_row_leaves_no_interval(symptoms, query):
    network, seen = symptoms
    with pytest.raises(bw.TooLarge) as stopped:
        query(network, pd.DataFrame([seen | {"c0": None}]), **stopping())
    assert stopped.value.interval is None


def interrupt(*given):
    raise KeyboardInterrupt


def test_ctrl_c_ends_a_loop_over_bounds_and_leaves_the_latest(monkeypatch, cli, tmp_path):
    monkeypatch.setattr(CutsetBounds, "step", interrupt)
    model, seen = clique(40, 2, seed=0), []
    with pytest.raises(KeyboardInterrupt) as stopped:
        seen.extend(bw.bounds(model, "pr"))
    assert stopped.value.interval is seen[-1]
    assert -math.inf < seen[-1].log10_upper < math.inf

    with pytest.warns(bw.FormatWarning):
        bw.save(model, path := tmp_path / "clique.uai")
    assert not cli.json("pr", path, "--bounds")["exact"]


def test_ctrl_c_ends_the_bounds_of_a_diagram(monkeypatch):
    monkeypatch.setattr(BackwardInduction, "step", interrupt)
    with pytest.raises(KeyboardInterrupt) as stopped:
        list(bw.bounds(bw.example("oil-wildcatter"), "meu"))
    assert stopped.value.interval.meu_lower <= 22.5 <= stopped.value.interval.meu_upper + 1e-9


@pytest.mark.parametrize("reads", [200, 233, 301])
def test_ctrl_c_at_any_moment_leaves_an_interval_within_the_first(reads, interruptible):
    intervals = bw.bounds(grid(45, 45), "pr", **interrupting(reads))
    first = next(intervals)
    with pytest.raises(KeyboardInterrupt) as stopped:
        list(intervals)
    last = stopped.value.interval
    assert first.log10_lower <= last.log10_lower < last.log10_upper <= first.log10_upper
