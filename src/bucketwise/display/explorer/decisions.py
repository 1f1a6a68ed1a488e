"""The page's questions about an influence diagram, beyond its bars and policies."""

from __future__ import annotations

from contextlib import suppress

from bucketwise.display.explorer.cases import Json, names_of
from bucketwise.display.explorer.explorer import Explorer
from bucketwise.display.pictures.charts import binned, decision_bars
from bucketwise.engine.budget import Budget
from bucketwise.engine.options import Options
from bucketwise.errors import ImpossibleEvidence, QueryError
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.queries.decisions.advice import next_decision
from bucketwise.queries.decisions.information import value_of_information
from bucketwise.queries.decisions.meu import meu
from bucketwise.queries.decisions.sensitivity import decision_sensitivity

SHARE = 0.1  # of the time limit, for each of these answers, since every click asks them all again
MOST_TOTALS, MOST_SWINGS = 10, 6
SPREAD = 0.1


def options(explorer: Explorer, asked: Json) -> Json:
    """For each of the listed `decisions`, the expected utility of taking each option now."""
    (diagram, evidence), found, budget = _case(explorer, asked), [], Budget(seconds=SHARE * explorer.seconds)
    wanted = names_of(diagram, asked.get("decisions"))
    for name in filter(wanted.__contains__, diagram.decision_order):
        if not budget.left:
            break
        explorer.give_way()
        others = {other: finding for other, finding in evidence.items() if other != name}
        # A decision that is taken has no alternatives once its consequences are seen.
        with suppress(QueryError, ImpossibleEvidence):
            advice = next_decision(diagram, others, decision=name, **explorer.yielding)
            best = [option in advice.best for option in advice.utilities]
            utilities, pending = list(advice.utilities.values()), diagram.indices(advice.pending)
            found.append({"variable": diagram.index(name), "utilities": utilities, "best": best, "pending": pending})
    return {"decisions": found}


def information(explorer: Explorer, asked: Json) -> Json:
    """[variable, the decision before which it is seen, its value], for each variable that is worth seeing."""
    diagram, evidence = _case(explorer, asked)
    ranking = value_of_information(diagram, None, evidence, **_brief(explorer))
    worthwhile = ((name, each.before, each.value) for name, each in ranking.items() if each.value > 0)
    return {"values": [(diagram.index(name), before and diagram.index(before), v) for name, before, v in worthwhile]}


def risk(explorer: Explorer, asked: Json) -> Json:
    """The risk profile of the best policies, as [least total, greatest total, probability]."""
    diagram, evidence = _case(explorer, asked)
    profile = meu(diagram, evidence, **_brief(explorer)).risk_profile()
    return {"ranges": binned(profile, MOST_TOTALS), "loss": min(profile.below(0), 1)}


def tornado(explorer: Explorer, asked: Json) -> Json:
    """The numbers that move the maximum expected utility most."""
    found = decision_sensitivity(*_case(explorer, asked), _brief(explorer))
    bars = decision_bars(found, SPREAD, MOST_SWINGS)
    return {"value": found.value, "spread": SPREAD, "bars": [bar._asdict() for bar in bars]}


def _case(explorer: Explorer, asked: Json) -> tuple[InfluenceDiagram, Json]:
    model, evidence, _ = explorer.case(asked)
    if not isinstance(model, InfluenceDiagram):
        raise QueryError("this question needs an influence diagram")
    return model, evidence


def _brief(explorer: Explorer) -> Options:
    return {**explorer.within(SHARE * explorer.seconds), "progress": explorer.give_way}
