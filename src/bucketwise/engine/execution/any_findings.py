"""One plan for all findings, where that runs in less time than it takes to make a plan for some.

The plan observes nothing, and each run puts zeros into the tables where they differ from the findings. Whether a query
goes this way does not depend on earlier queries, so the same query always gives the same bits.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import accumulate
from operator import itemgetter

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.native import NativeExecutor
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.execution.reading import value_of
from bucketwise.engine.options import Settings, default_settings
from bucketwise.engine.parameters import DEFAULTS
from bucketwise.engine.planning import planner
from bucketwise.engine.planning.cache import Cache
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.engine.problems.reduced import select
from bucketwise.models.evidence import Findings
from bucketwise.models.factor_graph import FactorGraph

# The fields of a question that such a plan reads. All others must be at their defaults.
_READ = "outer", "keep", "marginals", "best", "weighs"
_OTHERS = itemgetter(*(at for at, name in enumerate(Question._fields) if name not in _READ))
_PLAIN = _OTHERS(Question())


class Standing:
    """A plan for all marginals or for the best assignment, with the arenas that wait for its next run."""

    def __init__(self, plan: Plan) -> None:
        sizes = [plan.reduced.sizes[variable] for variable in plan.marginals]
        self.program, self.peak_bytes, self.idle = plan.program, plan.forecast.peak_bytes, list[NativeExecutor]()
        self.owners, self.places = np.repeat(np.arange(len(sizes)), sizes), np.arange(sum(sizes), dtype=np.int64)
        self.spans = [slice(end - size, end) for size, end in zip(sizes, accumulate(sizes), strict=True)]

    def _run(self, graph: FactorGraph, states: dict[int, int], wanted: int) -> NativeExecutor:
        """The caller makes the executor idle again."""
        try:
            executor = self.idle.pop()
        except IndexError:
            executor = NativeExecutor(self.program, 1)
        executor.run(graph, (), states, None, False, None, None, True, wanted)
        return executor

    def posterior(self, graph: FactorGraph, states: dict[int, int], variable: int) -> Table | None:
        """None if the states are impossible."""
        executor, table = self._run(graph, states, 1 + variable), np.empty(size := graph.sizes[variable])
        executor.results.distributions(1 + variable, 2 + variable, table, self.places[:size])
        is_possible = value_of(executor.results).mantissa
        self.idle.append(executor)
        return table if is_possible else None

    def outcome(self, problem: Problem) -> Outcome:
        graph, findings, question, _ = problem
        wanted = -1 if question.marginals or question.best else 1 + question.keep[0] if question.keep else 0
        executor = self._run(graph, findings.states, wanted)
        outcome = Outcome(value_of(results := executor.results))
        if question.keep:
            outcome.table = np.empty(size := graph.sizes[wanted - 1])
            results.distributions(wanted, wanted + 1, outcome.table, self.places[:size])
        elif question.marginals and outcome.value:
            results.distributions(1, 1 + len(self.spans), every := np.empty(len(self.places)), self.places)
            if question.marginals == range(len(self.spans)):
                is_open = np.ones(len(self.spans), bool)
                is_open.put(list(findings.states), False)
                outcome.marginals = every[is_open.take(self.owners)]
            else:
                asked = (every[self.spans[v]] for v in question.marginals if v not in findings.states)
                outcome.marginals = np.concatenate([every[:0], *asked])
        elif question.best and outcome.value:
            outcome.assignments, outcome.gaps = results.best(1)
        self.idle.append(executor)
        return outcome


standing: Cache[Standing | bool] = Cache()


def without_planning(problem: Problem, settings: Settings) -> Outcome | None:
    """The value, one posterior, marginals or the best assignment, given some states. None where that is not cheap."""
    graph, findings, question, _ = problem
    if settings.order is not None or settings.parameters is not DEFAULTS or settings.progress or settings.client:
        return None  # these ask for a particular way
    is_best = question.best == 1 and len(question.outer) == len(graph.sizes)
    if _OTHERS(question) != _PLAIN or ((question.best or question.outer) and not is_best):
        return None
    if len(question.keep) + bool(question.marginals) + is_best > 1:
        return None
    plan = settings.budget.limit > DEFAULTS.direct_sum and standing_plan(graph, findings, is_best)
    return plan.outcome(problem) if plan and plan.peak_bytes <= settings.budget.memory else None


def standing_plan(graph: FactorGraph, findings: Findings, is_best: bool = False) -> Standing | None:
    """There is none for a table with an empty row, which would not sum to 1 where it is barren."""
    if not findings.states or findings.scopes or len(graph.scopes) > DEFAULTS.any_findings_tables:
        return None
    if (found := graph.memo.get(key := ("standing", is_best))) is None:
        if (found := standing.find(graph.structure, is_best)) is None:
            standing.keep(graph.structure, is_best, found := _planned(graph, is_best) or False, len(graph.scopes))
        found = graph.memo[key] = not graph.sources.with_empty_rows() and found
    return found if isinstance(found, Standing) else None


def _planned(graph: FactorGraph, is_best: bool) -> Standing | None:
    every, entries = range(len(graph.sizes)), sum(table.size for table in graph.tables)
    if 1 in graph.sizes or entries * COSTS.entry > DEFAULTS.any_findings:
        return None
    question = Question(outer=every, best=1) if is_best else Question(marginals=every)
    whole, settings = Problem(graph, Findings(len(every)), question), replace(default_settings(), threads=1)
    draft = planner.ordered(whole, reduced := select(whole), settings)
    if reduced.added or draft.order.work * COSTS.entry > DEFAULTS.any_findings:
        return None
    plan = planner.compile_plan(question, reduced, draft.order, settings)
    if not isinstance(plan, Plan) or sum(plan.program.cost(False)[1:]) > DEFAULTS.any_findings:
        return None
    return Standing(plan)
