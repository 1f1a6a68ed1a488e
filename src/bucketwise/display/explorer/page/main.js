// Puts the page together: a change of the case goes to the server, and its answer to the cards and the panel.

import { createAnswers } from "./answers.js";
import { createBuckets } from "./buckets.js";
import { createCards } from "./cards.js";
import { createCases } from "./cases.js";
import { createDecisions } from "./decisions.js";
import { byId, element, listed } from "./dom.js";
import { createEvidence } from "./evidence.js";
import { createInspector } from "./inspector.js";
import { wireSearch } from "./search.js";
import { latest, request } from "./server.js";
import { createSteps } from "./steps.js";
import { createViewport } from "./viewport.js";

const CASE_DELAY_MS = 80;

function wireTabs(changed) {
  const tabs = [...byId("tabs").children];
  for (const tab of tabs) {
    tab.onclick = () => {
      for (const each of tabs) {
        each.ariaSelected = String(each === tab);
        byId(each.getAttribute("aria-controls")).hidden = each !== tab;
      }
      tab.focus();
      changed();
    };
    tab.onkeydown = ({ key }) => {
      if (key === "ArrowLeft" || key === "ArrowRight") tabs.find((each) => each !== tab).click();
    };
  }
  byId("skip").onclick = () => tabs.find((tab) => tab.ariaSelected === "true").focus();
}

/** The browser saves the file. The server only supplies its bytes. */
async function download(question) {
  const { name, base64, losses = [], error } = await request("download", question);
  byId("alert").textContent = error ?? "";
  byId("notice").textContent = losses.join(" ");
  if (error) return;
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function start(model) {
  // What the server has said: about the current case, about the pinned one, and about each decision's options.
  const said = { answer: {}, pinned: null, options: new Map() };
  let [selected, notice, pinnedText, caseTimer] = [null, "", null, null];

  // Apart from its name and title, a card is like each of the nodes that it stands for.
  for (const node of model.nodes) model.cards[node.card] = { ...node, ...model.cards[node.card] };
  const steps = createSteps(model, showStep);
  const cases = createCases(model, update);
  const evidence = createEvidence(model, cases);
  // A click that the keyboard makes has no detail.
  const pick = (node, event) => select(node, !event.detail);
  const cards = createCards(model, cases, steps, { select: pick, approach: (node) => viewport.approach(node) });
  const viewport = createViewport(model, cards, { deselect: () => select(null), moved: offerDownload });
  const inspector = createInspector(model, cases, { select, close });
  const answers = createAnswers(model, cases, cards, pick);
  const decisions = model.kind === "diagram" ? createDecisions(model, cases, steps, pick) : null;
  const buckets = createBuckets(model, cases, cards);

  function showSelection(node) {
    selected = node;
    cards.showSelection(node, inspector.select(node));
    viewport.select(node);
  }

  function select(node, withFocus = false) {
    showSelection(node);
    cards.reveal(node);
    if (withFocus) inspector.focus();
  }

  function showStep() {
    cards.showStep();
    showForced();
    if (selected !== null && !steps.isNow(selected)) showSelection(steps.nodeOf(model.nodes[selected].card));
    decisions?.show(said);
    updateOptions();
  }

  function close() {
    if (selected !== null) cards.focusTitle(selected);
    select(null);
  }

  function offerDownload() {
    byId("download").hidden = !cases.changes.size && !viewport.moved.size;
  }

  function show(more) {
    Object.assign(said, more);
    cards.showBeliefs(said);
    inspector.showAnswers(said);
    answers.show(said);
    decisions?.show(said);
  }

  const askPinned = latest("beliefs", byId("comparison"), (pinned) => show({ pinned: cases.pinned && pinned }));
  const askOptions = latest("options", byId("policies"), ({ decisions: found = [] }) => {
    if (said.answer.meu !== undefined) show({ options: new Map(found.map((each) => [each.variable, each])) });
  });

  const ask = latest("beliefs", byId("viewport"), (answer) => {
    const { error, conflict = [] } = answer;
    const clash = `${listed(conflict.map(evidence.label))} cannot hold${conflict.length > 1 ? " together" : ""}.`;
    byId("alert").textContent = error ?? (conflict.length ? `Impossible evidence: ${clash}` : notice);
    // Only the server knows the state that a measurement from the address falls in.
    for (const [variable, finding] of cases.findings) if (finding.text) finding.state = answer.states?.[variable];
    if (caseTimer) showCase();
    cards.showEvidence(conflict);
    show({ answer, options: new Map() });
    evidence.showAnswer(answer);
    // The slower questions would take the processor from painting the bars.
    requestAnimationFrame(() => setTimeout(() => said.answer === answer && follow(answer)));
  });

  function updateOptions() {
    const inView = [...model.nodes.keys()].filter((node) => model.nodes[node].kind === "decision" && steps.isNow(node));
    if (said.answer.meu !== undefined) askOptions({ ...cases.question(), decisions: inView });
  }

  function showForced() {
    const forced = [...cases.findings].filter(([variable, { kind }]) => kind === "do" && steps.isNow(variable));
    viewport.sever(forced.map(([variable]) => variable));
  }

  function follow(answer) {
    updateOptions();
    answers.follow(answer);
    decisions?.follow(answer);
    buckets.update();
  }

  function showCase() {
    caseTimer = clearTimeout(caseTimer);
    byId("notice").textContent = "";
    evidence.showCase();
    cards.showEvidence();
    showForced();
    offerDownload();
  }

  function update(ignored) {
    notice = ignored.length ? `Left out of the address, as it does not fit this model: ${listed(ignored)}.` : "";
    ask(cases.question());
    // A quick answer is painted together with its case, which saves a frame.
    caseTimer ??= setTimeout(showCase, CASE_DELAY_MS);
    inspector.showCase();
    const { pinned } = cases;
    if ((pinned?.text ?? null) !== pinnedText) {
      [pinnedText, said.pinned] = [pinned?.text ?? null, null];
      if (pinned) askPinned(pinned.question);
    }
  }

  document.title = `${model.filename} · bucketwise`;
  byId("title").textContent = model.filename;
  byId("decisions").hidden = !decisions;
  byId("summary").textContent = model.summary;
  byId("model-title").textContent = model.title || "About this model";
  byId("download").onclick = () => download({ changes: cases.question().changes, moved: [...viewport.moved] });
  addEventListener("keydown", ({ key }) => key === "Escape" && close());
  wireTabs(buckets.update);
  wireSearch(model.nodes, (node) => {
    if (selected !== null) select(node);
    steps.turnTo(node);
    viewport.approach(node);
    cards.focusStates(node);
  });
  cases.read();
  viewport.open([...cases.findings.keys()]);
}

const model = await request("model");
if (model.error) byId("alert").textContent = model.error;
else start(model);
