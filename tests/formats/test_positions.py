import random

import numpy as np
import pytest

import bucketwise as bw


def random_network(seed):
    rng = random.Random(seed)
    variables = [bw.Variable(f"v{n}", ["a", "b"]) for n in range(rng.randint(3, 16))]
    families = [[*rng.sample(variables[:n], min(n, rng.randrange(3))), child] for n, child in enumerate(variables)]
    return bw.BayesianNetwork([bw.Factor(family, np.full([2] * len(family), 0.5)) for family in families])


@pytest.mark.parametrize("seed", range(20))
def test_in_a_small_saved_model_no_node_covers_an_arc_or_another_node(seed, tmp_path):
    bw.save(random_network(seed), tmp_path / "saved.xdsl")
    model = bw.load(tmp_path / "saved.xdsl")
    centres = {name: np.array(note.position) for name, note in model.annotations.items()}
    for child, centre in centres.items():
        for parent in (child, *model.parents(child)):
            points = np.linspace(centres[parent], centre, 200)
            covering = {name for name, at in centres.items() if (np.abs(points - at) < (50, 30)).all(axis=1).any()}
            assert covering == {parent, child}
            assert centres[parent][1] <= centre[1]
