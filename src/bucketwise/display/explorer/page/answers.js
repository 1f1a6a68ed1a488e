// The Answers tab: the pinned case, the faults, the next tests and the best explanation.

import { byId, counted, cut, element, foldable, meter, note, rowsOf, setQuery, span } from "./dom.js";
import { findingWords } from "./evidence.js";
import { bits, figure, percent, points } from "./numbers.js";
import { latest } from "./server.js";

export const NO_ANSWER = "There is no answer for this evidence.";
const [MOST_FAULTS, MOST_CHANGES, MOST_UNUSUAL] = [6, 5, 12];
const FAULTS = "faults";

export function createAnswers(model, cases, cards, select) {
  const { nodes, kind, causes, testsAreMarked } = model;
  const target = byId("target");
  const variables = [...nodes.keys()].filter((number) => nodes[number].kind !== "utility");
  const faulty = variables.flatMap((variable) => (nodes[variable].faults ?? []).map((state) => [variable, state]));
  const named = new URLSearchParams(location.search).get("target");
  const [otherFaults, otherUnusual, usual] = [foldable(), foldable(), foldable()];
  const rows = rowsOf(select);
  let chosen = variables.find((number) => nodes[number].name === named);
  let possible = false;

  const isKnown = (variable) => ["is", "do"].includes(cases.findings.get(variable)?.kind);
  const stateOf = (variable, state) => nodes[variable].stateTitles[state];

  /** The first `most` rows, and the others folded away. */
  function someRows(items, cells, most, fold) {
    const rest = items.slice(most);
    return [rows(items.slice(0, most), cells), rest.length ? fold(`${rest.length} more`, () => rows(rest, cells)) : ""];
  }

  function subject(variable, state) {
    const [title, words] = [nodes[variable].title, stateOf(variable, state)];
    return element(
      "span",
      { className: "subject", title: `${title} = ${words}` },
      span("cut", title),
      span("cut muted", words),
    );
  }

  function faults({ bars, estimate }, pinned) {
    if (!bars) return [note(NO_ANSWER)];
    const cells = (variable, state) => {
      const [p, before] = [bars[variable][state], pinned?.bars?.[variable][state]];
      const middle = before === undefined ? meter(p) : span("change", points(p - before));
      return [subject(variable, state), middle, span("figure", percent(p, Boolean(estimate)))];
    };
    const ranked = faulty.toSorted(([one, a], [other, b]) => bars[other][b] - bars[one][a]);
    return someRows(ranked, cells, MOST_FAULTS, otherFaults);
  }

  function tests({ error, entropy, best }) {
    if (error) return [note(error)];
    if (!best.length) return [note(entropy > 0 ? "No test would tell anything more." : "It is certain already.")];
    const [most, priced] = [Math.max(...best.map(([, amount]) => amount)), nodes.some(({ cost }) => cost !== null)];
    const cells = (variable, amount) => {
      const { title, cost } = nodes[variable];
      const middle = priced
        ? span("cost muted", cost === 0 ? "free" : `costs ${figure(cost ?? 1, 4)}`)
        : meter(amount / most);
      return [cut(title), middle, span("figure bits", bits(amount))];
    };
    const leaves =
      target.value === FAULTS && !testsAreMarked && kind === "bayesian"
        ? " No tests are marked, so these are the leaves."
        : "";
    return [
      rows(best, cells),
      note(`Out of ${bits(entropy)} of uncertainty${priced ? ", the best for their cost first" : ""}.${leaves}`),
    ];
  }

  function explanation({ error, states, probability, knowsNormal }) {
    cards.showExplanation(states ?? []);
    if (error) return [note(error)];
    if (!states.length) return [note("Every variable is observed.")];
    const cells = (variable, state, normal) => {
      const title = normal === null ? "" : `Usually ${stateOf(variable, normal)}`;
      return [
        cut(nodes[variable].title),
        element(normal === null ? "span" : "b", { className: "cut state-name", title }, stateOf(variable, state)),
      ];
    };
    const weight = note(`${kind === "markov" ? "Weight" : "P(explanation, e)"} = ${probability}`);
    if (!knowsNormal) return [...someRows(states, cells, MOST_UNUSUAL, otherUnusual), weight];
    const [odd, rest] = [true, false].map((differs) => states.filter(([, , normal]) => (normal !== null) === differs));
    const first = odd.length
      ? someRows(odd, cells, MOST_UNUSUAL, otherUnusual)
      : [note("Nothing unobserved differs from normal.", "")];
    return [
      ...first,
      rest.length ? usual(`${counted(rest.length, "variable")} as usual`, () => rows(rest, cells)) : "",
      weight,
    ];
  }

  function comparison(answer, pinned) {
    const { findings, changes } = cases.pinned;
    const stated = (some) => [...some].map(([variable, finding]) => findingWords(nodes[variable], finding).join(" "));
    const [then, now] = [stated(findings), stated(cases.findings)];
    const only = (label, these, others) => {
      const own = these.filter((each) => !others.includes(each));
      return own.length ? element("p", {}, span("muted", label), ` ${own.join("; ")}`) : "";
    };
    const edits = (some) => JSON.stringify([...some].map(([table, changed]) => [table, ...changed]));
    const tables = edits(changes) === edits(cases.changes) ? "" : note("The tables differ.");
    const words = element("div", {}, only("Only pinned:", then, now), only("Only now:", now, then), tables);
    if (!(pinned?.bars && answer.bars)) return [words, pinned && !pinned.bars ? note(pinned.error ?? NO_ANSWER) : ""];
    const change = ([variable, state]) => answer.bars[variable][state] - pinned.bars[variable][state];
    // Of two states that move by as much, the rarer one is the news.
    const size = (pair) => Math.abs(change(pair)) - 1e-12 * (nodes[pair[0]].priors?.[pair[1]] ?? 0);
    const bySize = (one, other) => size(other) - size(one);
    const mostMoved = (variable) =>
      [...nodes[variable].states.keys()].map((state) => [variable, state]).sort(bySize)[0];
    const moved = variables
      .filter((at) => !cases.findings.has(at) && !findings.has(at))
      .map(mostMoved)
      .filter(([variable, state]) => percent(answer.bars[variable][state]) !== percent(pinned.bars[variable][state]))
      .filter((pair) => Math.abs(change(pair)) > 1e-9 * answer.bars[pair[0]][pair[1]]);
    const cells = (variable, state) => {
      const [from, to] = [pinned, answer].map(({ bars, estimate }) =>
        percent(bars[variable][state], Boolean(estimate)),
      );
      return [subject(variable, state), span("figure muted", `${from} →`), span("figure", to)];
    };
    const largest = moved.sort(bySize).slice(0, MOST_CHANGES);
    const utility =
      pinned.meu === undefined ? "" : note(`Expected utility ${figure(pinned.meu)} → ${figure(answer.meu)}`, "");
    const legend = largest.length
      ? "The largest changes. A tick on each bar marks the pinned case."
      : "Nothing else differs. Change the findings to compare.";
    return [words, utility, largest.length ? rows(largest, cells) : "", note(legend)];
  }

  function estimateWords({ samples, errors }) {
    const worst = errors && Math.max(...errors.map((each) => Math.max(...each)));
    const quality = errors
      ? `The largest standard error is ${figure(100 * worst, 2)} points.`
      : "Their weights are too uneven to tell the error, so do not rely on them.";
    return `This model is too wide for exact answers within the limits. The bars are estimates from ${counted(samples, "sample")}. ${quality}`;
  }

  const section = (id, content) => (answer) =>
    byId(id).replaceChildren(...content(possible ? answer : { error: NO_ANSWER }));
  const [showTests, showExplanation] = [section("tests", tests), section("explanation", explanation)];
  const askTests = latest("tests", byId("tests"), showTests);
  const askExplanation = latest("explanation", byId("explanation"), showExplanation);

  function updateTests() {
    const open = variables.find((number) => !isKnown(number) && nodes[number].kind === "chance");
    target.value = chosen ?? (causes ? FAULTS : (open ?? 0));
    if (possible) askTests({ ...cases.question(), target: target.value === FAULTS ? null : Number(target.value) });
    else showTests();
  }

  byId("fault-section").hidden = !faulty.length;
  byId("model-section").hidden = !model.comment;
  byId("model-comment").textContent = model.comment;
  const alphabetical = variables.toSorted((a, b) =>
    nodes[a].title.localeCompare(nodes[b].title, "en", { numeric: true }),
  );
  target.append(
    causes ? new Option(causes, FAULTS) : "",
    ...alphabetical.map((number) => new Option(nodes[number].title, number)),
  );
  target.onchange = () => {
    chosen = target.value === FAULTS ? undefined : Number(target.value);
    setQuery("target", nodes[chosen]?.name ?? null);
    updateTests();
  };
  byId("swap").onclick = cases.swap;
  byId("unpin").onclick = () => {
    cases.unpin();
    byId("pin").focus();
  };

  return {
    /** What follows from the bars alone. */
    show({ answer, pinned }) {
      byId("pinned-section").hidden = !cases.pinned;
      byId("comparison").replaceChildren(...(cases.pinned ? comparison(answer, pinned) : []));
      byId("estimate-section").hidden = !answer.estimate;
      byId("estimate").textContent = answer.estimate ? estimateWords(answer.estimate) : "";
      byId("faults").replaceChildren(...faults(answer, pinned));
    },

    /** Asks the slower questions. Evidence that has no bars has no other answer either. */
    follow({ bars }) {
      possible = Boolean(bars);
      updateTests();
      if (possible) askExplanation(cases.question());
      else showExplanation();
    },
  };
}
