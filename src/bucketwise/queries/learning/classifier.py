"""A Bayesian network as a scikit-learn classifier."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.names import unused
from bucketwise.algebra.variables import Variable
from bucketwise.errors import QueryError, import_extra, missing_extra
from bucketwise.formats.cases.cells import CaseReader, states_of
from bucketwise.formats.cases.frames import FrameCases
from bucketwise.models.networks import BayesianNetwork
from bucketwise.queries.learning.fitting import fit
from bucketwise.queries.learning.structure import BINS, Arcs, network_over, parents_by
from bucketwise.queries.scoring import Scorer

NEED = "Classifier needs scikit-learn"
try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data
except ImportError:
    raise missing_extra(NEED, "sklearn") from None


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts one variable of a Bayesian network from the others, with any of them missing.

    Args:
        model: Arcs or a `BayesianNetwork`, as for `fit`. By default the target is the only parent of each column,
            which is naive Bayes.
        target: The variable that `y` holds. The other variables are the columns of `X` that have their names. Columns
            without names stand for them in order.
        bins: As for `fit`.
        prior: As for `fit`.

    Attributes:
        model_: The fitted `BayesianNetwork`, which `save` and every query take.
        classes_: The values of `y`, in the order of the columns of `predict_proba`.

    >>> import pandas as pd
    >>> cases = pd.DataFrame({"Fever": [36.5, 37.0, 39.0, 40.0], "Ill": ["no", "no", "yes", "yes"]})
    >>> found = Classifier([("Ill", "Fever")], "Ill", bins=2).fit(cases[["Fever"]], cases["Ill"])
    >>> found.predict(pd.DataFrame({"Fever": [39.5]})).tolist()
    ['yes']
    """

    def __init__(
        self, model: Arcs | BayesianNetwork | None = None, target: str = "y", bins: int = BINS, prior: float = 1
    ) -> None:
        self.model, self.target, self.bins, self.prior = model, target, bins, prior

    def fit(self, X: Any, y: Any) -> Self:
        """Estimate the tables, by EM if there are gaps or hidden variables."""
        if y is None:
            raise ValueError("Classifier requires y to be passed, but the target y is None")
        cases, y = self._cases(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(cases, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        model = self.model if self.model is not None else [(self.target, name) for name in cases.columns]
        cases[self.target] = np.array(labels := [*map(str, self.classes_.tolist())], object)[codes]
        cases[ones := unused("weight", [*cases.columns])] = 1  # so that no column of X is taken for weights
        if not isinstance(model, BayesianNetwork):  # each class is a state, also where the classes are many numbers
            model = network_over([*model, self.target], cases, self.bins, ones, (), [Variable(self.target, labels)])
        self.model_ = fit(model, cases, prior=self.prior, weights=ones).model
        own = states_of(self.model_, self.model_.index(self.target))
        self._states = own.read_all(labels)[0][:-1]
        for at in np.flatnonzero(self._states < 0)[:1].tolist():
            raise QueryError(f"y holds {labels[at]!r}, which marks a gap; leave out the rows that have no class")
        return self

    def predict_proba(self, X: Any) -> Table:
        """The posterior of each of `classes_` in each row.

        Raises:
            QueryError: A cell holds a state that the fitted cases did not, or a row is impossible under the model.
        """
        check_is_fitted(self)
        model, table = self.model_, FrameCases(self._cases(X, reset=False))
        reader = CaseReader(model, table.header, targets=[model.index(self.target)])
        scorer = Scorer(model, table.header, reader, self.target, None, False, {})
        states = reader.read_strictly(table.coded(reader, scorer.query.settings.threads), table.place)
        found = scorer.query.answers(states).marginals[self._states].T
        totals = found.sum(axis=1, keepdims=True)
        for row in np.flatnonzero(~(totals > 0))[:1].tolist():
            raise QueryError(f"{table.place(row)} is impossible under the fitted model; fit it with a prior above 0")
        return np.asarray(found / totals)

    def predict(self, X: Any) -> Table:
        """The most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _cases(self, given: Any, reset: bool) -> Any:
        """A pandas frame of its own, with the variables' names."""
        pd = import_extra("pandas", NEED, "sklearn")
        if isinstance(given, pd.DataFrame):
            validate_data(self, given, reset=reset, skip_check_array=True)
            cases = given.reset_index(drop=True)
        else:
            cases = pd.DataFrame(validate_data(self, given, reset=reset, dtype=None, ensure_all_finite=False))
        names = [*getattr(self, "feature_names_in_", ())] or self._names_in_order(cases.shape[1])
        if self.model is None and self.target in names:
            raise QueryError(f"X has a column {self.target}, which is the name of the target; give another target=")
        return cases.set_axis(names, axis=1)

    def _names_in_order(self, count: int) -> list[str]:
        """The variables that unnamed columns stand for: x0, x1 and so on as in scikit-learn, or else the model's."""
        numbered = [f"x{number}" for number in range(count)]
        if self.model is None:
            return numbered
        names = self.model.names if isinstance(self.model, BayesianNetwork) else parents_by(self.model)
        others = [name for name in names if name != self.target]
        if set(others) <= set(numbered):
            return numbered
        if len(others) != count:
            raise ValueError(
                f"X has {count} feature(s) without names, and the model has {len(others)} besides its target"
            )
        return others

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
