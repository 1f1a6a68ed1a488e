"""Cutset conditioning: choosing the variables to condition on, so that a program fits the memory limit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import log, prod
from random import Random

from bucketwise._native.ordering import ABSENT
from bucketwise._native.planning import Tree
from bucketwise.engine.budget import Budget
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Settings
from bucketwise.engine.ordering.heuristics import Candidate, measure
from bucketwise.engine.planning.buckets import bucket_tree
from bucketwise.engine.planning.forecast import in_turn, overflow
from bucketwise.engine.planning.fusing import fused
from bucketwise.engine.planning.lowering import lower
from bucketwise.engine.planning.orders import first_order, improved
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.components import components, part_of
from bucketwise.engine.problems.problem import MAX, Question
from bucketwise.engine.problems.reduced import ReducedProblem
from bucketwise.models.factor_graph import Scope

# A cluster gets this many slices for each worker, so that none waits long for the last, unless they get too short.
SLICES_FOR_WORKER = 8
# Slicing goes on past the time limit by this factor, since regrouping the steps may win some of it back.
HOPEFUL_OVERRUN = 4
CHECKPOINTING_SLOWNESS = 1.6
BYTES_FOR_ENTRY = 32  # of a part's largest message, with the others that are alive beside it
LARGE_TABLES = 8  # a variable is chosen by the tables that are within this factor of the largest
MOST_FAILURES = 5  # attempts in a row that do not make the slices clearly quicker

Lowering = Callable[[Tree, Scope], Plan]


def fitted(question: Question, unsliced: Plan, tree: Tree, settings: Settings, effort: Budget) -> Plan:
    """The plan within the memory limit, or the last attempt at one. Separate wide parts are sliced apart."""
    memory = settings.memory_for(unsliced.forecast.device)
    parts = [] if question.listed else _wide_parts(unsliced.reduced, unsliced.order, memory)
    if not parts:
        return _sliced(question, unsliced, tree, settings, effort)
    plans: list[Plan] = []
    for reduced in parts:
        order = measure(
            reduced.graph(), [variable for variable in unsliced.order.order if reduced.levels[variable] >= 0]
        )
        own = effort.share(1 / (len(parts) - len(plans)))
        tree = fused(
            reduced.tree(order.order),
            settings,
            own.share(settings.parameters.fusing_share),
            question.passes / settings.speedup,
        )
        plans.append(_sliced(question, lower(question, reduced, order, settings, tree), tree, settings, own))
        if not plans[-1].forecast.fits:
            break
    return replace(unsliced, forecast=in_turn([each.forecast for each in plans], settings), parts=tuple(plans))


def _wide_parts(reduced: ReducedProblem, order: Candidate, memory: float) -> list[ReducedProblem]:
    """A part for each component that is too wide, if several are. The first has the kept variables and all the rest."""
    if order.largest * BYTES_FOR_ENTRY <= memory:
        return []
    leaders, tree = components(reduced), bucket_tree(reduced.scopes, order.order, reduced.keep)
    wide = {leaders[s[0]] for s in tree.scopes if s and prod(reduced.sizes[v] for v in s) * BYTES_FOR_ENTRY > memory}
    first = leaders[reduced.keep[0]] if reduced.keep else min(wide, default=0)
    groups: dict[int, set[int]] = {leader: set() for leader in (first, *sorted(wide))}
    for variable, leader in enumerate(leaders):
        groups[leader if leader in wide else first].add(variable)
    return [part_of(reduced, group, leader == first) for leader, group in groups.items()] if len(wide) > 1 else []


def _sliced(question: Question, unsliced: Plan, tree: Tree, settings: Settings, effort: Budget) -> Plan:
    start, lowering = unsliced, partial(lower, question, unsliced.reduced, unsliced.order, settings)
    if question.checkpoints and overflow(unsliced.forecast, settings) > 1:
        seconds = min(settings.budget.limit, CHECKPOINTING_SLOWNESS * unsliced.forecast.estimated_seconds)
        few = slice_to_fit(
            unsliced, tree.copy(), settings, lowering, seconds, effort.share(settings.parameters.first_slicing_share)
        )
        if few.forecast.fits and few.forecast.estimated_seconds <= seconds:
            return few
        # Where a few slices will not do, it is cheaper to keep less for the second pass and compute the rest again.
        lowering = partial(lowering, checkpointing=True)
        start = lowering(tree, ())
    seconds = HOPEFUL_OVERRUN * settings.budget.limit
    sliced = slice_to_fit(
        start, tree, settings, lowering, seconds, effort.share(settings.parameters.first_slicing_share)
    )
    return resliced(sliced, unsliced, settings, lowering, effort)


def slice_to_fit(
    plan: Plan, tree: Tree, settings: Settings, lowering: Lowering, seconds: float, effort: Budget
) -> Plan:
    """Condition on one variable after another, and regroup the steps for what is left, until the program fits.

    The plan that is returned does not fit if the slices would take more than `seconds`, or if no variable is left.
    """
    fitting = plan
    while (
        wants_slices(plan, tree.seconds, settings, seconds)
        and (variable := _cheapest(plan.reduced, tree, plan.cutset)) is not None
    ):
        settings.budget.check()
        tree.assign(variable)
        # The effort is shared among the variables that are still to come, about one for each halving.
        rounds = 2 + max(0, log(overflow(plan.forecast, settings), 2))
        slices = plan.forecast.slices * plan.reduced.sizes[variable]
        most_entries = max(tree.largest / 2, settings.memory_for(plan.forecast.device) / 32)
        tree = fused(tree, settings, effort.share(1 / rounds), slices / rounds / settings.speedup, most_entries)
        plan = lowering(tree, (*plan.cutset, variable))
        effort.spend(len(plan.program) * COSTS.lowered_step)
        if plan.forecast.fits or not fitting.forecast.fits:
            fitting = plan
    return fitting


def resliced(best: Plan, unsliced: Plan, settings: Settings, lowering: Lowering, effort: Budget) -> Plan:
    """Where slicing has cost much, keep the first variables of the cutset, order the rest anew, and slice again."""
    if not best.cutset or settings.order is not None or overflow(best.forecast, settings) > 1:
        return best
    at_first, random, failures = effort.work_left, Random(0), 0
    while failures < MOST_FAILURES:
        seconds = best.forecast.estimated_seconds
        left = min(settings.parameters.reslicing_share * seconds - (at_first - effort.work_left), effort.work_left)
        worst = max(
            settings.parameters.least_resliced,
            settings.parameters.tolerated_slowness * unsliced.forecast.estimated_seconds,
        )
        if not settings.parameters.reslice and (seconds < worst or left <= 0):
            break
        kept = best.cutset[: random.randint(1, len(best.cutset))]
        reduced = replace(
            best.reduced, levels=[ABSENT if v in kept else level for v, level in enumerate(best.reduced.levels)]
        )
        attempt, graph = effort.part(work=left / 3), reduced.graph()
        attempt.spend(len(reduced.scopes) * COSTS.planned_table)
        order = improved(
            graph,
            first_order(graph, (), settings),
            settings,
            best.forecast.slices / settings.speedup,
            attempt.share(settings.parameters.reslicing_order_share),
        )
        tree = fused(reduced.tree(order.order), settings, attempt.share(settings.parameters.fusing_share))
        rival = slice_to_fit(lowering(tree, kept), tree, settings, lowering, seconds, attempt)
        if overflow(rival.forecast, settings) <= 1:
            if settings.parameters.reslice:
                return rival
            best = rival if rival.forecast.estimated_seconds < seconds else best
        failures = 0 if best.forecast.estimated_seconds < 0.9 * seconds else failures + 1
    return best


def wants_slices(plan: Plan, slice_seconds: float, settings: Settings, seconds: float) -> bool:
    """Whether to condition on one more variable, while the whole takes no more than `seconds`."""
    cost = plan.forecast
    if cost.estimated_seconds > seconds * settings.workers:
        return False
    idle = settings.client is not None and cost.slices < SLICES_FOR_WORKER * settings.workers
    return overflow(cost, settings) > 1 or (idle and slice_seconds > 2 * settings.parameters.shortest_remote_slice)


def _cheapest(reduced: ReducedProblem, tree: Tree, cutset: Scope) -> int | None:
    """The variable that adds the least time for the memory that it saves.

    A sum of maxima is no maximum of sums, so a block's variables are conditioned on only when all outer ones are.
    """
    free = [variable for variable, level in enumerate(reduced.levels) if level >= 0 and variable not in cutset]
    outermost = max((reduced.levels[variable] for variable in free), default=0)
    if reduced.keep and reduced.operators[outermost] is MAX:
        return None  # outcomes hold tables scaled to sum to 1, which merge by addition only
    free = [variable for variable in free if reduced.levels[variable] == outermost]
    time, favour = tree.time_shares(), [0.0] * len(reduced.sizes)
    for variable in free:
        size = reduced.sizes[variable]
        favour[variable] = log(size) / (log(size * (1 - time[variable]) + time[variable]) + 0.02)
    # If no large table holds any of them, they must still be conditioned on to reach the next block.
    return next(iter(tree.cutset(tree.largest / LARGE_TABLES, favour, 1) or free), None)
