"""Finding the command, running it, and turning errors into messages and exit statuses."""

from __future__ import annotations

import argparse
import atexit
import errno
import gc
import io
import os
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module

from bucketwise.engine.parameters import DEFAULTS, Parameters
from bucketwise.errors import BucketwiseError, ImpossibleEvidence, TooLarge

# Each command's module, and what it does. The module has a `Command` named after it, with "_" for "-".
COMMANDS = {
    "pr": ("inference", "the probability of the evidence, or the partition function"),
    "mar": ("inference", "the posterior of each variable"),
    "joint": ("inference", "the joint posterior of some variables"),
    "mpe": ("inference", "the most probable explanation"),
    "mmap": ("inference", "the most probable states of some variables, with the rest summed out"),
    "count": ("constraints", "the number of solutions of a formula or constraint network"),
    "solve": ("constraints", "a solution of a formula or constraint network"),
    "meu": ("decisions", "the best decisions of an influence diagram, and their expected utility"),
    "optimize": ("constraints", "the least total of a cost network, and its assignment"),
    "diagnose": ("diagnosis", "the likeliest faults, and the tests that tell most about them"),
    "rank-tests": ("diagnosis", "what to check next: the variables that tell most about a target"),
    "sensitivity": ("diagnosis", "the derivative of a posterior, or of a diagram's value, by every table entry"),
    "effects": ("diagnosis", "a target's posterior with each finding withdrawn in turn"),
    "sample": ("diagnosis", "independent cases from the posterior, as a table or CSV"),
    "conflicts": ("diagnosis", "a minimal set of findings or constraints that cannot hold together"),
    "plan": ("inference", "what a query would cost, without running it"),
    "order": ("orders", "an elimination order and its widths; query variables go last"),
    "trace": ("display", "the buckets of a query and their messages, as the textbook writes them"),
    "draw": ("display", "a picture of a model, an order, its buckets, a risk profile or a tornado"),
    "explore": ("display", "a page in your browser on which to click evidence and watch the answers"),
    "score": ("scoring", "posteriors for each row of a CSV or Parquet file"),
    "fit": ("learning", "fit a network's tables to a file of cases, which may have gaps"),
    "impute": ("learning", "fill the gaps in each row of cases with their jointly most probable states"),
    "track": ("learning", "filter or smooth a dynamic network over a file with a row for each step"),
    "convert": ("models", "save a model in another format"),
    "examples": ("models", "list the models that ship with bucketwise"),
}

INTERNAL, BAD_INPUT, IMPOSSIBLE, TOO_LARGE, INTERRUPTED, PIPE_CLOSED = 1, 2, 3, 4, 130, 141


def main(arguments: Sequence[str] | None = None, parameters: Parameters = DEFAULTS) -> int:
    if arguments is None:
        _prepare_process()
    if sys.stdout is None:
        return _fail("standard output is closed; to discard the result, redirect it instead", BAD_INPUT)
    try:
        _run(sys.argv[1:] if arguments is None else arguments, parameters)
        sys.stdout.flush()
    except SystemExit as ended:
        return int(ended.code or 0)
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)
    except MemoryError:
        return _fail("the machine ran out of memory. Try a lower --memory.", TOO_LARGE)
    except (BucketwiseError, OSError) as error:
        if _is_closed_pipe(error):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return PIPE_CLOSED
        statuses = {TooLarge: TOO_LARGE, ImpossibleEvidence: IMPOSSIBLE}
        return _fail(str(error), next((n for kind, n in statuses.items() if isinstance(error, kind)), BAD_INPUT))
    except Exception as error:
        if os.environ.get("BUCKETWISE_DEBUG"):
            raise
        return _fail(f"this is a bug in bucketwise: {error!r}. Set BUCKETWISE_DEBUG=1 to see where.", INTERNAL)
    return 0


def _prepare_process() -> None:
    # No query calls BLAS, whose idle threads would spin on the cores that the engine wants.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # collecting NumPy's modules at the end takes longer than most queries
    if sys.stderr is None:  # print(file=None) would mix notes and errors into the result
        sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
    # Redirected streams on Windows would take the ANSI code page, which cannot hold every name.
    encoding = "utf-8" if sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ else None
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def _is_closed_pipe(error: Exception) -> bool:
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None
    return isinstance(error, BrokenPipeError)


def _run(arguments: Sequence[str], parameters: Parameters) -> None:
    """Only the chosen command is imported, which keeps the start fast."""
    name = arguments[0] if arguments else "--help"
    if name not in COMMANDS:
        _overview().parse_args([name])
    module, summary = COMMANDS[name]
    command = getattr(import_module(f"bucketwise.cli.{module}"), name.replace("-", "_"))
    description, layout = f"{summary[0].upper()}{summary[1:]}.", partial(argparse.HelpFormatter, width=100)
    parser = argparse.ArgumentParser(f"bucketwise {name}", description=description, formatter_class=layout)
    command.run(parser, arguments[1:], parameters)


def _overview() -> argparse.ArgumentParser:
    from importlib.metadata import PackageNotFoundError, version

    parser = argparse.ArgumentParser(
        "bucketwise",
        description="Exact inference in discrete graphical models by bucket elimination.",
        epilog="Try: bucketwise mar example:smoking -e Smoking=no -e Dyspnoea=yes -q Cancer",
    )
    try:
        parser.add_argument("--version", action="version", version=f"bucketwise {version('bucketwise')}")
    except PackageNotFoundError:
        parser.add_argument("--version", action="version", version="bucketwise (not installed)")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _fail(message: str, status: int) -> int:
    from bucketwise.display.tables import printable

    print(f"error: {printable(message)}", file=sys.stderr)
    return status
