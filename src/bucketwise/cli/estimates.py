"""--estimate: the last estimate that the time limit, or Ctrl-C, allows."""

from __future__ import annotations

from argparse import ArgumentParser
from collections.abc import Mapping
from contextlib import closing, suppress

import bucketwise as bw
from bucketwise.cli.command import Reply, finite
from bucketwise.cli.request import Request, note
from bucketwise.formats import uai_results


def estimate_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("estimates")
    group.add_argument(
        "--estimate",
        action="store_true",
        help="if the exact answer is out of reach, sample until --time-limit (default: 10) or Ctrl-C",
    )
    group.add_argument("--seed", type=int, help="of the random numbers")
    group.add_argument("--samples", type=int, metavar="N", help="stop after about N, so that --seed repeats exactly")


def wants_estimate(request: Request) -> bool:
    args = request.args
    if not args.estimate and (args.seed is not None or args.samples is not None):
        raise bw.QueryError("--seed and --samples go with --estimate; an exact answer draws no samples")
    if args.estimate and getattr(args, "bounds", False):
        raise bw.QueryError("choose either --estimate or --bounds")
    return bool(args.estimate)


def estimated(request: Request, task: str, name: str) -> Reply:
    """`name` is what the sum is called."""
    from bucketwise.queries.estimates import estimates

    args, asked = request.args, (request.variables or None) if task == "mar" else None
    results = estimates(request.model, task, request.evidence, asked, args.seed, args.samples, request.options)
    found = next(results)
    with closing(results), suppress(KeyboardInterrupt):
        for found in results:  # noqa: B007
            pass
    weight = found.probability if task == "mar" else found
    line = f"{name} {'=' if weight.exact else '~'} {weight}"
    if args.format == "uai" and not found.exact:
        note(f"these are {'' if found.reliable else 'unreliable '}estimates. {line}")
    fields = {"log10": finite(weight.log10), "exact": found.exact, "reliable": found.reliable, "samples": found.samples}
    if task != "mar":
        fields["standard_error"] = finite(found.standard_error)
        return Reply(lambda: fields, lambda: [line], lambda: uai_results.pr_text(found.log10))

    def json() -> dict[str, object]:
        errors = {name: {s: finite(e) for s, e in table.items()} for name, table in found.standard_error.items()}
        more = {"marginals": found.to_dict(), "standard_error": errors}
        return fields | {"log10_standard_error": finite(weight.standard_error)} | more

    return Reply(json, lambda: [found.sheet(), line], lambda: mar_text(found))


def mar_text(found: Mapping[str, bw.Factor]) -> str:
    return uai_results.mar_text([factor.values.tolist() for factor in found.values()])
