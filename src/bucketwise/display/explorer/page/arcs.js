// The arcs between the cards: along Graphviz's curves where there are some, and otherwise straight.

import { byId, shape } from "./dom.js";

const TIP = 11;
const LOOP = [
  [0, 20],
  [34, 14],
  [8, -44],
  [-20, -11],
  [-26, -2],
]; // a curve and its tip

export function createArcs({ cards, arcs, sizes, kind }, centres) {
  const directed = kind !== "markov";
  const touching = cards.map(() => []);
  let [lit, severed] = [[], []];

  /** Where the line from one card's centre towards another's leaves the first. */
  function border(from, to, further = 0) {
    const [[x, y], [dx, dy]] = [centres[from], [0, 1].map((axis) => centres[to][axis] - centres[from][axis])];
    const share =
      Math.min(sizes.width / 2 / Math.abs(dx), cards[from].height / 2 / Math.abs(dy), 1) +
      further / (Math.hypot(dx, dy) || 1);
    return [x + share * dx, y + share * dy];
  }

  /** From a card's earlier self, around its upper right corner. */
  function loop(card) {
    const [x, y] = [centres[card][0] + sizes.width / 2, centres[card][1] - cards[card].height / 2];
    return LOOP.map(([dx, dy]) => [x + dx, y + dy]);
  }

  function draw({ ends: [tail, head], curve, line, arrow, label }) {
    if (tail === head) curve = loop(tail);
    const points = curve ?? [border(tail, head), border(head, tail, directed ? TIP + 2 : 0), border(head, tail, 2)];
    const [[x, y], tip] = points.slice(-2);
    line.setAttribute("d", `M${points[0]} ${curve ? "C" : "L"}${points.slice(1, -1).join(" ")}`);
    const [dx, dy] = [0.42 * (tip[1] - y), 0.42 * (x - tip[0])];
    if (directed) arrow.setAttribute("d", `M${tip} L${x + dx},${y + dy} L${x - dx},${y - dy}Z`);
    if (!label) return;
    const middle = line.getPointAtLength(line.getTotalLength() / 2);
    label.setAttribute("transform", `translate(${middle.x} ${middle.y})`);
  }

  for (const { ends, lags, curve } of arcs) {
    const label = lags.length ? shape("text", "lag", lags.map((lag) => `t−${lag}`).join(", ")) : "";
    const arc = { ends, curve, label, line: shape("path", "curve"), arrow: shape("path", "tip") };
    const kinds = [cards[ends[1]].kind === "decision" ? "information" : "", label && "temporal"];
    arc.group = shape("g", kinds.join(" "), arc.line, arc.arrow, label);
    byId("arcs").append(arc.group);
    for (const end of ends) touching[end].push(arc);
    draw(arc);
  }
  byId("arcs").classList.toggle("many", arcs.length > 60);

  return {
    /** Picks out the arcs of these cards. */
    light(...picked) {
      for (const { group } of lit) group.classList.remove("near");
      lit = picked.flatMap((card) => touching[card] ?? []);
      for (const { group } of lit) group.classList.add("near");
      byId("arcs").append(...lit.map(({ group }) => group)); // over the others
      byId("arcs").classList.toggle("crowded", lit.length > 30);
    },

    /** An intervention cuts a card off from its parents. */
    sever(forced) {
      for (const { group } of severed) group.classList.remove("severed");
      severed = forced.flatMap((card) => touching[card].filter(({ ends }) => ends[1] === card));
      for (const { group } of severed) group.classList.add("severed");
    },

    follow(card) {
      for (const arc of touching[card]) draw(Object.assign(arc, { curve: null }));
    },
  };
}
