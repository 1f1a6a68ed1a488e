"""Questions about a directed model that its arcs alone answer."""

from __future__ import annotations

from collections.abc import Collection

from bucketwise.algebra.variables import Name, Names
from bucketwise.caching import cached_property
from bucketwise.errors import QueryError
from bucketwise.models.base import Model


class Arcs(Model):
    """A model whose variables have parents. Those of a decision are what it observes."""

    def parents(self, variable: Name) -> tuple[str, ...]:
        raise NotImplementedError

    @property
    def arcs(self) -> tuple[tuple[str, str], ...]:
        """Each arc as (parent, child), by child in the model's order. Those into utilities come last."""
        arcs = [(parent, name) for name in self.names for parent in self.parents(name)]
        return (*arcs, *((name, term.name) for term in getattr(self, "utilities", ()) for name in term.factor.names))

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        children: dict[str, list[str]] = {name: [] for name in self.node_names}
        for parent, child in self.arcs:
            children[parent].append(child)
        return children

    def children(self, variable: Name) -> tuple[str, ...]:
        """The names of the nodes that have this one as a parent, in the model's order. Utilities come last.

        Raises:
            QueryError: The model has no such variable.

        >>> from bucketwise import example
        >>> example("smoking").children("Cancer")
        ('XRay', 'Dyspnoea')
        """
        return tuple(self._children[self.annotations.name_of(variable)])

    def ancestors(self, variables: Names) -> tuple[str, ...]:
        """The names of the variables from which arcs lead to one variable or to any of several, in the model's order.

        >>> from bucketwise import example
        >>> example("smoking").ancestors("XRay")
        ('Smoking', 'Cancer')
        """
        found, stack = set[str](), [self.names[number] for number in self.indices(variables)]
        while stack:
            stack += (new := set(self.parents(stack.pop())) - found)
            found |= new
        return in_order(self, found)

    def markov_blanket(self, variable: Name) -> tuple[str, ...]:
        """A variable's parents, its children and their other parents, in the model's order.

        Given those, no other variable says anything about it.
        """
        name = self.variable(variable).name
        family = [name, *filter(self.positions.__contains__, self._children[name])]
        return in_order(self, {*family, *(parent for each in family for parent in self.parents(each))} - {name})

    def independent(self, one: Names, other: Names, given: Names = ()) -> bool:
        """Whether two variables, or sets of them, are d-separated by those `given` (Shachter's Bayes ball).

        They are then independent whatever the tables hold. If they are not, particular tables can still make them so.
        In a diagram, each decision is taken to depend on its arcs alone.

        Raises:
            QueryError: A variable is unknown, or is in two of the sets.

        >>> from bucketwise import example
        >>> [example("smoking").independent("Cancer", "Bronchitis", given) for given in ([], ["Smoking"])]
        [False, True]
        """
        sources, targets, observed = separate_sets(self, one, other, given)
        stack, seen = [(name, True) for name in sources], set[tuple[str, bool]]()
        while stack:
            name, from_child = visit = stack.pop()
            if name in targets:
                return False
            if visit in seen or name not in self.positions:
                continue
            seen.add(visit)
            if from_child != (name in observed):
                stack += [(parent, True) for parent in self.parents(name)]
            if name not in observed:
                stack += [(child, False) for child in self._children[name]]
        return True


def in_order(model: Model, names: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted(names, key=model.positions.__getitem__))


def separate_sets(model: Model, *sets: Names) -> list[set[str]]:
    found = [{model.names[number] for number in model.indices(each)} for each in sets]
    for at, names in enumerate(found):
        for twice in in_order(model, names & set().union(*found[:at])):
            raise QueryError(f"{twice} is on two sides of the question; name it once")
    return found
