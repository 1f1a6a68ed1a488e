import socket
import threading
from pathlib import Path

import pytest

import bucketwise as bw

HEPAR = Path(__file__).parents[3] / "shared" / "corpus" / "formats" / "xdsl" / "genie_Hepar_II.xdsl"


@pytest.fixture(scope="session")
def hepar():
    """A real model of 70 variables, with its author's titles, layout and diagnostic roles."""
    if not HEPAR.exists():
        pytest.skip("the corpus is not beside this checkout")
    return bw.load(HEPAR)


@pytest.fixture
def serving():
    """Starts an explorer for a model on a free loopback port, and gives the port. Its token is "secret"."""
    uvicorn = pytest.importorskip("uvicorn")
    from bucketwise.display.explorer.explorer import Explorer
    from bucketwise.display.explorer.server import Access, application

    running = []

    def start(model, filename=None, **options):
        explorer = Explorer.of(model, filename or model.name, options)
        server = uvicorn.Server(uvicorn.Config(application(explorer, Access("secret", "once")), log_config=None))
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        running.append((server, threading.Thread(target=server.run, args=([listener],))))
        running[-1][1].start()
        return listener.getsockname()[1]

    yield start
    for server, thread in running:
        server.should_exit = server.force_exit = True
        thread.join()
