// The strip above the cards: P(e), a chip for each finding and each changed table, and what can be done with the case.

import { byId, element, scrollTo, span } from "./dom.js";
import { figure } from "./numbers.js";

/** A finding in words: what stands before its sign, the sign, and what follows. */
export function findingWords({ title, stateTitles }, { kind, state, text, states, weights }) {
  if (kind === "not") return [title, "≠", states.map((each) => stateTitles[each]).join(", ")];
  if (kind === "like") return [title, "~", weights.map((weight) => figure(weight, 3)).join(" : ")];
  return [kind === "do" ? `do: ${title}` : title, "=", text ?? stateTitles[state]];
}

export function createEvidence({ nodes, cards, tables, stored, kind }, cases) {
  const label = (variable) => findingWords(nodes[variable], cases.findings.get(variable)).join("");
  let chips = new Map();

  const chip = (className, ariaLabel, onclick, ...content) =>
    element("button", { className, ariaLabel, title: ariaLabel, onclick }, ...content);

  function findingChip([variable, finding]) {
    const [subject, sign, state] = findingWords(nodes[variable], finding);
    const content = [span("cut", subject), span("sign", sign), element("b", { className: "cut" }, state)];
    return [variable, chip(finding.kind, `Withdraw ${label(variable)}`, () => cases.set(variable, null), ...content)];
  }

  function tableChip(table) {
    const { name: own, cards: owners, start } = tables[table];
    const name = kind === "markov" ? own : (cards[owners[0]]?.title ?? own) + (start ? ` from step ${start}` : "");
    return chip("changed", `Restore the table of ${name}`, () => cases.restore(table), span("cut", `table of ${name}`));
  }

  /** The focus stays at its place among the chips, also where its own chip is gone. */
  function showCase() {
    chips = new Map([...cases.findings].map(findingChip));
    const buttons = [...[...cases.changes.keys()].map(tableChip), ...chips.values()];
    const focused = [...byId("findings").querySelectorAll("button")].indexOf(document.activeElement);
    byId("findings").replaceChildren(...buttons.map((button) => element("li", {}, button)));
    if (focused >= 0) (buttons[focused] ?? buttons.at(-1) ?? byId("find")).focus();
    byId("hint").hidden = buttons.length > 0;
    byId("clear").hidden = chips.size === 0;
    byId("clear").textContent = chips.size > 1 ? `Clear all ${chips.size}` : "Clear";
  }

  byId("stored").onclick = cases.applyStored;
  byId("pin").onclick = cases.pin;
  byId("clear").onclick = () => {
    cases.clear();
    byId("find").focus();
  };
  byId("stored").hidden = !stored;

  return {
    label,
    showCase,

    showAnswer({ error, probability, estimate, conflict = [] }) {
      const sign = estimate ? "≈" : "=";
      byId("probability").textContent =
        `${kind === "markov" ? "Z" : "P(e)"} ${sign} ${error ? "?" : (probability ?? 0)}`;
      byId("estimated").hidden = !estimate;
      for (const [variable, button] of chips) button.classList.toggle("clash", conflict.includes(variable));
      // Where they do not all fit, the first that clashes is in view, or else the newest.
      const shown = chips.get(conflict[0]) ?? [...chips.values()].at(-1);
      requestAnimationFrame(() => scrollTo(shown));
    },
  };
}
