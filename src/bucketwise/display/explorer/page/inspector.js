// The selected node: what its author says of it, its neighbours, every kind of finding on it, and its table.

import { byId, element, link, note, refuse, span } from "./dom.js";
import { figure, parseNumber } from "./numbers.js";
import { request } from "./server.js";
import { beliefOf, createStates } from "./states.js";
import { createTableEditor } from "./tables.js";

const MOST_LINKS = 12;
const MODES = {
  is: ["Observe", "Click the state that was seen."],
  not: ["Rule out", "Click the states that it cannot be in."],
  like: ["Likelihood", "How likely is what was seen, in each state?"],
  do: ["Intervene", "Force a state, whatever its causes."],
};

export function createInspector(model, cases, actions) {
  const { nodes, edges, kind } = model;
  const editor = createTableEditor(model, cases);
  let [selected, mode, states, weights, answers] = [null, "is", null, [], null];

  const related = (node, end) => edges.filter((ends) => ends[1 - end] === node).map((ends) => ends[end]);

  function links(label, some) {
    if (!some.length) return "";
    const each = some.slice(0, MOST_LINKS).map((other) => link(nodes[other].title, () => actions.select(other, true)));
    const more = some.length > MOST_LINKS ? span("muted", `and ${some.length - MOST_LINKS} more`) : "";
    return element("div", { className: "links" }, element("h3", {}, label), ...each, more);
  }

  function about({ comment, cost }) {
    const [parents, children] = [related(selected, 0), related(selected, 1)];
    const graph =
      kind === "markov"
        ? [links("Neighbours", [...parents, ...children])]
        : [links("Parents", parents), links("Children", children)];
    return [
      comment && note(comment, "comment"),
      cost === null ? "" : note(`Costs ${figure(cost)} to observe.`),
      ...graph,
    ];
  }

  function setLikelihood({ target }) {
    const typed = weights.map((input) => parseNumber(input.value));
    if (!(parseNumber(target.value) >= 0)) return refuse(target, "Type a number from 0 up, such as 0.8.");
    if (!typed.every((weight) => weight >= 0)) return;
    cases.set(selected, typed.every((weight) => weight === 1) ? null : { kind: "like", weights: typed });
  }

  async function measure() {
    const [input, variable] = [byId("measurement"), selected];
    const text = input.value.trim();
    if (!text) return cases.set(variable, null);
    const { state, error } = await request("measurement", { variable, text });
    if (error) refuse(input, error);
    else cases.set(variable, { kind: "is", state, text: Number.isFinite(Number(text)) ? text : undefined });
  }

  function setMode(chosen) {
    mode = chosen;
    for (const button of byId("modes").children) button.ariaPressed = String(button.value === mode);
    byId("mode-hint").textContent = nodes[selected].kind === "decision" ? "Click the option to take." : MODES[mode][1];
    byId("weights").hidden = mode !== "like";
    byId("measuring").hidden = mode !== "is" || !nodes[selected].numeric;
  }

  function showCase() {
    if (selected === null) return;
    const finding = cases.findings.get(selected);
    states.showFinding(finding);
    byId("finding").classList.toggle("forced", finding?.kind === "do");
    weights.forEach((input, state) => {
      const weight = finding?.weights?.[state] ?? 1;
      if (parseNumber(input.value) !== weight) input.value = weight;
    });
    byId("measurement").value = finding?.text ?? "";
    editor.showCase();
  }

  function showAnswers(latest) {
    answers = latest;
    if (selected === null || !answers) return;
    states.showFinding(cases.findings.get(selected));
    states.show(beliefOf(selected, answers));
  }

  function select(number) {
    selected = number;
    byId("inspector").hidden = selected === null;
    byId("viewport").classList.toggle("inspecting", selected !== null);
    if (selected === null) return (editor.open(null), []);
    const node = nodes[selected];
    const role = node.kind !== "chance" ? node.kind : node.faults ? "fault" : "";
    byId("node-title").textContent = node.title;
    byId("node-name").textContent = [node.name !== node.title && node.name, role].filter(Boolean).join(" · ");
    byId("about").replaceChildren(...about(node));

    states = createStates(node, (state) =>
      mode === "like" ? weights[state].select() : cases.toggle(selected, state, mode),
    );
    weights = node.stateTitles.map((title) =>
      element("input", { inputMode: "decimal", ariaLabel: `Likelihood of ${title}`, onchange: setLikelihood }),
    );
    byId("node-states").replaceChildren(states.box);
    byId("weights").replaceChildren(...weights);
    byId("finding").hidden = !node.states.length;
    byId("modes").hidden = node.kind !== "chance";
    setMode((node.kind === "chance" && cases.findings.get(selected)?.kind) || "is");
    editor.open(selected);
    showCase();
    showAnswers(answers);
    return [...related(selected, 0), ...related(selected, 1)];
  }

  const modes = Object.entries(MODES).filter(([value]) => value !== "do" || kind !== "markov");
  byId("modes").append(
    ...modes.map(([value, [words]]) => element("button", { value, onclick: () => setMode(value) }, words)),
  );
  byId("measurement").onchange = measure;
  byId("close").onclick = actions.close;
  return {
    /** Shows a node, or none for null, and gives its neighbours. */
    select,
    showCase,
    showAnswers,
    focus: () => (states.rows[0]?.button ?? byId("close")).focus({ preventScroll: true }),
  };
}
