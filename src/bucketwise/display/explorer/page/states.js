// A variable's states as buttons with bars. The cards and the inspector both show them.

import { cut, element, span } from "./dom.js";
import { figure, percent } from "./numbers.js";

const FEW_STATES = 12; // as many as layout.py makes room for

function stateRow(title, label, first, onclick) {
  const number = span("percent");
  const properties = { className: "state", onclick, tabIndex: first ? 0 : -1, ariaPressed: "false" };
  return { number, button: element("button", properties, cut(title, label), span("dot"), number) };
}

/** `press` gets the state and the event. Tab reaches one of the buttons, and the arrows go from state to state. */
export function createStates({ states, stateTitles }, press, leaveUpward) {
  const rows = stateTitles.map((title, state) => {
    const label = title === states[state] ? title : `${title} (${states[state]})`;
    return stateRow(title, label, state === 0, (event) => press(state, event));
  });
  const box = element(
    "div",
    { className: rows.length > FEW_STATES ? "states long" : "states" },
    ...rows.map((row) => row.button),
  );
  const rowOf = (target) => rows.findIndex(({ button }) => button.contains(target));
  let shown = {};

  box.onkeydown = (event) => {
    const at = rowOf(event.target);
    const to = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: rows.length - 1 }[event.key];
    if (to === undefined || at < 0 || event.shiftKey) return;
    event.preventDefault();
    if (to < 0 && leaveUpward) leaveUpward();
    else rows.at(to % rows.length).button.focus();
  };
  box.addEventListener("focusin", ({ target }) => {
    if (rowOf(target) >= 0) rows.forEach(({ button }) => (button.tabIndex = button === target ? 0 : -1));
  });
  // Made on demand, since a click on a large model would otherwise write thousands of them.
  box.onpointerover = ({ target }) => {
    const [at, { bars, errors, options }] = [rowOf(target), shown];
    if (at < 0) return;
    const chance = bars ? `${figure(bars[at])}${errors ? ` ± ${figure(errors[at], 2)}` : ""}` : "";
    rows[at].number.title = options
      ? `Expected utility ${figure(options.utilities[at], 10)}; probability ${chance}`
      : chance;
  };

  return {
    box,
    rows,

    showFinding(finding) {
      rows.forEach(({ button }, state) => {
        button.ariaPressed = String(finding?.state === state);
        button.classList.toggle("excluded", finding?.states?.includes(state) ?? false);
      });
    },

    /** Where the states do not all fit, brings one into view. */
    scrollTo(state) {
      const row = rows.length > FEW_STATES && rows[state]?.button;
      const top = row && row.offsetTop - rows[0].button.offsetTop;
      if (row) box.scrollTop = Math.min(Math.max(box.scrollTop, top + row.offsetHeight - box.clientHeight), top);
    },

    /** Without `bars` they are emptied, so that no old number stands beside new evidence. */
    show(now) {
      const { bars, pinned, estimated, options } = now;
      rows.forEach(({ button, number }, state) => {
        const p = bars?.[state];
        const chance = p === undefined ? "" : percent(p, estimated && button.ariaPressed !== "true");
        const text = options ? figure(options.utilities[state]) : chance;
        if (number.textContent !== text) number.textContent = text;
        if (p !== shown.bars?.[state]) button.style.setProperty("--share", `${(100 * (p ?? 0)).toFixed(1)}%`);
        if (pinned || shown.pinned) button.style.setProperty("--pinned", pinned ? `${100 * pinned[state]}%` : "");
        button.classList.toggle("ruled-out", p === 0 && !estimated && !options);
        if (options || shown.options) number.classList.toggle("winner", options?.best[state] ?? false);
      });
      if (!pinned !== !shown.pinned) box.classList.toggle("compared", Boolean(pinned));
      shown = now;
    },
  };
}

/** What `show` takes for one variable, from the answers about the current case, the pinned one and the options. */
export function beliefOf(variable, { answer, pinned, options }) {
  const { bars, estimate } = answer;
  return {
    bars: bars?.[variable],
    errors: estimate?.errors?.[variable],
    estimated: Boolean(estimate),
    pinned: bars && pinned?.bars?.[variable],
    options: options.get(variable),
  };
}
