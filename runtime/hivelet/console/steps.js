// Shows a task's steps. A row opens into the whole step: a model call's prompt and reply, or a tool's arguments and result.
import { api } from "./api.js";
import { badge, button, count, dotted, duration, h, keyed, patch, plain, put, section, sentence } from "./dom.js";
import { added, describe, spendOfAttempt } from "./money.js";
import { block, exactly, indented, problem, save } from "./texts.js";

const LAST_MESSAGES = 6;
const ROLES = { system: "Instructions", user: "User", assistant: "Model", tool: "Tool" };
// The journal has its own words for these kinds of step.
const KINDS = { call: "task", adopt: "plan", extend: "thread", discover: "listing", find: "registry", track: "tracker" };
const asArguments = (text) => block(indented(text), { name: "arguments", draw: exactly });
const note = (text) => h("p", { class: "muted" }, sentence(text));

function part({ type, name, text, pictures }) {
  if (type === "reasoning") return [h("small", null, "Reasoning"), block(text, { name: type, kind: "reasoning" })];
  if (type === "tool_call") return [h("small", null, "Calls ", h("code", null, plain(name))), asArguments(text)];
  if (type !== "file") return text && block(text, { name: type });
  return [h("small", null, "File ", h("code", null, plain(name))), pictures.map((src) => h("img", { src, alt: plain(name), class: "picture" })), text && block(text, { name })];
}

function message({ role, parts }) {
  const tool = parts.find((each) => each.type === "tool_result")?.name;
  return h("div", { class: "message", "data-role": role }, h("b", null, ROLES[role], tool && [" ", h("code", null, plain(tool))]), parts.map(part));
}

/** Shows the instructions and the newest messages, and a button for those between. */
function prompt(messages) {
  const [first, last] = [messages[0]?.role === "system" ? 1 : 0, messages.length - LAST_MESSAGES];
  if (last - first < 2) return messages.map(message);
  const between = h("div", { tabindex: -1 },
    button(`Show ${count(last - first, "earlier message")}`, () => put(between, messages.slice(first, last).map(message)).focus()));
  return [messages.slice(0, first).map(message), between, messages.slice(last).map(message)];
}

function attempt(each) {
  const { model, seconds, usage, written, is_confirmed, error, notes } = each;
  const sides = is_confirmed && written !== null && `${(usage.tokens - written).toLocaleString()} in, ${written.toLocaleString()} out`;
  return [
    h("p", null, dotted(h("code", null, plain(model)), seconds === null ? "under way" : duration(seconds), describe(spendOfAttempt(each)), sides)),
    notes.map(note),
    error && problem(error),
  ];
}

const folded = (title, ...body) => h("details", null, h("summary", null, title), body);

const offered = ({ tools, reply_schema, must, parameters }) => [
  tools.length && section("Tools offered", tools.map((tool) =>
    folded([h("code", null, plain(tool.name)), " ", h("small", null, plain(tool.description.split("\n")[0].slice(0, 120)))],
      block(`${tool.description}\n\n${JSON.stringify(tool.parameters, null, 2)}`.trim(), { name: tool.name })))),
  reply_schema && folded("The schema of the reply", block(JSON.stringify(reply_schema, null, 2), { name: "schema" })),
  Object.keys(parameters).length && note(`Parameters: ${JSON.stringify(parameters)}`),
  must && note(must === "call" ? "The model had to call a tool." : "The model had to answer."),
];

function whole(step) {
  const [reason, ...words] = step.text.split(": ");
  const isShown = step.attempts.some((each) => each.error && step.text.includes(each.error.message));
  return [
    step.missing.map(note),
    step.attempts.map(attempt),
    step.reply && section(step.is_cut ? "Reply, cut off at max_tokens" : ["working", "canceled"].includes(step.state) ? "Reply so far" : "Reply", step.reply.parts.map(part)),
    step.arguments !== null && section("Arguments", asArguments(step.arguments)),
    step.state === "failed" ? !isShown && problem({ reason, message: words.join(": ") }) : step.text && section("Result", block(indented(step.text), { name: "result" })),
    step.files.map(part),
    step.offer && offered(step.offer),
    step.messages && section(`Prompt, ${count(step.messages.length, "message")}`, prompt(step.messages)),
    h("div", { class: "row tight" }, button("Download this step", () => save(JSON.stringify(step, null, 2), `step-${step.key}.json`), { class: "quiet" })),
  ];
}

const summary = ({ state, kind, name, text, seconds, attempts, ...step }) => [
  badge(state, (KINDS[kind] ?? kind) + (state === "completed" ? "" : `, ${state}`)),
  name !== (KINDS[kind] ?? kind) && h("b", null, plain(name)),
  h("span", { class: "preview" }, step.arguments && exactly(step.arguments), step.arguments && text && " → ", plain(text)),
  h("small", null, dotted(describe(added(attempts.map(spendOfAttempt))), seconds !== null && duration(seconds))),
];

/** Keeps a list of steps up to date. An open step is fetched whole, and again when its row changes. */
export function showSteps(list, run, steps, signal, opened) {
  async function load(node) {
    const { task, key } = node.step;
    const step = await api(["runs", run, "tasks", task, "steps", key], { query: { pictures: true }, signal }).catch((error) => error);
    if (step instanceof Error) return put(node.lastChild, step.name !== "AbortError" && note(step.message));
    put(node.lastChild, whole(step));
  }
  const make = ({ key }) => {
    const node = h("details", { class: "step", open: key === opened, ontoggle: () => (node.open ? load(node) : put(node.lastChild)) }, h("summary"), h("div"));
    return node;
  };
  keyed(list, steps.map((step) => ({ id: `${step.task} ${step.key}`, ...step })), make, (node, step) => {
    const hasChanged = node.step && (node.step.state !== step.state || node.step.attempts.length !== step.attempts.length);
    node.step = step;
    patch(node.firstChild, step, () => summary(step));
    if (hasChanged && node.open) load(node);
  });
}
