"""Model counting against Ganak, d4 and tididi: plain, weighted and projected formulas.

Each counter is timed from the file to the count, in a process of its own. Ganak has no reader, so it gets its clauses
in memory. The peers have one thread, and bucketwise its default. Integers are compared exactly, and weights to 10^-5
in log10. A ratio is the better of Ganak's and d4's times over ours, with 10 ms added to each, where both sides finish.

    python benchmarks/counting.py                      the suite `sums`, 6 s each
    python benchmarks/counting.py frontier             its hardest projected formulas, 60 s each
    python benchmarks/counting.py --folder FOLDER      every .cnf file there
"""

import argparse
import math
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

from counters import COUNTERS, Formula, silence
from harness import CORPUS, cases, geometric_mean, isolated, record, table, target, timed

import bucketwise as bw

ADDED_SECONDS = 0.01


def bucketwise(path):
    found = bw.count(bw.load(path))
    return found.log10 if found.count is None else found.count


def agree(one, other):
    if isinstance(one, int) and isinstance(other, int):
        return one == other
    one, other = (each if isinstance(each, float) else math.log10(each) if each else -math.inf for each in (one, other))
    return one == other or abs(one - other) < 1e-5


def compared(path, peers, seconds, folder):
    formula = Formula.of(bw.load(path), folder / "formula.cnf")
    runs = {"bucketwise": isolated(lambda: timed(lambda: bucketwise(path)), seconds)}
    for name in peers:
        runs[name] = isolated(lambda name=name: silence() or timed(lambda: COUNTERS[name](formula)), seconds)
    own, others = runs["bucketwise"], [runs[name] for name in peers if runs[name]]
    if own and others and not any(agree(own[1], other[1]) for other in others):
        raise SystemExit(f"{path.name}: the counts differ: {runs}")
    best = min((runs[name][0] for name in ("Ganak", "d4") if runs.get(name)), default=None)
    ratio = (best + ADDED_SECONDS) / (own[0] + ADDED_SECONDS) if own and best else ""
    name = f"{path.parent.name}/{path.name.removesuffix('.gz')}"
    return name, "projected" if formula.shown else "plain", *(run and run[0] for run in runs.values()), ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tier", nargs="?", choices=["full", "frontier"], default="full")
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--peers", nargs="*", choices=COUNTERS, default=list(COUNTERS))
    args = parser.parse_args()
    if args.folder:
        paths = sorted(args.folder.glob("*.cnf"))
    else:
        paths = [CORPUS / c["args"][1] for c in cases("sums") if (c["args"][0], c["tier"]) == ("count", args.tier)]
    seconds, counters = args.seconds or (6 if args.tier == "full" else 60), ["bucketwise", *args.peers]

    warnings.simplefilter("ignore", bw.FormatWarning)
    warm = bw.ConstraintNetwork(
        [bw.Clause([(a, 0), (b, 0)]) for a in range(40) for b in range(a)], [bw.Variable(n, 2) for n in range(40)]
    )
    bw.count(warm, threads=1)  # so that no case pays for the imports
    with tempfile.TemporaryDirectory() as folder:
        rows = (compared(path, args.peers, seconds, Path(folder)) for path in paths)
        rows = table(["formula", "kind", *(f"{name}, s" for name in counters), "ratio"], rows)
    solved = ", ".join(f"{name} {sum(bool(row[at]) for row in rows)}" for at, name in enumerate(counters, 2))
    print(f"Counted within {seconds:g} s, of {len(rows)}: {solved}; any peer {sum(any(row[3:-1]) for row in rows)}.")

    ratios, families = {row[0]: row[-1] for row in rows if row[-1]}, defaultdict(list)
    for name, ratio in ratios.items():
        families[name.split("/")[0]].append(ratio)
    if not ratios:
        return
    if not args.folder:
        record("counting", ratios)
    means = dict(table(["family", "ratio"], ((name, geometric_mean(own)) for name, own in families.items())))
    target(f"All {len(ratios)} that both sides count", geometric_mean(ratios.values()), at_least=3)
    if projected := [row[-1] for row in rows if row[-1] and row[1] == "projected"]:
        target(f"The {len(projected)} projected ones", geometric_mean(projected), at_least=2)
    target("The worst family", min(means.values()), at_least=0.8)


if __name__ == "__main__":
    main()
