// Shows one task: its model and why that was chosen, its cost, its steps, the guardian's decisions, and its output.
import { api } from "./api.js";
import { badge, button, count, duration, facts, h, patch, plain, put, section, sentence } from "./dom.js";
import { modelsOf, spendOf, spendTable } from "./money.js";
import { showSteps } from "./steps.js";
import { block, problem } from "./texts.js";

const LAST_DECISIONS = 8;

export const grounds = ({ rules, by, reason, risk }) =>
  [rules.length && `rule ${rules.join(", ")}`, risk && `risk ${risk}`, by.length && `by ${by.join(", ")}`, reason].filter(Boolean).join(" · ");

/** Returns an audit record's outcome and action for people. The log stores a person's denial and a cancel as `refuse`. */
export function decision({ outcome, action, subject }) {
  if (outcome === "refuse" && action === "cancel") return [badge("canceled", "cancel"), "run"];
  return [badge(outcome === "refuse" ? "deny" : outcome), `${action} ${plain(subject)}`];
}

function guardian(records) {
  const line = (record) => h("li", null, decision(record).flatMap((each) => [each, " "]), h("small", null, plain(grounds(record))));
  const list = h("ul", { class: "lines" }, records.slice(-LAST_DECISIONS).map(line));
  const all = (node) => node.remove(put(list, records.map(line)));
  return section("The guardian", records.length > LAST_DECISIONS && button(`Show all ${records.length}`, all, { class: "quiet" }), list);
}

function cost(task, run) {
  const children = run.tasks.filter((each) => each.parent === task.id && each.usage.tokens);
  const rows = [...task.spend.map((each) => [each.model ?? "Its models", each]), ...children.map((each) => [`Task ${each.name}`, spendOf(each)])];
  const isSettling = run.settling && !task.ended;
  return section("Cost", rows.length ? spendTable("Spent on", rows) : h("p", { class: "muted" }, isSettling || run.settling && run.ended ? "Not counted yet." : "Nothing."));
}

function known(task, run) {
  const waited = task.started && task.started - task.created;
  return [
    facts({
      "Done by": plain(task.agent),
      Took: task.ended && duration(task.ended - task.created) + (waited > 0.1 ? `, ${duration(waited)} of it queued` : ""),
      Attempts: task.attempts > 1 && String(task.attempts),
      Version: task.version && h("code", null, task.version),
      Round: task.round > 1 && String(task.round),
      Model: plain(modelsOf(task) || ""),
      Why: task.choice && sentence(task.choice.reason),
      Notes: task.notes.map((each) => h("p", null, sentence(each))),
      Progress: plain(task.progress ?? ""),
    }),
    cost(task, run),
  ];
}

/** Returns the panel of one task, and a function that updates it. `refresh` fetches what only a reader may see. */
export function taskPanel(runId, id, signal) {
  const [title, fault, about, decisions, given, heading, steps, output] = Array.from({ length: 8 }, () => h("div"));
  const path = ["runs", runId, "tasks", id];
  const node = [title, fault, h("div", { class: "split" }, h("div", null, given, heading, steps, output), h("div", null, about, decisions))];

  async function refresh(own) {
    const [detail, printed] = await Promise.all([api(path, { signal: own }), api(["runs", runId, "logs"], { query: { task: id }, signal: own })]);
    const whole = (name) => detail.is_shortened && detail[name].endsWith("...") && (async () => (await api(path, { query: { whole: true } }))[name]);
    const value = (name) => block(detail[name], { name, whole: whole(name) });
    patch(given, detail.input, () => section("Input", value("input")));
    patch(heading, detail.steps.length, () => detail.steps.length && h("h3", null, count(detail.steps.length, "step")));
    showSteps(steps, runId, detail.steps.map((each) => ({ ...each, task: id })), signal, detail.cause);
    patch(decisions, detail.decisions.length, () => detail.decisions.length && guardian(detail.decisions));
    patch(output, [detail.result, printed], () => [
      printed.length && section("Output", block(printed.map((each) => each.text).join(""), { name: "output" })),
      detail.result !== null && id !== runId && section("Result", value("result")),
    ]);
  }

  function update(task, run) {
    patch(title, task.state, () => h("h2", null, plain(task.name), " ", badge(task.state)));
    patch(fault, task.error, () => task.error && id !== runId && (id !== run.cause || !run.error) && problem(task.error));
    patch(about, [task, run.settling, run.usage], () => known(task, run));
    if (!task.readable) put(given, h("p", { class: "muted" }, sentence(`Its input, steps and prompts need the verb \`read\` on \`${task.agent.split("/")[0]}\`.`)));
  }

  return { node, update, refresh };
}
