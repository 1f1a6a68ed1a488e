"""Regrouping the steps of a tree, so that small tables are multiplied first and runs of buckets become one step."""

from __future__ import annotations

from itertools import count
from math import inf

from bucketwise._native.planning import Tree
from bucketwise.engine.budget import Budget
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Settings

MOST_UNFUSED = 16  # entries; steps on such tables are all overhead, however they are grouped
GREEDY_SWEEPS = 12
FIRST_SWEEPS = 100
FIRST_VISITS = 8  # a guess at the work for each step in a sweep, until a round has counted it
TEMPERATURE = 0.15
FOCUS = 1e-7  # a step with less than this share of the time is left alone


def fused(tree: Tree, settings: Settings, effort: Budget, passes: float = 1, most_entries: float = inf) -> Tree:
    """The tree regrouped, for a share of `passes` times its run time and within `effort`.

    Tables over `most_entries` entries are avoided.
    """
    if tree.largest <= min(most_entries, MOST_UNFUSED):
        return tree
    effort.spend(tree.rotate(GREEDY_SWEEPS, most_entries=most_entries) * COSTS.rotation_visit)
    parameters = settings.parameters
    if (
        settings.order is not None
        or not parameters.least_annealed < tree.seconds * passes < 100 * settings.budget.limit
    ):
        return tree
    spent, sweeps, next_round = 0.0, FIRST_SWEEPS, FIRST_SWEEPS * len(tree) * FIRST_VISITS * COSTS.rotation_visit
    for seed in count():
        if next_round > min(
            parameters.annealing_share * tree.seconds * passes - spent,
            effort.work_left,
            effort.limit / 10,
            effort.seconds_left / 10,
        ):
            break
        rival = tree.copy()
        next_round = rival.rotate(sweeps, TEMPERATURE, FOCUS, most_entries, seed) * COSTS.rotation_visit
        spent += next_round
        effort.spend(next_round)
        if rival.seconds < tree.seconds and rival.largest <= max(most_entries, tree.largest):
            tree = rival
        if next_round < parameters.longest_annealing_round:
            sweeps, next_round = sweeps * 2, next_round * 2
    return tree
