"""Following a dynamic network one step at a time."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from math import inf, log
from typing import Any, Unpack

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.names import listing
from bucketwise.algebra.scaled import Scaled
from bucketwise.algebra.variables import Names, Variable, names_of
from bucketwise.engine.execution.forward_backward import Stretch
from bucketwise.engine.options import Options, resolve_options
from bucketwise.engine.planning.batches import GAP
from bucketwise.errors import ImpossibleEvidence, QueryError
from bucketwise.formats.cases.cells import CaseReader
from bucketwise.formats.cases.columns import coded
from bucketwise.models.dynamic import DynamicNetwork, checked_steps
from bucketwise.models.evidence import Evidence
from bucketwise.queries.learning.steps import Filter, check_columns, check_followed, shared_states, step_settings
from bucketwise.queries.learning.tracking import require_dynamic
from bucketwise.queries.marginals import Marginals

MOST_READERS = 256  # each for one set of keys


class Tracker:
    """Filtering in a dynamic network as the rows arrive. It holds only the present, and can be pickled.

    Args:
        evidence: States that hold at every step, such as that of a static variable.
        ignore: Keys of a row that are not evidence, although they name variables.

    Attributes:
        steps: How many rows it has taken.
        log10: Of the probability of those rows.

    >>> from bucketwise import Factor, lagged
    >>> rain, umbrella = Variable("Rain", ["no", "yes"]), Variable("Umbrella", ["no", "yes"])
    >>> weather = DynamicNetwork(
    ...     [Factor([rain], [0.5, 0.5]), Factor([rain, umbrella], [[0.8, 0.2], [0.1, 0.9]])],
    ...     [Factor([lagged(rain), rain], [[0.7, 0.3], [0.3, 0.7]])],
    ... )
    >>> tracker = Tracker(weather)
    >>> round(tracker.update({"Umbrella": "yes"})["Rain"]["yes"], 3), round(tracker.predict(2)["Rain"]["yes"], 3)
    (0.818, 0.551)
    """

    def __init__(
        self, dynamic: DynamicNetwork, evidence: Evidence = None, *, ignore: Names = (), **options: Unpack[Options]
    ) -> None:
        require_dynamic(dynamic)
        step_settings(dynamic, resolve_options(dynamic, options))
        self.dynamic, self.steps, self.log10 = dynamic, 0, 0.0
        self._shared, self._ignored, self._options = shared_states(dynamic, evidence), names_of(ignore), options
        check_followed(dynamic, self._shared)
        self._variables = tuple(v for v, name in enumerate(dynamic.names) if name not in dynamic.terminal)
        self._filter = Filter(dynamic, self._variables)
        self._history: Table = np.zeros((len(self._variables), max(dynamic.order, 1)), np.intc)
        self._readers: dict[tuple[object, ...], CaseReader] = {}

    def update(self, row: Mapping[Any, Any]) -> Marginals:
        """Take the next step's observations, and give that step's posteriors.

        Args:
            row: Maps names to cells, which are read as in `track`. A pandas Series will do, and `{}` observes nothing.

        Raises:
            ImpossibleEvidence: The row cannot follow the earlier ones. After any error the tracker is as it was.
            QueryError: No key names a variable, or a cell names no state.
            TooLarge: The variables that link one step to the next have too many states together.
        """
        states, after = self._read(row), copy(self._filter)
        stretch = self._next(states, 1)
        if (found := self._followed(after, stretch)) is None:
            variables = self.dynamic.variables
            cells = listing(f"{variables[v].name}={variables[v].states[state]}" for v, state in states.items())
            earlier = " after the earlier rows" if self.steps else ""
            raise ImpossibleEvidence(f"{cells} is impossible at step {self.steps}{earlier}. The row was not taken.")
        self._filter, self._history = after, stretch.states[:, 1:]
        self.steps, self.log10 = self.steps + 1, found.log10
        return found

    def predict(self, steps: int = 1) -> Marginals:
        """The posteriors so many steps after the latest row. The tracker stays as it is.

        Raises:
            QueryError: `steps` is not a whole number from 1 up.
            ImpossibleEvidence: The tracker's own evidence cannot hold for that long.
            TooLarge: The variables that link one step to the next have too many states together.
        """
        steps = checked_steps(steps, QueryError)
        if (found := self._followed(copy(self._filter), self._next(self._shared, steps))) is None:
            raise ImpossibleEvidence(f"the tracker's evidence cannot hold up to step {self.steps + steps - 1}")
        return found

    def _read(self, row: Mapping[Any, Any]) -> dict[int, int]:
        if not hasattr(row, "items"):
            raise QueryError(f"a row maps names to states, as in {{'Rain': 'yes'}}, and is no {type(row).__name__}")
        cells = {key.name if isinstance(key, Variable) else key: cell for key, cell in row.items()}
        if not (header := tuple(key for key in cells if key not in self._ignored)):
            return self._shared
        if header not in self._readers:
            reader = CaseReader(self.dynamic, header)
            check_followed(self.dynamic, reader.variables)
            check_columns(self.dynamic, reader.variables, self._shared)
            self._readers = {header: reader} | (self._readers if len(self._readers) < MOST_READERS else {})
        reader = self._readers[header]
        states = reader.read_strictly(
            [coded([cells[header[at]]]) for at in reader.used], lambda _: f"step {self.steps}"
        )
        return self._shared | {v: s for v, s in zip(reader.variables, states[:, 0].tolist(), strict=True) if s != GAP}

    def _next(self, states: Mapping[int, int], rows: int) -> Stretch:
        """So many more steps, each with these observations."""
        cells = np.array([states.get(variable, GAP) for variable in self._variables], np.intc)
        phases = np.minimum(np.arange(self.steps, self.steps + rows), self._history.shape[1])
        return Stretch(self._variables, np.hstack([self._history, cells[:, None].repeat(rows, axis=1)]), phases)

    def _followed(self, moved: Filter, stretch: Stretch) -> Marginals | None:
        """Move a filter over the steps, and give the posteriors at the last. None if they are impossible."""
        dynamic, log10 = self.dynamic, self.log10
        settings = step_settings(dynamic, resolve_options(dynamic, self._options))
        passes = moved.passes_for(stretch, settings)
        for part in (stretch.of(0, stretch.rows - 1), stretch.of(stretch.rows - 1, stretch.rows)):
            for passed in moved.filtered(passes, part):
                log10 += min(float(passed.log10.sum()), 0)
        if log10 == -inf:
            return None
        entries = np.empty((sum(dynamic.variables[variable].size for variable in self._variables), 1))
        passes.posteriors(passed, self._variables, entries)
        return Marginals(dynamic.first, self._variables, {}, entries.ravel(), Scaled.exp(log10 * log(10)))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_readers": {}}

    def __repr__(self) -> str:
        return f"<Tracker after {self.steps:,} step{'s' * (self.steps != 1)}>"
