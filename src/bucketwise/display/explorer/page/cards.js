// A card for each node. Close up it has a bar for each state, and from afar its title and one figure.
// In a dynamic model a card stands for one node at a time, that of the step in view.

import { createCourse } from "./course.js";
import { byId, element, scrollTo, span } from "./dom.js";
import { findingWords } from "./evidence.js";
import { figure, percent } from "./numbers.js";
import { beliefOf, createStates } from "./states.js";

const TAGS = { is: "", not: "", like: "likelihood", do: "do" };
const [LEAST_SHOWN_FAULT, LIKELY] = [0.01, 0.5];
const BOLDER = 1.15; // how much wider a title is close up than the ruler measures
const ruler = new OffscreenCanvas(1, 1).getContext("2d");
ruler.font = `500 100px ${getComputedStyle(document.body).fontFamily}`;

const ems = (words) => ruler.measureText(words).width / 100;

/** The largest font size at which words of these widths fit a box, within reason. */
function fittingSize(words, width, height) {
  const space = ems(" ");
  for (let size = 44; size > 15; size -= 1) {
    let [lines, used] = [1, -space];
    for (const word of words)
      [lines, used] = (used + space + word) * size > width ? [lines + 1, word] : [lines, used + space + word];
    if (Math.max(...words) * size <= width && lines * 1.1 * size <= height) return size;
  }
  return 15;
}

function createCard(node, sizes, course, actions) {
  const [tag, value, badge] = [element("small"), element("b"), span("badge cut")];
  // A line may break after an underscore.
  const title = span("title", ...node.title.split(/(?<=_)/).flatMap((part) => [part, element("wbr")]));
  const tooltip = [node.title, node.title !== node.name && `(${node.name})`, node.comment].filter(Boolean).join("\n");
  const heading = element(
    "button",
    { className: "heading", title: tooltip, onclick: actions.select, ondblclick: actions.approach },
    title,
    tag,
  );
  const states = createStates(
    node,
    (state, { shiftKey }) => actions.toggle(state, shiftKey ? "not" : "is"),
    () => heading.focus(),
  );
  const footer = element("p", {}, span("muted", node.kind === "utility" ? "expected" : "mean"), value);
  const className = `card ${node.kind}${node.faults ? " fault" : ""}${course ? " repeating" : ""}`;
  const box = element(
    "div",
    { className, role: "group", ariaLabel: node.title },
    element("h2", {}, heading),
    states.box,
  );
  box.append(node.kind === "utility" || node.numeric ? footer : "", course?.box ?? "", badge);
  box.style.setProperty("--height", `${node.height}px`);
  const words = node.title.split(/\s+|(?<=[-_])/).map(ems);
  box.style.setProperty("--longest-word", Math.max(...words));
  box.style.setProperty("--one-line", `${(sizes.width - 22) / ems(node.title) / BOLDER}px`);
  box.style.setProperty("--fitting", `${fittingSize(words, sizes.width - 16, node.height - 16)}px`);
  if (node.color) box.style.setProperty("--tint", node.color);
  heading.tabIndex = node.states.length ? -1 : 0;
  heading.onkeydown = (event) => {
    if (event.key !== "ArrowDown" || event.shiftKey) return;
    event.preventDefault();
    states.rows[0]?.button.focus();
  };
  box.addEventListener("focusout", () => box.classList.remove("found"));
  return { node, box, heading, states, tag, value, badge, course, best: null, look: null };
}

export function createCards({ nodes, cards: described, sizes, steps: count }, cases, steps, actions) {
  const cards = described.map((node, at) =>
    createCard(node, sizes, node.step === null ? null : createCourse(node, steps.copies[at], count, steps), {
      toggle: (state, kind) => cases.toggle(steps.nodeOf(at), state, kind),
      select: (event) => actions.select(steps.nodeOf(at), event),
      approach: () => actions.approach(steps.nodeOf(at)),
    }),
  );
  const cardOf = (node) => cards[nodes[node]?.card];
  const shown = {}; // the last call of each kind, which is made again for another step

  /** A method that updates each card, given with the node that it stands for. */
  const painting =
    (name, paint) =>
    (...given) =>
      (shown[name] = () => {
        const each = paint(...given);
        cards.forEach((card, at) => each(card, steps.nodeOf(at)));
      })();
  for (const [name, size] of Object.entries(sizes)) {
    byId("stage").style.setProperty(`--${name}`, `${size}px`);
  }
  byId("stage").append(...cards.map((card) => card.box));

  /** The one thing that a card says from afar. */
  function badgeOf({ node, box, value }, variable, { bars, estimated, options }) {
    const finding = cases.findings.get(variable);
    if (finding) {
      const [, sign, state] = findingWords(node, finding);
      return finding.kind === "do" ? `do ${state}` : sign === "=" ? state : `${sign} ${state}`;
    }
    if (node.kind === "utility") return value.textContent;
    if (node.kind === "decision")
      return (options && !options.pending.length && node.stateTitles[options.best.indexOf(true)]) || "";
    if (!bars) return "";
    if (node.faults && node.faults.length < bars.length) {
      const chance = node.faults.reduce((sum, state) => sum + bars[state], 0);
      box.classList.toggle("likely", chance >= LIKELY);
      return chance >= LEAST_SHOWN_FAULT ? percent(Math.min(chance, 1), estimated) : "";
    }
    // Any other card speaks up only once an unusual state has become likely.
    const [top, { priors }] = [bars.findIndex((p) => p > LIKELY), nodes[variable]];
    const unusual = top >= 0 && priors && priors[top] < Math.max(...priors) - 1e-9;
    return unusual ? `${node.stateTitles[top]} ${percent(bars[top], estimated)}` : "";
  }

  return {
    boxes: cards.map((card) => card.box),

    showStep: () => Object.values(shown).forEach((again) => again()),

    showEvidence: painting("evidence", (clashing = []) => (card, variable) => {
      const [finding, clashes] = [cases.findings.get(variable), clashing.includes(variable)];
      const look = JSON.stringify([finding, clashes]);
      card.course?.showFindings(cases.findings);
      if (look === card.look) return;
      card.look = look;
      card.box.classList.toggle("observed", Boolean(finding));
      card.box.classList.toggle("forced", finding?.kind === "do");
      card.box.classList.toggle("clash", clashes);
      card.tag.textContent = clashes ? "clashes" : (finding?.text ?? TAGS[finding?.kind] ?? "");
      card.states.showFinding(finding);
      if (finding) card.states.scrollTo(finding.state);
    }),

    showBeliefs: painting("beliefs", (answers) => {
      const { bars = [], means = {}, utilities = [], estimate } = answers.answer;
      byId("stage").classList.toggle("estimated", Boolean(estimate));
      return (card, variable) => {
        const [belief, number] = [beliefOf(variable, answers), means[variable] ?? utilities[variable - bars.length]];
        card.states.show(belief);
        card.course?.showAnswer(answers.answer);
        if (card.value.isConnected)
          card.value.textContent =
            number === undefined || !steps.isNow(variable)
              ? ""
              : (estimate ? "≈" : "") + figure(number, estimate ? 3 : card.node.numeric ? 4 : 6);
        if (card.node.kind === "decision" && !card.box.matches(".clash"))
          card.tag.textContent = belief.options ? "exp. utility" : "";
        const badge = badgeOf(card, variable, belief);
        if (card.badge.textContent !== badge) card.badge.textContent = badge;
      };
    }),

    showExplanation: painting("explanation", (states) => {
      const best = new Map(states);
      return (card, variable) => {
        const button = card.states.rows[best.get(variable)]?.button;
        if (button === card.best) return;
        card.best?.classList.remove("best");
        button?.classList.add("best");
        card.best = button;
      };
    }),

    showBucket: painting("bucket", ({ variable, scope = [], eliminated = [] }) => {
      const [near, gone] = [new Set(scope), new Set(eliminated)];
      return ({ box }, number) => {
        box.classList.toggle("current", number === variable);
        box.classList.toggle("in-scope", number !== variable && near.has(number));
        box.classList.toggle("eliminated", gone.has(number));
      };
    }),

    showSelection(selected, neighbours) {
      const near = new Set(neighbours.map(cardOf));
      for (const card of cards) {
        card.box.classList.toggle("selected", card === cardOf(selected));
        card.box.classList.toggle("near", card !== cardOf(selected) && near.has(card));
      }
      byId("stage").classList.toggle("selecting", selected !== null);
    },

    /** From afar the states are hidden, so Tab goes from title to title. */
    showFromAfar(afar) {
      byId("stage").classList.toggle("afar", afar);
      byId("hint").textContent = afar
        ? "Click a card to observe it, or double-click to zoom in."
        : "Click a state to observe it, or a title for more.";
      for (const { node, heading } of cards) heading.tabIndex = afar || !node.states.length ? 0 : -1;
    },

    reveal(variable) {
      steps.turnTo(variable);
      scrollTo(cardOf(variable)?.box);
    },

    focusTitle: (variable) => cardOf(variable).heading.focus({ preventScroll: true }),

    focusStates(variable) {
      const { box, heading, states } = cardOf(variable);
      (states.rows[0]?.button ?? heading).focus({ preventScroll: true });
      box.classList.add("found");
    },
  };
}
