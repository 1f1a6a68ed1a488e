// A node's course over time, at the foot of its card: a column for each step.

import { element, shape } from "./dom.js";
import { figure, percent } from "./numbers.js";

/** The outline of the area between two lists of heights from 0 to 1, which hold for one step each. */
function band(lower, upper) {
  const edge = (heights) => heights.flatMap((height, step) => [`${step},${1 - height}`, `${step + 1},${1 - height}`]);
  return `M${[...edge(upper), ...edge(lower).reverse()].join(" ")}Z`;
}

/** `copies` are the node's numbers, by step. A variable's states are stacked, the first on top as in its card. */
export function createCourse(node, copies, count, steps) {
  const bands = (node.states.length ? node.states : [""]).map(() => shape("path", "band"));
  const [marks, cursor] = [shape("path", "marks"), shape("path", "cursor")];
  const chart = shape("svg", "", ...bands, marks, cursor);
  chart.setAttribute("viewBox", `0 0 ${count} 1`);
  chart.setAttribute("preserveAspectRatio", "none");
  const box = element("div", { className: "course", role: "img", ariaLabel: "Course over time" }, chart);
  const byStep = (value) => Array.from({ length: count }, (_, step) => value(copies[step]));
  let [shown, columns] = [null, []]; // for each step, the probabilities or the expected utility

  function stepAt({ x }) {
    const { left, width } = chart.getBoundingClientRect();
    return Math.min(Math.max(Math.floor((count * (x - left)) / width), 0), count - 1);
  }

  function words(step) {
    const each = (p, state) => (node.states.length ? `${node.stateTitles[state]} ${percent(p)}` : figure(p));
    return [`Step ${step}`, ...(columns[step] ?? []).map(each)].join("\n");
  }

  function drawStates() {
    let upper = columns.map(() => 1);
    bands.forEach((path, state) => {
      const lower = upper.map((height, step) => height - columns[step][state]);
      path.setAttribute("d", band(lower, upper));
      upper = lower;
    });
  }

  function drawUtility() {
    const values = columns.map((column) => column?.[0] ?? 0);
    const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
    const scaled = (value) => (value - low) / (high - low || 1);
    bands[0].setAttribute(
      "d",
      band(
        values.map(() => scaled(0)),
        values.map(scaled),
      ),
    );
  }

  box.onpointerdown = (event) => {
    box.setPointerCapture(event.pointerId);
    steps.go(stepAt(event));
  };
  box.onpointermove = (event) => {
    box.title = words(stepAt(event));
    if (box.hasPointerCapture(event.pointerId)) steps.go(stepAt(event));
  };
  box.onpointerup = steps.remember;

  return {
    box,

    showAnswer(answer) {
      cursor.setAttribute("d", `M${steps.now},0 h1 v1 h-1Z`);
      if (answer === shown) return;
      const { bars, utilities } = (shown = answer);
      const utility = (at) => (utilities[at - bars.length] === undefined ? null : [utilities[at - bars.length]]);
      columns = bars ? byStep((at) => bars[at] ?? utility(at)) : [];
      if (!bars) for (const path of bands) path.removeAttribute("d");
      else if (node.states.length) drawStates();
      else drawUtility();
    },

    showFindings(findings) {
      marks.setAttribute("d", copies.map((at, step) => (findings.has(at) ? `M${step},1.13 h1` : "")).join(""));
    },
  };
}
