import itertools
import json
import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import awkward
import numpy as np
import pytest
from hypothesis import given, settings
from strategies import grid, random_evidence, random_network, randoms

import bucketwise as bw

pytest.importorskip("pygraphviz")

SMOKING, TEXTBOOK, OIL = map(bw.example, ["smoking", "textbook", "oil-wildcatter"])
SEEN = {"Smoking": "no", "Dyspnoea": "yes"}
SVG = "{http://www.w3.org/2000/svg}"


def words(picture):
    return [each.text.replace("\xa0", " ") for each in ElementTree.fromstring(picture.to_svg()).iter(f"{SVG}text")]


def laid_out(picture):
    return json.loads(picture.render("json0"))


def test_a_network_shows_each_posterior_as_a_number_and_a_bar():
    picture = bw.draw(SMOKING, SEEN)
    shown, cancer = words(picture), bw.posterior(SMOKING, "Cancer", SEEN)["yes"]
    assert shown[shown.index("Cancer") :][:5] == ["Cancer", "no", f"{1 - cancer:.1%}", "yes", f"{cancer:.1%}"]
    assert shown.count("observed") == 2
    assert "P(evidence) = 0.1709" in shown
    bars = [int(width) / 72 for width in re.findall(r'width="(\d+)"[^<]*bgcolor="#2f6fd0"', picture.dot)]
    due = [p for name, table in bw.marginals(SMOKING, SEEN).items() if name not in SEEN for p in table.values]
    assert bars == pytest.approx(due, abs=0.007)
    assert len(laid_out(picture)["edges"]) == 6


def test_many_states_are_cut_to_the_most_probable():
    shown = words(bw.draw(bw.BayesianNetwork([bw.Factor([bw.Variable("x", 20)], np.arange(20) / 190)])))
    assert shown[1::2] == [*map(str, range(12, 20)), "(12 more)"]
    assert shown[-1] == f"{66 / 190:.1%}"


def test_a_diagram_has_the_usual_shapes_and_dashed_information_arcs():
    graph = laid_out(bw.draw(OIL))
    names = [node["label"] for node in graph["objects"]]
    shapes = {node["label"]: node["shape"] for node in graph["objects"]}
    assert [shapes[name] for name in ("Oil", "Drill", "Payoff")] == ["ellipse", "box", "diamond"]
    dashed = {names[edge["head"]] for edge in graph["edges"] if edge.get("style") == "dashed"}
    assert dashed == {"Drill"}


def test_the_ordered_graph_shows_fill_edges_and_widths_before_and_after_evidence():
    ordering = list("AFDCBG")
    picture = bw.draw(TEXTBOOK, {"B": 1}, kind="order", textbook_order=ordering)
    orders = [bw.order(TEXTBOOK, seen, textbook_order=ordering) for seen in (None, {"B": 1})]
    assert [line for line in words(picture) if line.startswith("width ")] == [
        f"width {each.width}, induced width {each.induced_width}" for each in orders
    ]
    assert picture.dot.count('style="dashed"') == sum(len(each.fill_edges) for each in orders) == 4
    assert "After evidence" not in words(bw.draw(TEXTBOOK, kind="order"))


def test_the_bucket_tree_has_an_edge_for_each_message_with_its_size():
    picture = bw.draw(TEXTBOOK, {"G": 1}, kind="buckets", textbook_order=list("AFDCBG"))
    assert sorted(int(line.split()[0]) for line in words(picture) if re.fullmatch(r"\d+ entries", line)) == [
        2,
        2,
        4,
        8,
        16,
    ]
    assert len(laid_out(picture)["edges"]) == 5


def test_a_risk_profile_labels_each_total():
    best = bw.meu(OIL)
    assert bw.draw(best) == bw.draw(best.risk_profile()) == bw.draw(OIL, kind="risk")
    assert {"-80", "20.0%", "190", "18.0%", "mean 22.5", "Chance of a loss: 61.0%"} <= set(words(bw.draw(best)))


@pytest.mark.parametrize("totals", [[0], [7], [-1e9, 3e12], [1e-9, 2e-9], [1e6, 1e6 + 0.01], list(range(5000))])
def test_a_risk_profile_of_any_range_keeps_its_size(totals):
    picture = bw.draw(bw.RiskProfile(np.array(totals, float), np.full(len(totals), 1 / len(totals))))
    left, bottom, right, top = map(float, laid_out(picture)["bb"].split(","))
    assert (right - left, top - bottom) == pytest.approx((450, 270), abs=60)


def test_a_tornados_ends_are_the_posteriors_of_the_moved_models():
    student, target, seen = bw.example("student"), {"Intelligence": "high"}, {"Letter": "weak", "Happy": "yes"}
    found = bw.sensitivity(student, target, seen)
    swings = list(found.swings(0.5))
    for swing in swings:
        (child, state), *row = re.findall(r"(\w+)=(\w+)", swing.label)
        table = student.table(child)
        at = tuple(table.variables[axis].index(label) for axis, (_, label) in enumerate([*row, (child, state)]))
        for value, posterior in zip(swing.values, swing.posteriors, strict=True):
            moved = table.to_numpy()
            moved[at[:-1]] *= (1 - value) / (1 - moved[at])
            moved[at] = value
            tables = [bw.Factor(table.variables, moved) if each is table else each for each in student.factors]
            assert bw.posterior(bw.BayesianNetwork(tables), "Intelligence", seen)["high"] == pytest.approx(posterior)
    widths = [abs(swing.posteriors[1] - swing.posteriors[0]) for swing in swings]
    assert len(swings) > 12
    assert widths == sorted(widths, reverse=True)
    shown = words(bw.draw(found, spread=0.5))
    assert [line for line in shown if line.endswith(")") and line.startswith("P(")] == [s.label for s in swings[:12]]


def test_a_diagrams_tornado_writes_money_out_and_names_the_threshold_not_the_bars_end():
    oil = bw.example("oil-wildcatter")
    for name in ("TestCost", "Payoff"):
        oil = oil.with_utility(name, oil.utilities[name] * 10_000)
    shown = words(bw.draw(bw.sensitivity(oil)))
    assert {"1,800,000 to 2,200,000", "0.45 to 0.55", f"Test=no below {27 / 59:.4f}"} <= set(shown)
    assert not any("e+" in line for line in shown)


def test_a_tornado_of_a_certain_target_says_so():
    assert "No entry moves this posterior." in words(bw.draw(SMOKING, SEEN, target={"Smoking": "no"}))


def test_a_large_model_draws_a_neighbourhood():
    model = grid(12, 12)
    shown = words(bw.draw(model, around="x5_5"))
    assert {name for name in shown if name in model.names} == {"x5_5", "x4_5", "x6_5", "x5_4", "x5_6"}
    assert {"+3 neighbours", "5 of 144 nodes, around x5_5"} <= set(shown)
    assert "13 of 144 nodes, around x5_5" in words(bw.draw(model, around="x5_5", radius=2, kind="order"))
    assert "3 of 144 nodes, around x0_0" in words(bw.draw(model, {"x0_0": 1}))
    assert any("of 144 nodes" in line for line in words(bw.draw(model, kind="buckets")))


def test_a_dense_model_is_cut_by_its_edges():
    clique = bw.Graph(itertools.combinations(range(100), 2))
    assert len(laid_out(bw.draw(clique, around=0))["edges"]) <= 400


@settings(max_examples=15)
@given(randoms)
def test_every_kind_of_any_network_renders(rng):
    model = random_network(rng)
    seen = random_evidence(rng, model)
    for kind in ["structure", "order", "buckets"] + ["network"] * bool(bw.probability(model, seen)):
        assert all(name in " ".join(words(bw.draw(model, seen, kind=kind))) for name in model.names)


@pytest.mark.parametrize("kind", ["network", "structure", "order", "buckets"])
def test_names_stay_text(kind):
    for model in (awkward.network(), awkward.diagram()):
        picture = bw.draw(model, {awkward.NAMES[1]: awkward.NAMES[0]}, kind=kind)
        shown = "\n".join(words(picture))
        assert all(name in shown for name in model.names)
        assert "<script" not in picture.to_svg()


def test_names_stay_text_in_a_tornado_and_any_name_renders():
    first, second = awkward.NAMES[:2]
    assert f"P({second}={first} | evidence) = 0.59" in words(bw.draw(awkward.network(), target={second: first}))
    odd = awkward.network(["", " ", "\0\n\ud800\uffff", "w" * 50_000])
    for kind in ("network", "structure", "order", "buckets"):
        assert "\\x00\\n\\ud800\\uffff" in "".join(words(bw.draw(odd, kind=kind)))


def test_the_suffix_gives_the_format(tmp_path):
    picture = pickle.loads(pickle.dumps(bw.draw(SMOKING)))
    for name, start in {"a.svg": b"<?xml", "a.PNG": b"\x89PNG", "a.dot": b"digraph"}.items():
        picture.save(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    with pytest.raises(bw.QueryError, match=r"ends in \.svg, \.png or \.dot"):
        picture.save(tmp_path / "a.jpg")
    assert len(list(tmp_path.iterdir())) == 3


def test_a_picture_has_its_authors_titles_and_layout_and_fits_a_cell(hepar):
    notes = hepar.annotations.values()
    for kind in ("network", "structure"):
        picture = bw.draw(hepar, {"jaundice": "present"}, kind=kind)
        nodes = laid_out(picture)["objects"]
        centres = np.array([node["pos"].split(",") for node in nodes], dtype=float) * (1, -1)
        for axis in (0, 1):
            assert np.corrcoef(centres[:, axis], [note.position[axis] for note in notes])[0, 1] > 0.99
        sizes = np.array([(node["width"], node["height"]) for node in nodes], dtype=float) * 72
        assert (np.abs(centres[:, None] - centres) < (sizes[:, None] + sizes) / 2).all(axis=2).sum() == len(nodes)
        assert "History of alcohol abuse" in " ".join(words(picture))
    assert "max-width:100%" in ElementTree.fromstring(picture._repr_svg_()).get("style")


@pytest.mark.parametrize(
    "position", [lambda at: (5, 5), lambda at: (at, 0) if at else None, lambda at: (1e300 * at, at)]
)
def test_odd_positions_and_titles_still_give_a_picture(position):
    model = awkward.network()
    notes = {name: {"position": position(at), "title": awkward.NAMES[at - 1]} for at, name in enumerate(model.names)}
    assert awkward.NAMES[0] in words(bw.draw(model.with_annotations(notes), kind="structure"))


def test_threads_may_share_a_picture():
    picture = bw.draw(SMOKING, SEEN)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: picture._repr_svg_(), range(8))) == {picture._repr_svg_()}


def test_without_graphviz_dot_and_notebook_tables_still_work(monkeypatch, tmp_path):
    assert "<img" in SMOKING._repr_html_()
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    bw.draw(SMOKING).save(tmp_path / "a.dot")
    with pytest.raises(bw.QueryError, match=r"pip install '\.\[draw\]'"):
        bw.draw(SMOKING).save(tmp_path / "a.svg")
    assert [path.name for path in tmp_path.iterdir()] == ["a.dot"]
    html = SMOKING._repr_html_()
    assert "<img" not in html
    assert "Cancer, Smoking" in html


@pytest.mark.parametrize("name", ["map-colouring", "coding", "pedigree", "tiger"])
def test_every_kind_of_model_shows_in_a_notebook(name):
    model = bw.example(name)
    assert model.names[0] in model._repr_html_()


@pytest.mark.parametrize(
    ("subject", "options", "message"),
    [
        (SMOKING, {"kind": "tornedo"}, "no picture 'tornedo'"),
        (SMOKING, {"kind": "tornado"}, "needs a target"),
        (SMOKING, {"kind": "risk"}, "needs an influence diagram"),
        (SMOKING, {"around": "Canser"}, "no variable 'Canser'"),
        (SMOKING, {"radius": -1}, "radius"),
        (SMOKING, {"target": {"Cancer": "yes"}, "spread": 2}, "between 0 and 1"),
        ("smoking.bif", {}, "needs a model"),
    ],
)
def test_a_bad_request_is_named(subject, options, message):
    with pytest.raises(bw.QueryError, match=message):
        bw.draw(subject, **options)
