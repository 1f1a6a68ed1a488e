"""Evidence taken apart into single findings, each with a label."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from bucketwise.engine.options import Options, resolve_options
from bucketwise.models.base import Model
from bucketwise.models.evidence import Constraint, Evidence, pieces, resolve


class Finding(NamedTuple):
    """One piece of the evidence, as a `Conflict` names it.

    Attributes:
        label: Such as "XRay=yes".
        evidence: The piece alone, ready to pass to a query.
    """

    label: str
    evidence: Mapping[str, Any] | Constraint


def findings_of(model: Model, evidence: Evidence) -> list[Finding]:
    """Each observation, set of states, likelihood and constraint. A statement that is made twice is listed once."""
    found: dict[str, Finding] = {}
    for piece in pieces(evidence):
        parts = [Finding(str(piece), piece)] if isinstance(piece, Constraint) else _split(model, piece)
        for finding in parts:
            label, count = finding.label, 1
            while label in found and (found[label].evidence != finding.evidence or _weighs(finding)):
                count += 1
                label = f"{finding.label} ({count})"
            found[label] = finding._replace(label=label)
    return list(found.values())


def together(findings: Iterable[Finding]) -> list[Evidence]:
    return [finding.evidence for finding in findings]


def withdrawing(model: Model, options: Options, evidence: Evidence) -> Options:
    """The options for queries with findings withdrawn. An order that leaves out observed variables gains them first."""
    order = resolve_options(model, options).order
    if not isinstance(order, tuple):
        return options
    whole = [*sorted(resolve(model, evidence).states.keys() - order), *order]
    return {**options, "order": [model.names[number] for number in whole], "textbook_order": None}


def _split(model: Model, piece: Mapping[Any, Any]) -> Iterable[Finding]:
    for name, given in piece.items():
        variable, resolved = model.variable(name), resolve(model, {name: given})
        name = variable.name
        if resolved.states:
            (state,) = (variable.states[position] for position in resolved.states.values())
            yield Finding(f"{name}={state}", {name: state})
            continue
        weights = {state: w for state, w in zip(variable.states, resolved.tables[0].tolist(), strict=True) if w}
        if all(weight == 1 for weight in weights.values()):
            yield Finding(f"{name} in {{{', '.join(weights)}}}", {name: list(weights)})
        else:
            yield Finding(f"{name} ~ {{{', '.join(f'{s}: {w:g}' for s, w in weights.items())}}}", {name: weights})


def _weighs(finding: Finding) -> bool:
    """A likelihood that is given twice counts twice."""
    return isinstance(finding.evidence, Mapping) and any(isinstance(x, Mapping) for x in finding.evidence.values())
