// Building elements. Strings become text nodes, so a name is never read as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function shape(tag, className, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  made.setAttribute("class", className);
  made.append(...children);
  return made;
}

export const span = (className, ...children) => element("span", { className }, ...children);

export const note = (words, className = "muted") => element("p", { className }, words);

export const link = (words, onclick) => element("button", { className: "link", onclick }, words);

/** Text that is cut short where it does not fit, and is whole in its tooltip. */
export const cut = (words, title = words) => element("span", { className: "cut", title }, words);

export const listed = (labels) => new Intl.ListFormat("en-GB").format(labels);

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Scrolls only the box around it, and not a narrow page away from its controls. */
export const scrollTo = (target) =>
  target?.scrollIntoView({ block: "nearest", inline: "nearest", container: "nearest" });

export function meter(share) {
  const made = span("meter");
  made.style.setProperty("--share", `${100 * share}%`);
  return made;
}

/** Makes lists in which each row starts with a node's number, and leads to its card. */
export const rowsOf = (select) => (items, cells) => {
  const row = (item) => element("button", { onclick: (event) => select(item[0], event) }, ...cells(...item));
  return element("ul", { className: "rows" }, ...items.map((item) => element("li", {}, row(item))));
};

/** Keeps a choice in the address, before the #, or for null removes it. It is no step that Back would undo. */
export function setQuery(name, value) {
  const address = new URL(location);
  if (value === null) address.searchParams.delete(name);
  else address.searchParams.set(name, value);
  history.replaceState(null, "", address);
}

export function table({ title, columns, rows, more }) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const caption = title ? [element("caption", {}, title)] : [];
  const body = element("tbody", {}, ...rows.map((cells) => row("td", cells)));
  const whole = element("table", {}, ...caption, element("thead", {}, row("th", columns)), body);
  return element("div", { className: "table" }, whole, more ? note(`… ${counted(more, "more row")}`) : "");
}

/** Shows why an input is refused, beside it, until it is typed in again. */
export function refuse(input, reason) {
  input.setCustomValidity(reason);
  input.reportValidity();
  input.addEventListener("input", () => input.setCustomValidity(""), { once: true });
}

/** A part that folds away. Its content is made only while it is open, and it stays as it was left. */
export function foldable() {
  const summary = element("summary");
  const details = element("details", {}, summary);
  let content;
  const fill = () => {
    while (summary.nextSibling) summary.nextSibling.remove();
    if (details.open) details.append(content());
  };
  details.ontoggle = fill;
  return (words, make) => {
    [summary.textContent, content] = [words, make];
    fill();
    return details;
  };
}
