"""The road from a problem to its plan: reduce, order, build the buckets, lower, and fit into memory."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

from bucketwise._native.ordering import ABSENT, KEPT
from bucketwise.engine.budget import Budget
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Settings
from bucketwise.engine.ordering.heuristics import Candidate
from bucketwise.engine.parameters import DEFAULTS
from bucketwise.engine.planning.buckets import bucket_tree, one_message
from bucketwise.engine.planning.cache import Cache
from bucketwise.engine.planning.forecast import Forecast, Refusal, array_operation_seconds, granted, overflow, whole
from bucketwise.engine.planning.fusing import fused
from bucketwise.engine.planning.lowering import lower
from bucketwise.engine.planning.minibuckets import partition
from bucketwise.engine.planning.orders import HOPELESS_WORK, first_order, improved, is_worth_improving
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.engine.problems.reduced import ReducedProblem, select

ENTRIES_FOR_TABLE = 100  # the steps of one more small table take as long as this much work
ARENA_TABLES = 2  # an arena holds about this many tables as large as the largest message


class Draft(NamedTuple):
    """What must be computed, and a first order. It is quick to make, and tells how much more planning is worth."""

    reduced: ReducedProblem
    order: Candidate
    plan: Plan | None = None  # one that serves as it is
    is_rough: bool = False  # whether the order is hopeless, and so has not had the usual few attempts yet


plans: Cache[Plan] = Cache()
# Simplified plans without their tables. Other numbers often simplify to the same structure.
templates: Cache[Plan] = Cache()


def planned(problem: Problem, settings: Settings) -> Plan | Refusal:
    """The plan for a problem, unless none is within the limits."""
    if cached := cached_plan(problem, settings):
        return cached
    if problem.question.rule is None:
        return completed(problem, drafted(problem, settings), settings)
    if isinstance(found := problem.question.rule.plan(settings), Plan):
        plans.keep(problem.model.structure, plan_key(problem, settings), found, len(found.program))
    return found


def plan(problem: Problem, settings: Settings) -> Plan:
    """The plan for a problem, or else `TooLarge`."""
    return granted(planned(problem, settings), settings)


def cached_plan(problem: Problem, settings: Settings) -> Plan | None:
    """A plan that was made before, and that is within the time limit.

    A simplified plan is filed under the evidence that `simplify` built into it. A repeated query asks for one with no
    observed state built in, so it can never get a plan that holds for only some states.
    """
    key = plan_key(problem, settings)
    if (found := plans.find(problem.model.structure, key)) is None:
        built_in = (problem.unobserved() if problem.question.repeated else problem).data()
        found = plans.find(problem.model, (key, built_in))
    return found if found and found.forecast.estimated_seconds <= settings.budget.limit else None


def plan_key(problem: Problem, settings: Settings) -> Hashable:
    """All that a plan depends on, beside the model's structure."""
    remote = settings.client is not None and settings.workers
    parameters = None if settings.parameters is DEFAULTS else settings.parameters  # the table is long to hash
    return (
        problem.shape(),
        settings.order,
        settings.budget.memory,
        settings.threads,
        remote,
        parameters,
        settings.device,
    )


def drafted(problem: Problem, settings: Settings, reduced: ReducedProblem | None = None) -> Draft:
    """Prune, unless `reduced` is the result of that. Simplify where that pays, and find a first order."""
    reduced = reduced or select(problem, settings.order)
    if problem.question.repeated:
        return _drafted_for_any_states(problem, reduced, settings)
    if template := templates.find(problem.model.structure, plan_key(problem, settings)):
        simpler = simplified(problem, reduced, settings)
        if simpler.shape() == template.reduced.shape():
            return Draft(simpler, template.order, plan=replace(template, reduced=simpler))
    plain = ordered(problem, reduced, settings)
    if _may_simplify(problem, settings) and simplifying_pays(problem, reduced, plain.order.work, settings):
        draft = ordered(problem, simpler if template else simplified(problem, reduced, settings), settings)
        # An unsimplified plan serves any observed states. Give that up only if simplifying pays within one query.
        gain = plain.order.work / 1.2 - draft.order.work
        if not problem.findings.states or plain.is_rough or simplifying_pays(problem, reduced, gain, settings):
            return draft
    return plain


def ordered(problem: Problem, reduced: ReducedProblem, settings: Settings) -> Draft:
    """A hopeless order is left rough, since a search may answer in less time than a better one would take."""
    order = first_order(reduced.graph(), problem.names, settings, rough=True)
    return Draft(reduced, order, is_rough=settings.order is None and order.work > HOPELESS_WORK)


def unordered(reduced: ReducedProblem) -> Draft:
    """A rough draft that has cost nothing yet."""
    return Draft(reduced, Candidate([], len(reduced.sizes), inf, inf), is_rough=True)


def polished(problem: Problem, draft: Draft, settings: Settings) -> Draft:
    """A rough draft, after the simplification and the greedy orders that were put off."""
    reduced = draft.reduced
    if (
        not reduced.simplified
        and _may_simplify(problem, settings)
        and simplifying_pays(problem, reduced, inf, settings)
    ):
        reduced = simplified(problem, reduced, settings)
    return Draft(reduced, first_order(reduced.graph(), problem.names, settings))


def _may_simplify(problem: Problem, settings: Settings) -> bool:
    return settings.order is None and problem.question.simplifies


def _drafted_for_any_states(problem: Problem, reduced: ReducedProblem, settings: Settings) -> Draft:
    """The tables are simplified with the observed variables left in them, and the result is kept if it is cheaper."""
    order, observed = first_order(reduced.graph(), problem.names, settings), problem.findings.states
    if settings.order is not None or settings.parameters.simplify is False:
        return Draft(reduced, order)
    levels = [KEPT if variable in observed else level for variable, level in enumerate(reduced.levels)]
    simpler = simplified(problem.unobserved(), replace(reduced, levels=levels), settings)
    simpler = replace(
        simpler,
        levels=[ABSENT if variable in observed else level for variable, level in enumerate(simpler.levels)],
        renumbered={v: {state: at for at, state in enumerate(simpler.live[v])} for v in observed if v in simpler.live},
    )
    simpler_order = first_order(simpler.graph(), problem.names, settings)
    gains = simpler_order.work + ENTRIES_FOR_TABLE * (len(simpler.scopes) - len(reduced.scopes)) < order.work
    return Draft(simpler, simpler_order) if gains or settings.parameters.simplify else Draft(reduced, order)


def completed(problem: Problem, draft: Draft, settings: Settings) -> Plan | Refusal:
    """Search for a better order, compile it, and keep the plan for the next query."""
    reduced, order, known, _ = polished(problem, draft, settings) if draft.is_rough else draft
    found: Plan | Refusal
    if known and known.forecast.estimated_seconds <= settings.budget.limit:
        found = known
    else:
        if is_worth_improving(order, settings, passes := _passes(problem.question, order, settings)):
            order = improved(reduced.graph(), order, settings, passes)
        found = compile_plan(problem.question, reduced, order, settings)
    if isinstance(found, Refusal):
        return found
    key, steps = plan_key(problem, settings), len(found.program)
    if not reduced.simplified:
        plans.keep(problem.model.structure, key, found, steps)
        return found
    plans.keep(problem.model, (key, reduced.built_in), found, steps)
    if not (found.parts or problem.question.repeated):
        templates.keep(problem.model.structure, key, replace(found, reduced=replace(reduced, base=None)), steps)
    return found


def draft_seconds(question: Question, draft: Draft, settings: Settings) -> float:
    """About how long elimination along the draft's order would take, in all its passes."""
    if draft.plan:
        return draft.plan.forecast.estimated_seconds
    order, settings = draft.order, settings.for_question(question)
    fresh = 0 if settings.device else 8 * ARENA_TABLES * order.largest * COSTS.fresh_byte
    return order.work * COSTS.entry * _slowness(question, settings) + fresh


def simplifying_pays(problem: Problem, reduced: ReducedProblem, work: float, settings: Settings) -> bool:
    """Whether saving this much work is worth simplifying and ordering again."""
    if settings.parameters.simplify is not None:
        return settings.parameters.simplify
    saved = work * COSTS.entry * problem.question.passes / settings.for_question(problem.question).speedup
    if saved <= len(reduced.scopes) * COSTS.planned_table:
        return False
    return simplifying_seconds(problem, reduced) < min(saved, settings.budget.left)


def simplifying_seconds(problem: Problem, reduced: ReducedProblem) -> float:
    entries = sum(table.size for table in reduced.tables(problem))
    return len(reduced.scopes) * COSTS.planned_table + entries * COSTS.simplified_entry


def simplified(
    problem: Problem, reduced: ReducedProblem, settings: Settings, allowed: Mapping[int, Sequence[int]] | None = None
) -> ReducedProblem:
    from bucketwise.engine.problems.simplify import simplify

    settings.budget.spend(len(reduced.scopes) * COSTS.planned_table / 2)
    return simplify(problem, reduced, allowed)


def _slowness(question: Question, settings: Settings) -> float:
    """The whole run against a first pass in the kernels, on one core."""
    if question.on_arrays:
        return array_operation_seconds(question.on_arrays) / COSTS.entry
    return question.passes / settings.for_question(question).speedup


def _passes(question: Question, order: Candidate, settings: Settings) -> float:
    """The work that planning can save, in first passes. A prepared query counts many calls, up to about a second."""
    passes, parameters = _slowness(question, settings), settings.parameters
    if not question.repeated:
        return passes
    calls = parameters.repeated_seconds / (passes * COSTS.entry * (order.work + 1))
    return passes * max(min(calls, parameters.repeated_calls), 1)


def _compiling_effort(settings: Settings) -> Budget:
    limit, parameters = settings.budget.limit, settings.parameters
    longer = parameters.long_compiling_share * limit if limit < inf else 0
    return settings.budget.part(work=min(max(parameters.compiling, longer), limit / 4))


def order_forecast(order: Candidate, slowness: float = 1) -> Forecast:
    """The figures that an order alone gives, for one that gets no program."""
    seconds = order.work * COSTS.entry * slowness
    return Forecast(order.induced_width, whole(8 * order.largest), whole(order.work), seconds, fits=False)


def compile_plan(question: Question, reduced: ReducedProblem, order: Candidate, settings: Settings) -> Plan | Refusal:
    """The plan along this order, under the question's bucket rule. It is not cached."""
    if question.between and (question.best or question.draws or question.listed):
        raise ValueError("assignments are read only where there are at most two blocks")
    settings = settings.for_question(question)
    if order.work > HOPELESS_WORK and not question.mini_buckets:
        return Refusal(order_forecast(order, _slowness(question, settings)), advice=question.advice)
    if question.messages or question.mini_buckets:
        rule = partition(reduced.sizes, question.mini_buckets) if question.mini_buckets else one_message
        buckets = bucket_tree(reduced.scopes, order.order, reduced.keep, rule)
        chosen = unsliced = lower(question, reduced, order, settings, buckets)
        settings.budget.spend(len(reduced.scopes) * COSTS.mini_bucket)
    else:
        tree = reduced.tree(order.order)
        effort = _compiling_effort(settings)
        tree = fused(tree, settings, effort.share(settings.parameters.fusing_share), _passes(question, order, settings))
        chosen = unsliced = lower(question, reduced, order, settings, tree)
        settings.budget.spend(len(chosen.program) * COSTS.lowered_step)
        if overflow(unsliced.forecast, settings) > 1 or settings.client is not None:
            from bucketwise.engine.planning.slicing import fitted

            chosen = fitted(question, unsliced, tree, settings, effort)
    if chosen.forecast.fits:
        return chosen
    sliced = chosen.forecast if chosen.forecast.slices > 1 else None
    return Refusal(replace(unsliced.forecast, fits=False), sliced, question.advice)
