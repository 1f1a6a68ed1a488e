"""The road from a problem to its plan: reduce, order, build the buckets, lower, and fit into memory."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from math import inf
from typing import NamedTuple

from bucketwise._native.ordering import ABSENT, KEPT
from bucketwise._native.planning import Tree
from bucketwise.engine.budget import Effort
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Settings
from bucketwise.engine.ordering.heuristics import Candidate
from bucketwise.engine.planning.buckets import bucket_tree, one_message
from bucketwise.engine.planning.cache import Cache
from bucketwise.engine.planning.forecast import Forecast, array_operation_seconds, refusal, whole
from bucketwise.engine.planning.fusing import FUSING_SHARE, fused
from bucketwise.engine.planning.lowering import lower
from bucketwise.engine.planning.minibuckets import partition
from bucketwise.engine.planning.orders import first_order, improved, is_worth_improving
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.engine.problems.reduced import ReducedProblem, select

# An order with more work than this gets no program: no slicing brings it within reach.
HOPELESS_WORK = 1e21
ENTRIES_FOR_TABLE = 100  # the steps of one more small table take as long as this much work
# A repeated query is planned as if it ran this many times, or for this long in all.
REPEATED_CALLS, REPEATED_SECONDS = 1000, 1.0
# The counted work for regrouping the steps of one order and choosing its slices. A time limit of hours buys more.
COMPILING_SECONDS, LONG_COMPILING_SHARE = 6.0, 1 / 600


class Draft(NamedTuple):
    """What must be computed, and a first order. It is quick to make, and tells how much more planning is worth."""

    reduced: ReducedProblem
    order: Candidate
    plan: Plan | None = None  # an earlier one that serves as it is


plans: Cache[Plan] = Cache()
# Simplified plans without their tables. Other numbers often simplify to the same structure.
templates: Cache[Plan] = Cache()


def plan(problem: Problem, settings: Settings) -> Plan:
    """The plan for a problem, or `TooLarge` if none is within the limits."""
    if found := cached_plan(problem, settings):
        return found
    if problem.question.rule is None:
        return completed(problem, drafted(problem, settings), settings)
    found = problem.question.rule.plan(settings)
    plans.keep(problem.model.structure, plan_key(problem, settings), found, len(found.program))
    return found


def cached_plan(problem: Problem, settings: Settings) -> Plan | None:
    """A plan that was made before, and that is within the time limit.

    A simplified plan is filed under the evidence that `simplify` built into it. A repeated query asks for one with no
    observed state built in, so it can never get a plan that holds for only some states.
    """
    key = plan_key(problem, settings)
    if (found := plans.find(problem.model.structure, key)) is None:
        built_in = (problem.unobserved() if problem.question.repeated else problem).data()
        found = plans.find(problem.model, (key, built_in))
    return found if found and found.forecast.estimated_seconds <= settings.time_limit else None


def plan_key(problem: Problem, settings: Settings) -> Hashable:
    """All that a plan depends on, beside the model's structure."""
    remote = settings.client is not None and settings.workers
    return problem.shape(), settings.order, settings.memory, settings.threads, remote, settings.tuning


def drafted(problem: Problem, settings: Settings) -> Draft:
    """Prune, simplify where that pays, and find an order without the clock."""
    reduced = select(problem)
    if problem.question.repeated:
        return _drafted_for_any_states(problem, reduced, settings)
    if template := templates.find(problem.model.structure, plan_key(problem, settings)):
        simpler = _simplified(problem, reduced)
        if simpler.shape() == template.reduced.shape():
            return Draft(simpler, template.order, plan=replace(template, reduced=simpler))
    order = first_order(reduced.graph(), problem.names, settings)
    if (
        settings.order is None
        and problem.question.simplifies
        and simplifying_pays(problem, reduced, order.work, settings)
    ):
        simpler = simpler if template else _simplified(problem, reduced)
        simpler_order = first_order(simpler.graph(), problem.names, settings)
        # The plain problem serves other observed states too, so it stays unless the gain would pay again for each.
        gain = order.work / 1.2 - simpler_order.work
        if not problem.findings.states or simplifying_pays(problem, reduced, gain, settings):
            return Draft(simpler, simpler_order)
    return Draft(reduced, order)


def _drafted_for_any_states(problem: Problem, reduced: ReducedProblem, settings: Settings) -> Draft:
    """The tables are simplified with the observed variables left in them, and the result is kept if it is cheaper."""
    order, observed = first_order(reduced.graph(), problem.names, settings), problem.findings.states
    if settings.order is not None or settings.tuning.simplify is False:
        return Draft(reduced, order)
    levels = [KEPT if variable in observed else level for variable, level in enumerate(reduced.levels)]
    simpler = _simplified(problem.unobserved(), replace(reduced, levels=levels))
    simpler = replace(
        simpler,
        levels=[ABSENT if variable in observed else level for variable, level in enumerate(simpler.levels)],
        renumbered={v: {state: at for at, state in enumerate(simpler.live[v])} for v in observed if v in simpler.live},
    )
    simpler_order = first_order(simpler.graph(), problem.names, settings)
    gains = simpler_order.work + ENTRIES_FOR_TABLE * (len(simpler.scopes) - len(reduced.scopes)) < order.work
    return Draft(simpler, simpler_order) if gains or settings.tuning.simplify else Draft(reduced, order)


def completed(problem: Problem, draft: Draft, settings: Settings) -> Plan:
    """Search for a better order, compile it, and keep the plan for the next query."""
    reduced, order, found = draft.reduced, draft.order, draft.plan
    if found is None or found.forecast.estimated_seconds > settings.time_limit:
        if is_worth_improving(order, settings, passes := _passes(problem.question, order)):
            order = improved(reduced.graph(), order, settings, passes)
        found = compile_plan(problem.question, reduced, order, settings)
    key, steps = plan_key(problem, settings), len(found.program)
    if not reduced.simplified:
        plans.keep(problem.model.structure, key, found, steps)
        return found
    plans.keep(problem.model, (key, reduced.built_in), found, steps)
    if not (found.parts or problem.question.repeated):
        templates.keep(problem.model.structure, key, replace(found, reduced=replace(reduced, base=None)), steps)
    return found


def draft_seconds(question: Question, draft: Draft) -> float:
    """About how long elimination along the draft's order would take."""
    if draft.plan:
        return draft.plan.forecast.estimated_seconds
    return draft.order.work * COSTS.entry * _slowness(question)


def simplifying_pays(problem: Problem, reduced: ReducedProblem, work: float, settings: Settings) -> bool:
    """Whether saving this much work is worth simplifying and ordering again."""
    if settings.tuning.simplify is not None:
        return settings.tuning.simplify
    saved = work * COSTS.entry * problem.question.passes
    if saved <= len(reduced.scopes) * COSTS.planned_table:
        return False
    return simplifying_seconds(problem, reduced) < min(saved, settings.seconds_left)


def simplifying_seconds(problem: Problem, reduced: ReducedProblem) -> float:
    entries = sum(table.size for table in reduced.tables(problem))
    return len(reduced.scopes) * COSTS.planned_table + entries * COSTS.simplified_entry


def _simplified(problem: Problem, reduced: ReducedProblem) -> ReducedProblem:
    from bucketwise.engine.problems.simplify import simplify

    return simplify(problem, reduced)


def _slowness(question: Question) -> float:
    """The whole run against a first pass in the kernels."""
    return array_operation_seconds(question.on_arrays) / COSTS.entry if question.on_arrays else question.passes


def _passes(question: Question, order: Candidate) -> float:
    """How many first passes the plan is to be worth. One for many queries earns a longer search, but not a long one."""
    passes = _slowness(question)
    calls = (
        min(REPEATED_CALLS, REPEATED_SECONDS / (passes * COSTS.entry * (order.work + 1))) if question.repeated else 1
    )
    return passes * max(calls, 1)


def _compiling_effort(time_limit: float) -> Effort:
    longer = LONG_COMPILING_SHARE * time_limit if time_limit < inf else 0
    return Effort(min(max(COMPILING_SECONDS, longer), time_limit / 4))


def refuse_hopeless(order: Candidate, settings: Settings, slowness: float = 1, advice: str = "") -> None:
    """Refuse an order that is not worth a program, with the figures that the order alone gives."""
    if order.work > HOPELESS_WORK:
        seconds = order.work * COSTS.entry * slowness
        cost = Forecast(order.induced_width, whole(8 * order.largest), whole(order.work), seconds, fits=False)
        raise refusal(cost, settings, advice=advice)


def compile_plan(question: Question, reduced: ReducedProblem, order: Candidate, settings: Settings) -> Plan:
    """The plan along this order, under the question's bucket rule, or `TooLarge`. It is not cached."""
    if question.between and (question.best or question.draws or question.listed):
        raise ValueError("assignments are read only where there are at most two blocks")
    if not question.mini_buckets:
        refuse_hopeless(order, settings, _slowness(question), question.advice)
    if question.messages or question.mini_buckets:
        rule = partition(reduced.sizes, question.mini_buckets) if question.mini_buckets else one_message
        buckets = bucket_tree(reduced.scopes, order.order, reduced.keep, rule)
        chosen = unsliced = lower(question, reduced, order, settings, buckets)
    else:
        tree = Tree(reduced.sizes, reduced.scopes, order.order, reduced.levels, reduced.operators, reduced.keep)
        effort = _compiling_effort(settings.time_limit)
        tree = fused(tree, settings, effort.part(FUSING_SHARE), _passes(question, order))
        chosen = unsliced = lower(question, reduced, order, settings, tree)
        if unsliced.forecast.peak_bytes > settings.memory or settings.client is not None:
            from bucketwise.engine.planning.slicing import fitted

            chosen = fitted(question, unsliced, tree, settings, effort)
    if not chosen.forecast.fits:
        sliced = chosen.forecast if chosen.forecast.slices > 1 else None
        raise refusal(replace(unsliced.forecast, fits=False), settings, sliced, question.advice)
    return chosen
