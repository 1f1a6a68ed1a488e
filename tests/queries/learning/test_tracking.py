import math
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from learning_oracle import at_step, drawn_steps, evidence_of, random_dynamic_network, unrolled_evidence, with_gaps
from strategies import random_names, randoms

import bucketwise as bw
from bucketwise import DynamicNetwork, Factor, Variable, lagged, track
from bucketwise.engine.parameters import Parameters

RAIN, UMBRELLA = Variable("Rain", ["no", "yes"]), Variable("Umbrella", ["no", "yes"])
SENSOR = Factor([RAIN, UMBRELLA], [[0.8, 0.2], [0.1, 0.9]])
WEATHER = DynamicNetwork([Factor(RAIN, [0.5, 0.5]), SENSOR], [Factor([lagged(RAIN), RAIN], [[0.7, 0.3], [0.3, 0.7]])])


def check_sequence(dynamic, table, targets, found, smooth):
    evidence, net = unrolled_evidence(dynamic, evidence_of(table)), dynamic.unroll(len(table))
    for step, row in enumerate(found.to_dict("records")):
        assert row["log10_evidence"] == pytest.approx(bw.probability(net, evidence[: step + 1]).log10, abs=1e-10)
        given = evidence if smooth else evidence[: step + 1]
        possible = bw.probability(net, given).log10 > -math.inf
        assert (row["problem"] == "impossible evidence") != possible
        for name in targets:
            states = dynamic.variable(name).states
            expected = bw.posterior(net, at_step(dynamic, name, step), given).values if possible else math.nan
            np.testing.assert_allclose([row[f"P({name}={state})"] for state in states], expected, atol=1e-11)


@settings(max_examples=settings().max_examples // 2)
@given(randoms)
def test_tracking_equals_queries_on_the_unrolled_network(rng):
    dynamic, smooth = random_dynamic_network(rng), rng.random() < 0.5
    names, targets = random_names(rng, dynamic), random_names(rng, dynamic, 2)
    tables = []
    for number in range(rng.randint(1, 3)):
        rows = drawn_steps(rng, dynamic, rng.randint(1, 7))
        if rng.random() < 0.2:
            rng.choice(rows)[names[0]] = rng.choice(dynamic.variable(names[0]).states)
        tables.append(with_gaps(rng, rows, names, (0, 0, 0, 0.3)).assign(id=number))
    parameters = Parameters(stretch_rows=rng.choice([1, 3, 100]), logarithms=rng.random() < 0.3)
    found = track(dynamic, pd.concat(tables), targets, smooth=smooth, sequence="id", parameters=parameters)
    for number, table in enumerate(tables):
        check_sequence(dynamic, table[names], targets, found[found["id"] == number], smooth)


def test_the_umbrella_world_of_russell_and_norvig():
    days = pd.DataFrame({"Umbrella": ["yes", "yes"]})
    assert track(WEATHER, days, "Rain")["P(Rain=yes)"].tolist() == pytest.approx([0.818, 0.883], abs=5e-4)
    assert track(WEATHER, days, "Rain", smooth=True)["P(Rain=yes)"].tolist() == pytest.approx([0.883] * 2, abs=5e-4)


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table, pl.LazyFrame])
def test_gaps_at_the_end_are_predictions_in_a_table_of_the_same_kind(make):
    found = track(WEATHER, make({"Umbrella": ["yes", None, None]}), "Rain", most_probable=True)
    assert type(found) is type(make({"a": [1]}))
    columns = pa.table(found.collect() if make is pl.LazyFrame else found).to_pydict()
    assert columns["P(Rain=yes)"] == pytest.approx([0.5 + (9 / 11 - 0.5) * 0.4**step for step in range(3)])
    assert columns["most_probable(Rain)"] == ["yes"] * 3


@pytest.mark.parametrize("smooth", [False, True])
def test_a_belief_comes_back_from_far_below_the_range_of_a_double(smooth):
    short = Parameters(filtered_entries=600, smoothed_entries=600)
    sensor = Factor([RAIN, UMBRELLA], [[0.9, 0.1], [0.1, 0.9]])
    lasting = DynamicNetwork([Factor(RAIN, [0.25, 0.75]), sensor], static="Rain")
    found = track(
        lasting, pd.DataFrame({"Umbrella": ["no"] * 1000 + ["yes"] * 1000}), "Rain", smooth=smooth, parameters=short
    )
    assert found["P(Rain=yes)"].iloc[0 if smooth else -1] == pytest.approx(0.75, rel=1e-8)
    assert found["log10_evidence"].iloc[-1] == pytest.approx(1000 * math.log10(0.09))


def test_variables_that_are_always_observed_do_not_widen_the_messages():
    rng, chains = random.Random(0), [Variable(f"x{n}", 2) for n in range(70)]
    moves = [
        Factor([lagged(one), other], [[0.9, 0.1], [0.2, 0.8]])
        for one, other in zip(chains, [*chains[1:], chains[0]], strict=True)
    ]
    dynamic = DynamicNetwork([Factor(chain, [0.5, 0.5]) for chain in chains], moves)
    table = with_gaps(rng, drawn_steps(rng, dynamic, 4), dynamic.names[1:], [0])
    check_sequence(dynamic, table, ["x0"], track(dynamic, table, "x0", smooth=True), True)
    table.iloc[1] = None
    with pytest.raises(bw.TooLarge, match="what one step passes to the next"):
        track(dynamic, table, "x0")


def test_a_noisy_table_with_many_parents():
    causes = [Variable(f"c{n}", ["no", "yes"]) for n in range(20)]
    first = [*(Factor(cause, [0.9, 0.1]) for cause in causes), Factor(RAIN, [0.5, 0.5]), SENSOR]
    dynamic = DynamicNetwork(first, [bw.noisy_or(RAIN, {lagged(RAIN): 0.5, **dict.fromkeys(causes, 0.3)})])
    table = pd.DataFrame({"Umbrella": ["yes", "no", None, "yes"], "c3": [None, "yes", "no", "no"]})
    check_sequence(dynamic, table, ["Rain", "c7"], track(dynamic, table, ["Rain", "c7"], smooth=True), True)


def test_evidence_and_interventions_hold_at_every_step():
    days = pd.DataFrame({"Umbrella": ["yes", None]})
    seen, forced = track(WEATHER, days, "Umbrella", {"Rain": "no"}), track(WEATHER.do({"Rain": "no"}), days, "Umbrella")
    assert [*seen["P(Umbrella=yes)"], *forced["P(Umbrella=yes)"]] == pytest.approx([1, 0.2] * 2)
    assert 10 ** seen["log10_evidence"].to_numpy() == pytest.approx([0.1, 0.07])
    assert 10 ** forced["log10_evidence"].to_numpy() == pytest.approx([0.2, 0.2])


@pytest.mark.parametrize("smooth", [False, True])
def test_a_table_without_rows(smooth):
    assert len(track(WEATHER, pd.DataFrame({"Umbrella": []}), "Rain", smooth=smooth)) == 0


@pytest.mark.parametrize(
    ("model", "cells", "more", "words"),
    [
        (WEATHER, {"Umbrella": ["yes", "wet"]}, {}, "row 1 .*Umbrella has no state 'wet'"),
        (WEATHER, {"Parasol": ["yes"]}, {}, "no column names a variable"),
        (WEATHER, {"Umbrella": ["yes"]}, {"sequence": "id"}, "no column 'id'"),
        (WEATHER, {"Umbrella": ["no"] * 3, "id": [1, 2, 1]}, {"sequence": "id"}, "row 2 .* '1' goes on after another"),
        (WEATHER, {"Umbrella": ["no"] * 2, "id": [1, None]}, {"sequence": "id"}, "sequence is empty"),
        (WEATHER, {"Umbrella": ["no"]}, {"evidence": {"Umbrella": "no"}}, "has a column and is in the evidence"),
        (WEATHER, {"Umbrella": ["no"]}, {"evidence": {"Rain": {"no": 1, "yes": 2}}}, "one state for a variable"),
        (WEATHER, {"Umbrella": ["no"]}, {"order": ["Rain", "Umbrella"]}, "name of a heuristic"),
        (WEATHER.first, {"Umbrella": ["no"]}, {}, "needs a dynamic network"),
        (DynamicNetwork(WEATHER.first, static="Umbrella"), {"Umbrella": ["no"]}, {}, "after the last step"),
        (
            DynamicNetwork(WEATHER.first, [Factor([lagged(RAIN), RAIN], [[0, 1], [0, 0]])]),
            {"Rain": []},
            {},
            "all zeros",
        ),
    ],
)
def test_a_fault_is_named(model, cells, more, words):
    with pytest.raises(bw.BucketwiseError, match=words):
        track(model, pd.DataFrame(cells), "Rain", **more)
