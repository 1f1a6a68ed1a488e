"""Slices on a real Dask cluster, on loopback."""

import os
import signal

import numpy as np
import pytest
from strategies import clique

import bucketwise as bw

distributed = pytest.importorskip("distributed")

MODEL = clique(7, 4, seed=0)


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        yield client


def tight(task, **more):
    memory = bw.plan(MODEL, task, threads=1, **more).peak_bytes / 6
    assert bw.plan(MODEL, task, memory=memory, **more).slices > 4
    return memory


def test_results_equal_the_local_ones(client):
    far = bw.marginals(MODEL, memory=tight("mar"), client=client)
    assert far.to_numpy() == pytest.approx(bw.marginals(MODEL).to_numpy(), abs=1e-12)
    assert far.log10 == pytest.approx(bw.probability(MODEL).log10, abs=1e-10)
    assert bw.mpe(MODEL, memory=tight("mpe"), client=client).assignment == bw.mpe(MODEL).assignment
    memory = tight("sample")
    near, far = (bw.sample(MODEL, 5, seed=1, memory=memory, **more) for more in ({}, {"client": client}))
    assert np.array_equal(near.to_numpy(), far.to_numpy())


def test_the_command_line_reaches_a_scheduler(client, cli, tmp_path):
    with pytest.warns(bw.FormatWarning):
        bw.save(MODEL, tmp_path / "clique.uai")
    with distributed.get_task_stream(client) as stream:
        found = cli.json(
            "pr", tmp_path / "clique.uai", "--memory", tight("pr"), "--scheduler", client.scheduler.address
        )
    assert found["log10"] == pytest.approx(bw.probability(MODEL).log10, abs=1e-10)
    names = [str(task["key"]).split("-")[0] for task in stream.data]
    assert names.count("loads") == 1
    assert len(names) > 4


def test_a_worker_that_is_killed_changes_nothing(client):
    victims = list(client.run(os.getpid).values())[:1]

    def kill_once(done):
        while victims:
            os.kill(victims.pop(), getattr(signal, "SIGKILL", signal.SIGTERM))

    far = bw.marginals(MODEL, memory=tight("mar"), client=client, progress=kill_once)
    assert not victims
    assert far.to_numpy() == pytest.approx(bw.marginals(MODEL).to_numpy(), abs=1e-12)
