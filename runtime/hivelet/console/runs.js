// Lists and searches the runs, and starts those that the manifests of `hivelet dev` declare.
import { api } from "./api.js";
import { address, badge, button, cells, clock, duration, h, keyed, link, newId, patch, plain, put, short, table } from "./dom.js";
import { costOf } from "./money.js";
import { pages } from "./paging.js";
import { commonFilters, filters } from "./url.js";

const HEADS = ["Run", "Request", "To", "Caller", "State", "Started", "Took", "Cost"];
const STATES = ["submitted", "working", "input-required", "completed", "failed", "rejected", "canceled"];

const row = (run) =>
  cells(HEADS, [
    link(short(run.id), "runs", run.id),
    plain(run.title),
    run.to,
    plain(run.caller),
    [badge(run.state), run.reason && run.state !== "canceled" && ` ${run.reason}`, run.retried_as && [", ", link("retried", "runs", run.retried_as)]],
    clock(run.created * 1000),
    run.ended && duration(run.ended - run.created),
    costOf(run),
  ]);

/** Makes the button that starts a Run. It keeps its id until it has a reply, so that a second try starts no second run. */
export function startButton({ name, to, goal }) {
  const id = newId();
  const start = async () => (location.hash = address("runs", await api(["declared", name], { body: { id } })));
  return button(`Start ${name}`, start, { class: "primary", title: plain(`Sends the Run ${name} to ${to}. ${goal}`) });
}

export function runs({ main, signal, overview }) {
  const body = h("tbody");
  const draw = (page) => {
    keyed(body, page.runs, () => h("tr"), (node, run) => patch(node, run, () => row(run)));
    return page.runs.length;
  };
  const nothing = (isFiltered) => (isFiltered ? "No run matches." : "There is no run yet that you may see.");
  const [below, show] = pages({ path: ["runs"], signal, draw, nothing, interval: (wanted) => (wanted.q ? 10000 : 2000) });
  const fields = commonFilters(overview, "Words, or the start of an id").toSpliced(1, 0, { name: "state", label: "State", options: STATES });
  put(main, h("div", { class: "row" }, h("h1", null, "Runs"), overview.declared.map(startButton)), filters(fields, signal, show), table(HEADS, body), below);
}
