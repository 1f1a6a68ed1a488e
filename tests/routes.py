"""The ways through the planner, for holding a query to the same answer by each."""

import contextlib

import bucketwise as bw
from bucketwise.engine.options import Tuning
from bucketwise.engine.ordering.heuristics import HEURISTICS
from bucketwise.queries.tasks import task_named

ROUTES = ["default", "heuristic", "own order", "simplified", "sliced", "simplified and sliced"]


@contextlib.contextmanager
def route(name, rng, model, task, evidence, variables=None):
    """The options that send a query one way. Small models are simplified only if they are made to be."""
    options = {"tuning": Tuning(simplify="simplified" in name, search=False)}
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
    yield options
