// A case, and its text in the address. cases.py writes the same form.
//
//   Smoking=no           an observed state        like:XRay=0.2,0.8      a likelihood for each state
//   Depth=2.5            a measurement            do:Smoking=no          an intervention
//   not:Oil=dry          a state ruled out        table:XRay=1:0.1,0.9   a changed row of a table, counted from 0
//   Rain@2=yes           a finding at a step      table:Rain@1..=0:1,0   the table that serves from step 1 on
//   pin:=Smoking%3Dyes   the pinned case
//
// A variable's exact name wins over these prefixes, which then take more colons in front.

import { parseNumber } from "./numbers.js";

/** `findings` maps variables to { kind, ... }, and `changes` maps tables to maps from rows to numbers. */
export const emptyCase = () => ({ findings: new Map(), changes: new Map() });

export function createAddress({ nodes, cards, tables, kind: modelKind }) {
  const numbered = (items) => new Map(items.map(({ name }, number) => [name, number]));
  const [variables, tableNumbers] = [numbered(nodes), numbered(tables)];

  function key(prefix, name) {
    const marked = `${prefix}:${name}`;
    return variables.has(marked) ? key(`:${prefix}`, name) : marked;
  }

  function parseList(text, count) {
    const list = text.split(",").map(parseNumber);
    return list.length === count && list.every(Number.isFinite) ? list : null;
  }

  function parseFinding(prefix, { states, numeric }, text, earlier) {
    const state = states.indexOf(text);
    if (prefix === "not" && state >= 0 && (earlier?.kind ?? "not") === "not") {
      return { kind: "not", states: [...new Set([...(earlier?.states ?? []), state])] };
    }
    if (earlier) return prefix === earlier.kind && state === earlier.state ? earlier : null;
    if (prefix === "like") {
      const weights = parseList(text, states.length);
      return weights?.every((weight) => weight >= 0) ? { kind: "like", weights } : null;
    }
    if (prefix === "is" && state < 0)
      return numeric && Number.isFinite(Number(text || NaN)) ? { kind: "is", text } : null;
    return state >= 0 && (prefix === "is" || (prefix === "do" && modelKind !== "markov"))
      ? { kind: prefix, state }
      : null;
  }

  function parseChange({ changes }, table, text) {
    const [, row, list] = /^(\d+):(.*)$/.exec(text) ?? [];
    if (table === undefined || !row) return false;
    const size = (card) => cards[card]?.states.length ?? 1;
    const values = parseList(list, size(tables[table].columns));
    if (!values || row >= tables[table].rows.reduce((count, [card]) => count * size(card), 1)) return false;
    changes.set(table, (changes.get(table) ?? new Map()).set(Number(row), values));
    return true;
  }

  /** The case, the text of the pinned one or null, and the parts that do not fit this model. */
  function parse(fragment) {
    const [found, ignored] = [emptyCase(), []];
    let pinned = null;
    for (const [given, text] of new URLSearchParams(fragment)) {
      const [, prefix, name] = variables.has(given) ? [, "is", given] : (/^:*(\w+):(.*)$/s.exec(given) ?? []);
      const variable = variables.get(name);
      const finding =
        nodes[variable]?.states.length && parseFinding(prefix, nodes[variable], text, found.findings.get(variable));
      if (finding) found.findings.set(variable, finding);
      else if (prefix === "pin") pinned = text;
      else if (!(prefix === "table" && parseChange(found, tableNumbers.get(name), text)))
        ignored.push(`${given}=${text}`);
    }
    return { found, pinned, ignored };
  }

  function findingPairs([variable, { kind, state, text, states, weights }]) {
    const { name, states: labels } = nodes[variable];
    if (kind === "not") return states.map((each) => [key(kind, name), labels[each]]);
    if (kind === "like") return [[key(kind, name), weights.join()]];
    return [[kind === "do" ? key(kind, name) : name, text ?? labels[state]]];
  }

  function format({ findings, changes }, pinned = null) {
    const rows = ([table, changed]) =>
      [...changed].map(([row, values]) => [key("table", tables[table].name), `${row}:${values}`]);
    const pairs = [...[...findings].flatMap(findingPairs), ...[...changes].flatMap(rows)];
    if (pinned !== null) pairs.push([key("pin", ""), pinned]);
    return new URLSearchParams(pairs).toString().replaceAll("%3A", ":").replaceAll("%2C", ",").replaceAll("%40", "@");
  }

  /** The case as the server takes it. */
  function question({ findings, changes }) {
    const [evidence, interventions] = [[], []];
    for (const [variable, { kind, state, text, states, weights }] of findings) {
      const allowed = states && nodes[variable].states.map((_, each) => Number(!states.includes(each)));
      (kind === "do" ? interventions : evidence).push([variable, text ?? state ?? weights ?? allowed]);
    }
    return {
      evidence,
      interventions,
      changes: [...changes].flatMap(([table, rows]) => [...rows].map((row) => [table, ...row])),
    };
  }

  return { parse, format, question };
}
