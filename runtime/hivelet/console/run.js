// Shows one run, and keeps it up to date.
import { api, download, follow } from "./api.js";
import { showQuestions } from "./approvals.js";
import { graph, timeline } from "./diagrams.js";
import { asText, badge, block, button, clock, cost, duration, h, link, patch, plain, put, section, short } from "./dom.js";
import { facts, inside, insideOf } from "./task.js";

const RESULT_CHARACTERS = 20000;

export const files = (detail) =>
  h("div", { class: "row" }, Object.keys(detail.files).map((name) => button(`↓ ${plain(name)}`, () => download(detail, name))));

export const trouble = ({ error, holdup }) => (error ?? holdup) && block(`${(error ?? holdup).reason}: ${(error ?? holdup).message}`, "error");

async function retry(detail, confirmed = []) {
  const { id, unconfirmed } = await api(["runs", detail.id, "retry"], { body: { confirmed } });
  if (id) location.hash = `#/runs/${id}`;
  else if (unconfirmed.every(({ text }) => confirm(`${plain(text)} Go on?`))) await retry(detail, [...confirmed, ...unconfirmed.map((each) => each.id)]);
}

function head(detail) {
  const cancel = () => confirm("Cancel this run?") && api(["cancel"], { body: { runs: [detail.id], to: null } });
  return [
    h("h1", null, plain(detail.title) || detail.to, " ", badge(detail.state)),
    detail.open ? button("Cancel", cancel) : detail.error && !detail.retried_as && button("Retry", () => retry(detail), { class: "primary" }),
  ];
}

const about = (detail) => [
  `Run ${short(detail.id)}, sent to ${detail.to} by ${detail.caller}, ${clock(detail.created * 1000)}. `,
  [duration((detail.ended ?? detail.now) - detail.created), `${detail.tasks.length} task${detail.tasks[1] ? "s" : ""}`, cost(detail.usage)].filter(Boolean).join(" · "),
  detail.retry_of && [". It retries ", link(short(detail.retry_of), "runs", detail.retry_of)],
  detail.retried_as && [". It was retried as ", link(short(detail.retried_as), "runs", detail.retried_as)],
  detail.route && [h("br"), `Route: ${plain(detail.route.why)}`],
];

function ending(detail) {
  const result = detail.result === null ? "" : asText(detail.result);
  return [
    result && section("Result", block(result.length > RESULT_CHARACTERS ? `${result.slice(0, RESULT_CHARACTERS)}...` : result)),
    Object.keys(detail.files).length && section("Files", files(detail)),
  ];
}

export function run({ main, signal, id }) {
  const [title, summary, fault, questions, canvas, known, deeper, end] =
    ["row", "muted", null, "stack", "canvas", null, null, null].map((kind) => h("div", { class: kind }));
  let [detail, picked, view, asking, again] = [null, null, "Graph", false, false];

  // Until the user picks a task, the selected task is the one where the failure began.
  const cause = () => detail.tasks.findLast((each) => ["failed", "rejected", "input-required"].includes(each.state));
  const selected = () => detail.tasks.find((each) => each.id === picked) ?? (detail.state !== "completed" && cause() || detail.tasks[0]);

  async function lookInside() {
    if ((again = asking)) return;
    asking = true;
    const task = selected().id;
    const found = await insideOf(id, task, signal).catch((error) => error.message);
    if (task === selected().id) patch(deeper, found, () => (Array.isArray(found) ? inside(found) : h("p", { class: "muted" }, found)));
    asking = false;
    if (again && !signal.aborted) lookInside();
  }

  function draw() {
    const task = selected();
    for (const each of switches) each.ariaPressed = String(each.textContent === view);
    if (canvas.firstChild !== views[view][0]) put(canvas, views[view][0]);
    views[view][1](detail, task.id);
    patch(known, task, () => facts(task));
    lookInside();
  }

  const select = (task) => draw((picked = task));
  const views = { Graph: graph(select), Timeline: timeline(select) };
  const switches = Object.keys(views).map((name) => button(name, () => draw((view = name))));
  return follow(id, signal, (latest) => {
    if (!detail) {
      put(main, title, summary, fault, questions, h("div", { class: "split" },
        h("div", null, h("div", { class: "row switches" }, switches), canvas, end),
        h("aside", { class: "card", "aria-label": "The selected task" }, known, deeper)));
    }
    detail = latest;
    patch(title, [detail.state, detail.open], () => head(detail));
    put(summary, about(detail));
    patch(fault, [detail.error, detail.holdup], () => trouble(detail));
    showQuestions(questions, detail.questions);
    patch(end, detail.state, () => ending(detail));
    draw();
  });
}
