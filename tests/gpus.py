"""Sending small models to a GPU: the machine's own if it has one, and otherwise a simulated one."""

import contextlib
import functools
import platform
import shutil
import subprocess
import sys

import pytest

from bucketwise.engine.parameters import Parameters

EVERY_STEP = Parameters(search=False, least_device_step=0, least_device_total=0)


@functools.cache
def is_real():
    try:
        import cupy
    except ImportError:
        return False
    return cupy.cuda.is_available()


@functools.cache
def has_compiler():
    """Under an emulator, the machine's compiler makes code for another processor."""
    if sys.platform != "linux" or not shutil.which("c++"):
        return False
    return subprocess.check_output(["c++", "-dumpmachine"], text=True).startswith(platform.machine())


@contextlib.contextmanager
def available():
    if is_real():
        yield
        return
    if not has_compiler():
        pytest.skip("there is no GPU, and no compiler to simulate one with")
    import simulated_gpu

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cupy", simulated_gpu)
        yield


def options(rng, **more):
    """Some of a small model's steps go to the GPU, and some of those are made in two or as matrix products."""
    parameters = EVERY_STEP._replace(
        least_device_step=rng.choice([27e-9, 28e-9, 32e-9, 40e-9]),
        least_near_step=rng.choice([26e-9, 1]),
        longest_bridge=rng.randrange(3),
        device_overlap=rng.choice([0, 1e-7, 1]),
        wanted_results=rng.choice([1, 4, 16, 1000]),
        most_thread_terms=rng.choice([1, 64]),
        most_early_results=rng.choice([0, 4, 1000]),
        matrix_gain=rng.choice([0, 1, 1]),
    )
    return {"device": "cuda", "parameters": parameters._replace(**more)}
