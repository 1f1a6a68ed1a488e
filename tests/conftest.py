import gc
import json
import os
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from bucketwise.cli import main
from bucketwise.engine.parameters import DEFAULTS

# A shell starts a background job with Ctrl-C ignored, and the tests that send it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

# HYPOTHESIS_EXAMPLES=5000 runs a longer search, with fresh random numbers.
examples = os.environ.get("HYPOTHESIS_EXAMPLES")
settings.register_profile(
    "bucketwise",
    max_examples=int(examples or 80),
    derandomize=not examples,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("bucketwise")


@pytest.fixture(scope="session")
def corpus():
    folder = Path(__file__).resolve().parents[2] / "shared" / "corpus"
    if not folder.is_dir():
        pytest.skip("the acceptance corpus is not beside this checkout")
    return folder


@pytest.fixture
def interruptible():
    """Hypothesis hooks the garbage collector, and a KeyboardInterrupt that is raised in such a hook is lost."""
    gc.disable()
    yield
    gc.enable()


class Terminal:
    """Runs command lines in this process."""

    def __init__(self, capsys):
        self.capsys, self.parameters = capsys, DEFAULTS

    def run(self, *words):
        """The exit status, standard output and standard error."""
        status = main([str(word) for word in words], self.parameters)
        return status, *self.capsys.readouterr()

    def json(self, *words):
        status, out, err = self.run(*words, "--format", "json")
        assert status == 0, err
        return json.loads(out)


@pytest.fixture
def cli(capsys):
    return Terminal(capsys)


@pytest.fixture
def gpu(monkeypatch):
    """Lets `device="cuda"` work, and notes the domain of each stretch that runs there."""
    import gpus

    from bucketwise.engine.execution.cuda import CudaArenas

    seen, launch = SimpleNamespace(stretches=[]), CudaArenas.launch

    def noted(self, domain, *more):
        seen.stretches.append(domain)
        launch(self, domain, *more)

    monkeypatch.setattr(CudaArenas, "launch", noted)
    with gpus.available():
        yield seen
