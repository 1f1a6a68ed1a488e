"""What a query leaves when a limit or Ctrl-C stops it."""

import math
import random

import pandas as pd
import pytest
from strategies import clique

import bucketwise as bw
from bucketwise.decisions import anytime as strategies
from bucketwise.solvers import anytime
from bucketwise.solvers.elimination import Portfolio


@pytest.fixture(scope="module")
def symptoms():
    """Far too many positive findings for any exact method."""
    rng, causes = random.Random(1), [bw.Variable(f"c{n}", ["no", "yes"]) for n in range(200)]
    effects = [bw.Variable(f"e{n}", ["no", "yes"]) for n in range(70)]
    tables = [bw.noisy_or(effect, dict.fromkeys(rng.sample(causes, 30), 0.2), 0.01) for effect in effects]
    network = bw.BayesianNetwork([*(bw.Factor(cause, [0.9, 0.1]) for cause in causes), *tables])
    return network, {effect.name: "yes" for effect in effects}


@pytest.fixture
def one_turn(monkeypatch):
    """Searches run out of time after their first turn, whatever the clock says."""

    def turns(portfolio):
        yield from portfolio._search(0.05)
        raise portfolio._stopped()

    monkeypatch.setattr(Portfolio, "turns", turns)


@pytest.mark.parametrize(("likelihood", "most"), [(1, 0), (1000, 3)])
def test_no_probability_is_bounded_above_what_its_evidence_allows(symptoms, one_turn, likelihood, most):
    network, seen = symptoms
    with pytest.raises(bw.TooLarge, match=f"<= log10 <= {most},") as stopped:
        bw.probability(network, seen | {"c0": {"no": likelihood, "yes": 0.5}})
    assert stopped.value.interval.log10_upper == pytest.approx(most)


@pytest.mark.parametrize("query", [bw.score, bw.impute])
def test_the_search_for_one_row_leaves_no_interval(symptoms, one_turn, query):
    network, seen = symptoms
    with pytest.raises(bw.TooLarge) as stopped:
        query(network, pd.DataFrame([seen | {"c0": None}]))
    assert stopped.value.interval is None


def interrupt(*given):
    raise KeyboardInterrupt


def test_ctrl_c_ends_a_loop_over_bounds_and_leaves_the_latest(monkeypatch, cli, tmp_path):
    monkeypatch.setattr(anytime.Conditioning, "_improve_lower", interrupt)
    model, seen = clique(40, 2, seed=0), []
    with pytest.raises(KeyboardInterrupt) as stopped:
        seen.extend(bw.bounds(model, "pr"))
    assert stopped.value.interval is seen[-1]
    assert -math.inf < seen[-1].log10_upper < math.inf

    with pytest.warns(bw.FormatWarning):
        bw.save(model, path := tmp_path / "clique.uai")
    assert not cli.json("pr", path, "--bounds")["exact"]


def test_ctrl_c_ends_the_bounds_of_a_diagram(monkeypatch):
    monkeypatch.setattr(strategies._Rounds, "steps", interrupt)
    with pytest.raises(KeyboardInterrupt) as stopped:
        list(bw.bounds(bw.example("oil-wildcatter"), "meu"))
    assert stopped.value.interval.meu_lower <= 22.5 <= stopped.value.interval.meu_upper + 1e-9
