"""The bucket tree of a whole diagram, as the textbook draws it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Unpack

from bucketwise.algebra.factors import Factor
from bucketwise.algebra.variables import Variable
from bucketwise.decisions.expectations import plain_outputs
from bucketwise.decisions.lowering import every_message
from bucketwise.decisions.parts import PartedTree, textbook_tree
from bucketwise.decisions.problem import DecisionProblem
from bucketwise.engine.options import Options, Settings, resolve_options
from bucketwise.engine.planning.buckets import BucketTree
from bucketwise.engine.planning.forecast import Refusal, forecast
from bucketwise.engine.planning.orders import first_order
from bucketwise.errors import QueryError
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.evidence import Evidence
from bucketwise.queries.decisions.asking import build_problem


@dataclass(frozen=True, eq=False)
class DiagramBuckets:
    """The original functions are `diagram.factors`, the tables of `problem.findings`, and `diagram.utilities`.

    `decisions/parts.py` says what each message is. At the end, the utility parts among `tree.rest` add up to
    the maximum expected utility, and the probability parts multiply to the probability of the evidence.
    """

    diagram: InfluenceDiagram  # without the options that the evidence rules out
    problem: DecisionProblem  # its `decisions` are maximised, and every other bucket's variable is summed
    tree: BucketTree
    utilities: frozenset[int]  # the functions, original or message, that are utility parts

    def original(self, function: int) -> Factor:
        """An original function at the observed states. A row that cannot occur is filled in."""
        return Factor.wrap(tuple(map(self.variable, self.problem.scopes[function])), self.problem.table(function))

    def messages(self, settings: Settings) -> list[Factor] | None:
        """Each message, in the order of the tree, or None if a float cannot hold one of their numbers."""
        tree = self.tree
        program = every_message(self.problem, PartedTree(tree, self.utilities))
        if not (cost := forecast(program, tree.induced_width, settings)).fits:
            raise Refusal(cost).error(settings)
        if (tables := plain_outputs(self.problem, program, settings.threads)) is None:
            return None
        scopes = (tuple(map(self.variable, scope)) for scope in tree.scopes[tree.originals :])
        return list(map(Factor.wrap, scopes, tables))

    def variable(self, number: int) -> Variable:
        """Those beyond the diagram's own split a rule or a long constraint."""
        own = self.diagram.variables
        return own[number] if number < len(own) else Variable(f"#{number - len(own) + 1}", self.problem.sizes[number])


def require_bucket_order(diagram: InfluenceDiagram, problem: DecisionProblem) -> None:
    """Refuse a diagram whose buckets would be those of another problem, in which the decisions remember."""
    if diagram.recall == "limited" and (forgotten := problem.forgotten()):
        decision, variable = (diagram.names[number] for number in forgotten)
        raise QueryError(
            f"{decision} does not remember {variable}, so no order of buckets solves this diagram. "
            "meu solves it by policy updating; --recall perfect gives the buckets of the diagram that remembers."
        )


def diagram_buckets(diagram: InfluenceDiagram, evidence: Evidence = None, **options: Unpack[Options]) -> DiagramBuckets:
    """Elim-meu-id with one bucket for each variable. `meu` runs the part of it that each decision depends on.

    >>> from bucketwise import example
    >>> found = diagram_buckets(example("oil-wildcatter"))
    >>> for variable, _, sent in found.tree.buckets:
    ...     parts = ["utility" if message.number in found.utilities else "probability" for message in sent]
    ...     print(found.variable(variable).name, parts)
    Oil ['probability', 'utility']
    Drill ['utility']
    Result ['probability', 'utility']
    Test ['probability', 'utility']
    """
    restricted, problem = build_problem(diagram, evidence)
    require_bucket_order(diagram, problem)
    order = first_order(problem.graph(), problem.names, resolve_options(diagram, options))
    parted = textbook_tree(problem, order.order)
    return DiagramBuckets(restricted, problem, parted.tree, frozenset(parted.utilities))
