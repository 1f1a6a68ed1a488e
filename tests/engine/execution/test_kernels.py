"""Single steps of any shape and layout, against NumPy."""

import math
import os
import subprocess
import sys
from types import SimpleNamespace

import gpus
import numpy as np
import pytest

from bucketwise._native import planning, runtime
from bucketwise.algebra.factors import align
from bucketwise.engine.devices import cuda_device, placement
from bucketwise.engine.execution.native import NativeExecutor

Op, Domain = planning.Op, runtime.Domain
PRIME = 4194301

SIZES = [[2], [2, 2, 3], [2, 3, 4, 5, 7], [8, 11, 16, 21], [1, 2, 67, 130, 600]]


def random_step(rng, eliminates):
    """Sizes, and the scopes of a, b and the result."""
    sizes, palette, most = [], SIZES[rng.integers(len(SIZES))], 2 ** rng.uniform(3, 20)
    while math.prod(sizes) * 2 < most and len(sizes) < 22:
        sizes.append(int(rng.choice(palette)))
    if math.prod(sizes) > 2**21:
        sizes.pop()
    kinds = ["abc", "ac", "bc", "c"] + (["ab", "a", "b"] if eliminates else [])
    weights = rng.dirichlet([0.7, 2, 1, 0.05] + ([1.5, 0.2, 0.1] if eliminates else []))
    homes = rng.choice(kinds, len(sizes), p=weights)
    scopes = [[v for v, home in enumerate(homes) if operand in home] for operand in "abc"]
    for scope in scopes:
        if rng.random() < 0.4:
            rng.shuffle(scope)
    return sizes, *scopes


def run_step(op, domain, sizes, scopes, tables, threads, placed=None):
    builder = planning.Builder(sizes)
    a, b = (builder.load(n, scope, scope) for n, scope in enumerate(scopes[:2]))
    out = builder.step(op, a, b, scopes[2])
    program = builder.finish([out], placement=placed)
    assert bool(program.device_bytes) == bool(placed)
    executor = NativeExecutor(program, threads, domain, PRIME * (domain is Domain.MODULAR))
    executor.run(SimpleNamespace(sources=planning.Sources(tables)), [], {})
    assert executor.results.domain is domain
    stored, shift = executor.table(out)
    return np.exp(stored + shift) if domain is Domain.LOGARITHMIC else np.ldexp(stored, int(shift))


def divide(a, b):
    return np.where(b == 0, 0, a / np.where(b == 0, 1, b))


RULES = {
    Op.SUM_PRODUCT: (np.multiply, np.sum),
    Op.MAX_PRODUCT: (np.multiply, np.max),
    Op.MAX_SUM: (np.add, np.max),
    Op.DIVIDE: (divide, np.max),
}
CASES = [(op, domain) for op in RULES for domain in (Domain.LINEAR, Domain.LOGARITHMIC)]


@pytest.mark.parametrize(("op", "domain"), [*CASES, (Op.SUM_PRODUCT, Domain.MODULAR)])
def test_a_step_equals_numpy(op, domain):
    check_steps(op, domain, lambda rng: None)


@pytest.mark.parametrize(("op", "domain"), [*CASES[:4], (Op.SUM_PRODUCT, Domain.MODULAR)])
def test_a_step_on_the_gpu_equals_numpy(op, domain, gpu):
    def placed(rng):
        placing = gpus.EVERY_STEP._replace(
            wanted_results=2 ** rng.uniform(0, 20),
            most_thread_terms=2 ** rng.uniform(1, 12),
            matrix_gain=rng.choice([0, 1, 1]),
        )
        return placement(cuda_device(), placing, 1, True)

    check_steps(op, domain, placed)


def check_steps(op, domain, placed):
    rng = np.random.default_rng([op.value, domain.value])
    combine, merge = RULES[op]
    for _ in range(int(os.environ.get("KERNEL_STEPS", 150 if op is Op.SUM_PRODUCT else 50))):
        sizes, *scopes = random_step(rng, op is not Op.DIVIDE)
        shapes = [[sizes[v] for v in scope] for scope in scopes]
        if domain is Domain.MODULAR:
            tables = [np.asarray(PRIME - rng.integers(1, 1000, shape)) for shape in shapes[:2]]
        else:
            low = -3 if domain is Domain.LINEAR else 0
            tables = [np.asarray(rng.uniform(low, 3, shape) * (rng.random(shape) < 0.8)) for shape in shapes[:2]]
        every = scopes[2] + [v for v in range(len(sizes)) if v not in scopes[2]]
        terms = combine(*(align(table, scope, every) for table, scope in zip(tables, scopes, strict=False)))
        terms = terms % PRIME if domain is Domain.MODULAR else terms
        expected = np.broadcast_to(merge(terms, axis=tuple(range(len(scopes[2]), len(every)))), shapes[2])
        found = run_step(
            op, domain, sizes, scopes, [t.astype(float) for t in tables], int(rng.integers(1, 4)), placed(rng)
        )
        if domain is Domain.MODULAR:
            assert np.array_equal(found, expected % PRIME), (sizes, scopes)
        else:
            assert np.allclose(found, expected, rtol=1e-10, atol=1e-9), (sizes, scopes)


@pytest.mark.parametrize("instructions", ["avx2", "portable"])
def test_narrower_instructions_agree(instructions):
    if runtime.instructions() in (instructions, "portable"):
        pytest.skip("this processor has nothing wider")
    settings = {"BUCKETWISE_INSTRUCTIONS": instructions, "KERNEL_STEPS": "40"}
    line = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", "not narrower and not gpu"]
    result = subprocess.run(line, env=os.environ | settings, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("sizes", [[3, 1030, 4096], [3, 2063, 2063], [1, 2, 2**21 + 8]])
def test_a_result_too_large_for_the_cache(sizes):
    rng = np.random.default_rng(0)
    a, b = rng.random(sizes[:2]), rng.random(sizes[::2])
    found = run_step(Op.SUM_PRODUCT, Domain.LINEAR, sizes, [[0, 1], [0, 2], [1, 2]], [a, b], 2)
    assert np.allclose(found, a.T @ b, rtol=1e-12)
