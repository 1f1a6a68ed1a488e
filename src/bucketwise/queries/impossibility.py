"""Why some evidence has probability zero: the search for findings that cannot hold together, and the error."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from bucketwise.algebra.names import listing
from bucketwise.engine.options import Options, resolve_options
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.errors import ImpossibleEvidence, ModelError, TooLarge
from bucketwise.models.networks import Network
from bucketwise.queries.common import build_problem
from bucketwise.queries.empty_rows import check_empty_rows
from bucketwise.queries.findings import Finding, findings_of, together
from bucketwise.solvers.solve import solve

Item = TypeVar("Item")

NO_WEIGHT = "every assignment of this model has weight zero"


def impossible(model: Network, problem: Problem, options: Options) -> ImpossibleEvidence:
    """The error for a problem whose value is zero. It names the findings that clash, if those are cheap to find."""
    findings = findings_of(model, problem.findings.given)
    if not findings:
        observed = problem.findings.states or problem.findings.scopes
        return ImpossibleEvidence() if observed else ImpossibleEvidence(NO_WEIGHT)
    settings = resolve_options(model, options)
    parameters = settings.parameters
    settings = settings.within(
        limit=min(settings.budget.limit, parameters.naming_probe), seconds=parameters.naming_seconds
    )
    settings = replace(settings, order=None, progress=False, client=None, workers=1)

    def possible(some: Sequence[Finding]) -> bool:
        settings.budget.check()
        probe = build_problem(model, together(some), Question())
        check_empty_rows(model, probe, settings)
        return bool(solve(probe, settings).value)

    try:
        labels = [finding.label for finding in minimal_conflict(findings, possible)]
    except (TooLarge, ModelError):
        return ImpossibleEvidence("the evidence has probability zero. The conflicts query says which findings clash.")
    if not labels:
        return ImpossibleEvidence(NO_WEIGHT)
    cause = f"{listing(labels)} cannot hold{' together' * (len(labels) > 1)}"
    return ImpossibleEvidence(f"the evidence has probability zero: {cause}", labels)


def minimal_conflict(findings: Sequence[Item], possible: Callable[[Sequence[Item]], bool]) -> list[Item]:
    """Of findings that are impossible together, some that are too, and of which none can be spared.

    Halving finds m of n in about 2m log(n/m) questions (Junker's QuickXplain). Earlier ones are preferred.
    """

    def needed(held: list[Item], candidates: list[Item], grown: bool) -> list[Item]:
        if grown and not possible(held):
            return []
        if len(candidates) <= 1:
            return candidates
        early, late = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        of_late = needed(held + early, late, True)
        return needed(held + of_late, early, bool(of_late)) + of_late

    return needed([], list(findings), True)
