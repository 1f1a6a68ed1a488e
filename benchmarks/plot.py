"""Draws docs/images/speed.png from the last runs of networks.py, counting.py, and search.py proofs and families.

python benchmarks/plot.py
"""

import json

from harness import IMAGES, RESULTS, geometric_mean
from matplotlib.figure import Figure

TITLES = {
    "networks": "All marginals, repeated\nagainst pyAgrum",
    "search optima": "Best assignments, where both prove them\nagainst toulbar2",
    "counting": "Model counts, where both finish\nagainst Ganak or d4",
}


def main():
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    panels = figure.subplots(1, len(TITLES), sharey=True)
    for axes, (names, title) in zip(panels, TITLES.items(), strict=True):
        ratios = sorted(
            r for name in names.split() for r in json.loads((RESULTS / f"{name}.json").read_text()).values()
        )
        colours = ["#1f5fa8" if ratio >= 1 else "#c4501b" for ratio in ratios]
        axes.bar(range(len(ratios)), [ratio - 1 for ratio in ratios], bottom=1, color=colours)
        axes.axhline(1, color="black", linewidth=0.8)
        axes.set(yscale="log", xticks=[], xlabel=f"{len(ratios)} models; geometric mean {geometric_mean(ratios):.3g}")
        axes.set_title(title, fontsize=10)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].set_ylabel("the peer's time over ours")
    figure.savefig(IMAGES / "speed.png", dpi=100)


if __name__ == "__main__":
    main()
