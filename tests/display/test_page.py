"""The explorer in a real browser."""

import shutil

import awkward
import numpy as np
import pytest
from strategies import grid

import bucketwise as bw
from bucketwise.display.pictures.numbers import amount, percent

playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
expect = playwright.expect

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
SMOKING = bw.example("smoking")
# The centre of each card, and the size of its title's font, in pixels on the screen.
BOXES = """(cards) => cards.map((card) => {
  const { x, y, width, height } = card.getBoundingClientRect();
  const font = parseFloat(getComputedStyle(card.querySelector(".title")).fontSize);
  return [x + width / 2, y + height / 2, (font * width) / card.offsetWidth];
})"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, serving):
    """Opens a model. Any script error, dialog or request to another address fails the test."""
    page, faults, own = browser.new_page(viewport={"width": 1400, "height": 900}), [], []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith(tuple(own)) or faults.append(request.url))

    def opened(model, ending="", **options):
        own.append(f"http://127.0.0.1:{serving(model, **options)}/")
        page.goto(f"{own[-1]}?token=secret{ending}")
        page.wait_for_selector("#tests > *")
        return page

    yield opened
    page.close()
    assert not faults


def card(page, name):
    return page.get_by_role("group", name=name, exact=True)


def state(page, name, number):
    return card(page, name).locator(".state").nth(number)


def select(page, title, step=None):
    card(page, title).locator(".heading").click()
    expect(page.locator("#node-title")).to_have_text(title if step is None else f"{title}@{step}")


def apply(page, mode, number):
    """Clicks a state of the selected node."""
    page.get_by_role("button", name=mode, exact=True).click()
    page.locator("#inspector .state").nth(number).click()


def expect_bars(page, model, seen):
    found = bw.marginals(model, seen)
    expect(page.locator(".card .percent")).to_have_text(list(map(percent, found.to_numpy().tolist())))
    expect(page.locator("#probability")).to_have_text(f"P(e) = {found.probability:.4g}")


def test_a_click_updates_every_answer_and_the_address_keeps_the_evidence(visit):
    page, seen = visit(SMOKING), {"Smoking": "no", "Dyspnoea": "yes"}
    page.select_option("#target", label="Cancer")
    state(page, "Smoking", 0).click()
    state(page, "Dyspnoea", 1).click()
    expect_bars(page, SMOKING, seen)
    assert page.url.endswith("/?token=secret&target=Cancer#Smoking=no&Dyspnoea=yes")

    page.reload()
    expect_bars(page, SMOKING, seen)
    expect(page.locator("#explanation li")).to_have_text(["Bronchitisyes"])
    page.click("#explanation summary")
    expect(page.locator("#explanation li")).to_have_text(["Bronchitisyes", "Cancerno", "XRayno"])
    ranking = bw.rank_tests(SMOKING, "Cancer", seen)
    expect(page.locator("#tests li")).to_have_text([f"{name}{bits:.3f} bits" for name, bits in ranking.items()])
    page.go_back()
    expect_bars(page, SMOKING, {"Smoking": "no"})
    state(page, "Smoking", 0).click()
    expect_bars(page, SMOKING, {})


def test_the_address_that_starts_a_browser_leads_to_the_case(visit):
    page = visit(SMOKING)
    page.goto(page.url.replace("token=secret", "ticket=once#Cancer=yes"))
    expect_bars(page, SMOKING, {"Cancer": "yes"})
    assert page.url.endswith("/?token=secret#Cancer=yes")


def test_quick_clicks_end_with_the_last_answer(visit):
    page = visit(SMOKING, "#Smoking=maybe&XRay=yes")
    expect(page.locator("#alert")).to_contain_text("Smoking=maybe")
    page.evaluate("[0, 2, 5, 3, 1].forEach((at) => document.querySelectorAll('.state')[at].click())")
    expect_bars(page, SMOKING, {"Smoking": "yes", "Cancer": "yes", "Bronchitis": "yes", "XRay": "yes"})
    expect(page.locator("#alert")).to_be_hidden()


def test_impossible_evidence_marks_the_findings_that_clash(visit):
    page = visit(bw.example("circuit"), "#A=1&B=1&Cin=0&And1=ok&Both=0")
    expect(page.locator("#findings .clash")).to_have_text(["A=1", "B=1", "And1=ok", "Both=0"])
    expect(page.locator(".card.clash")).to_have_count(4)
    expect(page.locator("#alert")).to_contain_text("cannot hold together")
    assert set(page.locator(".percent").all_text_contents()) == {""}
    page.get_by_label("Withdraw And1=ok").click()
    expect(page.locator(".clash")).to_have_count(0)
    expect(page.get_by_label("Withdraw Both=0")).to_be_focused()
    expect(state(page, "And1", 0).locator(".percent")).to_have_text("0%")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_it_works_from_the_keyboard(visit):
    page = visit(SMOKING)
    press(page, "/", "c", "a", "n", "Enter", "ArrowDown", "Space", "Tab", "Enter")
    expect_bars(page, SMOKING, {"Cancer": "yes", "Bronchitis": "no"})
    press(page, "/", "Shift+Tab", "Enter", "ArrowRight")
    expect(page.locator("#order li")).to_have_count(5)
    first = page.locator("#order .cut").first.text_content()
    press(page, "Tab", "Tab", "Tab", "Alt+ArrowDown", "Alt+ArrowDown")
    expect(page.locator("#order .cut").nth(2)).to_have_text(first)
    press(page, "ArrowDown")
    expect(page.locator("#position")).to_have_text("Step 4 of 5")


def test_rearranging_the_order_changes_the_width_and_the_buckets(visit):
    page = visit(bw.example("textbook"), "#G=1", textbook_order=list("ACBFDG"))
    page.click("#buckets-tab")
    expect(page.locator("#width")).to_have_text("2")
    rows = page.locator("#order li")
    rows.nth(3).drag_to(rows.nth(1))
    expect(page.locator("#order .cut")).to_have_text(list("GBDFCA"))
    expect(page.locator("#width")).to_have_text("4")
    expect(page.locator("#bucket")).to_contain_text("λB(A,D,C,F) = ΣB P(B|A) P(D|A,B) P(F|B,C)")
    expect(page.locator(".card.in-scope")).to_have_count(4)
    page.select_option("#heuristic", "min-fill")
    expect(page.locator("#width")).to_have_text("2")
    page.select_option("#task", "mpe")
    for _ in range(5):
        page.click("#next")
    expect(page.locator("#bucket")).to_contain_text("Forward pass")


def test_a_diagram_shows_its_policies_and_refuses_what_time_forbids(visit):
    page = visit(bw.example("oil-wildcatter"))
    expect(page.locator("#meu")).to_have_text("22.5")
    expect(card(page, "Test").locator(".percent")).to_have_text(["20", "22.5"])
    expect(page.locator("#policies tr").last).to_have_text("yesdiffuseno0-30.4878")
    state(page, "Result", 0).click()
    expect(page.locator("#alert")).to_contain_text("cannot be known yet")
    state(page, "Test", 1).click()
    expect(page.locator("#meu")).to_have_text("77.5")
    expect(page.locator("#probability")).to_have_text("P(e) = 0.24")
    expect(card(page, "Drill").locator(".percent")).to_have_text(["-10", "77.5"])
    select(page, "TestCost")
    page.get_by_label("utility given yes").fill("-4")
    press(page, "Enter")
    expect(page.locator("#meu")).to_have_text("83.5")
    page.click("#buckets-tab")
    page.get_by_label("Eliminate Drill earlier").click()
    expect(page.locator("#order-error")).to_contain_text("must eliminate Oil first")
    expect(page.locator("#order .cut").last).to_have_text("Drill")


def test_zooming_keeps_the_cards_in_reach(visit):
    page = visit(bw.example("student"))
    width = card(page, "Job").bounding_box()["width"]
    page.click("#zoom-in", click_count=3)
    assert card(page, "Job").bounding_box()["width"] == pytest.approx(width * 1.25**3, rel=0.01)
    page.click("#zoom-fit")
    for each in page.locator(".card").all():
        expect(each).to_be_in_viewport(ratio=0.99)


def test_names_stay_text_on_the_page_and_in_the_address(visit):
    model = awkward.network().with_annotations({awkward.NAMES[1]: {"comment": awkward.NAMES[0]}})
    page = visit(model)
    expect(page.locator(".card h2")).to_have_text(awkward.NAMES)
    page.evaluate("document.querySelectorAll('.state:first-child').forEach((state, at) => at < 8 && state.click())")
    page.reload()
    expect(page.locator("#findings li")).to_have_text([f"{name}={name}" for name in awkward.NAMES[:8]])
    expect_bars(page, model, {name: name for name in awkward.NAMES[:8]})
    page.click("#buckets-tab")
    page.locator("#order .pick").nth(7).click()
    expect(page.locator("#bucket .formula").first).to_have_text(f"P({awkward.NAMES[0]})")
    card(page, awkward.NAMES[1]).locator(".heading").dispatch_event("click")
    expect(page.locator("#node-table .given")).to_have_text(awkward.NAMES[0])
    expect(page.locator("#about .comment")).to_have_text(awkward.NAMES[0])
    apply(page, "Intervene", 1)
    page.click("#pin")
    page.click("#clear")
    page.reload()
    expect(page.locator("#comparison")).to_contain_text(f"do: {awkward.NAMES[1]} = {awkward.NAMES[0]}")
    expect(page.locator("body script")).to_have_count(0)


def test_a_model_that_is_too_wide_shows_estimates_marked_as_such_and_fits_a_phone(visit):
    page = visit(grid(24, 24), memory="300k", time_limit=1)
    expect(page.locator("#estimated")).to_be_visible()
    expect(page.locator("#probability")).to_contain_text("Z ≈")
    assert all(text.startswith("≈") for text in page.locator(".card .percent").all_text_contents())
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_measurement_falls_in_its_interval_and_stored_findings_take_one_click(visit):
    rain, flood = bw.Variable("Rain", edges=[0, 5, 20, 100]), bw.Variable("Flood", ["no", "yes"])
    tables = [bw.Factor(rain, [0.5, 0.3, 0.2]), bw.Factor([rain, flood], [[1, 0], [0.9, 0.1], [0.4, 0.6]])]
    model = bw.BayesianNetwork(tables).with_annotations(
        {"Flood": {"cost": 0}}, findings={"Flood": {"no": 0.2, "yes": 0.7}}
    )
    page = visit(model)
    expect(card(page, "Rain").locator("p")).to_have_text("mean17")
    expect(page.locator("#tests li")).to_have_text([f"Floodfree{bw.diagnose(model).ranking['Flood']:.3f} bits"])
    select(page, "Rain")
    page.fill("#measurement", "250")
    press(page, "Enter")
    page.wait_for_function("() => /from 0 to 100/.test(document.getElementById('measurement').validationMessage)")
    page.fill("#measurement", "7.5")
    press(page, "Enter")
    expect(page.locator("#findings li")).to_have_text(["Rain=7.5"])
    page.click("#stored")
    page.reload()
    expect_bars(page, model, [{"Rain": 7.5}, model.findings])
    expect(state(page, "Rain", 1)).to_have_attribute("aria-pressed", "true")


def test_typing_along_a_row_keeps_what_was_typed(visit):
    page = visit(bw.example("circuit"))
    page.fill("#find", "Xor1")
    press(page, "Enter", "ArrowUp", "Enter")
    for label, typed in {"ok": "50%", "stuck-0": "0.2"}.items():
        page.get_by_label(label, exact=True).fill(typed)
        press(page, "Enter")
    expect(card(page, "Xor1").locator(".percent")).to_have_text(["50.0%", "20.0%", "30.0%"])
    page.get_by_label("stuck-1", exact=True).fill("3")
    press(page, "Enter", "Escape")
    expect(card(page, "Xor1").locator(".heading")).to_be_focused()
    assert page.url.endswith("#table:Xor1=0:0.5,0.2,0.3")


def test_a_real_model_opens_as_its_author_drew_it_and_on_its_findings(visit, hepar):
    page, notes = visit(hepar), hepar.annotations
    expect(page.locator(".card .title")).to_have_text([note.title for note in notes.values()])
    boxes = np.array(page.locator(".card").evaluate_all(BOXES))
    assert (boxes.min() > 0, boxes[:, 0].max() < 1030, boxes[:, 1].max() < 900) == (True,) * 3
    for axis in (0, 1):
        assert np.corrcoef(boxes[:, axis], [note.position[axis] for note in notes.values()])[0, 1] > 0.99
    assert np.median(boxes[:, 2]) >= 9

    select(page, notes["Cirrhosis"].title)
    near = {notes[name].title for name in (*hepar.parents("Cirrhosis"), *hepar.children("Cirrhosis"))}
    assert set(page.locator(".card.near .title").all_text_contents()) == near
    press(page, "Escape")
    x, y, _ = boxes[0]
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 60, y - 25, steps=2)
    page.mouse.up()
    assert page.locator(".card").evaluate_all(BOXES)[0][:2] == pytest.approx([x + 60, y - 25], abs=2)
    expect(page.locator("#inspector")).to_be_hidden()

    page.goto(f"{page.url}#jaundice=present")
    page.reload()
    expect(state(page, notes["jaundice"].title, 0)).to_be_in_viewport(ratio=0.99)


def test_a_real_model_is_diagnosed_with_every_kind_of_finding(visit, hepar):
    page, title = visit(hepar, "#ascites=present&spiders=present"), lambda name: hepar.annotations[name].title
    page.click("#pin")
    page.click("#zoom-fit")
    for name, mode, number in [("age", "Rule out", 3), ("alcoholism", "Intervene", 0), ("edema", "Likelihood", 0)]:
        select(page, title(name))
        apply(page, mode, number)
        if mode == "Likelihood":
            press(page, "4", "Enter")
        press(page, "Escape")
        page.click("#zoom-fit")
    page.reload()
    pinned = {"ascites": "present", "spiders": "present"}
    seen = pinned | {"age": hepar.variable("age").states[:3], "edema": {"present": 4, "absent": 1}}
    forced = hepar.do({"alcoholism": "present"})
    expect_bars(page, forced, seen)

    found, before = bw.diagnose(forced, seen), bw.marginals(hepar, pinned)
    variable, label, p = found.faults[0]
    change = f"{100 * (p - before[variable][label]):+.1f}"
    expect(page.locator("#faults li").first).to_have_text(f"{title(variable)}{label}{change}{p:.1%}")
    expect(page.locator("#tests li .cut")).to_have_text([title(name) for name in found.tests[:6]])
    priors, best = bw.marginals(hepar), bw.mpe(forced, seen).assignment
    unusual = {title(name) for name, label in best.items() if priors[name][label] < priors[name].values.max()}
    assert set(page.locator("#explanation li .cut:first-child").all_text_contents()) == unusual - {title("alcoholism")}
    page.click("#swap")
    expect_bars(page, hepar, pinned)


def test_a_real_models_table_is_changed_and_downloaded(visit, hepar, tmp_path):
    page = visit(hepar, filename="Hepar II.xdsl")
    select(page, hepar.annotations["alcoholism"].title)
    page.get_by_label("present", exact=True).fill("0.9")
    press(page, "Enter")
    changed = hepar.with_table(bw.Factor(hepar.variable("alcoholism"), [0.9, 0.1]))
    expect_bars(page, changed, {})
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(path := tmp_path / download.value.suggested_filename)
    assert (path.name, bw.load(path), dict(bw.load(path).annotations)) == (
        "Hepar II.xdsl",
        changed,
        dict(hepar.annotations),
    )
    page.get_by_label("Restore the table of").click()
    expect_bars(page, hepar, {})


def test_a_table_with_many_parents_shows_its_probabilities(visit, hepar):
    page = visit(hepar)
    select(page, "GGTP")
    first_row = page.locator("#node-table tbody tr").first
    expect(first_row.locator("input")).to_have_count(4)
    for cell in first_row.locator("td").all():
        expect(cell).to_be_in_viewport(ratio=0.95)
    shown = [float(each.input_value()) for each in first_row.locator("input").all()]
    assert shown == pytest.approx(hepar.table("ggtp").values.reshape(-1, 4)[0], abs=1e-6)


def test_a_table_wider_than_the_window_opens_on_its_probabilities(visit):
    causes, effect = [bw.Variable(f"Cause{n}", ["not observed", "seen"]) for n in range(12)], bw.Variable("Effect", 2)
    tables = [*(bw.Factor(each, [0.5, 0.5]) for each in causes), bw.Factor([*causes, effect], [0.3, 0.7] * 2**12)]
    page = visit(bw.BayesianNetwork(tables))
    select(page, "Effect")
    expect(page.locator("#node-table input").nth(1)).to_be_in_viewport(ratio=0.95)


def test_only_marked_faults_are_listed(visit):
    page = visit(SMOKING)
    expect(page.locator("#fault-section")).to_be_hidden()
    expect(page.locator(".card.fault")).to_have_count(0)
    page = visit(SMOKING.with_annotations({"Cancer": {"role": "fault"}}))
    expect(page.locator("#faults li")).to_have_text([f"Canceryes{bw.posterior(SMOKING, 'Cancer')['yes']:.1%}"])


def test_rare_events_can_be_read_and_compared(visit):
    chances = {"A": 0.0005, "B": 1e-4, "C": 3.51e-8, "D": 0.00994, "E": 9.99e-5, "F": 1e-12}
    model = bw.BayesianNetwork([bw.Factor(bw.Variable(name, 2), [1 - p, p]) for name, p in chances.items()])
    page = visit(model, "#like:C=1,100&pin:=")
    expect(page.locator("#comparison")).to_contain_text("Only now: C")
    page.click("#clear")
    expect(page.locator(".state:last-child .percent")).to_have_text(
        ["0.05%", "0.01%", "3.5e-8", "0.99%", "0.01%", "1e-12"]
    )
    expect(state(page, "A", 0).locator(".percent")).to_have_text("99.95%")
    expect_bars(page, model, {})
    page.goto(page.url + "&table:C=0:0.999999,0.000001")
    expect(page.locator("#comparison li")).to_have_text(["C13.5e-8 →1e-6"])


def test_cards_show_their_bars_wherever_there_is_room(visit):
    page = visit(grid(5, 5))
    expect(page.locator(".card .percent").first).to_be_visible()
    page.click("#zoom-out", click_count=3)
    expect(page.locator(".card .percent").first).to_be_hidden()
    expect(page.locator(".card .state").first).to_be_visible()


# The cards, other than its two ends, that each arc runs behind.
BEHIND = """(curves) => curves.flatMap((curve) => {
  const [length, matrix] = [curve.getTotalLength(), curve.getScreenCTM()];
  const points = Array.from({ length: 60 }, (_, at) => curve.getPointAtLength(length * (0.1 + at / 75)));
  const inside = ({ x, y }, box) => x > box.left + 2 && x < box.right - 2 && y > box.top + 2 && y < box.bottom - 2;
  return [...document.querySelectorAll(".card")]
    .filter((card) => points.some((point) => inside(point.matrixTransform(matrix), card.getBoundingClientRect())))
    .map((card) => card.ariaLabel);
})"""


@pytest.mark.filterwarnings("ignore::bucketwise.FormatWarning")
@pytest.mark.parametrize("name", ["smoking", "used-car", "circuit", "in a row", "fault tree"])
def test_no_arc_runs_behind_a_card_of_a_saved_model(visit, tmp_path, name):
    events, top = [bw.Variable(f"Fan{n}", ["no", "yes"]) for n in range(30)], bw.Variable("Stop", ["no", "yes"])
    built = {
        "in a row": SMOKING.with_annotations({n: {"position": (99 * at, 0)} for at, n in enumerate(SMOKING.names)}),
        "fault tree": bw.BayesianNetwork(
            [*(bw.Factor(each, [0.9, 0.1]) for each in events), bw.at_least(top, events, 3)]
        ),
    }
    bw.save(built.get(name) or bw.example(name), tmp_path / "saved.xdsl")
    page = visit(bw.load(tmp_path / "saved.xdsl"))
    assert page.locator("#arcs .curve").evaluate_all(BEHIND) == []
    for each in page.locator(".card").all():
        expect(each).to_be_in_viewport(ratio=0.99)


def test_a_diagram_shows_its_information_its_risk_and_its_tornado(visit):
    page = visit(bw.example("oil-wildcatter"))
    expect(page.locator("#information li")).to_have_text(["Oilbefore Test32.5"])
    expect(page.locator("#risk li")).to_have_text(["-8020.0%", "-1041.0%", "4021.0%", "19018.0%"])
    expect(page.locator("#risk")).to_contain_text("Chance of a loss: 61.0%")
    # The bar ends at 0.45, and the decision changes at 27/59.
    expect(page.locator("#tornado li").first).to_have_text("P(Oil=dry)16.4529Choose Test=no below 0.4576.")
    state(page, "Test", 0).click()
    expect(page.locator("#risk li")).to_have_text(["-7050.0%", "5030.0%", "20020.0%"])
    state(page, "Result", 0).click()
    expect(page.locator("#analysis")).to_be_hidden()


def cohort(steps):
    health, care = bw.Variable("Health", ["well", "ill"]), bw.Variable("Care", ["usual", "drug"])
    return bw.DynamicDiagram(
        [bw.Factor(health, [1, 0])],
        [bw.Factor([care, bw.lagged(health), health], [0.86, 0.14, 0, 1, 0.9, 0.1, 0, 1])],
        {care: []},
        {
            "Benefit": bw.Factor([health], [270_001, 180_003]),
            "Onset": bw.Factor([bw.lagged(health), health], [0, -5000, 0, 0]),
        },
        static=[care],
        steps=steps,
    )


def test_money_reads_the_same_everywhere_and_a_process_shares_its_utility(visit):
    page, value = visit(cohort(8)), bw.meu(cohort(8)).value
    assert amount(value) == f"{round(value):,}"
    for place in (page.locator("#meu"), card(page, "Care").locator(".winner")):
        expect(place).to_have_text(amount(value))
    # The first year's benefit does not depend on the decision.
    expect(page.locator("#policies td").last).to_have_text(amount(value - 270_001))
    expect(card(page, "Onset").locator("p")).to_have_text("expected")
    page.click("#later")
    expect(card(page, "Onset").locator("p")).to_have_text("expected-500")
    select(page, "Benefit", 1)
    page.get_by_label("utility given ill").fill("180004")
    press(page, "Enter")
    changed = cohort(8).with_utility("Benefit", bw.Factor(cohort(8).variable("Health"), [270_001, 180_004]))
    expect(page.locator("#meu")).to_have_text(amount(bw.meu(changed).value))


RAIN, UMBRELLA = bw.Variable("Rain", ["no", "yes"]), bw.Variable("Umbrella", ["no", "yes"])


def weather(stays_dry=0.7):
    first = [bw.Factor(RAIN, [0.5, 0.5]), bw.Factor([RAIN, UMBRELLA], [0.8, 0.2, 0.1, 0.9])]
    later = bw.Factor([bw.lagged(RAIN), RAIN], [stays_dry, round(1 - stays_dry, 9), 0.3, 0.7])
    return bw.DynamicNetwork(first, [later], steps=6)


def expect_course(page, model, seen):
    """The chart's last band is the probability of the last state, at each step."""
    found = bw.marginals(model.unroll(), seen)
    expect(page.locator("#probability")).to_have_text(f"P(e) = {found.probability:.4g}")
    corners = card(page, "Rain").locator(".band").last.get_attribute("d").strip("MZ").split()
    heights = [1 - float(corner.split(",")[1]) for corner in corners[:12:2]]
    assert heights == pytest.approx([found[f"Rain@{step}"]["yes"] for step in range(6)])


def test_a_dynamic_network_shows_one_step_and_takes_findings_at_any(visit):
    page = visit(weather())
    expect(page.locator(".card .title")).to_have_text(["Rain", "Umbrella"])
    expect(page.locator("#arcs .temporal")).to_have_text(["t\N{MINUS SIGN}1"])
    expect(page.locator("#fault-section")).to_be_hidden()
    state(page, "Umbrella", 1).click()
    page.click("#later")
    expect(state(page, "Umbrella", 1)).to_have_attribute("aria-pressed", "false")
    state(page, "Umbrella", 1).click()
    # Russell and Norvig's figure for two days with an umbrella.
    expect(state(page, "Rain", 1).locator(".percent")).to_have_text("88.3%")
    page.reload()
    assert page.url.endswith("&step=1#Umbrella@0=yes&Umbrella@1=yes")
    expect_course(page, weather(), {"Umbrella@0": "yes", "Umbrella@1": "yes"})
    chart = card(page, "Rain").locator(".course")
    chart.click(position={"x": 0.42 * chart.bounding_box()["width"], "y": 20})
    expect(page.locator("#step-number")).to_have_text("2")
    expect(state(page, "Rain", 1).locator(".percent")).to_have_text("65.3%")
    page.fill("#find", "Rain@5")
    press(page, "Enter")
    expect(page.locator("#step-number")).to_have_text("5")


def test_an_edit_of_a_dynamic_network_changes_every_step_and_downloads_as_one(visit, tmp_path):
    page = visit(weather(), "#Umbrella@5=yes", filename="weather.xdsl")
    select(page, "Rain", 0)
    expect(page.locator("#table-choice option")).to_have_text(["Step 0", "Every step from 1 on"])
    page.click("#later")
    expect(page.locator("#node-table .given")).to_have_text("Rain (t\N{MINUS SIGN}1)")
    page.get_by_label("no given no").fill("0.95")
    press(page, "Enter")
    page.reload()
    expect_course(page, weather(0.95), {"Umbrella@5": "yes"})
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(path := tmp_path / download.value.suggested_filename)
    assert (path.name, bw.load(path)) == ("weather.xdsl", weather(0.95))
