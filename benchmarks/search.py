"""Best assignments past the width wall, against toulbar2 and CP-SAT.

    python benchmarks/search.py [PART] [--folder FOLDER] [-k PATTERN] [--seconds S] [--processor-time] [--cp-sat]

proofs    The MAP track of UAI 2014, from the uncompressed file to the proved optimum. toulbar2 runs with and without
          virtual arc consistency, and its better time counts. The mean is over the instances that both prove, with
          10 ms added to each time. A run of under a second is made twice, by either side, and the better counts.
families  The same on 17 other families: networks of UAI 2006 to 2012, cost networks and MaxSAT.
frontier  Published optima that no peer proves in a minute.
anytime   The best assignment within the time, on the instances that neither proves, and the competition's best.
mmap      Marginal MAP, which toulbar2 does not do.

With --folder, a part takes every model in or below it, such as a whole track of the competition, and needs no corpus.
"""

import argparse
import gzip
import math
import re
import resource
import tempfile
import time
import warnings
from functools import partial
from itertools import groupby
from pathlib import Path

import cp_sat
import pytoulbar2
from harness import CORPUS, cases, geometric_mean, isolated, model_of, record, table, target

import bucketwise as bw

PEER_BYTES = 3 << 30
ADDED_MS = 10  # to each time, so that a ratio of two times that nobody notices counts for little


def cases_in(folder):
    """A case for each model, with the evidence and the query that lie beside it."""
    for path in sorted(
        each for each in folder.resolve().rglob("*") if each.suffix in (".uai", ".wcsp", ".wcnf", ".cfn")
    ):
        beside = {"--evidence": Path(f"{path}.evid"), "--query": Path(f"{path}.query")}
        options = [word for flag, file in beside.items() if file.exists() for word in (flag, str(file))]
        yield {"name": f"{path.parent.name}/{path.stem}", "args": ["mpe", str(path), *options], "tolerance": 1e-4}


def unpacked(case, folder):
    """The model in a file that both read, with its evidence beside it, where toulbar2 looks for that."""
    _, name, *options = case["args"]
    path = Path(folder) / Path(name).name.removesuffix(".gz")
    content = (CORPUS / name).read_bytes()
    path.write_bytes(gzip.decompress(content) if name.endswith(".gz") else content)
    if path.suffix == ".erg":
        model, path = bw.load(path), path.with_suffix(".uai")
        with warnings.catch_warnings(action="ignore", category=bw.FormatWarning):
            bw.save(model, path)
    if "--evidence" in options:
        path.with_suffix(".uai.evid").write_bytes((CORPUS / options[options.index("--evidence") + 1]).read_bytes())
    return path


def loaded(path):
    model, beside = bw.load(path), path.with_suffix(".uai.evid")
    return model, bw.read_evidence(beside, model) if beside.exists() else None


def value(model, evidence, states):
    """The log10 weight, or the negated cost, of toulbar2's solution."""
    assignment = {
        variable.name: variable.states[state] for variable, state in zip(model.variables, states, strict=True)
    }
    if isinstance(model, bw.CostNetwork):
        return -model.cost(assignment)
    return bw.probability(model, [evidence, assignment]).log10


def ours(path, run):
    start = run.clock()
    model, evidence = loaded(path)
    try:
        if isinstance(model, bw.CostNetwork):
            found = -bw.optimize(model, **run.options).cost
        else:
            found = bw.mpe(model, evidence, **run.options).log10
    except bw.TooLarge:
        return None, None
    return run.clock() - start, found


def toulbar2(path, vac, clock, seconds=0):
    resource.setrlimit(resource.RLIMIT_AS, (PEER_BYTES, PEER_BYTES))
    start = clock()
    problem = pytoulbar2.CFN(resolution=7 if path.suffix == ".uai" else 0, vac=vac)
    problem.Read(str(path))
    solution = problem.Solve(timeLimit=seconds)
    return clock() - start, solution[0]


def proof(case, folder, run):
    path = unpacked(case, folder)
    seconds, found = ours(path, run)
    if seconds is not None and seconds < 1:
        seconds = min(seconds, ours(path, run)[0] or math.inf)
    known = case["expect"].get("log10", -case["expect"].get("cost", 0)) if "expect" in case else found
    assert found is None or abs(found - known) <= case["tolerance"], case["name"]

    def timed_peer(work, limit):
        if not (answer := isolated(work, limit)):
            return math.inf
        assert known is None or abs(value(*loaded(path), answer[1]) - known) < 1e-4, case["name"]
        return answer[0]

    theirs = math.inf
    for vac in (0, 1):
        for _ in range(2):
            took = timed_peer(partial(toulbar2, path, vac, run.clock), min(run.seconds, theirs * run.patience + 0.2))
            if (theirs := min(theirs, took)) < took or took > 1:
                break
    peers = [theirs]
    if run.cp_sat:
        peers.append(timed_peer(lambda: cp_sat.solved(*loaded(path), run.seconds), run.seconds + 20))
    return case["name"], seconds and seconds * 1e3, *(each * 1e3 if each < math.inf else None for each in peers)


def compared(suite, chosen, folder, run):
    """The times of each case, and for those that both prove, toulbar2's over ours."""
    solvers = ["bucketwise", "toulbar2", *["CP-SAT"] * run.cp_sat]
    rows = table(["ms", *solvers], (proof(case, folder, run) for case in chosen))
    ratios = {name: (theirs + ADDED_MS) / (own + ADDED_MS) for name, own, theirs, *_ in rows if own and theirs}
    record(suite, ratios)
    proved = {solver: sum(row[column] is not None for row in rows) for column, solver in enumerate(solvers, 1)}
    print(f"Of {len(rows)} instances,", ", ".join(f"{solver} proves {count}" for solver, count in proved.items()))
    print(f"Of the {len(ratios)} that both prove, toulbar2 is quicker on {sum(r < 1 for r in ratios.values())}.")
    target("Instances that we prove", proved["bucketwise"], at_least=proved["toulbar2"] if run.folder else len(rows))
    target("toulbar2's time over ours, with loading", geometric_mean(ratios.values()), at_least=2)
    return ratios


def proofs(chosen, folder, run):
    compared("search", chosen("search"), folder, run)


def families(chosen, folder, run):
    ratios = compared("optima", [case for case in chosen("optima") if case.get("tier") != "frontier"], folder, run)
    grouped = groupby(sorted(ratios), lambda name: name.partition("/")[0])
    means = table(
        ["family", "toulbar2's time over ours"],
        ((key, geometric_mean(map(ratios.get, names))) for key, names in grouped),
    )
    target("The worst family", min(mean for _, mean in means), at_least=0.8)


def frontier(chosen, folder, run):
    def row(case):
        *_, last = bw.bounds(bw.load(unpacked(case, folder)), "optimize", **run.options)
        assert last.cost_lower <= case["expect"]["cost"] <= last.cost_upper, case["name"]
        return (
            case["name"],
            last.seconds if last.exact else None,
            last.cost_lower,
            last.cost_upper,
            case["expect"]["cost"],
        )

    rows = table(
        ["", "seconds", "bound", "found", "optimum"], (row(c) for c in chosen("optima") if c["tier"] == "frontier")
    )
    print(f"We prove {sum(row[1] is not None for row in rows)} of {len(rows)}.")
    target("Share of the optima that we find", sum(row[3] == row[4] for row in rows) / len(rows), at_least=1)


def incumbent(case, folder, run):
    path = unpacked(case, folder)
    model, evidence = loaded(path)
    *_, last = bw.bounds(model, "mpe", evidence, **run.options)
    answer = isolated(lambda: toulbar2(path, 0, run.clock, math.ceil(run.seconds)), run.patience * run.seconds + 5)
    theirs = answer and f"{value(model, evidence, answer[1]):.3f}"
    reached = last.log10_lower >= case["at_least"] - case["tolerance"]
    return path.stem, f"{case['at_least']:.3f}", f"{last.log10_lower:.3f}", theirs, f"{last.log10_upper:.3f}", reached


def anytime(chosen, folder, run):
    columns = ["log10", "best known", "bucketwise", "toulbar2", "our bound", "reached"]
    rows = table(columns, (incumbent(case, folder, run) for case in chosen("anytime")))
    target(
        "Share of the best known assignments that we reach", sum(row[-1] for row in rows) / len(rows), at_least=10 / 11
    )


def marginal(case, run):
    start, (model, evidence) = run.clock(), model_of(case)
    _, *asked = (CORPUS / case["args"][case["args"].index("--query") + 1]).read_text(encoding="utf-8").split()
    try:
        found = bw.marginal_map(model, asked, evidence, **run.options).log10
    except bw.TooLarge:
        return case["name"], None
    known = case["expect"]["log10"] if "expect" in case else max(case.get("at_least", found), found)
    assert abs(found - known) <= case["tolerance"], case["name"]
    return case["name"], (run.clock() - start) * 1e3


def mmap(chosen, folder, run):
    rows = table(["ms", "bucketwise"], (marginal(case, run) for case in chosen("mmap")))
    proved = sum(row[1] is not None for row in rows)
    print(f"We prove {proved} of {len(rows)}.")
    if not run.folder:
        target("Share of the instances that we prove", proved / len(rows), at_least=30 / 34)


def main():
    parts = {"proofs": proofs, "families": families, "frontier": frontier, "anytime": anytime, "mmap": mmap}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", nargs="?", choices=parts, default="proofs")
    parser.add_argument("--folder", type=Path, help="of UAI files, to take instead of the corpus")
    parser.add_argument("-k", default="", metavar="PATTERN", help="only the cases whose name matches")
    parser.add_argument("--seconds", type=float, default=20, help="for one solver on one case")
    parser.add_argument("--processor-time", action="store_true", help="on one thread; for a machine that is busy")
    parser.add_argument("--cp-sat", action="store_true", help="run CP-SAT too")
    run = parser.parse_args()
    run.clock, run.patience = (time.process_time, 5) if run.processor_time else (time.perf_counter, 1)
    run.options = {"time_limit": run.seconds, "threads": 1 if run.processor_time else None}
    if run.folder and run.part in ("anytime", "frontier"):
        parser.error(f"{run.part} needs the best known values, which are in the corpus")

    def chosen(suite):
        offered = cases_in(run.folder) if run.folder else cases(suite)
        return [case for case in offered if re.search(run.k, case["name"])]

    with tempfile.TemporaryDirectory() as folder:
        parts[run.part](chosen, folder, run)


if __name__ == "__main__":
    main()
