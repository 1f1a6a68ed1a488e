"""The weighted constraint problems of toulbar2."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from bucketwise.algebra.factors import MAX_AXES, Factor, Table, align
from bucketwise.algebra.names import listing
from bucketwise.algebra.variables import MAX_STATES, Variable
from bucketwise.errors import ModelError
from bucketwise.formats.numbers import WORD, Numbers, blanked
from bucketwise.formats.source import Source, shown
from bucketwise.models.automata import Automaton, link_entries, listed
from bucketwise.models.base import Model
from bucketwise.models.costs import CostNetwork

COMMENT = re.compile(r"(?<![^\r\n])[ \t]*+#[^\r\n]*")
# A word that a double may not hold as it stands: a keyword, or a number of many digits.
UNUSUAL = re.compile(r"(?<!\S)(?![-+]?[0-9]{1,15}(?!\S))\S+")
LONG = re.compile(r"[0-9]{16,200}")
EXACT = 1 << 53
MEASURES = ("var", "dec", "decbi")  # of an all-different: `var` charges for each repeat, and the others for each pair

Scope = tuple[Variable, ...]


def read(source: Source) -> Model:
    return Reader(source).network()


class Reader:
    def __init__(self, source: Source) -> None:
        text = blanked(COMMENT, source.text) if "#" in source.text else source.text
        if not (name := WORD.search(text)):
            raise source.error("the file holds only comments")
        self.source, self.name, text = source, name[0], text[name.end() :]
        self.words: dict[int, str] = {}  # the unusual ones, by position; the stream has NaN for each
        position = start = 0
        for word in UNUSUAL.finditer(text):
            position += len(text[start : word.start()].split())
            self.words[position], start = word[0], word.start()
        self.stream = Numbers(source, UNUSUAL.sub("nan", text) if self.words else text, name.end())
        self.stream.text = text
        self.bound = self.implied = 0
        self.stored: list[Factor] = []

    def network(self) -> CostNetwork:
        count = self.integer("the number of variables")
        self.integer("the largest domain size")
        functions = self.integer("the number of cost functions")
        self.bound = self.cost("the upper bound")
        sizes = [abs(self.integer("a domain size", -MAX_STATES, MAX_STATES)) or self.empty() for _ in range(count)]
        self.source.check_states(sum(sizes), self.stream.place(4))
        variables = [Variable(number, size) for number, size in enumerate(sizes)]
        factors = [factor for _ in range(functions) for factor in self.function(variables)]
        self.stream.finish("the last cost function")
        return CostNetwork(factors, variables, upper_bound=self.bound, name=self.name)

    def empty(self) -> int:
        raise self.stream.error("a domain size is 0; a variable needs at least one value")

    def integer(self, what: str, low: int = 0, high: int = EXACT) -> int:
        if (word := self.words.get(self.stream.position)) is not None:
            raise self.stream.error(f"expected {what} and found {shown(word)}", self.stream.position)
        return self.stream.integer(what, low, high)

    def cost(self, what: str, low: int = 0) -> int:
        if LONG.fullmatch(word := self.words.get(self.stream.position, "")):
            self.stream.position += 1
            return int(word)
        return self.integer(what, low)

    def keyword(self, what: str, known: Sequence[str]) -> str:
        position = self.stream.position
        number = self.stream.take(1, what)[0]
        word = self.words.get(position, f"{number:.15g}")
        if word.lower() not in known:
            raise self.stream.error(f"{shown(word)} is not {what} that is supported; those are {listing(known)}")
        return word.lower()

    def function(self, variables: Sequence[Variable]) -> list[Factor]:
        arity = self.integer("the arity of a cost function", -len(variables), len(variables))
        members = [self.integer("a variable of a scope", 0, len(variables) - 1) for _ in range(abs(arity))]
        if len(set(members)) < len(members):
            raise self.stream.error("this scope lists a variable twice")
        scope = tuple([variables[member] for member in members])
        default = self.cost("a default cost", -1)
        if default == -1:
            if arity < 0:
                raise self.stream.error("only a function that lists its tuples can be shared")
            return KEYWORDS[self.keyword("a keyword", list(KEYWORDS))](self, scope)
        count = self.integer("the number of tuples", -len(self.stored))
        factor = self.tuples(scope, count, default) if count >= 0 else self.reused(scope, -count)
        if arity < 0:
            self.stored.append(factor)
        return [factor]

    def tuples(self, scope: Scope, count: int, default: int) -> Factor:
        stream, start, width = self.stream, self.stream.position, len(scope) + 1
        block = stream.take(count * width, "the rest of a cost function's tuples").reshape(count, width)
        valid = (block >= 0) & (block < [*(variable.size for variable in scope), EXACT])
        costs = block[:, -1]
        if not valid.all():
            costs = costs.astype(object)
            for row, column in np.argwhere(~valid).tolist():
                stream.position = start + row * width + column
                if column < len(scope):
                    self.integer(f"a value of variable {scope[column].name}", 0, scope[column].size - 1)
                costs[row] = self.cost("a cost")
            stream.position = start + block.size
        rows = block[:, :-1].astype(np.intp)
        entries = self.capped(np.append(costs, np.array(default, dtype=float if default < EXACT else object)))
        try:
            factor = listed(scope, rows, entries[:-1], entries[-1])
        except ModelError as error:
            raise stream.error(error, start - 1) from None
        held = link_entries(factor.moves) if isinstance(factor, Automaton) else factor.values.size
        self.imply(held - count, start - 1)
        found = factor.at(rows.T) if isinstance(factor, Automaton) else factor.values[tuple(rows.T)]
        if (differs := found != entries[:-1]).any():
            raise stream.error("this tuple is listed again with another cost", start + int(differs.argmax()) * width)
        return factor

    def reused(self, scope: Scope, number: int) -> Factor:
        stored = self.stored[number - 1]
        if [variable.size for variable in scope] != [variable.size for variable in stored.variables]:
            raise self.stream.error(f"shared table {number} has other domain sizes than this scope")
        if isinstance(stored, Automaton):
            self.imply(link_entries(stored.moves))
            return Automaton(scope, stored.moves)
        return Factor.wrap(scope, stored.values)

    def imply(self, entries: int, position: int | None = None) -> None:
        self.implied += entries
        try:
            self.source.check_implied(self.implied, "this cost function")
        except ModelError:
            place = self.stream.place(self.stream.position - 1 if position is None else position)
            self.source.check_implied(self.implied, "this cost function", place)

    def capped(self, costs: Table) -> Table:
        """Infinity for each cost at or above the bound, in doubles unless those would round."""
        costs = np.where(costs >= (self.bound if costs.dtype == object else min(self.bound, EXACT)), math.inf, costs)
        rounds = costs.dtype == object and ((costs >= EXACT) & (costs < math.inf)).any()
        return costs if rounds else costs.astype(float)

    def chosen(self, scope: Scope, costs: Sequence[int], choice: Table) -> Factor:
        """The table that has `costs[choice]` at each of its entries."""
        return Factor.wrap(scope, self.capped(np.array(costs, dtype=object))[choice.astype(np.uint8), ...])

    def grid(self, scope: Scope) -> list[Table]:
        return _grid(scope, self.imply)

    def all_different(self, scope: Scope) -> list[Factor]:
        measure, cost = self.keyword("a measure of salldiff", MEASURES), self.cost("a cost")
        counted = violations(scope, measure != "var" or cost >= self.bound, self.imply)
        return [self.chosen(part, [cost * count for count in range(len(part))], counts) for part, counts in counted]

    def parameters(self, keyword: str, scope: Scope, count: int) -> list[int]:
        """The whole numbers that follow the keyword of a function of two variables."""
        if len(scope) != 2:
            raise self.stream.error(f"{keyword} takes 2 variables, not {len(scope)}")
        return [self.integer(f"a parameter of {keyword}", -EXACT) for _ in range(count)]

    def comparison(self, scope: Scope, relation: str) -> list[Factor]:
        """x stands in the relation to y + offset. Missing it costs the distance, and is forbidden past a tolerance."""
        (offset,), tolerance = self.parameters(relation, scope, 1), self.cost("a tolerance")
        x, y = self.grid(scope)
        above = x - (y + offset)
        missed = abs(above) if relation == "=" else (above if "<" in relation else -above) + ("=" not in relation)
        costs = np.where(missed > min(tolerance, 2 * EXACT), math.inf, np.maximum(missed, 0))
        return [Factor.wrap(scope, self.capped(costs))]

    def soft_disjunction(self, scope: Scope) -> list[Factor]:
        """Two tasks that overlap pay a penalty."""
        (length_x, length_y), penalty = self.parameters("disj", scope, 2), self.cost("a cost")
        x, y = self.grid(scope)
        return [self.chosen(scope, [0, penalty], (x < y + length_y) & (y < x + length_x))]

    def disjunction(self, scope: Scope) -> list[Factor]:
        """Two tasks do not overlap, unless one is dropped, which its last start time stands for."""
        length_x, length_y, last_x, last_y = self.parameters("sdisj", scope, 4)
        drop_x, drop_y = self.cost("a cost"), self.cost("a cost")
        x, y = self.grid(scope)
        overlap = (x < last_x) & (y < last_y) & (x < y + length_y) & (y < x + length_x)
        choice = np.where(overlap | (x > last_x) | (y > last_y), 4, (x == last_x) + 2 * (y == last_y))
        return [self.chosen(scope, [0, drop_x, drop_y, drop_x + drop_y, self.bound], choice)]


def _grid(scope: Scope, imply: Callable[[int], None]) -> list[Table]:
    """Each variable's values along its own axis, once the table is known to be within the limit."""
    imply(math.prod(variable.size for variable in scope) if len(scope) <= MAX_AXES else EXACT)
    return [align(np.arange(variable.size), [variable], scope) for variable in scope]


def violations(scope: Scope, by_pairs: bool, imply: Callable[[int], None]) -> list[tuple[Scope, Table]]:
    """Tables that count the equal pairs, or else the variables that repeat an earlier one's value."""
    if by_pairs or len(scope) < 2:
        imply(64 * math.comb(len(scope), 2))
        return [(pair, np.equal(*_grid(pair, imply))) for pair in itertools.combinations(scope, 2)]
    values = _grid(scope, imply)
    repeats = np.zeros([variable.size for variable in scope], dtype=np.uint8)
    for at, value in enumerate(values[1:], 1):
        repeats += ~np.all(np.broadcast_arrays(*(value != earlier for earlier in values[:at])), axis=0)
    return [(scope, repeats)]


KEYWORDS: dict[str, Callable[[Reader, Scope], list[Factor]]] = {
    **{relation: partial(Reader.comparison, relation=relation) for relation in ("<", "<=", "=", ">=", ">")},
    "disj": Reader.soft_disjunction,
    "salldiff": Reader.all_different,
    "sdisj": Reader.disjunction,
}
