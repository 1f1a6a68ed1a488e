"""Anytime bounds after 10 s, against pyGMs' weighted mini-buckets. It also draws build/benchmarks/bounds.png.

    python benchmarks/bounds.py

pyGMs is given our order for free. It gets a growing i-bound, with passes that tune the weights and the tables at each,
and no memory limit but the machine's. We run twice:
on the same terms, and under the case's own small limit, which is what the plot shows.
"""

import math
import multiprocessing
import time
import warnings
from itertools import pairwise

import numpy as np
import peers
from harness import CORPUS, RESULTS, cases, isolated, model_of, table

import bucketwise as bw

SECONDS = 10
PASSES = 3


def pygms_upper(case, asked):
    """The best bound that it has reached at the time limit, or None."""
    import pygms as gm
    from pygms.wmb import WMB

    task, path, *options = case["args"]
    evidence = [CORPUS / options[options.index("--evidence") + 1]] if "--evidence" in options else []
    sizes, factors = peers.read(CORPUS / path, *evidence)
    constant = sum(math.log10(values) for scope, values in factors if not scope)
    # It wants a factor on every variable, so an assigned one gets a factor that sums to 1 and whose maximum is 1.
    held = {variable for scope, _ in factors for variable in scope}
    factors = [factor for factor in factors if factor[0]]
    factors += [([v], np.eye(size)[0]) for v, size in enumerate(sizes) if v not in held]
    model = gm.GraphModel(peers.pygms_factors(sizes, factors))
    maximised = [task == "mpe" or str(variable) in asked for variable in range(len(sizes))]
    ours, seen = model_of(case)
    blocks = [[name for name in ours.names if name not in asked], asked] if asked else []
    found = [int(name) for name in bw.order(ours, seen, blocks=blocks, time_limit=1).elimination_order]
    order = sorted(set(range(len(sizes))) - set(found)) + found
    best = multiprocessing.Value("d", math.inf)

    def tighten():
        warnings.simplefilter("ignore")
        for ibound in range(4, 40, 4):
            buckets = WMB(model, order, ibound, weights=[1e-8 if each else 1.0 for each in maximised])
            for step in range(PASSES):
                bound = buckets.msgForward(0.5 if step else 1.0, 0.1 if step and task == "pr" else 0.0)
                best.value = min(best.value, bound / math.log(10) + constant)
                if step + 1 < PASSES:
                    buckets.msgBackward(0.0, 0.0)

    isolated(tighten, SECONDS)
    return best.value if math.isfinite(best.value) else None


def compare(case, curves):
    task, _, *options = case["args"]
    asked = [value for flag, value in pairwise(options) if flag == "-q"]
    runs = []
    for memory in (None, options[options.index("--memory") + 1]):
        model, evidence = model_of(case)
        began = time.monotonic()
        runs.append(list(bw.bounds(model, task, evidence, variables=asked or None, memory=memory, time_limit=SECONDS)))
        assert time.monotonic() - began < 1.2 * SECONDS
    free, limited = runs[0][-1], runs[1][-1]
    assert all(
        each.log10_lower - 1e-9 <= free.log10_upper and free.log10_lower <= each.log10_upper + 1e-9 for each in runs[1]
    )
    curves[case["name"]] = runs[1]
    theirs = pygms_upper(case, asked)
    cells = [f"{free.log10_upper:.4f}", free.seconds if free.exact else "no"]
    cells += [f"{limited.log10_lower:.4f} to {limited.log10_upper:.4f}", limited.seconds if limited.exact else "no"]
    return case["name"], *cells, theirs and f"{theirs:.4f}", "" if theirs is None else free.log10_upper <= theirs + 1e-6


def draw(curves):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 7), layout="constrained")
    for axes, (name, intervals) in zip(figure.subplots(3, 3).flat, curves.items(), strict=False):
        finite = [each for each in intervals if each.log10_lower > -math.inf]
        last, seconds = finite[-1], [each.seconds for each in finite] + [SECONDS]
        lower, upper = ([getattr(each, end) for each in [*finite, last]] for end in ("log10_lower", "log10_upper"))
        axes.fill_between(seconds, lower, upper, step="post", color="#cfe0f3")
        for end in (lower, upper):
            axes.step(seconds, end, where="post", color="#1f5fa8")
        axes.set(xscale="log", xlim=(2e-3, SECONDS), title=name)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("seconds")
    figure.supylabel("interval around log10 of the answer")
    RESULTS.mkdir(parents=True, exist_ok=True)
    figure.savefig(RESULTS / "bounds.png", dpi=90)


def main():
    curves = {}
    columns = ["log10", "upper", "exact at s", "under the case's limit", "exact at s", "pyGMs upper", "as tight"]
    rows = table(columns, (compare(case, curves) for case in cases("bounds")))
    verdicts = [row[-1] for row in rows if row[-1] != ""]
    print(f"At least as tight as pyGMs on {sum(verdicts)} of the {len(verdicts)} cases that it can run (target: all).")
    draw(curves)


if __name__ == "__main__":
    main()
