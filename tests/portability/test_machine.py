import os

import pytest

from bucketwise.engine import machine


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Lays out control groups on a machine of 64 cores."""

    def lay_out(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        return machine.ControlGroups(str(tmp_path / "membership"), str(tmp_path))

    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    return lay_out


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "9000000 100000"}, 64),
        ("0::/pod/job", {"pod/cpu.max": "250000 100000", "pod/job/cpu.max": "max 100000"}, 3),
        ("0::/pod/job", {"other/cpu.max": "100000 100000"}, 64),
        ("4:cpu,cpuacct:/docker/a1", {"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ("4:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_cores_respect_a_quota(container, membership, files, cores):
    assert machine.usable_cores(container(membership, files)) == cores


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/pod/job", {"pod/memory.max": "1048576", "pod/job/memory.max": "max"}),
        ("5:pids:/\n3:memory:/job", {"memory/job/memory.limit_in_bytes": "1048576"}),
    ],
)
def test_memory_respects_a_control_group(container, membership, files):
    assert machine.usable_memory(container(membership, files)) == 2**20


@pytest.mark.usefixtures("container")
def test_a_system_without_control_groups_has_its_own_memory_and_cores(tmp_path):
    none = machine.ControlGroups(str(tmp_path / "missing"), str(tmp_path))
    assert 2**28 < machine.usable_memory(none) < 2**50
    assert machine.usable_cores(none) == 64
