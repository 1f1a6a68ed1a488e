"""Influence diagrams: chance variables, decisions and additive utilities, with perfect recall or limited memory."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, TypeAlias, overload

import numpy as np

from bucketwise.algebra.factors import Factor, union
from bucketwise.algebra.names import listing, matches, suggestion
from bucketwise.algebra.variables import Name, Names, Variable, names_of
from bucketwise.caching import cached_property
from bucketwise.errors import ModelError, QueryError
from bucketwise.models.base import Model, scopes_of
from bucketwise.models.chains import beside_rules, distinct, factor_graph_of
from bucketwise.models.editing import Directed, over
from bucketwise.models.factor_graph import FactorGraph
from bucketwise.models.timing import open_order, open_pair
from bucketwise.models.unrolling import LazilyUnrolled
from bucketwise.models.validation import as_floats, conditionals, first, states_text, topological

if TYPE_CHECKING:
    from bucketwise.models.networks import BayesianNetwork

Recall: TypeAlias = Literal["perfect", "limited", "unstated"]


@dataclass(frozen=True)
class Decision:
    """A choice in an `InfluenceDiagram`, and the arcs into it.

    Attributes:
        variable: Its states are the options.
        observes: The names of what it sees. With perfect recall, what earlier decisions know need not be listed.
    """

    variable: Variable
    observes: tuple[str, ...]

    @property
    def name(self) -> str:
        """That of its variable."""
        return self.variable.name


@dataclass(frozen=True)
class Utility:
    """One term of an `InfluenceDiagram`'s total utility.

    Attributes:
        name: It must differ from every variable's.
        factor: The utility of each combination of its parents' states.
    """

    name: str
    factor: Factor
    # For a term too small for doubles, such as a reward far in a discounted future: (table, power of two) in full.
    scaled: tuple[Factor, int] | None = field(default=None, repr=False, compare=False)
    # In an unrolled process, the last decision before the term's step. It tells a solver where the term belongs.
    after: str | None = field(default=None, repr=False, compare=False)


class Utilities(tuple[Utility, ...]):
    """A diagram's utility terms in their order. Indexing by a term's name gives its table.

    >>> from bucketwise import example
    >>> example("oil-wildcatter").utilities["TestCost"].to_dict()
    {'no': 0.0, 'yes': -10.0}
    """

    @overload
    def __getitem__(self, key: SupportsIndex, /) -> Utility: ...
    @overload
    def __getitem__(self, key: slice, /) -> tuple[Utility, ...]: ...
    @overload
    def __getitem__(self, key: str, /) -> Factor: ...
    def __getitem__(self, key: Any, /) -> Any:
        return self[self.position(key)].factor if isinstance(key, str) else super().__getitem__(key)

    def __contains__(self, key: object) -> bool:
        return key in self._positions if isinstance(key, str) else super().__contains__(key)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {term.name: position for position, term in enumerate(self)}

    @property
    def names(self) -> tuple[str, ...]:
        """Of the terms, in their order."""
        return tuple(self._positions)

    def position(self, name: str) -> int:
        """The number of a term, whose name is matched as those of variables are."""
        found = [self._positions[name]] if name in self._positions else matches(name, self.names)
        if len(found) != 1:
            hint = suggestion(name, self.names) or (f" Its utilities are {listing(self.names)}." if self else "")
            raise QueryError(f"the diagram has no utility {name!r}.{hint}")
        return found[0]


@dataclass(frozen=True, init=False, repr=False)
class InfluenceDiagram(LazilyUnrolled, Directed):
    """A decision problem. `variables` holds the chance variables and the decisions; utilities are not variables.

    Args:
        chance: A table with axes `(*parents, child)` for each chance variable. A rule stays a rule.
        decisions: Maps each decision's `Variable` to what it observes.
        utilities: Maps names to tables, which add up to the total utility.
        order: Decisions, first taken first, where the arcs leave their order open. It is kept as an arc from each of
            them to the next.
        variables: Fixes the order of the variables: by default chance, then decisions.
        name: The diagram's name in files.
        recall: With "perfect", a decision also knows the earlier decisions and all that they knew. With "limited", it
            sees only its own arcs, and the decisions need no order (a LIMID). With "unstated", a query is answered
            only where both readings give the same policies.

    Raises:
        ModelError: A row does not sum to 1, a utility is not finite, a parent is unknown, or the arcs form a cycle.

    >>> weather, forecast = Variable("Weather", ["dry", "wet"]), Variable("Forecast", ["sun", "rain"])
    >>> umbrella = Variable("Umbrella", ["leave", "take"])
    >>> walk = InfluenceDiagram(
    ...     chance=[Factor([weather], [0.7, 0.3]), Factor([weather, forecast], [[0.8, 0.2], [0.1, 0.9]])],
    ...     decisions={umbrella: [forecast]},
    ...     utilities={"Comfort": Factor([weather, umbrella], [[100, 80], [-20, 70]])},
    ... )
    >>> walk.blocks
    (('Forecast',), ('Umbrella',), ('Weather',))
    """

    factors: tuple[Factor, ...]  # the chance variables' tables, in the order of `variables`
    decisions: tuple[Decision, ...]  # in the order of `variables`; `decision_order` has the order in time
    utilities: Utilities
    name: str = field(compare=False)
    recall: Recall = "perfect"

    def __init__(
        self,
        chance: Iterable[Factor] = (),
        decisions: Mapping[Variable, Names] | Iterable[Decision] = (),
        utilities: Mapping[str, Factor] | Iterable[Utility] = (),
        order: Names = (),
        variables: Iterable[Variable] = (),
        name: str = "",
        recall: Recall = "perfect",
    ) -> None:
        tables = beside_rules(conditionals, chance)
        choices = checked_decisions(decisions)
        terms = checked_utilities(utilities)
        own = [*(table.variables[-1] for table in tables), *(choice.variable for choice in choices)]
        self._set(variables=tuple(own))
        _check_references(self, tables, choices, terms)
        parents = {table.variables[-1].name: table.names[:-1] for table in tables}
        topological(parents | {choice.name: choice.observes for choice in choices})
        if sequence := [self.names[number] for number in self.indices(order)]:
            choices = _in_sequence(choices, sequence, parents)
        arranged = union([variables, own])
        if len(arranged) > len(own):
            extra = next(variable.name for variable in arranged if variable.name not in self.positions)
            raise ModelError(f"{extra} has no table and is not a decision", variable=extra)
        rank = {variable.name: position for position, variable in enumerate(arranged)}
        self.__dict__.clear()
        self._set(
            variables=arranged,
            factors=tuple(sorted(tables, key=lambda table: rank[table.variables[-1].name])),
            decisions=tuple(sorted(choices, key=lambda choice: rank[choice.name])),
            utilities=terms,
            name=name,
            recall=_recall(recall),
        )

    def with_order(self, order: Names) -> InfluenceDiagram:
        """The same diagram with these decisions taken in this order. Each of them observes the one before."""
        return self._replaced(order=order)

    def with_recall(self, recall: Recall) -> InfluenceDiagram:
        """The same diagram with "perfect" or "limited" recall.

        >>> from bucketwise import example
        >>> example("oil-wildcatter").with_recall("limited").information("Drill")
        ('Result',)
        """
        return self if _recall(recall) == self.recall else self._replaced(recall=recall)

    def with_utility(self, name: str, table: Factor) -> InfluenceDiagram:
        """The diagram with this table as the utility `name`, which is added if it is new.

        Raises:
            QueryError: The table has a variable that the diagram lacks.
            ModelError: An entry is not finite, or a variable has other states than in the diagram.

        >>> from bucketwise import example, meu
        >>> oil = example("oil-wildcatter")
        >>> round(meu(oil.with_utility("TestCost", Factor(oil.variable("Test"), [0, -5]))).value, 9)
        27.5
        """
        own = tuple(map(self.variable, as_floats(table).variables))
        if all(a.positions.keys() == b.positions.keys() for a, b in zip(own, table.variables, strict=True)):
            table = over(table, own)
        terms = {term.name: term for term in self.utilities} | {name: Utility(name, table)}
        return self._replaced(utilities=terms.values())

    def following(self, policies: Mapping[Any, Any]) -> BayesianNetwork:
        """The Bayesian network in which each decision is a chance variable that follows its policy.

        Args:
            policies: For each decision: an option; a list of rules `{"when": {variable: state}, "choose": option}`, of
                which the first that matches decides; a `Factor` with axes `(*observed, decision)`, which may
                randomise; or a `Policy` from `meu`.

        Raises:
            QueryError: A decision has no policy, or a policy looks at something that its decision does not know.

        >>> from bucketwise import example, meu, posterior
        >>> oil = example("oil-wildcatter")
        >>> round(posterior(oil.following(meu(oil).policies), "Drill")["yes"], 9)
        0.59
        """
        from bucketwise.models.strategies import network_following

        return network_following(self, policies)

    def _replaced(self, **changes: Any) -> InfluenceDiagram:
        parts: dict[str, Any] = {"chance": self.factors, "decisions": self.decisions, "utilities": self.utilities}
        parts |= {"variables": self.variables, "name": self.name, "recall": self.recall}
        return InfluenceDiagram(**parts | changes).with_annotations_of(self)

    def _rebuilt(self, tables: Mapping[str, Factor], removed: Collection[str]) -> InfluenceDiagram:
        """A decision that gets a table, as by `do`, becomes a chance variable."""
        factors = {table.variables[-1].name: table for table in self.factors} | dict(tables)
        variables = {v.name: v for v in self.variables} | {name: table.variables[-1] for name, table in tables.items()}

        def fitted(term: Utility) -> Utility:
            scope = tuple(variables[name] for name in term.factor.names)
            return term if scope == term.factor.variables else Utility(term.name, over(term.factor, scope))

        return self._replaced(
            chance=[table for name, table in factors.items() if name not in removed],
            decisions=self.decisions_without({*tables, *removed}, removed),
            utilities=[fitted(term) for term in self.utilities if term.name not in removed],
            variables=[variable for name, variable in variables.items() if name not in removed],
        )

    def decisions_without(self, gone: Collection[str], unseen: Collection[str] = ()) -> list[Decision]:
        """The other decisions, with the arcs that keep what they know and their order. None observes `unseen`."""
        others = [decision for decision in self.decisions if decision.name not in gone]
        if self.recall != "perfect" or self._in_time[1] is not None:
            return others
        kept, inherited = [], list[str]()
        for name in self.decision_order:
            observes = self.parents(name)
            if name in gone:
                inherited += [each for each in (*observes, name) if each not in unseen]
                continue
            kept.append(Decision(self.variable(name), tuple(dict.fromkeys([*observes, *inherited]))))
            inherited = [name]
        return kept

    @cached_property
    def memo(self) -> dict[str, Any]:
        """What queries have derived from this diagram. Nothing in it may refer to it, and it is not pickled."""
        return {}

    @cached_property
    def _nodes(self) -> dict[str, Factor | Decision]:
        return {table.variables[-1].name: table for table in self.factors} | {d.name: d for d in self.decisions}

    def is_decision(self, variable: Name) -> bool:
        """Whether a variable is a decision, and not a chance variable."""
        return isinstance(self._nodes[self.variable(variable).name], Decision)

    def table(self, variable: Name) -> Factor:
        """P(variable | its parents), or the table of the utility with this name."""
        if isinstance(variable, str) and variable not in self.positions and variable in self.utilities.names:
            return self.utilities[variable]
        node = self._nodes[self.variable(variable).name]
        if isinstance(node, Decision):
            raise QueryError(f"{node.name} is a decision, and has no table")
        return node

    def parents(self, variable: Name) -> tuple[str, ...]:
        """The arcs into a chance variable or a decision."""
        return _parents(self._nodes[self.variable(variable).name])

    @cached_property
    def causal_order(self) -> tuple[str, ...]:
        """Every variable, with parents before their children."""
        return tuple(topological({name: _parents(node) for name, node in self._nodes.items()}))

    @cached_property
    def _in_time(self) -> tuple[tuple[str, ...], str | None]:
        """The decisions for as long as a path leads from each to the next, and the one at which that fails."""
        order: list[str] = []
        # For each variable, how many of the decisions so far come before it along some path, or are it.
        known: dict[str, int] = {}
        for name in self.causal_order:
            node = self._nodes[name]
            known[name] = max([known[parent] for parent in _parents(node)], default=0)
            if isinstance(node, Decision):
                if known[name] < len(order):
                    return tuple(order), name
                order.append(name)
                known[name] = len(order)
        return tuple(order), None

    @cached_property
    def decision_order(self) -> tuple[str, ...]:
        """The decisions, first taken first.

        With limited recall, or where the order cannot matter, this is one of the orders that the arcs allow. Otherwise
        an error names two decisions if no path leads from one to the other.
        """
        if self.has_open_order and (pair := open_pair(self)):
            raise open_order(*pair)
        return tuple(name for name in self.causal_order if isinstance(self._nodes[name], Decision))

    @property
    def has_open_order(self) -> bool:
        """Whether decisions remember each other, and yet the arcs allow them more than one order."""
        return self.recall != "limited" and self._in_time[1] is not None

    def require_order(self) -> None:
        """For a question whose meaning rests on the order of the decisions."""
        order, unordered = self._in_time
        if self.has_open_order and unordered is not None:
            raise open_order(order[-1], unordered)

    @cached_property
    def blocks(self) -> tuple[tuple[str, ...], ...]:
        """Every variable, in the order of time: what is seen first, the first decision, what is seen next, and so on.

        Blocks at odd positions hold one decision. Those at even positions hold chance variables and may be empty. The
        last holds those that no decision observes. Elimination takes the blocks in reverse.
        """
        unseen = dict.fromkeys(table.variables[-1].name for table in self.factors)
        blocks: list[tuple[str, ...]] = []
        for decision in self.decision_order:
            blocks += [tuple(name for name in _parents(self._nodes[decision]) if name in unseen), (decision,)]
            for name in blocks[-2]:
                del unseen[name]
        return (*blocks, tuple(unseen))

    @cached_property
    def stages(self) -> dict[str, int]:
        """The position in `blocks` of each variable. With perfect recall, a decision knows all of lower stages."""
        return {name: stage for stage, block in enumerate(self.blocks) for name in block}

    def information(self, decision: Name) -> tuple[str, ...]:
        """All that is known when a decision is taken: its arcs, and with perfect recall what it remembers."""
        name = self.variable(decision).name
        if not self.is_decision(name):
            raise QueryError(f"{name} is a chance variable, not a decision")
        if self.recall == "limited":
            return self.parents(name)
        return tuple(itertools.chain.from_iterable(self.blocks[: self.stages[name]]))

    def forgotten(self) -> tuple[str, str] | None:
        """A decision, and something that is no arc into it but would matter to it under perfect recall, if any."""
        from bucketwise.models.relevance import Arcs

        found = Arcs.of(self).forgotten(self.indices(self.decision_order), self.indices(self.causal_order))
        return found and (self.names[found[0]], self.names[found[1]])

    @cached_property
    def factor_graph(self) -> FactorGraph:
        """The chance tables by number: function i is `factors[i]`. Decisions have a size and no table."""
        sizes = [each.size for each in self.variables]
        return factor_graph_of(sizes, scopes_of(self, self.factors), self.factors, directed=True)

    def __repr__(self) -> str:
        recall = "" if self.recall == "perfect" else f", with {self.recall} recall"
        chance, decisions, count = len(self.factors), len(self.decisions), len(self.utilities)
        return (
            f"<InfluenceDiagram of {chance:,} chance variable{'s' * (chance != 1)}, "
            f"{decisions:,} decision{'s' * (decisions != 1)} and "
            f"{count:,} {'utility' if count == 1 else 'utilities'}{recall}>"
        )


def _parents(node: Factor | Decision) -> tuple[str, ...]:
    return node.observes if isinstance(node, Decision) else node.names[:-1]


def _recall(recall: Recall) -> Recall:
    if recall not in ("perfect", "limited", "unstated"):
        raise ModelError(f"the recall of a diagram is 'perfect' or 'limited', not {recall!r}")
    return recall


def checked_decisions(given: Mapping[Variable, Names] | Iterable[Decision]) -> list[Decision]:
    choices = [Decision(*item) for item in given.items()] if isinstance(given, Mapping) else list(given)
    if not all(isinstance(choice, Decision) and isinstance(choice.variable, Variable) for choice in choices):
        raise ModelError("decisions must map each decision's Variable to what it observes, as in {drill: [result]}")
    return [Decision(choice.variable, tuple(dict.fromkeys(names_of(choice.observes)))) for choice in choices]


def checked_utilities(given: Mapping[str, Factor] | Iterable[Utility]) -> Utilities:
    terms = [Utility(*item) for item in given.items()] if isinstance(given, Mapping) else list(given)
    if not all(isinstance(term, Utility) for term in terms):
        raise ModelError("utilities must map each utility's name to its Factor, as in {'Cost': Factor(...)}")
    terms = [Utility(str(term.name), as_floats(term.factor), term.scaled, term.after) for term in terms]
    if np.isfinite(np.concatenate([np.empty(0), *distinct(term.factor.values for term in terms)], axis=None)).all():
        return Utilities(terms)
    for term in terms:
        if not (finite := np.isfinite(term.factor.values)).all():
            at = first(~finite)
            where = f" at {states_text(term.factor.variables, at)}" if at else ""
            raise ModelError(
                f"the utility {term.name} is {term.factor.values[at]:g}{where}; a utility must be a finite number",
                variable=term.name,
                row=at,
            )
    return Utilities(terms)


def childless(utility: str, child: str) -> ModelError:
    return ModelError(f"the utility {utility} is a parent of {child}; a utility cannot have children", variable=child)


def _check_references(
    model: Model, tables: Iterable[Factor], choices: Iterable[Decision], terms: Iterable[Utility]
) -> None:
    """Names are unique, and every arc starts at a chance variable or a decision."""
    utilities: set[str] = set()
    for term in terms:
        if term.name in utilities or term.name in model.positions:
            raise ModelError(f"two nodes are named {term.name}", variable=term.name)
        utilities.add(term.name)
    arcs = itertools.chain(
        ((table.variables[-1].name, table.names) for table in tables),
        ((choice.name, choice.observes) for choice in choices),
        ((term.name, term.factor.names) for term in terms),
    )
    for child, parents in arcs:
        for parent in parents:
            if parent in utilities:
                raise childless(parent, child)
            if parent not in model.positions:
                hint = suggestion(parent, model.names)
                raise ModelError(
                    f"{parent} is a parent of {child} but has no table and is not a decision.{hint}", variable=child
                )
    union([model.variables, *(table.variables for table in tables), *(term.factor.variables for term in terms)])


def _in_sequence(
    choices: Iterable[Decision], sequence: list[str], parents: Mapping[str, tuple[str, ...]]
) -> list[Decision]:
    """The decisions with an arc from each one in `sequence` to the next."""
    found = {choice.name: choice for choice in choices}
    for name in sequence:
        if name not in found:
            raise ModelError(f"the order of the decisions lists {name}, which is a chance variable", variable=name)
    for earlier, later in itertools.pairwise(sequence):
        if earlier not in found[later].observes:
            found[later] = Decision(found[later].variable, (earlier, *found[later].observes))
    try:
        topological({**parents, **{name: choice.observes for name, choice in found.items()}})
    except ModelError as error:
        raise ModelError(f"the order of the decisions contradicts the diagram: with it, {error}") from None
    return list(found.values())
