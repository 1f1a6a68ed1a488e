"""The commands that show the work: traces, pictures and the explorer."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import bucketwise as bw
from bucketwise.cli.command import QUESTION, Reply, argument, command, query_arguments
from bucketwise.cli.diagnosis import given_roles, role_arguments
from bucketwise.cli.request import EXAMPLE, Request, interventions
from bucketwise.errors import missing_extra

if TYPE_CHECKING:
    from bucketwise.display.traces.records import Step

TASK = argument("--task", help="mar, pr, mpe, mmap, meu, optimize, count or a semiring (default: by the model)")


@command(
    *QUESTION,
    query_arguments,
    TASK,
    argument("--numbers", action="store_true", default=None, help="also show each message's table"),
    formats=("text", "latex", "html", "json"),
)
def trace(request: Request) -> Reply:
    args, asked = request.args, request.variables or None
    found = bw.trace(
        request.model, args.task, request.evidence, variables=asked, numbers=args.numbers, **request.options
    )
    forms = {
        "latex": found.to_latex,
        "html": lambda: f'<meta charset="utf-8">\n{found.to_html()}',
        "text": found.__repr__,
    }

    def json() -> dict[str, Any]:
        from bucketwise.display.traces.formulas import number_text

        buckets = [_bucket(step, found.numbers) for step in found.steps]
        answer = found.answer and {"value": number_text(found.answer.value), "assignment": found.answer.assignment}
        return {"task": found.task, "induced_width": found.induced_width, "buckets": buckets, **(answer or {})}

    return Reply(json, lambda: [forms[args.format]()])


def _bucket(step: Step, numbers: bool) -> dict[str, Any]:
    sent: list[dict[str, Any]] = []
    for function, _, receiver, entries, table in step.sent:
        sent.append({"message": str(function), "scope": function.scope, "to": receiver, "entries": entries})
        if numbers and table is not None:
            # As text, since JSON has no infinity and no number beyond a float.
            sent[-1]["table"] = {"variables": table.names, "values": list(map(str, table.values.ravel().tolist()))}
    held = {"functions": list(map(str, step.functions)), "received": list(map(str, step.received))}
    return {"variable": step.variable.name, "role": step.role, **held, "sent": sent}


def picture_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("picture")
    group.add_argument("-o", "--output", required=True, metavar="FILE", help="a .svg, .png or .dot file")
    group.add_argument("--kind", help="network (default), structure, order, buckets, risk or tornado")
    group.add_argument("--around", action="append", default=[], metavar="VAR", help="draw only near VAR; repeatable")
    group.add_argument("--radius", type=int, default=1, metavar="N", help="how near, in edges (default: 1)")
    group.add_argument("--target", metavar="VAR=STATE", help="the posterior that a tornado is about")
    group.add_argument("--spread", type=float, default=0.1, help="how far a tornado moves each entry (default: 0.1)")


@command(*QUESTION, query_arguments, TASK, picture_arguments)
def draw(request: Request) -> Reply:
    from bucketwise.display.pictures.picture import suffix_of

    args = request.args
    suffix_of(args.output)
    request.spare_inputs(args.output, "the picture")
    # Where no task reads the query variables, they are the ones to draw around.
    asks = str(args.kind).lower() in ("order", "buckets")
    picture = bw.draw(
        request.model,
        request.evidence,
        kind=args.kind,
        around=list(dict.fromkeys(args.around if asks else [*args.around, *request.variables])),
        radius=args.radius,
        task=args.task,
        variables=request.variables or None,
        target=args.target and request.finding(args.target),
        spread=args.spread,
        **request.options,
    )
    with _quiet_libraries():
        picture.save(args.output)
    return Reply(lambda: {"written": args.output}, lambda: [f"Wrote {args.output}"])


@contextmanager
def _quiet_libraries() -> Iterator[None]:
    """The Fontconfig in pygraphviz's wheels warns on standard error about the settings of any newer one."""
    with open(os.dup(2), "wb") as kept, open(os.devnull, "wb") as sink:
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(kept.fileno(), 2)


@command(
    *QUESTION,
    role_arguments,
    argument("--port", type=int, default=8642, metavar="N", help="on 127.0.0.1 (default: 8642; 0 picks a free one)"),
    argument("--open", action="store_true", help="also open the page in your browser"),
    formats=("text",),
)
def explore(request: Request) -> None:
    from bucketwise.display.explorer import cases
    from bucketwise.display.explorer.explorer import Explorer

    def altered(**changes: Any) -> Request:
        return Request(Namespace(**vars(request.args) | changes), request.parameters, request.resources)

    # The page makes the interventions, so that it can take them back. The explorer unrolls a dynamic model itself.
    plain, source = altered(do=[]), altered(do=[], steps=None, unrolls=False)
    source.loaded = plain.loaded
    filename = os.path.basename(request.args.model).removeprefix(EXAMPLE)
    explorer = Explorer.of(source.model, filename, plain.options, given_roles(plain), request.args.steps)
    case = cases.fragment(plain.model, plain.evidence, interventions(request.args.do or [], plain.model))
    fragment = case and f"#{case}"
    try:
        from bucketwise.display.explorer.server import Access, serve
    except ImportError:
        raise missing_extra("the explorer needs Starlette and uvicorn", "explore") from None

    access = Access()

    def announce(address: str) -> None:
        print(f"{address}?token={access.token}{fragment}", flush=True)
        print("Open this address in a browser. Ctrl+C stops the explorer.", file=sys.stderr)
        if request.args.open:
            import webbrowser

            webbrowser.open(f"{address}?ticket={access.new_ticket()}{fragment}")

    serve(explorer, access, request.args.port, announce)
