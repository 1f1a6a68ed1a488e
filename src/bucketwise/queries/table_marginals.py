"""The posterior over the scope of every table, from one backward pass."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from bucketwise.algebra.factors import Factor, unflattened
from bucketwise.engine.options import Options, resolve_options
from bucketwise.engine.problems.problem import Question
from bucketwise.models.evidence import Evidence, pieces
from bucketwise.models.networks import Network
from bucketwise.queries.common import answer_possible, build_problem, require_network
from bucketwise.queries.posterior import posterior


def table_marginals(model: Network, evidence: Evidence = None, **options: Unpack[Options]) -> list[Factor]:
    """P(a table's variables | evidence) for each of `model.factors`, in that order and with the same axes.

    Each entry is the derivative of log Z by the logarithm of that entry of the table. So these are the expected counts
    that fitting a random field needs. All cost about as much as `marginals`. A table that is kept as a rule takes a
    query of its own, whose answer has an entry for each combination of its variables.

    Raises:
        ImpossibleEvidence: The evidence has probability zero.
        QueryError: A name, a state or an option does not fit the model.
        TooLarge: The query does not fit the memory limit or the time limit.

    >>> from bucketwise import MarkovNetwork, Variable
    >>> a, b = Variable("A", 2), Variable("B", 2)
    >>> table_marginals(MarkovNetwork([Factor([a, b], [[3, 1], [1, 3]])]))[0]["0", "0"]
    0.375
    """
    require_network(model)
    graph, given, settings = model.factor_graph, pieces(evidence), resolve_options(model, options)
    plain = tuple(number for number in range(len(model.factors)) if number not in graph.rules)
    # Asking for its marginal keeps a variable's table from being pruned as barren.
    question = Question(marginals=range(len(model.names) if graph.children else 0), derivatives=plain)
    outcome = answer_possible(model, build_problem(model, given, question), settings.remaining(options))
    entries = np.concatenate([np.empty(0), *(graph.tables[number] for number in plain)], axis=None)
    flat = outcome.derivatives.times(entries).over(outcome.value) if plain else entries
    found = dict(zip(plain, unflattened(flat, (model.factors[number].values.shape for number in plain)), strict=True))
    return [
        Factor.wrap(table.variables, found[number])
        if number in found
        else posterior(model, table.names, given, **settings.remaining(options))
        for number, table in enumerate(model.factors)
    ]
