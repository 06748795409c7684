// Creates all of the console's DOM nodes. A string always becomes a text node, so nothing is ever parsed as HTML.

function fill(node, properties, children) {
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return put(node, children);
}

export const h = (tag, properties, ...children) => fill(document.createElement(tag), properties, children);

export const svg = (tag, properties, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

export function put(node, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child) fragment.append(child);
  node.replaceChildren(fragment);
  return node;
}

const shown = new WeakMap();

/** Redraws a node only when `state` has changed, so that focus and selection survive a poll. */
export function patch(node, state, draw) {
  const key = JSON.stringify(state);
  if (shown.get(node) !== key) put(node, draw());
  shown.set(node, key);
}

/** Keeps one child for each item's `id`, in order, without moving a child that is already in place. */
export function keyed(parent, items, make, update) {
  const known = new Map([...parent.children].map((node) => [node.dataset.id, node]));
  const wanted = new Set(items.map((item) => item.id));
  for (const [id, node] of known) if (!wanted.has(id)) node.remove();
  let place = parent.firstElementChild;
  for (const item of items) {
    const node = known.get(item.id) ?? make(item);
    node.dataset.id = item.id;
    update?.(node, item);
    if (node === place) place = place.nextElementSibling;
    else parent.insertBefore(node, place);
  }
}

// Direction and control characters show as escapes, so that text cannot disguise what a person approves.
export const plain = (text) =>
  text.replace(
    /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

/** Reads JSON. An integer that JavaScript would round keeps its digits, which `JSON.stringify` writes out again. */
export const parse = (text) =>
  JSON.parse(text, (_, value, context) => {
    if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
    if (!JSON.rawJSON) return `about ${value} (this browser rounds long numbers)`;
    return /^-?\d+$/.test(context.source) ? JSON.rawJSON(context.source) : value;
  });

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
export const badge = (state, text = state) => h("span", { class: "badge", "data-state": state }, text);
export const empty = (...text) => h("p", { class: "empty" }, text);
export const section = (title, ...body) => h("section", null, h("h3", null, title), body);
export const short = (id) => id.slice(0, 12);
export const address = (...path) => `#/${path.map(encodeURIComponent).join("/")}`;
export const link = (text, ...path) => h("a", { href: address(...path) }, text);
export const clock = (time) => new Date(time).toLocaleString([], { dateStyle: "short", timeStyle: "medium" });
export const count = (number, word) => `${number.toLocaleString()} ${word}${number === 1 ? "" : "s"}`;
export const dotted = (...parts) => parts.filter(Boolean).flatMap((each, index) => (index ? [" · ", each] : [each]));
export const newId = () => [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

/** Returns one of Hivelet's own sentences, with the names between its backticks set as code. */
export const sentence = (text) => plain(text).split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? h("code", null, part) : part));

/** Returns a list of names and values. An entry without a value is left out. */
export const facts = (known) =>
  h("dl", null, Object.entries(known).map(([name, value]) => value && value.length !== 0 && [h("dt", null, name), h("dd", null, value)]));

export function duration(seconds) {
  for (const [unit, size] of [["d", 86400], ["h", 3600], ["min", 60]]) {
    if (seconds >= 2 * size) return `${Math.round(seconds / size)} ${unit}`;
  }
  return seconds < 0.0995 ? `${Math.max(Math.round(seconds * 1000), 0)} ms` : `${seconds.toFixed(seconds < 10 ? 2 : 0)} s`;
}

export const table = (heads, ...parts) =>
  h("table", null, h("thead", null, h("tr", null, heads.map((head) => h("th", { scope: "col" }, head)))), parts);

/** Makes a row's cells. On a narrow screen, each cell shows its own heading. */
export const cells = (heads, values) => values.map((value, index) => h("td", { "data-head": heads[index] }, value));

/** Shows an error in the banner. The banner of an outage goes with the next reply, and any other with the next action. */
export function complain(error) {
  if (error.name === "AbortError") return;
  const banner = put(document.getElementById("alert"), h("span", null, sentence(error.message)), h("button", { onclick: dismiss }, "Dismiss"));
  banner.dataset.outage = String(error.status >= 500);
}

export const dismiss = () => put(document.getElementById("alert"));

export function dismissOutage() {
  if (document.getElementById("alert").dataset.outage === "true") dismiss();
}

/** Makes a button that ignores clicks while `work` is running. It also ignores the second click of a double click,
 * which may land on a button that has replaced the first one. Set `repeats` if such a click is harmless. */
export function button(label, work, { repeats, ...properties } = {}) {
  const onclick = async ({ currentTarget: node, detail }) => {
    if (node.ariaBusy || (detail > 1 && !repeats)) return;
    node.ariaBusy = "true";
    dismiss();
    await (async () => work(node))().catch(complain);
    node.ariaBusy = null;
  };
  return h("button", { type: "button", onclick, ...properties }, label);
}

/** Asks before something that cannot be undone, and returns whether the person agreed. */
export function confirmed(question, action) {
  const answer = (value, label, more) => h("button", { onclick: () => dialog.close(value), ...more }, label);
  const dialog = h("dialog", { class: "card", "aria-label": action }, h("p", null, sentence(question)),
    h("div", { class: "row" }, answer("", "Go back", { autofocus: true }), answer("yes", action, { class: "primary" })));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => {
    dialog.remove();
    resolve(dialog.returnValue === "yes");
  }));
}
