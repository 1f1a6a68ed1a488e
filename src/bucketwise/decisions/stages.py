"""The expected-utility rule (Elim-meu-id) for a whole diagram: an order and buckets for each stage, and one program."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from math import prod

from bucketwise._native.ordering import KEPT, Graph
from bucketwise._native.planning import ONE, Builder, Op, choose_cutset
from bucketwise.decisions.lowering import StageSteps, added
from bucketwise.decisions.parts import EVIDENCE, PartedTree, stage_tree
from bucketwise.decisions.problem import START, DecisionProblem, Stage, conversions
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Settings
from bucketwise.engine.ordering.heuristics import Candidate, follow, measure
from bucketwise.engine.planning.forecast import Refusal, forecast
from bucketwise.engine.planning.orders import HOPELESS_WORK, first_order, improved
from bucketwise.engine.planning.planner import order_forecast
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import MAX, SUM
from bucketwise.engine.problems.reduced import ReducedProblem
from bucketwise.models.factor_graph import Scope

LARGE_TABLES = 32  # slicing saves too little unless it shrinks a table within this factor of the largest
ADVICE = "Try meu --bounds for an interval"


@dataclass(frozen=True, eq=False)
class StagedPlan(Plan):
    """The program's outputs are the probability of the evidence, the expected utility, and each stage's options."""

    stages: tuple[Stage, ...] = ()  # last decision first


def staged_plan(problem: DecisionProblem, settings: Settings) -> Plan | Refusal:
    """The plan for a decision problem, unless none is within the limits."""
    stages = {}
    for stage in problem.stages():
        settings.budget.check()
        if (entries := problem.entries(stage.kept)) > HOPELESS_WORK:
            return Refusal(order_forecast(Candidate([], len(stage.kept) - 1, entries, entries)), advice=ADVICE)
        stages[stage.time] = stage
    orders = _orders(problem, stages, settings)
    return orders if isinstance(orders, Refusal) else _fitted(problem, stages, orders, settings)


def _scopes(problem: DecisionProblem, stages: Mapping[int, Stage], stage: Stage) -> list[Scope]:
    """Of a stage's functions: its probability tables, its utility tables, and the values of its followers."""
    scopes = [problem.scopes[table] for table in (*stage.probabilities, *stage.utilities)]
    return scopes + [stages[time].kept[1:] for time in stage.followers]


def _orders(problem: DecisionProblem, stages: Mapping[int, Stage], settings: Settings) -> dict[int, Scope] | Refusal:
    """The order of each stage's hidden variables. Stages that look alike, as those of a process do, share a search."""
    place = None
    if isinstance(settings.order, tuple):
        given = follow(problem.graph(), settings.order, problem.names).order
        place = {variable: at for at, variable in enumerate(given)}

    shapes = {}
    for time, stage in stages.items():
        local = {variable: number for number, variable in enumerate((*stage.hidden, *stage.kept))}
        scopes = tuple([tuple([local[v] for v in scope]) for scope in _scopes(problem, stages, stage)])
        listed = tuple(local[variable] for variable in sorted(stage.hidden, key=place.__getitem__)) if place else ()
        shapes[time] = tuple([problem.sizes[variable] for variable in local]), scopes, len(stage.hidden), listed

    found: dict[Hashable, list[int]] = {}
    doomed = _policy_bytes(problem, stages) > settings.budget.memory
    for shape, repeats in Counter(shapes.values()).items():
        sizes, scopes, hidden, listed = shape
        if hidden <= 1:
            found[shape] = [0] * hidden
            continue
        settings.budget.check()
        graph = Graph(sizes, scopes, [0] * hidden + [KEPT] * (len(sizes) - hidden))
        order = measure(graph, listed) if listed else first_order(graph, (), settings)
        if not doomed:
            order = improved(graph, order, settings, repeats)
            doomed = order.work * repeats * COSTS.entry > 4 * settings.budget.limit
        if order.work > HOPELESS_WORK:
            return Refusal(order_forecast(order), advice=ADVICE)
        found[shape] = order.order
    return {time: tuple([stages[time].hidden[local] for local in found[shape]]) for time, shape in shapes.items()}


def _fitted(
    problem: DecisionProblem, stages: Mapping[int, Stage], orders: Mapping[int, Scope], settings: Settings
) -> Plan | Refusal:
    """Condition on one variable after another, until the program fits and a cluster's workers all have work."""
    trees = _trees(problem, stages, orders, ())
    chosen = fitting = unsliced = _lowered(problem, stages, trees, (), settings)
    # Slices save nothing on the policies, which are put together whole.
    while _policy_bytes(problem, stages) < settings.budget.memory and _wants_slices(chosen, settings):
        settings.budget.check()
        if (more := _next_sliced(problem, stages, trees, chosen.cutset)) is None:
            break
        cutset = tuple(sorted((*chosen.cutset, more), key=problem.decisions.__contains__))
        trees = _trees(problem, stages, orders, cutset)
        chosen = _lowered(problem, stages, trees, cutset, settings)
        if chosen.forecast.fits or not fitting.forecast.fits:
            fitting = chosen
    if not fitting.forecast.fits:
        too_slow = fitting.cutset and fitting.forecast.estimated_seconds > settings.budget.limit
        return Refusal(unsliced.forecast, fitting.forecast if too_slow else None, ADVICE)
    return fitting


def _wants_slices(plan: Plan, settings: Settings) -> bool:
    if plan.forecast.peak_bytes <= settings.budget.memory and settings.client is None:
        return False
    from bucketwise.engine.planning.slicing import HOPEFUL_OVERRUN, wants_slices

    return wants_slices(plan, sum(plan.program.cost(False)[1:]), settings, HOPEFUL_OVERRUN * settings.budget.limit)


def _policy_bytes(problem: DecisionProblem, stages: Mapping[int, Stage]) -> float:
    return 8 * sum(problem.entries(stage.kept) for stage in stages.values() if stage.kept and problem.policies)


def _next_sliced(
    problem: DecisionProblem, stages: Mapping[int, Stage], trees: Mapping[int, StageTree], sliced: Scope
) -> int | None:
    """The variable of the outermost block that the large tables hold most.

    That block has the chance variables that are summed at START alone, and then the decisions that see only those.
    """
    free = set(stages[START].hidden).difference(*(stage.hidden for stage in stages.values() if stage.kept))
    first = [stages[time].kept for time in stages[START].followers]
    free.update(kept[0] for kept in first if set(kept[1:]) <= set(sliced))

    scopes = [scope for tree in trees.values() for scope in (*tree.parted.tree.scopes, tree.keep)]
    most_entries = max(problem.entries(scope) for scope in scopes) / LARGE_TABLES
    favour = [float(variable in free and variable not in sliced) for variable in range(len(problem.sizes))]
    return next(iter(choose_cutset(problem.sizes, scopes, most_entries, favour, 1)), None)


@dataclass(frozen=True, eq=False)
class StageTree:
    parted: PartedTree
    keep: Scope  # the layout of the stage's result
    # Where utilities multiply, `parted` takes them for probability parts, and this is the tree without them.
    divisor: PartedTree | None = None


def _trees(
    problem: DecisionProblem, stages: Mapping[int, Stage], orders: Mapping[int, Scope], sliced: Scope
) -> dict[int, StageTree]:
    """Earlier stages come first here, since each chooses the layouts in which its followers send their values."""
    trees, layouts = {}, dict[int, Scope]()
    absent = problem.assigned.union(sliced)
    for time, stage in reversed(list(stages.items())):
        keep = tuple(variable for variable in (*stage.kept[:1], *layouts.get(time, ())) if variable not in sliced)
        order = tuple(variable for variable in orders[time] if variable not in sliced)
        children = [problem.model.children.get(table, EVIDENCE) for table in stage.probabilities]
        children = [EVIDENCE if child in absent else child for child in children]
        scopes, divisor = _scopes(problem, stages, stage), None
        if problem.multiplied:
            divisor = stage_tree(scopes[: len(children)], children, order, keep, problem.sizes)
            children += [EVIDENCE] * (len(scopes) - len(children))
        parted = stage_tree(scopes, children, order, keep, problem.sizes)
        values = parted.tree.scopes[len(scopes) - len(stage.followers) : len(scopes)]
        layouts.update(zip(stage.followers, values, strict=True))
        trees[time] = StageTree(parted, keep, divisor)
    return trees


def _lowered(
    problem: DecisionProblem,
    stages: Mapping[int, Stage],
    trees: Mapping[int, StageTree],
    cutset: Scope,
    settings: Settings,
) -> Plan:
    """After the problem's tables, the program reads a zero, and then each of the `conversions` as a number."""
    builder, zero = Builder(problem.sizes), len(problem.scopes)
    converted = conversions(list(stages.values())) if problem.units else {}
    sources = {time: source for source, time in enumerate(converted, zero + 1)}
    values: dict[int, int] = {}
    options = []
    for time, stage in stages.items():
        settings.budget.check()
        tree = trees[time]
        settings.budget.spend(COSTS.staged_table * (1 + len(stage.probabilities) + len(stage.utilities)))
        steps = _steps(problem, builder, stage, tree.parted, tree.keep, values)
        if tree.divisor:
            # The reciprocal of E[exp(-utility / tolerance)] is exp(certain equivalent / tolerance), and is maximised.
            weighed, steps = steps.probability(), _steps(problem, builder, stage, tree.divisor, tree.keep, values)
            quotient = builder.step(Op.DIVIDE, steps.probability(), weighed, builder.scope(weighed))
            value = builder.contract(Op.MAX_PRODUCT, [quotient], tree.keep)
        else:
            value = added(builder, list(steps.utility_terms().values()) or [builder.load(zero, (), ())], tree.keep)
        if time == START:
            outputs = [steps.probability(), value]
            continue
        if problem.policies:
            options.append(value)
        if stage.kept[0] not in cutset:
            value = builder.step(Op.MAX_PRODUCT, value, ONE, tree.keep[1:])
        if tree.divisor:
            value = builder.step(Op.DIVIDE, ONE, value, builder.scope(value))
            value = builder.power(value, converted[time]) if time in converted else value
        elif time in converted:
            value = builder.step(Op.SUM_PRODUCT, value, builder.load(sources[time], (), ()), builder.scope(value))
        values[time] = value

    width = max(max(tree.parted.tree.induced_width, len(tree.keep) - 1) for tree in trees.values())
    policy_bytes = _policy_bytes(problem, stages)
    # Sharing steps between slices holds more tables at once.
    for shared in dict.fromkeys([cutset, ()]):
        program = builder.copy().finish([*outputs, *options], [], shared)
        if program.peak_bytes + policy_bytes <= settings.budget.memory:
            break
    cost = forecast(program, width, settings, prod(problem.sizes[variable] for variable in cutset), held=policy_bytes)
    reduced = ReducedProblem(None, problem.sizes, (), (), problem.levels(), (SUM, MAX) * len(stages), ())
    buckets = [bucket.variable for time in stages for bucket in trees[time].parted.tree.buckets]
    order = Candidate(buckets, width, program.peak_bytes / 8, cost.operations)
    return StagedPlan(reduced, order, program, cost, cutset, stages=tuple(stages.values()))


def _steps(
    problem: DecisionProblem, builder: Builder, stage: Stage, tree: PartedTree, keep: Scope, values: Mapping[int, int]
) -> StageSteps:
    tables = [*stage.probabilities, *stage.utilities]

    def leaf(function: int, layout: Scope) -> int:
        if function >= len(tables):
            return values[stage.followers[function - len(tables)]]
        return builder.load(tables[function], problem.source_scopes[tables[function]], layout)

    return StageSteps(builder, tree, keep, leaf)
