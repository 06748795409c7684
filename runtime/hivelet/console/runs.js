// Lists the runs, one page at a time.
import { api, poll } from "./api.js";
import { badge, button, cells, choice, clock, complain, cost, duration, empty, h, keyed, link, patch, plain, put, short, table } from "./dom.js";

const HEADS = ["Run", "Request", "To", "State", "Started", "Took", "Cost"];
const STATES = ["", "submitted", "working", "input-required", "completed", "failed", "rejected", "canceled"];

const row = (run) =>
  cells(HEADS, [
    link(short(run.id), "runs", run.id),
    plain(run.title),
    run.to,
    [badge(run.state), run.reason && ` ${run.reason}`, run.retried_as && [", ", link("retried", "runs", run.retried_as)]],
    clock(run.created * 1000),
    run.ended && duration(run.ended - run.created),
    cost(run.usage),
  ]);

export function runs({ main, signal, overview }) {
  const [wanted, body, none] = [{}, h("tbody"), h("div")];
  let [starts, next, shown] = [[], null, new AbortController()];

  function show(changed) {
    starts = changed;
    shown.abort();
    const own = AbortSignal.any([signal, (shown = new AbortController()).signal]);
    poll(own, async () => {
      const page = await api(["runs"], { query: { ...wanted, before: starts.at(-1) }, signal: own });
      keyed(body, page.runs, () => h("tr"), (node, run) => patch(node, run, () => row(run)));
      put(none, !page.runs.length && empty(page.next ? "No run on this page matches. There are older ones." : "There is no such run."));
      [next, older.disabled, newer.disabled] = [page.next, !page.next, !starts.length];
      return 2000;
    }).catch(complain);
  }

  const filter = (name) => (event) => show([], (wanted[name] = event.target.value));
  const newer = button("Newer", () => show(starts.slice(0, -1)), { disabled: true, repeats: true });
  const older = button("Older", () => show([...starts, next]), { disabled: true, repeats: true });
  put(main,
    h("div", { class: "row" }, h("h1", null, "Runs"),
      choice("To", ["", ...overview.members.map((each) => each.name)], filter("to")),
      choice("State", STATES, filter("state"))),
    table(HEADS, body), none, h("div", { class: "row" }, newer, older));
  show([]);
}
