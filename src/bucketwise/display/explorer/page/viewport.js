// The cards' places: the network with its arcs, zooming, panning and dragging, or else a grid.

import { createArcs } from "./arcs.js";
import { byId, scrollTo } from "./dom.js";

const [LEAST_ZOOM, MOST_ZOOM] = [0.05, 2.5];
const LEAST_OVERVIEW_ZOOM = 0.3; // at which titles can still be read
const DETAIL_ZOOM = 0.48; // from which cards name their states
const EASY_ZOOM = 0.66; // from which those are easy to read and to click
const [LEGIBLE_ZOOM, CLOSE_ZOOM, MOST_FITTED_ZOOM] = [0.78, 0.95, 1.3];
const MARGIN = 22; // around what is fitted
const DRAG_PIXELS = 4;
const KEY_MOVES = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] };

function panOnDrag(viewport, clicked) {
  let travelled = 0;
  viewport.onpointerdown = (event) => {
    const beyond = event.offsetX > viewport.clientWidth || event.offsetY > viewport.clientHeight;
    const onScrollbar = event.target === viewport && beyond;
    if (event.pointerType !== "mouse" || event.button || onScrollbar || event.target.closest(".card, .grid")) return;
    travelled = 0;
    viewport.setPointerCapture(event.pointerId);
  };
  viewport.onpointermove = (event) => {
    if (!viewport.hasPointerCapture(event.pointerId)) return;
    travelled += Math.hypot(event.movementX, event.movementY);
    viewport.scrollBy(-event.movementX, -event.movementY);
  };
  viewport.onpointerup = ({ pointerId }) =>
    viewport.hasPointerCapture(pointerId) && travelled < DRAG_PIXELS && clicked();
}

/** `move` gets how far the pointer has gone since it was pressed. A drag is no click. */
function dragByTitle(title, begin) {
  let [start, move] = [null, null];
  title.onpointerdown = (event) => {
    [start, move] = [event, null];
    if (!event.button && title.closest(".network")) title.setPointerCapture(event.pointerId);
  };
  title.onpointermove = ({ pointerId, x, y }) => {
    if (!title.hasPointerCapture(pointerId)) return;
    if (Math.hypot(x - start.x, y - start.y) >= DRAG_PIXELS) move ??= begin();
    move?.(x - start.x, y - start.y);
  };
  const swallow = (event) => {
    if (move && event.detail) event.stopImmediatePropagation();
  };
  title.addEventListener("click", swallow, { capture: true });
}

function onlyGrid(cards) {
  document.querySelector("main").className = "grid";
  byId("views").hidden = byId("zoom").hidden = true;
  return { moved: new Map(), open: ([first]) => cards.reveal(first), approach: cards.reveal, select() {}, sever() {} };
}

export function createViewport(model, cards, actions) {
  if (!model.centres) return onlyGrid(cards);
  const [main, viewport, extent, stage] = [
    document.querySelector("main"),
    byId("viewport"),
    byId("extent"),
    byId("stage"),
  ];
  const { nodes, sizes, centres } = model;
  const cardOf = (node) => nodes[node]?.card ?? null;
  const [arcs, moved, all] = [createArcs(model, centres), new Map(), [...centres.keys()]];
  const memory = `moved ${model.filename} ${model.summary}`;
  let [zoom, origin, selected] = [1, [0, 0], null]; // `origin` is where the stage's (0, 0) lies in the extent

  function bounds(some) {
    const ends = (axis, sign) =>
      some.map((at) => centres[at][axis] + (sign * (axis ? model.cards[at].height : sizes.width)) / 2);
    const [low, high] = [
      [0, 1].map((axis) => Math.min(...ends(axis, -1))),
      [0, 1].map((axis) => Math.max(...ends(axis, 1))),
    ];
    return {
      low,
      size: [high[0] - low[0], high[1] - low[1]],
      middle: [(low[0] + high[0]) / 2, (low[1] + high[1]) / 2],
    };
  }

  /** What the inspector leaves of the viewport. */
  const room = () => [viewport.clientWidth, viewport.clientHeight - byId("inspector").offsetHeight];
  const fitted = ({ size }) =>
    Math.min(...room().map((length, axis) => (length - 2 * MARGIN) / size[axis]), MOST_FITTED_ZOOM);
  const stagePoint = (at) =>
    [viewport.scrollLeft, viewport.scrollTop].map((scroll, axis) => (scroll + at[axis] - origin[axis]) / zoom);

  /** Puts a point of the stage at a place in the viewport. There is a viewport's room to pan into on every side. */
  function look(wanted, point, at = room().map((length) => length / 2)) {
    const [{ low, size }, spare] = [
      bounds(all),
      [viewport.offsetWidth, viewport.offsetHeight].map((length) => 0.8 * length),
    ];
    zoom = Math.min(Math.max(wanted, LEAST_ZOOM), MOST_ZOOM);
    origin = low.map((edge, axis) => Math.round(spare[axis] - edge * zoom));
    Object.assign(extent.style, {
      width: `${size[0] * zoom + 2 * spare[0]}px`,
      height: `${size[1] * zoom + 2 * spare[1]}px`,
    });
    stage.style.translate = `${origin[0]}px ${origin[1]}px`;
    stage.style.setProperty("--zoom", zoom);
    if (stage.classList.contains("afar") !== zoom < DETAIL_ZOOM) cards.showFromAfar(zoom < DETAIL_ZOOM);
    viewport.scrollTo(...point.map((place, axis) => origin[axis] + place * zoom - at[axis]));
  }

  const zoomBy = (factor, at = room().map((length) => length / 2)) => look(zoom * factor, stagePoint(at), at);

  /** The whole model if that can be read, and otherwise as much as can, around the nodes that matter. */
  function open(some) {
    if (main.className === "grid") return cards.reveal(some[0]);
    const important = some.map(cardOf);
    const [whole, part] = [bounds(all), bounds(important.length ? important : all)];
    if (fitted(whole) >= DETAIL_ZOOM || (!important.length && fitted(whole) >= LEAST_OVERVIEW_ZOOM))
      return look(fitted(whole), whole.middle);
    const wanted = Math.min(fitted(part), CLOSE_ZOOM);
    if (important.length && wanted < LEGIBLE_ZOOM && fitted(whole) >= LEAST_OVERVIEW_ZOOM)
      return look(fitted(whole), whole.middle);
    const chosen = wanted >= LEAST_OVERVIEW_ZOOM ? wanted : important.length ? CLOSE_ZOOM : 1.5 * LEAST_OVERVIEW_ZOOM;
    const focus =
      wanted === chosen ? part.middle : important.length ? centres[important.at(-1)] : [whole.middle[0], whole.low[1]];
    // No room is spent beyond the model's edge.
    const slack = room().map((length, axis) => Math.max(0, whole.size[axis] - (length - 2 * MARGIN) / chosen) / 2);
    look(
      chosen,
      focus.map((place, axis) =>
        Math.min(Math.max(place, whole.middle[axis] - slack[axis]), whole.middle[axis] + slack[axis]),
      ),
    );
  }

  function show(view) {
    main.className = view;
    for (const each of ["network", "grid"]) byId(`as-${each}`).ariaPressed = String(each === view);
    byId("zoom").hidden = view === "grid";
    extent.removeAttribute("style");
    stage.style.translate = "";
    cards.showFromAfar(false);
    viewport.scrollTo(0, 0);
  }

  function place(card) {
    cards.boxes[card].style.left = `${centres[card][0]}px`;
    cards.boxes[card].style.top = `${centres[card][1]}px`;
  }

  function moveTo(card, centre) {
    moved.set(card, (centres[card] = centre.map(Math.round)));
    place(card);
    arcs.follow(card);
  }

  function settle() {
    sessionStorage.setItem(memory, JSON.stringify([...moved]));
    zoomBy(1);
    actions.moved();
  }

  cards.boxes.forEach((box, card) => {
    const title = box.querySelector(".heading");
    place(card);
    for (const name of ["pointerenter", "focusin"])
      box.addEventListener(name, () => arcs.light(card, cardOf(selected)));
    for (const name of ["pointerleave", "focusout"]) box.addEventListener(name, () => arcs.light(cardOf(selected)));
    dragByTitle(title, () => {
      const [x, y] = centres[card];
      title.addEventListener("lostpointercapture", settle, { once: true });
      return (dx, dy) => moveTo(card, [x + dx / zoom, y + dy / zoom]);
    });
    box.onkeydown = (event) => {
      if (!(event.shiftKey && event.key in KEY_MOVES && main.className === "network")) return;
      event.preventDefault();
      moveTo(
        card,
        centres[card].map((at, axis) => at + KEY_MOVES[event.key][axis]),
      );
      settle();
      scrollTo(box);
    };
  });
  for (const [card, centre] of JSON.parse(sessionStorage.getItem(memory)) ?? []) moveTo(card, centre);

  panOnDrag(viewport, actions.deselect);
  for (const view of ["network", "grid"]) {
    byId(`as-${view}`).onclick = () => {
      show(view);
      open(selected === null ? [] : [selected]);
    };
  }
  byId("zoom-in").onclick = () => zoomBy(1.25);
  byId("zoom-out").onclick = () => zoomBy(1 / 1.25);
  byId("zoom-fit").onclick = () => look(fitted(bounds(all)), bounds(all).middle);
  viewport.onwheel = (event) => {
    if (!(event.ctrlKey || event.metaKey) || main.className !== "network") return;
    event.preventDefault();
    const frame = viewport.getBoundingClientRect();
    zoomBy(Math.exp(-event.deltaY / 300), [event.x - frame.x, event.y - frame.y]);
  };
  show(matchMedia("(max-width: 800px)").matches && fitted(bounds(all)) < EASY_ZOOM ? "grid" : "network");

  return {
    moved,
    open,
    sever: (forced) => arcs.sever(forced.map(cardOf)),
    approach(node) {
      if (main.className === "grid") cards.reveal(node);
      else look(zoom < EASY_ZOOM ? CLOSE_ZOOM : zoom, centres[cardOf(node)]);
    },
    select: (node) => arcs.light(cardOf((selected = node))),
  };
}
