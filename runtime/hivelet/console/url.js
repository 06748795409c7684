// Keeps a page's filters in its address, so that they survive a reload and can be passed on.
import { h } from "./dom.js";

const TYPING_MS = 250;

export const query = () => Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));

/** Changes the address without loading the page again. An empty value removes its name. */
export function setQuery(changes, path = location.hash.split("?")[0]) {
  const given = new URLSearchParams(Object.entries({ ...query(), ...changes }).filter(([, value]) => value));
  history.replaceState(null, "", `${path || "#/chat"}${given.size ? `?${given}` : ""}`);
}

const asLocal = (time) => (isNaN(Date.parse(time)) ? "" : new Date(Date.parse(time) - new Date(time).getTimezoneOffset() * 60000).toISOString().slice(0, 16));

function control({ name, options, type = "text", placeholder, any = true }, value = "") {
  if (!options) return h("input", { name, type, placeholder, value: type === "datetime-local" ? asLocal(value) : value, autocomplete: "off" });
  const all = new Set([...(any ? [""] : []), ...options, ...(value ? [value] : [])]);
  return h("select", { name }, [...all].map((each) => h("option", { value: each, selected: each === value }, each || "any")));
}

/** Says whether a value from the address fits its filter. An agent may have been deleted since its runs. */
function isValid({ name, options, type = "" }, value) {
  if (type.startsWith("date")) return (type === "date" ? /^\d{4}-\d\d-\d\d$/ : /^\d{4}-.*T.*(Z|[-+]\d\d:\d\d)$/).test(value) && !isNaN(Date.parse(value));
  return Boolean(value) && (!options || name === "agent" || options.includes(value));
}

/** Makes a form of filters. `onChange` gets their values at once, and after each change. A time is sent in UTC. */
export function filters(fields, signal, onChange, defaults = {}) {
  const current = () => Object.fromEntries(fields.map((field) => [field.name, isValid(field, query()[field.name]) ? query()[field.name] : defaults[field.name]]));
  let timer;
  function apply() {
    clearTimeout(timer);
    const read = ({ type, value }) => (type === "datetime-local" && value ? new Date(value).toISOString() : value.trim());
    const [before, now] = [JSON.stringify(current()), Object.fromEntries([...form.elements].map((each) => [each.name, read(each)]))];
    if (signal.aborted) return;
    setQuery(now);
    if (JSON.stringify(current()) !== before) onChange(current());
  }
  const oninput = ({ target }) => {
    clearTimeout(timer);
    timer = setTimeout(apply, target.tagName === "SELECT" ? 0 : TYPING_MS);
  };
  const form = h("form", { class: "filters", role: "search", oninput, onkeydown: ({ key }) => key === "Enter" && apply(), onsubmit: (event) => event.preventDefault() },
    fields.map((field) => h("label", { "data-name": field.name }, h("span", null, field.label), control(field, current()[field.name]))));
  queueMicrotask(() => onChange(current()));
  return form;
}

/** Returns the filters that the list of runs and the audit log have in common. */
export const commonFilters = (overview, placeholder) => [
  { name: "q", label: "Search", type: "search", placeholder },
  { name: "agent", label: "Agent", options: overview.members.map((each) => each.name) },
  { name: "caller", label: "Caller" },
  { name: "since", label: "From", type: "datetime-local" },
  { name: "until", label: "Until", type: "datetime-local" },
];
