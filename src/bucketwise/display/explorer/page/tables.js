// A node's table, whose numbers can be changed.

import { byId, element, link, note, refuse } from "./dom.js";
import { parseNumber, rounded } from "./numbers.js";
import { latest } from "./server.js";

const KEY_STEP = 0.01;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** The row with one probability changed. The rest scales to keep the sum at 1, sparing the `kept` columns if it can. */
function rebalanced(row, column, value, kept) {
  const others = [...row.keys()].filter((at) => at !== column);
  const spared = others.filter((at) => kept.has(at));
  const spare = spared.length < others.length && value + sum(spared.map((at) => row[at])) <= 1 + 1e-12;
  const free = spare ? others.filter((at) => !kept.has(at)) : others;
  const left = Math.max(0, Number((1 - value - (spare ? sum(spared.map((at) => row[at])) : 0)).toFixed(15)));
  const held = sum(free.map((at) => row[at]));
  const scaled = (at) => Number((held ? (left * row[at]) / held : left / free.length).toPrecision(12));
  return row.map((old, at) => (at === column ? value : free.includes(at) ? scaled(at) : old));
}

export function createTableEditor({ nodes, cards, tables, kind, steps }, cases) {
  const [region, choice] = [byId("node-table"), byId("table-choice")];
  let [number, page, inputs] = [null, null, []];
  let typed = { row: null, columns: new Set() }; // so that typing along a row leaves what was just typed

  const values = (row) => cases.changes.get(number)?.get(row) ?? page.rows[row - page.start];
  const isConditional = () => kind !== "markov" && tables[number].columns !== null;

  function enter(input, row, column, value) {
    const [least, most] = isConditional()
      ? [values(row).length > 1 ? 0 : 1, 1]
      : [kind === "markov" ? 0 : -Infinity, Infinity];
    if (!(value >= least && value <= most)) {
      return refuse(
        input,
        isConditional()
          ? "Type a probability from 0 to 1, such as 0.25 or 25%."
          : `Type a number${least ? "" : " from 0 up"}.`,
      );
    }
    if (typed.row !== row) typed = { row, columns: new Set() };
    const changed = isConditional()
      ? rebalanced(values(row), column, value, typed.columns)
      : values(row).with(column, value);
    typed.columns.add(column);
    const isOriginal = page.rows[row - page.start].every(
      (old, at) => Math.abs(old - changed[at]) <= 1e-11 * Math.abs(old),
    );
    cases.changeRow(number, row, isOriginal ? null : changed);
  }

  function cell(row, column, ariaLabel) {
    const input = element("input", { inputMode: "decimal", ariaLabel });
    input.onchange = () => enter(input, row, column, parseNumber(input.value));
    input.onkeydown = (event) => {
      const sign = { ArrowUp: 1, ArrowDown: -1 }[event.key];
      if (!sign || !isConditional()) return;
      event.preventDefault();
      enter(input, row, column, Math.min(Math.max(Number((values(row)[column] + sign * KEY_STEP).toFixed(12)), 0), 1));
    };
    inputs.push({ input, row, column });
    return element("td", {}, input);
  }

  function stateTitles(row) {
    const titles = [];
    for (const [card] of tables[number].rows.toReversed()) {
      const { stateTitles: each } = cards[card];
      titles.unshift(each[row % each.length]);
      row = Math.floor(row / each.length);
    }
    return titles;
  }

  function pager({ start, most, count, rows }) {
    if (count <= most) return "";
    const turn = (words, to) => (to < 0 || to >= count ? "" : link(words, () => ask({ table: number, start: to })));
    const where = `Rows ${start + 1} to ${start + rows.length} of ${count.toLocaleString("en")}`;
    return element(
      "p",
      { className: "pager muted" },
      where,
      turn("Previous", start - most),
      turn("Next", start + most),
    );
  }

  function show(answer) {
    [page, inputs] = [answer, []];
    if (number === null) return;
    if (answer.error) return region.replaceChildren(note(answer.error));
    const { rows, columns } = tables[number];
    // A Markov network's factor belongs to no one variable, so its columns say whose states they are.
    const named = (words) => (kind === "markov" ? `${cards[columns].title}=${words}` : words);
    const headings = cards[columns]?.stateTitles.map(named) ?? ["utility"];
    const heading = (words, className = "") => element("th", { className, title: words }, words);
    const head = element(
      "tr",
      {},
      ...rows.map(([card, lag]) => heading(cards[card].title + (lag ? ` (t−${lag})` : ""), "given")),
      ...headings.map((words) => heading(words, "entry")),
    );
    const body = page.rows.map((_, at) => {
      const [row, given] = [page.start + at, stateTitles(page.start + at)];
      const label = (words) => (given.length ? `${words} given ${given.join(", ")}` : words);
      const cells = headings.map((words, column) => cell(row, column, label(words)));
      return element("tr", {}, ...given.map((words) => element("td", { title: words }, words)), ...cells);
    });
    const focused = region.contains(document.activeElement);
    region.replaceChildren(
      element("table", {}, element("thead", {}, head), element("tbody", {}, ...body)),
      pager(page),
    );
    showCase();
    bringNumbersIntoView();
    if (focused) inputs[0].input.focus();
  }

  /** A wide table takes the window's whole width. Where even that is too little, the first parents give way. */
  function bringNumbersIntoView() {
    document.body.classList.remove("wide-table");
    document.body.classList.toggle("wide-table", region.scrollWidth > region.clientWidth);
    const first = region.querySelector(".entry").getBoundingClientRect().left - region.getBoundingClientRect().left;
    region.scrollLeft += first - region.clientWidth / 2;
  }

  function showCase() {
    for (const { input, row, column } of inputs) {
      const [value, original] = [values(row)[column], page.rows[row - page.start][column]];
      // Six digits would show a probability that is nearly 1 as certain.
      input.value = rounded(value, rounded(value) === "1" || !isConditional() ? 12 : 6);
      input.title = value === original ? String(value) : `${original} in the file`;
      input.classList.toggle("changed", value !== original);
      input.setCustomValidity("");
    }
    const longest = Math.max(4, ...inputs.map(({ input }) => input.value.length));
    region.style.setProperty("--digits", longest);
  }

  const ask = latest("table", region, show);

  function choose(table) {
    [number, inputs, typed] = [table ?? null, [], { row: null }];
    region.replaceChildren();
    byId("numbers").hidden = number === null;
    if (number !== null) ask({ table: number, start: 0 });
    else document.body.classList.remove("wide-table");
  }

  choice.onchange = () => choose(Number(choice.value));
  return {
    showCase,

    /** Of a node's tables, the one that serves its step is shown first. For null it closes. */
    open(node) {
      const { card, step } = nodes[node] ?? {};
      const own = [...tables.keys()].filter((at) => tables[at].cards.includes(card));
      own.sort((one, other) => tables[one].start - tables[other].start);
      const words = (at, place) => {
        const [{ name, cards: scope, start }, end] = [tables[at], tables[own[place + 1]]?.start - 1];
        if (!steps) return `${name}(${scope.map((each) => cards[each].title).join(", ")})`;
        if (start === end) return `Step ${start}`;
        return end ? `Steps ${start} to ${end}` : start ? `Every step from ${start} on` : "Every step";
      };
      choice.replaceChildren(...own.map((at, place) => new Option(words(at, place), at)));
      choice.hidden = kind !== "markov" && step === null;
      choose((choice.value = step ? (own.findLast((at) => tables[at].start <= step) ?? own[0]) : own[0]));
    },
  };
}
