// Shows one run, and keeps it up to date.
import { api, follow, poller } from "./api.js";
import { showQuestions } from "./approvals.js";
import { graph, timeline } from "./diagrams.js";
import { address, asText, badge, button, clock, confirmed, count, dotted, duration, h, link, patch, plain, put, section, short } from "./dom.js";
import { fileList, filesOf } from "./files.js";
import { costOf, spendTable } from "./money.js";
import { taskPanel } from "./task.js";
import { block, problem } from "./texts.js";
import { query, setQuery } from "./url.js";

const REFRESH_MS = 1000;

/** Retries a run, after asking about each risk. Returns the retry's id, or nothing if the person has declined. */
export async function retry(run, accepted = []) {
  const { id, unconfirmed } = await api(["runs", run, "retry"], { body: { confirmed: accepted } });
  for (const { text } of unconfirmed) if (!(await confirmed(text, "Retry anyway"))) return undefined;
  return id ?? retry(run, [...accepted, ...unconfirmed.map((each) => each.id)]);
}

export const cancel = (...runs) => api(["cancel"], { body: { runs, to: null } });

function head(detail) {
  const stop = async () => (await confirmed("Cancel this run? Its unfinished tasks stop.", "Cancel the run")) && cancel(detail.id);
  const again = () => retry(detail.id).then((id) => id && (location.hash = address("runs", id)));
  return [
    h("h1", null, plain(detail.title) || detail.to, " ", badge(detail.state)),
    detail.open ? detail.may_cancel && button("Cancel", stop) : detail.error && detail.may_retry && !detail.retried_as && button("Retry", again, { class: "primary" }),
  ];
}

const about = (detail) => [
  `Run ${short(detail.id)}, sent to ${detail.to} by ${plain(detail.caller)}, ${clock(detail.created * 1000)}. `,
  dotted(duration((detail.ended ?? detail.now) - detail.created), count(detail.tasks.length, "task"), costOf(detail), detail.settling && detail.ended && "a call is not counted yet"),
  detail.retry_of && [". It retries ", link(short(detail.retry_of), "runs", detail.retry_of)],
  detail.retried_as && [". It was retried as ", link(short(detail.retried_as), "runs", detail.retried_as)],
  detail.route && [h("br"), `Route: ${plain(detail.route.why)}`],
];

const ending = (detail) => [
  detail.result !== null && section(detail.error ? "The result so far" : "Result", block(asText(detail.result), { name: "result" })),
  Object.keys(detail.files).length && section("Files", fileList(detail.files, filesOf(detail))),
  detail.tasks.length > 1 && detail.spend.length > 1 &&
    h("details", null, h("summary", null, "Cost by model"), spendTable("Model", detail.spend.map((each) => [each.model ?? "Other", each]), { calls: true })),
];

/** Returns the whole id of a run, given its start. */
async function resolved(id, signal) {
  const { runs } = id.length < 32 ? await api(["runs"], { query: { id, limit: 2 }, signal }) : { runs: [] };
  return runs.length === 1 ? runs[0].id : id;
}

export async function run({ main, signal, path }) {
  const id = await resolved(path[0], signal);
  const [title, summary, fault, questions, end, canvas] = ["row", "muted", null, "stack", null, "canvas"].map((kind) => h("div", { class: kind }));
  const aside = h("aside", { class: "card task", "aria-label": "The selected task" });
  const restart = poller(signal);
  let [detail, picked, view, shown] = [null, query().task, query().view === "Timeline" ? "Timeline" : "Graph", null];

  // Until the user picks a task, the selected one is where the failure began, or the one that waits for a person.
  const asking = () => detail.tasks.findLast((each) => each.state === "input-required")?.id;
  const selected = () => [picked, detail.cause, asking(), id].map((wanted) => detail.tasks.find((each) => each.id === wanted)).find(Boolean);

  /** Keeps the selected task's steps up to date. It starts again when the task ends, so that they never lag behind. */
  function watch(task) {
    const { refresh } = shown;
    shown.ended = task.ended;
    restart(async (own) => {
      if (!task.readable) return undefined;
      const isOver = task.ended && !(detail.ended && detail.settling);
      await refresh(own);
      return isOver ? undefined : REFRESH_MS;
    });
  }

  function draw() {
    const task = selected();
    diagram.hidden = detail.tasks.length === 1;
    for (const each of switches) each.ariaPressed = String(each.textContent === view);
    if (canvas.firstChild !== views[view][0]) put(canvas, views[view][0]);
    views[view][1](detail, task.id);
    if (shown?.id !== task.id) {
      shown = { id: task.id, ...taskPanel(id, task.id, signal) };
      put(aside, shown.node);
      const [node, box] = [canvas.querySelector("[aria-selected=true]"), canvas].map((each) => each.getBoundingClientRect());
      canvas.scrollBy(node.right > box.right ? node.right - box.right + 40 : 0, node.bottom > box.bottom ? node.bottom - box.bottom + 10 : 0);
    }
    if (shown.ended !== task.ended) watch(task);
    shown.update(task, detail);
  }

  function select(task) {
    setQuery({ task: (picked = task) });
    draw();
  }

  const views = { Graph: graph(select), Timeline: timeline(select) };
  const switches = Object.keys(views).map((name) => button(name, () => draw(setQuery({ view: (view = name) === "Graph" ? null : name }))));
  const diagram = h("div", null, h("div", { class: "row switches" }, switches), canvas);
  return follow(id, signal, (latest) => {
    if (!detail) put(main, title, summary, fault, questions, end, diagram, aside);
    detail = latest;
    patch(title, [detail.state, detail.open], () => head(detail));
    put(summary, about(detail));
    patch(fault, [detail.error, detail.holdup], () => (detail.error ?? detail.holdup) && problem(detail.error ?? detail.holdup));
    showQuestions(questions, detail.questions, detail.decided);
    patch(end, [detail.state, detail.ended && detail.spend], () => detail.ended && ending(detail));
    draw();
  });
}
