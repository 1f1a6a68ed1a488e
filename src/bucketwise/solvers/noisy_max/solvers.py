"""The solvers for a maximum over the parents of wide noisy-MAX tables."""

from __future__ import annotations

from functools import cache, partial

from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.planner import planned
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Problem
from bucketwise.models.networks import Network
from bucketwise.solvers.noisy_max.leaves import LeavesLast, many_leaves, without_leaves
from bucketwise.solvers.noisy_max.relaxation import loosest_relaxation
from bucketwise.solvers.noisy_max.tightening import SlopedTightening, StrongestCauses, Tightening
from bucketwise.solvers.scheduler import Solver
from bucketwise.solvers.shared import SharedProblem
from bucketwise.solvers.solve import relaxed_tables


def relaxations(shared: SharedProblem, network: Network, wide: dict[int, int]) -> list[Solver[SharedProblem]]:
    """Slopes suit many weak causes, and only loosen a few strong ones. Naming the strongest suits many findings."""
    problem, parameters = shared.problem, shared.settings.parameters
    loosest = cache(partial(loosest_relaxation, network, problem, list(wide)))
    flat_work = parameters.flat_rounds * COSTS.relaxed_table * len(shared.reduced.scopes)
    solvers: list[Solver[SharedProblem]] = [Tightening(shared, loosest)]
    if not wide.keys().isdisjoint([*problem.findings.states, *problem.question.outer]):
        solvers.append(sloped := SlopedTightening(shared, loosest))
        sloped.head_start = -flat_work
    if len(wide) > 1 and wide.keys() <= problem.findings.states.keys():
        solvers.append(strongest := StrongestCauses(shared, loosest))
        strongest.head_start = parameters.strongest_head_start * len(wide) ** 2
    if leaves := many_leaves(network, problem, parameters):
        solvers.append(LeavesLast(shared, network, leaves))
    if max(wide.values()) > parameters.widest_plain_noisy_max:
        for solver in solvers:
            most = parameters.most_head_start * solver.budget.limit
            solver.head_start += max(parameters.relaxation_head_start, min(flat_work, most))
    return solvers


def first_problem(network: Network, problem: Problem, settings: Settings) -> Problem:
    """The problem whose plan a forecast describes: the loosest relaxation, unless plain elimination is quick."""
    parameters, wide = settings.parameters, relaxed_tables(problem, settings, network)
    if not wide:
        return problem
    if max(wide.values()) <= parameters.widest_plain_noisy_max:
        quick = settings.within(limit=min(parameters.relaxation_head_start, settings.budget.limit))
        if isinstance(planned(problem, quick), Plan):
            return problem
    if leaves := many_leaves(network, problem, parameters):
        return first_problem(network, without_leaves(problem, leaves, 1), settings)
    return loosest_relaxation(network, problem, list(wide)).problem()[0]
