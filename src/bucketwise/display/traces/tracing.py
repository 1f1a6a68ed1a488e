"""Tracing a query: one bucket for each variable, over the functions as the model states them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Unpack

from bucketwise._native import ordering as native
from bucketwise.algebra.semirings import Semiring
from bucketwise.algebra.variables import Names
from bucketwise.decisions.parts import two_parts
from bucketwise.display.traces import numbers as engine
from bucketwise.display.traces.records import UTILITY_MESSAGE, WEIGHT_MESSAGE, Function, Message, Role, Step, Trace
from bucketwise.display.traces.tasks import NETWORKS, Task, task_of
from bucketwise.display.traces.terms import Term, finding_terms, model_terms, tabulated, tabulated_evidence
from bucketwise.engine.options import Options, Settings, resolve_options
from bucketwise.engine.planning.buckets import bucket_tree
from bucketwise.engine.planning.orders import first_order
from bucketwise.engine.problems.problem import Question
from bucketwise.errors import ImpossibleEvidence, QueryError
from bucketwise.models.base import Model
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.evidence import Evidence, pieces, resolve
from bucketwise.models.factor_graph import Scope
from bucketwise.models.graphs import Graph
from bucketwise.queries import common
from bucketwise.queries.common import unrolled
from bucketwise.queries.decisions.asking import build_problem
from bucketwise.queries.decisions.buckets import require_bucket_order
from bucketwise.queries.impossibility import impossible

CHEAP_ENTRIES = 1 << 20  # of all buckets and functions: up to here a trace is run unasked, for its answer


def trace(
    model: Model,
    task: str | Semiring | None = None,
    evidence: Evidence = None,
    *,
    variables: Names | None = None,
    numbers: bool | None = None,
    **options: Unpack[Options],
) -> Trace:
    """Bucket elimination written out: what each bucket holds, receives and sends, and then the forward pass.

    Args:
        task: mar, pr, mpe, mmap, meu, optimize or count, the name of the function that answers one, or a semiring.
            The default suits the model. For a probability, a diagram's decisions follow their best policies.
        variables: Those to update the belief in, to maximise over or to keep.
        numbers: True runs any trace and prints each message's table, and False runs none. By default a cheap trace is
            run for its answer.

    Returns:
        A `Trace`, which prints as text, shows itself in a notebook, and has `to_latex()` and each bucket by name.

    Raises:
        QueryError: The task is unknown, or does not suit the model.
        ImpossibleEvidence: The trace is run, and the evidence has probability zero.

    >>> from bucketwise import example
    >>> found = trace(example("textbook"), "mar", {"G": 1}, textbook_order=list("ACBFDG"))
    >>> print(*(message.function for message in found.messages))
    λ_G(F) λ_D(A,B) λ_F(B,C) λ_B(A,C) λ_C(A)
    """
    model = unrolled(model)
    chosen, given = task_of(model, task), pieces(evidence)
    if chosen.name != "meu":
        model, _, options = common.as_network(model, given, options)
    settings = resolve_options(model, options)
    if isinstance(model, InfluenceDiagram):
        model, problem = build_problem(model, given)
        require_bucket_order(model, problem)
        findings, levels = problem.findings, problem.graph().levels[: len(model.variables)]
    else:
        findings, levels = resolve(model, given), [0] * len(model.variables)
    states = {v: 0 for v, variable in enumerate(model.variables) if variable.size == 1} | findings.states
    observed = {model.names[v]: model.variables[v].states[state] for v, state in states.items()}
    terms = model_terms(model, chosen.times != "and") + finding_terms(model, findings)
    scopes = [model.indices(term.function.scope) for term in terms]

    asked = _asked(model, chosen, variables, states)
    blocks = dict(enumerate(levels)) | dict.fromkeys(asked, 1) | dict.fromkeys(states, native.ABSENT)
    graph = native.Graph([variable.size for variable in model.variables], scopes, list(blocks.values()))
    candidate = first_order(graph, model.names, settings)
    if chosen.name == "mar" and not asked:
        asked = tuple(candidate.order[-1:])
    order = _with_observed(candidate.order, states, settings)
    plain = _plain(model, chosen, terms, scopes, _roles(model, chosen, order, asked, states), observed)

    entries = candidate.work + sum(prod(float(model.variables[v].size) for v in scope) for scope in scopes)
    if isinstance(model, Graph) and numbers:
        raise QueryError("a graph has no tables, so its trace has no numbers")
    if isinstance(model, Graph) or not (entries <= CHEAP_ENTRIES if numbers is None else numbers):
        return plain
    along: Options = {**options, "order": [model.names[v] for v in candidate.order], "textbook_order": None}
    try:
        return _run(model, chosen, terms, replace(plain, numbers=bool(numbers)), asked, along)
    except ImpossibleEvidence:
        if isinstance(model, NETWORKS):
            raise impossible(model, common.build_problem(model, given, Question()), options) from None
        raise


def _asked(model: Model, task: Task, variables: Names | None, states: Mapping[int, int]) -> Scope:
    """The query variables that are not observed."""
    named = () if variables is None else model.indices(variables)
    if named and task.name not in ("mar", "mmap", "eliminate"):
        raise QueryError(f"{task.name} takes no query variables; mar, mmap and the semirings do")
    if not named and task.name == "mmap":
        raise QueryError("name at least one variable to maximise over")
    asked = tuple(variable for variable in named if variable not in states)
    if named and not asked and task.name != "mmap":
        raise QueryError(f"{model.names[named[0]]} is observed or has one state; ask about another variable")
    return asked


def _with_observed(order: Sequence[int], states: Mapping[int, int], settings: Settings) -> list[int]:
    """An observed variable keeps its place in the user's own order, and otherwise goes first."""
    listed = settings.order if isinstance(settings.order, tuple) else order
    return [*sorted(states.keys() - listed, reverse=True), *listed]


def _roles(model: Model, task: Task, order: Sequence[int], asked: Scope, states: Iterable[int]) -> dict[int, Role]:
    roles = dict.fromkeys(order, task.role)
    if isinstance(model, InfluenceDiagram):
        roles.update(dict.fromkeys(model.indices(model.decision_order), Role.MAX))
    roles.update(dict.fromkeys(asked, Role.MAX if task.name == "mmap" else Role.KEPT))
    return roles | dict.fromkeys(states, Role.OBSERVED)


def _plain(
    model: Model,
    task: Task,
    terms: Sequence[Term],
    scopes: Sequence[Scope],
    roles: Mapping[int, Role],
    observed: dict[str, str],
) -> Trace:
    """The trace without any number. `roles` lists the variables in elimination order."""
    functions = [term.function for term in terms]
    utilities = {number for number, function in enumerate(functions) if function.is_utility}
    parted = two_parts(utilities, {variable for variable, role in roles.items() if role is Role.MAX})

    def rule(variable: int, held: list[int], scopes: Sequence[Scope]) -> Iterator[Sequence[int]]:
        if roles[variable] is Role.OBSERVED:
            for function in held:
                if function in utilities:
                    utilities.add(len(scopes))
                yield [function]
        elif roles[variable] is not Role.KEPT:
            yield from parted(variable, held, scopes) if task.name == "meu" else [held]

    def free(scope: Iterable[int]) -> set[int]:
        return {variable for variable in scope if roles[variable] is not Role.OBSERVED}

    tree, steps = bucket_tree(scopes, list(roles), rule=rule), []
    for variable, held, sent in tree.buckets:
        name, role, messages = model.names[variable], roles[variable], []
        for count, (number, inputs) in enumerate(sent, 1):
            # The textbook lists a message's variables as it meets them in the bucket.
            names = dict.fromkeys(each for function in inputs for each in functions[function].scope if each != name)
            letter = UTILITY_MESSAGE if number in utilities else WEIGHT_MESSAGE
            mark = str(count) if role is Role.OBSERVED and len(sent) > 1 else ""
            functions.append(Function(letter, name, tuple(names), mark))
            scope = tree.scopes[number]
            receiver = model.names[scope[0]] if scope else None
            entries = prod(model.variables[v].size for v in free(scope))
            messages.append(Message(functions[number], tuple(functions[f] for f in inputs), receiver, entries))
        own = tuple(functions[f] for f in held if f < tree.originals)
        received = tuple(functions[f] for f in held if f >= tree.originals)
        width = 0 if role is Role.OBSERVED else len(free(v for f in held for v in tree.scopes[f]) - {variable})
        steps.append(Step(model.variables[variable], role, own, received, tuple(messages), width))

    forward = _forward(task, steps)
    constants = tuple(functions[number] for number in tree.rest)
    return Trace(task.name, task.title, task.times, observed, tuple(steps), constants, forward, None, False)


def _forward(task: Task, steps: Sequence[Step]) -> tuple[Step, ...]:
    """The buckets whose operation chooses a state, last eliminated first."""
    ring = task.semiring
    if any(step.role is Role.KEPT for step in steps):
        return ()
    chooses = {Role.MAX, task.role} if ring.add(ring.one, ring.one) == ring.one else {Role.MAX}
    return tuple(step for step in reversed(steps) if step.role in chooses)


def _run(model: Model, task: Task, terms: Sequence[Term], plain: Trace, asked: Scope, options: Options) -> Trace:
    evidence = tabulated_evidence(plain.observed, terms, options)
    if isinstance(model, InfluenceDiagram):
        answer, tables = engine.decided(model, evidence, plain, options)
    else:
        names = [model.names[variable] for variable in asked]
        answer, tables = engine.eliminated(tabulated(model, terms, options), evidence, task, plain, names, options)

    def filled(message: Message) -> Message:
        function = message.function
        if (table := tables.get((function.subscript, function.is_utility))) is None:
            return message
        return message._replace(table=table.transpose(name for name in function.scope if name not in plain.observed))

    steps = tuple(step._replace(sent=tuple(map(filled, step.sent))) for step in plain.steps)
    return replace(plain, steps=steps, answer=answer)
