"""What a command is made of: its arguments, a function from a request to a reply, and the reply's forms."""

from __future__ import annotations

import math
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from bucketwise.algebra.tabular import Sheet
from bucketwise.cli.request import Request
from bucketwise.engine.parameters import Parameters
from bucketwise.errors import QueryError, TooLarge

Arguments = Callable[[ArgumentParser], object]


class Reply(NamedTuple):
    """Each form is made only if it is the one asked for."""

    json: Callable[[], Any]
    text: Callable[[], Sequence[str | Sheet]]  # paragraphs
    uai: Callable[[], str] | None = None


@dataclass(frozen=True)
class Command:
    answer: Callable[[Request], Reply | None]
    arguments: Sequence[Arguments]
    formats: Sequence[str]

    def run(self, parser: ArgumentParser, words: Sequence[str], parameters: Parameters) -> None:
        for add in dict.fromkeys(self.arguments):
            add(parser)
        parser.add_argument("--format", type=str.lower, choices=self.formats, default="text", help="of the output")
        request = Request(parser.parse_args(words), parameters)
        if sys.stdin is None and getattr(request.args, "cases", None) == "-":
            raise QueryError("standard input is closed, so there are no cases to read")
        if getattr(request.args, "i_bound", None) is not None and not getattr(request.args, "bounds", True):
            raise QueryError("--i-bound goes with --bounds; an exact answer splits no bucket")
        with request.resources:
            if reply := self.answer(request):
                print(_rendered(reply, request.args.format))


def command(
    *arguments: Arguments, formats: Sequence[str] = ("text", "json")
) -> Callable[[Callable[[Request], Reply | None]], Command]:
    return lambda answer: Command(answer, arguments, formats)


@contextmanager
def printing_interval(request: Request, reply_to: Callable[[Any], Reply]) -> Iterator[None]:
    """If the time limit or Ctrl-C stops a search, print the best interval so far. The command still fails."""
    try:
        yield
    except (TooLarge, KeyboardInterrupt) as stopped:
        if (interval := getattr(stopped, "interval", None)) is not None:
            if request.args.format == "uai":  # a result file has no way to say that it is unproved
                print(_rendered(reply_to(interval), "text"), file=sys.stderr)
            else:
                print(_rendered(reply_to(interval), request.args.format), flush=True)
        raise


def argument(*names: str, **settings: Any) -> Arguments:
    return lambda parser: parser.add_argument(*names, **settings)


def finite(number: float) -> float | None:
    """JSON has no infinity, so the logarithm of zero is null."""
    return None if abs(number) == math.inf else number


def _rendered(reply: Reply, form: str) -> str:
    if form == "json":
        import json

        return json.dumps(reply.json(), allow_nan=False)
    if form == "uai":
        if reply.uai is None:
            raise QueryError("this result has no UAI form; use --format json")
        return reply.uai().rstrip("\n")
    from bucketwise.display.tables import as_text

    return "\n\n".join(part if isinstance(part, str) else as_text(part) for part in reply.text())


MODEL = argument("model", metavar="MODEL", help="a model file, or example:NAME")
DECISION_ORDER = argument(
    "--decision-order", metavar="A,B", help="the decisions, first taken first, where a diagram leaves their order open"
)
RECALL = argument(
    "--recall",
    type=str.lower,
    choices=("perfect", "limited"),
    help="whether a diagram's decisions remember all that earlier ones saw, or see only their parents",
)
DO = argument(
    "--do", action="append", default=[], metavar="VAR=STATE", help="intervene, then take the evidence; repeatable"
)
STEPS = argument("--steps", type=int, metavar="N", help="unroll a dynamic model for N steps")


def unrolling(parser: ArgumentParser) -> None:
    """--steps, for a command that cannot take a dynamic network as it is."""
    parser.add_argument("--steps", type=int, metavar="N", help="of a dynamic model (default: the file's own number)")
    parser.set_defaults(unrolls=True)


BOUNDS = argument("--bounds", action="store_true", help="tighten guaranteed bounds until --time-limit or Ctrl-C")
I_BOUND = argument(
    "--i-bound", type=int, metavar="N", help="with --bounds: use weighted mini-buckets of at most N variables"
)


def evidence_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("evidence (each can be repeated, and all of it holds)")
    group.add_argument(
        "-e",
        dest="findings",
        action="append",
        default=[],
        metavar="VAR=STATE",
        help="an observed state or measured value; 'VAR!=STATE' for any other state",
    )
    group.add_argument("--evidence", action="append", default=[], metavar="FILE", help="a JSON, UAI or Ergo file")
    group.add_argument("--clause", action="append", default=[], metavar="'A=x|B!=y'", help="one of these holds")
    group.add_argument("--stored-findings", action="store_true", help="add the findings that the model's file stores")


def query_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-q", dest="asked", action="append", default=[], metavar="VAR", help="a query variable; repeatable"
    )
    parser.add_argument("--query", action="append", default=[], metavar="FILE", help="a UAI file of query variables")


def engine_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("engine")
    group.add_argument("--order", help="a heuristic such as min-fill, or A,B,C with the first eliminated first")
    group.add_argument("--textbook-order", metavar="ORDER", help="A,B,C with the last eliminated first")
    group.add_argument("--memory", metavar="SIZE", help="for working tables, such as 128M (default: half of all)")
    group.add_argument(
        "--time-limit",
        type=float,
        metavar="SECONDS",
        help="for the whole query (default: a forecast of an hour; a search, 60 s)",
    )
    group.add_argument("--threads", type=int, metavar="N", help="(default: one for each core)")
    group.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster to run slices and subproblems on")
    group.add_argument("--device", help="cpu (the default), or cuda to run the large steps on an NVIDIA GPU")


# What a question about costs or constraints takes, and what one about a network or a diagram takes.
PLAIN_QUESTION = (MODEL, evidence_arguments, engine_arguments)
QUESTION = (*PLAIN_QUESTION, DO, unrolling, RECALL, DECISION_ORDER)
