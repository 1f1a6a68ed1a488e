"""The one lowering: from a tree of buckets to the plan that runs it."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from bucketwise._native.ordering import ABSENT
from bucketwise._native.planning import ONE, Builder, Program, Tree
from bucketwise.engine.devices import placement
from bucketwise.engine.options import Settings
from bucketwise.engine.ordering.heuristics import Candidate
from bucketwise.engine.planning.buckets import BucketTree
from bucketwise.engine.planning.forecast import array_forecast, forecast
from bucketwise.engine.planning.minibuckets import matched_messages
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import MAX, SUM, Question
from bucketwise.engine.problems.reduced import ReducedProblem
from bucketwise.models.factor_graph import Scope

# How far apart the tables kept for a second pass lie. The best is near the square root of the length of a long model.
CHECKPOINT_SPACINGS = (2, 4, 8, 20, 60, 250)


def lower(
    question: Question,
    reduced: ReducedProblem,
    order: Candidate,
    settings: Settings,
    tree: Tree | BucketTree,
    cutset: Scope = (),
    checkpointing: bool = False,
) -> Plan:
    """The fastest program for a tree that fits the memory limit, or else the smallest.

    Args:
        tree: Fused steps, or plain buckets where their messages matter.
        cutset: The variables that are conditioned on, and that the tree therefore lacks.
        checkpointing: Whether the second pass may compute tables again, so that fewer are kept for it.
    """
    if isinstance(tree, BucketTree):
        program = _bucket_steps(question, reduced, tree)
        if question.on_arrays:
            cost = array_forecast(program, tree.induced_width, question.on_arrays, settings)
        else:
            cost = forecast(program, tree.induced_width, settings)
        return Plan(reduced, order, program, cost, buckets=tree)

    levels, conditioned = reduced.levels, set(cutset)
    marginals = tuple([v for v in question.marginals if levels[v] >= 0 and v not in conditioned])
    leaf_of = {source: leaf for leaf, source in enumerate(reduced.sources)} if question.derivatives else {}
    derivatives = tuple(table for table in question.derivatives if table in leaf_of)
    leaves = [leaf_of[table] for table in derivatives]
    # Each slice's table goes from the arena into the answer, unless it must first be spread out over lost states.
    spread = cutset and reduced.simplified and not reduced.live.keys().isdisjoint(question.keep)
    held = 8 * prod(reduced.sizes[variable] for variable in reduced.keep) if spread else 0
    # What depends on none of these is computed once: for all slices, or else for all queries.
    varying = [v for v, level in enumerate(levels) if level == ABSENT] if question.repeated and not cutset else cutset
    device, rows = settings.device, prod(reduced.sizes[variable] for variable in reduced.keep) if question.best else 1

    def fits(program: Program) -> bool:
        return program.peak_bytes + held <= settings.memory_for(program.device_bytes)

    def written(spacing: float, is_roomy: bool) -> Program:
        """With `is_roomy`, trade memory for speed: run subtrees in parallel, share steps, and copy into matrices."""
        builder, choices = Builder(reduced.sizes), bool(question.best and (spacing or device))
        waves = is_roomy and settings.threads > 1
        outputs = tree.lower(builder, reduced.sources, marginals, leaves, choices, spacing, waves)
        traced = [] if choices else [MAX] if question.best else [SUM] if question.draws or question.listed else []
        placed = device and placement(device, settings.parameters, rows, is_roomy)
        return builder.finish(outputs, traced, varying if is_roomy else (), question.repeated and not cutset, placed)

    program, chosen_spacing = written(0, True), 0
    for spacing in (0, *CHECKPOINT_SPACINGS) if checkpointing else (0,):
        if not fits(program) and (leaner := written(spacing, False)).peak_bytes < program.peak_bytes:
            program, chosen_spacing = leaner, spacing
    if chosen_spacing and cutset and fits(program):
        sharing = written(chosen_spacing, True)
        program = sharing if fits(sharing) else program
    slices = prod(reduced.sizes[variable] for variable in cutset)
    cost = forecast(program, order.induced_width, settings, slices, question.runs, held)
    return Plan(reduced, order, program, cost, cutset, marginals, derivatives)


def _bucket_steps(question: Question, reduced: ReducedProblem, tree: BucketTree) -> Program:
    """The outputs are the value, the table over the kept variables, and then each message if those are wanted."""
    builder, slots = Builder(reduced.sizes), dict[int, int]()

    def slots_of(functions: Sequence[int]) -> list[int]:
        return [
            slots[n] if n >= tree.originals else builder.load(reduced.sources[n], reduced.scopes[n], tree.scopes[n])
            for n in functions
        ]

    for variable, _, sent in tree.buckets:
        op = reduced.operators[reduced.levels[variable]]
        groups = [(slots_of(message.inputs), tree.scopes[message.number]) for message in sent]
        if len(groups) > 1:
            results = matched_messages(builder, op, variable, groups)
        else:
            results = [builder.contract(op, *group) for group in groups]
        slots.update(zip((message.number for message in sent), results, strict=True))
    op = reduced.operators[0]
    result = builder.contract(op, slots_of(tree.rest) or [ONE], reduced.keep)
    return builder.finish([builder.step(op, result, ONE, ()), result, *(slots.values() if question.messages else ())])
