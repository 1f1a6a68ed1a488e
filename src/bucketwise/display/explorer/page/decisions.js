// A diagram's answers: its policies, the value of information, the risk profile and the tornado.

import { NO_ANSWER } from "./answers.js";
import { byId, cut, element, listed, meter, note, rowsOf, span, table } from "./dom.js";
import { figure, percent } from "./numbers.js";
import { latest } from "./server.js";

const MOST_VALUES = 6;

export function createDecisions({ nodes, steps: count }, cases, steps, select) {
  const rows = rowsOf(select);

  function policies({ meu, policies: each }, options) {
    const value = element("b", { id: "meu" }, figure(meu));
    const waiting = [...options.values()].filter(({ pending }) => pending.length);
    const blind = waiting.length
      ? ` For ${listed(waiting.map(({ variable }) => nodes[variable].title))}, that is without waiting for the observations that come first.`
      : "";
    const basis = `The bars assume the best policies. EU counts only what a decision can still change, and its card has the total for taking each option now.${blind}`;
    return [
      element("p", { className: "headline" }, "Maximum expected utility ", value),
      ...each.filter(({ variable }) => steps.isNow(variable)).map(table),
      each.length ? note(basis) : "",
    ];
  }

  function information({ values }) {
    if (!values.length) return [note("Nothing that could be seen earlier would help.")];
    const cells = (variable, before, value) => [
      span("subject", cut(nodes[variable].title), span("cut muted", `before ${nodes[before].title}`)),
      meter(value / values[0][2]),
      span("figure", figure(value)),
    ];
    return [rows(values.slice(0, MOST_VALUES), cells), note("The most that it is worth paying to know each one.")];
  }

  function risk({ ranges, loss }) {
    const most = Math.max(...ranges.map(([, , p]) => p));
    const row = ([low, high, p]) => {
      const total = low === high ? figure(low) : `${figure(low, 4)} to ${figure(high, 4)}`;
      const cells = [span("total", total), meter(p / most), span("figure", percent(p))];
      return element("li", { className: low + high < 0 ? "loss" : "" }, ...cells);
    };
    return [
      element("ul", { className: "profile" }, ...ranges.map(row)),
      note(`Total utilities.${loss ? ` Chance of a loss: ${percent(loss)}.` : ""}`),
    ];
  }

  function tornado({ value, spread, bars }) {
    if (!bars.length) return [note("No number moves it.")];
    const reach = Math.max(...bars.flatMap(({ ends }) => ends.map((end) => Math.abs(end - value)))) || 1;
    const arm = (end, side) => {
      const [made, share] = [span(side ? "raised" : "lowered"), (50 * (end - value)) / reach];
      Object.assign(made.style, { left: `${50 + Math.min(share, 0)}%`, width: `${Math.abs(share)}%` });
      return made;
    };
    const row = ({ label, values, ends, remark }) => {
      const title = values.map((at, side) => `At ${figure(at, 4)}, the expected utility is ${figure(ends[side])}.`);
      const [least, greatest] = ends.toSorted((a, b) => a - b).map((end) => span("figure muted", figure(end, 4)));
      const swing = element("div", { title: title.join("\n") }, least, span("swing", ...ends.map(arm)), greatest);
      return element("li", {}, note(label, ""), swing, remark && note(`Choose ${remark}.`, "turn"));
    };
    const legend = ["The expected utility with one number ", span("key lowered", "lowered"), " or "];
    legend.push(span("key raised", "raised"), ` by ${figure(100 * spread)}%${count ? ", at every step" : ""}.`);
    legend.push(" For a probability, that is of its distance from 0 or 1.");
    return [element("ul", { className: "tornado" }, ...bars.map(row)), element("p", { className: "muted" }, ...legend)];
  }

  let possible = false;
  const asks = Object.entries({ information, risk, tornado }).map(([id, content]) => {
    const show = (answer) =>
      possible && byId(id).replaceChildren(...(answer.error ? [note(answer.error)] : content(answer)));
    const ask = latest(id, byId(id), show);
    return () => (possible ? ask(cases.question()) : byId(id).replaceChildren());
  });

  return {
    show({ answer, options }) {
      const solved = answer.meu !== undefined;
      byId("policies").replaceChildren(...(solved ? policies(answer, options) : [note(NO_ANSWER)]));
      byId("analysis").hidden = !solved;
    },

    follow({ meu }) {
      possible = meu !== undefined;
      for (const ask of asks) ask();
    },
  };
}
