"""The plan: a program, its cost, and where its outputs belong."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from bucketwise._native.planning import Program
from bucketwise.engine.ordering.heuristics import Candidate
from bucketwise.engine.planning.buckets import BucketTree
from bucketwise.engine.planning.forecast import Forecast
from bucketwise.engine.problems.reduced import ReducedProblem
from bucketwise.models.factor_graph import Scope


@dataclass(frozen=True, eq=False)
class Plan:
    """The program's first output is the value. Unless it was simplified, any tables and states can be its inputs."""

    reduced: ReducedProblem
    order: Candidate
    program: Program
    forecast: Forecast
    cutset: Scope = ()  # the variables that are conditioned on, outermost first; the program runs once for each slice
    marginals: Scope = ()  # those of the question that the program computes; they are its next outputs
    derivatives: Scope = ()  # likewise, as numbers of the model's tables
    buckets: BucketTree | None = None  # where the program follows plain buckets or mini-buckets
    # The plans of parts that share no variable and are sliced apart. They run in place of `program`.
    parts: tuple[Plan, ...] = ()
    # Where the entries of the marginals go in an outcome, once a run has worked that out.
    marginal_layout: list[Any] = field(default_factory=list, init=False)
