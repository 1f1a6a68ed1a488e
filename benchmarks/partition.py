"""`bucketwise pr` as a whole process on the UAI 2014 instances above 2^23, against pyGMs and cotengra.

    python benchmarks/partition.py [TEXT]

Each instance is set against whichever peer is fastest on it, so a peer is stopped once it cannot be that. The run alone
is set against the faster of cotengra's two contractions. This takes about ten minutes.
"""

import compileall
import json
import resource
import subprocess
import sys
from pathlib import Path

from harness import CORPUS, PEER_BYTES, best_of, cases, geometric_mean, model_of, table, target, timed

import bucketwise as bw

PEER_SECONDS = 12


def process(words, seconds):
    """The time and output of a Python process, or None if it fails."""

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (PEER_BYTES, PEER_BYTES))

    line = [sys.executable, *words]
    try:
        took, done = timed(
            lambda: subprocess.run(line, cwd=CORPUS, capture_output=True, timeout=seconds, preexec_fn=limit)
        )
    except subprocess.TimeoutExpired:
        return None
    return None if done.returncode else (took, done.stdout)


def peer(name, case, seconds):
    """The seconds of the process and of its contraction, the better of two runs where they are short."""
    files = [word for word in case["args"][1:] if word != "--evidence"]
    runs = []
    while len(runs) < 2 and sum(whole for whole, _ in runs) < 1.5:
        if not (done := process([Path(__file__).resolve().with_name("peers.py"), name, *files], seconds)):
            break
        log10, alone, repeat = map(float, done[1].split())
        if not abs(log10 - case["expect"]["log10"]) <= case["tolerance"]:
            break
        runs.append((done[0] - repeat, alone))
    return tuple(map(min, zip(*runs, strict=True))) if runs else None


def compare(case):
    whole, out = min(process(["-m", "bucketwise", *case["args"], "--format", "json"], 120) for _ in range(2))
    assert abs(json.loads(out)["log10"] - case["expect"]["log10"]) <= case["tolerance"], case["name"]
    model, evidence = model_of(case)
    bw.plan(model, "pr", evidence)
    alone, _ = best_of(lambda: bw.probability(model, evidence), most=2)

    peers = {name: found for name in ("greedy", "searching") if (found := peer(name, case, PEER_SECONDS))}
    contraction = min((seconds for _, seconds in peers.values()), default=None)
    if found := peer("pygms", case, min((seconds for seconds, _ in peers.values()), default=PEER_SECONDS)):
        peers["pygms"] = found
    best = min(peers, key=peers.get, default=None)
    return case["name"].removesuffix("/pr"), whole, best and peers[best][0], best, alone, contraction


def main():
    compileall.compile_dir(Path(bw.__file__).parent, quiet=1)  # as an installer does
    chosen = [case for case in cases("uai2014") if case["args"][0] == "pr" and case["work_log2"] > 23]
    chosen = [case for case in chosen if "".join(sys.argv[1:2]) in case["name"]]
    rows = table(["s", "process", "best peer", "which", "run alone", "cotengra alone"], map(compare, chosen))
    whole = {name: theirs / ours for name, ours, theirs, *_ in rows if theirs}
    print(
        f"A peer answers {len(whole)} of {len(rows)} in {PEER_SECONDS} s and {PEER_BYTES >> 30} GiB. Only those count."
    )
    target("Whole process", geometric_mean(whole.values()), at_least=6)
    target("Whole process, the least", min(whole.values()), at_least=1)
    alone = [theirs / ours for *_, ours, theirs in rows if theirs]
    target("Run alone", geometric_mean(alone), at_least=2)
    print(f"Run alone, the least: {min(alone):.2g}")


if __name__ == "__main__":
    main()
