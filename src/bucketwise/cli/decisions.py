"""The command about influence diagrams."""

from __future__ import annotations

from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import bucketwise as bw
from bucketwise.algebra.tabular import Sheet
from bucketwise.cli.command import BOUNDS, QUESTION, Reply, command, finite, printing_interval
from bucketwise.cli.request import Request
from bucketwise.display.tables import as_text
from bucketwise.engine.options import resolve_options
from bucketwise.errors import QueryError

if TYPE_CHECKING:
    from bucketwise.queries.decisions.bounds import StrategyInterval
    from bucketwise.queries.decisions.policies import Policy
    from bucketwise.queries.decisions.risk import RiskProfile

MOST_JSON_ROWS = 1000
MOST_TEXT_ROWS, MOST_TEXT_POLICIES, MOST_TEXT_TOTALS = 40, 20, 1000
CLOSEST_CALLS, MOST_COMPARED = 5, 200  # finding them takes the range of every entry
# Options that each ask another question, and those that add to the answer about the best policies.
MODES, EXTRAS = ("follow", "next", "bounds"), ("policies", "totals", "value_of", "rank_information", "risk")


def decision_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("decisions")
    group.add_argument("--policies", metavar="FILE", help="write every row of the policies to a .csv or .json file")
    group.add_argument("--totals", action="store_true", help="also show each utility's own expected total")
    group.add_argument("--risk", action="store_true", help="also show the distribution of the total utility")
    group.add_argument(
        "--value-of", action="append", default=[], metavar="VAR", help="also show what seeing VAR is worth; repeatable"
    )
    group.add_argument("--rank-information", action="store_true", help="also show what seeing each variable is worth")
    group.add_argument("--before", metavar="DECISION", help="when it is seen (for --value-of, by default the first)")
    group.add_argument("--risk-tolerance", type=float, metavar="R", help="maximise the mean of -exp(-total / R)")
    group.add_argument(
        "--next", action="store_true", help="show what each option of the next decision is worth instead"
    )
    group.add_argument("--follow", metavar="FILE", help="evaluate your own policies instead, from a JSON file")


@command(*QUESTION, BOUNDS, decision_arguments)
def meu(request: Request) -> Reply:
    args = request.args
    if args.before and not (args.value_of or args.rank_information):
        raise QueryError("--before says when the variable of --value-of is seen; name that variable too")
    mode, *others = [name for name in (*MODES, *EXTRAS) if getattr(args, name)] or [""]
    for other in (name for name in others if mode in MODES and (mode, name) != ("follow", "risk")):
        raise QueryError(f"--{mode} asks another question than --{other.replace('_', '-')}; give one of them")
    with printing_interval(request, partial(_interval_reply, args.risk_tolerance)):
        return {"follow": _followed, "next": _next, "bounds": _bounded}.get(mode, _best)(request)


def _best(request: Request) -> Reply:
    args, diagram, evidence, tolerance = request.args, request.model, request.evidence, request.args.risk_tolerance
    if args.policies:
        _check_output(request)
    clock = resolve_options(diagram, request.options)
    best = bw.meu(diagram, evidence, risk_tolerance=tolerance, **request.options)
    reply, headline = _worth("meu", "Maximum expected utility", best.expected_value, best.value, tolerance)
    more: list[str | Sheet] = [_profile(reply, best.risk_profile())] if args.risk else []
    if args.totals:
        reply["utilities"] = totals = best.utilities
        more.insert(0, Sheet(["utility", "expected total"], totals.items(), len(totals)))
    for name in [*args.value_of, *[None] * args.rank_information]:
        options = clock.remaining(request.options)
        found: Any = bw.value_of_information(
            diagram, name, evidence, before=args.before, risk_tolerance=tolerance, **options
        )
        for worth in found.values() if name is None else [found]:
            fields = {"value": worth.value, "meu": worth.informed} | ({} if name else {"before": worth.before})
            reply.setdefault("value_of_information", {})[worth.variables[0]] = fields
        more.append(found.sheet())
    if args.policies:
        bw.save_policies(best.policies, args.policies)

    def text() -> list[str | Sheet]:
        parts, whole = _policies_text(best.policies)
        return [headline, *parts, *([] if whole or args.policies else ["--policies FILE writes every row."]), *more]

    return Reply(lambda: reply | {"policies": {name: _json(p) for name, p in best.policies.items()}}, text)


def _worth(key: str, title: str, mean: float, certain: float, tolerance: float | None) -> tuple[dict[str, Any], str]:
    """The fields and the headline of a strategy's value."""
    if tolerance is None:
        return {key: mean}, f"{title}: {mean:.10g}"
    text = f"Certain equivalent: {certain + 0:.10g} (risk tolerance {tolerance:g}; the expected value is {mean:.10g})"
    return {"certain_equivalent": certain + 0, "expected_value": mean}, text


def _policies_text(policies: dict[str, Any]) -> tuple[list[str], bool]:
    """The first rows of the first policies, each a `Policy` or a list of rules, and whether that is all of them."""
    shown = islice(policies.items(), MOST_TEXT_POLICIES)
    sheets = [_rules_sheet(name, policy) if isinstance(policy, list) else policy.sheet() for name, policy in shown]
    parts = [as_text(sheet, MOST_TEXT_ROWS) for sheet in sheets]
    if left_out := len(policies) - len(sheets):
        parts.append(f"... {left_out:,} more policies")
    return parts, not left_out and all(sheet.length <= MOST_TEXT_ROWS for sheet in sheets)


def _rules_sheet(name: str, rules: list[dict[str, Any]]) -> Sheet:
    rows = [[*rule["when"].values(), rule["choose"]] for rule in rules]
    return Sheet([*rules[0]["when"], name], rows, len(rows), f"Policy for {name}")


def _followed(request: Request) -> Reply:
    question = request.model, bw.read_policies(request.args.follow), request.evidence
    tolerance, clock = request.args.risk_tolerance, resolve_options(request.model, request.options)
    mean = certain = bw.expected_utility(*question, **request.options)
    if tolerance is not None:
        certain = bw.certain_equivalent(*question, risk_tolerance=tolerance, **clock.remaining(request.options))
    reply, headline = _worth("expected_utility", "Expected utility", mean, certain, tolerance)
    risk = (
        [_profile(reply, bw.risk_profile(*question, **clock.remaining(request.options)))] if request.args.risk else []
    )
    return Reply(lambda: reply, lambda: [headline, *risk])


def _next(request: Request) -> Reply:
    tolerance = request.args.risk_tolerance
    found = bw.next_decision(request.model, request.evidence, risk_tolerance=tolerance, **request.options)
    fields = {name: getattr(found, name) for name in ("decision", "utilities", "choose", "best", "pending")}
    return Reply(lambda: fields, lambda: [found.sheet()])


def _bounded(request: Request) -> Reply:
    """The last interval that the time limit, or Ctrl-C, allows."""
    from bucketwise.cli.bounds import last_interval
    from bucketwise.queries.decisions.bounds import meu_bounds

    tolerance = request.args.risk_tolerance
    intervals = meu_bounds(request.model, request.evidence, request.options, tolerance)
    return _interval_reply(tolerance, last_interval(intervals, partial(_interval_line, tolerance)))


def _interval_line(tolerance: float | None, found: StrategyInterval) -> str:
    quantity = "MEU" if tolerance is None else "certain equivalent"
    lower, upper = f"{found.meu_lower:.10g}", f"{found.meu_upper:.10g}"
    claim = f"{quantity} = {lower}, exactly" if found.exact else f"{lower} <= {quantity} <= {upper}"
    return f"{claim}  (after {found.seconds:.1f} s)"


def _interval_reply(tolerance: float | None, last: StrategyInterval) -> Reply:
    key = "meu" if tolerance is None else "certain_equivalent"
    fields = {f"{key}_lower": last.meu_lower, f"{key}_upper": last.meu_upper, "exact": last.exact}
    fields |= {"evaluated": last.evaluated} | ({key: last.meu_lower} if last.exact else {})
    earned = (
        [] if last.exact else [f"These policies earn {'exactly' if last.evaluated else 'at least'} the lower bound."]
    )
    return Reply(
        lambda: fields | {"policies": {name: _json(policy) for name, policy in last.policies.items()}},
        lambda: [_interval_line(tolerance, last), *earned, *_policies_text(last.policies)[0]],
    )


def diagram_sensitivity(
    request: Request, top: int, derivatives: Callable[[bw.DecisionSensitivity], dict[str, Any]]
) -> Reply:
    """The command `sensitivity` on a diagram. JSON has the ranges of up to 1,000 entries, unless `top` is more."""
    from bucketwise.queries.decisions.sensitivity import decision_sensitivity, entries_sheet

    found = decision_sensitivity(request.model, request.evidence, request.options)

    def json() -> dict[str, Any]:
        entries = islice(found.ranked(), max(top, MOST_JSON_ROWS))
        return {
            "meu": found.value,
            "decision": found.decision,
            **derivatives(found),
            "entries": [entry._asdict() | {"low": finite(entry.low), "high": finite(entry.high)} for entry in entries],
        }

    def text() -> list[str | Sheet]:
        count = min(top, len(found))
        sheets: list[str | Sheet] = [entries_sheet(islice(found.ranked(), count), count, found.title)]
        if len(found) <= MOST_COMPARED and (closest := found.closest()[:CLOSEST_CALLS]):
            sheets.append(entries_sheet(iter(closest), len(closest), "Closest calls"))
        return sheets

    return Reply(json, text)


def _check_output(request: Request) -> None:
    """Before the query, which may be long."""
    from bucketwise.formats.policies import policy_suffix

    policy_suffix(request.args.policies)
    request.spare_inputs(request.args.policies, "--policies")


def _json(policy: Policy | list[dict[str, Any]]) -> dict[str, Any]:
    if isinstance(policy, list):
        return {"observes": list(policy[0]["when"]), "row_count": len(policy), "rows": policy}
    observes, count, rules, _ = policy.listing()
    return {"observes": observes, "row_count": count, "rows": list(rules) if count <= MOST_JSON_ROWS else None}


def _profile(reply: dict[str, Any], profile: RiskProfile) -> str:
    reply["risk_profile"] = {"utilities": profile.utilities.tolist(), "probabilities": profile.probabilities.tolist()}
    return as_text(profile.sheet()._replace(title="Risk profile"), MOST_TEXT_TOTALS)
