"""Separate chains, the most probable path and the tracker, against the unrolled network."""

import math
import pickle
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from learning_oracle import (
    at_step,
    drawn_steps,
    evidence_of,
    random_chains,
    random_dynamic_network,
    unrolled_evidence,
    with_gaps,
)
from strategies import randoms

import bucketwise as bw
from bucketwise import DynamicNetwork, Factor, Variable, lagged
from bucketwise.engine.execution.forward_backward import ForwardBackward
from bucketwise.engine.parameters import Parameters
from bucketwise.engine.problems import time_slices

from .test_tracking import RAIN, SENSOR, UMBRELLA, WEATHER, check_sequence

few = settings(max_examples=settings().max_examples // 3)


def drawn_case(rng):
    """A network, some of its names, and sequences with gaps. A few of those are impossible."""
    dynamic = rng.choice([random_chains, random_dynamic_network])(rng)
    names, tables = rng.sample(dynamic.names, rng.randint(1, len(dynamic.names))), []
    for number in range(rng.randint(1, 2)):
        rows = drawn_steps(rng, dynamic, rng.randint(1, 5))
        if rng.random() < 0.2:
            rng.choice(rows)[names[0]] = rng.choice(dynamic.variable(names[0]).states)
        tables.append(with_gaps(rng, rows, names, (0, 0, 0.3, 0.9)).assign(id=number))
    parameters = Parameters(stretch_rows=rng.choice([2, 100]), logarithms=rng.random() < 0.3, side_by_side_entries=9)
    return dynamic, names, tables, parameters


def apart(rng):
    return patch.object(time_slices, "PACKED_ENTRIES", rng.choice([1, 1, 16]))


@few
@given(randoms)
def test_separate_chains_are_tracked_as_their_unrolled_network(rng):
    dynamic, names, tables, parameters = drawn_case(rng)
    smooth, targets = rng.random() < 0.5, rng.sample(dynamic.names, min(2, len(dynamic.names)))
    with apart(rng):
        found = bw.track(dynamic, pd.concat(tables), targets, smooth=smooth, sequence="id", parameters=parameters)
    for number, table in enumerate(tables):
        check_sequence(dynamic, table[names], targets, found[found["id"] == number], smooth)


@few
@given(randoms)
@pytest.mark.filterwarnings("ignore:rows that are impossible")
def test_a_path_is_the_marginal_map_of_the_unrolled_network(rng):
    dynamic, names, tables, parameters = drawn_case(rng)
    relevant = time_slices.ancestors(dynamic, dynamic.indices(names))
    links = {v for each in dynamic.templates if each.child in relevant for v, lag in each.scope if lag}
    path = {
        *names,
        *(name for v, name in enumerate(dynamic.names) if v in links or (v in relevant and name in dynamic.static)),
    }
    with apart(rng):
        found = bw.impute(dynamic, pd.concat(tables), sequence="id", parameters=parameters)
    for number, table in enumerate(tables):
        net, rows = dynamic.unroll(len(table)), evidence_of(found[found["id"] == number][names])
        given = unrolled_evidence(dynamic, evidence_of(table[names]))
        if bw.probability(net, given).log10 == -math.inf:
            assert rows == evidence_of(table[names])
            continue
        asked = sorted({at_step(dynamic, name, step) for name in path for step in range(len(table))})
        assert all(len(row) == len(names) for row in rows)
        best = bw.marginal_map(net, asked, [*given, *unrolled_evidence(dynamic, rows)])
        assert best.log10 == pytest.approx(bw.marginal_map(net, asked, given).log10, abs=1e-9)


def test_the_path_of_russell_and_norvig():
    days = pd.DataFrame({"Umbrella": ["yes", "yes", "no", "yes", "yes"], "Rain": None})
    assert bw.impute(WEATHER, days)["Rain"].tolist() == ["yes", "yes", "no", "yes", "yes"]
    with pytest.raises(bw.QueryError, match="only a dynamic network has sequences"):
        bw.impute(WEATHER.first, days.assign(id=1), sequence="id")


@few
@given(randoms)
def test_a_tracker_filters_and_predicts_as_the_unrolled_network(rng):
    dynamic, names, (table, *_), _ = drawn_case(rng)
    tracker, taken = bw.Tracker(dynamic), []

    def check(found, step):
        due = bw.marginals(dynamic.unroll(step + 1), unrolled_evidence(dynamic, taken))
        assert found.log10 == pytest.approx(due.log10, abs=1e-9)
        for name in dynamic.names:
            np.testing.assert_allclose(found[name].values, due[at_step(dynamic, name, step)].values, atol=1e-11)

    with apart(rng):
        for row, cells in zip(table[names].to_dict("records"), evidence_of(table[names]), strict=True):
            if (
                bw.probability(dynamic.unroll(len(taken) + 1), unrolled_evidence(dynamic, [*taken, cells])).log10
                == -math.inf
            ):
                with pytest.raises(bw.ImpossibleEvidence, match=f"impossible at step {len(taken)}"):
                    tracker.update(row)
                continue
            taken.append(cells)
            check(tracker.update(rng.choice([row, cells])), len(taken) - 1)
            check(tracker.predict(ahead := rng.randint(1, 3)), len(taken) - 1 + ahead)
            tracker = pickle.loads(pickle.dumps(tracker))
    assert tracker.steps == len(taken)


def test_a_tracker_is_as_it_was_after_a_bad_row():
    tracker = bw.Tracker(DynamicNetwork([Factor(RAIN, [0.5, 0.5]), SENSOR], static="Rain"))
    tracker.update(pd.Series({"day": 1, "Rain": "yes", "Umbrella": math.nan}))
    for row, error, message in [
        ({RAIN: "no"}, bw.ImpossibleEvidence, "Rain=no' is impossible at step 1 after the earlier rows"),
        ({"Umbrella": "maybe"}, bw.QueryError, "step 1: .*maybe"),
        ({"Umbrela": "yes"}, bw.QueryError, "Umbrella"),
        (["yes"], bw.QueryError, "a row maps names to states"),
    ]:
        with pytest.raises(error, match=message):
            tracker.update(row)
    with pytest.raises(bw.QueryError, match="from 1 up"):
        tracker.predict(0)
    assert tracker.update({UMBRELLA: "yes"}).log10 == pytest.approx(math.log10(0.45))
    assert repr(tracker) == "<Tracker after 2 steps>"


@pytest.mark.parametrize("weights", [None, "weight"])
def test_pooled_counts_are_those_of_the_single_rows(weights):
    rng, x, act = np.random.default_rng(0), Variable("x", 60), Variable("act", 2)
    first = [Factor(act, [0.5, 0.5]), Factor(x, np.full(60, 1 / 60)), Factor([x, RAIN], rng.dirichlet([1, 1], 60))]
    hmm = DynamicNetwork(first, [Factor([lagged(act), lagged(x), x], rng.dirichlet(np.ones(60), (2, 60)))])
    rows = pd.DataFrame({"Rain": rng.choice(["no", "yes", None], 600), "act": rng.integers(0, 2, 600)})
    rows = rows.assign(id=np.arange(600) // 200, weight=np.arange(600) // 200 * 1.5)
    pooled, results = ForwardBackward._pooled_counts, []

    def fitted(seconds):
        def watched(*given):
            results.append(pooled(*given[:-1], seconds))
            return results[-1]

        with patch.object(ForwardBackward, "_pooled_counts", watched):
            return bw.fit(hmm, rows, sequence="id", weights=weights, ignore=() if weights else "weight", rounds=2)

    one, other = fitted(0), fitted(1)
    assert results[-1] is not None
    assert one.history == pytest.approx(other.history, rel=1e-12)
    for name in hmm.names:
        np.testing.assert_allclose(one.model.table(name).values, other.model.table(name).values, rtol=1e-10)
