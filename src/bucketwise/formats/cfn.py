"""toulbar2's cost function networks: JSON, but with quotes, commas, colons and the names of fields all optional."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from bucketwise._native import reading as native
from bucketwise.algebra.factors import Table, within_axes
from bucketwise.algebra.names import listing
from bucketwise.algebra.variables import Variable
from bucketwise.errors import BucketwiseError, ModelError
from bucketwise.formats.cost_rules import MEASURES, Cost, CostRules, Function
from bucketwise.formats.numbers import as_ascii, fault
from bucketwise.formats.source import Source, amount, shown
from bucketwise.formats.wcsp import uncommented
from bucketwise.models.base import Model
from bucketwise.models.cost_tables import EXACT, CostTables, narrowed
from bucketwise.models.costs import MAX_COST, CostNetwork, all_whole
from bucketwise.models.factor_graph import Scope
from bucketwise.models.ragged import Ragged

# A list of bare words is one token, since a dense table may have millions.
TOKEN = re.compile(
    r'[\[{](?P<words>[^\[\]{}"]*+)[\]}]|(?P<open>[\[{])|(?P<close>[\]}])'
    r'|"(?P<quoted>(?:[^"\\\r\n]|\\.)*+)"|(?P<bare>[^\s,:\[\]{}"]++)|"'
)
INTEGER = re.compile(r"[-+]?[0-9]{1,200}")
BOUND = re.compile(r"([<>])\s*([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)")
ALL_DIFFERENT = ("salldiff", "salldiffdp", "salldiffkp")  # one function, which toulbar2 propagates in three ways
ROUNDING = 1e-12  # decimal costs that add up to the bound may fall short of it by this fraction in doubles


class Group(list[Any]):
    """The words and groups between two brackets of either kind. `at` is the place of the first bracket."""

    at = 0


def read(source: Source) -> Model:
    return Reader(source).network()


def _parse(source: Source) -> Group:
    text = uncommented(source.text)
    path = [Group()]
    for token in TOKEN.finditer(text):
        match token.lastgroup:
            case "words" | "open":
                group = Group((token["words"] or "").replace(",", " ").replace(":", " ").split())
                group.at = token.start()
                path[-1].append(group)
                if token["open"]:
                    path.append(group)
            case "close" if len(path) > 1:
                path.pop()
            case "quoted":
                path[-1].append(_unescaped(source, token) if "\\" in token[0] else token["quoted"])
            case "bare":
                path[-1].append(token[0])
            case _:
                raise source.error(f"this {token[0]} has no partner", token.start())
    if len(path) > 2:  # toulbar2's own tutorials leave out the last brace
        raise source.error("this bracket is never closed; is the file cut short?", path[-1].at)
    return path[0]


def _unescaped(source: Source, token: re.Match[str]) -> str:
    import json

    try:
        return str(json.loads(token[0]))
    except ValueError:
        raise source.error(f"{shown(token[0])} is not a valid string", token.start()) from None


def _capped(costs: Table, limit: Cost) -> Table:
    return narrowed(np.where(costs >= limit, math.inf, costs))


class Reader:
    """`at` is the place of the group in hand, for messages. `sign` is -1 where the file's total is maximised."""

    def __init__(self, source: Source) -> None:
        self.source, self.at, self.sign = source, 0, 1
        self.variables: list[Variable] = []
        self.positions: dict[str, int] = {}
        # For each list of tuples: its place, their states, and their costs with the default last.
        self.lists: list[tuple[int, Table, Table]] = []
        self.whole: list[Table] = []  # the tables that list every cost

    def error(self, message: object) -> BucketwiseError:
        return self.source.error(message, self.at)

    def network(self) -> CostNetwork:
        document = _parse(self.source)
        whole = self.group(document[0] if len(document) == 1 else "", "the whole file")
        tagged = "problem" in whole
        problem, variables, functions = self.fields(whole, ("problem", "variables", "functions"), tagged)
        name, mustbe = self.fields(self.group(problem, "the problem"), ("name", "mustbe"), tagged)
        if not (direction := BOUND.fullmatch(self.word(mustbe, "the bound"))):
            raise self.error(f"expected a bound such as <100 or >-2.5 and found {shown(mustbe)}")
        self.sign = 1 if direction[1] == "<" else -1
        title, bound = self.word(name, "the problem's name"), self.cost(direction[2])
        self.declare(self.group(variables, "the variables"))
        tables, bound = self.functions(self.group(functions, "the functions"), tagged, bound)
        return CostNetwork.wrap(self.variables, tables, upper_bound=bound, name=title, maximizes=self.sign < 0)

    def group(self, item: Any, what: str) -> Group:
        if not isinstance(item, Group):
            raise self.error(f"expected brackets around {what}")
        self.at = item.at
        return item

    def word(self, item: Any, what: str) -> str:
        if not isinstance(item, str):
            raise self.source.error(f"expected {what} and found a bracket", item.at)
        return item

    def fields(self, group: Group, tags: Sequence[str], tagged: bool) -> list[Any]:
        """The values of exactly these fields: by their tags, or in this order where the file has no tags."""
        found = [self.word(tag, "the name of a field") for tag in group[::2]] if tagged else tags
        if sorted(found) != sorted(tags) or len(group) != len(tags) * (1 + tagged):
            other = next((f", not {shown(tag)}" for tag in found if tag not in tags), "")
            raise self.error(f"expected the fields {listing(tags)}, each once and with a value{other}")
        return [group[2 * found.index(tag) + 1] for tag in tags] if tagged else group

    def declare(self, group: Group) -> None:
        items, states = list(reversed(group)), 0
        named = bool(items) and isinstance(items[-1], str) and not INTEGER.fullmatch(items[-1])
        named = named or self.source.text[group.at :].lstrip("{ \t\r\n").startswith('"')
        while items:
            name = self.word(items.pop(), "a variable's name") if named else str(len(self.variables))
            domain = items.pop() if items else ""
            if isinstance(domain, str) and not INTEGER.fullmatch(domain):
                raise self.error(f"expected the values of {name}, or their number, and found {shown(domain)}")
            if self.positions.setdefault(name, len(self.variables)) != len(self.variables):
                raise self.error(f"the variable {name} is declared twice")
            labels = abs(int(domain)) if isinstance(domain, str) else [self.word(each, "a value") for each in domain]
            if not all(text.isprintable() for text in (name, *(() if isinstance(labels, int) else labels))):
                raise self.error(f"the name or a value of {shown(name)} is not printable UTF-8 text")
            states += labels if isinstance(labels, int) else len(labels)
            self.source.check_states(states, self.at)
            try:
                self.variables.append(Variable(name, labels))
            except ModelError as error:
                raise self.error(error) from None

    def functions(self, group: Group, tagged: bool, bound: Cost) -> tuple[CostTables, Cost]:
        """With the bound, which is lowered a little if decimal costs are to be added."""
        functions: list[Function] = []
        by_name: dict[str, Function] = {}
        sharing, distinct = [], []
        for name, body in self.named(group):
            self.group(body, f"the function {name}")
            if tagged:
                body[::2] = [tag.removesuffix(":") if isinstance(tag, str) else tag for tag in body[::2]]
            if any(kind in body[1 : 4 if tagged else 2] for kind in ALL_DIFFERENT):
                distinct.append(self.all_different(body, tagged))
                continue
            scope, default, costs = self.parts(body, tagged)
            if isinstance(costs, str):
                sharing.append((scope, costs, body.at))
                continue
            self.at = costs.at
            by_name[name] = scope, self.dense(scope, costs) if default is None else self.sparse(scope, default, costs)
            functions.append(by_name[name])
        for scope, name, self.at in sharing:
            if name not in by_name:
                raise self.error(f"no function named {shown(name)} has a table to share")
            if self.shape(scope) != self.shape(by_name[name][0]):
                raise self.error(f"the table of {name} has other domain sizes than this scope")
            functions.append((scope, by_name[name][1]))
        functions = [(self.axes(scope) if form < 0 else scope, form) for scope, form in functions]

        lists = [*(costs for _, _, costs in self.lists), *reversed(self.whole)]  # a form is an index into these
        if isinstance(bound, float) and not all_whole([*lists, np.array([each[2] for each in distinct], dtype=float)]):
            bound -= ROUNDING * max(abs(bound), 1)
        # A cost forbids if it reaches the bound whatever the other functions take off. The search prunes by those.
        least = [min(costs.min(), 0) for costs in lists]
        gains = sum(least[form] for _, form in functions)
        limit = bound if gains == 0 else (bound - gains) + ROUNDING * (abs(bound) - gains)
        rules = CostRules(self.shape(range(len(self.variables))), limit, self.check_implied)
        rules.rules += [_capped(table, limit) for table in self.whole]
        for scope, measure, cost, self.at in distinct:
            functions += rules.all_different(scope, measure, cost)
        return self.tables(functions, limit, rules), bound

    def tables(self, functions: Sequence[Function], limit: Cost, rules: CostRules) -> CostTables:
        places, states, lists = zip(*self.lists, strict=True) if self.lists else ((), (), ())
        every = Ragged.cut(np.concatenate([np.zeros(0), *lists]), np.array([*map(len, lists)], dtype=np.int64))
        costs, lengths = _capped(every.items, limit), np.array([each.size for each in states], dtype=np.int64)
        rows = Ragged.cut(np.concatenate([np.zeros(0, np.int32), *states], axis=None), lengths)
        scopes = Ragged.of([scope for scope, _ in functions])
        forms = np.array([form for _, form in functions], dtype=np.int64)
        listed = Ragged.gathered(costs, every.starts[:-1], every.lengths - 1)
        tables = CostTables(scopes, forms, rows, listed, costs[every.starts[1:] - 1], rules.rules)
        if twice := tables.contradiction():
            raise self.source.error("this table lists a tuple twice, with different costs", places[twice[0]])
        return tables

    def all_different(self, body: Group, tagged: bool) -> tuple[Scope, str, Cost, int]:
        """Its scope, its measure, the cost of a violation, and its place."""
        members, _, parameters = self.fields(self.group(body, "the function"), ("scope", "type", "params"), tagged)
        measure, word = self.fields(self.group(parameters, "the parameters"), ("metric", "cost"), tagged)
        if measure not in (*MEASURES, "hard") or self.sign < 0 or (cost := self.cost(word)) < 0:
            raise self.error(
                f"salldiff needs a minimum, a cost of 0 or more, and a metric of {listing(MEASURES, 'or')}"
            )
        return self.scope(members), measure, math.inf if measure == "hard" else cost, body.at

    def named(self, group: Group) -> Iterator[tuple[str, Any]]:
        items = iter(group)
        for item in items:
            yield (item, next(items, "")) if isinstance(item, str) else ("", item)

    def parts(self, body: Group, tagged: bool) -> tuple[Scope, str | None, Any]:
        """The scope, the default cost if there is one, and the costs or the name of the function that has them."""
        sparse = "defaultcost" in body[::2] if tagged else len(body) == 3
        if tagged and "type" in body[:-1:2]:
            kind = self.word(body[2 * body[::2].index("type") + 1], "a type")
        else:
            kind = self.word(body[1], "a default cost") if sparse and not tagged else "0"
        if fault(kind):
            raise self.error(f"a function of the type {shown(kind)} is not read; only tables of costs and salldiff are")
        tags = ("scope", "defaultcost", "costs") if sparse else ("scope", "costs")
        members, *default, costs = self.fields(body, tags, tagged)
        return self.scope(members), self.word(default[0], "a default cost") if sparse else None, costs

    def scope(self, members: Any) -> Scope:
        numbers = [
            self.index(word, self.positions, len(self.variables), "a variable", "x")
            for word in self.group(members, "the scope")
        ]
        if len(set(numbers)) < len(numbers):
            raise self.error("this scope lists a variable twice")
        return tuple(numbers)

    def shape(self, scope: Iterable[int]) -> list[int]:
        return [self.variables[variable].size for variable in scope]

    def index(self, item: Any, positions: dict[str, int], count: int, what: str, letter: str) -> int:
        """A variable or a value, by its name or else its position. toulbar2 calls unnamed ones x0, x1 and v0, v1."""
        word = self.word(item, what)
        bare = word.removeprefix(letter) if word not in positions and word[1:].isdecimal() else word
        if (position := positions.get(bare)) is not None:
            return position
        if not (INTEGER.fullmatch(word) and 0 <= int(word) < count):
            raise self.error(f"expected {what}, by name or as a position below {count:,}, and found {shown(word)}")
        return int(word)

    def cost(self, item: Any) -> int | float:
        """A cost to minimise. It is an integer only where a double would round it."""
        word = self.word(item, "a cost")
        if problem := fault(word):
            raise self.error(problem)
        cost = math.inf if word.lower() in ("inf", "+inf") else 0.0 + self.sign * float(word)  # inf always forbids
        if not (abs(cost) <= MAX_COST or (cost == math.inf and "inf" in word.lower())):
            raise self.error(f"the cost {shown(word)} is not a number from {-MAX_COST:g} to {MAX_COST:g}")
        return self.sign * int(word) if abs(cost) >= EXACT and INTEGER.fullmatch(word) else cost

    def costs(self, words: Sequence[str]) -> Table:
        numbers, others = native.numbers(as_ascii(" ".join(words)), 0, False)
        if not len(others) and len(numbers) == len(words) and (np.abs(numbers) < EXACT).all():
            return np.asarray(0.0 + self.sign * numbers)
        known = {word: self.cost(word) for word in dict.fromkeys(words)}
        exact = any(isinstance(cost, int) for cost in known.values())
        return np.fromiter(map(known.__getitem__, words), object if exact else float, len(words))

    def flat(self, words: Group) -> Group:
        if Group in set(map(type, words)):
            raise self.error("a list of costs is flat, with no brackets inside")
        return words

    def axes(self, scope: Scope) -> Scope:
        """The variables that a whole table has an axis for."""
        return tuple([self.positions[each.name] for each in within_axes(tuple([self.variables[v] for v in scope]))])

    def dense(self, scope: Scope, words: Group) -> int:
        """Keeps a whole table, and returns its form."""
        if len(words) != (entries := math.prod(self.shape(scope))):
            raise self.error(f"this table lists {len(words):,} costs and its scope needs {amount(entries)}")
        self.whole.append(self.costs(self.flat(words)).reshape(self.shape(self.axes(scope))))
        return -len(self.whole)

    def sparse(self, scope: Scope, default: str, words: Group) -> int:
        """Keeps a list of tuples, and returns its form."""
        width = len(scope) + 1
        if len(self.flat(words)) % width:
            raise self.error(f"each tuple needs {len(scope)} values and a cost, but the list has {len(words):,} items")
        rows = np.zeros((len(words) // width, len(scope)), dtype=np.int32)
        for axis, variable in enumerate(map(self.variables.__getitem__, scope)):
            what, column = f"a value of {variable.name}", words[axis::width]
            known = {
                word: self.index(word, variable.positions, variable.size, what, "v") for word in dict.fromkeys(column)
            }
            rows[:, axis] = list(map(known.__getitem__, column))
        self.lists.append((self.at, rows, self.costs([*words[len(scope) :: width], default])))
        return len(self.lists) - 1

    def check_implied(self, entries: int) -> None:
        self.source.check_implied(entries, "this cost function", self.at)
