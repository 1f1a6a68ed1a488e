"""The weighted constraint problems of toulbar2."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from bucketwise._native import reading as native
from bucketwise.algebra.factors import Table
from bucketwise.algebra.names import listing
from bucketwise.algebra.variables import MAX_STATES
from bucketwise.errors import ModelError
from bucketwise.formats.cost_rules import MEASURES, CostRules, Function
from bucketwise.formats.numbers import WORD, Numbers, as_ascii, blanked
from bucketwise.formats.source import MAX_IMPLIED_ENTRIES, Source, shown
from bucketwise.models.base import Model
from bucketwise.models.cost_tables import EXACT, CostTables, narrowed
from bucketwise.models.costs import CostNetwork
from bucketwise.models.factor_graph import Scope
from bucketwise.models.ragged import Ragged

COMMENT = re.compile(r"(?<![^\r\n])[ \t]*+#[^\r\n]*")
LONG = re.compile(r"[0-9]{16,200}")
COMPARISONS = ("<", "<=", "=", ">=", ">")
KEYWORDS = (*COMPARISONS, "disj", "salldiff", "sdisj")
NO_NUMBER = -EXACT  # stands for a word among whole numbers


def read(source: Source) -> Model:
    text = uncommented(source.text)
    if not (name := WORD.search(text)):
        raise source.error("the file holds only comments")
    stream = Stream(source, text, start=name.end())
    count = stream.integer("the number of variables")
    stream.integer("the largest domain size")
    functions, bound = stream.integer("the number of cost functions"), stream.cost("the upper bound")
    sizes = [abs(stream.integer("a domain size", -MAX_STATES, MAX_STATES)) or stream.empty() for _ in range(count)]
    source.check_states(sum(sizes), stream.place(4))
    # The lists of tuples are checked all together. Only to put a fault into words are they read one by one.
    start, tables = stream.position, None
    with suppress(IndexError, ModelError):
        tables = Functions(stream, sizes, bound).read(functions, one_by_one=False)
    if tables is None:
        stream.position = start
        tables = Functions(stream, sizes, bound).read(functions, one_by_one=True)
    assert tables
    return CostNetwork.wrap(sizes, tables, upper_bound=bound, name=name[0])


def uncommented(text: str) -> str:
    return blanked(COMMENT, text) if "#" in text else text


class Stream(Numbers):
    """Whole numbers that doubles hold. Each of the other `words`, a keyword or a long number, is NaN among them."""

    def _parsed(self) -> Table:
        values, others = native.numbers(as_ascii(self.text), self.start, True)
        self.words = {position: self.text[start:end] for position, start, end in others.tolist()}
        return values

    def empty(self) -> int:
        raise self.error("a domain size is 0; a variable needs at least one value")

    def integer(self, what: str, low: int = 0, high: int = EXACT) -> int:
        if (word := self.words.get(self.position)) is not None:
            raise self.error(f"expected {what} and found {shown(word)}", self.position)
        return super().integer(what, low, high)

    def cost(self, what: str, low: int = 0) -> int:
        if LONG.fullmatch(word := self.words.get(self.position, "")):
            self.position += 1
            return int(word)
        return self.integer(what, low)

    def keyword(self, what: str, known: Sequence[str]) -> str:
        number = self.take(1, what)[0]
        word = self.words.get(self.position - 1, f"{number:.15g}")
        if word.lower() not in known:
            raise self.error(f"{shown(word)} is not {what} that is supported; those are {listing(known)}")
        return word.lower()

    def costs(self, positions: Table, bound: int) -> Table:
        """Those at some positions: infinity from the bound up, and NaN for a word that is no cost."""
        costs = self.values[positions]
        costs[costs >= min(bound, EXACT)] = math.inf
        if not (others := np.flatnonzero(np.isnan(costs))).size:
            return costs
        words = [self.words[position] for position in positions[others].tolist()]
        known = {word: math.inf if int(word) >= bound else int(word) for word in filter(LONG.fullmatch, {*words})}
        exact = narrowed(np.array([known.get(word, math.nan) for word in words], dtype=object))
        costs = costs.astype(exact.dtype, copy=False)
        costs[others] = exact
        return costs


class Functions:
    """Notes where each cost function is in the stream, and then gathers them all into arrays."""

    def __init__(self, stream: Stream, sizes: Sequence[int], bound: int) -> None:
        self.stream, self.sizes, self.bound = stream, sizes, bound
        self.whole = np.fmax(stream.values, NO_NUMBER).astype(np.int64)
        self.rules = CostRules(sizes, bound, partial(_check_implied, stream))
        self.heads: list[int] = []  # the position of each function that lists its own tuples
        self.others: list[tuple[int, Function]] = []  # each other function, after so many of those
        self.shared: list[tuple[list[int], int]] = []  # the sizes of the variables, and the form

    def read(self, count: int, one_by_one: bool) -> CostTables | None:
        """None if there is a fault. Reading one by one raises its error instead."""
        stream, view, heads = self.stream, self.whole.data, self.heads
        at = stream.position
        for _ in range(count):
            arity = -1 if one_by_one else view[at]
            if arity >= 0 and view[at + arity + 1] != -1 and (tuples := view[at + arity + 2]) >= 0:
                heads.append(at)
                at += 2 + (tuples + 1) * (arity + 1)
            else:
                stream.position = at
                self._function()
                at = stream.position
        if at > len(view):
            return None
        stream.position = at
        stream.finish("the last cost function")
        if (tables := self._gathered()) and (twice := tables.contradiction()):
            head, width = heads[twice[0]], abs(view[heads[twice[0]]]) + 1
            raise stream.error("this tuple is listed again with another cost", head + 2 + (twice[1] + 1) * width)
        return tables

    def _gathered(self) -> CostTables | None:
        whole, heads, sizes = self.whole, np.array(self.heads, dtype=np.int64), np.array(self.sizes, dtype=np.int64)
        arities = np.abs(whole[heads])
        counts, firsts = whole[heads + arities + 2], heads + arities + 3
        scopes = Ragged.gathered(whole, heads + 1, arities)
        keys = np.sort(scopes.owners * len(sizes) + scopes.items)
        if ((scopes.items < 0) | (scopes.items >= len(sizes))).any() or (keys[1:] == keys[:-1]).any():
            return None
        owners = np.repeat(np.arange(len(heads)), counts)
        rows = Ragged.cut(owners, counts)
        starts, widths = firsts[owners] + rows.places * (arities[owners] + 1), arities[owners]
        states = Ragged.gathered(whole, starts, widths).items
        limits = Ragged.gathered(sizes[scopes.items], scopes.starts[owners], widths).items
        costs, defaults = self.stream.costs(starts + widths, self.bound), self.stream.costs(firsts - 2, self.bound)
        with np.errstate(invalid="ignore"):
            if not (((states >= 0) & (states < limits)).all() and (costs >= 0).all() and (defaults >= 0).all()):
                return None
        forms = np.arange(len(heads))
        if self.others:
            places, functions = zip(*self.others, strict=True)
            more = Ragged.of([scope for scope, _ in functions])
            order = np.insert(forms, places, len(forms) + np.arange(len(places)))
            scopes = Ragged.cut(np.append(scopes.items, more.items), np.append(arities, more.lengths)).taken(order)
            forms = np.append(forms, [form for _, form in functions])[order]
        tuples = Ragged.cut(states.astype(np.int32), counts * arities), rows.with_items(costs)
        return CostTables(scopes.with_items(scopes.items.astype(np.int32)), forms, *tuples, defaults, self.rules.rules)

    def _function(self) -> None:
        stream, count, head = self.stream, len(self.sizes), self.stream.position
        arity = stream.integer("the arity of a cost function", -count, count)
        scope = tuple([stream.integer("a variable of a scope", 0, count - 1) for _ in range(abs(arity))])
        if len(set(scope)) < len(scope):
            raise stream.error("this scope lists a variable twice")
        shape = [self.sizes[variable] for variable in scope]
        if stream.cost("a default cost", -1) == -1:
            if arity < 0:
                raise stream.error("only a function that lists its tuples can be shared")
            self.others += [(len(self.heads), function) for function in self._rule(scope)]
            return
        if (tuples := stream.integer("the number of tuples", -len(self.shared))) >= 0:
            self._check_tuples(scope, shape, tuples)
            form = len(self.heads)
            self.heads.append(head)
        else:
            own, form = self.shared[~tuples]
            if own != shape:
                raise stream.error(f"shared table {-tuples} has other domain sizes than this scope")
            self.others.append((len(self.heads), (scope, form)))
        if arity < 0:
            self.shared.append((shape, form))

    def _check_tuples(self, scope: Scope, shape: Sequence[int], count: int) -> None:
        stream, start, width = self.stream, self.stream.position, len(scope) + 1
        block = stream.take(count * width, "the rest of a cost function's tuples").reshape(count, width)
        for row, column in np.argwhere(~((block >= 0) & (block < [*shape, EXACT]))).tolist():
            stream.position = start + row * width + column
            if column < len(scope):
                stream.integer(f"a value of variable {scope[column]}", 0, shape[column] - 1)
            stream.cost("a cost")
        stream.position = start + block.size

    def _rule(self, scope: Scope) -> list[Function]:
        stream, rules = self.stream, self.rules
        keyword = stream.keyword("a keyword", KEYWORDS)
        if keyword == "salldiff":
            return rules.all_different(scope, stream.keyword("a measure of salldiff", MEASURES), stream.cost("a cost"))
        if len(scope) != 2:
            raise stream.error(f"{keyword} takes 2 variables, not {len(scope)}")
        count = {"disj": 2, "sdisj": 4}.get(keyword, 1)
        given = [stream.integer(f"a parameter of {keyword}", -EXACT) for _ in range(count)]
        if keyword in COMPARISONS:
            return rules.comparison(scope, keyword, given[0], stream.cost("a tolerance"))
        if keyword == "disj":
            return rules.disjunction(scope, given, stream.cost("a cost"))
        return rules.optional_tasks(scope, given, [stream.cost("a cost"), stream.cost("a cost")])


def _check_implied(stream: Stream, entries: int) -> None:
    if entries > MAX_IMPLIED_ENTRIES:  # finding the place takes a pass over the file
        stream.source.check_implied(entries, "this cost function", stream.place(stream.position - 1))
