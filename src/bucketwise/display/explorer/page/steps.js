// Which step of a dynamic model the cards show. Any other model has one node for each card, and no steps.

import { byId, setQuery } from "./dom.js";

export function createSteps({ nodes, cards, steps }, changed) {
  const copies = cards.map(() => []);
  nodes.forEach(({ card, step }, node) => (copies[card][step ?? 0] = node));
  const within = (step) => Math.max(Math.min(step || 0, steps - 1), 0);
  let now = within(parseInt(new URLSearchParams(location.search).get("step")));

  function showControls() {
    byId("step").value = byId("step-number").textContent = now;
    byId("earlier").ariaDisabled = String(now === 0);
    byId("later").ariaDisabled = String(now >= steps - 1);
  }

  function go(step) {
    if (within(step) === now) return;
    now = within(step);
    showControls();
    changed();
  }

  /** Browsers limit how often the address may change, so a drag along the steps writes it once. */
  const remember = () => setQuery("step", now || null);
  const jump = (step) => (go(step), remember());

  byId("time").hidden = !steps;
  byId("step").max = byId("last-step").textContent = steps - 1;
  byId("step").oninput = () => go(Number(byId("step").value));
  byId("step").onchange = remember;
  byId("earlier").onclick = () => jump(now - 1);
  byId("later").onclick = () => jump(now + 1);
  showControls();

  return {
    /** For each card, its node at each step. A utility that looks back has none at the first steps. */
    copies,
    go,
    remember,
    get now() {
      return now;
    },
    nodeOf: (card) => copies[card][now] ?? copies[card].find((node) => node !== undefined),
    isNow: (node) => (nodes[node].step ?? now) === now,
    turnTo: (node) => steps && jump(nodes[node]?.step ?? now),
  };
}
