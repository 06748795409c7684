// Shows one turn of a chat: the request, and the reply as it is written, with its tool calls, questions and files.
import { api, follow, poll } from "./api.js";
import { asking, showQuestions } from "./approvals.js";
import { asText, button, complain, dotted, duration, h, link, patch, plain, put, sentence } from "./dom.js";
import { fileList, filesOf, whenSeen } from "./files.js";
import { markdown } from "./markdown.js";
import { costOf } from "./money.js";
import { showSteps } from "./steps.js";
import { copyButton, isJson, problem } from "./texts.js";

const TOOLS_MS = 600;
const UNFINISHED = ["submitted", "working", "input-required"];
const unlessGone = (error) => error.status === 404 || error.status === 403 || complain(error);

/** Returns a reply as Markdown. A structured result is shown as code. */
function asMarkdown(result) {
  const text = asText(result);
  return /^[[{]/.test(text) && isJson(text) ? `~~~~json\n${text}\n~~~~` : text;
}

const answered = ({ text, answer }) =>
  h("article", { class: "card question", "data-state": "completed" }, asking(text), h("p", null, `You answered: ${plain(answer)}`));

/** Returns a turn's node, and a promise of its text being shown.
 * `read` fetches one of its files, `onChange` hears of each change, and `onRetry` makes another try at it. */
export function turn(stored, { signal, read, onChange, onRetry }) {
  const { run } = stored;
  const [tools, questions, fault, files] = [h("div", { class: "tools" }), h("div", { class: "stack" }), h("div"), h("div")];
  const [reply, status] = [markdown(), h("div", { class: "status muted" })];
  const answer = h("div", { class: "turn assistant" }, tools, (stored.asked ?? []).map(answered), questions, reply.node, fault, files, status);
  const request = stored.request === null ? h("p", { class: "muted" }, "This request was not let through, so it is not kept.") : h("p", { class: "plain" }, plain(stored.request));
  const node = h("div", { class: "exchange", "data-run": run },
    h("div", { class: "turn user" }, stored.retry_of && h("small", null, "Retried"), request, fileList(stored.inputs, (name) => read(name, true))), answer);
  node.isOpen = UNFINISHED.includes(stored.state);
  const showTools = async () => showSteps(tools, run, await api(["runs", run, "tools"], { signal }), signal);

  async function finish({ text, error, sizes, reader, seconds, cost, mayRetry }) {
    patch(fault, error, () => error && (error.reason === "Canceled" ? h("p", { class: "muted" }, "Stopped.") : problem(error)));
    patch(status, [text, cost, mayRetry], () => [
      h("span", null, dotted(seconds && duration(seconds), cost, run && link("See the run", "runs", run))),
      text && copyButton(text, "Copy the reply"),
      error && mayRetry && button("Retry", () => onRetry(stored), { class: "quiet retry" }),
    ]);
    const shown = text ? await reply.show(asMarkdown(text), { sizes, read: reader }) : undefined;
    patch(files, sizes, () => fileList(sizes, reader, shown));
  }

  function followRun() {
    let [draft, progress, isDone, polls] = ["", "Working...", false, false];
    return follow(run, signal, (detail) => {
      for (const { kind, task, text } of detail.news) {
        if (kind === "progress") progress = text;
        else if (task === run && (kind === "draft" || kind === "token")) draft = (kind === "token" ? draft : "") + text;
      }
      isDone = Boolean(detail.ended);
      if (!polls && detail.tasks.some((each) => each.readable)) {
        polls = poll(signal, async () => {
          const wasDone = isDone;
          await showTools();
          return wasDone ? undefined : TOOLS_MS;
        }).catch(unlessGone);
      }
      showQuestions(questions, detail.questions, detail.decided);
      onChange();
      answer.ariaBusy = String(!isDone && !detail.questions.length);
      if (!isDone) {
        reply.stream(draft);
        patch(fault, detail.holdup, () => detail.holdup && problem(detail.holdup));
        const said = detail.questions.length ? "Waiting." : plain(progress);
        patch(status, said, () => h("span", null, dotted(said, link("See the run", "runs", run))));
        return true;
      }
      const text = detail.result === null ? draft : asText(detail.result);
      const notes = detail.tasks.flatMap((each) => each.notes);
      finish({ text, error: detail.error, sizes: detail.files, reader: filesOf(detail), seconds: detail.ended - detail.created, cost: costOf(detail), mayRetry: !detail.retried_as });
      if (node.isOpen) {
        status.before(...[...new Set(notes)].map((each) => h("p", { class: "muted" }, sentence(each))));
        onChange((node.isOpen = false));
      }
      return detail.settling;
    }, { streams: true });
  }

  if (node.isOpen) {
    put(status, "Working...");
    if (run) followRun().catch(complain);
    return [node, Promise.resolve()];
  }
  showQuestions(questions, [], stored.decided);
  // A run outlasts neither its retention nor the chat, so what only the run has is shown for as long as it is there.
  if (run && (stored.error || stored.tool_calls)) whenSeen(node, () => (stored.error ? followRun() : showTools()).catch(unlessGone));
  const text = stored.reply === "(nothing)" ? "" : stored.reply;
  return [node, finish({ text, error: stored.error, sizes: stored.outputs, reader: (name) => read(name, false), seconds: stored.seconds, cost: costOf(stored), mayRetry: stored.request !== null })];
}
