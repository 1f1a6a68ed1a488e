"""The ways through the planner, for holding a query to the same answer by each."""

import contextlib
import itertools
from functools import partial

import gpus

import bucketwise as bw
from bucketwise.engine.options import resolve_options
from bucketwise.engine.ordering.heuristics import HEURISTICS
from bucketwise.engine.parameters import Parameters
from bucketwise.engine.planning.planner import unordered
from bucketwise.engine.problems.reduced import select
from bucketwise.queries.tasks import task_named
from bucketwise.solvers.shared import SharedProblem

ROUTES = ["default", "heuristic", "own order", "simplified", "sliced", "simplified and sliced", "gpu", "gpu and sliced"]

# Searches go before elimination, in the shortest steps, so that tiny models reach all of their parts.
SEARCH_ONLY = Parameters(
    deferred=("Elimination", "Compiling", "ForwardChecking"),
    search_step=1e-9,
    nodes_eliminate=False,
    counter_first_round=1.4e-6,
    eager_counter=True,
    home_search=0,
)
DIAGRAM_ONLY = SEARCH_ONLY._replace(deferred=("Elimination", "Counting", "ForwardChecking", "Reordering"))
CHECKING_ONLY = SEARCH_ONLY._replace(deferred=("Elimination", "Counting", "Compiling", "Reordering"))


def ticking(seconds):
    """A clock that advances by so much each time that it is read, so that a time limit passes at a known point."""
    return partial(next, itertools.count(0.0, seconds))


@contextlib.contextmanager
def route(name, rng, model, task, evidence, variables=None):
    """The options that send a query one way. Small models are simplified only if they are made to be."""
    with gpus.available() if "gpu" in name else contextlib.nullcontext():
        yield _options(name, rng, model, task, evidence, variables)


def _options(name, rng, model, task, evidence, variables):
    options = {"parameters": Parameters(simplify="simplified" in name, search=False)}
    if "gpu" in name:
        options = gpus.options(rng, simplify=rng.random() < 0.2, logarithms=rng.random() < 0.3)
    if name == "heuristic":
        options["order"] = rng.choice(sorted(HEURISTICS))
    if name == "own order":
        last = variables if task in ("mmap", "count", "solutions") else []
        options["order"] = sorted(rng.sample(model.names, len(model.names)), key=last.__contains__)
    if "sliced" in name:
        variables = variables if task_named(task).variables else None
        whole = bw.plan(model, task, evidence, variables=variables, **options).peak_bytes
        limits = [whole * rng.uniform(0.3, 0.9), whole * 0.95, whole + 1e4]
        fits = (m for m in limits if bw.plan(model, task, evidence, variables=variables, memory=m, **options).fits)
        options["memory"] = next(fits)
    return options


def alone(kind, model, problem, *arguments, **options):
    """One solver on a problem as it is, for a test that gives it its turns."""
    shared = SharedProblem(problem, unordered(select(problem)), resolve_options(model, options))
    return kind(shared, *arguments)
