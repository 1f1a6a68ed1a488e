"""The textbook's four applications of marginal MAP, generated at growing sizes, to show how far each goes.

    python benchmarks/applications.py [-k PATTERN] [--seconds S]

Each generator returns a model, the variables to maximise over, and the evidence. `bounds` runs on it until the
proof or the deadline, and the value of its assignment is checked wherever that sum is within reach.
"""

import argparse
import itertools
import re

import numpy as np
from harness import table

import bucketwise as bw


def drawn(tables, observed, rng):
    """The states of some variables in one draw, from tables in which parents come before their children."""
    states = {}
    for factor in tables:
        *parents, child = factor.variables
        states[child.name] = rng.choice(child.size, p=factor.values[tuple(states[p.name] for p in parents)])
    return {variable.name: variable.states[states[variable.name]] for variable in observed}


def haplotypes(people, loci, rng):
    """Everyone's two alleles at each locus, given the genotypes of two people in three.

    Which alleles were passed on is summed out. The family grows by turns: a couple has three children, and the last of
    them marries someone from outside.
    """
    parents_of = [None, None]
    while len(parents_of) < people:
        couple = len(parents_of) - 2, len(parents_of) - 1
        parents_of += [couple, couple, couple, None]
    chosen = np.array([[np.eye(2)[[a, b]] for b in (0, 1)] for a in (0, 1)])
    counted = np.array([[np.eye(3)[a + b] for b in (0, 1)] for a in (0, 1)])
    alleles, tables, genotypes, frequencies = {}, [], [], rng.uniform(0.2, 0.8, loci)
    for person, parents in enumerate(parents_of[:people]):
        for side, locus in itertools.product((0, 1), range(loci)):
            allele = alleles[person, side, locus] = bw.Variable(f"allele_{person}_{side}_{locus}", 2)
            if parents is None:
                tables.append(bw.Factor(allele, [frequencies[locus], 1 - frequencies[locus]]))
                continue
            selector, before = (bw.Variable(f"selector_{person}_{side}_{at}", 2) for at in (locus, locus - 1))
            crossing = [[0.95, 0.05], [0.05, 0.95]]
            tables.append(bw.Factor([before, selector], crossing) if locus else bw.Factor(selector, [0.5, 0.5]))
            tables.append(bw.Factor([*(alleles[parents[side], s, locus] for s in (0, 1)), selector, allele], chosen))
        for locus in range(loci if person % 3 else 0):
            genotypes.append(bw.Variable(f"genotype_{person}_{locus}", 3))
            tables.append(bw.Factor([alleles[person, 0, locus], alleles[person, 1, locus], genotypes[-1]], counted))
    return bw.BayesianNetwork(tables), [v.name for v in alleles.values()], drawn(tables, genotypes, rng)


def decoding(bits, percent_flipped, rng):
    """The first half of a message, sent with as many parity bits, each of four message bits, over a noisy channel."""
    sent = [bw.Variable(f"bit_{number}", 2) for number in range(2 * bits)]
    parity = np.eye(2)[np.indices([2] * 4).sum(axis=0) % 2]
    tables = [bw.Factor(bit, [0.5, 0.5]) for bit in sent[:bits]]
    tables += [
        bw.Factor([*(sent[at] for at in rng.choice(bits, 4, replace=False)), bit], parity) for bit in sent[bits:]
    ]
    received, flip = [bw.Variable(f"received_{number}", 2) for number in range(2 * bits)], percent_flipped / 100
    tables += [bw.Factor(pair, [[1 - flip, flip], [flip, 1 - flip]]) for pair in zip(sent, received, strict=True)]
    return bw.BayesianNetwork(tables), [bit.name for bit in sent[: bits // 2]], drawn(tables, received, rng)


def planning(side, steps, rng):
    """The moves most likely to bring a blind robot from any cell of a slippery floor with obstacles to its corner."""
    cells = side * side
    blocked = set(rng.choice(np.arange(side + 1, cells), cells // 8, replace=False).tolist())
    moved = np.zeros((cells, 4, cells))
    for cell, (move, (down, right)) in itertools.product(range(cells), enumerate([(-1, 0), (1, 0), (0, -1), (0, 1)])):
        row, column = cell // side + down, cell % side + right
        is_open = 0 <= row < side and 0 <= column < side and row * side + column not in blocked
        moved[cell, move, row * side + column if is_open else cell] += 0.85
        moved[cell, move, cell] += 0.15
    places = [bw.Variable(f"place_{step}", cells) for step in range(steps + 1)]
    moves = [bw.Variable(f"move_{step}", 4) for step in range(steps)]
    start = np.array([cell not in blocked for cell in range(cells)]) / (cells - len(blocked))
    tables = [bw.Factor(places[0], start), *(bw.Factor(move, [0.25] * 4) for move in moves)]
    tables += [bw.Factor(scope, moved) for scope in zip(places, moves, places[1:], strict=False)]
    return bw.BayesianNetwork(tables), [move.name for move in moves], {places[-1].name: "0"}


def diagnosis(diseases, findings, rng):
    """Half of the diseases, given findings that are all present. Each finding is a noisy-OR of 20 diseases."""
    causes = [bw.Variable(f"disease_{number}", ["no", "yes"]) for number in range(diseases)]
    tables = [bw.Factor(cause, [1 - p, p]) for cause, p in zip(causes, rng.uniform(0.001, 0.03, diseases), strict=True)]
    effects = [bw.Variable(f"finding_{number}", ["no", "yes"]) for number in range(findings)]
    for effect in effects:
        own = [causes[at] for at in rng.choice(diseases, 20, replace=False)]
        tables.append(bw.noisy_or(effect, dict(zip(own, rng.uniform(0.1, 0.9, 20), strict=True)), leak=0.01))
    asked = [cause.name for cause in causes[: diseases // 2]]
    return bw.BayesianNetwork(tables), asked, {effect.name: "yes" for effect in effects}


SIZES = {
    haplotypes: [(13, 30), (13, 100), (21, 30)],
    decoding: [(64, 5), (128, 5), (256, 5), (512, 5)],
    planning: [(5, 12), (6, 16), (8, 20), (12, 40)],
    diagnosis: [(600, 10), (600, 15), (600, 20), (600, 30)],
}


def row(generator, size, seconds):
    model, asked, evidence = generator(*size, np.random.default_rng(0))
    *_, last = bw.bounds(model, "mmap", evidence, variables=asked, time_limit=seconds)
    given = [evidence, last.assignment]
    is_whole = bw.plan(model, "pr", given, time_limit=seconds / 2).fits
    assert not is_whole or abs(bw.probability(model, given).log10 - last.log10_lower) < 1e-6
    lower, gap = f"{last.log10_lower:.3f}", f"{last.log10_upper - last.log10_lower:.2f}"
    return f"{generator.__name__}{size}", last.seconds if last.exact else None, lower, is_whole, gap


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("-k", default="", metavar="PATTERN", help="only the generators whose name matches")
    parser.add_argument("--seconds", type=float, default=10, help="for one model")
    run = parser.parse_args()
    chosen = [(each, size) for each, sizes in SIZES.items() for size in sizes if re.search(run.k, each.__name__)]
    table(["", "seconds to a proof", "log10", "is its whole sum", "gap"], (row(*case, run.seconds) for case in chosen))


if __name__ == "__main__":
    main()
