"""Regrouping the steps of a tree, so that small tables are multiplied first and runs of buckets become one step."""

from __future__ import annotations

from itertools import count
from math import inf

from bucketwise._native.planning import Tree
from bucketwise.engine.budget import Effort
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Settings

MOST_UNFUSED = 16  # entries; steps on such tables are all overhead, however they are grouped
GREEDY_SWEEPS = 12
FUSING_SHARE = 0.25  # of the effort for a tree, spent on regrouping it before slices are chosen
ANNEALING_SHARE = 0.15  # of the run that annealing is to shorten
LEAST_ANNEALED_SECONDS = 0.01  # of a run that gets any annealing
FIRST_SWEEPS = 100
FIRST_VISITS = 8  # a guess at the work for each step in a sweep, until a round has counted it
LONGEST_ROUND_SECONDS = 0.3  # after a round this long, later ones try other seeds and not more sweeps
TEMPERATURE = 0.15
FOCUS = 1e-7  # a step with less than this share of the time is left alone


def fused(tree: Tree, settings: Settings, effort: Effort, passes: float = 1, cap: float = inf) -> Tree:
    """The tree regrouped, for a share of `passes` times its run time and within `effort`.

    Tables over `cap` entries are avoided.
    """
    if tree.largest <= min(cap, MOST_UNFUSED):
        return tree
    effort.spend(tree.rotate(GREEDY_SWEEPS, cap=cap) * COSTS.rotation_visit)
    if settings.order is not None or not LEAST_ANNEALED_SECONDS < tree.seconds * passes < 100 * settings.time_limit:
        return tree
    spent, sweeps, next_round = 0.0, FIRST_SWEEPS, FIRST_SWEEPS * len(tree) * FIRST_VISITS * COSTS.rotation_visit
    for seed in count():
        if next_round > min(ANNEALING_SHARE * tree.seconds * passes - spent, effort.left, settings.seconds_left / 10):
            break
        rival = tree.copy()
        next_round = rival.rotate(sweeps, TEMPERATURE, FOCUS, cap, seed) * COSTS.rotation_visit
        spent += next_round
        effort.spend(next_round)
        if rival.seconds < tree.seconds and rival.largest <= max(cap, tree.largest):
            tree = rival
        if next_round < LONGEST_ROUND_SECONDS:
            sweeps, next_round = sweeps * 2, next_round * 2
    return tree
