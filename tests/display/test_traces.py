import itertools
import math
import pickle
import shutil
import subprocess
from fractions import Fraction
from html.parser import HTMLParser
from unittest import mock

import awkward
import constraint_oracle
import decision_oracle
import oracle
import pytest
from hypothesis import assume, given
from strategies import grid, random_bayesian_network, random_evidence, random_names, random_network, randoms

import bucketwise as bw
from bucketwise.engine.execution import messages

TEXTBOOK = bw.example("textbook")


def sent(trace):
    return " ".join(str(message.function) for message in trace.messages)


@pytest.mark.parametrize(
    ("ordering", "messages", "receivers", "width"),
    [
        ("ACBFDG", "λ_G(F) λ_D(A,B) λ_F(B,C) λ_B(A,C) λ_C(A)", "FBBCA", 2),
        ("AFDCBG", "λ_G(F) λ_B(A,D,C,F) λ_C(A,D,F) λ_D(A,F) λ_F(A)", "FCDFA", 4),
    ],
)
def test_the_textbook_orderings_send_the_textbook_messages(ordering, messages, receivers, width):
    trace = bw.trace(TEXTBOOK, "mar", {"G": 1}, textbook_order=list(ordering))
    assert sent(trace) == messages
    assert [message.receiver for message in trace.messages] == list(receivers)
    assert (trace.order, trace.induced_width) == (tuple(ordering[::-1]), width)
    assert "λ_G(F) = P(G=1|F)  → bucket F" in str(trace)
    assert trace.answer.table.to_dict() == pytest.approx(bw.posterior(TEXTBOOK, "A", {"G": 1}).to_dict())


def test_an_observed_bucket_assigns_each_function_separately():
    trace = bw.trace(TEXTBOOK, "mpe", {"B": 0}, textbook_order=list("AFDCBG"))
    assert [(str(m.function), m.receiver) for m in trace["B"].sent] == [
        ("λ_B^1(A)", "A"),
        ("λ_B^2(A,D)", "D"),
        ("λ_B^3(C,F)", "C"),
    ]
    assert trace.induced_width == 2
    assert "P(D|A,B=0)" in str(trace)


def test_with_every_variable_observed_the_assignment_is_empty():
    seen = dict.fromkeys(TEXTBOOK.names, 1)
    answer = bw.trace(TEXTBOOK, "mpe", seen).answer
    assert (answer.assignment, answer.value) == ({}, pytest.approx(float(bw.probability(TEXTBOOK, seen))))


def test_a_barren_variable_keeps_its_bucket():
    trace = bw.trace(TEXTBOOK, variables="A", numbers=True)
    assert sorted(trace.order) == list("ABCDFG")
    assert all(message.table.values == pytest.approx(1) for message in trace.messages)


def check_messages(trace, originals):
    """Each table is what its printed formula gives, worked out entry by entry from the `originals`."""
    values = dict(originals)
    states = {step.variable.name: step.variable.states for step in trace.steps}
    for step in trace.steps:
        name, merge = step.variable.name, {"sum": sum, "max": max}.get(step.role)
        for function, inputs, _, entries, table in step.sent:
            if step.role == "observed":
                values[function] = values[inputs[0]]
                continue
            assert entries == table.values.size
            for labels in itertools.product(*(states[each] for each in table.names)):
                world = trace.observed | dict(zip(table.names, labels, strict=True))
                weights, terms = [], []
                for at in ({**world, name: state} for state in states[name]):
                    weights.append(math.prod(values[f](at) for f in inputs if not f.is_utility))
                    terms.append(sum(values[f](at) for f in inputs if f.is_utility))
                due = merge(weights)
                if function.is_utility and len(inputs) > sum(f.is_utility for f in inputs):
                    due = due and sum(w * term for w, term in zip(weights, terms, strict=True)) / due
                elif function.is_utility:
                    due = merge(terms)
                assert float(table[labels]) == pytest.approx(due, rel=1e-9, abs=1e-6 * function.is_utility)
            values[function] = entry_of(table)


def entry_of(table):
    return lambda world: table[{name: world[name] for name in table.names}]


def originals_of(model, trace):
    tables = {("P", "", table.names): table for table in model.factors}
    tables |= {("u", term.name, term.factor.names): term.factor for term in getattr(model, "utilities", ())}
    functions = [*(f for step in trace.steps for f in step.functions), *trace.constants]
    return {f: entry_of(tables[f[:3]]) for f in functions if f[:3] in tables}


@given(randoms)
def test_each_table_follows_from_its_formula_wherever_the_observed_buckets_are(rng):
    model = random_bayesian_network(rng)
    seen = {v.name: rng.choice(v.states) for v in model.variables if rng.random() < 0.3}
    assume(oracle.probability(model, seen))
    order = rng.sample(model.names, len(model.names))
    trace = bw.trace(model, rng.choice(["pr", "mar", "mpe"]), seen, order=order)
    assert list(trace.order) == order
    assert trace.induced_width == bw.order(model, trace.observed, order=order).induced_width
    check_messages(trace, originals_of(model, trace))


@given(randoms)
def test_the_answers_are_those_of_enumeration(rng):
    model, task = random_network(rng), rng.choice(["pr", "mar", "mpe", "mmap"])
    seen = random_evidence(rng, model)
    free = [name for name in model.names if name not in bw.trace(model, "pr", seen, numbers=False).observed]
    asked = [name for name in random_names(rng, model) if name in free] if task in ("mar", "mmap") else None
    assume(asked != [])
    total = oracle.probability(model, seen)
    if not total and task != "pr":
        with pytest.raises(bw.ImpossibleEvidence):
            bw.trace(model, task, seen, variables=asked)
        return
    trace = bw.trace(model, task, seen, variables=asked, numbers=True)
    answer, due = trace.answer, total
    if task == "mar":
        for labels, p in oracle.posterior(model, asked, seen).items():
            assert answer.table[labels] == pytest.approx(p, abs=1e-9)
    elif task != "pr":
        names = asked or free
        weights = oracle.table(model, names, seen)
        due = max(weights.values())
        assert weights[tuple(answer.assignment[name] for name in names)] / due == pytest.approx(1)
    assert abs(Fraction(answer.value) - due) <= due / 10**9
    assert all(
        f"Bucket {name}" in form for name in model.names for form in (str(trace), trace.to_html(), trace.to_latex())
    )


@given(randoms)
def test_both_parts_of_a_diagram_follow_from_their_formulas_and_give_the_meu(rng):
    diagram = decision_oracle.random_diagram(rng)
    seen = {v.name: rng.choice(v.states) for v in diagram.variables if rng.random() < 0.2}
    try:
        best = bw.meu(diagram, seen)
    except bw.BucketwiseError as error:
        with pytest.raises(type(error)):
            bw.trace(diagram, "meu", seen)
        return
    trace = bw.trace(diagram, "meu", seen, numbers=True)
    values = originals_of(diagram, trace)
    check_messages(trace, values)
    for function, inputs, _, _, table in trace.messages:
        values[function] = values[inputs[0]] if table is None else entry_of(table)
    total = sum(values[f](trace.observed) for f in trace.constants if f.is_utility)
    assert total == pytest.approx(best.value, abs=1e-6)
    assert [step.variable.name for step in trace.forward] == [
        d for d in diagram.decision_order if d not in trace.observed
    ]
    assert "MEU = " in str(trace)


def test_evidence_beyond_the_range_of_a_float_gives_no_false_zero():
    cause, act = bw.Variable("X", 2), bw.Variable("D", 2)
    signs = [bw.Variable(f"s{n}", 2) for n in range(4)]
    tables = [bw.Factor([cause], [0.5, 0.5]), *(bw.Factor([cause, s], [[1, 1e-100], [1, 2e-100]]) for s in signs)]
    seen = {sign.name: 1 for sign in signs}
    belief = bw.trace(bw.BayesianNetwork(tables), "mar", seen, numbers=True)
    assert belief.answer.table["1"] == pytest.approx(16 / 17)
    assert "P(e) = 8.50000e-400" in str(belief)
    diagram = bw.InfluenceDiagram(tables, {act: []}, {"U": bw.Factor([cause, act], [[17, 0], [0, -17]])})
    assert bw.trace(diagram, "meu", seen).answer.value == pytest.approx(1)
    with pytest.raises(bw.QueryError, match="beyond the range of a float"):
        bw.trace(diagram, "meu", seen, numbers=True)


def test_a_list_of_options_narrows_the_decision():
    diagram = bw.example("used-car")
    first = diagram.variable(diagram.decision_order[0])
    seen = {first.name: list(first.states[:2])}
    trace = bw.trace(diagram, evidence=seen, numbers=True)
    assert trace[first].variable.states == first.states[:2]
    assert trace.answer.value == pytest.approx(bw.meu(diagram, seen).value)


@given(randoms)
def test_split_constraints_show_whole_and_give_the_least_cost(rng):
    model, total = constraint_oracle.random_costs(rng)
    seen, holds = constraint_oracle.hard_evidence(rng, list(model.variables))
    least = min((total(world) for world in constraint_oracle.worlds(model.variables) if holds(world)), default=math.inf)
    if least == math.inf:
        with pytest.raises(bw.ImpossibleEvidence):
            bw.trace(model, evidence=seen)
        return
    trace = bw.trace(model, evidence=seen)
    assert sorted(trace.order) == sorted(model.names)
    assert trace.answer.value == pytest.approx(float(least))
    assert float(total(trace.observed | trace.answer.assignment)) == pytest.approx(float(least))


def test_any_semiring_is_traced():
    colouring = bw.example("map-colouring")
    assert bw.trace(colouring).answer.value == int(bw.count(colouring))
    solved = bw.trace(colouring, "or-and").answer.assignment
    assert int(bw.count(colouring, solved)) == 1
    widest = bw.Semiring(max, min, zero=0, one=math.inf, name="max-min")
    trace = bw.trace(TEXTBOOK, widest)
    assert trace.answer.value == max(
        min(constraint_oracle.entries(TEXTBOOK.factors, w)) for w in constraint_oracle.worlds(TEXTBOOK.variables)
    )
    assert "⊗" in str(trace)
    exact = bw.trace(TEXTBOOK, bw.Semiring(lambda a, b: a + b, lambda a, b: a * b, 0, 1, Fraction), variables="G")
    assert "⊕_A" in str(exact)
    assert (exact.answer.table["1"], exact.forward) == (oracle.table(TEXTBOOK, ["G"])["1",], ())


def noisy(count):
    causes = [bw.Variable(f"c{n}", ["no", "yes"]) for n in range(count)]
    effect = bw.noisy_or(bw.Variable("E", ["no", "yes"]), dict.fromkeys(causes, 0.3), leak=0.1)
    return bw.BayesianNetwork([*(bw.Factor([cause], [0.9, 0.1]) for cause in causes), effect])


def test_a_structured_table_shows_whole_and_no_auxiliary_variable_does():
    model, seen = noisy(13), [{"E": "yes"}, bw.Clause({f"c{n}": "yes" for n in range(9)})]
    trace = bw.trace(model, "pr", seen)
    assert (
        {name for message in trace.messages for name in message.function.scope} < set(model.names) == set(trace.order)
    )
    assert trace.answer.value == pytest.approx(float(bw.probability(model, seen)))


@pytest.mark.parametrize("model", [noisy(300), grid(40, 40)], ids=["noisy", "grid"])
def test_a_costly_trace_has_no_numbers_and_refuses_them(model):
    trace = bw.trace(model, "mpe")
    assert (trace.answer, len(trace.steps)) == (None, len(model.variables))
    assert "argmax" in str(trace)
    with pytest.raises(bw.TooLarge):
        bw.trace(model, "mpe", numbers=True)


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("mpr", {}, "no task 'mpr'"),
        ("meu", {}, "needs an influence diagram"),
        ("mmap", {}, "at least one variable"),
        ("mpe", {"variables": "A"}, "takes no query variables"),
        ("mar", {"variables": "G"}, "G is observed"),
        ("mmap", {"variables": "A", "order": list("ABCDF")}, "eliminates A before B"),
        ("pr", {"order": list("ABC")}, "leaves out 'D' and 'F'"),
    ],
)
def test_a_bad_question_is_named(task, options, message):
    with pytest.raises(bw.QueryError, match=message):
        bw.trace(TEXTBOOK, task, {"G": 1}, **options)


def test_a_trace_pickles():
    trace = bw.trace(bw.example("oil-wildcatter"), numbers=True)
    assert str(pickle.loads(pickle.dumps(trace))) == str(trace)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.words = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.words += data


def awkward_traces(names):
    seen = {names[1]: names[0]}
    yield from (bw.trace(awkward.network(names), task, seen, numbers=True) for task in ("mar", "mpe", "or-and"))
    yield bw.trace(awkward.diagram(names), "meu", seen, numbers=True)


def test_names_stay_text_in_html():
    for shown in (*awkward_traces(awkward.NAMES), awkward.network(), awkward.diagram()):
        page = Page(shown._repr_html_())
        assert "script" not in page.tags
        assert all(name in page.words for name in awkward.NAMES)


def test_a_name_cannot_steer_the_terminal():
    assert all("\x1b" not in str(trace) for trace in awkward_traces(["a\x1b[2J", "b\x1b", "c\x1b", "d\x1b"]))


def test_latex_escapes_names():
    latex = bw.trace(awkward.network()).to_latex()
    assert r"\text{x\_1 \& \$y\$ 50\%}" in latex
    assert r"\text{a\textbackslash{}b " in latex
    assert r"\text{温度}" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(tmp_path):
    traces = [
        *awkward_traces([*awkward.MARKUP, "Größe"]),
        bw.trace(TEXTBOOK, bw.Semiring(lambda a, b: a | b, min, 0, 1, int)),
    ]
    body = "\n".join(trace.to_latex() for trace in traces)
    document = r"\documentclass{article}\usepackage{amsmath}\begin{document}" + body + r"\end{document}"
    (tmp_path / "trace.tex").write_text(document, encoding="utf-8")
    run = subprocess.run(["pdflatex", "-halt-on-error", "trace.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert run.returncode == 0, run.stdout[-1500:]


def test_a_long_clause_is_written_out_only_within_the_memory_limit():
    net = bw.MarkovNetwork([], [bw.Variable(number, 2) for number in range(22)])
    clause = bw.Clause([(name, "1") for name in net.names])
    with mock.patch.object(messages, "run") as running, pytest.raises(bw.TooLarge):
        bw.trace(net, "pr", clause, numbers=True, memory="1M")
    running.assert_not_called()


def test_a_trace_says_when_its_width_is_adjusted_and_takes_a_functions_name():
    net = bw.example("textbook")
    assert "adjusted" not in repr(bw.trace(net, "marginals"))
    assert "adjusted for the evidence" in repr(bw.trace(net, "probability", {"B": 1}))
    assert bw.trace(net, "marginal_map", variables="A").task == "mmap"
    with pytest.raises(bw.QueryError, match="no task 'sample' to trace"):
        bw.trace(net, "sample")


@pytest.mark.parametrize("numbers", [None, False, True])
def test_a_diagram_that_forgets_is_not_traced_as_one_that_remembers(numbers):
    with pytest.raises(bw.QueryError, match="does not remember"):
        bw.trace(bw.example("pig-farm"), numbers=numbers)
