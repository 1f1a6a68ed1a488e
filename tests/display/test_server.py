import base64
import json
import re
import signal
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import decision_oracle
import numpy as np
import pytest
from hypothesis import given, settings
from strategies import grid, randoms

import bucketwise as bw
from bucketwise.display.explorer import answers, cases, editing
from bucketwise.display.explorer.description import description
from bucketwise.display.explorer.explorer import Explorer, Overtaken
from bucketwise.display.explorer.tables import rows_of, tables_of

SMOKING = bw.example("smoking")
JSON = {"Content-Type": "application/json"}


def fetch(port, path, body=None, headers=None, query="token=secret"):
    with closing(HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
        connection.request("GET" if body is None else "POST", f"{path}?{query}", body, headers or {})
        response = connection.getresponse()
        return response.status, response.read(), response.headers


def test_the_command_listens_on_loopback_and_stops_on_an_interrupt():
    pytest.importorskip("uvicorn")
    command = [sys.executable, "-m", "bucketwise", "explore", "example:smoking", "--port", "0", "-e", "smoking=NO"]
    command += ["--do", "Cancer=yes", "-e", "XRay!=no", "--fault", "Bronchitis", "--cost", "XRay=3"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = urlsplit(process.stdout.readline().strip())
            assert (address.hostname, address.fragment) == ("127.0.0.1", "do:Cancer=yes&Smoking=no&XRay=yes")
            nodes = {
                node["name"]: node
                for node in json.loads(fetch(address.port, "/model", query=address.query)[1])["nodes"]
            }
            assert re.fullmatch("token=[0-9a-f]{48}", address.query)
            assert (nodes["Bronchitis"]["faults"], nodes["Smoking"]["faults"], nodes["XRay"]["cost"]) == ([1], None, 3)
            if sys.platform == "win32":
                pytest.skip("Windows cannot send Ctrl-C to one process alone; the rest has passed")
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=20)[1]
        finally:
            process.kill()
    assert process.returncode == 0


@pytest.mark.parametrize("query", ["", "token=", "token=secre", "token=%C3%A9", "token=once", "ticket=secret"])
def test_nothing_about_the_model_is_served_without_the_token(serving, query):
    port = serving(SMOKING)
    from bucketwise.display.explorer import server

    questions = [(f"/{answer.__name__}", "{}") for answer in (*server.URGENT, *server.PATIENT)]
    for path, body in [("/", None), ("/model", None), *questions]:
        status, content, _ = fetch(port, path, body, JSON, query)
        assert (status, b"lacks the right token" in content) == (403, True)
    assert fetch(port, "/index.html", query=query)[0] == 404


def test_the_address_that_a_browser_is_started_with_works_once(serving):
    port = serving(SMOKING)
    status, _, headers = fetch(port, "/", query="ticket=once")
    assert (status, headers["Location"]) == (303, "/?token=secret")
    assert fetch(port, "/", query="ticket=once")[0] == 403


def test_only_its_own_host_names_are_served(serving):
    port = serving(SMOKING)
    for host, status in {f"localhost:{port}": 200, "example.test": 400, "127.0.0.1.example.test": 400, "": 400}.items():
        assert fetch(port, "/model", headers={"Host": host})[0] == status
        assert fetch(port, "/beliefs", "{}", JSON | {"Host": host})[0] == status


def test_only_its_own_files_are_served(serving):
    port = serving(SMOKING)
    status, _, headers = fetch(port, "/")
    assert (status, "default-src 'self'" in headers["Content-Security-Policy"]) == (200, True)
    assert fetch(port, "/main.js")[2]["Content-Type"].startswith("text/javascript")
    for path in ("/server.py", "/../server.py", "/%2e%2e/server.py", "/page/main.js", "/pyproject.toml"):
        assert fetch(port, path)[0] == 404


def test_another_sites_page_is_refused_and_no_request_changes_a_later_answer(serving):
    port = serving(SMOKING)
    before, change = fetch(port, "/beliefs", "{}", JSON)[1], json.dumps({"changes": [[0, 0, [0.1, 0.9]]]})
    for origin in ("http://example.test", "null", f"http://127.0.0.1:{port + 1}"):
        assert fetch(port, "/beliefs", change, JSON | {"Origin": origin})[0] == 403
    own = JSON | {"Origin": f"http://127.0.0.1:{port}"}
    assert json.loads(fetch(port, "/beliefs", change, own)[1])["bars"][0] == pytest.approx([0.1, 0.9])
    assert fetch(port, "/beliefs", "{}", JSON)[1] == before


def test_a_bad_question_gets_a_message(serving):
    port = serving(SMOKING)
    assert fetch(port, "/beliefs", "{}", {"Content-Type": "text/plain"})[0] == 415
    assert fetch(port, "/beliefs", " " * ((1 << 20) + 1), JSON)[0] == 413
    assert [fetch(port, "/beliefs", body, JSON)[0] for body in ("{", "3", "[" * 100_000)] == [400] * 3
    questions = [("/beliefs", {"evidence": each}) for each in (3, [[0]], [[-1, 0]], [[0, 2]], [[True, "no"]])]
    questions += [
        ("/tests", {"target": "Cancer"}),
        ("/measurement", {"variable": 0, "text": "7"}),
        ("/table", {"table": 0, "start": 1}),
        ("/download", {"moved": [[0, [1e999, 0]]]}),
        ("/explanation", {"interventions": [[0, 2]]}),
        ("/beliefs", {"evidence": [[0, [1, 10**400]]]}),
        ("/beliefs", {"evidence": [[0, [1, -1]]]}),
        *(
            ("/beliefs", {"changes": [change]})
            for change in ([0, 0, [0.5, 0.9]], [0, 0, [1]], [0, 1, [1, 0]], [9, 0, []])
        ),
        ("/buckets", {"task": "mar", "order": [0, 0]}),
        ("/buckets", {"task": [], "order": {}}),
        *((path, {}) for path in ("/options", "/information", "/risk", "/tornado")),
    ]
    for path, question in questions:
        assert list(json.loads(fetch(port, path, json.dumps(question), JSON)[1])) == ["error"]


@settings(max_examples=40)
@given(randoms)
def test_a_diagrams_utilities_add_up_to_its_meu_or_the_refusal_is_the_same(rng):
    diagram = decision_oracle.random_diagram(rng)
    pairs = [[number, rng.randrange(v.size)] for number, v in enumerate(diagram.variables) if rng.random() < 0.25]
    seen = {diagram.names[number]: diagram.variables[number].states[state] for number, state in pairs}
    answer = answers.or_refusal(lambda: answers.beliefs(Explorer.of(diagram, "", {}), {"evidence": pairs}))
    try:
        value = bw.meu(diagram, seen).value
    except bw.ImpossibleEvidence:
        assert set() < set(answer["conflict"]) <= {number for number, _ in pairs}
    except bw.QueryError:
        assert "cannot be known yet" in answer["error"]
    else:
        parts = answer["utilities"]
        assert sum(parts) == pytest.approx(value, abs=1e-9 * sum(map(abs, parts)) + 1e-9)


def test_a_model_with_too_many_states_is_refused():
    with pytest.raises(bw.TooLarge, match="limit is 20,000"):
        Explorer.of(bw.MarkovNetwork([], [bw.Variable("x", 20_001)]), "", {})


def test_a_slow_answer_gives_way_to_a_click():
    explorer = Explorer.of(SMOKING, "", {})
    explorer.click_waits.set()
    with pytest.raises(Overtaken):
        answers.tests(explorer, {})


def test_the_address_has_every_kind_of_finding_and_an_exact_name_wins():
    a, clash, c = bw.Variable("A", 3), bw.Variable("not:A", 2), bw.Variable("C", 2)
    model = bw.MarkovNetwork([], [a, clash, c])
    evidence = [{"A": ["0", "1"], "not:A": "1"}, *[{"C": {"0": 0.5, "1": 2}}] * 2]
    assert cases.fragment(model, evidence) == "not:A=1&:not:A=2&like:C=0.25,4.0"


@pytest.mark.parametrize(
    ("model", "filename", "change", "saved"),
    [
        (SMOKING, "Smoking.BIF.gz", [0, 0, [0.1, 0.9]], "Smoking.bif"),
        (bw.example("oil-wildcatter"), "oil", [2, 1, [-3]], "oil.xdsl"),
        (grid(2, 2), "grid", [1, 1, [0, 7]], "grid.uai"),
    ],
)
def test_a_download_has_the_changed_row_and_writes_no_file(model, filename, change, saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reply = editing.download(Explorer.of(model, filename, {}), {"changes": [change]})
    assert (reply["name"], list(tmp_path.iterdir())) == (saved, [])
    (tmp_path / saved).write_bytes(base64.b64decode(reply["base64"]))
    table, row, numbers = change
    loaded, expected = bw.load(saved), rows_of(tables_of(model)[table]).copy()
    expected[row] = numbers
    assert rows_of(tables_of(loaded)[table]) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["student", "circuit", "small grid", "large grid", "star"])
def test_cards_do_not_overlap(name):
    hub = bw.Variable("hub", 9)
    star = [bw.Factor([hub, bw.Variable(n, 2 + n % 3)], np.full((9, 2 + n % 3), 1 / (2 + n % 3))) for n in range(100)]
    built = {"small grid": grid(5, 5), "large grid": grid(20, 20)}
    built["star"] = bw.BayesianNetwork([bw.Factor(hub, np.full(9, 1 / 9)), *star])
    described = description(Explorer.of(built.get(name) or bw.example(name), "", {"time_limit": 0.01}))
    centres, heights = np.array(described["centres"]), np.array([card["height"] for card in described["cards"]])
    across, down = np.abs(centres[:, None] - centres).T
    overlapping = (across < described["sizes"]["width"]) & (down < (heights[:, None] + heights) / 2)
    assert overlapping.sum() == len(centres)
    assert np.ptp(centres[:, 0]) < 2500 or name == "large grid"


def test_too_many_steps_are_refused_before_they_are_unrolled():
    with pytest.raises(bw.TooLarge, match="Give fewer --steps"):
        Explorer.of(bw.DynamicNetwork(SMOKING), "", {}, steps=800_000)


def test_the_nodes_of_a_policy_graph_are_no_variables_of_the_page():
    reset = [[0.5, 0.5]] * 2
    tiger = bw.pomdp(
        transitions=[[[1, 0], [0, 1]], reset, reset],
        observations=[[[0.85, 0.15], [0.15, 0.85]], reset, reset],
        rewards=[[-1, -100, 10], [-1, 10, -100]],
        horizon=12,
    )
    explorer, found = Explorer.of(tiger, "", {}), bw.marginals(tiger)
    assert len(found) > len(tiger.names)
    assert answers.beliefs(explorer, {})["bars"] == [pytest.approx(found[name].values) for name in tiger.names]
    assert len(answers.explanation(explorer, {})["states"]) == len(tiger.names)
