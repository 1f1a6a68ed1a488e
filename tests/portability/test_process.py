"""What differs between systems: floating-point flags, new processes, limits on memory, and open files."""

import math
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import bucketwise as bw
from bucketwise._native import planning, runtime

EMULATED = "QEMU_LD_PREFIX" in os.environ


def clique(size):
    rng = np.random.default_rng(0)
    pairs = combinations([bw.Variable(number, 2) for number in range(size)], 2)
    return bw.MarkovNetwork(bw.Factor(pair, rng.uniform(0.5, 1, (2, 2))) for pair in pairs)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("side", [2, 64, 2048])
@pytest.mark.parametrize("small", [1e-100, 1e-307])
def test_one_underflow_is_noticed_in_any_kernel_and_thread(small, side, threads):
    builder = planning.Builder([side, side])
    product = builder.step(planning.Op.SUM_PRODUCT, builder.load(0, [0], [0]), builder.load(1, [1], [1]), [0, 1])
    run = runtime.Run(builder.finish([product]))
    table = np.ones(side)
    table[-1] = small
    in_range = run.execute(planning.Sources([table, table]), [], {}, runtime.Domain.LINEAR, threads)
    assert in_range == (small * small > 0)


def test_a_spawned_process_answers_a_pickled_model():
    model = clique(12)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(bw.probability, model).result().log10 == pytest.approx(bw.probability(model).log10)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
@pytest.mark.skipif(EMULATED, reason="qemu itself aborts when the child of a threaded process starts a thread")
@pytest.mark.skipif("tsan" in os.environ.get("LD_PRELOAD", ""), reason="ThreadSanitizer aborts in such a child")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_a_child_forked_while_threads_run_can_start_its_own():
    model, stop = clique(22), threading.Event()
    expected = bw.probability(model).log10

    def keep_asking():
        while not stop.is_set():
            bw.probability(model, threads=3)

    def ask():
        assert math.isclose(bw.probability(model, threads=3).log10, expected)

    asker = threading.Thread(target=keep_asking)
    asker.start()
    try:
        for _ in range(10):
            child = multiprocessing.get_context("fork").Process(target=ask, daemon=True)
            child.start()
            child.join(120)
            assert child.exitcode == 0
    finally:
        stop.set()
        asker.join()


SQUEEZED = """
import itertools, os, resource, numpy as np, bucketwise as bw
from bucketwise.engine.parameters import Parameters
variables = [bw.Variable(number, 2) for number in range(23)]
model = bw.MarkovNetwork(bw.Factor(pair, [1, 2, 2, 1]) for pair in itertools.combinations(variables, 2))
grid = bw.Graph((str(v), str(v + step)) for v in range(150) for step in (1, 9))
not_both = [("0", "0"), ("0", "1"), ("1", "0")]
clauses = bw.ConstraintNetwork([bw.Relation(pair, not_both) for pair in itertools.pairwise(variables)])
search = Parameters(deferred=("Elimination",), eager_counter=True)
def ask(threads):
    assert int(bw.count(clauses, threads=threads, parameters=search)) == 75025  # a Fibonacci number
    bw.order(grid, time_limit=0.02, threads=threads)
    return bw.marginals(model, threads=threads).to_numpy()
expected = ask(1)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
for room in range(0, 24 << 20, int(os.environ.get("SQUEEZE_STEP", 900_000))):
    if not os.fork():
        resource.setrlimit(resource.RLIMIT_AS, (used + room, used + room))
        try:
            os._exit(0 if np.allclose(ask(4), expected) else 2)
        except (MemoryError, bw.TooLarge):
            os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux" or EMULATED, reason="only Linux enforces ulimit -v, and not under qemu")
@pytest.mark.skipif("san.so" in os.environ.get("LD_PRELOAD", ""), reason="a sanitizer needs unlimited address space")
def test_a_query_at_the_end_of_the_address_space_answers_or_raises():
    settings = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    result = subprocess.run([sys.executable, "-c", SQUEEZED], env=settings, capture_output=True, text=True)
    assert set(result.stdout.split()) == {"0"}, result.stderr


def test_native_code_has_no_thread_local_variable():
    """The C library aborts where it cannot allocate one, and MinGW destroys them after freeing their storage."""
    sources = [path for path in (Path(__file__).parents[2] / "native").rglob("*") if path.suffix in (".cpp", ".hpp")]
    if not sources:
        pytest.skip("the native sources are not beside the tests")
    lines = [(path.name, line) for path in sources for line in path.read_text("utf-8").splitlines()]
    assert [name for name, line in lines if "thread_local" in line.partition("//")[0]] == []


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows refuses to replace an open file")
def test_a_file_that_is_open_elsewhere_stays_whole(tmp_path):
    path = tmp_path / "model.bif"
    bw.save(bw.example("smoking"), path)
    with open(path, "rb"), pytest.raises(bw.BucketwiseError, match="open in another program"):
        bw.save(bw.example("student"), path)
    assert bw.load(path) == bw.example("smoking")
    assert os.listdir(tmp_path) == ["model.bif"]


def test_a_path_outside_every_code_page_is_written_and_replaced(tmp_path):
    path = tmp_path / "modèle 模型.bif"
    for name in ("smoking", "student"):
        bw.save(bw.example(name), path)
        assert bw.load(path) == bw.example(name)
