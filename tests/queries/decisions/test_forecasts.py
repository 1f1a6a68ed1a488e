"""`plan` and `prepare` take what the queries themselves take."""

from unittest import mock

import pytest

import bucketwise as bw
from bucketwise.engine.parameters import Parameters
from bucketwise.queries.decisions import networks

OIL, SMOKING = bw.example("oil-wildcatter"), bw.example("smoking")


def test_the_first_states_of_what_a_diagram_observes_may_be_impossible():
    ask = bw.prepare(OIL, "marginals", ["Test", "Result"])
    assert ask({"Test": "yes", "Result": "closed"})["Oil"]["wet"] == pytest.approx(0.375)


def test_the_sensitivity_of_a_diagram_needs_no_target():
    assert bw.prepare(OIL, "sensitivity")().value == pytest.approx(22.5)


def test_targets_and_faults_keep_their_states():
    seen = {"XRay": "yes"}
    healthy = bw.posterior(SMOKING, "Cancer", seen)["no"]
    found = bw.prepare(SMOKING, "sensitivity", ["XRay"], variables={"Cancer": "no"})(seen)
    assert found.probability == pytest.approx(healthy)
    (fault,) = bw.prepare(SMOKING, "diagnose", ["XRay"], variables={"Cancer": "no"})(seen).faults
    assert fault == ("Cancer", "no", pytest.approx(healthy))
    with pytest.raises(bw.QueryError, match="would lose its values"):
        bw.prepare(SMOKING, "mmap", variables={"Cancer": "no"})


def test_a_forecast_solves_a_diagram_only_if_that_is_needed_and_quick():
    with mock.patch.object(networks, "solution_of", side_effect=AssertionError):
        assert bw.plan(OIL, "pr", {"Oil": "dry"}).fits
        assert bw.plan(OIL, "posterior", variables="Oil").fits
        assert bw.plan(OIL, "mar", parameters=Parameters(forecast_policies=0)) == bw.plan(OIL, "meu")


def test_meu_refuses_query_variables():
    with pytest.raises(bw.QueryError, match="takes no query variables"):
        bw.plan(OIL, "meu", variables="Oil")
