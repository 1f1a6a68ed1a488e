"""The model, evidence, query variables and options that a command line names."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

from bucketwise.algebra.names import listing, parse_literal
from bucketwise.caching import cached_property
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.parameters import Parameters
from bucketwise.errors import QueryError, TooLarge, import_extra
from bucketwise.formats.files import load
from bucketwise.formats.notices import collecting

if TYPE_CHECKING:
    from bucketwise.engine.options import Options

EXAMPLE = "example:"
CONNECT_SECONDS = 10


@dataclass
class Request:
    args: Namespace
    parameters: Parameters
    resources: ExitStack = field(default_factory=ExitStack)  # closed when the command ends

    @cached_property
    def loaded(self) -> Any:
        """The model as its file has it."""
        if self.args.model.startswith(EXAMPLE):
            from bucketwise.examples.catalogue import example

            return example(self.args.model.removeprefix(EXAMPLE))
        with noting():
            return load(self.args.model)

    @cached_property
    def model(self) -> Any:
        """The model after --recall, --decision-order, --steps and --do, where the command takes them."""
        model, given = self.loaded, vars(self.args)
        if recall := given.get("recall"):
            model = _method(model, "with_recall", "--recall needs an influence diagram")(recall)
        if order := given.get("decision_order"):
            model = _method(model, "with_order", "--decision-order needs an influence diagram")(_listed(order))
        if self._unrolls:
            unroll = _method(model, "unroll", "--steps needs a dynamic network or diagram")
            if 0 < (limit := given.get("time_limit") or 0) <= self._unrolling_seconds:
                raise TooLarge(
                    f"unrolling takes about {self._unrolling_seconds:.3g} s; the time limit is {limit:g} s. "
                    "Try track, which follows any number of steps, or raise --time-limit."
                )
            if given.get("unrolls") and hasattr(model, "with_steps"):  # a dynamic diagram, whose numbers stay shared
                model = (model if given["steps"] is None else model.with_steps(given["steps"]))._whole
            else:
                model = unroll(given.get("steps"))
        if texts := given.get("do"):
            model = _method(model, "do", "--do needs a Bayesian network")(interventions(texts, model))
        return model

    @cached_property
    def _unrolls(self) -> bool:
        """Whether --steps asks for it, or the command unrolls any dynamic network that it is given."""
        given = vars(self.args)
        return given.get("steps") is not None or bool(given.get("unrolls") and hasattr(self.loaded, "unroll"))

    @cached_property
    def _unrolling_seconds(self) -> float:
        """The forecast for the unrolling that `model` does, if any. It comes out of the time limit."""
        if not (self._unrolls and hasattr(self.loaded, "unroll")):
            return 0
        steps: int = vars(self.args).get("steps") or self.loaded.steps or 0
        return max(steps, 0) * len(self.loaded.repeating) * COSTS.unrolled_table

    @cached_property
    def evidence(self) -> list[Any]:
        evidence: list[Any] = [*self._stored_findings(), *map(self._observation, self.args.findings)]
        for path in self.args.evidence:
            from bucketwise.formats.evidence import read_evidence

            evidence += read_evidence(path, self.model)
        for text in self.args.clause:
            from bucketwise.models.constraints import Clause

            evidence.append(Clause.parse(text, self.model.positions))
        return evidence

    def _stored_findings(self) -> list[Any]:
        stored = getattr(self.model, "findings", None)
        if self.args.stored_findings:
            if not stored:
                raise QueryError(f"--stored-findings has nothing to add: {self.args.model} stores no findings")
            return [stored]
        if stored:
            note(f"the file stores findings on {listing(stored)}, which are left out; --stored-findings adds them")
        return []

    def _observation(self, text: str) -> dict[str, Any]:
        name, state, equal = parse_literal(text, self.model.positions)
        if equal:
            return {name: state}
        variable = self.model.variable(name)
        excluded = variable.index(state)
        return {variable.name: [label for at, label in enumerate(variable.states) if at != excluded]}

    def finding(self, text: str) -> dict[str, str]:
        """VAR=STATE, for an option that needs one state."""
        return dict([_assignment(text, self.model)])

    @cached_property
    def variables(self) -> list[str]:
        """The query variables by their exact names, each once."""
        names = list(self.args.asked)
        for path in self.args.query:
            from bucketwise.formats.evidence import read_query

            names += read_query(path, self.model)
        return list(dict.fromkeys(self.model.variable(name).name for name in names))

    def required_variables(self) -> list[str]:
        if not self.variables:
            raise QueryError("name the query variables with -q or --query")
        return self.variables

    def spare_inputs(self, output: str, writer: str) -> None:
        """Refuse to write over a file that this command line reads."""
        for path in (self.args.model, *getattr(self.args, "evidence", ()), *getattr(self.args, "query", ())):
            if same_file(output, path):
                raise QueryError(f"{writer} would overwrite the input {path}; name another file")

    @cached_property
    def options(self) -> Options:
        args = self.args
        order = args.order and _listed(args.order)
        options = {
            "parameters": self.parameters,
            "order": order[0] if order and len(order) == 1 else order,
            "textbook_order": args.textbook_order and _listed(args.textbook_order),
            "memory": args.memory,
            "time_limit": args.time_limit and args.time_limit - self._unrolling_seconds,
            "threads": args.threads,
            "device": args.device,
            "client": args.scheduler and _connected(args.scheduler, self.resources),
        }
        return cast("Options", options)


def note(message: object) -> None:
    """A line on standard error, where it stays out of the result."""
    from bucketwise.display.tables import printable

    print(f"note: {printable(str(message))}", file=sys.stderr)


@contextmanager
def noting() -> Iterator[None]:
    """Print as notes what loading or saving would warn of."""
    with collecting() as messages:
        yield
    for message in messages:
        note(message)


def _method(model: Any, name: str, refusal: str) -> Any:
    if not hasattr(model, name):
        raise QueryError(f"{refusal}, and this is a {type(model).__name__}")
    return getattr(model, name)


def _assignment(text: str, model: Any) -> tuple[str, str]:
    name, state, equal = parse_literal(text, model.positions)
    if not equal:
        raise QueryError(f"this option takes one state, as VAR=STATE, not {text!r}")
    return name, state


def interventions(texts: list[str], model: Any) -> dict[str, str]:
    states: dict[str, str] = {}
    for name, state in (_assignment(text, model) for text in texts):
        variable = model.variable(name)
        label = variable.states[variable.index(state)]
        if states.setdefault(variable.name, label) != label:
            raise QueryError(f"--do sets {variable.name} to both {states[variable.name]!r} and {label!r}")
    return states


def same_file(one: str, other: str) -> bool:
    return os.path.exists(one) and os.path.exists(other) and os.path.samefile(one, other)


def _connected(address: str, resources: ExitStack) -> Any:
    distributed = import_extra("distributed", "--scheduler needs Dask", "dask")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        resources.enter_context(client).wait_for_workers(1, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise QueryError(f"cannot reach a Dask scheduler with a worker at {address}: {error}") from None
    return client


def _listed(text: str) -> list[str]:
    return [name.strip() for name in text.split("," if "," in text else None) if name.strip()]
