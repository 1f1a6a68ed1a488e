import itertools
import math

import numpy as np
import pytest
from strategies import grid

import bucketwise as bw

SMOKING = bw.example("smoking")
SPINS, COUPLING, FIELD = 60, 0.01, 0.1


@pytest.fixture(scope="module")
def magnet():
    """Curie and Weiss's model, in which every pair of spins is tied alike, so that its sum has a closed form."""
    spins = [bw.Variable(f"s{n}", ["down", "up"]) for n in range(SPINS)]
    tie = np.exp(COUPLING * np.array([[1, -1], [-1, 1]]))
    fields = [bw.Factor(spin, np.exp([-FIELD, FIELD])) for spin in spins]
    return bw.MarkovNetwork([*fields, *(bw.Factor(pair, tie) for pair in itertools.combinations(spins, 2))])


TERMS = [
    math.comb(SPINS, up) * math.exp(COUPLING * ((2 * up - SPINS) ** 2 - SPINS) / 2 + FIELD * (2 * up - SPINS))
    for up in range(SPINS + 1)
]
LOG10_Z, UP = math.log10(sum(TERMS)), sum(up / SPINS * term for up, term in enumerate(TERMS)) / sum(TERMS)


def test_what_is_within_reach_is_exact_and_says_so():
    found, exact = bw.estimate(SMOKING, "mar", {"XRay": "yes"}), bw.marginals(SMOKING, {"XRay": "yes"})
    assert found.exact
    assert found.reliable
    assert found.to_dict() == exact.to_dict()
    assert not found.standard_error.to_numpy().any()
    assert "Exact" in repr(found)
    weight = bw.estimate(SMOKING, "probability", {"XRay": "yes"}, samples=1)
    assert (weight.log10, weight.standard_error, weight.exact) == (exact.log10, 0, True)


def test_a_model_of_width_59_against_its_closed_form(magnet):
    with pytest.raises(bw.TooLarge, match="--estimate"):
        bw.marginals(magnet)
    found = bw.estimate(magnet, "marginals", variables=["s0", "s31"], samples=10_000, seed=0)
    assert not found.exact
    assert found.reliable
    assert list(found) == ["s0", "s31"]
    assert abs(found.log10 - LOG10_Z) < 4 * found.probability.standard_error < 0.05
    assert abs(found["s31"]["up"] - UP) < 4 * found.standard_error["s31"]["up"] < 0.05
    assert "Estimated" in repr(found)
    assert "an estimate" in repr(found.probability)
    assert list(found.to_frame()) == ["variable", "state", "estimate", "standard error"]


def test_a_seed_and_a_number_of_samples_repeat(magnet):
    one, again, other = (bw.estimate(magnet, "pr", samples=500, seed=seed).log10 for seed in (1, 1, 2))
    assert one == again != other


def test_an_observed_variable_is_certain(magnet):
    found = bw.estimate(magnet, "mar", {"s0": "up", "s1": {"down": 0, "up": 2}}, samples=500, seed=0)
    assert found["s0"]["up"] == found["s1"]["up"] == 1
    assert found.standard_error["s0"].to_dict() == found.standard_error["s1"].to_dict() == {"down": 0, "up": 0}


def test_a_wide_network_without_evidence_is_sampled_forward():
    cells = {at: bw.Variable(str(at), 2) for at in itertools.product(range(45), repeat=2)}
    tables = []
    for (row, column), cell in cells.items():
        parents = [cells[at] for at in [(row - 1, column), (row, column - 1)] if at in cells]
        # Each cell is linear in its parents, so the mean 0.3 of the first carries through.
        on = 0.06 + 0.8 * np.indices([2] * len(parents)).mean(axis=0) if parents else np.array(0.3)
        tables.append(bw.Factor([*parents, cell], np.stack([1 - on, on], axis=-1)))
    found = bw.estimate(bw.BayesianNetwork(tables), samples=2000, seed=0)
    assert found.probability.exact
    assert found.log10 == pytest.approx(0)
    assert not found.exact
    assert np.abs(found.to_numpy()[1::2] - 0.3).max() < 0.05


def test_impossible_evidence_is_proved_where_the_model_is_wide(magnet):
    clash = [{"s0": "up"}, bw.Clause.parse("s0=down")]
    weight = bw.estimate(magnet, "pr", clash, samples=100)
    assert (weight.log10, weight.exact) == (-math.inf, True)
    with pytest.raises(bw.ImpossibleEvidence):
        bw.estimate(magnet, "mar", clash, samples=100)


def test_too_little_memory_is_refused():
    with pytest.raises(bw.TooLarge, match="even an estimate needs"):
        bw.estimate(grid(40, 40), "mar", samples=100, memory="10K")


@pytest.mark.parametrize(
    ("task", "more", "message"),
    [
        ("mpe", {}, "'probability' or 'count'"),
        ({"XRay": "yes"}, {}, "'probability' or 'count'"),
        ("pr", {"variables": "Cancer"}, "no query variables"),
        ("mar", {"seed": -1}, "seed"),
        ("mar", {"samples": 0.5}, "samples"),
        ("mar", {"time_limit": 0}, "time limit"),
    ],
)
def test_wrong_arguments(task, more, message):
    with pytest.raises(bw.QueryError, match=message):
        bw.estimate(SMOKING, task, **more)


@pytest.mark.filterwarnings("ignore::bucketwise.FormatWarning")
def test_every_printed_estimate_is_marked(cli, magnet, tmp_path):
    bw.save(magnet, path := tmp_path / "magnet.uai")
    words = path, "--estimate", "--samples", 2000, "--seed", 1
    weight, marginals = cli.json("pr", *words), cli.json("mar", *words, "-q", 0)
    assert weight["exact"] is marginals["exact"] is False
    assert abs(weight["log10"] - LOG10_Z) < 4 * weight["standard_error"]
    assert abs(marginals["marginals"]["0"]["1"] - UP) < 4 * marginals["standard_error"]["0"]["1"]
    assert "an estimate with standard error" in cli.run("pr", *words)[1]
    assert "these are estimates" in cli.run("mar", *words, "--format", "uai")[2]


def test_options_that_need_or_exclude_an_estimate(cli):
    assert "go with --estimate" in cli.run("mar", "example:smoking", "--seed", 1)[2]
    assert "either" in cli.run("pr", "example:smoking", "--estimate", "--bounds")[2]
