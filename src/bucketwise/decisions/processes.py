"""The solvers for a Markov process: value iteration, and for hidden states beliefs and alpha vectors."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bucketwise._native.vectors import Pruner
from bucketwise.algebra.factors import Table
from bucketwise.decisions import beliefs
from bucketwise.decisions.beliefs import END, START, Beliefs, Layer
from bucketwise.decisions.exact import expectations
from bucketwise.decisions.expectations import TIE
from bucketwise.decisions.markov import MarkovProcess, Step
from bucketwise.decisions.plans import Planned, ValueTables
from bucketwise.decisions.problem import DecisionProblem
from bucketwise.decisions.solutions import Solution
from bucketwise.decisions.solvers import StrategyBracket, run_solvers
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import Forecast, Refusal, granted, judged
from bucketwise.solvers.scheduler import Bracket, Role, Shared, Solver, Steps, StepwiseSolver

ARRAY_COPIES = 8  # that merging the beliefs of one step holds at once
FIRST_POINTS, POINT_GROWTH = 4, 3
OTHER_OPTIONS = 0.1  # the weight of a belief that follows an option which neither bound prefers


class SharedProcess(Shared[Solution, Solution]):
    """What the solvers of a Markov process share.

    Attributes:
        problem: Gives the whole problem, which a long process makes only when its policies are wanted.
        exact: The layers of the last steps, last first, each with a best plan for every belief.
    """

    def __init__(self, process: MarkovProcess, problem: Callable[[], DecisionProblem], settings: Settings) -> None:
        super().__init__(settings)
        self.process, self.problem, self.exact = process, problem, [END]

    @property
    def unsolved(self) -> int:
        """How many steps come before the `exact` layers."""
        return len(self.process.steps) + 1 - len(self.exact)

    def planned(self, layers: Sequence[Layer]) -> Planned:
        """The strategy of these layers, which come last first. The last plan of step 0 is the one for the start."""
        return Planned(self.problem, self.process, float(layers[-1].vectors[-1, 0]), layers[::-1])

    def prove(self, solution: Solution) -> None:
        self.answer, self.bracket = solution, Bracket(solution.value, solution.value, solution, exact=True)

    def ensure_bracket(self) -> None:
        """Whatever the time limit is, find finite bounds."""
        if self.bracket.incumbent is None:
            for _ in point_based(self, 1):
                pass


def solved_process(
    process: MarkovProcess,
    problem: Callable[[], DecisionProblem],
    settings: Settings,
    interval: Callable[[StrategyBracket], Any] | None,
    histories: float = math.inf,
) -> Solution:
    """The exact answer, or `TooLarge`. Elimination takes part if it is told how many `histories` its policies have."""
    shared = SharedProcess(process, problem, settings)
    if not process.is_observed:
        return run_solvers(shared, belief_solvers(shared, histories), interval)
    granted(cost if (cost := process_forecast(process, settings)).fits else Refusal(cost), settings)
    return run_solvers(shared, [ValueIteration(shared, seconds=math.inf)], None)


def process_forecast(process: MarkovProcess, settings: Settings) -> Forecast:
    """The cost of value iteration. With hidden states, a search has the rest, and these are one belief's figures."""
    moves = {id(step.moves): step.moves.size for step in process.steps}
    operations = sum(step.moves.size for step in process.steps)
    size = 8 * (sum(moves.values()) + sum(step.rewards.size for step in process.steps))
    cost = judged(
        1, size, operations, COSTS.process_step * len(process.steps) + COSTS.process_entry * operations, 1, settings
    )
    return cost if process.is_observed else replace(cost, fits=False, needs_search=True)


def belief_solvers(shared: SharedProcess, histories: float) -> list[Solver[SharedProcess]]:
    return [MergedBeliefs(shared), AlphaVectors(shared), Histories(shared, histories), PointBased(shared)]


class ValueIteration(StepwiseSolver[SharedProcess]):
    """Backward induction on a state that is known."""

    def steps(self) -> Steps:
        values, tables, work, last = np.zeros(1), [], 0.0, None
        for step in reversed(self.shared.process.steps):
            if step is not last:
                last, (options, known, _, outcomes, _) = step, step.moves.shape
                moves, rewards = step.moves.reshape(options * known, -1, step.ahead), step.rewards[..., 0]
                moves = moves.sum(axis=1) if outcomes > step.ahead else moves[:, 0]
                cost = COSTS.process_step + COSTS.process_entry * moves.size
            table = moves.dot(values if step.discount == 1 else step.discount * values).reshape(options, known)
            table += rewards
            tables.append(table)
            values, work = np.maximum.reduce(table), work + cost
            if work > self.turn:
                self.budget.spend(work)
                work = 0.0
                yield 0.0
        self.shared.prove(ValueTables(self.shared.problem, self.shared.process, float(values[0]), tables[::-1]))


class MergedBeliefs(StepwiseSolver[SharedProcess]):
    """Lists every belief that can occur, step by step, until it meets the alpha vectors that come from the end."""

    memory = 1.0

    def steps(self) -> Steps:
        shared, levels, edges, held = self.shared, [START], list[Table](), 0
        while len(edges) < shared.unsolved:
            step = shared.process.steps[len(edges)]
            entries = len(levels[-1].known) * _branches(step)
            cost = COSTS.belief_step + entries * (COSTS.belief_entry + COSTS.process_entry * step.moves.shape[2])
            if held + 8 * ARRAY_COPIES * entries > self.budget.memory or cost > self.parameters.longest_belief_step:
                yield from self._waiting(len(edges))
                continue
            yield cost
            after, leads = beliefs.merged(step, beliefs.expanded(step, levels[-1]))
            levels.append(after)
            edges.append(leads)
            held += 2 * (leads.nbytes + after.hidden.nbytes + after.known.nbytes)
            self.budget.spend(cost)

        met = shared.unsolved
        layers = shared.exact[:]
        yield (cost := COSTS.process_entry * levels[met].hidden.size * len(layers[-1].known))
        self.budget.spend(cost)
        plans = beliefs.best_plans(layers[-1], levels[met])
        for number in reversed(range(met)):
            step, leads = shared.process.steps[number], edges[number]
            layers.append(beliefs.backed_up(step, levels[number], np.where(leads < 0, -1, plans[leads]), layers[-1]))
            plans = np.arange(step.rewards.shape[1], len(layers[-1].known), dtype=np.int32)
            self.budget.spend(COSTS.belief_step + COSTS.belief_entry * leads.size)
            yield 0.0
        shared.prove(shared.planned(layers))

    _awaited = math.inf  # how few steps must be unsolved for it to go on

    def _waiting(self, level: int) -> Steps:
        self._awaited = level
        yield 0.0

    def forecast(self) -> float:
        return super().forecast() if self.shared.unsolved <= self._awaited else math.inf


class AlphaVectors(StepwiseSolver[SharedProcess]):
    """Incremental pruning (Cassandra, Littman and Zhang 1997), from the last step backwards."""

    memory = 1.0

    def steps(self) -> Steps:
        shared, self._held = self.shared, 0
        yield self.parameters.vectors_from
        while shared.unsolved:
            step, parts = shared.process.steps[shared.unsolved - 1], []
            for known in range(step.rewards.shape[1]):
                if (part := (yield from self._plans(step, known, shared.exact[-1]))) is None:
                    return
                parts.append(part)
            # The first plan of each known state comes first.
            layer = Layer(
                *(np.concatenate([*(c[:1] for c in own), *(c[1:] for c in own)]) for own in zip(*parts, strict=True))
            )
            shared.exact.append(layer)
            self._held += sum(column.nbytes for column in layer)
        shared.prove(shared.planned(shared.exact))

    def _plans(self, step: Step, known: int, later: Layer) -> Generator[float, None, Layer | None]:
        """The plans of one known state that are the best at some belief. None if they do not fit the memory."""
        found = []
        for option, moves in enumerate(step.moves[:, known]):
            vectors, successors = step.rewards[option, known][None], np.arange(moves.shape[1])[None] % step.ahead
            for outcome in np.flatnonzero(moves.any(axis=(0, 2))).tolist():
                plans = np.flatnonzero(later.known == outcome % step.ahead)
                gains = step.discount * (later.vectors[plans] @ moves[:, outcome].T)
                kept = yield from self._pruned(gains)
                if self._held + 8 * 3 * len(vectors) * len(kept) * (1 + len(moves)) > self.budget.memory:
                    return None
                sums = (vectors[:, None] + gains[kept]).reshape(-1, len(moves))
                best = (yield from self._pruned(sums)) if min(len(vectors), len(kept)) > 1 else np.arange(len(sums))
                vectors, successors = sums[best], successors[best // len(kept)]
                successors[:, outcome] = plans[kept[best % len(kept)]]
            found.append((vectors, np.full(len(vectors), option), successors))
        vectors, options, successors = (np.concatenate(column) for column in zip(*found, strict=True))
        best = yield from self._pruned(vectors)
        return Layer(np.full(len(best), known), vectors[best], options[best], successors[best])

    def _pruned(self, vectors: Table) -> Generator[float, None, Table]:
        pruner = Pruner(vectors, TIE, self.shared.process.stake * TIE)
        self.budget.spend(COSTS.pruning + COSTS.pruning_operation * vectors.size)
        while not pruner.is_done:
            operations = max(self.turn, self.parameters.shortest_turn) / COSTS.pruning_operation
            self.budget.spend(COSTS.pruning_operation * pruner.advance(operations))
            yield 0.0
        return np.array(pruner.kept)


class Histories(Solver[SharedProcess]):
    """Elimination, whose policies have a row for each history."""

    def __init__(self, shared: SharedProcess, histories: float) -> None:
        super().__init__(shared, seconds=math.inf)
        self.histories = histories

    def forecast(self) -> float:
        fits = 8 * self.histories < self.budget.memory
        return self.histories * COSTS.history if fits else math.inf

    def is_final(self) -> bool:
        return True

    def step(self, work: float) -> None:
        found = expectations(problem := self.shared.problem(), self.settings)
        self.shared.prove(Solution(problem, found.value, found))


class PointBased(StepwiseSolver[SharedProcess]):
    """Both bounds and a strategy, from ever more of the likeliest beliefs of each step."""

    role, memory = Role.BOUNDS, 0.5

    def steps(self) -> Steps:
        steps, points = self.shared.process.steps, FIRST_POINTS
        each = sum(2 * step.rewards.shape[2] + step.moves.shape[3] + 4 for step in steps)
        each += ARRAY_COPIES * max(map(_branches, steps))
        yield self.parameters.vectors_from
        while 8 * points * each < self.budget.memory:
            for cost in point_based(self.shared, points):
                if cost > self.parameters.longest_belief_step:
                    return
                yield cost
                self.budget.spend(cost)
            points *= POINT_GROWTH


def point_based(shared: SharedProcess, points: int) -> Iterator[float]:
    """Point-based value iteration for a finite horizon (Walraven and Spaan 2019). Yields the work of each next step."""
    process, layers, incumbent = shared.process, shared.exact[:], shared.bracket.incumbent
    steps, informed = process.steps[: shared.unsolved], [np.zeros((1, 1, 1))]
    for step in reversed(process.steps):
        yield COSTS.belief_step + COSTS.process_entry * step.moves.size * len(informed[-1])
        informed.append(beliefs.informed_bound(step, informed[-1]))
    informed.reverse()

    levels = [START]
    weights: Table = np.ones(1)
    for number, step in enumerate(steps[:-1]):
        yield COSTS.belief_step + COSTS.belief_entry * len(weights) * _branches(step)
        joint, own = beliefs.expanded(step, levels[-1]), levels[-1]
        favour, rows = np.full(joint.shape[:2], OTHER_OPTIONS), np.arange(len(weights))
        favour[np.einsum("obh,bh->ob", informed[number][:, own.known], own.hidden).argmax(axis=0), rows] = 1
        if isinstance(incumbent, Planned):
            favour[incumbent.layers[number].options[beliefs.best_plans(incumbent.layers[number], own)], rows] = 1
        after, leads = beliefs.merged(step, joint)
        weights = np.bincount(leads.ravel() + 1, (joint.sum(axis=3) * (favour * weights)[..., None]).ravel())[1:]
        kept = np.argsort(-weights, kind="stable")[:points]
        levels.append(Beliefs(after.known[kept], after.hidden[kept]))
        weights = weights[kept] / weights[kept[0]]

    values = None
    for number, step in reversed(list(enumerate(steps))):
        own, later = levels[number], layers[-1]
        entries = len(own.known) * _branches(step)
        yield 3 * COSTS.belief_step + entries * (
            COSTS.belief_entry + COSTS.sawtooth_entry * len(later.known) / step.ahead
        )
        joint = beliefs.expanded(step, own)
        successors = beliefs.best_successors(step, joint, later)
        layers.append(beliefs.backed_up(step, own, successors, later))
        if values is None:  # the later layer is exact
            ahead = np.einsum("obzh,obzh->ob", joint, later.vectors[successors])
        else:
            after = Beliefs(np.arange(successors.size) % step.ahead, joint.reshape(successors.size, -1))
            ahead = beliefs.upper_values(informed[number + 1], levels[number + 1], values, after)
            ahead = ahead.reshape(successors.shape).sum(axis=2)
        values = (np.einsum("obh,bh->ob", step.rewards[:, own.known], own.hidden) + step.discount * ahead).max(axis=0)
    if values is not None:
        found, upper = shared.planned(layers), math.ldexp(values[0], process.unit)
        shared.bound(upper + TIE * len(process.steps) * abs(upper))
        shared.offer(found.value, found)


def _branches(step: Step) -> int:
    """The entries of all the beliefs that follow one."""
    options, _, _, outcomes, hidden = step.moves.shape
    return int(options * outcomes * hidden)
