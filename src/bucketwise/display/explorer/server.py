"""The explorer's web server. It listens on loopback, and serves the page's own files and the answers.

Every user of the machine can connect, so all that tells of the model needs the token from the printed address.
"""

from __future__ import annotations

import json
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import PurePath

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from bucketwise.display.explorer import answers, decisions, editing
from bucketwise.display.explorer.cases import Json
from bucketwise.display.explorer.description import description
from bucketwise.display.explorer.explorer import Explorer, Overtaken
from bucketwise.errors import QueryError

LOOPBACK = "127.0.0.1"
# Any other name would let a site that points its own name at this machine read the model.
HOSTS = [LOOPBACK, "localhost"]
JSON = "application/json"
TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
MOST_REQUEST_BYTES = 1 << 20
NO_TOKEN = "This address lacks the right token. Open the one that `bucketwise explore` printed when it started."

Answer = Callable[[Explorer, Json], Json]
# Someone waits for each of the first kind, so the second kind gives way to it and is asked again.
URGENT: tuple[Answer, ...] = (answers.beliefs, answers.measurement, editing.table, editing.download)
PATIENT: tuple[Answer, ...] = (
    *(answers.tests, answers.explanation, answers.buckets),
    *(decisions.options, decisions.information, decisions.risk, decisions.tornado),
)


@dataclass
class Access:
    """The secrets of one run.

    A browser gets its first address on a command line, which other users can read. So that address has a `ticket` in
    place of the token, and the first request to bring it is sent on to the real address.
    """

    token: str = field(default_factory=lambda: secrets.token_hex(24))
    ticket: str | None = None

    def new_ticket(self) -> str:
        self.ticket = secrets.token_hex(24)
        return self.ticket

    def admits(self, request: Request) -> bool:
        return _brings(request, "token", self.token)

    def redeems(self, request: Request) -> bool:
        if self.ticket is None or not _brings(request, "ticket", self.ticket):
            return False
        self.ticket = None
        return True


def application(explorer: Explorer, access: Access) -> Starlette:
    """The files are read once, here, so that no request names a path."""
    folder, model = files(__package__) / "page", json.dumps(description(explorer))
    index = (folder / "index.html").read_bytes()

    async def page(request: Request) -> Response:
        if access.redeems(request):
            return RedirectResponse(f"/?token={access.token}", 303, HEADERS)
        if not access.admits(request):
            return PlainTextResponse(NO_TOKEN, 403, HEADERS)
        return Response(index, 200, HEADERS, "text/html")

    async def described(request: Request) -> Response:
        return Response(model, 200, HEADERS, JSON) if access.admits(request) else _reply({"error": NO_TOKEN}, 403)

    routes = [Route("/", page), Route("/model", described)]
    for file in folder.iterdir():
        if kind := TYPES.get(PurePath(file.name).suffix):
            routes.append(_fixed(f"/{file.name}", file.read_bytes(), kind))
    # The memory limit is that of one query, so they take turns.
    turn = threading.Lock()
    routes += [_question(explorer, answer, turn, access) for answer in (*URGENT, *PATIENT)]
    return Starlette(routes=routes, middleware=[Middleware(TrustedHostMiddleware, HOSTS, www_redirect=False)])


def serve(explorer: Explorer, access: Access, port: int, announce: Callable[[str], None]) -> None:
    """Until it is interrupted. `announce` gets the address, without the token, as soon as a browser can connect."""
    server = uvicorn.Server(
        uvicorn.Config(application(explorer, access), log_level="warning", lifespan="off", ws="none")
    )
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise QueryError(f"cannot listen on port {port}: {error}. Give another --port, or 0 for a free one.") from None
    # Connections inherit this. Without it, each reply's body waits 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener, suppress(KeyboardInterrupt):
        announce(f"http://{LOOPBACK}:{listener.getsockname()[1]}/")
        server.run([listener])


def _brings(request: Request, name: str, secret: str) -> bool:
    return secrets.compare_digest(request.query_params.get(name, "").encode(), secret.encode())


def _fixed(path: str, content: bytes, kind: str) -> Route:
    async def endpoint(request: Request) -> Response:
        return Response(content, 200, HEADERS, kind)

    return Route(path, endpoint)


def _question(explorer: Explorer, answer: Answer, turn: threading.Lock, access: Access) -> Route:
    def in_turn(asked: Json) -> Json:
        if answer in URGENT:
            explorer.click_waits.set()
        with turn:
            try:
                if answer in URGENT:
                    explorer.click_waits.clear()
                else:
                    explorer.give_way()
                return answers.or_refusal(lambda: answer(explorer, asked))
            except Overtaken:
                return {"overtaken": True}

    async def endpoint(request: Request) -> Response:
        if not access.admits(request):
            return _reply({"error": NO_TOKEN}, 403)
        own = f"http://{request.headers['host']}"
        if request.headers.get("origin", own) != own:
            return _reply({"error": "only the explorer's own page may ask"}, 403)
        # A browser sends this type from another site only with a permission that is never given.
        if request.headers.get("content-type") != JSON:
            return _reply({"error": f"send {JSON}"}, 415)
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > MOST_REQUEST_BYTES:
                return _reply({"error": f"a request has at most {MOST_REQUEST_BYTES:,} bytes"}, 413)
        try:
            asked = dict(json.loads(body))
        except (ValueError, TypeError, RecursionError):
            return _reply({"error": "send a JSON object"}, 400)
        return _reply(await run_in_threadpool(in_turn, asked))

    return Route(f"/{answer.__name__}", endpoint, methods=["POST"])


def _reply(answer: Json, status: int = 200) -> Response:
    return Response(json.dumps(answer), status, HEADERS, JSON)
