"""Queries whose large steps run on a GPU. The routes of tests/routes.py hold small ones to enumeration."""

import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from types import SimpleNamespace

import gpus
import numpy as np
import oracle
import pandas as pd
import pytest
from hypothesis import assume, given
from strategies import clique, grid, random_bayesian_network, randoms

import bucketwise as bw
from bucketwise.engine.devices import cuda_device
from bucketwise.engine.execution.native import LINEAR, LOGARITHMIC
from bucketwise.engine.options import resolve_options
from bucketwise.engine.parameters import Parameters
from bucketwise.engine.planning import planner
from bucketwise.queries.marginals import marginals_problem

ON_GPU = {"device": "cuda", "parameters": Parameters(search=False)}
ALL_ON_GPU = {"device": "cuda", "parameters": gpus.EVERY_STEP._replace(simplify=False)}
WIDE = {
    "grid": lambda: grid(14, 14),
    "grid of three states": lambda: grid(9, 9, states=3),
    "clique": lambda: clique(6, 11, 0),
}


def assert_same_answers(model, **options):
    asked = model.names[::7][:3]
    found, expected = bw.marginals(model, **options), bw.marginals(model)
    assert found.log10 == pytest.approx(expected.log10, abs=1e-10)
    assert found.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-12)
    assert bw.mpe(model, **options).assignment == bw.mpe(model).assignment
    assert bw.marginal_map(model, asked, **options).assignment == bw.marginal_map(model, asked).assignment


@pytest.mark.parametrize("name", WIDE)
def test_a_wide_model_has_the_answers_of_the_cpu(name, gpu):
    assert_same_answers(WIDE[name](), **ON_GPU)
    assert set(gpu.stretches) == {LINEAR}


@pytest.mark.parametrize("name", WIDE)
def test_slices_keep_within_the_memory_limit(name, gpu):
    model = WIDE[name]()
    memory = bw.plan(model, "pr", **ON_GPU).peak_bytes / 2
    parameters = gpus.EVERY_STEP._replace(least_device_step=1e-6)
    cost = bw.plan(model, "pr", memory=memory, device="cuda", parameters=parameters)
    assert (cost.fits, cost.slices > 1, cost.peak_bytes <= memory) == (True, True, True)
    assert_same_answers(model, memory=memory, device="cuda", parameters=parameters)
    assert len(gpu.stretches) >= cost.slices


def test_a_long_model_is_decoded_from_checkpoints(gpu):
    model = grid(14, 50)
    options = {"order": [f"x{r}_{c}" for c in range(50) for r in range(14)], "device": "cuda"}
    options["parameters"] = Parameters(least_device_step=1e-6)
    options["memory"] = bw.plan(model, "mpe", **options).peak_bytes / 3
    cost = bw.plan(model, "mpe", **options)
    assert (cost.fits, cost.slices, cost.device) == (True, 1, cuda_device().name)
    assert bw.mpe(model, **options).assignment == bw.mpe(model).assignment


def test_the_default_limit_is_the_memory_of_the_gpu_and_no_option_raises_it(gpu):
    limit = cuda_device().memory
    model = clique(math.ceil(math.log2(limit / 8)) + 3, 2, 0)
    options = {"order": model.names, **ON_GPU}
    for cost in (bw.plan(model, "pr", **options), bw.plan(model, "pr", memory=100 * limit, **options)):
        assert cost.fits
        assert cost.peak_bytes <= limit


def test_the_forecast_is_for_the_gpu(gpu, cli):
    model = grid(22, 22)
    on_cpu, on_gpu = (bw.plan(model, "pr", order="min-fill", threads=1, device=name) for name in ("cpu", "cuda"))
    assert (on_cpu.device, on_gpu.device) == (None, cuda_device().name)
    assert on_gpu.estimated_seconds < on_cpu.estimated_seconds / 5
    assert f"on the {on_gpu.device}" in str(on_gpu)
    assert cli.json("plan", "example:smoking", "--device", "cuda")["device"] is None


def test_tiny_steps_stay_on_the_cpu(gpu):
    assert bw.marginals(grid(4, 200), device="cuda").log10 == bw.marginals(grid(4, 200)).log10
    assert not gpu.stretches


def test_messages_stay_on_the_gpu(gpu):
    model = grid(16, 16)
    problem = marginals_problem(model, None, None)
    program = planner.plan(problem, resolve_options(model, {"order": model.names, **ON_GPU})).program
    assert program.peak_bytes - program.device_bytes < program.device_bytes / 10


def opposed(count):
    """Findings that pull a hub's states apart by `count` digits and back, in the order in which they are multiplied."""
    chain = [bw.Variable(n, 2) for n in range(2 * count + 1)]
    tables = [[[0.9, 0], [0, 0.09]]] * count + [[[0.09, 0], [0, 0.9]]] * count
    return bw.MarkovNetwork([bw.Factor(pair, table) for pair, table in zip(pairwise(chain), tables, strict=True)])


@pytest.mark.parametrize("count", [100, 220, 460, 610, 1500])
def test_an_underflow_on_the_gpu_is_noticed(count, gpu):
    model = opposed(count)
    found = bw.marginals(model, order=model.names, **ALL_ON_GPU)
    assert found.log10 == pytest.approx(count * math.log10(0.9 * 0.09) + math.log10(2), abs=1e-9)
    assert found.to_numpy() == pytest.approx(0.5, abs=1e-9)
    assert bw.mpe(model, order=model.names, **ALL_ON_GPU).log10 == pytest.approx(found.log10 - math.log10(2))
    assert (LOGARITHMIC in gpu.stretches) == (count > 300)


@given(rng=randoms)
def test_tables_of_any_magnitude(rng):
    variables = [bw.Variable(n, rng.choice([2, 3])) for n in range(5)]
    spread = rng.choice([30, 150, 300, 320])

    def factor(scope):
        count = math.prod(variable.size for variable in scope)
        entries = [10.0 ** rng.uniform(-spread, min(spread, 300)) for _ in range(count)]
        return bw.Factor(scope, np.reshape(entries, [variable.size for variable in scope]))

    model = bw.MarkovNetwork([factor(rng.sample(variables, rng.randint(1, 3))) for _ in range(7)])
    with gpus.available():
        options = gpus.options(rng, simplify=False)
        found, best = bw.marginals(model, **options), bw.mpe(model, **options)
    assert found.log10 == pytest.approx(oracle.log10(oracle.probability(model)), abs=1e-9)
    for name in model.names:
        expected = [*map(float, oracle.posterior(model, [name]).values())]
        assert found[name].values == pytest.approx(expected, rel=1e-9, abs=1e-300)
    top = oracle.log10(max(oracle.table(model, model.names).values()))
    assert (best.log10, oracle.log10(oracle.probability(model, best.assignment))) == pytest.approx((top, top), abs=1e-9)


def test_a_count_beyond_a_double_is_exact(gpu):
    cells = [[bw.Variable(f"{r} {c}", 3) for c in range(20)] for r in range(7)]
    pairs = [pair for line in (*cells, *zip(*cells, strict=True)) for pair in pairwise(line)]
    different = [(a, b) for a in "012" for b in "012" if a != b]
    colourings = bw.ConstraintNetwork([bw.Relation(pair, different) for pair in pairs])
    assert int(bw.count(colourings, **ALL_ON_GPU)) == int(bw.count(colourings)) > 2**80


@pytest.mark.filterwarnings("ignore:rows that are impossible")
@given(rng=randoms)
def test_rows_of_cases(rng):
    model = random_bayesian_network(rng)
    assume(len(model.names) > 1)
    target, *others = model.variables
    rows = rng.choice([2, 9, 70, 300])
    cells = {
        v.name: [rng.choice([*v.states, *[None] * gaps]) for _ in range(rows)]
        for v in others
        for gaps in [rng.randrange(3)]
    }
    cases = pd.DataFrame({target.name: [None] * rows, **cells}, dtype=object)
    with gpus.available():
        options = gpus.options(rng, logarithms=rng.random() < 0.3)
        scored, filled = (
            bw.score(model, cases, target.name, **options),
            bw.impute(model, cases, **options),
        )
    pd.testing.assert_frame_equal(scored, bw.score(model, cases, target.name), rtol=1e-10)
    weights = [bw.score(model, table)["log10_evidence"] for table in (filled, bw.impute(model, cases))]
    np.testing.assert_allclose(*weights, atol=1e-10)


def test_a_wide_model_scores_and_fits_its_rows_on_the_gpu(gpu):
    rng = np.random.default_rng(0)
    causes, effects = [bw.Variable(f"x{n}", 4) for n in range(8)], []
    tables = [bw.Factor(cause, rng.dirichlet([3] * 4)) for cause in causes]
    for first, cause in enumerate(causes):
        for other in causes[:first]:
            effects.append(bw.Variable(f"y{len(effects)}", 2))
            tables.append(bw.Factor([cause, other, effects[-1]], rng.dirichlet([3, 3], (4, 4))))
    model = bw.BayesianNetwork(tables)
    cases = pd.DataFrame({effect.name: rng.choice(["0", "1"], 70) for effect in effects})
    scored = bw.score(model, cases, "x0", device="cuda", threads=1)
    pd.testing.assert_frame_equal(scored, bw.score(model, cases, "x0"), rtol=1e-10)
    assert gpu.stretches
    fitted = [bw.fit(model, cases, rounds=1, device=name, threads=1).model for name in ("cuda", "cpu")]
    for ours, theirs in zip(*(each.factors for each in fitted), strict=True):
        assert ours.values == pytest.approx(theirs.values, rel=1e-9)


def test_a_prepared_query_serves_threads_and_survives_a_pickle(gpu):
    model = grid(13, 13)
    ask = pickle.loads(pickle.dumps(bw.prepare(model, "mar", ["x0_0", "x6_6"], **ON_GPU)))
    cases = [{"x0_0": str(n % 2), "x6_6": str(n // 2 % 2)} for n in range(24)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(ask, cases))
    for case, marginals in zip(cases, found, strict=True):
        assert marginals.to_numpy() == pytest.approx(bw.marginals(model, case).to_numpy(), abs=1e-12)
    assert gpu.stretches


def test_a_failure_on_the_gpu_reaches_the_caller_and_leaves_it_usable(gpu, monkeypatch):
    from bucketwise.engine.execution.cuda import CudaArenas

    def interrupted(*_):
        raise KeyboardInterrupt

    model = grid(14, 14)
    with monkeypatch.context() as patch:
        patch.setattr(CudaArenas, "_run_steps", interrupted)
        with pytest.raises(KeyboardInterrupt):
            bw.probability(model, **ON_GPU)
    assert bw.probability(model, **ON_GPU).log10 == pytest.approx(bw.probability(model).log10)


def test_memory_that_another_program_has_taken_is_a_refusal(gpu, monkeypatch):
    def full(_):
        raise MemoryError

    monkeypatch.setattr("cupy.get_default_memory_pool", lambda: SimpleNamespace(malloc=full))
    with pytest.raises(bw.TooLarge, match="no longer has"):
        bw.probability(grid(14, 14), **ON_GPU)


NO_DRIVER = """
def Device(number):
    raise RuntimeError("cudaErrorNoDevice")
sys.modules["cupy"] = types.SimpleNamespace(cuda=types.SimpleNamespace(Device=Device))
"""


@pytest.mark.parametrize(
    ("setup", "words"), [("sys.modules['cupy'] = None", "pip install '.[cuda]'"), (NO_DRIVER, "cudaErrorNoDevice")]
)
def test_without_cupy_or_a_card_the_error_says_so(setup, words):
    code = f"import sys, types\n{setup}\nfrom bucketwise.cli import main\nsys.exit(main(sys.argv[1:]))"
    line = [sys.executable, "-c", code, "mar", "example:smoking", "--device", "cuda"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr
