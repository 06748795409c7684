// Shows one task: its model and why that was chosen, its cost, its steps, the guardian's decisions, and its output.
import { api } from "./api.js";
import { badge, block, cost, duration, h, plain, section } from "./dom.js";

const LAST = 200;

const last = (items, draw) => [
  items.length > LAST && h("p", { class: "muted" }, `The last ${LAST} of ${items.length}.`),
  h("ul", { class: "lines" }, items.slice(-LAST).map((each) => h("li", null, draw(each)))),
];

export const grounds = ({ rules, by, reason, risk }) =>
  [rules.length && `rule ${rules.join(", ")}`, risk && `risk ${risk}`, by.length && `by ${by.join(", ")}`, reason].filter(Boolean).join(" · ");

export function facts(task) {
  const waited = task.started && task.started - task.created;
  const known = {
    "Done by": task.agent,
    Took: task.ended && duration(task.ended - task.created) + (waited > 0.1 ? `, ${duration(waited)} of it queued` : ""),
    Attempts: task.attempts > 1 && String(task.attempts),
    Cost: cost(task.usage) || "Nothing",
    Model: task.model,
    Why: task.choice?.reason,
    Notes: task.notes.join("\n") || undefined,
    Progress: task.progress,
  };
  return [
    h("h2", null, plain(task.name), " ", badge(task.state)),
    h("dl", null, Object.entries(known).map(([name, value]) => value && [h("dt", null, name), h("dd", null, plain(value))])),
    task.error && block([task.error.reason, task.error.message].filter(Boolean).join(": "), "error"),
  ];
}

export const insideOf = (run, task, signal) =>
  Promise.all([api(["runs", run, "tasks", task], { signal }), api(["runs", run, "logs"], { query: { task }, signal })]);

export const inside = ([{ input, result, steps, decisions }, printed]) => [
  printed.length && section("Output", block(printed.map((each) => each.text).join(""))),
  decisions.length && section("The guardian", last(decisions, (each) =>
    [badge(each.outcome), ` ${each.action} ${plain(each.subject)} `, h("small", null, grounds(each))])),
  steps.length && section("Steps", last(steps, (each) =>
    [badge(each.state, each.kind + (each.state === "completed" ? "" : `, ${each.state}`)), ` ${plain(each.name)} `, h("small", null, plain(each.text))])),
  section("Input", block(input)),
  result !== null && section("Result", block(result)),
];
