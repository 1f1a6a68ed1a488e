"""A model's best assignment by OR-Tools' CP-SAT, on two workers. Only its search is timed, and not this encoding."""

import math
import time

import numpy as np

import bucketwise as bw

MOST_ENTRIES = 300_000  # that cost anything; a larger model takes far longer to encode than to solve
SCALE = 10**7  # for costs that are not whole, as toulbar2's resolution


def costs_of(model):
    """Each table's scope and its costs, of which the least is 0."""
    graph, is_cost = model.factor_graph, isinstance(model, bw.CostNetwork)
    for scope, table in zip(graph.scopes, graph.tables, strict=True):
        with np.errstate(divide="ignore"):
            scores = table if is_cost else np.log10(table)
        yield scope, np.round((scores.max() - scores) * (1 if is_cost and model.is_whole else SCALE))


def solved(model, evidence, seconds):
    """The seconds to a proof and the states of the model's variables, or None."""
    from ortools.sat.python import cp_model

    tables = list(costs_of(model))
    if sum(np.count_nonzero(costs) for _, costs in tables) > MOST_ENTRIES:
        return None
    problem, prices = cp_model.CpModel(), []
    taken = []
    for size in model.factor_graph.sizes:
        first = problem.new_bool_var("")
        taken.append([first, ~first] if size == 2 else [first, *(problem.new_bool_var("") for _ in range(size - 1))])
        if size != 2:
            problem.add_exactly_one(taken[-1])
    for findings in evidence or ():
        for name, state in findings.items():
            problem.add_bool_or([taken[number := model.index(name)][model.variables[number].index(state)]])
    for scope, costs in tables:
        for states in np.argwhere(costs).tolist():
            cost, literals = costs[tuple(states)], [taken[v][state] for v, state in zip(scope, states, strict=True)]
            if cost == math.inf:
                problem.add_bool_or([~literal for literal in literals])
                continue
            paid = literals[0] if len(scope) == 1 else problem.new_bool_var("")
            if len(scope) > 1:
                problem.add_bool_or([paid, *(~literal for literal in literals)])
            prices.append(int(cost) * paid)
    problem.minimize(sum(prices))
    solver = cp_model.CpSolver()
    solver.parameters.num_workers, solver.parameters.max_time_in_seconds = 2, seconds
    start = time.perf_counter()
    if solver.solve(problem) != cp_model.OPTIMAL:
        return None
    took = time.perf_counter() - start
    return took, [[*map(solver.boolean_value, states)].index(True) for states in taken[: len(model.sizes)]]
