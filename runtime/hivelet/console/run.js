// One run, live.
import { api, download, follow } from "./api.js";
import { showQuestions } from "./approvals.js";
import { graph, timeline } from "./diagrams.js";
import { asText, badge, block, button, clock, cost, duration, h, link, patch, plain, put, section, short } from "./dom.js";
import { facts, inside, insideOf } from "./task.js";

const RESULT_CHARACTERS = 20000;

export const files = (story) =>
  h("div", { class: "row" }, Object.keys(story.files).map((name) => button(`↓ ${plain(name)}`, () => download(story, name))));

export const trouble = ({ error, holdup }) => (error ?? holdup) && block(`${(error ?? holdup).reason}: ${(error ?? holdup).message}`, "error");

async function retry(story, confirmed = []) {
  const { id, unconfirmed } = await api(["runs", story.id, "retry"], { body: { confirmed } });
  if (id) location.hash = `#/runs/${id}`;
  else if (unconfirmed.every(({ text }) => confirm(`${plain(text)} Go on?`))) await retry(story, [...confirmed, ...unconfirmed.map((each) => each.id)]);
}

function head(story) {
  const cancel = () => confirm("Cancel this run?") && api(["cancel"], { body: { runs: [story.id], to: null } });
  return [
    h("h1", null, plain(story.title) || story.to, " ", badge(story.state)),
    story.open ? button("Cancel", cancel) : story.error && !story.retried_as && button("Retry", () => retry(story), { class: "primary" }),
  ];
}

const about = (story) => [
  `Run ${short(story.id)}, sent to ${story.to} by ${story.caller}, ${clock(story.created * 1000)}. `,
  [duration((story.ended ?? story.now) - story.created), `${story.tasks.length} task${story.tasks[1] ? "s" : ""}`, cost(story.usage)].filter(Boolean).join(" · "),
  story.retry_of && [". It retries ", link(short(story.retry_of), "runs", story.retry_of)],
  story.retried_as && [". It was retried as ", link(short(story.retried_as), "runs", story.retried_as)],
  story.route && [h("br"), `Route: ${plain(story.route.why)}`],
];

function ending(story) {
  const result = story.result === null ? "" : asText(story.result);
  return [
    result && section("Result", block(result.length > RESULT_CHARACTERS ? `${result.slice(0, RESULT_CHARACTERS)}...` : result)),
    Object.keys(story.files).length && section("Files", files(story)),
  ];
}

export function run({ main, signal, id }) {
  const [title, summary, fault, questions, canvas, known, deeper, end] =
    ["row", "muted", null, "stack", "canvas", null, null, null].map((kind) => h("div", { class: kind }));
  let [story, picked, view, asking, again] = [null, null, "Graph", false, false];

  // Until the user picks one, it is the task where the failure began.
  const cause = () => story.tasks.findLast((each) => ["failed", "rejected", "input-required"].includes(each.state));
  const selected = () => story.tasks.find((each) => each.id === picked) ?? (story.state !== "completed" && cause() || story.tasks[0]);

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
    views[view][1](story, task.id);
    patch(known, task, () => facts(task));
    lookInside();
  }

  const select = (task) => draw((picked = task));
  const views = { Graph: graph(select), Timeline: timeline(select) };
  const switches = Object.keys(views).map((name) => button(name, () => draw((view = name))));
  return follow(id, signal, (news) => {
    if (!story) {
      put(main, title, summary, fault, questions, h("div", { class: "split" },
        h("div", null, h("div", { class: "row switches" }, switches), canvas, end),
        h("aside", { class: "card", "aria-label": "The selected task" }, known, deeper)));
    }
    story = news;
    patch(title, [story.state, story.open], () => head(story));
    put(summary, about(story));
    patch(fault, [story.error, story.holdup], () => trouble(story));
    showQuestions(questions, story.questions);
    patch(end, story.state, () => ending(story));
    draw();
  });
}
